//! `scheduling`: the nodes that a tenant's pods may run on.
//!
//! A node selector keeps a tenant in its pool, and a taint that only it may tolerate keeps the
//! others out. The remaining rules close the ways round those two.

use std::collections::{BTreeMap, BTreeSet};

use crate::guardrail::candidate::{Candidate, Found, Values};
use crate::guardrail::cursor::{Cursor, Unreadable};
use crate::guardrail::message::{IS_EMPTY, Phrase, Wording, shortened, shortened_cel};
use crate::guardrail::reservations::keep_taint_cel;
use crate::guardrail::rule::{
    Enforced, ExceptedBy, Guardrail, Rule, Setting, SettingOf, check_size, lists_cel,
};
use crate::guardrail::rules::Rules;
use crate::guardrail::target::Target;
use crate::names::{LabelValue, QualifiedName};
use crate::object::{Kind, Object};
use crate::schema::{Decoder, block};
use crate::{keys, words};

/// The taints that Kubernetes makes pods tolerate by itself.
const FOR_ALL_PODS: [&str; 3] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/memory-pressure",
];
/// The further taints that Kubernetes makes the pods of a DaemonSet tolerate.
const FOR_DAEMONS: [&str; 4] = [
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/network-unavailable",
];
/// The taints that keep pods off the control plane's nodes, and off those of its add-ons, in
/// kubeadm, OpenShift, Rancher's distributions and AKS.
const OF_CONTROL_PLANE: [&str; 5] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/controlplane",
    "node-role.kubernetes.io/etcd",
    "node-role.kubernetes.io/master",
    "CriticalAddonsOnly",
];
/// The entry that allows every toleration, in the list of [`TOLERATION_RULE`].
pub const ANY_TAINT: &str = "*";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

block! {
    /// Where a tenant's pods may run.
    pub struct Scheduling checked by Scheduling::check {
        /// For each node label, the values that a pod may select. Every pod must select one. The
        /// first is the default, which a cluster with MutatingAdmissionPolicies fills in.
        node_selector: BTreeMap<QualifiedName, Vec<LabelValue>>,
        /// The keys of the taints that pods may tolerate, besides those that Kubernetes adds. With
        /// a `node_selector`, other tenants can tolerate them only if they list them too.
        tolerations: BTreeSet<QualifiedName>,
        /// Let pods tolerate any taint, and all of them at once. They can then run on the control
        /// plane's nodes, and on those of other tenants.
        allow_any_toleration since 3: bool,
        /// Let pods set `nodeName`, with which they can run on any node.
        allow_node_name since 3: bool,
    }
}

impl Scheduling {
    fn check(&self, decoder: &mut Decoder) {
        for (key, _) in self.node_selector.iter().filter(|(_, values)| values.is_empty()) {
            let message = format!("{key} has no value, so no pod could run; list at least one");
            decoder.error_at("node_selector", message);
        }
        check_size("node_selector", &self.labels(usize::MAX).collect(), decoder);
        check_size("tolerations", &self.tolerations, decoder);
    }

    /// The first `count` values of each label, as `key=value`.
    fn labels(&self, count: usize) -> impl Iterator<Item = String> {
        self.node_selector.iter().flat_map(move |(key, values)| {
            values.iter().take(count).map(move |value| format!("{key}={value}"))
        })
    }
}

impl Guardrail for Scheduling {
    const RULES: &[(&Rule, SettingOf<Self>)] = &[
        (&NODE_NAME_RULE, |block| Setting::list([!block.allow_node_name])),
        (&DEFAULT_RULE, |block| Setting::list(block.labels(1))),
        (&SELECTOR_RULE, |block| Setting::list(block.labels(usize::MAX))),
        (&TOLERATION_RULE, |block| {
            let any = block.allow_any_toleration.then_some(ANY_TAINT);
            Setting::only(block.tolerations.iter().map(QualifiedName::as_str).chain(any))
        }),
        (&ANTI_AFFINITY_RULE, |_| Setting::switch(true)),
    ];
}

