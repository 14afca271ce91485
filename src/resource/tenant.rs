//! `tenancy_tenant`. Its private state is the [`PrivateState`].

use std::collections::BTreeSet;

use async_trait::async_trait;
use serde_json::Value as Json;
use tenancy_cluster::{Cluster, Reading, tenant};
use tenancy_core::model::layout::{Layout, Origin};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::elements;
use tenancy_core::ownership::giver::check_rename;
use tenancy_core::private_state::{Prior, PrivateState};
use tenancy_core::record::Withdrawal;
use tenancy_core::words;
use tenancy_plugin::{Attribute, Diagnostic, Diagnostics, ResourceChange, State, Type, Value};

use super::timeouts::Verb;
use super::{Lifecycle, next_spec, verb, withdrawal_by, write_only};
use crate::diagnostics::{CallError, Configured};
use crate::document::{PartialDocument, string_map, strings};
use crate::purges::{Claim, PlannedPurges, Purge, would_lose};
use crate::schema::{computed, map_of_strings, set_of_strings};

pub struct Tenants;

#[async_trait]
impl Lifecycle for Tenants {
    type Spec = Tenant;

    fn computed() -> Vec<Attribute> {
        vec![
            computed(
                "namespace_names",
                set_of_strings(),
                "The full names of the listed namespaces, but for those in `hand_over`. Known at plan.",
            ),
            computed(
                "sandbox_names",
                set_of_strings(),
                "The full names of the sandboxes. Known at plan.",
            ),
            computed(
                "account_subjects",
                Type::Map(set_of_strings().into()),
                "For each `account`, its `system:serviceaccount:<namespace>:<name>` in each listed \
                 namespace, for a cloud's trust policy. Known at plan.",
            ),
            computed(
                "watch_namespaces",
                map_of_strings(),
                "For each `operator`, the namespaces that it serves with commas between them, for \
                 its `WATCH_NAMESPACE`. Known at plan.",
            ),
        ]
    }

    fn compute(value: &mut Value) {
        let partial = PartialDocument::new::<Tenant>(value);
        for (attribute, sandboxes) in [("namespace_names", false), ("sandbox_names", true)] {
            let names = Layout::known_names(&partial.document, &partial.decoder(), sandboxes);
            value.set(attribute, names.map_or(Value::Unknown, strings));
        }
        let lists = Layout::known_watch_lists(&partial.document, &partial.decoder());
        value.set("watch_namespaces", lists.map_or(Value::Unknown, string_map));
        let subjects = Layout::known_account_subjects(&partial.document, &partial.decoder());
        let by_account = subjects
            .map(|all| all.into_iter().map(|(name, it)| (name.to_string(), strings(it))).collect());
        value.set("account_subjects", by_account.map_or(Value::Unknown, Value::Map));
    }

    /// Refuses a destroy or a replacement that is protected, or that would lose namespaces.
    ///
    /// The CLIs plan a replacement as a create that carries the old private state, and do not plan
    /// its destroy at all. So this is the only chance to stop it.
    fn guard(change: &ResourceChange, purges: &PlannedPurges) -> Result<(), Diagnostics> {
        let purge = match verb(change) {
            Verb::Delete => purge_by_destroy(stored(&change.prior)?.for_destroy())?,
            Verb::Create => replaced(change)?.map(purge_by_destroy).transpose()?.flatten(),
            _ if change.prior.value.get("name") != change.next.get("name") => {
                // The CLI goes on to plan a replacement as a create.
                if !Self::renames_in_place(change)? {
                    return Ok(());
                }
                guard_rename(change)?;
                None
            }
            _ => purge_by_update(stored(&change.prior)?.private_state, &change.next),
        };
        let claim = (verb(change) != Verb::Delete).then(|| claim_of(change));
        Ok(purges.note(purge, claim)?)
    }

    fn renames_in_place(change: &ResourceChange) -> Result<bool, Diagnostics> {
        let (old, previous) = (change.prior.value.get("name"), change.next.get("previous_names"));
        if matches!(previous, Value::List(names) if names.contains(old)) {
            return Ok(true);
        }
        if previous.is_known() {
            return Ok(false);
        }
        let detail = "Its name changes, and `previous_names` is not known until apply. That decides \
                      whether it is renamed or replaced, so give it a value that is known at plan.";
        let summary = format!("Cannot plan Tenant {}", old.as_str().unwrap_or_default());
        Err(Diagnostic::error(summary, detail).into())
    }

