//! The rules in CEL, as Kubernetes 1.30 has it. `values` and `rules` have the same in Rust.
//!
//! In these expressions `$object` stands for the new or the old object, and `$spec` for its spec,
//! or its pod's.

use super::rule::{Phrase, Rule, SHOWN_OF_LIST, SHOWN_OF_VALUE};
use super::target::Target;
use super::values::{INGRESS_CLASS_ANNOTATION, STORAGE_CLASS_ANNOTATION};
use crate::{keys, words};

/// The CEL of one policy.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// Names and expressions. Each is evaluated only when it is needed.
    pub variables: Vec<(String, String)>,
    /// What must hold, and the expression for the message if it does not.
    pub validations: Vec<(String, String)>,
}

const CONTAINERS: &str = "($spec.containers + $spec.?initContainers.orValue([]) + \
                          $spec.?ephemeralContainers.orValue([]))";

/// Holds `targets`, which have their `rules` in common, to those rules.
pub fn program(targets: &[Target], rules: &[Rule]) -> Program {
    let mut program = Program::default();
    let mut define =
        |name: &str, expression: String| program.variables.push((name.to_owned(), expression));
    define("rules", "namespaceObject.metadata.?annotations.orValue({})".into());
    for (name, object) in [("spec", "object"), ("oldSpec", "oldObject")] {
        define(name, spec(targets).replace("$object", object));
    }
    for &rule in rules {
        let values = |object, spec| {
            values(rule, targets[0]).replace("$object", object).replace("$spec", spec)
        };
        let (name, key) = (format!("{rule:?}"), rule.annotation());
        define(
            &format!("list{name}"),
            format!("'{key}' in variables.rules ? variables.rules['{key}'].split(',') : []"),
        );
        define(
            &format!("old{name}"),
            format!("oldObject == null ? [] : ({})", values("oldObject", "variables.oldSpec")),
        );
        let new = values("object", "variables.spec");
        define(
            &format!("bad{name}"),
            format!("({new}).filter(v, !({}) && !(v in variables.old{name}))", admits(rule)),
        );
    }
    for &rule in rules {
        let message = rule.message().into_iter().map(|it| format!("({})", phrase(rule, it)));
        let holds = format!("!({}) || size(variables.bad{rule:?}) == 0", applies(rule));
        program.validations.push((holds, words::join(message, " + ")));
    }
    program
}

fn spec(targets: &[Target]) -> String {
    if targets.iter().all(|it| it.pod_spec().is_none()) {
        return "$object.?spec.orValue({})".into();
    }
    let of = |target: Target| format!("$object.{}", target.pod_spec().unwrap_or_default());
    format!(
        "request.resource.resource == 'pods' ? {} : \
         request.resource.resource == 'cronjobs' ? {} : {}",
        of(Target::Pod),
        of(Target::CronJob),
        of(Target::Controller)
    )
}

fn values(rule: Rule, target: Target) -> String {
    match rule {
        Rule::ImageRegistry => format!(
            "{CONTAINERS}.map(c, c.?image.orValue('')) + \
             $spec.?volumes.orValue([]).filter(m, has(m.image))\
             .map(m, m.image.?reference.orValue(''))"
        ),
        Rule::ServiceAccount => {
            "[[$spec.?serviceAccountName.orValue(''), $spec.?serviceAccount.orValue(''), \
             dyn('default')].filter(a, a != '')[0]]"
                .into()
        }
        Rule::PriorityClass => "[$spec.?priorityClassName.orValue('')]".into(),
        Rule::StorageClass => {
            let claims = if target == Target::Claim {
                "[$object]"
            } else {
                "($object.spec.?volumeClaimTemplates.orValue([]) + $spec.?volumes.orValue([])\
                 .filter(m, m.?ephemeral.?volumeClaimTemplate.hasValue())\
                 .map(m, m.ephemeral.volumeClaimTemplate))"
            };
            let annotation = format!("c.?metadata.?annotations[?'{STORAGE_CLASS_ANNOTATION}']");
            let field = "c.?spec.?storageClassName";
            format!(
                "{claims}.filter(c, {annotation}.hasValue()).map(c, {annotation}.value()) + \
                 {claims}.filter(c, {field}.hasValue()).map(c, {field}.value()) + \
                 {claims}.filter(c, !{annotation}.hasValue() && !{field}.hasValue() && \
                 c.?spec.?volumeName.orValue('') != '').map(c, dyn(''))"
            )
        }
        Rule::IngressClass => {
            let set = format!(
                "[?$object.metadata.?annotations[?'{INGRESS_CLASS_ANNOTATION}'], \
                 ?$spec.?ingressClassName]"
            );
            format!("size({set}) == 0 ? [dyn('')] : {set}")
        }
        Rule::WildcardHost | Rule::Host => hosts(target),
        // CEL 1.30 cannot flatten, so each container's values are joined, and then split again.
        Rule::HostPort => format!(
            "$spec.?hostNetwork.orValue(false) ? ['hostNetwork'] : \
             {CONTAINERS}.map(c, c.?ports.orValue([])\
             .filter(p, p.?hostPort.orValue(0) != 0).map(p, string(p.hostPort)).join(','))\
             .join(',').split(',').filter(p, p != '')"
        ),
        Rule::NodePort => "[$spec.?type.orValue('')].filter(t, t == 'NodePort')".into(),
    }
}

