//! Reads objects and records, in the way that fits a refresh, a plan or an apply.

use std::collections::HashMap;
use std::sync::Arc;

use tenancy_core::kinds::{MANAGED, ManagedKind, Selection};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::record::Record;
use tenancy_core::source::{Mode, Projection};
use tenancy_core::{argocd, keys};
use tokio::time::Instant;

use super::snapshot::Index;
use super::{Store, install};
use crate::client::{Client, Item, Query, Served, TIME_TO_SERVE_A_CRD};
use crate::error::Result;
use crate::memo::lock;
use crate::tasks::all;

/// A way to read the cluster.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub store: &'a Store,
    pub mode: Mode,
    /// Whether objects come from cluster-wide LISTs.
    uses_lists: bool,
    /// If set, a record may come from another operation's request, if that was sent after this time.
    shares_since: Option<Instant>,
}

impl Store {
    /// A reader for something that concerns few objects.
    pub fn reader(&self, mode: Mode) -> Reader<'_> {
        Reader { store: self, mode, uses_lists: false, shares_since: None }
    }

    /// A reader that asks the API server every time.
    pub fn fresh(&self) -> Reader<'_> {
        self.reader(Mode::Apply)
    }

    /// A reader that sees every write made before `time`, and shares its requests for records with other such readers.
    pub(crate) fn fresh_since(&self, time: Instant) -> Reader<'_> {
        Reader { shares_since: Some(time), ..self.fresh() }
    }

    /// Tells [`Self::reader_for`] that all of `tenants` are to be read, so that it need not guess.
    pub fn expect_tenants<'a>(&self, tenants: impl Iterator<Item = &'a str>) {
        self.snapshot.expect_tenants(tenants);
    }

    /// A reader for a look at all of `tenant`.
    pub async fn reader_for(&self, mode: Mode, tenant: &str) -> Result<Reader<'_>> {
        let kind = Tenant::KIND;
        let count = || if_installed(&self.client, &kind, || self.client.estimate(&kind));
        let uses_lists = mode != Mode::Apply && self.snapshot.prefers_lists(tenant, count).await?;
        Ok(Reader { uses_lists, ..self.reader(mode) })
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn client(self) -> &'a Client {
        &self.store.client
    }

    /// This reader, for a look into so many namespaces.
    pub fn for_namespaces(self, count: usize) -> Self {
        // With five requests for each, more would take over a hundred.
        const FEW: usize = 16;
        Self { uses_lists: self.uses_lists || (count > FEW && self.mode != Mode::Apply), ..self }
    }

    /// This reader, with records as they are now even in a plan.
    pub(crate) fn as_stored(self) -> Self {
        Self { mode: if self.mode == Mode::Plan { Mode::Refresh } else { self.mode }, ..self }
    }

    /// Whether another resource of this plan will write `id`, with values that are not known yet.
    pub(crate) fn is_undecided(self, id: &ObjectId) -> bool {
        self.mode == Mode::Plan && lock(&self.store.snapshot.planned).is_undecided(id)
    }

    pub(crate) async fn get(self, id: &ObjectId) -> Result<Option<Object>> {
        if self.uses_lists {
            // Objects of other kinds can be many and large, so only the provider's are listed.
            let lists_all = is_record(&id.kind) || id.kind == Kind::NAMESPACE;
            let query = Query::all(&id.kind);
            let index =
                self.index(&if lists_all { query } else { query.labelled(keys::TENANT) }).await?;
            let items = index.get(&id.namespace).map_or(&[][..], Vec::as_slice);
            match items.binary_search_by(|item| item.name.cmp(&id.name)) {
                Ok(position) => return Ok(Some(items[position].object(&id.kind))),
                Err(_) if lists_all => return Ok(None),
                // Someone may have taken its label off, so it is asked for by name.
                Err(_) => {}
            }
        }
        let read = self.if_installed(&id.kind, || self.client().get(id));
        if let Some(time) = self.shares_since
            && is_record(&id.kind)
        {
            self.store.shared_reads.objects.get(id, time, read).await
        } else if self.mode == Mode::Apply {
            read.await
        } else {
            self.store.snapshot.objects.get(id, read).await.map(Arc::unwrap_or_clone)
        }
    }

    /// As [`Self::get`], for a kind that the cluster may have ceased to serve in that version.
    pub(crate) async fn get_any(self, id: &ObjectId) -> Result<Option<Object>> {
        // These are never listed, so that a role can name the few that it may read.
        let is_by_name = [Kind::SECRET, Kind::POLICY, Kind::ENDPOINT_SLICE].contains(&id.kind)
            || argocd::is_settings(id);
        let reader = Self { uses_lists: self.uses_lists && !is_by_name, ..self };
        match Box::pin(reader.get(id)).await {
            Err(error) if error.is_not_served() => match self.client().served_kind(&id.kind).await?
            {
                Some(kind) => self.client().get(&ObjectId { kind, ..id.clone() }).await,
                None => Ok(None),
            },
            result => result,
        }
    }

    pub(crate) async fn list(self, query: &Query) -> Result<Vec<Object>> {
        if self.mode == Mode::Apply {
            let read = self.if_installed(&query.kind, || self.client().list(query));
            if let Some(time) = self.shares_since
                && is_record(&query.kind)
            {
                return self.store.shared_reads.lists.get(query, time, read).await;
            }
            return read.await;
        }
        let namespace = query.namespace.clone().filter(|_| !self.uses_lists);
        let index = self
            .index(&Query { namespace, projection: Projection::Whole, ..query.clone() })
            .await?;
        let object = |item: &Item| item.part(&query.kind, query.projection);
        Ok(match query.namespace {
            Some(_) => index.get(&query.namespace).into_iter().flatten().map(object).collect(),
            None => index.values().flatten().map(object).collect(),
        })
    }

    /// The objects of `query`, each parsed only when it is its turn. A large cluster has too many to hold them
    /// all parsed. If this reader lists all objects of that kind anyway, it sends no other request.
    pub(crate) async fn each(self, query: Query) -> Result<impl Iterator<Item = Object> + use<>> {
        let is_listed_whole = query.kind == Kind::NAMESPACE
            || ManagedKind::find(&query.kind).is_some_and(|it| it.selection == Selection::All);
        let listed = if self.uses_lists && is_listed_whole {
            Query::all(&query.kind)
        } else {
            Query { projection: Projection::Whole, ..query.clone() }
        };
        let index = if self.mode == Mode::Apply {
            Arc::new(self.read_index(&listed).await?)
        } else {
            self.index(&listed).await?
        };
        let mut places: Vec<_> =
            index.iter().map(|(namespace, items)| (namespace.clone(), items.len())).collect();
        places.sort_unstable();
        let positions = places
            .into_iter()
            .flat_map(|(namespace, count)| (0..count).map(move |at| (namespace.clone(), at)));
        Ok(positions.filter_map(move |(namespace, at)| {
            Some(index[&namespace][at].part(&query.kind, query.projection))
                .filter(|it| query.matches(it))
        }))
    }

    /// Sends the LISTs that a look at every tenant needs, all at once.
    pub(crate) async fn prefetch(self) -> Result<()> {
        let query = |it: &ManagedKind| match it.selection {
            Selection::Labelled if it.kind != Kind::NAMESPACE => {
                Query::all(&it.kind).labelled(keys::TENANT)
            }
            _ => Query::all(&it.kind),
        };
        let queries: Vec<_> = MANAGED.iter().map(query).collect();
        all(queries.iter().map(|it| self.index(it)).collect::<Vec<_>>()).await.map(drop)
    }

    /// The objects of all of these `kinds` in `namespace`.
    pub(crate) async fn list_kinds(self, kinds: &[Kind], namespace: &str) -> Result<Vec<Object>> {
        let queries: Vec<_> = kinds.iter().map(|kind| Query::all(kind).within(namespace)).collect();
        Ok(all(queries.iter().map(|query| self.list(query)).collect::<Vec<_>>()).await?.concat())
    }

    /// Whether the objects of one kind are all read at the same moment, whatever their namespaces.
    pub(crate) fn reads_at_once(self) -> bool {
        self.uses_lists
    }

    /// The namespaces that have the label of `tenant`.
    pub(crate) async fn labelled_namespaces(self, tenant: &str) -> Result<Vec<Object>> {
        let query = Query::all(&Kind::NAMESPACE);
        if !self.uses_lists {
            return self.list(&query.of_tenant(tenant)).await;
        }
        let index = self.index(&query).await?;
        let items = index.get(&None).map_or(&[][..], Vec::as_slice);
        let sort = async {
            let mut positions = HashMap::<_, Vec<_>>::new();
            for (position, item) in items.iter().enumerate() {
                if let Some(tenant) = &item.tenant {
                    positions.entry(tenant.clone()).or_default().push(position);
                }
            }
            Ok(positions)
        };
        let positions = self.store.snapshot.labelled_namespaces.get(&(), sort).await?;
        let own = positions.get(tenant).into_iter().flatten();
        Ok(own.map(|position| items[*position].object(&query.kind)).collect())
    }

    /// The kind `name` of `api_version`, if it is served.
    pub(crate) async fn served(self, api_version: &str, name: &str) -> Result<Option<Served>> {
        let known = &self.store.snapshot.kinds;
        let key = api_version.to_owned();
        let kinds = known.get(&key, self.client().kinds_of(api_version)).await?;
        let served = kinds.iter().find(|served| served.kind.name == name).cloned();
        // Another resource of this apply may be about to install its CRD.
        if served.is_none() && self.mode == Mode::Apply {
            known.forget(&key);
        }
        Ok(served)
    }

    pub async fn record(self, id: &ObjectId) -> Result<Option<Record>> {
        if self.mode == Mode::Plan
            && let Some(record) = lock(&self.store.snapshot.planned).known(id)
        {
            return Ok(Some(record.clone()));
        }
        Ok(self.get(id).await?.map(Record::try_from).transpose()?)
    }

    /// All records of `kind`. Of one whose status cannot be read, it gives what can be salvaged.
    pub async fn records(self, kind: &Kind) -> Result<Vec<Record>> {
        let objects = self.list(&Query::all(kind)).await?;
        let stored = objects.into_iter().map(Record::salvage).collect();
        Ok(match self.mode {
            Mode::Plan => lock(&self.store.snapshot.planned).over(kind, stored),
            Mode::Refresh | Mode::Apply => stored,
        })
    }

    /// The names of all objects of a cluster-scoped `kind`.
    pub(crate) async fn names(self, kind: &Kind) -> Result<Vec<String>> {
        let index = self.index(&Query::all(kind)).await?;
        Ok(index.values().flatten().map(|item| item.name.clone()).collect())
    }

    async fn index(self, query: &Query) -> Result<Arc<Index>> {
        self.store.snapshot.lists.get(query, self.read_index(query)).await
    }

    async fn read_index(self, query: &Query) -> Result<Index> {
        // Nothing reads who has written a record, and that is a third of its size.
        let query = &Query {
            without_managed_fields: query.without_managed_fields || is_record(&query.kind),
            ..query.clone()
        };
        let mut index = Index::new();
        for item in self.if_installed(&query.kind, || self.client().list_items(query)).await? {
            index.entry(item.namespace.clone()).or_default().push(item);
        }
        for items in index.values_mut() {
            items.sort_by(|left, right| left.name.cmp(&right.name));
        }
        Ok(index)
    }

    async fn if_installed<T: Default, F>(self, kind: &Kind, read: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        if is_record(kind) {
            Box::pin(if_installed(self.client(), kind, read)).await
        } else {
            Box::pin(read()).await
        }
    }
}

fn is_record(kind: &Kind) -> bool {
    kind.group() == keys::GROUP
}

/// Runs `read` on a kind of record. Before its CRD is installed, there are none of that kind. A
/// proxy's 404 looks the same, though, so only Kubernetes' word that the CRD is absent counts.
pub(super) async fn if_installed<T: Default, F>(
    client: &Client,
    kind: &Kind,
    read: impl Fn() -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    // Of several API servers, one can serve a new CRD a moment after the others.
    const LOOKS_ONCE_DECIDED: usize = 8;
    let crd = Kind::CRD.named(&format!("{}.{}", kind.plural, kind.group()));
    let (mut wait, started) = (client.wait(), Instant::now());
    let mut looks = 0;
    loop {
        let error = match read().await {
            Err(error) if error.is_not_served() => error,
            result => return result,
        };
        let Some(crd) = client.get(&crd).await? else { return Ok(T::default()) };
        looks += usize::from(!install::is_pending(&crd));
        if looks == LOOKS_ONCE_DECIDED || started.elapsed() > TIME_TO_SERVE_A_CRD {
            return Err(error);
        }
        wait.pause(error.to_string()).await?;
    }
}
