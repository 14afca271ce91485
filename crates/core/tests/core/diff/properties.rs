//! What holds for every update, from any configuration to any other, whatever was done to the
//! cluster in between and wherever the update is cut short.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::test_runner::Config as Settings;
use serde_json::{Value, json};
use tenancy_core::diff::{Action, ChangeSet, Extent, Stage, departed};
use tenancy_core::kinds::is_rendered;
use tenancy_core::model::QuotaScope;
use tenancy_core::object::{Kind, Object, elements, entries};
use tenancy_core::quantity::Quantity;
use tenancy_core::record::HeldNamespace;
use tenancy_core::render::render;
use tenancy_core::resolve::resolve;

use super::{CLAIM, FORBIDDEN, SETTINGS};
use crate::seeded;
use crate::simulation::{Cluster, Config, all, allowed_steps, id, subjects};

const USERS: [&str; 3] = ["ann", "bob", "cy"];
const NAMES: [&str; 3] = ["a", "b", "c"];

proptest! {
    #![proptest_config(Settings { cases: 200, ..seeded() })]

    #[test]
    fn after_a_failed_apply_and_a_repair_the_access_is_what_both_configurations_give(
        applied in config(),
        next in config(),
    ) {
        let mut cluster = Cluster::with(&applied);
        let had = access_in(cluster.objects.values());
        let will_have = access_in(&render(&next.resolved()).access);
        let declared = cluster.declarations(&applied, &next);
        cluster.withdraw(&declared, next.now);
        let left = access_in(cluster.objects.values());
        prop_assert!(left.is_superset(&(&had & &will_have)), "{left:?}");
        for (binding, user) in &left - &will_have {
            // Whoever is promoted keeps the lower role, and any member may read the tenant's classes.
            let has_more = will_have.iter().any(|(other, who)| *who == user && outranks(other, &binding));
            prop_assert!(has_more || binding.contains("tenancy-classes"), "{user} is in {binding}");
        }
        cluster.execute(&cluster.repair_below(&applied, &next));
        prop_assert_eq!(&access_in(cluster.objects.values()) - &left, BTreeSet::new());
    }

    #[test]
    fn an_update_is_safe_at_every_point_and_converges(
        old in config(),
        new in config(),
        is_template_broken in prop::bool::weighted(0.1),
        edits in prop::collection::vec(edit(), 0..4),
        order in any::<Index>(),
        cut in any::<Index>(),
    ) {
        let mut start = with_other_peoples_objects();
        start.apply(&old);
        for edit in &edits {
            edit.make(&mut start);
        }
        let new = if is_template_broken { new.manifests(&[FORBIDDEN]) } else { new };
        let changes = start.plan(&new);
        let actions = in_some_order(&changes, order);

        let update = Update::new(&start, &new);
        let mut cluster = start.clone();
        cluster.status = changes.status_before.clone();
        let mut interrupted = start.clone();
        for (index, (stage, action)) in actions.iter().enumerate() {
            if *stage > Stage::Revoke {
                update.assert_former_members_are_out(&cluster, &old, &changes);
            }
            cluster.perform(action);
            update.assert_is_safe(&cluster);
            if index == cut.index(actions.len()) {
                interrupted = cluster.clone();
            }
        }

        if changes.refusals().next().is_none() {
            for mut cluster in [start.clone(), interrupted] {
                cluster.apply(&new);
                update.assert_is_safe(&cluster);
                update.assert_former_members_are_out(&cluster, &old, &changes);
                prop_assert_eq!(all(&cluster.plan(&new)), [""; 0]);
            }
        }
    }
}

/// The actions that an apply makes. Those of one step run side by side, so their order is open.
fn in_some_order(changes: &ChangeSet, order: Index) -> Vec<(Stage, &Action)> {
    let in_order = allowed_steps(changes).flat_map(|step| {
        let mut actions: Vec<_> = step.changes.iter().map(|it| (step.stage, &it.action)).collect();
        actions.rotate_left(order.index(step.changes.len()));
        actions
    });
    in_order.collect()
}

