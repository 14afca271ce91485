//! The provider block: each way to connect, and no guessing when one is wrong.

mod like_kubectl;
mod servers;

use acceptance::{Root, Scene, User, on_both_clis, on_one_cli};
use serde_json::{Value, json};
use xtask::workspace::make_executable;

use crate::fixtures::{DEV, PURGE, QUOTA, assert_data_intact, put_data, team, tenant};

/// A root module with no environment variable that names a cluster.
fn unconnected(scene: &Scene) -> Root<'_> {
    let root = scene.root();
    root.env("KUBE_CONFIG_PATH", "").file("ca.pem", &scene.plane().authority().pem());
    root
}

fn host(scene: &Scene) -> String {
    format!("host = {:?}\ncluster_ca_certificate = file(\"ca.pem\")\n", scene.plane().url())
}

fn kubeconfig(scene: &Scene, ca: &str, user: &Value) -> String {
    json!({
        "clusters": [{
            "name": "c",
            "cluster": { "server": scene.plane().url(), "certificate-authority": ca },
        }],
        "users": [{ "name": "u", "user": user }],
        "contexts": [{ "name": "prod", "context": { "cluster": "c", "user": "u" } }],
        "current-context": "prod",
    })
    .to_string()
}

fn static_credentials_connect(scene: &Scene) {
    let root = unconnected(scene);
    root.write(QUOTA)
        .provider(&format!("{}token = {:?}", host(scene), scene.plane().token(User::Applier)))
        .apply();

    let identity = scene.plane().authority().issue("planner", "ci").unwrap();
    root.file("user.pem", &identity.certificate);
    root.file("user.key", &identity.key);
    let certificate = "client_certificate = file(\"user.pem\")\nclient_key = file(\"user.key\")";
    root.provider(&format!("{}{certificate}", host(scene))).plan().exits(0);

    root.provider(&format!("{}token = var.token", host(scene)))
        .file("token.tf", "variable \"token\" { default = \"canary\" }");
    root.plan().fails_with(&["401 Unauthorized", "missing, wrong or expired"]).never_says("canary");
}

fn a_block_of_hashicorp_kubernetes_can_be_pasted(scene: &Scene) {
    let root = unconnected(scene);
    let token = json!({ "token": scene.plane().token(User::Planner) });
    root.file("kube/config", &kubeconfig(scene, "../ca.pem", &token));
    root.write(QUOTA).provider(
        r#"config_paths = ["~/absent", "~/kube/config"]
        config_context = "prod"
        ignore_labels = ["^istio"]
        ignore_annotations = ["^istio"]
        experiments { manifest_resource = true }"#,
    );
    let plan = root.plan();
    plan.exits(2).never_says("Planned without the cluster");
    for argument in ["ignore_labels", "ignore_annotations", "experiments"] {
        plan.warns(&[&format!("`{argument}` is not needed")]);
    }
}

