//! Which namespaces a tenant has. It follows from the tenant alone, so it is known at plan.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::model::{AccessControl, Member, Namespaces, Role, Sandboxes, Subject, Tenant};
use crate::names::{self, MAX_LABEL, NamespaceName, SubjectName, TenantName};
use crate::shape::Decoder;
use crate::words;

/// The `tenancy.tf/kind` of every sandbox.
pub const SANDBOX: &str = "sandbox";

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
}

impl Origin {
    /// The value of the label `tenancy.tf/kind`.
    pub fn kind(&self) -> &str {
        match self {
            Self::Listed(name) => name,
            Self::Sandbox { .. } => SANDBOX,
        }
    }
}

impl Tenant {
    pub fn layout(&self) -> Layout {
        // A tenant that was read has passed these checks.
        Layout::new(&self.name, &self.access_control, &self.namespaces, &mut Decoder::default())
    }

    /// Everyone who is listed, and the known users of the listed groups.
    pub fn members(&self) -> BTreeSet<Member> {
        members(&self.access_control, &self.namespaces.sandboxes)
    }
}

impl Layout {
    /// Checks the namespaces of a tenant's `document`, as far as they can be read. Gives the layout
    /// if all that it depends on is valid and known.
    pub fn of_document(document: &Value, decoder: &mut Decoder) -> Option<Self> {
        // The tenant's own decoding reports each argument's errors.
        let mut quiet = decoder.fresh();
        let name = quiet.field(document, "name")?;
        let access = quiet.field(document, "access_control")?;
        let namespaces = quiet.field(document, "namespaces")?;
        let gaps = decoder.gaps();
        let layout = Self::new(&name, &access, &namespaces, decoder);
        // With a namespace missing from the layout, a good reference to it would look bad.
        if quiet.gaps() > 0 || decoder.gaps() > gaps {
            return None;
        }
        layout.check_references(&namespaces, decoder);
        check_groups(&access, &namespaces.sandboxes, decoder);
        Some(layout)
    }

    fn new(
        tenant: &TenantName,
        access: &AccessControl,
        namespaces: &Namespaces,
        decoder: &mut Decoder,
    ) -> Self {
        let mut layout = Self::default();
        for listed in &*namespaces.with_tenant_prefix {
            let (name, origin) = (format!("{tenant}-{listed}"), Origin::Listed(listed.clone()));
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
        if namespaces.sandboxes.enabled {
            let mut seen = BTreeSet::new();
            // Members come in the order of their roles, so each user keeps the highest.
            for Member { role, subject } in members(access, &namespaces.sandboxes) {
                if let Subject::User(user) = subject
                    && role != Role::Viewer
                    && seen.insert(user.clone())
                {
                    let name = sandbox_name(tenant, &user, namespaces.sandboxes.names.get(&user));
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
                let settle = "give one a different name in `sandboxes.names`";
                let name = entry.key();
                let message = match (entry.get(), origin) {
                    (Origin::Sandbox { user: first, .. }, Origin::Sandbox { user, .. }) => {
                        format!("{first} and {user} would share the sandbox {name}; {settle}")
                    }
                    (_, Origin::Sandbox { user, .. }) => {
                        format!("{name} is both listed and the sandbox of {user}; {settle}")
                    }
                    _ => format!("{name} is listed twice, with and without the prefix; keep one"),
                };
                decoder.error_at(field, message);
            }
        }
    }

    /// Whether `reference` means the namespace `name`: as its full name, or else as listed.
    pub fn refers(&self, reference: &NamespaceName, name: &NamespaceName) -> bool {
        if self.0.contains_key(reference) {
            reference == name
        } else {
            self.0.get(name).is_some_and(|origin| origin.kind() == reference.as_str())
        }
    }

    /// The names of the sandboxes, or of all the other namespaces, in a tenant's `document`, if the
    /// arguments that they are made of are known.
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
            (false, _) => {
                &["name", "namespaces.with_tenant_prefix", "namespaces.without_tenant_prefix"]
            }
            (true, false) => &["namespaces.sandboxes.enabled"],
            (true, true) => {
                &["name", "namespaces.sandboxes", "access_control.owners", "access_control.editors"]
            }
        };
        inputs.iter().all(|it| decoder.is_known(it)).then_some(())?;
        let layout = name.map(|name| Self::new(&name, &access, &namespaces, &mut quiet));
        Some(layout.unwrap_or_default().names(sandboxes).cloned().collect())
    }

    pub fn names(&self, sandboxes: bool) -> impl Iterator<Item = &NamespaceName> {
        let wanted = move |origin: &Origin| matches!(origin, Origin::Sandbox { .. }) == sandboxes;
        self.0.iter().filter(move |(_, origin)| wanted(origin)).map(|(name, _)| name)
    }

    fn check_references(&self, namespaces: &Namespaces, decoder: &mut Decoder) {
        let specific = namespaces.metadata.specific.iter().flat_map(|it| &it.namespaces);
        let references = (namespaces.adopt.iter().map(|it| ("namespaces.adopt", it)))
            .chain(namespaces.quota_weights.keys().map(|it| ("namespaces.quota_weights", it)))
            .chain(specific.map(|it| ("namespaces.metadata.specific", it)));
        for (field, reference) in references {
            let any_sandbox = reference.as_str() == SANDBOX && namespaces.sandboxes.enabled;
            if !any_sandbox && !self.0.keys().any(|name| self.refers(reference, name)) {
                let known = self.0.iter().flat_map(|(name, origin)| [name.as_str(), origin.kind()]);
                let hint = words::closest(reference, known).map_or_else(
                    || "list it in `with_tenant_prefix` or `without_tenant_prefix` too".to_owned(),
                    |it| format!("did you mean {it:?}?"),
                );
                let message = format!("\"{reference}\" is none of the tenant's namespaces; {hint}");
                decoder.error_at(field, message);
            }
        }
    }
}

fn members(access: &AccessControl, sandboxes: &Sandboxes) -> BTreeSet<Member> {
    let mut members: BTreeSet<_> = access.members().collect();
    for &role in Role::ALL {
        let groups = access.in_role(role).groups.iter();
        let users = groups.filter_map(|group| sandboxes.group_members.get(group)).flatten();
        members.extend(users.map(|user| Member { role, subject: Subject::User(user.clone()) }));
    }
    members
}

fn check_groups(access: &AccessControl, sandboxes: &Sandboxes, decoder: &mut Decoder) {
    let groups = access.owners.groups.union(&access.editors.groups);
    let unlisted = words::list(groups.filter(|it| !sandboxes.group_members.contains_key(*it)));
    if sandboxes.enabled && !unlisted.is_empty() {
        decoder.warn_at(
            "namespaces.sandboxes",
            format!(
                "nobody in {unlisted} gets a sandbox, because Kubernetes cannot list a group's \
                 users; name them in `group_members`"
            ),
        );
    }
}

/// `<tenant>-<user>-sandbox`, where an address loses the last label of its domain.
fn sandbox_name(tenant: &TenantName, user: &SubjectName, chosen: Option<&NamespaceName>) -> String {
    let short = match user.rsplit_once('.') {
        Some((rest, last)) if rest.contains('@') && !last.contains('@') => rest,
        _ => user,
    };
    let mut short = chosen.map_or_else(|| names::slug(short), ToString::to_string);
    if short.is_empty() {
        short.push_str(&words::digest(user.as_str())[..8]);
    }
    names::fit(&format!("{tenant}-{short}"), "-sandbox", MAX_LABEL)
}