/// An update from `start` to `config`, and the promises that it keeps on the way.
struct Update<'a> {
    start: &'a Cluster,
    config: &'a Config,
    /// The kinds of limit that each of the tenant's namespaces is to have.
    limits: BTreeMap<String, Vec<Kind>>,
    /// The namespaces whose environment is to have a budget of its own.
    with_own_budget: BTreeSet<String>,
}

impl<'a> Update<'a> {
    fn new(start: &'a Cluster, config: &'a Config) -> Self {
        let held = start.ownership(config).held;
        let resolved = resolve(&config.tenant, &config.shared, &held, config.now);
        let desired = render(&resolved).confined_to(&held);
        let apart = resolved.namespaces.values().filter(|it| it.share.budget.environment.is_some());
        let with_own_budget = apart.map(|it| it.name.to_string()).collect();
        let mut limits: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for limit in desired.limits {
            limits.entry(limit.id.namespace.unwrap()).or_default().push(limit.id.kind);
        }
        Self { start, config, limits, with_own_budget }
    }

    fn assert_is_safe(&self, now: &Cluster) {
        // What was open before the update stays so until it is repaired, but nothing may be added.
        let opened = &self.access_without_limits(now) - &self.access_without_limits(self.start);
        assert_eq!(opened, BTreeSet::new(), "someone has access to a namespace without its limits");
        self.assert_budget_holds(now);
        self.assert_only_listed_namespaces_are_purged(now);
        for address in ["Namespace/ledger", "PersistentVolumeClaim/ledger/books"] {
            assert!(now.has(address), "{address} was someone else's");
        }
    }

