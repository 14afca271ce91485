//! What an exception lets through, where and until when. The acceptance tests ask the API server the same.

use serde_json::{Value, json};
use tenancy_core::guardrail::{ClusterDefaults, Rules, evaluate};
use tenancy_core::impact;
use tenancy_core::model::Tenant;
use tenancy_core::source::{Mode, Offline};
use tenancy_core::words;

use crate::errors;
use crate::impact::ids;
use crate::simulation::{Cluster, Config, all, assert_contains};
use crate::whole_plan::{renaming, stored, with_a_pod};

const END: &str = "2027-01-29T00:00:00Z";
const BEFORE: &str = "2027-01-28T23:59:59Z";

fn strict() -> Config {
    Config::default().set("platform.image_registries.allowed", ["ghcr.io"])
}

fn block(rule: &str, values: &[&str], expires: &str) -> Value {
    json!({ "name": "report", "rule": rule, "values": values, "expires": expires })
}

fn excepting(images: &[&str], expires: &str) -> Config {
    strict().set("tenant.exception", [block("image-registries", images, expires)])
}

/// What the rules on the live `namespace` say at `time` to a pod with this `spec`.
fn verdict(cluster: &Cluster, namespace: &str, spec: &Value, time: Option<&str>) -> String {
    let rules = Rules::of_namespace(cluster.get(&format!("Namespace/{namespace}")));
    let defaults =
        ClusterDefaults { now: time.map(|it| it.parse().unwrap()), ..Default::default() };
    let pod = json!({ "apiVersion": "v1", "kind": "Pod", "spec": spec });
    let violations = evaluate(&rules.unwrap().unwrap(), &pod, None, &defaults).unwrap();
    words::list(violations.iter().map(|it| &it.message))
}

fn running(image: &str) -> Value {
    json!({ "containers": [{ "image": image }] })
}

fn admits(cluster: &Cluster, image: &str, time: &str) -> bool {
    verdict(cluster, "team-dev", &running(image), Some(time)).is_empty()
}

#[test]
fn it_holds_until_its_end_and_not_if_the_time_is_unknown() {
    let config = excepting(&["quay.io/web"], END);
    let cluster = Cluster::with(&config);
    let at = |time| verdict(&cluster, "team-dev", &running("quay.io/web"), time);
    assert_eq!(at(Some(BEFORE)), "");
    assert_contains(&at(Some(END)), &format!("its exception report ended at {END}"));
    assert_contains(&at(None), "does not allow the image");
    assert_eq!(all(&cluster.plan(&config.at(END))), [""; 0], "its end is no drift");
}

#[test]
fn an_image_covers_its_tags_and_what_is_below_it_and_no_neighbour() {
    let cluster = Cluster::with(&excepting(&["quay.io/acme/report", "old.io"], END));
    for (image, expected) in [
        ("quay.io/acme/report", true),
        ("quay.io/acme/report:1", true),
        ("quay.io/acme/report@sha256:ab", true),
        ("quay.io/acme/report/sidecar:1", true),
        ("old.io/any", true),
        ("quay.io/acme/reporter", false),
        ("quay.io/acme", false),
        ("old.io.evil.org/any", false),
        ("old.io:5000/any", false),
    ] {
        assert_eq!(admits(&cluster, image, BEFORE), expected, "{image}");
    }
}

#[test]
fn it_reaches_the_namespaces_that_it_lists_and_by_default_no_sandbox() {
    let admitting = |namespaces: &[&str]| {
        let mut exception = block("image-registries", &["quay.io"], END);
        exception["namespaces"] = namespaces.into();
        let config = (strict().namespaces(&["dev", "prod"]))
            .set("tenant.namespaces.sandboxes.enabled", true)
            .set("tenant.exception", [exception]);
        let cluster = Cluster::with(&config);
        ["team-dev", "team-prod", "team-ann-sandbox"]
            .map(|it| verdict(&cluster, it, &running("quay.io/web"), Some(BEFORE)).is_empty())
    };
    assert_eq!(admitting(&[]), [true, true, false]);
    assert_eq!(admitting(&["prod"]), [false, true, false]);
    assert_eq!(admitting(&["sandbox"]), [false, false, true]);
}

#[test]
fn a_safe_default_has_exceptions_too() {
    let critical =
        json!({ "containers": [{ "image": "a" }], "priorityClassName": "system-node-critical" });
    for rule in ["system-priority-classes", "priority-classes"] {
        let config = Config::default()
            .set("tenant.exception", [block(rule, &["system-node-critical"], END)]);
        let cluster = Cluster::with(&config);
        assert_eq!(verdict(&cluster, "team-dev", &critical, Some(BEFORE)), "");
        assert_contains(&verdict(&cluster, "team-dev", &critical, Some(END)), "ended at");
    }
}

#[test]
fn a_value_stays_text() {
    let odd = "a,b' || true || '";
    let config = Config::default().set("tenant.exception", [block("policy/house", &[odd], END)]);
    let rules = Rules::of_namespace(Cluster::with(&config).get("Namespace/team-dev"));
    let values: Vec<_> =
        rules.unwrap().unwrap().exceptions.0.into_iter().map(|it| it.value).collect();
    assert_eq!(values, [Some(odd.to_owned())]);
}

