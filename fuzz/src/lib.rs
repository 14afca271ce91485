//! Fuzz targets for the project's own parsers. Each target panics if its property does not hold for
//! the given bytes.
//!
//! `kept/<target>` has the inputs that fuzzing starts from, and every one that ever failed. The
//! test here replays them.

use serde_json::json;
use tenancy_core::admission::{Admission, NamespaceState};
use tenancy_core::expression::{Bindings, Expression};
use tenancy_core::field_path::FieldPattern;
use tenancy_core::guardrail::blocks::image_registries::registry_of;
use tenancy_core::guardrail::{ClusterDefaults, Rules, evaluate};
use tenancy_core::ledger::{Ledger, Month, Sheet};
use tenancy_core::manifest::flatten;
use tenancy_core::metering::measured::SeriesLabel;
use tenancy_core::model::{Arguments, Spec, Template};
use tenancy_core::object::{Kind, Object};
use tenancy_core::pattern::Pattern;
use tenancy_core::policy::{Place, Policies};
use tenancy_core::quantity::Quantity;
use tenancy_core::report::bill::Bill;
use tenancy_core::report::cost;
use tenancy_core::report::discover::{self, Conventions, Inventory, TeamKey};
use tenancy_core::report::reach::Destination;
use tenancy_core::resolve::{Inherited, TenantRules};
use tenancy_core::schedule::{Cron, Occurrence, TimeZone};
use tenancy_core::team_file::{Options, Reader};
use tenancy_core::template::{HelmIgnore, TemplateUse};
use tenancy_core::time::{Deadline, Lifetime};
use tenancy_core::yaml::{self, Scalars};
use tenancy_plugin::Type;
use tenancy_plugin::codec::msgpack;

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 12] = [
    ("wire", wire),
    ("quantity", quantity),
    ("image", image),
    ("parameters", parameters),
    ("yaml", manifests),
    ("times", times),
    ("expression", expression),
    ("cluster", cluster),
    ("team-file", team_file),
    ("sheet", sheet),
    ("arguments", arguments),
    ("helmignore", helmignore),
];

/// Whatever decodes can be sent back, and then stays the same.
fn wire(bytes: &[u8]) {
    let Ok(value) = msgpack::decode(bytes, &Type::Dynamic) else { return };
    let sent = msgpack::encode(&value, &Type::Dynamic).expect("what was decoded encodes");
    let again = msgpack::decode(&sent, &Type::Dynamic).expect("what was encoded decodes");
    assert_eq!(msgpack::encode(&again, &Type::Dynamic), Ok(sent));
}

/// A quantity's shortest spelling is the same amount.
fn quantity(bytes: &[u8]) {
    if let Ok(quantity) = String::from_utf8_lossy(bytes).parse::<Quantity>() {
        assert_eq!(Quantity::from_milli(quantity.milli()).to_string().parse(), Ok(quantity));
    }
}

fn rules() -> Rules {
    let tenant = json!({
        "name": "alpha",
        "image_registries": { "allowed": ["ghcr.io"] },
        "storage_classes": { "allowed": ["fast"] },
        "host_validation_config": { "allowed_regex": "^a$", "deny_wildcards": true },
        "network": { "deny_host_ports": true },
    });
    TenantRules::of_document(&tenant, &Inherited::default()).expect("constant rules").own
}

/// Only an image that starts with the allowed registry and a slash is admitted, and a denial's
/// message is one short line.
fn image(bytes: &[u8]) {
    static RULES: std::sync::LazyLock<Rules> = std::sync::LazyLock::new(rules);
    let image = String::from_utf8_lossy(bytes);
    assert!(image.starts_with(registry_of(&image)));
    let spec = json!({ "containers": [{ "image": image }] });
    let pod = json!({ "apiVersion": "v1", "kind": "Pod", "spec": spec });
    let violations =
        evaluate(&RULES, &pod, None, &ClusterDefaults::default()).expect("a readable pod");
    assert_eq!(violations.is_empty(), image.starts_with("ghcr.io/"));
    for violation in &violations {
        assert!(violation.message.len() < 5 << 10 && !violation.message.contains('\n'));
    }
}

