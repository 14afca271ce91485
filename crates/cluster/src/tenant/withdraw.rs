//! Takes access away in one tenant, with no lock, quota, template or Secret. What goes is decided in
//! [`tenancy_core::diff::withdrawal`].

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use futures::future::join_all;
use serde_json::Value;
use tenancy_core::assess::surroundings::find_api_server;
use tenancy_core::diff::withdrawal::{Ceiling, Declarations, LiveAccess, what_remains};
use tenancy_core::diff::{self, Losses, Reason};
use tenancy_core::model::{IntegrationConfig, Spec, Template, TemplateInstance, Tenant, Workspace};
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::ownership::giver::under_name;
use tenancy_core::private_state::{Prior, PrivateState};
use tenancy_core::record::{Record, Status};
use tenancy_core::report::drift::Drift;
use tenancy_core::time::Timestamp;
use tenancy_core::traffic::NetworkGrant;
use tenancy_core::{argocd, keys};

use super::execute::execute;
use super::givers::unfinished_rename;
use crate::client::Query;
use crate::error::{Error, Result};
use crate::store::{Reader, Store, shared_records, withdrawals};
use crate::tasks::a_few_at_a_time;

/// The last look only checks. The others allow for two steps, a conflict and a failed request.
const LOOKS: usize = 5;

/// The first thing that an update or a destroy does: it takes away the access that the `prior` tenant
/// gave, and that the `next` one with its document does not.
pub async fn withdraw(store: &Store, prior: &Prior, next: Option<(&Tenant, &Value)>) -> Result<()> {
    if next.is_none() && !may_destroy_at_once(store, prior).await {
        return Ok(());
    }
    let (noted, result) = withdraw_under(store, prior, next).await;
    // A rename that has not finished may have moved some namespaces to the new name.
    let of_new_name = async {
        let Some(record) = &noted else { return Ok(()) };
        let new = unfinished_rename(store, record).await?.and_then(|it| it.spec::<Tenant>().ok());
        let Some(tenant) = new else { return Ok(()) };
        let private_state = PrivateState::empty(tenant.name.clone());
        withdraw_under(store, &Prior { tenant, private_state }, next).await.1
    };
    result.and(Box::pin(of_new_name).await)
}

/// Withdraws under the name of `prior`, whatever `next` is called. Returns the record too, if there is
/// anything to withdraw.
async fn withdraw_under(
    store: &Store,
    prior: &Prior,
    next: Option<(&Tenant, &Value)>,
) -> (Option<Record>, Result<()>) {
    let name = &prior.tenant.name;
    let renamed = next
        .filter(|(it, _)| it.name != *name)
        .and_then(|(it, document)| under_name(it, document, name));
    let next = renamed.as_ref().map(|(tenant, document)| (tenant, document)).or(next);
    let from_state = |status: &mut Status| status.members.extend(prior.tenant.members());
    let Some(mut noted) = withdrawals::note(store, &prior.tenant, next, from_state).await else {
        return (None, Ok(()));
    };
    // This is not stored, because the apply tells a record from a backup by the namespaces it lacks.
    prior.private_state.restore(&mut noted.record.status);
    let scope = Scope::Tenant { has_project: prior.tenant.argocd.is_some() };
    let result = Box::pin(cut_down(store, name, Some(&noted.record), scope)).await;
    (Some(noted.record.clone()), noted.conclude(result.map(drop)))
}

/// Whether the tenant is neither protected, nor to be purged only when its members have emptied it.
/// If that cannot be read, the destroy finds out under the lock.
async fn may_destroy_at_once(store: &Store, prior: &Prior) -> bool {
    let mut allowed = prior.for_destroy();
    let Ok(record) = store.fresh().record(&allowed.record_id()).await else { return false };
    if let Some(record) = record {
        allowed = allowed.no_looser_than_record(&record);
    }
    if allowed.protected || !allowed.purge_on_delete {
        return !allowed.protected;
    }
    let rules = shared_records::deletion(&store.fresh(), &allowed.tenant, &[]).await;
    !allowed.only_if_empty && rules.is_ok_and(|it| it.is_ok_and(|it| !it.only_if_empty))
}

