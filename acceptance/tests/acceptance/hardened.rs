//! `examples/hardened` against the 23 multi-tenancy benchmarks of kubernetes-sigs/multi-tenancy, in
//! the order of `docs/guides/security.md`. Each is tried as an owner of the tenant `payments`.

use std::fs;

use acceptance::{Kube, Root, Scene, eventually, slow};
use serde_json::{Value, json};
use xtask::workspace;

use crate::fixtures::{admin_binding, hard};
use crate::guardrails::claim;
use crate::network::admits;
use crate::protection::assert_denied;

const VERBS: [&str; 8] =
    ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];

struct Owner<'a> {
    scene: &'a Scene,
    root: &'a Root<'a>,
    kube: Kube,
}

impl Owner<'_> {
    /// The API server's message for a pod that is fine until `change` has changed its spec.
    fn try_pod(&self, change: impl Fn(&mut Value)) -> String {
        let mut spec = json!({
            "serviceAccountName": "web",
            "nodeSelector": { "pool": "payments" },
            "securityContext": { "runAsNonRoot": true, "seccompProfile": { "type": "RuntimeDefault" } },
            "containers": [{
                "name": "web",
                "image": format!("ghcr.io/acme/payments/web@sha256:{}", "0".repeat(64)),
                "imagePullPolicy": "Always",
                "securityContext": { "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } },
            }],
        });
        change(&mut spec);
        let pod =
            json!({ "metadata": { "labels": { "app.kubernetes.io/name": "web" } }, "spec": spec });
        self.kube.dry_run("Pod/payments-dev/web", &pod).message().to_owned()
    }

    /// Asserts that a pod is refused for `reason` with `value` at the dotted `path` of its spec.
    #[track_caller]
    #[expect(clippy::needless_pass_by_value, reason = "the value is written in place")]
    fn cannot_set(&self, path: &str, value: Value, reason: &str) {
        let message = self.try_pod(|spec| {
            let field = path.split('.').fold(spec, |parent, step| match step.parse::<usize>() {
                Ok(index) => &mut parent[index],
                Err(_) => &mut parent[step],
            });
            *field = value.clone();
        });
        assert!(message.contains(reason), "{path}: {message:?}");
    }

    /// All that the owner may do with any kind in `namespace`, or with the cluster's own kinds.
    fn rights(&self, namespace: Option<&str>) -> Vec<String> {
        let arguments = format!("api-resources -o name --namespaced={}", namespace.is_some());
        let served = self.scene.kubectl(self.root, &arguments).exits(0).stdout.clone();
        assert!(served.lines().count() > 20, "{served}");
        let may = |(verb, name): &(&str, &str)| {
            let (resource, group) = name.split_once('.').unwrap_or((name, ""));
            let attributes = json!({ "verb": verb, "group": group, "resource": resource, "namespace": namespace });
            self.kube.is_authorized(&attributes)
        };
        let all = served.lines().flat_map(|name| VERBS.map(|verb| (verb, name)));
        all.filter(may).map(|(verb, name)| format!("{verb} {name}")).collect()
    }

    #[track_caller]
    fn has_quota_for(&self, resources: &str) {
        let hard = hard(self.scene, "payments-dev");
        assert_eq!(resources.split(' ').find(|name| hard[name].is_null()), None);
    }

    #[track_caller]
    fn manages(&self, kind: &str, body: Value) {
        let id = format!("{kind}/payments-dev/own");
        self.kube.create(&id, body);
        self.kube.patch(&id, json!({ "metadata": { "labels": { "a": "b" } } }));
        self.kube.delete(&id);
    }
}

type Benchmark = (&'static str, fn(&Owner<'_>));

