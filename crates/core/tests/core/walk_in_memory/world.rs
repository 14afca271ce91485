//! Plans and applies many resources on the cluster in memory, by the product's own decisions.
//!
//! With no API server, the verdict on a pod is the product's own too. So this walk checks which changes are
//! reported, and the one on a real cluster also checks the verdicts.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tenancy_core::admission::{
    Admission, NamespaceState, PROTECTION, QUOTA, counted, lacks_room, next_pod,
};
use tenancy_core::assess::{AssessmentInput, Destroy, assess, defaults, ownership, shared_records};
use tenancy_core::diff::namespace_deletion::fate_of_preview;
use tenancy_core::diff::{Action, ChangeSet, Operation, previews, sleep};
use tenancy_core::dry_run::Plan;
use tenancy_core::guardrail::{ClusterDefaults, Enforcement, Reservations, Rules, Violation};
use tenancy_core::impact::PolicyChange;
use tenancy_core::model::{
    IntegrationConfig, Policy, Quota, Spec, Template, TemplateInstance, Tenant, Workspace,
};
use tenancy_core::object::{Kind, Object, ObjectId, elements, entries};
use tenancy_core::ownership::giver::{check_rename, named_after_it};
use tenancy_core::policy::{Place, Policies, Verdict};
use tenancy_core::private_state::PrivateState;
use tenancy_core::quantity::Quantity;
use tenancy_core::record::{Declaration, Phase, Record, Records};
use tenancy_core::refusal::{Outcome, Refusals};
use tenancy_core::source::{Mode, Offline};
use tenancy_core::time::Timestamp;
use tenancy_core::{install, keys};

use crate::simulation::{Cluster, allowed_steps};
use crate::walk::answers::subjects;
use crate::walk::configuration::{Address, Configuration, listed};
use crate::walk::teams::runs_a_pod;
use crate::walk::{Finding, Forecast, LOSES_A_NAMESPACE, NextPod, World};

#[derive(Default)]
pub struct InMemory {
    cluster: Cluster,
    records: Records,
    defaults: ClusterDefaults,
    /// The arguments with which each resource was last applied.
    state: BTreeMap<Address, Value>,
    private_states: BTreeMap<ObjectId, PrivateState>,
    planned: Option<Configuration>,
    /// How many more writes succeed.
    writes_left: Option<usize>,
}

fn now() -> Timestamp {
    "2027-01-01T00:00:00Z".parse().unwrap()
}

fn record((type_name, _): &Address, document: &Value) -> Record {
    fn typed<S: Spec>(type_name: &str, document: &Value) -> Option<Record> {
        (type_name == S::TYPE_NAME)
            .then(|| Declaration::planned::<S>(&S::name_of(document).unwrap(), document).record)
    }
    let types = [
        typed::<Tenant>,
        typed::<Quota>,
        typed::<IntegrationConfig>,
        typed::<Template>,
        typed::<TemplateInstance>,
        typed::<Policy>,
        typed::<Workspace>,
    ];
    types.iter().find_map(|typed| typed(type_name, document)).unwrap()
}

fn is_rename(old: &Value, new: &Value) -> bool {
    elements(&new["previous_names"]).contains(&old["name"])
}

impl InMemory {
    /// The tenant at `address` as it was last applied, if it is renamed to the one of `record`.
    fn renamed_from(&self, address: &Address, record: &Record) -> Option<Tenant> {
        let old = self.state.get(address).filter(|_| record.id().kind == Tenant::KIND)?;
        is_rename(old, &record.document::<Tenant>()).then(|| Tenant::read(old).unwrap())
    }

