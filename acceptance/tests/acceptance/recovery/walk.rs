//! A seeded random walk over edits of the configuration, edits by hand, restores and lost records.
//!
//! After each step the plan is empty, every namespace that was not purged has its data, and nobody
//! who was removed has access. `cargo xtask recovery` takes many more steps.

use std::collections::{BTreeMap, BTreeSet};

use acceptance::{Backup, Root, Scene, setting, slow};
use rand::prelude::*;
use serde_json::{Value, json};

use super::{SUPPORT, assert_shut_out, reads_secrets, restore};
use crate::fixtures::{QUOTA, admin_binding, assert_data_intact, put_data};
use crate::templates::{template, using};

const USERS: [&str; 3] = ["ann", "bob", "cy"];
const ROLES: [&str; 2] = ["owners", "editors"];
const NAMES: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Debug)]
struct Config {
    /// The role of each member. Each has a sandbox too.
    members: BTreeMap<&'static str, &'static str>,
    listed: BTreeSet<&'static str>,
    purges: bool,
    /// Whether a template binds the user `support`.
    has_support: bool,
}

impl Config {
    fn hcl(&self) -> String {
        let block = |role: &str| {
            let users = self.members.iter().filter(|(_, its)| **its == role).map(|(user, _)| *user);
            format!("{role} {{ users = {} }}\n", users.collect::<Value>())
        };
        format!(
            "resource \"tenancy_tenant\" \"team\" {{\nname = \"TEAM\"\n\
             quota = tenancy_quota.small.name\naccess_control {{\n{}}}\nnamespaces {{\n\
             with_tenant_prefix = {}\npurge_removed = {}\nsandboxes {{ enabled = true }}\n}}\n{}\n}}\n\
             {QUOTA}{}",
            ROLES.map(block).concat(),
            json!(self.listed),
            self.purges,
            if self.has_support { using("") } else { String::new() },
            template(SUPPORT, "")
        )
    }

    fn namespaces(&self) -> BTreeSet<String> {
        let sandboxes = self.members.keys().map(|user| format!("TEAM-{user}-sandbox"));
        self.listed.iter().map(|name| format!("TEAM-{name}")).chain(sandboxes).collect()
    }
}

struct Walk<'a> {
    scene: &'a Scene,
    root: Root<'a>,
    random: StdRng,
    config: Config,
    /// The namespaces that must have their data.
    kept: BTreeSet<String>,
    /// One for each namespace and one for the record, from some earlier step.
    backups: BTreeMap<String, Backup>,
    /// The namespaces that have come back from a backup in this step.
    restored: BTreeSet<String>,
    has_restored: bool,
}

