//! The `timeouts` block that every resource has.

use std::str::FromStr;
use std::time::Duration;

use tenancy_core::problem::Invalid;
use tenancy_core::schema::{Decode, block};
use tenancy_plugin::Value;

use crate::document::PartialDocument;

/// For an import or a data source, which have no `timeouts` block.
pub const DEFAULT_READ: Duration = Duration::from_mins(5);
const DEFAULT_WRITE: Duration = Duration::from_mins(20);

block! {
    /// The arguments that are about a run, and so stay out of the record.
    pub struct TimeoutArguments {
        /// How long each operation may take, such as `90s` or `1h30m`.
        timeouts: Timeouts,
    }

    /// How long each operation may take.
    pub struct Timeouts {
        /// The default is `20m`.
        create: Option<Timeout>,
        /// For refresh and plan. The default is `5m`.
        read: Option<Timeout>,
        /// The default is `20m`.
        update: Option<Timeout>,
        /// The default is `20m`.
        delete: Option<Timeout>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeout(Duration);

impl FromStr for Timeout {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let duration =
            tenancy_core::time::parse_duration(text).ok().filter(|duration| !duration.is_zero());
        let invalid = || {
            Invalid(format!("{text:?} is not a duration above zero, such as \"90s\" or \"1h30m\""))
        };
        duration.map(Self).ok_or_else(invalid)
    }
}

tenancy_core::decode_by_parsing!(Timeout);

/// What a call does to a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create,
    Read,
    Update,
    Delete,
}

impl Verb {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Read => "read",
            Self::Update => "update",
            Self::Delete => "destroy",
        }
    }

    /// How long the resource with the arguments `value` allows for it.
    pub fn timeout(self, value: &Value) -> Duration {
        let partial = PartialDocument::new::<TimeoutArguments>(value);
        let arguments = TimeoutArguments::decode(&partial.document, &mut partial.decoder());
        let given = arguments.and_then(|TimeoutArguments { timeouts }| match self {
            Self::Create => timeouts.create,
            Self::Read => timeouts.read,
            Self::Update => timeouts.update,
            Self::Delete => timeouts.delete,
        });
        given.map_or(if self == Self::Read { DEFAULT_READ } else { DEFAULT_WRITE }, |it| it.0)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenancy_core::schema::Declared;

    use super::*;
    use crate::document::to_value;

    #[test]
    fn each_verb_has_its_own_timeout_or_the_default() {
        let value =
            to_value(TimeoutArguments::block(), &json!({ "timeouts": { "delete": "1h30m" } }));
        assert_eq!(Verb::Delete.timeout(&value), Duration::from_mins(90));
        assert_eq!(Verb::Update.timeout(&value), DEFAULT_WRITE);
        assert_eq!(Verb::Read.timeout(&value), DEFAULT_READ);
    }

    #[test]
    fn a_timeout_has_a_unit_and_is_above_zero() {
        for text in ["0s", "90", "-1m", ""] {
            let error = text.parse::<Timeout>().unwrap_err().to_string();
            assert!(error.contains("is not a duration above zero"), "{error}");
        }
    }
}