/// A parameter's value is substituted verbatim, and only once. The input's first line is the text
/// to fill in, and the rest is the value.
fn parameters(bytes: &[u8]) {
    let input = String::from_utf8_lossy(bytes);
    let (text, value) = input.split_once('\n').unwrap_or((&input, ""));
    let template = Template::read(&json!({ "name": "t", "parameter": [{ "name": "X" }] }))
        .expect("a constant template");
    let arguments = Arguments::from([("X".parse().expect("a constant name"), value.to_owned())]);
    let usage = TemplateUse {
        template: &template,
        instance: None,
        arguments: &arguments,
        sensitive_arguments: &Arguments::new(),
        sync: true,
    };
    let parameters = usage.parameters("alpha", "alpha-dev").expect("no value is invalid");
    assert_eq!(
        parameters.fill(&json!({ "key": "<${X}>" })),
        json!({ "key": format!("<{value}>") })
    );
    assert!(text.contains("${") || parameters.fill_text(text) == text);
    let filled = parameters.fill(&json!([text, "${{X}}"]));
    if let Ok(pattern) = text.parse::<FieldPattern>() {
        pattern.paths([&filled[1], &filled[1]]);
    }
    if let Ok(pattern) = text.parse::<Pattern>() {
        pattern.matches(value);
    }
}

/// Any file is either evaluated or refused, and the line of every violation lies within the file.
fn manifests(bytes: &[u8]) {
    static RULES: std::sync::LazyLock<Rules> = std::sync::LazyLock::new(rules);
    let Ok(text) = yaml::decode(bytes) else { return };
    for document in yaml::parse(&text, Scalars::Kubernetes).unwrap_or_default() {
        for (_, object) in flatten(&document.value) {
            for violation in
                evaluate(&RULES, &object, None, &ClusterDefaults::default()).unwrap_or_default()
            {
                assert!((1..=text.len()).contains(&document.line(&violation.field)));
            }
        }
    }
}

/// A schedule's last time is not after now, its next time is, and none lies between the two. The
/// input's lines are the cron expression, the time zone, now and a duration.
fn times(bytes: &[u8]) {
    let input = String::from_utf8_lossy(bytes);
    let mut lines = input.lines();
    let [cron, zone, now, lifetime] = std::array::from_fn(|_| lines.next().unwrap_or_default());
    let (cron, zone) = (cron.parse::<Cron>(), zone.parse::<TimeZone>());
    let Ok(Deadline(now)) = now.parse() else { return };
    assert_eq!(Deadline(now).to_string().parse(), Ok(Deadline(now)));
    if let Ok(lifetime) = lifetime.parse::<Lifetime>() {
        assert!(lifetime.ends(now).0 >= now);
    }
    let (Ok(cron), Ok(zone)) = (cron, zone) else { return };
    let moment = |occurrence: Option<Occurrence>| occurrence.map(|it| it.moment);
    if let (Some(last), Some(next)) = (moment(cron.last(&zone, now)), moment(cron.next(&zone, now)))
    {
        assert!(last <= now && now < next);
        assert_eq!(moment(cron.next(&zone, last)), Some(next));
    }
}

/// A CEL expression is refused or can be tried, and a failure never quotes the object.
fn expression(bytes: &[u8]) {
    const SECRET: &str = "\u{1}not for messages";
    let Ok(expression) = String::from_utf8_lossy(bytes).parse::<Expression>() else { return };
    let object = json!({ "kind": "Secret", "data": { "a": SECRET }, "list": [1, 2.5, SECRET] });
    if let Err(cause) = expression.holds(&Bindings::new([("object", &object)])) {
        assert!(!cause.to_string().contains(SECRET), "{cause}");
    }
}

/// Whatever objects a cluster's manifests hold, each can be judged by the limits among them, and
/// every tenant that is discovered names a quota that is discovered too.
fn cluster(bytes: &[u8]) {
    let Ok(text) = yaml::decode(bytes) else { return };
    let documents = yaml::parse(&text, Scalars::Kubernetes).unwrap_or_default();
    let bodies: Vec<_> = documents.iter().map(|document| &document.value).collect();
    let object = |body: &&serde_json::Value| {
        let kind = discover::KINDS.into_iter().find(|kind| body["kind"] == *kind.name)?;
        let name = body["metadata"]["name"].as_str()?;
        let id = if kind == Kind::NAMESPACE { kind.named(name) } else { kind.within("dev", name) };
        Some(Object::new(id, body))
    };
    let objects: Vec<_> = bodies.iter().filter_map(object).collect();
    let Some(namespace) = objects.iter().find(|it| it.id.kind == Kind::NAMESPACE) else { return };

    let mut state = NamespaceState::new(namespace.clone(), &objects);
    let mut inventory = Inventory::default();
    for body in bodies {
        let admission = Admission {
            rules: None,
            policies: &Policies::default(),
            defaults: &ClusterDefaults::default(),
            place: Place { tenant: "alpha", environment: None, namespace: Some("dev") },
            namespace: Some(&state),
        };
        if let Ok((_, used)) = admission.judge(body) {
            state.count(&used);
        }
    }
    for object in objects {
        inventory.add(object);
    }
    let found = inventory.discover(&Conventions {
        team_key: TeamKey::Label("team".into()),
        environment_label: Some("env".into()),
        workspace_label: Some("unit".into()),
        kept_labels: ["cost".into()].into(),
    });
    for tenant in &found.tenants {
        assert!(found.quotas.iter().any(|quota| quota["name"] == tenant["quota"]));
    }
}

