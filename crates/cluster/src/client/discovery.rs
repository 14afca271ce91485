//! Which kinds the API server serves.

use std::collections::BTreeSet;

use futures::future::join_all;
use http::Method;
use serde::Deserialize;
use tenancy_core::object::{Kind, group_of};

use super::Client;
use super::paths::version_path;
use super::transport::Request;
use crate::error::{Error, Result};

/// A kind that is served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Served {
    pub kind: Kind,
    pub namespaced: bool,
    pub verbs: Vec<String>,
}

impl Served {
    /// Those of `kinds` whose objects are stored, and so can be listed and deleted. A kind can be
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
struct Groups {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    /// The preferred one first.
    versions: Vec<Version>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    group_version: String,
}

#[derive(Deserialize)]
struct Resources {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    name: String,
    kind: String,
    namespaced: bool,
    #[serde(default)]
    verbs: Vec<String>,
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

    /// Every `apiVersion`, the preferred one of each group first.
    pub(crate) async fn api_versions(&self) -> Result<Vec<String>> {
        let request = Request::new(Method::GET, "/apis".into(), "list the API groups".into());
        let Groups { groups } = request.parse(&self.send(&request).await?)?;
        let versions = groups.into_iter().flat_map(|it| it.versions).map(|it| it.group_version);
        Ok(["v1".to_owned()].into_iter().chain(versions).collect())
    }

    /// The kinds of `api_version`. There are none only if Kubernetes' own list of groups says so.
    pub(crate) async fn kinds_of(&self, api_version: &str) -> Result<Vec<Served>> {
        let action = format!("list the kinds of {api_version}");
        let request = Request::new(Method::GET, version_path(api_version), action);
        let Resources { resources } = match self.send(&request).await {
            Err(error)
                if error.is_not_served()
                    && !self.api_versions().await?.iter().any(|served| served == api_version) =>
            {
                return Ok(Vec::new());
            }
            result => request.parse(&result?)?,
        };
        let served = |resource: Resource| Served {
            kind: Kind {
                api_version: api_version.to_owned().into(),
                name: resource.kind.into(),
                plural: resource.name.into(),
            },
            namespaced: resource.namespaced,
            verbs: resource.verbs,
        };
        // A name with a slash is a subresource, such as pods/log.
        Ok(resources
            .into_iter()
            .filter(|resource| !resource.name.contains('/'))
            .map(served)
            .collect())
    }

    /// The kinds of every `apiVersion`, in the order of [`Self::api_versions`]. One group that cannot
    /// be read does not keep the others from being read.
    pub(crate) async fn all_kinds(&self) -> Result<Vec<(String, Result<Vec<Served>>)>> {
        let versions = self.api_versions().await?;
        let kinds = join_all(versions.iter().map(|version| self.kinds_of(version))).await;
        Ok(versions.into_iter().zip(kinds).collect())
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

    /// The same for the kind `name` of `group`.
    pub(crate) async fn served_in(&self, group: &str, name: &str) -> Result<Option<Served>> {
        let mut versions = self.api_versions().await?;
        versions.retain(|version| group_of(version) == group);
        for version in versions {
            let kinds = self.kinds_of(&version).await?;
            if let Some(served) = kinds.into_iter().find(|served| served.kind.name == name) {
                return Ok(Some(served));
            }
        }
        Ok(None)
    }
}
