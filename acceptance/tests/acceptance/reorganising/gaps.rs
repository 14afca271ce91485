//! Looks at the cluster before each write of a rename, a split and a merge, and breaks each at one of them.
//!
//! With `TENANCY_TEST_FAULTS=all` it breaks every write. Otherwise it breaks a seeded sample.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use acceptance::{Kube, Root, Scene, on_one_cli, setting, slow};
use rand::prelude::*;
use serde_json::{Value, json};
use tenancy_core::object::elements;
use xtask::proxy::{Seen, Treatment};

use super::{before, holder, leaver, merged, renamed, split};
use crate::fixtures::{QUOTA, assert_data_intact, other_tenant, owner, put_data};
use crate::walk::traffic::selects;

const NAMESPACES: [&str; 2] = ["TEAM-dev", "TEAM-prod"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Change {
    Rename,
    Split,
    Merge,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Fail,
    LoseReply,
}

impl Change {
    fn configuration(self) -> String {
        match self {
            Self::Rename => renamed(),
            Self::Split => split(),
            Self::Merge => merged(),
        }
    }

    /// The connections, as source and target, that are open both before and after it.
    fn traffic(self) -> Vec<[&'static str; 2]> {
        let [dev, prod] = NAMESPACES;
        let mut pairs = vec![[dev, dev], [prod, prod], [dev, "TEAM-peer-api"]];
        if self != Self::Split {
            pairs.extend([[dev, prod], [prod, dev], [prod, "TEAM-peer-api"]]);
        }
        pairs
    }

    /// What the cluster lacks of all that holds both before and after it.
    fn gaps(self, kube: &Kube) -> Vec<String> {
        let mut gaps = Vec::new();
        for name in NAMESPACES {
            let metadata = kube.get(&format!("Namespace/{name}"))["metadata"].take();
            let has_rule = metadata["annotations"].to_string().contains("ghcr.io");
            if !has_rule || metadata["labels"]["tenancy.tf/active"] != "true" {
                gaps.push(format!("{name} lacks its rules, or is not active"));
            }
            for id in
                ["ResourceQuota/{}/tenancy", "LimitRange/{}/tenancy", "ServiceAccount/{}/note"]
            {
                let id = id.replace("{}", name);
                gaps.extend(kube.find(&id).is_none().then_some(id));
            }
            if !kube.as_user("owner@example.org", &[]).can("list", &format!("Pod/{name}/")) {
                gaps.push(format!("the owner is out of {name}"));
            }
            if admits(kube, "TEAM-peer-api", name) {
                gaps.push(format!("{name} is open to the neighbour"));
            }
        }
        let cut = self.traffic().into_iter().filter(|[from, to]| !admits(kube, from, to));
        gaps.extend(cut.map(|[from, to]| format!("{from} cannot reach {to}")));
        gaps
    }
}

/// Whether the isolation of the namespace `to` admits the pods of `from`.
fn admits(kube: &Kube, from: &str, to: &str) -> bool {
    // A policy is widened before a label changes, and narrowed after. So a label is read on both sides of it.
    let labels = || kube.labels(&format!("Namespace/{from}"));
    let earlier = labels();
    let Some(policy) = kube.find(&format!("NetworkPolicy/{to}/tenancy-isolation")) else {
        return true;
    };
    let later = labels();
    let is_source = |it: &Value| {
        [&earlier, &later].iter().any(|labels| selects(&it["namespaceSelector"], labels))
    };
    let mut rules = elements(&policy["spec"]["ingress"]).iter();
    rules.any(|rule| rule["from"].is_null() || elements(&rule["from"]).iter().any(is_source))
}

fn counts(request: &Seen) -> bool {
    request.is_write() && !request.path.contains("/leases") && !request.path.contains("reviews")
}

/// Applies `change`, with a `fault` at the write of that number. Returns how many writes there were.
fn apply_watched(
    scene: &Scene,
    root: &Root<'_>,
    change: Change,
    fault: Option<(Fault, usize)>,
) -> usize {
    let proxy = scene.proxy_for(root);
    let (writes, gaps) = (Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(Vec::new())));
    proxy.treat({
        let (kube, writes, gaps) = (scene.kube.clone(), writes.clone(), gaps.clone());
        move |request| {
            if !counts(request) {
                return Treatment::Pass;
            }
            let number = writes.fetch_add(1, Ordering::SeqCst);
            // Up to a fault, the requests are those of the run without one.
            if fault.is_none_or(|(_, at)| number > at) {
                let found = change.gaps(&kube).into_iter();
                gaps.lock()
                    .unwrap()
                    .extend(found.map(|it| format!("before {}: {it}", request.path)));
            }
            match fault {
                Some((Fault::Fail, at)) if at == number => Treatment::status(403, "Forbidden"),
                Some((Fault::LoseReply, at)) if at == number => Treatment::LoseReply,
                _ => Treatment::Pass,
            }
        }
    });
    let output = root.write(&change.configuration()).try_apply();
    output.never_says("panicked");
    if fault.is_none() {
        output.exits(0);
    }
    root.env("KUBE_HOST", "");
    assert_eq!(*gaps.lock().unwrap(), [""; 0]);
    assert_eq!(change.gaps(&scene.kube), [""; 0]);
    writes.load(Ordering::SeqCst)
}

