//! A local chart as a template's record holds it, so that any state can render it.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Component, Path};
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use tenancy_core::template::HelmIgnore;
use tenancy_core::words;
use walkdir::{DirEntry, WalkDir};

/// A record can take about 1.5 MB, and base64 adds a third.
const MAX_SIZE: u64 = 700 << 10;
/// Helm's own limit for what an archive holds.
const MAX_UNPACKED: u64 = 100 << 20;
/// The name under which a packaged chart is stored.
const ARCHIVE: &str = "chart.tgz";

/// The files of the chart at `path` that `helm package` would pack, in base64.
///
/// Whoever may plan can read a record, and hidden files such as `.env` or `.git` are often secret.
/// So one of those is left out unless a template of the chart has its name.
pub fn pack(path: &str) -> io::Result<BTreeMap<String, String>> {
    let root = Path::new(path);
    let mut packer = Packer::default();
    if !root.is_dir() {
        packer.add(ARCHIVE, root)?;
        return Ok(packer.files);
    }
    let (hidden, visible): (Vec<_>, Vec<_>) =
        unignored_files(root)?.into_iter().partition(|name| hidden_part(name).is_some());
    if !visible.iter().any(|name| name == "Chart.yaml") {
        let cause = if root.join("Chart.yaml").is_file() {
            "its .helmignore leaves out Chart.yaml; to Helm, `!x` means all that is not x"
        } else {
            "it has no Chart.yaml"
        };
        return Err(io::Error::other(cause));
    }
    let mut templates = String::new();
    for name in &visible {
        let content = packer.add(name, &root.join(name))?;
        if name.split('/').any(|part| part == "templates") {
            templates.push_str(&String::from_utf8_lossy(&content));
        }
    }
    // Such as `.Files.Get "files/.bashrc"`, where the hidden name follows a slash or a quote.
    let is_named = |name: &&String| {
        let part = hidden_part(name).unwrap_or_default();
        let calls = templates.lines().filter(|line| line.contains(".Files"));
        calls.flat_map(|line| line.split(['"', '`', '/'])).any(|word| word == part)
    };
    for name in hidden.iter().filter(is_named) {
        packer.add(name, &root.join(name))?;
    }
    Ok(packer.files)
}

/// The paths within `root` of the files that its `.helmignore` does not leave out.
fn unignored_files(root: &Path) -> io::Result<Vec<String>> {
    let rules = match fs::read(root.join(".helmignore")) {
        Ok(bytes) => HelmIgnore::parse(&bytes).map_err(io::Error::other)?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => HelmIgnore::default(),
        Err(error) => return Err(error),
    };
    let name_of = |entry: &DirEntry| {
        let inner = entry.path().strip_prefix(root).unwrap_or(entry.path());
        words::join(inner.iter().map(|part| part.to_string_lossy()), "/")
    };
    let is_kept = |entry: &DirEntry| {
        entry.depth() == 0 || !rules.ignores(&name_of(entry), entry.file_type().is_dir())
    };
    let mut names = Vec::new();
    for entry in WalkDir::new(root).follow_links(true).into_iter().filter_entry(is_kept) {
        let entry = entry?;
        names.extend(entry.file_type().is_file().then(|| name_of(&entry)));
    }
    Ok(names)
}

fn hidden_part(path: &str) -> Option<&str> {
    path.split('/').find(|part| part.starts_with('.'))
}

#[derive(Default)]
struct Packer {
    files: BTreeMap<String, String>,
    size: u64,
}

impl Packer {
    /// Adds the file at `path` as `name`, and returns its content.
    fn add(&mut self, name: &str, path: &Path) -> io::Result<Vec<u8>> {
        self.size += fs::metadata(path)?.len();
        if self.size > MAX_SIZE {
            let most = MAX_SIZE >> 10;
            return Err(io::Error::other(format!(
                "it is larger than {most} KiB; package it, or put it in a repository"
            )));
        }
        let content = fs::read(path)?;
        self.files.insert(name.to_owned(), BASE64_STANDARD.encode(&content));
        Ok(content)
    }
}

/// The content of each file of a chart, by its path within the chart.
#[derive(Debug, Default)]
pub struct Files(pub BTreeMap<String, Vec<u8>>);

