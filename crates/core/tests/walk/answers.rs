//! The answers of a cluster to the four questions, at one moment.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tenancy_core::object::{Kind, Object, ObjectId, elements, entries};
use tenancy_core::quantity::Quantity;
use tenancy_core::{hibernation, keys};

use super::teams::{self, Teams};
use super::{NextPod, World};

#[derive(Clone, Default)]
pub struct Answers(pub BTreeMap<String, Namespace>);

#[derive(Clone)]
pub struct Namespace {
    pub object: Object,
    bindings: Vec<Object>,
    /// What each subject of its bindings may do in it.
    pub rights: BTreeMap<String, BTreeSet<String>>,
    /// The specs of its NetworkPolicies.
    pub policies: Vec<Value>,
    /// The label `app` of the pods of each workload.
    pub apps: Vec<Value>,
    pub next_pods: BTreeMap<ObjectId, NextPod>,
    /// What the probes try that are admitted.
    pub admits: BTreeSet<String>,
    /// The resources that some quota caps.
    pub caps: BTreeSet<String>,
    pub is_asleep: bool,
    /// The specs of its LimitRanges.
    pub limit_ranges: Vec<Value>,
    /// All that its rules follow from, and then its limits and pods.
    admission: (Value, Value),
    /// The objects in it that neither the provider nor a template has made, with their subjects.
    pub of_others: BTreeMap<ObjectId, BTreeSet<String>>,
}

impl Answers {
    /// Asks `world`. An `earlier` answer is kept if nothing that it depends on has changed.
    pub fn ask(world: &dyn World, teams: &Teams, earlier: &Self) -> Self {
        let kinds = [
            Kind::ROLE_BINDING,
            Kind::NETWORK_POLICY,
            Kind::RESOURCE_QUOTA,
            Kind::LIMIT_RANGE,
            Kind::POD,
        ];
        let mut contents = BTreeMap::<_, Vec<_>>::new();
        for object in kinds.iter().flat_map(|it| world.list(it)) {
            contents.entry(object.id.namespace.clone()).or_default().push(object);
        }
        let rules = world.version_of_rules();
        let namespaces = world.list(&Kind::NAMESPACE).into_iter();
        let ask = |object: Object| {
            let name = Some(object.id.name.clone());
            let workloads: Vec<_> =
                teams.workloads.values().filter(|it| it.id.namespace == name).collect();
            let contents = contents.remove(&name).unwrap_or_default();
            let earlier = earlier.0.get(&object.id.name);
            (
                object.id.name.clone(),
                Namespace::ask(world, object, &contents, &workloads, &rules, earlier),
            )
        };
        let is_asked = |it: &Object| !it.is_terminating() && it.id.name != keys::SYSTEM_NAMESPACE;
        Self(namespaces.filter(is_asked).map(ask).collect())
    }

    /// Each namespace that is the same one `later`, as it is here and there.
    pub fn kept_in<'a>(
        &'a self,
        later: &'a Self,
    ) -> impl Iterator<Item = (&'a str, &'a Namespace, &'a Namespace)> {
        self.0.iter().filter_map(|(name, old)| {
            let new = later.0.get(name).filter(|new| new.object.uid() == old.object.uid())?;
            Some((name.as_str(), old, new))
        })
    }

    pub fn stranded(&self) -> Vec<ObjectId> {
        let all = self.0.values().flat_map(|it| &it.next_pods);
        all.filter(|(_, it)| matches!(it, NextPod::Refused(_))).map(|(id, _)| id.clone()).collect()
    }
}

