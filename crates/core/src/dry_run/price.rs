//! How a plan changes the monthly price of the tenants' quotas.

use std::collections::BTreeSet;

use crate::diff::Writes;
use crate::error::Result;
use crate::model::Prices;
use crate::report::cost::{Cost, Grouping, Level, Report, to_the_cent};
use crate::report::meter::Meter;
use crate::source::Source;

#[derive(Clone, Debug)]
pub struct PriceChange {
    /// The tenants whose price changes, or that lose a cap.
    pub tenants: Vec<(String, Repricing)>,
    /// For all tenants of the cluster.
    pub total: Repricing,
    /// Whether it leaves out tenants that are refused, or not known until apply.
    pub is_partial: bool,
}

#[derive(Clone, Debug)]
pub struct Repricing {
    pub before: Money,
    pub after: Money,
    /// The priced resources that had a cap in every namespace, and then lack one. The price leaves them out.
    pub uncapped: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Money {
    pub amount: f64,
    pub currency: String,
}

impl Repricing {
    /// How much more it costs, unless the currency changes.
    pub fn difference(&self) -> Option<f64> {
        (self.before.currency == self.after.currency)
            .then(|| to_the_cent(self.after.amount - self.before.amount))
    }
}

impl PriceChange {
    /// From `cluster` at the `old` prices to what the `writes` leave of it at the `new` ones.
    pub(super) async fn between(
        cluster: &dyn Source,
        writes: &Writes,
        old: Prices,
        new: Prices,
        is_partial: bool,
    ) -> Result<Self> {
        let newly_priced: Vec<_> = new
            .monthly
            .keys()
            .filter(|it| !old.monthly.contains_key(*it))
            .map(ToString::to_string)
            .collect();
        let (mut before, mut after) = (Meter::new(old), Meter::new(new));
        for query in Meter::queries() {
            let live = cluster.list(&query).await?;
            for object in &live {
                before.set(object);
            }
            for object in writes.applied_to_list(live, |it| query.matches(it)) {
                after.set(&object);
            }
        }
        let [before, after] = [before, after].map(|it| it.report(&Grouping::By(Level::Tenant)));
        let none = Cost::default();
        let mut tenants = Vec::new();
        for key in before.lines.keys().chain(after.lines.keys()).collect::<BTreeSet<_>>() {
            let [old, new] = [&before, &after].map(|it| (it, it.lines.get(key).unwrap_or(&none)));
            let mut repricing = repricing(old, new);
            repricing.uncapped.retain(|it| !newly_priced.contains(it));
            if repricing.before != repricing.after || !repricing.uncapped.is_empty() {
                tenants.push((key.concat(), repricing));
            }
        }
        let total = repricing((&before, &before.total), (&after, &after.total));
        Ok(Self { tenants, total: Repricing { uncapped: Vec::new(), ..total }, is_partial })
    }
}

fn repricing(before: (&Report, &Cost), after: (&Report, &Cost)) -> Repricing {
    let money = |(report, cost): (&Report, &Cost)| Money {
        amount: cost.reserved(),
        currency: report.currency.clone(),
    };
    let [old, new] = [before.1, after.1].map(|it| it.resources(|it| it.is_uncapped));
    Repricing {
        before: money(before),
        after: money(after),
        uncapped: new.into_iter().filter(|it| !old.contains(it)).map(String::from).collect(),
    }
}
