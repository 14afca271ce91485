//! Makes `.Capabilities.APIVersions` of a chart what it is under `helm install`.
//!
//! `helm template` has a built-in list, with versions that Kubernetes removed long ago, and
//! `--api-versions` only adds to it. So the chart gets one more template, which Helm renders first
//! and which cuts the built-in part off the list. That way Helm never needs the cluster's credentials.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::chart::Files;
use crate::client::ServedApis;
use crate::error::Result;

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
    "KubeVersion" .Capabilities.KubeVersion "HelmVersion" .Capabilities.HelmVersion
    "Copy" .Capabilities }}
{{- include "tenancy.capabilities" (dict "chart" . "capabilities" $capabilities) }}
"#;

/// The lines of a chart that ask which APIs are served.
#[derive(Debug, Default)]
pub struct Questions(String);

impl Questions {
    pub fn in_chart(files: &Files) -> Self {
        let mut lines = String::new();
        for content in files.0.values() {
            let text = String::from_utf8_lossy(content);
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

    /// Fails if the chart asks for a kind of an API that is down. To answer "no" would prune the
    /// objects that depend on it.
    pub fn ensure_answerable(&self, served: &ServedApis) -> Result<()> {
        let asked =
            served.unavailable.iter().find(|(version, _)| self.0.contains(&format!("{version}/")));
        asked.map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    /// The entries of `served` that the chart names, and that come or go with an add-on. They are
    /// among its inputs, so that it is applied again when one does.
    pub fn answers<'a>(&self, served: &'a ServedApis) -> Vec<&'a str> {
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
        let named = served.names.iter().filter(|entry| self.0.contains(&format!("\"{entry}\"")));
        named.map(String::as_str).filter(|entry| !is_built_in(entry)).collect()
    }
}

/// Adds the template that leaves a chart only the APIs of [`arguments`].
pub fn add_override(files: &mut Files) {
    let templates =
        files.0.iter_mut().filter(|(name, _)| name.split('/').any(|it| it == "templates"));
    for (_, content) in templates {
        *content = with_helms_own_version(content);
    }
    // Helm renders the template with the most folders in its path first.
    files.0.insert(format!("templates/{}capabilities.yaml", "z/".repeat(40)), OVERRIDE.into());
}

/// `template`, reading `KubeVersion` from Helm's own capabilities. The override can hold only a copy of that
/// Go struct, which lacks the methods: it has no `GitVersion`, and does not print as a version.
fn with_helms_own_version(template: &[u8]) -> Vec<u8> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"(?s-u)\{\{.*?\}\}", r"(?-u)([\w.$]*)\.KubeVersion\b(\.GitVersion|\.String)?"]
            .map(|it| Regex::new(it).expect("the expressions are valid"))
    });
    let [action, reference] = &*PATTERNS;
    let redirect = |found: &Captures<'_>| {
        let owner = String::from_utf8_lossy(&found[1]);
        // `.Chart` has a `KubeVersion` too, which is a string.
        let is_meant = (owner.ends_with(".Capabilities") || found.get(2).is_some())
            && !owner.contains("Values");
        [&found[1], if is_meant { &b".Copy"[..] } else { &[] }, &found[0][found[1].len()..]]
            .concat()
    };
    action
        .replace_all(template, |it: &Captures<'_>| {
            reference.replace_all(&it[0], redirect).into_owned()
        })
        .into_owned()
}

/// The arguments that give `helm template` the `served` APIs.
pub fn arguments(served: &ServedApis) -> impl Iterator<Item = String> {
    // Linux limits the length of each argument.
    let lists = served.names.chunks(200).map(|entries| entries.join(","));
    [MARK.to_owned()].into_iter().chain(lists).map(|list| format!("--api-versions={list}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    fn asking(entries: &[&str]) -> Questions {
        let lines: Vec<_> = entries
            .iter()
            .map(|it| format!("{{{{ .Capabilities.APIVersions.Has \"{it}\" }}}}\n"))
            .collect();
        Questions::in_chart(&Files([("templates/all.yaml".into(), lines.concat().into())].into()))
    }

    #[test]
    fn only_what_comes_with_an_add_on_is_among_a_charts_inputs() {
        let names = ["apps/v1", "example.org/v1", "example.org/v1/Widget", "other.org/v1"];
        let served = ServedApis { names: names.map(String::from).into(), unavailable: Vec::new() };
        assert_eq!(asking(&names[..3]).answers(&served), names[1..3]);
    }

    #[test]
    fn only_the_clusters_version_is_redirected_and_only_in_actions() {
        let template = "# .Capabilities.KubeVersion\n{{ $.Capabilities.KubeVersion }} \
            {{ $all.KubeVersion.GitVersion }} {{ .Chart.KubeVersion }} {{ .Values.Capabilities.KubeVersion }}";
        let expected =
            template.replace("$.Capabilities", "$.Capabilities.Copy").replace("$all", "$all.Copy");
        assert_eq!(
            String::from_utf8(with_helms_own_version(template.as_bytes())).unwrap(),
            expected
        );
    }

    #[test]
    fn a_kind_of_an_api_that_is_down_is_not_taken_as_absent() {
        let unavailable = vec![("example.org/v1".into(), Error::Helm("down".into()))];
        let served = ServedApis { names: Vec::new(), unavailable };
        assert!(
            asking(&["example.org/v1", "apps/v1/Deployment"]).ensure_answerable(&served).is_ok()
        );
        assert_eq!(
            asking(&["example.org/v1/Widget"]).ensure_answerable(&served).unwrap_err().to_string(),
            "down"
        );
    }
}
