//! The writes that reach the cloud, each traced to the resource whose mark it concerns.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::Value;

use crate::backups::{NAME, answer};
use crate::faults::proxy::{Request, run_behind};
use crate::support::{Outcome, Run, World};

#[derive(Clone, Copy, Debug)]
pub enum Verb {
    Create,
    Change,
    Delete,
}

#[derive(Debug)]
pub struct Write {
    pub verb: Verb,
    pub kind: &'static str,
    /// Absent for the kinds whose requests carry no mark.
    pub name: Option<String>,
    /// Of the balancer.
    pub part: &'static str,
}

/// By a word in the path. The first that fits counts.
const KINDS: [(&str, &str); 17] = [
    ("lbaas", "load-balancer"),
    ("add_router_interface", "router-interface"),
    ("remove_router_interface", "router-interface"),
    ("os-server-groups", "server-group"),
    ("os-keypairs", "key-pair"),
    ("users", "credentials"),
    ("security-group-rules", "firewall"),
    ("security-groups", "security-group"),
    ("servers", "server"),
    ("volumes", "volume"),
    ("ports", "port"),
    ("floatingips", "floating-ip"),
    ("routers", "router"),
    ("subnets", "subnet"),
    ("networks", "network"),
    ("published.json", "settings"),
    ("keys.json", "keys"),
];

fn objects(value: &Value) -> Vec<&Value> {
    match value {
        Value::Object(map) => map.values().flat_map(objects).chain([value]).collect(),
        Value::Array(items) => items.iter().flat_map(objects).collect(),
        _ => Vec::new(),
    }
}

fn marked_name(item: &Value) -> Option<String> {
    let mark = item["metadata"]["kopstack"].as_str().or(item["description"].as_str())?;
    mark.strip_prefix("kopstack/v1 ")?.split(' ').nth(2).map(String::from)
}

/// A rule that was added by hand has no mark, and is known by its group.
fn learn(reply: &Value, names: &mut HashMap<String, String>) {
    for item in objects(reply) {
        let Some(name) = marked_name(item) else { continue };
        let rules = item["security_group_rules"].as_array().into_iter().flatten();
        let ids = rules.chain([item]).filter_map(|it| it["id"].as_str());
        names.extend(ids.map(|id| (id.to_owned(), name.clone())));
    }
}

fn trace(request: &Request, names: &HashMap<String, String>) -> Vec<Write> {
    let words = Vec::from_iter(request.path.split('?').next().unwrap().split('/'));
    let kind = KINDS.iter().find(|(word, _)| words.contains(word)).map(|(_, kind)| *kind);
    let is_store = request.service == "object-store";
    // The rest of the store is the command's own record, and goes with the cluster.
    if is_store && (kind.is_none() || request.method != "PUT" || words.contains(&"backups")) {
        return Vec::new();
    }
    // So is the store's generation, which is noted on a volume.
    if kind == Some("volume")
        && String::from_utf8_lossy(&request.body).contains("kopstack.generation")
    {
        return Vec::new();
    }
    let kind = kind.unwrap_or_else(|| panic!("what does {} write to?", request.path));
    let parts = [("members", "members"), ("listeners", "listener"), ("healthmonitors", "monitor")];
    let part = parts.iter().find(|(word, _)| words.contains(word)).map_or("", |(_, part)| *part);
    let target = words.iter().find_map(|word| names.get(*word));
    let verb = match &*request.method {
        _ if kind == "firewall" || !part.is_empty() => Verb::Change,
        "POST" if target.is_none() => Verb::Create,
        "DELETE" => Verb::Delete,
        _ => Verb::Change,
    };
    let write = |name| Write { verb, kind, name, part };
    let body = serde_json::from_slice(&request.body).unwrap_or_default();
    let marks = Vec::from_iter(objects(&body).into_iter().filter_map(marked_name));
    match (kind, target) {
        ("load-balancer" | "router-interface" | "server-group" | "key-pair", _)
        | ("credentials" | "settings" | "keys", _) => vec![write(None)],
        (_, Some(name)) => vec![write(Some(name.clone()))],
        _ if marks.is_empty() => panic!("{} {} has no mark", request.method, request.path),
        _ => marks.into_iter().map(Some).map(write).collect(),
    }
}

pub fn by(world: &World, run: Run) -> (Outcome, Vec<Write>) {
    let seen = Mutex::new((Vec::new(), HashMap::new()));
    let outcome = run_behind(world, run, |request, upstream| {
        let reply = upstream.send(&request);
        answer(world, NAME, &request);
        let (requests, names) = &mut *seen.lock().unwrap();
        if request.service != "object-store" {
            learn(&serde_json::from_slice(&reply.body).unwrap_or_default(), names);
        }
        if !matches!(&*request.method, "GET" | "HEAD") && !request.is("POST", "/auth/tokens") {
            requests.push(request);
        }
        Some(reply)
    });
    let (requests, names) = seen.into_inner().unwrap();
    (outcome, requests.iter().flat_map(|request| trace(request, &names)).collect())
}

/// A line of the stand-in's diary. Only a server that goes may be drained.
pub fn on_node(entry: String) -> Write {
    let slot = entry.rsplit(' ').next().map(String::from);
    Write { verb: Verb::Delete, kind: "server", name: slot, part: "" }
}
