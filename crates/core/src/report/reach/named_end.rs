//! The two ends that `tenancy reach` is asked about, as they are typed.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use crate::model::PortRange;
use crate::names::{NamespaceName, ObjectName};
use crate::problem::{Invalid, invalid};

/// One end of a connection, as a user names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NamedEnd {
    Namespace(NamespaceName),
    /// A workload, a pod or a Service.
    Workload(NamespaceName, ObjectName),
    Address(IpAddr),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    pub place: NamedEnd,
    pub port: Option<PortRange>,
}

impl FromStr for NamedEnd {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if let Ok(address) = text.trim_start_matches('[').trim_end_matches(']').parse() {
            return Ok(Self::Address(address));
        }
        if text.parse::<ipnet::IpNet>().is_ok() {
            invalid!("{text:?} is an address block; name one address in it");
        }
        if text.contains(':') {
            invalid!(
                "{text:?} is not a namespace, namespace/workload or address; only TO has a port"
            );
        }
        let (namespace, workload) =
            text.split_once('/').map_or((text, None), |it| (it.0, Some(it.1)));
        if namespace.contains('.') {
            invalid!(
                "{text:?} is no address, and NetworkPolicies know no host names; write a Service as \
                 namespace/name, and any other host by its address"
            );
        }
        Ok(match workload {
            Some(name) => Self::Workload(namespace.parse()?, name.parse()?),
            None => Self::Namespace(namespace.parse()?),
        })
    }
}

impl FromStr for Destination {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let is_an_address = text.ends_with(']') || text.parse::<IpAddr>().is_ok();
        let Some((place, port)) = text.rsplit_once(':').filter(|_| !is_an_address) else {
            return Ok(Self { place: text.parse()?, port: None });
        };
        let port: PortRange = port.parse()?;
        if port.parts().1 != port.parts().2 {
            invalid!("{port} is a range; name one port, or none to see all that are open");
        }
        Ok(Self { place: place.parse()?, port: Some(port) })
    }
}

impl fmt::Display for NamedEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Namespace(name) => write!(f, "{name}"),
            Self::Workload(namespace, name) => write!(f, "{namespace}/{name}"),
            Self::Address(address) => write!(f, "{address}"),
        }
    }
}
