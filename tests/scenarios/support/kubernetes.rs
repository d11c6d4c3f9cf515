//! Enough of Kubernetes to drain and roll: each server of the cloud becomes a Ready node with one
//! pod. It keeps a diary of what it is asked to do. The lab's `day2` suite uses the real thing.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex, MutexGuard};

use nodeup_bundle::{AddonStatus, Report, STAND_DOWN};
use serde_json::{Value, json};

use super::{Api, Cluster, Run, World, text};
use crate::validate::mock_api::{Request, listen, not_found};

const BRISK: &str =
    "--control-plane-interval 0 --node-interval 0 --bastion-interval 0 --validate-count 1";

pub struct Kubernetes {
    port: u16,
    state: Arc<Mutex<State>>,
    /// The address of the fault sweep's proxy, which then decides each request's fate.
    pub proxy: Arc<Mutex<Option<String>>>,
}

#[derive(Default)]
pub struct State {
    pub nodes: BTreeMap<String, Value>,
    /// The workers' nodes that have their pod's volume attached.
    pub attachments: BTreeSet<String>,
    /// `cordon SLOT`, `evict SLOT`, `end SLOT`, `stand down SLOT` and `delete SLOT`, in order.
    pub diary: Vec<String>,
    /// At each node's first cordon: its slot, how many workers took pods, and the API's members.
    pub cordons: Vec<(String, usize, usize)>,
    /// Servers of this flavor never join.
    pub broken_flavor: &'static str,
    /// The slots whose pod a disruption budget protects.
    pub protected: BTreeSet<&'static str>,
    /// Whether the caller lacks the right to evict pods.
    pub forbids_evictions: bool,
    /// The slots of control planes whose report stands still.
    pub silent: BTreeSet<&'static str>,
    /// While the server with this name exists, the newest settings are not applied.
    pub cut_off: String,
    /// Those about the workers.
    pub events: Vec<Value>,
    servers: BTreeMap<String, Value>,
    pub joined: BTreeSet<String>,
    evicted: BTreeSet<String>,
    beat: u64,
}

