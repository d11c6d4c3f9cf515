//! Each verb is killed at one of its requests, and then run again.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use super::{NAME, Person, key_id, keys_of_documents, path, world_of};
use crate::faults::check_each;
use crate::faults::proxy::run_behind;
use crate::support::{Cluster, Run, World};

/// Kills it once the cloud has carried out its request of that number. `false` if it makes fewer.
pub fn kill_at(world: &World, run: Run, number: usize) -> bool {
    let count = AtomicUsize::new(0);
    let outcome = run_behind(world, run, |request, cloud| {
        let reply = cloud.send(&request);
        if count.fetch_add(1, Ordering::SeqCst) + 1 != number {
            return Some(reply);
        }
        cloud.signal("KILL");
        None
    });
    assert!([0, 137].contains(&outcome.code), "{outcome}");
    outcome.code != 0
}

/// Says whether any verb made that many requests.
fn life(number: usize) -> bool {
    let (ann, bob) = (Person::new(), Person::new());
    let world = world_of(&ann);
    let cluster = Cluster::small(&world, NAME);
    cluster.kopstack("create secret dockerconfig -f -").stdin(r#"{"auths": {}}"#).succeeds();
    cluster.kopstack("update cluster --yes").succeeds();
    let mut has_killed = false;
    for (command, is_for_bob) in [
        (format!("encrypt cluster --yes --recipient {}", ann.public), false),
        (format!("create recipient {}", bob.public), true),
        ("rotate state-key --yes".into(), true),
        (format!("delete recipient {} --yes", bob.public), false),
        ("decrypt cluster --yes".into(), true),
    ] {
        let before = key_id(&cluster);
        has_killed |= kill_at(&world, cluster.kopstack(&command), number);
        world.api.call("DELETE", "object-store", &path("lock.json"), Value::Null);
        cluster.preview().omits("to create");
        cluster.kopstack(&command).succeeds();
        let key = key_id(&cluster);
        assert_eq!(key == before, command.starts_with("create"), "{command}, killed at {number}");
        assert_eq!(keys_of_documents(&world), [key], "{command}, killed at {number}");
        let bobs = bob.runs(&cluster, "update cluster").run();
        assert_eq!(bobs.omits("cut short").code == 0, is_for_bob, "killed at {number}: {bobs}");
    }
    has_killed
}

#[test]
fn a_kill_among_the_writes_loses_nothing() {
    check_each(vec![19, 23, 31], |number| assert!(life(number)));
}

#[test]
#[ignore = "takes minutes; see docs/contributing/testing.md"]
fn a_kill_at_every_request_loses_nothing() {
    const BEYOND: usize = 64;
    assert!(!life(BEYOND), "a verb makes more requests than are tried");
    check_each((1..BEYOND).collect(), |number| _ = life(number));
}
