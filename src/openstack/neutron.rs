//! Neutron: networks, subnets, routers, ports, security groups and floating IPs.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::listed::Listed;
use super::shapes::shapes;
use super::{ApiError, Cloud, OrMissing, Service};

/// A collection whose members are all created, changed and deleted the same way.
pub trait Collection: DeserializeOwned + 'static {
    const PATH: &str;
    const ONE: &str;
    const MANY: &str;
    /// Whether other projects' shared and external items are listed too.
    const SHARED: bool = false;
}

impl<T: Collection> Listed for T {
    async fn list(cloud: &Cloud) -> Result<Vec<T>, ApiError> {
        let request = cloud.get(Service::Network, T::PATH);
        // Without the filter an admin is sent every project's items.
        let request =
            if T::SHARED { request } else { request.query("project_id", cloud.project_id()) };
        let listed = request.list(T::MANY).await;
        // A cloud with only provider networks has no routers and no floating IPs.
        match [Router::PATH, FloatingIp::PATH].contains(&T::PATH) {
            true => Ok(listed.or_missing()?.unwrap_or_default()),
            false => listed,
        }
    }
}

pub async fn show<T: Collection>(cloud: &Cloud, id: &str) -> Result<T, ApiError> {
    cloud.get(Service::Network, format!("{}/{id}", T::PATH)).field(T::ONE).await
}

pub async fn create<T: Collection>(cloud: &Cloud, fields: &Value) -> Result<T, ApiError> {
    cloud.post(Service::Network, T::PATH).json(&json!({ T::ONE: fields })).field(T::ONE).await
}

/// Turns on `switch`, which the operator may have off by default. A Neutron without its extension
/// has no such switch, and a policy may keep it from us.
pub async fn create_with<T: Collection>(
    cloud: &Cloud,
    fields: &Value,
    switch: &str,
) -> Result<T, ApiError> {
    let mut asked = fields.clone();
    asked[switch] = json!(true);
    match create(cloud, &asked).await.or_none_on(&[400, 403])? {
        Some(made) => Ok(made),
        None => create(cloud, fields).await,
    }
}

/// Creates all of them or none.
pub async fn create_many<T: Collection>(cloud: &Cloud, all: &[Value]) -> Result<Vec<T>, ApiError> {
    cloud.post(Service::Network, T::PATH).json(&json!({ T::MANY: all })).field(T::MANY).await
}

pub async fn update<T: Collection>(
    cloud: &Cloud,
    id: &str,
    fields: &Value,
) -> Result<(), ApiError> {
    let request = cloud.put(Service::Network, format!("{}/{id}", T::PATH));
    request.json(&json!({ T::ONE: fields })).send().await.map(drop)
}

pub async fn delete<T: Collection>(cloud: &Cloud, id: &str) -> Result<(), ApiError> {
    let request = cloud.delete(Service::Network, format!("{}/{id}", T::PATH));
    // The ports of a server or a balancer may outlast it by some seconds.
    request.send().await.or_missing().map(drop).map_err(|error| error.transient_on(&[409]))
}

/// On a network of this project's, that includes the ports of other projects.
pub async fn ports_on(cloud: &Cloud, network: &str) -> Result<Vec<Port>, ApiError> {
    cloud.get(Service::Network, Port::PATH).query("network_id", network).list(Port::MANY).await
}

pub async fn add_interface(cloud: &Cloud, router: &str, subnet: &str) -> Result<(), ApiError> {
    let request = cloud.put(Service::Network, format!("/routers/{router}/add_router_interface"));
    request.json(&json!({ "subnet_id": subnet })).send().await.map(drop)
}

pub async fn remove_interface(cloud: &Cloud, router: &str, subnet: &str) -> Result<(), ApiError> {
    let request = cloud.put(Service::Network, format!("/routers/{router}/remove_router_interface"));
    request.json(&json!({ "subnet_id": subnet })).send().await.or_missing().map(drop)
}

/// No API names Neutron's driver. Only OVN has this extension, and these ports for metadata.
pub fn shows_ovn(extensions: &[Extension], ports: &[Port]) -> bool {
    extensions.iter().any(|it| it.alias == "external-gateway-multihoming")
        || ports.iter().any(|it| it.device_id.starts_with("ovnmeta-"))
}

macro_rules! collection {
    ($type:ty, $path:literal, $one:literal $(, $shared:ident)?) => {
        impl Collection for $type {
            const PATH: &str = $path;
            const ONE: &str = $one;
            const MANY: &str = concat!($one, "s");
            $(const $shared: bool = true;)?
        }
    };
}

collection!(Network, "/networks", "network", SHARED);
collection!(Subnet, "/subnets", "subnet", SHARED);
collection!(Router, "/routers", "router");
collection!(Port, "/ports", "port");
collection!(SecurityGroup, "/security-groups", "security_group");
collection!(Rule, "/security-group-rules", "security_group_rule");
collection!(FloatingIp, "/floatingips", "floatingip");
collection!(Extension, "/extensions", "extension", SHARED);

