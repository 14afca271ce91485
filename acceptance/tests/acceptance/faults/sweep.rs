//! Breaks a create, an update and a destroy at a request, in each of four ways.
//!
//! Afterwards the next apply must converge, or show the import block, with no namespace or data
//! lost. At no point may a member have access to a namespace that lacks its limits.
//!
//! It tries a seeded sample of `TENANCY_TEST_FAULTS` cases, or all of them if that is 0.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use acceptance::{Kube, Root, Scene, on_one_cli, setting};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde_json::json;
use xtask::proxy::Treatment;

use crate::fixtures::{PURGE, assert_data_intact, hard, owner, put_data, tenant};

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
}

/// How a case ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    SameRun,
    NextRun,
    Import,
}

fn before() -> String {
    let namespaces =
        format!("with_tenant_prefix = [\"data\", \"dev\"]\nadopt = [\"data\"]\n{PURGE}");
    tenant(&namespaces, "storage_classes {}")
}

/// One namespace is released and one is added, the owner is another, and the quota changes.
fn after() -> String {
    before()
        .replace("\"dev\"", "\"qa\"")
        .replace("owner@", "next@")
        .replace("pods = 50", "pods = 60")
}

/// The namespace that anyone has access to although it lacks a limit, if there is one.
fn exposed(kube: &Kube, about_to_be_granted: Option<&str>) -> Option<String> {
    let is_exposed = |name: &&str| {
        let granted = about_to_be_granted.is_some_and(|it| it.contains(&name[4..]))
            || !kube.names(&format!("RoleBinding/{name}/"), "tenancy.tf/tenant").is_empty();
        let limits = [
            "ResourceQuota/{}/tenancy",
            "LimitRange/{}/tenancy",
            "NetworkPolicy/{}/tenancy-isolation",
        ];
        granted && limits.iter().any(|it| kube.find(&it.replace("{}", name)).is_none())
    };
    ["TEAM-data", "TEAM-dev", "TEAM-qa"].into_iter().find(is_exposed).map(String::from)
}

/// Runs `operation` with `fault` at the request `at`. Gives its requests, and whether it succeeded.
fn run_broken(
    scene: &Scene,
    root: &Root<'_>,
    operation: Operation,
    fault: Fault,
    at: usize,
) -> (usize, bool) {
    let proxy = scene.proxy_for(root);
    let (count, cli, breach) =
        (AtomicUsize::new(0), Arc::new(AtomicU32::new(0)), Arc::new(Mutex::new(None)));
    let (kube, pid, found) = (scene.kube.clone(), cli.clone(), breach.clone());
    proxy.treat(move |request| {
        if request.method == "POST" && request.path.contains("/rolebindings") {
            exposed(&kube, Some(&request.path))
                .inspect(|it| *found.lock().unwrap() = Some(it.clone()));
        }
        let signal = |program: &str, arguments: &[&str]| {
            Command::new(program).args(arguments).status().unwrap();
        };
        let pid = pid.load(Ordering::Relaxed).to_string();
        match (count.fetch_add(1, Ordering::Relaxed) == at).then_some(fault) {
            Some(Fault::Fail) => return Treatment::status(403, "Forbidden"),
            Some(Fault::LoseReply) => return Treatment::LoseReply,
            // The provider is the only child of the CLI that this test has started.
            Some(Fault::Kill) => signal("pkill", &["-KILL", "-P", &pid]),
            Some(Fault::Interrupt) => signal("pkill", &["-INT", "-g", &pid]),
            None => {}
        }
        Treatment::Pass
    });
    let verb = if operation == Operation::Destroy { "destroy" } else { "apply" };
    let mut command = root.command(&format!("{verb} -auto-approve -refresh=false"));
    let child = std::os::unix::process::CommandExt::process_group(&mut command, 0).spawn().unwrap();
    cli.store(child.id(), Ordering::Relaxed);
    let output = scene.output(&child.wait_with_output().unwrap());
    output.never_says("panicked");
    root.env("KUBE_HOST", "");
    assert_eq!(breach.lock().unwrap().clone().or_else(|| exposed(&scene.kube, None)), None);
    (proxy.take_seen().len(), output.code == Some(0))
}

