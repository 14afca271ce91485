//! Breaks a create, an update and a destroy at one request, in each of five ways.
//!
//! Afterwards the next apply must converge, or show the import block, with no namespace or data
//! lost. At no point may a member have access to a namespace that lacks its limits.
//!
//! With `TENANCY_TEST_FAULTS=all` it tries every request. Otherwise it tries a seeded sample: each
//! fault once in each operation, and once more at the write of a template's object.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use acceptance::{Kube, Root, Scene, on_one_cli, setting};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde_json::json;
use xtask::proxy::{Seen, Treatment};

use crate::fixtures::{PURGE, assert_data_intact, hard, owner, put_data, tenant};
use crate::templates::{template, using};

const LOCK: &str = "Lease/tenancy-system/tenant-TEAM";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Operation {
    Create,
    Update,
    Destroy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    /// With an answer that is not retried.
    Fail,
    LoseReply,
    /// SIGKILL to the provider, as the request goes through.
    Kill,
    /// Ctrl-C to the CLI and the provider.
    Interrupt,
    /// The request hangs, and meanwhile someone else takes the tenant's lock.
    LoseLock,
}

/// The sorts of request. The order of requests varies, so a case counts only those of one sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    /// A write of a template's object.
    TemplateWrite,
    /// Any other write to one of the tenant's namespaces, or of something in it.
    NamespaceWrite,
    Other,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    operation: Operation,
    fault: Fault,
    sort: Sort,
    /// How many requests of that sort pass before the fault.
    after: usize,
}

/// How a case ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    SameRun,
    NextRun,
    Import,
}

impl Sort {
    fn from_request(request: &Seen) -> Self {
        let path = &request.path;
        if !request.is_write() || !path.contains("/namespaces/") || path.contains("tenancy-system")
        {
            Self::Other
        } else if path.contains("/templated-") {
            Self::TemplateWrite
        } else {
            Self::NamespaceWrite
        }
    }
}

/// A tenant whose template makes a LimitRange for each of `names`, with this `max` of CPUs.
fn configuration(names: &[&str], max: u32) -> String {
    let limit_range = |name: &&str| {
        format!(
            "---\n{{apiVersion: v1, kind: LimitRange, metadata: {{name: templated-{name}}}, \
             spec: {{limits: [{{type: Pod, max: {{cpu: '{max}'}}}}]}}}}\n"
        )
    };
    let namespaces =
        format!("with_tenant_prefix = [\"data\", \"dev\"]\nadopt = [\"data\"]\n{PURGE}");
    tenant(&namespaces, &format!("storage_classes {{}}\n{}", using("")))
        + &template(&names.iter().map(limit_range).collect::<String>(), "")
}

fn before() -> String {
    configuration(&["kept", "dropped"], 4)
}

/// One namespace is released and one is added, the owner is another, and the quota changes. The
/// template changes one object and drops the other.
fn after() -> String {
    configuration(&["kept"], 6)
        .replace("\"dev\"", "\"qa\"")
        .replace("owner@", "next@")
        .replace("pods = 50", "pods = 60")
}

/// The namespace that anyone has access to although it lacks a limit, if there is one.
fn exposed(kube: &Kube, about_to_be_granted: Option<&str>) -> Option<String> {
    let is_exposed = |name: &&str| {
        let granted = about_to_be_granted.is_some_and(|path| path.contains(&name[4..]))
            || !kube.names(&format!("RoleBinding/{name}/"), "tenancy.tf/tenant").is_empty();
        let limits = [
            "ResourceQuota/{}/tenancy",
            "LimitRange/{}/tenancy",
            "LimitRange/{}/templated-kept",
            "NetworkPolicy/{}/tenancy-isolation",
        ];
        granted && limits.iter().any(|limit| kube.find(&limit.replace("{}", name)).is_none())
    };
    ["TEAM-data", "TEAM-dev", "TEAM-qa"].into_iter().find(is_exposed).map(String::from)
}

impl Fault {
    /// Does the damage to the run of the CLI with the process id `cli`.
    fn strike(self, kube: &Kube, cli: u32) -> Treatment {
        let pkill = |signal: &str, relation: &str| {
            Command::new("pkill").args([signal, relation, &cli.to_string()]).status().unwrap();
            Treatment::Pass
        };
        match self {
            Self::Fail => Treatment::status(403, "Forbidden"),
            Self::LoseReply => Treatment::LoseReply,
            // The provider is the only child of the CLI that this test has started.
            Self::Kill => pkill("-KILL", "-P"),
            Self::Interrupt => pkill("-INT", "-g"),
            Self::LoseLock => {
                let taken = json!({ "holderIdentity": "someone else", "leaseDurationSeconds": 1 });
                kube.patch(LOCK, json!({ "spec": taken }));
                // Longer than the provider goes on without a renewal.
                std::thread::sleep(Duration::from_secs(20));
                Treatment::Reset
            }
        }
    }
}

