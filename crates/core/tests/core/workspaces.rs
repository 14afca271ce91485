//! What a tenant inherits from the integration config and from its workspace.

use serde_json::{Value, json};
use tenancy_core::diff::Stage;
use tenancy_core::guardrail::{ClusterDefaults, Reservations, evaluate};
use tenancy_core::model::{Spec, Workspace};
use tenancy_core::record::Declaration;
use tenancy_core::report::settings;
use tenancy_core::source::{Mode, Offline};

use crate::environments::{rules, shares, with_prod};
use crate::errors;
use crate::guardrails::ingress;
use crate::impact::ids;
use crate::simulation::{Cluster, Config, all, assert_contains, refusals, stage, subjects};
use crate::whole_plan::{dry_run, findings, stored, with_a_pod};

const AUDIT: &str = "RoleBinding/team-dev/tenancy-workspace-north.audit.view";

/// The tenant is in `north`, and there is `south` too.
pub fn in_north() -> Config {
    Config::default()
        .set("workspace.name", "north")
        .set("second_workspace.name", "south")
        .set("tenant.workspace", "north")
}

fn audit_by(groups: &[&str]) -> Value {
    json!([{ "name": "audit", "cluster_roles": ["view"], "groups": groups }])
}

#[test]
fn each_level_replaces_what_it_names_and_inherits_the_rest() {
    let platform = in_north()
        .set("platform.enforcement", "audit")
        .set("platform.image_registries.allowed", ["platform.io"])
        .set("platform.storage_classes.allowed", ["fast"]);
    let workspace = platform
        .set("workspace.enforcement", "warn")
        .set("workspace.image_registries.allowed", ["north.io"]);
    let tenant = workspace.set("tenant.image_registries.allowed", ["team.io"]);
    let environment = with_prod(
        &tenant,
        json!({ "enforcement": "deny", "image_registries": { "allowed": ["prod.io"] } }),
    );
    for (config, namespace, expected) in [
        (&platform, "team-dev", "audit; image-registries=platform.io; storage-classes=fast"),
        (&workspace, "team-dev", "warn; image-registries=north.io; storage-classes=fast"),
        (&tenant, "team-dev", "warn; image-registries=team.io; storage-classes=fast"),
        (&environment, "team-prod", "deny; image-registries=prod.io; storage-classes=fast"),
    ] {
        assert_eq!(rules(config, namespace), expected);
    }
}

#[test]
fn the_lowest_level_that_names_a_quota_gives_it() {
    let platform = in_north()
        .set("second_quota", json!({ "name": "large", "hard": { "pods": 90 } }))
        .set("platform.default_quota", "large")
        .set("tenant.quota", Value::Null);
    let workspace = platform.set("workspace.default_quota", "small");
    let tenant = workspace.set("tenant.quota", "large");
    assert_eq!(
        [platform, workspace, tenant].map(|it| shares(&it, "pods")),
        ["dev 90", "dev 10", "dev 90"]
    );

    let refusal = refusals(&Cluster::default().plan(&in_north().set("tenant.quota", Value::Null)));
    assert_contains(&refusal, "default_quota");
}

#[test]
fn labels_of_a_workspace_lie_between_the_platforms_and_the_tenants() {
    let config = in_north()
        .set("platform.metadata.namespaces.labels", json!({ "a": "platform", "b": "platform" }))
        .set("workspace.labels", json!({ "b": "north", "c": "north" }))
        .set("tenant.namespaces.metadata.common.labels.c", "team");
    let cluster = Cluster::with(&config);
    assert_eq!(
        ["a", "b", "c", "tenancy.tf/workspace"]
            .map(|it| cluster.get("Namespace/team-dev").label(it)),
        ["platform", "north", "team", "north"].map(Some)
    );
}

#[test]
fn whoever_a_workspace_no_longer_lets_in_is_out_before_anything_is_rendered() {
    let applied = in_north().set("workspace.binding", audit_by(&["auditors", "finance"]));
    for (next, expected) in [
        (applied.set("workspace.binding", audit_by(&["finance"])), Some(vec!["finance"])),
        (applied.set("tenant.workspace", "south"), None),
        (applied.set("tenant.workspace", Value::Null), None),
    ] {
        let mut cluster = Cluster::with(&applied);
        assert_eq!(subjects(cluster.get(AUDIT)), ["auditors", "finance"]);
        cluster.withdraw(&cluster.declarations(&applied, &next), next.now);
        assert_eq!(cluster.has(AUDIT).then(|| subjects(cluster.get(AUDIT))), expected, "{next:?}");
    }
}