/// A pod that names its node never meets the scheduler, and so ignores `NoSchedule` taints. The
/// setting is `false` where that is allowed.
static NODE_NAME_RULE: Rule = Rule {
    id: "deny-node-name",
    position: 18,
    targets: &[Target::Workload],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: None,
    values: |workload| {
        let name = Found::text(workload.spec.get("nodeName")?)?;
        Ok(if name.value.is_empty() { Vec::new() } else { vec![name] })
    },
    values_cel: |_| "[?$spec.?nodeName]".into(),
    admits: |setting, _| setting.lists("false"),
    admits_cel: || "'false' in $list".into(),
    excepted_by: ExceptedBy::Value,
    cel_name: "NodeName",
    noun: "nodeName",
    allowed: &[Phrase::Text("only the scheduler may choose a node")],
    remedy: "use nodeSelector or node affinity, or have scheduling.allow_node_name set",
};

pub(super) static DEFAULT_NODE_NAME_RULE: Rule = Rule {
    id: "node-name",
    position: 31,
    enforced: Enforced::in_place_of(&NODE_NAME_RULE),
    classes: None,
    ..NODE_NAME_RULE
};

/// Its list has the default of each label. Its values are the labels that a pod lacks.
pub static DEFAULT_RULE: Rule = Rule {
    id: "default-node-selector",
    position: 19,
    targets: &[Target::Workload],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: None,
    values: missing_labels,
    values_cel: |_| {
        "variables.fillsNodeSelector && !(request.kind.kind in ['Pod', 'DaemonSet']) ? [] : \
         $list.map(e, e.split('=')[0]).filter(k, !$spec.?nodeSelector[?k].hasValue())"
            .into()
    },
    admits: |_, _| false,
    admits_cel: || "false".into(),
    excepted_by: ExceptedBy::Absence,
    cel_name: "MissingNodeLabel",
    noun: "absence of the node selector",
    allowed: &[
        Phrase::Text("add to the pod's spec: "),
        Phrase::Own(Wording { text: lines_to_add, cel: lines_to_add_cel }),
    ],
    remedy: "add the nodeSelector, and the tolerations that those nodes need",
};

static SELECTOR_RULE: Rule = Rule {
    id: "node-selector",
    position: 20,
    targets: &[Target::Workload],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: None,
    values: selected_labels,
    values_cel: |_| {
        "$list.map(e, e.split('=')[0]).filter(k, $spec.?nodeSelector[?k].hasValue())\
         .map(k, k + '=' + string($spec.nodeSelector[k]))"
            .into()
    },
    admits: Setting::lists,
    admits_cel: lists_cel,
    excepted_by: ExceptedBy::Value,
    cel_name: "NodeLabel",
    noun: "node selector",
    allowed: &[Phrase::Text("allowed: "), Phrase::List],
    remedy: "select an allowed value, or have this one added to scheduling.node_selector",
};

pub static TOLERATION_RULE: Rule = Rule {
    id: "tolerations",
    position: 21,
    targets: &[Target::Workload],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: None,
    values: tolerated_taints,
    values_cel: tolerated_taints_cel,
    admits: |setting, taint| setting.lists(taint) || setting.lists(ANY_TAINT),
    admits_cel: || format!("({}) || '{ANY_TAINT}' in $list", lists_cel()),
    excepted_by: ExceptedBy::Value,
    cel_name: "Toleration",
    noun: "toleration",
    allowed: &[Phrase::Text("allowed: "), Phrase::ListOrNone, HINT_IF_NO_KEY],
    remedy: "remove the toleration, or have it allowed by scheduling.tolerations or, if it has no \
             key, by scheduling.allow_any_toleration",
};

