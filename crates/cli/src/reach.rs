//! `tenancy reach`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use serde_json::json;
use tenancy_cluster::Cluster;
use tenancy_cluster::store::Mode;
use tenancy_core::model::Tenant;
use tenancy_core::report::reach::{self, Destination, NamedEnd, OpenPorts, Remedy, Side};
use tenancy_core::schema::Declared;
use tenancy_core::source::Overlay;
use tenancy_core::time::Timestamp;
use tenancy_core::traffic::{Labels, Verdict};
use tenancy_core::words;

use crate::connect::Connect;
use crate::diff::plan_file::PlanFile;
use crate::hcl;
use crate::input::Input;
use crate::output::{Format, columns, print};
use crate::show_json::Targets;

const EXAMPLES: &str = "\
It reads NetworkPolicies, and sends no packet. With a member's credentials it answers from what they may read.
Exit status: 0 if the connection is allowed, 1 if it is blocked, 2 if that cannot be told.

Examples:
  tenancy reach checkout-prod catalog-prod/api:8080
  tenancy reach payments-prod 10.40.7.12:5432
  tenancy reach payments-prod default/kubernetes
  tofu show -json plan.bin | tenancy reach --plan - ingress-nginx payments-prod";

/// Tell whether one pod or address can connect to another, and why
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Reach {
    /// A namespace, namespace/workload or an address
    from: NamedEnd,
    /// A namespace, namespace/workload, namespace/service or an address. The port is such as 8080 or
    /// 53/UDP; without one, any will do
    #[arg(value_name = "TO[:PORT]")]
    to: Destination,
    /// Answer for the cluster as this plan will leave it: the output of `show -json`, or - for standard input
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    targets: Targets,
    /// How to print it
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    connect: Connect,
}

impl Reach {
    pub async fn run(self) -> Result<ExitCode> {
        let cluster = self.connect.open()?;
        let answer = if let Some(path) = &self.plan {
            Box::pin(self.after_plan(&cluster, path)).await?
        } else {
            let reader = cluster.store.reader(Mode::Refresh);
            Box::pin(reach::Reach::ask(&reader, &self.from, &self.to)).await??
        };
        print(&match self.output {
            Format::Text => as_text(&answer),
            Format::Json => format!("{:#}\n", json!(answer)),
        })?;
        Ok(ExitCode::from(match answer.verdict {
            Verdict::Allowed => 0,
            Verdict::Blocked => 1,
            Verdict::NotJudged => crate::UNUSABLE,
        }))
    }

    async fn after_plan(&self, cluster: &Cluster, path: &Path) -> Result<reach::Reach> {
        let file = PlanFile::read(&Input::new(path), &self.targets)?;
        let answer = async {
            let (reader, plan, mut open) = file.open_on(cluster).await?;
            let mut whole = plan.changes(&reader, Timestamp::now()).await?;
            let failing = whole
                .resources
                .iter()
                .filter(|it| it.run.is_undecided || it.run.refusals.is_some());
            open.extend(failing.map(|it| it.id.to_string()));
            let mut planned = Overlay::new(&reader);
            planned.writes = whole.prospect().writes;
            let mut answer = reach::Reach::ask(&planned, &self.from, &self.to).await??;
            if !open.is_empty() {
                answer.verdict = Verdict::NotJudged;
                let resources = words::list(open);
                answer.notes.push(format!(
                    "These are not known until apply, or will be refused: {resources}."
                ));
            }
            anyhow::Ok(answer)
        };
        Box::pin(answer).await.map_err(|error| anyhow!(file.secrets.hide_in(&format!("{error:#}"))))
    }
}

fn as_text(answer: &reach::Reach) -> String {
    let reach::Reach {
        from, to, port, verdict, open, for_all_pods, notes, not_read, remedies, ..
    } = answer;
    let on_port = port.as_ref().map(|it| format!(" on port {it}")).unwrap_or_default();
    let headline = match verdict {
        Verdict::Allowed if *for_all_pods => format!("Allowed: {from} reaches {to}{on_port}.\n"),
        Verdict::Allowed => format!("Allowed for some pods: {from} reaches {to}{on_port}.\n"),
        Verdict::Blocked => format!("Blocked: {from} cannot reach {to}{on_port}.\n"),
        Verdict::NotJudged => format!("Not judged: whether {from} reaches {to}{on_port}.\n"),
    };
    let mut rows = vec![
        vec![format!("  out of {from}"), describe(&answer.egress, "egress")],
        vec![format!("  into {to}"), describe(&answer.ingress, "ingress")],
    ];
    let tells_more =
        |it: &&OpenPorts| port.is_none() || !it.from_pods.is_empty() || !it.to_pods.is_empty();
    rows.extend(
        open.iter().filter(tells_more).map(|it| vec!["  open".to_owned(), describe_open_ports(it)]),
    );
    let unread =
        (!not_read.is_empty()).then(|| format!("You may not read {}.", words::list(not_read)));
    let notes = words::join(notes.iter().chain(&unread).map(|it| format!("{it}\n")), "");
    let remedy = |remedy: &Remedy| match remedy {
        Remedy::Advice { advice } => format!("{advice}\n"),
        Remedy::Block { tenant, block, arguments } => {
            let block = hcl::nested_block(Tenant::block(), block, arguments);
            format!("To allow it, add this to tenant {tenant}:\n\n{block}")
        }
    };
    let parts = [headline + &columns(rows), notes].into_iter().chain(remedies.iter().map(remedy));
    words::join(parts.filter(|it| !it.is_empty()), "\n")
}

fn describe(Side { namespace, verdict, policies }: &Side, direction: &str) -> String {
    let policies = words::list(policies);
    match verdict {
        _ if namespace.is_none() => "no NetworkPolicy applies to an address".to_owned(),
        Verdict::Allowed if policies.is_empty() => {
            format!("allowed, as no NetworkPolicy limits its {direction}")
        }
        Verdict::Allowed => format!("allowed by {policies}"),
        Verdict::Blocked => format!("blocked, as no rule of {policies} allows it"),
        Verdict::NotJudged if policies.is_empty() => "not judged".to_owned(),
        Verdict::NotJudged => format!("not judged; {policies} may allow it"),
    }
}

fn describe_open_ports(OpenPorts { from_pods, to_pods, ports }: &OpenPorts) -> String {
    let pods = |way: &str, labels: &Labels| {
        let pairs = words::join(labels.iter().map(|(key, value)| format!("{key}={value}")), ",");
        (!labels.is_empty()).then(|| format!("{way} pods with {pairs}"))
    };
    let ports = if *ports == ["all"] { "all ports".to_owned() } else { words::list(ports) };
    words::join(
        [Some(ports), pods("from", from_pods), pods("to", to_pods)].into_iter().flatten(),
        ", ",
    )
}