#[test]
fn one_that_cannot_work_is_refused_with_the_fix() {
    let images = |values| vec![block("image-registries", values, END)];
    let many: Vec<_> = (0..201).map(|it| format!("r{it}.io")).collect();
    let many: Vec<_> = many.iter().map(String::as_str).collect();
    for (blocks, reason) in [
        (vec![block("image_registries", &["a"], END)], r#"did you mean "image-registries"?"#),
        (vec![block("pod-security", &["a"], END)], "give the namespace a lower level"),
        (vec![block("hosts", &["a.org"], "2027-01-29")], "time zone"),
        (images(&[]), "list the values"),
        (images(&["https://quay.io/acme/*"]), r#"write "quay.io/acme""#),
        (images(&["a.io/*/b"]), "is not one image"),
        (images(&["a.io, b.io"]), "is not one image"),
        (images(&["a.io\nb.io"]), "list each value by itself"),
        (images(&many), "the most is 200"),
        ([images(&["a.io"]), images(&["b.io"])].concat(), "two blocks are named report"),
    ] {
        assert_contains(&errors::<Tenant>(&json!({ "name": "team", "exception": blocks })), reason);
    }
}

#[test]
fn what_is_taken_out_of_one_goes_first_and_no_repair_puts_it_back() {
    let applied = excepting(&["quay.io", "old.io"], END);
    let soon = "2027-01-02T00:00:00Z";
    for (next, expected) in [
        (strict(), [false, false, false]),
        (excepting(&["old.io", "new.io"], END), [false, false, true]),
        (excepting(&["quay.io/web"], END), [true, false, false]),
        (excepting(&["quay.io", "old.io"], soon), [false, false, false]),
        (strict().set("tenant.image_registries.allowed", [""]), [false, false, false]),
        // No pod is refused while a list takes over.
        (strict().set("tenant.image_registries.allowed", ["quay.io"]), [true, true, false]),
    ] {
        let mut cluster = Cluster::with(&applied);
        cluster.withdraw(&cluster.declarations(&applied, &next), next.now);
        cluster.execute(&cluster.repair_below(&applied, &next));
        let admitted =
            ["quay.io/web", "quay.io/db", "old.io/a"].map(|it| admits(&cluster, it, BEFORE));
        assert_eq!(admitted, expected, "{next:?}");
        assert!(!admits(&cluster, "new.io/a", BEFORE), "a withdrawal gives nothing");
    }
}

#[test]
fn a_plan_that_removes_one_names_what_it_strands() {
    let applied = excepting(&["quay.io/web"], END);
    assert_eq!(
        ids(&with_a_pod(&applied), &applied, &strict()),
        ["stranded:Pod/team-dev/web:image-registries"]
    );
}

#[test]
fn a_plan_warns_from_a_week_before_an_end_that_strands_a_workload() {
    let warning = |config: &Config, time: &str| {
        let cluster = with_a_pod(config);
        let records = stored(&cluster, config);
        let source = cluster.source(&records, Mode::Plan);
        let found = impact::endings_of_tenant(&source, &config.tenant, time.parse().unwrap());
        words::list(
            Offline::run(found).unwrap().iter().map(|it| format!("{}: {}", it.id(), it.detail())),
        )
    };
    let used = excepting(&["quay.io/web"], END);
    assert_eq!(warning(&used, "2027-01-21T23:59:59Z"), "");
    assert_eq!(
        warning(&used, "2027-01-22T00:00:00Z"),
        format!(
            "ending:Pod/team-dev/web:image-registries: its exception report to image-registries ends at {END}"
        )
    );
    assert_contains(&warning(&used, END), "ended at");
    assert_eq!(warning(&excepting(&["quay.io/db"], END), BEFORE), "");
    assert_eq!(warning(&used.set("tenant.enforcement", "warn"), BEFORE), "");

    let mut successor = block("image-registries", &["quay.io"], "2028-01-01T00:00:00Z");
    successor["name"] = "next".into();
    let renewed =
        used.set("tenant.exception", [used.tenant_document()["exception"][0].clone(), successor]);
    assert_eq!(warning(&renewed, BEFORE), "");
}

#[test]
fn to_end_one_early_counts_as_taking_access_away() {
    let applied = excepting(&["quay.io/web"], END);
    let summary = |next: &Config| {
        let [record, _] = Cluster::with(&applied).noted_records(&applied, next);
        record.status.withdrawal.map(|it| it.summary)
    };
    assert_eq!(summary(&excepting(&["quay.io"], "2028-01-01T00:00:00Z")), None);
    for next in [strict(), excepting(&["quay.io/web"], BEFORE)] {
        assert_eq!(summary(&next).as_deref(), Some("the exception report"));
    }
}

#[test]
fn a_namespace_that_members_may_yet_have_to_empty_loses_one_too() {
    let applied = excepting(&["quay.io/web"], END);
    let next = (strict().namespaces(&["qa"]))
        .set("tenant.namespaces.purge_removed", true)
        .set("tenant.namespaces.purge_only_if_empty", true);
    let mut cluster = Cluster::with(&applied);
    cluster.withdraw(&cluster.declarations(&applied, &next), next.now);
    assert!(!admits(&cluster, "quay.io/web", BEFORE));
}

#[test]
fn the_plan_of_a_rename_warns_of_an_ending_too() {
    let config = excepting(&["quay.io/web"], END);
    let cluster = with_a_pod(&config);
    let records = stored(&cluster, &config);
    let (plan, source) = (renaming(&config), cluster.source(&records, Mode::Plan));
    let renamed = plan.writes.all().next().unwrap().record.spec().unwrap();
    let source = Offline::run(plan.consents.over(&source, &renamed)).unwrap();
    let found = Offline::run(impact::endings_of_tenant(&source, &renamed, END.parse().unwrap()));
    let ids: Vec<_> = found.unwrap().iter().map(impact::Finding::id).collect();
    assert_eq!(ids, ["ending:Pod/team-dev/web:image-registries"]);
}