    /// Each user with a binding of the provider's, in a namespace that lacks some kind of limit.
    fn access_without_limits(&self, cluster: &Cluster) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        for (namespace, kinds) in &self.limits {
            for missing in kinds.iter().filter(|kind| rendered(cluster, kind, namespace).is_empty())
            {
                for binding in rendered(cluster, &Kind::ROLE_BINDING, namespace) {
                    let exposure =
                        |user| format!("{user} by {}, with no {}", binding.id, missing.name);
                    found.extend(subjects(binding).into_iter().map(exposure));
                }
            }
        }
        found
    }

    /// The shares may start above a budget that has shrunk. Once any of them has grown or is new,
    /// they must fit.
    fn assert_budget_holds(&self, now: &Cluster) {
        let quota = &self.config.shared.quota;
        for (resource, budget) in quota.hard.iter().filter(|_| quota.scope != QuotaScope::Namespace)
        {
            let [before, mut shares] =
                [self.start, now].map(|it| self.shares(it, resource.as_str()));
            shares.retain(|name, _| !self.with_own_budget.contains(name));
            let has_grown = shares.iter().any(|(name, share)| Some(share) > before.get(name));
            let total: u128 = shares.values().sum();
            assert!(!has_grown || total <= budget.milli(), "{shares:?} exceed {budget} {resource}");
        }
    }

    /// The cap on `resource` in each namespace that the tenant keeps, or still has access to.
    fn shares(&self, cluster: &Cluster, resource: &str) -> BTreeMap<String, u128> {
        let share = |namespace: &Object| {
            let name = &namespace.id.name;
            let counts = self.limits.contains_key(name)
                || !rendered(cluster, &Kind::ROLE_BINDING, name).is_empty();
            let caps =
                rendered(cluster, &Kind::RESOURCE_QUOTA, name).into_iter().filter_map(|quota| {
                    let cap = quota.body()["spec"]["hard"][resource].as_str()?;
                    Some(cap.parse::<Quantity>().unwrap().milli())
                });
            Some((name.clone(), caps.min().filter(|_| counts)?))
        };
        cluster.of_kind(&Kind::NAMESPACE).filter_map(share).collect()
    }

    fn assert_only_listed_namespaces_are_purged(&self, now: &Cluster) {
        let listed = &self.start.private_state.as_ref().unwrap().namespaces;
        for namespace in self.start.of_kind(&Kind::NAMESPACE) {
            if now.objects.get(&namespace.id).map(Object::uid) == Some(namespace.uid()) {
                continue;
            }
            let name = namespace.id.name.as_str();
            assert_eq!(
                listed.get(name).map(String::as_str),
                Some(namespace.uid()),
                "{name} is lost"
            );
            assert!(self.config.tenant.namespaces.purge_removed, "{name} was not to be purged");
            assert!(
                !self.config.shared.inherited.config.deletion.require_approval,
                "{name} needed approval"
            );
            assert!(!self.config.tenant.layout().0.contains_key(name), "{name} is still listed");
        }
    }

    /// Whoever is no member any more is in no binding of a namespace that the tenant held, and
    /// whoever has lost a role in a namespace is in none that was made there by hand. `binding`
    /// blocks go by their own subjects.
    fn assert_former_members_are_out(&self, now: &Cluster, old: &Config, changes: &ChangeSet) {
        assert_ne!(changes.extent, Extent::Nothing);
        let held = &changes.status_before.namespaces;
        let users = |config: &Config| -> BTreeSet<_> {
            config.tenant.members_anywhere().into_iter().map(|member| member.subject).collect()
        };
        let members_in = |config: &Config, name: &str| {
            let layout = config.tenant.layout();
            let (name, origin) = layout.0.get_key_value(name)?;
            Some(
                config
                    .tenant
                    .members_in(layout.environment_of(&config.tenant.environment, name), origin),
            )
        };
        let bindings = now.objects.values().filter(|object| object.id.kind.is_binding());
        for binding in bindings.filter(|it| it.label("tenancy.tf/binding").is_none()) {
            let namespace = binding.id.namespace.as_deref();
            if namespace.is_some_and(|name| !held.contains_key(name)) {
                continue;
            }
            let mut former = &users(old) - &users(self.config);
            if let Some(name) = namespace.filter(|_| !is_rendered(binding))
                && let Some((before, after)) =
                    members_in(old, name).zip(members_in(self.config, name))
            {
                former.extend(departed(&before, &after));
            }
            let is_former =
                |name: &&str| former.iter().any(|it| it.to_string() == format!("User {name}"));
            assert_eq!(subjects(binding).into_iter().find(is_former), None, "in {}", binding.id);
        }
    }
}

/// Each binding among `objects`, with each of its users.
fn access_in<'a>(objects: impl IntoIterator<Item = &'a Object>) -> BTreeSet<(String, String)> {
    let bindings = objects.into_iter().filter(|object| object.id.kind.is_binding());
    bindings
        .flat_map(|it| subjects(it).into_iter().map(|user| (it.id.to_string(), user.into())))
        .collect()
}

/// Whether `one` binding is for a higher role than the `other`, in the same namespace.
fn outranks(one: &str, other: &str) -> bool {
    let place_and_role = |binding: &str| {
        let (place, name) = binding.split_once("/tenancy-")?;
        let role = ["owner", "editor", "viewer"].iter().position(|role| name.starts_with(role))?;
        Some((place.to_owned(), role))
    };
    place_and_role(one).zip(place_and_role(other)).is_some_and(|(a, b)| a.0 == b.0 && a.1 < b.1)
}

fn rendered<'a>(cluster: &'a Cluster, kind: &Kind, namespace: &str) -> Vec<&'a Object> {
    let objects = cluster.of_kind(kind).filter(|object| is_rendered(object));
    objects.filter(|object| object.id.namespace.as_deref() == Some(namespace)).collect()
}

fn with_other_peoples_objects() -> Cluster {
    let mut cluster = Cluster::default();
    cluster.create("Namespace/ledger", json!({}));
    cluster.create("PersistentVolumeClaim/ledger/books", json!({}));
    cluster
}

