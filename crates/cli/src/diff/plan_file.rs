//! The changes of the provider's resources in the `show -json` output of a plan.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;
use tenancy_cluster::Cluster;
use tenancy_cluster::shared::planned_record;
use tenancy_cluster::store::{Mode, Reader, former_clusters};
use tenancy_core::dry_run::Plan;
use tenancy_core::model::{
    IntegrationConfig, Policy, Quota, Spec, Template, TemplateInstance, Tenant, Workspace,
};
use tenancy_core::names::TenantName;
use tenancy_core::object::elements;
use tenancy_core::record::{Declaration, Record};
use tenancy_core::refusal::Outcome;
use tenancy_core::write_only::SecretPlace;
use tenancy_core::yaml::Scalars;

use super::secrets::Secrets;
use crate::input::Input;
use crate::show_json::{self, Targets, is_unknown};

pub struct PlanFile {
    /// The `resource_changes` that change something.
    changes: Vec<Value>,
    pub secrets: Secrets,
}

impl PlanFile {
    pub fn read(input: &Input, targets: &Targets) -> Result<Self> {
        let documents = input.documents(Scalars::Kubernetes)?;
        let plan = documents.iter().map(|it| &it.value).find(|it| it["planned_values"].is_object());
        let plan = plan.ok_or_else(|| {
            input.unusable(None, "this is not the output of `show -json` for a plan")
        })?;
        ensure!(
            plan["errored"] != true,
            input.unusable(None, "this plan has failed, and is incomplete")
        );
        let text =
            |change: &Value, field: &str| change[field].as_str().unwrap_or_default().to_owned();
        let own: Vec<_> = (elements(&plan["resource_changes"]).iter())
            .filter(|it| it["mode"] == "managed" && text(it, "type").starts_with("tenancy_"))
            .collect();
        let targeted: Vec<_> =
            own.iter().filter(|it| targets.include(&text(it, "address"))).collect();
        ensure!(
            own.is_empty() || !targeted.is_empty(),
            input.unusable(None, "it has nothing at --target")
        );
        let changes = targeted
            .into_iter()
            .filter(|it| ["create", "update", "delete"].iter().any(|verb| does(it, verb)));
        Ok(Self {
            changes: changes.map(|it| (*it).clone()).collect(),
            secrets: Secrets::in_changes(&own),
        })
    }

