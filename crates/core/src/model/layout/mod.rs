//! A tenant's *layout*: the full names of its namespaces, and why it has each.
//!
//! Except for self-service namespaces, which owners create, the layout follows from the tenant's
//! arguments alone. So it is known at plan time.

mod clash;
mod references;
mod sandbox;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

pub use self::clash::{Clash, clashes};
use self::sandbox::{check_groups, members, sandbox_name};
use crate::model::{
    AccessControl, Account, AccountName, Environment, Member, Namespaces, Operator, OperatorName,
    Role, Subject, Tenant,
};
use crate::names::{NamespaceName, SubjectName, TenantName};
use crate::object::elements;
use crate::problem::{Path, PathStep};
use crate::schema::{Decode, Decoder};
use crate::words;

/// The `tenancy.tf/kind` of every sandbox.
pub const SANDBOX: &str = "sandbox";
/// The `tenancy.tf/kind` of every namespace that an owner created. The label is not the name that
/// the owner chose, because an owner could then choose a name that some selector matches.
pub const SELF_SERVICE: &str = "self-service";

/// A tenant's namespaces, by full name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout(pub BTreeMap<NamespaceName, Origin>);

/// Why a tenant has a namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The tenant lists it under this name.
    Listed(NamespaceName),
    Sandbox {
        user: SubjectName,
        role: Role,
    },
    /// An owner created it through self-service.
    SelfService,
}

impl Origin {
    /// The value of the label `tenancy.tf/kind`. A namespace that is merely listed as `sandbox` or
    /// `self-service` must not match the selectors for those, so it gets a value that no listed name
    /// can have.
    pub fn label(&self) -> String {
        match self {
            Self::Listed(name) if [SANDBOX, SELF_SERVICE].contains(&name.as_str()) => {
                format!("listed.{name}")
            }
            _ => self.kind().to_owned(),
        }
    }

    /// The short name by which the tenant's arguments refer to the namespace.
    pub fn kind(&self) -> &str {
        match self {
            Self::Listed(name) => name,
            Self::Sandbox { .. } => SANDBOX,
            Self::SelfService => SELF_SERVICE,
        }
    }
}

impl Tenant {
    /// What the names in `with_tenant_prefix` get in front of them.
    pub fn prefix(&self) -> &TenantName {
        self.namespaces.prefix.as_ref().unwrap_or(&self.name)
    }

    pub fn layout(&self) -> Layout {
        // The decoder is thrown away: a `Tenant` exists only if its layout had no errors.
        Layout::new(&self.name, &self.access_control, &self.namespaces, &mut Decoder::default())
    }

    /// The namespaces that it hands over, each with the tenant that may take it.
    pub fn hand_overs(&self) -> BTreeMap<NamespaceName, &TenantName> {
        if self.namespaces.hand_over.is_empty() {
            return BTreeMap::new();
        }
        self.layout().hand_overs(&self.namespaces)
    }

    /// Everyone whom the tenant itself lists, and the known users of the listed groups.
    pub fn members(&self) -> BTreeSet<Member> {
        members(&self.access_control, &self.namespaces.sandboxes)
    }

    /// The members of a namespace of this `origin` in `environment`. The user of a sandbox keeps
    /// their role in it, whoever the environment lists.
    pub fn members_in(
        &self,
        environment: Option<&Environment>,
        origin: &Origin,
    ) -> BTreeSet<Member> {
        let mut members = members(&self.access_in(environment), &self.namespaces.sandboxes);
        if let Origin::Sandbox { user, role } = origin {
            members.insert(Member { role: *role, subject: Subject::User(user.clone()) });
        }
        members
    }

    /// The members of the tenant itself and of all its environments.
    pub fn members_anywhere(&self) -> BTreeSet<Member> {
        let of_each = |it| members(&self.access_in(it), &self.namespaces.sandboxes);
        self.environments_and_rest().flat_map(of_each).collect()
    }
}

