//! Neutron: one set of routes over a table of resources, each with its own rules.

mod addresses;
mod floating_ip;
mod lbaas;
mod metadata_port;
mod network;
mod port;
mod router;
mod security;

use serde_json::{Value, json};

use super::cloud::{Cloud, Json, Row, now};
use super::http::{Answer, Fault, Reply, Request, Result};
use super::schema::Type::{List, Text};
use super::schema::{Field, Kind, NAME, field, shown, text};
use super::{Quirk, Service, listing, quota};

pub use floating_ip::FLOATING_IP;
pub use network::{NETWORK, SUBNET};
pub use port::{PORT, create_port, delete_port, place_on};
pub use router::ROUTER;
pub use security::{RULE, SECURITY_GROUP};

const COMMON: &[Field] = &[
    text("description"),
    field("project_id", NAME).fixed(),
    field("tenant_id", NAME).fixed(),
    shown("tags", "[]"),
    shown("revision_number", "0"),
];

struct Resource {
    kind: &'static Kind,
    /// Checks and completes a new or changed resource, given what the request said of it.
    prepare: fn(&mut Cloud, &mut Value, given: &Value) -> Result<()>,
    /// Refuses a deletion, or takes along what depends on the resource.
    release: fn(&mut Cloud, &Value) -> Result<()>,
    /// The fields that derive from other resources.
    derived: fn(&Cloud, &Value) -> Value,
}

const RESOURCES: [Resource; 7] = [
    network::NETWORKS,
    network::SUBNETS,
    port::PORTS,
    router::ROUTERS,
    floating_ip::FLOATING_IPS,
    security::GROUPS,
    security::RULES,
];

const EXTENSIONS: [&str; 12] = [
    "allowed-address-pairs",
    "external-net",
    "extraroute",
    "filter-validation",
    "port-security",
    "quota_details",
    "revision-if-match",
    "router",
    "security-group",
    "standard-attr-description",
    "standard-attr-tag",
    "stateful-security-group",
];

const OVN_EXTENSIONS: [&str; 3] =
    ["enable-default-route-bfd", "enable-default-route-ecmp", "external-gateway-multihoming"];

pub fn handle(cloud: &mut Cloud, request: &Request) -> Answer {
    let (method, path) = (request.method.as_str(), request.below("/v2.0/")?);
    let has_lbaas = cloud.options.variant.neutron_lbaas;
    let body = match (method, path.as_slice()) {
        ("GET", ["extensions"]) => {
            let aliases = EXTENSIONS.iter().chain(lbaas::EXTENSIONS.iter().filter(|_| has_lbaas));
            let is_ovn = cloud.options.variant.has(Quirk::OVN_EXTENSIONS);
            let aliases = aliases.chain(OVN_EXTENSIONS.iter().filter(|_| is_ovn));
            json!({"extensions": aliases.map(|alias| json!({"alias": alias})).collect::<Value>()})
        }
        (_, ["lbaas", rest @ ..]) if has_lbaas => return lbaas::handle(cloud, request, rest),
        ("GET", ["quotas", _, "details"]) => {
            json!({"quota": quota::report(cloud, Service::Neutron, "used")})
        }
        ("PUT", ["routers", id, "add_router_interface"]) => {
            router::add_interface(cloud, id, &request.json()?)?
        }
        ("PUT", ["routers", id, "remove_router_interface"]) => {
            router::remove_interface(cloud, id, &request.json()?)?
        }
        (_, [collection, rest @ ..]) => {
            let named = |it: &&Resource| it.kind.many().replace('_', "-") == *collection;
            let resource = RESOURCES.iter().find(named).ok_or_else(Fault::no_route)?;
            return resource.handle(cloud, request, rest);
        }
        _ => return Err(Fault::no_route()),
    };
    Ok(Reply::json(200, body))
}

