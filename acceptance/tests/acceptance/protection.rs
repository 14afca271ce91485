//! A member cannot remove or loosen what the provider made, raise their rights, or reach another
//! tenant. Each rule is shown by a real denial, for its reason.

use acceptance::{Kube, Scene, eventually, on_one_cli};
use serde_json::{Value, json};
use xtask::api::Reply;

use crate::fixtures::{DEV, DEV_AND_PROD, PURGE, admin_binding, other_tenant, owner, team, tenant};

#[track_caller]
pub fn assert_denied(reply: &Reply, reason: &str) {
    assert!(reply.code == 403 && reply.message().contains(reason), "{reply:?}");
}

/// A client for `user`, who is given every verb on `resources` of the core group, as a custom role
/// could do.
pub fn with_every_verb(scene: &Scene, user: &str, resources: &[&str]) -> Kube {
    let role = format!("TEAM-{}", user.replace(['@', ':'], "-"));
    let rules = json!([{ "apiGroups": [""], "resources": resources, "verbs": ["*"] }]);
    scene.kube.create(&format!("ClusterRole/{role}"), json!({ "rules": rules }));
    let mut binding = admin_binding("User", user);
    binding["roleRef"]["name"] = role.as_str().into();
    scene.kube.create(&format!("ClusterRoleBinding/{role}"), binding);
    let client = scene.kube.as_user(user, &["TEAM-people"]);
    let kind = if resources.contains(&"namespaces") { "Namespace/" } else { "LimitRange/default/" };
    eventually("the authorizer knew the binding", || client.can("patch", kind));
    client
}

pub fn ingress_from(peer: &Value) -> Value {
    json!({ "spec": { "podSelector": {}, "ingress": [{ "from": [peer] }] } })
}

fn a_member_may_admit_what_isolation_admits(scene: &Scene) {
    let root = scene.applied(&tenant(DEV, ""));
    let ask = |peer: &Value| {
        owner(scene).post("NetworkPolicy/TEAM-dev/x", "?dryRun=All", ingress_from(peer))
    };
    let labelled =
        |key: &str, value: &str| json!({ "namespaceSelector": { "matchLabels": { key: value } } });
    let named = |name| labelled("kubernetes.io/metadata.name", name);
    let advice = "matchExpressions: [{key: tenancy.tf/tenant, operator: DoesNotExist}]";
    assert_denied(&ask(&named("ingress-nginx")), advice);
    let mut as_advised = named("ingress-nginx");
    as_advised["namespaceSelector"]["matchExpressions"] =
        json!([{ "key": "tenancy.tf/tenant", "operator": "DoesNotExist" }]);
    assert!(ask(&as_advised).is_ok() && ask(&named("kube-system")).is_ok());

    let network = "network {\n platform_namespaces = [\"ingress-nginx\"]\n allow_tenants = [\"search\"]\n \
                   allow_cidrs = [\"192.0.2.0/24\"]\n}";
    root.write(&tenant(DEV, network)).apply();
    let among = |names: &[&str]| {
        let expression =
            json!({ "key": "kubernetes.io/metadata.name", "operator": "In", "values": names });
        json!({ "namespaceSelector": { "matchExpressions": [expression] } })
    };
    let block = |cidr| json!({ "ipBlock": { "cidr": cidr } });
    let tenant = |name| labelled("tenancy.tf/tenant", name);
    for peer in [
        named("ingress-nginx"),
        among(&["ingress-nginx", "TEAM-dev"]),
        tenant("search"),
        block("192.0.2.0/24"),
    ] {
        assert!(ask(&peer).is_ok(), "{}", ask(&peer).message());
    }
    for peer in [
        named("kube-system"),
        among(&["ingress-nginx", "x"]),
        tenant("other"),
        block("192.0.0.0/8"),
        json!({ "namespaceSelector": {} }),
    ] {
        assert_denied(
            &ask(&peer),
            "what the annotation tenancy.tf/ingress-peers of this namespace lists",
        );
    }
}

