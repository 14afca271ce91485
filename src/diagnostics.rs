//! Turns the model's problems and the cluster's errors into what the CLI shows.

use tenancy_cluster::Error;
use tenancy_core::model::{Quota, Spec, Workspace};
use tenancy_core::problem::{self, Path, Problem};
use tenancy_core::record::Unusable;
use tenancy_core::refusal::{Refusal, Refusals};
use tenancy_core::schema::{Declared, Schema};
use tenancy_plugin::{Diagnostic, Diagnostics, Step};

/// Why a call of Terraform's failed.
#[derive(Debug)]
pub enum CallError {
    /// The provider will not do it.
    Refused(Refusals),
    /// The provider could not do it.
    Cluster(Error),
    /// The cause is already in the form that the user sees.
    Diagnostics(Diagnostics),
}

impl From<Refusals> for CallError {
    fn from(refusals: Refusals) -> Self {
        Self::Refused(refusals)
    }
}

impl From<Unusable> for CallError {
    fn from(unusable: Unusable) -> Self {
        Self::Refused(unusable.into())
    }
}

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        match error {
            Error::Record(unusable) => unusable.into(),
            error => Self::Cluster(error),
        }
    }
}

impl From<Diagnostics> for CallError {
    fn from(diagnostics: Diagnostics) -> Self {
        Self::Diagnostics(diagnostics)
    }
}

impl From<Diagnostic> for CallError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Diagnostics(diagnostic.into())
    }
}

/// What it takes to point into a resource's configuration. The default points nowhere.
#[derive(Default)]
pub struct Configured {
    pub type_name: &'static str,
    /// A tenant's own `quota`. Its environments can name others.
    pub quota: Option<String>,
}

impl CallError {
    /// One diagnostic for each cause, under `summary`.
    pub fn into_diagnostics(self, summary: &str, resource: &Configured) -> Diagnostics {
        match self {
            Self::Refused(refusals) => Diagnostics(
                refusals.iter().map(|refusal| of_refusal(summary, resource, refusal)).collect(),
            ),
            Self::Cluster(error) => Diagnostic::error(summary, error.to_string()).into(),
            Self::Diagnostics(diagnostics) => diagnostics,
        }
    }
}

/// The diagnostic for `refusal`, pointing at the argument that the user has to change.
fn of_refusal(summary: &str, resource: &Configured, refusal: &Refusal) -> Diagnostic {
    let Configured { type_name, quota } = resource;
    let diagnostic = Diagnostic::error(summary, refusal.to_string());
    let is_tenant = *type_name == "tenancy_tenant";
    match refusal {
        Refusal::AlreadyExists(id) => {
            let block = import_block(type_name, &id.name);
            Diagnostic::error(
                summary,
                format!("{refusal}. To manage it here, import it:\n\n{block}"),
            )
        }
        Refusal::Missing { id, .. } | Refusal::Retired(id)
            if is_tenant && id.kind == Quota::KIND =>
        {
            match quota {
                Some(own) => diagnostic.at(if *own == id.name { "quota" } else { "environment" }),
                None => diagnostic,
            }
        }
        Refusal::Missing { id, .. } | Refusal::Retired(id)
            if is_tenant && id.kind == Workspace::KIND =>
        {
            diagnostic.at("workspace")
        }
        Refusal::Template { origin, .. } if is_tenant && origin.instance.is_none() => {
            diagnostic.at("template")
        }
        Refusal::AboveBudget { .. } if is_tenant => diagnostic.at("namespaces.quota_amounts"),
        Refusal::OwnedElsewhere { .. }
        | Refusal::NotAdopted { .. }
        | Refusal::Restored { .. }
        | Refusal::OthersSandbox { .. } => diagnostic.at("namespaces"),
        _ => diagnostic,
    }
}

