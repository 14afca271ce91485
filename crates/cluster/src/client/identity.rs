//! Who the caller is, and the Events that say what they have decided.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tenancy_core::install::roles::{SUBJECT_ACCESS_REVIEW, TOKEN_REVIEW};
use tenancy_core::model::Subject;
use tenancy_core::object::{Kind, Object, elements};
use tenancy_core::{keys, names};

use super::Client;
use crate::error::Result;

/// An identity, as the API server sees it.
pub(crate) struct Caller {
    pub user: String,
    pub groups: Vec<String>,
}

impl Caller {
    pub fn is(&self, subject: &Subject) -> bool {
        match subject {
            Subject::User(name) => self.user == name.as_str(),
            Subject::Group(name) => self.groups.iter().any(|group| group == name.as_str()),
            Subject::ServiceAccount(account) => self.user == account.user_name(),
        }
    }
}

impl Client {
    pub(crate) async fn caller(&self) -> Result<Caller> {
        let kind = Kind::new("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews");
        let identity = &self.review(&kind, None).await?["userInfo"];
        Ok(Caller {
            user: identity["username"].as_str().unwrap_or_default().to_owned(),
            groups: elements(&identity["groups"])
                .iter()
                .filter_map(Value::as_str)
                .map(String::from)
                .collect(),
        })
    }

    /// Whether the caller may `verb` objects of `kind`, in one namespace or in all.
    pub(crate) async fn may(
        &self,
        verb: &str,
        kind: &Kind,
        namespace: Option<&str>,
    ) -> Result<bool> {
        const ACCESS_REVIEW: Kind = Kind::new(
            "authorization.k8s.io/v1",
            "SelfSubjectAccessReview",
            "selfsubjectaccessreviews",
        );
        let request = json!({
            "group": kind.group(),
            "resource": kind.plural,
            "verb": verb,
            "namespace": namespace,
        });
        let review =
            self.review(&ACCESS_REVIEW, Some(json!({ "resourceAttributes": request }))).await?;
        Ok(review["allowed"] == true)
    }

    /// Whether the bearer of `token` may get the API server's own `path`, or `None` if the token is
    /// not valid.
    pub async fn bearer_may_get(&self, token: &str, path: &str) -> Result<Option<bool>> {
        let review = self.review(&TOKEN_REVIEW, Some(json!({ "token": token }))).await?;
        if review["authenticated"] != true {
            return Ok(None);
        }
        let user = &review["user"];
        let request = json!({
            "user": user["username"],
            "uid": user["uid"],
            "groups": user["groups"],
            "extra": user["extra"],
            "nonResourceAttributes": { "path": path, "verb": "get" },
        });
        Ok(Some(self.review(&SUBJECT_ACCESS_REVIEW, Some(request)).await?["allowed"] == true))
    }

    /// The objects of a cluster-scoped `resource` that RBAC lets the caller `verb` by name.
    pub(crate) async fn permitted_names(
        &self,
        verb: &str,
        group: &str,
        resource: &str,
    ) -> Result<Vec<String>> {
        const RULES_REVIEW: Kind = Kind::new(
            "authorization.k8s.io/v1",
            "SelfSubjectRulesReview",
            "selfsubjectrulesreviews",
        );
        let review = self.review(&RULES_REVIEW, Some(json!({ "namespace": "default" }))).await?;
        let wanted = [("verbs", verb), ("apiGroups", group), ("resources", resource)];
        let permits = |rule: &&Value| {
            wanted.iter().all(|(list, word)| elements(&rule[list]).iter().any(|it| it == word))
        };
        let rules = elements(&review["resourceRules"]).iter().filter(permits);
        let names =
            rules.flat_map(|rule| elements(&rule["resourceNames"])).filter_map(Value::as_str);
        Ok(names.map(String::from).collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// Leaves an Event that the caller `did` something to `object`. Call this before doing
    /// it, so that nothing is done without a trace.
    pub(crate) async fn record_event(
        &self,
        object: &Object,
        reason: &str,
        did: &str,
    ) -> Result<()> {
        let id = &object.id;
        let now = format!("{:.0}", jiff::Timestamp::now());
        let name =
            names::truncate_with_hash(&id.name, &format!(".{:016x}", rand::random::<u64>()), 253);
        let event = json!({
            "involvedObject": {
                "apiVersion": id.kind.api_version,
                "kind": id.kind.name,
                "name": id.name,
                "uid": object.uid(),
            },
            "type": "Normal",
            "reason": reason,
            "message": format!("{} {did}", self.caller().await?.user),
            "source": { "component": keys::MANAGER },
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        // Kubernetes keeps the Events of cluster-scoped objects in the namespace `default`.
        let id = Kind::EVENT.within("default", &name);
        self.create(&Object::from_json(id, event)).await.map(drop)
    }
}