impl Layout {
    /// Checks the namespaces of a tenant's `document`, as far as they can be read. Returns the layout
    /// if all that it depends on is valid and known.
    pub fn of_document(document: &Value, decoder: &mut Decoder) -> Option<Self> {
        // Decoding the tenant already reports each argument's errors, so a second decoder keeps
        // them from being reported twice.
        let mut quiet = decoder.fresh();
        let name = quiet.field(document, "name")?;
        let access = quiet.field(document, "access_control")?;
        let namespaces = quiet.field(document, "namespaces")?;
        let gaps_before = decoder.missing_count();
        let layout = Self::new(&name, &access, &namespaces, decoder);
        // Stop if a namespace is missing from the layout: a valid reference to that namespace would
        // be reported as an error.
        if quiet.missing_count() > 0 || decoder.missing_count() > gaps_before {
            return None;
        }
        references::check(&layout, &namespaces, decoder);
        references::check_hand_over(&layout, &name, &namespaces, decoder);
        let sources: BTreeSet<_> =
            quiet.field(&document["argocd"], "source_namespaces").unwrap_or_default();
        references::check_listed(&layout, "argocd.source_namespaces", &sources, decoder);
        references::check_bindings(&layout, &namespaces, document, decoder);
        for list in ["account", "exception", "inbound", "outbound"] {
            references::check_blocks(list, &layout, &namespaces, document, decoder);
        }
        references::check_environments(&layout, &namespaces, document, decoder);
        let operators: Vec<Operator> = quiet.field(document, "operator").unwrap_or_default();
        references::check_operators(&layout, &operators, decoder);
        check_groups(&access, &namespaces.sandboxes, decoder);
        Some(layout)
    }

    /// The layout of a tenant's `document`, whatever is wrong with the arguments that refer to namespaces.
    pub fn as_far_as_valid(document: &Value) -> Option<Self> {
        let quiet = &mut Decoder::default();
        let (name, access) =
            (quiet.field(document, "name")?, quiet.field(document, "access_control")?);
        let namespaces = quiet.field(document, "namespaces")?;
        Some(Self::new(&name, &access, &namespaces, quiet))
    }

    fn new(
        tenant: &TenantName,
        access: &AccessControl,
        namespaces: &Namespaces,
        decoder: &mut Decoder,
    ) -> Self {
        let (mut layout, prefix) = (Self::default(), namespaces.prefix.as_ref().unwrap_or(tenant));
        for listed in &*namespaces.with_tenant_prefix {
            let name = format!("{prefix}-{listed}");
            let origin = Origin::Listed(listed.clone());
            layout.add(&name, origin, "namespaces.with_tenant_prefix", decoder);
        }
        for name in &*namespaces.without_tenant_prefix {
            layout.add(
                name,
                Origin::Listed(name.clone()),
                "namespaces.without_tenant_prefix",
                decoder,
            );
        }
        let could_be_reserved = format!("{tenant}-x")
            .parse()
            .is_ok_and(|name: NamespaceName| name.is_always_reserved());
        if namespaces.self_service.is_some() && could_be_reserved {
            let message =
                format!("all namespaces named {tenant}-* are reserved; rename the tenant");
            decoder.error_at("namespaces.self_service", message);
        }
        if namespaces.sandboxes.enabled {
            let mut seen = BTreeSet::new();
            // Members come in the order of their roles, so each user keeps the highest.
            for Member { role, subject } in members(access, &namespaces.sandboxes) {
                if let Subject::User(user) = subject
                    && role != Role::Viewer
                    && seen.insert(user.clone())
                {
                    let name = sandbox_name(prefix, &user, namespaces.sandboxes.names.get(&user));
                    layout.add(
                        &name,
                        Origin::Sandbox { user, role },
                        "namespaces.sandboxes",
                        decoder,
                    );
                }
            }
        }
        layout
    }

