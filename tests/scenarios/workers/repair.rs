//! Workers fail, and nobody gives a command. The test plays the kubelets.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use super::api_server::NODES;
use super::harness::{Harness, LOCK, is_nodeups};
use crate::faults::proxy::Request;
use crate::faults::{check_each, setting};
use crate::support::{text, wait_until};

const TAINT: &str = "node.kubernetes.io/out-of-service";

/// A cluster with repair, whose nodeup has not been started.
#[derive(derive_more::Deref)]
struct Ward {
    #[deref]
    harness: Harness,
    /// As kopstack published them.
    settings: Value,
}

impl Ward {
    /// The workers take turns between two zones.
    fn new(workers: u32, not_ready_seconds: u64) -> Self {
        let harness = Harness::new("--build-time 20ms", |cluster| {
            cluster.edit("cluster --set spec.autoRepair.enabled=true");
            cluster.edit(&format!(
                "ig workers --set spec.minSize={workers} --set spec.maxSize={workers} \
                 --set 'spec.zones=[muc5-a, muc5-b]'"
            ));
        });
        let ward = Self { settings: harness.published(), harness };
        ward.tell_nodeup("127.0.0.1", not_ready_seconds);
        ward
    }

    /// A spec takes no timeout this short.
    fn tell_nodeup(&self, api_address: &str, not_ready_seconds: u64) {
        let mut settings = self.settings.clone();
        settings["content"]["workers"]["api_addresses"] = json!([api_address]);
        settings["content"]["workers"]["repair"]["not_ready_seconds"] = json!(not_ready_seconds);
        self.publish(settings);
    }

    fn publish(&self, settings: Value) {
        let path = format!("/{}", text(&self.config["store"]["published_path"]));
        self.world.api.put("object-store", &path, settings);
    }

    fn node(&self, slot: &str) -> String {
        format!("{NODES}/{}", text(&self.cluster().server(slot)["name"]))
    }

    fn server(&self, slot: &str) -> String {
        format!("/servers/{}", text(&self.cluster().server(slot)["id"]))
    }

    fn set_ready(&self, node: &str, status: &str) {
        self.api
            .set(node, json!({"status": {"conditions": [{"type": "Ready", "status": status}]}}));
    }

    fn stop(&self, slot: &str) {
        let server = self.server(slot);
        self.world.api.post("compute", &format!("{server}/action"), json!({"os-stop": null}));
        self.world.api.wait_for("compute", &server, "SHUTOFF");
    }

    /// Lets the servers join that have no Node yet.
    fn join_new(&self) {
        for server in self.world.api.list("compute", "/servers/detail?status=ACTIVE") {
            if self.api.get(&format!("{NODES}/{}", text(&server["name"]))).is_none() {
                self.api.join(&server);
            }
        }
    }

    /// Whether the slot is at rest with another server than `old`, whose Node has gone.
    fn is_replaced(&self, slot: &str, old: &Value) -> bool {
        self.join_new();
        let found = &self.slots()[slot];
        found.state.is_empty()
            && found.server.as_ref().is_some_and(|id| old["id"] != *id)
            && self.api.get(&format!("{NODES}/{}", text(&old["name"]))).is_none()
    }

    /// What nodeup has done to servers since the last call.
    fn deeds(&self) -> Vec<String> {
        self.requests().iter().filter_map(deed).collect()
    }

    fn ends_with_no_change(&self, slots: &[&str]) {
        assert_eq!(self.settled(), slots);
        self.nodeup.kill();
        self.publish(self.settings.clone());
        self.previews_no_change();
        assert_eq!(self.api.list(NODES).len(), slots.len() + 1);
    }
}

fn deed(request: &Request) -> Option<String> {
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    match &*request.method {
        "POST" if request.is("POST", "/action") => body.as_object()?.keys().next().cloned(),
        "POST" if request.is("POST", "/servers") => Some("create".into()),
        "DELETE" if request.service == "compute" => Some("delete".into()),
        _ => None,
    }
}

#[test]
fn stopped_servers_are_started_and_a_deleted_one_is_made_again_once_the_lock_is_free() {
    let ward = Ward::new(2, 300);
    let (cluster, cloud) = (ward.cluster(), &ward.world.api);
    let (old, address) = (cluster.server("workers-1"), cluster.floating_ip("workers-1"));
    ward.stop("control-1");
    ward.stop("workers-2");
    cloud.put("object-store", LOCK, json!({"kind": "lock", "format": 1, "data": {}}));
    ward.start();
    ward.event("", "holds the cluster's lock");
    assert!(!ward.requests().iter().any(Request::changes_the_cloud));

    cloud.delete("object-store", LOCK);
    ward.event("control", "which was switched off");
    ward.event("workers-2", "is Ready");
    cloud.wait_for("compute", &ward.server("control-1"), "ACTIVE");
    assert_eq!(ward.deeds(), ["os-start", "os-start"]);

    let (node, server) = (ward.node("workers-1"), ward.server("workers-1"));
    cloud.delete("compute", &server);
    cloud.wait_gone("compute", &server);
    ward.set_ready(&node, "Unknown");
    wait_until("it is replaced", || ward.is_replaced("workers-1", &old));
    ward.event("workers-1", "whose server is gone");
    assert_eq!(ward.deeds(), ["create"]);
    assert_eq!(cluster.floating_ip("workers-1"), address);
    ward.ends_with_no_change(&["workers-1", "workers-2"]);
}