fn managed_objects_are_out_of_reach(scene: &Scene) {
    let root = scene.root();
    root.write(&tenant(&format!("{DEV}\n{PURGE}"), ""))
        .edit("owner@example.org", "TEAM-owner")
        .apply();
    let member = with_every_verb(scene, "TEAM-owner", &["resourcequotas", "limitranges"]);
    for id in [
        "NetworkPolicy/TEAM-dev/tenancy-isolation",
        "RoleBinding/TEAM-dev/tenancy-owner-admin",
        "ResourceQuota/TEAM-dev/tenancy",
        "LimitRange/TEAM-dev/tenancy",
    ] {
        let (collection, name) = id.rsplit_once('/').unwrap();
        let reason =
            format!("tenant TEAM: {} {name} is the platform's", id.split('/').next().unwrap());
        assert_denied(&member.send("DELETE", id, "", &Value::Null), &reason);
        assert_denied(&member.send("DELETE", &format!("{collection}/"), "", &Value::Null), &reason);
        for metadata in [json!({ "labels": null }), json!({ "finalizers": ["example.org/hold"] })] {
            assert_denied(&member.send("PATCH", id, "", &json!({ "metadata": metadata })), &reason);
        }
    }
    let squat = member.post(
        "RoleBinding/TEAM-dev/tenancy-editor-edit",
        "",
        admin_binding("User", "TEAM-owner"),
    );
    assert_denied(&squat, "named tenancy or tenancy-*");
    root.destroy();
    assert_eq!(scene.kube.find("Namespace/TEAM-dev"), None, "the policy does not hold up a purge");
}

fn our_namespace_metadata_is_out_of_reach(scene: &Scene) {
    let metadata = "metadata {\n common { labels = { tier = \"dev\" } }\n}";
    let root = scene.applied(&tenant(
        &format!("{DEV}\n{metadata}"),
        r#"image_registries { allowed = ["ghcr.io"] }"#,
    ));
    let member = with_every_verb(
        scene,
        "TEAM-editor",
        &["namespaces", "namespaces/status", "namespaces/finalize"],
    );
    let id = "Namespace/TEAM-dev";
    for (section, key, value) in [
        ("labels", "tenancy.tf/tenant", Value::Null),
        ("labels", "tenancy.tf/enforcement", json!("audit")),
        ("labels", "tenancy.tf/released", json!("true")),
        ("labels", "tier", json!("prod")),
        ("labels", "pod-security.kubernetes.io/enforce-version", json!("v1.0")),
        ("annotations", "tenancy.tf/image-registries", Value::Null),
        ("annotations", "tenancy.tf/privileged-users", json!("TEAM-editor")),
    ] {
        let reason = format!("{key} on this namespace is the platform's");
        let patch = json!({ "metadata": { section: { key: value } } });
        assert_denied(&member.send("PATCH", id, "", &patch), &reason);
        assert_denied(&member.send("PATCH", id, "/status", &patch), &reason);
    }
    let mut whole = scene.kube.get(id);
    whole["metadata"]["labels"]["tier"] = "prod".into();
    assert_denied(&member.send("PUT", id, "/finalize", &whole), "tier on this namespace");
    let owned = json!({
        "metadata": {
            "ownerReferences": [{ "apiVersion": "v1", "kind": "Node", "name": "x", "uid": "x" }],
        },
    });
    assert_denied(&member.send("PATCH", id, "", &owned), "give a tenant's namespace an owner");
    assert_denied(&member.send("DELETE", id, "", &Value::Null), "only the platform can delete");
    let openshift = "system:serviceaccount:openshift-apiserver:openshift-apiserver-sa";
    let project_api = scene.kube.as_user(openshift, &["system:masters"]);
    assert_denied(
        &project_api.send("DELETE", id, "", &Value::Null),
        "cannot be deleted as a Project",
    );

    let posing = json!({ "metadata": {
        "labels": { "tenancy.tf/tenant": "TEAM" },
        "annotations": { "tenancy.tf/privileged-users": "TEAM-editor" },
    } });
    assert_denied(
        &member.post("Namespace/TEAM-posing", "", posing.clone()),
        "can give a namespace the label",
    );
    member.create(
        "Namespace/TEAM-posing",
        json!({ "metadata": { "annotations": posing["metadata"]["annotations"] } }),
    );
    assert_denied(
        &member.send("PATCH", "Namespace/TEAM-posing", "", &posing),
        "can give a namespace the label",
    );

    member.patch(id, json!({ "metadata": { "labels": { "mine": "yes" } } }));
    root.plans_nothing();
}

