//! What a member's namespaces and tenants have cost, in the last month and so far in this one.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde_json::{Value, json};
use tenancy_cluster::client::Client;
use tenancy_cluster::membership::Membership;
use tenancy_cluster::store::ledger;
use tenancy_core::ledger::{Month, worth_showing};
use tenancy_core::model::Currency;
use tenancy_core::report::bill::{Bill, Line};
use tenancy_core::report::cost::{Grouping, to_the_cent};
use tenancy_core::time::Timestamp;

use crate::cost::month::line_json;
use crate::cost::this_month;
use crate::output::table;

/// The bills of the caller's tenants, by namespace, each after the name of its tenant.
pub struct OwnCosts<'a> {
    bills: Vec<(&'a str, Bill)>,
    memberships: &'a [Membership],
}

/// One namespace in one month, or without one, all that the tenant has had.
struct Row<'a> {
    tenant: &'a str,
    namespace: Option<&'a str>,
    bill: &'a Bill,
    currency: &'a Currency,
    line: &'a Line,
}

impl<'a> OwnCosts<'a> {
    /// It warns of what cannot be read, so that the rest of `tenancy mine` still shows.
    pub async fn read(client: &Client, memberships: &'a [Membership]) -> Self {
        let tenants: BTreeMap<_, _> =
            memberships.iter().map(|it| (&it.tenant, &it.previous_names)).collect();
        let now = Timestamp::now();
        let mut bills = Vec::new();
        for (tenant, previous_names) in tenants {
            let names = [std::slice::from_ref(tenant), previous_names].concat();
            let warn = |month: Month, cause: &dyn Display| {
                eprintln!(
                    "warning: the cost of tenant {tenant} in {month} could not be read: {cause}"
                );
            };
            let mut ledgers = Vec::new();
            for month in [this_month().previous(), this_month()] {
                match ledger::read_of(client, &names, month).await {
                    Ok(ledger) => ledgers.push(ledger),
                    Err(error) if error.is_forbidden() => {
                        warn(month, &"you may read it after the tenant's next apply");
                    }
                    Err(error) => warn(month, &error),
                }
            }
            let own = memberships.iter().filter(|it| it.tenant == *tenant);
            let since = own.filter_map(|it| it.namespace.created()).min().unwrap_or(now);
            for ledger in worth_showing(&ledgers, since.as_second()) {
                let bill = Bill::new(ledger, &Grouping::NamespaceAlone, now.as_second());
                for cause in &ledger.unreadable {
                    warn(ledger.month, cause);
                }
                if ledger.is_empty() && !bill.missing.is_empty() {
                    warn(ledger.month, &"the ledger has nothing of that month");
                }
                bills.push((tenant.as_str(), bill));
            }
        }
        Self { bills, memberships }
    }

    fn rows(&self) -> Vec<Row<'_>> {
        let mut rows = Vec::new();
        for (tenant, bill) in &self.bills {
            let is_own =
                |name: &str| self.memberships.iter().any(|it| it.namespace.id.name == name);
            let own = bill.lines.iter().filter(|((key, _), _)| is_own(&key[0]));
            let own = own.map(|((key, currency), line)| (Some(key[0].as_str()), currency, line));
            let totals = bill.totals.iter().map(|(currency, line)| (None, currency, line));
            rows.extend(own.chain(totals).map(|(namespace, currency, line)| Row {
                tenant,
                namespace,
                bill,
                currency,
                line,
            }));
        }
        rows
    }

    pub fn text(&self) -> String {
        let cells = |Row { tenant, namespace, bill, currency, line }: Row<'_>| {
            let money = |amount| format!("{:.2}", to_the_cent(amount));
            [
                bill.month.to_string(),
                tenant.to_owned(),
                namespace.unwrap_or("<all>").to_owned(),
                money(line.money.reserved),
                money(line.money.requested),
                money(line.money.saved),
                currency.to_string(),
                format!("{}%", bill.coverage(&line.missing)),
            ]
        };
        let rows = self.rows();
        if rows.is_empty() {
            return String::new();
        }
        let titles = [
            "MONTH",
            "TENANT",
            "NAMESPACE",
            "RESERVED",
            "REQUESTED",
            "SAVED",
            "CURRENCY",
            "COVERAGE",
        ];
        format!("\n{}", table(titles, rows.into_iter().map(cells)))
    }

    pub fn json(&self) -> Value {
        let fields = |Row { tenant, namespace, bill, currency, line }: Row<'_>| {
            let mut fields = line_json(bill, currency, line);
            fields["month"] = json!(bill.month);
            fields["tenant"] = json!(tenant);
            fields["namespace"] = json!(namespace);
            fields
        };
        self.rows().into_iter().map(fields).collect()
    }
}
