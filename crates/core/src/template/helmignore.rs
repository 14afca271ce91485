//! The rules of a chart's `.helmignore`, with the meaning that `helm package` gives them.

use regex::Regex;

/// Which files of a chart are left out.
#[derive(Default)]
pub struct HelmIgnore(Vec<Rule>);

struct Rule {
    pattern: Regex,
    /// Whether the rule is matched against the path within the chart, and not just the last name in it.
    is_for_path: bool,
    only_folders: bool,
    /// Unlike git, Helm takes `!x` to leave out all that is not `x`.
    is_negated: bool,
}

impl HelmIgnore {
    /// Fails with the line that Helm would not take.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(bytes);
        let lines = (1..).zip(text.lines().map(str::trim));
        let rules = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let parse = |(number, line)| {
            Rule::parse(line).ok_or_else(|| {
                format!("line {number} of its .helmignore has `**`, or a `[` or `\\` that is not finished")
            })
        };
        rules.map(parse).collect::<Result<_, _>>().map(Self)
    }

    /// Whether the file or folder at `path`, which has slashes between its names, is left out.
    pub fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        self.0.iter().any(|rule| {
            let matches = (is_folder || !rule.only_folders)
                && rule.pattern.is_match(if rule.is_for_path { path } else { name });
            matches != rule.is_negated
        })
    }
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let (is_negated, glob) = line.strip_prefix('!').map_or((false, line), |rest| (true, rest));
        let (only_folders, glob) =
            glob.strip_suffix('/').map_or((false, glob), |rest| (true, rest));
        let pattern =
            to_regex(glob.strip_prefix('/').unwrap_or(glob)).filter(|_| !glob.contains("**"))?;
        Some(Self { pattern, is_for_path: glob.contains('/'), only_folders, is_negated })
    }
}

/// Translates a pattern of Go's `filepath.Match`.
fn to_regex(glob: &str) -> Option<Regex> {
    let literal = |letter: char| format!("\\x{{{:x}}}", u32::from(letter));
    let mut regex = String::from("^");
    let mut letters = glob.chars().peekable();
    let mut is_in_class = false;
    while let Some(letter) = letters.next() {
        match (letter, is_in_class) {
            ('\\', _) => regex.push_str(&literal(letters.next()?)),
            ('*', false) => regex.push_str("[^/]*"),
            ('?', false) => regex.push_str("[^/]"),
            ('[', false) => {
                is_in_class = true;
                regex.push('[');
                regex.extend(letters.next_if_eq(&'^'));
            }
            (']', true) => {
                is_in_class = false;
                regex.push(']');
            }
            ('-', true) => regex.push('-'),
            _ => regex.push_str(&literal(letter)),
        }
    }
    Regex::new(&(regex + "$")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_matches_names_anywhere_unless_it_has_a_slash() {
        for (rule, path, is_folder, expected) in [
            ("*.env", "sub/local.env", false, true),
            ("*.env", "local.envy", false, false),
            ("/docs", "docs", true, true),
            ("/docs", "sub/docs", true, false),
            ("docs/", "sub/docs", true, true),
            ("docs/", "docs", false, false),
            ("templates/*.bak", "templates/a.bak", false, true),
            ("templates/*.bak", "templates/sub/a.bak", false, false),
            ("v[^0-3].?", "v4.x", false, true),
            ("a+(b)\\*", "a+(b)*", false, true),
            ("!*.yaml", "notes.txt", false, true),
            ("\u{feff}# a comment\r\n\r\n  x  \r\n", "x", false, true),
        ] {
            assert_eq!(
                HelmIgnore::parse(rule.as_bytes()).unwrap().ignores(path, is_folder),
                expected,
                "{rule} {path}"
            );
        }
    }

    #[test]
    fn a_rule_that_helm_refuses_is_named_by_its_line() {
        for rule in ["**/x", "[a", "x\\"] {
            let error = HelmIgnore::parse(format!("ok\n{rule}").as_bytes()).err().unwrap();
            assert!(error.starts_with("line 2 of its .helmignore"), "{error}");
        }
    }
}
