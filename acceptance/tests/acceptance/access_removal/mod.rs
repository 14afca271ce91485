//! Each sort of access is removed while each sort of thing is broken, beside a slow `tenancy reconcile
//! --watch`. The access goes and never returns, or the apply fails and names it.
//!
//! Every test run removes all sorts at once under each breakage, and fails a few requests by the seed.
//! `cargo xtask withdrawal` also removes each sort alone, and fails each request. With
//! `TENANCY_TEST_FROM_REQUEST`, it only fails the requests from that number on.

mod history;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use acceptance::{Output, Program, Root, Scene, User, eventually, setting};
use rand::RngExt;
use serde_json::json;
use xtask::proxy::{Proxy, Treatment};

use self::history::History;
use crate::guardrails::dice::Dice;
use crate::platform::watcher::{Watcher, deploy, through_proxy};

/// One sort of access.
#[derive(Clone, Copy)]
struct Sort {
    /// As `main.tf` knows it.
    name: &'static str,
    /// The RoleBinding that gives it and the subject there, or `None` for the right to write.
    given_by: Option<(&'static str, &'static str)>,
    /// How an error may name it.
    named: &'static [&'static str],
}

const fn bound(name: &'static str, binding: &'static str, named: &'static [&'static str]) -> Sort {
    Sort { name, given_by: Some((binding, named[0])), named }
}

const SORTS: [Sort; 9] = [
    bound("member", "tenancy-owner-admin", &["leaver"]),
    bound("role", "tenancy-owner-admin", &["demoted"]),
    bound("binding", "tenancy-binding-incident.edit", &["contractor"]),
    bound("operator", "tenancy-operator-db.edit", &["postgres"]),
    bound("templated", "editors", &["interns"]),
    bound("parameter", "auditors", &["consultants"]),
    bound("instance", "support", &["helpdesk", "what the template support grants"]),
    bound("platform", "tenancy-platform-on-call.view", &["dba"]),
    Sort { name: "freeze", given_by: None, named: &["writes to TEAM-dev"] },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Breakage {
    Nothing,
    Secret,
    Helm,
    /// A mistake in the tenant's arguments, by its name in `main.tf`, and what the apply says of it.
    Argument(&'static str, &'static str),
    /// The request of the apply with this number is refused.
    Request(usize),
}

const BREAKAGES: [Breakage; 5] = [
    Breakage::Secret,
    Breakage::Helm,
    Breakage::Argument("template", "Template/misspelt does not exist"),
    Breakage::Argument("quota", "Quota/misspelt does not exist"),
    Breakage::Argument("write-only", "needs a write-only value"),
];

#[test]
fn access_goes_and_never_returns_or_the_apply_fails_and_names_it() {
    let scene = &Scene::alone(Program::Tofu);
    if !scene.cli_has_write_only() {
        return;
    }
    let platform = scene.applied_by_admin(include_str!("platform.tf"));
    let root = scene.root().by_admin();
    root.write(include_str!("main.tf"));
    let bench = Bench { scene, platform, proxy: scene.proxy_for(&root), root };
    bench.restore();
    deploy(scene, &bench.root);
    let slow = through_proxy(scene, &bench.root);
    slow.treat(|_| Treatment::Delay(Duration::from_millis(50)));
    let watcher = Watcher::start(scene, &bench.root);
    eventually("reconcile led", || watcher.is("leader"));

    let requests = bench.remove(&SORTS, Breakage::Nothing);
    let mut rounds = Vec::from(BREAKAGES.map(|breakage| (SORTS.to_vec(), breakage)));
    // The state alone does not show that this one is a removal.
    rounds.push((SORTS.into_iter().filter(|it| it.name == "parameter").collect(), Breakage::Helm));
    if setting("EXHAUSTIVE", 0) == 1 {
        rounds.extend(SORTS.iter().flat_map(|sort| BREAKAGES.map(|it| (vec![*sort], it))));
        let first = usize::try_from(setting("FROM_REQUEST", 0)).unwrap();
        rounds.retain(|_| first == 0);
        rounds.extend((first..requests).map(|number| (SORTS.to_vec(), Breakage::Request(number))));
    }
    let dice = &mut Dice::seeded(setting("SEED", 1)).0;
    let mut sorts = SORTS.to_vec();
    sorts.retain(|_| dice.random_bool(0.7));
    // The withdrawals are among the first requests.
    rounds.push((sorts, Breakage::Request(dice.random_range(0..requests / 3))));
    for (sorts, breakage) in rounds {
        bench.restore();
        bench.remove(&sorts, breakage);
    }
}

struct Bench<'a> {
    scene: &'a Scene,
    /// The quota and the templates.
    platform: Root<'a>,
    root: Root<'a>,
    /// Between Terraform and the cluster.
    proxy: Proxy,
}

