//! What an apply takes away before all else, by as few records as can be read.

use serde_json::{Value, json};
use tenancy_core::diff::withdrawal::{Declarations, what_remains};
use tenancy_core::model::{Template, TemplateInstance, Tenant};
use tenancy_core::record::{Record, Status};
use tenancy_core::revision::revision_of;

use super::withdrawn;
use crate::simulation::{Cluster, Config, TEAM, all, id, noted, subjects};

const SUPPORT: &str = "RoleBinding/team-dev/support";

fn with_on_call(config: &Config, groups: &[&str]) -> Config {
    let block = json!({ "name": "on-call", "cluster_roles": ["edit"], "groups": groups });
    config.set("platform.binding", [block])
}

/// A manifest of the binding [`SUPPORT`] for these `groups`.
fn binding_for(groups: &[&str]) -> String {
    let subjects: Value =
        groups.iter().map(|name| json!({ "kind": "Group", "name": name })).collect();
    let api = "rbac.authorization.k8s.io/v1";
    let metadata = json!({ "name": "support" });
    json!({ "apiVersion": api, "kind": "RoleBinding", "metadata": metadata, "subjects": subjects })
        .to_string()
}

#[test]
fn only_a_change_that_may_take_access_away_is_noted() {
    let applied = Config::default();
    let summary = |next: &Config| {
        let [tenant, config] = Cluster::with(&applied).noted_records(&applied, next);
        tenant.status.withdrawal.or(config.status.withdrawal).map(|it| it.summary)
    };
    let promoted = json!({ "owners": { "users": ["ann", "bob"] } });
    for harmless in [
        applied.set("tenant.access_control.viewers.users", ["cy"]),
        applied.set("tenant.access_control", promoted),
        applied.namespaces(&["dev", "qa"]),
        with_on_call(&applied, &["sre"]),
    ] {
        assert_eq!(summary(&harmless), None, "{harmless:?}");
    }
    for (next, expected) in [
        (applied.set("tenant.access_control.editors", json!({})), "User bob"),
        (applied.set("tenant.cordoned", true), "writes to team-dev"),
        (applied.namespaces(&["qa"]), "all access to team-dev"),
        (applied.set("tenant.namespaces.metadata.common.labels.tier", "gold"), ""),
    ] {
        assert_eq!(summary(&next).as_deref(), Some(expected), "{next:?}");
    }
}

#[test]
fn an_error_can_name_whom_only_a_parameter_gave_access() {
    let with_group = |name: &str| {
        let block = json!({ "name": "base", "parameters": { "GROUP": name } });
        Config::default().manifests(&[&binding_for(&["${GROUP}"])]).set("tenant.template", [block])
    };
    let (applied, next) =
        (with_group("consultants"), with_group("staff").set("tenant.cordoned", true));
    let [record, _] = Cluster::default().noted_records(&applied, &next);
    assert_eq!(
        record.status.withdrawal.unwrap().describe(),
        "writes to team-dev; what the template base gave to consultants"
    );
}

#[test]
fn an_older_provider_leaves_a_record_alone_until_its_withdrawal_has_ended() {
    let (applied, next) = (Config::default(), Config::default().namespaces(&[]));
    let [mut record, _] = Cluster::with(&applied).noted_records(&applied, &next);
    assert_eq!(revision_of(record.stored()), Some(3));
    record.set_document::<Tenant>(next.tenant_document());
    assert_eq!(revision_of(&record.to_object()), Some(1));
}

#[test]
fn the_tenant_and_the_config_each_take_access_away_without_the_other() {
    let applied = with_on_call(&Config::default(), &["sre", "dba"])
        .set("platform.tenant_roles.default.owner", ["admin", "audit"]);
    let next = with_on_call(&applied, &["sre"])
        .set("platform.tenant_roles.default.owner", ["admin"])
        .set("tenant.access_control.editors", json!({}));
    let cluster = Cluster::with(&applied);
    let [tenant, config] = cluster.noted_records(&applied, &next);
    let by = |tenant: Option<&Record>, config| {
        all(&cluster.above(&Declarations::new(TEAM, tenant, config, None, None, []), next.now))
    };
    assert_eq!(
        by(Some(&tenant), None),
        [
            "remove subjects from ClusterRoleBinding/tenancy-classes-team",
            "delete RoleBinding/team-dev/tenancy-editor-edit"
        ]
    );
    assert_eq!(
        by(None, Some(&config)),
        [
            "delete RoleBinding/team-dev/tenancy-owner-audit",
            "remove subjects from RoleBinding/team-dev/tenancy-platform-on-call.edit"
        ]
    );
}

