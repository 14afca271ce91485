//! From a running cluster to an empty plan, and on through changes whose impact the plans must name.
//!
//! `TENANCY_TEST_NAMESPACES` sets the size of the cluster, and `TENANCY_TEST_SEED` the random seed.

mod cluster;
mod diff;

use std::collections::BTreeSet;

use acceptance::{Program, Root, Scene, User, eventually, setting, slow};
use rand::RngExt;
use serde_json::{Value, json};

use self::cluster::Generated;
use crate::fixtures::admin_binding;
use crate::guardrails::dice::Dice;
use crate::network::items;
use crate::platform::team_schema;

#[test]
fn discover_changes_nothing_and_plans_name_exactly_what_they_strand() {
    let scene = &Scene::alone(Program::Tofu);
    let dice = &mut Dice::seeded(setting("SEED", 1));
    let cluster = Generated::new(&scene.kube, setting("NAMESPACES", 15), dice);
    eventually("the workloads had their pods", || cluster.has_all_pods());
    let is_as_it_was = snapshot(&cluster);

    let root = scene.root();
    let hcl =
        scene.tenancy(&root, User::Planner, "discover --by-label team").exits(0).stdout.clone();
    assert!(hcl.contains("environment {") && hcl.contains("allow_from"), "{hcl}");
    root.write(&hcl).run("fmt -check -diff main.tf").exits(0);
    root.provider("refuse_disruption = true").apply();
    is_as_it_was();

    let status: Value =
        scene.tenancy(&root, User::Planner, "status -o json").stdout.parse().unwrap();
    let superseded: Vec<_> = items(&status["superseded"]).filter_map(Value::as_str).collect();
    let kinds: BTreeSet<_> = superseded.iter().filter_map(|id| id.split('/').next()).collect();
    assert!(
        kinds.iter().eq(&["LimitRange", "NetworkPolicy", "ResourceQuota", "RoleBinding"]),
        "{kinds:?}"
    );
    for id in superseded {
        scene.kube.delete(id);
    }
    is_as_it_was();

    strict_status_fails_for_an_outsider_who_is_not_accepted(scene, &root);
    plans_name_what_they_strand(scene, &root, &cluster, &hcl, dice);
}

fn discover_writes_team_files_that_change_nothing(scene: &Scene) {
    let cluster = Generated::new(
        &scene.kube,
        setting("NAMESPACES", 10),
        &mut Dice::seeded(setting("SEED", 2)),
    );
    eventually("the workloads had their pods", || cluster.has_all_pods());
    let is_as_it_was = snapshot(&cluster);

    let root = scene.root();
    root.file("versions.tf", "");
    let discover = "discover --by-label team --environment-label env --workspace-label unit --keep-label team --out .";
    scene.tenancy(&root, User::Planner, discover).exits(0);
    let files = walkdir::WalkDir::new(root.path().join("teams")).into_iter().flatten();
    let files: Vec<_> =
        files.filter(|it| it.file_type().is_file()).map(walkdir::DirEntry::into_path).collect();
    assert_eq!(files.len(), cluster.namespaces.len() / 5);
    assert_eq!(
        team_schema::invalid(&root.path().join("team.schema.json"), &files),
        BTreeSet::new()
    );
    root.run("fmt -check -diff main.tf standards.tf module").exits(0);
    root.run("get").exits(0);
    root.file("strict_override.tf", "provider \"tenancy\" { refuse_disruption = true }");
    root.apply();
    is_as_it_was();
    let labels = scene.kube.labels("Namespace/team1-n5");
    assert_eq!(labels["tenancy.tf/workspace"], "unit1");
    assert!(
        labels["tenancy.tf/environment"].as_str().is_some_and(|it| it.starts_with("prod")),
        "{labels}"
    );

    root.file(
        "teams/unit0/new.yaml",
        "access_control:\n  owners: { users: [jo] }\nnamespaces:\n  with_tenant_prefix: [dev]\n",
    );
    root.apply().says("1 added, 0 changed");
    assert!(scene.kube.as_user("jo", &[]).can("create", "Pod/new-dev/"));
}

/// Returns a check that the rights, the connections and the workloads of `cluster` are still as they are now.
fn snapshot<'a>(cluster: &'a Generated<'_>) -> impl Fn() + 'a {
    let (rights, connections) = (cluster.rights(), cluster.connections());
    move || {
        assert_eq!(cluster.stranded(), BTreeSet::new());
        assert_eq!(&cluster.connections() ^ &connections, BTreeSet::new());
        let now = cluster.rights();
        assert_eq!(
            rights.iter().find(|(who, rules)| now[*who] != **rules).map(|(who, _)| who),
            None
        );
    }
}

