//! `spec.api`: how the Kubernetes API is reached.

use std::net::Ipv4Addr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{apply, block};

#[apply(block)]
pub struct Api {
    /// `dns: {}` asks for no balancer.
    pub dns: Option<Empty>,
    /// A balancer in front of the control planes. It needs `cloudConfig.openstack.loadbalancer`.
    // After `resolve`, present exactly when the API has a balancer.
    pub load_balancer: Option<ApiLoadBalancer>,
}

impl Api {
    /// For a cluster that was built without a balancer: its `loadbalancer` block is for Services.
    pub fn drop_implied_balancer(&mut self) {
        self.load_balancer.take_if(|balancer| balancer.is_implied);
    }

    /// The ports that the balancer serves besides the API's.
    pub fn additional_ports(&self) -> &[u16] {
        self.load_balancer.as_ref().map_or(&[], |balancer| &balancer.additional_ports)
    }
}

/// A block that says all by being there: `dns: {}`.
#[apply(block)]
pub struct Empty {}

#[apply(block)]
#[schemars(extend("foreign" = "class securityGroupOverride additionalSecurityGroups sslCertificate sslPolicy \
    crossZoneLoadBalancing accessLog subnets"))]
pub struct ApiLoadBalancer {
    /// Only a `Public` one has a floating IP.
    #[serde(rename = "type")]
    pub kind: LoadBalancerType,
    /// Put the VIP into the record `api.internal.<cluster>`.
    pub use_for_internal_api: bool,
    /// The VIP. Default: any free address.
    #[serde(rename = "fixedIP")]
    pub fixed_ip: Option<Ipv4Addr>,
    /// A floating IP that the project holds already. It is bound, and never released.
    #[serde(rename = "floatingIP")]
    pub floating_ip: Option<Ipv4Addr>,
    /// Further TCP ports. Each leads to the same port of the control planes.
    pub additional_ports: Vec<u16>,
    /// An Octavia flavor, by name or id.
    pub flavor: Option<String>,
    /// One of Octavia's zones.
    pub availability_zone: Option<String>,
    /// How the control planes are probed.
    pub monitor: ApiMonitor,
    /// How long a quiet connection lasts. Default: 3600.
    // Octavia stores milliseconds in 32 bits.
    #[schemars(range(min = 1, max = 2_147_483))]
    pub idle_timeout_seconds: Option<u32>,
    /// Only the `loadbalancer` block asks for it.
    #[serde(skip)]
    pub is_implied: bool,
}

impl ApiLoadBalancer {
    /// Where the balancer listens for the API.
    pub const PORT: u16 = 443;
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LoadBalancerType {
    #[default]
    Public,
    Internal,
}

#[apply(block)]
#[derive(Copy)]
pub struct ApiMonitor {
    /// Seconds between probes.
    #[schemars(range(min = 2))]
    #[default(2)]
    pub delay: u32,
    /// Seconds for an answer.
    #[schemars(range(min = 1))]
    #[default(1)]
    pub timeout: u32,
    /// Successes in a row that bring a member in.
    #[schemars(range(min = 1, max = 10))]
    #[default(2)]
    pub max_retries: u32,
    /// Failures in a row that take it out.
    #[schemars(range(min = 1, max = 10))]
    #[default(2)]
    pub max_retries_down: u32,
}
