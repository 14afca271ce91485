//! `host_validation_config`: the host names of a tenant's Ingresses, routes and listeners.

use std::collections::BTreeSet;

use super::gateways::{serves_only_the_mesh, serves_only_the_mesh_cel};
use crate::guardrail::candidate::{Candidate, Found, Values};
use crate::guardrail::cursor::{Cursor, Unreadable};
use crate::guardrail::message::{IS_EMPTY, Phrase};
use crate::guardrail::reservations::keep_host_cel;
use crate::guardrail::rule::{
    Enforced, ExceptedBy, Guardrail, Rule, Setting, SettingOf, check_size,
};
use crate::guardrail::target::Target;
use crate::keys;
use crate::names::dns_subdomain;
use crate::pattern::Pattern;
use crate::problem::Invalid;
use crate::schema::{Decoder, block, text};

pub(in crate::guardrail) const PATTERN_ANNOTATION: &str = "tenancy.tf/host-pattern";
const TARGETS: &[Target] =
    &[Target::Ingress, Target::OpenShiftRoute, Target::GatewayRoute, Target::Gateway];
const HINT_IF_NO_HOST: Phrase =
    Phrase::When(IS_EMPTY, r#" ("" means that no host is named, which matches all)"#);

block! {
    /// The host names that a tenant may publish. Other tenants can publish them only if their own
    /// block allows that.
    pub struct HostValidation checked by HostValidation::check {
        /// Host names, compared as written: `*.example.org` allows that wildcard, and nothing below
        /// it. `""` stands for a rule without a host, and for an Ingress's `defaultBackend`.
        allowed: BTreeSet<Host>,
        /// Also allow the hosts that this RE2 expression matches. Anchor it with `^` and `$`.
        allowed_regex: Option<Pattern>,
        /// Refuse every wildcard, even a listed one, every rule without a host, and a
        /// `defaultBackend`.
        deny_wildcards: bool,
    }
}

text! {
    /// A host name or a wildcard; empty for none.
    pub struct Host checked by host;
}

fn host(text: &str) -> Result<(), Invalid> {
    if text.is_empty() { Ok(()) } else { dns_subdomain(text.strip_prefix("*.").unwrap_or(text)) }
}

impl HostValidation {
    fn check(&self, decoder: &mut Decoder) {
        match &self.allowed_regex {
            Some(pattern) if !pattern.is_anchored() => decoder.warn_at(
                "allowed_regex",
                format!(
                    "it is not anchored, so any host that has a match in it passes; write \
                     ^({pattern})$"
                ),
            ),
            None if self.allowed.is_empty() && !self.deny_wildcards => {
                decoder.warn_at(
                    "allowed",
                    "with no list, expression or `deny_wildcards`, every host is allowed",
                );
            }
            _ => {}
        }
        check_size("allowed", &self.allowed, decoder);
    }
}

impl Guardrail for HostValidation {
    const RULES: &[(&Rule, SettingOf<Self>)] = &[
        (&WILDCARD_RULE, |block| Setting::switch(block.deny_wildcards)),
        (&HOST_RULE, |block| Setting {
            pattern: block.allowed_regex.clone(),
            ..Setting::list(&block.allowed)
        }),
    ];
}

static WILDCARD_RULE: Rule = Rule {
    id: "deny-wildcard-hosts",
    position: 6,
    targets: TARGETS,
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: None,
    values,
    values_cel,
    admits: |_, host| !host.is_empty() && !host.contains('*'),
    admits_cel: || "v != '' && !v.contains('*')".into(),
    excepted_by: ExceptedBy::Value,
    cel_name: "WildcardHost",
    noun: "wildcard host",
    allowed: &[Phrase::Text("only exact host names are allowed"), HINT_IF_NO_HOST],
    remedy: "name each host exactly",
};

pub(in crate::guardrail) static HOST_RULE: Rule = Rule {
    id: "hosts",
    position: 7,
    targets: TARGETS,
    enforced: Enforced::AsConfigured,
    pattern_annotation: Some(PATTERN_ANNOTATION),
    classes: None,
    values,
    values_cel,
    admits,
    admits_cel,
    excepted_by: ExceptedBy::Value,
    cel_name: "Host",
    noun: "host",
    allowed: &[Phrase::Text("allowed: "), Phrase::ListOrPattern, HINT_IF_NO_HOST],
    remedy: "use an allowed host, or have this one added to host_validation_config",
};

/// An object without a host is not refused. Kubernetes and the Gateway API both give a request to
/// the rule that names its host.
pub(super) static RESERVED_RULE: Rule = Rule {
    id: "reserved-hosts",
    position: 39,
    enforced: Enforced::by_reservations(&HOST_RULE),
    classes: None,
    values: |candidate| {
        let mut hosts = values(candidate)?;
        hosts.retain(|it| candidate.reservations.keep_host_from(candidate.rules, &it.value));
        Ok(hosts)
    },
    values_cel: |target| format!("({}).filter(h, {})", values_cel(target), keep_host_cel()),
    admits: |setting, host| {
        setting.list.contains(host) || (!setting.is_pattern_inherited && admits(setting, host))
    },
    admits_cel: || {
        let is_inherited = format!("'{}' in variables.rules", keys::INHERITS_HOST_PATTERN);
        format!("{is_inherited} ? v in $list : {}", admits_cel())
    },
    allowed: &[Phrase::Text("it overlaps with the hosts that another tenant lists")],
    remedy: "use another host, or have this one added to host_validation_config",
    ..HOST_RULE
};

/// Only printable ASCII can match the expression. Rust's engine and Go's agree on such text, and
/// no host name has any other.
fn admits(setting: &Setting, host: &str) -> bool {
    let is_printable = host.bytes().all(|byte| byte.is_ascii_graphic());
    let matches = setting.pattern.as_ref().is_some_and(|pattern| pattern.matches(host));
    setting.list.contains(host) || (is_printable && matches)
}

fn admits_cel() -> String {
    format!(
        "v in $list || ('{PATTERN_ANNOTATION}' in variables.rules && \
         v.matches('^[!-~]*$') && v.matches(variables.rules['{PATTERN_ANNOTATION}']))"
    )
}

/// An object that names no host answers for all of them, and counts as having the host `""`. So
/// does the default backend of an Ingress, which gets the requests that no rule matches. A route that
/// serves only the mesh publishes nothing, and needs no host.
fn values(candidate: &Candidate<'_>) -> Values {
    let spec = &candidate.spec;
    let texts = |places: Vec<Cursor<'_>>| places.into_iter().map(Found::text).collect::<Values>();
    let or_no_host = |hosts: Vec<Found>, field| {
        Ok(if hosts.is_empty() { vec![Found::new("", spec.get(field)?)] } else { hosts })
    };
    match candidate.kind.target {
        Target::Ingress => {
            let rules = spec.each("rules")?;
            let of_rules = rules.iter().map(|rule| Found::text(rule.get("host")?));
            let mut hosts = or_no_host(of_rules.collect::<Values>()?, "defaultBackend")?;
            let fallback = spec.get("defaultBackend")?;
            if fallback.is_set() && !rules.is_empty() {
                hosts.push(Found::new("", fallback));
            }
            for tls in spec.each("tls")? {
                hosts.extend(texts(tls.each("hosts")?)?);
            }
            Ok(hosts)
        }
        Target::OpenShiftRoute => {
            let mut host = Found::text(spec.get("host")?)?;
            let has_subdomain = spec.get("subdomain")?.text()?.is_some_and(|it| !it.is_empty());
            if host.value.is_empty() && !has_subdomain {
                fill_in_host(candidate, &mut host)?;
            }
            if spec.get("wildcardPolicy")?.text()? == Some("Subdomain") {
                let domain = host.value.find('.').map_or("", |dot| &host.value[dot..]);
                host.value = format!("*{domain}");
            }
            Ok(vec![host])
        }
        Target::Gateway => {
            let mut hosts = Vec::new();
            for listener in spec.each("listeners")? {
                // These two protocols have no host names.
                if !matches!(listener.get("protocol")?.text()?, Some("TCP" | "UDP")) {
                    hosts.push(Found::text(listener.get("hostname")?)?);
                }
            }
            Ok(hosts)
        }
        _ if serves_only_the_mesh(spec)? => texts(spec.each("hostnames")?),
        _ => or_no_host(texts(spec.each("hostnames")?)?, "hostnames"),
    }
}

/// Gives a new Route the `host` that OpenShift makes up for it before any policy sees it.
fn fill_in_host(route: &Candidate<'_>, host: &mut Found) -> Result<(), Unreadable> {
    let metadata = route.object.get("metadata")?;
    let names = metadata.get("name")?.text()?.zip(metadata.get("namespace")?.text()?);
    let domain = route.defaults.and_then(|defaults| defaults.route_domain.as_ref());
    if let Some(((name, namespace), domain)) = names.zip(domain) {
        host.value = format!("{}-{namespace}.{domain}", name.replace('.', "-"));
    } else {
        host.remedy = Some(
            "name a host; or, to check the one that OpenShift would make up, give the Route its \
             namespace and `tenancy check` the cluster's --route-domain"
                .into(),
        );
    }
    Ok(())
}

fn values_cel(target: Target) -> String {
    match target {
        // CEL in Kubernetes 1.30 cannot flatten a list, so the TLS hosts are joined with commas and
        // split again. The API server has validated them by now, so none has a comma.
        Target::Ingress => "(size($spec.?rules.orValue([])) == 0 ? [''] : \
             $spec.rules.map(r, string(r.?host.orValue(''))) + \
             (has($spec.defaultBackend) ? [''] : [])) + \
             $spec.?tls.orValue([])\
             .map(t, t.?hosts.orValue([]).map(h, string(h) + ',').join(''))\
             .join('').findAll('[^,]*,').map(h, h.replace(',', ''))"
            .into(),
        Target::OpenShiftRoute => "[string($spec.?host.orValue(''))]\
             .map(h, $spec.?wildcardPolicy.orValue('') != 'Subdomain' ? h : \
             h.contains('.') ? '*' + h.substring(h.indexOf('.')) : '*')"
            .into(),
        Target::Gateway => "$spec.?listeners.orValue([])\
             .filter(l, !(l.?protocol.orValue('') in ['TCP', 'UDP']))\
             .map(l, l.?hostname.orValue(''))"
            .into(),
        _ => format!(
            "size($spec.?hostnames.orValue([])) > 0 ? $spec.hostnames : {} ? [] : [dyn('')]",
            serves_only_the_mesh_cel()
        ),
    }
}
