//! `tenancy convert`. The acceptance tests apply what it prints.

use crate::{assert_ends, tenancy};

/// An object of MTO named `a`, whose `rest` starts on line 4.
fn object(kind: &str, rest: &str) -> String {
    format!(
        "apiVersion: tenantoperator.stakater.com/v1\nkind: {kind}\nmetadata: {{name: a}}\n{rest}\n"
    )
}

/// Runs `convert` on `input`, and asserts its `status` and that it prints all of `phrases`. Runs of
/// white space in the output count as one space.
#[track_caller]
pub fn converts(input: &str, status: i32, phrases: &[&str]) -> String {
    let (code, text) = tenancy(&[], "convert", input);
    let outcome = (code, text.split_whitespace().collect::<Vec<_>>().join(" "));
    for phrase in phrases {
        assert_ends(&outcome, status, phrase);
    }
    outcome.1
}

#[test]
fn the_three_versions_of_a_tenant_give_the_same() {
    let common = "quota: q\n  desc: 007";
    let specs = [
        "accessControl: {owners: {users: [jo]}}\n  \
         namespaces: {withTenantPrefix: [dev], onDeletePurgeNamespaces: true, sandboxes: {enabled: true}, metadata: {common: {labels: {a: no}}}}",
        "owners: {users: [jo]}\n  namespaces: {withTenantPrefix: [dev]}\n  \
         onDelete: {cleanNamespaces: yes}\n  sandboxConfig: {enabled: true}\n  \
         commonMetadata: {labels: {a: 'no'}}",
        "owners: {users: [jo]}\n  namespaces: [dev]\n  onDelete: {cleanNamespaces: True}\n  \
         sandbox: true\n  commonMetadata: {labels: {a: no}}",
    ];
    let expected = r#"resource "tenancy_tenant" "a" { name = "a" quota = "q" description = "007" access_control { owners { users = ["jo"] } } namespaces { with_tenant_prefix = ["dev"] on_delete_purge_namespaces = true sandboxes { enabled = true } metadata { common { labels = { a = "no" } } } } }"#;
    for spec in specs {
        let text = converts(
            &object("Tenant", &format!("spec:\n  {common}\n  {spec}")),
            0,
            &[expected, "tenancy_quota q is not in the input"],
        );
        assert!(!text.contains("no counterpart"), "{text}");
    }
}

#[test]
fn nothing_is_dropped_silently() {
    let spec = "spec:
  quota: q
  argocd: {sourceRepos: [x], appProject: {a: b}}
  accessControl: {owners: {users: [new], robots: [r]}}
  owners: {users: [old]}
  templateInstances:
  - spec: {template: t, parameters: [{name: A, valueFrom: {fieldRef: x}}]}
    selector: {matchLabels: {by-hand: x}}
  specificMetadata: [{namespaces: [dev], labels: {stakater.com/kind: prod}, colour: red}]
  namespaces: [dev]
status: {phase: x}";
    let text = converts(
        &[
            object("Tenant", spec),
            object("Extensions", ""),
            "apiVersion: v1\nkind: ConfigMap".into(),
        ]
        .join("---\n"),
        0,
        &[
            "<stdin>:6: Tenant/a: spec.argocd.appProject: this has no counterpart",
            "<stdin>:7: Tenant/a: spec.accessControl.owners.robots: this has no",
            "<stdin>:8: Tenant/a: spec.owners: this has no",
            "spec.templateInstances[0].spec.parameters[0].valueFrom: this has no",
            "spec.specificMetadata[0].colour: this has no",
            "it selects by by-hand, which nothing here gives to a namespace",
            "it sets stakater.com/kind itself",
            "sync = false",
            r#"the kind "Extensions" of"#,
            "passed over 1 object",
            "Network isolation between tenants is on by default",
            "Pod Security `baseline` is enforced by default",
        ],
    );
    assert_eq!(text.matches("this has no counterpart").count(), 5, "{text}");
}

