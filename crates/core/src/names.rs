//! Types for names, validated by the rules that Kubernetes would apply to them.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv6Addr};

use crate::problem::{Invalid, invalid};
use crate::schema::text;
use crate::{keys, words};

/// The longest DNS label, and so the longest namespace name or label value.
pub const MAX_LABEL: usize = 63;
const MAX_SUBDOMAIN: usize = 253;

text! {
    /// The name of a tenant. It goes into namespace names and label values.
    pub struct TenantName like DNS_LABEL checked by dns_label;
    /// The name of one of a tenant's environments. It goes into a label value.
    pub struct EnvironmentName like DNS_LABEL checked by dns_label;
    /// The name of a workspace. It goes into a label value.
    pub struct WorkspaceName like DNS_LABEL checked by dns_label;
    /// The name of a namespace, or the part of one after the tenant's prefix.
    pub struct NamespaceName like DNS_LABEL checked by dns_label;
    /// The name of a quota, a template instance or most Kubernetes objects.
    pub struct ObjectName like DNS_NAME checked by dns_subdomain;
    /// The name of a user or a group, as the cluster's authenticator gives it.
    pub struct SubjectName checked by subject;
    /// A service account, as `namespace/name`.
    pub struct ServiceAccountName checked by service_account;
    /// The name of a ClusterRole.
    pub struct ClusterRoleName checked by role;
    /// The name of a Role.
    pub struct RoleName checked by role;
    /// The key of a label or an annotation.
    pub struct QualifiedName checked by qualified_name;
    /// The key of a label or an annotation that users may set.
    pub struct MetadataKey checked by metadata_key;
    /// The value of a label.
    pub struct LabelValue checked by label_value;
    /// A block of IP addresses.
    pub struct Cidr checked by cidr;
}

impl NamespaceName {
    /// Whether the namespace belongs to Kubernetes, OpenShift or the provider on every cluster.
    pub fn is_always_reserved(&self) -> bool {
        ["default", keys::SYSTEM_NAMESPACE].contains(&self.as_str())
            || self.starts_with("kube-")
            || self.starts_with("openshift")
    }
}

impl Cidr {
    pub fn block(&self) -> ipnet::IpNet {
        self.parse().expect("it was checked when it was read")
    }
}

impl From<ipnet::IpNet> for Cidr {
    fn from(block: ipnet::IpNet) -> Self {
        Self(block.trunc().to_string())
    }
}

impl ServiceAccountName {
    /// The namespace and the name.
    pub fn parts(&self) -> (&str, &str) {
        self.split_once('/').unwrap_or_default()
    }

    /// The user name under which the account authenticates.
    pub fn user_name(&self) -> String {
        let (namespace, name) = self.parts();
        format!("system:serviceaccount:{namespace}:{name}")
    }
}

/// `text` in lower case, with a hyphen for each run of characters other than letters and digits.
pub fn slug(text: &str) -> String {
    let runs = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| !run.is_empty());
    words::join(runs, "-").to_ascii_lowercase()
}

/// Joins `stem` and `suffix`. If that exceeds `max` bytes, the stem is cut short and a hash of the
/// whole stem keeps the name unique.
pub fn truncate_with_hash(stem: &str, suffix: &str, max: usize) -> String {
    if stem.len() + suffix.len() <= max {
        return format!("{stem}{suffix}");
    }
    let tail = format!("-{}{suffix}", &words::digest(stem)[..8]);
    let kept = &stem[..stem.floor_char_boundary(max.saturating_sub(tail.len()))];
    format!("{}{tail}", kept.trim_end_matches(['-', '.']))
}

/// `wish` as a DNS label that is not `taken` yet, and then is.
pub fn unique_label(wish: &str, taken: &mut BTreeSet<String>) -> String {
    let stem = if wish.is_empty() { "team" } else { wish };
    let suffixes =
        [String::new()].into_iter().chain((2..usize::MAX).map(|number| format!("-{number}")));
    let mut names = suffixes.map(|suffix| truncate_with_hash(stem, &suffix, MAX_LABEL));
    names.find(|name| taken.insert(name.clone())).unwrap_or_default()
}

/// `text`, changed as little as it takes to make a valid label value.
pub fn as_label_value(text: &str) -> String {
    let legal = text.chars().map(|c| if is_label_character(c) { c } else { '-' });
    let legal: String = legal.take(MAX_LABEL).collect();
    legal.trim_matches(|c: char| !c.is_ascii_alphanumeric()).to_owned()
}

fn is_label_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

fn has_alphanumeric_ends(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_alphanumeric) && text.ends_with(is_alphanumeric)
}

