//! The autoscaler and the CLI at the same time.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::harness::{GROUP, Harness, LOCK, NAME, is_nodeups};
use crate::backups;
use crate::faults::proxy::{Reply, Request};
use crate::support::{Kubernetes, text, wait_until};

fn lock(is_freezing: bool) -> Value {
    json!({"kind": "lock", "format": 1, "data": {"freezesWorkers": is_freezing}})
}

/// Takes the lock at the last moment: just before nodeup's next write to a port.
fn lock_at_next_write(harness: &Harness, is_freezing: bool) {
    let (cloud, lock) = (harness.world.api.twin(), Mutex::new(Some(lock(is_freezing))));
    harness.intercept(move |request, upstream| {
        if let Some(lock) = lock.lock().unwrap().take_if(|_| request.changes_the_cloud()) {
            cloud.put("object-store", LOCK, lock);
        }
        Some(upstream.send(request))
    });
}

#[test]
fn a_listing_outlasts_the_deletion_of_the_item_that_ends_a_page() {
    let harness = Harness::autoscaled("--page-size 2", 2, 3);
    harness.client.increase(GROUP, 1).unwrap();
    harness.settled();
    let refused = Arc::new(Mutex::new(0));
    let count = Arc::clone(&refused);
    harness.intercept(move |request, upstream| {
        let mut count = count.lock().unwrap();
        if is_nodeups(request) && request.path.contains("marker=") && *count < 3 {
            *count += 1;
            return Some(Reply::fault(404));
        }
        drop(count);
        Some(upstream.send(request))
    });
    harness.client.delete_nodes(GROUP, &[&harness.provider_id("workers-10001")]).unwrap();
    assert_eq!(*refused.lock().unwrap(), 3);
    assert_eq!(harness.settled(), ["workers-1", "workers-2"]);
}

#[test]
fn it_withdraws_what_it_wrote_if_it_then_finds_the_lock() {
    let harness = Harness::autoscaled("", 0, 3);
    let (client, cloud) = (&harness.client, &harness.world.api);
    let bounds = || client.groups().unwrap().iter().map(|it| (it.min, it.max)).next().unwrap();
    client.increase(GROUP, 1).unwrap();
    harness.settled();
    let id = harness.provider_id("workers-10001");

    lock_at_next_write(&harness, false);
    assert!(
        client
            .delete_nodes(GROUP, &[&id])
            .unwrap_err()
            .message
            .contains("holds the cluster's lock")
    );
    assert_eq!((&*harness.slots()["workers-10001"].state, bounds()), ("", (1, 3)));
    harness.event("workers", "holds the cluster's lock");
    client.increase(GROUP, 1).unwrap();
    assert_eq!(harness.settled().len(), 2);

    lock_at_next_write(&harness, true);
    assert!(client.increase(GROUP, 1).unwrap_err().message.contains("stopped all work"));
    assert_eq!((harness.slots().len(), bounds()), (2, (2, 2)));
    cloud.delete("object-store", LOCK);

    // Without the store it may only grow.
    client.delete_nodes(GROUP, &[]).unwrap();
    harness.intercept(|request, cloud| match &*request.service {
        "object-store" => Some(Reply::fault(503)),
        _ => Some(cloud.send(request)),
    });
    assert!(client.delete_nodes(GROUP, &[&id]).unwrap_err().message.contains("out of reach"));
    client.increase(GROUP, 1).unwrap();
    assert_eq!(harness.settled().len(), 3);
}

#[test]
fn a_removal_that_the_cli_never_saw_spares_a_server_that_may_be_in_use() {
    let harness = Harness::autoscaled("", 0, 1);
    let (cluster, cloud) = (harness.cluster(), &harness.world.api);
    harness.client.increase(GROUP, 1).unwrap();
    harness.settled();
    // The state is held back until the CLI has replaced the server, and its writer is killed.
    let (held, nodeup) = (Arc::new(Mutex::new(Value::Null)), harness.nodeup.clone());
    let holder = held.clone();
    harness.intercept(move |request, upstream| {
        if is_nodeups(request) && request.changes_the_cloud() {
            *holder.lock().unwrap() = serde_json::from_slice(&request.body).unwrap();
            nodeup.kill();
            return None;
        }
        Some(upstream.send(request))
    });
    harness.client.delete_nodes(GROUP, &[&harness.provider_id("workers-10001")]).unwrap_err();
    harness.stop_intercepting();
    cluster.kopstack("delete instance workers-10001 --yes --cloudonly").succeeds();
    let port = cluster.marked("network", "/ports", "workers-10001");
    cloud.put("network", &format!("/ports/{}", text(&port["id"])), held.lock().unwrap().clone());

    harness.start();
    harness.event("workers-10001", "has got a new server");
    assert_eq!(harness.settled(), ["workers-10001"]);

    // Nor does it finish, after a lock, the removal of a Node that may be back at work.
    let (id, nodeup) = (harness.provider_id("workers-10001"), harness.nodeup.clone());
    harness.intercept(move |request, upstream| {
        let reply = upstream.send(request);
        request.changes_the_cloud().then(|| nodeup.kill());
        Some(reply)
    });
    harness.client.delete_nodes(GROUP, &[&id]).unwrap_err();
    harness.stop_intercepting();
    cloud.put("object-store", LOCK, lock(false));
    harness.start();
    harness.requests();
    // Only a second step looks at the port by id.
    wait_until("it waits for the lock", || {
        harness.requests().iter().any(|it| it.path.contains("/ports/"))
    });
    cloud.delete("object-store", LOCK);
    harness.event("workers-10001", "its removal was held up");
    assert_eq!((harness.settled().len(), harness.provider_id("workers-10001")), (1, id));
}

