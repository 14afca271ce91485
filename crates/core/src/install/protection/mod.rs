//! The policies that keep members from changing what the provider manages. RBAC alone would let
//! them: the `admin` role may delete NetworkPolicies and RoleBindings.
//!
//! The policies admit whoever may update Tenant records, privileged users, and Kubernetes' own
//! controllers. They read what differs by tenant from the namespace; see [`crate::boundary`].

mod cordon;
mod namespaces;
mod peers;
mod previews;
mod rendered;
mod templates;

use super::policy::is_platform;
use crate::boundary::Allowance;
use crate::guardrail::cel::Program;
use crate::keys;
use crate::model::Privileged;
use crate::object::Object;

const WRITES: &[&str] = &["CREATE", "UPDATE", "DELETE"];

/// CEL for whether the caller is one of Kubernetes' own controllers.
pub(super) const IS_CONTROLLER: &str = "\
    request.userInfo.username in ['system:kube-controller-manager', 'system:apiserver'] || \
    request.userInfo.username.startsWith('system:serviceaccount:kube-system:') || \
    request.userInfo.username.startsWith('system:serviceaccount:openshift-infra:')";

/// CEL for the callers that it takes to replace a pod, besides the controllers.
const RUNS_PODS: &str = "request.userInfo.username == 'system:kube-scheduler' || \
    'system:nodes' in request.userInfo.?groups.orValue([])";

/// The account with which OpenShift writes a Namespace for whoever writes its Project. It is a
/// cluster administrator, and the owner of a tenant may delete a Project.
const OPENSHIFT_API_SERVER: &str =
    "system:serviceaccount:openshift-apiserver:openshift-apiserver-sa";

/// CEL for the requests that a policy can skip: any by a controller, and the platform's creation of
/// an object for which `condition` is true. Nearly all requests of an apply are such creations,
/// which add only what is missing.
fn routine_requests(condition: &str) -> String {
    format!(
        "(request.operation == 'CREATE' && {condition} && {}) || {IS_CONTROLLER}",
        is_platform()
    )
}

pub fn objects() -> Vec<Object> {
    [
        rendered::policy(),
        templates::objects_policy(),
        templates::scale_policy(),
        namespaces::policy(),
        previews::policy(),
        cordon::policy(),
    ]
    .concat()
}

/// A program with the variables that identify the caller, from the annotations of `namespace`.
fn caller_variables(namespace: &str) -> Program {
    let lines = |key: &str| {
        format!(r"variables.marks[?'{key}'].orValue('').split('\n').filter(m, m != '')")
    };
    let is_among = |users: &str, groups: &str| {
        let matches = |name: &str| format!("(m.startsWith('^') ? {name}.matches(m) : {name} == m)");
        format!(
            "{}.exists(m, {}) || {}.exists(m, request.userInfo.?groups.orValue([]).exists(g, {}))",
            lines(users),
            matches("variables.user"),
            lines(groups),
            matches("g")
        )
    };
    let variables = [
        ("marks", format!("{namespace}.metadata.?annotations.orValue({{}})")),
        (
            "tenant",
            format!("string({namespace}.metadata.?labels[?'{}'].orValue(''))", keys::TENANT),
        ),
        ("user", "request.userInfo.username".into()),
        (
            "home",
            "variables.user.startsWith('system:serviceaccount:') ? \
             variables.user.split(':')[2] : ''"
                .into(),
        ),
        ("barred", is_among(keys::DENIED_USERS, keys::DENIED_GROUPS)),
        (
            "privileged",
            format!(
                "{} || (variables.home != '' && {}.exists(m, variables.home.matches(m)))",
                is_among(keys::PRIVILEGED_USERS, keys::PRIVILEGED_GROUPS),
                lines(keys::PRIVILEGED_NAMESPACES)
            ),
        ),
        (
            "exempt",
            format!(
                "!variables.barred && variables.user != '{OPENSHIFT_API_SERVER}' && \
                 !variables.user.startsWith('{}') && (variables.privileged || {})",
                Privileged::deployer_prefix(),
                is_platform()
            ),
        ),
    ];
    Program {
        variables: variables.map(|(name, expression)| (name.to_owned(), expression)).into(),
        validations: Vec::new(),
    }
}

/// Makes the validations of `program` admit whomever the protection policy admits. Each of
/// `conditions` is the CEL for where one validation does that, or `None` for nowhere.
pub(super) fn spare_the_platform(program: &mut Program, conditions: &[Option<String>]) {
    if conditions.iter().any(Option::is_some) {
        program.variables.splice(..0, caller_variables("namespaceObject").variables);
    }
    for ((holds, _), condition) in program.validations.iter_mut().zip(conditions) {
        if let Some(condition) = condition {
            *holds = format!("{holds} || ({condition} && ({IS_CONTROLLER} || variables.exempt))");
        }
    }
}

impl Program {
    /// Refuses, with `message`, a request that `breaks` the rule, unless its caller is exempt.
    fn forbid(&mut self, breaks: &str, message: &str) {
        let message = format!("'tenant ' + variables.tenant + ': ' + {message}");
        self.validations.push((format!("variables.exempt || !({breaks})"), message));
    }
}

/// CEL for the entries of the namespace's annotation `key`.
fn list(key: &str, separator: &str) -> String {
    format!("variables.marks[?'{key}'].orValue('').split('{separator}')")
}

/// CEL for whether members have `allowance` in the namespace.
fn may(allowance: Allowance) -> String {
    format!("'{allowance}' in {}", list(keys::ALLOWANCES, ","))
}