#[test]
fn the_older_forms_of_the_config() {
    let openshift = "spec:
  tenantRoles: {default: {viewer: {clusterRoles: []}}}
  openshift:
    project: {labels: {a: b}}
    sandbox: {labels: {stakater.com/kind: sandbox}}
    privilegedNamespaces: [^kube-]
    privilegedServiceAccounts: ['system:serviceaccount:ci:deploy', 'system:serviceaccount:argo']
    clusterAdminGroups: [admins]";
    converts(
        &object("IntegrationConfig", openshift),
        0,
        &[
            "default { viewer = [] }",
            r#"namespaces { labels = { a = "b" } } sandboxes { labels = { "stakater.com/kind" = "sandbox" } }"#,
            r#"privileged { namespaces = ["^kube-"] groups = ["admins"] service_accounts = ["ci/deploy", "^system:serviceaccount:argo"] }"#,
            "which is narrower",
        ],
    );
    let overview = "spec:
  quota: {validRange: {startRange: 0, endRange: 10Gi}}
  namespaceAccessPolicy: {deny: {privilegedNamespaces: {groups: ['system:masters'], namespaces: [^mto-]}}}";
    converts(
        &object("IntegrationConfig", overview),
        0,
        &[
            r#"reserved_namespaces = ["^mto-"] namespace_access_policy { deny { groups = ["system:masters"] } } quota_valid_range { start = "0" end = "10Gi" }"#,
            "whoever applies must not be among these",
        ],
    );
}

#[test]
fn every_source_of_a_template() {
    let template = "resources:
  gotemplate: 'a: {{ .A }} stakater.com/tenant'
  manifests: [{apiVersion: v1, kind: Secret, metadata: {name: s}}]
  resourceMappings: {configMaps: [{name: ca, namespace: certs}]}
  helm:
    releaseName: cache
    chart: {repository: {name: redis, repoUrl: 'oci://example.org/charts/', version: 1.10.0, password: {key: hunter2}}}
    values: 'a: {b: 1}'
    setValues: [{name: a.c, value: '2'}, {name: d, value: 'true', forceString: true}, {name: 'e[0]', value: x}]";
    let text = converts(
        &object("Template", template),
        0,
        &[
            "sensitive_manifests = [<<-EOT apiVersion: v1 kind: Secret",
            r#"helm { chart = "oci://example.org/charts/redis" version = "1.10.0" release_name = "cache" values = <<-EOT a: b: 1 c: 2 d: "true" EOT }"#,
            r#"copy { kind = "ConfigMap" namespace = "certs" name = "ca" }"#,
            "it copies from certs, which has to be listed",
            "resources.gotemplate: it has stakater.com/tenant",
            "resources.helm.chart.repository.password: this has no counterpart",
            "resources.helm.setValues[2]: this has no counterpart",
        ],
    );
    assert!(!text.contains("hunter2"), "{text}");
    let instance = object(
        "TemplateGroupInstance",
        "spec: {template: a, selector: {matchLabels: {stakater.com/kind: dev}, matchExpressions: {}}}",
    );
    converts(
        &[object("Template", ""), instance].join("---\n"),
        0,
        &[
            r#"template = tenancy_template.a.name sync = false selector { match_labels = { "tenancy.tf/kind" = "dev" } }"#,
        ],
    );
}