fn roles_can_be_bound_inside_the_tenant_only(scene: &Scene) {
    let _root = scene.applied(&tenant(DEV_AND_PROD, ""));
    let bind = |subject: Value| {
        let mut binding = admin_binding("User", "");
        binding["subjects"] = json!([subject]);
        owner(scene).dry_run("RoleBinding/TEAM-dev/x", &binding)
    };
    let named = |kind: &str, name: &str| bind(json!({ "kind": kind, "name": name }));
    let account = |namespace: Value| {
        bind(json!({ "kind": "ServiceAccount", "name": "app", "namespace": namespace }))
    };
    for reply in [
        named("User", "owner@example.org"),
        named("User", "system:serviceaccount:TEAM-prod:app"),
        named("Group", "system:serviceaccounts:TEAM-dev"),
        account(json!("TEAM-prod")),
        account(Value::Null),
    ] {
        assert!(reply.is_ok(), "{reply:?}");
    }
    for reply in [
        named("User", "eve"),
        named("Group", "owner@example.org"),
        named("Group", "system:authenticated"),
        named("Group", "system:serviceaccounts"),
        named("User", "system:serviceaccount:TEAM-dev-other:app"),
        account(json!("default")),
    ] {
        assert_denied(&reply, "is outside the tenant");
    }
    let mut higher = admin_binding("User", "owner@example.org");
    higher["roleRef"]["name"] = "cluster-admin".into();
    assert_denied(
        &owner(scene).dry_run("RoleBinding/TEAM-dev/x", &higher),
        "permissions not currently held",
    );
}

fn network_policies_cannot_open_the_tenant(scene: &Scene) {
    let root = scene.applied(&tenant(DEV_AND_PROD, "network {}"));
    let make = |body: &Value| owner(scene).dry_run("NetworkPolicy/TEAM-dev/x", body);
    let labelled =
        |key: &str, value: &str| json!({ "namespaceSelector": { "matchLabels": { key: value } } });
    let platform = json!({
        "namespaceSelector": {
            "matchExpressions": [{ "key": "tenancy.tf/tenant", "operator": "DoesNotExist" }],
        },
    });
    let inside = [
        json!({ "podSelector": {} }),
        labelled("tenancy.tf/tenant", "TEAM"),
        labelled("kubernetes.io/metadata.name", "TEAM-prod"),
    ];
    for peer in inside.iter().chain([&platform]) {
        assert!(make(&ingress_from(peer)).is_ok(), "{peer}");
    }
    let opens = "opens ingress beyond the tenant";
    for peer in [
        json!({ "namespaceSelector": {} }),
        labelled("tenancy.tf/tenant", "other"),
        labelled("tier", "prod"),
        json!({ "ipBlock": { "cidr": "10.0.0.0/8" } }),
    ] {
        assert_denied(&make(&ingress_from(&peer)), opens);
    }
    assert_denied(&make(&json!({ "spec": { "podSelector": {}, "ingress": [{}] } })), opens);

    let out = json!({ "spec": { "podSelector": {}, "egress": [{}] } });
    assert!(make(&out).is_ok());
    root.edit(
        "network {}",
        "network {\n restrict_egress = true\n platform_namespaces = [\"ingress\"]\n}",
    )
    .apply();
    assert_denied(&make(&out), "opens egress beyond the tenant");
    assert_denied(&make(&ingress_from(&platform)), opens);
}

fn what_others_opened_is_a_warning(scene: &Scene) {
    let root = scene.applied(&(team() + &other_tenant("TEAM-b", DEV)));
    let from = |name: &str| {
        ingress_from(&json!({
            "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": name } },
        }))
    };
    scene.kube.create("NetworkPolicy/TEAM-dev/platform", from("kube-system"));
    root.plan().exits(0).never_says("open to outsiders");

    scene.kube.create("NetworkPolicy/TEAM-dev/neighbour", from("TEAM-b-dev"));
    scene.kube.create("RoleBinding/TEAM-dev/guest", admin_binding("User", "eve"));
    let opened = [
        "NetworkPolicy/TEAM-dev/neighbour lets in tenant TEAM-b",
        "RoleBinding/TEAM-dev/guest lets in User eve",
    ];
    root.plan().exits(0).warns(&[&["Tenants are open to outsiders"], &opened[..]].concat());
    let plan = root.plan().text();
    let ids: Vec<_> = plan.split_whitespace().filter(|word| word.starts_with("foreign:")).collect();
    root.provider(&format!("accept = {ids:?}")).plan().exits(0).never_says("open to outsiders");
    let subjects = admin_binding("User", "mallory")["subjects"].take();
    scene.kube.patch("RoleBinding/TEAM-dev/guest", json!({ "subjects": subjects }));
    root.plan().warns(&["lets in User mallory"]).never_says("neighbour");
    eventually("a member could tidy up", || {
        owner(scene).send("DELETE", "RoleBinding/TEAM-dev/guest", "", &Value::Null).is_ok()
    });
}

on_one_cli!(
    a_member_may_admit_what_isolation_admits,
    managed_objects_are_out_of_reach,
    our_namespace_metadata_is_out_of_reach,
    roles_can_be_bound_inside_the_tenant_only,
    network_policies_cannot_open_the_tenant,
    what_others_opened_is_a_warning,
);
