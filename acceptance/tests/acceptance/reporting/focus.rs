//! `-o focus`, held to the validator of the format's makers.

use std::path::Path;
use std::process::Command;

use acceptance::{Program, Scene, User};
use serde_json::json;
use tenancy_core::ledger::Span;
use tenancy_core::words;
use xtask::programs::pypi;
use xtask::workspace;

use super::fixture::{self, HOUR};
use crate::fixtures::json_of;

#[test]
#[ignore = "needs the validator from PyPI; `cargo xtask reports` runs it"]
fn the_validator_accepts_a_month_whose_sum_is_the_bill() {
    let scene = &Scene::alone(Program::Tofu);
    let root = &scene.root();
    fixture::store_last_month(scene);
    // Namespaces that were merged have no name.
    let start = fixture::this_month().previous().span().start + HOUR;
    let covered = [Span { start, end: start + HOUR }];
    let mut merged = fixture::entry("", &json!({}), &covered, |_| [1.0, 0.001, 0.0]);
    merged.as_object_mut().unwrap().remove("namespace");
    fixture::store_sheet(scene, "previews", &covered, &[merged]);
    let total = json_of(scene, root, "cost --month last")["totals"][0].take();
    for basis in ["reserved", "requested"] {
        let csv = scene
            .tenancy(root, User::Planner, &format!("cost --month last -o focus --basis {basis}"))
            .exits(0)
            .stdout
            .clone();
        let billed: f64 = csv
            .lines()
            .skip(1)
            .map(|it| it.split(',').next().unwrap().parse::<f64>().unwrap())
            .sum();
        assert!((billed - total[basis].as_f64().unwrap()).abs() < 0.006, "{billed} is not {total}");
        let report = validate(&root.file("focus.csv", &csv));
        let failed: Vec<_> =
            report.lines().filter_map(|it| it.split_once(": FAIL")?.0.rsplit(' ').next()).collect();
        // InvoiceId-C-003 wants either of two rules, and the validator lists the other as failed: there is no invoice.
        assert_eq!(failed, ["InvoiceId-C-005-C"], "{report}");
        assert!(
            report.contains("InvoiceId-C-003-C: PASS") && report.contains("Tags-C-001-M: PASS"),
            "{report}"
        );
        println!("{}", report.lines().find(|it| it.starts_with("Total")).unwrap());
    }
}

/// The validator's report on `file`, with the rules for each optional column that is in use.
fn validate(file: &Path) -> String {
    let supported = "ACCOUNT_NAMING BILLING_BASED_ON_PROVISIONED_RESOURCES PUBLIC_PRICE_LIST RESOURCE_TYPE_ASSIGNMENT \
                     SUB_ACCOUNT TAGGING UNIT_PRICING USAGE_MEASUREMENT";
    let criteria = words::join(supported.split(' ').map(|it| format!("{it}_SUPPORTED")), ",");
    let program = pypi::focus_validator().unwrap();
    let mut validator = Command::new(&program);
    // It looks for its list of currencies below the current folder.
    validator.current_dir(program.ancestors().nth(2).unwrap().join("lib/python3.12/site-packages"));
    validator.args([
        "--validate-version",
        "1.2",
        "--block-download",
        "--applicability-criteria",
        &criteria,
    ]);
    workspace::capture(validator.arg("--data-file").arg(file)).unwrap()
}
