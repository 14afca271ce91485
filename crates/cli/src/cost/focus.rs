//! A month's ledger in the FinOps Foundation's FOCUS format, version 1.2.
//!
//! There is a row for each namespace, resource and day. The cluster is the billing account, a tenant is a
//! sub account, and a namespace is a resource.

use anyhow::{Result, ensure};
use serde_json::json;
use tenancy_core::keys;
use tenancy_core::ledger::{Account, Entry, Ledger, Sheet, Span, Spans, rfc3339};
use tenancy_core::model::ResourceName;
use tenancy_core::report::bill::{Measures, SECONDS_IN_HOUR};

use crate::output::csv;

/// Who provides the service, publishes it and bills for it.
const PROVIDER: &str = "tenancy";

/// The measure that is billed.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Basis {
    Reserved,
    Requested,
    Used,
}

/// One resource of one entry, on one day.
struct Charge<'a> {
    cluster: &'a str,
    sheet: &'a Sheet,
    entry: &'a Entry,
    resource: &'a ResourceName,
    account: &'a Account,
    period: Span,
    hours: Measures,
    billed_hours: f64,
    /// If Prometheus was asked, the time for which it has measured the entry.
    sampled: Option<&'a Spans>,
}

/// A title, and the cell for a charge. An empty cell is null.
type Column = (&'static str, fn(&Charge<'_>) -> String);

const COLUMNS: &[Column] = &[
    ("BilledCost", |it| it.cost(it.billed_hours)),
    ("BillingAccountId", |it| it.cluster.to_owned()),
    ("BillingAccountName", |it| format!("Cluster {}", it.cluster)),
    ("BillingCurrency", |it| it.entry.currency.to_ascii_uppercase()),
    ("BillingPeriodEnd", |it| rfc3339(it.sheet.month.span().end)),
    ("BillingPeriodStart", |it| rfc3339(it.sheet.month.span().start)),
    ("ChargeCategory", |_| "Usage".into()),
    ("ChargeClass", |_| String::new()),
    ("ChargeDescription", |it| {
        format!(
            "{} in {}",
            it.resource,
            it.entry.namespace.as_deref().unwrap_or("several namespaces")
        )
    }),
    ("ChargeFrequency", |_| "Usage-Based".into()),
    ("ChargePeriodEnd", |it| rfc3339(it.period.end)),
    ("ChargePeriodStart", |it| rfc3339(it.period.start)),
    ("CommitmentDiscountStatus", |_| String::new()),
    ("ConsumedQuantity", |it| decimal(it.billed_hours)),
    ("ConsumedUnit", |it| it.unit()),
    ("ContractedCost", |it| it.cost(it.billed_hours)),
    ("ContractedUnitPrice", |it| decimal(it.hourly_price())),
    ("EffectiveCost", |it| it.cost(it.billed_hours)),
    ("InvoiceId", |_| String::new()),
    ("InvoiceIssuerName", |_| PROVIDER.into()),
    ("ListCost", |it| it.cost(it.billed_hours)),
    ("ListUnitPrice", |it| decimal(it.hourly_price())),
    ("PricingCategory", |_| "Standard".into()),
    ("PricingCurrency", |it| it.entry.currency.to_ascii_uppercase()),
    ("PricingCurrencyContractedUnitPrice", |it| decimal(it.hourly_price())),
    ("PricingCurrencyEffectiveCost", |it| it.cost(it.billed_hours)),
    ("PricingCurrencyListUnitPrice", |it| decimal(it.hourly_price())),
    ("PricingQuantity", |it| decimal(it.billed_hours)),
    ("PricingUnit", |it| it.unit()),
    ("ProviderName", |_| PROVIDER.into()),
    ("PublisherName", |_| PROVIDER.into()),
    ("ResourceId", |it| it.of_namespace(|name| format!("{}/{name}", it.cluster))),
    ("ResourceName", |it| it.of_namespace(str::to_owned)),
    ("ResourceType", |it| it.of_namespace(|_| "Namespace".into())),
    ("ServiceCategory", |_| "Compute".into()),
    ("ServiceName", |_| "Kubernetes".into()),
    ("ServiceSubcategory", |_| "Containers".into()),
    ("SkuId", |it| it.resource.in_quota().to_string()),
    ("SkuMeter", |it| it.resource.in_quota().base().to_owned()),
    ("SkuPriceDetails", |_| String::new()),
    ("SkuPriceId", |it| {
        format!(
            "{}/{}/{}/{}",
            it.resource.in_quota(),
            it.sheet.month,
            it.account.price,
            it.entry.currency
        )
    }),
    ("SubAccountId", |it| format!("{}/{}", it.cluster, it.sheet.tenant)),
    ("SubAccountName", |it| it.sheet.tenant.to_string()),
    ("Tags", |it| it.tags()),
    ("x_Workspace", |it| it.sheet.label(it.entry, keys::WORKSPACE).unwrap_or_default().to_owned()),
    ("x_Environment", |it| {
        it.sheet.label(it.entry, keys::ENVIRONMENT).unwrap_or_default().to_owned()
    }),
    ("x_ReservedCost", |it| it.cost(it.hours.reserved)),
    ("x_RequestedCost", |it| it.cost(it.hours.requested)),
    ("x_UsedCost", |it| if it.sampled.is_some() { it.cost(it.hours.used) } else { String::new() }),
    ("x_SavedCost", |it| it.cost(it.hours.saved)),
    ("x_CoveredSeconds", |it| it.sheet.covered.within(it.period).seconds().to_string()),
    ("x_SampledSeconds", |it| it.sampled_seconds().map(|it| it.to_string()).unwrap_or_default()),
];