#[test]
fn a_rule_for_deletion_holds_if_any_level_has_it() {
    let applied =
        in_north().namespaces(&["dev", "qa"]).set("tenant.namespaces.purge_removed", true);
    let removal = |config: &Config| {
        stage(&Cluster::with(config).plan(&config.namespaces(&["dev"])), Stage::Removal)
    };
    assert_eq!(removal(&applied), ["purge Namespace/team-qa"]);
    let of_platform = applied.set("platform.deletion.require_approval", true);
    let queued = removal(&of_platform);
    assert_ne!(queued, removal(&applied));
    assert_eq!(removal(&applied.set("workspace.deletion.require_approval", true)), queued);
    assert_eq!(removal(&of_platform.set("workspace.deletion.require_approval", false)), queued);
}

#[test]
fn a_move_is_judged_like_any_change() {
    let north = in_north()
        .set("workspace.binding", audit_by(&["auditors"]))
        .set("second_workspace.image_registries.allowed", ["ghcr.io"]);
    let south = north.set("tenant.workspace", "south");
    let mut cluster = with_a_pod(&north);
    assert_eq!(
        ids(&cluster, &north, &south),
        ["stranded:Pod/team-dev/web:image-registries", "access:team-dev:roles"]
    );
    cluster.apply(&south);
    assert_eq!(all(&cluster.plan(&south)), [""; 0]);
    assert_eq!(
        ids(&cluster, &south, &north),
        ["loosened:team-dev:image-registries", "loosened:team-dev:roles"]
    );
    let one_more = north.set("workspace.image_registries.allowed", ["ghcr.io", "quay.io"]);
    assert_eq!(ids(&cluster, &south, &one_more)[0], "loosened:team-dev:image-registries");
}

#[test]
fn a_rule_in_a_workspace_strands_only_in_its_tenants() {
    let applied = in_north();
    let cluster = with_a_pod(&applied);
    let stranded_by = |name: &str| {
        let workspace = json!({ "name": name, "image_registries": { "allowed": ["ghcr.io"] } });
        let writes = [Declaration::planned::<Workspace>(name, &workspace)];
        findings(&dry_run(&cluster, &stored(&cluster, &applied), writes))
    };
    assert_eq!(stranded_by("north"), ["Tenant/team stranded:Pod/team-dev/web:image-registries"]);
    assert_eq!(stranded_by("south"), [""; 0]);
}

#[test]
fn a_workspace_reserves_its_hosts_for_its_tenants_and_an_inherited_pattern_opens_nobodys() {
    let base = in_north()
        .set("workspace.host_validation_config.allowed", ["north.example.org"])
        .set("second_workspace.host_validation_config.allowed", ["south.example.org"]);
    let refusing = |config: &Config, host| {
        let records: Vec<_> = config.declarations().map(|it| it.record).collect();
        let defaults = ClusterDefaults {
            reservations: Reservations::of_records(&records),
            ..Default::default()
        };
        let rules = config.resolved().namespaces["team-dev"].rules.clone();
        let violations = evaluate(&rules, &ingress(host), None, &defaults).unwrap();
        violations.iter().map(|it| it.rule.id).collect::<Vec<_>>()
    };
    assert_eq!(refusing(&base, "north.example.org"), [""; 0]);

    let outside = base.set("tenant.workspace", Value::Null);
    let wide = outside.set("platform.host_validation_config.allowed_regex", r"\.example\.org$");
    for config in [&outside, &wide] {
        assert_eq!(refusing(config, "north.example.org"), ["reserved-hosts"]);
        assert_eq!(refusing(config, "free.example.org"), [""; 0]);
    }
    assert_eq!(refusing(&wide, "example.net"), ["hosts"]);
}

#[test]
fn each_setting_is_shown_with_its_level() {
    let base = in_north()
        .set("platform.default_quota", "small")
        .set("platform.image_registries.allowed", ["platform.io"])
        .set("platform.network.allow_cidrs", ["192.0.2.0/24"])
        .set("workspace.image_registries.allowed", ["north.io"])
        .set("tenant.quota", Value::Null)
        .set("tenant.network.allow_cidrs", ["203.0.113.0/24"]);
    let config = with_prod(&base, json!({ "enforcement": "warn" }));
    let cluster = Cluster::with(&config);
    let records = cluster.records(&config);
    let (source, record) =
        (cluster.source(&records, Mode::Refresh), records.known(&config.tenant.record_id()));
    let in_force = Offline::run(settings::with_levels(&source, record.unwrap())).unwrap().unwrap();
    let rows: Vec<_> =
        in_force.iter().map(|it| format!("{} {} {}", it.setting, it.level, it.value)).collect();
    assert_eq!(
        rows,
        [
            r#"quota platform "small""#,
            r#"image_registries workspace {"allowed":["north.io"]}"#,
            r#"network.allow_cidrs platform ["192.0.2.0/24"]"#,
            r#"network.allow_cidrs tenant ["203.0.113.0/24"]"#,
            r#"enforcement environment "warn""#,
        ]
    );
}

#[test]
fn a_budget_for_what_no_quota_can_count_is_refused() {
    let refusal = errors::<Workspace>(&json!({ "name": "a", "budget": { "nvidia.com/gpu": 1 } }));
    assert_contains(&refusal, "write requests.nvidia.com/gpu");
}
