//! Makes and removes workers through the raw API, from the published template, as the cluster does.

use nodeup_bundle::SlotState;
use nodeup_bundle::workers::{ADDRESS_KEY, MARK_KEY, NAME_KEY, SLOT_NUMBER, Workers};
use serde_json::{Value, json};

use crate::support::{Cluster, Kubernetes, World, text};

pub struct Elastic<'a> {
    world: &'a World,
    pub cluster: Cluster<'a>,
}

impl<'a> Elastic<'a> {
    /// One control plane, and a group `workers` within these bounds.
    pub fn running(world: &'a World, (min, max): (u32, u32), edits: &str) -> (Self, Kubernetes) {
        let cluster = Cluster::small(world, "day2.k8s.local");
        cluster.edit("cluster --set spec.clusterAutoscaler.enabled=true");
        cluster
            .edit(&format!("ig workers --set spec.minSize={min} --set spec.maxSize={max} {edits}"));
        cluster.kopstack("update cluster --yes").succeeds();
        let kubernetes = Kubernetes::start(world, &cluster);
        (Self { world, cluster }, kubernetes)
    }

    fn workers(&self) -> Workers {
        let path = format!("/kops/{}/blobs/published.json", self.cluster.name);
        let mut published = self.world.api.call("GET", "object-store", &path, Value::Null).body;
        serde_json::from_value(published["content"]["workers"].take()).unwrap()
    }

    fn mark(&self, number: u32) -> String {
        let own = self.cluster.marked("network", "/ports", "control-1");
        text(&own["description"]).replace("control-1", &format!("workers-{number}"))
    }

    pub fn port(&self, number: u32) -> Value {
        self.cluster.marked("network", "/ports", &format!("workers-{number}"))
    }

    pub fn set_state(&self, number: u32, state: SlotState, reason: &str) {
        let port = json!({"port": {"description": state.describe(&self.mark(number), reason)}});
        self.world.api.put("network", &format!("/ports/{}", text(&self.port(number)["id"])), port);
    }

    /// A slot that has nothing but its port.
    pub fn begin(&self, number: u32, state: SlotState, reason: &str) {
        self.add_port(number);
        self.set_state(number, state, reason);
    }

    fn add_port(&self, number: u32) -> Value {
        let template = self.workers().groups["workers"].template.clone().unwrap();
        let port = numbered(&template.placement(number).unwrap().ports[0], number);
        self.world.api.post("network", "/ports", json!({"port": port}))
    }

    pub fn grow(&self, number: u32) {
        let (api, port) = (&self.world.api, self.add_port(number));
        let template = self.workers().groups["workers"].template.clone().unwrap();
        let placement = template.placement(number).unwrap();
        let mut ip = numbered(placement.floating_ip.as_ref().unwrap(), number);
        ip["port_id"] = port["id"].clone();
        api.post("network", "/floatingips", json!({"floatingip": ip}));

        let (mut server, name) = (template.server.clone(), format!("workers-{number}-c1u5tr"));
        (server["name"], server["networks"]) = (json!(name), json!([{"port": port["id"]}]));
        server["availability_zone"] = json!(placement.zone);
        let address = text(&port["fixed_ips"][0]["ip_address"]).to_owned();
        let own = [(MARK_KEY, self.mark(number)), (NAME_KEY, name), (ADDRESS_KEY, address)];
        let own = own.map(|(key, value)| (key.to_owned(), value));
        for (key, value) in placement.metadata.clone().into_iter().chain(own) {
            server["metadata"][key] = json!(value);
        }
        let body =
            json!({"server": server, "os:scheduler_hints": {"group": template.server_group}});
        let version = format!("compute {}", template.microversion);
        let version = [("OpenStack-API-Version", &*version)];
        let made = api.call_with("POST", "compute", "/servers", &version, body).ok();
        api.wait_for("compute", &format!("/servers/{}", text(&made["id"])), "ACTIVE");
    }

    pub fn delete_server(&self, number: u32) {
        let server = self.cluster.server(&format!("workers-{number}"));
        let path = format!("/servers/{}", text(&server["id"]));
        self.world.api.delete("compute", &path);
        self.world.api.wait_gone("compute", &path);
    }

    pub fn remove(&self, number: u32) {
        self.delete_server(number);
        let ip = self.cluster.marked("network", "/floatingips", &format!("workers-{number}"));
        self.world.api.delete("network", &format!("/floatingips/{}", text(&ip["id"])));
        self.world.api.delete("network", &format!("/ports/{}", text(&self.port(number)["id"])));
    }
}

fn numbered(body: &Value, number: u32) -> Value {
    serde_json::from_str(&body.to_string().replace(SLOT_NUMBER, &number.to_string())).unwrap()
}

/// The numbers of the group's marked ports, in order. One that was made twice is there twice.
pub fn slots(world: &World) -> Vec<u32> {
    let ports = world.api.list("network", "/ports");
    let number = |port: &Value| {
        port["description"].as_str()?.split(' ').nth(3)?.strip_prefix("workers-")?.parse().ok()
    };
    let mut numbers = Vec::from_iter(ports.iter().filter_map(number));
    numbers.sort();
    numbers
}