/// Runs the operation of `case` with its fault. Returns its requests, and whether it succeeded.
fn run_broken(scene: &Scene, root: &Root<'_>, case: Case) -> (Vec<Seen>, bool) {
    let proxy = scene.proxy_for(root);
    let cli = Arc::new(AtomicU32::new(0));
    let passed = Arc::new(AtomicUsize::new(0));
    let breach = Arc::new(Mutex::new(None));
    proxy.treat({
        let kube = scene.kube.clone();
        let cli = cli.clone();
        let passed = passed.clone();
        let breach = breach.clone();
        move |request| {
            if request.method == "POST"
                && request.path.contains("/rolebindings")
                && let Some(namespace) = exposed(&kube, Some(&request.path))
            {
                *breach.lock().unwrap() = Some(namespace);
            }
            // An apply takes access away before it has the lock.
            if Sort::from_request(request) == case.sort
                && (case.fault != Fault::LoseLock || kube.find(LOCK).is_some())
                && passed.fetch_add(1, Ordering::Relaxed) == case.after
            {
                return case.fault.strike(&kube, cli.load(Ordering::Relaxed));
            }
            Treatment::Pass
        }
    });
    let verb = if case.operation == Operation::Destroy { "destroy" } else { "apply" };
    let mut command = root.command(&format!("{verb} -auto-approve -refresh=false"));
    let child = command.process_group(0).spawn().unwrap();
    cli.store(child.id(), Ordering::Relaxed);
    let output = scene.output(&child.wait_with_output().unwrap());
    output.never_says("panicked");
    if case.fault == Fault::LoseLock && passed.load(Ordering::Relaxed) > case.after {
        output.fails_with(&["lost the lock on Tenant/TEAM"]);
    }
    root.env("KUBE_HOST", "");
    assert_eq!(breach.lock().unwrap().clone().or_else(|| exposed(&scene.kube, None)), None);
    (proxy.take_seen(), output.code == Some(0))
}

fn try_case(scene: &Scene, case: Case) -> (Vec<Seen>, Ending) {
    let root = scene.root();
    let kube = &scene.kube;
    let uid = kube.create("Namespace/TEAM-data", json!({}))["metadata"]["uid"].take();
    put_data(scene, "TEAM-data");
    root.write(&before());
    if case.operation != Operation::Create {
        root.try_apply().exits(0);
    }
    if case.operation == Operation::Update {
        put_data(scene, "TEAM-dev");
        root.write(&after());
    }

    let (requests, succeeded) = run_broken(scene, &root, case);
    // In place of waiting for the locks of a dead provider to expire.
    for kind in ["tenant", "quota", "template"] {
        let brief = json!({ "spec": { "leaseDurationSeconds": 1 } });
        kube.send("PATCH", &format!("Lease/tenancy-system/{kind}-TEAM"), "", &brief);
    }
    let ending = match case.operation {
        _ if succeeded => Ending::SameRun,
        Operation::Destroy => {
            root.destroy();
            Ending::NextRun
        }
        Operation::Create | Operation::Update => apply_again(&root),
    };

    if case.operation == Operation::Destroy {
        for id in [
            "Namespace/TEAM-data",
            "Namespace/TEAM-dev",
            "Tenant/TEAM",
            "ClusterRoleBinding/tenancy-classes-TEAM",
        ] {
            assert_eq!(kube.find(id), None);
        }
        return (requests, ending);
    }
    root.plan().exits(0);
    assert_eq!(kube.uid("Namespace/TEAM-data"), uid);
    assert_data_intact(scene, "TEAM-data");
    if case.operation == Operation::Update {
        assert_is_updated(scene);
    }
    // Each later case would list these, and a full sweep would take twice as long.
    for id in
        ["Tenant/TEAM", "Quota/TEAM", "Template/TEAM", "ClusterRoleBinding/tenancy-classes-TEAM"]
    {
        kube.delete(id);
    }
    (requests, ending)
}

