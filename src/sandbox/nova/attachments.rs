//! The volumes and ports of a server.

use serde_json::{Value, json};

use super::server::{SETTLED, ZONE, require};
use crate::sandbox::cinder::VOLUME;
use crate::sandbox::cloud::{Cloud, Json, Row};
use crate::sandbox::http::{Answer, Fault, Reply, Request, Result};
use crate::sandbox::neutron::{PORT, delete_port};
use crate::sandbox::schema::Type::Id;
use crate::sandbox::schema::{NAME, check_body, nullable, required};

pub fn reserve_volume(
    cloud: &mut Cloud,
    server: &Value,
    volume: &Value,
    dies_with_server: bool,
) -> Result<()> {
    let (id, status) = (volume.id(), volume["status"].text());
    Fault::bad(format!(
        "Invalid volume: volume {id} status must be 'available'. Currently in '{status}'"
    ))
    .when(status != "available")?;
    let is_elsewhere = volume["availability_zone"] != server[ZONE];
    Fault::bad(format!(
        "Invalid volume: Instance {} and volume {id} are not in the same availability_zone.",
        server.id()
    ))
    .when(is_elsewhere && !cloud.options.variant.attaches_across_zones())?;
    let taken = cloud.having(&VOLUME, "_server", &server["id"]);
    let first = if server["image"] == "" { 'a' } else { 'b' };
    let mut devices = (first..='z').map(|letter| format!("/dev/sd{letter}"));
    let device = devices.find(|device| taken.iter().all(|other| other["_device"] != *device));
    let device = device.ok_or_else(|| {
        Fault::new(403, "The maximum allowed number of disk devices has been exceeded.")
    })?;
    let reserved = json!({
        "status": "reserved", "_server": server.id(), "_device": device,
        "_dies_with_server": dies_with_server,
    });
    cloud.set(&VOLUME, id, reserved);
    Ok(())
}

fn attachment(volume: &Value) -> Value {
    json!({"id": volume["id"], "volumeId": volume["id"], "serverId": volume["_server"], "device": volume["_device"]})
}

pub fn attach_volume(cloud: &mut Cloud, server: &Value, id: &str) {
    if let Some(volume) = cloud.find(&VOLUME, id).filter(|volume| volume["_server"] == server["id"])
    {
        let attached = json!({"id": id, "volume_id": id, "server_id": server.id(), "device": volume["_device"]});
        cloud.set(&VOLUME, id, json!({"status": "in-use", "attachments": [attached]}));
    }
}

fn detach_volume(cloud: &mut Cloud, id: &str) {
    cloud.set(&VOLUME, id, json!({"status": "available", "attachments": [], "_server": null}));
}

pub fn free_port(cloud: &Cloud, id: &str) -> Result<Row> {
    let port = cloud.referenced(&PORT, id)?;
    Fault::conflict(format!("Port {id} is still in use.")).when(port["device_id"] != "")?;
    Fault::bad(format!("Port {id} requires a FixedIP in order to be used."))
        .when(port["fixed_ips"].items().is_empty())?;
    Ok(port)
}

pub fn bind_port(cloud: &mut Cloud, server: &Value, id: &str) {
    let owner = format!("compute:{}", server[ZONE].text());
    let bound = json!({"device_id": server.id(), "device_owner": owner, "status": "ACTIVE"});
    cloud.set(&PORT, id, bound);
}

/// Nova deletes the ports that it made, and only unbinds the others.
fn release_port(cloud: &mut Cloud, port: &Value) {
    if port["_dies_with_server"] == true {
        delete_port(cloud, port.id());
    } else {
        cloud.set(&PORT, port.id(), json!({"device_id": "", "device_owner": "", "status": "DOWN"}));
    }
}

pub fn release_all(cloud: &mut Cloud, server: &Value) {
    for port in cloud.having(&PORT, "device_id", &server["id"]) {
        release_port(cloud, &port);
    }
    for volume in cloud.having(&VOLUME, "_server", &server["id"]) {
        if volume["_dies_with_server"] == true {
            cloud.remove(&VOLUME, volume.id());
        } else {
            detach_volume(cloud, volume.id());
        }
    }
}

fn find_attached(attached: Vec<Row>, server: &Value, id: &str) -> Result<Row> {
    let missing = || Fault::new(404, format!("{id} is not attached to instance {}", server.id()));
    attached.into_iter().find(|it| it.id() == id).ok_or_else(missing)
}

pub fn volumes(cloud: &mut Cloud, request: &Request, server: Row, path: &[&str]) -> Answer {
    let attached = cloud.having(&VOLUME, "_server", &server["id"]);
    match (request.method.as_str(), path) {
        ("GET", []) => {
            let listed: Value = attached.iter().map(|volume| attachment(volume)).collect();
            Ok(Reply::json(200, json!({"volumeAttachments": listed})))
        }
        ("POST", []) => {
            let given = request.wrapped("volumeAttachment")?;
            check_body(&[required("volumeId", Id), nullable("device", NAME)], &given)?;
            require(&server, "attach_volume", SETTLED)?;
            let volume = cloud.get(&VOLUME, given["volumeId"].text())?;
            reserve_volume(cloud, &server, &volume, false)?;
            let body = json!({"volumeAttachment": attachment(&*cloud.get(&VOLUME, volume.id())?)});
            cloud.later(move |cloud| attach_volume(cloud, &server, volume.id()));
            Ok(Reply::json(200, body))
        }
        ("DELETE", [id]) => {
            let volume = find_attached(attached, &server, id)?;
            require(&server, "detach_volume", SETTLED)?;
            Fault::bad("Cannot detach a root device volume")
                .when(volume["_device"] == "/dev/sda")?;
            Fault::bad("Invalid volume: Unable to detach volume. Volume status must be 'in-use'.")
                .when(volume["status"] != "in-use")?;
            cloud.set(&VOLUME, id, json!({"status": "detaching"}));
            cloud.later(move |cloud| detach_volume(cloud, volume.id()));
            Ok(Reply::empty(202))
        }
        _ => Err(Fault::no_route()),
    }
}

pub fn interfaces(cloud: &mut Cloud, request: &Request, server: &Value, path: &[&str]) -> Answer {
    let view = |port: &Row| {
        json!({
            "port_id": port["id"], "net_id": port["network_id"], "mac_addr": port["mac_address"],
            "fixed_ips": port["fixed_ips"], "port_state": port["status"],
        })
    };
    let attached = cloud.having(&PORT, "device_id", &server["id"]);
    match (request.method.as_str(), path) {
        ("GET", []) => Ok(Reply::json(
            200,
            json!({"interfaceAttachments": attached.iter().map(view).collect::<Value>()}),
        )),
        ("POST", []) => {
            let given = request.wrapped("interfaceAttachment")?;
            check_body(&[required("port_id", Id)], &given)?;
            require(server, "attach_interface", SETTLED)?;
            let id = given["port_id"].text();
            cloud.get(&PORT, id)?;
            free_port(cloud, id)?;
            bind_port(cloud, server, id);
            Ok(Reply::json(200, json!({"interfaceAttachment": view(&cloud.get(&PORT, id)?)})))
        }
        ("DELETE", [id]) => {
            let port = find_attached(attached, server, id)?;
            require(server, "detach_interface", SETTLED)?;
            cloud.later(move |cloud| release_port(cloud, &port));
            Ok(Reply::empty(202))
        }
        _ => Err(Fault::no_route()),
    }
}