fn is_dns_word(text: &str) -> bool {
    has_alphanumeric_ends(text)
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fn at_most(max: usize, text: &str) -> Result<(), Invalid> {
    if text.len() > max {
        invalid!("{text:?} has {} characters, and the most is {max}; shorten it", text.len());
    }
    Ok(())
}

fn try_instead(fix: &str) -> String {
    if fix.is_empty() { String::new() } else { format!("; try {fix:?}") }
}

pub(crate) fn dns_label(text: &str) -> Result<(), Invalid> {
    if !is_dns_word(text) {
        invalid!(
            "{text:?} is not a DNS label (RFC 1123): only lower-case letters, digits and \"-\", \
             with a letter or digit at each end{}",
            try_instead(&slug(text))
        );
    }
    at_most(MAX_LABEL, text)
}

pub(crate) fn dns_subdomain(text: &str) -> Result<(), Invalid> {
    if !text.split('.').all(is_dns_word) {
        let labels = text.split('.').map(slug).filter(|label| !label.is_empty());
        invalid!(
            "{text:?} is not a DNS name (RFC 1123): only lower-case letters, digits, \"-\" and \
             \".\", with a letter or digit at each end{}",
            try_instead(&words::join(labels, "."))
        );
    }
    at_most(MAX_SUBDOMAIN, text)
}

impl SubjectName {
    /// A name as a live binding has it. RBAC takes any text, also what no configuration may list.
    pub fn as_bound(name: &str) -> Self {
        Self(name.to_owned())
    }

    /// Whether a configuration could list it. Any other name has to be quoted to be seen.
    pub fn is_plain(&self) -> bool {
        subject(self).is_ok()
    }
}

fn subject(text: &str) -> Result<(), Invalid> {
    if text.is_empty() {
        invalid!("a name cannot be empty; remove it from the list");
    }
    if text.contains(char::is_control) || text.trim() != text {
        let fix = text.trim().replace(char::is_control, "");
        invalid!("{text:?} has a control character, or a space at one end{}", try_instead(&fix));
    }
    at_most(1024, text)
}

fn service_account(text: &str) -> Result<(), Invalid> {
    let Some((namespace, name)) = text.split_once('/') else {
        let short = text.trim_start_matches("system:serviceaccount:");
        let fix = if short.contains(':') { short.replace(':', "/") } else { String::new() };
        invalid!("{text:?} is not of the form \"namespace/name\"{}", try_instead(&fix));
    };
    dns_label(namespace)?;
    dns_subdomain(name)
}

fn role(text: &str) -> Result<(), Invalid> {
    subject(text)?;
    if text.contains(['/', '%']) || [".", ".."].contains(&text) {
        invalid!("{text:?} cannot be the name of a role, which has no \"/\" or \"%\"");
    }
    at_most(MAX_SUBDOMAIN, text)
}

pub(crate) fn qualified_name(text: &str) -> Result<(), Invalid> {
    let name = match text.split_once('/') {
        Some((prefix, name)) => dns_subdomain(prefix).map(|()| name)?,
        None => text,
    };
    if !has_alphanumeric_ends(name) || !name.chars().all(is_label_character) {
        invalid!(
            "{text:?} is not a valid key: after an optional \"domain/\" come only letters, \
             digits, \"-\", \"_\" and \".\", with a letter or digit at each end{}",
            try_instead(&as_label_value(name))
        );
    }
    at_most(MAX_LABEL, name)
}

fn metadata_key(text: &str) -> Result<(), Invalid> {
    if text.starts_with(keys::PREFIX) {
        invalid!("keys under {:?} belong to the provider; use a domain of your own", keys::PREFIX);
    }
    if text == keys::NAMESPACE_NAME {
        invalid!("Kubernetes sets {text:?} itself; remove it");
    }
    qualified_name(text)
}

pub(crate) fn label_value(text: &str) -> Result<(), Invalid> {
    if !text.is_empty() && (!has_alphanumeric_ends(text) || !text.chars().all(is_label_character)) {
        invalid!(
            "{text:?} is not a label value: only letters, digits, \"-\", \"_\" and \".\", with a \
             letter or digit at each end{}, or make it an annotation",
            try_instead(&as_label_value(text))
        );
    }
    at_most(MAX_LABEL, text)
}

fn cidr(text: &str) -> Result<(), Invalid> {
    let parsed = text.parse::<ipnet::IpNet>();
    match parsed.or_else(|_| text.parse::<IpAddr>().map(Into::into)) {
        Ok(block) if block.trunc().to_string() == text.to_ascii_lowercase() => Ok(()),
        Ok(block) => invalid!("{text:?} is not a CIDR block; try \"{}\"", block.trunc()),
        Err(_) => invalid!("{text:?} is not a CIDR block such as \"10.0.0.0/8\""),
    }
}

/// Refuses an address or a block in IPv6 notation that stands for IPv4, as Kubernetes' strict
/// validation does. [`Cidr`] refuses the other forms that fail there: leading zeros, and bits beyond
/// the prefix.
pub(crate) fn not_ipv4_mapped(text: &str) -> Result<(), Invalid> {
    let (address, prefix) = text.split_once('/').unwrap_or((text, ""));
    if let Some(ipv4) = address.parse::<Ipv6Addr>().ok().and_then(|it| it.to_ipv4_mapped()) {
        let prefix = prefix.parse::<u8>().map(|bits| format!("/{}", bits.saturating_sub(96)));
        invalid!(
            "{text:?} is IPv4 in IPv6 notation, which Kubernetes refuses; write \"{ipv4}{}\"",
            prefix.unwrap_or_default()
        );
    }
    Ok(())
}
