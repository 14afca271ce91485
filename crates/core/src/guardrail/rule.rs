//! What a guardrail is made of. No part has a default, so a guardrail that lacks one does not
//! compile.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;

use super::candidate::{Candidate, Values};
use super::message::Phrase;
use super::target::Target;
use crate::keys;
use crate::object::Kind;
use crate::pattern::Pattern;
use crate::problem::{Invalid, invalid};
use crate::schema::{Decoder, choice};

/// The API server's cost limit for an expression allows this many entries against as many values.
const MAX_ENTRIES: usize = 1000;
/// The lists are annotations of a namespace, which has 256 KiB for all of them.
const MAX_BYTES: usize = 48 << 10;

choice! {
    /// What happens to an object that breaks a guardrail.
    pub enum Enforcement or Deny {
        Deny = "deny",
        Warn = "warn",
        Audit = "audit",
    }
}

/// A block of arguments that sets one or more rules.
pub trait Guardrail: Sized + 'static {
    /// Each of its rules, with the way to that rule's setting.
    const RULES: &[(&Rule, SettingOf<Self>)];
}

pub type SettingOf<G> = fn(&G) -> Setting;

/// One check that the API server makes, in Rust and in CEL.
pub struct Rule {
    /// Its name in `tenancy check`'s JSON. See also [`Self::annotation`].
    pub id: &'static str,
    /// Rules are tried in this order, and the API server reports only the first that is broken.
    pub(super) position: u8,
    /// What it judges.
    pub targets: &'static [Target],
    pub enforced: Enforced,
    /// The annotation that holds its regular expression, if it takes one.
    pub(super) pattern_annotation: Option<&'static str>,
    /// The kind whose objects its list names, if members are to be allowed to read those.
    pub classes: Option<Kind>,

    /// The values that it judges in an object.
    pub(super) values: fn(&Candidate<'_>) -> Values,
    /// CEL for `values`, in the same order. `$object` stands for the new or the old object, and
    /// `$spec` for its spec, which in a workload is that of its pods. `$list` is the setting's list.
    pub(super) values_cel: fn(Target) -> String,
    /// Whether a setting admits a value.
    pub(super) admits: fn(&Setting, &str) -> bool,
    /// CEL for `admits`, on the value `v` and the `$list`.
    pub(super) admits_cel: fn() -> String,
    pub(super) excepted_by: ExceptedBy,
    /// What the names of its CEL variables end in.
    pub(super) cel_name: &'static str,

    /// What a value is, in `tenant T does not allow the <noun> "<value>"; <allowed>`.
    pub(super) noun: &'static str,
    /// The end of that message.
    pub(super) allowed: &'static [Phrase],
    /// What a developer can do about a refusal.
    pub remedy: &'static str,
}

/// What an exception to a rule names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ExceptedBy {
    /// The value, exactly.
    Value,
    /// An image, or a registry or a repository above it.
    ValueOrBelow,
    /// The value, which stands for a field that the object lacks.
    Absence,
}

