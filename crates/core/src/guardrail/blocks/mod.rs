//! The guardrails, one to a file. `model::guardrails` says which arguments they are.

pub mod flux;
pub mod gateways;
pub mod host_ports;
pub mod hosts;
pub mod image_registries;
pub mod ingress_classes;
pub mod node_ports;
pub mod priority_classes;
pub mod runtime_classes;
pub mod scheduling;
pub mod service_accounts;
pub mod services;
pub mod storage_classes;
pub mod volumes;

use super::rule::Rule;

/// The rules that hold even for a tenant that sets nothing.
pub static BY_DEFAULT: &[&Rule] = &[
    &services::EXTERNAL_IP_RULE,
    &priority_classes::SYSTEM_RULE,
    &scheduling::DEFAULT_NODE_NAME_RULE,
    &scheduling::CONTROL_PLANE_RULE,
    &scheduling::RESERVED_RULE,
    &volumes::DEFAULT_RULE,
    &hosts::RESERVED_RULE,
    &gateways::ADDRESS_RULE,
    &gateways::DEFAULT_SCOPE_RULE,
    &flux::ACCOUNT_RULE,
    &flux::SOURCE_RULE,
];