fn try_case(scene: &Scene, operation: Operation, fault: Fault, at: usize) -> (usize, Ending) {
    let (root, kube) = (scene.root(), &scene.kube);
    let uid = kube.create("Namespace/TEAM-data", json!({}))["metadata"]["uid"].take();
    put_data(scene, "TEAM-data");
    root.write(&before());
    if operation != Operation::Create {
        root.try_apply().exits(0);
    }
    if operation == Operation::Update {
        put_data(scene, "TEAM-dev");
        root.write(&after());
    }

    let (requests, succeeded) = run_broken(scene, &root, operation, fault, at);
    // In place of waiting for the locks of a dead provider to expire.
    for lock in ["tenant", "quota"] {
        kube.send(
            "PATCH",
            &format!("Lease/tenancy-system/{lock}-TEAM"),
            "",
            &json!({ "spec": { "leaseDurationSeconds": 1 } }),
        );
    }
    let mut ending = if succeeded { Ending::SameRun } else { Ending::NextRun };
    if operation == Operation::Destroy {
        if !succeeded {
            root.destroy();
        }
        let left = [
            "Namespace/TEAM-data",
            "Namespace/TEAM-dev",
            "Tenant/TEAM",
            "ClusterRoleBinding/tenancy-classes-TEAM",
        ];
        assert_eq!(left.map(|it| kube.find(it)), [None, None, None, None]);
        return (requests, ending);
    }

    if !succeeded {
        let output = root.try_apply();
        if output.code != Some(0) {
            let address = if output.text().contains("to = tenancy_quota") {
                "tenancy_quota.small"
            } else {
                "tenancy_tenant.team"
            };
            output.fails_with(&["import {", r#"id = "TEAM""#]);
            root.run(&format!("import {address} TEAM")).exits(0);
            root.try_apply().exits(0);
            ending = Ending::Import;
        }
    }
    root.plan().exits(0);
    assert_eq!(kube.uid("Namespace/TEAM-data"), uid);
    assert_data_intact(scene, "TEAM-data");
    if operation == Operation::Update {
        assert_data_intact(scene, "TEAM-dev");
        assert_eq!(hard(scene, "TEAM-qa")["pods"], "60");
        assert!(
            ["data", "dev", "qa"]
                .iter()
                .all(|it| !owner(scene).can("list", &format!("Pod/TEAM-{it}/")))
        );
    }
    (requests, ending)
}

fn no_fault_loses_anything(scene: &Scene) {
    const WORKERS: usize = 4;
    let mut cases = Vec::new();
    for operation in [Operation::Create, Operation::Update, Operation::Destroy] {
        let (requests, ending) = try_case(&scene.neighbour(), operation, Fault::Fail, usize::MAX);
        assert_eq!(ending, Ending::SameRun);
        println!("{operation:?}: {requests} requests");
        for fault in [Fault::Fail, Fault::LoseReply, Fault::Kill, Fault::Interrupt] {
            cases.extend((0..requests).map(|at| (operation, fault, at)));
        }
    }
    cases.shuffle(&mut rand::rngs::StdRng::seed_from_u64(setting("SEED", 1)));
    cases.truncate(
        Some(setting("FAULTS", 20))
            .filter(|it| *it > 0)
            .map_or(usize::MAX, |it| it.try_into().unwrap()),
    );

    let (cases, tally) = (Mutex::new(cases), Mutex::new(BTreeMap::new()));
    let next = || cases.lock().unwrap().pop();
    std::thread::scope(|threads| {
        for _ in 0..WORKERS {
            threads.spawn(|| {
                while let Some((operation, fault, at)) = next() {
                    // A thread of its own, whose name is in the message of a failure.
                    let case = std::thread::Builder::new()
                        .name(format!("{operation:?}, {fault:?} at request {at}"));
                    let ending = case.spawn_scoped(threads, move || {
                        try_case(&scene.neighbour(), operation, fault, at).1
                    });
                    let ending = ending.unwrap().join().ok();
                    *tally.lock().unwrap().entry((operation, fault, ending)).or_insert(0) += 1;
                }
            });
        }
    });
    let tally = tally.into_inner().unwrap();
    for (case, count) in &tally {
        println!("{case:?}: {count}");
    }
    assert!(tally.keys().all(|(.., ending)| ending.is_some()), "some cases failed");
    assert!(
        tally.keys().any(|(.., ending)| *ending == Some(Ending::NextRun)),
        "no fault had any effect"
    );
}

on_one_cli!(no_fault_loses_anything);
