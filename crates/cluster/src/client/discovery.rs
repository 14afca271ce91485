//! Which kinds the API server serves, by its aggregated discovery.
//!
//! The documents are read into kube's types, but not by its `Discovery`. That ignores whether a
//! version is stale, so an aggregated API whose server is down would seem to have no kinds.

use std::collections::BTreeSet;

use http::Method;
use kube::core::discovery::v2::{
    ACCEPT_AGGREGATED_DISCOVERY_V2, APIGroupDiscoveryList, APIResourceDiscovery,
};
use serde::Deserialize;
use tenancy_core::object::{Kind, group_of};

use super::Client;
use super::transport::Request;
use crate::connect::ConnectError;
use crate::error::{Error, Failure, Result};

/// Where the core group is described.
const CORE_GROUP: &str = "/api";
/// Where all other groups are described.
const NAMED_GROUPS: &str = "/apis";

/// Each `apiVersion` with its kinds, which are an error if its server is down. The preferred version
/// of a group comes first.
type KindsByVersion = Vec<(String, Result<Vec<Served>>)>;

/// A kind that is served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Served {
    pub kind: Kind,
    pub namespaced: bool,
    pub verbs: Vec<String>,
}

impl Served {
    /// The kind of `resource`, unless that entry only holds subresources.
    fn from_resource(api_version: &str, resource: APIResourceDiscovery) -> Option<Self> {
        let kind = Kind {
            api_version: api_version.to_owned().into(),
            name: resource.response_kind?.kind.filter(|name| !name.is_empty())?.into(),
            plural: resource.resource?.into(),
        };
        let namespaced = resource.scope.as_deref() == Some("Namespaced");
        Some(Self { kind, namespaced, verbs: resource.verbs })
    }

    /// The `kinds` whose objects are stored, and so can be listed and deleted. A kind can be
    /// served in several versions, which all show the same objects, so only its first is kept.
    pub fn stored(kinds: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut seen = BTreeSet::new();
        let is_stored = |Self { kind, verbs, .. }: &Self| {
            ["list", "delete"].iter().all(|wanted| verbs.iter().any(|verb| verb == wanted))
                && kind.name != "Event"
                && seen.insert((kind.group().to_owned(), kind.name.clone()))
        };
        kinds.into_iter().filter(is_stored).collect()
    }
}

/// The names of all that is served, as Helm wants them.
#[derive(Debug, Default)]
pub(crate) struct ServedApis {
    /// Every `apiVersion` and every `apiVersion/Kind`, in order.
    pub names: Vec<String>,
    /// Each `apiVersion` whose server is down, so that its kinds are not known.
    pub unavailable: Vec<(String, Error)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Build {
    git_version: String,
}

impl Client {
    /// The API server's version, such as `v1.34.3`.
    pub(crate) async fn version(&self) -> Result<&str> {
        let read = async || {
            let request = Request::new(Method::GET, "/version".into(), "read the version".into());
            request.parse::<Build>(&self.send(&request).await?).map(|it| it.git_version)
        };
        self.endpoint.version.get_or_try_init(read).await.map(String::as_str)
    }

    /// The kinds of every `apiVersion`.
    pub(crate) async fn all_kinds(&self) -> Result<KindsByVersion> {
        let (mut versions, named) =
            tokio::try_join!(self.discover(CORE_GROUP), self.discover(NAMED_GROUPS))?;
        versions.extend(named);
        Ok(versions)
    }

    /// The kinds of `api_version`. There are none only if Kubernetes' own list of groups says so.
    pub(crate) async fn kinds_of(&self, api_version: &str) -> Result<Vec<Served>> {
        let mut versions = self.versions_of(group_of(api_version)).await?.into_iter();
        versions.find(|(it, _)| it == api_version).map_or(Ok(Vec::new()), |(_, kinds)| kinds)
    }

    async fn versions_of(&self, group: &str) -> Result<KindsByVersion> {
        let path = if group.is_empty() { CORE_GROUP } else { NAMED_GROUPS };
        let mut versions = self.discover(path).await?;
        versions.retain(|(api_version, _)| group_of(api_version) == group);
        Ok(versions)
    }

    async fn discover(&self, path: &str) -> Result<KindsByVersion> {
        let request = Request {
            accept: ACCEPT_AGGREGATED_DISCOVERY_V2,
            ..Request::new(Method::GET, path.into(), "list the API groups".into())
        };
        kinds_by_version(request.parse(&self.send(&request).await?)?)
    }

