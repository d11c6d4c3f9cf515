//! Neutron LBaaS v2 with its haproxy driver, after neutron-lbaas of Queens.

use serde_json::{Value, json};

use super::{SUBNET, bad_request, conflict, create_port, delete_port, place_on, visible};
use crate::sandbox::cloud::{Cloud, Json, Row};
use crate::sandbox::http::{Answer, Fault, Reply, Request, Result};
use crate::sandbox::schema::Type::{Id, Ip, Number, OneOf};
use crate::sandbox::schema::{
    COUNT, Field, Kind, PORT_NUMBER, field, flag, nullable, required, shown, text,
};
use crate::sandbox::{balancer_paths, listing};

pub const EXTENSIONS: [&str; 3] = ["lbaasv2", "shared_pools", "hm_max_retries_down"];
const STATUS: &str = "provisioning_status";
const COMMON: &[Field] = &[text("name"), flag("admin_state_up", true), shown("tenant_id", "null")];
const PROTOCOL: Field = required("protocol", OneOf(&["TCP", "HTTP", "HTTPS"])).fixed();

pub const BALANCER: Kind = Kind::new("LoadBalancerV2", "loadbalancer").common(COMMON).own(&[
    text("description"),
    required("vip_subnet_id", Id).fixed(),
    nullable("vip_address", Ip).fixed(),
    field("provider", OneOf(&["haproxy"])).default(r#""haproxy""#).fixed(),
    shown("vip_port_id", "null"),
    shown(STATUS, r#""ACTIVE""#),
    shown("operating_status", r#""ONLINE""#),
]);

const LISTENER: Kind = Kind::new("ListenerV2", "listener").common(COMMON).own(&[
    text("description"),
    required("loadbalancer_id", Id).fixed(),
    nullable("default_pool_id", Id),
    PROTOCOL,
    required("protocol_port", PORT_NUMBER).fixed(),
]);

const POOL: Kind = Kind::new("PoolV2", "pool").common(COMMON).own(&[
    text("description"),
    required("loadbalancer_id", Id).fixed(),
    PROTOCOL,
    required("lb_algorithm", OneOf(&["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP"])),
]);

const MEMBER: Kind = Kind::new("MemberV2", "member").common(COMMON).own(&[
    required("address", Ip).fixed(),
    required("protocol_port", PORT_NUMBER).fixed(),
    required("subnet_id", Id).fixed(),
    field("weight", Number(0, 256)).default("1"),
]);

const MONITOR: Kind = Kind::new("HealthMonitorV2", "healthmonitor").common(COMMON).own(&[
    required("pool_id", Id).fixed(),
    required("type", OneOf(&["PING", "TCP", "HTTP", "HTTPS"])).fixed(),
    required("delay", COUNT),
    required("timeout", COUNT),
    required("max_retries", Number(1, 10)),
    field("max_retries_down", Number(1, 10)).default("3"),
]);

pub fn handle(cloud: &mut Cloud, request: &Request, path: &[&str]) -> Answer {
    let kinds = [&BALANCER, &LISTENER, &POOL, &MEMBER, &MONITOR];
    let (kind, pool, rest) = balancer_paths::route(cloud, path, kinds)?;
    let show = |status, item: &Value| Ok(Reply::json(status, kind.wrap(view(kind, item))));
    match (request.method.as_str(), rest) {
        ("GET", []) => {
            let in_scope = |it: &&Row| pool.as_ref().is_none_or(|of| it["pool_id"] == of["id"]);
            let items = cloud.all(kind).filter(in_scope).map(|item| view(kind, item)).collect();
            listing::page(cloud, request, kind, listing::select(request, kind, items)?)
        }
        ("GET", [id]) => show(200, &*cloud.get(kind, id)?),
        ("POST", []) => {
            let mut item = kind.create(&request.wrapped(kind.one)?)?;
            item["tenant_id"] = json!(cloud.project_id);
            if let Some(pool) = pool {
                item["pool_id"] = pool["id"].clone();
            }
            show(201, &*create(cloud, kind, item)?)
        }
        ("PUT", [id]) => {
            let item = kind.update(&*cloud.get(kind, id)?, &request.wrapped(kind.one)?)?;
            cloud.put(kind, item.clone());
            begin_change(cloud, &item, "PENDING_UPDATE")?;
            show(200, &item)
        }
        ("DELETE", [id]) => {
            let item = cloud.get(kind, id)?;
            delete(cloud, kind, item).map(|()| Reply::empty(204))
        }
        _ => Err(Fault::no_route()),
    }
}

fn create(cloud: &mut Cloud, kind: &Kind, mut item: Value) -> Result<Row> {
    if kind.one == BALANCER.one {
        let subnet = visible(cloud, &SUBNET, item["vip_subnet_id"].text())?;
        // It names no security group, and so gets the project's default.
        let port = place_on(&subnet, &item["vip_address"]).with(json!({
            "name": format!("loadbalancer-{}", item.id()),
            "device_id": item.id(), "device_owner": "neutron:LOADBALANCERV2",
        }));
        let port = create_port(cloud, port, Value::Null)?;
        let (id, address) = (item["id"].clone(), &port["fixed_ips"][0]["ip_address"]);
        item.merge(
            json!({"vip_port_id": port.id(), "vip_address": address, "loadbalancer_id": id}),
        );
        let balancer = cloud.put(kind, item);
        begin_change(cloud, &balancer, "PENDING_CREATE")?;
        return cloud.get(kind, balancer.id());
    }
    if let Some(pool) = item["pool_id"].as_str() {
        item["loadbalancer_id"] = cloud.get(&POOL, pool)?["loadbalancer_id"].clone();
    }
    if let Some(pool) = item["default_pool_id"].as_str() {
        bad_request("Listener and pool must be on the same loadbalancer.")
            .when(cloud.get(&POOL, pool)?["loadbalancer_id"] != item["loadbalancer_id"])?;
    }
    let (error, identity): (_, &[&str]) = match kind.one {
        "listener" => {
            ("LoadBalancerListenerProtocolPortExists", &["loadbalancer_id", "protocol_port"])
        }
        "member" => ("MemberExists", &["pool_id", "address", "protocol_port"]),
        "healthmonitor" => ("OneHealthMonitorPerPool", &["pool_id"]),
        _ => ("", &["id"]),
    };
    let exists = cloud.all(kind).any(|other| identity.iter().all(|key| other[key] == item[key]));
    conflict(error, format!("Such a {} is present already.", kind.one)).when(exists)?;
    begin_change(cloud, &item, "PENDING_UPDATE")?;
    Ok(cloud.put(kind, item))
}

/// Nothing cascades, but for a pool's members.
fn delete(cloud: &mut Cloud, kind: &Kind, item: Row) -> Result<()> {
    for (user, key) in
        [(&LISTENER, "loadbalancer_id"), (&POOL, "loadbalancer_id"), (&MONITOR, "pool_id")]
    {
        conflict("EntityInUse", format!("A {} is using this {}", user.one, kind.one))
            .when(cloud.has(user, key, &item["id"]))?;
    }
    if kind.one == BALANCER.one {
        return begin_change(cloud, &item, "PENDING_DELETE");
    }
    begin_change(cloud, &item, "PENDING_UPDATE")?;
    cloud.set_having(&LISTENER, "default_pool_id", &item["id"], json!({"default_pool_id": null}));
    cloud.remove_having(&MEMBER, "pool_id", &item["id"]);
    cloud.remove(kind, item.id());
    Ok(())
}

/// The balancer that `item` is, or belongs to, takes no other change until this one has settled.
fn begin_change(cloud: &mut Cloud, item: &Value, status: &'static str) -> Result<()> {
    let balancer = cloud.get(&BALANCER, item["loadbalancer_id"].text())?;
    let (now, id) = (balancer[STATUS].text(), balancer.id());
    conflict("StateInvalid", format!("Invalid state {now} of loadbalancer resource {id}"))
        .when(now.starts_with("PENDING"))?;
    cloud.set(&BALANCER, id, json!({STATUS: status}));
    cloud.later(move |cloud| {
        cloud.set(&BALANCER, balancer.id(), json!({STATUS: "ACTIVE"}));
        if status == "PENDING_DELETE" {
            cloud.remove(&BALANCER, balancer.id());
            delete_port(cloud, balancer["vip_port_id"].text());
        }
    });
    Ok(())
}

/// Relations are shown as lists of ids, not in the keys that a request gives them in.
fn view(kind: &Kind, item: &Value) -> Value {
    let view = item.with(match kind.one {
        "listener" | "pool" => json!({"loadbalancers": [{"id": item["loadbalancer_id"]}]}),
        "healthmonitor" => json!({"pools": [{"id": item["pool_id"]}]}),
        _ => Value::Null,
    });
    view.without("loadbalancer_id").unwrap_or(view)
}
