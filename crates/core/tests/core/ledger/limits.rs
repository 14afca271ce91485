//! The size of a sheet, its format and its retention.

use std::collections::BTreeSet;

use serde_json::json;
use tenancy_core::keys;
use tenancy_core::ledger::{Days, MAX_SHEET_BYTES, Month, sheet_id, sheet_names};
use tenancy_core::report::cost::{Grouping, Level};

use super::world::{DAY, december};
use super::{BY_TENANT, after_a_day, assert_exact, line};
use crate::simulation::assert_contains;

#[test]
fn thousands_of_previews_are_merged_and_still_billed() {
    let mut world = after_a_day();
    let long = "x".repeat(60);
    for number in 0..1200 {
        let name = format!("pr-{number}");
        let mut labels = json!({ keys::ENVIRONMENT: "preview", "cost-centre": "7", "pr": name });
        (0..5).for_each(|it| labels[format!("note-{it}")] = json!(long));
        world.create(&name, "team", labels);
        world.wait(60 + number);
        world.purge(&name);
        if number % 400 == 399 {
            world.write();
        }
    }
    let stored = world.sheets.values().next().unwrap();
    assert!(stored["spec"].to_string().len() <= MAX_SHEET_BYTES);
    for grouping in
        [Grouping::By(Level::Environment), Grouping::ByLabel("cost-centre".parse().unwrap())]
    {
        assert_exact(&world, &grouping);
    }
    let bill = world.bill(&Grouping::By(Level::Namespace));
    let has = |name: &str| bill.lines.keys().any(|(key, _)| key[1] == name);
    assert_eq!(["dev", "pr-1199", "", "pr-0"].map(has), [true, true, true, false]);
}

#[test]
fn a_sheet_that_cannot_be_read_is_neither_overwritten_nor_taken_for_zero() {
    let damages = [
        ("format", json!(2), "has format 2, and this release knows 1; upgrade tenancy"),
        ("entries", json!(7), "cannot be read (invalid type"),
        ("covered", json!(["yesterday"]), "\"yesterday\" is not a start and an end"),
        ("tenant", json!("other"), "its name or its label is not that of its tenant and month"),
    ];
    for (field, value, cause) in damages {
        let mut world = after_a_day();
        world.create("fine", "fine", json!({}));
        world.wait(DAY);
        world.write();
        let id = sheet_id("team", december());
        world.sheets.get_mut(&id).unwrap().set(&["spec", field], value);
        let bill = world.bill(&BY_TENANT);
        assert_contains(&bill.caveats().concat(), cause);
        let coverages =
            [&bill.missing, &line(&bill, "fine").missing].map(|it| bill.coverage(it).to_string());
        assert_eq!(coverages, ["0", "100"]);
        world.wait(DAY);
        let posted = world.unwritten().post(
            &"team".parse().unwrap(),
            december(),
            world.sheets.get(&id),
            |_| None,
        );
        assert_contains(&posted.unwrap_err().to_string(), cause);
    }
}

#[test]
fn the_months_that_are_kept_have_a_name_each_and_members_may_read_those() {
    let months = std::iter::successors(Some(december()), |it| Some(it.previous()));
    let kept: Vec<_> = months.take_while(|it| !it.is_dropped_by(december())).collect();
    assert_eq!(kept.last().unwrap().to_string(), "2025-12");
    let names: BTreeSet<_> = kept.iter().map(|it| sheet_id("team", *it).name).collect();
    assert_eq!((names.len(), names), (13, sheet_names("team").collect()));
}

#[test]
fn months_and_days_read_as_they_print() {
    for (text, days) in [("2028-02", 29), ("2027-2", 28), (" 2026-12 ", 31)] {
        assert_eq!(text.parse::<Month>().unwrap().days().count(), days);
    }
    for text in ["12-2026", "2026-13", "2026/12", "2026-12-01", "26-12", "December", "99999-01"] {
        assert_contains(&text.parse::<Month>().unwrap_err().to_string(), "write the year first");
    }
    let text = "0*19 43200.5 86400*11";
    assert_eq!(text.parse::<Days>().unwrap().to_string(), text);
    for text in ["1*32", "1*31 1", "-1", "NaN", "inf", "1*18446744073709551615", "a"] {
        assert_contains(&text.parse::<Days>().unwrap_err().to_string(), "is not an amount");
    }
}
