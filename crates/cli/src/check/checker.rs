//! Takes objects from files and from the cluster to their verdicts.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::Value;
use tenancy_cluster::{Cluster, inspect};
use tenancy_core::admission::Admission;
use tenancy_core::guardrail::{ClusterDefaults, Enforcement, JudgedKind, Target};
use tenancy_core::manifest::{describe, flatten};
use tenancy_core::model::PolicyKind;
use tenancy_core::object::{elements, entries};
use tenancy_core::policy::{NotJudged, Place};
use tenancy_core::problem::Path;
use tenancy_core::source::Source;
use tenancy_core::yaml::Scalars;

use super::namespaces::Namespaces;
use super::report::{Finding, Report};
use super::rulebook::Rulebook;
use super::selection::Selection;
use super::unread_defaults::UnreadDefaults;
use crate::input::{Input, Unusable};

pub struct Checker {
    pub rulebook: Rulebook,
    pub namespaces: Namespaces,
    pub defaults: ClusterDefaults,
    pub unread_defaults: Option<UnreadDefaults>,
    pub selection: Selection,
    pub report: Report,
}

impl Checker {
    pub fn files(&mut self, paths: &[PathBuf]) {
        // A claim's volume can come after it, so those that name one wait until all is read.
        let mut waiting = Vec::new();
        for input in Input::expand(paths) {
            let read = input.and_then(|input| {
                let file = input.name();
                input.read(Scalars::Kubernetes, |document| {
                    let mut names_a_volume = false;
                    for (_, object) in flatten(&document.value) {
                        self.defaults.note(&object);
                        names_a_volume |= object["spec"]["volumeName"].is_string();
                    }
                    if names_a_volume {
                        waiting.push((file.clone(), document));
                    } else {
                        self.document(&file, &document);
                    }
                })
            });
            if let Err(unusable) = read {
                self.report.add_unusable(unusable);
            }
        }
        for (file, document) in waiting {
            self.document(&file, &document);
        }
        if let Some(cause) = self.why_the_input_is_wrong() {
            self.report.add_unusable(Unusable { file: "the input".into(), line: None, cause });
        }
    }

    /// Recognises the two ways in which a broken pipeline leaves nothing to judge. Any other input
    /// without a judged object can be meant so, and only gets a warning.
    fn why_the_input_is_wrong(&self) -> Option<String> {
        if self.report.judged_by_own_rules > 0 || !self.report.unusable.is_empty() {
            return None;
        }
        if self.report.objects == 0 {
            return Some(
                "no Kubernetes object in it; did the command that makes them fail?".into(),
            );
        }
        let namespace =
            self.defaults.namespace.as_ref().filter(|_| self.report.has_skipped("default"))?;
        Some(format!(
            "nothing was judged, because its objects name the namespace default and not \
             {namespace}; render them for {namespace}, as with `helm template -n {namespace}`, or \
             pass --name"
        ))
    }

    fn document(&mut self, file: &str, document: &tenancy_core::yaml::Document) {
        for (place, object) in flatten(&document.value) {
            let line = |field: &Path| Some(document.line(&place.concat(field)));
            self.object(file, &object, line);
        }
    }

    pub async fn live(&mut self, cluster: &Cluster) -> Result<()> {
        let namespaces = self.rulebook.namespaces(self.defaults.namespace.as_deref());
        ensure!(
            !namespaces.is_empty(),
            "--live finds no tenant's namespace to look into; pass --namespace"
        );
        // The API server has already given its default classes to the objects that exist.
        self.defaults = ClusterDefaults {
            minor_version: self.defaults.minor_version,
            now: self.defaults.now,
            volumes: std::mem::take(&mut self.defaults.volumes),
            priority_classes: std::mem::take(&mut self.defaults.priority_classes),
            runtime_classes: std::mem::take(&mut self.defaults.runtime_classes),
            reservations: std::mem::take(&mut self.defaults.reservations),
            fills_node_selector: cluster.store.fresh().features().await?.fills_node_selector,
            ..ClusterDefaults::default()
        };
        self.unread_defaults = None;
        self.namespaces.forget_use();
        for namespace in namespaces {
            for object in inspect::running(cluster.client(), &namespace, Target::ALL).await? {
                self.object("cluster", object.body(), |_| None);
            }
        }
        Ok(())
    }