prop_compose! {
    fn config()(
        roles in [0..4usize, 0..4, 0..4],
        names in subsequence(&NAMES, 1..=3),
        weight in 1..4u32,
        amount in prop::option::weighted(0.3, 0..5u32),
        environment in prop::option::of(environment()),
        binding in prop::option::weighted(0.3, binding()),
        quota in quota(),
        switches in any::<[bool; 5]>(),
        needs_approval in prop::bool::weighted(0.2),
        owner_role in select(&["admin", "edit"]),
        manifests in subsequence(&[SETTINGS, CLAIM], 0..=2),
    ) -> Config {
        let [purge_removed, has_sandboxes, has_self_service, has_classes, removes_foreign] = switches;
        let mut access = access_control(roles);
        access["binding"] = json!(binding.as_slice());
        let environment = environment.map(|mut block| {
            let features = [("sandbox", has_sandboxes), ("self-service", has_self_service)];
            let exists = |name: &Value| {
                let name = name.as_str().unwrap();
                names.contains(&name) || features.contains(&(name, true))
            };
            let chosen = elements(&block["namespaces"]).iter().filter(|name| exists(name)).cloned();
            block["namespaces"] = chosen.chain([json!(names[names.len() - 1])]).collect();
            block
        });
        let namespaces = json!({
            "with_tenant_prefix": names,
            "quota_weights": { names[0]: weight },
            "quota_amounts": { names[0]: { "pods": amount } },
            "purge_removed": purge_removed,
            "sandboxes": { "enabled": has_sandboxes },
            "self_service": has_self_service.then(|| json!({ "max": 1 })),
        });
        let platform = json!({
            "tenant_roles": { "default": { "owner": [owner_role] } },
            "deletion": { "require_approval": needs_approval },
            "foreign_objects": if removes_foreign { "remove" } else { "warn" },
        });
        Config::default()
            .set("tenant.access_control", access)
            .set("tenant.namespaces", namespaces)
            .set("tenant.storage_classes", has_classes.then(|| json!({})))
            .set("quota", quota)
            .set("platform", platform)
            .set("tenant.environment", environment.as_slice())
            .manifests(&manifests)
    }
}

/// The members, if each of [`USERS`] has the role of that number, or none.
fn access_control(roles: [usize; 3]) -> Value {
    let in_role = |role| {
        let users = USERS.iter().zip(roles).filter(|(_, its_role)| *its_role == role);
        json!({ "users": users.map(|(user, _)| *user).collect::<Value>() })
    };
    json!({ "owners": in_role(0), "editors": in_role(1), "viewers": in_role(2) })
}

prop_compose! {
    fn environment()(
        roles in [0..4usize, 0..4, 0..4],
        replaced in subsequence(&["owners", "editors", "viewers"], 0..=3),
        namespaces in subsequence(&["a", "b", "sandbox", "self-service"], 0..=4),
        has_own_budget in any::<bool>(),
    ) -> Value {
        let all = access_control(roles);
        let access: Value = replaced.iter().map(|&role| (role, all[role].clone())).collect();
        json!({
            "name": "live",
            "namespaces": namespaces,
            "quota": has_own_budget.then_some("small"),
            "access_control": access,
        })
    }
}

prop_compose! {
    fn binding()(users in subsequence(&USERS, 1..=3), year in select(&[2020, 2030])) -> Value {
        let expires = format!("{year}-01-01T00:00:00Z");
        json!({
            "name": "incident",
            "cluster_roles": ["admin"],
            "users": users,
            "expires": expires,
        })
    }
}

