//! The port that ML2/OVN keeps on each network, from which it serves metadata.

use serde_json::{Value, json};

use super::{NETWORK, PORT, create_port};
use crate::sandbox::cloud::{Cloud, Json, Row};
use crate::sandbox::http::Result;

fn of_network(cloud: &Cloud, network_id: &Value) -> Option<Row> {
    cloud.having(&PORT, "device_id", &device(network_id)).pop()
}

fn device(network_id: &Value) -> Value {
    json!(format!("ovnmeta-{}", network_id.text()))
}

pub fn create(cloud: &mut Cloud, network: &Value) -> Result<()> {
    cloud.put(&NETWORK, network.clone());
    let port = json!({
        "network_id": network.id(), "device_owner": "network:distributed",
        "device_id": device(&network["id"]),
    });
    create_port(cloud, port, Value::Null).map(drop)
}

pub fn delete(cloud: &mut Cloud, network: &Value) {
    cloud.remove_having(&PORT, "device_id", &device(&network["id"]));
}

/// It takes the first address of a new IPv4 subnet that has DHCP.
pub fn join(cloud: &mut Cloud, subnet: &Value) {
    let Some(port) = of_network(cloud, &subnet["network_id"]) else { return };
    let first = &subnet["allocation_pools"][0]["start"];
    if subnet["enable_dhcp"] == true && subnet["ip_version"] == 4 && first.is_string() {
        let mut addresses = port["fixed_ips"].items().to_vec();
        addresses.push(json!({"subnet_id": subnet.id(), "ip_address": first}));
        cloud.set(&PORT, port.id(), json!({"fixed_ips": addresses}));
    }
}

pub fn leave(cloud: &mut Cloud, subnet: &Value) {
    let Some(port) = of_network(cloud, &subnet["network_id"]) else { return };
    let mut addresses = port["fixed_ips"].items().to_vec();
    addresses.retain(|fixed| fixed["subnet_id"] != subnet["id"]);
    cloud.set(&PORT, port.id(), json!({"fixed_ips": addresses}));
}
