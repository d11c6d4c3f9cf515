//! Networks and subnets.

use serde_json::{Value, json};

use super::addresses::{
    address_in, cidr, host_range, is_host, overlap, pool_range, to_address, to_number,
};
use super::{
    COMMON, PORT, Resource, conflict, forbidden, invalid, metadata_port, refused, security, visible,
};
use crate::sandbox::Quirk;
use crate::sandbox::cloud::{Cloud, Json};
use crate::sandbox::fixtures::ZONES;
use crate::sandbox::http::{Fault, Result};
use crate::sandbox::profile::DEFAULT_ZONE;
use crate::sandbox::schema::Type::{self, Cidr, Id, Ip, Number, Object, OneOf};
use crate::sandbox::schema::{
    Kind, NAME, admin_only, field, flag, list, nullable, required, shown, text,
};

pub const ROUTE: Type = Object(&[required("destination", Cidr), required("nexthop", Ip)]);
const IPV6_MODE: Type = OneOf(&["slaac", "dhcpv6-stateful", "dhcpv6-stateless"]);
const MOST_NAME_SERVERS: usize = 5;

pub const NETWORK: Kind = Kind::new("Network", "network").common(COMMON).own(&[
    text("name"),
    flag("admin_state_up", true),
    flag("port_security_enabled", true),
    field("mtu", Number(68, 1450)).default("1450"),
    list("availability_zone_hints", &NAME).fixed(),
    admin_only("shared", "false"),
    admin_only("router:external", "false"),
    shown("status", r#""ACTIVE""#),
]);

pub const SUBNET: Kind = Kind::new("Subnet", "subnet").common(COMMON).own(&[
    text("name"),
    required("network_id", Id).fixed(),
    required("ip_version", Number(4, 6)).fixed(),
    required("cidr", Cidr).fixed(),
    nullable("gateway_ip", Ip),
    flag("enable_dhcp", true),
    list("dns_nameservers", &Ip),
    list("host_routes", &ROUTE),
    list("allocation_pools", &Object(&[required("start", Ip), required("end", Ip)])),
    field("ipv6_ra_mode", IPV6_MODE).fixed(),
    field("ipv6_address_mode", IPV6_MODE).fixed(),
]);

pub(super) const NETWORKS: Resource = Resource {
    kind: &NETWORK,
    prepare: prepare_network,
    release: |cloud, network| {
        metadata_port::delete(cloud, network);
        let message =
            format!("There are one or more ports still in use on the network {}.", network.id());
        conflict("NetworkInUse", message).when(cloud.has(&PORT, "network_id", &network["id"]))?;
        cloud.remove_having(&SUBNET, "network_id", &network["id"]);
        Ok(())
    },
    derived: |cloud, network| {
        let subnets = cloud.having(&SUBNET, "network_id", &network["id"]);
        json!({"subnets": subnets.iter().map(|subnet| subnet.id()).collect::<Vec<_>>()})
    },
};

pub(super) const SUBNETS: Resource = Resource {
    kind: &SUBNET,
    prepare: prepare_subnet,
    release: |cloud, subnet| {
        metadata_port::leave(cloud, subnet);
        let message =
            format!("One or more ports have an IP allocation from subnet {}.", subnet.id());
        conflict("SubnetInUse", message)
            .when(cloud.all(&PORT).any(|port| address_in(port, &subnet["id"]).is_some()))
    },
    derived: |_, _| Value::Null,
};

fn prepare_network(cloud: &mut Cloud, network: &mut Value, given: &Value) -> Result<()> {
    settle_zone_hints(cloud, network)?;
    security::default_group(cloud)?;
    if cloud.find(&NETWORK, network.id()).is_some() {
        return Ok(());
    }
    let variant = &cloud.options.variant;
    if variant.has(Quirk::NO_PORT_SECURITY) && given.get("port_security_enabled").is_none() {
        network["port_security_enabled"] = json!(false);
    }
    if variant.has(Quirk::METADATA_PORTS) {
        metadata_port::create(cloud, network)?;
    }
    Ok(())
}

/// Checks the hints of a network or a router, or fills in the operator's default.
pub fn settle_zone_hints(cloud: &Cloud, item: &mut Value) -> Result<()> {
    let default = cloud.options.variant.has(Quirk::DEFAULT_ZONE_HINTS).then_some(DEFAULT_ZONE);
    let hints = &mut item["availability_zone_hints"];
    if hints.items().is_empty() {
        *hints = json!(default.as_slice());
    }
    let is_known = |zone: &str| ZONES.contains(&zone) || default == Some(zone);
    hints.items().iter().find(|zone| !is_known(zone.text())).map_or(Ok(()), |zone| {
        let message = format!("AvailabilityZone {} could not be found.", zone.text());
        Err(Fault::typed(404, "AvailabilityZoneNotFound", message))
    })
}

fn prepare_subnet(cloud: &mut Cloud, subnet: &mut Value, given: &Value) -> Result<()> {
    if cloud.find(&SUBNET, subnet.id()).is_none() {
        lay_out(cloud, subnet, given)?;
        metadata_port::join(cloud, subnet);
    }
    let servers = subnet["dns_nameservers"].items();
    refused("DNSNameServersExhausted", "The number of DNS nameservers exceeds the limit 5.")
        .when(servers.len() > MOST_NAME_SERVERS)?;
    Fault::bad("Invalid input for dns_nameservers. Reason: Duplicate nameserver.")
        .when((1..servers.len()).any(|at| servers[at..].contains(&servers[at - 1])))?;

    let range = cidr(&subnet["cidr"]);
    let gateway =
        subnet["gateway_ip"].is_string().then(|| to_number(cidr(&subnet["gateway_ip"]).addr()));
    for pool in subnet["allocation_pools"].items() {
        let inside = is_host(range, &pool["start"]) && is_host(range, &pool["end"]);
        let message = format!("The allocation pool {pool} is not in {range}.");
        refused("OutOfBoundsAllocationPool", message)
            .when(!inside || pool_range(pool).is_empty())?;
        let message = format!("The gateway conflicts with allocation pool {pool}.");
        conflict("GatewayConflictWithAllocationPools", message)
            .when(gateway.is_some_and(|gateway| pool_range(pool).contains(&gateway)))?;
    }
    Ok(())
}

/// Checks a new subnet's range, and derives the gateway and the pools that were not given.
fn lay_out(cloud: &Cloud, subnet: &mut Value, given: &Value) -> Result<()> {
    forbidden().when(!cloud.owns(&*visible(cloud, &NETWORK, subnet["network_id"].text())?))?;
    let range = cidr(&subnet["cidr"]).trunc();
    let is_v4 = range.addr().is_ipv4();
    invalid(format!("Cidr {range} does not match the ip_version"))
        .when(subnet["ip_version"] != if is_v4 { 4 } else { 6 })?;
    invalid("Subnet has a prefix length that is incompatible with DHCP service enabled")
        .when(subnet["enable_dhcp"] == true && range.max_prefix_len() - range.prefix_len() < 2)?;
    for other in cloud.having(&SUBNET, "network_id", &subnet["network_id"]) {
        invalid(format!("Requested subnet with cidr: {range} overlaps with another subnet"))
            .when(overlap(range, cidr(&other["cidr"])))?;
    }
    subnet["cidr"] = json!(range);

    let (first, last) = host_range(range);
    if given.get("gateway_ip").is_none() {
        subnet["gateway_ip"] =
            json!(if is_v4 { to_address(first, range) } else { range.network() });
    }
    if given.get("allocation_pools").is_none() {
        let gateway = to_number(cidr(&subnet["gateway_ip"]).addr());
        let spans = if is_host(range, &subnet["gateway_ip"]) {
            vec![(first, gateway - 1), (gateway.saturating_add(1), last)]
        } else {
            vec![(first, last)]
        };
        let pool = |(start, end)| json!({"start": to_address(start, range), "end": to_address(end, range)});
        subnet["allocation_pools"] =
            spans.into_iter().filter(|(start, end)| start <= end).map(pool).collect();
    }
    Ok(())
}
