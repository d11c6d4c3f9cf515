//! Filters and pages, in each service's dialect.

use serde_json::{Value, json};
use url::form_urlencoded::Serializer;

use super::Service;
use super::cloud::{Cloud, Json};
use super::http::{Answer, Fault, Reply, Request, Result};
use super::schema::Kind;

const NOT_FILTERS: [&str; 7] =
    ["limit", "marker", "offset", "fields", "sort", "sort_key", "sort_dir"];

/// The filters of a request: all parameters but those for paging and presentation.
pub fn filters(request: &Request) -> impl Iterator<Item = (&str, &str)> + Clone {
    let pairs = request.query.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    pairs.filter(|(key, _)| !NOT_FILTERS.contains(key))
}

/// Neutron's and Octavia's way: unknown filters are refused, and a repeated one offers choices.
pub fn select(request: &Request, kind: &Kind, mut items: Vec<Value>) -> Result<Vec<Value>> {
    for (key, wanted) in filters(request) {
        let tags = |item: &Value| {
            let present = wanted.split(',').map(|tag| item["tags"].items().contains(&json!(tag)));
            present.collect::<Vec<_>>()
        };
        let choices = filters(request).filter(|(other, _)| *other == key);
        match key {
            "tags" => items.retain(|item| !tags(item).contains(&false)),
            "tags-any" => items.retain(|item| tags(item).contains(&true)),
            "not-tags" => items.retain(|item| tags(item).contains(&false)),
            "not-tags-any" => items.retain(|item| !tags(item).contains(&true)),
            _ if kind.has(key) => {
                items.retain(|item| choices.clone().any(|(_, choice)| equals(&item[key], choice)));
            }
            _ => return Err(Fault::bad(format!("['{key}'] is invalid attribute for filtering"))),
        }
    }
    Ok(items)
}

/// Whether a value matches a filter. Of a list any item may; an object is asked as `key=value`.
pub fn equals(value: &Value, wanted: &str) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => text == wanted,
        Value::Array(items) => items.iter().any(|item| equals(item, wanted)),
        Value::Object(_) => {
            wanted.split_once('=').is_some_and(|(key, rest)| equals(&value[key], rest))
        }
        _ => value.to_string().eq_ignore_ascii_case(wanted),
    }
}

/// How Nova and Cinder list a resource unless they are asked for details.
pub fn brief(item: &Value) -> Value {
    json!({"id": item["id"], "name": item["name"]})
}

/// Keeps only what `fields=` asks for, in the services that know it.
pub fn project(request: &Request, mut item: Value) -> Value {
    if let Value::Object(entries) = &mut item
        && matches!(request.service, Service::Neutron | Service::Octavia)
        && request.param("fields").is_some()
    {
        entries.retain(|key, _| request.query.contains(&("fields".into(), key.clone())));
    }
    item
}

pub fn count(request: &Request, name: &str) -> Result<Option<usize>> {
    let parsed = request.param(name).map(str::parse).transpose();
    parsed.map_err(|_| Fault::bad(format!("{name} must be an integer of 0 or more")))
}

pub fn page_size(cloud: &Cloud, request: &Request) -> Result<usize> {
    let (default, most) = match request.service {
        Service::Neutron | Service::Keystone => (usize::MAX, usize::MAX),
        Service::Nova | Service::Cinder | Service::Octavia => (1000, 1000),
        Service::Glance => (25, 1000),
        Service::Designate => (20, 1000),
        Service::Swift => (10_000, 10_000),
    };
    let asked = count(request, "limit")?.filter(|limit| *limit > 0).unwrap_or(default);
    Ok(asked.min(cloud.options.page_size.map_or(most, usize::from)))
}

/// A page of all resources of a kind, as they are stored.
pub fn unfiltered(cloud: &Cloud, request: &Request, kind: &Kind) -> Answer {
    page(cloud, request, kind, cloud.all(kind).map(|item| Value::clone(item)).collect())
}

/// The page that the request asks for. A full page links to the next, even to an empty one.
pub fn page(cloud: &Cloud, request: &Request, kind: &Kind, mut items: Vec<Value>) -> Answer {
    let (service, total, size) = (request.service, items.len(), page_size(cloud, request)?);
    if let Some(marker) = request.param("marker") {
        // Nova and Octavia remember what was deleted; to the others a vanished marker is an error.
        match service {
            Service::Neutron | Service::Cinder => cloud.get(kind, marker).map(drop)?,
            Service::Glance | Service::Designate => cloud.referenced(kind, marker).map(drop)?,
            _ => {}
        }
        items.retain(|item| item.id() > marker);
    }
    items.truncate(size);
    let next = items.last().filter(|_| items.len() == size).map(|last| {
        // Octavia's link really does lose the filters.
        let kept = |key: &str| service != Service::Octavia && key != "limit" && key != "marker";
        let query = Serializer::new(String::new())
            .extend_pairs(request.query.iter().filter(|(key, _)| kept(key)))
            .extend_pairs([("limit", size.to_string().as_str()), ("marker", last.id())])
            .finish();
        format!("{}?{query}", request.path)
    });

    let items: Vec<Value> = items.into_iter().map(|item| project(request, item)).collect();
    let mut body = Value::from_iter([(kind.many(), items)]);
    let (origin, links) = (cloud.origin(service), format!("{}_links", kind.many()));
    match (service, next) {
        (Service::Designate, next) => {
            body["metadata"] = json!({"total_count": total});
            body["links"] = json!({"self": format!("{origin}{}", request.path)});
            if let Some(next) = next {
                body["links"]["next"] = json!(format!("{origin}{next}"));
            }
        }
        (Service::Glance, Some(next)) => body["next"] = json!(next),
        (_, Some(next)) => {
            body[links] = json!([{"rel": "next", "href": format!("{origin}{next}")}])
        }
        (Service::Octavia, None) => body[links] = json!([]),
        (_, None) => {}
    }
    Ok(Reply::json(200, body))
}