/// How strictly a rule is enforced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforced {
    /// As the tenant's `enforcement` says.
    AsConfigured,
    /// It always denies, because the platform may have set it. That takes a policy of its own.
    Always { policy: &'static str },
    /// It always denies, and is on even where nothing sets it. Rules can share such a `policy`.
    ByDefault { policy: &'static str, holds_for: HoldsFor },
}

/// Whose writes a rule judges that is on by default. A *member* is anyone whom the protection
/// policy holds for. Kubernetes' controllers are not, so they go on replacing the pods that exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HoldsFor {
    Everyone,
    Members,
    /// Members, and everyone in a namespace that has a setting for this rule.
    MembersOrAllWith(&'static Rule),
    /// Members, in place of this stricter rule wherever that is not set or does not deny. The two
    /// share one setting.
    MembersInPlaceOf(&'static Rule),
}

/// The policy that most rules share which are on by default.
const DEFAULTS: &str = "tenancy-defaults";
/// The policy that holds all tenants' reservations, and the rules that read them.
pub const RESERVATIONS: &str = "tenancy-reservations";

/// What a tenant has set for one rule. If that is nothing, the rule is off.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setting {
    pub list: BTreeSet<String>,
    pub pattern: Option<Pattern>,
    /// Whether the pattern comes from a level above the tenant. It then covers nothing that others
    /// have reserved, or else to set it would open their hosts to every tenant.
    pub is_pattern_inherited: bool,
}

impl Rule {
    /// The annotation that holds its list, with commas between the entries.
    pub fn annotation(&self) -> String {
        format!("{}{}", keys::PREFIX, self.family())
    }

    /// Its id, or that of the stricter rule in whose place it holds. A setting or an exception is for both.
    pub fn family(&self) -> &'static str {
        self.stands_in_for().unwrap_or(self).id
    }

    /// The name of its admission policy, unless that follows from the target.
    pub fn policy(&self) -> Option<&'static str> {
        match self.enforced {
            Enforced::AsConfigured => None,
            Enforced::Always { policy } | Enforced::ByDefault { policy, .. } => Some(policy),
        }
    }

    /// Whose writes it judges, if it is on by default.
    pub fn holds_for(&self) -> Option<HoldsFor> {
        match self.enforced {
            Enforced::ByDefault { holds_for, .. } => Some(holds_for),
            Enforced::AsConfigured | Enforced::Always { .. } => None,
        }
    }

    /// Whether the setting `after` admits anything that the setting `before` does not.
    pub fn admits_more(&self, before: &Setting, after: &Setting) -> bool {
        let admits = |setting: &Setting, value: &str| {
            (setting.is_off() && self.holds_for().is_none()) || (self.admits)(setting, value)
        };
        let mut values =
            before.list.iter().chain(&after.list).map(|it| self.sample_of(it)).chain(["?".into()]);
        values.any(|value| admits(after, &value) && !admits(before, &value))
            || (!before.is_off() && after.pattern.is_some() && after.pattern != before.pattern)
    }

    /// A value that the `entry` of a list or of an exception stands for. A registry alone would read as the name
    /// of an image.
    pub(super) fn sample_of(&self, entry: &str) -> String {
        let is_registry = self.excepted_by == ExceptedBy::ValueOrBelow && !entry.contains('/');
        if is_registry { format!("{entry}/*") } else { entry.to_owned() }
    }

    /// Fails on a `value` of an exception that could never be one of this rule's.
    pub fn check_excepted(&self, value: &str) -> Result<(), Invalid> {
        let bare = value.split_once("://").map_or(value, |(_, rest)| rest);
        let bare = bare.trim_end_matches(['/', '*', ':']);
        if self.excepted_by != ExceptedBy::ValueOrBelow {
            return Ok(());
        }
        if bare.is_empty() {
            invalid!("{value:?} is no image; name a registry, a repository or an image");
        }
        if bare.contains(['*', ',', ' ']) {
            invalid!(
                "{value:?} is not one image; list each registry, repository or image by itself, without `*`"
            );
        }
        if bare != value {
            invalid!(
                "{value:?} is not how an image starts; write {bare:?}, which covers all below it"
            );
        }
        Ok(())
    }

    /// The stricter rule in whose place it holds, and whose setting it has.
    pub(super) fn stands_in_for(&self) -> Option<&'static Self> {
        match self.holds_for()? {
            HoldsFor::MembersInPlaceOf(stricter) => Some(stricter),
            _ => None,
        }
    }
}

impl Enforced {
    /// How a rule is enforced that holds by default in place of the `stricter` one.
    pub(super) const fn in_place_of(stricter: &'static Rule) -> Self {
        Self::ByDefault { policy: DEFAULTS, holds_for: HoldsFor::MembersInPlaceOf(stricter) }
    }

    /// As [`Self::in_place_of`], for a rule that reads the other tenants' reservations.
    pub(super) const fn by_reservations(stricter: &'static Rule) -> Self {
        Self::ByDefault { policy: RESERVATIONS, holds_for: HoldsFor::MembersInPlaceOf(stricter) }
    }
}

impl Setting {
    pub(super) fn list<T: ToString>(entries: impl IntoIterator<Item = T>) -> Self {
        Self {
            list: entries.into_iter().map(|entry| entry.to_string()).collect(),
            ..Self::default()
        }
    }

    /// The setting of a rule that is on even with no `entries`, and then admits nothing. That is
    /// written as one empty entry.
    pub(super) fn only<T: ToString>(entries: impl IntoIterator<Item = T>) -> Self {
        let setting = Self::list(entries);
        if setting.is_off() { Self::list([""]) } else { setting }
    }

    /// As [`only`](Self::only), for a rule that is off if its list is left out.
    pub(super) fn only_if_given<T: ToString>(entries: Option<&BTreeSet<T>>) -> Self {
        entries.map_or_else(Self::default, |entries| Self::only(entries.iter().map(T::to_string)))
    }