#[test]
fn a_repair_keeps_a_freeze_and_still_restores_the_access_of_those_who_stay() {
    let applied = Config::default().set("tenant.access_control.editors.users", ["bob", "cy"]);
    let next = Config::default().set("tenant.cordoned", true);
    let mut cluster = Cluster::with(&applied);
    let declared = cluster.declarations(&applied, &next);
    cluster.withdraw(&declared, next.now);
    cluster.delete(&id("RoleBinding/team-dev/tenancy-editor-edit"));
    cluster.execute(&cluster.repair_below(&applied, &next));
    assert_eq!(subjects(cluster.get("RoleBinding/team-dev/tenancy-editor-edit")), ["bob"]);
    assert_eq!(cluster.get("Namespace/team-dev").label("tenancy.tf/cordoned"), Some("true"));
}

#[test]
fn a_templates_binding_loses_a_subject_without_being_rendered_and_no_repair_puts_it_back() {
    let given = |name: &str| json!([{ "name": "base", "parameters": { "WHO": name } }]);
    let applied = (Config::default().manifests(&[&binding_for(&["devs", "${WHO}", "sre"])]))
        .set("template.parameter", json!([{ "name": "WHO", "validation": "^[a-z]+$" }]))
        .set("tenant.template", given("dba"))
        .set("tenant.access_control.editors.groups", ["devs"]);
    for (next, expected) in [
        (applied.set("tenant.access_control.editors", json!({})), Some(["dba", "sre"])),
        (applied.set("tenant.template", given("other")), Some(["devs", "sre"])),
        (applied.set("tenant.template", json!([])), None),
    ] {
        let mut cluster = Cluster::with(&applied);
        let declared = cluster.declarations(&applied, &next);
        cluster.withdraw(&declared, next.now);
        cluster.execute(&cluster.repair_below(&applied, &next));
        let left = cluster.has(SUPPORT).then(|| subjects(cluster.get(SUPPORT)));
        assert_eq!(left, expected.map(Vec::from), "{next:?}");
    }
}

#[test]
fn an_instance_and_a_template_take_access_away_in_a_tenant_that_is_not_rendered() {
    let config = Config::default().manifests(&[&binding_for(&["sre", "dba"])]);
    let mut cluster = Cluster::with(&config);
    cluster.status.instances.insert("support".into());
    let plain = Config::default();
    let [tenant, platform] = cluster.noted_records(&plain, &plain);
    let by = |instance: Record, template: Option<&Record>| {
        let template = template.and_then(|it| it.status.withdrawal.as_ref());
        let declared = Declarations::new(
            TEAM,
            Some(&tenant),
            Some(&platform),
            None,
            Some(&[instance]),
            template,
        );
        what_remains(&cluster.above(&declared, config.now), &cluster.live_access()).concat()
    };
    let instance = |namespace: &str, who: &str| json!({ "name": "support", "template": "base", "namespace": namespace, "parameters": { "WHO": who } });
    let becoming = |next: Option<Value>| {
        noted::<TemplateInstance>(&Status::default(), &instance("team-dev", "dba"), next.as_ref())
    };
    let unchanged = || becoming(Some(instance("team-dev", "dba")));
    let still_has = |groups: &str| format!("{SUPPORT} still has {groups}");
    assert_eq!(by(unchanged(), None), "");
    assert_eq!(by(becoming(None), None), still_has("Group dba, Group sre"));
    assert_eq!(
        by(becoming(Some(instance("other", "dba"))), None),
        still_has("Group dba, Group sre")
    );
    assert_eq!(by(becoming(Some(instance("team-dev", "other"))), None), still_has("Group dba"));

    let template = |groups| json!({ "name": "base", "manifests": [binding_for(groups)] });
    let edited = noted::<Template>(&Status::default(), &template(&["sre"]), Some(&template(&[])));
    assert_eq!(by(unchanged(), Some(&edited)), still_has("Group sre"));
}

#[test]
fn an_earlier_expiry_is_written_on_the_binding_at_once() {
    let until = |end: &str| {
        let block =
            json!({ "name": "b", "cluster_roles": ["edit"], "users": ["sam"], "expires": end });
        Config::default().set("tenant.access_control.binding", [block])
    };
    let (applied, next) = (until("2030-01-01T00:00:00Z"), until("2028-01-01T00:00:00Z"));
    let mut cluster = Cluster::with(&applied);
    assert_eq!(all(&withdrawn(&cluster, &applied, &applied)), [""; 0]);
    cluster.withdraw(&cluster.declarations(&applied, &next), next.now);
    let binding = cluster.get("RoleBinding/team-dev/tenancy-binding-b.edit");
    assert_eq!(binding.annotation("tenancy.tf/expires"), Some("2028-01-01T00:00:00Z"));
}