fn an_authority_is_checked_over_an_insecure_kubeconfig(scene: &Scene) {
    let root = unconnected(scene);
    let token = json!({ "token": scene.plane().token(User::Planner) });
    let insecure = kubeconfig(scene, "", &token)
        .replace(r#""certificate-authority":"""#, r#""insecure-skip-tls-verify":true"#);
    root.file("config", &insecure);
    root.write(QUOTA)
        .provider("config_path = \"config\"\ncluster_ca_certificate = file(\"ca.pem\")");
    root.plan().exits(2).never_says("Planned without the cluster");

    let stranger = scene.plane().authority().issue("another server", "servers").unwrap();
    root.file("ca.pem", &stranger.certificate);
    root.plan().fails_with(&["not signed by the configured certificate authority"]);
}

fn a_credential_plugin_runs_again_when_its_token_expires(scene: &Scene) {
    let root = unconnected(scene);
    // Its first token has expired already, and the next never does.
    let script = r#"#!/bin/sh
[ -e broken ] && { echo "$TOKEN"; echo "please log in" >&2; exit 3; }
[ -e runs ] || { TOKEN=stale; end=2000-01-01T00:00:00Z; }
echo run >> runs
echo "{\"kind\":\"ExecCredential\",\"status\":{\"token\":\"$TOKEN\",\"expirationTimestamp\":\"$end\"}}"
"#;
    make_executable(&root.file("plugin.sh", script)).unwrap();
    let token = scene.plane().token(User::Applier);
    let exec = "exec {\n api_version = \"client.authentication.k8s.io/v1\"\n \
                command = \"./plugin.sh\"\n env = { TOKEN = var.token }\n}";
    root.env("TF_VAR_token", &token).file("token.tf", "variable \"token\" {}");
    root.provider(&format!("{}{exec}", host(scene))).write(QUOTA).plan().exits(2);
    assert_eq!(std::fs::read_to_string(root.path().join("runs")).unwrap(), "run\nrun\n");
    root.try_apply().exits(0);
    assert!(!root.state_text().contains(&token));

    root.file("broken", "");
    root.plan()
        .fails_with(&["credential plugin ./plugin.sh failed", "please log in"])
        .never_says(&token);
}

fn nothing_is_guessed(scene: &Scene) {
    let root = unconnected(scene);
    let proxy = xtask::proxy::Proxy::start(scene.plane().anonymous().unwrap()).unwrap();
    let token = json!({ "token": scene.plane().token(User::Admin) });
    let other = root.file(
        "other",
        &kubeconfig(scene, "ca.pem", &token).replace(scene.plane().url(), &proxy.url()),
    );
    root.env("KUBECONFIG", other.to_str().unwrap()).write(&team());

    root.try_apply().fails_with(&["no cluster is named", "KUBECONFIG is not read"]);
    root.env("KUBE_CONFIG_PATH", other.to_str().unwrap());
    root.provider("host = \"\"").try_apply().fails_with(&["`host` is empty"]);
    root.provider("config_context = \"prd\"")
        .try_apply()
        .fails_with(&["no context \"prd\"", "did you mean \"prod\"?"]);
    root.provider("in_cluster = true")
        .try_apply()
        .fails_with(&["`in_cluster` works only inside a pod"]);
    root.provider("in_cluster = true\nhost = \"127.0.0.1\"")
        .plan()
        .fails_with(&["names a cluster too"]);
    assert_eq!(proxy.take_seen(), []);
}

fn a_cluster_and_its_tenants_can_come_from_one_apply(scene: &Scene) {
    let root = unconnected(scene);
    let cluster = format!(
        "resource \"terraform_data\" \"cluster\" {{ input = {{ url = {:?}, size = 1 }} }}",
        scene.plane().url()
    );
    root.write(&(team() + &cluster)).provider(&format!(
        "host = terraform_data.cluster.output.url\ncluster_ca_certificate = file(\"ca.pem\")\n\
         token = {:?}",
        scene.plane().token(User::Applier)
    ));
    root.apply();

    // While the provider's configuration is unknown, a plan must report its tenants as unchecked,
    // and not as deleted or unchanged.
    root.edit("size = 1", "size = 2").plan().shows_drift("Tenant/TEAM", "not checked");
    root.apply().says("0 added, 3 changed, 0 destroyed");
}

fn a_kubeconfig_can_come_from_the_same_apply(scene: &Scene) {
    let root = unconnected(scene);
    root.file(
        "later",
        &kubeconfig(scene, "ca.pem", &json!({ "token": scene.plane().token(User::Applier) })),
    );
    let writer = "resource \"terraform_data\" \"cluster\" {\n \
                  provisioner \"local-exec\" { command = \"cp later config\" }\n}";
    root.write(&format!("{QUOTA}{writer}"))
        .edit("hard =", "depends_on = [terraform_data.cluster]\nhard =");
    root.provider("config_path = \"config\"").apply().warns(&["Planned without the cluster"]);
}

fn a_state_works_with_its_own_cluster_only(scene: &Scene) {
    let hcl = tenant(&format!("{DEV}\n{PURGE}"), "");
    let root = scene.applied(&hcl);
    let other = scene.second_cluster();
    let _theirs = other.applied(&hcl);
    put_data(&other, "TEAM-dev");

    root.env("KUBE_CONFIG_PATH", other.plane().kubeconfig(User::Applier).to_str().unwrap());
    for command in ["plan", "destroy -auto-approve", "destroy -auto-approve -refresh=false"] {
        root.run(command).fails_with(&["This is another cluster", "allow_cluster_change"]);
    }
    assert_data_intact(&other, "TEAM-dev");

    root.provider("allow_cluster_change = true").apply();
    root.provider("").plans_nothing();
    assert_eq!(
        root.state("tenancy_tenant.team")["cluster_id"],
        other.kube.uid("Namespace/kube-system")
    );
}

on_both_clis!(
    ; slow_on_terraform: nothing_is_guessed,
    a_cluster_and_its_tenants_can_come_from_one_apply,
);
on_one_cli!(
    static_credentials_connect,
    a_block_of_hashicorp_kubernetes_can_be_pasted,
    an_authority_is_checked_over_an_insecure_kubeconfig,
    a_credential_plugin_runs_again_when_its_token_expires,
    a_kubeconfig_can_come_from_the_same_apply,
    a_state_works_with_its_own_cluster_only,
);