    fn source(&self, mode: Mode) -> Offline<'_> {
        self.cluster.source(&self.records, mode)
    }

    fn within<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Object> + Clone {
        self.cluster
            .objects
            .values()
            .filter(move |it| it.id.namespace.as_deref() == Some(namespace))
    }

    fn tenants(&self) -> Vec<Record> {
        self.records.of_kind(&Tenant::KIND).map(|it| it.record.clone()).collect()
    }

    /// The resources that `configuration` ends or replaces, and those that it writes.
    fn changes(&self, configuration: &Configuration) -> [Vec<(Address, Record)>; 2] {
        let mut changes = [Vec::new(), Vec::new()];
        for (address, old) in &self.state {
            if configuration
                .0
                .get(address)
                .is_none_or(|new| new["name"] != old["name"] && !is_rename(old, new))
            {
                changes[0].push((address.clone(), record(address, old)));
            }
        }
        for (address, new) in
            configuration.0.iter().filter(|(it, new)| self.state.get(it) != Some(new))
        {
            changes[1].push((address.clone(), record(address, new)));
        }
        changes
    }

    /// Makes the `changes` of the tenant of `record`, and stores that.
    fn execute(&mut self, mut record: Record, changes: &ChangeSet) -> Result<(), String> {
        record.status.update_from(changes.status_before.clone());
        self.records.insert(record.clone());
        for change in allowed_steps(changes).flat_map(|step| &step.changes) {
            if let Some(left) = &mut self.writes_left {
                *left = left.checked_sub(1).ok_or("a write has failed")?;
            }
            self.cluster.perform(&change.action);
        }
        self.cluster.finish(changes);
        record.status.update_from(self.cluster.status.clone());
        self.records.insert(record);
        Refusals::check(changes.refusals().cloned()).map_err(|it| it.to_string())
    }

    fn assess(&self, record: &Record, operation: Operation<'_>) -> Outcome<ChangeSet> {
        let (source, tenant) = (&self.source(Mode::Apply), &record.spec()?);
        let shared = &Offline::run(shared_records::read(source, tenant, Some(record))).unwrap()?;
        let ownership =
            Offline::run(ownership::observe(source, tenant, &record.status, operation)).unwrap();
        if operation.is_blocked_by(&ownership.refusals) {
            Refusals::check(ownership.refusals.clone())?;
        }
        let input = AssessmentInput { tenant, shared, record, ownership, operation, now: now() };
        Ok(Offline::run(assess(source, input)).unwrap()?.changes)
    }

    /// Creates or updates a tenant. The outer error is a failure, and the inner one may pass.
    fn apply_tenant(&mut self, address: &Address, mut record: Record) -> Result<Outcome, String> {
        let id = record.id().clone();
        let renamed = self.renamed_from(address, &record).map(|it| it.record_id());
        if let Some(mut old) = renamed.as_ref().and_then(|it| self.records.known(it)).cloned() {
            old.status.renamed_to = id.name.parse().ok();
            self.records.insert(old);
        }
        let private_state = self.private_states.get(&id).cloned();
        let operation = private_state.as_ref().map_or(Operation::Create, Operation::Update);
        record.status = self.records.known(&id).map(|it| it.status.clone()).unwrap_or_default();
        record.status.phase =
            if private_state.is_some() { Phase::Updating } else { Phase::Creating };
        let changes = match self.assess(&record, operation) {
            Ok(changes) => changes,
            Err(refusals) => return Ok(Err(refusals)),
        };
        self.execute(record, &changes)?;
        if let Some(old) = renamed {
            for object in named_after_it(self.records.known(&old).unwrap()) {
                self.cluster.delete(&object);
            }
            self.records.remove(&old);
            self.private_states.remove(&old);
        }
        let mut record = self.records.known(&id).unwrap().clone();
        record.status.phase = Phase::Ready;
        self.private_states.insert(id, PrivateState::new(&record.spec().unwrap(), &record.status));
        self.records.insert(record);
        Ok(Ok(()))
    }

    fn destroy_tenant(&mut self, id: &ObjectId) -> Result<(), String> {
        let (private_state, source) = (&self.private_states[id], &self.source(Mode::Apply));
        let mut record = self.records.known(id).unwrap().clone();
        record.status.phase = Phase::Deleting;
        let destroy = Offline::run(Destroy::assess(source, private_state, &mut record.status));
        let changes =
            Offline::run(destroy.unwrap().unwrap().changes(source, private_state, &record.status));
        self.execute(record, &changes)?;
        self.private_states.remove(id);
        Ok(())
    }

    fn apply_all(&mut self, configuration: &Configuration) -> Result<(), String> {
        let [destroys, writes] = self.changes(configuration);
        for (address, record) in destroys {
            if record.id().kind == Tenant::KIND {
                self.destroy_tenant(record.id())?;
            }
            self.records.remove(record.id());
            self.state.remove(&address);
        }
        let (mut tenants, shared): (Vec<_>, Vec<_>) =
            writes.into_iter().partition(|(_, it)| it.id().kind == Tenant::KIND);
        for (address, record) in shared {
            self.records.insert(record);
            self.state.insert(address.clone(), configuration.0[&address].clone());
        }
        // A tenant that adopts a namespace waits for the one that lets go of it.
        let mut waits = 0;
        while let Some((address, record)) = tenants.pop() {
            match self.apply_tenant(&address, record.clone())? {
                Ok(()) => {
                    self.state.insert(address.clone(), configuration.0[&address].clone());
                    waits = 0;
                }
                Err(refusals) if waits > tenants.len() => return Err(refusals.to_string()),
                Err(_) => {
                    tenants.insert(0, (address, record));
                    waits += 1;
                }
            }
        }
        Ok(())
    }

    /// Does what `tenancy reconcile` and Kubernetes' controllers do.
    fn settle(&mut self) {
        for record in self.tenants().into_iter().filter(|it| it.status.phase.is_live()) {
            if let Ok(changes) = self.assess(&record, Operation::Repair) {
                let _ = self.execute(record, &changes);
            }
        }
        for mut record in self.tenants().into_iter().filter(|it| it.status.phase.is_live()) {
            let tenant: Tenant = record.spec().unwrap();
            let ids = record.status.namespaces.keys().map(|name| Kind::NAMESPACE.named(name));
            let mut held: Vec<_> =
                ids.filter_map(|id| self.cluster.objects.get(&id).cloned()).collect();
            held.retain(|namespace| {
                let platform = IntegrationConfig::default().deletion;
                let Some(fate) =
                    fate_of_preview(&tenant, &record.status, &platform, namespace, now())
                else {
                    return true;
                };
                let changes = previews::expire(
                    &tenant.name,
                    &record.status,
                    &platform,
                    (namespace, fate),
                    &[],
                );
                changes.changes().for_each(|it| self.cluster.perform(&it.action));
                record.status.update_from(changes.status_after);
                false
            });
            let quotas = self.list(&Kind::RESOURCE_QUOTA);
            let transitions = sleep::transitions(&record, None, &held, &quotas, now()).unwrap();
            let changes =
                transitions.sleepers.iter().map(|it| &it.stop_pods).chain([&transitions.wakes]);
            changes.flat_map(ChangeSet::changes).for_each(|it| self.cluster.perform(&it.action));
            self.records.insert(record);
        }
        self.count_use();
        let reserved = Reservations::of_records(self.records.all().map(|it| &it.record));
        if reserved != self.defaults.reservations {
            let mut install = install::objects(0, None, &reserved).into_iter();
            let policy = install.find(|it| it.id == install::reservations::id()).unwrap();
            self.cluster.objects.insert(policy.id.clone(), policy);
        }
        self.defaults = Offline::run(defaults::for_pods(&self.source(Mode::Apply))).unwrap();
        self.defaults.now = Some(now());
    }

    /// Does what the quota controller does.
    fn count_use(&mut self) {
        self.cluster.run_quota_controller();
        let pods = self.list(&Kind::POD);
        for quota in
            self.cluster.objects.values_mut().filter(|it| it.id.kind == Kind::RESOURCE_QUOTA)
        {
            // The walk's only selector is for one PriorityClass.
            let is_in_scope = |pod: &&Object| {
                pod.id.namespace == quota.id.namespace
                    && (quota["spec"]["scopeSelector"].is_null()
                        || pod["spec"]["priorityClassName"] == "special")
            };
            let used = entries(&quota["spec"]["hard"]).map(|(resource, _)| {
                let milli = pods.iter().filter(is_in_scope).map(|it| counted(it, resource)).sum();
                (resource, Quantity::from_milli(milli).to_string())
            });
            let used: Value = used.collect();
            quota.set(&["status", "used"], used);
        }
    }

    /// What `judge` makes of admission in `namespace`, once the pod `gone` is.
    fn verdict(
        &self,
        namespace: &str,
        gone: Option<&Object>,
        judge: impl FnOnce(Admission<'_>) -> Verdict,
    ) -> Verdict {
        let object = &self.cluster.objects[&Kind::NAMESPACE.named(namespace)];
        let pods = self.within(namespace).filter(|it| it.id.kind == Kind::POD && Some(*it) != gone);
        let state = NamespaceState::new(object.clone(), self.within(namespace)).with_pods(pods);
        let policies = Offline::run(PolicyChange::in_force(&self.source(Mode::Apply))).unwrap();
        let tenant = object.label(keys::TENANT).unwrap_or_default();
        judge(Admission {
            rules: Rules::of_namespace(object).unwrap().as_ref(),
            policies: &Policies::new(policies, [object.clone()]),
            defaults: &self.defaults,
            place: Place { tenant, environment: None, namespace: Some(namespace) },
            namespace: Some(&state),
        })
    }
}

