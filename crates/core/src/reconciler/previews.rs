//! What templates will make in a namespace that an owner has yet to make.
//!
//! Reconcile sets such a namespace up, with no apply before it. So it needs the rights to those objects
//! while no record lists any, and only a rendering tells the kinds in a chart.

use std::collections::BTreeSet;

use crate::assess::{shared_records, templated_objects};
use crate::error::{Error, Result};
use crate::model::{Spec, Template, Tenant};
use crate::names::NamespaceName;
use crate::object::{Object, ObjectId};
use crate::or_refuse;
use crate::record::{HeldNamespace, Record};
use crate::refusal::Outcome;
use crate::resolve::resolve;
use crate::source::{Source, load};
use crate::time::Timestamp;

/// The objects of each template that reaches such a namespace, rendered for the first tenant that has it.
pub(super) async fn templated(source: &dyn Source) -> Result<Vec<Object>> {
    let templates = source.records(&Template::KIND).await?;
    let mut left: BTreeSet<_> = templates.iter().map(|it| it.id().clone()).collect();
    let mut objects = Vec::new();
    for record in source.records(&Tenant::KIND).await? {
        if left.is_empty() {
            break;
        }
        let name = record.name().to_owned();
        let cause = match Box::pin(in_next_namespace(source, record, &mut left)).await {
            Ok(Ok(more)) => {
                objects.extend(more);
                continue;
            }
            Ok(Err(refusals)) => refusals.to_string(),
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => error.to_string(),
        };
        let title = format!(
            "Reconcile may lack rights to the templates in new namespaces of tenant {name}"
        );
        source.warnings().add(title, cause);
    }
    Ok(objects)
}

/// Renders those of the templates `left` that the tenant of `record` has, and takes them off that list.
async fn in_next_namespace(
    source: &dyn Source,
    mut record: Record,
    left: &mut BTreeSet<ObjectId>,
) -> Result<Outcome<Vec<Object>>> {
    let serves = record.spec::<Tenant>().is_ok_and(|it| it.namespaces.self_service.is_some());
    let name = format!("{}-x", record.name()).parse::<NamespaceName>();
    let Some(name) = name.ok().filter(|_| serves && !record.status.phase.is_being_destroyed())
    else {
        return Ok(Ok(Vec::new()));
    };
    record
        .status
        .namespaces
        .insert(name.clone(), HeldNamespace { self_served: true, ..HeldNamespace::default() });
    let (record, tenant) = or_refuse!(load::<Tenant>(source, record).await?);
    let shared = or_refuse!(shared_records::read(source, &tenant, Some(&record)).await?);
    let resolved = resolve(&tenant, &shared, &record.status.namespaces, Timestamp::now());
    let mut placements = resolved.placements(|it| it == name.as_str());
    placements.retain(|it| left.remove(&it.template.usage.template.record_id()));
    templated_objects(source, &resolved, &placements).await
}
