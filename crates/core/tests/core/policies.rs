//! What a policy's arguments may be, and its verdict without a cluster. The acceptance tests compare
//! verdicts with the API server's.

use proptest::prelude::*;
use serde_json::{Value, json};
use tenancy_core::expression::Expression;
use tenancy_core::impact::{self, Effect, PolicyChange, Prospect};
use tenancy_core::model::{Policy, Spec};
use tenancy_core::object::{Kind, Object};
use tenancy_core::policy::{Place, Policies};
use tenancy_core::record::Records;
use tenancy_core::render::declared_namespaces;
use tenancy_core::resolve::InheritedDocuments;
use tenancy_core::source::{Mode, Offline, Warnings};
use tenancy_core::time::Timestamp;

use crate::simulation::assert_contains;
use crate::{errors, errors_unless_stored};

fn document(kind: &str, expression: &str) -> Value {
    json!({ "name": "p", "kinds": [kind], "rule": [{ "expression": expression, "message": "no" }] })
}

fn namespaces() -> Vec<Object> {
    let tenant = json!({
        "name": "team",
        "namespaces": { "with_tenant_prefix": ["dev", "prod"] },
        "environment": [{ "name": "prod", "namespaces": ["prod"] }],
    });
    declared_namespaces(&tenant, &InheritedDocuments::default())
}

fn deployment() -> Object {
    let containers = json!([{ "name": "a", "image": "nginx" }, { "name": "b", "image": "x:1" }]);
    let spec = json!({ "replicas": 2, "paused": null, "template": { "spec": { "containers": containers } } });
    Object::new(Kind::DEPLOYMENT.within("team-prod", "web"), json!({ "spec": spec }))
}

/// `admitted`, `refused`, or why the Deployment is not judged.
fn verdict(document: &Value, environment: Option<&str>, namespace: Option<&str>) -> String {
    let policies = Policies::new(vec![Policy::read(document).unwrap()], namespaces());
    let verdict =
        policies.judge(deployment().body(), Place { tenant: "team", environment, namespace }, &[]);
    let judged = if verdict.violations.is_empty() { "admitted" } else { "refused" };
    verdict.not_judged.first().map_or(judged, |it| &it.cause).to_owned()
}

