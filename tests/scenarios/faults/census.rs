//! All that a project holds, field by field, in a form that two projects can be compared in:
//! ids, addresses and random names give way to what they stand for.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use crate::support::{World, text};

const LISTINGS: [(&str, &str); 16] = [
    ("image", "/images"),
    ("compute", "/servers/detail"),
    ("compute", "/os-server-groups"),
    ("compute", "/os-keypairs"),
    ("network", "/networks"),
    ("network", "/subnets"),
    ("network", "/routers"),
    ("network", "/ports"),
    ("network", "/security-groups"),
    ("network", "/floatingips"),
    ("volumev3", "/volumes/detail"),
    ("load-balancer", "/lbaas/loadbalancers"),
    ("load-balancer", "/lbaas/listeners"),
    ("load-balancer", "/lbaas/pools"),
    ("load-balancer", "/lbaas/healthmonitors"),
    ("dns", "/recordsets?type=A"),
];

/// Fields that tell when, where or in how many steps something came to be, as do those in `_at`.
const CIRCUMSTANCES: [&str; 12] = [
    "created",
    "updated",
    "revision_number",
    "version",
    "links",
    "hostId",
    "mac_address",
    "OS-EXT-IPS-MAC:mac_addr",
    "kopstack.revision",
    "kopstack.generation",
    "kopstack.store",
    "kopstack.certificatesExpire",
];

pub struct Census {
    /// By id, each with its label.
    pub items: BTreeMap<String, (String, Value)>,
    objects: Vec<String>,
    cluster_id: String,
    labels: HashMap<String, String>,
}

impl Census {
    pub fn take(world: &World, cluster: &str) -> Self {
        let api = &world.api;
        let manifests = format!("/kops/{cluster}/manifests.json");
        let stored = api.call("GET", "object-store", &manifests, Value::Null).body;
        let mut census = Self {
            items: BTreeMap::new(),
            objects: objects(world),
            cluster_id: stored["data"]["id"].as_str().unwrap_or("<none>").into(),
            labels: HashMap::new(),
        };
        let credentials = format!("/users/{}/application_credentials", api.user_id());
        for (service, path) in LISTINGS.into_iter().chain([("identity", &*credentials)]) {
            let kind = path.trim_end_matches("/detail").rsplit('/').next().unwrap();
            for item in api.list(service, path) {
                if kind == "pools" {
                    let members =
                        api.list(service, &format!("{path}/{}/members", text(&item["id"])));
                    members.into_iter().for_each(|member| census.enter("members", member));
                }
                census.enter(kind, item.get("keypair").cloned().unwrap_or(item));
            }
        }
        census
    }

    fn enter(&mut self, kind: &str, mut item: Value) {
        if item["device_owner"] == "compute:amphora" {
            item["name"] = json!("amphora");
        }
        // A rotation that is repeated after its last write makes the next edition.
        if kind == "application_credentials" {
            for field in ["name", "description"] {
                let words = text(&item[field])
                    .split('-')
                    .filter(|it| it.len() > 1 || it.parse::<u8>().is_err());
                item[field] = json!(Vec::from_iter(words).join("-"));
            }
        }
        let names = [
            &item["metadata"]["kopstack"],
            &item["description"],
            &item["name"],
            &item["device_owner"],
        ];
        let name = names.into_iter().filter_map(Value::as_str).find(|name| !name.is_empty());
        let label =
            format!("{kind} {}", name.unwrap_or_default()).replace(&self.cluster_id, "<cluster>");
        let id = item["id"].as_str().unwrap_or_else(|| text(&item["name"])).to_owned();
        let alias = match kind {
            "servers" => &item["name"],
            "ports" => &item["fixed_ips"][0]["ip_address"],
            _ => &item["floating_ip_address"],
        };
        for word in alias.as_str().into_iter().chain([&*id]) {
            self.labels.insert(word.into(), format!("<{label}>"));
        }
        self.items.insert(id, (label, item));
    }

    /// A sorted line for each field of each item. With `before`, also whether the item is new.
    pub fn lines(&self, before: Option<&Self>) -> Vec<String> {
        let mut lines = Vec::from_iter(self.objects.iter().map(|line| without_ids(line)));
        for (id, (label, item)) in &self.items {
            lines.extend(
                before.map(|it| format!("{label}: is new: {}", !it.items.contains_key(id))),
            );
            let Value::Object(fields) = self.neutral(item) else { panic!("{item}") };
            lines.extend(fields.iter().map(|(key, value)| format!("{label}: {key}: {value}")));
        }
        lines.sort();
        lines
    }

    fn neutral(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => json!(self.neutral_text(text)),
            Value::Array(items) => {
                let mut items: Vec<Value> = items.iter().map(|item| self.neutral(item)).collect();
                items.sort_by_cached_key(Value::to_string);
                items.into()
            }
            Value::Object(fields) => fields
                .iter()
                .filter(|(key, _)| !key.ends_with("_at") && !CIRCUMSTANCES.contains(&key.as_str()))
                .map(|(key, value)| match key.as_str() {
                    // A port may happen to have the first or last address.
                    "allocation_pools" => (key, value.clone()),
                    _ => (key, self.neutral(value)),
                })
                .collect(),
            other => other.clone(),
        }
    }

    pub fn neutral_text(&self, text: &str) -> String {
        let is_id = |word: &str| {
            word.len() >= 32 && word.bytes().all(|it| it == b'-' || it.is_ascii_hexdigit())
        };
        let words = text.split(' ').map(|word| match self.labels.get(word) {
            Some(label) => label,
            None if is_id(word) => "<id>",
            None if word.starts_with('#') => "<digest>",
            // A router's own address.
            None if word.starts_with("203.0.113.") => "<public>",
            None => word,
        });
        words.collect::<Vec<_>>().join(" ").replace(&self.cluster_id, "<cluster>")
    }
}

/// The containers and their objects, but for the spec's history and the bundles that expire.
fn objects(world: &World) -> Vec<String> {
    let mut lines = Vec::new();
    for container in world.api.list("object-store", "") {
        let container = format!("/{}", text(&container["name"]));
        let objects = world.api.list("object-store", &container);
        let names = objects.iter().map(|object| text(&object["name"]));
        let lasting =
            names.filter(|name| !name.contains("/passing-") && !name.contains("/revisions/"));
        lines.extend(
            lasting.map(|name| format!("object {name}")).chain([format!("container {container}")]),
        );
    }
    lines
}

/// Backups lie under the id of a cluster that may be gone.
fn without_ids(path: &str) -> String {
    let is_id = |part: &str| part.len() == 12 && hex::decode(part).is_ok();
    Vec::from_iter(path.split('/').map(|part| if is_id(part) { "<cluster>" } else { part }))
        .join("/")
}

/// Fails with the lines that only one side has.
#[track_caller]
pub fn assert_same(found: &[String], expected: &[String], story: &str) {
    if found != expected {
        let [found, expected] = [found, expected].map(|lines| lines.join("\n") + "\n");
        let diff = similar::TextDiff::from_lines(&expected, &found);
        panic!("{story}\n{}", diff.unified_diff().context_radius(0).header("expected", "found"));
    }
}