fn denials(verdict: Verdict) -> impl Iterator<Item = Violation<String>> {
    verdict.violations.into_iter().filter(|it| it.enforcement == Enforcement::Deny)
}

impl World for InMemory {
    fn list(&self, kind: &Kind) -> Vec<Object> {
        self.cluster.of_kind(kind).cloned().collect()
    }

    fn create(&mut self, object: &Object) -> bool {
        self.cluster.perform(&Action::Create(object.clone()));
        let stored = &self.cluster.objects[&object.id];
        if let Some(pod) = next_pod(stored.body(), None, &self.defaults)
            && runs_a_pod(object)
            && object.id.kind != Kind::POD
        {
            let mut pod = Object::from_json(ObjectId { kind: Kind::POD, ..object.id.clone() }, pod);
            pod.set(
                &["metadata", "ownerReferences"],
                [json!({ "controller": true, "uid": stored.uid() })],
            );
            self.cluster.perform(&Action::Create(pod));
        }
        if object.id.kind == Kind::NAMESPACE
            || object.id.kind == Kind::ROLE_BINDING
            || object.id.kind == Kind::NETWORK_POLICY
        {
            self.settle();
        }
        true
    }

    fn delete(&mut self, id: &ObjectId) {
        self.cluster.delete(id);
        self.cluster.delete(&ObjectId { kind: Kind::POD, ..id.clone() });
    }

