//! Refuses a plan in which one tenant deletes a namespace that another is to have, or two are to have the same.
//!
//! Each resource plans by itself and in no fixed order, so whichever of the two comes second finds the
//! clash. That takes no cluster, so it holds for a plan that is made `offline` too. The apply would be
//! too late: it runs the purge beside the create that is refused.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use tenancy_core::names::{NamespaceName, TenantName};
use tenancy_core::words;
use tenancy_plugin::Diagnostic;

use crate::diagnostics::import_block;

/// What the tenants that have planned so far delete, and what they are to have.
#[derive(Default)]
pub struct PlannedPurges(Mutex<(Vec<Purge>, Vec<Claim>)>);

/// The namespaces that one tenant deletes, or may.
pub struct Purge {
    pub tenant: TenantName,
    pub namespaces: BTreeSet<NamespaceName>,
    /// Whether the tenant itself is destroyed.
    pub is_destroy: bool,
}

/// The namespaces that one tenant is to have.
#[derive(Default)]
pub struct Claim {
    /// None if it is not known until apply.
    pub tenant: Option<String>,
    pub is_create: bool,
    pub known: BTreeSet<String>,
    /// What the names start with that are not known until apply, if there are any.
    pub unknown_prefix: Option<String>,
}

impl PlannedPurges {
    /// Notes what one resource plans, and fails if that clashes with itself or with another.
    pub fn note(&self, purge: Option<Purge>, claim: Option<Claim>) -> Result<(), Diagnostic> {
        let (purges, claims) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (old_purges, old_claims) = (purges.len(), claims.len());
        purges.extend(purge.filter(|it| !it.namespaces.is_empty()));
        if let Some(claim) = &claim {
            claims.iter().try_for_each(|other| claim.check_distinct(other))?;
        }
        claims.extend(claim);
        for (position, purge) in purges.iter().enumerate() {
            let unchecked = if position < old_purges { old_claims } else { 0 };
            claims[unchecked..].iter().try_for_each(|claim| purge.check(claim))?;
        }
        Ok(())
    }
}

impl Claim {
    fn check_distinct(&self, other: &Self) -> Result<(), Diagnostic> {
        let tenants =
            self.tenant.as_ref().zip(other.tenant.as_ref()).filter(|(one, other)| one != other);
        let Some(((one, other), name)) = tenants.zip(self.known.intersection(&other.known).next())
        else {
            return Ok(());
        };
        let detail = format!(
            "Tenants {} and {} both list it. Keep it in one. To move it, name it in the `hand_over` of the \
             tenant that has it.",
            one.min(other),
            one.max(other)
        );
        Err(Diagnostic::error(format!("Two tenants would have namespace {name}"), detail)
            .at("namespaces"))
    }
}

impl Purge {
    fn check(&self, claim: &Claim) -> Result<(), Diagnostic> {
        let from = &self.tenant;
        let to = match claim.tenant.as_deref() {
            Some(name) if name != from.as_str() => name,
            _ if self.is_destroy && claim.is_create => {
                return Err(would_lose(from, &words::list(&self.namespaces)));
            }
            Some(_) => return Ok(()),
            None => "whose name is not known until apply",
        };
        let is_known = |name: &&NamespaceName| claim.known.contains(name.as_str());
        let may_be =
            |name: &&NamespaceName| claim.unknown_prefix.iter().any(|it| name.starts_with(it));
        let (namespace, verb) = match self.namespaces.iter().find(is_known) {
            Some(name) => (name, "would get"),
            None => match self.namespaces.iter().find(may_be) {
                Some(name) => (name, "has names that are not known until apply, and may get"),
                None => return Ok(()),
            },
        };
        let detail = format!(
            "In this plan, tenant {from} would delete namespace {namespace} with everything in it, \
             and tenant {to} {verb} an empty one. To move it, first apply {from} with its purge off. \
             Or else make the two changes in an apply each."
        );
        Err(Diagnostic::error(
            format!("This plan would lose the namespaces of tenant {from}"),
            detail,
        ))
    }
}

/// The error for a plan that destroys the purging `tenant`, and may create it again.
pub fn would_lose(tenant: &str, namespaces: &str) -> Diagnostic {
    let detail = format!(
        "Tenant {tenant} exists already, and this plan creates one that has its name, or whose name \
         is not known until apply. If the plan also destroys the old one, its \
         `on_delete_purge_namespaces = true` would delete these namespaces with everything in them: \
         {namespaces}.\n\n\
         If its address or `for_each` key changed, add a `moved` block. To replace or rename it, \
         first apply `on_delete_purge_namespaces = false`. If the new tenant is another, create it in \
         an apply of its own. If the old one is not in this state, import it:\n\n{}",
        import_block("tenancy_tenant", tenant),
    );
    Diagnostic::error(format!("This plan would lose the namespaces of tenant {tenant}"), detail)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the purge of `old-dev` clashes with `claim`, which must not depend on their order.
    fn clashes(is_destroy: bool, claim: impl Fn() -> Claim) -> bool {
        let namespaces = || ["old-dev".parse().unwrap()].into();
        let purge =
            || Some(Purge { tenant: "old".parse().unwrap(), namespaces: namespaces(), is_destroy });
        let [purge_first, claim_first] = [PlannedPurges::default(), PlannedPurges::default()];
        assert!(
            purge_first.note(purge(), None).is_ok()
                && claim_first.note(None, Some(claim())).is_ok()
        );
        let clashes = purge_first.note(None, Some(claim())).is_err();
        assert_eq!(claim_first.note(purge(), None).is_err(), clashes);
        clashes
    }

    fn by(tenant: &str) -> Claim {
        Claim { tenant: Some(tenant.into()), ..Claim::default() }
    }

    #[test]
    fn a_purging_destroy_clashes_with_a_create_that_has_its_name_or_may() {
        assert!(clashes(true, || Claim { is_create: true, ..by("old") }));
        assert!(clashes(true, || Claim { is_create: true, ..Claim::default() }));
        assert!(!clashes(true, || Claim { is_create: true, ..by("new") }));
    }

    #[test]
    fn a_purge_clashes_with_another_tenant_that_lists_its_namespace_or_may() {
        let with_unknown =
            |tenant, prefix: &str| Claim { unknown_prefix: Some(prefix.into()), ..by(tenant) };
        assert!(clashes(false, || Claim { known: ["old-dev".into()].into(), ..by("new") }));
        assert!(clashes(false, || with_unknown("new", "")));
        assert!(!clashes(false, || with_unknown("new", "new-")));
        assert!(!clashes(false, || with_unknown("old", "old-")));
    }
}