#[test]
fn a_mistake_is_named_before_anything_is_applied() {
    for (kind, expression, reason) in [
        ("Pod", "1 +", "not valid CEL at line 1, column 4"),
        ("Pod", "", "not valid CEL"),
        ("Pod", "true) || (true", "not valid CEL"),
        ("Pod", "objet.kind == ''", r#"there is no `objet`; did you mean "object"?"#),
        ("Pod", "variables.pods == 1", r#"did you mean "variables.pod"?"#),
        ("Pod", "params.x", "there is no `params`; it can read object,"),
        ("Pod", "'yes'", "must give true or false"),
        ("Pod", "object.spec.hostPID", "read `variables.pod.spec`"),
        ("Service", "has(variables.pod.spec)", "a Service has no pods"),
        ("Pod", "object.?spec.?hostname.hasValue()", "read `variables.pod.spec`"),
        ("Pod", "variables.?pods.hasValue()", r#"did you mean "variables.pod"?"#),
        ("Pods", "true", r#"did you mean "Pod"?"#),
        ("Namespace", "true", "none of Kubernetes' own kinds that live in a namespace"),
        ("*.apps", "true", "is not a kind such as"),
        ("Widget.", "true", "is not a kind such as"),
        ("Pod", &"(".repeat(96), "not valid CEL"),
        ("Pod", &"[".repeat(4000), "more than 96 brackets open at once"),
        ("Pod", &"!".repeat(9000), "split the rule"),
    ] {
        assert_contains(&errors::<Policy>(&document(kind, expression)), reason);
    }
    let mut policy = document("Pod", "true");
    policy["rule"][0]["message"] = "two\nlines".into();
    assert_contains(&errors::<Policy>(&policy), "must be one line");
    let empty = errors::<Policy>(&json!({ "name": "p" }));
    assert_contains(&empty, "list at least one kind");
    assert_contains(&empty, "at least one `rule` block");
}

#[test]
fn what_cannot_be_evaluated_is_not_judged() {
    let deep = format!("{}true{}", "!(".repeat(28), ")".repeat(28));
    for (expression, expected) in [
        (
            "variables.pod.spec.containers.map(c, c.imagePullPolicy) == ['Always', 'IfNotPresent']",
            "admitted",
        ),
        ("variables.pod.metadata.?labels.?a.orValue('none') == 'none'", "admitted"),
        ("object.?spec.template.spec.dnsPolicy.orValue('') == 'ClusterFirst'", "admitted"),
        ("has(object.spec.paused) || has(object.?status.replicas)", "refused"),
        ("dyn(object).spec.replicas < 2", "refused"),
        (
            "variables.tenant + '-prod' == namespaceObject.metadata.name && oldObject == null",
            "admitted",
        ),
        ("quantity('1Gi').isGreaterThan(quantity('1G'))", "admitted"),
        ("size('größe') == 5 && [1].size() == 1", "admitted"),
        (
            "namespaceObject.metadata.annotations['tenancy.tf/namespaces'] == 'team-dev,team-prod'",
            "admitted",
        ),
        ("quantity('1e40').compareTo(quantity('4Gi')) < 0", "an operation in it fails"),
        (&deep, "admitted"),
        (&("1 + ".repeat(1000) + "1 > 0"), "too deeply nested"),
        (
            "object.spec.selector.type == ''",
            r#"it reads "selector", which the object does not have"#,
        ),
        ("object.spec.replicas.count == 1", "an operation in it fails"),
        ("request.dryRun", "`request` cannot be evaluated"),
        ("object.metadata.all(k, v, k != v)", "`all` cannot be evaluated this way"),
        ("object.spec.replicas", "neither true nor false"),
        ("google.protobuf.Duration{seconds: 1} == duration('1s')", "builds an object"),
    ] {
        let verdict = verdict(&document("Deployment", expression), None, Some("team-prod"));
        assert!(verdict.contains(expected), "{expression}: {verdict}");
    }
}

#[test]
fn what_is_too_costly_is_refused_at_a_stated_limit() {
    let nested =
        |list: &str| format!("{}true{}", format!("{list}.all(x, ").repeat(5), ")".repeat(5));
    let doubled =
        |seed: &str, step: &str| format!("[{seed}]{}", format!(".map(x, {step})").repeat(25));
    let pairs = doubled("1", "[x, x]");
    for expression in [
        "size(lists.range(2000000000)) > 0".to_owned(),
        "object.kind == 'Pod' || lists.range(2000000000).all(x, true) || true".to_owned(),
        nested(&format!("{:?}", [0; 100])),
        doubled("'ab'", "x + x") + " == []",
        doubled("[1]", "x + x") + " == []",
        doubled("'aaaa'", "x.replace('a', x)") + " == []",
        format!("{pairs} == {pairs}"),
    ] {
        let errors = errors_unless_stored::<Policy>(&document("Deployment", &expression));
        assert_contains(&errors, "rule[0] takes more than 250000 steps");
    }
    let by_object = nested("(object.kind + ',,,,,,,,,,,,,,,,,,,,').split(',')");
    let policy = document("Deployment", &by_object);
    assert_eq!(errors_unless_stored::<Policy>(&policy), "");
    assert_contains(&verdict(&policy, None, None), "it takes more than 250000 steps");

    // The parser's time would double with each of these pairs.
    let twice = |sign: &str, value| format!("{}{value}{}", sign.repeat(60), ")".repeat(60));
    assert_eq!(verdict(&document("Pod", &twice("! !(", "true")), None, None), "admitted");
    let negated = document("Pod", &(twice("--(", "1") + " == 1"));
    assert_contains(&verdict(&negated, None, None), "too deeply nested");
}

#[test]
fn a_selector_is_judged_only_if_all_possible_namespaces_agree() {
    let mut policy = document("Pod", "false");
    policy["selector"] = json!({ "match_labels": { "tenancy.tf/environment": "prod" } });
    assert_eq!(verdict(&policy, None, Some("team-prod")), "refused");
    assert_eq!(verdict(&policy, Some("prod"), None), "refused");
    assert_eq!(verdict(&policy, None, Some("team-dev")), "admitted");
    for namespace in [None, Some("team-preview")] {
        assert_contains(
            &verdict(&policy, None, namespace),
            "labels of the namespace are not known",
        );
    }
    policy["selector"] = json!({ "match_labels": { "tenancy.tf/tenant": "team" } });
    assert_eq!(verdict(&policy, None, None), "refused");
}

#[test]
fn a_plan_judges_the_next_pod_and_says_what_it_cannot_tell() {
    let effects = |expression| {
        let objects =
            namespaces().into_iter().chain([deployment()]).map(|it| (it.id.clone(), it)).collect();
        let records = &Records::default();
        let source =
            Offline { records, objects: &objects, mode: Mode::Plan, warnings: Warnings::default() };
        let mut prospect = Prospect::default();
        prospect.under_new_rules.insert("team-prod".into());
        let after = vec![Policy::read(&document("Pod", expression)).unwrap()];
        let policies = PolicyChange { before: Vec::new(), after };
        let findings = Offline::run(impact::judge(&source, &prospect, &policies, Timestamp::now()))
            .unwrap()
            .findings;
        findings.into_iter().map(|finding| finding.effect).collect::<Vec<_>>()
    };
    assert_eq!(effects("object.kind != 'Pod'"), [Effect::Stranded]);
    let only_empty_dirs = "variables.pod.spec.?volumes.orValue([]).all(v, has(v.emptyDir))";
    assert_eq!(effects(only_empty_dirs), [Effect::Stranded]);
    assert_eq!(effects("request.dryRun"), [Effect::Unknown]);
    assert_eq!(effects("object.kind == 'Pod'"), []);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, ..crate::seeded() })]

    #[test]
    fn no_expression_makes_the_evaluator_panic(
        value in prop::sample::select(&["object", "object.spec.replicas", "'é'", "[]", "{}", "-1", "null"][..]),
        steps in prop::collection::vec(prop::sample::select(&[
            ".a", ".?a", "[0]", "[?'a']", ".size()", ".orValue()", ".substring(1, 0)", ".charAt(9)",
            ".all(x, x)", ".map(x, x)", ".matches('(')", ".split('')", ".min()", ".or(1)", ".format([])",
            ".slice(2, 1)", ".replace('', '', -2)", ".indexOf('', 7)", " / 0", " in {}", ")", ".", "{", " ? 1",
        ][..]), 0..3),
    ) {
        let source = format!("{value}{} == 1", steps.concat());
        if source.parse::<Expression>().is_ok() {
            prop_assert!(!verdict(&document("Deployment", &source), None, None).is_empty());
        }
    }
}