#[test]
fn a_dead_node_is_rebooted_then_stopped_and_only_then_loses_its_volumes() {
    let ward = Ward::new(1, 1);
    let (old, node) = (ward.cluster().server("workers-1"), ward.node("workers-1"));
    let own_taint = json!({"key": "team", "effect": "NoSchedule"});
    let volumes = json!({"volumesAttached": [{"name": "data"}]});
    ward.api.set(&node, json!({"spec": {"taints": [own_taint]}, "status": volumes}));
    ward.set_ready(&node, "Unknown");
    ward.start();

    let taints = || ward.api.get(&node).unwrap()["spec"]["taints"].clone();
    wait_until("the Node is tainted", || taints()[1]["key"] == TAINT);
    assert_eq!((&taints()[0], &taints()[1]["effect"]), (&own_taint, &json!("NoExecute")));
    assert_eq!(ward.cluster().server("workers-1")["status"], "SHUTOFF");
    assert_eq!(ward.slots()["workers-1"].state, "state=healing removing its failed server");
    assert_eq!(ward.deeds(), ["reboot", "os-stop"]);

    ward.api.set(&node, json!({"status": {"volumesAttached": []}}));
    wait_until("it is replaced", || ward.is_replaced("workers-1", &old));
    assert_eq!(ward.deeds(), ["delete", "create"]);
    for words in
        ["rebooted", "has not come back", "stopped", "out of service", "deleted", "is Ready"]
    {
        ward.event("workers-1", words);
    }
    ward.ends_with_no_change(&["workers-1"]);
}

#[test]
fn a_cut_off_zone_is_left_alone_and_so_is_a_node_behind_a_broken_way_to_the_api() {
    let ward = Ward::new(6, 1);
    let zone = ["workers-1", "workers-3", "workers-5"].map(|slot| ward.node(slot));
    zone[..2].iter().for_each(|node| ward.set_ready(node, "Unknown"));
    ward.start();
    ward.event("", "2 of the 3 workers in zone muc5-a are not Ready");
    // Nodes are read less often than the timeout, so that has passed when this is seen.
    ward.set_ready(&zone[2], "Unknown");
    ward.event("", "3 of the 3 workers in zone muc5-a are not Ready");

    // It accepts connections and closes them, as a balancer without members does.
    let balancer = TcpListener::bind(("127.0.0.2", ward.api.port)).unwrap();
    std::thread::spawn(move || balancer.incoming().for_each(drop));
    ward.nodeup.kill();
    ward.tell_nodeup("127.0.0.2", 1);
    zone[1..].iter().for_each(|node| ward.set_ready(node, "True"));
    ward.start();
    ward.event("", "does not answer at the address that workers use");
    assert!(!ward.requests().iter().any(Request::changes_the_cloud));

    ward.nodeup.kill();
    ward.tell_nodeup("127.0.0.1", 1);
    ward.start();
    ward.event("workers-1", "rebooted");
}

#[test]
fn a_stranded_worker_is_made_up_for_and_goes_only_once_it_is_off() {
    let ward = Ward::new(2, 300);
    let (cluster, cloud) = (ward.cluster(), &ward.world.api);
    let (port, node) = (cluster.marked("network", "/ports", "workers-2"), ward.node("workers-2"));
    let description = format!("{} state=stranded", text(&port["description"]));
    let path = format!("/ports/{}", text(&port["id"]));
    cloud.put("network", &path, json!({"port": {"description": description}}));
    ward.set_ready(&node, "Unknown");
    ward.start();
    ward.event("workers-2", "It keeps its volumes");
    ward.event("workers-10002", "added");
    assert_eq!(cluster.server("workers-10002")["OS-EXT-AZ:availability_zone"], "muc5-b");
    assert_eq!(ward.api.get(&node).unwrap()["spec"]["taints"], Value::Null);
    assert!(ward.deeds().iter().all(|deed| deed == "create"));

    ward.join_new();
    ward.stop("workers-2");
    // A new leader surveys at once.
    ward.start();
    ward.event("workers-2", "out of service");
    ward.ends_with_no_change(&["workers-1", "workers-10002"]);
}

#[test]
fn killed_at_any_request_of_a_replacement_it_ends_with_one_new_server() {
    const LANES: usize = 6;
    // A read changes nothing, so a kill at one leaves what a kill at a write leaves.
    let is_thorough = setting("FAULT_READS", 0) > 0;
    let counts = move |it: &Request| is_nodeups(it) && (is_thorough || it.changes_the_cloud());
    check_each(Vec::from_iter(0..LANES), |lane| {
        let ward = Ward::new(1, 1);
        for at in (lane..).step_by(LANES) {
            let old = ward.cluster().server("workers-1");
            ward.nodeup.kill();
            ward.set_ready(&ward.node("workers-1"), "Unknown");
            let (seen, struck) = (AtomicUsize::new(0), Arc::new(AtomicBool::new(false)));
            let (nodeup, hit) = (ward.nodeup.clone(), struck.clone());
            ward.intercept(move |request, cloud| {
                let reply = cloud.send(request);
                if !counts(request) || seen.fetch_add(1, SeqCst) != at {
                    return Some(reply);
                }
                nodeup.kill();
                hit.store(true, SeqCst);
                None
            });
            ward.start();
            wait_until("it is struck or done", || {
                struck.load(SeqCst) || ward.is_replaced("workers-1", &old)
            });
            ward.stop_intercepting();
            ward.start();
            wait_until("it is replaced", || ward.is_replaced("workers-1", &old));
            assert_eq!(ward.settled(), ["workers-1"], "at {at}");
            let mut deeds = ward.deeds();
            // A reboot or a stop may be repeated, and so may a create that Nova has refused.
            deeds.dedup();
            assert_eq!(deeds, ["reboot", "os-stop", "delete", "create"], "at {at}");
            if !struck.load(SeqCst) {
                assert!(at >= 9, "only {at} requests");
                break;
            }
        }
        ward.ends_with_no_change(&["workers-1"]);
    });
}
