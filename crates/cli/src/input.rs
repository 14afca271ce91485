//! Reads YAML and JSON documents from files, folders and standard input.

use std::fmt;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use tenancy_core::yaml::{self, Document, Scalars};
use walkdir::{DirEntry, WalkDir};

/// What messages call standard input.
pub const STDIN: &str = "<stdin>";

/// One file, or standard input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input(PathBuf);

/// Something in an input that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unusable {
    pub file: String,
    pub line: Option<usize>,
    pub cause: String,
}

impl fmt::Display for Unusable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

impl std::error::Error for Unusable {}

impl Input {
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// The inputs that `paths` name, with each folder replaced by its YAML and JSON files. No paths
    /// means standard input.
    pub fn expand(paths: &[PathBuf]) -> Vec<Result<Self, Unusable>> {
        if paths.is_empty() {
            return vec![Ok(Self("-".into()))];
        }
        let is_hidden = |entry: &DirEntry| {
            entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let in_folder = |folder: &PathBuf| {
            let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
            let input = |entry: walkdir::Result<DirEntry>| match entry {
                // Skip a kustomization: it lies among manifests but often has no `kind`, which
                // would be an error.
                Ok(entry)
                    if stem_of_manifest(&entry).is_some_and(|stem| stem == "kustomization") =>
                {
                    let name = entry.path().display();
                    eprintln!("note: {name} is not applied; for that, pipe in `kustomize build`");
                    None
                }
                Ok(entry) => {
                    stem_of_manifest(&entry).is_some().then(|| Ok(Self(entry.into_path())))
                }
                Err(error) => {
                    Some(Err(Self::new(error.path().unwrap_or(folder)).unusable(None, &error)))
                }
            };
            entries.filter_entry(|entry| !is_hidden(entry)).filter_map(input).collect()
        };
        paths
            .iter()
            .flat_map(
                |path| if path.is_dir() { in_folder(path) } else { vec![Ok(Self::new(path))] },
            )
            .collect()
    }

    /// Fails if there are no `paths` and nothing is piped in, because reading would wait forever.
    pub fn ensure_any(paths: &[PathBuf]) -> anyhow::Result<()> {
        anyhow::ensure!(
            !paths.is_empty() || !std::io::stdin().is_terminal(),
            "nothing to read; name files or folders, or pipe something in"
        );
        Ok(())
    }

    fn is_stdin(&self) -> bool {
        self.0.as_os_str() == "-"
    }

    pub fn name(&self) -> String {
        if self.is_stdin() { STDIN.into() } else { self.0.display().to_string() }
    }

    pub fn unusable(&self, line: Option<usize>, cause: impl fmt::Display) -> Unusable {
        Unusable { file: self.name(), line, cause: cause.to_string() }
    }

    /// Passes each of the input's documents to `each`, without holding them all.
    pub fn read(&self, scalars: Scalars, mut each: impl FnMut(Document)) -> Result<(), Unusable> {
        let mut stray_space = None;
        let read = yaml::decode(&self.bytes()?).and_then(|text| {
            yaml::for_each(&text, scalars, |document| match document.stray_space() {
                Some(error) => drop(stray_space.get_or_insert_with(|| error.clone())),
                None => each(document),
            })
        });
        stray_space.map_or(read, Err).map_err(|error| self.unusable(Some(error.line), error.cause))
    }

    /// Like [`Self::documents`], but from `bytes` that were read before. Use it to parse an input
    /// twice, because standard input can be read only once.
    pub fn parse(&self, bytes: &[u8], scalars: Scalars) -> Result<Vec<Document>, Unusable> {
        let parsed = yaml::decode(bytes).and_then(|text| yaml::parse(&text, scalars));
        let parsed = parsed.and_then(|documents| {
            documents.iter().find_map(Document::stray_space).cloned().map_or(Ok(documents), Err)
        });
        parsed.map_err(|error| self.unusable(Some(error.line), error.cause))
    }

    pub fn bytes(&self) -> Result<Vec<u8>, Unusable> {
        let mut bytes = Vec::new();
        // Read one byte more than the limit, so that the decoder can tell that the input is too
        // large.
        let mut fill =
            |from: &mut dyn Read| from.take(yaml::MAX_SIZE as u64 + 1).read_to_end(&mut bytes);
        let filled = if self.is_stdin() {
            fill(&mut std::io::stdin())
        } else {
            std::fs::File::open(&self.0).and_then(|mut file| fill(&mut file))
        };
        filled.map(|_| bytes).map_err(|error| self.unusable(None, error))
    }

    pub fn documents(&self, scalars: Scalars) -> Result<Vec<Document>, Unusable> {
        self.parse(&self.bytes()?, scalars)
    }
}

/// The name of a YAML or JSON file without its extension, in lower case.
fn stem_of_manifest(entry: &DirEntry) -> Option<String> {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    let (stem, extension) = name.rsplit_once('.')?;
    (entry.file_type().is_file() && ["yaml", "yml", "json"].contains(&extension))
        .then(|| stem.into())
}