/// Applies, and imports each resource for which the apply shows an import block.
fn apply_again(root: &Root<'_>) -> Ending {
    let output = root.try_apply();
    if output.code == Some(0) {
        return Ending::NextRun;
    }
    output.fails_with(&["import {", r#"id = "TEAM""#]);
    for (resource_type, name) in [("quota", "small"), ("template", "t"), ("tenant", "team")] {
        if output.text().contains(&format!("to = tenancy_{resource_type}.")) {
            root.run(&format!("import tenancy_{resource_type}.{name} TEAM")).exits(0);
        }
    }
    root.try_apply().exits(0);
    Ending::Import
}

fn assert_is_updated(scene: &Scene) {
    assert_data_intact(scene, "TEAM-dev");
    assert_eq!(hard(scene, "TEAM-qa")["pods"], "60");
    let kept = scene.kube.get("LimitRange/TEAM-data/templated-kept");
    assert_eq!(kept["spec"]["limits"][0]["max"]["cpu"], "6");
    assert_eq!(scene.kube.find("LimitRange/TEAM-data/templated-dropped"), None);
    for name in ["data", "dev", "qa"] {
        assert!(!owner(scene).can("list", &format!("Pod/TEAM-{name}/")), "in {name}");
    }
}

/// One case for each fault at each request that an undisturbed run makes.
fn all_cases(scene: &Scene) -> Vec<Case> {
    let mut cases = Vec::new();
    for operation in [Operation::Create, Operation::Update, Operation::Destroy] {
        let never = Case { operation, fault: Fault::Fail, sort: Sort::Other, after: usize::MAX };
        let (requests, ending) = try_case(&scene.neighbour(), never);
        assert_eq!(ending, Ending::SameRun);
        println!("{operation:?}: {} requests", requests.len());
        for sort in [Sort::TemplateWrite, Sort::NamespaceWrite, Sort::Other] {
            let count =
                requests.iter().filter(|request| Sort::from_request(request) == sort).count();
            // A purge takes a template's objects with it.
            assert!(count > 0 || operation == Operation::Destroy, "{operation:?} has no {sort:?}");
            let mut faults = vec![Fault::Fail, Fault::LoseReply, Fault::Kill, Fault::Interrupt];
            // Any other request may be one for the lock itself.
            faults.extend((sort != Sort::Other).then_some(Fault::LoseLock));
            for fault in faults {
                cases.extend((0..count).map(|after| Case { operation, fault, sort, after }));
            }
        }
    }
    cases
}

/// The first of `cases` for each fault at a template's write, and for each fault at any other request.
fn sample(cases: Vec<Case>) -> Vec<Case> {
    let mut chosen = BTreeMap::new();
    for case in cases {
        chosen.entry((case.fault, case.sort == Sort::TemplateWrite)).or_insert(case);
    }
    chosen.into_values().collect()
}

fn no_fault_loses_anything(scene: &Scene) {
    const WORKERS: usize = 4;
    let mut cases = all_cases(scene);
    cases.shuffle(&mut rand::rngs::StdRng::seed_from_u64(setting("SEED", 1)));
    let wants_all = std::env::var("TENANCY_TEST_FAULTS").is_ok_and(|value| value == "all");
    let cases = Mutex::new(if wants_all { cases } else { sample(cases) });

    let tally = Mutex::new(BTreeMap::new());
    let next = || cases.lock().unwrap().pop();
    std::thread::scope(|threads| {
        for _ in 0..WORKERS {
            threads.spawn(|| {
                while let Some(case) = next() {
                    // A thread of its own, whose name is in the message of a failure.
                    let thread = std::thread::Builder::new().name(format!("{case:?}"));
                    let run =
                        thread.spawn_scoped(threads, move || try_case(&scene.neighbour(), case));
                    let ending = run.unwrap().join().ok().map(|(_, ending)| ending);
                    *tally.lock().unwrap().entry((case.fault, ending)).or_insert(0) += 1;
                }
            });
        }
    });
    let tally = tally.into_inner().unwrap();
    for (outcome, count) in &tally {
        println!("{outcome:?}: {count}");
    }
    assert!(tally.keys().all(|(_, ending)| ending.is_some()), "some cases failed");
    for fault in [Fault::Kill, Fault::Interrupt, Fault::LoseLock] {
        assert!(tally.contains_key(&(fault, Some(Ending::NextRun))), "{fault:?} had no effect");
    }
}

on_one_cli!(no_fault_loses_anything);
