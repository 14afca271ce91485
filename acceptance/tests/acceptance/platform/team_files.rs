//! `provider::tenancy::decode_tenant`, as the CLIs call it.

use acceptance::{Scene, on_both_clis};
use serde_json::json;

fn it_reads_strictly_and_keeps_text_as_written(scene: &Scene) {
    let root = scene.root();
    root.write(
        r#"output "team" {
          value = provider::tenancy::decode_tenant(file("team.yaml"), { only = [
            "name", "quota", "description", "access_control", "namespaces", "storage_classes", "image_registries",
          ] })
        }"#,
    );
    root.file("team.yaml", "\u{feff}name: 007\r\nquota: no\r\ndescription: ${x}\r\nnamespaces: {sandboxes: {enabled: yes}}\r\nstorage_classes: {}\r\n");
    if !scene.cli_has_functions() {
        root.plan().fails_with(&["Missing newline after argument"]);
        return;
    }
    root.apply();
    let team = root.output("team");
    let read = json!([
        team["name"],
        team["quota"],
        team["description"],
        team["namespaces"]["sandboxes"]["enabled"]
    ]);
    assert_eq!(read, json!(["007", "no", "${x}", true]));
    let left_out = json!([
        team["access_control"]["owners"]["users"],
        team["storage_classes"],
        team["ingress_classes"]
    ]);
    assert_eq!(left_out, json!([[], { "allowed": null }, null]));

    root.file("team.yaml", "name: a\nquota: small\nimage_registries:\n  alowed: [ghcr.io]\nnamespaces:\n  with_tenant_prefix:\n  - Dev\naccess_control:\n  binding: [{name: a, cluster_roles: [cluster-admin], users: [jo]}]\n");
    root.plan().fails_with(&[
        r#"line 4: image_registries.alowed: there is no such argument; did you mean "allowed"?"#,
        "line 7: namespaces.with_tenant_prefix[0]",
        "line 9: access_control.binding: this is the platform's to set",
    ]);
}

on_both_clis!(; slow_on_terraform: it_reads_strictly_and_keeps_text_as_written);
