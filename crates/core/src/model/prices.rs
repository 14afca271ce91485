//! What the platform charges for each resource.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use super::ResourceName;
use crate::problem::{Invalid, PathStep, invalid};
use crate::quantity::Quantity;
use crate::schema::{Decoder, block, text, text_in_json};

block! {
    /// A price list.
    pub struct Prices checked by Prices::check {
        /// Such as `EUR`. It only labels the amounts.
        currency: Currency,
        /// The price of a month for any resource of a quota: of a core for `cpu`, of a GiB for
        /// `memory` and `storage`, and else of one.
        monthly: BTreeMap<ResourceName, Price>,
    }
}

text! {
    /// The name of a currency.
    pub struct Currency checked by currency;
}

fn currency(text: &str) -> Result<(), Invalid> {
    if !(1..=16).contains(&text.len()) || !text.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        invalid!("{text:?} is not a currency; write up to 16 letters, such as \"EUR\"");
    }
    Ok(())
}

/// A finite amount of money that is not negative.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
// As text, no digit changes on the way through the API server.
#[serde(try_from = "String", into = "String")]
pub struct Price(pub f64);

impl Eq for Price {}

impl FromStr for Price {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.parse() {
            Ok(price) if (0.0..1e15).contains(&price) => Ok(Self(f64::abs(price))),
            _ => invalid!("{text:?} is not a price; write a number from 0 up, such as 20 or 0.1"),
        }
    }
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

crate::decode_by_parsing!(Price);
text_in_json!(Price);

impl Prices {
    fn check(&self, decoder: &mut Decoder) {
        if self.monthly.is_empty() {
            decoder.error_at("monthly", "it has no price; write such as { cpu = 20, memory = 3 }");
        }
        let mut seen = BTreeMap::new();
        for name in self.monthly.keys() {
            let checked = match seen.insert(name.in_quota(), name) {
                Some(other) => {
                    Err(Invalid(format!("it is the same resource as {other}; keep one")))
                }
                None => name.in_quota().check_in_quota(&Quantity::from_milli(0)),
            };
            decoder.within(PathStep::Field("monthly".into()), |decoder| {
                decoder.within(PathStep::Key(name.to_string()), |decoder| {
                    checked.map_err(|it| decoder.error(it)).ok()
                })
            });
        }
    }
}