impl Files {
    /// The files of a chart as [`pack`] gives it.
    pub fn from_record(files: &BTreeMap<String, String>) -> io::Result<Self> {
        let decode = |content: &String| BASE64_STANDARD.decode(content).map_err(io::Error::other);
        if let Some(archive) = files.get(ARCHIVE).filter(|_| files.len() == 1) {
            return Self::from_archive(&decode(archive)?);
        }
        let decoded = files.iter().map(|(name, content)| Ok((name.clone(), decode(content)?)));
        decoded.collect::<io::Result<_>>().map(Self)
    }

    /// The files of a packaged chart. As in Helm, a link is no file.
    pub fn from_archive(archive: &[u8]) -> io::Result<Self> {
        let mut files = Self::default();
        let mut tar = tar::Archive::new(GzDecoder::new(archive).take(MAX_UNPACKED));
        for entry in tar.entries()? {
            let mut entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
            let name = path.split_once('/').map(|(_, name)| name);
            // Helm goes by a .helmignore in a folder, but not by one in an archive.
            if let Some(name) =
                name.filter(|name| entry.header().entry_type().is_file() && *name != ".helmignore")
            {
                entry.read_to_end(files.0.entry(name.to_owned()).or_default())?;
            }
        }
        Ok(files)
    }

    /// Replaces each packaged subchart by its files, which Helm takes alike.
    pub fn unpack_subcharts(&mut self) {
        const MAX_DEPTH: usize = 8;
        let is_packaged = |name: &&String| {
            let path = Path::new(name);
            let mut parents =
                path.ancestors().skip(1).step_by(2).filter(|it| !it.as_os_str().is_empty());
            path.extension().is_some_and(|it| it == "tgz")
                && name.contains('/')
                && parents.all(|it| it.ends_with("charts"))
        };
        for _ in 0..MAX_DEPTH {
            for name in self.0.keys().filter(is_packaged).cloned().collect::<Vec<_>>() {
                // Helm says what is wrong with one that cannot be read.
                if let Ok(Self(inner)) = Self::from_archive(&self.0[&name]) {
                    self.0.remove(&name);
                    self.0.extend(
                        inner.into_iter().map(|(path, it)| (format!("{name}.d/{path}"), it)),
                    );
                }
            }
        }
    }

    pub fn write_into(&self, folder: &Path) -> io::Result<()> {
        for (name, content) in &self.0 {
            // A record can be edited by hand, and must not write outside the folder.
            if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(io::Error::other(format!("the chart has a file named {name:?}")));
            }
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, content)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tenancy_core::source::release::of_go_template;

    use super::*;

    fn unpack<'a>(files: &BTreeMap<String, String>, folder: &'a Path) -> io::Result<&'a Path> {
        Files::from_record(files)?.write_into(folder).map(|()| folder)
    }

    #[test]
    fn a_chart_comes_back_without_its_hidden_files() {
        let folder = tempfile::tempdir().unwrap();
        let mut files = of_go_template("{}");
        files.insert(".git/config".into(), String::new());
        let path = unpack(&files, folder.path()).unwrap();
        assert_eq!(pack(path.to_str().unwrap()).unwrap(), of_go_template("{}"));
    }

    #[test]
    fn a_chart_has_the_hidden_files_that_it_reads_and_none_that_it_ignores() {
        let folder = tempfile::tempdir().unwrap();
        let files = [
            ("Chart.yaml", ""),
            (".helmignore", "*.env\n/docs/"),
            ("templates/all.yaml", r#"{{ .Files.Get "files/.bashrc" }} {{ .Values.envrc }}"#),
            ("files/.bashrc", ""),
            (".envrc", ""),
            ("local.env", ""),
            ("docs/guide.md", ""),
        ];
        let files = files.map(|(name, text)| (name.to_owned(), BASE64_STANDARD.encode(text)));
        let path = unpack(&files.into(), folder.path()).unwrap();
        let packed = pack(path.to_str().unwrap()).unwrap();
        assert_eq!(words::list(packed.keys()), "Chart.yaml, files/.bashrc, templates/all.yaml");
    }

    #[test]
    fn an_edited_record_cannot_write_outside_the_folder() {
        let parent = tempfile::tempdir().unwrap();
        let outside = parent.path().join("outside");
        for name in ["../outside", outside.to_str().unwrap()] {
            let files = [(name.to_owned(), String::new())].into();
            let error = unpack(&files, &parent.path().join("chart")).unwrap_err();
            assert_eq!(error.to_string(), format!("the chart has a file named {name:?}"));
        }
        assert!(!outside.exists());
    }
}
