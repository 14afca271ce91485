//! The reference pages, in the registries' layout. They are made from the schema that the built
//! provider gives the CLI, and from the examples.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::programs::Program;
use crate::{cli, workspace};

/// The folders of `docs` in which every page is generated.
pub const FOLDERS: [&str; 4] = ["resources", "data-sources", "functions", "list-resources"];

/// Each page by its path, for the provider in the folder `built`.
pub fn pages(built: &Path) -> Result<BTreeMap<PathBuf, String>> {
    // Only Terraform prints the schemas of lists and identities.
    let schema = cli::schema(Program::Terraform, built)?;
    let [docs, examples] = ["docs", "examples"].map(|folder| workspace::root().join(folder));
    let example = examples.join("provider/provider.tf");
    let index = page("tenancy Provider", &example, &schema["provider"]["block"])?;
    let mut pages = BTreeMap::from([(docs.join("index.md"), index)]);
    let [resources, data_sources, functions, lists] = FOLDERS;
    for (key, folder, title, example) in [
        ("resource_schemas", resources, "Resource", "resource.tf"),
        ("data_source_schemas", data_sources, "Data Source", "data-source.tf"),
        ("functions", functions, "Function", "function.tf"),
        ("list_resource_schemas", lists, "List Resource", "list-resource.tfquery.hcl"),
    ] {
        for (name, entry) in entries(&schema[key]) {
            let subject = entry.get("block").unwrap_or(entry);
            let (title, example) =
                (format!("{name} ({title})"), examples.join(folder).join(name).join(example));
            let text = if folder == lists {
                list_page(&title, &example, subject, &schema["resource_identity_schemas"][name])?
            } else {
                page(&title, &example, subject)?
            };
            pages.insert(
                docs.join(folder).join(format!("{}.md", name.trim_start_matches("tenancy_"))),
                text,
            );
        }
    }
    Ok(pages)
}

/// The part of a page that ends with its example.
fn opening(title: &str, example: &Path, subject: &Value) -> Result<String> {
    let example = fs::read_to_string(example)
        .with_context(|| format!("{title} needs {}", example.display()))?;
    Ok(format!(
        "---\n# Made by `cargo xtask docs`, from the schema and examples/.\n\
         page_title: {title:?}\n---\n\n\
         # {title}\n\n{}\n\n## Example\n\n```terraform\n{example}```\n",
        text(&subject["description"])
    ))
}

fn list_page(title: &str, example: &Path, subject: &Value, identity: &Value) -> Result<String> {
    let mut page = opening(title, example, subject)?;
    page.push_str(
        "\nSave that in a file whose name ends in `.tfquery.hcl`, and run `terraform query`. With\n\
         `-generate-config-out=generated.tf`, it also writes a resource and an `import` block for each result, as\n\
         the guide Restoring shows. It takes Terraform 1.14 or later; OpenTofu has no such command.\n\n\
         ## Identity of each result\n\n| Attribute | Type | Description |\n|---|---|---|\n",
    );
    for (name, attribute) in entries(&identity["attributes"]) {
        let (ty, description) = (type_name(&attribute["type"]), text(&attribute["description"]));
        writeln!(page, "| `{name}` | {ty} | {description} |")?;
    }
    Ok(page)
}

fn page(title: &str, example: &Path, subject: &Value) -> Result<String> {
    let mut page = opening(title, example, subject)? + "\n## Schema\n";
    if let Some(parameters) = subject["parameters"].as_array() {
        page.push_str("\n| Argument | Description |\n|---|---|\n");
        let optional =
            subject.get("variadic_parameter").map(|parameter| (parameter, " (optional)"));
        for (parameter, note) in parameters.iter().map(|parameter| (parameter, "")).chain(optional)
        {
            writeln!(
                page,
                "| `{}`{note} | {} |",
                text(&parameter["name"]),
                text(&parameter["description"])
            )?;
        }
    } else {
        block(&mut page, "", subject)?;
    }
    if let Ok(import) = fs::read_to_string(example.with_file_name("import.sh")) {
        write!(page, "\n## Import\n\n```shell\n{import}```\n")?;
    }
    Ok(page)
}

fn block(page: &mut String, prefix: &str, block: &Value) -> Result<()> {
    let mut attributes: Vec<_> = entries(&block["attributes"]).collect();
    attributes.sort_by_key(|(_, attribute)| {
        (attribute["required"] != true, attribute["computed"] == true)
    });
    if !attributes.is_empty() {
        page.push_str("\n| Attribute | Type | Description |\n|---|---|---|\n");
    }
    for (name, attribute) in attributes {
        let marks = [
            ("required", "**Required.** "),
            ("computed", "**Computed.** "),
            ("sensitive", "**Sensitive.** "),
        ];
        let marks: String =
            marks.iter().filter(|(key, _)| attribute[key] == true).map(|(_, mark)| *mark).collect();
        writeln!(
            page,
            "| `{name}` | {} | {marks}{} |",
            type_name(&attribute["type"]),
            text(&attribute["description"])
        )?;
    }
    for (name, nested) in entries(&block["block_types"]) {
        let repeats = if nested["nesting_mode"] == "list" { " (repeatable)" } else { "" };
        writeln!(
            page,
            "\n### `{prefix}{name}` block{repeats}\n\n{}",
            text(&nested["block"]["description"])
        )?;
        self::block(page, &format!("{prefix}{name}."), &nested["block"])?;
    }
    Ok(())
}

fn type_name(ty: &Value) -> String {
    match (ty.as_str(), ty[0].as_str()) {
        (Some(name), _) | (_, Some(name @ "object")) => name.to_owned(),
        (_, collection) => format!("{}({})", collection.unwrap_or_default(), type_name(&ty[1])),
    }
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
