use proptest::prelude::*;
use regex::Regex;
use serde_json::json;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::names::{self, LabelValue, NamespaceName};

use crate::simulation::assert_contains;
use crate::{errors, errors_unless_stored};

fn sandboxes(tenant: &str, users: &[&str]) -> Vec<String> {
    let document = json!({
        "name": tenant,
        "quota": "small",
        "access_control": { "owners": { "users": users } },
        "namespaces": { "sandboxes": { "enabled": true } },
    });
    Tenant::read(&document).unwrap().layout().0.keys().map(ToString::to_string).collect()
}

#[test]
fn a_sandbox_is_named_after_its_user() {
    for (user, expected) in [
        ("Jo.Li@corp.example", "alpha-jo-li-corp-sandbox"),
        ("jo@mail.corp.example", "alpha-jo-mail-corp-sandbox"),
        ("jo.li", "alpha-jo-li-sandbox"),
        ("jo.li@localhost", "alpha-jo-li-localhost-sandbox"),
        ("oidc:CN=Jo Li,O=Corp", "alpha-oidc-cn-jo-li-o-corp-sandbox"),
    ] {
        assert_eq!(sandboxes("alpha", &[user]), [expected]);
    }
    assert_eq!(sandboxes("alpha", &["李", "王"]).len(), 2);
}

#[test]
fn an_address_that_strict_validation_refuses_fails_the_plan() {
    let tenant = |block: &str, field: &str, value: &str| json!({ "name": "team", "quota": "small", block: { field: [value] } });
    for field in ["allow_cidrs", "egress_cidrs", "data_egress_cidrs", "dns_cidrs"] {
        let errors = |cidr| errors_unless_stored::<Tenant>(&tenant("network", field, cidr));
        assert_contains(&errors("::ffff:10.0.0.0/104"), r#"refuses; write "10.0.0.0/8""#);
        assert_eq!(errors("64:ff9b::/96"), "");
    }
    let mapped = tenant("services", "external_ips", "::FFFF:c000:20a");
    assert_contains(&errors_unless_stored::<Tenant>(&mapped), r#"write "192.0.2.10""#);
    for cidr in ["010.0.0.0/8", "10.0.0.0/08", "10.0.0.1/8", "fe80::%eth0/64", " 10.0.0.0/8"] {
        let document = tenant("network", "allow_cidrs", cidr);
        assert_contains(&errors::<Tenant>(&document), "is not a CIDR block");
    }
    for address in ["010.0.0.1", "fe80::1%eth0"] {
        let document = tenant("services", "external_ips", address);
        assert_contains(&errors::<Tenant>(&document), "is not an IP address");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    /// The patterns are the ones that the API server's errors quote.
    #[test]
    fn names_are_judged_as_kubernetes_judges_them(text in "[a-cA0_.-]{0,5}|[a-]{60,66}|\\PC{0,3}") {
        let fits = |pattern| text.len() <= 63 && Regex::new(pattern).unwrap().is_match(&text);
        prop_assert_eq!(text.parse::<NamespaceName>().is_ok(), fits("^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"));
        prop_assert_eq!(
            text.parse::<LabelValue>().is_ok(),
            fits("^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$")
        );
    }

    #[test]
    fn any_user_gets_a_valid_sandbox_and_label(tenant in "a[a-z0-9]{0,62}", user in "u\\PC{0,90}u") {
        prop_assert_eq!(sandboxes(&tenant, &[&user]).len(), 1);
        prop_assert!(names::as_label_value(&user).parse::<LabelValue>().is_ok());
    }

    #[test]
    fn long_names_that_differ_only_at_the_end_stay_apart(stem in "[a-z]{60,80}") {
        prop_assert_eq!(sandboxes("alpha", &[&format!("{stem}1"), &format!("{stem}2")]).len(), 2);
    }
}
