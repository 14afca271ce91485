//! Both ways to install, each with a real `init` and a real apply.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use acceptance::{Program, Root, Scene, built, on_both_clis, setting};
use serde_json::{Value, json};
use xtask::package::{self, NAME, VERSION};
use xtask::{cli, workspace};

use crate::fixtures::{owner, team};

fn by_itself_with_no_cli_configuration(scene: &Scene) {
    let root = scene.root();
    fs::remove_file(root.path().join("cli.tfrc")).unwrap();
    let by_hand = |arguments: &[&str]| {
        scene.output(
            &cli::isolated(&built().join(NAME), root.path()).args(arguments).output().unwrap(),
        )
    };
    by_hand(&[]).exits(0).says("is a provider for Kubernetes multi-tenancy");
    by_hand(&["--version"]).exits(0).says(VERSION);
    by_hand(&["install", "--force"]).exits(1).says("these are not its arguments");
    by_hand(&["install", "versions.tf"]).exits(1).says("cannot write versions.tf/terraform.local");
    by_hand(&["install"]).exits(0).says(".terraform.d/plugins").says(cli::SOURCE);
    let again = by_hand(&["install"]);
    again.exits(0).never_says("It has replaced");
    let installed = again.stdout.lines().find_map(|it| it.strip_prefix("Installed ")).unwrap();
    fs::write(installed, "another build").unwrap();
    by_hand(&["install"]).exits(0).says("It has replaced another build");

    root.write(&team()).run("init").exits(0).says(&format!("Installed {} v{VERSION}", cli::SOURCE));
    root.try_apply().exits(0);
    assert!(owner(scene).can("create", "Pod/TEAM-dev/"));
}

/// What `cargo xtask dist --test` has made, or else a package of this build.
static PACKAGE: LazyLock<PathBuf> = LazyLock::new(|| {
    if setting("DIST", 0) == 1 {
        return workspace::target().join("dist");
    }
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("package");
    let host = workspace::host().unwrap();
    package::zip(&built(), workspace::go_names(&host), &folder).unwrap();
    // A release has the zips of other platforms too.
    for name in [package::file, package::file_of_command].map(|it| it("windows_arm64.zip")) {
        fs::write(folder.join(name), "").unwrap();
    }
    package::seal(&folder, None).unwrap();
    folder
});

/// Makes `root` get the provider from a registry on loopback, which appends `tampered` to the
/// signed checksums.
fn use_registry(root: &Root<'_>, tampered: &str) {
    let host = workspace::host().unwrap();
    let read = |name: &str| fs::read(PACKAGE.join(name)).unwrap();
    let (os, arch) = workspace::go_names(&host);
    let [zip, sums, signature, manifest] =
        [&format!("{os}_{arch}.zip"), "SHA256SUMS", "SHA256SUMS.sig", "manifest.json"]
            .map(package::file);
    let listed = String::from_utf8(read(&sums)).unwrap();
    let sum_of = |name: &str| {
        listed
            .lines()
            .find_map(|line| line.strip_suffix(name)?.strip_suffix("  "))
            .unwrap()
            .to_owned()
    };
    assert_eq!(sum_of(&manifest).len(), 64);
    let protocols =
        serde_json::from_slice::<Value>(&read(&manifest)).unwrap()["metadata"]["protocol_versions"]
            .take();
    assert_eq!(protocols, json!(["6.0"]));

    let url = xtask::files::serve(|url| {
        let versions = json!({
            "versions": [{
                "version": VERSION,
                "protocols": protocols,
                "platforms": [{ "os": os, "arch": arch }],
            }],
        });
        let download = json!({
            "protocols": protocols, "os": os, "arch": arch, "filename": zip, "shasum": sum_of(&zip),
            "download_url": format!("{url}/zip"),
            "shasums_url": format!("{url}/sums"),
            "shasums_signature_url": format!("{url}/signature"),
            "signing_keys": {
                "gpg_public_keys": [{
                    "ascii_armor": String::from_utf8(read(package::PUBLIC_KEY)).unwrap(),
                }],
            },
        });
        HashMap::from([
            ("/tenancy/tenancy/versions".into(), versions.to_string().into()),
            (
                format!("/tenancy/tenancy/{VERSION}/download/{os}/{arch}"),
                download.to_string().into(),
            ),
            ("/zip".into(), read(&zip)),
            ("/sums".into(), format!("{listed}{tampered}").into()),
            ("/signature".into(), read(&signature)),
        ])
    });
    root.file(
        "cli.tfrc",
        &format!(
            "host \"terraform.local\" {{\n  services = {{ \"providers.v1\" = \"{}/\" }}\n}}\n",
            url.unwrap()
        ),
    );
}

fn from_the_package_through_a_registry(scene: &Scene) {
    let root = scene.root();
    use_registry(root.write(&team()), &format!("{}  other.zip\n", "0".repeat(64)));
    root.run("init").fails_with(&["signature"]);
    use_registry(&root, "");
    root.run("init").exits(0).says("signed, key ID");
    root.try_apply().exits(0);
    assert!(owner(scene).can("create", "Pod/TEAM-dev/"));
}

#[test]
fn from_the_package_the_command_runs_by_itself_and_as_a_plugin_of_kubectl() {
    let host = workspace::host().unwrap();
    let (os, arch) = workspace::go_names(&host);
    let zip = package::file_of_command(&format!("{os}_{arch}.zip"));
    let sums = |name: String| fs::read_to_string(PACKAGE.join(name)).unwrap();
    assert!(sums(package::file_of_command("SHA256SUMS")).contains(&format!("  {zip}\n")));
    assert!(!sums(package::file("SHA256SUMS")).contains(&format!(" {zip}")));

    let home = tempfile::tempdir().unwrap();
    package::unzip(&PACKAGE.join(zip), home.path()).unwrap();
    let commands =
        [(home.path().join("tenancy"), None), (Program::Kubectl.path().unwrap(), Some("tenancy"))];
    for (program, plugin) in commands {
        let mut command = cli::isolated(&program, home.path());
        let printed =
            workspace::capture(command.env("PATH", home.path()).args(plugin).arg("--version"));
        assert_eq!(printed.unwrap().trim(), format!("tenancy {VERSION}"));
    }
}

on_both_clis!(
    from_the_package_through_a_registry;
    slow_on_terraform: by_itself_with_no_cli_configuration,
);
