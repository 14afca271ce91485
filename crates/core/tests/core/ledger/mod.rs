//! The ledger, and the bill that it gives.

mod limits;
mod world;

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tenancy_core::keys;
use tenancy_core::ledger::{Ledger, Second, Span, worth_showing};
use tenancy_core::object::Kind;
use tenancy_core::report::bill::{Bill, Line};
use tenancy_core::report::cost::{Grouping, Level, to_the_cent};

use self::world::{DAY, Exact, HOUR, World, december, run};

const BY_TENANT: Grouping = Grouping::By(Level::Tenant);

fn line<'a>(bill: &'a Bill, key: &str) -> &'a Line {
    bill.lines
        .iter()
        .find(|((own, _), _)| own.join("/") == key)
        .unwrap_or_else(|| panic!("no {key}"))
        .1
}

/// What is reserved and what is requested, to the cent.
fn money(line: &Line) -> [String; 2] {
    [line.money.reserved, line.money.requested].map(|it| format!("{:.2}", to_the_cent(it)))
}

fn gaps(line: &Line) -> Vec<(Second, Second)> {
    let start = december().span().start;
    line.missing.iter().map(|it| (it.start - start, it.end - start)).collect()
}

/// A leader that has written the first day of December, on which `team` had one namespace.
fn after_a_day() -> World {
    let mut world = World::at(0);
    world.create("dev", "team", json!({}));
    world.elect();
    world.wait(DAY);
    world.write();
    world
}

/// Asserts that every line of the bill is within a millionth of the exact figure.
#[track_caller]
fn assert_exact(world: &World, grouping: &Grouping) {
    let mut exact = BTreeMap::<_, [f64; 3]>::new();
    for Exact { name, namespace, money } in &world.exact {
        let key = grouping.key(|key| match key {
            keys::TENANT => Some(namespace.tenant),
            keys::NAMESPACE_NAME => Some(name),
            _ => namespace.labels[key].as_str(),
        });
        exact.entry(key).or_default().iter_mut().zip(money).for_each(|(sum, it)| *sum += it);
    }
    let bill = world.bill(grouping);
    assert!(bill.lines.keys().map(|(key, _)| key).eq(exact.keys()), "{:?}", bill.lines.keys());
    for (line, (key, exact)) in bill.lines.values().zip(exact) {
        let billed = [line.money.reserved, line.money.requested, line.money.saved];
        let is_close =
            billed.iter().zip(exact).all(|(billed, exact)| (billed - exact).abs() <= exact * 1e-6);
        assert!(is_close, "{key:?} is billed {billed:?}, and has cost {exact:?}");
    }
}

/// From the last day of November into January. Each thing happens at an odd second of its day.
fn a_month(seed: u64) -> World {
    let mut dice = StdRng::seed_from_u64(seed);
    let mut world = World::at(-DAY);
    let labels = |workspace, environment, centre| json!({ keys::WORKSPACE: workspace, keys::ENVIRONMENT: environment, "cost-centre": centre });
    world.create("pay-dev", "pay", labels("fintech", "dev", "1"));
    world.create("pay-prod", "pay", labels("fintech", "prod", "1"));
    world.create("recs-prod", "recs", labels("media", "prod", "2"));
    world.create("old-prod", "old", labels("media", "prod", "3"));
    world.elect();
    for (day, quarter) in (0..33).flat_map(|day| (0..4).map(move |it| (day, it))) {
        let mut left = 6 * HOUR;
        for _ in 0..3 {
            let names: Vec<_> = world.namespaces.keys().cloned().collect();
            let name = &names[dice.random_range(0..names.len())];
            world.edit(name, |it| {
                (it.cores, it.gib) = (dice.random_range(0..=8), dice.random_range(0..64));
            });
            // Some requests last only for seconds.
            let longest = [10, 2 * HOUR][dice.random_range(0..2)];
            let pause = dice.random_range(1..longest);
            world.wait(pause);
            left -= pause;
        }
        world.edit("pay-dev", |it| it.is_asleep = quarter == 3);
        match (day, quarter) {
            (5, 1) => world.edit("pay-prod", |it| it.cap = 20),
            (8, 1) => {
                world.write();
                world.leader = None;
                world.wait(3);
                left -= 3;
                world.elect();
            }
            (11, 2) => world.edit("pay-dev", |it| {
                (it.tenant, it.labels) = ("recs", labels("media", "dev", "2"));
            }),
            (14, 0) => ["pay-dev", "recs-prod"]
                .iter()
                .for_each(|name| world.edit(name, |it| it.tenant = "discovery")),
            (16, 1) => world.set_prices([31.5, 2.25], "EUR"),
            (18, 2) => {
                world.crash();
                world.elect();
            }
            (20, 3) => world.purge("old-prod"),
            (21, 0) => world.create("new-prod", "new", labels("fintech", "prod", "4")),
            (24, 1) => world.crash(),
            (26, 2) => world.elect(),
            _ => {}
        }
        world.wait(left);
        world.write();
    }
    world
}

