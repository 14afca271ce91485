//! The namespaces with their labels and limits, for the rules that are not guardrails or policies.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde_json::Value;
use tenancy_cluster::Cluster;
use tenancy_cluster::client::Query;
use tenancy_core::admission::{NamespaceState, QuotaUse};
use tenancy_core::keys;
use tenancy_core::object::{Kind, Object};
use tenancy_core::policy::Place;

#[derive(Default)]
pub struct Namespaces {
    states: BTreeMap<String, NamespaceState>,
    /// Why a tenant's namespace may be missing here.
    gap: Option<String>,
    /// What each object so far counts against quotas, by its namespace, kind and name.
    counted: HashMap<String, QuotaUse>,
}

impl Namespaces {
    /// From `objects`, which are namespaces and what is in them.
    pub fn new(objects: Result<Vec<Object>>) -> Self {
        let objects = match objects {
            Ok(objects) => objects,
            Err(error) => return Self { gap: Some(format!("{error:#}")), ..Self::default() },
        };
        let (namespaces, others): (Vec<_>, Vec<_>) =
            objects.into_iter().partition(|object| object.id.kind == Kind::NAMESPACE);
        let mut contents = BTreeMap::<_, Vec<_>>::new();
        for object in &others {
            contents.entry(object.id.namespace.as_deref()).or_default().push(object);
        }
        let state = |namespace: Object| {
            let name = namespace.id.name.clone();
            let limits = contents.get(&Some(&name)).into_iter().flatten().copied();
            (name.clone(), NamespaceState::new(namespace, limits))
        };
        Self { states: namespaces.into_iter().map(state).collect(), ..Self::default() }
    }

    /// The live `namespaces` with their limits. A member has only one, and may look only there.
    pub async fn of_cluster(cluster: &Cluster, namespaces: Vec<Object>) -> Self {
        let query = |kind: Kind| match &namespaces[..] {
            [only] => Query::all(&kind).within(&only.id.name),
            _ => Query::all(&kind),
        };
        let [ranges, quotas] = [Kind::LIMIT_RANGE, Kind::RESOURCE_QUOTA].map(query);
        let limits =
            tokio::try_join!(cluster.client().list(&ranges), cluster.client().list(&quotas));
        Self::new(
            limits
                .map(|(ranges, quotas)| [namespaces, ranges, quotas].concat())
                .map_err(Into::into),
        )
    }

    /// The namespace at `place` for `object` to be judged in, or why it is not known. An earlier
    /// object of that kind and name stops counting there, because this one replaces it.
    pub fn without(&mut self, place: Place<'_>, object: &Value) -> Result<&NamespaceState, &str> {
        let state = if let Some(name) = place.namespace {
            self.states.get_mut(name)
        } else {
            let mut candidates = self.states.values_mut().filter(|it| {
                it.object.label(keys::TENANT) == Some(place.tenant)
                    && (place.environment.is_none()
                        || it.object.label(keys::ENVIRONMENT) == place.environment)
            });
            candidates.next().filter(|_| candidates.next().is_none())
        };
        let unknown = "it is in none of the tenants' known namespaces; pass one with --namespace";
        let state = state.ok_or(self.gap.as_deref().unwrap_or(unknown))?;
        if let Some(earlier) = self.counted.remove(&key(&state.object.id.name, object)) {
            state.take_back(&earlier);
        }
        Ok(state)
    }

    /// Counts an admitted `object` against the quotas of the namespace `name`.
    pub fn count(&mut self, name: &str, object: &Value, used: QuotaUse) {
        if let Some(state) = self.states.get_mut(name).filter(|_| !used.is_empty()) {
            state.count(&used);
            self.counted.insert(key(name, object), used);
        }
    }

    /// Starts to count anew, for the objects that run.
    pub fn forget_use(&mut self) {
        self.counted.clear();
        self.states.values_mut().for_each(NamespaceState::forget_use);
    }
}

fn key(namespace: &str, object: &Value) -> String {
    format!("{namespace}/{}/{}", object["kind"], object["metadata"]["name"])
}