    /// Whether a setting that [`only`](Self::only) has made lists `value`.
    pub(super) fn lists(&self, value: &str) -> bool {
        !value.is_empty() && self.list.contains(value)
    }

    /// The setting of a rule that is only on or off.
    pub(super) fn switch(is_on: bool) -> Self {
        Self::list(is_on.then_some(true))
    }

    pub fn is_off(&self) -> bool {
        self.list.is_empty() && self.pattern.is_none()
    }
}

/// CEL for [`Setting::lists`].
pub(super) fn lists_cel() -> String {
    "v != '' && v in $list".into()
}

/// Reports the argument `field` if its `list` is more than an annotation or an expression can take.
pub(super) fn check_size<T: std::ops::Deref<Target = str>>(
    field: &str,
    list: &BTreeSet<T>,
    decoder: &mut Decoder,
) {
    let entries = list.len();
    let bytes: usize = list.iter().map(|entry| entry.len() + 1).sum();
    if entries > MAX_ENTRIES || bytes > MAX_BYTES {
        let most = format!("the most is {MAX_ENTRIES} entries and {MAX_BYTES} bytes");
        decoder.error_at(field, format!("it has {entries} entries of {bytes} bytes, and {most}"));
    }
}

/// A [`Guardrail`], an optional one, or a group of them that [`guardrails!`] has declared.
pub trait RuleSource {
    /// Every rule that it can set.
    fn rules() -> Vec<&'static Rule>;

    /// The rules of the blocks that the user has written, each with its setting.
    fn settings(&self) -> Vec<(&'static Rule, Setting)>;
}

impl<G: Guardrail> RuleSource for G {
    fn rules() -> Vec<&'static Rule> {
        G::RULES.iter().map(|(rule, _)| *rule).collect()
    }

    fn settings(&self) -> Vec<(&'static Rule, Setting)> {
        G::RULES.iter().map(|(rule, setting_of)| (*rule, setting_of(self))).collect()
    }
}

impl<G: Guardrail> RuleSource for Option<G> {
    fn rules() -> Vec<&'static Rule> {
        G::rules()
    }

    fn settings(&self) -> Vec<(&'static Rule, Setting)> {
        self.iter().flat_map(G::settings).collect()
    }
}

impl<G: Guardrail> RuleSource for crate::schema::Inline<G> {
    fn rules() -> Vec<&'static Rule> {
        G::rules()
    }

    fn settings(&self) -> Vec<(&'static Rule, Setting)> {
        self.0.settings()
    }
}

/// As [`block!`](crate::block), for a struct whose every field is a guardrail. Its
/// [`RuleSource`] is made from the same lines, so no field can be declared and not enforced.
macro_rules! guardrails {
    ($(
        $(#[doc = $doc:literal])*
        pub struct $name:ident {
            $($(#[doc = $field_doc:literal])* $field:ident $(since $since:literal)?: $ty:ty,)+
        }
    )+) => {$(
        $crate::block! {
            $(#[doc = $doc])*
            pub struct $name {
                $($(#[doc = $field_doc])* $field $(since $since)?: $ty,)+
            }
        }

        impl $name {
            /// The guardrails of a block that has none of these arguments.
            pub fn none() -> Self {
                $crate::schema::Decode::absent().expect("no guardrail is required")
            }

            /// These guardrails, for each that is set to replace another's.
            pub fn as_overrides(&self) -> $crate::schema::Overrides<Self> {
                let none = Self::none();
                let given = [$((self.$field != none.$field).then_some(stringify!($field))),+];
                $crate::schema::Overrides::new(self.clone(), given.into_iter().flatten().collect())
            }

            /// These guardrails, with each that `overrides` has replaced whole.
            pub fn with(&self, overrides: &$crate::schema::Overrides<Self>) -> Self {
                Self {
                    $($field: overrides.having(stringify!($field)).unwrap_or(self).$field.clone(),)+
                }
            }
        }

        impl $crate::guardrail::RuleSource for $name {
            fn rules() -> Vec<&'static $crate::guardrail::Rule> {
                [$(<$ty as $crate::guardrail::RuleSource>::rules()),+].concat()
            }

            fn settings(
                &self,
            ) -> Vec<(&'static $crate::guardrail::Rule, $crate::guardrail::Setting)> {
                [$($crate::guardrail::RuleSource::settings(&self.$field)),+].concat()
            }
        }
    )+};
}
pub(crate) use guardrails;

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Rule {}

impl PartialOrd for Rule {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Rule {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.position, self.id).cmp(&(other.position, other.id))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id)
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id)
    }
}
