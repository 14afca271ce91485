//! What all resources have in common. A [`Lifecycle`] supplies the rest.
//!
//! Drift is a computed attribute. A refresh lists each difference in it, and a plan sets it to the
//! empty map. So the plan shows each difference, and one in-place apply repairs them all.

mod change;
mod identity;
mod lifecycle;
mod policy;
mod shared;
mod spec;
mod tenant;
pub mod timeouts;
mod write_only;

use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value as Json;
use tenancy_cluster::reconcile::warn_unless_running;
use tenancy_cluster::store::{Mode, reconciler};
use tenancy_cluster::{Cluster, Error, Reading};
use tenancy_core::model::Spec;
use tenancy_core::record::Withdrawal;
use tenancy_core::report::drift::Drift;
use tenancy_core::schema::{Declared, Decode};
use tenancy_core::words;
use tenancy_core::write_only::{SecretPlace, hide};
use tenancy_plugin::{
    Attribute, Block, Call, Diagnostic, Diagnostics, Plan, Resource, ResourceChange, State, Type,
    Value,
};

use self::change::{arguments, next_spec, record_name, verb, withdrawal_by};
pub use self::lifecycle::Lifecycle;
pub use self::policy::Policies;
pub use self::shared::SharedResource;
pub use self::spec::Spread;
use self::spec::WithSpec;
pub use self::tenant::Tenants;
use self::timeouts::{TimeoutArguments, Verb};
use crate::diagnostics::{self, CallError, Configured};
use crate::document::{self, PartialDocument, string_map};
use crate::schema;
use crate::session::{ClusterAccess, Session};

/// The resource of `L` with its name, for the provider's list.
pub fn entry<L: Lifecycle>(session: &Arc<Session>) -> (&'static str, Box<dyn Resource>) {
    let type_name = L::Spec::TYPE_NAME;
    (
        type_name,
        Box::new(ManagedResource::<L> {
            type_name,
            session: session.clone(),
            lifecycle: PhantomData,
        }),
    )
}

/// The [`entry`] of `tenancy_tenant`.
pub fn tenant_entry(session: &Arc<Session>) -> (&'static str, Box<dyn Resource>) {
    let (type_name, resource) = entry::<Tenants>(session);
    (type_name, Box::new(WithSpec(resource)))
}

struct ManagedResource<L> {
    type_name: &'static str,
    session: Arc<Session>,
    lifecycle: PhantomData<L>,
}

impl<L: Lifecycle> ManagedResource<L> {
    /// Such as `Tenant alpha`.
    fn subject(value: &Value) -> String {
        let name = record_name::<L::Spec>(value).unwrap_or_default();
        format!("{} {name}", L::Spec::KIND.name).trim_end().to_owned()
    }

    /// The resource that a record's `document` declares.
    fn value_of(mut document: Json) -> Value {
        hide(L::Spec::block(), &mut document, &Json::Null);
        let mut value = document::to_value(L::Spec::block(), &document);
        L::compute(&mut value);
        value
    }

    /// What turns the error of an attempt to `verb` the resource `value` into diagnostics.
    fn on_error(
        &self,
        verb: &str,
        value: &Value,
    ) -> impl FnOnce(CallError) -> Diagnostics + use<L> {
        let summary = format!("Cannot {verb} {}", Self::subject(value));
        let quota = value.get("quota").as_str().map(str::to_owned);
        let resource = Configured { type_name: self.type_name, quota };
        move |error| error.into_diagnostics(&summary, &resource)
    }

    async fn refresh(access: &ClusterAccess<'_>, mut state: State) -> Result<State, CallError> {
        let cluster_id = access.check_cluster_id(&state.value).await?;
        let Some(mut reading) = Self::read_what_can_be(&access.cluster, &state).await? else {
            return Ok(State::default());
        };
        if let Some(document) = &mut reading.document {
            hide(
                L::Spec::block(),
                document,
                &PartialDocument::new::<L::Spec>(&state.value).document,
            );
            document::refresh::<L::Spec>(&mut state.value, document);
        }
        state.value.set("drift", string_map(reading.drift.describe(access.disclosure)));
        state.value.set("cluster_id", cluster_id);
        L::note_for_apply(&access.cluster, &mut state).await?;
        Ok(state)
    }

