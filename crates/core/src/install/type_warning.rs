//! Reads what Kubernetes' type checker says of one expression of a ValidatingAdmissionPolicy.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

/// One error of an expression, when `object` is of one kind.
pub struct TypeError<'a> {
    pub kind: &'a str,
    pub message: &'a str,
    /// The lines that quote the expression and point at the error.
    excerpt: &'a str,
    /// The offset at which the path with the error starts, such as `object.spec.ports[0].name`.
    path: usize,
    /// If that path starts with the variable of a macro, the offset of the path that it ranges over.
    range: Option<usize>,
}

impl TypeError<'_> {
    /// Whether this error is at the place of `other`, or keeps the checker from looking there. It
    /// reports only the first error of a path, and none for the elements of a list with an error.
    pub fn hides(&self, other: &Self) -> bool {
        self.path == other.path || Some(self.path) == other.range
    }
}

impl fmt::Display for TypeError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kind={}: {}{}", self.kind, self.message, self.excerpt)
    }
}

/// The errors in the checker's `warning` of the expression `source`.
pub fn parse<'a>(warning: &'a str, source: &str) -> Vec<TypeError<'a>> {
    // Only the first error for each kind has the kind before it.
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?m)^(?:[^ ]*, Kind=(\w+): )?ERROR: <input>:(-?\d+):(-?\d+): (.*)((?:\n \| .*)*)")
    });
    let mut kind = "";
    let errors = ERROR.captures_iter(warning).map(|found| {
        let part = |index| found.get(index).map_or("", |it| it.as_str());
        let position = |index| part(index).parse::<usize>().unwrap_or(1).saturating_sub(1);
        kind = found.get(1).map_or(kind, |it| it.as_str());
        let line: usize = source.split_inclusive('\n').take(position(2)).map(str::len).sum();
        let column: usize = source[line..].chars().take(position(3)).map(char::len_utf8).sum();
        let (path, variable) = path_at_end(&source[..line + column]);
        let binding = source[..path].rmatch_indices('(').map(|(open, _)| open).find(|open| {
            let rest = source[open + 1..].trim_start().strip_prefix(variable);
            rest.is_some_and(|rest| rest.trim_start().starts_with(','))
        });
        let range = binding.map(|open| path_at_end(&source[..open]).0);
        TypeError { kind, message: part(4), excerpt: part(5), path, range }
    });
    errors.collect()
}

/// The offset and the first name of the path that `text` ends with.
fn path_at_end(text: &str) -> (usize, &str) {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?-u)(\w+)(?:\s*(?:\.\??\s*\w*|\[(?u:[^\]])*\]))*\s*$"));
    let name = PATH.captures(text).and_then(|found| found.get(1));
    name.map_or((text.len(), ""), |name| (name.start(), name.as_str()))
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}
