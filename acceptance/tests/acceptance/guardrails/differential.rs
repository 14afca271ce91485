//! Sends generated rules and objects through the evaluator and the API server, which must agree on
//! the verdict and on every letter of the message.
//!
//! The test fails unless the API server both refused and admitted something under every rule, for
//! each target of that rule. So a new guardrail must be added to [`super::generator`].
//!
//! `TENANCY_TEST_PAIRS` sets the number of objects, and `TENANCY_TEST_SEED` the random seed.

use std::collections::{BTreeMap, BTreeSet};

use acceptance::{Kube, Scene, eventually, on_one_cli, setting};
use rand::RngExt;
use serde_json::{Value, json};
use tenancy_core::guardrail::{
    ClusterDefaults, Excepted, Exceptions, JudgedKind, Reservations, Rule, Rules, Target,
    Violation, Writer, evaluate,
};
use tenancy_core::install::{self, reservations};
use tenancy_core::model::{IntegrationConfig, Spec, Tenant, all_rules};
use tenancy_core::object::without_nulls;
use tenancy_core::resolve::{Inherited, Levels};
use tenancy_core::time::Timestamp;
use xtask::api::Reply;

use super::dice::Dice;
use super::generator::CLASSES;
use super::{CUSTOM_KINDS, WORKLOADS, agrees, define_routes};
use crate::fixtures::admin_binding;

const OBJECTS_PER_TENANT: u64 = 25;

