//! A workspace's budget: the most that the quotas of all of its tenants may admit together.
//!
//! Only growth is refused. So a budget can be lowered below what tenants hold, and that holds up no other
//! change of theirs.

mod read;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub use self::read::{check_capped, claims, forecast};
use crate::model::{Amounts, ResourceName, Spec, Tenant, Workspace};
use crate::object::ObjectId;
use crate::quantity::{Milli, Quantity};
use crate::record::{Allocations, HeldNamespaces};
use crate::refusal::{Outcome, Refusal, Refusals};
use crate::resolve::{QuotaTotals, SharedRecords};
use crate::warning::Warning;
use crate::words;

/// What a tenant needs of its workspace's budget.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub tenant: String,
    pub workspace: ObjectId,
    /// The name from which the tenant is being renamed. What that holds passes to the tenant.
    renamed_from: Option<String>,
    totals: QuotaTotals,
}

/// The claim of each of some tenants, by its name. One that is in no workspace has none.
pub type Claims = BTreeMap<String, Option<Claim>>;

/// A workspace's budget, with what each tenant holds of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkspaceBudget {
    pub workspace: ObjectId,
    pub limits: Amounts,
    pub allocations: Allocations,
}

impl Claim {
    /// The claim of `tenant`, if it is in a workspace.
    pub fn new(tenant: &Tenant, shared: &SharedRecords, held: &HeldNamespaces) -> Option<Self> {
        Some(Self {
            tenant: tenant.name.to_string(),
            workspace: shared.inherited.workspace.as_ref()?.record_id(),
            renamed_from: None,
            totals: QuotaTotals::resolve(tenant, shared, held),
        })
    }

    /// This claim, for a tenant that may be being renamed from another `name`.
    pub fn renamed_from(self, name: Option<String>) -> Self {
        Self { renamed_from: name, ..self }
    }

    /// The `claims` on each workspace.
    pub fn by_workspace(claims: &Claims) -> BTreeMap<&ObjectId, Vec<&Self>> {
        let mut grouped = BTreeMap::<_, Vec<_>>::new();
        for claim in claims.values().flatten() {
            grouped.entry(&claim.workspace).or_default().push(claim);
        }
        grouped
    }

    /// Refuses unless the tenant's quotas cap all that `workspace` has a budget for.
    pub fn check_capped(&self, workspace: &Workspace) -> Outcome {
        Refusals::check(workspace.limits().keys().filter_map(|it| self.uncapped(it)))
    }

    fn uncapped(&self, resource: &ResourceName) -> Option<Refusal> {
        Some(Refusal::Uncapped {
            quota: self.totals.total(resource).err()?.clone(),
            workspace: self.workspace.clone(),
            resource: resource.to_string(),
            tenant: self.tenant.clone(),
        })
    }

    /// Its amounts of those resources of `limits` that it caps.
    fn amounts(&self, limits: &Amounts) -> Amounts {
        limits.keys().filter_map(|it| Some((it.clone(), self.totals.total(it).ok()?))).collect()
    }
}

impl WorkspaceBudget {
    /// Makes room for the `claims`, or for none. Until it is [settled](Self::settle), a tenant holds the larger
    /// of its old and its new amount.
    pub fn reserve(&mut self, claims: &[&Claim]) -> Outcome {
        for claim in claims {
            self.pass_on(claim);
        }
        let mut next = self.clone();
        for claim in claims {
            let held = next.allocations.tenants.entry(claim.tenant.clone()).or_default();
            for (resource, wanted) in claim.amounts(&self.limits) {
                let amount = held.entry(resource).or_insert_with(|| wanted.clone());
                *amount = wanted.max(amount.clone());
            }
        }
        self.check(&next, claims)?;
        *self = next;
        Ok(())
    }

    /// Has a tenant that is being renamed hold under its new name what it held under the old one.
    fn pass_on(&mut self, claim: &Claim) {
        let tenants = &mut self.allocations.tenants;
        let Some(had) = claim.renamed_from.as_ref().and_then(|it| tenants.remove(it)) else {
            return;
        };
        let held = tenants.entry(claim.tenant.clone()).or_default();
        for (resource, amount) in had {
            let most = held.entry(resource).or_insert_with(|| amount.clone());
            *most = amount.max(most.clone());
        }
    }

    /// Notes that the tenant's ResourceQuotas are now those of `claim`.
    pub fn settle(&mut self, claim: &Claim) {
        self.pass_on(claim);
        self.allocations.tenants.insert(claim.tenant.clone(), claim.amounts(&self.limits));
    }

    /// Whether the tenant holds exactly its `claim`.
    pub fn is_settled(&self, claim: &Claim) -> bool {
        self.allocations.tenants.get(&claim.tenant) == Some(&claim.amounts(&self.limits))
    }

