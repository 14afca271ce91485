//! What still takes quota in a namespace that is being deleted. Its ResourceQuota is among the first to go.

use super::counted;
use crate::object::Object;
use crate::pool::Pool;
use crate::quantity::Milli;

/// What a quota would count in one such namespace.
#[derive(Clone, Debug)]
pub struct Leftovers {
    pub namespace: Object,
    pub objects: Vec<Object>,
}

impl Leftovers {
    /// What they take of `resource`, in thousandths.
    pub fn use_of(&self, resource: &str) -> Milli {
        self.objects.iter().map(|it| counted(it, resource)).sum()
    }

    /// Keeps `pool` from lending what its part of `all` a tenant's leftovers take.
    pub fn set_aside(all: &[Self], pool: &mut Pool) {
        let own: Vec<_> = all.iter().filter(|it| pool.spans(&it.namespace)).collect();
        pool.set_aside(|resource| own.iter().map(|it| it.use_of(resource)).sum());
    }
}
