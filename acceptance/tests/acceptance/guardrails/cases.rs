//! Edge cases of each guardrail. Each object goes to both the API server and the evaluator, which
//! must agree.

use acceptance::{Kube, Scene, eventually, on_one_cli, slow};
use serde_json::{Value, json};

use super::fixture::{Fixture, merge};
use super::{WORKLOADS, agrees, annotated, backend, claim, define_routes, predict, workload};
use crate::fixtures::{DEV, owner, pod, tenant};

const STORAGE_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";
const INGRESS_ANNOTATION: &str = "kubernetes.io/ingress.class";

fn a_registry_or_a_path_matches_whole_segments(scene: &Scene) {
    let fixture = Fixture::new(scene, "");
    let digest = format!("ghcr.io/a@sha256:{}", "0".repeat(64));
    for (registry, admitted, denied) in [
        (
            "ghcr.io",
            vec!["ghcr.io/a_b/c", &digest],
            vec!["ghcr.io.example.org/a", "ghcr.io:5000/a", "localhost/a", "org/a", "nginx:1"],
        ),
        (
            "",
            vec!["nginx", "nginx:1.27", "org/a"],
            vec!["docker.io/library/nginx", "localhost:5000/a", "Host/a"],
        ),
        (
            "ghcr.io/a",
            vec!["ghcr.io/a", "ghcr.io/a:1", "ghcr.io/a/b/c:1", &digest],
            vec!["ghcr.io/ab", "ghcr.io/a-b/c", "ghcr.io/b/a", "quay.io/ghcr.io/a"],
        ),
        ("docker.io", vec!["docker.io/library/nginx"], vec!["nginx"]),
    ] {
        fixture.change(&format!("image_registries {{ allowed = [{registry:?}] }}"));
        for image in admitted {
            fixture.admits("Pod", &pod(image));
        }
        for image in denied {
            let reason = format!(
                "tenant TEAM does not allow the image {image:?}; allowed registries: {registry:?}"
            );
            fixture.denies("Pod", &pod(image), &reason);
        }
    }
    fixture.denies("Pod", &pod("nginx"), r#"to allow images that name no registry, list """#);
    fixture.denies(
        "Pod",
        &pod(&format!("a\n'\"{}", "é".repeat(9000))),
        "does not allow the image \"a '\"é",
    );
    assert_eq!(
        fixture.verdict("Pod/default/x", &pod("nginx"), false),
        None,
        "no tenant has that namespace"
    );
}

fn a_forbidden_image_has_nowhere_to_hide(scene: &Scene) {
    let fixture = Fixture::new(scene, r#"image_registries { allowed = ["ghcr.io"] }"#);
    let bad = json!([{ "name": "bad", "image": "nginx" }]);
    let reason = r#"the image "nginx""#;
    for kind in WORKLOADS {
        fixture.admits(kind, &workload(kind, json!({})));
        fixture.denies(kind, &workload(kind, json!({ "containers": bad })), reason);
        fixture.denies(kind, &workload(kind, json!({ "initContainers": bad })), reason);
    }
    if !acceptance::Program::ApiServer.version().starts_with("1.30.") {
        let volumes = json!({ "volumes": [{ "name": "v", "image": { "reference": "nginx" } }] });
        fixture.denies("Deployment", &workload("Deployment", volumes), reason);
    }

    let id = "Pod/TEAM-dev/running";
    let stored = scene.kube.create(id, pod("ghcr.io/app"));
    let mut containers = stored["spec"]["containers"].clone();
    containers[0]["image"] = "nginx".into();
    fixture.denies_patch(id, &json!({ "spec": { "containers": containers } }), reason);

    let debug = json!({ "spec": { "ephemeralContainers": bad } });
    let reply = scene.kube.send("PATCH", id, "/ephemeralcontainers", &debug);
    let mut debugged = stored.clone();
    merge(&mut debugged, &debug);
    let predicted =
        predict(&scene.kube.get("Namespace/TEAM-dev"), &debugged, Some(&stored), &fixture.defaults);
    assert!(reply.message().contains(reason) && agrees(&reply, &predicted), "{reply:?}");
}

fn a_tighter_rule_judges_only_what_changes(scene: &Scene) {
    let fixture = Fixture::new(scene, "");
    let id = "Deployment/TEAM-dev/old";
    let mut old = workload("Deployment", pod("nginx")["spec"].take());
    old["metadata"]["finalizers"] = json!(["example.org/hold"]);
    scene.kube.create(id, old);

    let tighter = tenant(DEV, r#"image_registries { allowed = ["ghcr.io"] }"#);
    fixture.root.write(&tighter).plan().warns(&[
        "Tenant TEAM",
        "would strand workloads",
        id,
        r#"the image "nginx""#,
    ]);
    fixture.root.apply();
    assert_eq!(fixture.verdict(id, &json!({ "spec": { "replicas": 2 } }), true), None);
    fixture.denies_patch(
        id,
        &json!({ "spec": { "template": pod("redis") } }),
        r#"the image "redis""#,
    );
    assert!(owner(scene).send("DELETE", id, "", &Value::Null).is_ok());
    owner(scene).patch(id, json!({ "metadata": { "finalizers": null } }));
    eventually("the workload was gone", || scene.kube.find(id).is_none());
}

fn a_storage_class_counts_however_it_is_asked_for(scene: &Scene) {
    let mut fixture = Fixture::new(scene, r#"storage_classes { allowed = ["fast"] }"#);
    let kind = "PersistentVolumeClaim";
    let slow = r#"the storage class "slow"; allowed: "fast""#;
    let of_class = |class: &str| claim(json!({ "storageClassName": class }));
    fixture.admits(kind, &of_class("fast"));
    fixture.admits(kind, &claim(json!({})));
    fixture.denies(kind, &of_class("slow"), slow);
    fixture.denies(kind, &annotated(claim(json!({})), STORAGE_ANNOTATION, "slow"), slow);
    fixture.denies(kind, &of_class(""), r#"the storage class """#);
    fixture.denies(kind, &claim(json!({ "volumeName": "some" })), r#"the storage class """#);

    let mut stateful = workload("StatefulSet", json!({}));
    stateful["spec"]["volumeClaimTemplates"] =
        json!([{ "metadata": { "name": "data" }, "spec": of_class("slow")["spec"] }]);
    fixture.denies("StatefulSet", &stateful, slow);
    let ephemeral = json!({
        "volumes": [{ "name": "v", "ephemeral": { "volumeClaimTemplate": of_class("slow") } }],
    });
    fixture.denies("Pod", &workload("Pod", ephemeral), slow);

    let waiting = "PersistentVolumeClaim/TEAM-dev/waiting";
    scene.kube.create(waiting, claim(json!({})));
    fixture.denies_patch(waiting, &json!({ "spec": { "storageClassName": "slow" } }), slow);

    let default = annotated(
        json!({ "provisioner": "example.org/x" }),
        "storageclass.kubernetes.io/is-default-class",
        "true",
    );
    scene.kube.create("StorageClass/slow", default);
    eventually("the default was filled in", || {
        !scene.kube.dry_run(&format!("{kind}/TEAM-dev/x"), &claim(json!({}))).is_ok()
    });
    fixture.defaults.storage_class = Some("slow".into());
    fixture.denies(kind, &claim(json!({})), slow);
    assert_eq!(
        scene.kube.get(waiting)["spec"]["storageClassName"],
        Value::Null,
        "no controller is exempt"
    );
}

fn default_classes_reach_pods_and_ingresses_but_not_templates(scene: &Scene) {
    let rules =
        "pod_priority_classes { allowed = [\"high\"] }\ningress_classes { allowed = [\"nginx\"] }";
    let mut fixture = Fixture::new(scene, rules);
    scene.kube.create("PriorityClass/high", json!({ "value": 10 }));
    let with = |class: &str| workload("Pod", json!({ "priorityClassName": class }));
    eventually("the class was known", || {
        scene.kube.dry_run("Pod/TEAM-dev/x", &with("high")).is_ok()
    });
    fixture.admits("Pod", &with("high"));
    fixture.denies("Pod", &pod("nginx"), r#"the priority class ""; allowed: "high""#);
    fixture.denies(
        "Pod",
        &with("system-node-critical"),
        r#"the priority class "system-node-critical""#,
    );

    let classless = json!({ "spec": { "defaultBackend": backend() } });
    let by_field = json!({ "spec": { "defaultBackend": backend(), "ingressClassName": "nginx" } });
    fixture.admits("Ingress", &by_field);
    fixture.admits("Ingress", &annotated(classless.clone(), INGRESS_ANNOTATION, "nginx"));
    fixture.denies("Ingress", &classless, r#"the ingress class """#);
    // Add the annotation in an update: Kubernetes itself refuses it next to the field on create.
    scene.kube.create("Ingress/TEAM-dev/good", by_field);
    fixture.denies_patch(
        "Ingress/TEAM-dev/good",
        &annotated(json!({}), INGRESS_ANNOTATION, "other"),
        r#"class "other""#,
    );

    scene.kube.patch("PriorityClass/high", json!({ "globalDefault": true }));
    let default = json!({ "spec": { "controller": "example.org/x" } });
    scene.kube.create(
        "IngressClass/nginx",
        annotated(default, "ingressclass.kubernetes.io/is-default-class", "true"),
    );
    eventually("the defaults were filled in", || {
        scene.kube.dry_run("Ingress/TEAM-dev/x", &classless).is_ok()
            && scene.kube.dry_run("Pod/TEAM-dev/x", &pod("a")).is_ok()
    });
    fixture.defaults.priority_class = Some("high".into());
    fixture.defaults.ingress_class = Some("nginx".into());
    fixture.admits("Pod", &pod("nginx"));
    fixture.admits("Ingress", &classless);
    fixture.denies("Deployment", &workload("Deployment", json!({})), r#"the priority class """#);

    fixture.root.file("pod.yaml", &Kube::object("Pod/TEAM-dev/x", pod("nginx")).to_string());
    scene.tenancy(&fixture.root, acceptance::User::Planner, "check --cluster pod.yaml").exits(0);
}

fn a_sandboxed_runtime_can_be_required(scene: &Scene) {
    let fixture = Fixture::new(scene, r#"runtime_classes { allowed = ["gvisor"] }"#);
    let with = |class: &str| workload("Deployment", json!({ "runtimeClassName": class }));
    fixture.admits("Deployment", &with("gvisor"));
    fixture.denies("Deployment", &with("runc"), r#"the runtime class "runc"; allowed: "gvisor""#);
    fixture.denies("Pod", &pod("nginx"), r#"("" means that none is set)"#);
    let may_get = |class| owner(scene).can("get", &format!("RuntimeClass/{class}"));
    assert_eq!(["gvisor", "runc"].map(may_get), [true, false]);
}

fn a_pod_without_an_account_runs_as_default(scene: &Scene) {
    let fixture = Fixture::new(scene, r#"service_accounts { denied = ["default"] }"#);
    scene.kube.create("ServiceAccount/TEAM-dev/app", json!({}));
    for kind in ["Pod", "Deployment"] {
        fixture.admits(kind, &workload(kind, json!({ "serviceAccountName": "app" })));
        fixture.admits(kind, &workload(kind, json!({ "serviceAccount": "app" })));
        for spec in
            [json!({}), json!({ "serviceAccountName": "" }), json!({ "serviceAccount": "default" })]
        {
            fixture.denies(
                kind,
                &workload(kind, spec),
                r#"the service account "default"; any is allowed but "default""#,
            );
        }
    }
}

fn hosts_are_compared_as_written(scene: &Scene) {
    define_routes(&scene.kube);
    let listed = r#"allowed = ["a.example.org", "*.b.example.org"]"#;
    let fixture = Fixture::new(scene, &format!("host_validation_config {{ {listed} }}"));
    let ingress = |host: &str| json!({ "spec": { "rules": [{ "host": host }] } });
    let everywhere = |host: &str| {
        let gateway = json!({ "spec": { "hostnames": [host] } });
        let others = ["HTTPRoute", "GRPCRoute", "TLSRoute"].map(|kind| (kind, gateway.clone()));
        [("Ingress", ingress(host)), ("Route", json!({ "spec": { "host": host } }))]
            .into_iter()
            .chain(others)
    };
    let admits = |host: &str| everywhere(host).for_each(|(kind, body)| fixture.admits(kind, &body));
    let denies = |host: &str, reason: &str| {
        everywhere(host).for_each(|(kind, body)| fixture.denies(kind, &body, reason));
    };
    admits("a.example.org");
    admits("*.b.example.org");
    denies(
        "x.b.example.org",
        r#"the host "x.b.example.org"; allowed: "*.b.example.org", "a.example.org""#,
    );
    let mut tls = ingress("a.example.org");
    let mut with_fallback = tls.clone();
    with_fallback["spec"]["defaultBackend"] = backend();
    fixture.denies("Ingress", &with_fallback, "no host is named");
    tls["spec"]["tls"] = json!([{ "hosts": ["a.example.org", "c.example.org"] }]);
    fixture.denies("Ingress", &tls, r#"the host "c.example.org""#);
    fixture.denies("Ingress", &ingress(""), "no host is named");
    fixture.denies(
        "Ingress",
        &json!({ "spec": { "defaultBackend": backend() } }),
        "no host is named",
    );
    fixture.denies("HTTPRoute", &json!({ "spec": {} }), "no host is named");
    let subdomain = json!({ "spec": { "host": "a.example.org", "wildcardPolicy": "Subdomain" } });
    fixture.denies("Route", &subdomain, r#"the host "*.example.org""#);

    fixture.change(&format!(
        "host_validation_config {{\n{listed}\nallowed_regex = \"^(x|'\\\"|,)[a-z]+\\\\.org$\"\n}}"
    ));
    admits("a.example.org");
    admits("xyz.org");
    denies("yz.org", r#"or what matches ^(x|'"|,)[a-z]+\.org$"#);

    fixture.change("host_validation_config { deny_wildcards = true }");
    admits("any.example.net");
    denies("*.example.net", "the wildcard host");
    fixture.change(&format!("host_validation_config {{\n{listed}\ndeny_wildcards = true\n}}"));
    denies("*.b.example.org", r#"the wildcard host "*.b.example.org""#);
}

fn warn_and_audit_admit_but_the_port_switches_always_deny(scene: &Scene) {
    let rules = |mode: &str| {
        let network = "network {\n deny_node_ports = true\n deny_host_ports = true\n}";
        format!("image_registries {{ allowed = [\"ghcr.io\"] }}\nenforcement = {mode:?}\n{network}")
    };
    let fixture = Fixture::new(scene, &rules("warn"));
    let try_it = || owner(scene).dry_run("Pod/TEAM-dev/x", &pod("nginx"));
    let reply = try_it();
    assert!(
        reply.is_ok() && reply.warnings.concat().contains("tenant TEAM does not allow the image"),
        "{reply:?}"
    );
    let service = |kind: &str| json!({ "spec": { "type": kind, "ports": [{ "port": 80 }] } });
    fixture.admits("Service", &service("ClusterIP"));
    fixture.denies("Service", &service("NodePort"), r#"the service type "NodePort""#);
    let ports = json!([{
        "name": "a",
        "image": "ghcr.io/a",
        "ports": [{ "containerPort": 80, "hostPort": 8080 }],
    }]);
    fixture.denies(
        "Deployment",
        &workload("Deployment", json!({ "containers": ports })),
        r#"the host port "8080""#,
    );

    fixture.change(&rules("audit"));
    let reply = try_it();
    assert!(reply.is_ok() && reply.warnings.is_empty(), "{reply:?}");

    scene.kube.patch(
        "Namespace/TEAM-dev",
        json!({ "metadata": { "labels": { "tenancy.tf/enforcement": null } } }),
    );
    eventually("a missing label meant deny", || {
        try_it().message().contains("does not allow the image")
    });
}

fn classes_have_three_states_of_rbac(scene: &Scene) {
    let rules = "storage_classes {}\npod_priority_classes { allowed = [\"\", \"high\"] }";
    let fixture = Fixture::new(scene, rules);
    let owner = owner(scene);
    let asked = [
        ("list", "StorageClass/"),
        ("get", "PriorityClass/high"),
        ("get", "PriorityClass/other"),
        ("list", "PriorityClass/"),
        ("get", "IngressClass/nginx"),
    ];
    let rights = || asked.map(|(verb, id)| owner.can(verb, id));
    assert_eq!(rights(), [true, true, false, false, false]);
    fixture.admits("PersistentVolumeClaim", &claim(json!({ "storageClassName": "any" })));

    scene.kube.delete("ClusterRoleBinding/tenancy-classes-TEAM");
    fixture.root.plan().shows_drift("ClusterRoleBinding/tenancy-classes-TEAM", "missing");
    fixture.root.write(&tenant(DEV, "pod_priority_classes { allowed = [\"\"] }")).apply();
    let role = scene.kube.get("ClusterRole/tenancy-classes-TEAM")["rules"].to_string();
    assert!(!role.contains("classes"), "{role}");

    fixture
        .root
        .write(&tenant(DEV, "ingress_classes { allowed = [] }"))
        .apply()
        .warns(&["an empty list allows every class"]);
    assert_eq!(rights(), [false, false, false, false, true]);
    fixture.root.destroy();
    assert_eq!(rights(), [false; 5]);
}

fn bad_rules_fail_the_plan_even_on_update(scene: &Scene) {
    let fixture = Fixture::new(scene, "");
    let plan = |rules: &str| fixture.root.write(&tenant(DEV, rules)).plan();
    let regex =
        |pattern: &str| plan(&format!("host_validation_config {{ allowed_regex = {pattern:?} }}"));
    regex("(").fails_with(&["allowed_regex", "unclosed group"]);
    regex("^[a-z&&[^x]]$").fails_with(&["allowed_regex", "is not RE2 syntax"]);
    regex("example").exits(2).warns(&["not anchored", "^(example)$"]);
    plan("image_registries { allowed = [] }").fails_with(&["no pod could run"]);
    plan(r#"image_registries { allowed = ["https://ghcr.io/org/*"] }"#)
        .fails_with(&[r#"write "ghcr.io/org""#]);
    for value in [r"a'b", "a,b", r"a\nb", r#"a\"b"#] {
        plan(&format!("storage_classes {{ allowed = [\"{value}\"] }}"))
            .fails_with(&["is not a DNS name"]);
    }
}

on_one_cli!(
    a_forbidden_image_has_nowhere_to_hide,
    a_tighter_rule_judges_only_what_changes,
    a_pod_without_an_account_runs_as_default,
    a_sandboxed_runtime_can_be_required,
    warn_and_audit_admit_but_the_port_switches_always_deny,
    bad_rules_fail_the_plan_even_on_update;
    alone: classes_have_three_states_of_rbac,
);
slow!(
    a_registry_or_a_path_matches_whole_segments,
    hosts_are_compared_as_written;
    alone: a_storage_class_counts_however_it_is_asked_for,
    default_classes_reach_pods_and_ingresses_but_not_templates,
);