    async fn read(cluster: &Cluster, state: &State) -> Result<Option<Reading>, CallError> {
        Ok(tenant::refresh(cluster, &stored(state)?.private_state).await??)
    }

    async fn note_for_apply(cluster: &Cluster, state: &mut State) -> Result<(), CallError> {
        let private_state = stored(state)?.private_state;
        let seen_at_refresh = tenant::self_served(cluster, &private_state.tenant).await?;
        if seen_at_refresh != private_state.seen_at_refresh {
            let noted = to_private(&PrivateState { seen_at_refresh, ..private_state });
            write_only::replace_private(state, noted);
        }
        Ok(())
    }

    async fn plan(cluster: &Cluster, change: &ResourceChange) -> Result<(), CallError> {
        let prior = match verb(change) {
            Verb::Delete => {
                let private_state = stored(&change.prior)?.for_destroy();
                let leaving = private_state.namespaces.keys().map(ToString::to_string).collect();
                cluster.moves.lets_go(&private_state.tenant, leaving).await?;
                return Ok(tenant::plan_destroy(cluster, &private_state, &BTreeSet::new()).await??);
            }
            Verb::Create => {
                plan_replacement(cluster, change).await?;
                None
            }
            _ => Some(stored(&change.prior)?),
        };
        let partial = PartialDocument::new::<Tenant>(&change.next);
        if partial.is_known() {
            let tenant = partial.read(Tenant::read)?;
            let planned = tenant::plan_apply(cluster, &tenant, &partial.document, prior.as_ref());
            return Ok(Box::pin(planned).await??);
        }
        // With unknown values there is no diff, but a purge must never come without a warning.
        if let Some(Prior { private_state, .. }) = prior
            && may_purge_removed(&change.next)
        {
            let staying = staying_namespaces(&partial, &private_state);
            tenant::plan_purge(cluster, &private_state, staying.as_ref()).await??;
        }
        Ok(())
    }

    async fn warn_of_endings(
        cluster: &Cluster,
        next: &PartialDocument,
    ) -> tenancy_cluster::Result<()> {
        if elements(&next.document["exception"]).is_empty() || !next.is_known() {
            return Ok(());
        }
        let Ok(tenant) = Tenant::read(&next.document) else { return Ok(()) };
        tenant::warn_of_endings(cluster, &tenant).await
    }

    /// A purge never comes without its warning.
    fn may_skip_preview(change: &ResourceChange) -> bool {
        let purge = stored(&change.prior).map(|it| purge_by_update(it.private_state, &change.next));
        purge.is_ok_and(|purge| purge.is_none_or(|it| it.namespaces.is_empty()))
            && Self::withdrawal(change).is_some()
    }

    fn withdrawal(change: &ResourceChange) -> Option<Withdrawal> {
        withdrawal_by::<Tenant>(change)
    }

    async fn withdraw(cluster: &Cluster, change: &ResourceChange) -> Result<(), CallError> {
        let next = next_spec::<Tenant>(change)?;
        // The plan could not check a rename with unknown values, and this would shut the team out.
        if next
            .as_ref()
            .is_some_and(|(it, _)| change.prior.value.get("name").as_str() != Some(&it.name))
        {
            guard_rename(change)?;
        }
        let next = next.as_ref().map(|(tenant, document)| (tenant, document));
        Ok(tenant::withdraw(&cluster.store, &stored(&change.prior)?, next).await?)
    }

    async fn apply(cluster: &Cluster, change: &ResourceChange) -> Result<Vec<u8>, CallError> {
        let prior = match verb(change) {
            Verb::Create => None,
            Verb::Delete => {
                let document = PartialDocument::new::<Tenant>(&change.prior.value).document;
                tenant::destroy(cluster, &stored(&change.prior)?, &document).await??;
                return Ok(Vec::new());
            }
            _ => Some(stored(&change.prior)?),
        };
        let partial = PartialDocument::new::<Tenant>(&change.next);
        let tenant = partial.read(Tenant::read)?;
        let applied = tenant::apply(cluster, &tenant, &partial.document, prior.as_ref()).await??;
        Ok(to_private(&applied))
    }

    async fn import(cluster: &Cluster, id: &str) -> Result<(Json, Vec<u8>), CallError> {
        let (document, private_state) = tenant::import(cluster, id).await??;
        Ok((document, to_private(&private_state)))
    }
}