const HINT_IF_NO_KEY: Phrase =
    Phrase::When(IS_EMPTY, r#" ("" means one without a key, which tolerates every taint)"#);

pub(super) static CONTROL_PLANE_RULE: Rule = Rule {
    id: "control-plane-tolerations",
    position: 32,
    enforced: Enforced::in_place_of(&TOLERATION_RULE),
    values: |workload| {
        let mut taints = tolerated_taints(workload)?;
        taints.retain(|it| it.value.is_empty() || OF_CONTROL_PLANE.contains(&it.value.as_str()));
        Ok(taints)
    },
    values_cel: |target| {
        format!("{}.filter(k, k == '' || k in {OF_CONTROL_PLANE:?})", tolerated_taints_cel(target))
    },
    allowed: &[Phrase::Text("its pods could run on the control plane's nodes"), HINT_IF_NO_KEY],
    classes: None,
    ..TOLERATION_RULE
};

pub(super) static RESERVED_RULE: Rule = Rule {
    id: "reserved-tolerations",
    position: 33,
    enforced: Enforced::by_reservations(&TOLERATION_RULE),
    classes: None,
    values: |workload| {
        let mut taints = tolerated_taints(workload)?;
        taints.retain(|it| workload.reservations.keep_taint_from(workload.rules, &it.value));
        Ok(taints)
    },
    values_cel: |target| {
        format!("{}.filter(k, {})", tolerated_taints_cel(target), keep_taint_cel())
    },
    allowed: &[Phrase::Text("another tenant lists that taint for its node pool")],
    ..TOLERATION_RULE
};

/// Anti-affinity works both ways: it also keeps the pods that it names off this pod's nodes.
static ANTI_AFFINITY_RULE: Rule = Rule {
    id: "deny-foreign-anti-affinity",
    position: 22,
    targets: &[Target::Workload],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: None,
    values: repelled_namespaces,
    values_cel: repelled_namespaces_cel,
    admits: |_, _| false,
    admits_cel: || "false".into(),
    excepted_by: ExceptedBy::Value,
    cel_name: "AntiAffinity",
    noun: "anti-affinity against the namespace",
    allowed: &[
        Phrase::Text("to reach beyond the pod's own, use a namespaceSelector with matchLabels {"),
        Phrase::Text(keys::TENANT),
        Phrase::Text(": "),
        Phrase::Tenant,
        Phrase::Text("}"),
    ],
    remedy: "remove namespaces, and keep any namespaceSelector to the tenant's label",
};

/// The `nodeSelector` of a workload at each label of the rule's list.
fn selectors<'a>(workload: &Candidate<'a>) -> Result<Vec<(&'a str, Cursor<'a>)>, Unreadable> {
    let selector = workload.spec.get("nodeSelector")?;
    let mut labels: Vec<_> = workload.list.iter().filter_map(|it| it.split('=').next()).collect();
    labels.dedup();
    labels.into_iter().map(|label| Ok((label, selector.entry(label)?))).collect()
}

/// A DaemonSet needs its own selector. Its controller would make a pod for every node, and those
/// for the nodes outside the pool would wait for ever.
fn missing_labels(workload: &Candidate<'_>) -> Values {
    if workload.gets_node_selector && workload.kind.kind != Kind::DAEMON_SET {
        return Ok(Vec::new());
    }
    let missing = selectors(workload)?.into_iter().filter(|(_, place)| !place.is_set());
    Ok(missing.map(|(label, place)| Found::new(label, place)).collect())
}

fn selected_labels(workload: &Candidate<'_>) -> Values {
    let mut selected = Vec::new();
    for (label, place) in selectors(workload)? {
        selected.extend(place.text()?.map(|value| Found::new(format!("{label}={value}"), place)));
    }
    Ok(selected)
}