    fn add(&mut self, name: &str, origin: Origin, field: &str, decoder: &mut Decoder) {
        let name = match name.parse::<NamespaceName>() {
            Ok(name) => name,
            Err(error) => return decoder.error_at(field, format!("the namespace name {error}")),
        };
        if name.is_always_reserved() {
            let reserved = "default, kube-*, openshift* and tenancy-system";
            let message =
                format!("{name} is reserved, as are all of {reserved}; choose another name");
            return decoder.error_at(field, message);
        }
        match self.0.entry(name) {
            Entry::Vacant(entry) => drop(entry.insert(origin)),
            Entry::Occupied(entry) => {
                let remedy = "give one a different name in `sandboxes.names`";
                let name = entry.key();
                let message = match (entry.get(), origin) {
                    (Origin::Sandbox { user: first, .. }, Origin::Sandbox { user, .. }) => {
                        format!("{first} and {user} would share the sandbox {name}; {remedy}")
                    }
                    (_, Origin::Sandbox { user, .. }) => {
                        format!("{name} is both listed and the sandbox of {user}; {remedy}")
                    }
                    _ => format!("{name} is listed twice, with and without the prefix; keep one"),
                };
                decoder.error_at(field, message);
            }
        }
    }

    /// Whether `reference` means the namespace `name`. A reference is a full name or, failing that,
    /// a name as the tenant lists it.
    pub fn refers(&self, reference: &NamespaceName, name: &NamespaceName) -> bool {
        // The full name of a self-service namespace does not count: an owner could create one whose
        // name captures a reference that is meant for a listed namespace.
        if self.0.get(reference).is_some_and(|origin| *origin != Origin::SelfService) {
            reference == name
        } else {
            self.0.get(name).is_some_and(|origin| origin.kind() == reference.as_str())
        }
    }

    /// The names of the sandboxes, or of all the other namespaces, that a tenant's `document` does not hand
    /// over, if the arguments that they are made of are known.
    pub fn known_names(
        document: &Value,
        decoder: &Decoder,
        sandboxes: bool,
    ) -> Option<Vec<NamespaceName>> {
        let mut quiet = decoder.fresh();
        let name = quiet.field(document, "name");
        let access: AccessControl = quiet.field(document, "access_control")?;
        let namespaces: Namespaces = quiet.field(document, "namespaces")?;
        let inputs: &[&str] = match (sandboxes, namespaces.sandboxes.enabled) {
            (false, _) => &[
                "name",
                "namespaces.prefix",
                "namespaces.with_tenant_prefix",
                "namespaces.without_tenant_prefix",
            ],
            (true, false) => &["namespaces.sandboxes.enabled"],
            (true, true) => &[
                "name",
                "namespaces.prefix",
                "namespaces.sandboxes",
                "access_control.owners",
                "access_control.editors",
            ],
        };
        inputs.iter().all(|argument| decoder.is_known(argument)).then_some(())?;
        decoder.is_known("namespaces.hand_over").then_some(())?;
        let layout = name.map(|name| Self::new(&name, &access, &namespaces, &mut quiet));
        let layout = layout.unwrap_or_default();
        let handed_over = layout.hand_overs(&namespaces);
        Some(layout.names(sandboxes).filter(|it| !handed_over.contains_key(*it)).cloned().collect())
    }

    /// The `WATCH_NAMESPACE` of each operator in a tenant's `document`, if all that it is made of
    /// is known.
    pub fn known_watch_lists(
        document: &Value,
        decoder: &Decoder,
    ) -> Option<BTreeMap<OperatorName, String>> {
        let mut quiet = decoder.fresh();
        let operators: Vec<Operator> = quiet.field(document, "operator")?;
        decoder.is_known("operator").then_some(())?;
        if operators.is_empty() {
            return Some(BTreeMap::new());
        }
        Self::known_names(document, decoder, false)?;
        let name = quiet.field(document, "name")?;
        let access = AccessControl::absent()?;
        let layout = Self::new(&name, &access, &quiet.field(document, "namespaces")?, &mut quiet);
        let watch_list = |operator: Operator| {
            let namespaces = words::join(layout.served_by(&operator), ",");
            (operator.name, namespaces)
        };
        Some(operators.into_iter().map(watch_list).collect())
    }

