//! Plans and applies the walk's configuration with the CLI.

use std::sync::atomic::{AtomicUsize, Ordering};

use acceptance::{Output, Root, Scene, User};
use serde_json::{Value, json};
use tenancy_core::object::elements;
use xtask::proxy::{Proxy, Treatment};

use crate::walk::configuration::Configuration;
use crate::walk::{Finding, Forecast};

/// How a plan's warning words each effect that only the whole cluster can show.
const HEADLINES: [(&str, &str); 5] = [
    ("stranded:", "the change would strand workloads"),
    ("traffic:", "traffic is opened or cut"),
    ("loosened:", "a namespace is less protected"),
    ("asleep:", "namespaces will be put to sleep"),
    ("released:", "workloads are left without their team"),
];

/// `configuration` in Terraform's JSON syntax.
fn module(configuration: &Configuration) -> String {
    let addresses = |types: &[&str]| -> Value {
        let all = types.iter().flat_map(|name| configuration.of_type(name));
        all.map(|((name, label), _)| format!("{name}.{label}")).collect()
    };
    let mut resources = json!({});
    for ((name, label), document) in &configuration.0 {
        let mut resource: Value = document.to_string().replace("${", "$${").parse().unwrap();
        match *name {
            "tenancy_tenant" => {
                resource["depends_on"] = addresses(&[
                    "tenancy_quota",
                    "tenancy_template",
                    "tenancy_integration_config",
                    "tenancy_workspace",
                ]);
                // A tenant that adopts a namespace would else wait long for one whose apply has failed.
                resource["timeouts"] = json!({ "create": "40s", "update": "40s" });
            }
            "tenancy_integration_config" | "tenancy_workspace" => {
                resource["depends_on"] = addresses(&["tenancy_quota"]);
            }
            "tenancy_template_instance" => {
                resource["depends_on"] = addresses(&["tenancy_template"]);
            }
            _ => {}
        }
        resources[name][label] = resource;
    }
    json!({ "resource": resources }).to_string()
}

/// Saves a plan of `configuration`, and returns what `tenancy diff` says of it.
pub fn plan(
    scene: &Scene,
    root: &Root<'_>,
    configuration: &Configuration,
    applied: Option<&Configuration>,
) -> Result<Forecast, String> {
    root.file("main.tf.json", &module(configuration));
    let plan = root.run("plan -out plan.bin");
    if plan.code != Some(0) {
        return Err(plan.stderr.split_whitespace().collect::<Vec<_>>().join(" "));
    }
    root.file("plan.json", &root.run("show -json plan.bin").exits(0).stdout);
    let diff = scene.tenancy(root, User::Admin, "diff --plan plan.json -o json");
    let diff: Value = diff.exits(0).stdout.parse().unwrap();
    let all = |field: &'static str| {
        elements(&diff["resources"]).iter().flat_map(move |it| elements(&it[field]))
    };
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    if let Some(refusal) = all("notes").map(text).find(|it| it.starts_with("refused")) {
        return Err(refusal);
    }
    let finding = |it: &Value| Finding {
        id: text(&it["id"]),
        detail: text(&it["detail"]),
        items: elements(&it["items"]).iter().map(text).collect(),
    };
    let purged = all("changes").filter(|it| it["action"] == "purge");
    let forecast = Forecast {
        findings: all("impact").map(finding).collect(),
        purged: purged.map(|it| text(&it["object"]).replace("Namespace/", "")).collect(),
    };
    let changes = |old: &Configuration| {
        configuration.0.iter().filter(|(address, it)| old.0.get(address) != Some(it)).count()
    };
    if applied.is_some_and(|it| changes(it) == 1 && it.0.len() <= configuration.0.len()) {
        assert_same_effects(&plan, &forecast);
    }
    Ok(forecast)
}

/// The provider sees one resource at a time. So where only one changes, it must warn of all that `tenancy
/// diff` finds, and of nothing else.
fn assert_same_effects(plan: &Output, forecast: &Forecast) {
    for (effect, headline) in HEADLINES {
        let mut findings =
            forecast.findings.iter().filter(|it| it.id.starts_with(effect)).peekable();
        if findings.peek().is_some() {
            plan.says(headline)
        } else {
            plan.never_says(headline)
        };
        for finding in findings.filter(|_| effect == "stranded:") {
            plan.says(finding.id.split(':').nth(1).unwrap());
        }
    }
}

/// Applies the saved plan. With a `fault`, the API server forbids the write of that number.
pub fn apply(root: &Root<'_>, proxy: &Proxy, fault: Option<usize>) -> Result<(), String> {
    let mut command = root.command("apply plan.bin");
    if fault.is_some() {
        let writes = AtomicUsize::new(0);
        proxy.treat(move |it| {
            let counts =
                it.is_write() && !it.path.contains("/leases") && !it.path.contains("reviews");
            if counts && Some(writes.fetch_add(1, Ordering::SeqCst)) == fault {
                return Treatment::status(403, "Forbidden");
            }
            Treatment::Pass
        });
        command.env("KUBE_HOST", proxy.url());
    }
    let output = command.output().unwrap();
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}
