//! Converts Stakater's ResourceSupervisor and ClusterResourceSupervisor to the `hibernation` of the tenants whose
//! namespaces they pick.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tenancy_core::model::{Hibernation, Selector};
use tenancy_core::names::{MAX_LABEL, slug, truncate_with_hash};
use tenancy_core::object::elements;
use tenancy_core::problem::Path;
use tenancy_core::resolve::{InheritedDocuments, ResolvedTenant, with_declared};
use tenancy_core::schema::Decoder;
use tenancy_core::{keys, words};

use super::labels;
use super::platform::{Resource, ResourceType};
use super::source::{Note, Source, is_blank, path};

/// The API group of the supervisors, in releases where a separate operator handles them.
pub const GROUP: &str = "hibernation.stakater.com";

pub struct Supervisor {
    name: String,
    schedule: Value,
    namespaces: BTreeSet<String>,
    selector: Option<Selector>,
    /// The AppProjects that it picks. MTO names each after its tenant.
    tenants: BTreeSet<String>,
    origin: Note,
}

impl Supervisor {
    /// `None` with a note if its schedule cannot be converted.
    pub fn read(source: &mut Source<'_>) -> Option<Self> {
        let mut take_first = |fields: [&str; 2]| {
            fields
                .map(|it| source.take(&path(it)))
                .into_iter()
                .find(|it| !it.is_null())
                .unwrap_or_default()
        };
        let schedule = json!({
            "sleep": take_first(["spec.schedule.sleepSchedule", "spec.hibernation.sleepSchedule"]),
            "wake": take_first(["spec.schedule.wakeSchedule", "spec.hibernation.wakeSchedule"]),
        });
        let cause = match Decoder::read::<Hibernation>(&schedule) {
            Ok(read) => read.sleep.is_none().then(|| "it has no schedule".to_owned()),
            Err(problems) => Some(problems.to_string()),
        };
        if let Some(cause) = cause {
            source.note(&Path::default(), &format!("it is left out: {cause}"));
            return None;
        }
        let texts = |list: Value| {
            elements(&list).iter().filter_map(|it| it.as_str().map(String::from)).collect()
        };
        let is_a_list = source.get(&path("spec.namespaces")).is_array();
        let mut namespaces: BTreeSet<_> = texts(source.take(&path(if is_a_list {
            "spec.namespaces"
        } else {
            "spec.namespaces.names"
        })));
        if source.get(&path("kind")) == "ResourceSupervisor" {
            namespaces.extend(source.get(&path("metadata.namespace")).as_str().map(String::from));
        }
        let selector = take_selector(source);
        let tenants = texts(source.take(&path("spec.argocd.appProjects")));
        source.take(&path("spec.argocd.namespace"));
        let name = slug(source.take(&path("metadata.name")).as_str().unwrap_or("asleep"));
        source.report_remaining();
        let origin = source.note_at(&Path::default(), "");
        Some(Self {
            name: truncate_with_hash(&name, "", MAX_LABEL),
            schedule,
            namespaces,
            selector,
            tenants,
            origin,
        })
    }

    /// Gives its schedule to each tenant among `resources` that it picks whole, and else to a new environment.
    pub fn add_to(&self, resources: &mut [Resource], notes: &mut Vec<Note>) {
        let mut note = |text: String| {
            let text = format!("{}: {text}", self.origin.text);
            notes.push(Note { text, ..self.origin.clone() });
        };
        let mut found = BTreeSet::new();
        for Resource { arguments, .. } in
            resources.iter_mut().filter(|it| it.ty == ResourceType::Tenant)
        {
            let picked =
                with_declared(arguments, &InheritedDocuments::default(), |it| self.picks_in(it));
            let Some((names, is_whole)) = picked.filter(|(names, _)| !names.is_empty()) else {
                continue;
            };
            let environments = elements(&arguments["environment"]);
            let is_taken = |it: &Value| {
                it["name"] == self.name
                    || elements(&it["namespaces"])
                        .iter()
                        .any(|it| names.iter().any(|name| it == name))
            };
            if !arguments["hibernation"].is_null() || environments.iter().any(is_taken) {
                note(format!(
                    "tenant {} keeps the schedule that it has already",
                    arguments["name"]
                ));
            } else if is_whole {
                arguments["hibernation"] = self.schedule.clone();
            } else {
                let new =
                    json!({ "name": self.name, "namespaces": names, "hibernation": self.schedule });
                arguments["environment"] = environments.iter().cloned().chain([new]).collect();
            }
            found.extend(names);
        }
        let missing = words::list(self.namespaces.difference(&found));
        if !missing.is_empty() {
            note(format!("no tenant of the input lists {missing}, so nothing sleeps there"));
        } else if found.is_empty() {
            note("it picks no namespace of a tenant in the input, and is left out".into());
        }
    }

    /// The namespaces of `tenant` that it picks, and whether it picks the tenant as such. Else a namespace that is
    /// added later, such as one for production, must not sleep.
    fn picks_in(&self, tenant: &ResolvedTenant<'_>) -> (Vec<String>, bool) {
        let picked = tenant.namespaces.values().filter(|it| {
            self.tenants.contains(tenant.name.as_str())
                || self.namespaces.contains(it.name.as_str())
                || self
                    .selector
                    .as_ref()
                    .is_some_and(|selector| selector.matches(&it.metadata.labels))
        });
        let names: Vec<_> = picked.map(|it| it.name.to_string()).collect();
        let of_any = [(keys::TENANT.to_owned(), tenant.name.to_string())].into();
        let is_whole = self.tenants.contains(tenant.name.as_str())
            || (names.len() == tenant.namespaces.len()
                && self.selector.as_ref().is_some_and(|it| it.matches(&of_any)));
        (names, is_whole)
    }
}

/// A selector that is not valid stays in `source`, and so is reported.
fn take_selector(source: &mut Source<'_>) -> Option<Selector> {
    let from = path("spec.namespaces.labelSelector");
    let mut parts = source.get(&from).as_object()?.clone();
    // Stakater's examples write `matchExpressions: {}`.
    parts.retain(|_, it| !is_blank(it));
    let mut holder = json!({ "selector": parts });
    labels::rewrite_under("selector", &mut holder, &mut |_| {});
    Selector::of_kubernetes(&holder["selector"]).inspect(|_| drop(source.take(&from)))
}
