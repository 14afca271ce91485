//! Holds `tenancy reach` to `network-config-analyzer`, which reads NetworkPolicies with none of this code.

use std::net::Ipv4Addr;
use std::process::Command;

use regex::Regex;
use tenancy_core::diff::Objects;
use tenancy_core::k8s::Ports;
use tenancy_core::model::PortRange;
use tenancy_core::object::Kind;
use tenancy_core::words;

use super::{API_SERVER, applied, ask};
use crate::topology::{APPS, NAMESPACES, Topology};

/// One address in each part into which the generated blocks cut the address space.
const ADDRESSES: [&str; 8] = [
    "8.8.8.8",
    "10.1.1.1",
    "10.40.1.1",
    "10.244.9.9",
    "203.0.113.1",
    "203.0.113.7",
    "203.0.113.200",
    API_SERVER,
];

/// Some ports that are open from a pod or a range of addresses to another.
struct Line {
    from: String,
    to: String,
    ports: Ports,
}

fn analyse(objects: &Objects) -> Vec<Line> {
    let read = objects
        .values()
        .filter(|it| [Kind::NAMESPACE, Kind::POD, Kind::NETWORK_POLICY].contains(&it.id.kind));
    let path = std::env::temp_dir().join(format!("tenancy-analyzer-{}.yaml", std::process::id()));
    std::fs::write(&path, words::join(read.map(|it| it.body().to_string()), "\n---\n")).unwrap();
    let mut command = Command::new(std::env::var("TENANCY_TEST_ANALYZER").unwrap());
    command.arg("--connectivity").arg(&path).arg("--resource_list").arg(&path);
    let output =
        command.args(["-o", "txt_no_fw_rules", "--output_endpoints", "pods"]).output().unwrap();
    std::fs::remove_file(path).unwrap();
    assert!(output.status.success(), "{output:?}");

    let some_ports = Regex::new(r"\{protocols:([A-Z, ]+?)(?:,dst_ports:([0-9,-]+))?\}").unwrap();
    let ports = |text: &str| {
        if text == "All connections" {
            return Ports::all();
        }
        let rest = some_ports.replace_all(text, "");
        assert_eq!(rest.trim_matches([',', ' ']), "", "the test cannot read {text}");
        let mut each = Vec::<PortRange>::new();
        for found in some_ports.captures_iter(text) {
            let ranges = found.get(2).map_or("1-65535", |it| it.as_str());
            for protocol in found[1].split(", ") {
                each.extend(
                    ranges.split(',').map(|it| format!("{it}/{protocol}").parse().unwrap()),
                );
            }
        }
        Ports::from_listed(&each)
    };
    let line = |text: &str| {
        let (from, rest) = text.split_once(" => ")?;
        let (to, open) = rest.split_once(" : ")?;
        Some(Line { from: from.into(), to: to.into(), ports: ports(open) })
    };
    String::from_utf8(output.stdout).unwrap().lines().filter_map(line).collect()
}

/// Whether `end` is the pod that the analyzer has `named`, or lies in that range.
fn is_meant(named: &str, end: &str) -> bool {
    let Some(((first, last), address)) = named.split_once('-').zip(end.parse::<Ipv4Addr>().ok())
    else {
        return named == end;
    };
    let range = first.parse::<Ipv4Addr>().ok().zip(last.parse().ok());
    range.is_some_and(|(first, last)| (first..=last).contains(&address))
}

#[test]
#[ignore = "it needs a program from PyPI; run `cargo xtask analyzer`"]
fn it_agrees_on_every_pair_and_port() {
    let namespaces = NAMESPACES.into_iter().chain(["kube-system"]);
    let pods = namespaces.flat_map(|namespace| APPS.map(|app| format!("{namespace}/{app}")));
    let ends: Vec<_> = pods.chain(ADDRESSES.map(String::from)).collect();
    let count = std::env::var("TENANCY_TEST_CONFIGURATIONS").unwrap().parse().unwrap();
    let [mut closed, mut partly_open, mut open] = [0; 3];
    for seed in 0..count {
        let objects = applied(&Topology::generate(seed));
        let lines = analyse(&objects);
        let pairs = ends.iter().flat_map(|from| ends.iter().map(move |to| (from, to)));
        for (from, to) in
            pairs.filter(|(from, to)| from != to && (from.contains('/') || to.contains('/')))
        {
            let mut expected = Ports::default();
            for line in lines.iter().filter(|it| is_meant(&it.from, from) && is_meant(&it.to, to)) {
                expected.add(&line.ports);
            }
            let (tally, expected) = match expected.to_listed() {
                _ if expected.is_all() => (&mut open, vec!["all".into()]),
                listed if listed.is_empty() => (&mut closed, listed),
                listed => (&mut partly_open, listed),
            };
            *tally += 1;
            let answer = ask(&objects, from, to).open.pop().map(|it| it.ports).unwrap_or_default();
            assert_eq!(answer, expected, "seed {seed}: from {from} to {to}");
        }
    }
    println!(
        "{count} configurations: {closed} pairs closed, {partly_open} open on some ports, {open} on all"
    );
    assert!([closed, partly_open, open].iter().all(|it| *it > count * 10));
}
