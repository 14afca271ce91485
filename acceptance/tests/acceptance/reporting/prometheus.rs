//! Measured use from a real Prometheus, and the guide's query for the counters.

use std::fmt::Write;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use acceptance::{Program, Scene, User, eventually};
use serde_json::{Value, json};
use tenancy_core::ledger::{Second, Span};
use xtask::api::Api;
use xtask::control_plane::Supervisor;
use xtask::workspace;

use super::fixture::{DAY, HOUR, entry, store_sheet, this_month};
use crate::fixtures::json_of;
use crate::network::items;

/// The label `cluster` of the series, which PromQL has to take as text.
const CLUSTER: &str = r#"eu"}\1"#;
/// In seconds from the start of the two days that are billed.
const GAP: Span = Span { start: 20 * HOUR, end: 22 * HOUR };
const RESTART: Second = 10 * HOUR + 7;
const MOVE: Second = 30 * HOUR + 1234;

/// One run of a container, as one job scrapes it.
struct Run {
    labels: String,
    life: Span,
    interval: usize,
    cores: f64,
    gib: f64,
}

fn runs() -> Vec<Run> {
    let run = |namespace: &str, more: &str, start, end, interval, cores, gib| Run {
        labels: format!("cluster={},namespace=\"{namespace}\",{more}", json!(CLUSTER)),
        life: Span { start, end },
        interval,
        cores,
        gib,
    };
    let (first, last) = (-HOUR, 2 * DAY + HOUR);
    let mut runs = Vec::new();
    // Three jobs scrape `web`, which restarts. The kubelet's own metrics have no id, so their counter starts again.
    for (job, interval, ids) in
        [("cadvisor", 60, ["a", "b"]), ("kubelet", 30, ["a", "b"]), ("resource", 60, ["", ""])]
    {
        for (id, start, end) in [(ids[0], first, RESTART), (ids[1], RESTART, last)] {
            let more = format!(r#"pod="web",container="web",job="{job}",id="{id}""#);
            runs.push(run("steady", &more, start, end, interval, 0.5, 2.0));
        }
    }
    for container in ["", "POD"] {
        runs.push(run(
            "steady",
            &format!(r#"pod="web",container="{container}""#),
            first,
            last,
            60,
            9.0,
            9.0,
        ));
    }
    runs.push(run("moved", r#"pod="small",container="app""#, first, MOVE, 60, 1.0, 1.0));
    runs.push(run("moved", r#"pod="large",container="app""#, MOVE, last, 60, 3.0, 8.0));
    let mut elsewhere = run("steady", r#"pod="other",container="app""#, first, last, 60, 7.0, 7.0);
    elsewhere.labels = elsewhere.labels.replace("cluster=\"eu", "cluster=\"us");
    runs.push(elsewhere);
    runs
}

/// Starts a Prometheus that has the samples of [`runs`] from `origin` on, and returns its URL.
fn start(scene: &Scene, origin: Second) -> (Supervisor, String) {
    let folder = scene.plane().folder().join("prometheus");
    std::fs::create_dir(&folder).unwrap();
    let mut samples = String::new();
    for metric in ["container_cpu_usage_seconds_total", "container_memory_working_set_bytes"] {
        for (offset, Run { labels, life, interval, cores, gib }) in (1..).zip(runs()) {
            for time in (life.start + offset..life.end)
                .step_by(interval)
                .filter(|it| !(GAP.start..GAP.end).contains(it))
            {
                let age = Span { start: life.start, end: time }.seconds();
                let value =
                    if metric.contains("cpu") { cores * age } else { gib * f64::from(1 << 30) };
                writeln!(samples, "{metric}{{{labels}}} {value} {}", origin + time).unwrap();
            }
        }
    }
    std::fs::write(folder.join("samples.txt"), samples + "# EOF\n").unwrap();
    std::fs::write(folder.join("prometheus.yml"), "").unwrap();
    promtool(
        &folder,
        "tsdb create-blocks-from openmetrics --max-block-duration=200h samples.txt data",
    );
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let flags = format!(
        "--config.file=prometheus.yml --storage.tsdb.path=data --storage.tsdb.retention.time=1y \
         --web.listen-address={address} --web.route-prefix=/prom"
    );
    let program = Program::Prometheus.path().unwrap().display().to_string();
    let command = [program].into_iter().chain(flags.split(' ').map(String::from)).collect();
    let server = Supervisor::start(&folder, &[("prometheus", command)]).unwrap();
    let url = format!("http://{address}/prom");
    let api = Api::new(&url, &scene.plane().authority().pem()).unwrap();
    eventually("Prometheus was ready", || api.get("/-/ready").is_ok_and(|it| it.is_ok()));
    (server, url)
}

fn promtool(folder: &Path, arguments: &str) {
    let mut promtool = Command::new(Program::Promtool.path().unwrap());
    workspace::capture(promtool.args(arguments.split(' ')).current_dir(folder)).unwrap();
}

#[test]
#[ignore = "needs Prometheus; `cargo xtask reports` runs it"]
fn use_counts_once_through_restarts_double_scrapes_gaps_and_a_move() {
    let scene = &Scene::alone(Program::Tofu);
    let root = &scene.root();
    let origin = this_month().previous().span().start + 9 * DAY;
    let span = |start, end| [Span { start: origin + start, end: origin + end }];
    let of = |namespace, start, end| {
        entry(namespace, &json!({}), &span(start, end), |_| [4.0, 2.0, 0.0])
    };
    store_sheet(
        scene,
        "a",
        &span(0, 2 * DAY),
        &[of("steady", 0, 2 * DAY), of("idle", 0, 2 * DAY), of("moved", 0, MOVE)],
    );
    store_sheet(scene, "b", &span(MOVE, 2 * DAY), &[of("moved", MOVE, 2 * DAY)]);
    let (_server, url) = start(scene, origin);

    let command = format!("cost --month last --by namespace --prometheus {url}");
    let bill = json_of(scene, root, &format!("{command}/ --prometheus-label cluster={CLUSTER}"));
    let hours = |start, end| Span { start, end }.seconds() / 3600.0;
    let (before, after) = (hours(0, MOVE) - 2.0, hours(MOVE, 2 * DAY));
    let exact =
        [[0.0, 0.0], [before, before], [0.5 * 46.0, 2.0 * 46.0], [3.0 * after, 8.0 * after]];
    assert_eq!(items(&bill["costs"]).count(), exact.len());
    for (line, exact) in items(&bill["costs"]).zip(exact) {
        let used = ["cpu", "memory"].map(|it| line["hours"][it]["used"].as_f64().unwrap());
        println!(
            "{} in {}: {used:?} hours, and exactly {exact:?}",
            line["namespace"], line["tenant"]
        );
        assert!(
            used.iter().zip(exact).all(|(used, exact)| (used - exact).abs() <= exact * 0.005),
            "{line}"
        );
    }
    let is_the_gap = |it: &&Value| {
        let [start, end] = ["start", "end"].map(|field| it[field].as_str().unwrap());
        let found: Span = format!("{start}/{end}").parse().unwrap();
        (found.start - origin - GAP.start).abs() <= 120
            && (found.end - origin - GAP.end).abs() <= 120
    };
    assert_eq!(items(&bill["unsampled"]).filter(is_the_gap).count(), 1, "{}", bill["unsampled"]);
    assert!(bill["costs"][0]["used_coverage"].as_f64() < bill["costs"][0]["coverage"].as_f64());

    // FOCUS has the gap too, in its last two columns.
    let focus = format!(
        "cost --month last -o focus --prometheus {url} --prometheus-label cluster={CLUSTER}"
    );
    let csv = scene.tenancy(root, User::Planner, &focus).exits(0).stdout.clone();
    let unsampled = |row: &str| {
        let mut seconds = row.rsplit(',').map(|it| it.parse::<Second>().unwrap());
        let sampled = seconds.next().unwrap();
        seconds.next().unwrap() - sampled
    };
    let rows = csv.lines().filter(|row| row.contains("cpu in steady"));
    let lacking: Second = rows.map(unsampled).sum();
    assert!((lacking - (GAP.end - GAP.start)).abs() <= 240, "{lacking} s in {csv}");

    let fails = |arguments: String, reason| {
        scene.tenancy(root, User::Planner, &arguments).exits(2).says(reason).never_says("canary");
    };
    fails(command.clone(), "choose one with --prometheus-label cluster=NAME");
    fails(
        format!("{command} --prometheus-label cluster=asia"),
        "check that it scrapes the kubelets'",
    );
    fails(
        format!("{command}/graph").replace("://", "://me:canary@"),
        "the answer (HTTP 404) is not one of its API",
    );
}

/// Each tenant costs 310 a month, which is 10 a day. `new` comes on the 22nd.
#[test]
#[ignore = "needs promtool; `cargo xtask reports` runs it"]
fn the_guides_query_gives_the_bill_across_leaders() {
    let guide = std::fs::read_to_string(workspace::root().join("docs/guides/cost.md")).unwrap();
    let query = guide.split("```promql\n").nth(1).unwrap().split("```").next().unwrap();
    // promtool takes few samples, so there is one every ten minutes. A counter's first comes after five.
    let (scrapes, rate) = (|days: u32| days * 144, 10.0 / 144.0);
    let counting = |days| format!("{}+{rate}x{}", rate / 2.0, scrapes(days) - 1);
    let term = |start: u32, end: u32| format!("_x{} {}", scrapes(start), counting(end - start));
    let series = |labels: &str, values: String| json!({ "series": format!("tenancy_billed_requested_total{{currency=\"EUR\",{labels}}}"), "values": values });
    // The first leader restarts in its pod, the second is scraped by two jobs, and the third takes over on the 26th.
    let input = [
        series(r#"tenant="old",pod="a",job="pods""#, format!("{0} {0}", counting(5))),
        series(r#"tenant="old",pod="b",job="pods""#, term(10, 25)),
        series(r#"tenant="old",pod="b",job="services""#, term(10, 25)),
        series(r#"tenant="new",pod="b",job="pods""#, term(21, 25)),
        series(r#"tenant="old",pod="c",job="pods""#, term(25, 31)),
        series(r#"tenant="new",pod="c",job="pods""#, term(25, 31)),
    ];
    let bill = |tenant, value| json!({ "labels": format!("{{tenant=\"{tenant}\",currency=\"EUR\"}}"), "value": value });
    // In tenths, which is within 0.05% of either figure.
    let check = json!({ "expr": format!("round(10 * ({query}))"), "eval_time": "31d", "exp_samples": [bill("old", 3100), bill("new", 1000)] });
    let test = json!({ "evaluation_interval": "1d", "tests": [{ "interval": "10m", "input_series": input, "promql_expr_test": [check] }] });
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("test.yaml"), test.to_string()).unwrap();
    promtool(folder.path(), "test rules test.yaml");
}