#[test]
fn a_month_of_changes_bills_the_exact_figure_for_the_time_covered() {
    for seed in 0..3 {
        let world = a_month(seed);
        let groupings = Level::ALL.iter().copied().map(Grouping::By);
        for grouping in groupings.chain([Grouping::ByLabel("cost-centre".parse().unwrap())]) {
            assert_exact(&world, &grouping);
        }
        let bill = world.bill(&BY_TENANT);
        assert_eq!(bill.period, december().span());
        let missing: Second = bill.missing.iter().map(|it| it.end - it.start).sum();
        assert_eq!(missing, 31 * DAY - world.seconds);
        // Only the gaps within a tenant's life are its own.
        let gaps = ["pay", "recs", "discovery", "old", "new"].map(|it| gaps(line(&bill, it)).len());
        assert_eq!(gaps, [3, 1, 2, 2, 1]);
        let by_day: f64 = bill.days.values().flatten().map(|it| it.requested).sum();
        assert!((by_day - bill.totals.values().next().unwrap().money.requested).abs() < 1e-6);
    }
}

#[test]
fn a_whole_month_costs_the_monthly_price_and_a_new_tenant_its_share() {
    let mut world = after_a_day();
    world.wait(20 * DAY);
    world.create("new", "new", json!({}));
    world.wait(11 * DAY);
    world.write();
    let bill = world.bill(&BY_TENANT);
    assert_eq!(money(line(&bill, "team")), ["160.00", "52.00"]);
    assert_eq!(money(line(&bill, "new")), ["51.61", "16.77"]);
    assert_eq!(bill.caveats(), [""; 0]);
    assert!(line(&bill, "new").uncapped.iter().map(ToString::to_string).eq(["memory"]));
}

#[test]
fn a_second_write_or_a_second_leader_adds_no_second_twice() {
    let mut world = after_a_day();
    world.wait(HOUR);
    // The old leader has not noticed that another leads.
    let mut old = world.leader.take().unwrap();
    world.elect();
    world.wait(HOUR);
    run(&mut old, world.now - HOUR, world.now);
    let stale = old.unwritten(world.now);
    world.post(&stale);
    world.wait(HOUR);
    world.write();
    world.post(&stale);
    assert_exact(&world, &BY_TENANT);
    assert_eq!(gaps(line(&world.bill(&BY_TENANT), "team")), []);
}

#[test]
fn a_leader_that_stalls_bills_and_counts_none_of_that_time() {
    let mut world = after_a_day();
    let stalled = world.leader.take();
    world.wait(30);
    world.leader = stalled;
    let counters = world.leader.as_mut().unwrap().counters(world.now);
    assert_eq!(counters.seconds.to_string(), DAY.to_string());
    world.wait(HOUR);
    world.write();
    assert_exact(&world, &BY_TENANT);
    assert_eq!(gaps(line(&world.bill(&BY_TENANT), "team")), [(DAY, DAY + 30)]);
}

#[test]
fn a_clock_that_is_set_back_counts_nothing_again() {
    let mut world = after_a_day();
    let before = money(line(&world.bill(&BY_TENANT), "team"));
    world.now -= HOUR;
    world.edit("dev", |it| it.cores = 8);
    world.now += HOUR;
    world.write();
    assert_eq!(money(line(&world.bill(&BY_TENANT), "team")), before);
}

#[test]
fn time_without_a_watch_is_missing_and_so_is_a_backlog_that_is_too_old() {
    let mut world = after_a_day();
    let (leader, start) = (world.leader.as_mut().unwrap(), world.now);
    leader.lose(&Kind::POD, start);
    leader.catch_up(&Kind::POD, start + 100);
    world.wait(HOUR);
    world.write();
    world.wait(2 * HOUR);
    world.unwritten();
    world.leader.as_mut().unwrap().trim_backlog();
    world.write();
    let expected = [(DAY, DAY + 100), (DAY + HOUR, DAY + 2 * HOUR + 1800)];
    assert_eq!(gaps(line(&world.bill(&BY_TENANT), "team")), expected);
}

