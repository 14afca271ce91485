//! A cluster whose leaders keep the ledger, beside a reckoning of its own that knows every second.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tenancy_core::ledger::{Ledger, Month, Second, rfc3339, sheet_id};
use tenancy_core::metering::{Batch, Bookkeeper, MAX_SILENCE};
use tenancy_core::model::Prices;
use tenancy_core::names::TenantName;
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::report::bill::Bill;
use tenancy_core::report::cost::Grouping;
use tenancy_core::schema::Decoder;
use tenancy_core::{hibernation, keys};

use crate::cost::quota;

pub const HOUR: Second = 3600;
pub const DAY: Second = 24 * HOUR;

pub fn december() -> Month {
    "2026-12".parse().unwrap()
}

/// A namespace with a quota on CPU, and none on memory.
#[derive(Clone, Debug)]
pub struct Namespace {
    pub tenant: &'static str,
    pub labels: Value,
    pub created: Second,
    pub cap: u32,
    /// What its one pod requests, in cores and in GiB.
    pub cores: u32,
    pub gib: u32,
    pub is_asleep: bool,
}

/// The exact cost of one namespace for some time in which nothing changed.
#[derive(Clone, Debug)]
pub struct Exact {
    pub name: String,
    pub namespace: Namespace,
    /// Reserved, requested and saved.
    pub money: [f64; 3],
}

pub struct World {
    pub now: Second,
    pub namespaces: BTreeMap<String, Namespace>,
    /// The monthly price of a core, and that of a GiB.
    prices: [f64; 2],
    currency: &'static str,
    pub leader: Option<Bookkeeper>,
    pub sheets: BTreeMap<ObjectId, Object>,
    /// What has happened under a leader in December, and the seconds of that.
    pub exact: Vec<Exact>,
    pub seconds: Second,
    /// How much of both was written.
    written: (usize, Second),
}

impl World {
    /// At so many seconds after the start of December, with no leader yet.
    pub fn at(offset: Second) -> Self {
        Self {
            now: december().span().start + offset,
            namespaces: BTreeMap::new(),
            prices: [20.0, 3.0],
            currency: "EUR",
            leader: None,
            sheets: BTreeMap::new(),
            exact: Vec::new(),
            seconds: 0,
            written: (0, 0),
        }
    }

    pub fn wait(&mut self, seconds: Second) {
        let month = december().span();
        let passed = (self.now + seconds).min(month.end) - self.now.max(month.start);
        if let Some(leader) = &mut self.leader {
            run(leader, self.now, self.now + seconds);
        }
        self.now += seconds;
        if self.leader.is_none() || passed <= 0 {
            return;
        }
        self.seconds += passed;
        let share = f64::from(u32::try_from(passed).unwrap()) / (31.0 * 86_400.0);
        let [core, gib] = self.prices.map(|it| it * share);
        for (name, it) in &self.namespaces {
            let saved = if it.is_asleep { it.cap - it.cores } else { 0 };
            let requested = f64::from(it.cores) * core + f64::from(it.gib) * gib;
            let money = [f64::from(it.cap - saved) * core, requested, f64::from(saved) * core];
            self.exact.push(Exact { name: name.clone(), namespace: it.clone(), money });
        }
    }

    pub fn create(&mut self, name: &str, tenant: &'static str, labels: Value) {
        let new = Namespace {
            tenant,
            labels,
            created: self.now,
            cap: 8,
            cores: 2,
            gib: 4,
            is_asleep: false,
        };
        self.namespaces.insert(name.to_owned(), new);
        self.tell(name);
    }

    pub fn edit(&mut self, name: &str, change: impl FnOnce(&mut Namespace)) {
        change(self.namespaces.get_mut(name).unwrap());
        self.tell(name);
    }

    pub fn purge(&mut self, name: &str) {
        self.namespaces.remove(name);
        self.tell(name);
    }

    pub fn set_prices(&mut self, prices: [f64; 2], currency: &'static str) {
        (self.prices, self.currency) = (prices, currency);
        let prices = self.prices();
        if let Some(leader) = &mut self.leader {
            assert!(!leader.set_prices(Some(prices), self.now), "the watches go on");
        }
    }