prop_compose! {
    fn quota()(
        scope in select(&["tenant", "tenant", "pool", "pool", "namespace"]),
        pods in 10..40u32,
        cpu in prop::option::weighted(0.8, 1..8u32),
        is_scoped in prop::bool::weighted(0.2),
        has_limit_range in any::<bool>(),
    ) -> Value {
        let mut hard = json!({ "pods": pods.to_string() });
        cpu.inspect(|cpu| hard["requests.cpu"] = cpu.to_string().into());
        json!({
            "name": "small",
            "scope": scope,
            "hard": hard,
            "scopes": is_scoped.then_some(["NotTerminating"]),
            "limit": has_limit_range.then(|| json!([{ "type": "Container", "max": { "cpu": "1" } }])),
        })
    }
}

/// Something that is done to the cluster between two applies. An index picks the object.
#[derive(Clone, Debug)]
enum Edit {
    Delete(Index),
    RaiseQuota(Index),
    AddSubject(Index, &'static str),
    BindByHand(Index, &'static str),
    /// Deletes a namespace, and makes another with its name and its labels.
    ReplaceNamespace(Index),
    /// Writes someone else's namespace into the tenant's record.
    ForgeRecord,
    RequestNamespace,
}

fn edit() -> impl Strategy<Value = Edit> {
    let index = any::<Index>;
    prop_oneof![
        3 => index().prop_map(Edit::Delete),
        2 => index().prop_map(Edit::RaiseQuota),
        2 => (index(), select(&USERS)).prop_map(|(at, user)| Edit::AddSubject(at, user)),
        2 => (index(), select(&USERS)).prop_map(|(at, user)| Edit::BindByHand(at, user)),
        1 => index().prop_map(Edit::ReplaceNamespace),
        1 => Just(Edit::ForgeRecord),
        1 => Just(Edit::RequestNamespace),
    ]
}

impl Edit {
    fn make(&self, cluster: &mut Cluster) -> Option<()> {
        let pick = |index: &Index, kind: Option<Kind>| {
            let of_tenant = cluster.objects.values().filter(|object| {
                object.label("tenancy.tf/tenant").is_some()
                    && kind.as_ref().is_none_or(|kind| object.id.kind == *kind)
            });
            let objects: Vec<_> = of_tenant.collect();
            (!objects.is_empty()).then(|| (*index.get(&objects)).clone())
        };
        match self {
            Self::Delete(index) => cluster.delete(&pick(index, None)?.id),
            Self::RaiseQuota(index) => {
                let quota = pick(index, Some(Kind::RESOURCE_QUOTA))?;
                let hard = entries(&quota.body()["spec"]["hard"]).map(|(name, _)| (name, "99"));
                cluster.edit(&quota.id.to_string(), &["spec", "hard"], hard.collect::<Value>());
            }
            Self::AddSubject(index, user) => {
                let binding = pick(index, Some(Kind::ROLE_BINDING))?;
                let mut entries = binding.body()["subjects"].as_array()?.clone();
                entries.push(json!({ "kind": "User", "name": user }));
                cluster.edit(&binding.id.to_string(), &["subjects"], entries);
            }
            Self::BindByHand(index, user) => {
                let namespace = pick(index, Some(Kind::NAMESPACE))?.id.name;
                cluster.bind(&format!("RoleBinding/{namespace}/by-{user}"), "edit", &[user]);
            }
            Self::ReplaceNamespace(index) => {
                let namespace = pick(index, Some(Kind::NAMESPACE))?;
                cluster.delete(&namespace.id);
                cluster.create(&namespace.id.to_string(), namespace.body().clone());
            }
            Self::ForgeRecord => {
                let uid = Some(cluster.get("Namespace/ledger").uid().to_owned());
                let held = HeldNamespace { uid, ..HeldNamespace::default() };
                cluster.status.namespaces.insert("ledger".parse().unwrap(), held);
            }
            Self::RequestNamespace => {
                cluster.delete(&id("Namespace/team-new"));
                let labels = json!({ "tenancy.tf/tenant": "team" });
                cluster.create("Namespace/team-new", json!({ "metadata": { "labels": labels } }));
            }
        }
        Some(())
    }
}