fn prepared(scene: &Scene) -> Root<'_> {
    let root = scene.root();
    root.write(&before()).try_apply().exits(0);
    for name in NAMESPACES {
        put_data(scene, name);
    }
    root
}

fn try_case(scene: &Scene, change: Change, fault: Option<(Fault, usize)>) -> usize {
    let root = prepared(scene);
    let writes = apply_watched(scene, &root, change, fault);
    if fault.is_some() {
        let again = root.try_apply();
        // The reply to the very last write was lost, so the tenant is complete and in no state.
        if again.code != Some(0) {
            again.fails_with(&["import {", r#"id = "TEAM-new""#]);
            let label = if change == Change::Rename { "team" } else { "new" };
            root.run(&format!("import tenancy_tenant.{label} TEAM-new")).exits(0);
            root.try_apply().exits(0);
        }
    }
    root.plans_nothing();
    assert_eq!(change.gaps(&scene.kube), [""; 0]);
    assert_eq!(holder(scene, "TEAM-prod"), "TEAM-new");
    assert!(!leaver(scene).can("list", "Pod/TEAM-prod/"));
    assert_eq!(scene.kube.find("Tenant/TEAM").is_none(), change == Change::Rename);
    if change == Change::Merge {
        let hcl = merged();
        let [start, end] = ["\"team\"", "\"peer\""].map(|it| hcl.find(it).unwrap());
        root.write(&format!("{}{}", &hcl[..start], &hcl[end..])).apply();
        assert_eq!(change.gaps(&scene.kube), [""; 0]);
    }
    for name in NAMESPACES {
        assert_data_intact(scene, name);
    }
    writes
}

fn has_no_gap(scene: &Scene, change: Change) {
    let writes = try_case(scene, change, None);
    let faults = (0..writes).flat_map(|at| [(Fault::Fail, at), (Fault::LoseReply, at)]);
    let wants_all = std::env::var("TENANCY_TEST_FAULTS").is_ok_and(|it| it == "all");
    let random = &mut StdRng::seed_from_u64(setting("SEED", 1));
    for fault in faults.sample(random, if wants_all { 2 * writes } else { 1 }) {
        println!("{change:?}: {fault:?} of {writes} writes");
        try_case(&scene.neighbour(), change, Some(fault));
    }
}

fn a_rename_has_no_gap(scene: &Scene) {
    has_no_gap(scene, Change::Rename);
}

fn a_split_has_no_gap(scene: &Scene) {
    has_no_gap(scene, Change::Split);
}

fn a_merge_has_no_gap(scene: &Scene) {
    has_no_gap(scene, Change::Merge);
}

/// A root whose `change` has stopped between its two namespaces.
fn half_done(scene: &Scene, change: Change) -> Root<'_> {
    let root = prepared(scene);
    stop_halfway(scene, root.write(&change.configuration()));
    assert_eq!(change.gaps(&scene.kube), [""; 0]);
    root
}

/// Applies `root`, in which `TEAM-new` gets both namespaces, and fails the write of the second.
fn stop_halfway(scene: &Scene, root: &Root<'_>) {
    let proxy = scene.proxy_for(root);
    proxy.treat(|it| {
        let is_second =
            it.is_write() && it.path.split('?').next().is_some_and(|it| it.ends_with("-prod"));
        if is_second { Treatment::status(403, "Forbidden") } else { Treatment::Pass }
    });
    root.try_apply().fails_with(&["TEAM-prod"]);
    root.env("KUBE_HOST", "");
    assert_eq!([holder(scene, "TEAM-dev"), holder(scene, "TEAM-prod")], ["TEAM-new", "TEAM"]);
}

fn half_a_merge_has_no_gap_and_is_finished(scene: &Scene) {
    half_done(scene, Change::Merge).apply();
    assert_eq!(holder(scene, "TEAM-prod"), "TEAM-new");
}

fn half_a_rename_can_be_taken_back(scene: &Scene) {
    let root = half_done(scene, Change::Rename);
    root.plan().shows_drift("Tenant/TEAM", "its rename to TEAM-new has not finished");
    root.edit("TEAM-new", "TEAM-other").try_apply().fails_with(&["is half renamed to TEAM-new"]);
    root.write(&before()).apply();
    assert_eq!([holder(scene, "TEAM-dev"), holder(scene, "TEAM-prod")], ["TEAM", "TEAM"]);
    assert_eq!(scene.kube.find("Tenant/TEAM-new"), None);
    assert_eq!(Change::Rename.gaps(&scene.kube), [""; 0]);
}

fn a_retired_quota_serves_a_tenant_through_its_rename(scene: &Scene) {
    let platform = scene.applied(QUOTA);
    let namespaces = "prefix = \"TEAM\"\nwith_tenant_prefix = [\"dev\", \"prod\"]";
    let root = scene.applied(&other_tenant("TEAM", namespaces));
    platform.destroy();

    root.edit("name  = \"TEAM\"", "name = \"TEAM-new\"\nprevious_names = [\"TEAM\"]");
    let is_retired = "is kept only for those that already use it";
    root.plan().exits(2).never_says(is_retired);
    stop_halfway(scene, &root);
    root.apply().never_says(is_retired);
    assert_eq!(holder(scene, "TEAM-prod"), "TEAM-new");
    assert_eq!(scene.kube.get("Quota/TEAM")["status"]["phase"], "Retired");
}

fn whoever_is_removed_during_half_a_rename_is_out_under_both_names(scene: &Scene) {
    let root = half_done(scene, Change::Rename);
    let held = json!({ "spec": { "holderIdentity": "someone else", "leaseDurationSeconds": 600 } });
    scene.kube.create("Lease/tenancy-system/tenant-TEAM", held);
    root.edit("\"owner@example.org\"", "\"next@example.org\"");
    root.edit("storage_classes {}", "storage_classes {}\ntimeouts { update = \"3s\" }");
    root.try_apply().fails_with(&["someone else"]);
    for name in NAMESPACES {
        assert!(!owner(scene).can("list", &format!("Pod/{name}/")), "in {name}");
    }
    scene.kube.delete("Lease/tenancy-system/tenant-TEAM");
    root.destroy();
    assert_eq!(scene.kube.find("Tenant/TEAM-new"), None);
    assert_eq!(scene.kube.labels("Namespace/TEAM-dev")["tenancy.tf/released"], "true");
}

on_one_cli!(
    a_rename_has_no_gap,
    half_a_rename_can_be_taken_back,
    a_retired_quota_serves_a_tenant_through_its_rename,
    whoever_is_removed_during_half_a_rename_is_out_under_both_names,
);
slow!(a_split_has_no_gap, a_merge_has_no_gap, half_a_merge_has_no_gap_and_is_finished);