/// Runs the command, and at each of its writes asks to grow by one and to remove `victim`.
/// Returns how many workers were added.
fn race(harness: &Harness, command: &str, victim: &str) -> usize {
    let (client, victim) = (harness.client.clone(), harness.provider_id(victim));
    let outcomes = Arc::new(Mutex::new(Vec::new()));
    let (noted, nodeup) = (outcomes.clone(), harness.nodeup.clone());
    let plane = format!("/servers/{}", text(&harness.cluster().server("control-1")["id"]));
    let writes = |it: &Request| {
        it.changes_the_cloud() || it.is("PUT", "published.json") || it.is("PUT", "/keys.json")
    };
    harness.intercept(move |request, cloud| {
        if !is_nodeups(request) && writes(request) {
            let mut noted = noted.lock().unwrap();
            let shrunk = client.delete_nodes(GROUP, &[&victim]).is_ok();
            noted.push((client.increase(GROUP, 1).is_ok(), shrunk));
            if request.is("DELETE", &plane) {
                nodeup.kill();
            }
        }
        Some(cloud.send(request))
    });
    harness.cluster().kopstack(command).succeeds();
    harness.stop_intercepting();
    let outcomes = outcomes.lock().unwrap();
    assert!(!outcomes[0].1, "{command}: it shrank under the lock");
    outcomes.iter().filter(|(grown, _)| *grown).count()
}

/// With `workers-1` from the CLI and `workers-10001` from the cluster.
fn grown() -> Harness {
    let harness = Harness::autoscaled("--build-time 20ms", 1, 30);
    harness.client.increase(GROUP, 1).unwrap();
    harness.settled();
    harness.join_all();
    harness
}

#[test]
fn it_only_grows_during_a_roll_a_replacement_or_an_update_and_rests_while_its_group_is_deleted() {
    let harness = grown();
    let cluster = harness.cluster();
    let run = |command: &str, made_by_cli: usize| {
        let before = harness.slots().len();
        let added = race(&harness, command, "workers-10001");
        let slots = harness.settled();
        assert!(added > 0 && slots.contains(&"workers-10001".into()), "{command}: {slots:?}");
        assert_eq!(slots.len(), before + made_by_cli + added, "{command}: {slots:?}");
        harness.previews_no_change();
        slots.len()
    };
    cluster.edit("ig workers --set spec.machineType=m1.large");
    cluster.kopstack("update cluster --yes").succeeds();
    run("rolling-update cluster --yes --cloudonly --node-interval 0", 0);
    let size = run("delete instance workers-1 --yes --cloudonly", 0);
    cluster.edit(&format!("ig workers --set spec.minSize={}", size + 1));
    run("update cluster --yes", 1);

    assert_eq!(race(&harness, "delete ig workers --yes --cloudonly", "workers-10001"), 0);
    assert!(harness.client.increase(GROUP, 1).is_err() && harness.settled().is_empty());
    harness.previews_no_change();
}

#[test]
fn it_only_grows_while_a_worker_is_removed_or_reconciled_and_rests_while_keys_change() {
    let harness = grown();
    let added =
        race(&harness, "delete instance workers-1 --shrink --yes --cloudonly", "workers-10001");
    let slots = harness.settled();
    assert!(slots.len() == 1 + added && slots[0] == "workers-10001", "{slots:?}");
    harness.previews_no_change();

    harness.cluster().edit("cluster --set spec.sshAccess=198.51.100.0/24");
    let added = race(&harness, "reconcile cluster --yes --cloudonly", "workers-10001");
    assert_eq!(harness.settled().len(), slots.len() + added);
    harness.previews_no_change();

    assert_eq!(race(&harness, "create keypair kubernetes-ca", "workers-10001"), 0);
    assert_eq!(harness.settled().len(), slots.len() + added);
}

#[test]
fn it_rests_while_the_cluster_is_restored() {
    let harness = grown();
    let (world, cluster) = (&harness.world, harness.cluster());
    let [first, second] = ["workers-1", "workers-10001"].map(|slot| cluster.server(slot));
    let folder = backups::folder_of(world, NAME);
    backups::leave_backup_in(world, &folder, "20260102-030405", &[&first["name"], &second["name"]]);
    assert_eq!(race(&harness, "restore cluster --backup latest --yes", "workers-10001"), 0);
    assert_eq!(harness.settled(), ["workers-1", "workers-10001"]);
    assert_eq!(cluster.server("workers-10001")["id"], second["id"]);
    harness.previews_no_change();
}

#[test]
fn it_rests_while_the_cluster_is_put_to_sleep_or_deleted() {
    let harness = grown();
    let cluster = harness.cluster();
    assert_eq!(race(&harness, "hibernate cluster --yes --cloudonly", "workers-10001"), 0);
    assert!(harness.world.api.list("compute", "/servers/detail").is_empty());
    Kubernetes::start(&harness.world, &cluster).wake(&cluster, "--yes").succeeds();
    assert_eq!(harness.settled(), ["workers-1", "workers-10001"]);

    harness.start();
    assert_eq!(race(&harness, "delete cluster --yes", "workers-10001"), 0);
    assert_eq!(harness.world.holdings(), [""; 0]);
}
