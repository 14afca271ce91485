//! What Flux's controllers must be started with, so that a team's repository gets only the rights of
//! the account that it names.

use crate::object::{Object, ObjectId, elements};
use crate::warning::Warning;
use crate::words;

/// The label of the controllers' Deployments.
pub const SELECTOR: &str = "app.kubernetes.io/part-of=flux";

const ACCOUNT: &str = "--default-service-account=default";
const NO_REFERENCES: &str = "--no-cross-namespace-refs=true";

const FLAGS: [(&str, &[&str]); 2] = [
    ("kustomize-controller", &[ACCOUNT, NO_REFERENCES, "--no-remote-bases=true"]),
    ("helm-controller", &[ACCOUNT, NO_REFERENCES]),
];

/// Whether Flux deploys what the object `id` names.
pub fn deploys(id: &ObjectId) -> bool {
    ["kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io"].contains(&id.kind.group())
}

/// What a plan says unless Flux's `deployments` have all the flags. If none of its controllers is
/// among them, it names all flags.
pub fn missing_flags(deployments: &[Object]) -> Option<Warning> {
    let named = |name| deployments.iter().filter(move |it: &&Object| it.id.name == name);
    let is_installed = FLAGS.iter().any(|(name, _)| named(*name).next().is_some());
    let line = |(name, flags): &(&'static str, &[&str])| {
        let is_missing = |flag: &&&str| !is_installed || named(*name).any(|it| !has_flag(it, flag));
        let missing = words::join(flags.iter().filter(is_missing), " ");
        (!missing.is_empty()).then(|| format!("  {name}: {missing}"))
    };
    let lines = words::join(FLAGS.iter().filter_map(line), "\n");
    let detail = format!(
        "Without these flags, a member's Kustomization or HelmRelease can deploy as cluster-admin, or \
         use another tenant's sources:\n{lines}"
    );
    (!lines.is_empty())
        .then(|| Warning::new("Flux's controllers must be started with more flags", detail))
}

/// Any account will do for the flag that names one. Of several equal flags, the last counts.
fn has_flag(deployment: &Object, flag: &str) -> bool {
    let (name, wanted) = flag.split_once('=').unwrap_or_default();
    let containers = elements(&deployment["spec"]["template"]["spec"]["containers"]);
    let arguments =
        containers.iter().flat_map(|it| elements(&it["args"])).filter_map(|it| it.as_str());
    let mut given = arguments.map(|it| it.split_once('=').unwrap_or((it, "true")));
    given
        .rfind(|(it, _)| *it == name)
        .is_some_and(|(_, value)| value == wanted || (flag == ACCOUNT && !value.is_empty()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::Kind;

    fn missing(arguments: &[&str]) -> Option<String> {
        let body = json!({ "spec": { "template": { "spec": { "containers": [{ "args": arguments }] } } } });
        let controller =
            Object::new(Kind::DEPLOYMENT.within("flux-system", "helm-controller"), body);
        missing_flags(&[controller]).map(|it| it.detail.lines().skip(1).collect())
    }

    #[test]
    fn it_names_what_a_controller_lacks_and_everything_if_there_is_none() {
        assert_eq!(missing(&["--default-service-account=a", "--no-cross-namespace-refs"]), None);
        assert_eq!(
            missing(&[
                "--default-service-account=",
                NO_REFERENCES,
                "--no-cross-namespace-refs=false"
            ]),
            Some(format!("  helm-controller: {ACCOUNT} {NO_REFERENCES}"))
        );
        assert_eq!(missing_flags(&[]).unwrap().detail.lines().count(), 3);
    }
}