    fn prices(&self) -> Prices {
        let [cpu, memory] = self.prices.map(|it| it.to_string());
        Decoder::read(
            &json!({ "currency": self.currency, "monthly": { "cpu": cpu, "memory": memory } }),
        )
        .unwrap()
    }

    /// Sends the leader the events of one namespace.
    fn tell(&mut self, name: &str) {
        let Some(leader) = &mut self.leader else { return };
        let ids = [
            Kind::NAMESPACE.named(name),
            Kind::RESOURCE_QUOTA.within(name, "tenancy"),
            Kind::POD.within(name, "web"),
            hibernation::quota_id(name),
        ];
        let objects = self.namespaces.get(name).map(|it| objects(name, it)).unwrap_or_default();
        for id in &ids {
            leader.set(id, objects.iter().find(|it| it.id == *id), self.now);
        }
    }

    /// Starts a new process, which leads.
    pub fn elect(&mut self) {
        let mut leader = Bookkeeper::default();
        leader.set_prices(Some(self.prices()), self.now);
        for query in leader.queries() {
            leader.lose(&query.kind, self.now);
            let all = self.namespaces.iter().flat_map(|(name, it)| objects(name, it));
            for object in all.filter(|it| query.matches(it)) {
                leader.set(&object.id, Some(&object), self.now);
            }
            leader.catch_up(&query.kind, self.now);
        }
        self.leader = Some(leader);
    }

    /// Kills the leader, which loses what it has not written.
    pub fn crash(&mut self) {
        self.leader = None;
        self.exact.truncate(self.written.0);
        self.seconds = self.written.1;
    }

    pub fn unwritten(&mut self) -> Batch {
        self.leader.as_mut().unwrap().unwritten(self.now)
    }

    pub fn write(&mut self) {
        if self.leader.is_some() {
            let batch = self.unwritten();
            self.post(&batch);
            self.leader.as_mut().unwrap().settle(&batch);
            self.written = (self.exact.len(), self.seconds);
        }
    }

    pub fn post(&mut self, batch: &Batch) {
        let with_sheets =
            self.sheets.values().map(|it| it.label(keys::TENANT).unwrap().parse().unwrap());
        let tenants: BTreeSet<TenantName> = batch.tenants().cloned().chain(with_sheets).collect();
        for month in batch.months() {
            let ends = Ledger::new(month, self.sheets.values().cloned()).billed_until();
            for tenant in &tenants {
                let id = sheet_id(tenant, month);
                let sheet = batch
                    .post(tenant, month, self.sheets.get(&id), |it| ends.get(it).copied())
                    .unwrap();
                self.sheets.extend(sheet.map(|it| (id, it)));
            }
        }
    }

    pub fn ledger(&self) -> Ledger {
        Ledger::new(december(), self.sheets.values().cloned())
    }

    pub fn bill(&self, grouping: &Grouping) -> Bill {
        Bill::new(&self.ledger(), grouping, self.now)
    }
}

/// Lets `leader` run from `start` to `end`.
pub fn run(leader: &mut Bookkeeper, mut start: Second, end: Second) {
    while start < end {
        start = end.min(start + MAX_SILENCE);
        leader.advance(start);
    }
}

fn objects(name: &str, it: &Namespace) -> Vec<Object> {
    let metadata = json!({ "creationTimestamp": rfc3339(it.created), "labels": it.labels });
    let requests = json!({ "cpu": it.cores.to_string(), "memory": format!("{}Gi", it.gib) });
    let pod = json!({ "spec": { "containers": [{ "name": "web", "resources": { "requests": requests } }] } });
    let hard = json!({ "hard": { "requests.cpu": it.cap.to_string() } });
    let mut objects = vec![
        Object::new(Kind::NAMESPACE.named(name), json!({ "metadata": metadata })),
        quota(name, &hard, &json!({ "requests.cpu": it.cores.to_string() })),
        Object::new(Kind::POD.within(name, "web"), pod),
    ];
    if it.is_asleep {
        objects[0] = objects[0].clone().with_label(keys::ASLEEP, "true");
        objects.push(hibernation::quota(it.tenant, name));
    }
    objects.into_iter().map(|object| object.with_label(keys::TENANT, it.tenant)).collect()
}
