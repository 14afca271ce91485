//! When reconcile last ran, and which features stand still without it.

use serde_json::json;

use super::objects::account;
use crate::error::Result;
use crate::install::roles::{HEARTBEAT_LEASE, LEADER_LEASE};
use crate::keys::{self, SYSTEM_NAMESPACE};
use crate::model::{
    Binding, IntegrationConfig, Quota, QuotaScope, SelfService, Spec, Tenant, Workspace,
};
use crate::object::{Kind, Object, ObjectId};
use crate::record::Record;
use crate::revision::{REVISION, revision_of};
use crate::source::Source;
use crate::time::Timestamp;

/// The groups of the identity that ran, one to a line.
const GROUPS: &str = "tenancy.tf/groups";

/// What the processes of `tenancy reconcile --watch` lock to elect their leader. Its Lease is [`LEADER_LEASE`].
pub fn election() -> ObjectId {
    Kind::new(keys::GROUP, "Reconcile", "").named("leader")
}

/// The trace that a run of reconcile leaves, in a Lease.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heartbeat {
    pub time: Timestamp,
    /// Who ran it, with their groups. Release 0.2.0 does not say.
    pub identity: Option<(String, Vec<String>)>,
    pub revision: Option<u32>,
}

impl Heartbeat {
    pub fn id() -> ObjectId {
        Kind::LEASE.within(SYSTEM_NAMESPACE, HEARTBEAT_LEASE)
    }

    /// The Lease that says that `user` runs reconcile `now`.
    pub fn lease(user: &str, groups: &[String], now: Timestamp) -> Object {
        let spec = json!({ "holderIdentity": user, "renewTime": format!("{now:.6}") });
        Object::from_json(Self::id(), json!({ "spec": spec }))
            .with_annotation(GROUPS, &groups.join("\n"))
            .with_annotation(keys::REVISION, &REVISION.to_string())
    }

    /// The latest run. A leader counts as running for as long as it holds the lead. Where the config
    /// `has_block`, a single run by someone else says nothing of that block's pods.
    pub async fn read(source: &dyn Source, has_block: bool) -> Result<Option<Self>> {
        let (own, lead) = (Self::id(), Kind::LEASE.within(SYSTEM_NAMESPACE, LEADER_LEASE));
        let (own, lead) = futures::try_join!(source.get(&own), source.get(&lead))?;
        let renewed =
            |lease: &Object| lease["spec"]["renewTime"].as_str()?.parse::<Timestamp>().ok();
        let own =
            own.filter(|it| !has_block || it["spec"]["holderIdentity"] == *account().user_name());
        let time = own.iter().chain(&lead).filter_map(renewed).max();
        // A leader of this release renews both.
        let own = own
            .filter(|it| renewed(it).zip(time).is_some_and(|(own, latest)| is_lately(own, latest)));
        let identity = own.as_ref().and_then(|lease| {
            let groups = lease.annotation(GROUPS)?.lines().map(String::from).collect();
            Some((lease["spec"]["holderIdentity"].as_str()?.to_owned(), groups))
        });
        Ok(time.map(|time| Self { time, identity, revision: own.as_ref().and_then(revision_of) }))
    }

    /// When reconcile has `last` run, as a sentence without its subject.
    pub fn describe(last: Option<&Self>) -> String {
        last.map_or("has never run here".into(), |it| format!("last ran at {:.0}", it.time))
    }

    pub fn is_recent(&self, now: Timestamp) -> bool {
        is_lately(self.time, now)
    }
}

/// Two hours allow for a run every hour that is late once.
fn is_lately(time: Timestamp, now: Timestamp) -> bool {
    now.duration_since(time).as_hours() < 2
}

/// What in `record` does nothing between applies unless reconcile runs, as a sentence without its subject.
pub fn feature_in(record: &Record, now: Timestamp) -> Option<&'static str> {
    const EXPIRY: &str = "has a binding whose access outlasts its `expires`";
    let will_expire = |binding: &Binding| binding.expires.is_some() && !binding.has_expired(now);
    let kind = &record.id().kind;
    let features = if *kind == Tenant::KIND {
        let tenant: Tenant = record.spec().ok()?;
        let has_previews =
            tenant.namespaces.self_service.as_ref().is_some_and(SelfService::makes_previews);
        let sleeps = tenant.environments_and_rest().any(|it| tenant.hibernation_in(it).is_some());
        vec![
            (tenant.access_control.binding.iter().any(|it| will_expire(&it.binding)), EXPIRY),
            (
                tenant
                    .connections()
                    .any(|it| it.terms.expires.is_some_and(|end| !end.has_passed(now))),
                "has a connection that outlasts its `expires`",
            ),
            (has_previews, "has previews that are neither set up nor ended"),
            (sleeps, "does not follow its `hibernation` schedule"),
        ]
    } else if *kind == Quota::KIND {
        vec![(
            record.spec::<Quota>().ok()?.scope == QuotaScope::Pool,
            "is a pool whose shares do not move",
        )]
    } else if *kind == IntegrationConfig::KIND {
        let config: IntegrationConfig = record.spec().ok()?;
        vec![
            (config.binding.iter().any(|it| will_expire(&it.binding)), EXPIRY),
            (config.reconcile.is_some(), "has a `reconcile` block that does nothing"),
        ]
    } else if *kind == Workspace::KIND {
        let workspace: Workspace = record.spec().ok()?;
        vec![(workspace.binding.iter().any(|it| will_expire(&it.binding)), EXPIRY)]
    } else {
        return None;
    };
    features.into_iter().find_map(|(is_used, text)| is_used.then_some(text))
}