    /// The [`Self::plan`] for `cluster`, after a reader that fits its size. It fails if the plan is for another.
    pub async fn open_on<'a>(
        &self,
        cluster: &'a Cluster,
    ) -> Result<(Reader<'a>, Plan, Vec<String>)> {
        let reached = cluster.client().cluster_id().await?;
        for id in self.cluster_ids() {
            ensure!(
                id == reached || former_clusters::includes(&cluster.store, id).await?,
                "the plan is for another cluster; choose it with --context, and {}",
                Targets::ADVICE
            );
        }
        let reader = cluster.store.reader(Mode::Plan);
        let (plan, undecided) = self.plan(reader).await?;
        // Any record but a tenant's may reach every namespace.
        let tenants = plan.writes.all().map(|it| &it.record).chain(&plan.destroys).map(|record| {
            let tenant = record.spec::<Tenant>().ok().filter(|_| record.id().kind == Tenant::KIND);
            Some(tenant?.layout().0.len())
        });
        let reader = reader.for_namespaces(tenants.sum::<Option<_>>().unwrap_or(usize::MAX));
        Ok((reader, plan, undecided))
    }

    /// The ids of the clusters that its resources were applied to.
    fn cluster_ids(&self) -> BTreeSet<&str> {
        self.changes.iter().filter_map(|it| it["change"]["before"]["cluster_id"].as_str()).collect()
    }

    /// What it does to the records, and the addresses of the resources that have no section of their own
    /// to say that they are not known until apply. A plan has no write-only values, so `stored` gives those.
    async fn plan(&self, stored: Reader<'_>) -> Result<(Plan, Vec<String>)> {
        let mut read = (Plan::default(), Vec::new());
        let into = &mut read;
        self.add::<Tenant>(into, stored, plain_record::<Tenant>).await?;
        self.add::<Policy>(into, stored, plain_record::<Policy>).await?;
        self.add::<Quota>(into, stored, planned_record::<Quota>).await?;
        self.add::<Workspace>(into, stored, planned_record::<Workspace>).await?;
        self.add::<Template>(into, stored, planned_record::<Template>).await?;
        self.add::<TemplateInstance>(into, stored, planned_record::<TemplateInstance>).await?;
        self.add::<IntegrationConfig>(into, stored, planned_record::<IntegrationConfig>).await?;
        Ok(read)
    }

    async fn add<S: Spec>(
        &self,
        (plan, undecided): &mut (Plan, Vec<String>),
        stored: Reader<'_>,
        record: fn(&str, &Value) -> Outcome<Record>,
    ) -> Result<()> {
        for resource in self.changes.iter().filter(|it| it["type"] == S::TYPE_NAME) {
            let address = resource["address"].as_str().unwrap_or_default();
            let arguments = |side: &str| show_json::arguments::<S>(&resource["change"][side]);
            let name_in = |document: &Value| match S::read(document) {
                Ok(spec) => Ok(spec.record_name()),
                Err(problems) => Err(anyhow!("{address}: {problems}")),
            };
            if does(resource, "delete") {
                let document = arguments("before");
                plan.destroys
                    .push(Declaration::planned::<S>(&name_in(&document)?, &document).record);
            }
            if !does(resource, "create") && !does(resource, "update") {
                continue;
            }
            let mut document = arguments("after");
            let tenant_in = |document: &Value| S::name_of(document)?.parse::<TenantName>().ok();
            if let Some((old, new)) = tenant_in(&arguments("before")).zip(tenant_in(&document))
                && S::KIND == Tenant::KIND
                && does(resource, "update")
                && old != new
            {
                plan.consents.add_rename(old, new);
            }
            let marks = &resource["change"]["after_unknown"];
            if !S::block().fields.iter().any(|it| is_unknown(marks, it.name)) {
                let name = name_in(&document)?;
                if add_write_only::<S>(stored, &name, &mut document).await? {
                    let record = record(&name, &document)?;
                    ensure!(
                        plan.writes.known(record.id()).is_none_or(|first| *first == record),
                        "{address} differs from an earlier {}; {}",
                        record.id(),
                        Targets::ADVICE
                    );
                    plan.writes.insert(record);
                    continue;
                }
            }
            let name = S::name_of(&document);
            if name.is_none() || ![Tenant::KIND, Policy::KIND].contains(&S::KIND) {
                undecided.push(address.to_owned());
            }
            if let Some(name) = name {
                plan.writes.insert(Declaration::undecided::<S>(&name));
            }
        }
        Ok(())
    }
}

/// The record of a resource that keeps nothing beside its arguments.
#[expect(clippy::unnecessary_wraps, reason = "it stands in for `planned_record`")]
fn plain_record<S: Spec>(name: &str, document: &Value) -> Outcome<Record> {
    Ok(Declaration::planned::<S>(name, document).record)
}

/// Puts into `document` the write-only values of the record `name`. Returns whether that has them all.
async fn add_write_only<S: Spec>(
    stored: Reader<'_>,
    name: &str,
    document: &mut Value,
) -> Result<bool> {
    for place in SecretPlace::in_use(S::block(), document) {
        let stored = stored.with_secret::<S>(name).await?;
        let Some(value) = stored.as_ref().and_then(|(it, _)| place.stored_value(document, it))
        else {
            return Ok(false);
        };
        place.set(document, value.clone());
    }
    Ok(true)
}

fn does(resource: &Value, verb: &str) -> bool {
    elements(&resource["change"]["actions"]).iter().any(|action| action == verb)
}
