//! The ledger on a real API server, with only the rights that `tenancy rbac` gives reconcile.

use acceptance::{Root, Scene, User, eventually};
use serde_json::{Value, json};
use tenancy_core::ledger::{Days, Span, sheet_id};

use super::fixture::{DAY, is_a_sheet_due, store_sheet, this_month, until};
use crate::fixtures::json_of;
use crate::network::items;
use crate::platform::watcher::{self, Watcher};

pub fn no_sheet_is_no_bill(scene: &Scene, root: &Root<'_>) {
    for (arguments, reason) in [
        ("--month last", "the ledger has nothing for 20"),
        ("--month 2999-01", "2999-01 has not begun"),
        ("--month 12/2026", "write the year first"),
        ("-o focus", "add such as --month last"),
        ("--month last -o focus --by workspace", "leave out --by"),
        ("--month last --basis reserved", "--basis is for -o focus"),
        ("--month last -o focus --basis used", "--prometheus <URL>"),
        ("--month last --prometheus http://me:canary@prometheus.invalid", "use https://"),
        ("--context a --context b", "only `tenancy report` takes several"),
    ] {
        scene
            .tenancy(root, User::Planner, &format!("cost {arguments}"))
            .exits(2)
            .says(reason)
            .never_says("canary");
    }
}

pub fn a_stored_month_is_billed(scene: &Scene, root: &Root<'_>) {
    // A large quota costs 16 × 20 + 64 × 3 = 512 a month.
    let hours = this_month().previous().span().seconds() / 3600.0;
    let (cost, coverage) =
        (512.0 * (hours - 15.0) / hours, (10_000.0 * (hours - 15.0) / hours).floor() / 100.0);
    let csv = scene.tenancy(root, User::Planner, "cost --month last --by namespace -o csv");
    csv.exits(0)
        .says("tenant,namespace,reserved,requested,saved,currency,coverage,uncapped")
        .says(&format!("payments,payments-prod,{cost:.2},"))
        .says(&format!(",0.00,EUR,{coverage}%,"))
        .says("lacks 15h from");
    let bill = json_of(scene, root, "cost --month last --by workspace");
    let fintech = items(&bill["costs"]).find(|it| it["workspace"] == "fintech").unwrap();
    let whole = fintech["reserved"].as_f64().unwrap() + fintech["saved"].as_f64().unwrap();
    assert!((whole - 2.5 * cost).abs() < 0.02, "{fintech}");
    scene
        .tenancy(root, User::Applier, "uninstall")
        .exits(2)
        .says("Tenant/payments is still there")
        .says("save the bills that you need");
}

pub fn a_plan_has_its_price(scene: &Scene, root: &Root<'_>) {
    root.edit("large = 16", "large = 20").run("plan -out plan.bin").exits(0);
    root.file("plan.json", &root.run("show -json plan.bin").exits(0).stdout);
    root.edit("large = 20", "large = 16");
    for format in ["text", "markdown"] {
        let diff =
            scene.tenancy(root, User::Planner, &format!("diff --plan plan.json -o {format}"));
        diff.exits(0)
            .says("~ payments: 1024.00 -> 1280.00 EUR (+256.00)")
            .says("Monthly price of all quotas: 1792.00 -> 2048.00 EUR (+256.00).");
    }
    assert_eq!(
        json_of(scene, root, "diff --plan plan.json")["price"]["total"]["difference"],
        256.0
    );
}

/// The seconds that the sheet of `tenant` covers from its first entry on, and its core-seconds of quota.
fn metered(scene: &Scene, tenant: &str) -> (f64, f64) {
    let sheet = scene.kube.get(&sheet_id(tenant, this_month()).to_string())["spec"].take();
    let span = |it: &Value| it.as_str().unwrap().parse::<Span>().unwrap();
    let start = items(&sheet["entries"]).map(|it| span(&it["period"]).start).min().unwrap();
    let covered =
        items(&sheet["covered"]).filter_map(|it| span(it).within(Span { start, end: i64::MAX }));
    let reserved =
        items(&sheet["entries"]).map(|it| it["resources"]["cpu"]["reserved"].as_str().unwrap());
    let reserved = reserved.map(|it| it.parse::<Days>().unwrap().total());
    (covered.map(Span::seconds).sum(), reserved.sum())
}

