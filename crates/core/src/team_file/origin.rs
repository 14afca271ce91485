//! Where in a team's file each argument stands. It travels with the decoded file, so that an error which only
//! a plan or an apply finds can name the line.

use std::fmt;

use crate::words;

/// The key of a decoded file that has this as text.
pub const ORIGIN: &str = "origin";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileOrigin {
    pub file: String,
    /// Each top-level argument of the file, with its line.
    pub lines: Vec<(String, usize)>,
}

impl FileOrigin {
    /// Reads what [`fmt::Display`] has written.
    pub fn parse(text: &str) -> Option<Self> {
        let (file, lines) = text.strip_suffix(')')?.rsplit_once(" (")?;
        let line = |entry: &str| {
            let (name, line) = entry.split_once(':')?;
            Some((name.to_owned(), line.parse().ok()?))
        };
        Some(Self { file: file.to_owned(), lines: lines.split(' ').filter_map(line).collect() })
    }

    /// The file, with the line of the top-level `argument` if it has that.
    pub fn place(&self, argument: Option<&str>) -> String {
        match self.lines.iter().find(|(name, _)| Some(name.as_str()) == argument) {
            Some((_, line)) => format!("{}, line {line}", self.file),
            None => self.file.clone(),
        }
    }
}

/// Such as `teams/search.yaml (access_control:1 namespaces:3)`.
impl fmt::Display for FileOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.lines.iter().map(|(name, line)| format!("{name}:{line}"));
        write!(f, "{} ({})", self.file, words::join(lines, " "))
    }
}
