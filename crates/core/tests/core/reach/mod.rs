//! `tenancy reach`, on objects in memory.

mod analyzer;
mod ends;

use serde_json::json;
use tenancy_core::assess::shared_records;
use tenancy_core::diff::Objects;
use tenancy_core::model::{IntegrationConfig, Quota, Spec, Tenant};
use tenancy_core::object::{Kind, Object};
use tenancy_core::record::{Declaration, HeldNamespaces, Records};
use tenancy_core::render::render;
use tenancy_core::report::reach::{Reach, Remedy};
use tenancy_core::resolve::resolve;
use tenancy_core::source::{Mode, Offline, Source, Warnings};
use tenancy_core::time::Timestamp;
use tenancy_core::traffic::Verdict;

use crate::topology::{APPS, NAMESPACES, POD_CIDR, TENANTS, Topology};
use crate::walk::teams::api_server;

const API_SERVER: &str = "198.51.100.7";

pub fn try_ask(source: &dyn Source, from: &str, to: &str) -> Result<Reach, String> {
    let (from, to) = (from.parse().unwrap(), to.parse().unwrap());
    Offline::run(Reach::ask(source, &from, &to)).unwrap().map_err(|it| it.0)
}

#[track_caller]
pub fn ask(objects: &Objects, from: &str, to: &str) -> Reach {
    let (records, warnings) = (&Records::default(), Warnings::default());
    try_ask(&Offline { records, objects, mode: Mode::Refresh, warnings }, from, to).unwrap()
}

/// A cluster to which `topology` has been applied, with its pods.
fn applied(topology: &Topology) -> Objects {
    let mut all = vec![
        api_server(API_SERVER, 6443),
        Object::from_json(Kind::NODE.named("a"), json!({ "spec": { "podCIDRs": [POD_CIDR] } })),
    ];
    for name in NAMESPACES.into_iter().chain(["kube-system"]) {
        let namespace = Object::from_json(Kind::NAMESPACE.named(name), json!({}));
        all.push(namespace.with_label("kubernetes.io/metadata.name", name));
        let spec = json!({ "spec": { "containers": [{ "name": "a", "image": "a" }] } });
        all.extend(APPS.map(|app| {
            Object::from_json(Kind::POD.within(name, app), spec.clone()).with_label("app", app)
        }));
    }
    let mut objects: Objects =
        all.into_iter().chain(topology.policies.clone()).map(|it| (it.id.clone(), it)).collect();
    let mut records = Records::default();
    records.insert(Declaration::planned::<Quota>("any", &json!({ "name": "any" })));
    records.insert(Declaration::planned::<IntegrationConfig>(
        IntegrationConfig::NAME,
        &topology.config,
    ));
    // In the first round, the namespaces get their tenants.
    for document in topology.tenants.iter().chain(&topology.tenants) {
        let tenant = Tenant::read(document).unwrap();
        let source = Offline {
            records: &records,
            objects: &objects,
            mode: Mode::Apply,
            warnings: Warnings::default(),
        };
        let shared = Offline::run(shared_records::read(&source, &tenant, None)).unwrap().unwrap();
        let desired =
            render(&resolve(&tenant, &shared, &HeldNamespaces::new(), Timestamp::UNIX_EPOCH));
        let policies = desired.limits.into_iter().filter(|it| it.id.kind == Kind::NETWORK_POLICY);
        objects
            .extend(desired.namespaces.into_iter().chain(policies).map(|it| (it.id.clone(), it)));
    }
    objects
}

#[test]
fn the_blocks_that_it_prints_open_a_blocked_connection() {
    let mut opened = 0;
    for seed in 0..20 {
        let topology = Topology::generate(seed);
        let pick = |step: usize| {
            NAMESPACES[(usize::try_from(seed).unwrap() * step + 1) % NAMESPACES.len()]
        };
        let (objects, mut records) = (applied(&topology), Records::default());
        for (name, document) in TENANTS.iter().zip(&topology.tenants) {
            records.insert(Declaration::planned::<Tenant>(name, document));
        }
        for to in [
            format!("{}/db:9090", pick(3)),
            "203.0.113.200:5432".into(),
            "default/kubernetes".into(),
        ] {
            let from = format!("{}/web", pick(1));
            let mut mended = topology.clone();
            let source = Offline {
                records: &records,
                objects: &objects,
                mode: Mode::Refresh,
                warnings: Warnings::default(),
            };
            let Reach { remedies, .. } = try_ask(&source, &from, &to).unwrap();
            if remedies.is_empty() || remedies.iter().any(|it| matches!(it, Remedy::Advice { .. }))
            {
                continue;
            }
            for remedy in remedies {
                let Remedy::Block { tenant, block, arguments } = remedy else { continue };
                let document = mended.tenants.iter_mut().find(|it| it["name"] == tenant).unwrap();
                match document[block].as_array_mut() {
                    Some(blocks) => blocks.push(arguments),
                    None => document[block]["api_server"] = arguments["api_server"].clone(),
                }
            }
            assert_eq!(
                ask(&applied(&mended), &from, &to).verdict,
                Verdict::Allowed,
                "seed {seed}: {from} to {to}"
            );
            opened += 1;
        }
    }
    assert!(opened >= 10, "only {opened} were blocked");
}
