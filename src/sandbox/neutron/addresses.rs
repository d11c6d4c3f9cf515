//! Address arithmetic, and the allocation of fixed addresses to ports.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{PORT, SUBNET, conflict, invalid, refused};
use crate::sandbox::cloud::{Cloud, Json, Row};
use crate::sandbox::http::Result;

/// A checked CIDR, or a bare address as a network of one.
pub fn cidr(value: &Value) -> IpNet {
    let single = || value.text().parse::<IpAddr>().map(IpNet::from);
    value.text().parse().or_else(|_| single()).unwrap_or_default()
}

pub fn overlap(one: IpNet, other: IpNet) -> bool {
    one.contains(&other) || other.contains(&one)
}

pub fn to_number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

pub fn to_address(number: u128, family: IpNet) -> IpAddr {
    match family {
        IpNet::V4(_) => Ipv4Addr::from_bits(number as u32).into(),
        IpNet::V6(_) => Ipv6Addr::from_bits(number).into(),
    }
}

/// The first and the last address that a port can have.
pub fn host_range(network: IpNet) -> (u128, u128) {
    let has_broadcast = network.addr().is_ipv4();
    let (first, last) = (to_number(network.network()), to_number(network.broadcast()));
    (first.saturating_add(1), last.saturating_sub(has_broadcast.into()))
}

pub fn is_host(network: IpNet, address: &Value) -> bool {
    let ((first, last), address) = (host_range(network), cidr(address).addr());
    network.contains(&address) && (first..=last).contains(&to_number(address))
}

pub fn pool_range(pool: &Value) -> std::ops::RangeInclusive<u128> {
    to_number(cidr(&pool["start"]).addr())..=to_number(cidr(&pool["end"]).addr())
}

/// The port's address in a subnet.
pub fn address_in<'a>(port: &'a Value, subnet_id: &Value) -> Option<&'a Value> {
    let fixed = port["fixed_ips"].items().iter().find(|fixed| fixed["subnet_id"] == *subnet_id);
    fixed.map(|fixed| &fixed["ip_address"])
}

/// The port's `fixed_ips`: those asked for, or else one address of each family.
pub fn allocate(cloud: &Cloud, port: &Value, asked: Option<&Value>) -> Result<Value> {
    let network = &port["network_id"];
    let subnets = cloud.having(&SUBNET, "network_id", network);
    let mut granted: Vec<Value> = Vec::new();
    let mut grant = |candidates: &[&Row], address: &Value| {
        let is_taken = |address: IpAddr| {
            let holders = cloud.having(&PORT, "fixed_ips/ip_address", &json!(address));
            holders.iter().any(|it| it["network_id"] == *network && it["id"] != port["id"])
                || granted.iter().any(|fixed| fixed["ip_address"] == json!(address))
        };
        let mut offers = candidates.iter().filter_map(|subnet| {
            let offer = if address.is_null() {
                free_address(subnet, is_taken)?
            } else {
                cidr(address).addr()
            };
            Some((subnet, offer))
        });
        let (subnet, address) = offers.next().ok_or_else(|| {
            let message = format!("No more IP addresses available on network {}.", network.text());
            conflict("IpAddressGenerationFailure", message)
        })?;
        let message = format!("IP address {address} already allocated in subnet {}", subnet.id());
        conflict("IpAddressAlreadyAllocated", message).when(is_taken(address))?;
        granted.push(json!({"subnet_id": subnet.id(), "ip_address": address}));
        Ok(())
    };
    match asked {
        Some(asked) => {
            for wish in asked.items() {
                grant(&[subnet_for(cloud, &subnets, wish)?], &wish["ip_address"])?;
            }
            // A subnet with SLAAC adds an address unasked, to all but a router's ports.
            let is_routers = port["device_owner"].text().starts_with("network:");
            for subnet in subnets.iter().filter(|it| it["ipv6_address_mode"] == "slaac") {
                if !is_routers && asked.items().iter().all(|it| it["subnet_id"] != subnet["id"]) {
                    grant(&[subnet], &Value::Null)?;
                }
            }
        }
        None => {
            for version in [4, 6] {
                let family: Vec<_> =
                    subnets.iter().filter(|subnet| subnet["ip_version"] == version).collect();
                if !family.is_empty() {
                    grant(&family, &Value::Null)?;
                }
            }
        }
    }
    Ok(granted.into())
}

fn subnet_for<'a>(cloud: &Cloud, subnets: &'a [Row], wish: &Value) -> Result<&'a Row> {
    let address = &wish["ip_address"];
    let fits = |subnet: &&Row| address.is_null() || is_host(cidr(&subnet["cidr"]), address);
    let misfit = |kind| refused(kind, format!("IP address {address} is not a valid IP here."));
    let Some(id) = wish["subnet_id"].as_str() else {
        invalid("IP allocation requires subnet_id or ip_address").when(address.is_null())?;
        return subnets.iter().find(fits).ok_or_else(|| misfit("InvalidIpForNetwork"));
    };
    cloud.get(&SUBNET, id)?;
    let subnet = subnets.iter().find(|subnet| subnet.id() == id);
    let subnet = subnet.ok_or_else(|| invalid(format!("subnet {id} is on another network")))?;
    Some(subnet).filter(fits).ok_or_else(|| misfit("InvalidIpForSubnet"))
}

/// Chosen at random, as Neutron does.
fn free_address(subnet: &Value, is_taken: impl Fn(IpAddr) -> bool) -> Option<IpAddr> {
    let family = cidr(&subnet["cidr"]);
    subnet["allocation_pools"].items().iter().map(pool_range).find_map(|pool| {
        let from = fastrand::u128(pool.clone());
        let numbers = (from..=*pool.end()).chain(*pool.start()..from);
        numbers.map(|number| to_address(number, family)).find(|address| !is_taken(*address))
    })
}
