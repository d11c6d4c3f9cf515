//! The ports from which the provider `ovn` checks members: one in each subnet, shared by all balancers.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::kinds::{BALANCER, MEMBER, MONITOR};
use crate::sandbox::Quirk;
use crate::sandbox::cloud::{Cloud, Json};
use crate::sandbox::neutron::{PORT, SUBNET, create_port, delete_port};

const OWNER: &str = "ovn-lb-hm:distributed";

/// Makes those that monitored members need, and deletes the others.
pub fn reconcile(cloud: &mut Cloud) {
    if !cloud.options.variant.has(Quirk::OVN_MONITOR_PORTS) {
        return;
    }
    let mut lacking = monitored_subnets(cloud);
    for port in cloud.having(&PORT, "device_owner", &json!(OWNER)) {
        if !lacking.remove(port["fixed_ips"][0]["subnet_id"].text()) {
            delete_port(cloud, port.id());
        }
    }
    for id in lacking {
        let Some(subnet) = cloud.find(&SUBNET, &id) else { continue };
        let name = format!("ovn-lb-hm-{id}");
        let port = json!({
            "name": name, "network_id": subnet["network_id"], "fixed_ips": [{"subnet_id": id}],
            "port_security_enabled": false, "device_owner": OWNER, "device_id": name,
        });
        if let Err(fault) = create_port(cloud, port, Value::Null) {
            tracing::debug!("the sandbox could not make {name}: {}", fault.message);
        }
    }
}

fn monitored_subnets(cloud: &Cloud) -> BTreeSet<String> {
    let monitored = cloud.all(&MEMBER).filter(|it| cloud.has(&MONITOR, "_pool", &it["_pool"]));
    let subnets = monitored.filter_map(|member| {
        let balancer = cloud.find(&BALANCER, member["_balancer"].text())?;
        let subnet = member["subnet_id"].as_str().unwrap_or(balancer["vip_subnet_id"].text());
        (balancer["provider"] == "ovn").then(|| subnet.to_owned())
    });
    subnets.collect()
}