/// Makes the API server hold some reservations, of the generated tenant, of another and of a workspace.
fn reserve(kube: &Kube) -> Reservations {
    let tenant = |name, hosts, pattern, taint| {
        json!({
            "name": name,
            "host_validation_config": { "allowed": hosts, "allowed_regex": pattern },
            "scheduling": { "node_selector": { "pool": ["a"] }, "tolerations": [taint] },
        })
    };
    let reserving = [
        tenant("alpha", ["a.org", ""], r"^a\.org\.net$", "a.org/b"),
        tenant("other", ["*.b.a.org", "y.org"], r#"^(x\d|'"\\)\.org$"#, "a"),
    ];
    let mut reserved: Reservations =
        reserving.iter().map(|it| Reservations::of_tenant(it).unwrap()).collect();
    let workspace =
        json!({ "name": "north", "host_validation_config": { "allowed": ["b.a.org"] } });
    reserved.extend(&Reservations::of_workspace(&workspace).unwrap());
    let id = reservations::id();
    for policy in install::objects(0, None, &reserved).iter().filter(|it| it.id == id) {
        kube.patch(&id.to_string(), json!({ "spec": policy["spec"] }));
    }
    reserved
}

/// Puts `rules` on the namespace, and waits until admission has seen them.
fn impose(kube: &Kube, namespace: &str, rules: Option<&Rules>) {
    // Without rules, the platform must be able to create any old object.
    let none = || [("tenancy.tf/flux-default-account".to_owned(), "true".to_owned())].into();
    let annotations = rules.map_or_else(none, Rules::annotations);
    let id = format!("Namespace/{namespace}");
    let annotations =
        json!([{ "op": "add", "path": "/metadata/annotations", "value": annotations }]);
    let version =
        kube.send("PATCH", &id, "", &annotations).body["metadata"]["resourceVersion"].take();
    eventually("admission saw the rules", || {
        let probe = json!({ "spec": { "limits": [] } });
        let reply =
            kube.post(&format!("LimitRange/{namespace}/tenancy-probe"), "?dryRun=All", probe);
        reply.message().ends_with(version.as_str().unwrap())
    });
}

/// What the API server has said so far. Each `bool` is whether it admitted the object.
#[derive(Default)]
struct Tally {
    by_operation: BTreeMap<(&'static str, bool), u64>,
    covered: BTreeSet<(&'static Rule, Target, bool)>,
}

impl Tally {
    fn note(&mut self, rules: &Rules, object: &Value, reply: &Reply, predicted: &[Violation]) {
        let target = JudgedKind::from_object(object).unwrap().unwrap().target;
        for (rule, _) in rules.for_target(target, Writer::Member) {
            let is_the_reason = |violation: &Violation| {
                violation.rule == rule && reply.message().ends_with(&violation.message)
            };
            if reply.is_ok() || predicted.iter().any(is_the_reason) {
                self.covered.insert((rule, target, reply.is_ok()));
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (key, count) in other.by_operation {
            *self.by_operation.entry(key).or_default() += count;
        }
        self.covered.extend(other.covered);
    }

    fn uncovered(&self) -> Vec<(&'static Rule, Target, bool)> {
        let cases = all_rules().into_iter().flat_map(|rule| {
            rule.targets
                .iter()
                .flat_map(move |&target| [(rule, target, true), (rule, target, false)])
        });
        cases.filter(|case| !self.covered.contains(case)).collect()
    }
}

/// The rules of a generated tenant in `namespace`. At times it inherits its rule for hosts.
fn rules(dice: &mut Dice, namespace: &str) -> Rules {
    let (mut tenant, mut config) = (dice.tenant(), json!({}));
    tenant["workspace"] = json!(workspace_of(namespace));
    if dice.0.random_bool(0.3) {
        config["host_validation_config"] = tenant["host_validation_config"].take();
    }
    let inherited = Inherited::from(IntegrationConfig::read(&config).unwrap());
    Levels::new(&inherited, &Tenant::read(&tenant).unwrap()).rules()
}

fn workspace_of(namespace: &str) -> Option<&'static str> {
    (namespace == "alpha-0").then_some("north")
}

/// Exceptions for some of the `violations`, or for the start of their values. Some have ended.
fn exceptions(dice: &mut Dice, violations: impl Iterator<Item = Violation>) -> Exceptions {
    let mut all = Exceptions::default();
    for Violation { rule, value, .. } in violations.filter(|it| !it.value.contains('\n')) {
        let start = value.split(['/', ':']).next().filter(|_| dice.0.random_bool(0.3));
        let excepted = Excepted {
            rule: rule.family().into(),
            expires: dice.pick(&["2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"]).parse().unwrap(),
            name: dice.pick(&["a", "b"]).into(),
            value: Some(start.unwrap_or(&value).into()),
        };
        if dice.0.random_bool(0.2) {
            all.0.insert(excepted);
        }
    }
    all
}

fn try_tenant(
    kube: &Kube,
    defaults: &ClusterDefaults,
    namespace: &str,
    seed: u64,
    tally: &mut Tally,
) {
    let mut dice = Dice::seeded(seed);
    let mut rules = rules(&mut dice, namespace);
    // The kinds with many rules come more than once, and so do claims, which are a target alone.
    let others = [&["PersistentVolumeClaim"; 2][..], &["Service"; 4], &["Ingress"; 2]].concat();
    let kinds = [&WORKLOADS[..], &CUSTOM_KINDS, &others].concat();

    impose(kube, namespace, None);
    let mut requests = Vec::new();
    for number in 0..OBJECTS_PER_TENANT {
        let kind = dice.pick(&kinds);
        let id = format!("{kind}/{namespace}/s{seed}-{number}");
        let object = Kube::object(&id, without_nulls(&dice.object(kind)));
        let old = dice.0.random_bool(0.35).then(|| kube.create(&id, object.clone()));
        let new = old.as_ref().map_or(object, |old| without_nulls(&dice.update(kind, old)));
        requests.push((id, new, old));
    }

    let judge =
        |(_, new, old): &(_, _, Option<_>)| evaluate(&rules, new, old.as_ref(), defaults).unwrap();
    rules.exceptions = exceptions(&mut dice, requests.iter().flat_map(judge));
    impose(kube, namespace, Some(&rules));
    let member = kube.as_user("member", &[]);
    for (id, mut new, old) in requests {
        let reply = if old.is_some() {
            // Use the current resource version: a controller may have written since, and custom
            // kinds refuse an update without one.
            let mut reply = None;
            eventually("no controller wrote in between", || {
                new["metadata"]["resourceVersion"] =
                    kube.get(&id)["metadata"]["resourceVersion"].take();
                reply.insert(member.send("PUT", &id, "?dryRun=All", &new)).code != 409
            });
            kube.send(
                "DELETE",
                &id,
                "?gracePeriodSeconds=0&propagationPolicy=Background",
                &Value::Null,
            );
            reply.unwrap()
        } else {
            member.dry_run(&id, &new)
        };
        let predicted = evaluate(&rules, &new, old.as_ref(), defaults).unwrap();
        assert!(
            agrees(&reply, &predicted),
            "seed {seed}\n{rules:?}\nnew: {new}\nold: {old:?}\nserver: {}\n\
             evaluator: {predicted:?}",
            reply.body
        );
        let operation = if old.is_some() { "update" } else { "create" };
        *tally.by_operation.entry((operation, reply.is_ok())).or_default() += 1;
        tally.note(&rules, &new, &reply, &predicted);
    }
}

fn the_evaluator_and_the_api_server_agree(scene: &Scene) {
    const THREADS: u64 = 3;
    let pairs = setting("PAIRS", 2000);
    let seed = setting("SEED", 1);
    let kube = &scene.kube;
    let defaults = &ClusterDefaults {
        reservations: reserve(kube),
        now: Some(Timestamp::now()),
        ..ClusterDefaults::default()
    };
    define_routes(kube);
    for class in &CLASSES[1..] {
        kube.create(&format!("PriorityClass/{class}"), json!({ "value": 1 }));
        kube.create(&format!("RuntimeClass/{class}"), json!({ "handler": "runc" }));
    }
    let run_thread = |thread: u64| {
        let namespace = format!("alpha-{thread}");
        let mut tally = Tally::default();
        let labels = json!({ "tenancy.tf/tenant": "alpha", "tenancy.tf/workspace": workspace_of(&namespace) });
        kube.create(
            &format!("Namespace/{namespace}"),
            without_nulls(&json!({ "metadata": { "labels": labels } })),
        );
        kube.create(&format!("ServiceAccount/{namespace}/app"), json!({}));
        let mut binding = admin_binding("User", "member");
        binding["roleRef"]["name"] = "cluster-admin".into();
        kube.create(&format!("RoleBinding/{namespace}/member"), binding);
        let member = kube.as_user("member", &[]);
        member.create(&format!("ConfigMap/{namespace}/bound"), json!({}));
        let theirs = json!({ "spec": { "host": "y.org" } });
        eventually("the reservations were in force", || {
            !member.dry_run(&format!("Route/{namespace}/x"), &theirs).is_ok()
        });
        for tenant in
            (0..pairs.div_ceil(OBJECTS_PER_TENANT)).filter(|tenant| tenant % THREADS == thread)
        {
            try_tenant(kube, defaults, &namespace, (seed << 32) + tenant, &mut tally);
        }
        tally
    };
    let mut tally = Tally::default();
    std::thread::scope(|threads| {
        let running: Vec<_> =
            (0..THREADS).map(|thread| threads.spawn(move || run_thread(thread))).collect();
        for thread in running {
            tally.merge(thread.join().unwrap());
        }
    });
    assert_eq!(tally.uncovered(), [], "no object gave these (rule, target, admitted)");
    let counts = tally.by_operation;
    println!("(operation, admitted): {counts:?}");
    assert!(
        counts.len() == 4 && counts.values().all(|count| count * 14 > pairs),
        "an unfair share: {counts:?}"
    );
    super::admission::agrees_on_the_rest_of_admission(kube, seed, pairs / 2);
}

on_one_cli!(; alone: the_evaluator_and_the_api_server_agree);