fn lines_to_add(rules: &Rules) -> String {
    let list = |rule| {
        let entries = rules.setting_of(rule).list.iter().filter(|it| *it != ANY_TAINT);
        shortened(&words::join(entries, ","))
    };
    let labels = list(&DEFAULT_RULE).replace(',', r#"", ""#).replace('=', r#"": ""#);
    let selector = format!(r#"nodeSelector: {{"{labels}"}}"#);
    match list(&TOLERATION_RULE).replace(',', r#"", operator: Exists}, {key: ""#).as_str() {
        "" => selector,
        keys => format!(r#"{selector} and tolerations: [{{key: "{keys}", operator: Exists}}]"#),
    }
}

fn lines_to_add_cel() -> String {
    let list = |rule: &Rule| {
        let entries = format!("variables.rules[?'{}'].orValue('').split(',')", rule.annotation());
        format!("{entries}.filter(e, e != '{ANY_TAINT}').join(',')")
    };
    let [labels, keys] = [&DEFAULT_RULE, &TOLERATION_RULE].map(|it| shortened_cel(&list(it)));
    format!(
        "'nodeSelector: {{\"' + {labels}.replace(',', '\", \"').replace('=', '\": \"') + '\"}}' + \
         ({} == '' ? '' : ' and tolerations: [{{key: \"' + \
         {keys}.replace(',', '\", operator: Exists}}, {{key: \"') + '\", operator: Exists}}]')",
        list(&TOLERATION_RULE)
    )
}

/// Anyone can claim that a DaemonSet owns their pod, but gains only what a DaemonSet would get.
fn tolerated_taints(workload: &Candidate<'_>) -> Values {
    let mut is_daemon = workload.kind.kind == Kind::DAEMON_SET;
    for owner in workload.object.each("metadata.ownerReferences")? {
        is_daemon |= owner.get("kind")?.text()? == Some("DaemonSet");
    }
    let mut taints = Vec::new();
    for toleration in workload.spec.each("tolerations")? {
        let taint = Found::text(toleration.get("key")?)?;
        let key = &taint.value.as_str();
        if !(FOR_ALL_PODS.contains(key) || (is_daemon && FOR_DAEMONS.contains(key))) {
            taints.push(taint);
        }
    }
    Ok(taints)
}

fn tolerated_taints_cel(_: Target) -> String {
    format!(
        "$spec.?tolerations.orValue([]).map(t, t.?key.orValue(''))\
         .filter(k, !(k in {FOR_ALL_PODS:?} || (k in {FOR_DAEMONS:?} && \
         (request.kind.kind == 'DaemonSet' || \
         $object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet')))))"
    )
}

/// The other namespaces that anti-affinity names. `*` stands for a selector that can match those of
/// other tenants.
fn repelled_namespaces(workload: &Candidate<'_>) -> Values {
    let anti_affinity = workload.spec.get("affinity.podAntiAffinity")?;
    let mut terms = anti_affinity.each(REQUIRED)?;
    for weighted in anti_affinity.each(PREFERRED)? {
        terms.push(weighted.get("podAffinityTerm")?);
    }
    let mut namespaces = Vec::new();
    for term in terms {
        for name in term.each("namespaces")? {
            namespaces.extend(Some(Found::text(name)?).filter(|it| it.value != workload.namespace));
        }
        let selector = term.get("namespaceSelector")?;
        let tenant = selector.get("matchLabels")?.entry(keys::TENANT)?.text()?;
        if selector.is_set() && tenant != Some(&*workload.rules.tenant) {
            namespaces.push(Found::new("*", selector));
        }
    }
    Ok(namespaces)
}

/// CEL in Kubernetes 1.30 cannot flatten a list, so each term's names are joined with commas, and
/// all are split again.
fn repelled_namespaces_cel(_: Target) -> String {
    let anti_affinity = "$spec.affinity.podAntiAffinity";
    format!(
        "!$spec.?affinity.?podAntiAffinity.hasValue() ? [] : \
         ({anti_affinity}.?{REQUIRED}.orValue([]) + \
         {anti_affinity}.?{PREFERRED}.orValue([]).map(w, w.podAffinityTerm))\
         .map(t, (t.?namespaces.orValue([]).filter(n, n != request.namespace).map(n, string(n)) + \
         (has(t.namespaceSelector) && t.namespaceSelector.?matchLabels[?'{label}'].orValue('') != \
         namespaceObject.metadata.labels['{label}'] ? ['*'] : [])).join(','))\
         .join(',').split(',').filter(n, n != '')",
        label = keys::TENANT
    )
}

/// A live `object` without the node that the scheduler has chosen for it, if it is a pod.
pub fn before_scheduling(mut object: Object) -> Object {
    if object.id.kind == Kind::POD {
        object.remove(&["spec", "nodeName"]);
    }
    object
}
