//! Listeners, pools, members and monitors.

use serde_json::{Value, json};

use super::kinds::{BALANCER, LISTENER, MEMBER, MONITOR, POOL};
use super::{STATUS, begin_change, belonging, check_mutable, updating};
use crate::sandbox::cloud::{Cloud, Json, Row};
use crate::sandbox::http::{Fault, Result};
use crate::sandbox::neutron::SUBNET;
use crate::sandbox::schema::Kind;

/// Creates a part by a request of its own, which names what it belongs to.
pub fn create(cloud: &mut Cloud, kind: &Kind, pool: Option<&Value>, given: &Value) -> Result<Row> {
    kind.create(given)?;
    let parents = [("listener_id", &LISTENER), ("pool_id", &POOL), ("loadbalancer_id", &BALANCER)];
    let named = parents
        .iter()
        .find_map(|(key, of)| Some(cloud.get(of, given[key].as_str()?)))
        .transpose()?;
    let parent = pool.or(named.as_deref());
    let parent = parent
        .ok_or_else(|| Fault::bad(format!("A {} needs the id of what it belongs to.", kind.one)))?;
    if [MEMBER.one, MONITOR.one].contains(&kind.one) {
        check_mutable(parent)?;
    }
    let balancer = begin_change(cloud, parent)?;
    let part =
        add(cloud, kind, &balancer, pool.map(Json::id).or(given["pool_id"].as_str()), given)?;
    if given["listener_id"].is_string() {
        Fault::conflict("Only one pool is allowed per listener.")
            .when(parent["default_pool_id"].is_string())?;
        save(cloud, &LISTENER, &balancer, parent.with(json!({"default_pool_id": part.id()})))?;
    }
    Ok(part)
}

/// Adds a part, and those nested in it, to a balancer that is being changed.
pub fn add(
    cloud: &mut Cloud,
    kind: &Kind,
    balancer: &Value,
    pool: Option<&str>,
    given: &Value,
) -> Result<Row> {
    let part = kind.create(given)?.with(belonging(cloud, balancer.id()));
    let parents = json!({"_pool": pool, "loadbalancer_id": balancer.id()});
    let part = save(cloud, kind, balancer, part.with(parents))?;
    let members = given["members"].items().iter().map(|member| (&MEMBER, member));
    let monitor = given.get("healthmonitor").map(|monitor| (&MONITOR, monitor));
    for (kind, nested) in members.chain(monitor) {
        add(cloud, kind, balancer, Some(part.id()), nested)?;
    }
    Ok(part)
}

pub fn save(cloud: &mut Cloud, kind: &Kind, balancer: &Value, mut part: Value) -> Result<Row> {
    if balancer["provider"] == "amphora" && balancer[STATUS] == "PENDING_CREATE" {
        // Zed's amphora driver neither checks nor builds the parts that come with a new balancer.
        part["_overlooked"] = json!(true);
    } else {
        check_provider(kind, balancer["provider"].text(), &part)?;
    }
    let clashes = |keys: &[&str]| {
        cloud.all(kind).any(|other| {
            other["id"] != part["id"] && keys.iter().all(|key| other[key] == part[key])
        })
    };
    match kind.one {
        "listener" => {
            Fault::conflict(format!(
                "Another listener on this load balancer is already using protocol_port {}",
                part["protocol_port"]
            ))
            .when(clashes(&["_balancer", "protocol", "protocol_port"]))?;
            check_listener(cloud, balancer, &part)?;
            if part["allowed_cidrs"].items().is_empty() {
                part["allowed_cidrs"] = Value::Null;
            }
        }
        "member" => {
            Fault::conflict(format!(
                "Another member on this pool is already using ip {} on protocol_port {}",
                part["address"].text(),
                part["protocol_port"]
            ))
            .when(clashes(&["_pool", "address", "protocol_port"]))?;
            part["subnet_id"].as_str().map(|id| cloud.referenced(&SUBNET, id)).transpose()?;
        }
        "healthmonitor" => {
            Fault::conflict("This pool already has a health monitor").when(clashes(&["_pool"]))?;
            let speaks_http = part["type"].text().starts_with("HTTP");
            for (key, default) in
                [("http_method", "GET"), ("url_path", "/"), ("expected_codes", "200")]
            {
                Fault::bad(format!(
                    "{key} is not a valid option for health monitors of type {}",
                    part["type"].text()
                ))
                .when(!speaks_http && !part[key].is_null())?;
                if speaks_http && part[key].is_null() {
                    part[key] = json!(default);
                }
            }
        }
        _ => {}
    }
    Ok(cloud.put(kind, part))
}

