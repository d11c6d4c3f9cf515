//! Routers, their gateways and their interfaces.

use serde_json::{Value, json};

use super::addresses::{address_in, cidr, overlap};
use super::network::{ROUTE, settle_zone_hints};
use super::{
    COMMON, FLOATING_IP, NETWORK, PORT, Resource, SUBNET, bad_request, conflict, create_port,
    place_on, refused, visible,
};
use crate::sandbox::cloud::{Cloud, Json, Row};
use crate::sandbox::http::{Fault, Result};
use crate::sandbox::schema::Type::{Id, Object};
use crate::sandbox::schema::{
    Kind, NAME, admin_only, check_body, field, flag, list, nullable, shown, text,
};
use crate::sandbox::variant::RouterType;

const SNAT: &str = "network:router_centralized_snat";
const GATEWAY: &str = "network:router_gateway";

pub const ROUTER: Kind = Kind::new("Router", "router").common(COMMON).own(&[
    text("name"),
    flag("admin_state_up", true),
    nullable(
        "external_gateway_info",
        Object(&[
            field("network_id", Id),
            admin_only("enable_snat", "null"),
            admin_only("external_fixed_ips", "null"),
        ]),
    ),
    list("routes", &ROUTE),
    list("availability_zone_hints", &NAME).fixed(),
    shown("status", r#""ACTIVE""#),
]);

pub(super) const ROUTERS: Resource = Resource {
    kind: &ROUTER,
    prepare,
    release: |cloud, router| {
        conflict("RouterInUse", format!("Router {} still has ports", router.id()))
            .when(!ports(cloud, router, interface_owner(cloud)).is_empty())?;
        cloud.remove_having(&PORT, "device_id", &router["id"]);
        Ok(())
    },
    derived: |_, _| Value::Null,
};

fn interface_owner(cloud: &Cloud) -> &'static str {
    match cloud.options.variant.router_type() {
        RouterType::Legacy => "network:router_interface",
        RouterType::Distributed => "network:router_interface_distributed",
        RouterType::Ha => "network:ha_router_replicated_interface",
    }
}

fn ports(cloud: &Cloud, router: &Value, owner: &str) -> Vec<Row> {
    let mut ports = cloud.having(&PORT, "device_id", &router["id"]);
    ports.retain(|port| port["device_owner"] == owner);
    ports
}

pub fn interface_on(cloud: &Cloud, router: &Value, subnet_id: &Value) -> Option<Row> {
    ports(cloud, router, interface_owner(cloud))
        .into_iter()
        .find(|port| address_in(port, subnet_id).is_some())
}

fn attached_ranges(cloud: &Cloud, router: &Value) -> Vec<ipnet::IpNet> {
    let attached =
        cloud.all(&SUBNET).filter(|subnet| interface_on(cloud, router, &subnet["id"]).is_some());
    attached.map(|subnet| cidr(&subnet["cidr"])).collect()
}

/// A port that holds an address of an external network. It belongs to no project.
pub fn external_port(cloud: &mut Cloud, network: &str, owner: &str, device: &str) -> Result<Row> {
    bad_request(format!("Network {network} is not a valid external network"))
        .when(visible(cloud, &NETWORK, network)?["router:external"] != true)?;
    let port = json!({"network_id": network, "device_owner": owner, "device_id": device});
    create_port(cloud, port, json!({"project_id": "", "tenant_id": ""}))
}

fn prepare(cloud: &mut Cloud, router: &mut Value, given: &Value) -> Result<()> {
    settle_zone_hints(cloud, router)?;
    for route in given["routes"].items() {
        let hop = cidr(&route["nexthop"]);
        let connected = attached_ranges(cloud, router).iter().any(|range| range.contains(&hop));
        let message = "Invalid format for routes: the nexthop is not connected with router";
        refused("InvalidRoutes", message).when(!connected)?;
    }
    let Some(wanted) = given.get("external_gateway_info").map(|info| &info["network_id"]) else {
        return Ok(());
    };
    let mut gateway = ports(cloud, router, GATEWAY).pop();
    if let Some(old) = gateway.take_if(|port| port["network_id"] != *wanted) {
        let message =
            "Gateway cannot be updated, since it is required by one or more floating IPs.";
        let is_in_use = cloud.has(&FLOATING_IP, "router_id", &router["id"]);
        conflict("RouterExternalGatewayInUseByFloatingIp", message).when(is_in_use)?;
        cloud.remove(&PORT, old.id());
    }
    if let (None, Some(network)) = (&gateway, wanted.as_str()) {
        gateway = Some(external_port(cloud, network, GATEWAY, router.id())?);
    }
    router["external_gateway_info"] = json!(gateway.map(|port| {
        json!({"network_id": wanted, "enable_snat": true, "external_fixed_ips": port["fixed_ips"]})
    }));
    Ok(())
}