/// Takes away all access in `tenant` that its records no longer give. The `noted` record stands in
/// for the stored one.
pub(crate) async fn enforce(store: &Store, tenant: &str, noted: Option<&Record>) -> Result<()> {
    Box::pin(cut_down(store, tenant, noted, Scope::Tenant { has_project: false })).await.map(drop)
}

/// Ends the RoleBindings and the connections of any tenant that have expired, and gives those as each
/// tenant's drift.
pub(crate) async fn end_expired(store: &Store) -> Result<BTreeMap<String, Drift>> {
    let [bindings, policies] =
        [(Kind::ROLE_BINDING, keys::BINDING), (Kind::NETWORK_POLICY, keys::CONNECTION)]
            .map(|(kind, label)| Query::all(&kind).labelled(label).metadata_only());
    let (bindings, policies) =
        tokio::join!(store.client.list(&bindings), store.client.list(&policies));
    // One kind that cannot be listed keeps no object of the other in force.
    let failure = bindings.as_ref().and(policies.as_ref()).err().cloned();
    let mut namespaces = BTreeMap::<_, BTreeSet<_>>::new();
    for object in bindings.into_iter().chain(policies).flatten() {
        if diff::expiry_of(&object).is_some_and(|end| end.has_passed(Timestamp::now())) {
            let tenant = object.label(keys::TENANT).unwrap_or_default().to_owned();
            namespaces.entry(tenant).or_default().extend(object.id.namespace);
        }
    }
    let end = async |(tenant, names): (String, BTreeSet<String>)| {
        let ended = Box::pin(cut_down(store, &tenant, None, Scope::ExpiredIn(&names))).await?;
        Ok((tenant, ended))
    };
    let ended = a_few_at_a_time(namespaces.into_iter().map(end).collect()).await;
    ended.into_iter().chain(failure.map(Err)).collect()
}

/// How much of a tenant to look at.
#[derive(Clone, Copy)]
enum Scope<'a> {
    /// All of it. With `has_project`, its AppProject is looked for even if the record lists none.
    Tenant { has_project: bool },
    /// Only what has expired in these namespaces. No record is needed: each object says itself when it expires.
    ExpiredIn(&'a BTreeSet<String>),
}

/// Looks and revokes until nothing is above the ceiling. Returns the objects that had expired.
async fn cut_down(
    store: &Store,
    tenant: &str,
    noted: Option<&Record>,
    scope: Scope<'_>,
) -> Result<Drift> {
    let mut losses = Losses::default();
    let mut cluster_roles = Vec::new();
    let mut expired = Drift::default();
    let (mut places, mut cause) = (Vec::new(), None);
    for count in 1..=LOOKS {
        let mut look = Look { reader: store.fresh(), tenant, noted, unread: Vec::new() };
        let (mut live, declared) = look.at(scope).await;
        let ceiling = declared.ceiling(&live.namespaces, Timestamp::now());
        look.network_policies(&ceiling, &losses, &mut live).await;
        // A role that cannot be read counts as one that can bind others.
        for id in ceiling.roles_to_observe(&live) {
            if !cluster_roles.iter().any(|role: &Object| role.id == id) {
                cluster_roles.extend(look.reader.get(&id).await.ok().flatten());
            }
        }
        live.cluster_roles.clone_from(&cluster_roles);
        let changes = ceiling.revocations(&live, &mut losses);
        if changes.steps.is_empty() && look.unread.is_empty() {
            return Ok(expired);
        }
        // Once the time is up nothing can be read, and what was seen before says more.
        if !live.objects.is_empty() || places.is_empty() {
            places = what_remains(&changes, &live);
            places.extend(look.unread.iter().map(|(what, _)| format!("{what} could not be read")));
        }
        let mut failure = look.unread.pop().map(|(_, error)| error);
        if count < LOOKS {
            let step = changes.into_first_step();
            // Only the wait for a freeze to be in force can be refused, and the label is set by then.
            match execute(store, &step).await {
                Ok(_) => (step.changes().filter(|it| matches!(it.reason, Reason::Expired(_))))
                    .for_each(|change| expired.add_change(change)),
                Err(error) => failure = Some(error),
            }
        }
        match failure {
            Some(Error::Interrupted) => return Err(Error::Interrupted),
            Some(Error::Timeout { .. }) if cause.is_some() => {}
            failure => cause = failure.or(cause),
        }
    }
    let cause = cause.map_or_else(|| "something keeps putting it back".into(), |it| it.to_string());
    Err(Error::AccessRemains { summary: String::new(), places, cause })
}

