//! How much a report of drift quotes, and a text that is ready for each choice.

/// Which values a report of drift quotes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Disclosure {
    /// None: it only names fields.
    FieldsOnly,
    /// Amounts, names and the provider's own values, but no [free text](crate::free_text).
    #[default]
    NoFreeText,
    /// All but those that the provider knows to be sensitive.
    FreeText,
}

impl Disclosure {
    /// The choice that `drift_values` stands for.
    pub fn from_setting(drift_values: Option<bool>) -> Self {
        match drift_values {
            Some(false) => Self::FieldsOnly,
            None => Self::NoFreeText,
            Some(true) => Self::FreeText,
        }
    }
}

/// One statement, worded for each [`Disclosure`]. It has no `Display`, so whoever prints it chooses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    fields_only: String,
    no_free_text: String,
    free_text: String,
}

impl Statement {
    pub fn new(word: impl Fn(Disclosure) -> String) -> Self {
        Self {
            fields_only: word(Disclosure::FieldsOnly),
            no_free_text: word(Disclosure::NoFreeText),
            free_text: word(Disclosure::FreeText),
        }
    }

    /// A statement that quotes no value of an argument or of an object.
    pub fn plain(text: &str) -> Self {
        Self::new(|_| text.to_owned())
    }

    pub fn text(&self, disclosure: Disclosure) -> &str {
        match disclosure {
            Disclosure::FieldsOnly => &self.fields_only,
            Disclosure::NoFreeText => &self.no_free_text,
            Disclosure::FreeText => &self.free_text,
        }
    }
}