#[test]
fn invalid_hcl_is_printed_and_exits_with_1() {
    let quota = object(
        "Quota",
        "spec:\n  resourcequota:\n    hard:\n      pods: 5\n      limits.memory: 16GB",
    );
    converts(
        &quota,
        1,
        &[r#"scope = "pool""#, r#"error: <stdin>:8: Quota/a: hard["limits.memory"]"#],
    );
    converts(
        &object("Tenant", "spec:\n  quota: q\n  owners: jo"),
        1,
        &["<stdin>:6: Tenant/a: access_control.owners: expected a block"],
    );
    converts(
        &[object("Quota", ""), object("TENANT", "")].join("---\n"),
        1,
        &[r#"no kind "TENANT"; did you mean "Tenant"?"#],
    );
    converts(&object("Tenant", "spec: [1]"), 1, &["spec: expected a map of fields"]);
}

#[test]
fn a_typo_that_would_widen_a_rule_or_lose_an_object_is_an_error() {
    let tenant = |more: &str| object("Tenant", &format!("spec: {{quota: q, {more}}}"));
    let config = |privileged: &str| {
        object(
            "IntegrationConfig",
            &format!("spec: {{accessControl: {{privileged: {privileged}}}}}"),
        )
    };
    let listing = tenant("namespaces: [b-c]");
    for (input, error) in [
        (
            tenant("storageClasses: {alowed: [a]}"),
            r#"alowed: no such field; did you mean "allowed""#,
        ),
        (tenant("serviceAcounts: {denied: [a]}"), r#"did you mean "serviceAccounts"?"#),
        (object("Quota", "spec: {resourceQuota: {hard: {pods: 1}}}"), r#"mean "resourcequota"?"#),
        (
            object("TemplateGroupInstance", "spec: {template: t, selector: {matchLabel: {a: b}}}"),
            r#"did you mean "matchLabels"?"#,
        ),
        (listing.replace("stakater", "stackater"), "there is no group"),
        (
            listing.replace("stakater", "stackater").replace("Tenant", "Tennant"),
            "did you mean Tenant of tenantoperator.stakater.com?",
        ),
        ("kind: Tenant\n".into(), "it has no apiVersion"),
        (config("{serviceAccounts: [argocd]}"), "write it as namespace/name"),
        (
            format!("{listing}---\n{}", config("{namespaces: [b-c]}")),
            "reserves its namespace a-b-c",
        ),
        (
            format!("{listing}---\n{}", tenant("namespaces: [c]").replace("name: a", "name: a-b")),
            "the tenants a and a-b both have the namespace a-b-c",
        ),
    ] {
        converts(&format!("{input}---\n{}", object("Template", "")), 1, &[error]);
    }
    let namespace = "apiVersion: v1\nkind: Namespace\nmetadata: {labels: {stakater.com/tenant: a}}";
    converts(
        &format!("{}---\n{namespace}", config("{groups: ['ops.*']}")),
        0,
        &["this stays a plain name", "its label gives it to tenant a"],
    );
}

#[test]
fn input_that_cannot_be_used_prints_no_hcl() {
    let [first, different] =
        ["q", "r"].map(|quota| object("Tenant", &format!("spec: {{quota: {quota}}}")));
    for (second, error) in [
        (&*different, "b.yaml:1: Tenant/a differs from the one of that name at ./a.yaml:1"),
        ("a: [", "b.yaml:1: this is not YAML"),
    ] {
        let outcome = tenancy(&[("a.yaml", &first), ("b.yaml", second)], "convert .", "");
        assert_ends(&outcome, 2, error);
        assert!(!outcome.1.contains("resource \""), "{outcome:?}");
    }
    let twice = tenancy(&[("a.yaml", &first), ("b.yaml", &first)], "convert .", "");
    assert_eq!((twice.0, twice.1.matches("resource \"").count()), (0, 1));
    converts("", 2, &["the input has nothing of"]);
}

#[test]
fn the_second_template_operator_is_no_typo() {
    let template = "apiVersion: templates.v2.stakater.com/v2alpha1\nkind: Template";
    converts(
        &format!("{}---\n{template}", object("Quota", "")),
        0,
        &[r#"the kind "Template" of "templates.v2.stakater.com/v2alpha1" has no counterpart"#],
    );
}

#[test]
fn only_a_secret_of_the_core_group_is_sensitive() {
    let manifest = "{apiVersion: vault.example.org/v1, kind: Secret, metadata: {name: s}}";
    let template = object("Template", &format!("resources: {{manifests: [{manifest}]}}"));
    let text = converts(&template, 0, &[" manifests = [<<-EOT apiVersion: vault.example.org/v1"]);
    assert!(!text.contains("sensitive_manifests"), "{text}");
}

#[test]
fn a_supervisor_puts_a_tenant_or_some_of_its_namespaces_to_sleep() {
    let schedule = r#"hibernation { sleep = "0 20 * * *" wake = "0 8 * * *" }"#;
    let input = |picks: &str| {
        let tenant =
            object("Tenant", "spec: {quota: q, namespaces: {withTenantPrefix: [dev, prod]}}");
        format!(
            "{tenant}---\napiVersion: hibernation.stakater.com/v1beta1\nkind: ClusterResourceSupervisor\n\
             metadata: {{name: nights}}\n\
             spec: {{schedule: {{sleepSchedule: 0 20 * * *, wakeSchedule: 0 8 * * *}}, {picks}}}"
        )
    };
    let in_dev = format!(r#"environment {{ name = "nights" namespaces = ["a-dev"] {schedule} }}"#);
    converts(
        &input("namespaces: {labelSelector: {matchLabels: {stakater.com/kind: dev}}}"),
        0,
        &[&in_dev],
    );
    converts(
        &input("namespaces: {names: [a-dev, x]}"),
        0,
        &[&in_dev, "no tenant of the input lists x"],
    );
    for picks in [
        "argocd: {appProjects: [a], namespace: gitops}",
        "namespaces: {labelSelector: {matchLabels: {stakater.com/current-tenant: a}, matchExpressions: {}}}",
    ] {
        let text = converts(&input(picks), 0, &[schedule]);
        assert!(!text.contains("environment {") && !text.contains("counterpart"), "{text}");
    }
}
