//! An API server that only keeps objects, by their path. A test plays the kubelets.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::support::{World, text};
use crate::validate::mock_api::{Request, listen, not_found};

pub const NODES: &str = "/api/v1/nodes";
pub const EVENTS: &str = "/api/v1/namespaces/kube-system/events";
pub const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
pub const LEASE: &str =
    "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kopstack-workers";

pub struct ApiServer {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub objects: BTreeMap<String, Value>,
    /// `METHOD PATH` of every write, in order.
    pub diary: Vec<String>,
    version: u64,
}

impl ApiServer {
    pub fn start(world: &World, cluster: &str) -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let served = state.clone();
        let reply = move |request| served.lock().unwrap().reply(request);
        Self { port: listen(world, cluster, "127.0.0.1", reply), state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn get(&self, path: &str) -> Option<Value> {
        self.state().objects.get(path).cloned()
    }

    pub fn list(&self, collection: &str) -> Vec<Value> {
        self.state().list(collection)
    }

    /// Merges `patch` into the object, which is made if it is not there.
    pub fn set(&self, path: &str, patch: Value) {
        self.state().merge(path, &patch);
    }

    /// Registers a Ready Node for Nova's `server`, and returns its path.
    pub fn join(&self, server: &Value) -> String {
        let (name, id) = (text(&server["metadata"]["kopstack.name"]), text(&server["id"]));
        let node = json!({
            "metadata": {"name": name, "uid": id},
            "spec": {"providerID": format!("openstack:///{id}")},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        });
        let path = format!("{NODES}/{name}");
        self.set(&path, node);
        path
    }
}

fn merge(target: &mut Value, patch: &Value) {
    match patch.as_object() {
        Some(fields) => fields.iter().for_each(|(key, value)| merge(&mut target[key], value)),
        None => *target = patch.clone(),
    }
}

impl State {
    fn list(&self, collection: &str) -> Vec<Value> {
        let within = |path: &str| path.rsplit_once('/').unwrap().0 == collection;
        self.objects.iter().filter(|(path, _)| within(path)).map(|(_, it)| it.clone()).collect()
    }

    fn merge(&mut self, path: &str, patch: &Value) -> Value {
        self.version += 1;
        let object = self.objects.entry(path.into()).or_default();
        merge(object, patch);
        object["metadata"]["resourceVersion"] = json!(self.version.to_string());
        object.clone()
    }

    fn reply(&mut self, Request { method, path, body, .. }: Request) -> Value {
        if method != "GET" {
            self.diary.push(format!("{method} {path}"));
        }
        let path = match &*method {
            "POST" => format!("{path}/{}", text(&body["metadata"]["name"])),
            _ => path.trim_end_matches("/approval").into(),
        };
        let given = &body["metadata"]["resourceVersion"];
        let is_stale =
            |found: &Value| !given.is_null() && *given != found["metadata"]["resourceVersion"];
        match (&*method, self.objects.get(&path)) {
            ("GET", _) if path == "/readyz" => json!({}),
            ("GET", _) if [NODES, EVENTS, REQUESTS].contains(&&*path) => {
                json!({"metadata": {}, "items": self.list(&path)})
            }
            ("POST", None) => self.merge(&path, &body),
            (_, None) => not_found(),
            ("GET", Some(found)) => found.clone(),
            ("DELETE", _) => self.objects.remove(&path).unwrap(),
            (_, Some(found)) if method == "POST" || is_stale(found) => json!({"code": 409}),
            _ => self.merge(&path, &body),
        }
    }
}