impl Resource {
    fn handle(&self, cloud: &mut Cloud, request: &Request, path: &[&str]) -> Answer {
        let (kind, method) = (self.kind, request.method.as_str());
        let [id, rest @ ..] = path else {
            return match method {
                "GET" => self.list(cloud, request),
                "POST" => self.post(cloud, request),
                _ => Err(Fault::no_route()),
            };
        };
        let item = visible(cloud, kind, id)?;
        if method != "GET" {
            // A network's owner may delete any port on it.
            forbidden().when(!(cloud.owns(&item) || method == "DELETE" && kind.one == PORT.one))?;
            let expected =
                request.header("if-match").and_then(|tag| tag.strip_prefix("revision_number="));
            let is_current = |number| listing::equals(&item["revision_number"], number);
            Fault::typed(412, "RevisionNumberConstraintFailed", "Constrained to another revision")
                .when(!expected.is_none_or(is_current))?;
        }
        match (method, rest) {
            ("GET", []) => {
                Ok(Reply::json(200, kind.wrap(listing::project(request, self.view(cloud, &item)))))
            }
            ("PUT", []) => {
                let given = request.wrapped(kind.one)?;
                let item = self.save(cloud, kind.update(&item, &given)?, &given)?;
                Ok(Reply::json(200, kind.wrap(self.view(cloud, &item))))
            }
            ("DELETE", []) => {
                (self.release)(cloud, &item)?;
                cloud.remove(kind, item.id());
                Ok(Reply::empty(204))
            }
            ("GET", ["tags"]) => Ok(Reply::json(200, json!({"tags": item["tags"]}))),
            ("PUT", ["tags"]) => {
                let tags = request.wrapped("tags")?;
                List(&Text(255)).check("tags", &tags)?;
                cloud.set(kind, id, json!({"tags": tags}));
                Ok(Reply::json(200, json!({"tags": tags})))
            }
            ("PUT" | "DELETE", ["tags", tag]) => {
                let mut tags = item["tags"].items().to_vec();
                tags.retain(|other| other != tag);
                tags.extend((method == "PUT").then(|| json!(tag)));
                cloud.set(kind, id, json!({"tags": tags}));
                Ok(Reply::empty(if method == "PUT" { 201 } else { 204 }))
            }
            _ => Err(Fault::no_route()),
        }
    }

    fn list(&self, cloud: &mut Cloud, request: &Request) -> Answer {
        if self.kind.one == SECURITY_GROUP.one {
            security::default_group(cloud)?;
        }
        let items = cloud.all(self.kind).filter(|item| is_visible(cloud, self.kind, item));
        let items = items.map(|item| self.view(cloud, item)).collect();
        listing::page(cloud, request, self.kind, listing::select(request, self.kind, items)?)
    }

    fn post(&self, cloud: &mut Cloud, request: &Request) -> Answer {
        let mut create =
            |given: &Value| self.create(cloud, given).map(|item| self.view(cloud, &item));
        let Ok(bulk) = request.wrapped(&self.kind.many()) else {
            return Ok(Reply::json(201, self.kind.wrap(create(&request.wrapped(self.kind.one)?)?)));
        };
        Fault::bad("Resources required").when(bulk.items().is_empty())?;
        if self.kind.one == RULE.one {
            security::check_bulk(bulk.items())?;
        }
        // As Zed does, without a word.
        let mut bulk = bulk.items().to_vec();
        for item in bulk.iter_mut().filter_map(Value::as_object_mut) {
            item.remove("allowed_address_pairs");
        }
        let items = bulk.iter().map(create).collect::<Result<Vec<_>>>()?;
        Ok(Reply::json(201, json!({self.kind.many(): items})))
    }

    fn create(&self, cloud: &mut Cloud, given: &Value) -> Result<Row> {
        let project = json!(cloud.project_id);
        let owners = ["project_id", "tenant_id"].map(|key| given.get(key).unwrap_or(&project));
        Fault::bad(
            "Specifying a project other than the authenticated one requires admin privileges",
        )
        .when(owners != [&project; 2])?;
        let stamp = json!({"project_id": project, "tenant_id": project, "created_at": now(Service::Neutron)});
        self.save(cloud, self.kind.create(given)?.with(stamp), given)
    }

    fn save(&self, cloud: &mut Cloud, mut item: Value, given: &Value) -> Result<Row> {
        (self.prepare)(cloud, &mut item, given)?;
        let revision = item["revision_number"].number() + 1;
        item.merge(json!({"revision_number": revision, "updated_at": now(Service::Neutron)}));
        Ok(cloud.put(self.kind, item))
    }

    fn view(&self, cloud: &Cloud, item: &Value) -> Value {
        item.with((self.derived)(cloud, item))
    }
}

/// A member sees its own, external networks with their subnets, and every port on its networks.
fn is_visible(cloud: &Cloud, kind: &Kind, item: &Value) -> bool {
    let network = || cloud.find(&NETWORK, item["network_id"].text());
    cloud.owns(item)
        || item["router:external"] == true
        || (kind.one == SUBNET.one && network().is_some_and(|net| net["router:external"] == true))
        || (kind.one == PORT.one && network().is_some_and(|net| cloud.owns(&net)))
}

pub fn visible(cloud: &Cloud, kind: &Kind, id: &str) -> Result<Row> {
    cloud
        .find(kind, id)
        .filter(|item| is_visible(cloud, kind, item))
        .ok_or_else(|| kind.not_found(id))
}

fn forbidden() -> Fault {
    Fault::typed(403, "PolicyNotAuthorized", "The request is disallowed by policy")
}

fn invalid(message: impl std::fmt::Display) -> Fault {
    refused("InvalidInput", format!("Invalid input for operation: {message}."))
}

fn bad_request(message: impl Into<String>) -> Fault {
    refused("BadRequest", message)
}

fn refused(kind: &str, message: impl Into<String>) -> Fault {
    Fault::typed(400, kind, message)
}

fn conflict(kind: &str, message: impl Into<String>) -> Fault {
    Fault::typed(409, kind, message)
}