impl Kubernetes {
    /// The cluster must have been applied.
    pub fn start(world: &World, cluster: &Cluster) -> Self {
        let (state, cloud) = (Arc::new(Mutex::new(State::default())), world.api.twin());
        let proxy = Arc::new(Mutex::new(None));
        let (served, consulted) = (state.clone(), Arc::clone(&proxy));
        let reply = move |request| {
            let mut state = served.lock().unwrap();
            let proxy: Option<String> = consulted.lock().unwrap().clone();
            let verdict = proxy.map_or(Some(200), |proxy| consult(&proxy, &request));
            let reply =
                matches!(verdict, None | Some(200 | 500)).then(|| state.reply(&request, &cloud));
            match verdict {
                None => Value::Null,
                Some(200) => reply.unwrap(),
                Some(code) => json!({"code": code, "message": "an injected fault"}),
            }
        };
        let name = &cluster.name;
        Self { port: listen(world, name, &format!("api.internal.{name}"), reply), state, proxy }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// A verb that only reads, pointed at this API.
    pub fn ask(&self, cluster: &Cluster, args: &str) -> Run {
        cluster.kopstack(&format!("{args} --api-server 127.0.0.1:{}", self.port))
    }

    /// A verb that drains, pointed at this API.
    pub fn drain(&self, cluster: &Cluster, args: &str) -> Run {
        cluster
            .kopstack(&format!("{args} --post-drain-delay 0 --api-server 127.0.0.1:{}", self.port))
    }

    /// A verb that replaces servers, without its pauses.
    pub fn roll(&self, cluster: &Cluster, args: &str) -> Run {
        self.drain(cluster, &format!("{args} {BRISK}"))
    }

    /// `wake cluster`, pointed at this API.
    pub fn wake(&self, cluster: &Cluster, flags: &str) -> Run {
        let port = self.port;
        cluster.kopstack(&format!(
            "wake cluster {flags} --validate-count 1 --api-server 127.0.0.1:{port}"
        ))
    }

    /// Empties the diary.
    pub fn diary(&self) -> Vec<String> {
        std::mem::take(&mut self.state().diary)
    }
}

/// The status that the proxy gives this request; `None` if it drops the reply.
fn consult(proxy: &str, Request { method, path, .. }: &Request) -> Option<u16> {
    let mut stream = TcpStream::connect(proxy).ok()?;
    write!(stream, "{method} /kubernetes{path} HTTP/1.1\r\n\r\n").ok()?;
    BufReader::new(stream).lines().next()?.ok()?.split(' ').nth(1)?.parse().ok()
}

/// How many of the API's members get new connections.
pub fn serving_members(cloud: &Api) -> usize {
    let pools = cloud.list("load-balancer", "/lbaas/pools").into_iter();
    let paths = pools.map(|pool| format!("/lbaas/pools/{}/members", text(&pool["id"])));
    let members = paths.flat_map(|path| cloud.list("load-balancer", &path));
    members.filter(|member| member["admin_state_up"] == true).count()
}

fn slot(node: &str) -> &str {
    node.rsplit_once('-').unwrap().0
}

fn has_role(server: &Value, role: &str) -> bool {
    server["metadata"]["kopstack.role"] == role
}

fn merge(target: &mut Value, patch: &Value) {
    match patch.as_object() {
        Some(fields) => {
            fields.iter().for_each(|(key, value)| merge(&mut target[key], value));
            target.as_object_mut().into_iter().for_each(|it| it.retain(|_, it| !it.is_null()));
        }
        None => *target = patch.clone(),
    }
}

impl State {
    fn reply(&mut self, Request { method, path, query, body }: &Request, cloud: &Api) -> Value {
        self.follow(cloud);
        let list = |items: Vec<Value>| json!({"metadata": {}, "items": items});
        match (method.as_str(), &path.split('/').skip(3).collect::<Vec<_>>()[..]) {
            ("GET", ["nodes"]) => list(self.nodes.values().cloned().collect()),
            (_, ["nodes", name]) if !self.nodes.contains_key(*name) => not_found(),
            ("GET", ["nodes", name]) => self.nodes[*name].clone(),
            ("PATCH", ["nodes", name]) => self.patch(name, body, cloud),
            ("DELETE", ["nodes", name]) => {
                self.diary.push(format!("delete {}", slot(name)));
                self.nodes.remove(*name).unwrap()
            }
            ("GET", ["pods"]) => {
                let is_chosen =
                    |node: &&String| !query.contains("nodeName") || query.contains(*node);
                list(self.nodes.keys().filter(is_chosen).flat_map(|node| self.pods(node)).collect())
            }
            ("GET", ["namespaces", "kube-system", "events"]) => {
                assert!(query.contains("labelSelector=kopstack.io%2Fworkers%3Dtrue"), "{query}");
                list(self.events.clone())
            }
            ("POST", ["namespaces", _, "pods", pod, "eviction"]) => self.evict(pod),
            ("DELETE", ["namespaces", _, "pods", pod]) => {
                let node = pod.strip_prefix("web.").expect("only that pod may be deleted");
                self.diary.push(format!("end {}", slot(node)));
                self.evicted.insert(node.into());
                self.attachments.remove(node);
                json!({})
            }
            ("GET", ["v1", "volumeattachments"]) => {
                let item = |node| json!({"metadata": {"name": node}, "spec": {"nodeName": node}});
                list(self.attachments.iter().map(item).collect())
            }
            ("DELETE", ["v1", "volumeattachments", node]) => {
                self.attachments.remove(*node);
                json!({})
            }
            (_, ["v1", "namespaces", _, "leases", _]) => self.lease(path, body),
            _ if path == AddonStatus::PATH => {
                let revision = if self.servers.contains_key(&self.cut_off) { 1 } else { u64::MAX };
                json!({"data": {"status": json!({"revision": revision}).to_string()}})
            }
            _ => not_found(),
        }
    }