    /// The resource of `state` as the cluster has it. What the caller lacks a right or `helm` to check
    /// is drift, because a refresh that failed would keep every tenant's members from being removed.
    async fn read_what_can_be(
        cluster: &Cluster,
        state: &State,
    ) -> Result<Option<Reading>, CallError> {
        let reader = cluster.store.reader(Mode::Refresh);
        let id = L::Spec::KIND.named(&record_name::<L::Spec>(&state.value).unwrap_or_default());
        let read = async {
            let Some(mut reading) = L::read(cluster, state).await? else { return Ok(None) };
            if write_only::was_swapped::<L::Spec>(reader, state).await? {
                reading.drift.add(&id, "the Secret with its write-only values was replaced");
            }
            Ok(Some(reading))
        };
        match read.await {
            Err(CallError::Cluster(error)) if error.is_of_the_caller() => {
                // Whoever may not even read the record has the wrong credentials.
                reader.record(&id).await?;
                let mut drift = Drift::default();
                drift.add(&id, format!("not checked: {error}"));
                cluster.warnings().add(format!("{id} is not checked for drift"), error.to_string());
                Ok(Some(Reading { document: None, drift }))
            }
            result => result,
        }
    }

    /// The part of a plan that needs the cluster.
    async fn preview(&self, call: &Call, change: &ResourceChange) -> Result<(), CallError> {
        let Some(access) = self.session.open(call, Verb::Read.timeout(arguments(change))) else {
            return Ok(());
        };
        // The CLI plans each resource again just before it applies it. That plan can be skipped,
        // because the apply makes the same checks.
        if access.cluster.is_applying() {
            return Ok(());
        }
        let preview = async {
            access.check_cluster_id(&change.prior.value).await?;
            let reader = access.cluster.store.reader(Mode::Refresh);
            // A value that is missing now may still be given to the apply.
            let change = match write_only::completed::<L::Spec>(Some(reader), change).await {
                Err(CallError::Cluster(error)) if error.is_forbidden() => {
                    write_only::completed::<L::Spec>(None, change).await?.0
                }
                completed => completed?.0,
            };
            L::plan(&access.cluster, &change).await
        };
        match preview.await {
            // This very apply may be about to make the cluster, or to write its kubeconfig.
            Err(CallError::Cluster(error))
                if error.is_unreachable() && verb(change) == Verb::Create =>
            {
                let detail =
                    format!("{error}\n\nThe apply fails unless the cluster is there by then.");
                call.report([Diagnostic::warning("Planned without the cluster", detail)]);
                Ok(())
            }
            Err(CallError::Cluster(error))
                if !matches!(error, Error::Interrupted)
                    && verb(change) == Verb::Update
                    && L::may_skip_preview(change) =>
            {
                let title = format!("{} is not previewed", Self::subject(&change.next));
                let detail = format!(
                    "The apply takes away any access that this ends, and may then fail: {error}"
                );
                call.report([Diagnostic::warning(title, detail)]);
                Ok(())
            }
            // The refresh has warned of it, and the apply may have what this plan lacks.
            Err(CallError::Cluster(error))
                if error.is_of_the_caller() && Self::only_repairs(change) =>
            {
                Ok(())
            }
            // A destroy starts with a plan like this one, so drift alone must not fail it.
            Err(CallError::Refused(refusals)) if Self::only_repairs(change) => {
                let title = format!("{} cannot be repaired as it is", Self::subject(&change.next));
                let causes = refusals.iter().map(|it| it.describe(access.disclosure));
                call.report([Diagnostic::warning(title, words::join(causes, "\n"))]);
                Ok(())
            }
            result => result,
        }
    }

    /// Warns of what time alone will do, even in a plan without changes: the resource needs reconcile and none
    /// runs, or something of it is about to end.
    async fn check_time(&self, call: &Call, change: &ResourceChange) {
        let access = self.session.open(call, Verb::Read.timeout(arguments(change)));
        let Some(access) =
            access.filter(|it| verb(change) != Verb::Delete && !it.cluster.is_applying())
        else {
            return;
        };
        let next = PartialDocument::new::<L::Spec>(&change.next);
        let checked =
            warn_unless_running::<L::Spec>(&access.cluster, &next.document, next.is_known()).await;
        // The refresh or the preview has reported a cluster that does not answer.
        if let Some(error) = checked.err().filter(|it| !it.is_unreachable()) {
            access.cluster.warnings().add("Whether reconcile runs is not known", error.to_string());
        }
        let checked = L::warn_of_endings(&access.cluster, &next).await;
        if let Some(error) = checked.err().filter(|it| !it.is_unreachable()) {
            access
                .cluster
                .warnings()
                .add("What the end of an exception strands is not known", error.to_string());
        }
    }