    /// The user names of each account in a tenant's `document`, if all that they are made of is known.
    pub fn known_account_subjects(
        document: &Value,
        decoder: &Decoder,
    ) -> Option<BTreeMap<AccountName, Vec<String>>> {
        let mut quiet = decoder.fresh();
        let accounts: Vec<Account> = quiet.field(document, "account")?;
        // An annotation may come from the very cloud role that is to trust these names.
        let is_known = |index, name| {
            decoder.is_known_at(
                &Path::default().fields("account").join(PathStep::Index(index)).fields(name),
            )
        };
        let count = elements(&document["account"]).len().max(1);
        (0..count).all(|it| is_known(it, "name") && is_known(it, "namespaces")).then_some(())?;
        if accounts.is_empty() {
            return Some(BTreeMap::new());
        }
        Self::known_names(document, decoder, false)?;
        let name = quiet.field(document, "name")?;
        let namespaces = quiet.field(document, "namespaces")?;
        let layout = Self::new(&name, &AccessControl::absent()?, &namespaces, &mut quiet);
        let handed_over = layout.hand_overs(&namespaces);
        let subjects = |account: Account| {
            let kept = layout.names(false).filter(|it| !handed_over.contains_key(*it));
            let homes = kept.filter(|it| layout.is_meant_by(&account.namespaces, it));
            let subjects = homes.map(|it| account.within(it).user_name()).collect();
            (account.name, subjects)
        };
        Some(accounts.into_iter().map(subjects).collect())
    }

    fn hand_overs<'a>(
        &self,
        namespaces: &'a Namespaces,
    ) -> BTreeMap<NamespaceName, &'a TenantName> {
        let with_taker = |name: &NamespaceName| {
            let (_, taker) = namespaces.hand_over.iter().find(|(it, _)| self.refers(it, name))?;
            Some((name.clone(), taker))
        };
        self.0.keys().filter_map(with_taker).collect()
    }

    /// The namespaces in which `operator` has its roles.
    pub fn served_by(&self, operator: &Operator) -> impl Iterator<Item = &NamespaceName> {
        let listed = self.0.iter().filter(|(_, origin)| matches!(origin, Origin::Listed(_)));
        listed.map(|(name, _)| name).filter(|name| {
            operator.namespaces.is_empty() || self.is_among(&operator.namespaces, name)
        })
    }

    /// Whether a block with these `references` holds in the namespace `name`. With none, it holds in all
    /// but the sandboxes.
    pub fn is_meant_by(&self, references: &BTreeSet<NamespaceName>, name: &NamespaceName) -> bool {
        if references.is_empty() {
            !matches!(self.0.get(name), Some(Origin::Sandbox { .. }))
        } else {
            self.is_among(references, name)
        }
    }

    /// Whether any of `references` means the namespace `name`.
    pub fn is_among(&self, references: &BTreeSet<NamespaceName>, name: &NamespaceName) -> bool {
        references.iter().any(|reference| self.refers(reference, name))
    }

    /// The environment that the namespace `name` is in.
    pub fn environment_of<'a>(
        &self,
        environments: &'a [Environment],
        name: &NamespaceName,
    ) -> Option<&'a Environment> {
        environments.iter().find(|environment| self.is_among(&environment.namespaces, name))
    }

    /// The environment that a namespace is in when an owner makes it.
    pub fn environment_of_self_service<'a>(
        &self,
        environments: &'a [Environment],
    ) -> Option<&'a Environment> {
        let is_a_full_name = self.0.contains_key(SELF_SERVICE);
        environments.iter().find(|it| !is_a_full_name && it.namespaces.contains(SELF_SERVICE))
    }

    /// The names of the sandboxes, or of all the other namespaces.
    pub fn names(&self, sandboxes: bool) -> impl Iterator<Item = &NamespaceName> {
        let wanted = move |origin: &Origin| matches!(origin, Origin::Sandbox { .. }) == sandboxes;
        self.0.iter().filter(move |(_, origin)| wanted(origin)).map(|(name, _)| name)
    }
}