fn hosts(target: Target) -> String {
    match target {
        // The API server has checked these hosts, so none has a comma.
        Target::Ingress => "(size($spec.?rules.orValue([])) == 0 ? [''] : \
             $spec.rules.map(r, string(r.?host.orValue('')))) + \
             $spec.?tls.orValue([])\
             .map(t, t.?hosts.orValue([]).map(h, string(h) + ',').join(''))\
             .join('').findAll('[^,]*,').map(h, h.replace(',', ''))"
            .into(),
        Target::OpenShiftRoute => "[string($spec.?host.orValue(''))]\
             .map(h, $spec.?wildcardPolicy.orValue('') != 'Subdomain' ? h : \
             h.contains('.') ? '*' + h.substring(h.indexOf('.')) : '*')"
            .into(),
        _ => "size($spec.?hostnames.orValue([])) == 0 ? [dyn('')] : $spec.hostnames".into(),
    }
}

fn applies(rule: Rule) -> String {
    let listed = format!("'{}' in variables.rules", rule.annotation());
    if rule == Rule::Host {
        format!("{listed} || '{}' in variables.rules", keys::HOST_PATTERN)
    } else {
        listed
    }
}

/// Whether the value `v` is admitted. One large regular expression would exceed the cost limit,
/// where a lookup in the split list does not.
fn admits(rule: Rule) -> String {
    let list = format!("variables.list{rule:?}");
    match rule {
        Rule::ImageRegistry => format!("{} in {list}", registry_of("v")),
        Rule::ServiceAccount => format!("!(v in {list})"),
        Rule::PriorityClass | Rule::StorageClass | Rule::IngressClass => format!("v in {list}"),
        Rule::WildcardHost => "v != '' && !v.contains('*')".into(),
        Rule::Host => format!(
            "v in {list} || ('{key}' in variables.rules && \
             v.matches('^[!-~]*$') && v.matches(variables.rules['{key}']))",
            key = keys::HOST_PATTERN
        ),
        Rule::HostPort | Rule::NodePort => "false".into(),
    }
}

fn registry_of(image: &str) -> String {
    format!("({image}.matches('^(localhost|[^/]*[.:A-Z][^/]*)/') ? {image}.split('/', 2)[0] : '')")
}

fn phrase(rule: Rule, phrase: Phrase) -> String {
    let value = format!("string(variables.bad{rule:?}[0])");
    let cut = |text: &str, max: usize| {
        format!("(size({text}) > {max} ? {text}.substring(0, {max}) + '...' : {text})")
    };
    let list = cut(&format!("variables.rules['{}']", rule.annotation()), SHOWN_OF_LIST);
    let list = format!(r#"'"' + {list}.replace(',', '", "') + '"'"#);
    match phrase {
        Phrase::Text(text) => literal(text),
        Phrase::Tenant => format!("namespaceObject.metadata.labels['{}']", keys::TENANT),
        Phrase::Value => {
            format!(r"{}.replace('\n', ' ').replace('\r', ' ')", cut(&value, SHOWN_OF_VALUE))
        }
        Phrase::List => list,
        Phrase::Hosts => format!(
            "(('{hosts}' in variables.rules ? [{list}] : []) + \
             ('{key}' in variables.rules ? ['what matches ' + variables.rules['{key}']] : []))\
             .join(' or ')",
            hosts = rule.annotation(),
            key = keys::HOST_PATTERN
        ),
        Phrase::IfEmpty(text) => format!("{value} == '' ? {} : ''", literal(text)),
        Phrase::IfNoRegistry(text) => {
            format!("{} == '' ? {} : ''", registry_of(&value), literal(text))
        }
    }
}

/// One of our own texts as a CEL string.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"\'"))
}