fn strict_status_fails_for_an_outsider_who_is_not_accepted(scene: &Scene, root: &Root<'_>) {
    let status = |more: &str| scene.tenancy(root, User::Planner, &format!("status -o json{more}"));
    let accepting_all = || {
        let status: Value = status("").stdout.parse().unwrap();
        let foreign = items(&status["tenants"]).flat_map(|it| items(&it["foreign"]));
        foreign
            .fold(" --strict".to_owned(), |all, it| all + " --accept " + it["id"].as_str().unwrap())
    };
    let before = accepting_all();
    status(&before).exits(0);
    let namespace = &scene.kube.names("Namespace", "tenancy.tf/kind")[0];
    let guest = format!("RoleBinding/{namespace}/guest");
    scene.kube.create(&guest, admin_binding("User", "eve"));
    status(&before).exits(1).says(&guest);
    status(&accepting_all()).exits(0);
    scene.kube.delete(&guest);
}

fn plans_name_what_they_strand(
    scene: &Scene,
    root: &Root<'_>,
    cluster: &Generated<'_>,
    hcl: &str,
    dice: &mut Dice,
) {
    let mut for_some = |type_name: &str, chance, arguments: Value| -> Value {
        let head = format!("resource \"{type_name}\" \"");
        let names = hcl.lines().filter_map(|line| line.strip_prefix(&head)?.split('"').next());
        let chosen =
            names.enumerate().filter(|(index, _)| *index == 0 || dice.0.random_bool(chance));
        json!({ type_name: chosen.map(|(_, name)| (name, arguments.clone())).collect::<Value>() })
    };
    let low_default = json!({ "limit": [{ "type": "Container", "default": { "cpu": "500m" } }] });
    let overrides = [
        for_some("tenancy_quota", 0.5, low_default),
        for_some("tenancy_tenant", 0.3, json!({ "image_registries": { "allowed": ["ghcr.io"] } })),
        for_some("tenancy_quota", 0.2, json!({ "hard": { "pods": 1 } })),
    ];
    let policy = r#"resource "tenancy_policy" "pull" {
  name  = "pull"
  kinds = ["Pod"]
  rule {
    expression = "variables.pod.spec.containers.all(c, c.imagePullPolicy == 'Always')"
    message    = "pull always"
  }
}"#;
    let level = "resource \"tenancy_integration_config\" \"this\" {\npod_security { enforce = \"baseline\" }\n}";
    let mut changes = vec![("config.tf".to_owned(), level.to_owned())];
    let as_file = |(number, it)| {
        (format!("c{number}_override.tf.json"), json!({ "resource": it }).to_string())
    };
    changes.extend(overrides.iter().enumerate().map(as_file));
    changes.push(("policy.tf".into(), policy.into()));

    let mut stranded = BTreeSet::new();
    for (round, (file, text)) in changes.iter().enumerate() {
        root.file(file, text);
        if round == 0 {
            root.plan().fails_with(&["would strand workloads", "sets `refuse_disruption`"]);
            root.provider("");
        }
        let plan = root.run("plan -out plan.bin").exits(0).text();
        let words: BTreeSet<_> =
            plan.split_whitespace().map(|it| it.trim_end_matches([':', ','])).collect();
        let named: BTreeSet<_> =
            cluster.workloads().filter(|id| words.contains(id.as_str())).cloned().collect();
        println!("{file} strands {} workloads", named.len());
        assert!(!named.is_subset(&stranded), "{file}: {plan}");

        root.file("plan.json", &root.run("show -json plan.bin").stdout);
        let diff: Value = scene
            .tenancy(root, User::Planner, "diff --plan plan.json -o json")
            .exits(0)
            .stdout
            .parse()
            .unwrap();
        let findings = items(&diff["resources"]).flat_map(|it| items(&it["impact"]));
        let in_diff = findings
            .filter(|it| it["effect"] == "stranded")
            .filter_map(|it| it["subject"].as_str());
        assert_eq!(in_diff.map(String::from).collect::<BTreeSet<_>>(), named);

        root.try_apply().exits(0);
        stranded.extend(named);
        let what =
            format!("{file} stranded just these: {:?} differ", &cluster.stranded() ^ &stranded);
        eventually(&what, || cluster.stranded() == stranded);
    }
}

slow!(; alone: discover_writes_team_files_that_change_nothing);