/// The CLIs drop the private state of a tainted resource. Such a tenant then purges nothing.
fn stored(state: &State) -> Result<Prior, Diagnostics> {
    let tenant = PartialDocument::new::<Tenant>(&state.value).read(Tenant::read)?;
    let private_state = from_private(&state.private)?
        .filter(|private_state| private_state.tenant == tenant.name)
        .unwrap_or_else(|| PrivateState::empty(tenant.name.clone()));
    Ok(Prior { tenant, private_state })
}

/// The private state of the tenant that this create replaces, if it replaces one.
fn replaced(change: &ResourceChange) -> Result<Option<PrivateState>, Diagnostics> {
    if verb(change) == Verb::Create { from_private(&change.prior.private) } else { Ok(None) }
}

/// What the destroy of the tenant with this `private_state` deletes. It fails if that is protected.
fn purge_by_destroy(private_state: PrivateState) -> Result<Option<Purge>, Diagnostics> {
    private_state.check_unprotected().map_err(|refusals| {
        let summary = format!("Cannot destroy Tenant {}", private_state.tenant);
        CallError::from(refusals).into_diagnostics(&summary, &Configured::default())
    })?;
    let PrivateState { tenant, namespaces, purge_on_delete, .. } = private_state;
    let namespaces = namespaces.into_keys().collect();
    Ok(purge_on_delete.then_some(Purge { tenant, namespaces, is_destroy: true }))
}

/// Refuses a rename that lets go of namespaces, if all is known. That needs no cluster.
fn guard_rename(change: &ResourceChange) -> Result<(), Diagnostics> {
    let next = PartialDocument::new::<Tenant>(&change.next);
    if !next.is_known() {
        return Ok(());
    }
    let old = stored(&change.prior)?.tenant;
    check_rename(&old, &next.read(Tenant::read)?).map_err(|refusals| {
        let summary = format!("Cannot rename Tenant {}", old.name);
        CallError::from(refusals).into_diagnostics(&summary, &Configured::default())
    })
}

/// What an update to `next` may delete.
fn purge_by_update(private_state: PrivateState, next: &Value) -> Option<Purge> {
    if !may_purge_removed(next) {
        return None;
    }
    let staying = staying_namespaces(&PartialDocument::new::<Tenant>(next), &private_state);
    let mut namespaces: BTreeSet<_> = private_state.namespaces.into_keys().collect();
    namespaces.retain(|name| staying.as_ref().is_none_or(|layout| !layout.0.contains_key(name)));
    Some(Purge { tenant: private_state.tenant, namespaces, is_destroy: false })
}

fn may_purge_removed(tenant: &Value) -> bool {
    !matches!(tenant.get("namespaces").get("purge_removed"), Value::Null | Value::Bool(false))
}

/// The namespaces that the tenant has after `change`.
fn claim_of(change: &ResourceChange) -> Claim {
    let next = &change.next;
    let tenant = next.get("name").as_str().map(String::from);
    let mut claim = Claim { is_create: verb(change) == Verb::Create, ..Claim::default() };
    let has_only_prefixed = next.get("namespaces").get("without_tenant_prefix").is_known();
    let prefix = match next.get("namespaces").get("prefix") {
        Value::Null => tenant.as_deref(),
        prefix => prefix.as_str(),
    };
    let prefix = prefix.filter(|_| has_only_prefixed).map(|it| format!("{it}-"));
    let unprefixed = next.get("namespaces").get("without_tenant_prefix");
    for names in [next.get("namespace_names"), next.get("sandbox_names"), unprefixed] {
        match names {
            Value::List(names) => {
                claim.known.extend(names.iter().filter_map(Value::as_str).map(String::from));
            }
            Value::Null => {}
            _ => claim.unknown_prefix = Some(prefix.clone().unwrap_or_default()),
        }
    }
    if let Value::Map(hand_over) = next.get("namespaces").get("hand_over") {
        claim.known.retain(|name| !hand_over.contains_key(name));
    }
    Claim { tenant, ..claim }
}

/// Plans the destroy that may come with a create: that of the tenant which it replaces, or of a
/// tenant with the same name at another address.
async fn plan_replacement(cluster: &Cluster, change: &ResourceChange) -> Result<(), CallError> {
    if let Some(destroyed) = replaced(change)? {
        tenant::plan_destroy(cluster, &destroyed, &claim_of(change).known).await??;
    }
    if let Some(name) = change.next.get("name").as_str()
        && let Some(existing) = tenant::would_purge(cluster, name).await?
    {
        return Err(would_lose(&existing.tenant, &words::list(existing.namespaces.keys())).into());
    }
    Ok(())
}

