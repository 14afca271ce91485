//! What can go wrong between here and the cluster.
//!
//! An [`Error`] says that something could not be done or read. That the provider *will* not do
//! something is a refusal, which comes back as the inner result of a `Result<Outcome<T>>`.

use crate::record::Unusable;
use crate::words;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The value of an `Outcome`. If that is a refusal, returns it from the enclosing function, whose
/// result is a `Result<Outcome<_>>`. It is to refusals what `?` is to errors.
#[macro_export]
macro_rules! or_refuse {
    ($outcome:expr) => {
        match $outcome {
            Ok(value) => value,
            Err(refusals) => return Ok(Err(refusals.into())),
        }
    };
}

/// Why an operation did not finish.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// There is no usable connection. A kubeconfig that is missing may be about to be written.
    #[error("{cause}")]
    Connect { cause: String, lacks_kubeconfig: bool },
    #[error("could not {action}: {failure}")]
    Request { action: String, failure: Failure },
    /// A record cannot be read, so nothing can be said of what it declares.
    #[error(transparent)]
    Record(#[from] Unusable),
    #[error("timed out: {last_seen}")]
    Timeout { last_seen: String },
    #[error("{0}")]
    Helm(String),
    #[error("cannot run helm ({0}); put it on PATH, or name it in TENANCY_HELM")]
    NoHelm(String),
    #[error("interrupted; the next apply goes on from here")]
    Interrupted,
    #[error("lost the lock on {0}, because it could not be renewed in time; apply again")]
    LockLost(String),
    /// An attempt has read what is no longer so, and has to start over.
    #[error("{0} changed while this was at work on it")]
    Outdated(String),
    #[error(
        "some access could not be taken away{}:\n  {}\nCause: {cause}",
        in_brackets(.summary), words::join(.places, "\n  ")
    )]
    AccessRemains { summary: String, places: Vec<String>, cause: String },
    #[error(
        "access was taken away{}, but `tenancy reconcile` may give it back, because the record does \
         not say so; apply again. Cause: {cause}",
        in_brackets(.summary)
    )]
    WithdrawalNotStored { summary: String, cause: Box<Error> },
}

/// Why a request failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// Kubernetes' own answer.
    #[error("{message} ({code} {reason}){}", hint(*.code, .message))]
    Status { code: u16, reason: String, message: String },
    /// A 404 that names no object: the kind is not served, or something else has answered.
    #[error("the answer was a 404, but not Kubernetes' own for that object; check `host`")]
    NotServed,
    #[error("the answer (HTTP {0}) did not come from Kubernetes; check `host` and any proxy")]
    Foreign(u16),
    /// The API server could not reach the server that an APIService hands this `apiVersion` to.
    #[error("the server behind the API {0} is not available; `kubectl get apiservices` says why")]
    ApiUnavailable(String),
    #[error("{0}")]
    Network(String),
    #[error("no answer in time")]
    Silent,
}

fn in_brackets(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(" ({text})") }
}

fn is_of_rbac(message: &str) -> bool {
    message.split_once(" is forbidden: ").is_some_and(|(_, why)| why.starts_with("User \""))
}

fn hint(code: u16, message: &str) -> &'static str {
    match code {
        401 => "; the credentials are missing, wrong or expired",
        403 if is_of_rbac(message) => {
            "; plan needs the ClusterRole tenancy-plan, apply needs tenancy-apply, and `tenancy \
             rbac` prints what templates and reconcile need besides"
        }
        _ => "",
    }
}

