//! `tenancy verify`: whether a cluster enforces what the records declare.

mod gitops;
mod pods;
mod trial;

use serde::Serialize;

pub use self::gitops::{argocd, flux};
pub use self::pods::{DEFAULT_IMAGE, PodState};
pub use self::trial::{Trial, TrialConnection, is_left_over};

/// One thing that was checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Check {
    #[serde(rename = "check")]
    pub topic: Topic,
    #[serde(rename = "result")]
    pub verdict: Verdict,
    /// What was seen.
    pub detail: String,
    /// What to do, if it has failed or could not be told.
    pub remedy: Option<String>,
}

/// What can be checked, in the order of the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Isolation,
    Egress,
    Install,
    Guardrails,
    PodSecurity,
    Argocd,
    Flux,
    Reconcile,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// Nothing in the cluster relies on it.
    Unused,
    Ok,
    Unknown,
    Failed,
}

impl Topic {
    pub fn unused(self, detail: impl Into<String>) -> Check {
        Check { topic: self, verdict: Verdict::Unused, detail: detail.into(), remedy: None }
    }

    pub fn ok(self, detail: impl Into<String>) -> Check {
        Check { verdict: Verdict::Ok, ..self.unused(detail) }
    }

    pub fn unknown(self, detail: impl Into<String>, remedy: impl Into<String>) -> Check {
        Check { verdict: Verdict::Unknown, ..self.failed(detail, remedy) }
    }

    pub fn failed(self, detail: impl Into<String>, remedy: impl Into<String>) -> Check {
        Check { verdict: Verdict::Failed, remedy: Some(remedy.into()), ..self.unused(detail) }
    }
}