impl Bench<'_> {
    fn configure(&self, removed: &[Sort], broken: &str) {
        let removed: Vec<_> = removed.iter().map(|sort| sort.name).collect();
        let variables = json!({ "removed": removed, "broken": broken });
        self.root.file("terraform.tfvars.json", &variables.to_string());
    }

    /// Gives all access again.
    fn restore(&self) {
        self.configure(&[], "");
        self.root.try_apply().exits(0);
    }

    /// Removes these `sorts` of access under the `breakage`, which it then mends. Returns the number of
    /// requests that the apply has made.
    fn remove(&self, sorts: &[Sort], breakage: Breakage) -> usize {
        let names: Vec<_> = sorts.iter().map(|sort| sort.name).collect();
        println!("{names:?} under {breakage:?}");
        let mut history = History::from_now(self.scene);
        let (output, requests) = self.apply(sorts, breakage);
        // The watcher has raced the apply. This run shows what it would go on to do.
        self.scene.tenancy(&self.root, User::Admin, "reconcile");
        history.catch_up();

        for sort in sorts {
            let had = sort.given_by.map_or_else(|| history.writable(), |it| history.bound(it));
            let is_named = output.code != Some(0) && {
                let errors = output.text();
                let errors = errors.split("Error: ").skip(1).collect::<String>();
                sort.named.iter().any(|name| errors.contains(name))
            };
            assert!(
                had == [true, false] || (is_named && matches!(breakage, Breakage::Request(_))),
                "the access of sort {} was {had:?} under {breakage:?}:\n{}",
                sort.name,
                output.text()
            );
        }
        assert_eq!(
            history.bound(("tenancy-owner-admin", "ann")),
            [true],
            "whoever stays keeps all"
        );
        if breakage == Breakage::Secret {
            self.platform.try_apply().exits(0);
        }
        requests
    }

    fn apply(&self, sorts: &[Sort], breakage: Breakage) -> (Output, usize) {
        let (root, kube) = (&self.root, &self.scene.kube);
        self.configure(sorts, if let Breakage::Argument(name, _) = breakage { name } else { "" });
        if breakage == Breakage::Secret {
            let name = kube.get("Template/login")["status"]["secret"].take();
            kube.delete(&format!("Secret/tenancy-system/{}", name.as_str().unwrap()));
        }
        let run = |arguments: &str| {
            let mut command = root.command(arguments);
            if breakage == Breakage::Helm {
                command.env("TENANCY_HELM", root.path().join("no-helm"));
            }
            self.scene.output(&command.output().unwrap())
        };
        run("plan -out plan.bin").exits(0);
        self.proxy.take_seen();
        let count = AtomicUsize::new(0);
        self.proxy.treat(move |_| match count.fetch_add(1, Ordering::Relaxed) {
            number if breakage == Breakage::Request(number) => Treatment::status(405, "Injected"),
            _ => Treatment::Pass,
        });
        let output = run("apply plan.bin");
        self.proxy.pass_all();

        let is_of_tenant = |sort: &Sort| !["instance", "platform"].contains(&sort.name);
        match breakage {
            Breakage::Nothing => drop(output.exits(0)),
            Breakage::Argument(_, cause) => drop(output.fails_with(&[cause])),
            Breakage::Helm => drop(output.fails_with(&["cannot run helm"])),
            Breakage::Secret if sorts.iter().any(is_of_tenant) => {
                output.fails_with(&["sensitive arguments of Template/login is gone"]);
            }
            Breakage::Secret | Breakage::Request(_) => {}
        }
        (output, self.proxy.take_seen().len())
    }
}
