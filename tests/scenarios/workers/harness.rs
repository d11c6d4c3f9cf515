//! A cluster on the sandbox, with a `nodeup workers` that this harness runs as a control plane would.
//! Both kopstack and nodeup reach the cloud through one proxy.

use std::collections::BTreeMap;
use std::fs::File;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use nodeup_bundle::workers::{EVENT_LABEL, EVENT_SUBJECT};
use serde_json::{Value, json};

use super::api_server::{ApiServer, EVENTS};
use super::grpc::Client;
use crate::faults::proxy::{self, Reply, Request, Upstream};
use crate::support::{Cluster, World, text, wait_until};

pub const NAME: &str = "sized.k8s.local";
/// The autoscaler's name for the group `workers`, which has one zone unless a test adds others.
pub const GROUP: &str = "workers/muc5-a";
pub const LOCK: &str = "/kops/sized.k8s.local/lock.json";

type Hook = Arc<dyn Fn(&Request, &Upstream) -> Option<Reply> + Send + Sync>;

#[derive(Default)]
struct Traffic {
    hook: Mutex<Option<Hook>>,
    of_nodeup: Mutex<Vec<Request>>,
}

/// A handle on the process, which a hook can keep.
#[derive(Clone, Default)]
pub struct Nodeup(Arc<Mutex<Option<Child>>>);

impl Nodeup {
    pub fn kill(&self) {
        if let Some(mut child) = self.0.lock().unwrap().take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    pub fn id(&self) -> Option<u32> {
        self.0.lock().unwrap().as_ref().map(Child::id)
    }

    /// Closes its input, as the death of the main nodeup does, and waits for its end.
    pub fn orphan(&self) -> bool {
        self.0.lock().unwrap().take().unwrap().wait().unwrap().success()
    }
}

pub struct Harness {
    pub world: World,
    pub api: ApiServer,
    pub client: Client,
    pub nodeup: Nodeup,
    /// What nodeup is started with.
    pub config: Value,
    traffic: Arc<Traffic>,
}

/// One slot of workers, as the cloud has it.
#[derive(Debug, Default, PartialEq)]
pub struct Slot {
    /// What follows the mark on its port.
    pub state: String,
    /// The id of its server.
    pub server: Option<String>,
}

pub fn is_nodeups(request: &Request) -> bool {
    request.headers.iter().any(|header| header == "user-agent: nodeup")
}

/// While a worker is not Ready nodeup dials the API's addresses, and the sandbox's are not ours.
fn on_loopback(mut published: Value) -> Value {
    let addresses = published.pointer_mut("/content/workers/api_addresses");
    for address in addresses.and_then(Value::as_array_mut).into_iter().flatten() {
        if !text(address).starts_with("127.") {
            *address = json!("127.0.0.1");
        }
    }
    published
}

impl Harness {
    /// With the autoscaler, these bounds for the group `workers`, and nodeup leading.
    pub fn autoscaled(flags: &str, min: u32, max: u32) -> Self {
        Self::autoscaled_with(flags, min, max, |_| ())
    }

    pub fn autoscaled_with(flags: &str, min: u32, max: u32, edit: impl FnOnce(&Cluster)) -> Self {
        let harness = Self::new(flags, |cluster| {
            cluster.edit("cluster --set spec.clusterAutoscaler.enabled=true");
            cluster.edit(&format!(
                "ig workers --set spec.minSize={min} --set spec.maxSize={max} --set \
                 metadata.annotations=openstack.kops.io/serverGroupAffinity=soft-anti-affinity"
            ));
            edit(cluster);
        });
        harness.start();
        harness
    }

    /// Builds the smallest cluster after `edit`, on a sandbox with these flags. All its servers have
    /// joined, and nodeup has not been started.
    pub fn new(flags: &str, edit: impl FnOnce(&Cluster)) -> Self {
        let (mut world, traffic) = (World::sandbox(flags), Arc::new(Traffic::default()));
        let seen = traffic.clone();
        proxy::stand_before(&mut world, move |request, upstream| {
            if is_nodeups(&request) {
                seen.of_nodeup.lock().unwrap().push(request.clone());
            }
            let hook = seen.hook.lock().unwrap().clone();
            let mut reply = hook
                .map_or_else(|| Some(upstream.send(&request)), |hook| hook(&request, upstream))?;
            if is_nodeups(&request)
                && request.is("GET", "/published.json")
                && let Ok(published) = serde_json::from_slice(&reply.body)
            {
                reply.body = on_loopback(published).to_string().into();
            }
            Some(reply)
        });
        let cluster = Cluster::small(&world, NAME);
        edit(&cluster);
        cluster.kopstack("update cluster --yes").succeeds();

        let api = ApiServer::start(&world, NAME);
        let bundle = crate::topologies::bundle(&world, "control-1");
        let plane = bundle.control_plane.unwrap();
        let config = json!({
            "name": bundle.name,
            "address": "127.0.0.1",
            "api_url": format!("https://127.0.0.1:{}", api.port),
            "ca": bundle.ca,
            "keys": plane.keys,
            "store": plane.store,
            "egress": bundle.egress,
            "state_folder": world.path("nodeup"),
            "manifests_folder": world.path("manifests"),
            "socket_folder": world.path("sockets"),
            "boot_address": "127.0.0.1:0",
        });
        let client = Client::new(&world.path("sockets"));
        let harness = Self { world, api, client, nodeup: Nodeup::default(), config, traffic };
        harness.join_all();
        harness
    }

    pub fn cluster(&self) -> Cluster<'_> {
        Cluster::named(&self.world, NAME)
    }

