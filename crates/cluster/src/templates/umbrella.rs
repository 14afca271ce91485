//! An umbrella chart, by which one run of Helm renders a chart for many namespaces.
//!
//! Each namespace gets a copy of the chart as a subchart, so Helm itself merges its values, checks
//! them, and keeps them apart from the others'. Each copy is inside an empty chart named by its
//! position, because an alias would change `.Chart.Name`.

use std::io;
use std::path::Path;

use serde_json::{Map, Value, json};
use tenancy_core::object::{elements, entries};
use tenancy_core::yaml::{self, Scalars};

use super::chart::Files;
use super::helm::Release;

/// Gives each copy, and each of its subcharts, a `.Release` with its own namespace.
const NAMESPACES: &str = r#"
{{- define "tenancy.release" }}
  {{- $_ := set .chart "Release" .release }}
  {{- range .chart.Subcharts }}
    {{- include "tenancy.release" (dict "chart" . "release" $.release) }}
  {{- end }}
{{- end }}
{{- range .Subcharts }}
  {{- $release := set (deepCopy $.Release) "Namespace" .Values.tenancyNamespace }}
  {{- include "tenancy.release" (dict "chart" . "release" $release) }}
{{- end }}
"#;

/// How Helm starts each document of a copy, up to the copy's position. It splits what a template
/// renders at every `---`, so no value can bring this about.
const SOURCE: &str = "\n---\n# Source: umbrella/charts/n";

/// Whether Helm treats `values` the same in a subchart. There it reads no `tags`, and its versions
/// differ in what a null removes.
pub fn can_take(values: &Value) -> bool {
    fn has_null(value: &Value) -> bool {
        let mut inner = elements(value).iter().chain(entries(value).map(|(_, it)| it));
        value.is_null() || inner.any(has_null)
    }
    values.get("tags").is_none() && !has_null(values)
}

/// Writes a chart with `count` copies of `chart` into `folder`.
pub fn write(chart: &Files, count: usize, folder: &Path) -> io::Result<()> {
    let metadata = |name: &str| format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n").into();
    // Helm renders the template with the most folders in its path first.
    let first = format!("templates/{}namespaces.yaml", "z/".repeat(50));
    let mut files =
        Files([("Chart.yaml".into(), metadata("umbrella")), (first, NAMESPACES.into())].into());
    for position in 0..count {
        files.0.insert(format!("charts/n{position}/Chart.yaml"), metadata(&format!("n{position}")));
        chart.write_into(&folder.join(format!("charts/n{position}/charts/copy")))?;
    }
    files.write_into(folder)
}

/// The umbrella's values for the `releases` of `chart`. None if that has no name.
pub fn values(chart: &Files, releases: &[Release<'_>]) -> Option<Value> {
    let metadata = yaml::decode(chart.0.get("Chart.yaml")?).ok()?;
    let metadata = yaml::parse(&metadata, Scalars::Text).ok()?;
    let name = metadata.first()?.value["name"].as_str()?;
    let of_copy = |(position, release): (usize, &Release<'_>)| {
        let values = json!({ "tenancyNamespace": release.namespace, name: release.values });
        (format!("n{position}"), values)
    };
    Some(releases.iter().enumerate().map(of_copy).collect::<Map<_, _>>().into())
}

/// What Helm has `printed` for each of `count` copies. None if it has printed anything else.
pub fn split(printed: &str, count: usize) -> Option<Vec<String>> {
    let mut copies = vec![String::new(); count];
    let printed = format!("\n{}", printed.trim_end());
    let mut documents = printed.split(SOURCE);
    documents.next().filter(|before| before.trim().is_empty())?;
    for document in documents {
        let (position, _) = document.split_once('/')?;
        copies.get_mut(position.parse::<usize>().ok()?)?.extend(["---\n# ", document, "\n"]);
    }
    Some(copies)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_goes_to_the_copy_that_helm_names_first() {
        let document = |position: usize, text: &str| {
            format!(
                "---\n# Source: umbrella/charts/n{position}/charts/a/templates/b.yaml\n{text}\n"
            )
        };
        let forged = "# Source: umbrella/charts/n0/charts/a/templates/b.yaml\nb: 2";
        let printed = [document(0, "a: 1"), document(10, forged), document(0, "c: 3")].concat();
        let copies = split(&printed, 11).unwrap();
        let keys = |text: &String| -> String {
            let documents = yaml::parse(text, Scalars::Text).unwrap();
            documents
                .iter()
                .flat_map(|it| entries(&it.value))
                .map(|(key, _)| key.as_str())
                .collect()
        };
        assert_eq!([0, 1, 10].map(|position| keys(&copies[position])), ["ac", "", "b"]);
        assert_eq!(split(&printed, 10), None);
        assert_eq!(split("---\n# Source: other/a.yaml\na: 1\n", 1), None);
    }

    #[test]
    fn values_that_mean_something_else_in_a_subchart_are_not_taken() {
        assert!(can_take(&json!({ "image": { "tags": ["a"] }, "global": {} })));
        assert!(!can_take(&json!({ "tags": { "cache": false } })));
        assert!(!can_take(&json!({ "a": [{ "b": null }] })));
    }
}