    fn object(&mut self, file: &str, object: &Value, line: impl Fn(&Path) -> Option<usize>) {
        self.report.objects += 1;
        let unusable = |field: &Path, cause: &dyn std::fmt::Display| {
            let name = describe(object);
            let cause =
                if name.is_empty() { cause.to_string() } else { format!("{name}: {cause}") };
            Unusable { file: file.to_owned(), line: line(field), cause }
        };
        let namespace = object["metadata"]["namespace"]
            .as_str()
            .filter(|name| !name.is_empty())
            .or(self.defaults.namespace.as_deref());
        let policies = &self.rulebook.policies;
        let has_rules = match JudgedKind::from_object(object) {
            Ok(kind) => kind.is_some() || policies.concern(object),
            Err(error) => return self.report.add_unusable(unusable(&error.field, &error)),
        };
        if !has_rules && holds_pods(object) {
            return self.report.note_unchecked(object);
        }
        let needs_namespace = self.selection.of_namespace().next().is_some();
        let is_reported = has_rules || (needs_namespace && is_namespaced(object));
        let rules = match self.rulebook.rules_for(namespace) {
            Ok(Some(rules)) if is_reported => rules,
            Ok(None) if is_reported => return self.report.skip(namespace.unwrap_or_default()),
            Err(cause) if is_reported => {
                return self.report.add_unusable(unusable(&Path::default(), &cause));
            }
            _ => return,
        };
        self.report.judged += 1;
        self.report.judged_by_own_rules += usize::from(has_rules);
        if has_rules && self.rulebook.is_a_guess(rules, namespace) {
            self.report.without_environment.insert(rules.tenant.clone());
        } else if has_rules && rules.is_empty() {
            self.report.unguarded.insert(rules.tenant.clone());
        }

        let environment = self.rulebook.chosen_environment.as_deref();
        let place = Place { tenant: &rules.tenant, environment, namespace };
        let state = self.namespaces.without(place, object);
        let admission = Admission {
            rules: Some(rules),
            policies,
            defaults: &self.defaults,
            place,
            namespace: state.ok(),
        };
        let (mut verdict, used) = match admission.judge(object) {
            Ok(judged) => judged,
            Err(error) => return self.report.add_unusable(unusable(&error.field, &error)),
        };
        if let Err(cause) = state {
            verdict.not_judged.extend(self.selection.of_namespace().map(|rule| NotJudged {
                rule: rule.into(),
                enforcement: Enforcement::Deny,
                cause: cause.to_owned(),
                is_error: true,
            }));
        }
        verdict
            .not_judged
            .extend(self.unread_defaults.iter().flat_map(|it| it.undecided(rules, object)));
        verdict.violations.retain(|it| self.selection.has(&it.rule));
        verdict.not_judged.retain(|it| self.selection.has(&it.rule));
        let admitted_to =
            state.ok().filter(|_| verdict.denial().is_none()).map(|it| it.object.id.name.clone());
        self.report.note_not_judged(verdict.not_judged);
        self.report.add_findings(verdict.violations.into_iter().map(|violation| Finding {
            file: file.to_owned(),
            line: line(&violation.field),
            object: describe(object),
            tenant: rules.tenant.clone(),
            violation,
        }));
        if let Some(name) = admitted_to {
            self.namespaces.count(&name, object, used);
        }
    }
}

/// Whether `object` is of one of Kubernetes' own kinds that live in a namespace.
fn is_namespaced(object: &Value) -> bool {
    PolicyKind::from_object(object).built_in().is_some()
}

/// Whether there is a pod's spec in `value`, as in the workloads of Argo, Knative and OpenShift.
fn holds_pods(value: &Value) -> bool {
    value["containers"].is_array()
        || elements(value).iter().chain(entries(value).map(|(_, value)| value)).any(holds_pods)
}