/// The subnet that an interface request means, and the port if it names one.
fn target(cloud: &Cloud, given: &Value) -> Result<(Row, Option<Row>)> {
    check_body(&[field("subnet_id", Id), field("port_id", Id)], given)?;
    let port = given["port_id"].as_str().map(|id| visible(cloud, &PORT, id)).transpose()?;
    let subnet = port.as_ref().map_or(given, |port| &port["fixed_ips"][0])["subnet_id"].as_str();
    let subnet =
        subnet.ok_or_else(|| bad_request("Either subnet_id or port_id must be specified"))?;
    Ok((visible(cloud, &SUBNET, subnet)?, port))
}

fn interface_view(router: &Value, subnet: &Value, port: &Value) -> Value {
    json!({
        "id": router["id"], "tenant_id": router["tenant_id"], "port_id": port["id"],
        "network_id": subnet["network_id"], "subnet_id": subnet["id"], "subnet_ids": [subnet["id"]],
    })
}

pub fn add_interface(cloud: &mut Cloud, id: &str, given: &Value) -> Result<Value> {
    let (router, (subnet, port)) = (cloud.get(&ROUTER, id)?, target(cloud, given)?);
    bad_request(format!("Router already has a port on subnet {}", subnet.id()))
        .when(interface_on(cloud, &router, &subnet["id"]).is_some())?;
    let range = cidr(&subnet["cidr"]);
    bad_request(format!("Cidr {range} overlaps with that of another subnet of the router"))
        .when(attached_ranges(cloud, &router).into_iter().any(|other| overlap(range, other)))?;
    let device = json!({"device_id": id, "device_owner": interface_owner(cloud)});
    let port = match port {
        Some(port) => {
            conflict("PortInUse", format!("Port {} already has a device", port.id()))
                .when(port["device_id"] != "")?;
            cloud.put(&PORT, port.with(device))
        }
        None => {
            bad_request("Subnet for router interface must have a gateway IP")
                .when(subnet["gateway_ip"].is_null())?;
            create_port(cloud, place_on(&subnet, &subnet["gateway_ip"]).with(device), Value::Null)?
        }
    };
    // A distributed router translates on one host, through a second port that is no interface.
    let has_gateway = !router["external_gateway_info"].is_null();
    if cloud.options.variant.router_type() == RouterType::Distributed && has_gateway {
        let snat =
            place_on(&subnet, &Value::Null).with(json!({"device_id": id, "device_owner": SNAT}));
        create_port(cloud, snat, json!({"project_id": "", "tenant_id": ""}))?;
    }
    Ok(interface_view(&router, &subnet, &port))
}

pub fn remove_interface(cloud: &mut Cloud, id: &str, given: &Value) -> Result<Value> {
    let (router, (subnet, named)) = (cloud.get(&ROUTER, id)?, target(cloud, given)?);
    let port = interface_on(cloud, &router, &subnet["id"]);
    let Some(port) = port.filter(|port| named.as_ref().is_none_or(|named| named == port)) else {
        let kind = match named {
            Some(_) => "RouterInterfaceNotFound",
            None => "RouterInterfaceNotFoundForSubnet",
        };
        let message = format!("Router {id} has no such interface on subnet {}", subnet.id());
        return Err(Fault::typed(404, kind, message));
    };
    let inside = |address: &Value| cidr(&subnet["cidr"]).contains(&cidr(address));
    let needed_by = |kind, what| {
        let message = format!(
            "Router interface for subnet {} on router {id} cannot be deleted, as it is required by one or more {what}.",
            subnet.id()
        );
        conflict(kind, message)
    };
    let floating = cloud.having(&FLOATING_IP, "router_id", &router["id"]);
    needed_by("RouterInterfaceInUseByFloatingIP", "floating IPs")
        .when(floating.iter().any(|floating| inside(&floating["fixed_ip_address"])))?;
    needed_by("RouterInterfaceInUseByRoute", "routes")
        .when(router["routes"].items().iter().any(|route| inside(&route["nexthop"])))?;
    cloud.remove(&PORT, port.id());
    for snat in ports(cloud, &router, SNAT) {
        if address_in(&snat, &subnet["id"]).is_some() {
            cloud.remove(&PORT, snat.id());
        }
    }
    Ok(interface_view(&router, &subnet, &port))
}