shapes! {
    pub struct Extension {
        pub alias: String,
    }

    pub struct Network {
        pub id: String,
        pub tags: Vec<String> = empty,
        pub name: String = empty,
        pub description: String = empty,
        pub project_id: String = empty,
        pub admin_state_up: bool,
        pub mtu: Option<u32>,
        pub port_security_enabled: Option<bool>,
        #[serde(default, rename = "router:external")]
        pub external: bool,
        pub subnets: Vec<String> = empty,
        pub availability_zone_hints: Vec<String> = empty,
    }

    pub struct Subnet {
        pub id: String,
        pub tags: Vec<String> = empty,
        pub name: String = empty,
        pub description: String = empty,
        pub project_id: String = empty,
        pub network_id: String,
        pub cidr: IpNet,
        pub gateway_ip: Option<IpAddr>,
        pub enable_dhcp: bool,
        pub dns_nameservers: Vec<String> = empty,
        allocation_pools: Vec<AllocationPool> = empty,
    }

    struct AllocationPool {
        start: IpAddr,
        end: IpAddr,
    }

    pub struct Router {
        pub id: String,
        pub tags: Vec<String> = empty,
        pub name: String = empty,
        pub description: String = empty,
        pub admin_state_up: bool,
        pub status: String = empty,
        pub external_gateway_info: Option<Gateway>,
        pub routes: Vec<Route> = empty,
        pub availability_zone_hints: Vec<String> = empty,
    }

    pub struct Gateway {
        pub network_id: String,
        pub enable_snat: Option<bool>,
        pub external_fixed_ips: Vec<FixedIp> = empty,
    }

    pub struct Port {
        pub id: String,
        pub tags: Vec<String> = empty,
        pub name: String = empty,
        pub description: String = empty,
        pub network_id: String,
        pub admin_state_up: bool,
        pub mac_address: String = empty,
        pub device_id: String = empty,
        pub device_owner: String = empty,
        pub fixed_ips: Vec<FixedIp>,
        pub port_security_enabled: Option<bool>,
        pub security_groups: Vec<String> = empty,
        pub allowed_address_pairs: Vec<AddressPair> = empty,
        pub updated_at: Option<String>,
    }

    pub struct FixedIp {
        pub subnet_id: String,
        pub ip_address: IpAddr,
    }

    pub struct AddressPair {
        pub ip_address: String,
        pub mac_address: Option<String>,
    }

    pub struct SecurityGroup {
        pub id: String,
        pub tags: Vec<String> = empty,
        pub name: String = empty,
        pub description: String = empty,
        pub project_id: Option<String>,
        pub stateful: Option<bool>,
        pub security_group_rules: Vec<Rule> = empty,
    }

    pub struct Rule {
        pub id: String,
        pub project_id: Option<String>,
        pub direction: String,
        pub ethertype: String,
        pub protocol: Option<String>,
        pub port_range_min: Option<u16>,
        pub port_range_max: Option<u16>,
        pub remote_ip_prefix: Option<String>,
        pub remote_group_id: Option<String>,
        pub remote_address_group_id: Option<String>,
    }

    pub struct FloatingIp {
        pub id: String,
        pub tags: Vec<String> = empty,
        pub description: String = empty,
        pub floating_network_id: String,
        pub status: String = empty,
        pub floating_ip_address: IpAddr,
        pub port_id: Option<String>,
        pub fixed_ip_address: Option<IpAddr>,
    }
}

impl Subnet {
    /// Whether the address is one of those that Neutron picks from. The gateway's is not.
    pub fn hands_out(&self, ip: &FixedIp) -> bool {
        let mut pools = self.allocation_pools.iter();
        ip.subnet_id == self.id
            && pools.any(|pool| (pool.start..=pool.end).contains(&ip.ip_address))
    }

    /// How many IPv4 addresses it picks from.
    pub fn pool_size(&self) -> u64 {
        let size = |pool: &AllocationPool| match (pool.start, pool.end) {
            (IpAddr::V4(start), IpAddr::V4(end)) => {
                u64::from(end.to_bits().saturating_sub(start.to_bits())) + 1
            }
            _ => 0,
        };
        self.allocation_pools.iter().map(size).sum()
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Route {
    pub destination: String,
    pub nexthop: IpAddr,
}

impl Port {
    /// The IPv4 address. A subnet with SLAAC adds an IPv6 one unasked.
    pub fn fixed_ip(&self) -> Option<&FixedIp> {
        self.fixed_ips.iter().find(|fixed| fixed.ip_address.is_ipv4())
    }

    /// Whether Neutron LBaaS v2 made it for a balancer.
    pub fn is_lbaas_vip(&self) -> bool {
        self.device_owner == "neutron:LOADBALANCERV2"
    }

    /// Whether Octavia's OVN provider made it for a balancer. The provider knows it by this name.
    pub fn is_ovn_vip(&self) -> bool {
        self.name.starts_with("ovn-lb-vip-")
    }

    /// Legacy, distributed and HA routers each name their interfaces differently.
    pub fn is_router_interface(&self) -> bool {
        matches!(
            self.device_owner.as_str(),
            "network:router_interface"
                | "network:router_interface_distributed"
                | "network:ha_router_replicated_interface"
        )
    }
}
