//! The edits that change which tenant has which namespace, or what a tenant is called.

use rand::prelude::*;
use serde_json::{Value, json};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::{elements, entries, without_nulls};

use super::arguments::Says;
use super::configuration::{
    Address, Configuration, Edit, LEGACY, forget, listed, name_of, prefix_of, push,
};

/// The most listed namespaces that a merge leaves to one tenant.
const MOST_NAMESPACES: usize = 7;

impl Configuration {
    /// Has `giver` release a namespace, and another tenant adopt it.
    pub(super) fn release_to_another(
        &mut self,
        giver: &Address,
        random: &mut StdRng,
    ) -> Option<String> {
        let taker = self.any(Tenant::TYPE_NAME, random);
        if taker == *giver {
            return None;
        }
        let name = self.let_go(giver, random)?;
        adopt(self.document(&taker), &name, random);
        Some(format!("{name} moves to {}", taker.1))
    }

    /// Lists a namespace that no tenant lists. It may be new, released, or one of others.
    pub(super) fn take(&mut self, tenant: &Address, random: &mut StdRng) -> Option<String> {
        let own = ["dev", "prod", "tools"].map(|it| format!("{}-{it}", tenant.1));
        let name = own.into_iter().chain(LEGACY.map(String::from)).choose(random)?;
        if self.of_type(Tenant::TYPE_NAME).any(|(_, it)| listed(it).contains(&name)) {
            return None;
        }
        adopt(self.document(tenant), &name, random);
        Some(format!("{name} joins {}", tenant.1))
    }

    pub(super) fn let_go(&mut self, tenant: &Address, random: &mut StdRng) -> Option<String> {
        let tenant = self.document(tenant);
        let all = listed(tenant);
        let name = all.iter().choose(random).filter(|_| all.len() > 1)?.clone();
        unlist(tenant, &name);
        Some(name)
    }

    /// Whether a `hand_over` has yet to be tidied up. No namespace moves again until then.
    pub(super) fn hands_over(&self) -> bool {
        self.of_type(Tenant::TYPE_NAME).any(|(_, it)| !it["namespaces"]["hand_over"].is_null())
    }

    /// Hands one of the namespaces of `giver` over to another tenant.
    pub(super) fn split(&mut self, giver: &Address, random: &mut StdRng) -> Option<String> {
        let taker = Some(self.any(Tenant::TYPE_NAME, random)).filter(|it| it != giver)?;
        let all = listed(&self.0[giver]);
        let name = all.iter().choose(random).filter(|_| all.len() > 1)?;
        self.hand_over(giver, &taker, name, random);
        Some(format!("{name} is handed over to {}", taker.1))
    }

    /// Hands all namespaces of `giver`, and its names, over to another tenant.
    pub(super) fn merge(&mut self, giver: &Address, random: &mut StdRng) -> Option<String> {
        let taker = self.any(Tenant::TYPE_NAME, random);
        let all = listed(&self.0[giver]);
        if taker == *giver || all.len() + listed(&self.0[&taker]).len() > MOST_NAMESPACES {
            return None;
        }
        for name in &all {
            self.hand_over(giver, &taker, name, random);
        }
        let name = name_of(&self.0[giver]);
        push(&mut self.document(&taker)["previous_names"], &name);
        Some(format!("{} is merged into {}", giver.1, taker.1))
    }

    fn hand_over(&mut self, giver: &Address, taker: &Address, name: &str, random: &mut StdRng) {
        self.document(giver)["namespaces"]["hand_over"][name] = name_of(&self.0[taker]).into();
        adopt(self.document(taker), name, random);
    }

