//! The operators and functions that can be evaluated without the API server.
//!
//! Each takes only the arguments for which a differential test shows that Kubernetes gives the same.

use std::cmp::Ordering;
use std::sync::Arc;

use cel::common::ast::operators as op;

use super::evaluate::{Evaluated, Evaluation, Stop};
use super::value::Order::{Fixed, Random};
use super::value::Value::{self, Bool, Int, List, Map, Optional, Text};
use crate::pattern::Pattern;
use crate::quantity::Quantity;

/// The functions that can be evaluated. A rule that calls any other is not judged.
pub const FUNCTIONS: [&str; 28] = [
    "compareTo",
    "contains",
    "dyn",
    "endsWith",
    "hasValue",
    "indexOf",
    "int",
    "isGreaterThan",
    "isLessThan",
    "join",
    "lowerAscii",
    "matches",
    "optional.none",
    "optional.of",
    "or",
    "orValue",
    "quantity",
    "replace",
    "sets.contains",
    "sets.intersects",
    "size",
    "split",
    "startsWith",
    "string",
    "substring",
    "trim",
    "upperAscii",
    "value",
];

/// The steps that it takes to compile a regular expression that is not a literal.
const COMPILATION: usize = 5000;

impl Evaluation<'_> {
    /// Applies the operator or function `name`. The receiver of a method is the first argument.
    pub fn apply(&mut self, name: &str, arguments: &[Value]) -> Evaluated {
        Ok(match (name, arguments) {
            (op::LOGICAL_NOT, [Bool(flag)]) => Bool(!flag),
            (op::EQUALS, [a, b]) => Bool(self.equals(a, b)?),
            (op::NOT_EQUALS, [a, b]) => Bool(!self.equals(a, b)?),
            (op::LESS, [a, b]) => Bool(compare(a, b)?.is_lt()),
            (op::LESS_EQUALS, [a, b]) => Bool(compare(a, b)?.is_le()),
            (op::GREATER, [a, b]) => Bool(compare(a, b)?.is_gt()),
            (op::GREATER_EQUALS, [a, b]) => Bool(compare(a, b)?.is_ge()),
            (op::IN, [value, List(elements, _)]) => Bool(self.is_in(value, elements)?),
            (op::IN, [Text(key), Map(entries)]) => {
                Bool(entries.get(key).map(Value::known).transpose()?.is_some())
            }
            (op::NEGATE, [Int(a)]) => int(a.checked_neg())?,
            (op::ADD, [Int(a), Int(b)]) => int(a.checked_add(*b))?,
            (op::SUBSTRACT, [Int(a), Int(b)]) => int(a.checked_sub(*b))?,
            (op::MULTIPLY, [Int(a), Int(b)]) => int(a.checked_mul(*b))?,
            (op::DIVIDE, [Int(a), Int(b)]) => int(a.checked_div(*b))?,
            (op::MODULO, [Int(a), Int(b)]) => int(a.checked_rem(*b))?,
            (op::ADD, [Text(a), Text(b)]) => Value::text(&format!("{a}{b}")),
            (op::ADD, [List(a, of_a), List(b, of_b)]) => {
                let order = if [of_a, of_b] == [&Fixed; 2] { Fixed } else { Random };
                List(a.iter().chain(&**b).cloned().collect(), order)
            }

            ("dyn", [value]) | ("int", [value @ Int(_)]) | ("string", [value @ Text(_)]) => {
                value.clone()
            }
            ("int", [Text(text)]) => int(text.parse().ok())?,
            ("string", [Int(number)]) => Value::text(&number.to_string()),
            ("string", [Bool(flag)]) => Value::text(&flag.to_string()),
            ("size", [Text(text)]) => int(text.chars().count().try_into().ok())?,
            ("size", [List(elements, _)]) => int(elements.len().try_into().ok())?,
            ("size", [Map(entries)]) => int(self.keys(entries)?.len().try_into().ok())?,

            ("optional.none", []) => Optional(None),
            ("optional.of", [value]) => Value::optional(Some(value.clone())),
            ("hasValue", [Optional(value)]) => {
                Bool(value.as_deref().map(Value::known).transpose()?.is_some())
            }
            ("value", [Optional(Some(value))]) => Value::clone(value),

            ("sets.contains" | "sets.intersects", [List(a, _), List(b, _)]) => {
                let found = b.iter().map(|element| self.is_in(element, a));
                let found = found.collect::<Result<Vec<_>, _>>()?;
                Bool(match name {
                    "sets.contains" => !found.contains(&false),
                    _ => found.contains(&true),
                })
            }
            ("join", [List(elements, Fixed)]) => self.join(elements, "")?,
            ("join", [List(elements, Fixed), Text(separator)]) => self.join(elements, separator)?,

            ("compareTo", [Value::Quantity(a), Value::Quantity(b)]) => Int(a.cmp(b) as i64),
            ("isGreaterThan", [Value::Quantity(a), Value::Quantity(b)]) => Bool(a > b),
            ("isLessThan", [Value::Quantity(a), Value::Quantity(b)]) => Bool(a < b),

            ("lists.range", [Int(length)]) => {
                self.spend(usize::try_from(*length).unwrap_or_default())?;
                return Err(Stop::UnknownFunction(name.to_owned()));
            }
            _ if name.starts_with(char::is_alphabetic) && !FUNCTIONS.contains(&name) => {
                return Err(Stop::UnknownFunction(name.to_owned()));
            }
            (_, [Text(text), rest @ ..]) => self.apply_to_text(name, text, rest)?,
            _ => return Err(Stop::BadOperand),
        })
    }

    fn apply_to_text(&mut self, name: &str, text: &str, arguments: &[Value]) -> Evaluated {
        if let [other @ Text(_), ..] = arguments {
            self.spend((text.len() / 10).saturating_mul(other.cost()))?;
        }
        let substring = |start: i64, end: Option<i64>| {
            let end = end.map_or(Ok(text.len()), usize::try_from).ok()?;
            text.get(usize::try_from(start).ok()?..end).map(Value::text)
        };
        Ok(match (name, arguments) {
            ("contains", [Text(part)]) => Bool(text.contains(&**part)),
            ("startsWith", [Text(part)]) => Bool(text.starts_with(&**part)),
            ("endsWith", [Text(part)]) => Bool(text.ends_with(&**part)),
            ("lowerAscii", []) => Value::text(&text.to_ascii_lowercase()),
            ("upperAscii", []) => Value::text(&text.to_ascii_uppercase()),
            ("trim", []) => Value::text(text.trim()),
            ("matches", [Text(pattern)]) => Bool(self.matches(text, pattern)?),
            ("quantity", []) => Value::Quantity(Arc::new(quantity(text)?)),
            ("split", [Text(separator)]) if !separator.is_empty() => {
                Value::list(text.split(&**separator).map(Value::text))
            }
            ("replace", [Text(old), Text(new)]) if !old.is_empty() => {
                self.spend(text.matches(&**old).count().saturating_mul(new.len()) / 10)?;
                Value::text(&text.replace(&**old, new))
            }
            // In ASCII, the position of a character is that of its byte.
            ("indexOf", [Text(part)]) if text.is_ascii() && !text.is_empty() => {
                int(text.find(&**part).map_or(Some(-1), |it| it.try_into().ok()))?
            }
            ("substring", [Int(start)]) if text.is_ascii() => {
                substring(*start, None).ok_or(Stop::BadOperand)?
            }
            ("substring", [Int(start), Int(end)]) if text.is_ascii() => {
                substring(*start, Some(*end)).ok_or(Stop::BadOperand)?
            }
            _ => return Err(Stop::BadOperand),
        })
    }

    pub fn equals(&mut self, a: &Value, b: &Value) -> Result<bool, Stop> {
        self.spend(a.cost().min(b.cost()))?;
        Ok(match (a.known()?, b.known()?) {
            (Value::Null, Value::Null) | (Optional(None), Optional(None)) => true,
            (Bool(a), Bool(b)) => a == b,
            (Int(a), Int(b)) => a == b,
            (Text(a), Text(b)) => a == b,
            (Value::Quantity(a), Value::Quantity(b)) => a == b,
            (Value::Quantity(_), _) | (_, Value::Quantity(_)) => return Err(Stop::BadOperand),
            (Optional(Some(a)), Optional(Some(b))) => self.equals(a, b)?,
            (Optional(Some(value)), Optional(None)) | (Optional(None), Optional(Some(value))) => {
                value.known().map(|_| false)?
            }
            (List(a, of_a), List(b, of_b)) if a.len() == b.len() => {
                if [of_a, of_b] != [&Fixed; 2] {
                    return Err(Stop::RANDOM_ORDER);
                }
                self.all_equal(a.iter().zip(&**b))?
            }
            (Map(a), Map(b)) => {
                let same_keys = self.keys(a)?.len() == self.keys(b)?.len() && a.keys().eq(b.keys());
                same_keys && self.all_equal(a.values().zip(b.values()))?
            }
            _ => false,
        })
    }

    fn all_equal<'v>(
        &mut self,
        mut pairs: impl Iterator<Item = (&'v Value, &'v Value)>,
    ) -> Result<bool, Stop> {
        pairs.try_fold(true, |so_far, (a, b)| Ok(so_far && self.equals(a, b)?))
    }

    fn is_in(&mut self, value: &Value, elements: &[Value]) -> Result<bool, Stop> {
        self.spend(elements.len())?;
        elements.iter().try_fold(false, |so_far, it| Ok(so_far || self.equals(value, it)?))
    }

    fn join(&mut self, elements: &[Value], separator: &str) -> Evaluated {
        let mut parts = Vec::new();
        for element in elements {
            self.spend(element.cost() + separator.len() / 10)?;
            let Text(part) = element else { return Err(Stop::BadOperand) };
            parts.push(&**part);
        }
        Ok(Value::text(&parts.join(separator)))
    }

    fn matches(&mut self, text: &str, pattern: &str) -> Result<bool, Stop> {
        self.spend((1 + text.len() / 10).saturating_mul(1 + pattern.len() / 4))?;
        // Go's `\s` lacks the vertical tab, and its `.` takes a whole character.
        if !text.is_ascii() || text.contains('\u{b}') {
            return Err(Stop::Unknown("it matches a pattern against text that is not plain ASCII"));
        }
        let matches = |pattern: &Pattern| pattern.matches(text);
        let found = if let Some(literal) = self.patterns.get(pattern) {
            literal.as_ref().map(matches)
        } else {
            self.spend(COMPILATION)?;
            compile(pattern).as_ref().map(matches)
        };
        found.ok_or(Stop::Unknown("it has a pattern that only the API server can read"))
    }
}