impl Namespace {
    fn ask(
        world: &dyn World,
        object: Object,
        contents: &[Object],
        workloads: &[&Object],
        rules: &str,
        earlier: Option<&Self>,
    ) -> Self {
        let name = object.id.name.as_str();
        let of_kind = |kind: Kind| contents.iter().filter(move |it| it.id.kind == kind);
        let bindings: Vec<_> = of_kind(Kind::ROLE_BINDING).cloned().collect();
        let rights = match earlier.filter(|it| it.bindings == bindings) {
            Some(earlier) => earlier.rights.clone(),
            None if name.starts_with("kube-") => BTreeMap::new(),
            None => {
                let subjects: BTreeSet<_> = bindings.iter().flat_map(subjects).collect();
                subjects.into_iter().map(|it| (it.clone(), world.rights(name, &it))).collect()
            }
        };

        let limits = of_kind(Kind::RESOURCE_QUOTA).chain(of_kind(Kind::LIMIT_RANGE));
        let ids = of_kind(Kind::POD).chain(workloads.iter().copied()).map(|it| it.id.to_string());
        let metadata = &object["metadata"];
        let limit_ranges: Vec<_> =
            of_kind(Kind::LIMIT_RANGE).map(|it| it["spec"].clone()).collect();
        let admission = (
            json!([metadata["labels"], metadata["annotations"], rules, limit_ranges]),
            json!([limits.map(|it| &it["spec"]).collect::<Vec<_>>(), ids.collect::<Vec<_>>()]),
        );
        let admits = match earlier.filter(|it| it.admission.0 == admission.0) {
            Some(earlier) => earlier.admits.clone(),
            None if object.label(keys::TENANT).is_none() => BTreeSet::new(),
            None => {
                let admitted = teams::probes(name).into_iter().filter(|(_, it)| world.admits(it));
                admitted.map(|(what, _)| what).collect()
            }
        };
        let (sleep, quotas): (Vec<_>, Vec<_>) =
            of_kind(Kind::RESOURCE_QUOTA).partition(|it| hibernation::is_quota(&it.id));
        let may_get_room = !sleep.is_empty() || quotas.iter().any(|it| may_borrow(it));
        let next_pod = |workload: &&Object| {
            let verdict = match world.next_pod(workload, teams::pod_of(workload, contents)) {
                NextPod::LacksRoom if !may_get_room => NextPod::Refused("quota".into()),
                verdict => verdict,
            };
            (workload.id.clone(), verdict)
        };
        let next_pods = match earlier.filter(|it| it.admission == admission) {
            Some(earlier) => earlier.next_pods.clone(),
            None => workloads.iter().map(next_pod).collect(),
        };

        let of_others = of_kind(Kind::ROLE_BINDING).chain(of_kind(Kind::NETWORK_POLICY));
        let of_others = of_others.filter(|it| it.label(keys::TENANT).is_none());
        Self {
            rights,
            policies: of_kind(Kind::NETWORK_POLICY).map(|it| it["spec"].clone()).collect(),
            apps: workloads
                .iter()
                .map(|it| teams::template_of(it)["metadata"]["labels"]["app"].clone())
                .collect(),
            next_pods,
            admits,
            caps: quotas
                .iter()
                .flat_map(|it| entries(&it["spec"]["hard"]))
                .map(|(it, _)| it.clone())
                .collect(),
            is_asleep: !sleep.is_empty(),
            limit_ranges,
            of_others: of_others.map(|it| (it.id.clone(), subjects(it))).collect(),
            admission,
            bindings,
            object,
        }
    }

    pub fn labels(&self) -> &Value {
        &self.object["metadata"]["labels"]
    }

    pub fn is_released(&self) -> bool {
        self.object.label(keys::RELEASED).is_some()
    }

    /// Whether anything that admits its pods differs from `other`.
    pub fn admits_otherwise_than(&self, other: &Self) -> bool {
        self.admission != other.admission
    }

    /// The subjects who may do something here that they may not in `other`.
    pub fn subjects_beyond<'a>(&'a self, other: &'a Self) -> Vec<&'a String> {
        let has_more = |(subject, rights): &(&String, &BTreeSet<String>)| {
            !rights.is_subset(other.rights.get(*subject).unwrap_or(&BTreeSet::new()))
        };
        self.rights.iter().filter(has_more).map(|(subject, _)| subject).collect()
    }
}

/// Whether `quota` is a share of a pool, and no smaller than its use, as it is when the pool has run out.
fn may_borrow(quota: &Object) -> bool {
    let amount = |value: &Value| value.as_str().map(|it| it.parse::<Quantity>().unwrap());
    let fits =
        |(resource, used): (&String, _)| amount(used) <= amount(&quota["spec"]["hard"][resource]);
    quota.annotation(keys::BASE_SHARE).is_some() && entries(&quota["status"]["used"]).all(fits)
}

/// The subjects of `binding`, such as `User ann` and `ServiceAccount ci/deployer`.
pub fn subjects(binding: &Object) -> BTreeSet<String> {
    let describe = |subject: &Value| {
        let [kind, namespace, name] = ["kind", "namespace", "name"].map(|it| subject[it].as_str());
        let namespace = namespace.map(|it| format!("{it}/")).unwrap_or_default();
        format!("{} {namespace}{}", kind.unwrap(), name.unwrap())
    };
    elements(&binding.body()["subjects"]).iter().map(describe).collect()
}