#[test]
fn what_happens_in_an_outage_is_missing_for_just_the_tenants_that_it_may_concern() {
    let mut world = after_a_day();
    world.create("old", "old", json!({}));
    world.wait(DAY);
    world.write();
    world.crash();
    world.wait(DAY);
    world.create("new", "new", json!({}));
    world.purge("old");
    world.wait(DAY);
    world.elect();
    world.wait(DAY);
    world.write();
    // The name of the purged tenant is used again.
    world.wait(DAY);
    world.create("old", "old", json!({}));
    world.wait(DAY);
    world.write();
    let bill = world.bill(&BY_TENANT);
    assert_eq!(gaps(line(&bill, "team")), [(2 * DAY, 4 * DAY)]);
    assert_eq!(gaps(line(&bill, "old")), [(2 * DAY, 4 * DAY)]);
    assert_eq!(gaps(line(&bill, "new")), [(3 * DAY, 4 * DAY)]);
    assert_eq!(bill.coverage(&bill.missing).to_string(), "71.42");
    assert_eq!(
        bill.caveats(),
        [
            "the ledger of 2026-12 lacks 2 days from 2026-12-03T00:00:00Z to 2026-12-05T00:00:00Z, and the bill leaves that out"
        ]
    );
    assert_exact(&world, &BY_TENANT);
}

#[test]
fn a_renamed_tenant_lacks_none_of_the_time_that_its_old_name_has() {
    // In the very second of a write, and then while nobody leads.
    let mut world = after_a_day();
    world.edit("dev", |it| it.tenant = "second");
    world.wait(DAY);
    world.write();
    assert!(world.bill(&BY_TENANT).missing.is_empty());
    world.crash();
    world.wait(HOUR);
    world.edit("dev", |it| it.tenant = "third");
    world.elect();
    world.wait(DAY);
    world.write();
    assert_eq!(gaps(line(&world.bill(&BY_TENANT), "third")), [(2 * DAY, 2 * DAY + HOUR)]);
    assert_exact(&world, &BY_TENANT);
}

#[test]
fn the_time_since_the_last_write_is_missing_once_the_next_is_overdue() {
    let mut world = after_a_day();
    world.wait(299);
    assert!(world.bill(&BY_TENANT).missing.is_empty());
    world.wait(HOUR);
    assert_eq!(gaps(line(&world.bill(&BY_TENANT), "team")), [(DAY, DAY + HOUR + 299)]);
}

#[test]
fn two_currencies_are_never_added_up() {
    let mut world = after_a_day();
    world.set_prices([31.0, 0.0], "USD");
    world.wait(DAY);
    world.write();
    let totals = world.bill(&BY_TENANT).totals;
    let totals: Vec<_> =
        totals.iter().map(|(currency, it)| (currency.as_str(), money(it)[0].clone())).collect();
    assert_eq!(totals, [("EUR", "5.16".to_owned()), ("USD", "8.00".to_owned())]);
}

#[test]
fn the_counters_have_what_the_ledger_gets() {
    let mut world = after_a_day();
    world.edit("dev", |it| it.is_asleep = true);
    world.wait(3 * DAY);
    let counters = world.leader.as_mut().unwrap().counters(world.now);
    world.write();
    let (counted, billed) =
        (counters.billed.values().next().unwrap(), line(&world.bill(&BY_TENANT), "team").money);
    let pairs = [
        (counted.reserved, billed.reserved),
        (counted.requested, billed.requested),
        (counted.saved, billed.saved),
    ];
    assert!(
        pairs.iter().all(|(left, right)| *left > 1.0 && (left - right).abs() < 1e-9),
        "{pairs:?}"
    );
    assert_eq!(counters.seconds.to_string(), Span { start: 0, end: 4 * DAY }.seconds().to_string());
}

#[test]
fn an_earlier_tenant_of_the_same_name_can_be_taken_out_and_leaves_a_gap() {
    let mut world = after_a_day();
    world.purge("dev");
    world.wait(DAY);
    let created = world.now;
    world.create("new", "team", json!({}));
    world.wait(DAY);
    world.write();
    let mut ledger = world.ledger();
    ledger.sheets[0].forget_before(created);
    let bill = Bill::new(&ledger, &Grouping::NamespaceAlone, world.now);
    assert!(bill.lines.keys().map(|(key, _)| key.concat()).eq(["new"]));
    assert_eq!(gaps(line(&bill, "new")), [(0, 2 * DAY)]);
}

#[test]
fn an_empty_month_is_shown_if_the_ledger_is_kept_and_the_tenants_are_older() {
    let november = Ledger::new(december().previous(), []);
    let ledgers = [november, after_a_day().ledger()];
    let start = december().span().start;
    let shown = |ledgers, since| worth_showing(ledgers, since).count();
    assert_eq!(
        [shown(&ledgers, start - 1), shown(&ledgers, start), shown(&ledgers[..1], start - 1)],
        [2, 1, 0]
    );
}
