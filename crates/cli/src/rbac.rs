//! `tenancy rbac`: the least extra role for the templates and other features in use.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use tenancy_cluster::Needs;
use tenancy_core::keys;
use tenancy_core::model::Subject;
use tenancy_core::names::{ServiceAccountName, SubjectName};
use tenancy_core::object::{Kind, Object};
use tenancy_core::rbac::{binding, cluster_role, rule};

use crate::connect::Connect;

const RBAC: &str = "rbac.authorization.k8s.io";

const EXAMPLES: &str = "\
Run it again when templates gain a kind, or Secrets in another namespace. For reconcile, also when
a new ClusterRole is bound, and with the first pool, `ttl`, `owners_may_delete`, `hibernation`,
`argocd` or `prices`.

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
        let mut needs = Needs::read(&self.connect.open()?.store).await??;
        let (name, verbs): (_, &[&str]) = match self.purpose {
            Purpose::Plan => (keys::PLAN_TEMPLATES, &["get", "list"]),
            Purpose::Apply => {
                // tenancy-apply can already read and write every Secret.
                needs.secrets.clear();
                ("tenancy:apply-templates", &["get", "list", "create", "update", "patch", "delete"])
            }
            Purpose::Reconcile => {
                // Secrets are granted cluster-wide: a Role would be deleted with its namespace,
                // just when the namespace has to be repaired.
                if std::mem::take(&mut needs.secrets)
                    .keys()
                    .any(|namespace| namespace != keys::SYSTEM_NAMESPACE)
                {
                    needs.resources.entry(String::new()).or_default().insert("secrets".into());
                }
                (
                    "tenancy:reconcile-templates",
                    &["get", "list", "watch", "create", "update", "patch", "delete"],
                )
            }
        };
        let subjects: BTreeSet<_> = (self.user.into_iter().map(Subject::User))
            .chain(self.group.into_iter().map(Subject::Group))
            .chain(self.service_account.into_iter().map(Subject::ServiceAccount))
            .collect();

        let rules = needs.resources.iter().map(|(group, resources)| {
            rule(group, &resources.iter().map(String::as_str).collect::<Vec<_>>(), verbs)
        });
        let mut rules: Vec<_> = rules.collect();
        let role_resources = needs
            .resources
            .get(RBAC)
            .into_iter()
            .flatten()
            .filter(|resource| resource.ends_with("roles"));
        if self.purpose != Purpose::Plan {
            // Without these verbs, Kubernetes lets nobody write a role with rights that they lack.
            rules.extend(
                role_resources.map(|resource| rule(RBAC, &[resource], &["bind", "escalate"])),
            );
        }
        if self.purpose == Purpose::Reconcile && !needs.cluster_roles.is_empty() {
            let mut bind = rule(RBAC, &["clusterroles"], &["bind"]);
            bind.resource_names = Some(needs.cluster_roles.into_iter().collect());
            rules.push(bind);
        }
        if self.purpose == Purpose::Reconcile {
            rules.extend(needs.of_features);
        }

        let mut objects = vec![
            cluster_role(name, rules),
            binding(Kind::CLUSTER_ROLE_BINDING.named(name), name, &subjects),
        ];
        for (namespace, names) in needs.secrets {
            let mut secrets = rule("", &["secrets"], &["get"]);
            secrets.resource_names = (!names.is_empty()).then(|| names.into_iter().collect());
            objects.push(Object::new(
                Kind::ROLE.within(&namespace, name),
                json!({ "rules": [secrets] }),
            ));
            let mut bound = binding(Kind::ROLE_BINDING.within(&namespace, name), name, &subjects);
            bound.set(&["roleRef", "kind"], "Role");
            objects.push(bound);
        }
        objects.retain(|object| !subjects.is_empty() || !object.id.kind.name.ends_with("Binding"));
        crate::output::print_objects(&objects)?;
        Ok(ExitCode::SUCCESS)
    }
}