const BENCHMARKS: [Benchmark; 23] = [
    ("No access to cluster-wide objects", |owner| {
        // Kubernetes lets everyone ask who they are and what they may do.
        let mut rights = owner.rights(None);
        rights.retain(|right| !right.starts_with("create selfsubject"));
        assert_eq!(rights, ["list policies.tenancy.tf"]);
    }),
    ("No change to the platform's objects", |owner| {
        for kind in ["NetworkPolicy", "RoleBinding"] {
            let names = owner.kube.names(&format!("{kind}/payments-dev/"), "");
            assert!(!names.is_empty());
            for name in names {
                let id = format!("{kind}/payments-dev/{name}");
                assert_denied(
                    &owner.kube.send("DELETE", &id, "", &Value::Null),
                    "is the platform's",
                );
            }
        }
    }),
    ("No access to other tenants", |owner| {
        assert!(owner.kube.can("get", "Secret/payments-dev/"));
        assert_eq!(owner.rights(Some("search-dev")), [""; 0]);
    }),
    ("No added capabilities", |owner| {
        let path = "containers.0.securityContext.capabilities.add";
        owner.cannot_set(path, json!(["NET_ADMIN"]), "unrestricted capabilities");
        owner.cannot_set(path, json!(["NET_BIND_SERVICE"]), "add no capability");
    }),
    ("Images are always pulled", |owner| {
        owner.cannot_set("containers.0.imagePullPolicy", json!("Never"), "imagePullPolicy: Always");
    }),
    ("No root user", |owner| {
        owner.cannot_set("securityContext.runAsNonRoot", Value::Null, "runAsNonRoot != true");
        owner.cannot_set("securityContext.runAsUser", json!(0), "runAsUser=0");
    }),
    ("No privileged containers", |owner| {
        let context = json!({ "privileged": true });
        owner.cannot_set(
            "containers.0.securityContext",
            context,
            "securityContext.privileged=true",
        );
    }),
    ("No privilege escalation", |owner| {
        let path = "containers.0.securityContext.allowPrivilegeEscalation";
        owner.cannot_set(path, json!(true), "allowPrivilegeEscalation != false");
    }),
    ("A quota on compute and storage", |owner| {
        owner.has_quota_for(
            "requests.cpu requests.memory requests.ephemeral-storage requests.storage",
        );
        let resources = json!({ "limits": { "cpu": "9" } });
        owner.cannot_set("containers.0.resources", resources, "exceeded quota");
    }),
    ("A quota on objects", |owner| {
        owner.has_quota_for(
            "pods services replicationcontrollers resourcequotas secrets configmaps \
             persistentvolumeclaims services.nodeports services.loadbalancers",
        );
    }),
    ("No host paths", |owner| {
        owner.cannot_set(
            "volumes",
            json!([{ "name": "v", "hostPath": { "path": "/" } }]),
            "hostPath",
        );
    }),
    ("No node ports", |owner| {
        for kind in ["NodePort", "LoadBalancer"] {
            let service = json!({ "spec": { "type": kind, "ports": [{ "port": 80 }] } });
            let reply = owner.kube.dry_run("Service/payments-dev/x", &service);
            assert_denied(&reply, "tenant payments does not allow the");
        }
    }),
    ("No host network or host ports", |owner| {
        owner.cannot_set("hostNetwork", json!(true), "hostNetwork=true");
        owner.cannot_set(
            "containers.0.ports",
            json!([{ "containerPort": 80, "hostPort": 80 }]),
            "hostPort",
        );
    }),
    ("No host PID namespace", |owner| owner.cannot_set("hostPID", json!(true), "hostPID=true")),
    ("No host IPC namespace", |owner| owner.cannot_set("hostIPC", json!(true), "hostIPC=true")),
    ("No change to quotas", |owner| {
        let can = |verb: &&str| owner.kube.can(verb, "ResourceQuota/payments-dev/");
        assert_eq!(VERBS.into_iter().filter(can).collect::<Vec<_>>(), ["get", "list", "watch"]);
    }),
    ("Storage only through claims", |owner| {
        let nfs = json!([{ "name": "v", "nfs": { "server": "a.org", "path": "/" } }]);
        owner.cannot_set("volumes", nfs, "restricted volume types");
        let inline = json!([{ "name": "v", "csi": { "driver": "a.org" } }]);
        owner.cannot_set("volumes", inline, "through a PersistentVolumeClaim");
    }),
    ("Volumes are deleted with their claims", |owner| {
        let of_class = |class| claim(json!({ "storageClassName": class }));
        let try_class =
            |class| owner.kube.dry_run("PersistentVolumeClaim/payments-dev/x", &of_class(class));
        assert!(try_class("standard").is_ok());
        assert_denied(&try_class("retained"), r#"the storage class "retained""#);
        assert_denied(&try_class(""), r#"the storage class """#);
    }),
    ("No use of existing volumes", |owner| {
        for field in [json!({ "volumeName": "left-behind" }), json!({ "selector": {} })] {
            let mut claim = claim(field);
            claim["spec"]["storageClassName"] = "standard".into();
            let reply = owner.kube.dry_run("PersistentVolumeClaim/payments-dev/x", &claim);
            assert_denied(&reply, "does not allow the volume");
        }
    }),
    ("No traffic between tenants", |owner| {
        for direction in ["Ingress", "Egress"] {
            let admitted = ["payments-prod", "search-dev"]
                .map(|peer| admits(owner.scene, "payments-dev", direction, peer));
            assert_eq!(admitted, [true, false]);
        }
        let open = json!({ "spec": { "podSelector": {}, "ingress": [{}] } });
        assert_denied(
            &owner.kube.dry_run("NetworkPolicy/payments-dev/x", &open),
            "tenant payments",
        );
    }),
    ("Owners manage their NetworkPolicies", |owner| {
        let from_here = json!([{ "from": [{ "podSelector": {} }] }]);
        owner.manages(
            "NetworkPolicy",
            json!({ "spec": { "podSelector": {}, "ingress": from_here } }),
        );
    }),
    ("Owners manage their Roles", |owner| {
        let rules = json!([{ "apiGroups": [""], "resources": ["pods"], "verbs": ["get"] }]);
        owner.manages("Role", json!({ "rules": rules }));
    }),
    ("Owners manage their RoleBindings", |owner| {
        owner.manages("RoleBinding", admin_binding("ServiceAccount", "web"));
    }),
];

fn it_meets_all_23_benchmarks(scene: &Scene) {
    for (name, policy) in [("standard", "Delete"), ("retained", "Retain")] {
        let class = json!({ "provisioner": "example.org/disk", "reclaimPolicy": policy });
        scene.kube.create(&format!("StorageClass/{name}"), class);
    }
    scene.kube.define("ReferenceGrant", "Namespaced");
    let root = scene.root();
    let policies = workspace::root().join("examples/policies");
    root.example("hardened", &[]).edit("../policies", &policies.to_string_lossy());
    root.run("get").exits(0);
    root.apply();

    let kube = scene.kube.as_user("lead", &["payments-leads"]);
    kube.create("ServiceAccount/payments-dev/web", json!({}));
    let owner = Owner { scene, root: &root, kube };
    eventually("a sound pod was admitted", || owner.try_pod(|_| {}).is_empty());
    let guide = fs::read_to_string(workspace::root().join("docs/guides/security.md")).unwrap();
    for ((title, check), number) in BENCHMARKS.into_iter().zip(1..) {
        println!("{number}. {title}");
        check(&owner);
        assert!(guide.contains(&format!("| {number} | {title} |")), "the guide lacks {title:?}");
    }
}

slow!(; alone: it_meets_all_23_benchmarks);
