//! Sends an object to both the API server and the evaluator, which must agree.

use acceptance::{Kube, Root, Scene};
use serde_json::Value;
use tenancy_core::guardrail::ClusterDefaults;

use super::{agrees, predict};
use crate::fixtures::{DEV, tenant};

/// An applied tenant, with the cluster's default classes as the evaluator is told them.
pub struct Fixture<'a> {
    scene: &'a Scene,
    pub root: Root<'a>,
    pub defaults: ClusterDefaults,
}

impl<'a> Fixture<'a> {
    pub fn new(scene: &'a Scene, rules: &str) -> Self {
        Self::of(scene, scene.applied(&tenant(DEV, rules)))
    }

    pub fn of(scene: &'a Scene, root: Root<'a>) -> Self {
        Self { scene, root, defaults: ClusterDefaults::default() }
    }

    pub fn change(&self, rules: &str) {
        self.root.write(&tenant(DEV, rules)).try_apply().exits(0);
    }

    /// The refusal that the API server and the evaluator both give to the creation of `body` or,
    /// with `patch`, to `body` as a patch of the stored `id`.
    #[track_caller]
    pub fn verdict(&self, id: &str, body: &Value, patch: bool) -> Option<String> {
        let kube = &self.scene.kube;
        let namespace = kube.get(&format!("Namespace/{}", id.split('/').nth(1).unwrap()));
        let (reply, predicted) = if patch {
            let old = kube.get(id);
            let mut new = old.clone();
            merge(&mut new, body);
            let reply = kube.send("PATCH", id, "?dryRun=All", body);
            (reply, predict(&namespace, &new, Some(&old), &self.defaults))
        } else {
            let new = Kube::object(id, body.clone());
            (kube.dry_run(id, body), predict(&namespace, &new, None, &self.defaults))
        };
        assert!(
            agrees(&reply, &predicted),
            "{body}\nserver: {}\nevaluator: {predicted:?}",
            reply.body
        );
        predicted.first().map(|violation| violation.message.clone())
    }

    #[track_caller]
    pub fn admits(&self, kind: &str, body: &Value) {
        assert_eq!(self.verdict(&format!("{kind}/TEAM-dev/x"), body, false), None);
    }

    #[track_caller]
    pub fn denies(&self, kind: &str, body: &Value, reason: &str) {
        let message = self.verdict(&format!("{kind}/TEAM-dev/x"), body, false).unwrap_or_default();
        assert!(message.contains(reason), "{body} got {message:?}");
    }

    #[track_caller]
    pub fn denies_patch(&self, id: &str, patch: &Value, reason: &str) {
        let message = self.verdict(id, patch, true).unwrap_or_default();
        assert!(message.contains(reason), "{patch} got {message:?}");
    }
}

pub fn merge(target: &mut Value, patch: &Value) {
    match patch.as_object() {
        Some(entries) => entries.iter().for_each(|(key, value)| merge(&mut target[key], value)),
        None => *target = patch.clone(),
    }
}
