//! Converts MTO's Template, and its three kinds of template instance.

use serde_json::{Value, json};
use tenancy_core::manifest::flatten;
use tenancy_core::model::{Template, TemplateInstance};
use tenancy_core::object::{elements, group_of};
use tenancy_core::problem::Path;
use tenancy_core::schema::Declared;
use tenancy_core::yaml::{self, Scalars};

use super::labels;
use super::source::{Source, path};
use crate::output::to_yaml;

/// `typed` is the same object with its scalars as Kubernetes reads them, which manifests need.
pub fn template(source: &mut Source<'_>, typed: &Value) {
    let block = Template::block();
    source.carry(block, "metadata.name", "name");
    source.carry(block, "parameters", "parameter");
    source.carry(block, "resources.gotemplate", "go_template");
    manifests(source, &typed["resources"]["manifests"]);
    helm(source);

    let mut copies = Vec::new();
    for (key, kind) in [("secrets", "Secret"), ("configMaps", "ConfigMap")] {
        for at in source.each(&path("resources.resourceMappings").fields(key)) {
            let [namespace, name] =
                ["namespace", "name"].map(|field| source.take(&at.fields(field)));
            copies.push(json!({ "kind": kind, "namespace": namespace, "name": name }));
        }
    }
    source.set("copy", copies, &path("resources.resourceMappings"));

    for text in ["resources.gotemplate", "resources.helm"].map(path) {
        if labels::are_mentioned(&source.get(&text).to_string()) {
            source.note(&text, labels::BY_HAND);
        }
    }
}

fn manifests(source: &mut Source<'_>, typed: &Value) {
    let from = path("resources.manifests");
    if !typed.is_array() {
        return;
    }
    source.take(&from);
    let mut objects: Vec<_> = flatten(typed).map(|(_, object)| object.into_owned()).collect();
    objects.iter_mut().for_each(labels::rewrite_manifest);
    if objects.iter().any(|object| labels::are_mentioned(&object.to_string())) {
        source.note(&from, labels::BY_HAND);
    }
    // Other API groups have a kind of that name too, such as one that refers to a vault.
    let (secret, plain): (Vec<_>, Vec<_>) = objects.iter().partition(|object| {
        object["kind"] == "Secret"
            && group_of(object["apiVersion"].as_str().unwrap_or_default()).is_empty()
    });
    if !secret.is_empty() {
        source.note(
            &from,
            "its Secrets are in `sensitive_manifests`, and so in the HCL; take them from a \
             variable instead",
        );
    }
    for (to, objects) in [("manifests", plain), ("sensitive_manifests", secret)] {
        let text = tenancy_core::words::join(objects.into_iter().map(to_yaml), "---\n");
        source.set(to, (!text.is_empty()).then(|| json!([text])), &from);
    }
}

fn helm(source: &mut Source<'_>) {
    let block = Template::block();
    for (from, to) in [
        ("chart.repository.name", "chart"),
        ("chart.repository.repoUrl", "repository"),
        ("chart.repository.version", "version"),
        ("chart.version", "version"),
        ("releaseName", "release_name"),
        ("values", "values"),
    ] {
        source.carry(block, &format!("resources.helm.{from}"), &format!("helm.{to}"));
    }
    let helm = &source.arguments["helm"];
    if let Some(registry) = helm["repository"].as_str()
        && registry.starts_with("oci://")
        && let Some(chart) = helm["chart"].as_str()
    {
        source.arguments["helm"]["chart"] =
            format!("{}/{chart}", registry.trim_end_matches('/')).into();
        source.arguments["helm"]["repository"].take();
    }

    // An entry of `setValues` that cannot go into `values` is not taken, and so is reported later.
    let settings = source.each(&path("resources.helm.setValues"));
    let values_text = source.arguments["helm"]["values"].as_str().unwrap_or_default();
    let mut values = match yaml::parse(values_text, Scalars::Kubernetes).as_deref() {
        _ if settings.is_empty() => return,
        Ok([]) => json!({}),
        Ok([only]) => only.value.clone(),
        _ => return,
    };
    for at in settings {
        let setting = source.get(&at);
        let Some(name) = setting["name"].as_str().filter(|name| !name.contains(['[', '\\', ',']))
        else {
            continue;
        };
        let text = setting["value"].as_str().unwrap_or_default();
        let is_text = setting["forceString"].as_str().and_then(yaml::boolean) == Some(true);
        // Like `helm --set`, convert only booleans, integers and null.
        let typed = text
            .parse::<Value>()
            .ok()
            .filter(|value| !is_text && (value.is_boolean() || value.is_i64() || value.is_null()));
        if let Some(slot) = name.split('.').try_fold(&mut values, super::source::slot) {
            *slot = typed.unwrap_or_else(|| text.into());
            source.take(&at);
        }
    }
    source.set("helm.values", to_yaml(&values), &path("resources.helm.values"));
}

/// Takes the template name, parameters and `sync` of the instance at `at`. The name goes into the
/// argument `key`.
pub fn take_template_use(source: &mut Source<'_>, at: &Path, key: &str) -> Value {
    let mut parameters = source.take_parameters(&at.fields("parameters"));
    parameters.extend(source.take_parameters(&at.fields("spec.parameters")));
    // MTO's default for `sync` is false and the provider's is true, so always write it out.
    let sync = Some(source.take(&at.fields("spec.sync")))
        .filter(|sync| !sync.is_null())
        .unwrap_or(false.into());
    json!({ key: source.take(&at.fields("spec.template")), "parameters": parameters, "sync": sync })
}

pub fn instance(source: &mut Source<'_>, is_namespaced: bool) {
    source.arguments = take_template_use(source, &Path::default(), "template");
    let name = source.take(&path("metadata.name"));
    if !is_namespaced {
        source.set("name", name, &path("metadata.name"));
        return source.carry(TemplateInstance::block(), "spec.selector", "selector");
    }
    // The provider's instances are cluster-scoped, so the namespace becomes part of the name.
    let namespace = source.get(&path("metadata.namespace"));
    let parts = [namespace, &name].map(Value::as_str);
    source.set(
        "name",
        tenancy_core::words::join(parts.into_iter().flatten(), "-"),
        &path("metadata.name"),
    );
    source.set("namespace", namespace.clone(), &path("metadata.namespace"));
}

/// The namespaces that the template of `arguments` copies from.
pub fn copy_sources(arguments: &Value) -> impl Iterator<Item = &str> {
    elements(&arguments["copy"]).iter().filter_map(|copy| copy["namespace"].as_str())
}