    fn exists(&self, id: &ObjectId) -> bool {
        self.cluster.objects.contains_key(id)
    }

    fn annotate(&mut self, id: &ObjectId, key: &str, value: &str) {
        self.cluster.edit(&id.to_string(), &["metadata", "annotations", key], value);
    }

    fn follow_use(&mut self) {
        self.count_use();
    }

    fn rights(&self, namespace: &str, subject: &str) -> BTreeSet<String> {
        let ladder = ["view", "edit", "admin"];
        let bindings = self.within(namespace).filter(|it| it.id.kind == Kind::ROLE_BINDING);
        let own = bindings.filter(|it| subjects(it).contains(subject));
        let with_included = |role| match ladder.iter().position(|it| *it == role) {
            Some(rank) => ladder[..=rank].to_vec(),
            None => vec![role],
        };
        own.flat_map(|it| with_included(it["roleRef"]["name"].as_str().unwrap()))
            .map(String::from)
            .collect()
    }

    fn next_pod(&self, workload: &Object, old: Option<&Object>) -> NextPod {
        let namespace = workload.id.namespace.as_deref().unwrap();
        let verdict = self.verdict(namespace, old, |it| it.judge_next_pod(workload).0);
        let needs_its_pool = verdict.not_judged.iter().any(|it| it.rule == QUOTA);
        // Controllers pass the protection policy.
        match denials(verdict).find(|it| it.rule != PROTECTION) {
            Some(denial) if lacks_room(&denial) => NextPod::LacksRoom,
            Some(denial) => NextPod::Refused(denial.rule),
            None if needs_its_pool => NextPod::LacksRoom,
            None => NextPod::Admitted,
        }
    }

    fn admits(&self, object: &Object) -> bool {
        let namespace = object.id.namespace.as_deref().unwrap();
        denials(self.verdict(namespace, None, |it| it.judge(object.body()).unwrap().0))
            .all(|it| it.rule == QUOTA)
    }

    fn version_of_rules(&self) -> String {
        let policies = self.records.of_kind(&Policy::KIND).map(|it| it.record.document::<Policy>());
        format!("{} {:?}", policies.collect::<Value>(), self.defaults.reservations)
    }

    fn plan(&mut self, configuration: &Configuration) -> Result<Forecast, String> {
        let [destroys, writes] = self.changes(configuration);
        let mut plan =
            Plan { destroys: destroys.into_iter().map(|(_, it)| it).collect(), ..Plan::default() };
        for (address, record) in writes {
            if let Some(old) = self.renamed_from(&address, &record) {
                let new = record.spec().unwrap();
                check_rename(&old, &new).map_err(|it| it.to_string())?;
                plan.consents.add_rename(old.name, new.name);
            }
            plan.writes.insert(record);
        }
        let whole = Offline::run(plan.dry_run(&self.source(Mode::Plan), now())).unwrap();
        let (mut forecast, mut findings) = (Forecast::default(), whole.elsewhere);
        for run in whole.resources.into_iter().map(|it| it.run) {
            run.refusals.map_or(Ok(()), |it| Err(it.to_string()))?;
            let purges = run.changes.changes().filter(|it| matches!(it.action, Action::Purge(_)));
            forecast.purged.extend(purges.map(|it| it.action.id().name.clone()));
            findings.extend(run.impact.findings);
        }
        forecast.findings.extend(findings.into_iter().map(|it| Finding {
            id: it.id(),
            detail: it.detail(),
            items: it.items,
        }));
        let mut tenants = configuration.of_type(Tenant::TYPE_NAME);
        if tenants.any(|(_, it)| !listed(it).is_disjoint(&forecast.purged)) {
            return Err(LOSES_A_NAMESPACE.into());
        }
        self.planned = Some(configuration.clone());
        Ok(forecast)
    }

    fn apply(&mut self, fault: Option<usize>) -> Result<(), String> {
        let configuration = self.planned.take().unwrap();
        self.writes_left = fault;
        let outcome = self.apply_all(&configuration);
        self.writes_left = None;
        self.settle();
        outcome
    }
}