    /// Whether the tenant holds at least its `claim`, of each resource that it caps.
    pub fn covers(&self, claim: &Claim) -> bool {
        let mut amounts = claim.amounts(&self.limits).into_iter();
        amounts.all(|(it, wanted)| self.held_by(&claim.tenant, &it) >= Some(wanted.milli()))
    }

    /// Takes the `claims` of a plan as applied.
    pub fn expect(&mut self, claims: &Claims) {
        for (tenant, claim) in claims {
            match claim.as_ref().filter(|it| it.workspace == self.workspace) {
                Some(claim) => self.settle(claim),
                None => drop(self.allocations.tenants.remove(tenant)),
            }
        }
    }

    /// Refuses those of the `claims` that will not fit once the `others` have been applied too.
    fn forecast(&self, claims: &[&Claim], others: &Claims) -> Outcome {
        let mut before = self.clone();
        for claim in claims {
            before.pass_on(claim);
        }
        let mut next = before.clone();
        next.expect(others);
        for claim in claims {
            next.settle(claim);
        }
        before.check(&next, claims)
    }

    /// Refuses the `claims` that lose a cap, or that grow while the `next` allocations exceed a limit.
    fn check(&self, next: &Self, claims: &[&Claim]) -> Outcome {
        let mut refusals = Vec::new();
        for (resource, limit) in &self.limits {
            let mut grows = false;
            for claim in claims {
                // A tenant that has had no cap may stay without one, but its first cap must fit.
                let held = self.held_by(&claim.tenant, resource);
                refusals.extend(held.and_then(|_| claim.uncapped(resource)));
                grows |= next.held_by(&claim.tenant, resource) > held.or(Some(0));
            }
            let total = next.total(resource);
            if grows && total > *limit {
                refusals.push(Refusal::OverWorkspaceBudget {
                    workspace: self.workspace.clone(),
                    resource: resource.to_string(),
                    limit: limit.to_string(),
                    total: total.to_string(),
                    holders: next.holders(resource, self),
                });
            }
        }
        Refusals::check(refusals)
    }

    /// How much of `resource` the `tenant` holds in thousandths, unless it has no cap on that.
    fn held_by(&self, tenant: &str, resource: &ResourceName) -> Option<Milli> {
        let amounts = self.allocations.tenants.get(tenant);
        amounts.map_or(Some(0), |it| it.get(resource).map(Quantity::milli))
    }

    /// How much of `resource` all tenants hold together.
    pub fn total(&self, resource: &ResourceName) -> Quantity {
        let amounts = self.allocations.tenants.values().filter_map(|it| it.get(resource));
        Quantity::from_milli(amounts.map(Quantity::milli).sum())
    }

    /// The tenants whose quotas do not cap `resource`.
    pub fn uncapped(&self, resource: &ResourceName) -> Vec<&str> {
        let tenants = self.allocations.tenants.iter();
        tenants.filter(|(_, it)| !it.contains_key(resource)).map(|(name, _)| &**name).collect()
    }

    /// Who holds how much of `resource`, in words. Those who held another amount `before` come first, and
    /// then the largest.
    fn holders(&self, resource: &ResourceName, before: &Self) -> String {
        let mut holders = Vec::new();
        for (tenant, amounts) in &self.allocations.tenants {
            let Some(amount) = amounts.get(resource) else { continue };
            let earlier = before.held_by(tenant, resource).filter(|it| *it != amount.milli());
            let now = earlier.map(|it| format!(" (now {})", Quantity::from_milli(it)));
            let text = format!("{tenant} {amount}{}", now.unwrap_or_default());
            holders.push((earlier.is_none(), Reverse(amount), text));
        }
        holders.sort();
        words::list(holders.into_iter().map(|(.., text)| text))
    }

    /// A warning for each resource that the tenants hold too much of, or that some do not cap.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for (resource, limit) in &self.limits {
            let total = self.total(resource);
            if total > *limit {
                warnings.push(Warning::new(
                    format!("{} is above its budget for {resource}", self.workspace),
                    format!(
                        "The budget is {limit}, and its tenants' quotas admit {total}: {}. They keep \
                         that, but none can get more until the sum fits.",
                        self.holders(resource, self)
                    ),
                ));
            }
            let uncapped = words::list(self.uncapped(resource));
            if !uncapped.is_empty() {
                warnings.push(Warning::new(
                    format!("{} has tenants without a cap on {resource}", self.workspace),
                    format!(
                        "The budget does not hold for them, and their own applies are refused, until \
                         their quotas have {resource} in `hard` and no scopes: {uncapped}."
                    ),
                ));
            }
        }
        warnings
    }
}
