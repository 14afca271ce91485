//! The guardrails, one to a file. `model::guardrails` says which arguments they are.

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