/// A team's file is refused with a cause, or sets nothing but what it may.
fn team_file(bytes: &[u8]) {
    const MAY_SET: [&str; 2] = ["access_control", "environment"];
    let defaults = json!({ "name": "alpha", "quota": "small", "namespaces": { "with_tenant_prefix": ["dev"] } });
    let options =
        Options { defaults, only: Some(MAY_SET.map(String::from).into()), ..Options::default() };
    let reader = Reader::new(options).expect("constant options");
    match reader.read(&String::from_utf8_lossy(bytes)) {
        Err(errors) => assert!(!errors.is_empty()),
        Ok(file) => {
            let plain = reader.read("access_control: {}").expect("a constant file").document;
            for (argument, value) in file.document.as_object().expect("a tenant is an object") {
                assert!(
                    MAY_SET.contains(&argument.as_str()) || plain[argument] == *value,
                    "{argument}"
                );
            }
        }
    }
}

/// Any sheet that can be read gives a bill of finite sums, and can be read again once it is written.
fn sheet(bytes: &[u8]) {
    let Ok(sheet) = serde_json::from_slice::<Sheet>(bytes) else { return };
    let ledger = Ledger::new(sheet.month, [sheet.to_object(None)]);
    let is_of_later_format = |it: &_| ToString::to_string(it).contains("has format");
    assert!(ledger.unreadable.iter().all(is_of_later_format), "{:?}", ledger.unreadable);
    let bill = Bill::new(&ledger, &cost::Grouping::NamespaceAlone, sheet.month.span().end);
    for line in bill.lines.values() {
        assert!((line.money.reserved + line.money.requested + line.money.saved).is_finite());
        assert!((0.0..=100.0).contains(&bill.coverage(&line.missing)));
    }
    bill.caveats();
}

/// An argument of `tenancy reach` or `tenancy cost` is refused, or is printed as it was meant. A
/// label's value stays one string in PromQL.
fn arguments(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(Destination { place, port }) = text.parse() {
        assert_eq!(place.to_string().parse(), Ok(place));
        assert!(port.is_none_or(|it| it.parts().1 > 0 && it.parts().1 == it.parts().2));
    }
    if let Ok(month) = text.parse::<Month>() {
        assert_eq!(month.to_string().parse(), Ok(month));
        assert_eq!(month.previous().span().end, month.span().start);
    }
    if let Ok(label) = text.parse::<SeriesLabel>() {
        let matcher = label.to_string();
        let (name, quoted) = matcher.split_once('=').expect("a matcher");
        let value: String = serde_json::from_str(quoted).expect("one string");
        assert_eq!(format!("{name}={value}"), text);
    }
}

/// A `.helmignore` is refused with its line, or a comment at its end changes nothing.
fn helmignore(bytes: &[u8]) {
    let commented = HelmIgnore::parse(&[bytes, b"\n# *"].concat());
    match HelmIgnore::parse(bytes) {
        Err(error) => assert!(error.starts_with("line "), "{error}"),
        Ok(rules) => {
            let commented = commented.expect("a comment is valid");
            for (path, is_folder) in [("values.yaml", false), ("templates/tests", true)] {
                assert_eq!(rules.ignores(path, is_folder), commented.ignores(path, is_folder));
            }
        }
    }
}

#[test]
fn every_kept_input_passes() {
    for (name, target) in TARGETS {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("kept").join(name);
        let inputs: Vec<_> = folder
            .read_dir()
            .unwrap()
            .map(|entry| std::fs::read(entry.unwrap().path()).unwrap())
            .collect();
        assert!(!inputs.is_empty(), "{name} has no inputs");
        inputs.iter().map(Vec::as_slice).for_each(target);
    }
}
