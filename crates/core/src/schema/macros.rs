//! The macros that declare the model's types: `block!` for a block of arguments, `text!` for a
//! validated string, and `choice!` for an enum.

/// Declares a block of arguments. Doc comments become the user's reference.
///
/// `field as "a.b"` places the field in the record, and `field since 2` gives the
/// [revision](crate::revision) that added it. A field is required if its type has no
/// [`absent`](crate::schema::Decode::absent) value. `checked by` names a function that validates
/// the fields together; it runs only when all of them are valid and known.
#[macro_export]
macro_rules! block {
    ($(
        $(#[doc = $doc:literal])*
        $vis:vis struct $name:ident $(checked by $check:path)? {
            $(
                $(#[doc = $field_doc:literal])*
                $field:ident $(as $key:literal)? $(since $since:literal)?: $ty:ty,
            )*
        }
    )+) => {$(
        $(#[doc = $doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[allow(
            clippy::struct_field_names,
            clippy::struct_excessive_bools,
            reason = "users write these"
        )]
        $vis struct $name {
            $($(#[doc = $field_doc])* pub $field: $ty,)*
        }

        impl $crate::schema::Declared for $name {
            fn block() -> &'static $crate::schema::Block {
                static BLOCK: std::sync::LazyLock<$crate::schema::Block> =
                    std::sync::LazyLock::new(|| $crate::schema::Block {
                        doc: $crate::schema::paragraph(&[$($doc),*]),
                        fields: [$(<$ty as $crate::schema::Decode>::fields(
                            stringify!($field).trim_start_matches("r#"),
                            None$(.or(Some($key)))?,
                            &[$($field_doc),*],
                        )$(.into_iter().map(|field| field.since($since)).collect())?),*].concat(),
                    });
                &BLOCK
            }

            fn decode_fields(
                value: &serde_json::Value,
                decoder: &mut $crate::schema::Decoder,
            ) -> Option<Self> {
                $(let $field = $crate::schema::Decode::decode_field(
                    value,
                    stringify!($field).trim_start_matches("r#"),
                    decoder,
                );)*
                Some(Self { $($field: $field?),* })
            }
        }

        impl $crate::schema::Decode for $name {
            fn schema() -> $crate::schema::Schema {
                $crate::schema::Schema::Block(<Self as $crate::schema::Declared>::block().clone())
            }

            fn absent() -> Option<Self> {
                Some(Self { $($field: $crate::schema::Decode::absent()?),* })
            }

            fn decode(
                value: &serde_json::Value,
                decoder: &mut $crate::schema::Decoder,
            ) -> Option<Self> {
                let gaps = decoder.missing_count();
                decoder.expect_block(value, <Self as $crate::schema::Declared>::block())?;
                let block = <Self as $crate::schema::Declared>::decode_fields(value, decoder)?;
                if decoder.missing_count() == gaps {
                    $($check(&block, decoder);)?
                }
                Some(block)
            }
        }
    )+};
}

/// Declares a string that has passed `check: fn(&str) -> Result<(), Invalid>`. `like` names a
/// [`Format`](crate::schema::Format) that every such string has.
macro_rules! text {
    ($($(#[$meta:meta])* $vis:vis struct $name:ident $(like $format:ident)? checked by $check:expr;)+) => {$(
        $(#[$meta])*
        #[derive(
            Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash,
            serde::Serialize, serde::Deserialize,
        )]
        #[serde(try_from = "String")]
        $vis struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::problem::Invalid;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                let check: fn(&str) -> Result<(), Self::Error> = $check;
                check(&text).map(|()| Self(text))
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::problem::Invalid;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.to_owned().try_into()
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }

        $crate::decode_by_parsing!($name $(as $crate::schema::Format::$format)?);
    )+};
}
pub(crate) use text;

/// Lets serde store a type as the text that it prints and parses.
macro_rules! text_in_json {
    ($name:ty) => {
        impl TryFrom<String> for $name {
            type Error = $crate::problem::Invalid;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }
    };
}
pub(crate) use text_in_json;

/// Declares an enum that is spelt as one of a few words. `or Variant` makes it optional.
macro_rules! choice {
    ($(
        $(#[$meta:meta])*
        $vis:vis enum $name:ident $(or $default:ident)? {
            $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+
        }
    )+) => {$(
        $(#[$meta])*
        #[derive(
            Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord,
            serde::Serialize, serde::Deserialize,
        )]
        $vis enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::problem::Invalid;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                match text {
                    $($word => Ok(Self::$variant),)+
                    _ => $crate::problem::invalid!(
                        "{text:?} is not one of {}{}",
                        $crate::words::list([$(stringify!($word)),+]),
                        $crate::words::did_you_mean(text, [$($word),+]),
                    ),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        $crate::decode_by_parsing!($name as $crate::schema::Format::OneOf(&[$($word),+]) $(, Self::$default)?);
    )+};
}
pub(crate) use choice;

/// Implements [`Decode`](crate::schema::Decode) through `FromStr`, with an optional default.
#[macro_export]
macro_rules! decode_by_parsing {
    ($name:ty $(, $default:expr)?) => {
        $crate::decode_by_parsing!($name as $crate::schema::Format::Any $(, $default)?);
    };
    ($name:ty as $format:expr $(, $default:expr)?) => {
        impl $crate::schema::Decode for $name {
            fn schema() -> $crate::schema::Schema {
                $crate::schema::Schema::Text($format)
            }

            $(fn absent() -> Option<Self> {
                Some($default)
            })?

            fn decode(
                value: &serde_json::Value,
                decoder: &mut $crate::schema::Decoder,
            ) -> Option<Self> {
                let text = <String as $crate::schema::Decode>::decode(value, decoder)?;
                text.parse().map_err(|error| decoder.error(error)).ok()
            }
        }
    };
}
