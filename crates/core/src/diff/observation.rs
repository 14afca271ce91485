//! What has been read from the cluster about one tenant.

use std::collections::{BTreeMap, BTreeSet};

use crate::admission::Leftovers;
use crate::guardrail::ClusterDefaults;
use crate::object::{Object, ObjectId};
use crate::ownership::NamespaceOwnership;
use crate::pool::UncountedUse;
use crate::refusal::Refusals;
use crate::template::{Rendering, TemplatedObject, Wanted};

/// Live objects by their addresses.
pub type Objects = BTreeMap<ObjectId, Object>;

/// The metadata of every object in each of some namespaces, by the namespace's name.
pub type Contents = BTreeMap<String, Vec<Object>>;

/// All that [`diff`](super::diff) needs to know of the cluster.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub ownership: NamespaceOwnership,
    /// The objects of the managed kinds in the namespaces that the tenant holds, whoever made
    /// them, and the tenant's own ClusterRoles with their bindings.
    pub objects: Objects,
    /// The RoleBindings in the namespaces that leave. A refresh does not read them.
    pub leaving_bindings: Vec<Object>,
    /// The RoleBindings of the tenants that have released a namespace which this one is taking.
    pub former_tenants_bindings: Vec<Object>,
    /// The ClusterRoles of [`roles_to_observe`](super::roles_to_observe).
    pub cluster_roles: Vec<Object>,
    /// What is in the namespaces that may be purged only when empty. Only an apply reads it.
    pub contents: Contents,
    /// The namespaces that other people's NetworkPolicies may admit.
    pub peer_namespaces: Vec<Object>,
    pub uncounted_use: UncountedUse,
    pub leftovers: Vec<Leftovers>,
    pub templates: ObservedTemplates,
}

/// What came of rendering a tenant's templates, and of reading their objects.
#[derive(Clone, Debug)]
pub enum ObservedTemplates {
    Rendered(RenderedTemplates),
    Refused(Refusals, Grants),
    /// The caller may not read some of the objects. The record still learns what is `wanted`, so
    /// that `tenancy rbac` can print the role that is missing.
    Forbidden {
        wanted: BTreeSet<ObjectId>,
        cause: String,
    },
}

impl Default for ObservedTemplates {
    fn default() -> Self {
        Self::Rendered(RenderedTemplates::default())
    }
}

#[derive(Clone, Debug, Default)]
pub struct RenderedTemplates {
    pub wanted: Wanted,
    pub objects: Vec<ObservedTemplated>,
    /// The live objects that the record lists, and that no template wants any more.
    pub dropped: Vec<Object>,
    /// The default classes. They are read only if the verdict of a guardrail depends on them.
    pub defaults: Box<ClusterDefaults>,
}

/// What is known of the access that templates grant, when not all of them could be rendered.
#[derive(Clone, Debug, Default)]
pub struct Grants {
    /// The names of the templates that were rendered wherever they are applied.
    pub templates: BTreeSet<String>,
    /// The bindings of all that were rendered.
    pub bindings: Vec<TemplatedObject>,
}

impl Grants {
    /// From each template's name, with what it has rendered to in one namespace, if anything.
    pub fn from_renderings<'a>(
        renderings: impl Iterator<Item = (&'a str, Option<&'a Rendering>)> + Clone,
    ) -> Self {
        let broken: BTreeSet<_> =
            renderings.clone().filter(|(_, it)| it.is_none()).map(|(name, _)| name).collect();
        let names = renderings.clone().map(|(name, _)| name).filter(|name| !broken.contains(name));
        let objects = renderings.filter_map(|(_, rendering)| rendering).flat_map(|it| &it.objects);
        Self {
            templates: names.map(String::from).collect(),
            bindings: objects.filter(|it| it.object.id.kind.is_binding()).cloned().collect(),
        }
    }
}

/// An object that a template wants, and the live one at its address.
#[derive(Clone, Debug)]
pub struct ObservedTemplated {
    pub desired: TemplatedObject,
    pub live: Option<Object>,
}