/// One look at a tenant, in which a read that fails keeps no other from being made.
struct Look<'a> {
    reader: Reader<'a>,
    tenant: &'a str,
    noted: Option<&'a Record>,
    /// What could not be read, and why.
    unread: Vec<(String, Error)>,
}

impl Look<'_> {
    async fn at(&mut self, scope: Scope<'_>) -> (LiveAccess, Declarations) {
        let mut live = LiveAccess::default();
        match scope {
            Scope::ExpiredIn(names) => {
                self.namespaces(names.clone(), &mut live).await;
                let has_connections = |it| !NetworkGrant::noted_on(it).is_empty();
                let record = if live.namespaces.values().any(has_connections) {
                    self.reader.record(&Tenant::KIND.named(self.tenant)).await.ok().flatten()
                } else {
                    None
                };
                (live, Declarations::unknown(self.tenant).with_inventory_of(record))
            }
            Scope::Tenant { has_project } => {
                let status = self.record().await.map(|it| it.status).unwrap_or_default();
                self.tenant(&status, has_project, &mut live).await;
                // Every writer stores a record before it grants from it. So with the records read
                // last, nothing that another apply has just granted is taken for too much.
                let record = self.record().await;
                let mut declared = self.declarations(record.as_ref()).await;
                find_api_server(&self.reader, &mut declared).await;
                (live, declared)
            }
        }
    }

    fn or_nothing<T: Default>(&mut self, what: impl Display, result: Result<T>) -> T {
        result.map_err(|error| self.unread.push((what.to_string(), error))).unwrap_or_default()
    }

    fn noted(&self, kind: &Kind) -> Option<&Record> {
        self.noted.filter(|record| record.id().kind == *kind)
    }

    /// The tenant's record.
    async fn record(&mut self) -> Option<Record> {
        let id = Tenant::KIND.named(self.tenant);
        let stored = self.reader.get(&id).await.map(|it| it.map(Record::salvage));
        let Some(mut noted) = self.noted(&Tenant::KIND).cloned() else {
            return self.or_nothing(id, stored);
        };
        noted
            .status
            .namespaces
            .extend(stored.into_iter().flatten().flat_map(|it| it.status.namespaces));
        Some(noted)
    }

    async fn declarations(&mut self, record: Option<&Record>) -> Declarations {
        let kind = TemplateInstance::KIND;
        let (config, instances) =
            tokio::join!(shared_records::config_record(&self.reader), self.reader.records(&kind));
        let config = self.or_nothing("the integration config", config.map(Result::ok));
        let mut instances = self.or_nothing("the template instances", instances.map(Some));
        if let (Some(instances), Some(noted)) = (&mut instances, self.noted(&kind)) {
            instances.retain(|instance| instance.id() != noted.id());
            instances.push(noted.clone());
        }
        let workspace = self.workspace(record).await;
        let config = self.noted(&IntegrationConfig::KIND).or(config.as_ref());
        let of_template = self.noted(&Template::KIND).and_then(|it| it.status.withdrawal.as_ref());
        Declarations::new(
            self.tenant,
            record,
            config,
            workspace.as_ref(),
            instances.as_deref(),
            of_template,
        )
    }

    /// The workspace of the tenant with this `record`. If that is lost, it is the one that is withdrawing.
    async fn workspace(&mut self, record: Option<&Record>) -> Option<Record> {
        let noted = self.noted(&Workspace::KIND).cloned();
        let Some(record) = record else { return noted };
        let id = Declarations::workspace_of(record)?;
        if let Some(noted) = noted.filter(|it| *it.id() == id) {
            return Some(noted);
        }
        let stored = self.reader.get(&id).await.map(|it| it.map(Record::salvage));
        self.or_nothing(id, stored)
    }

    /// Adds all that gives access in the tenant whose record has `status`.
    async fn tenant(&mut self, status: &Status, has_project: bool, live: &mut LiveAccess) {
        let labelled = self.reader.labelled_namespaces(self.tenant).await;
        let labelled =
            self.or_nothing(format!("the namespaces of tenant {}", self.tenant), labelled);
        live.namespaces.extend(labelled.into_iter().map(|it| (it.id.name.clone(), it)));
        let recorded = status.namespaces.keys().map(ToString::to_string);
        let names: BTreeSet<_> = live.namespaces.keys().cloned().chain(recorded).collect();

        let is_elsewhere = |id: &&ObjectId| {
            id.kind == Kind::ROLE_BINDING
                && id.namespace.as_ref().is_some_and(|it| !names.contains(it))
        };
        let projects = || argocd::recorded(self.tenant, &status.inventory);
        let ids: Vec<_> = status.inventory.iter().filter(is_elsewhere).chain(projects()).collect();
        let mut kinds = vec![Kind::CLUSTER_ROLE_BINDING, Kind::NETWORK_POLICY];
        kinds.extend((has_project && projects().next().is_none()).then_some(Kind::APP_PROJECT));
        let queries: Vec<_> =
            kinds.iter().map(|it| Query::all(it).of_tenant(self.tenant)).collect();
        let reader = self.reader;
        let (objects, lists) = tokio::join!(
            join_all(ids.iter().map(|id| reader.get_any(id))),
            join_all(queries.iter().map(|query| reader.list(query)))
        );
        for (id, object) in ids.into_iter().zip(objects) {
            live.objects.extend(self.or_nothing(id, object).map(|it| (it.id.clone(), it)));
        }
        for (kind, list) in kinds.iter().zip(lists) {
            // A proxy's 404 looks the same as that for a kind which the cluster lacks.
            let is_absent = list.as_ref().is_err_and(Error::is_not_served)
                && matches!(reader.client().served_kind(kind).await, Ok(None));
            if !is_absent {
                let list = self.or_nothing(format!("the tenant's {}", kind.plural), list);
                live.objects.extend(list.into_iter().map(|it| (it.id.clone(), it)));
            }
        }
        self.namespaces(names, live).await;
    }

    /// Adds the NetworkPolicies of the `live` namespaces that have a connection, or that lose a peer to the
    /// `ceiling` or among the earlier `losses`.
    async fn network_policies(
        &mut self,
        ceiling: &Ceiling<'_>,
        losses: &Losses,
        live: &mut LiveAccess,
    ) {
        let may_lose_a_peer = |namespace: &&Object| {
            NetworkGrant::noted_on(namespace).iter().any(|it| it.connection.is_some())
                || ceiling.ends_traffic_of(namespace)
                || losses.has_traffic_of(&namespace.id.name)
        };
        let names: Vec<_> =
            live.namespaces.values().filter(may_lose_a_peer).map(|it| &it.id.name).collect();
        let queries: Vec<_> =
            names.iter().map(|it| Query::all(&Kind::NETWORK_POLICY).within(it)).collect();
        let reader = self.reader;
        let lists = join_all(queries.iter().map(|query| reader.list(query))).await;
        for (name, policies) in names.into_iter().zip(lists) {
            live.unread_policies.extend(policies.is_err().then(|| name.clone()));
            let policies = self.or_nothing(format!("the NetworkPolicies in {name}"), policies);
            live.objects.extend(policies.into_iter().map(|it| (it.id.clone(), it)));
        }
    }

    /// Adds the namespaces of these `names` that `live` lacks, and the RoleBindings in all of them.
    async fn namespaces(&mut self, names: BTreeSet<String>, live: &mut LiveAccess) {
        let reader = self.reader;
        let read = async |name: &String| {
            let namespace = match live.namespaces.get(name) {
                Some(_) => Ok(None),
                None => reader.get(&Kind::NAMESPACE.named(name)).await,
            };
            (namespace, reader.list(&Query::all(&Kind::ROLE_BINDING).within(name)).await)
        };
        let results = join_all(names.iter().map(read)).await;
        for (name, (namespace, bindings)) in names.into_iter().zip(results) {
            let bindings = self.or_nothing(format!("the RoleBindings in {name}"), bindings);
            live.objects.extend(bindings.into_iter().map(|it| (it.id.clone(), it)));
            let namespace = self.or_nothing(format!("namespace {name}"), namespace);
            live.namespaces.extend(namespace.map(|it| (name, it)));
        }
    }
}
