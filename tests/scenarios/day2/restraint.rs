//! A roll leaves the rest of the cluster as it finds it, and no operation leaves false drift.

use std::sync::Once;

use serde_json::{Value, json};

use super::control_planes::highly_available;
use super::{replaced, running, servers};
use crate::faults::proxy::run_behind;
use crate::support::{Cluster, World, serving_members, text};

const BRISK: &str = "--cloudonly --control-plane-interval 0 --node-interval 0 --bastion-interval 0";
const QUIET: &str = "No changes need to be applied\n";

fn open_by_hand(world: &World, group: &Value) {
    let rule = json!({"security_group_id": group["id"], "direction": "ingress", "protocol": "udp"});
    world.api.post("network", "/security-group-rules", json!({"security_group_rule": rule}));
}

fn change_balancer(world: &World, cluster: &Cluster, method: &str, path: &str, body: Value) {
    world.api.call(method, "load-balancer", path, body).ok();
    let balancer = cluster.marked("load-balancer", "/lbaas/loadbalancers", "api");
    let path = format!("/lbaas/loadbalancers/{}", text(&balancer["id"]));
    world.api.wait_for("load-balancer", &path, "ACTIVE");
}

#[test]
fn a_roll_changes_only_its_own_members_and_neither_firewall_nor_settings() {
    let world = World::sandbox("");
    let (cluster, _) = highly_available(&world);
    let first = |path| text(&world.api.list("load-balancer", path)[0]["id"]).to_owned();
    let listener = format!("/lbaas/listeners/{}", first("/lbaas/listeners"));
    let timeout = json!({"listener": {"timeout_client_data": 5}});
    change_balancer(&world, &cluster, "PUT", &listener, timeout);
    let members = format!("/lbaas/pools/{}/members", first("/lbaas/pools"));
    let member = json!({"member": {"address": "192.0.2.9", "protocol_port": 443}});
    change_balancer(&world, &cluster, "POST", &members, member);
    open_by_hand(&world, &cluster.marked("network", "/security-groups", "nodes"));
    cluster.edit(
        "cluster --set spec.nodePortAccess=0.0.0.0/0 \
         --set spec.etcdClusters[0].manager.backupRetentionDays=3 \
         --set spec.cloudConfig.openstack.router.dnsServers=192.0.2.53",
    );
    cluster.kopstack("update cluster --phase network --yes").succeeds();

    let (before, pending) = (servers(&world), cluster.preview().stdout);
    let roll = || cluster.kopstack(&format!("rolling-update cluster --force {BRISK}"));
    roll().succeeds().prints("members are disabled").prints("muc5-a-3-1").omits("firewall");
    roll().arg("--yes").succeeds();
    assert_eq!((replaced(&world, &before).len(), serving_members(&world.api)), (5, 4));
    assert_eq!(cluster.preview().stdout, pending);
}

#[test]
fn what_changes_after_the_preview_is_left_alone() {
    for (verb, workers) in [("rolling-update", 2), ("reconcile", 2), ("update", 1)] {
        let world = World::sandbox("");
        let (cluster, kubernetes) = running(&world, 2, "");
        cluster.edit("ig workers --set spec.machineType=m1.large");
        cluster.apply();
        if verb != "rolling-update" {
            cluster.edit("cluster --set spec.sshAccess=192.0.2.0/24");
            cluster.edit(&format!("ig workers --set spec.minSize={workers}"));
        }
        let group = cluster.marked("network", "/security-groups", "nodes");
        let port = cluster.marked("network", "/ports", &format!("workers-{workers}"));
        let line = format!("{verb} cluster --yes");
        let run = match verb {
            "update" => kubernetes.drain(&cluster, &line),
            _ => kubernetes.roll(&cluster, &line),
        };
        let once = Once::new();
        let outcome = run_behind(&world, run, |request, upstream| {
            // As soon as the first node has been cordoned.
            if !kubernetes.state().diary.is_empty() {
                once.call_once(|| {
                    open_by_hand(&world, &group);
                    let path = format!("/ports/{}", text(&port["id"]));
                    world.api.put("network", &path, json!({"port": {"name": "by hand"}}));
                });
            }
            Some(upstream.send(&request))
        });
        assert_eq!(outcome.code, 0, "{outcome}");
        cluster.preview().prints("by hand").prints("firewall").prints("2 to update");
    }
}

#[test]
fn a_deleted_group_leaves_nothing_to_do_and_applies_no_other_edit() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = highly_available(&world);
    cluster.kopstack("create ig spare --edit=false").succeeds();
    cluster.apply();
    let delete = |group: &str| kubernetes.drain(&cluster, &format!("delete ig {group}"));
    delete("bastions").succeeds().prints("firewall").prints("without group bastions");
    for group in ["bastions", "spare"] {
        delete(group).arg("--yes").succeeds();
        assert_eq!(cluster.preview().stdout, QUIET);
    }
    let roll = || kubernetes.roll(&cluster, "rolling-update cluster");
    roll().succeeds().prints("No rolling-update required");

    cluster.edit("cluster --set spec.etcdClusters[0].manager.backupRetentionDays=3");
    delete("nodes-muc5-a --yes").succeeds();
    let preview = cluster.preview();
    preview.prints("backupRetentionDays").omits("outside kopstack").omits("nodes-muc5-a-1");
    roll().fails().says("apply it first");
}

#[test]
fn no_finished_operation_is_taken_for_a_change_by_hand() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 1, "--set spec.rollingUpdate.maxSurge=1");
    let is_blameless = || _ = cluster.preview().omits("outside kopstack");
    for line in ["rolling-update cluster --force", "delete instance workers-1"] {
        let run = || kubernetes.roll(&cluster, line);
        run().succeeds().prints("workers-2   for the surge").omits("outside kopstack");
        run().arg("--yes").succeeds();
        assert_eq!(cluster.preview().stdout, QUIET);
    }
    for line in ["rotate credentials --yes --cloudonly", "create keypair kubernetes-ca"] {
        cluster.kopstack(line).succeeds();
        is_blameless();
        kubernetes.roll(&cluster, "reconcile cluster --yes").succeeds();
        assert_eq!(cluster.preview().stdout, QUIET);
    }
    cluster.edit(
        "cluster --set spec.sshAccess=192.0.2.0/24 \
         --set spec.cloudConfig.openstack.router.dnsServers=192.0.2.53",
    );
    cluster.edit("ig workers --set spec.minSize=2");
    for phase in ["network", "security", "cluster"] {
        cluster.kopstack(&format!("update cluster --phase {phase} --yes")).succeeds();
        is_blameless();
    }
}
