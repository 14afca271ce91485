//! The resources and blocks that users declare, and their validation.
//!
//! The doc comments inside `block!` are also the users' reference text. Keep them short: they are
//! part of the provider's schema, whose size costs the CLI time.

mod access;
mod account;
mod argocd;
mod binding;
mod config;
mod connection;
mod environment;
mod exception;
mod guardrails;
mod hibernation;
mod instance;
pub mod layout;
mod limit;
mod metadata;
mod namespaces;
mod network;
mod operator;
mod policy;
mod policy_kind;
mod prices;
mod privilege;
mod quota;
mod reconcile;
mod resource;
mod selector;
mod template;
mod tenant;
mod uncapped;
mod workspace;

use serde_json::Value;

pub use self::access::{AccessControl, Member, Members, Role, Subject};
pub use self::account::{Account, AccountName};
pub use self::argocd::{PlatformArgoCd, Repository, TenantArgoCd};
pub use self::binding::{Binding, BindingName, PlatformBinding, TenantBinding};
pub use self::config::{
    Deletion, ForeignObjects, IgnoredObject, IntegrationConfig, PodSecurity, PodSecurityLevel,
};
pub use self::connection::{Connection, Direction, Inbound, Outbound, PortRange, is_inside};
pub use self::environment::Environment;
pub use self::exception::{Exception, rule_named};
pub use self::guardrails::{Guardrails, NetworkGuardrails, all_rules};
pub use self::hibernation::Hibernation;
pub use self::instance::{Arguments, TemplateBlock, TemplateInstance};
pub use self::limit::{Limit, LimitType};
pub use self::metadata::{NamespaceMetadata, SpecificMetadata, TenantMetadata};
pub use self::namespaces::{Namespaces, Sandboxes, SelfService};
pub use self::network::{AllowFrom, Network};
pub use self::operator::{Operator, OperatorName};
pub use self::policy::{Policy, PolicyRule};
pub use self::policy_kind::PolicyKind;
pub use self::prices::{Currency, Price, Prices};
pub use self::privilege::{Identities, Privileged};
pub use self::quota::{Quota, QuotaScope};
pub use self::reconcile::{Image, Reconcile};
pub use self::resource::{Amounts, ResourceName, lowest_by_counted_name};
pub use self::selector::Selector;
pub use self::template::{
    BUILT_IN, Copy, Helm, TENANT_LISTS, Template, TemplatePermissions, TemplateScope,
};
pub use self::tenant::Tenant;
pub use self::workspace::{Workspace, WorkspaceDeletion};
use crate::object::{Kind, ObjectId};
use crate::problem::Problems;
use crate::schema::{Declared, Decoder};

/// A resource that is stored in the cluster as a *record*: a cluster-scoped object of
/// `tenancy.tf/v1`. A *document* is the resource's arguments as JSON, under their Terraform names.
pub trait Spec: Declared + Clone + Send + Sync + 'static {
    /// The kind of its record.
    const KIND: Kind;

    /// Its resource type, such as `tenancy_quota`.
    const TYPE_NAME: &str;

    /// The arguments that the record's name is made of. Changing one replaces the resource.
    const IDENTITY: &[&str] = &["name"];

    /// The name of its record.
    fn record_name(&self) -> String;

    /// The name of the record of `document`. It reads only the arguments of [`Self::IDENTITY`].
    fn name_of(document: &Value) -> Option<String> {
        document["name"].as_str().map(str::to_owned)
    }

    /// Adds to `document` the arguments that the `name` of its record has, with a dot between any two.
    fn add_identity(document: &mut Value, name: &str) {
        if let Some(arguments) = document.as_object_mut() {
            let parts = name.splitn(Self::IDENTITY.len(), '.').map(Value::from);
            arguments.extend(Self::IDENTITY.iter().map(ToString::to_string).zip(parts));
        }
    }

    /// The [revision](crate::revision) of the oldest provider that knows all that `document` uses.
    fn revision_for(document: &Value) -> u32 {
        Self::block().revision_for(document)
    }

    /// What is left of a `document` that is destroyed while tenants still use it.
    fn once_retired(document: &Value) -> Value {
        document.clone()
    }

    /// The address of its record.
    fn record_id(&self) -> ObjectId {
        Self::KIND.named(&self.record_name())
    }

    /// Reads as much of `document` as is valid and known, and reports the rest to `decoder`.
    fn check(document: &Value, decoder: &mut Decoder) -> Option<Self> {
        Self::decode(document, decoder)
    }

    /// Reads all of `document`, or gives all of its errors.
    fn read(document: &Value) -> Result<Self, Problems> {
        let mut decoder = Decoder::default();
        let spec = Self::check(document, &mut decoder);
        decoder.finish(spec)
    }
}

/// Every kind of record.
pub const KINDS: [Kind; 7] = [
    Tenant::KIND,
    Quota::KIND,
    Workspace::KIND,
    IntegrationConfig::KIND,
    Template::KIND,
    TemplateInstance::KIND,
    Policy::KIND,
];

const API_VERSION: &str = "tenancy.tf/v1";