    /// `change` with all write-only values, for an apply.
    async fn with_secrets(
        cluster: &Cluster,
        change: &ResourceChange,
    ) -> Result<ResourceChange, CallError> {
        let (completed, missing) =
            write_only::completed::<L::Spec>(Some(cluster.store.fresh()), change).await?;
        if missing.is_empty() {
            return Ok(completed);
        }
        let summary = format!("{} needs a write-only value", Self::subject(&change.next));
        let detail = format!(
            "Its version is new, it is for other namespaces now, or its Secret is lost or was replaced. \
             Apply again with a value for {}.",
            missing.join(", ")
        );
        Err(Diagnostic::error(summary, detail).into())
    }

    /// Whether the change is planned for drift alone, with no argument changed.
    fn only_repairs(change: &ResourceChange) -> bool {
        let [prior, next] =
            [&change.prior.value, &change.next].map(PartialDocument::new::<L::Spec>);
        verb(change) == Verb::Update && prior.document == next.document
    }
}

#[async_trait]
impl<L: Lifecycle> Resource for ManagedResource<L> {
    fn schema(&self) -> Block {
        let mut block = schema::block(L::Spec::block());
        block.blocks.extend(schema::block(TimeoutArguments::block()).blocks);
        block.attributes.extend(L::computed());
        block.attributes.extend([
            schema::computed(
                "drift",
                schema::map_of_strings(),
                "How the cluster differs from the configuration, by `Kind/namespace/name`. A \
                 refresh fills it, and an apply repairs what it names.",
            ),
            schema::computed(
                "cluster_id",
                Type::String,
                "The UID of `kube-system`. The provider refuses to use this state with any other \
                 cluster.",
            ),
        ]);
        block
    }

    fn state_version(&self) -> i64 {
        0
    }

    fn upgrade(&self, version: i64, _: Json) -> Result<Json, Diagnostics> {
        let detail = format!("No release has written version {version} of {}.", self.type_name);
        Err(Diagnostic::error("The state cannot be read", detail).into())
    }

    fn validate(&self, config: &Value) -> Vec<Diagnostic> {
        let subject = Self::subject(config);
        let (merged, of_write_only) = write_only::merged::<L::Spec>(config);
        let spec = PartialDocument::new::<L::Spec>(&merged).problems(L::Spec::check);
        let timeouts =
            PartialDocument::new::<TimeoutArguments>(config).problems(TimeoutArguments::decode);
        let spec = diagnostics::of_problems::<L::Spec>(&subject, spec);
        [spec, of_write_only, diagnostics::of_problems::<TimeoutArguments>(&subject, timeouts)]
            .concat()
    }

    async fn read(&self, call: &Call, mut prior: State) -> Result<State, Diagnostics> {
        let on_error = self.on_error("read", &prior.value);
        match self.session.require(call, Verb::Read.timeout(&prior.value)) {
            Ok(access) => return Self::refresh(&access, prior).await.map_err(on_error),
            Err(errors) if self.session.is_offline() => return Err(errors),
            Err(_) => {}
        }
        // The resource is not known to be gone, nor to be free of drift. Reporting drift makes the
        // apply, which will know the cluster, bring it in line.
        let name = record_name::<L::Spec>(&prior.value).unwrap_or_default();
        let subject = L::Spec::KIND.named(&name);
        let unchecked = "not checked, because the provider block is not known until apply";
        prior.value.set("drift", string_map([(subject, unchecked)]));
        Ok(prior)
    }

    async fn plan(&self, call: &Call, mut change: ResourceChange) -> Result<Plan, Diagnostics> {
        let prior = &change.prior.value;
        L::compute(&mut change.next);
        change.next.set("drift", string_map::<&str, &str>([]));
        // An older state lacks the newer attributes, and that alone is no change.
        for Attribute { name, .. } in L::computed() {
            let is_empty = matches!(change.next.get(&name), Value::Map(it) if it.is_empty());
            if is_empty && !prior.is_null() && prior.get(&name).is_null() {
                change.next.set(&name, Value::Null);
            }
        }
        let cluster_id = prior.get("cluster_id");
        change.next.set(
            "cluster_id",
            if cluster_id.is_null() { Value::Unknown } else { cluster_id.clone() },
        );

        let renames =
            |name: &&str| verb(&change) == Verb::Update && prior.get(name) != change.next.get(name);
        let mut replace: Vec<_> = L::Spec::IDENTITY.iter().copied().filter(renames).collect();
        if !replace.is_empty() && L::renames_in_place(&change)? {
            replace.clear();
        }
        if *prior != change.next {
            L::guard(&change, &self.session.purges)?;
            if replace.is_empty() {
                let on_error = self.on_error(verb(&change).as_str(), arguments(&change));
                self.preview(call, &change).await.map_err(on_error)?;
            } else {
                // For a replacement the CLI asks for a second plan, as for a create. It shows the errors
                // of that one, but the warnings of this one.
                let mut create = change.clone();
                create.prior.value = Value::Null;
                drop(self.preview(call, &create).await);
            }
        }
        self.check_time(call, &change).await;
        Ok(Plan { value: change.next, replace })
    }

