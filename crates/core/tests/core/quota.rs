use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::{Value, json};
use tenancy_core::model::{Quota, Tenant};
use tenancy_core::words;

use crate::environments::shares;
use crate::errors;
use crate::simulation::{Config, assert_contains};

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_shares_never_exceed_the_whole(
        amount in 0..u64::MAX / 2,
        shift in 0..63_u32,
        weights in prop::collection::vec(prop_oneof![0..5_u32, any::<u32>()], 1..12),
    ) {
        let amount = amount >> shift;
        let hard = json!({
            "requests.cpu": format!("{amount}m"),
            "memory": format!("{amount}m"),
            "pods": amount,
        });
        let names = (0..).map(|number| format!("n{number}"));
        let by_name: BTreeMap<_, _> = names.zip(&weights).collect();
        let config = Config::default()
            .set("quota", json!({ "name": "small", "scope": "tenant", "hard": hard }))
            .namespaces(&by_name.keys().map(String::as_str).collect::<Vec<_>>())
            .set("tenant.namespaces.quota_weights", json!(by_name));
        let namespaces = config.resolved().namespaces;
        let total: u64 = weights.iter().copied().map(u64::from).sum();
        for (name, whole) in &config.shared.quota.hard {
            let shares = namespaces.values().map(|it| it.share.hard[name].milli());
            let sum = shares.clone().sum::<u128>();
            let grain = name.granularity();
            prop_assert!(sum <= whole.milli());
            prop_assert!(total == 0 || whole.milli() - sum < grain * weights.len() as u128);
            prop_assert!(shares.into_iter().all(|share| share.is_multiple_of(grain)));
        }
    }
}

#[test]
fn what_the_api_server_would_refuse_is_refused_first() {
    let limit = |limit: Value| json!({ "limit": [limit] });
    for (mut document, expected) in [
        (limit(json!({ "type": "Pod", "default": { "cpu": 1 } })), "a Pod limit has no defaults"),
        (
            limit(json!({ "type": "Container", "max": { "limits.cpu": 1 } })),
            "did you mean \"cpu\"?",
        ),
        (limit(json!({ "type": "PersistentVolumeClaim" })), "needs \"storage\" in min or max"),
        (
            limit(json!({
                "type": "Container",
                "default": { "cpu": 1 },
                "default_request": { "cpu": 2 },
            })),
            "limit[0].default_request[\"cpu\"]: 2 is more than the default of 1",
        ),
        (
            limit(json!({
                "type": "Container",
                "max": { "a.io/gpu": 2 },
                "default_request": { "a.io/gpu": 1 },
            })),
            "cannot be overcommitted",
        ),
        (
            limit(json!({ "type": "Container", "max_limit_request_ratio": { "cpu": 0.5 } })),
            "must be 1 or more",
        ),
        (json!({ "limit": [{ "type": "Pod" }, { "type": "Pod" }] }), "two blocks are for Pod"),
        (json!({ "hard": { "deployments": 1 } }), "count/<resource>.<group>"),
        (json!({ "hard": { "cpu": 1 }, "scopes": ["BestEffort"] }), "BestEffort cannot count cpu"),
        (json!({ "scopes": ["Terminating", "NotTerminating"] }), "nothing is both"),
        (
            json!({
                "scope_selector": {
                    "match_expression": [{ "scope_name": "PriorityClass", "operator": "In" }],
                },
            }),
            "In needs a value",
        ),
    ] {
        document["name"] = "q".into();
        let errors = errors::<Quota>(&document);
        assert!(errors.contains(expected), "{errors}");
    }
}

/// Twelve pods and one load balancer over three namespaces, with these `quota_amounts`.
fn with_amounts(amounts: Value) -> Config {
    Config::default()
        .set("quota.scope", "tenant")
        .set("quota.hard", json!({ "pods": 12, "services.loadbalancers": 1 }))
        .namespaces(&["dev", "staging", "prod"])
        .set("tenant.namespaces.quota_amounts", amounts)
}

#[test]
fn amounts_come_off_the_budget_first_and_the_rest_is_split_by_weight() {
    let config = with_amounts(json!({ "staging": { "services.loadbalancers": 1 } }));
    assert_eq!(shares(&config, "services.loadbalancers"), "dev 0, prod 0, staging 1");
    assert_eq!(shares(&config, "pods"), "dev 4, prod 4, staging 4");

    let config = with_amounts(json!({ "dev": { "pods": 1 }, "team-dev": { "pods": 3 } }))
        .set("tenant.namespaces.quota_weights", json!({ "dev": 9, "prod": 2 }));
    assert_eq!(shares(&config, "pods"), "dev 3, prod 6, staging 3");
    assert_eq!(
        shares(&config.set("quota.scope", "namespace"), "pods"),
        "dev 3, prod 12, staging 12"
    );
}

#[test]
fn amounts_above_the_budget_are_refused_with_those_of_namespaces_yet_to_be_made() {
    let refusals = |config: Config| words::list(config.resolved().budget_refusals);
    let two_of_seven = with_amounts(json!({ "dev": { "pods": 7 }, "prod": { "pods": 7 } }));
    assert_eq!(refusals(two_of_seven.set("quota.scope", "namespace")), "");
    assert_contains(&refusals(two_of_seven), "Quota/small: they take 14 of pods, and it has 12.");
    assert_contains(
        &refusals(with_amounts(json!({ "dev": { "secrets": 1 } }))),
        "they name secrets, which it does not cap",
    );

    let previews = with_amounts(json!({}))
        .set("tenant.namespaces.self_service.max", 3)
        .set("tenant.namespaces.quota_amounts.self-service.pods", 2);
    assert_eq!(shares(&previews, "pods"), "dev 2, prod 2, staging 2");
    assert_contains(
        &refusals(previews.set("tenant.namespaces.self_service.max", 7)),
        "take 14 of pods",
    );
}

#[test]
fn a_bad_amount_is_refused_at_its_key() {
    let refusal = |amounts: Value| {
        let namespaces = json!({ "with_tenant_prefix": ["dev"], "quota_amounts": amounts });
        errors::<Tenant>(&json!({ "name": "team", "quota": "small", "namespaces": namespaces }))
    };
    assert_contains(
        &refusal(json!({ "dev": { "pods": "0.5" } })),
        r#"namespaces.quota_amounts["dev"]["pods"]: pods is counted"#,
    );
    assert_contains(
        &refusal(json!({ "prod": { "pods": 1 } })),
        r#"namespaces.quota_amounts: "prod" is none of the tenant's namespaces"#,
    );
}