impl Walk<'_> {
    fn edit_config(&mut self) {
        let Self { config, random, .. } = self;
        match random.random_range(0..8) {
            0..=3 => {
                let user = *USERS.choose(random).unwrap();
                match ROLES.get(random.random_range(0..4)) {
                    Some(role) => config.members.insert(user, role),
                    None => config.members.remove(user),
                };
            }
            4 | 5 => {
                let name = *NAMES.choose(random).unwrap();
                if !config.listed.remove(name) {
                    config.listed.insert(name);
                }
            }
            6 => config.purges = !config.purges,
            _ => config.has_support = !config.has_support,
        }
    }

    /// Does something behind the provider's back, and says what.
    fn meddle(&mut self, event: usize) -> Option<String> {
        let kube = &self.scene.kube;
        let namespace = self.config.namespaces().into_iter().choose(&mut self.random);
        let member = self.config.members.keys().copied().choose(&mut self.random);
        match event {
            0 => {
                let id = format!("RoleBinding/{}/by-{}", namespace?, member?);
                kube.post(&id, "", admin_binding("User", member?));
                Some(format!("made {id}"))
            }
            1 => {
                let kind =
                    ["RoleBinding", "ResourceQuota", "NetworkPolicy"].choose(&mut self.random)?;
                let collection = format!("{kind}/{}/", namespace?);
                let name = kube
                    .names(&collection, "tenancy.tf/tenant")
                    .into_iter()
                    .choose(&mut self.random)?;
                kube.delete(&format!("{collection}{name}"));
                Some(format!("deleted {collection}{name}"))
            }
            2 => {
                kube.send("DELETE", "Tenant/TEAM", "", &Value::Null);
                Some("deleted the record".into())
            }
            3 => {
                self.backups["Tenant/TEAM"].restore(kube);
                self.has_restored = true;
                Some("restored the record".into())
            }
            _ => {
                let of_namespaces =
                    self.backups.iter().filter(|(id, _)| id.starts_with("Namespace/"));
                let (id, backup) = of_namespaces.choose(&mut self.random)?;
                backup.restore(kube);
                self.restored.extend(id.strip_prefix("Namespace/").map(String::from));
                self.has_restored = true;
                Some(format!("restored {id}"))
            }
        }
    }

    fn step(&mut self, event: usize) {
        let before = self.config.namespaces();
        let another = self.random.random_range(0..3);
        let events = [another, event].map(|event| self.meddle(event));
        for _ in 0..self.random.random_range(1..=3) {
            self.edit_config();
        }
        println!("{events:?}, then {:?}", self.config);
        self.root.write(&self.config.hcl());
        if std::mem::take(&mut self.has_restored) {
            if self.random.random_bool(0.5) {
                // Someone may apply before they think of `tenancy restore`.
                let output = self.root.try_apply();
                if output.code != Some(0) {
                    output.fails_with(&["run `tenancy restore`"]);
                }
            }
            restore(self.scene, &self.root);
        }
        self.root.apply();

        let restored = std::mem::take(&mut self.restored);
        let wanted = self.config.namespaces();
        let may_be_purged =
            |name: &String| self.config.purges && before.contains(name) && !wanted.contains(name);
        self.kept.retain(|name| {
            !may_be_purged(name) || self.scene.kube.find(&format!("Namespace/{name}")).is_some()
        });
        self.kept.extend(restored);
        self.check_and_back_up();
    }

    fn check_and_back_up(&mut self) {
        let kube = &self.scene.kube;
        let wanted = self.config.namespaces();
        for name in wanted.difference(&self.kept) {
            put_data(self.scene, name);
        }
        self.kept.extend(wanted.iter().cloned());
        for name in &self.kept {
            assert_data_intact(self.scene, name);
            let is_wanted = wanted.contains(name);
            for user in
                USERS.iter().filter(|user| !is_wanted || !self.config.members.contains_key(*user))
            {
                assert_shut_out(kube, user, name);
            }
            if is_wanted && !self.config.has_support {
                assert_shut_out(kube, "support", name);
            }
        }
        for user in self.config.members.keys() {
            let sandbox = format!("TEAM-{user}-sandbox");
            acceptance::eventually("a member had access", || reads_secrets(kube, user, &sandbox));
        }
        let ids = self.kept.iter().map(|name| format!("Namespace/{name}"));
        for id in ids.chain(["Tenant/TEAM".to_owned()]) {
            if !self.backups.contains_key(&id) || self.random.random_bool(0.3) {
                self.backups.insert(id.clone(), Backup::take(kube, &[&id]));
            }
        }
    }
}

fn every_step_of_a_random_walk_ends_safe_and_without_drift(scene: &Scene) {
    const EVENTS: usize = 6;
    let config = Config {
        members: [("ann", "owners"), ("bob", "editors")].into(),
        listed: ["a", "b"].into(),
        purges: true,
        has_support: true,
    };
    let mut walk = Walk {
        scene,
        root: scene.applied_by_admin(&config.hcl()),
        random: StdRng::seed_from_u64(setting("SEED", 1)),
        config,
        kept: BTreeSet::new(),
        backups: BTreeMap::new(),
        restored: BTreeSet::new(),
        has_restored: false,
    };
    walk.check_and_back_up();
    // The events are drawn as from a deck of cards, so that even a short walk has each of them.
    let mut deck = Vec::new();
    for _ in 0..setting("STEPS", EVENTS as u64) {
        if deck.is_empty() {
            deck.extend(0..EVENTS);
            deck.shuffle(&mut walk.random);
        }
        walk.step(deck.pop().unwrap());
    }
}

slow!(every_step_of_a_random_walk_ends_safe_and_without_drift);