impl Error {
    /// The HTTP code, if Kubernetes itself refused a request.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Request { failure: Failure::Status { code, .. }, .. } => Some(*code),
            _ => None,
        }
    }

    /// Kubernetes' own words, if it refused a request.
    pub fn message(&self) -> Option<&str> {
        match self {
            Self::Request { failure: Failure::Status { message, .. }, .. } => Some(message),
            _ => None,
        }
    }

    /// Whether Kubernetes itself has said that the object does not exist.
    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404) && !self.is_namespace_too_new()
    }

    /// Whether an admission policy has missed a new namespace in its cache, as it can before Kubernetes 1.32.11,
    /// 1.33.7 and 1.34.3 (kubernetes#135359). For a namespace that does not exist, the message starts with `namespaces`.
    pub fn is_namespace_too_new(&self) -> bool {
        self.code() == Some(404) && self.message().is_some_and(|it| it.starts_with("namespace \""))
    }

    /// Whether someone else wrote first, so that another look may succeed.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// Whether the caller lacks a right, as against a 403 of admission.
    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403) && self.message().is_some_and(is_of_rbac)
    }

    /// Whether the API server could not reach a webhook that it has to ask.
    pub fn is_webhook_down(&self) -> bool {
        let phrases = ["failed calling webhook", "conversion webhook for"];
        self.message().is_some_and(|message| phrases.iter().any(|it| message.contains(it)))
    }

    /// Whether the API server will not have this object for now, whoever sends it.
    pub fn is_rejection(&self) -> bool {
        // This is how the API server answers an apply that does not fit the schema.
        let is_misfit = || self.message().is_some_and(|it| it.contains("typed patch object"));
        match self.code() {
            Some(400 | 413 | 422) => true,
            Some(403) => !self.is_forbidden(),
            Some(500) => is_misfit() || self.is_webhook_down(),
            _ => false,
        }
    }

    /// Whether something beside the API server has failed: a chart's source, a webhook, or the server behind an
    /// APIService. All that does not need it still works.
    pub fn is_of_an_add_on(&self) -> bool {
        self.is_webhook_down()
            || matches!(
                self,
                Self::Helm(_) | Self::Request { failure: Failure::ApiUnavailable(_), .. }
            )
    }

    /// Whether this caller lacks a right or a program, which whoever applies may have.
    pub fn is_of_the_caller(&self) -> bool {
        self.is_forbidden() || matches!(self, Self::NoHelm(_))
    }

    pub fn is_not_served(&self) -> bool {
        matches!(self, Self::Request { failure: Failure::NotServed, .. })
    }

    /// Whether the cluster may simply not exist yet.
    pub fn is_unreachable(&self) -> bool {
        matches!(
            self,
            Self::Connect { lacks_kubeconfig: true, .. }
                | Self::Request { failure: Failure::Network(_), .. }
        )
    }

    /// A write that Kubernetes has answered with `code` and `message`.
    pub fn answered(code: u16, message: &str) -> Self {
        let failure = Failure::Status { code, reason: "Reason".into(), message: message.into() };
        Self::Request { action: "write".into(), failure }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn forbidden() -> Error {
        Error::answered(403, "secrets \"x\" is forbidden: User \"ci\" cannot get resource")
    }

    #[test]
    fn an_object_is_rejected_only_if_no_other_caller_or_attempt_would_help() {
        assert!(Error::answered(422, "spec.replicas: Invalid value").is_rejection());
        assert!(Error::answered(403, "pods \"x\" is forbidden: exceeded quota").is_rejection());
        assert!(Error::answered(500, "failed to create typed patch object").is_rejection());
        assert!(Error::answered(500, "failed calling webhook \"x\": refused").is_rejection());
        assert!(!Error::answered(500, "etcdserver: request timed out").is_rejection());
        assert!(!forbidden().is_rejection());
    }

    #[test]
    fn only_a_refusal_of_rbac_points_to_the_roles() {
        let by_admission = Error::answered(403, "pods \"x\" is forbidden: exceeded quota");
        for (error, is_of_rbac) in [(forbidden(), true), (by_admission, false)] {
            assert_eq!(error.is_forbidden(), is_of_rbac);
            assert_eq!(error.to_string().contains("tenancy-plan"), is_of_rbac);
        }
    }
}