fn check_listener(cloud: &Cloud, balancer: &Value, listener: &Value) -> Result<()> {
    let is_v6 = |address: &Value| address.text().contains(':');
    for range in listener["allowed_cidrs"].items() {
        Fault::bad(format!(
            "Validation failure: CIDR {} IP version incompatible with VIP {} IP version.",
            range.text(),
            balancer["vip_address"].text()
        ))
        .when(is_v6(range) != is_v6(&balancer["vip_address"]))?;
    }
    let Some(id) = listener["default_pool_id"].as_str() else { return Ok(()) };
    let pool = cloud
        .find(&POOL, id)
        .filter(|pool| pool["_balancer"] == balancer["id"])
        .ok_or_else(|| POOL.not_found(id))?;
    let (front, back) = (listener["protocol"].text(), pool["protocol"].text());
    let fits = matches!(
        (front, back),
        ("TCP", "HTTP" | "HTTPS")
            | ("HTTPS", "TCP")
            | ("TCP" | "HTTP" | "HTTPS", "PROXY" | "PROXYV2")
    );
    Fault::bad(format!("Validation failure: The pool protocol '{back}' is invalid while the listener protocol is '{front}'."))
        .when(front != back && !fits)
}

fn check_provider(kind: &Kind, provider: &str, part: &Value) -> Result<()> {
    let transport = |key: &str| matches!(part[key].text(), "TCP" | "UDP" | "SCTP" | "UDP-CONNECT");
    let lacking = match (provider == "ovn", kind.one) {
        (ovn, "pool") if ovn != (part["lb_algorithm"] == "SOURCE_IP_PORT") => {
            part["lb_algorithm"].text()
        }
        (true, "listener" | "pool") if !transport("protocol") => part["protocol"].text(),
        (true, "listener") if !part["allowed_cidrs"].items().is_empty() => "allowed_cidrs",
        (true, "member") if !part["monitor_port"].is_null() => "monitor_port",
        (true, "healthmonitor") if !transport("type") => part["type"].text(),
        _ => return Ok(()),
    };
    let message = format!("Provider '{provider}' does not support a requested option: {lacking}");
    Err(Fault::new(501, message))
}

/// Members are matched by address and port. Those not listed go, unless the change is `additive`.
pub fn set_members(cloud: &mut Cloud, pool: &Value, wanted: &Value, additive: bool) -> Result<()> {
    Fault::bad("Invalid input for field/attribute members.").when(!wanted.is_array())?;
    check_mutable(pool)?;
    let balancer = begin_change(cloud, pool)?;
    let mut unlisted = cloud.having(&MEMBER, "_pool", &pool["id"]);
    for given in wanted.items() {
        let same =
            |old: &mut Row| ["address", "protocol_port"].iter().all(|key| old[key] == given[key]);
        match unlisted.extract_if(.., same).next() {
            Some(old) => {
                MEMBER.create(given)?;
                let kept = updating().with(json!({"subnet_id": old["subnet_id"]}));
                save(cloud, &MEMBER, &balancer, old.with(given.clone()).with(kept))?
            }
            None => add(cloud, &MEMBER, &balancer, Some(pool.id()), given)?,
        };
    }
    for old in unlisted.iter().filter(|_| !additive) {
        cloud.set(&MEMBER, old.id(), json!({STATUS: "PENDING_DELETE"}));
    }
    Ok(())
}

/// A pool takes its members and its monitor along.
pub fn remove(cloud: &mut Cloud, kind: &Kind, part: &Value) {
    cloud.set_having(&LISTENER, "default_pool_id", &part["id"], json!({"default_pool_id": null}));
    cloud.remove_having(&MEMBER, "_pool", &part["id"]);
    cloud.remove_having(&MONITOR, "_pool", &part["id"]);
    cloud.remove(kind, part.id());
}