    async fn apply(&self, call: &Call, change: ResourceChange) -> Result<State, Diagnostics> {
        let verb = verb(&change);
        let arguments = arguments(&change);
        let access = self.session.require(call, verb.timeout(arguments))?;
        let apply = async {
            let cluster_id =
                access.check_cluster_id(&change.prior.value).await.map_err(|error| {
                    match (error, L::withdrawal(&change)) {
                        (CallError::Cluster(error), Some(Withdrawal { summary, .. })) => {
                            let places = vec!["the cluster could not be identified".into()];
                            Error::AccessRemains { summary, places, cause: error.to_string() }
                                .into()
                        }
                        (error, _) => error,
                    }
                })?;
            let cluster = &access.cluster;
            if verb != Verb::Create {
                L::withdraw(cluster, &change).await?;
            }
            let private = L::apply(cluster, &Self::with_secrets(cluster, &change).await?).await?;
            let mut value = change.next.clone();
            if !value.get("cluster_id").is_known() {
                value.set("cluster_id", cluster_id);
            }
            let mut state = State { value, private };
            // The change is made, so a failure here must not cost the resource its state.
            if write_only::note_secret::<L::Spec>(cluster.store.fresh(), &mut state).await.is_err()
            {
                let title =
                    format!("{}: its Secret could not be read again", Self::subject(arguments));
                cluster
                    .warnings()
                    .add(title, "Until its next apply, plans cannot tell if that is replaced.");
            }
            Ok(state)
        };
        let applied = reconciler::renewing(&access.cluster.store, apply).await;
        applied.map_err(self.on_error(verb.as_str(), arguments))
    }

    async fn import(&self, call: &Call, id: &str) -> Result<State, Diagnostics> {
        let access = self.session.require(call, timeouts::DEFAULT_READ)?;
        let summary = format!("Cannot import {} {id}", L::Spec::KIND.name);
        let import = async {
            let (document, private) = L::import(&access.cluster, id).await?;
            let mut state = State { value: Self::value_of(document), private };
            write_only::note_secret::<L::Spec>(access.cluster.store.fresh(), &mut state).await?;
            Ok::<_, CallError>(state)
        };
        import.await.map_err(|error| error.into_diagnostics(&summary, &Configured::default()))
    }

    fn identity_schema(&self) -> Block {
        identity::schema::<L::Spec>()
    }

    fn identity(&self, value: &Value) -> Option<Value> {
        identity::from_value::<L::Spec>(value)
    }

    fn import_id(&self, identity: &Value) -> String {
        identity::record_of::<L::Spec>(identity)
    }

    async fn list(&self, call: &Call) -> Result<Vec<Value>, Diagnostics> {
        let access = self.session.require(call, timeouts::DEFAULT_READ)?;
        let warnings = access.cluster.warnings();
        let summary = format!("Cannot list {}", L::Spec::KIND.plural);
        let records = access.cluster.store.fresh().records(&L::Spec::KIND).await;
        let records = records.map_err(|error| {
            CallError::from(error).into_diagnostics(&summary, &Configured::default())
        })?;
        let mut values = Vec::new();
        for record in records.iter().filter(|record| record.status.phase.is_live()) {
            if let Err(cause) = record.spec::<L::Spec>() {
                warnings.add(format!("{} is left out", record.id()), cause.to_string());
                continue;
            }
            let document = record.document::<L::Spec>();
            if record.status.secret.is_some()
                && SecretPlace::in_use(L::Spec::block(), &document).is_empty()
            {
                let detail = "A generated configuration lacks them. Add them before you apply.";
                warnings.add(format!("{} has sensitive arguments", record.id()), detail);
            }
            values.push(Self::value_of(document));
        }
        Ok(values)
    }
}