pub fn leaders_keep_it_through_a_purge(scene: &Scene, root: &Root<'_>) {
    // This month's sheet needs the name of one that is too old to keep.
    let too_old = (0..13).fold(this_month(), |month, _| month.previous()).span().start;
    store_sheet(scene, "payments", &[Span { start: too_old, end: too_old + DAY }], &[]);
    watcher::deploy(scene, root);
    let start = |flags| Watcher::start_with(scene, root, &format!("reconcile.kubeconfig {flags}"));
    let mut first = start("--resync 1s");
    until(scene, root, "cost --month this", |it| items(&it["costs"]).count() == 4);
    let mut second = start("--resync 1s --anonymous-metrics");
    let counter =
        r#"tenancy_billed_reserved_total{tenant="payments",environment="",currency="EUR"} 0.00"#;
    let metrics = first.get("/metrics", Some(&first.only_scraper(scene, root, "payments-prod")));
    assert!(
        metrics.contains(counter) && metrics.contains(r#"tenancy_failures_total{task="cost"} 0"#),
        "{metrics}"
    );
    let metrics = second.get("/metrics", None);
    assert!(
        metrics.starts_with("HTTP/1.1 200") && !metrics.contains("tenancy_billed_reserved_total{"),
        "{metrics}"
    );
    // An apply that takes access away and then fails changes nothing in the bill.
    let edits = [
        (r#"tenancy_quota.size["large"].name"#, r#""missing""#),
        ("payments-team", "payments-crew"),
    ];
    for (old, new) in edits {
        root.edit(old, new);
    }
    root.try_apply().fails_with(&["Quota/missing"]);
    for (old, new) in edits {
        root.edit(new, old);
    }
    first.terminate();
    let (before, _) = metered(scene, "payments");
    root.edit(r#", analytics = "Nightly reports""#, "")
        .edit("cpu = 20", "cpu = 40")
        .try_apply()
        .exits(0);
    eventually("the second leader had written", || metered(scene, "payments").0 > before + 1.0);
    second.terminate();

    // Two namespaces of 16 cores, for each second that is covered and for no other.
    let (seconds, core_seconds) = metered(scene, "payments");
    assert_eq!(core_seconds.to_string(), (32.0 * seconds).to_string());
    let sheet = |tenant| scene.kube.get(&sheet_id(tenant, this_month()).to_string())["spec"].take();
    let prices: Vec<_> = items(&sheet("payments")["entries"])
        .map(|it| it["resources"]["cpu"]["price"].clone())
        .collect();
    assert!(prices.contains(&json!("20")) && prices.contains(&json!("40")), "{prices:?}");
    assert_eq!(sheet("analytics")["ended"], true);
    assert!(
        items(&json_of(scene, root, "cost --month this")["costs"])
            .any(|it| it["tenant"] == "analytics")
    );
}

pub fn members_read_only_their_own(scene: &Scene, root: &Root<'_>) {
    let mine = || {
        scene.tenancy(
            root,
            User::Planner,
            &format!("mine --kubeconfig {}", scene.impersonating(root, "jo", "search-leads")),
        )
    };
    let last = this_month().previous();
    mine()
        .exits(0)
        .says(&format!("{last} search search-prod 12"))
        .says(&format!("{} search <all>", this_month()))
        .never_says("payments");
    let member = scene.kube.as_user("jo", &["search-leads"]);
    for (verb, id) in [
        ("get", sheet_id("payments", last).to_string()),
        ("list", "Ledger/tenancy-system/".into()),
        ("update", sheet_id("search", last).to_string()),
        ("get", "Tenant/payments".into()),
        ("get", "Namespace/payments-prod".into()),
        ("list", "Tenant".into()),
    ] {
        assert!(!member.can(verb, &id), "{verb} {id}");
    }
    if is_a_sheet_due() {
        scene.kube.delete(&sheet_id("search", this_month()).to_string());
        let warning = format!("in {} could not be read: the ledger has nothing", this_month());
        mine().exits(0).says(&warning);
    }
    scene.kube.patch(&sheet_id("search", last).to_string(), json!({ "spec": { "format": 2 } }));
    mine().exits(0).says("could not be read: Ledger/tenancy-system/search.");
    scene
        .tenancy(root, User::Planner, "cost --month last")
        .exits(1)
        .says("has format 2")
        .says("payments");

    assert!(member.can("get", "Tenant/search"));
    root.edit("member_discovery = true", "").apply();
    eventually("the member could read neither the record nor the ledger", || {
        !member.can("get", "Tenant/search")
            && !member.can("get", &sheet_id("search", last).to_string())
    });
}
