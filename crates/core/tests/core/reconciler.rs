//! The objects that run reconcile, and the rights that follow from the features in use.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tenancy_core::install::roles::LEADER_LEASE;
use tenancy_core::model::Spec;
use tenancy_core::object::{Kind, Object};
use tenancy_core::reconciler::{self, Heartbeat, Need, Needs, feature_in};
use tenancy_core::record::{Record, Records};
use tenancy_core::schema::Decoder;
use tenancy_core::source::{Mode, Offline};
use tenancy_core::time::Timestamp;
use tenancy_core::words;

use crate::simulation::{Cluster, Config};

const HEADER: &str = "\
# `tenancy reconcile --watch`, for those who do not use the integration config's `reconcile` block.
# Put in your image, and apply this after the first `terraform apply`, which makes tenancy-system.
# Then, and whenever the features in use change:
#   tenancy rbac --for reconcile --service-account tenancy-system/reconcile | kubectl apply -f -
# Made by `cargo xtask docs`.
";

/// `cargo xtask docs` runs this with `TENANCY_TEST_UPDATE` set, which writes the file anew.
#[test]
fn the_manifest_in_deploy_is_current() {
    let block = Decoder::read(&json!({ "image": "registry.example.org/tenancy" })).unwrap();
    let documents = reconciler::objects(&block, None)
        .into_iter()
        .map(|object| serde_saphyr::to_string(object.body()).unwrap());
    let current = HEADER.to_owned() + &words::join(documents, "---\n");
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/reconcile.yaml");
    if std::env::var_os("TENANCY_TEST_UPDATE").is_some() {
        fs::write(path, current).unwrap();
    } else {
        let text = fs::read_to_string(path).unwrap();
        assert!(text == current, "deploy/reconcile.yaml is stale; run `cargo xtask docs`");
    }
}

/// Each right of the role for features, as `verb resource`.
fn rights(config: &Config) -> Vec<String> {
    let mut records = Records::default();
    config.declarations().for_each(|it| records.insert(it));
    let cluster = Cluster::default();
    let source = cluster.source(&records, Mode::Refresh);
    let needs = Offline::run(Needs::read_for_reconcile(&source)).unwrap().unwrap();
    assert_eq!(source.warnings.take(), []);
    let mut rights = Vec::new();
    for rule in needs.rules_to_reconcile() {
        for resource in rule.resources.iter().flatten() {
            rights.extend(rule.verbs.iter().map(|verb| format!("{verb} {resource}")));
        }
    }
    rights
}

fn with_ttl() -> Config {
    Config::default().set("tenant.namespaces.self_service", json!({ "max": 2, "ttl": "1h" }))
}

fn nightly() -> Value {
    json!({ "sleep": "0 20 * * *", "wake": "0 8 * * *" })
}

#[test]
fn each_feature_brings_its_rights_and_no_other_does() {
    let plain = Config::default();
    assert_eq!(rights(&plain), [""; 0]);
    let prices = json!({ "currency": "EUR", "monthly": { "cpu": "9" } });
    let features = [
        (with_ttl(), "delete namespaces"),
        (plain.set("quota.scope", "pool"), "watch events"),
        (plain.set("tenant.hibernation", nightly()), "delete pods"),
        (plain.set("platform.tenant_roles.default.owner", json!(["boss"])), "bind clusterroles"),
    ];
    for (config, _) in &features {
        let granted = rights(config);
        for (other, right) in &features {
            assert_eq!(
                granted.iter().any(|it| it == right),
                std::ptr::eq(config, other),
                "{right}: {granted:?}"
            );
        }
    }
    assert_eq!(
        rights(&plain.set("platform.prices", prices)),
        ["pods", "persistentvolumeclaims", "services"]
            .map(|it| [format!("list {it}"), format!("watch {it}")])
            .concat()
    );
    let lists_all = |config: Config| {
        rights(&config.set("platform.deletion.only_if_empty", true)).contains(&"list *".into())
    };
    assert_eq!([plain, with_ttl()].map(lists_all), [false, true]);
}