    pub fn published(&self) -> Value {
        let object = self.world.api.find("object-store", "/kops", "published.json");
        self.world.api.get("object-store", &format!("/kops/{}", text(&object["name"])))
    }

    /// Renews the copy of the settings, as the main nodeup does every 20 s.
    pub fn follow(&self) -> Value {
        let published = on_loopback(self.published());
        let draft = self.world.write("nodeup/draft", published.to_string());
        std::fs::rename(draft, self.world.path("nodeup/published.json")).unwrap();
        published
    }

    /// Starts nodeup, in place of one that runs. With the autoscaler, waits until it answers.
    pub fn start(&self) {
        let has_autoscaler = !self.follow()["content"]["workers"]["autoscaler"].is_null();
        self.spawn();
        wait_until("nodeup answers", || !has_autoscaler || self.client.groups().is_ok());
    }

    pub fn spawn(&self) {
        self.nodeup.kill();
        let config = self.world.write("workers.json", nodeup_bundle::encode(&self.config).unwrap());
        let log = File::options().create(true).append(true).open(self.world.path("nodeup.log"));
        let mut command = Command::new(env!("CARGO_BIN_EXE_nodeup"));
        command.arg("workers").arg(config).env_clear().stdin(Stdio::piped()).stderr(log.unwrap());
        *self.nodeup.0.lock().unwrap() = Some(command.spawn().unwrap());
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.world.path("nodeup.log")).unwrap_or_default()
    }

    /// Lets `hook` answer every request to the cloud from now on. `None` closes the connection.
    pub fn intercept(
        &self,
        hook: impl Fn(&Request, &Upstream) -> Option<Reply> + Send + Sync + 'static,
    ) {
        *self.traffic.hook.lock().unwrap() = Some(Arc::new(hook));
    }

    pub fn stop_intercepting(&self) {
        *self.traffic.hook.lock().unwrap() = None;
    }

    /// nodeup's requests to the cloud and the store since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.traffic.of_nodeup.lock().unwrap())
    }

    /// Gives each running server a Ready Node.
    pub fn join_all(&self) {
        let servers = self.world.api.list("compute", "/servers/detail?status=ACTIVE");
        servers.iter().for_each(|server| drop(self.api.join(server)));
    }

    /// The slots of all workers, by their ports.
    pub fn slots(&self) -> BTreeMap<String, Slot> {
        let ports = self.world.api.list("network", "/ports");
        let slots = ports.iter().filter_map(|port| {
            let (name, state) = named(port)?;
            let server = Some(text(&port["device_id"]).to_owned()).filter(|id| !id.is_empty());
            (!name.contains('/')).then_some((name, Slot { state, server }))
        });
        slots.collect()
    }

    /// Waits until no slot has a state, and returns their names. Then each has exactly one server,
    /// no name is there twice, and nothing is left of any other slot.
    #[track_caller]
    pub fn settled(&self) -> Vec<String> {
        let mut slots = BTreeMap::new();
        wait_until("all slots are at rest", || {
            slots = self.slots();
            slots.values().all(|slot| slot.state.is_empty())
        });
        let names = Vec::from_iter(slots.into_keys());
        assert_eq!(self.names_in("compute", "/servers/detail"), names, "servers");
        for path in ["/ports", "/floatingips"] {
            let found = self.names_in("network", path);
            assert!(found.is_sorted_by(|a, b| a < b), "twice in {path}: {found:?}");
            for name in &found {
                let (group, number) = name.rsplit_once('-').unwrap();
                let slot = format!("{}-{number}", group.split('/').next().unwrap());
                assert!(names.contains(&slot), "{name} is left in {path}");
            }
        }
        names
    }

    /// The names in the marks of the workers' items of a listing, sorted.
    pub fn names_in(&self, service: &str, path: &str) -> Vec<String> {
        let items = self.world.api.list(service, path);
        let mut names = Vec::from_iter(items.iter().filter_map(named).map(|(name, _)| name));
        names.sort();
        names
    }

    pub fn provider_id(&self, slot: &str) -> String {
        format!("openstack:///{}", text(&self.cluster().server(slot)["id"]))
    }

    #[track_caller]
    pub fn previews_no_change(&self) {
        self.cluster().preview().prints("No changes need to be applied").omits("outdated");
    }

    /// Waits for an Event about `subject` whose message has these words.
    #[track_caller]
    pub fn event(&self, subject: &str, words: &str) -> Value {
        let mut found = None;
        wait_until(&format!("an Event about {subject} says {words:?}"), || {
            found = self.api.list(EVENTS).into_iter().find(|event| {
                let about = event["metadata"]["annotations"][EVENT_SUBJECT].as_str();
                about.unwrap_or_default() == subject && text(&event["message"]).contains(words)
            });
            found.is_some()
        });
        let event = found.unwrap();
        assert_eq!(event["metadata"]["labels"][EVENT_LABEL], "true");
        event
    }
}

/// The name in a worker's mark, and the words after it.
fn named(item: &Value) -> Option<(String, String)> {
    let mark = item["metadata"]["kopstack"].as_str().or(item["description"].as_str())?;
    let mut words = mark.strip_prefix(&format!("kopstack/v1 {NAME} "))?.splitn(3, ' ').skip(1);
    let name = words.next().filter(|name| !name.starts_with("control"))?;
    name.rsplit_once('-')?.1.parse::<u32>().ok()?;
    Some((name.into(), words.next().unwrap_or_default().into()))
}

impl Drop for Harness {
    fn drop(&mut self) {
        self.nodeup.kill();
        if std::thread::panicking() {
            eprintln!("--- nodeup workers\n{}", self.log());
        }
    }
}
