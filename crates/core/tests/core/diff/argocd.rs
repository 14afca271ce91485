//! A tenant's AppProject.

use serde_json::{Value, json};
use tenancy_core::diff::{Extent, Stage};
use tenancy_core::model::Tenant;
use tenancy_core::object::elements;
use tenancy_core::resolve::ArgoCdSettings;
use tenancy_core::source::{Mode, Offline};
use tenancy_core::verify::{self, Verdict};

use crate::errors;
use crate::simulation::{Cluster, Config, assert_contains, stage, subjects};

const PROJECT: &str = "AppProject/argocd/team";

fn config() -> Config {
    (Config::default().namespaces(&["dev", "prod"]))
        .set("tenant.argocd", json!({ "source_repos": ["https://git.example.org/team/*"] }))
}

fn applied(config: &Config) -> Cluster {
    let mut cluster = Cluster::default();
    cluster.install_argocd();
    cluster.apply(config);
    cluster
}

/// One `field` of each entry of a `list` in the project.
fn each(cluster: &Cluster, list: &str, field: &str) -> Value {
    elements(&cluster.get(PROJECT).body()["spec"][list])
        .iter()
        .map(|it| it[field].clone())
        .collect()
}

#[test]
fn it_has_each_shared_namespace_and_a_deployer_with_the_owners_roles_there() {
    let cluster = applied(&config().set("tenant.namespaces.sandboxes", json!({ "enabled": true })));
    assert_eq!(each(&cluster, "destinations", "namespace"), json!(["team-dev", "team-prod"]));
    assert_eq!(
        cluster.get(PROJECT)["spec"]["destinationServiceAccounts"],
        json!([{ "server": "*", "namespace": "*", "defaultServiceAccount": "tenancy-system:deployer-team" }])
    );
    assert_eq!(
        subjects(cluster.get("RoleBinding/team-prod/tenancy-deployer.admin")),
        ["deployer-team"]
    );
    assert!(
        cluster.has("Namespace/team-ann-sandbox")
            && !cluster.has("RoleBinding/team-ann-sandbox/tenancy-deployer.admin")
    );
}

#[test]
fn a_member_gets_their_lowest_role_and_a_cordon_stops_syncs() {
    let access = json!({ "editors": {}, "viewers": { "users": ["bob"] } });
    let prod = json!([{ "name": "prod", "namespaces": ["prod"], "access_control": access, "cordoned": true }]);
    let config = config()
        .set("tenant.environment", prod)
        .set("tenant.access_control.editors.groups", json!(["interns"]));
    let cluster = applied(&config);
    assert_eq!(each(&cluster, "roles", "groups"), json!([["ann"], [], ["bob"]]));
    assert_eq!(each(&cluster, "syncWindows", "namespaces"), json!([["team-prod"]]));
    let warning =
        tenancy_core::argocd::lesser_roles(&config.resolved(), &cluster.status.namespaces);
    assert!(warning.unwrap().detail.starts_with("Group interns. "));
}

#[test]
fn it_allows_only_what_argo_cd_would_do_with_the_teams_own_rights() {
    let config = config();
    let held = applied(&config).status.namespaces;
    let with = |impersonates, guards_revisions| {
        let mut tenant = config.resolved();
        tenant.argocd.as_mut().unwrap().settings =
            ArgoCdSettings { impersonates, guards_revisions };
        let project = tenancy_core::argocd::project(&tenant, &held).unwrap().object;
        let spec = &project["spec"];
        let may_sync = |role: &Value| role["policies"].to_string().contains("sync");
        let places = elements(&spec["destinations"]).len() + elements(&spec["sourceRepos"]).len();
        (places, elements(&spec["roles"]).iter().map(may_sync).collect::<Vec<_>>())
    };
    assert_eq!(with(true, true), (3, vec![true, true, false]));
    assert_eq!(with(true, false), (3, vec![true, false, false]));
    assert_eq!(with(false, true), (0, vec![false; 3]));
}

#[test]
fn no_name_can_add_to_argo_cds_policy() {
    let groups = json!(["cn=a,ou=b", "x\", role:admin", "role:readonly"]);
    let cluster = applied(&config().set("tenant.access_control.owners.groups", groups));
    assert_eq!(each(&cluster, "roles", "groups")[0], json!(["\"cn=a,ou=b\"", "ann"]));
}

#[test]
fn a_broken_template_keeps_no_member_and_no_namespace_in_it() {
    let mut cluster = applied(&config());
    let broken = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: other}}";
    let next = config().namespaces(&["prod"]).set("tenant.access_control.editors", Value::Null);
    let changes = cluster.plan(&next.manifests(&[broken]));
    assert_eq!(changes.extent, Extent::WithoutTemplates);
    cluster.execute(&changes);
    assert_eq!(each(&cluster, "roles", "groups"), json!([["ann"], [], []]));
    assert_eq!(each(&cluster, "destinations", "namespace"), json!(["team-prod"]));
}

#[test]
fn it_goes_first_with_its_block_or_its_tenant_although_the_namespaces_stay() {
    let cluster = applied(&config());
    let without = config().set("tenant.argocd", Value::Null);
    let moved = config().set("platform.argocd.namespace", "gitops");
    for changes in [cluster.plan(&without), cluster.plan(&moved), cluster.plan_destroy(&config())] {
        assert!(stage(&changes, Stage::Revoke).contains(&format!("delete {PROJECT}")));
    }
}

#[test]
fn a_bad_repository_is_an_error_that_shows_no_password() {
    for (repositories, expected) in [
        (json!([]), "argocd.source_repos: nothing could be deployed"),
        (json!(["a", "!b"]), "to allow every other repository"),
        (json!(["a b"]), "is not a repository"),
        (json!(["https://jo:hunter2@example.org/a"]), "it has a password"),
    ] {
        let found = errors::<Tenant>(
            &json!({ "name": "a", "quota": "a", "argocd": { "source_repos": repositories } }),
        );
        assert_contains(&found, expected);
        assert!(!found.contains("hunter2"), "{found}");
    }
}

#[test]
fn verify_fails_unless_argo_cd_syncs_as_each_tenants_account() {
    let check = |cluster: &Cluster, config: &Config| {
        let records = cluster.records(config);
        let source = cluster.source(&records, Mode::Refresh);
        let tenants = std::slice::from_ref(&config.tenant);
        Offline::run(verify::argocd(&source, tenants, &config.shared.inherited.config)).unwrap()
    };
    let mut cluster = applied(&config());
    assert_eq!(check(&cluster, &Config::default()).verdict, Verdict::Unused);
    assert_eq!(check(&cluster, &config()).verdict, Verdict::Ok);
    let setting = "application.sync.impersonation.enabled";
    cluster.edit("ConfigMap/argocd/argocd-cm", &["data", setting], "false");
    let failed = check(&cluster, &config());
    assert_eq!(failed.verdict, Verdict::Failed);
    assert_contains(&failed.remedy.unwrap(), setting);
}
