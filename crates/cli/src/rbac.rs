//! `tenancy rbac`: the least extra role for the templates and other features in use.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use tenancy_cluster::store::Mode;
use tenancy_core::install::roles::PolicyRule;
use tenancy_core::keys;
use tenancy_core::model::Subject;
use tenancy_core::names::{ServiceAccountName, SubjectName};
use tenancy_core::object::{Kind, Object};
use tenancy_core::rbac::{binding, cluster_role, rule};
use tenancy_core::reconciler::{self, Needs};

use crate::connect::Connect;

const EXAMPLES: &str = "\
Run it again when templates gain a kind, or Secrets in another namespace. The `reconcile` block
keeps reconcile's role in step by itself. Without it, also run this when a new ClusterRole is bound,
and with the first pool, `ttl`, `owners_may_delete`, `hibernation`, `argocd` or `prices`.

Examples:
  tenancy rbac --group drift-checkers | kubectl apply -f -
  tenancy rbac --for apply --service-account ci/terraform | kubectl apply -f -";

/// Print the roles that the features in use need beyond those of plan, apply or reconcile
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Rbac {
    /// The role to add to
    #[arg(long = "for", value_enum, default_value = "plan")]
    purpose: Purpose,
    /// Bind the roles to this user
    #[arg(long, value_name = "NAME")]
    user: Vec<SubjectName>,
    /// Bind the roles to this group
    #[arg(long, value_name = "NAME")]
    group: Vec<SubjectName>,
    /// Bind the roles to this service account
    #[arg(long, value_name = "NAMESPACE/NAME")]
    service_account: Vec<ServiceAccountName>,
    #[command(flatten)]
    connect: Connect,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Purpose {
    Plan,
    Apply,
    Reconcile,
}

impl Rbac {
    pub async fn run(self) -> Result<ExitCode> {
        let cluster = self.connect.open()?;
        let reader = cluster.store.reader(Mode::Refresh);
        let needs = match self.purpose {
            Purpose::Plan | Purpose::Apply => Needs::read(&reader).await??,
            Purpose::Reconcile => Needs::read_for_reconcile(&reader).await??,
        };
        let role = match self.purpose {
            Purpose::Plan => cluster_role(keys::PLAN_TEMPLATES, needs.rules_to_plan()),
            Purpose::Apply => cluster_role("tenancy:apply-templates", needs.rules_to_apply()),
            Purpose::Reconcile => reconciler::features_role(&needs, None),
        };
        let subjects: BTreeSet<_> = (self.user.into_iter().map(Subject::User))
            .chain(self.group.into_iter().map(Subject::Group))
            .chain(self.service_account.into_iter().map(Subject::ServiceAccount))
            .collect();

        let name = &role.id.name.clone();
        let mut objects =
            vec![role, binding(Kind::CLUSTER_ROLE_BINDING.named(name), name, &subjects)];
        // The other two roles can read these already.
        for (namespace, names) in
            needs.secrets().into_iter().filter(|_| self.purpose == Purpose::Plan)
        {
            let secrets = PolicyRule { resource_names: names, ..rule("", &["secrets"], &["get"]) };
            objects.push(Object::new(
                Kind::ROLE.within(namespace, name),
                json!({ "rules": [secrets] }),
            ));
            let mut bound = binding(Kind::ROLE_BINDING.within(namespace, name), name, &subjects);
            bound.set(&["roleRef", "kind"], "Role");
            objects.push(bound);
        }
        objects.retain(|object| !subjects.is_empty() || !object.id.kind.name.ends_with("Binding"));
        crate::output::print_objects(&objects)?;
        Ok(ExitCode::SUCCESS)
    }
}
