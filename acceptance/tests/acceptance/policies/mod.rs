//! `tenancy_policy`. A policy can cover every tenant, so these tests have a control plane together.

mod capsule;
mod differential;
mod examples;
mod lifecycle;

use acceptance::{Scene, on_one_cli};

fn they_hold_in_tenants_alone_and_no_mistake_locks_the_cluster(scene: &Scene) {
    lifecycle::run(scene);
    examples::run(&scene.neighbour());
    capsule::run(&scene.neighbour());
    differential::run(&scene.neighbour());
}

on_one_cli!(; alone: they_hold_in_tenants_alone_and_no_mistake_locks_the_cluster);
