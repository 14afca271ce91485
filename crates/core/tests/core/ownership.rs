//! Which namespaces a tenant may have.

use serde_json::json;
use tenancy_core::diff::Extent;
use tenancy_core::ownership::{NamespaceOwnership, ObservedNamespace};
use tenancy_core::record::Status;
use tenancy_core::resolve::{resolve, spared_pod_security};
use tenancy_core::words;

use crate::simulation::{Cluster, Config, assert_contains, id, refusals};

/// A cluster on which someone else has made `team-dev` with these `labels`.
fn with_existing(labels: &serde_json::Value) -> Cluster {
    let mut cluster = Cluster::default();
    cluster.create("Namespace/team-dev", json!({ "metadata": { "labels": labels } }));
    cluster
}

fn adopting() -> Config {
    Config::default().set("tenant.namespaces.adopt", ["dev"])
}

#[test]
fn an_existing_namespace_is_refused_even_if_it_has_the_tenants_label() {
    for labels in [json!({}), json!({ "tenancy.tf/tenant": "team" })] {
        let changes = with_existing(&labels).plan(&Config::default());
        assert_eq!(changes.extent, Extent::Nothing);
        assert_contains(&refusals(&changes), "tenant team did not make it; list it in `adopt`");
    }
}

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

/// The level that `team-dev` enforces and its version, after an apply of `config`.
fn enforced(cluster: &mut Cluster, config: &Config) -> String {
    cluster.apply(config);
    assert_eq!(cluster.plan(config).changes().count(), 0);
    let namespace = cluster.get("Namespace/team-dev");
    words::join(
        [ENFORCE, &format!("{ENFORCE}-version")].iter().filter_map(|it| namespace.label(it)),
        " ",
    )
}

#[test]
fn in_an_adopted_namespace_the_default_level_warns_and_an_explicit_one_holds() {
    let mut cluster = with_existing(&json!({}));
    assert_eq!(enforced(&mut cluster, &adopting()), "");
    let warn = cluster.get("Namespace/team-dev").label("pod-security.kubernetes.io/warn");
    assert_eq!(warn, Some("baseline"));
    let pinned = adopting().set("platform.pod_security.version", "v1.30");
    assert_eq!(enforced(&mut cluster, &pinned), "v1.30");
    let explicit = pinned.set("platform.pod_security.enforce", "baseline");
    assert_eq!(enforced(&mut cluster, &explicit), "baseline v1.30");
}

#[test]
fn no_level_is_lowered_unless_the_tenant_asks() {
    let lowered =
        adopting().set("tenant.namespaces.metadata.common.labels", json!({ ENFORCE: "baseline" }));
    let explicit = adopting().set("platform.pod_security.enforce", "baseline");
    let released = json!({
        ENFORCE: "restricted",
        "tenancy.tf/tenant": "old",
        "tenancy.tf/kind": "dev",
        "tenancy.tf/released": "true",
    });
    let own = json!({ "tenancy.tf/labels": ENFORCE });
    let adopted_before = json!({ "tenancy.tf/labels": ENFORCE, "tenancy.tf/adopted": "true" });
    for (labels, annotations) in [
        (json!({ ENFORCE: "restricted" }), json!({})),
        (released.clone(), own),
        (released, adopted_before),
    ] {
        let mut cluster = with_existing(&labels);
        cluster.edit("Namespace/team-dev", &["metadata", "annotations"], annotations);
        assert_eq!(enforced(&mut cluster, &adopting()), "restricted");
        cluster.status = Status::default();
        assert_eq!(enforced(&mut cluster, &explicit), "restricted", "after the loss of the record");
        assert_eq!(enforced(&mut cluster, &lowered), "baseline");
    }
}

#[test]
fn an_upgrade_enforces_no_level_in_a_namespace_that_only_warned() {
    let mut cluster = with_existing(&json!({}));
    cluster.apply(&adopting());
    cluster.status.namespaces.values_mut().for_each(|held| held.level_found = None);
    let mut namespace = cluster.get("Namespace/team-dev").clone();
    namespace.remove(&["metadata", "annotations", "tenancy.tf/pod-security-found"]);
    cluster.objects.insert(namespace.id.clone(), namespace);

    let explicit = adopting().set("platform.pod_security.enforce", "restricted");
    assert_eq!(enforced(&mut cluster, &explicit), "");
    let held = &cluster.status.namespaces;
    let tenant = resolve(&explicit.tenant, &explicit.shared, held, explicit.now);
    let warning = spared_pod_security(&tenant, &explicit.shared.inherited.config, held).unwrap();
    assert_contains(&warning.detail, "adopted team-dev");
    cluster.status.spare_no_namespace();
    assert_eq!(enforced(&mut cluster, &explicit), "restricted");
}

