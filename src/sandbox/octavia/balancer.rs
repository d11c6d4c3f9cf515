//! Creating and deleting a whole balancer, with the ports that it takes in Neutron.

use serde_json::{Value, json};

use super::kinds::{BALANCER, LISTENER, PARTS, POOL};
use super::{STATUS, belonging, monitor_ports, parts, settle};
use crate::sandbox::cloud::{Cloud, Json, Row, new_id, new_token};
use crate::sandbox::fixtures::{BALANCER_FLAVORS, ZONES};
use crate::sandbox::http::{Fault, Result};
use crate::sandbox::neutron::{self, PORT, SUBNET, create_port, delete_port, place_on};
use crate::sandbox::{Quirk, Work};

pub fn create(cloud: &mut Cloud, given: &Value) -> Result<Row> {
    let mut balancer = BALANCER.create(given)?;
    let providers = cloud.options.variant.providers();
    if given["provider"].is_null() {
        balancer["provider"] = json!(providers.first());
    }
    let provider = balancer["provider"].text();
    Fault::bad(format!("Provider '{provider}' is not enabled."))
        .when(!providers.contains(&provider))?;
    let (flavor, zone) = (balancer["flavor_id"].as_str(), balancer["availability_zone"].as_str());
    invalid("Invalid flavor_id.")
        .when(flavor.is_some_and(|id| BALANCER_FLAVORS.iter().all(|it| it.0 != id)))?;
    invalid("Invalid availability zone.").when(zone.is_some_and(|zone| !ZONES.contains(&zone)))?;
    balancer.merge(belonging(cloud, balancer.id()));
    balancer.merge(take_address(cloud, &balancer)?);
    let balancer = cloud.put(&BALANCER, balancer);

    // A pool is defined once, at the top or in a listener, and referred to by its name.
    let listeners = given["listeners"].items();
    let inline = listeners.iter().filter_map(|listener| listener.get("default_pool"));
    let defined_inline = inline.filter(|pool| pool.without("name") != Some(json!({})));
    let mut pools: Vec<Row> = Vec::new();
    for pool in given["pools"].items().iter().chain(defined_inline) {
        let is_taken = pools.iter().any(|other| other["name"] == pool["name"]);
        invalid("Pools must be named, uniquely, when creating a fully populated loadbalancer.")
            .when(pool["name"].is_null() || is_taken)?;
        pools.push(parts::add(cloud, &POOL, &balancer, None, pool)?);
    }
    for listener in listeners {
        let pool = listener.get("default_pool").map(|wanted| {
            let pool = pools.iter().find(|pool| pool["name"] == wanted["name"]);
            pool.ok_or_else(|| invalid(&format!("Pool {} is not defined.", wanted["name"])))
        });
        let link = json!({"default_pool_id": pool.transpose()?.map(|pool| pool.id())});
        parts::add(cloud, &LISTENER, &balancer, None, &listener.with(link))?;
    }

    let created = balancer.clone();
    cloud.after(Work::Balancer, move |cloud| {
        if created["provider"] == "ovn" && cloud.options.variant.has(Quirk::OVN_PARTS_LAG) {
            return activate_before_parts(cloud, created);
        }
        let plugged = created["provider"] != "amphora" || plug_amphora(cloud, &created).is_ok();
        settle(cloud, &created["id"]);
        if !plugged {
            cloud.set(&BALANCER, created.id(), json!({STATUS: "ERROR"}));
        }
    });
    Ok(balancer)
}

/// OVN reports on each step by itself, and the balancer is the first.
fn activate_before_parts(cloud: &mut Cloud, balancer: Row) {
    cloud.set(&BALANCER, balancer.id(), json!({STATUS: "ACTIVE"}));
    cloud.later(move |cloud| {
        for kind in PARTS {
            let parts = cloud.having(kind, "_balancer", &balancer["id"]);
            for part in parts.iter().filter(|part| part[STATUS] == "PENDING_CREATE") {
                cloud.set(kind, part.id(), json!({STATUS: "ACTIVE"}));
            }
        }
        monitor_ports::reconcile(cloud);
    });
}

/// Uses the caller's port for the VIP, or makes one.
fn take_address(cloud: &mut Cloud, balancer: &Value) -> Result<Value> {
    let port = match balancer["vip_port_id"].as_str() {
        Some(id) => {
            let port = cloud.referenced(&PORT, id)?;
            invalid(&format!("Port {id} is already used by device {}", port["device_id"].text()))
                .when(port["device_id"] != "")?;
            port
        }
        None => make_vip_port(cloud, balancer)?,
    };
    let fixed = address_on(&port, balancer)?;
    let makes_another = balancer["vip_port_id"].is_string()
        && balancer["provider"] == "ovn"
        && cloud.options.variant.has(Quirk::OVN_TAKES_NO_VIP_PORT);
    let (address, subnet) = (fixed["ip_address"].text(), fixed["subnet_id"].text());
    Fault::new(500, format!("Provider 'ovn' reports error: IP address {address} already allocated in subnet {subnet}"))
        .when(makes_another)?;
    Ok(json!({
        "vip_port_id": port["id"], "vip_network_id": port["network_id"],
        "vip_subnet_id": subnet, "vip_address": address,
    }))
}

