use serde_json::json;
use tenancy_core::diff::Stage;

use crate::simulation::{Cluster, Config, all, stage};

fn split(names: &[&str]) -> Config {
    Config::default().set("quota.scope", "tenant").namespaces(names)
}

#[test]
fn old_shares_shrink_before_a_new_namespace_gets_its_own() {
    let changes = Cluster::with(&split(&["z"])).plan(&split(&["a", "z"]));
    assert_eq!(
        stage(&changes, Stage::Limits)[..2],
        ["update ResourceQuota/team-z/tenancy", "create ResourceQuota/team-a/tenancy"]
    );
}

#[test]
fn a_quota_that_shrinks_in_one_resource_and_grows_in_another_shrinks_first() {
    let hard = |pods, services| {
        split(&["dev"]).set("quota.hard", json!({ "pods": pods, "services": services }))
    };
    let mut cluster = Cluster::with(&hard("10", "2"));
    let mut states = Vec::new();
    for change in cluster.plan(&hard("4", "6")).changes() {
        cluster.perform(&change.action);
        states.push(cluster.get("ResourceQuota/team-dev/tenancy").body()["spec"]["hard"].clone());
    }
    assert_eq!(
        states,
        [json!({ "pods": "4", "services": "2" }), json!({ "pods": "4", "services": "6" })]
    );
}

#[test]
fn a_stand_in_holds_the_limits_while_a_quota_with_other_scopes_is_made() {
    let selector =
        json!({ "match_expression": [{ "scope_name": "PriorityClass", "operator": "Exists" }] });
    for (argument, value) in
        [("quota.scopes", json!(["NotTerminating"])), ("quota.scope_selector", selector)]
    {
        assert_eq!(
            all(&Cluster::with(&Config::default()).plan(&Config::default().set(argument, value))),
            [
                "create ResourceQuota/team-dev/tenancy-next",
                "delete ResourceQuota/team-dev/tenancy",
                "create ResourceQuota/team-dev/tenancy",
                "delete ResourceQuota/team-dev/tenancy-next",
            ]
        );
    }
}

#[test]
fn a_limit_that_is_no_longer_declared_is_deleted_after_the_others_are_in_place() {
    let limit = json!([{ "type": "Container", "max": { "cpu": "1" } }]);
    let next = Config::default().set("quota", json!({ "name": "small", "limit": limit }));
    assert_eq!(
        all(&Cluster::with(&Config::default()).plan(&next)),
        ["create LimitRange/team-dev/tenancy", "delete ResourceQuota/team-dev/tenancy"]
    );
}
