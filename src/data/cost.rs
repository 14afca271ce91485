//! `data "tenancy_cost"`.

use async_trait::async_trait;
use tenancy_cluster::{Cluster, inspect};
use tenancy_core::names::QualifiedName;
use tenancy_core::report::cost::{Cost, Grouping, Level};
use tenancy_core::schema::{Decoder, block};
use tenancy_core::words;
use tenancy_plugin::{Block, Number, Type, Value};

use super::Lookup;
use crate::diagnostics::CallError;
use crate::document::strings;
use crate::schema::{computed, set_of_strings};

block! {
    /// The arguments that say what gets an entry of its own.
    pub struct Query checked by Query::check {
        /// `tenant` (the default), `environment` or `namespace`.
        by: Option<Level>,
        /// In place of `by`, a label of namespaces.
        by_label: Option<QualifiedName>,
    }
}

impl Query {
    fn check(&self, decoder: &mut Decoder) {
        if self.by.is_some() && self.by_label.is_some() {
            decoder.error_at("by_label", "`by` is set too; keep one");
        }
    }
}

pub struct Costs;

#[async_trait]
impl Lookup for Costs {
    type Query = Query;

    fn computed() -> Block {
        let fields = [
            ("reserved", Type::Number),
            ("requested", Type::Number),
            ("uncapped", set_of_strings()),
            ("unmeasured", set_of_strings()),
        ];
        let cost = Type::Object(fields.map(|(name, ty)| (name.to_owned(), ty)).into());
        Block {
            description: "What tenants cost in a month, at the integration config's `prices`."
                .into(),
            attributes: vec![
                computed("currency", Type::String, "That of the prices."),
                computed(
                    "costs",
                    Type::Map(cost.clone().into()),
                    "By such as `payments` or `payments/prod`: the price of the quotas (`reserved`) \
                     and of what is asked for now (`requested`), and the resources that these leave \
                     out somewhere (`uncapped` and `unmeasured`).",
                ),
                computed("total", cost, "The same for all tenants."),
            ],
            blocks: Vec::new(),
        }
    }

    async fn read(cluster: &Cluster, query: Query, value: &mut Value) -> Result<(), CallError> {
        let by_level = Grouping::By(query.by.unwrap_or(Level::Tenant));
        let report =
            inspect::cost(&cluster.store, &query.by_label.map_or(by_level, Grouping::ByLabel))
                .await??;
        let entry = |(key, cost): (&Vec<String>, _)| {
            (words::join(key.iter().filter(|it| !it.is_empty()), "/"), value_of(cost))
        };
        value.set("costs", Value::Map(report.lines.iter().map(entry).collect()));
        value.set("total", value_of(&report.total));
        value.set("currency", Value::String(report.currency));
        Ok(())
    }
}

fn value_of(cost: &Cost) -> Value {
    let money = |amount: f64| Value::Number(Number::Decimal(format!("{amount:.2}")));
    let fields = [
        ("reserved", money(cost.reserved())),
        ("requested", money(cost.requested())),
        ("uncapped", strings(cost.resources(|it| it.is_uncapped))),
        ("unmeasured", strings(cost.resources(|it| it.is_unmeasured))),
    ];
    Value::Map(fields.map(|(name, value)| (name.to_owned(), value)).into())
}
