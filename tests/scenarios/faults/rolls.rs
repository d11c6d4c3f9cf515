//! A roll plans several workers at once, and the cloud changes behind that plan.

use std::collections::BTreeSet;
use std::sync::Once;

use serde_json::{Value, json};

use super::builds::with_workers;
use super::life::{NAME, kopstack};
use super::proxy::{Reply, run_behind};
use crate::support::{Cluster, Outcome, World, text};

const ROLL: &str = "rolling-update cluster --yes --force --cloudonly --role node --node-interval 0";

fn built(workers: usize) -> World {
    let world = with_workers(workers);
    kopstack(&world, "update cluster --yes").succeeds();
    world
}

fn server_ids(world: &World) -> BTreeSet<String> {
    world.api.list("compute", "/servers/detail").iter().map(|it| text(&it["id"]).into()).collect()
}

/// The servers that the store knows of, and whether it takes those for all.
fn inventory(world: &World) -> (BTreeSet<String>, bool) {
    let stored = world.api.download(&format!("/kops/{NAME}/documents/applied.json"));
    let stored: Value = serde_json::from_slice(&stored).unwrap();
    let Value::Object(inventory) = &stored["data"]["inventory"] else { panic!("{stored}") };
    let ids = serde_json::from_value(inventory["ids"]["server"].clone()).unwrap();
    (ids, inventory["isComplete"] == true)
}

/// `meddle` acts while the first worker is being deleted.
fn roll_while(world: &World, meddle: impl Fn() + Sync) -> Outcome {
    let once = Once::new();
    run_behind(world, kopstack(world, ROLL), |request, cloud| {
        if request.method == "DELETE" && request.path.contains("/servers/") {
            once.call_once(&meddle);
        }
        Some(cloud.send(&request))
    })
}

#[test]
fn a_server_that_is_deleted_before_its_turn_gets_one_successor() {
    let world = built(3);
    let (before, second) = (server_ids(&world), Cluster::named(&world, NAME).server("workers-2"));
    let path = format!("/servers/{}", text(&second["id"]));
    let rolled = roll_while(&world, || {
        world.api.delete("compute", &path);
        world.api.wait_gone("compute", &path);
    });
    assert_eq!(rolled.code, 0, "{rolled}");
    let after = server_ids(&world);
    assert_eq!((after.len(), (&after & &before).len()), (4, 1));
    assert_eq!(inventory(&world), (after, true));
    kopstack(&world, "update cluster").succeeds().prints("No changes");
}

#[test]
fn a_worker_that_has_lost_its_port_is_not_deleted_for_a_successor_that_cannot_boot() {
    let world = built(3);
    let cluster = Cluster::named(&world, NAME);
    let (second, port) =
        (cluster.server("workers-2"), cluster.marked("network", "/ports", "workers-2"));
    let path = format!("/ports/{}", text(&port["id"]));
    let rolled = roll_while(&world, || world.api.delete("network", &path));
    assert_eq!(rolled.says("port workers-2 has gone since the roll began").code, 1);
    assert_eq!(cluster.server("workers-2")["id"], second["id"]);
    // The third was planned, and never deleted.
    assert_eq!(inventory(&world), (server_ids(&world), true));
}

#[test]
fn after_a_failed_create_the_store_does_not_claim_to_know_every_server() {
    let world = built(2);
    let refusal = json!({"forbidden": {"message": "no"}}).to_string();
    let failed = run_behind(&world, kopstack(&world, ROLL), |request, cloud| {
        Some(if request.is("POST", "/servers") {
            Reply::new(403, &refusal)
        } else {
            cloud.send(&request)
        })
    });
    assert_eq!((failed.code, inventory(&world).1), (1, false), "{failed}");
    kopstack(&world, ROLL).succeeds();
    kopstack(&world, "update cluster --yes").succeeds();
    assert_eq!((inventory(&world), server_ids(&world).len()), ((server_ids(&world), true), 3));
}