/// The regular expression `pattern`, if it means the same here as in the API server.
pub fn compile(pattern: &str) -> Option<Pattern> {
    if pattern.contains("\\ ") { None } else { pattern.replace(' ', "\\x20").parse().ok() }
}

/// The number that an operation gave, unless it overflowed.
fn int(number: Option<i64>) -> Evaluated {
    number.map(Int).ok_or(Stop::BadOperand)
}

fn compare(a: &Value, b: &Value) -> Result<Ordering, Stop> {
    match (a, b) {
        (Int(a), Int(b)) => Ok(a.cmp(b)),
        (Text(a), Text(b)) => Ok(a.cmp(b)),
        _ => Err(Stop::BadOperand),
    }
}

/// Parses a quantity that needs no rounding to thousandths, which Kubernetes' CEL does not do.
fn quantity(text: &str) -> Result<Quantity, Stop> {
    let decimals = text.split('.').nth(1).unwrap_or_default().matches(char::is_numeric).count();
    let most_decimals = if text.ends_with('m') { 0 } else { 3 };
    if text.contains(['n', 'u', '-']) || decimals > most_decimals {
        return Err(Stop::Unknown("it has a quantity that is negative, or finer than 1m"));
    }
    text.parse().map_err(|_| Stop::BadOperand)
}
