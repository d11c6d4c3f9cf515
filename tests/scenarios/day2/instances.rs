//! `delete instance`, beside edits that are pending.

use serde_json::{Value, json};

use super::{change, replaced, running, servers};
use crate::support::{Cluster, World, text};

fn pending(cluster: &Cluster) -> Value {
    let mut plan = cluster.kopstack("update cluster -o json").succeeds().json();
    plan["changes"].take()
}

fn input(cluster: &Cluster, slot: &str, name: &str) -> String {
    text(&cluster.server(slot)["metadata"][format!("kopstack.input.{name}")]).into()
}

fn flavor(cluster: &Cluster, slot: &str) -> Value {
    cluster.server(slot)["flavor"]["original_name"].take()
}

#[test]
fn the_new_server_is_made_from_what_was_applied_and_the_edit_stays_pending() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 1, "");
    let replace = |slot: &str| {
        let before = servers(&world);
        kubernetes.roll(&cluster, &format!("delete instance {slot} --yes")).succeeds();
        assert_eq!(replaced(&world, &before), [slot]);
    };
    cluster.edit("cluster --set spec.sshAccess=192.0.2.0/24 --set spec.kubernetesVersion=1.34.3");
    cluster.edit("ig workers --set spec.machineType=m1.large --set spec.minSize=2");
    let before = pending(&cluster);
    replace("workers-1");
    replace("control-1");
    assert_eq!(pending(&cluster), before);

    // One that is refused, one that is incomplete, and one that removes the slot.
    for edit in [
        "edit cluster --set spec.kubernetesVersion=1.32.9",
        "delete sshpublickey",
        "edit ig workers --set spec.minSize=0",
    ] {
        cluster.kopstack(edit).succeeds();
        cluster.kopstack("update cluster").fails();
        replace("workers-1");
    }
    assert_eq!(flavor(&cluster, "workers-1"), "m1.small");
    assert_eq!(input(&cluster, "workers-1", "kubernetesVersion"), "1.33.4");
    cluster.kopstack("rollback cluster --to 2 --yes").succeeds();
    assert_eq!(pending(&cluster), json!([]));
}

#[test]
fn a_partial_update_is_neither_finished_nor_undone() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 1, "");
    let delete = |slot| kubernetes.roll(&cluster, &format!("delete instance {slot} --yes"));
    cluster.edit("cluster --set spec.sshAccess=192.0.2.0/24");
    cluster.edit("ig workers --set spec.minSize=2");
    cluster.kopstack("update cluster --instance-group workers --yes").succeeds();
    cluster.edit(
        "cluster --set spec.nodePortAccess=192.0.2.0/24 --set spec.kubernetesVersion=1.34.3 \
         --set spec.cloudConfig.openstack.router.dnsServers=192.0.2.53",
    );
    cluster.edit("ig workers --set spec.machineType=m1.large");
    cluster.kopstack("update cluster --phase network --yes").succeeds();

    let changes = pending(&cluster);
    for slot in ["workers-1", "workers-2", "control-1"] {
        let before = servers(&world);
        // The first time it is killed with the slot empty.
        let creation = if slot == "workers-2" { 2 } else { 1 };
        super::kill(&world, delete(slot), &format!("{creation}:POST .*/servers$"));
        delete(slot).succeeds();
        assert_eq!((replaced(&world, &before), servers(&world).len()), (vec![slot.into()], 3));
        assert_eq!(pending(&cluster), changes, "{slot}");
    }
}

#[test]
fn a_worker_is_replaced_in_the_middle_of_an_upgrade_and_beside_a_deleted_group() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 1, "");
    cluster.kopstack("create ig spare --edit=false").succeeds();
    change(&cluster, "cluster --set spec.kubernetesVersion=1.34.3");
    cluster.edit("cluster --set spec.sshAccess=192.0.2.0/24");
    kubernetes.drain(&cluster, "delete ig spare --yes").succeeds();
    let before = servers(&world);
    kubernetes.roll(&cluster, "delete instance workers-1 --yes").succeeds();
    assert_eq!(replaced(&world, &before), ["workers-1"]);
    assert_eq!(input(&cluster, "workers-1", "kubernetesVersion"), "1.33.4");
    cluster.preview().prints("192.0.2.0/24").omits("outside kopstack");
}

#[test]
fn a_successor_that_never_joins_can_itself_be_replaced() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 1, "");
    let delete = |what: &str| {
        kubernetes.roll(&cluster, &format!("delete instance {what} --yes --surge=false"))
    };
    kubernetes.roll(&cluster, "rolling-update cluster").succeeds();
    kubernetes.state().broken_flavor = "m1.small";
    delete("workers-1 --validation-timeout 0").fails().says("did not come up");
    let sick = cluster.server("workers-1");
    kubernetes.state().joined.insert(text(&sick["name"]).into());
    kubernetes.state().broken_flavor = "";
    delete(text(&sick["id"])).succeeds();
    assert_ne!(cluster.server("workers-1")["id"], sick["id"]);
    kubernetes.roll(&cluster, "reconcile cluster").succeeds().prints("No reconcile required");
}

#[test]
fn a_renamed_server_answers_to_each_of_its_names_and_is_drained() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 2, "");
    let delete = |what: &str| kubernetes.roll(&cluster, &format!("delete instance {what}"));
    let rename = |slot: &str| {
        let server = cluster.server(slot);
        let path = format!("/servers/{}", text(&server["id"]));
        world.api.put("compute", &path, json!({"server": {"name": "twin"}}));
        (text(&server["name"]).to_owned(), path)
    };
    let (node, _) = rename("workers-1");
    for name in ["twin", "workers-1", &node] {
        delete(name).succeeds().prints("workers-1   on request").omits("workers-2");
    }
    let (second, path) = rename("workers-2");
    delete("twin --yes").fails().says("names 2 servers").says("in slot workers-2");

    // The cloud controller finds a new node's server by name, so neither got its provider id. The
    // second has also lost the note of its first name.
    for name in [&node, &second] {
        kubernetes.state().nodes.get_mut(name).unwrap()["spec"] = json!({});
    }
    world.api.delete("compute", &format!("{path}/metadata/kopstack.name"));
    kubernetes.state().joined.insert("twin".into());
    let roll = "rolling-update cluster --yes --force --ig workers";
    kubernetes.roll(&cluster, roll).succeeds();
    let steps = |slot| ["cordon", "evict", "delete"].map(|verb| format!("{verb} workers-{slot}"));
    assert_eq!(kubernetes.diary(), [steps(1), steps(2)].concat());
}
