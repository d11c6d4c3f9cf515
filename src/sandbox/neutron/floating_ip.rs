//! Floating IPs.

use serde_json::{Value, json};

use super::addresses::cidr;
use super::router::{external_port, interface_on};
use super::{COMMON, PORT, ROUTER, Resource, bad_request, conflict, visible};
use crate::sandbox::cloud::{Cloud, Json};
use crate::sandbox::http::{Fault, Result};
use crate::sandbox::schema::Type::{Id, Ip};
use crate::sandbox::schema::{Kind, admin_only, nullable, required, shown};

pub const FLOATING_IP: Kind = Kind::new("FloatingIP", "floatingip").common(COMMON).own(&[
    required("floating_network_id", Id).fixed(),
    nullable("subnet_id", Id).fixed(),
    nullable("port_id", Id),
    nullable("fixed_ip_address", Ip),
    admin_only("floating_ip_address", "null"),
    shown("router_id", "null"),
    shown("status", r#""DOWN""#),
]);

pub(super) const FLOATING_IPS: Resource = Resource {
    kind: &FLOATING_IP,
    prepare,
    release: |cloud, floating| {
        cloud.remove_having(&PORT, "device_id", &floating["id"]);
        Ok(())
    },
    derived: |_, _| Value::Null,
};

pub fn unbound() -> Value {
    json!({"port_id": null, "fixed_ip_address": null, "router_id": null, "status": "DOWN"})
}

fn prepare(cloud: &mut Cloud, floating: &mut Value, given: &Value) -> Result<()> {
    if floating["floating_ip_address"].is_null() {
        let network = floating["floating_network_id"].text();
        let port = external_port(cloud, network, "network:floatingip", floating.id())?;
        floating["floating_ip_address"] = port["fixed_ips"][0]["ip_address"].clone();
        let (wanted, actual) = (&floating["subnet_id"], &port["fixed_ips"][0]["subnet_id"]);
        bad_request(format!("Subnet {wanted} is not on that network"))
            .when(!wanted.is_null() && wanted != actual)?;
    }
    match given.get("port_id") {
        Some(Value::String(port)) => {
            floating.merge(binding(cloud, floating, port, &given["fixed_ip_address"])?)
        }
        Some(_) => floating.merge(unbound()),
        None => {}
    }
    Ok(())
}

fn binding(cloud: &Cloud, floating: &Value, port_id: &str, address: &Value) -> Result<Value> {
    let port = visible(cloud, &PORT, port_id)?;
    bad_request(format!("Port {port_id} is associated with a different tenant"))
        .when(!cloud.owns(&port))?;
    let candidates = port["fixed_ips"].items().iter().filter(|fixed| {
        cidr(&fixed["ip_address"]).addr().is_ipv4()
            && (address.is_null() || fixed["ip_address"] == *address)
    });
    let [fixed] = candidates.collect::<Vec<_>>()[..] else {
        return Err(bad_request(format!(
            "Port {port_id} needs exactly one matching fixed IPv4 address"
        )));
    };
    let network = &floating["floating_network_id"];
    let router = cloud.all(&ROUTER).find(|router| {
        router["external_gateway_info"]["network_id"] == *network
            && interface_on(cloud, router, &fixed["subnet_id"]).is_some()
    });
    let router = router.ok_or_else(|| {
        let (network, subnet) = (network.text(), fixed["subnet_id"].text());
        let message = format!("External network {network} is not reachable from subnet {subnet}.");
        Fault::typed(404, "ExternalGatewayForFloatingIPNotFound", message)
    })?;
    let rival = cloud.having(&FLOATING_IP, "port_id", &port["id"]).into_iter().any(|other| {
        other["id"] != floating["id"] && other["fixed_ip_address"] == fixed["ip_address"]
    });
    let message = format!("Port {port_id} already has a floating IP on that external network.");
    conflict("FloatingIPPortAlreadyAssociated", message).when(rival)?;
    Ok(
        json!({"fixed_ip_address": fixed["ip_address"], "router_id": router["id"], "status": "ACTIVE"}),
    )
}
