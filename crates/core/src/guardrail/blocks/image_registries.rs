//! `image_registries`: the registries that a tenant's images may come from.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::guardrail::candidate::{CONTAINERS, Candidate, Found, Values};
use crate::guardrail::message::{Condition, Phrase};
use crate::guardrail::rule::{
    Enforced, ExceptedBy, Guardrail, Rule, Setting, SettingOf, check_size,
};
use crate::guardrail::target::Target;
use crate::names::dns_subdomain;
use crate::object::elements;
use crate::problem::{Invalid, invalid};
use crate::schema::{Decoder, block, text};
use crate::words;

/// The most segments in the path of an entry. The policy looks an image up once for each.
const MAX_DEPTH: usize = 8;

block! {
    /// The registries that a tenant may pull from.
    pub struct ImageRegistries checked by ImageRegistries::check {
        /// At least one host name, with the port if images have one. With a path, as in
        /// `ghcr.io/acme`, it allows that repository and those below it. `""` stands for images
        /// that name no registry, such as `nginx`; `docker.io` does not cover those.
        allowed: BTreeSet<Registry>,
    }
}

text! {
    /// An image registry, or a path in one; empty for the container runtime's default registry.
    pub struct Registry checked by registry;
}

fn registry(text: &str) -> Result<(), Invalid> {
    let bare = text.split_once("://").map_or(text, |(_, rest)| rest);
    let bare = bare.trim_end_matches(['/', '*']);
    if bare != text && !bare.is_empty() {
        invalid!("{text:?} is not how an image starts; write {bare:?}, which covers all below it");
    }
    let Some((name, path)) = text.split_once('/') else { return host(text) };
    let is_segment = |segment: &str| {
        segment.starts_with(|first: char| first.is_ascii_alphanumeric())
            && segment.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '.' | '_' | '-'))
    };
    if name.is_empty() || !path.split('/').all(is_segment) {
        invalid!(
            "{text:?} is not a path such as \"ghcr.io/acme\"; write it in lower case, without a \
             tag, digest or wildcard"
        );
    }
    if path.split('/').count() > MAX_DEPTH {
        invalid!("{text:?} has more than {MAX_DEPTH} segments after its host; list a shorter path");
    }
    host(name)
}

fn host(text: &str) -> Result<(), Invalid> {
    let (name, port) = text.split_once(':').unwrap_or((text, "0"));
    if port.parse::<u16>().is_err() {
        invalid!("{text:?} is not a registry such as \"ghcr.io\" or \"localhost:5000\"");
    }
    if text.is_empty() {
        return Ok(());
    }
    dns_subdomain(name)?;
    if registry_of(&format!("{text}/app")).is_empty() {
        invalid!(
            "in an image, {text:?} would be a path on the default registry; list a host with a \
             dot or a port, or \"\" for images that name none"
        );
    }
    Ok(())
}

impl ImageRegistries {
    fn check(&self, decoder: &mut Decoder) {
        if self.allowed.is_empty() {
            decoder.error_at("allowed", "no pod could run; list a registry, or remove the block");
        }
        check_size("allowed", &self.allowed, decoder);
    }
}

impl Guardrail for ImageRegistries {
    const RULES: &[(&Rule, SettingOf<Self>)] = &[(&RULE, |block| Setting::list(&block.allowed))];
}

static RULE: Rule = Rule {
    id: "image-registries",
    position: 1,
    targets: &[Target::Workload],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: None,
    values,
    values_cel,
    admits,
    admits_cel,
    excepted_by: ExceptedBy::ValueOrBelow,
    cel_name: "ImageRegistry",
    noun: "image",
    allowed: &[
        Phrase::Text("allowed registries: "),
        Phrase::List,
        Phrase::When(NAMES_NO_REGISTRY, r#" (to allow images that name no registry, list "")"#),
    ],
    remedy: "pull it from an allowed registry, or have its registry added to image_registries",
};

const NAMES_NO_REGISTRY: Condition = Condition {
    holds: |image| registry_of(image).is_empty(),
    cel: |image| format!("{} == ''", registry_of_cel(image)),
};

fn admits(setting: &Setting, image: &str) -> bool {
    let is_above = |entry: &String| {
        let rest = image.strip_prefix(entry.as_str()).filter(|_| entry.contains('/'));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', ':', '@']))
    };
    setting.list.contains(registry_of(image)) || setting.list.iter().any(is_above)
}

/// It looks each start of the image up in the list. To compare the image with each entry would
/// exceed the cost limit much sooner.
fn admits_cel() -> String {
    let starts = (1..=MAX_DEPTH).map(|depth| format!("v.find('^[^/]+(/[^/:@]+){{{depth}}}')"));
    format!(
        "{} in $list || [{}].exists(p, p != '' && p in $list)",
        registry_of_cel("v"),
        words::join(starts, ", ")
    )
}

/// Whether the `image_registries` block of a document lists a path, which 0.1.0 cannot read.
pub fn lists_a_path(block: &Value) -> bool {
    elements(&block["allowed"]).iter().any(|it| it.as_str().is_some_and(|it| it.contains('/')))
}

fn values(workload: &Candidate<'_>) -> Values {
    let mut images = Vec::new();
    for container in workload.containers()? {
        images.push(Found::text(container.get("image")?)?);
    }
    for volume in workload.spec.each("volumes")? {
        if volume.get("image")?.is_set() {
            images.push(Found::text(volume.get("image.reference")?)?);
        }
    }
    Ok(images)
}

fn values_cel(_: Target) -> String {
    format!(
        "{CONTAINERS}.map(c, c.?image.orValue('')) + \
         $spec.?volumes.orValue([]).filter(m, has(m.image))\
         .map(m, m.image.?reference.orValue(''))"
    )
}

/// The registry that `image` names, as container runtimes read it; empty if it names none.
pub fn registry_of(image: &str) -> &str {
    let is_host = |first: &&str| {
        *first == "localhost" || first.contains(|letter| matches!(letter, '.' | ':' | 'A'..='Z'))
    };
    image.split_once('/').map(|(first, _)| first).filter(is_host).unwrap_or_default()
}

fn registry_of_cel(image: &str) -> String {
    format!("({image}.matches('^(localhost|[^/]*[.:A-Z][^/]*)/') ? {image}.split('/', 2)[0] : '')")
}
