//! Whether Argo CD and Flux deploy with only a tenant's rights.

use std::collections::BTreeSet;

use super::{Check, Topic};
use crate::argocd;
use crate::error::Result;
use crate::guardrail::Rules;
use crate::guardrail::blocks::flux::allows_default_account;
use crate::keys;
use crate::model::{IntegrationConfig, Tenant};
use crate::object::{Kind, Object, elements};
use crate::source::{Query, Source};
use crate::time::Timestamp;
use crate::words;

const DEFAULT_ACCOUNT: &str = "--default-service-account";
/// The Deployments of Flux that apply what tenants write. Those of shards have a suffix.
const FLUX_CONTROLLERS: [&str; 2] = ["kustomize-controller", "helm-controller"];

pub async fn argocd(
    source: &dyn Source,
    tenants: &[Tenant],
    config: &IntegrationConfig,
) -> Result<Check> {
    if tenants.iter().all(|it| it.argocd.is_none()) {
        return Ok(Topic::Argocd.unused("No tenant has an `argocd` block."));
    }
    let namespace = config.argocd.namespace();
    let config_map = source.get_any(&Kind::CONFIG_MAP.within(namespace, argocd::SETTINGS)).await?;
    Ok(match argocd::held_back(namespace, argocd::settings_in(config_map.as_ref())) {
        Some(warning) => Topic::Argocd.failed(warning.title + ".", warning.detail),
        None => Topic::Argocd.ok("It is set to sync as each tenant's own account."),
    })
}

pub async fn flux(source: &dyn Source, now: Timestamp) -> Result<Check> {
    let namespaces = source.list(&Query::all(&Kind::NAMESPACE).labelled(keys::TENANT)).await?;
    let held = namespaces.iter().filter(|it| it.label(keys::RELEASED).is_none());
    let rules = held.filter_map(|it| Rules::of_namespace(it).ok()?);
    let relying: BTreeSet<_> =
        rules.filter(|it| allows_default_account(it, now)).map(|it| it.tenant).collect();
    let relying = words::list(relying);
    if relying.is_empty() {
        return Ok(Topic::Flux.unused("No tenant sets `flux.allow_default_account`."));
    }
    // What a team has named like a controller proves nothing.
    let of_tenants: BTreeSet<_> = namespaces.into_iter().map(|it| Some(it.id.name)).collect();
    let mut controllers = source.list(&Query::all(&Kind::DEPLOYMENT)).await?;
    controllers.retain(|it| {
        FLUX_CONTROLLERS.iter().any(|name| it.id.name.starts_with(name))
            && !of_tenants.contains(&it.id.namespace)
    });
    let remedy = format!(
        "Run Flux's controllers with {DEFAULT_ACCOUNT}=default, or take `allow_default_account` out of: {relying}."
    );
    let open =
        words::list(controllers.iter().filter(|it| !has_default_account(it)).map(|it| &it.id));
    Ok(if controllers.is_empty() {
        Topic::Flux.unknown(
            format!("There is no Deployment named {}.", FLUX_CONTROLLERS.join(" or ")),
            remedy,
        )
    } else if open.is_empty() {
        Topic::Flux.ok(format!("Its controllers run with {DEFAULT_ACCOUNT}."))
    } else {
        Topic::Flux
            .failed(format!("Editors can deploy with Flux's own rights, through {open}."), remedy)
    })
}

fn has_default_account(controller: &Object) -> bool {
    let containers = elements(&controller["spec"]["template"]["spec"]["containers"]).iter();
    let arguments =
        containers.flat_map(|it| elements(&it["command"]).iter().chain(elements(&it["args"])));
    let mut words = arguments.filter_map(|it| it.as_str()).flat_map(|it| it.splitn(2, '='));
    // Of several, the last counts.
    let mut account = None;
    while words.any(|it| it == DEFAULT_ACCOUNT) {
        account = words.next();
    }
    account.is_some_and(|it| !it.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_default_account_is_read_as_flux_reads_it() {
        let has = |args: &[&str]| {
            let pod = json!({ "spec": { "containers": [{ "args": args }] } });
            has_default_account(&Object::from_json(
                Kind::DEPLOYMENT.named("a"),
                json!({ "spec": { "template": pod } }),
            ))
        };
        assert!(has(&["--log-level=info", "--default-service-account=default"]));
        assert!(has(&[DEFAULT_ACCOUNT, "default"]));
        assert!(!has(&["--log-level=info"]));
        assert!(!has(&["--default-service-account=default", "--default-service-account="]));
    }
}