/// The namespaces that the tenant `partial` keeps, if that much of it is known.
fn staying_namespaces(partial: &PartialDocument, private_state: &PrivateState) -> Option<Layout> {
    let mut layout = Layout::of_document(&partial.document, &mut partial.decoder())?;
    if !partial.document["namespaces"]["self_service"].is_null() {
        let made_by_owners = private_state.self_served.iter();
        layout.0.extend(made_by_owners.map(|name| (name.clone(), Origin::SelfService)));
    }
    Some(layout)
}

fn to_private(private_state: &PrivateState) -> Vec<u8> {
    serde_json::json!(private_state).to_string().into_bytes()
}

fn from_private(private: &[u8]) -> Result<Option<PrivateState>, Diagnostics> {
    if private.is_empty() {
        return Ok(None);
    }
    serde_json::from_slice(private).map_err(|error| {
        let detail = format!(
            "Its private part is damaged ({error}). Remove the tenant from the state, and import \
             it."
        );
        Diagnostic::error("The tenant's state cannot be read", detail).into()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenancy_core::record::Status;
    use tenancy_core::schema::Declared;

    use super::*;
    use crate::document::to_value;

    /// The state after an apply of the tenant `name` with the namespace `ledger`.
    fn applied(name: &str, purges: bool, is_protected: bool) -> State {
        let namespaces =
            json!({ "without_tenant_prefix": ["ledger"], "on_delete_purge_namespaces": purges });
        let document = json!({
            "name": name,
            "quota": "small",
            "namespaces": namespaces,
            "deletion_protection": is_protected,
        });
        let mut private_state =
            PrivateState::new(&Tenant::read(&document).unwrap(), &Status::default());
        private_state.namespaces.insert("ledger".parse().unwrap(), "uid".into());
        let mut value = to_value(Tenant::block(), &document);
        Tenants::compute(&mut value);
        State { value, private: to_private(&private_state) }
    }

    /// The summary of the error that the guard gives, if any.
    fn refusal(prior: State, next: Value) -> Option<String> {
        Tenants::guard(
            &ResourceChange { prior, next, config: Value::Null },
            &PlannedPurges::default(),
        )
        .err()
        .map(|errors| errors.0[0].summary.clone())
    }

    /// What the CLI sends as the prior state of a replacement for `old`.
    fn replacing(old: State) -> State {
        State { value: Value::Null, ..old }
    }

    #[test]
    fn protection_stops_a_destroy_and_a_replacement_but_no_update() {
        let protected = || applied("team", false, true);
        let next = || applied("team", false, false).value;
        let stopped = Some("Cannot destroy Tenant team".to_owned());
        assert_eq!(refusal(protected(), Value::Null), stopped);
        assert_eq!(refusal(replacing(protected()), next()), stopped);
        assert_eq!(refusal(State { private: Vec::new(), ..protected() }, Value::Null), stopped);
        assert_eq!(refusal(protected(), next()), None);
    }

    #[test]
    fn a_replacement_may_not_purge_a_namespace_that_it_has_or_may_have() {
        let purging = || replacing(applied("old", true, false));
        let stopped = Some("This plan would lose the namespaces of tenant old".to_owned());
        let mut next = applied("new", false, false).value;
        assert_eq!(refusal(purging(), next.clone()), stopped);
        assert_eq!(refusal(replacing(applied("old", false, false)), next.clone()), None);

        let mut namespaces = next.get("namespaces").clone();
        namespaces.set("without_tenant_prefix", Value::Unknown);
        next.set("namespaces", namespaces.clone());
        next.set("namespace_names", Value::Unknown);
        assert_eq!(refusal(purging(), next.clone()), stopped);
        namespaces.set("without_tenant_prefix", strings(["other"]));
        next.set("namespaces", namespaces);
        next.set("namespace_names", strings(["other"]));
        assert_eq!(refusal(purging(), next), None);
    }

    #[test]
    fn a_private_state_that_is_missing_or_another_tenants_purges_nothing() {
        let state = applied("team", true, false);
        assert!(stored(&state).unwrap().for_destroy().purge_on_delete);
        for private in [Vec::new(), applied("other", true, false).private] {
            let private_state = stored(&State { private, ..state.clone() }).unwrap().for_destroy();
            assert_eq!(private_state, PrivateState::empty("team".parse().unwrap()));
        }
    }

    #[test]
    fn a_damaged_private_state_is_an_error() {
        let damaged = State { private: b"{".to_vec(), ..applied("team", true, false) };
        assert_eq!(refusal(damaged, Value::Null).unwrap(), "The tenant's state cannot be read");
    }
}