impl Charge<'_> {
    fn hourly_price(&self) -> f64 {
        self.account.price.0 * SECONDS_IN_HOUR / self.sheet.month.span().seconds()
    }

    fn cost(&self, hours: f64) -> String {
        decimal(hours * self.hourly_price())
    }

    /// How much of the time that the ledger covers has samples too.
    fn sampled_seconds(&self) -> Option<f64> {
        let (sampled, covered) = (self.sampled?, self.sheet.covered.within(self.period));
        Some(covered.iter().fold(0.0, |sum, it| sum + sampled.within(it).seconds()))
    }

    fn unit(&self) -> String {
        let counted = self.resource.in_quota();
        let unit = match counted.base() {
            "cpu" => "Core",
            _ if counted.is_bytes() => "GiB",
            _ => "Unit",
        };
        format!("{unit}-Hours")
    }

    fn of_namespace(&self, cell: impl Fn(&str) -> String) -> String {
        self.entry.namespace.as_deref().map(cell).unwrap_or_default()
    }

    fn tags(&self) -> String {
        let mut tags = json!(self.entry.labels);
        tags[keys::TENANT] = json!(self.sheet.tenant);
        tags.to_string()
    }
}

/// With every digit, so that a price times its quantity is the cost, and with a point, so that no reader takes
/// the column for integers.
fn decimal(number: f64) -> String {
    let text = number.to_string();
    if text.contains('.') { text } else { text + ".0" }
}

/// Prints the `ledger` of the cluster with this id, one tenant at a time.
pub fn print(ledger: &Ledger, cluster: &str, basis: Basis) -> Result<()> {
    for entry in ledger.sheets.iter().flat_map(|it| &it.entries) {
        ensure!(
            entry.currency.len() == 3,
            "FOCUS takes a currency of ISO 4217, such as EUR, and the prices of {} were in {}; use -o csv",
            ledger.month,
            entry.currency
        );
    }
    crate::output::print(&csv([COLUMNS.iter().map(|(title, _)| (*title).to_owned()).collect()])?)?;
    for sheet in &ledger.sheets {
        let mut rows = Vec::new();
        for entry in &sheet.entries {
            let sampled = ledger.sampled(entry);
            for (day, whole) in ledger.month.days().enumerate() {
                let Some(period) = whole.within(entry.period) else { continue };
                for (resource, account) in &entry.resources {
                    let hours = Measures::from_account(account, |it| it.on(day) / SECONDS_IN_HOUR);
                    let billed_hours = match basis {
                        Basis::Reserved => hours.reserved,
                        Basis::Requested => hours.requested,
                        Basis::Used => hours.used,
                    };
                    let charge = Charge {
                        cluster,
                        sheet,
                        entry,
                        resource,
                        account,
                        period,
                        hours,
                        billed_hours,
                        sampled: sampled.as_ref(),
                    };
                    if hours != Measures::default() {
                        rows.push(COLUMNS.iter().map(|(_, cell)| cell(&charge)).collect());
                    }
                }
            }
        }
        crate::output::print(&csv(rows)?)?;
    }
    Ok(())
}
