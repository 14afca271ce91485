//! Which guardrails a tenant has. Each is defined in a file of [`crate::guardrail::blocks`].
//!
//! A line here is all that it takes to declare a guardrail. Its Terraform schema, its place in the
//! record, its admission policy and its verdict in `tenancy check` follow from that line.

use crate::guardrail::blocks;
use crate::guardrail::{Rule, RuleSource, guardrails};
use crate::schema::Inline;

guardrails! {
    /// The guardrails that are arguments of a tenant.
    pub struct Guardrails {
        /// The StorageClasses that a PersistentVolumeClaim may use. Without this block, none is
        /// refused and members get no right to read them.
        storage_classes: Option<blocks::storage_classes::StorageClasses>,
        /// The IngressClasses that Ingresses may use. Without this block, none is refused and
        /// members get no right to read them.
        ingress_classes: Option<blocks::ingress_classes::IngressClasses>,
        /// The PriorityClasses that pods may use. Without this block, only Kubernetes' `system-`
        /// classes are refused, and members get no right to read any.
        pod_priority_classes: Option<blocks::priority_classes::PriorityClasses>,
        /// The registries that images may come from, in containers of every sort and image volumes.
        image_registries: Option<blocks::image_registries::ImageRegistries>,
        /// The service accounts that pods may not run as.
        service_accounts: blocks::service_accounts::ServiceAccounts,
        /// The host names that Ingresses, OpenShift Routes, and the Gateway API's routes and
        /// listeners may have. Even without this block, members cannot publish a host that another
        /// tenant lists.
        host_validation_config: Option<blocks::hosts::HostValidation>,
        /// The RuntimeClasses that pods may use. Without this block, none is refused and members
        /// get no right to read them.
        runtime_classes since 2: Option<blocks::runtime_classes::RuntimeClasses>,
        /// The nodes that pods may run on. With this block, a pod can tolerate only the listed
        /// taints, and cannot have anti-affinity against other tenants. Even without it, members
        /// cannot set `nodeName`, or tolerate all taints or the control plane's.
        scheduling since 2: Option<blocks::scheduling::Scheduling>,
        /// The PersistentVolumes that a claim may ask for by name. Even without this block, a
        /// member's claim can neither name a volume nor pick one by a selector.
        volumes since 2: Option<blocks::volumes::Volumes>,
        /// The types, node ports and addresses that Services may have. Even without this block,
        /// members cannot give a Service `externalIPs`.
        services since 2: Option<blocks::services::Services>,
        /// The classes of the tenant's Gateways, and the Gateways that its routes may attach to.
        /// Even without this block, members cannot give a Gateway `addresses` or a `defaultScope`.
        gateways since 2: Option<blocks::gateways::Gateways>,
        /// What Flux's Kustomizations and HelmReleases may do. Without this block, each must name a
        /// service account, and members can use only the sources of the same namespace.
        flux since 3: Option<blocks::flux::Flux>,
    }

    /// The guardrails that are arguments of a `network` block, which the platform can set too.
    pub struct NetworkGuardrails {
        node_ports: Inline<blocks::node_ports::NodePorts>,
        host_ports: Inline<blocks::host_ports::HostPorts>,
    }
}

/// Every rule, in the order in which the API server tries them.
pub fn all_rules() -> Vec<&'static Rule> {
    let mut rules = [Guardrails::rules(), NetworkGuardrails::rules()].concat();
    rules.extend(blocks::BY_DEFAULT);
    rules.sort();
    rules.dedup();
    rules
}