    fn follow(&mut self, cloud: &Api) {
        let servers = cloud.list("compute", "/servers/detail").into_iter();
        // A kubelet keeps the name that its server was created with.
        let name = |server: &Value| {
            text(server["metadata"].get("kopstack.name").unwrap_or(&server["name"])).to_owned()
        };
        self.servers = servers.map(|server| (name(&server), server)).collect();
        for (name, server) in &self.servers {
            let boots = server["status"] == "ACTIVE"
                && server["flavor"]["original_name"] != self.broken_flavor
                && !has_role(server, "Bastion");
            if boots && self.joined.insert(name.clone()) {
                let node = json!({
                    "metadata": {"name": name, "resourceVersion": "1"},
                    "spec": {"providerID": format!("openstack:///{}", text(&server["id"]))},
                    "status": {"conditions": [{"type": "Ready", "status": "True"}]},
                });
                self.nodes.insert(name.clone(), node);
                self.attachments.extend(has_role(server, "Node").then(|| name.clone()));
            }
        }
    }

    fn servers_of(&self, role: &'static str) -> impl Iterator<Item = &String> {
        self.servers.iter().filter(move |(_, server)| has_role(server, role)).map(|(name, _)| name)
    }

    fn patch(&mut self, name: &str, patch: &Value, cloud: &Api) -> Value {
        let is_open =
            |name: &str| self.nodes.get(name).is_some_and(|it| it["spec"]["unschedulable"] != true);
        if patch["spec"]["unschedulable"] == true && is_open(name) {
            let workers = self.servers_of("Node").filter(|it| *it != name && is_open(it)).count();
            self.cordons.push((slot(name).into(), workers, serving_members(cloud)));
            self.diary.push(format!("cordon {}", slot(name)));
        }
        let node = self.nodes.get_mut(name).unwrap();
        merge(node, patch);
        node.clone()
    }

    fn pods(&self, node: &str) -> Vec<Value> {
        let pod = |app: &str, mut metadata: Value| {
            let name = format!("{app}.{node}");
            merge(
                &mut metadata,
                &json!({"name": name, "namespace": "shop", "labels": {"k8s-app": app}}),
            );
            json!({"metadata": metadata, "spec": {"nodeName": node}, "status": {"phase": "Running"}})
        };
        let mirror = json!({"annotations": {"kubernetes.io/config.mirror": "1"}});
        let fixed = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];
        let mut pods = Vec::from(fixed.map(|app| pod(app, mirror.clone())));
        pods.push(pod("agent", json!({"ownerReferences": [{"kind": "DaemonSet"}]})));
        pods.extend((!self.evicted.contains(node)).then(|| pod("web", json!({}))));
        pods
    }

    fn evict(&mut self, pod: &str) -> Value {
        let (app, node) = pod.split_once('.').unwrap();
        assert_eq!(app, "web", "only that pod may be evicted");
        if self.forbids_evictions {
            self.diary.push(format!("deny {}", slot(node)));
            return json!({"code": 403, "message": "cannot create resource pods/eviction"});
        }
        if self.protected.contains(slot(node)) {
            let cause = "The disruption budget keep-web needs 1 healthy pods and has 1 currently";
            return json!({"code": 429, "message": "Cannot evict", "details": {"causes": [{"message": cause}]}});
        }
        self.diary.push(format!("evict {}", slot(node)));
        self.evicted.insert(node.into());
        self.attachments.remove(node);
        json!({"code": 201})
    }

    fn lease(&mut self, path: &str, patch: &Value) -> Value {
        let mut planes = self.servers_of("ControlPlane").filter(|it| self.nodes.contains_key(*it));
        let Some(node) = planes.find(|it| Report::path(it) == path).cloned() else {
            return not_found();
        };
        drop(planes);
        if patch["metadata"]["annotations"][STAND_DOWN] == node {
            self.diary.push(format!("stand down {}", slot(&node)));
        }
        self.beat += 1;
        let beat = if self.silent.contains(slot(&node)) { 0 } else { self.beat };
        let voters = [("main".into(), self.servers_of("ControlPlane").count())].into();
        let report =
            serde_json::to_string(&Report { node, beat, voters, ..Report::default() }).unwrap();
        json!({"metadata": {"annotations": {Report::ANNOTATION: report}}})
    }
}
