//! The ledger, the bill and `tenancy report`. `cargo xtask reports` runs the tests that need more programs.

mod browser;
mod fixture;
mod focus;
mod ledger;
mod page;
mod prometheus;
mod webdriver;

use acceptance::{Scene, on_one_cli};

fn the_bill_and_the_report(scene: &Scene) {
    let root = &fixture::platform(scene);
    ledger::no_sheet_is_no_bill(scene, root);
    fixture::store_last_month(scene);
    ledger::a_stored_month_is_billed(scene, root);
    ledger::a_plan_has_its_price(scene, root);
    fixture::add_trouble(scene, root);
    fixture::add_markup(scene);
    page::has_every_section(scene, root);
    page::a_tenant_gets_nothing_of_another(scene, root);
    page::what_cannot_be_read_is_shown_as_that(scene, root);
    ledger::leaders_keep_it_through_a_purge(scene, root);
    ledger::members_read_only_their_own(scene, root);
    page::drift_that_cannot_be_checked_is_not_called_drift(scene);
}

on_one_cli!(; alone: the_bill_and_the_report);
