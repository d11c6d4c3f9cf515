//! Octavia: routes, and the rule that a balancer takes one change at a time.

mod balancer;
mod kinds;
mod monitor_ports;
mod parts;

use serde_json::{Value, json};

use super::cloud::{Cloud, Json, Row, now};
use super::fixtures::{BALANCER_FLAVORS, ZONES};
use super::http::{Answer, Fault, Reply, Request, Result};
use super::schema::Kind;
use super::{Service, balancer_paths, listing, quota};
pub use kinds::BALANCER;
use kinds::{LISTENER, MEMBER, MONITOR, PARTS, POOL};

const STATUS: &str = "provisioning_status";

pub fn handle(cloud: &mut Cloud, request: &Request) -> Answer {
    let method = request.method.as_str();
    let path = request.below("/v2/lbaas/").or_else(|_| request.below("/v2.0/lbaas/"))?;
    let (kind, pool, rest) = match path.as_slice() {
        ["providers"] if method == "GET" => {
            let describe = |name| json!({"name": name, "description": "Simulated"});
            let providers: Value =
                cloud.options.variant.providers().into_iter().map(describe).collect();
            return Ok(Reply::json(200, json!({"providers": providers})));
        }
        ["quotas", _] if method == "GET" => {
            return Ok(Reply::json(200, json!({"quota": quota::bare(cloud, Service::Octavia)})));
        }
        ["flavors"] if method == "GET" => {
            let flavors =
                BALANCER_FLAVORS.map(|(id, name)| json!({"id": id, "name": name, "enabled": true}));
            return Ok(Reply::json(200, json!({"flavors": flavors})));
        }
        ["availabilityzones"] if method == "GET" => {
            let zones = ZONES.map(|name| json!({"name": name, "enabled": true}));
            return Ok(Reply::json(200, json!({"availability_zones": zones})));
        }
        path => {
            balancer_paths::route(cloud, path, [&BALANCER, &LISTENER, &POOL, &MEMBER, &MONITOR])?
        }
    };
    let in_scope = |item: &Row| pool.as_ref().is_none_or(|pool| item["_pool"] == pool["id"]);
    let find =
        |cloud: &Cloud, id| cloud.find(kind, id).filter(in_scope).ok_or_else(|| kind.not_found(id));
    let show = |cloud: &Cloud, status, item: &Value| {
        Reply::json(status, kind.wrap(listing::project(request, view(cloud, kind, item))))
    };
    match (method, rest, &pool) {
        ("GET", [], _) => {
            let items =
                cloud.all(kind).filter(|item| in_scope(item)).map(|item| Value::clone(item));
            let items = listing::select(request, kind, items.collect())?;
            let views = items.iter().map(|item| view(cloud, kind, item));
            listing::page(cloud, request, kind, views.collect())
        }
        ("GET", [id], _) => Ok(show(cloud, 200, &*find(cloud, id)?)),
        ("POST", [], _) => {
            let given = request.wrapped(kind.one)?;
            let item = match kind.one {
                "loadbalancer" => balancer::create(cloud, &given)?,
                _ => parts::create(cloud, kind, pool.as_deref(), &given)?,
            };
            Ok(show(cloud, 201, &item))
        }
        ("PUT", [], Some(pool)) => {
            let wanted = request.wrapped(&MEMBER.many())?;
            parts::set_members(cloud, pool, &wanted, request.flag("additive_only"))?;
            Ok(Reply::empty(202))
        }
        ("PUT", [id], _) => {
            let item = kind.update(&*find(cloud, id)?, &request.wrapped(kind.one)?)?;
            let balancer = begin_change(cloud, &item)?;
            let item = parts::save(cloud, kind, &balancer, item.with(updating()))?;
            Ok(show(cloud, 200, &item))
        }
        ("DELETE", [id], _) => {
            let item = find(cloud, id)?;
            if kind.one == BALANCER.one {
                balancer::delete(cloud, item, request.flag("cascade"))?;
            } else {
                begin_change(cloud, &item)?;
                cloud.set(kind, id, json!({STATUS: "PENDING_DELETE"}));
            }
            Ok(Reply::empty(204))
        }
        _ => Err(Fault::no_route()),
    }
}

fn updating() -> Value {
    json!({STATUS: "PENDING_UPDATE", "updated_at": now(Service::Octavia)})
}

/// What every new resource is stamped with.
fn belonging(cloud: &Cloud, balancer_id: &str) -> Value {
    json!({"project_id": cloud.project_id, "created_at": now(Service::Octavia), "_balancer": balancer_id})
}

/// Makes the balancer that `item` belongs to immutable until the change has settled.
fn begin_change(cloud: &mut Cloud, item: &Value) -> Result<Row> {
    if let Some(pool) = cloud.find(&POOL, item["_pool"].text()) {
        check_mutable(&pool)?;
    }
    let balancer = cloud.get(&BALANCER, item["_balancer"].text())?;
    Fault::conflict(format!("Load Balancer {} is immutable and cannot be updated.", balancer.id()))
        .when(balancer[STATUS] != "ACTIVE")?;
    cloud.set(&BALANCER, balancer.id(), updating());
    let id = balancer["id"].clone();
    cloud.later(move |cloud| settle(cloud, &id));
    Ok(balancer)
}

/// A pool's members and monitor change only while the pool itself is at rest.
fn check_mutable(pool: &Value) -> Result<()> {
    Fault::conflict(format!("Pool {} is immutable and cannot be updated.", pool.id()))
        .when(pool[STATUS] != "ACTIVE")
}

fn settle(cloud: &mut Cloud, balancer_id: &Value) {
    for kind in PARTS.into_iter().chain([&BALANCER]) {
        for item in cloud.having(kind, "_balancer", balancer_id) {
            if item[STATUS] == "PENDING_DELETE" {
                parts::remove(cloud, kind, &item);
            } else if item[STATUS] != "PENDING_CREATE" || item["_overlooked"] != true {
                cloud.set(kind, item.id(), json!({STATUS: "ACTIVE"}));
            }
        }
    }
    monitor_ports::reconcile(cloud);
}

/// Relations are shown as lists of ids, not in the keys that a request gives them in.
fn view(cloud: &Cloud, kind: &Kind, item: &Value) -> Value {
    let ids = |kind, key| -> Value {
        let related = cloud.having(kind, key, &item["id"]);
        related.iter().map(|other| json!({"id": other["id"]})).collect()
    };
    let balancers = json!([{"id": item["_balancer"]}]);
    let mut view = item.with(match kind.one {
        "loadbalancer" => {
            json!({"listeners": ids(&LISTENER, "_balancer"), "pools": ids(&POOL, "_balancer")})
        }
        "listener" => json!({"loadbalancers": balancers}),
        "pool" => json!({
            "loadbalancers": balancers, "listeners": ids(&LISTENER, "default_pool_id"),
            "members": ids(&MEMBER, "_pool"), "healthmonitor_id": ids(&MONITOR, "_pool")[0]["id"],
        }),
        "healthmonitor" => json!({"pools": [{"id": item["_pool"]}]}),
        _ => Value::Null,
    });
    for key in ["loadbalancer_id", "listener_id", "pool_id", "default_pool", "healthmonitor"] {
        view = view.without(key).unwrap_or(view);
    }
    view
}
