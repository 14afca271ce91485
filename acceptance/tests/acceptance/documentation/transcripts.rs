//! Follows the README and each guide from top to bottom, as a reader would.
//!
//! | Code block | What the test does |
//! |---|---|
//! | `terraform` | Pastes it into `main.tf`, in place of any block of the same type and name |
//! | `yaml` that starts with `# NAME` | Saves it as that file |
//! | `console` | Runs each `$ ` line in a shell, and looks for the output below it |
//! | any other | Nothing |
//!
//! A page may show only a part of an output, with `...` for a gap, and may wrap lines anywhere. A
//! command that is shown without output must succeed.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use acceptance::{Output, Program, Root, Scene, built};

use super::page::{Configuration, Page, README};

/// The guides that apply an integration config, or run a command on all tenants of the cluster.
const NEED_THE_WHOLE_CLUSTER: [&str; 13] = [
    "docs/guides/getting-started.md",
    "docs/guides/access.md",
    "docs/guides/adopting.md",
    "docs/guides/command-line.md",
    "docs/guides/plans.md",
    "docs/guides/self-service.md",
    "docs/guides/policies.md",
    "docs/guides/quotas.md",
    "docs/guides/reconcile.md",
    // Before removal.md, which leaves a tenant queued for deletion that the reports would show.
    "docs/guides/cost.md",
    "docs/guides/removal.md",
    "docs/guides/restoring.md",
    "docs/guides/landing-zones.md",
];

/// The names in the guides that become a test's own, so that guides can share a cluster.
const EXAMPLE_NAMES: [&str; 4] = ["payments", "search", "small", "team-info"];

