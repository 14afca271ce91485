//! `tenancy discover` on files. An acceptance test applies what it prints for a cluster.

use crate::{assert_ends, tenancy};

const CLUSTER: &str = include_str!("discover.yaml");

#[test]
fn it_writes_what_keeps_each_namespace_as_it_is_and_lists_the_rest() {
    let (status, printed) = tenancy(&[], "discover --by-label team -", CLUSTER);
    assert_eq!(status, 0);
    insta::assert_snapshot!("discover", printed);
}

#[test]
fn an_object_that_cannot_be_placed_is_an_error_and_so_is_finding_nothing() {
    let policy = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}}";
    assert_ends(
        &tenancy(&[], "discover --by-label team -", policy),
        2,
        "<stdin>:1: NetworkPolicy/a: it names no namespace",
    );
    assert_ends(
        &tenancy(&[], "discover --by-annotation team -", CLUSTER),
        2,
        "no namespace that a tenant could adopt has team",
    );
}

fn namespace(name: &str, labels: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: {name}\n  labels: {{{labels}}}\n"
    )
}

#[test]
fn a_variable_that_is_not_filled_in_is_refused_and_a_helm_release_is_named() {
    let discover = |input: &str| tenancy(&[], "discover --by-label team -", input);
    assert_ends(
        &discover(&namespace("a", "team: '${TEAM}'")),
        2,
        r#"<stdin>:6: Namespace/a: "${TEAM}" has a variable"#,
    );
    let binding = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {name: b, namespace: a}\n\
                   subjects: [{kind: Group, name: '${GROUP}'}]";
    assert_ends(&discover(&(namespace("a", "team: a") + binding)), 2, "<stdin>:11: RoleBinding/");
    let release = "  annotations: {note: '${ANY}'}\n---\n\
                   {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web}}";
    assert_ends(
        &discover(&(namespace("a", "team: a") + release)),
        0,
        "NetworkPolicy that comes from HelmRelease/web",
    );
}

#[test]
fn a_teams_name_is_spelt_in_ascii() {
    let input = namespace("a", "") + "  annotations: {team: Équipe Données}";
    assert_ends(&tenancy(&[], "discover --by-annotation team -", &input), 0, r#""equipe-donnees""#);
}

#[test]
fn labels_give_environments_and_workspaces_and_no_file_is_overwritten() {
    let quota = "---\n{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: pay-eu}, spec: {hard: {pods: 9}}}\n";
    let input = [
        namespace("pay-dev", "team: pay, env: Dev, unit: Retail, cost: '007'"),
        namespace("pay-eu", "team: pay, env: prod, unit: Retail, cost: '007'"),
        namespace("pay-us", "team: pay, env: prod, unit: data, cost: '007'"),
        namespace("vault", "team: ops"),
        quota.into(),
    ];
    let folder = tempfile::tempdir().unwrap();
    let arguments = format!(
        "discover --by-label team --environment-label env --workspace-label unit --keep-label cost --out {} -",
        folder.path().display()
    );
    let outcome = tenancy(&[], &arguments, &input.concat());
    assert_ends(
        &outcome,
        0,
        "the settings of pay-us: they differ from the rest of prod, and form the environment prod-2",
    );
    assert_ends(&outcome, 0, "they name the workspaces data, retail, and it gets retail");
    let read =
        |name| format!("# {name}\n{}", std::fs::read_to_string(folder.path().join(name)).unwrap());
    let files = [
        "main.tf",
        "teams/retail/pay.yaml",
        "platform/pay.yaml",
        "teams/ops.yaml",
        "platform/ops.yaml",
    ];
    insta::assert_snapshot!("discover-out", files.map(read).join("\n"));

    std::fs::remove_dir_all(folder.path().join("teams")).unwrap();
    assert_ends(&tenancy(&[], &arguments, &input.concat()), 2, "main.tf, module/main.tf");
    assert!(!folder.path().join("teams").exists());
    let misspelt = "discover --by-label team --environment-label evn -";
    assert_ends(&tenancy(&[], misspelt, &input.concat()), 2, "no namespace has the label evn");
}
