//! Errors and warnings about a document, each with the path of the value that it concerns.

use std::fmt;

/// One step into a document.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PathStep {
    Field(String),
    Index(usize),
    Key(String),
}

/// The path of a value in a document, such as `limit[0].max["cpu"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(pub Vec<PathStep>);

impl Path {
    /// This path, one step further.
    pub fn join(&self, step: PathStep) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// This path, followed by `inner`, which is relative to it.
    pub fn concat(&self, inner: &Self) -> Self {
        Self(self.0.iter().chain(&inner.0).cloned().collect())
    }

    /// This path, followed by dotted field names.
    pub fn fields(&self, dotted: &str) -> Self {
        let fields = dotted.split('.').map(|name| PathStep::Field(name.to_owned()));
        Self(self.0.iter().cloned().chain(fields).collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            PathStep::Field(name) if position == 0 => write!(f, "{name}"),
            PathStep::Field(name) => write!(f, ".{name}"),
            PathStep::Index(index) => write!(f, "[{index}]"),
            PathStep::Key(key) => write!(f, "[{key:?}]"),
        })
    }
}

/// Whether a problem makes the document unusable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

/// An error or a warning about a document. The message gives the cause and the likely fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub severity: Severity,
    pub path: Path,
    pub message: String,
}

impl Problem {
    pub fn error(path: Path, message: &str) -> Self {
        Self { severity: Severity::Error, path, message: message.to_owned() }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.0.is_empty() {
            write!(f, "{}", self.message)
        } else {
            write!(f, "{}: {}", self.path, self.message)
        }
    }
}

/// All the errors that made a document unusable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", crate::words::join(.0, "; "))]
pub struct Problems(pub Vec<Problem>);

/// Why a text is not a value of its type: the cause and the likely fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Returns an [`Invalid`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)+) => { return Err($crate::problem::Invalid(format!($($message)+))) };
}
pub(crate) use invalid;
