//! Designate: zones and record sets. No name server answers for them.

use std::net::{Ipv4Addr, Ipv6Addr};

use serde_json::{Value, json};

use super::Service;
use super::cloud::{Cloud, Json, Row, now};
use super::http::{Answer, Fault, Reply, Request, Result};
use super::schema::Type::{List, OneOf, Text};
use super::schema::{COUNT, Field, Kind, NAME, field, nullable, required};
use super::{listing, quota};

const COMMON: &[Field] = &[required("name", NAME).fixed(), nullable("description", Text(160))];

pub const ZONE: Kind = Kind::new("Zone", "zone").common(COMMON).own(&[
    required("email", NAME),
    field("ttl", COUNT).default("3600"),
    field("type", OneOf(&["PRIMARY"])).default(r#""PRIMARY""#).fixed(),
]);

pub const RECORD_SET: Kind = Kind::new("RecordSet", "recordset").common(COMMON).own(&[
    required("type", OneOf(&["A", "AAAA", "CNAME", "MX", "NS", "PTR", "SRV", "TXT"])).fixed(),
    required("records", List(&Text(65535))),
    nullable("ttl", COUNT),
]);

const NAME_SERVER: &str = "ns.sandbox.invalid.";

pub fn handle(cloud: &mut Cloud, request: &Request) -> Answer {
    let method = request.method.as_str();
    let (zone, rest) = match (method, request.below("/v2/")?.as_slice()) {
        ("GET", ["zones"]) => return list(cloud, request, &ZONE, None),
        ("GET", ["recordsets"]) => return list(cloud, request, &RECORD_SET, None),
        ("GET", ["quotas", _]) => {
            return Ok(Reply::json(200, quota::bare(cloud, Service::Designate)));
        }
        ("POST", ["zones"]) => return create_zone(cloud, &request.json()?),
        (_, ["zones", id, rest @ ..]) => (cloud.get(&ZONE, id)?, rest.to_vec()),
        _ => return Err(Fault::no_route()),
    };
    let record_set = |id| {
        let found = cloud.find(&RECORD_SET, id).filter(|set| set["zone_id"] == zone["id"]);
        let found = found.ok_or_else(|| RECORD_SET.not_found(id))?;
        Fault::typed(400, "bad_request", "Managed records may not be changed")
            .when(method != "GET" && found["_managed"] == true)?;
        Ok(found)
    };
    match (method, rest.as_slice()) {
        ("GET", []) => Ok(Reply::json(200, Value::clone(&zone))),
        ("DELETE", []) => Ok(submit(cloud, &ZONE, &zone, "DELETE")),
        ("GET", ["recordsets"]) => list(cloud, request, &RECORD_SET, Some(zone.id())),
        ("GET", ["recordsets", id]) => Ok(Reply::json(200, Value::clone(&*record_set(id)?))),
        ("POST", ["recordsets"]) => create_record_set(cloud, &zone, &request.json()?),
        ("PUT", ["recordsets", id]) => {
            let set = RECORD_SET.update(&*record_set(id)?, &request.json()?)?;
            Fault::typed(400, "bad_request", "Can not update a deleting recordset")
                .when(set["action"] == "DELETE")?;
            check_records(&set)?;
            Ok(submit(cloud, &RECORD_SET, &set, "UPDATE"))
        }
        ("DELETE", ["recordsets", id]) => {
            let set = record_set(id)?;
            Ok(submit(cloud, &RECORD_SET, &set, "DELETE"))
        }
        _ => Err(Fault::no_route()),
    }
}

fn list(cloud: &Cloud, request: &Request, kind: &Kind, zone: Option<&str>) -> Answer {
    let mut items: Vec<Value> = cloud.all(kind).map(|item| Value::clone(item)).collect();
    items.retain(|item| zone.is_none_or(|id| item["zone_id"] == id));
    for (key, pattern) in listing::filters(request) {
        Fault::typed(400, "bad_request", format!("Invalid filters {key}"))
            .when(!["name", "type", "status", "description"].contains(&key))?;
        items.retain(|item| wildcard_matches(pattern, item[key].text()));
    }
    listing::page(cloud, request, kind, items)
}

fn wildcard_matches(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    let Some(rest) = text.strip_prefix(head) else { return false };
    (0..=rest.len()).filter_map(|start| rest.get(start..)).any(|end| wildcard_matches(tail, end))
}

/// Stores a change as pending; it takes effect after the build time.
fn submit(cloud: &mut Cloud, kind: &'static Kind, item: &Value, action: &'static str) -> Reply {
    let time = now(Service::Designate);
    let stamp = if action == "CREATE" { "created_at" } else { "updated_at" };
    let item = cloud.put(
        kind,
        item.with(json!({
            "status": "PENDING", "action": action, "project_id": cloud.project_id,
            "version": item["version"].number() + 1, stamp: time,
        })),
    );
    let reply = Reply::json(202, Value::clone(&item));
    cloud.later(move |cloud| {
        if action == "DELETE" {
            cloud.remove_having(&RECORD_SET, "zone_id", &item["id"]);
            cloud.remove(kind, item.id());
        } else if cloud.find(kind, item.id()).is_some_and(|now| now["version"] == item["version"]) {
            cloud.set(kind, item.id(), json!({"status": "ACTIVE", "action": "NONE"}));
        }
    });
    reply
}

fn check_name(name: &str) -> Result<()> {
    let valid_label = |label: &str| {
        let allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_*".contains(letter);
        (1..=63).contains(&label.len()) && label.chars().all(allowed)
    };
    let valid = name.strip_suffix('.').is_some_and(|name| name.split('.').all(valid_label));
    Fault::bad(format!("Provided object is not valid: {name} is not an absolute name")).when(!valid)
}

fn check_records(set: &Value) -> Result<()> {
    set["records"].items().iter().try_for_each(|record| {
        let valid = match set["type"].text() {
            "A" => record.text().parse::<Ipv4Addr>().is_ok(),
            "AAAA" => record.text().parse::<Ipv6Addr>().is_ok(),
            "CNAME" | "NS" | "PTR" => check_name(record.text()).is_ok(),
            _ => true,
        };
        Fault::bad(format!("Provided object does not match schema: {record}")).when(!valid)
    })
}

fn in_zone(zone: &Value, set: Value) -> Value {
    set.with(json!({"zone_id": zone["id"], "zone_name": zone["name"]}))
}

fn create_zone(cloud: &mut Cloud, given: &Value) -> Answer {
    let zone = ZONE.create(given)?;
    check_name(zone["name"].text())?;
    Fault::typed(400, "invalid_zone_name", "More than one label is required")
        .when(zone["name"].text().matches('.').count() < 2)?;
    let is_taken = cloud.has(&ZONE, "name", &zone["name"]);
    Fault::typed(409, "duplicate_zone", "Duplicate Zone").when(is_taken)?;
    let contact = zone["email"].text().replace('@', ".");
    let authority = format!("{NAME_SERVER} {contact}. 1 3600 600 86400 3600");
    for (of, record) in [("SOA", authority.as_str()), ("NS", NAME_SERVER)] {
        let set = json!({"name": zone["name"], "type": of, "records": [record], "_managed": true});
        submit(cloud, &RECORD_SET, &in_zone(&zone, RECORD_SET.blank().with(set)), "CREATE");
    }
    Ok(submit(cloud, &ZONE, &zone, "CREATE"))
}

fn create_record_set(cloud: &mut Cloud, zone: &Value, given: &Value) -> Answer {
    let set = in_zone(zone, RECORD_SET.create(given)?);
    check_name(set["name"].text())?;
    check_records(&set)?;
    let dotted = format!(".{}", set["name"].text());
    let holders =
        cloud.all(&ZONE).filter(|zone| dotted.ends_with(&format!(".{}", zone["name"].text())));
    let closest = holders.max_by_key(|zone| zone["name"].text().len());
    let misplaced = |message| Fault::typed(400, "invalid_recordset_location", message);
    misplaced("RecordSet is not contained within its zone, or belongs in a child zone")
        .when(closest.is_none_or(|closest| closest["id"] != zone["id"]))?;
    let mut namesakes: Vec<Row> = cloud.having(&RECORD_SET, "name", &set["name"]);
    namesakes.retain(|other| other["zone_id"] == zone["id"]);
    for other in namesakes {
        Fault::typed(409, "duplicate_recordset", "Duplicate RecordSet")
            .when(other["type"] == set["type"])?;
        misplaced("CNAME recordsets may not share a name with any other records")
            .when(other["type"] == "CNAME" || set["type"] == "CNAME")?;
    }
    Ok(submit(cloud, &RECORD_SET, &set, "CREATE"))
}