    /// Takes out what has been handed over. A new tenant replaces one that has been merged.
    pub fn tidy(&mut self, random: &mut StdRng) -> Option<Edit> {
        let mut tenants = self.0.iter_mut().filter(|(address, _)| address.0 == Tenant::TYPE_NAME);
        let ((_, label), tenant) =
            tenants.find(|(_, it)| !it["namespaces"]["hand_over"].is_null())?;
        let is_merged = listed(tenant).is_empty();
        for (name, _) in entries(&tenant["namespaces"]["hand_over"].take()) {
            unlist(tenant, name);
        }
        let prefix = prefix_of(tenant);
        for index in 0..2 {
            // An environment needs a namespace.
            if elements(&tenant["environment"][index]["namespaces"]).is_empty() {
                let name = new_name("more", random);
                push(&mut tenant["environment"][index]["namespaces"], &format!("{prefix}-{name}"));
                push(&mut tenant["namespaces"]["with_tenant_prefix"], &name);
            }
        }
        if is_merged {
            let name = new_name(label, random);
            let environment = |it| json!({ "name": it, "namespaces": [format!("{name}-{it}")] });
            *tenant = json!({
                "name": name,
                "quota": "each",
                "access_control": { "owners": { "users": [format!("{label}-lead")] } },
                "namespaces": { "with_tenant_prefix": ["dev", "prod"] },
                "environment": [environment("dev"), environment("prod")],
            });
        }
        Some(Edit { tenant: None, says: Says::Nothing, text: format!("{label} is tidied up") })
    }

    /// Renames a tenant, at times back to a name that it has had.
    pub(super) fn rename(&mut self, tenant: &Address, random: &mut StdRng) -> String {
        let document = self.document(tenant);
        let old = name_of(document);
        let earlier = elements(&document["previous_names"])
            .iter()
            .filter_map(Value::as_str)
            .map(String::from);
        let name = earlier.chain([new_name(&tenant.1, random)]).choose(random).unwrap();
        document["namespaces"]["prefix"] = prefix_of(document).into();
        document["name"] = name.as_str().into();
        forget(&mut document["previous_names"], &name);
        push(&mut document["previous_names"], &old);
        format!("{old} is renamed to {name}")
    }

    /// Replaces a tenant by one of another name that keeps its namespaces.
    pub(super) fn replace_tenant(
        &mut self,
        tenant: &Address,
        random: &mut StdRng,
    ) -> Option<String> {
        let document = self.document(tenant);
        if document["namespaces"]["on_delete_purge_namespaces"] == true {
            return None;
        }
        let (old, all) = (name_of(document), listed(document));
        let name = new_name(&tenant.1, random);
        document["name"] = name.as_str().into();
        document["namespaces"]["prefix"] = name.as_str().into();
        document["previous_names"] = json!([]);
        document["namespaces"]["with_tenant_prefix"] = json!([]);
        document["namespaces"]["without_tenant_prefix"] = json!(all);
        document["namespaces"]["adopt"] = json!(all);
        Some(format!("{old} is replaced by {name}"))
    }
}

fn adopt(tenant: &mut Value, name: &str, random: &mut StdRng) {
    push(&mut tenant["namespaces"]["without_tenant_prefix"], name);
    push(&mut tenant["namespaces"]["adopt"], name);
    if let Some(environment) = tenant["environment"].get_mut(random.random_range(0..3)) {
        push(&mut environment["namespaces"], name);
    }
}

fn new_name(label: &str, random: &mut StdRng) -> String {
    format!("{label}{}", random.random_range(1000..10_000))
}

/// Takes the namespace `name` out of all that `tenant` says.
fn unlist(tenant: &mut Value, name: &str) {
    if let Some(short) = name.strip_prefix(&format!("{}-", prefix_of(tenant))) {
        forget(&mut tenant["namespaces"]["with_tenant_prefix"], short);
    }
    // A block that named only this namespace would come to mean all of them.
    for pointer in
        ["/account", "/operator", "/access_control/binding", "/inbound", "/outbound", "/exception"]
    {
        if let Some(blocks) = tenant.pointer_mut(pointer).and_then(Value::as_array_mut) {
            blocks.retain(|block| block["namespaces"] != json!([name]));
        }
    }
    forget(tenant, name);
    *tenant = without_nulls(tenant);
}
