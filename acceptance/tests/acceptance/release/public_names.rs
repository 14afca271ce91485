//! The names that configurations and scripts rely on: arguments, attributes, functions and flags.

use std::collections::BTreeSet;

use acceptance::{Program, Root, Scene, User, built};
use serde_json::Value;
use tenancy_core::object::{elements, entries};
use xtask::cli;

/// One line for each thing that a configuration or a script can rely on.
pub fn public_names(scene: &Scene, root: &Root<'_>) -> BTreeSet<String> {
    let printed: Value = root.run("providers schema -json").exits(0).stdout.parse().unwrap();
    let schema = &printed["provider_schemas"][cli::SOURCE];
    let mut names = BTreeSet::new();
    add_block("provider", &schema["provider"]["block"], &mut names);
    for (key, word) in [("resource_schemas", "resource"), ("data_source_schemas", "data")] {
        for (name, entry) in entries(&schema[key]) {
            add_block(&format!("{word} {name}"), &entry["block"], &mut names);
        }
    }
    let decoded = type_of_a_decoded_tenant(scene);
    for (name, function) in entries(&schema["functions"]) {
        let types: Value = elements(&function["parameters"])
            .iter()
            .map(|parameter| parameter["type"].clone())
            .collect();
        names.insert(format!(
            "function {name}({types}, {}...)",
            function["variadic_parameter"]["type"]
        ));
        let returned = if name == "decode_tenant" { &decoded } else { &function["return_type"] };
        add_type(&format!("function {name}()"), returned, &mut names);
    }
    add_command(scene, root, "", &mut names);
    add_lists_and_identities(&mut names);
    names
}

/// Whether the Terraform in use can tell if this build still has `name`.
pub fn can_be_checked(name: &str) -> bool {
    cli::terraform_has_queries() || !(name.starts_with("list ") || name.starts_with("identity "))
}

/// OpenTofu prints neither.
fn add_lists_and_identities(names: &mut BTreeSet<String>) {
    let schema = cli::schema(Program::Terraform, &built()).unwrap();
    for (name, list) in entries(&schema["list_resource_schemas"]) {
        names.insert(format!("list {name}"));
        add_block(&format!("list {name}"), &list["block"], names);
    }
    for (name, identity) in entries(&schema["resource_identity_schemas"]) {
        names.insert(format!("identity {name} has version {}", identity["version"]));
        for (part, attribute) in entries(&identity["attributes"]) {
            let path = format!("identity {name}.{part}");
            add_type(&path, &attribute["type"], names);
            let is_required = attribute["required_for_import"] == true;
            names.insert(format!(
                "{path} {}",
                if is_required { "must be set" } else { "can be left out" }
            ));
        }
    }
}

/// What `decode_tenant` gives by default. Its schema cannot tell, because an option changes that.
fn type_of_a_decoded_tenant(scene: &Scene) -> Value {
    let root = scene.root();
    root.write("output \"it\" { value = provider::tenancy::decode_tenant(\"name: a\") }")
        .try_apply()
        .exits(0);
    root.run("output -json").stdout.parse::<Value>().unwrap()["it"]["type"].take()
}

fn add_block(path: &str, block: &Value, names: &mut BTreeSet<String>) {
    for (name, attribute) in entries(&block["attributes"]) {
        let path = format!("{path}.{name}");
        add_type(&path, &attribute["type"], names);
        let marks = [("required", "must be set"), ("optional", "can be left out")];
        names.extend(
            marks
                .iter()
                .filter(|(key, _)| attribute[key] == true)
                .map(|(_, mark)| format!("{path} {mark}")),
        );
    }
    for (name, nested) in entries(&block["block_types"]) {
        names.insert(format!("{path}.{name}: {} block", nested["nesting_mode"].as_str().unwrap()));
        add_block(&format!("{path}.{name}"), &nested["block"], names);
    }
}

/// Adds an object type field by field, so that a later release can add a field to it.
fn add_type(path: &str, ty: &Value, names: &mut BTreeSet<String>) {
    match (ty.as_str(), ty[0].as_str()) {
        (Some(name), _) => drop(names.insert(format!("{path}: {name}"))),
        (_, Some("object")) => {
            entries(&ty[1])
                .for_each(|(name, field)| add_type(&format!("{path}.{name}"), field, names));
        }
        (_, collection) => add_type(&format!("{path}[{}]", collection.unwrap()), &ty[1], names),
    }
}

fn add_command(scene: &Scene, root: &Root<'_>, command: &str, names: &mut BTreeSet<String>) {
    let help = scene.tenancy(root, User::Planner, &format!("{command}-h")).exits(0).stdout.clone();
    for line in help.lines().map(str::trim_start).filter(|line| line.starts_with('-')) {
        let flags: Vec<_> = line
            .split([',', ' '])
            .filter(|word| !word.is_empty())
            .take_while(|word| word.starts_with('-'))
            .collect();
        let values = line
            .split_once("[possible values: ")
            .into_iter()
            .flat_map(|(_, rest)| rest.trim_end_matches(']').split(", "));
        names.extend(
            values.map(|value| format!("tenancy {command}{}={value}", flags[flags.len() - 1])),
        );
        names.extend(flags.iter().map(|flag| format!("tenancy {command}{flag}")));
    }
    let below = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    for name in below.filter(|name| *name != "help") {
        add_command(scene, root, &format!("{command}{name} "), names);
    }
}