#[test]
fn the_rights_to_a_previews_objects_are_there_before_the_first_preview() {
    let binding =
        ["{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a}, \
                    roleRef: {kind: ClusterRole, name: '${TENANT}-reader'}}"];
    let selector = json!({ "match_labels": { "tenancy.tf/kind": "self-service" } });
    let may_bind = |config: Config| {
        let block = json!([{ "name": "base", "selector": selector }]);
        rights(&config.manifests(&binding).set("tenant.template", block))
            .contains(&"bind clusterroles".into())
    };
    assert_eq!([Config::default(), with_ttl()].map(may_bind), [false, true]);
}

#[test]
fn while_a_template_cannot_be_rendered_the_role_gains_rights_and_loses_none() {
    let resource = |plural: &str| Need::Resource { group: String::new(), plural: plural.into() };
    let role = |needs: &[Need], live| {
        reconciler::features_role(&Needs(needs.iter().cloned().collect()), live)
    };
    let live = role(&[resource("configmaps"), resource("services")], None);
    assert_eq!(role(&[resource("services"), Need::Unknown], Some(&live)), live);
    assert_ne!(role(&[resource("services")], Some(&live)), live);
    let grown = role(&[Need::Previews, Need::Unknown], Some(&live));
    assert_eq!(
        [&grown["rules"][0], &grown["rules"][1]["resources"]],
        [&live["rules"][0], &json!(["namespaces"])]
    );
}

#[test]
fn only_what_depends_on_time_or_use_needs_reconcile() {
    let plain = Config::default();
    let until = |time| {
        let binding =
            json!([{ "name": "a", "cluster_roles": ["view"], "users": ["cy"], "expires": time }]);
        plain.set("tenant.access_control.binding", binding)
    };
    let needs_it = |config: &Config| {
        config.declarations().any(|it| feature_in(&it.record, config.now).is_some())
    };
    assert_eq!([&plain, &until("2001-01-01T00:00:00Z")].map(needs_it), [false; 2]);
    let others = [
        until("2101-01-01T00:00:00Z"),
        with_ttl(),
        plain.set("tenant.hibernation", nightly()),
        plain.set("quota.scope", "pool"),
    ];
    assert_eq!(others.each_ref().map(needs_it), [true; 4]);
}

#[test]
fn a_role_that_a_template_names_after_each_tenant_can_be_bound_in_all() {
    let binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a}, \
                   roleRef: {kind: ClusterRole, name: '${TENANT}-reader'}}";
    let config = Config::default().manifests(&[binding]);
    let mut record = Record::new(config.tenant.record_id());
    record.status = Cluster::with(&config).status;
    assert!(
        Needs::of_tenant(&record)
            .0
            .contains(&Need::Bind(tenancy_core::rbac::RoleRef::cluster_role("team-reader")))
    );
}

#[test]
fn a_single_run_by_hand_does_not_vouch_for_a_leader_of_an_older_release() {
    let time = |text: &str| text.parse::<Timestamp>().unwrap();
    let (then, now) = (time("2027-01-01T00:00:00Z"), time("2027-01-02T00:00:00Z"));
    let mut cluster = Cluster::default();
    let leader = Kind::LEASE.within("tenancy-system", LEADER_LEASE);
    let renewed = json!({ "spec": { "renewTime": now.to_string() } });
    cluster.objects.insert(leader.clone(), Object::from_json(leader, renewed));
    let mut identity = |ran, has_block| {
        cluster.objects.insert(Heartbeat::id(), Heartbeat::lease("ann", &[], ran));
        let records = Records::default();
        let source = cluster.source(&records, Mode::Refresh);
        let last = Offline::run(Heartbeat::read(&source, has_block)).unwrap().unwrap();
        assert_eq!(last.time, now);
        last.identity.map(|(user, _)| user)
    };
    assert_eq!(identity(now, false).as_deref(), Some("ann"));
    assert_eq!([identity(then, false), identity(now, true)], [None, None]);
}