fn invalid(why: &str) -> Fault {
    Fault::bad(format!("Validation failure: {why}"))
}

/// Which of the port's addresses is the VIP. A subnet beats an address.
fn address_on<'a>(port: &'a Value, balancer: &Value) -> Result<&'a Value> {
    let all = port["fixed_ips"].items();
    let find = |key: &str, wanted: &Value| all.iter().find(|fixed| fixed[key] == *wanted);
    match (&balancer["vip_subnet_id"], &balancer["vip_address"], all) {
        (Value::Null, Value::Null, [only]) => Ok(only),
        (Value::Null, Value::Null, _) => Err(invalid(
            "VIP port's subnet could not be determined. Please specify either a VIP subnet or address.",
        )),
        (Value::Null, address, _) => find("ip_address", address)
            .ok_or_else(|| invalid("Specified VIP address not found on the specified VIP port.")),
        (subnet, ..) => find("subnet_id", subnet)
            .ok_or_else(|| invalid("the VIP port has no address in that subnet.")),
    }
}

fn make_vip_port(cloud: &mut Cloud, balancer: &Value) -> Result<Row> {
    let subnet = match balancer["vip_subnet_id"].as_str() {
        Some(id) => neutron::visible(cloud, &SUBNET, id).map_err(Fault::into_bad)?,
        None => cloud.having(&SUBNET, "network_id", &balancer["vip_network_id"]).pop().ok_or_else(
            || invalid("VIP must contain one of: vip_port_id, vip_network_id, vip_subnet_id."),
        )?,
    };
    let id = balancer.id();
    let port = if balancer["provider"] == "ovn" {
        json!({"name": format!("ovn-lb-vip-{id}")})
    } else {
        json!({
            "name": format!("octavia-lb-{id}"), "admin_state_up": false,
            "device_owner": "Octavia", "device_id": format!("lb-{id}"),
        })
    };
    let place = place_on(&subnet, &balancer["vip_address"]);
    create_port(cloud, port.with(place), json!({"_balancer": id}))
}

/// The amphora takes a second address. Its port and the VIP port get a security group of the
/// service's project, which the member cannot see, in place of any that they had.
fn plug_amphora(cloud: &mut Cloud, balancer: &Value) -> Result<()> {
    let (groups, service) = (json!([new_id()]), new_token());
    let port = json!({
        "name": format!("octavia-lb-vrrp-{}", new_id()), "network_id": balancer["vip_network_id"],
        "fixed_ips": [{"subnet_id": balancer["vip_subnet_id"]}],
        "allowed_address_pairs": [{"ip_address": balancer["vip_address"]}],
        "device_owner": "compute:amphora", "device_id": new_id(),
    });
    let privileged = json!({"project_id": service, "tenant_id": service, "security_groups": groups, "_balancer": balancer.id()});
    create_port(cloud, port, privileged)?;
    cloud.set(&PORT, balancer["vip_port_id"].text(), json!({"security_groups": groups}));
    Ok(())
}

pub fn delete(cloud: &mut Cloud, balancer: Row, cascade: bool) -> Result<()> {
    let id = balancer.id();
    let has_parts = PARTS.iter().any(|kind| cloud.has(kind, "_balancer", &balancer["id"]));
    invalid(&format!("Cannot delete Load Balancer {id} with children"))
        .when(has_parts && !cascade)?;
    let status = balancer[STATUS].text();
    Fault::conflict(format!("Invalid state {status} of loadbalancer resource {id}"))
        .when(status.starts_with("PENDING"))?;
    cloud.set(&BALANCER, id, json!({STATUS: "PENDING_DELETE"}));
    cloud.later(move |cloud| {
        if balancer["provider"] == "amphora" {
            cloud.set(&PORT, balancer["vip_port_id"].text(), json!({"security_groups": []}));
        }
        for port in cloud.having(&PORT, "_balancer", &balancer["id"]) {
            delete_port(cloud, port.id());
        }
        for kind in PARTS.into_iter().chain([&BALANCER]) {
            cloud.remove_having(kind, "_balancer", &balancer["id"]);
        }
        monitor_ports::reconcile(cloud);
    });
    Ok(())
}
