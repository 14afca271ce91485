//! What templates make, where no record says it.
//!
//! No record lists the objects in a namespace that an owner has yet to make. Reconcile sets such a namespace up
//! with no apply before it, so it needs the rights to them beforehand.

use std::collections::BTreeSet;

use crate::assess::{shared_records, templated_objects};
use crate::error::{Error, Result};
use crate::model::{Spec, Template, TemplateInstance, Tenant};
use crate::object::{Object, ObjectId};
use crate::or_refuse;
use crate::record::{HeldNamespace, Record};
use crate::refusal::Outcome;
use crate::resolve::resolve;
use crate::source::{Source, load};
use crate::time::Timestamp;

/// One rendering of each template that some tenant has.
#[derive(Default)]
pub(super) struct Samples {
    pub objects: Vec<Object>,
    /// Whether some could not be rendered.
    pub is_partial: bool,
}

impl Samples {
    pub async fn render(source: &dyn Source) -> Result<Self> {
        let templates = source.records(&Template::KIND).await?;
        let mut left: BTreeSet<_> = templates.iter().map(|it| it.id().clone()).collect();
        let has_instances = !source.records(&TemplateInstance::KIND).await?.is_empty();
        let mut samples = Self::default();
        for record in source.records(&Tenant::KIND).await? {
            let may_have_one = if has_instances {
                !left.is_empty()
            } else {
                !left.is_disjoint(&shared_records::references(&record))
            };
            if !may_have_one || record.status.phase.is_being_destroyed() {
                continue;
            }
            let title =
                format!("Reconcile may lack rights to the templates of tenant {}", record.name());
            let cause = match Box::pin(of_tenant(source, record, &mut left)).await {
                Ok(Ok(objects)) => {
                    samples.objects.extend(objects);
                    continue;
                }
                Ok(Err(refusals)) => refusals.to_string(),
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(error) => error.to_string(),
            };
            samples.is_partial = true;
            source.warnings().add(title, cause);
        }
        Ok(samples)
    }
}

/// Renders those of the templates `left` that the tenant of `record` has, and takes them off that list.
async fn of_tenant(
    source: &dyn Source,
    record: Record,
    left: &mut BTreeSet<ObjectId>,
) -> Result<Outcome<Vec<Object>>> {
    let (mut record, tenant) = or_refuse!(load::<Tenant>(source, record).await?);
    let next =
        tenant.namespaces.self_service.as_ref().and(format!("{}-x", tenant.name).parse().ok());
    let held = HeldNamespace { self_served: true, ..HeldNamespace::default() };
    record.status.namespaces.extend(next.map(|name| (name, held)));
    let shared = or_refuse!(shared_records::read(source, &tenant, Some(&record)).await?);
    let resolved = resolve(&tenant, &shared, &record.status.namespaces, Timestamp::now());
    let mut placements = resolved.placements(|_| true);
    placements.retain(|it| left.remove(&it.template.usage.template.record_id()));
    templated_objects(source, &resolved, &placements).await
}
