//! A tenant: who the team is, where it runs, and what it may use.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    API_VERSION, AccessControl, Account, Connection, Environment, Exception, Guardrails,
    Hibernation, Inbound, Namespaces, Network, Operator, Outbound, Quota, Spec, TemplateBlock,
    TenantArgoCd, exception,
};
use crate::guardrail::blocks::image_registries;
use crate::guardrail::{Enforcement, Exceptions};
use crate::keys;
use crate::model::layout::Layout;
use crate::names::{EnvironmentName, ObjectName, TenantName, WorkspaceName};
use crate::object::{Kind, ObjectId};
use crate::revision::FIRST_REVISION;
use crate::schema::{Declared, Decode, Decoder, Inline, block};

const MAX_PREVIOUS_NAMES: usize = 10;

block! {
    /// One team's share of a cluster: its namespaces, who may use them, and within what limits.
    pub struct Tenant checked by Tenant::check_together {
        /// The tenant's name, a DNS label. Changing it replaces the tenant, unless `previous_names` has
        /// the old one.
        name: TenantName,
        /// The names that the tenant has had, at most ten. Other tenants' references to them hold, and no
        /// other tenant can take one.
        previous_names since 3: BTreeSet<TenantName>,
        /// The name of the `tenancy_quota` that limits the tenant. The default is the `default_quota` of
        /// its workspace, or else of the integration config.
        quota: Option<ObjectName>,
        /// The name of the `tenancy_workspace` whose settings the tenant inherits.
        workspace since 3: Option<WorkspaceName>,
        /// What the tenant is for. `kubectl get tenants` shows it.
        description as "desc": Option<String>,
        /// Who belongs to the tenant.
        access_control: AccessControl,
        /// The tenant's namespaces, and what happens to them when they are removed.
        namespaces: Namespaces,
        guardrails: Inline<Guardrails>,
        /// What happens to an object that breaks a guardrail: `deny`, `warn` or `audit`. The
        /// default is the workspace's or the integration config's, or else `deny`.
        enforcement: Option<Enforcement>,
        /// Lets some values past one guardrail or policy, until it ends by itself.
        exception as "exceptions" since 3: Vec<Exception>,
        /// The tenant's network isolation. Its switches override those that it inherits, and its
        /// lists add to those.
        network: Network,
        /// Lets another team, a namespace or an address block reach some of the tenant's ports.
        inbound since 3: Vec<Inbound>,
        /// Lets pods reach one peer while their egress is restricted.
        outbound since 3: Vec<Outbound>,
        /// Gives some of the tenant's namespaces settings of their own. It replaces what it names,
        /// role by role and guardrail by guardrail, and inherits the rest.
        environment as "environments" since 2: Vec<Environment>,
        /// Freeze the tenant's namespaces: its members and service accounts can read, but cannot
        /// write, scale or `exec`. What runs goes on running.
        cordoned since 2: bool,
        /// Stops the tenant's pods at set times, and brings them back. `tenancy reconcile` does it.
        hibernation since 2: Option<Hibernation>,
        /// Gives the tenant an AppProject in Argo CD, which follows its namespaces and members.
        argocd since 2: Option<TenantArgoCd>,
        /// Refuse to destroy or replace the tenant. To allow either, apply `false` first.
        deletion_protection: bool,
        /// Applies a `tenancy_template` to the tenant's namespaces.
        template as "templateInstances": Vec<TemplateBlock>,
        /// Makes a service account in some of the tenant's namespaces, and keeps members from changing it.
        account as "accounts" since 3: Vec<Account>,
        /// Gives an operator its roles in this tenant's namespaces, and in no others.
        operator as "operators": Vec<Operator>,
    }
}

impl Tenant {
    /// Whether `name` is its name, or has been.
    pub fn is_called(&self, name: &str) -> bool {
        *self.name == *name || self.previous_names.contains(name)
    }

    /// Whether `environment` is frozen, or the namespaces that are in none.
    pub fn is_cordoned(&self, environment: Option<&Environment>) -> bool {
        environment.and_then(|it| it.cordoned).unwrap_or(self.cordoned)
    }

    /// The schedule of `environment`, or of the namespaces that are in none.
    pub fn hibernation_in<'a>(
        &'a self,
        environment: Option<&'a Environment>,
    ) -> Option<&'a Hibernation> {
        let block =
            environment.and_then(|it| it.hibernation.as_ref()).or(self.hibernation.as_ref());
        block.filter(|it| it.sleep.is_some())
    }

    /// Who has which role in `environment`, or in the namespaces that are in none.
    pub fn access_in(&self, environment: Option<&Environment>) -> AccessControl {
        let mut access = self.access_control.clone();
        if let Some(own) = environment.map(|it| it.access_control.clone()) {
            access.owners = own.owners.unwrap_or(access.owners);
            access.editors = own.editors.unwrap_or(access.editors);
            access.viewers = own.viewers.unwrap_or(access.viewers);
        }
        access
    }

    /// Each environment that names a quota, with the address of that quota's record.
    pub fn environment_quotas(&self) -> impl Iterator<Item = (&EnvironmentName, ObjectId)> {
        self.environment
            .iter()
            .filter_map(|it| Some((&it.name, Quota::KIND.named(it.quota.as_ref()?))))
    }

    /// Its `inbound` and `outbound` blocks.
    pub fn connections(&self) -> impl Iterator<Item = Connection<'_>> {
        let inbound = self.inbound.iter().map(Inbound::connection);
        inbound.chain(self.outbound.iter().map(Outbound::connection))
    }

    /// Each of its environments, after `None` for the namespaces that are in none.
    pub fn environments_and_rest(&self) -> impl Iterator<Item = Option<&Environment>> {
        [None].into_iter().chain(self.environment.iter().map(Some))
    }

    /// What its exceptions let through, of the blocks that `holds` picks.
    pub fn exceptions(&self, holds: impl Fn(&Exception) -> bool) -> Exceptions {
        Exceptions(
            self.exception.iter().filter(|it| holds(it)).flat_map(Exception::excepted).collect(),
        )
    }

    fn check_together(&self, decoder: &mut Decoder) {
        exception::check_together(&self.exception, decoder);
        let mut error = |message| decoder.error_at("previous_names", message);
        if self.previous_names.contains(&self.name) {
            error(format!("{} is the tenant's name now; take it out", self.name));
        }
        if self.previous_names.len() > MAX_PREVIOUS_NAMES {
            error(format!(
                "the most is {MAX_PREVIOUS_NAMES}; take out those that nothing refers to"
            ));
        }
        for name in self.previous_names.iter().filter(|it| keys::was(it).is_none()) {
            error(format!("{name} does not fit into a label; the most is 59 characters"));
        }
    }
}

impl Spec for Tenant {
    const KIND: Kind = Kind::new(API_VERSION, "Tenant", "tenants");
    const TYPE_NAME: &str = "tenancy_tenant";

    fn record_name(&self) -> String {
        self.name.to_string()
    }

    fn revision_for(document: &Value) -> u32 {
        let has_paths = image_registries::lists_a_path(&document["image_registries"]);
        let of_values = if document["quota"].is_null() {
            3
        } else if has_paths {
            2
        } else {
            FIRST_REVISION
        };
        Self::block().revision_for(document).max(of_values)
    }

    fn check(document: &Value, decoder: &mut Decoder) -> Option<Self> {
        let tenant = Self::decode(document, decoder);
        // Check the layout separately, so that an invalid or unknown argument elsewhere does not
        // hide the layout's errors.
        Layout::of_document(document, decoder);
        tenant
    }
}
