//! Servers once they exist: showing, changing and deleting them.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Version, actions, attachments, boot};
use crate::sandbox::Service;
use crate::sandbox::cinder::VOLUME;
use crate::sandbox::cloud::{Cloud, Json, now};
use crate::sandbox::http::{Answer, Fault, Reply, Request, Result};
use crate::sandbox::listing;
use crate::sandbox::neutron::{FLOATING_IP, NETWORK, PORT};
use crate::sandbox::schema::Type::{List, Metadata, Text};
use crate::sandbox::schema::{Kind, NAME, field, nullable, shown};

pub const TASK: &str = "OS-EXT-STS:task_state";
pub const ZONE: &str = "OS-EXT-AZ:availability_zone";
pub const SETTLED: &[&str] = &["ACTIVE", "SHUTOFF"];
const VM_STATE: &str = "OS-EXT-STS:vm_state";
const MOST_METADATA_ITEMS: usize = 128;

pub const SERVER: Kind = Kind::new("Instance", "server").own(&[
    field("name", NAME),
    nullable("description", NAME),
    shown("hostId", r#""""#),
    shown("OS-SRV-USG:launched_at", "null"),
    shown("locked", "false"),
]);

/// What Nova remembers of a server. Only a listing of changes shows it.
const DELETED_SERVER: Kind = Kind::new("Deleted instance", "server");

/// The fields that say what state a server is in, with no task under way.
pub fn state(status: &str) -> Value {
    let (vm_state, power_state) = match status {
        "BUILD" => ("building", 0),
        "ACTIVE" => ("active", 1),
        "SHUTOFF" => ("stopped", 4),
        "PAUSED" => ("paused", 3),
        _ => ("error", 0),
    };
    json!({
        "status": status, VM_STATE: vm_state, "OS-EXT-STS:power_state": power_state, TASK: null,
        "updated": now(Service::Nova),
    })
}

/// Refuses `action` unless the server is idle and has one of these statuses.
pub fn require(server: &Value, action: &str, statuses: &[&str]) -> Result<()> {
    let busy = server[TASK].as_str().map(|task| format!("task_state {task}"));
    let unfit = !statuses.contains(&server["status"].text());
    let obstacle = unfit.then(|| format!("vm_state {}", server[VM_STATE].text())).or(busy);
    let Some(state) = obstacle else { return Ok(()) };
    let id = server.id();
    Err(Fault::conflict(format!("Cannot '{action}' instance {id} while it is in {state}")))
}

pub fn check_tags(tags: &Value) -> Result<()> {
    List(&Text(60)).check("tags", tags)?;
    Fault::bad("Invalid input for field/attribute tags: a tag holds no ',' or '/'")
        .when(tags.items().iter().any(|tag| tag.text().contains([',', '/'])))
}

pub fn check_metadata(metadata: &Value) -> Result<()> {
    Metadata.check("metadata", metadata)?;
    let keys: Vec<_> =
        metadata.as_object().into_iter().flat_map(|entries| entries.keys()).collect();
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_:. ".contains(letter);
    if let Some(key) = keys.iter().find(|key| !key.chars().all(allowed)) {
        return Err(Fault::bad(format!(
            "Invalid input for field/attribute metadata. '{key}' does not match '^[a-zA-Z0-9-_:. ]{{1,255}}$'"
        )));
    }
    Fault::new(403, "Maximum number of metadata items exceeds 128")
        .when(keys.len() > MOST_METADATA_ITEMS)
}

pub(super) fn handle(
    cloud: &mut Cloud,
    request: &Request,
    version: Version,
    path: &[&str],
) -> Answer {
    let method = request.method.as_str();
    let (server, rest) = match (method, path) {
        ("POST", []) => return boot::create(cloud, &request.json()?, version),
        ("GET", []) => return list(cloud, request, listing::brief),
        ("GET", ["detail"]) => return list(cloud, request, |server| view(cloud, server, version)),
        (_, [id, rest @ ..]) => (cloud.get(&SERVER, id)?, rest),
        _ => return Err(Fault::no_route()),
    };
    match (method, rest) {
        ("GET", []) => {
            // Most clouds show this only to their admin, but a sandbox has none.
            let user_data = json!({"OS-EXT-SRV-ATTR:user_data": server["_user_data"]});
            Ok(Reply::json(200, SERVER.wrap(view(cloud, &server, version).with(user_data))))
        }
        ("PUT", []) => {
            let given = request.wrapped(SERVER.one)?;
            version.admits(&given, "description", 19)?;
            let server = cloud.put(&SERVER, SERVER.update(&server, &given)?);
            Ok(Reply::json(200, SERVER.wrap(view(cloud, &server, version))))
        }
        ("DELETE", []) => {
            actions::require_unlocked(&server)?;
            let deleting = json!({TASK: "deleting", "updated": now(Service::Nova)});
            cloud.set(&SERVER, server.id(), deleting);
            cloud.later(move |cloud| {
                attachments::release_all(cloud, &server);
                cloud.remove(&SERVER, server.id());
                let deleted = json!({"status": "DELETED", VM_STATE: "deleted"});
                cloud.put(&DELETED_SERVER, server.with(state("DELETED")).with(deleted));
            });
            Ok(Reply::empty(204))
        }
        ("POST", ["action"]) => actions::act(cloud, server, &request.json()?),
        ("GET", ["tags"]) if version.0 >= 26 => {
            Ok(Reply::json(200, json!({"tags": server["tags"]})))
        }
        ("PUT", ["tags"]) if version.0 >= 26 => {
            let tags = request.wrapped("tags")?;
            check_tags(&tags)?;
            require(&server, "update tags", SETTLED)?;
            cloud.set(&SERVER, server.id(), json!({"tags": tags}));
            Ok(Reply::json(200, json!({"tags": tags})))
        }
        (_, ["metadata", key @ ..]) => metadata(cloud, request, &server, key),
        (_, ["os-volume_attachments", rest @ ..]) => {
            attachments::volumes(cloud, request, server, rest)
        }
        (_, ["os-interface", rest @ ..]) => attachments::interfaces(cloud, request, &server, rest),
        _ => Err(Fault::no_route()),
    }
}

/// Filters that a member may not use are dropped without a word.
fn list(cloud: &Cloud, request: &Request, view: impl Fn(&Value) -> Value) -> Answer {
    let mut servers: Vec<_> = cloud.all(&SERVER).collect();
    if let Some(since) = request.param("changes-since") {
        let since: Timestamp =
            since.parse().map_err(|_| Fault::bad("Invalid changes-since value"))?;
        servers.extend(cloud.all(&DELETED_SERVER));
        servers.retain(|it| it["updated"].text().parse().is_ok_and(|at: Timestamp| at >= since));
        servers.sort_by_key(|server| server.id());
    }
    for (key, wanted) in listing::filters(request) {
        servers.retain(|server| match key {
            "name" => name_matches(wanted, server["name"].text()),
            "status" => server["status"].text().eq_ignore_ascii_case(wanted),
            "tags" => wanted.split(',').all(|tag| listing::equals(&server["tags"], tag)),
            _ => true,
        });
    }
    // Showing a server takes work, so only those on this page are shown.
    let marker = request.param("marker").unwrap_or_default();
    let servers = servers.into_iter().filter(|server| server.id() > marker);
    let servers = servers.take(listing::page_size(cloud, request)?).map(|server| view(server));
    listing::page(cloud, request, &SERVER, servers.collect())
}

/// Nova takes a regular expression. Of its syntax only anchors and escapes are simulated.
fn name_matches(pattern: &str, name: &str) -> bool {
    format!("^{name}$").contains(&pattern.replace('\\', ""))
}

fn view(cloud: &Cloud, server: &Value, version: Version) -> Value {
    let mut addresses = serde_json::Map::new();
    for port in cloud.having(&PORT, "device_id", &server["id"]) {
        let floating = cloud.having(&FLOATING_IP, "port_id", &port["id"]);
        let fixed = port["fixed_ips"].items().iter().map(|fixed| ("fixed", &fixed["ip_address"]));
        let all = fixed
            .chain(floating.iter().map(|floating| ("floating", &floating["floating_ip_address"])));
        let network = cloud.find(&NETWORK, port["network_id"].text()).unwrap_or_default();
        if let Value::Array(listed) = addresses.entry(network["name"].text()).or_insert(json!([])) {
            listed.extend(all.map(|(of, address)| {
                json!({
                    "version": if address.text().contains(':') { 6 } else { 4 }, "addr": address,
                    "OS-EXT-IPS:type": of, "OS-EXT-IPS-MAC:mac_addr": port["mac_address"],
                })
            }));
        }
    }
    let volumes = cloud.having(&VOLUME, "_server", &server["id"]).into_iter();
    let volumes = volumes.map(
        |volume| json!({"id": volume["id"], "delete_on_termination": volume["_dies_with_server"]}),
    );
    let mut view = server.with(json!({"addresses": addresses}));
    view["os-extended-volumes:volumes_attached"] = volumes.collect();
    if version.0 < 47 {
        view["flavor"] = json!({"id": server["_flavor"]});
    }
    if let Value::Object(entries) = &mut view {
        let later = [("locked", 9), ("description", 19), ("tags", 26)];
        entries
            .retain(|key, _| later.iter().all(|(name, since)| name != key || version.0 >= *since));
    }
    view
}

fn metadata(cloud: &mut Cloud, request: &Request, server: &Value, key: &[&str]) -> Answer {
    let mut metadata = server["metadata"].clone();
    match (request.method.as_str(), key) {
        ("GET", []) => return Ok(Reply::json(200, json!({"metadata": metadata}))),
        (method @ ("POST" | "PUT"), []) => {
            let given = request.wrapped("metadata")?;
            check_metadata(&given)?;
            metadata = if method == "PUT" { given } else { metadata.with(given) };
        }
        ("DELETE", [key]) => {
            metadata = metadata.without(key).ok_or_else(Fault::no_metadata_item)?
        }
        _ => return Err(Fault::no_route()),
    }
    require(server, "update metadata", SETTLED)?;
    cloud.set(&SERVER, server.id(), json!({"metadata": metadata}));
    Ok(if key.is_empty() {
        Reply::json(200, json!({"metadata": metadata}))
    } else {
        Reply::empty(204)
    })
}
