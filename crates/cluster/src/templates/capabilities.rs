//! Makes `.Capabilities.APIVersions` of a chart what it is under `helm install`.
//!
//! `helm template` has a built-in list, with versions that Kubernetes removed long ago, and
//! `--api-versions` only adds to it. So the chart gets one more template, which Helm renders first
//! and which cuts the built-in part off the list. That way Helm never needs the cluster's credentials.

use std::sync::Arc;

use super::chart::Files;
use crate::client::Served;
use crate::error::Result;
use crate::store::{Mode, Reader};

/// The entry after which the cluster's own begin.
const MARK: &str = "tenancy.tf/served";

const OVERRIDE: &str = r#"
{{- define "tenancy.capabilities" }}
  {{- $_ := set .chart "Capabilities" .capabilities }}
  {{- range .chart.Subcharts }}
    {{- include "tenancy.capabilities" (dict "chart" . "capabilities" $.capabilities) }}
  {{- end }}
{{- end }}
{{- $start := 0 }}
{{- range $index, $entry := .Capabilities.APIVersions }}
  {{- if eq $entry "tenancy.tf/served" }}{{ $start = add1 $index }}{{ end }}
{{- end }}
{{- $capabilities := dict "APIVersions" (slice .Capabilities.APIVersions $start)
    "KubeVersion" .Capabilities.KubeVersion "HelmVersion" .Capabilities.HelmVersion }}
{{- include "tenancy.capabilities" (dict "chart" . "capabilities" $capabilities) }}
"#;

/// The lines of a chart that ask which APIs are served.
#[derive(Debug, Default)]
pub struct Questions(String);

impl Questions {
    /// Those in `files`, and in the archives of subcharts among them.
    pub fn in_chart(files: &Files) -> Self {
        let mut lines = String::new();
        for content in files.with_subcharts() {
            let text = String::from_utf8_lossy(&content);
            // A helper of a library chart can take the version as an argument.
            let asks =
                |line: &&str| line.contains("APIVersions") || line.contains("apiVersions.has");
            lines.extend(text.lines().filter(asks));
        }
        Self(lines)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The entries of `served` that the chart names, and that come or go with an add-on. They are
    /// among its inputs, so that it is applied again when one does.
    pub fn answers<'a>(&self, served: &'a [String]) -> Vec<&'a str> {
        const BUILT_IN: [&str; 4] = [
            "admissionregistration.k8s.io",
            "apiextensions.k8s.io",
            "networking.k8s.io",
            "rbac.authorization.k8s.io",
        ];
        let is_built_in = |entry: &str| match entry.split('/').collect::<Vec<_>>()[..] {
            [_] => true,
            ["v1", _] => false,
            [group, _] => !group.contains('.') || BUILT_IN.contains(&group),
            _ => false,
        };
        let named = served.iter().filter(|entry| self.0.contains(&format!("\"{entry}\"")));
        named.map(String::as_str).filter(|entry| !is_built_in(entry)).collect()
    }
}

/// Adds the template that leaves a chart only the APIs of [`arguments`].
pub fn add_override(files: &mut Files) {
    // Helm renders the template with the most folders in its path first.
    files.0.insert(format!("templates/{}capabilities.yaml", "z/".repeat(40)), OVERRIDE.into());
}

/// The arguments that give `helm template` the `served` APIs.
pub fn arguments(served: &[String]) -> impl Iterator<Item = String> {
    // Linux limits the length of each argument.
    let lists = served.chunks(200).map(|entries| entries.join(","));
    [MARK.to_owned()].into_iter().chain(lists).map(|list| format!("--api-versions={list}"))
}

/// Every `apiVersion` and every `apiVersion/Kind` that the cluster serves. As with Helm, an API whose
/// server is down has no kinds.
pub async fn served(reader: Reader<'_>) -> Result<Arc<Vec<String>>> {
    let read = async {
        let mut entries = Vec::new();
        for (version, kinds) in reader.client().all_kinds().await? {
            let kinds = match kinds {
                Err(error) if error.is_of_an_add_on() => Vec::new(),
                kinds => kinds?,
            };
            entries
                .extend(kinds.iter().map(|Served { kind, .. }| format!("{version}/{}", kind.name)));
            entries.push(version);
        }
        entries.sort();
        Ok(entries)
    };
    // An apply asks again for each resource, because the one before it may have installed a CRD.
    let store = reader.store;
    let memo =
        if reader.mode == Mode::Apply { &store.served_apis } else { &store.snapshot.served_apis };
    memo.get(&(), read).await
}