/// An `import` block to show in a message. It is indented, so that the CLIs do not wrap it.
pub fn import_block(type_name: &str, id: &str) -> String {
    format!("  import {{\n    to = {type_name}.<this resource>\n    id = {id:?}\n  }}")
}

/// The problems of a document of `T`. A warning names `subject` in its title, because the CLIs show
/// equal titles only once.
pub fn of_problems<T: Declared>(subject: &str, problems: Vec<Problem>) -> Vec<Diagnostic> {
    let diagnostic = |problem: Problem| {
        let Problem { severity, path, message } = problem;
        let place = if path.0.is_empty() { "block".to_owned() } else { path.to_string() };
        let diagnostic = match severity {
            problem::Severity::Error => Diagnostic::error(format!("Invalid {place}"), message),
            problem::Severity::Warning => {
                Diagnostic::warning(format!("{subject}: check {place}"), message)
            }
        };
        Diagnostic { path: attribute_path::<T>(path), ..diagnostic }
    };
    problems.into_iter().map(diagnostic).collect()
}

/// As much of `path` as the CLI can follow: it cannot point into a set.
fn attribute_path<T: Declared>(path: Path) -> Vec<Step> {
    let root = T::schema();
    let mut schema = &root;
    let step = |step| {
        let step = match (step, schema) {
            (problem::PathStep::Field(name), Schema::Block(block)) => {
                schema = &block.field(&name)?.schema;
                Step::Attribute(name)
            }
            (problem::PathStep::Index(index), Schema::List(element)) => {
                schema = element;
                Step::Index(index)
            }
            (problem::PathStep::Key(key), Schema::Map(element)) => {
                schema = element;
                Step::Key(key)
            }
            _ => return None,
        };
        Some(step)
    };
    path.0.into_iter().map_while(step).collect()
}

#[cfg(test)]
mod tests {
    use tenancy_core::model::{Template, TemplateInstance};
    use tenancy_core::refusal::{Outlook, TemplateOrigin};

    use super::*;

    fn diagnostic(type_name: &'static str, refusal: Refusal) -> Diagnostic {
        let resource = Configured { type_name, quota: Some("small".into()) };
        CallError::Refused(refusal.into()).into_diagnostics("Cannot", &resource).0.remove(0)
    }

    #[test]
    fn a_quotas_refusal_points_at_the_argument_that_names_it() {
        let path =
            |name| diagnostic("tenancy_tenant", Refusal::Retired(Quota::KIND.named(name))).path;
        assert_eq!(path("small"), [Step::Attribute("quota".into())]);
        assert_eq!(path("production"), [Step::Attribute("environment".into())]);
    }

    #[test]
    fn a_record_that_exists_comes_with_its_import_block() {
        let detail =
            diagnostic("tenancy_quota", Refusal::AlreadyExists(Quota::KIND.named("small"))).detail;
        assert!(
            detail.contains("to = tenancy_quota.<this resource>\n    id = \"small\""),
            "{detail}"
        );
    }

    #[test]
    fn a_templates_refusal_points_at_the_tenants_block_only_if_that_applies_it() {
        let path = |instance| {
            let origin = TemplateOrigin { template: Template::id("base", None), instance };
            let refusal = origin.refusal(&"team".parse().unwrap(), "broken", Outlook::Final);
            diagnostic("tenancy_tenant", refusal).path
        };
        assert_eq!(path(None), [Step::Attribute("template".into())]);
        assert_eq!(path(Some(TemplateInstance::KIND.named("extra"))), []);
    }

    #[test]
    fn a_path_into_a_set_ends_at_the_set() {
        let in_set = Path::default().fields("scopes").join(problem::PathStep::Index(1));
        assert_eq!(attribute_path::<Quota>(in_set), [Step::Attribute("scopes".into())]);
        let in_list = Path::default().fields("limit").join(problem::PathStep::Index(1));
        assert_eq!(
            attribute_path::<Quota>(in_list),
            [Step::Attribute("limit".into()), Step::Index(1)]
        );
    }
}