#[test]
fn a_namespace_that_another_record_holds_cannot_be_adopted() {
    let observed = ObservedNamespace {
        is_given: false,
        object: with_existing(&json!({})).get("Namespace/team-dev").clone(),
        is_held: false,
        other_holder: Some("other".into()),
        has_stale_access: false,
    };
    let ownership = NamespaceOwnership::decide(
        &adopting().tenant,
        &Status::default(),
        vec![observed],
        Vec::new(),
        0,
    );
    assert!(ownership.held.is_empty());
    assert_contains(&words::join(ownership.refusals, "\n"), "which belongs to tenant other");
}

#[test]
fn a_tenant_takes_back_what_it_has_released_without_adopting_it() {
    let mut cluster = Cluster::with(&Config::default());
    let uid = cluster.get("Namespace/team-dev").uid().to_owned();
    cluster.apply(&Config::default().namespaces(&[]));
    cluster.apply(&Config::default());
    assert_eq!(cluster.get("Namespace/team-dev").label("tenancy.tf/released"), None);
    assert_eq!(cluster.private_state.unwrap().namespaces["team-dev"], uid);
}

#[test]
fn the_platform_can_reserve_a_name_and_forbid_reuse() {
    let refusal = |cluster: &Cluster, config: &Config| {
        let outcome = cluster.ownership(config).check_platform_rules(
            &config.tenant,
            &config.shared.inherited.config,
            &config.shared.inherited.deletion(),
        );
        outcome.unwrap_err().to_string()
    };
    let reserved = Config::default().set("platform.reserved_namespaces", ["-dev$"]);
    assert_contains(
        &refusal(&Cluster::default(), &reserved),
        "keeps for the platform by \"-dev$\"",
    );

    let released =
        with_existing(&json!({ "tenancy.tf/tenant": "other", "tenancy.tf/released": "true" }));
    let no_reuse = adopting().set("platform.deletion.forbid_reuse", true);
    assert_contains(&refusal(&released, &no_reuse), "which tenant other has had");
}

#[test]
fn one_users_sandbox_is_not_given_to_another() {
    let of = |user: &str| {
        let sandboxes = json!({ "enabled": true, "names": { user: "lead" } });
        Config::default()
            .set("tenant.access_control.owners.users", [user])
            .set("tenant.namespaces.sandboxes", sandboxes)
    };
    let changes = Cluster::with(&of("ann")).plan(&of("cy"));
    assert_contains(
        &refusals(&changes),
        "cy would get team-lead-sandbox, which is the sandbox of ann",
    );
}

#[test]
fn the_oldest_requests_of_owners_are_granted_and_the_others_block_nothing() {
    let config = Config::default().set("tenant.namespaces.self_service.max", 1);
    let mut cluster = Cluster::with(&config);
    for address in ["Namespace/team-z", "Namespace/team-a", "Namespace/elsewhere"] {
        cluster
            .create(address, json!({ "metadata": { "labels": { "tenancy.tf/tenant": "team" } } }));
    }
    let titles = cluster.ownership(&config).warnings.into_iter().map(|warning| warning.title);
    assert_eq!(titles.collect::<Vec<_>>(), ["Tenant team: Namespace/team-a is not set up"]);
    cluster.apply(&config);
    assert_eq!(words::join(cluster.status.namespaces.keys(), " "), "team-dev team-z");
}

#[test]
fn a_namespace_that_an_owner_made_is_not_made_again() {
    let config = Config::default().set("tenant.namespaces.self_service.max", 1);
    let mut cluster = Cluster::with(&config);
    cluster.create(
        "Namespace/team-z",
        json!({ "metadata": { "labels": { "tenancy.tf/tenant": "team" } } }),
    );
    cluster.apply(&config);
    cluster.delete(&id("Namespace/team-z"));
    cluster.apply(&config);
    assert!(!cluster.has("Namespace/team-z"));
}