/// The README comes first, with its real names, on a cluster that the provider has never seen.
#[test]
#[ignore = "slow; `cargo xtask guides` runs it"]
fn the_readme_and_the_guides_for_a_whole_cluster_give_what_they_show() {
    let cluster = Scene::bare(Program::Tofu, &[]);
    let mut mismatches = Vec::new();
    for path in [README].into_iter().chain(NEED_THE_WHOLE_CLUSTER) {
        let scene = cluster.neighbour();
        let mut reader = Reader::new(&scene, if path == README { &[] } else { &EXAMPLE_NAMES });
        mismatches.extend(reader.follow(&Page::read(path)));
        // `refuse_disruption` would refuse to leave a page's workloads without their team.
        reader.run("sed -i /refuse_disruption/d main.tf && tofu destroy -refresh=false").exits(0);
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
#[ignore = "slow; `cargo xtask guides` runs it"]
fn the_other_guides_give_what_they_show() {
    let shared = &Scene::shared(Program::Tofu);
    let mut pages = Page::all_in("docs/guides");
    pages.retain(|page| page.has("console") && !NEED_THE_WHOLE_CLUSTER.contains(&&*page.path));
    assert!(pages.len() >= 8, "only {} guides show a command", pages.len());
    for page in &pages {
        let last_run = page.blocks.iter().rposition(|block| block.language == "console").unwrap();
        let reaches_other_tenants = page.blocks[..last_run].iter().any(|block| {
            block.text.contains("tenancy_integration_config")
                || block.text.contains("tenancy_template_instance")
        });
        assert!(!reaches_other_tenants, "add {} to NEED_THE_WHOLE_CLUSTER", page.path);
    }

    let follow = |page| Reader::new(&shared.neighbour(), &EXAMPLE_NAMES).follow(page);
    let mismatches: Vec<_> = pages.iter().flat_map(follow).collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

/// A cluster's administrator, with a home folder that has nothing but a kubeconfig.
struct Reader<'a> {
    scene: &'a Scene,
    root: Root<'a>,
    aliased_names: &'a [&'a str],
    /// Of the command before, for `echo $?`.
    exit_code: i32,
}

impl<'a> Reader<'a> {
    fn new(scene: &'a Scene, aliased_names: &'a [&'a str]) -> Self {
        let root = scene.root();
        root.file(".kube/config", &scene.kubectl(&root, "config view --flatten").exits(0).stdout);
        fs::remove_file(root.path().join("versions.tf")).unwrap();
        Self { scene, root, aliased_names, exit_code: 0 }
    }

    /// Returns a report of each command whose output is not what `page` shows.
    fn follow(&mut self, page: &Page) -> Vec<String> {
        assert!(page.has("console"), "{} shows no command", page.path);
        let mut configuration = Configuration::before(page);
        if !page.starts_from_nothing() {
            // This reader has the provider already. One who starts from nothing has to install it.
            fs::rename(self.root.path().join("cli.tfrc"), self.root.path().join(".tofurc"))
                .unwrap();
            self.root.write(&self.aliased(&configuration.text()));
            self.run("tofu apply").exits(0);
        }
        let mut mismatches = Vec::new();
        for block in &page.blocks {
            if let Some(name) = block.file_name() {
                self.root.file(&self.scene.real(&self.aliased(name)), &self.aliased(&block.text));
            } else if block.language == "terraform" {
                configuration.paste(&block.text);
            } else if block.language == "console" {
                self.root.write(&self.aliased(&configuration.text()));
                for (command, shown) in steps(&block.text) {
                    if let Err(printed) = self.check(&command, &shown) {
                        let path = &page.path;
                        mismatches.push(format!(
                            "{path}: `{command}`\n--- the page shows\n{shown}--- but\n{printed}"
                        ));
                    }
                }
            }
        }
        mismatches
    }

    /// Fails with what `command` printed, unless that is as `shown`.
    fn check(&mut self, command: &str, shown: &str) -> Result<(), String> {
        let deadline = Instant::now() + Duration::from_secs(10);
        loop {
            let output = self.run(command);
            let printed = output.text().replace("TEAM", "");
            if (shown.is_empty() && output.code == Some(0)) || is_excerpt(shown, &printed) {
                return Ok(());
            }
            // RBAC's cache and the controllers lag behind an apply, by less than a reader notices.
            if !command.starts_with("kubectl") || Instant::now() > deadline {
                return Err(printed);
            }
            thread::sleep(Duration::from_millis(100));
        }
    }

    fn run(&mut self, command: &str) -> Output {
        let programs = [Program::Tofu, Program::Kubectl].map(|program| program.path().unwrap());
        let folders = programs.iter().map(|program| program.parent().unwrap().to_owned());
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = [built()].into_iter().chain(folders).chain(env::split_paths(&inherited));
        let script = format!("exec 2>&1; (exit {}); {}", self.exit_code, self.aliased(command));

        let mut shell = xtask::cli::isolated(Path::new("sh"), self.root.path());
        shell.args(["-c", &self.scene.real(&script)]);
        shell.env("PATH", env::join_paths(path).unwrap()).env("TMPDIR", env::temp_dir());
        shell.env("TF_CLI_ARGS", "-no-color");
        shell
            .envs(["TF_CLI_ARGS_apply", "TF_CLI_ARGS_destroy"].map(|name| (name, "-auto-approve")));
        let output = self.scene.output(&shell.output().unwrap());
        self.exit_code = output.code.unwrap();
        output
    }

    fn aliased(&self, text: &str) -> String {
        let alias = |text: String, name: &&str| text.replace(name, &format!("TEAM{name}"));
        self.aliased_names.iter().fold(text.to_owned(), alias)
    }
}

/// Each command of a `console` block, with the output that is shown below it.
fn steps(transcript: &str) -> Vec<(String, String)> {
    let mut steps: Vec<(String, String)> = Vec::new();
    for line in transcript.replace("\\\n", "").lines() {
        match line.strip_prefix("$ ") {
            Some(command) => steps.push((command.to_owned(), String::new())),
            None => steps.last_mut().unwrap().1.extend([line, "\n"]),
        }
    }
    steps
}

/// Whether `printed` has the words of `shown` in their order, with gaps only at `...`.
fn is_excerpt(shown: &str, printed: &str) -> bool {
    let shown: Vec<_> = shown.split_whitespace().collect();
    let printed: Vec<_> = printed.split_whitespace().collect();
    let mut rest = &printed[..];
    for passage in shown.split(|word| *word == "...").filter(|passage| !passage.is_empty()) {
        match rest.windows(passage.len()).position(|window| window == passage) {
            Some(start) => rest = &rest[start + passage.len()..],
            None => return false,
        }
    }
    !shown.is_empty()
}

#[test]
fn an_excerpt_has_whole_words_in_order_and_marks_its_gaps() {
    let printed = "Plan: 1 to add,\n0 to change";
    assert!(is_excerpt("1 to add, 0", printed));
    assert!(is_excerpt("Plan:\n...\nchange", printed));
    for wrong in ["", "Plan: change", "change ... Plan:", "Pla", "2 to add,"] {
        assert!(!is_excerpt(wrong, printed), "{wrong:?}");
    }
}
