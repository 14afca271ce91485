//! Tells the fixed parts of a text from its random parts, by comparing two renderings of it.

use std::sync::LazyLock;

use regex::Regex;

/// Two random values can agree in a few characters by chance, so the last few of what they have in
/// common do not count as fixed.
const CHANCE: usize = 3;
/// A shorter value could be found inside another by chance.
const SHORTEST_REUSED: usize = 8;

/// A line with its line break. A certificate or a key counts as one line, because only all of it
/// together means anything.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?:{PEM_BLOCK}|[^\n])*\n|(?:{PEM_BLOCK}|[^\n])+"))
        .expect("a constant pattern")
});
static PEM: LazyLock<Regex> = LazyLock::new(|| Regex::new(PEM_BLOCK).expect("a constant pattern"));
const PEM_BLOCK: &str = r"-----BEGIN [A-Z ]+-----(?s:.*?)-----END [A-Z ]+-----";

/// Random values as they were just rendered, each with the live value that takes its place.
pub type Reused = Vec<(String, String)>;

/// A new rendering, with as many of the live random values as still fit.
#[derive(Debug, PartialEq, Eq)]
pub struct Merged {
    pub text: String,
    pub keeps_any: bool,
    pub renews_any: bool,
}

/// The rendering `first`, with each line that differs in `second` taken from `live` if that has one
/// with the same fixed parts. It notes in `reused` what it has kept.
pub fn merge(live: &str, first: &str, second: &str, reused: &mut Reused) -> Merged {
    let [old, new, again] = [live, first, second]
        .map(|text| LINE.find_iter(text).map(|it| it.as_str()).collect::<Vec<_>>());
    // If the line breaks are random too, nothing can be told.
    if new.len() != again.len() {
        return Merged { text: live.to_owned(), keeps_any: true, renews_any: false };
    }
    let mut merged = Merged { text: String::new(), keeps_any: false, renews_any: false };
    for (index, (line, again)) in new.iter().zip(again).enumerate() {
        if *line == again {
            merged.text.push_str(line);
            continue;
        }
        let frame = Frame::common_to(line, again);
        let mut fitting = old.iter().filter(|old| frame.fits(old));
        let in_place = old.get(index).filter(|it| old.len() == new.len() && frame.fits(it));
        // Where lines have come or gone, a line is found again if no other could be it.
        let kept = in_place.or_else(|| fitting.next().filter(|_| fitting.next().is_none()));
        if let Some(kept) = kept {
            note(line, again, kept, reused);
        }
        merged.text.push_str(kept.unwrap_or(line));
        merged.keeps_any |= kept.is_some();
        merged.renews_any |= kept.is_none();
    }
    merged
}

/// Notes that the line `kept` takes the place of `new`, and so does each of its random words.
fn note(new: &str, again: &str, kept: &str, reused: &mut Reused) {
    let [new_words, again_words, kept_words] =
        [new, again, kept].map(|line| line.split(|letter| !is_in_word(letter)).collect::<Vec<_>>());
    let mut pairs = vec![(new, kept)];
    if new_words.len() == again_words.len() && new_words.len() == kept_words.len() {
        let words = new_words.into_iter().zip(again_words).zip(kept_words);
        pairs.extend(
            words.filter(|((new, again), _)| new != again).map(|((new, _), kept)| (new, kept)),
        );
    }
    let long_enough = pairs.into_iter().filter(|(new, _)| new.len() >= SHORTEST_REUSED);
    reused.extend(long_enough.map(|(new, kept)| (new.to_owned(), kept.to_owned())));
}

/// What a random line always starts and ends with.
struct Frame {
    start: String,
    end: String,
}

impl Frame {
    /// A certificate's dates are the same in two renderings and yet not fixed, so its body is left
    /// out.
    fn common_to(first: &str, second: &str) -> Self {
        let [first, second] = [first, second].map(|line| PEM.replace_all(line.trim_end(), "PEM"));
        let end = fixed_part(first.chars().rev(), second.chars().rev());
        Self { start: fixed_part(first.chars(), second.chars()), end: end.chars().rev().collect() }
    }

    fn fits(&self, line: &str) -> bool {
        let line = PEM.replace_all(line.trim_end(), "PEM");
        line.starts_with(&self.start) && line.ends_with(&self.end)
    }
}

/// What both texts start with, without the word in which they begin to differ.
fn fixed_part(first: impl Iterator<Item = char>, second: impl Iterator<Item = char>) -> String {
    let common: Vec<_> =
        first.zip(second).map_while(|(one, other)| (one == other).then_some(one)).collect();
    let whole_words =
        common.iter().rposition(|&letter| !is_in_word(letter)).map_or(0, |last| last + 1);
    common[..whole_words.min(common.len().saturating_sub(CHANCE))].iter().collect()
}

/// Passwords, UUIDs and base64 are each one word.
fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || "+/-_".contains(letter)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(live: &str, first: &str, second: &str) -> String {
        merge(live, first, second, &mut Reused::new()).text
    }

    #[test]
    fn a_line_whose_fixed_part_has_changed_is_made_afresh() {
        for (live, first, second) in [
            ("bob:$2a$10$Qx1", "eve:$2a$10$a7b", "eve:$2a$10$Zk9"),
            ("user=bob salt=Qx1", "user=eve salt=a7b", "user=eve salt=Zk9"),
            (
                "db://a:Qx1@old.example.org",
                "db://a:a7b@new.example.org",
                "db://a:Zk9@new.example.org",
            ),
        ] {
            let expected = Merged { text: first.into(), keeps_any: false, renews_any: true };
            assert_eq!(merge(live, first, second, &mut Reused::new()), expected);
        }
    }

    #[test]
    fn a_password_stays_when_other_lines_of_its_file_change() {
        let file = |head: &str, password: &str| format!("{head}\npassword: {password}\nport: 1\n");
        for head in ["# of today", "# of today\nsize: 2"] {
            assert_eq!(
                merged(&file("# of last year", "Qx1"), &file(head, "a7b"), &file(head, "Zk9")),
                file(head, "Qx1")
            );
        }
    }

    #[test]
    fn what_two_random_values_share_by_chance_is_not_fixed() {
        let pem =
            |body| format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
        for (live, first, second) in [
            ("Qx1Qx1Qx1", "a7ba7b111", "a7ba7b222"),
            ("pass: Q%x!", "pass: #$a?", "pass: #$b?"),
            ("LS0tLS1CRUdJ+old", "LS0tLS1CRUdX+one", "LS0tLS1CRUdX+two"),
            (&pem("MIID\nlastyear\nQx1\nQ"), &pem("MIID\ntoday\na7b"), &pem("MIID\ntoday\nZk9")),
        ] {
            assert_eq!(merged(live, first, second), live);
        }
    }

    #[test]
    fn a_password_inside_a_kept_line_is_noted_for_the_lines_that_are_made_afresh() {
        let sql = |password| format!("CREATE USER app PASSWORD '{password}';");
        let mut reused = Reused::new();
        merge(&sql("oldoldold"), &sql("newnewnew"), &sql("againagain"), &mut reused);
        assert!(reused.contains(&("newnewnew".into(), "oldoldold".into())));
    }
}