    pub(crate) async fn served_apis(&self) -> Result<ServedApis> {
        let mut served = ServedApis::default();
        for (version, kinds) in self.all_kinds().await? {
            match kinds {
                Err(error) if error.is_of_an_add_on() => {
                    served.unavailable.push((version.clone(), error));
                }
                kinds => served
                    .names
                    .extend(kinds?.iter().map(|it| format!("{version}/{}", it.kind.name))),
            }
            served.names.push(version);
        }
        served.names.sort();
        Ok(served)
    }

    /// The kind MutatingAdmissionPolicy, if it is served in a version past alpha.
    pub(crate) async fn mutating_policies(&self) -> Result<Option<Kind>> {
        let read = async || {
            let served = self.served_kind(&Kind::MUTATING_POLICY).await?;
            Ok(served.filter(|kind| !kind.api_version.contains("alpha")))
        };
        self.endpoint.mutating_policies.get_or_try_init(read).await.cloned()
    }

    /// `kind`, in whichever version of its group is served, or `None` if it is in none.
    pub(crate) async fn served_kind(&self, kind: &Kind) -> Result<Option<Kind>> {
        Ok(self.served_in(kind.group(), &kind.name).await?.map(|served| served.kind))
    }

    /// The kind `name` in the most preferred version of `group` that serves it, if any does.
    pub(crate) async fn served_in(&self, group: &str, name: &str) -> Result<Option<Served>> {
        for (_, kinds) in self.versions_of(group).await? {
            if let Some(served) = kinds?.into_iter().find(|served| served.kind.name == name) {
                return Ok(Some(served));
            }
        }
        Ok(None)
    }
}

fn kinds_by_version(document: APIGroupDiscoveryList) -> Result<KindsByVersion> {
    // Any other JSON object reads as a list of no groups, which Kubernetes never has.
    if document.items.is_empty() {
        let cause = "the server does not list its APIs as Kubernetes 1.30 and later do; check \
                     `host`, and that any proxy passes the Accept header on";
        return Err(ConnectError::Unusable(cause.into()).into());
    }
    let mut versions = Vec::new();
    for group in document.items {
        let name = group.metadata.and_then(|it| it.name).unwrap_or_default();
        for version in group.versions {
            let number = version.version.unwrap_or_default();
            let api_version = if name.is_empty() { number } else { format!("{name}/{number}") };
            let kinds = if version.freshness.as_deref() == Some("Stale") {
                let action = format!("list the kinds of {api_version}");
                Err(Error::Request {
                    action,
                    failure: Failure::ApiUnavailable(api_version.clone()),
                })
            } else {
                let resources = version.resources.into_iter();
                Ok(resources.filter_map(|it| Served::from_resource(&api_version, it)).collect())
            };
            versions.push((api_version, kinds));
        }
    }
    Ok(versions)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(document: Value) -> Result<KindsByVersion> {
        kinds_by_version(serde_json::from_value(document).unwrap())
    }

    #[test]
    fn an_api_whose_server_is_down_is_an_error_and_not_one_without_kinds() {
        let resources = json!([
            { "resource": "widgets", "responseKind": { "kind": "Widget" }, "scope": "Namespaced" },
            { "resource": "with-subresources-only", "responseKind": { "kind": "" } },
        ]);
        let versions = json!([
            { "version": "v2", "freshness": "Stale" },
            { "version": "v1", "freshness": "Current", "resources": resources },
        ]);
        let group = json!({ "metadata": { "name": "example.org" }, "versions": versions });
        let [(_, down), (_, up)] = read(json!({ "items": [group] })).unwrap().try_into().unwrap();
        let error = down.unwrap_err();
        assert!(error.is_of_an_add_on() && error.to_string().contains("example.org/v2"), "{error}");
        let kind = Kind::new("example.org/v1", "Widget", "widgets");
        assert_eq!(up.unwrap(), [Served { kind, namespaced: true, verbs: Vec::new() }]);
    }

    #[test]
    fn an_answer_in_another_format_is_an_error_and_not_a_cluster_without_kinds() {
        let error = read(json!({ "kind": "APIGroupList", "groups": [{}] })).unwrap_err();
        assert!(error.to_string().contains("does not list its APIs"), "{error}");
    }
}
