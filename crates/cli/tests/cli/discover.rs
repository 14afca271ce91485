//! `tenancy discover` on files. An acceptance test applies what it prints for a cluster.

use crate::{assert_ends, tenancy};

const CLUSTER: &str = include_str!("discover.yaml");

#[test]
fn it_writes_what_keeps_each_namespace_as_it_is_and_lists_the_rest() {
    let (status, printed) = tenancy(&[], "discover --by-label team -", CLUSTER);
    assert_eq!(status, 0);
    insta::assert_snapshot!("discover", printed);
}

#[test]
fn an_object_that_cannot_be_placed_is_an_error_and_so_is_finding_nothing() {
    let policy = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}}";
    assert_ends(
        &tenancy(&[], "discover --by-label team -", policy),
        2,
        "<stdin>:1: NetworkPolicy/a: it names no namespace",
    );
    assert_ends(
        &tenancy(&[], "discover --by-annotation team -", CLUSTER),
        2,
        "no namespace that a tenant could adopt has team",
    );
}
