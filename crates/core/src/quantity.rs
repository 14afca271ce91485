//! Kubernetes quantities, such as `500m` and `1.5Gi`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::problem::{Invalid, invalid};

/// An amount of a resource, in thousandths of its unit: of a core, a byte or a pod.
pub type Milli = u128;

/// Thousandths in one unit.
pub const UNIT: Milli = 1000;
const MAX: u128 = i64::MAX.unsigned_abs() as u128 * UNIT;
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// An amount that is not negative, with the spelling that it came in.
///
/// It counts in thousandths and rounds up, as the API server does for quotas and limits. Two
/// spellings of one amount are equal.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Quantity {
    milli: Milli,
    spelling: String,
}

impl Quantity {
    /// The amount of `milli` thousandths, in its shortest spelling.
    pub fn from_milli(milli: Milli) -> Self {
        let binary = BINARY
            .into_iter()
            .zip(1..)
            .map(|(suffix, power)| (suffix, UNIT * 1024_u128.pow(power)));
        let decimal =
            DECIMAL[2..].iter().zip(0..).map(|(suffix, power)| (*suffix, UNIT.pow(power)));
        let exact = binary.chain(decimal).filter(|(_, size)| milli.is_multiple_of(*size));
        let spelling = exact.map(|(suffix, size)| format!("{}{suffix}", milli / size));
        Self { milli, spelling: spelling.min_by_key(String::len).unwrap_or_default() }
    }

    /// As [`Self::from_milli`], but no more than Kubernetes can hold, so that it can be read again.
    pub fn saturating(milli: Milli) -> Self {
        Self::from_milli(milli.min(MAX))
    }

    /// The spelling in which the API server stores it: a whole number, with the largest suffix of the sort
    /// that it came with.
    pub fn canonical(&self) -> String {
        let suffix = split(self.spelling.trim_start_matches('+')).1;
        let is_binary = BINARY.contains(&suffix) && self.is_whole() && self.milli >= 1024 * UNIT;
        let (mut amount, base) =
            if is_binary { (self.milli / UNIT, 1024) } else { (self.milli, 1000) };
        let suffixes =
            if is_binary { [&[""][..], &BINARY].concat() } else { DECIMAL[2..].to_vec() };
        let mut power = 0;
        while amount.is_multiple_of(base) && power + 1 < suffixes.len() {
            (amount, power) = (amount / base, power + 1);
        }
        let has_exponent = !BINARY.contains(&suffix) && !DECIMAL.contains(&suffix);
        match power {
            _ if amount == 0 => "0".into(),
            0 if has_exponent => format!("{amount}e-3"),
            2.. if has_exponent => format!("{amount}e{}", 3 * (power - 1)),
            _ => format!("{amount}{}", suffixes[power]),
        }
    }

    pub fn milli(&self) -> Milli {
        self.milli
    }

    /// How many percent of `whole` this is, unless that is zero.
    pub fn percent_of(&self, whole: &Self) -> Option<u128> {
        self.milli.saturating_mul(100).checked_div(whole.milli)
    }

    pub fn is_whole(&self) -> bool {
        self.milli.is_multiple_of(UNIT)
    }
}

impl FromStr for Quantity {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match parse(text) {
            Ok(milli) => Ok(Self { milli, spelling: text.to_owned() }),
            Err(ParseError::TooLarge) => {
                invalid!("{text:?} is more than the largest quantity, 2^63 - 1")
            }
            Err(ParseError::Syntax)
                if text.strip_prefix('-').is_some_and(|rest| parse(rest).is_ok()) =>
            {
                invalid!("{text:?} is negative; use 0 or more, or leave it out for no limit")
            }
            Err(ParseError::Syntax) => {
                invalid!("{text:?} is not a Kubernetes quantity; {}", likely_fix(text))
            }
        }
    }
}

crate::decode_by_parsing!(Quantity);

enum ParseError {
    Syntax,
    TooLarge,
}

fn parse(text: &str) -> Result<Milli, ParseError> {
    let (number, suffix) = split(text.strip_prefix('+').unwrap_or(text));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.len() + fraction.len() == 0 || fraction.contains('.') || text.len() > 256 {
        return Err(ParseError::Syntax);
    }
    let position_in = |suffixes: &[&str]| {
        (0..).zip(suffixes).find(|(_, known)| **known == suffix).map(|(position, _)| position)
    };
    // The suffix multiplies the number by 1024^kibis * 10^tens.
    let (kibis, tens): (i32, i32) = if let Some(position) = position_in(&BINARY) {
        (position + 1, 0)
    } else if let Some(position) = position_in(&DECIMAL) {
        (0, 3 * (position - 3))
    } else {
        let exponent = suffix.strip_prefix(['e', 'E']).and_then(|digits| digits.parse::<i8>().ok());
        (0, exponent.ok_or(ParseError::Syntax)?.into())
    };

    // Long multiplication keeps every digit: HCL's 1/3 arrives with more than 150 of them.
    let digits = whole.bytes().chain(fraction.bytes()).rev();
    let mut digits: Vec<u32> = digits.map(|digit| u32::from(digit - b'0')).collect();
    for _ in 0..kibis {
        digits.extend([0; 4]);
        let mut carry = 0;
        for digit in &mut digits {
            carry += *digit * 1024;
            (*digit, carry) = (carry % 10, carry / 10);
        }
    }
    let lowest_power = tens + 3 - i32::try_from(fraction.len()).map_err(|_| ParseError::Syntax)?;
    let mut milli = 0_u128;
    let mut inexact = false;
    for (power, digit) in (lowest_power..).zip(digits).filter(|(_, digit)| *digit != 0) {
        match u32::try_from(power) {
            Ok(power) if power > MAX.ilog10() => return Err(ParseError::TooLarge),
            Ok(power) => milli += u128::from(digit) * 10_u128.pow(power),
            Err(_) => inexact = true,
        }
    }
    Some(milli + u128::from(inexact)).filter(|rounded| *rounded <= MAX).ok_or(ParseError::TooLarge)
}

/// Splits `text` into its leading digits and points, and the rest.
fn split(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()))
}

fn likely_fix(text: &str) -> String {
    let compact = text.replace([' ', '_'], "");
    let mut numbers = vec![compact.replace(',', ".")];
    if compact.split_once(',').is_some_and(|(_, rest)| split(rest).0.len() == 3) {
        numbers.insert(0, compact.replace(',', ""));
    }
    let mut fixes = Vec::new();
    for (number, unit) in numbers.iter().map(|candidate| split(candidate)) {
        let scale = unit.to_uppercase();
        let scale = scale.trim_end_matches('B').trim_end_matches('I');
        let units = match unit {
            _ if DECIMAL.contains(&unit) || BINARY.contains(&unit) => vec![unit.to_owned()],
            _ if scale.is_empty() => vec![String::new()],
            _ if unit.contains(['i', 'I']) => vec![format!("{scale}i")],
            _ => vec![format!("{scale}i"), scale.replace('K', "k")],
        };
        fixes.extend(units.iter().map(|unit| format!("{number}{unit}")));
    }
    fixes.retain(|fix| parse(fix).is_ok());
    if fixes.is_empty() {
        "write a number with an optional suffix, such as \"2\", \"500m\" or \"16Gi\"".into()
    } else {
        format!("did you mean \"{}\"?", fixes.join("\" or \""))
    }
}

impl TryFrom<String> for Quantity {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl From<Quantity> for String {
    fn from(quantity: Quantity) -> Self {
        quantity.spelling
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.spelling)
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.milli == other.milli
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.milli.cmp(&other.milli)
    }
}
