//! The state store on Swift: its lock, its formats, and requests that fail.

use serde_json::{Value, json};

use crate::manifests::{NAME, documents, manifest, stored};
use crate::support::{Run, World};

const SWIFT: &str = "object-store";

fn object(name: &str) -> String {
    format!("/kops/{NAME}/{name}")
}

fn create(world: &World) -> Run {
    world.kopstack("create -f -").stdin(&manifest())
}

fn set_max_size(world: &World, group: &str, size: u32) -> Run {
    world.kopstack(&format!("edit ig {group} --name {NAME} --set spec.maxSize={size}"))
}

fn revision(world: &World) -> Value {
    world.api.get(SWIFT, &object("manifests.json"))["data"]["revision"].take()
}

#[test]
fn reading_makes_no_container_and_costs_one_request() {
    let world = World::new();
    assert_eq!(world.kopstack("get clusters").metered().fails().writes(), 0);
    create(&world).succeeds();
    let services = |args: &str| {
        let get = world.kopstack(args).arg(NAME).metered().succeeds();
        Vec::from_iter(get.requests().iter().map(|call| call.service.clone()))
    };
    assert_eq!(services("get cluster -o yaml"), ["identity", SWIFT]);
    // The table also says whether it hibernates.
    assert_eq!(services("get cluster"), ["identity", SWIFT, SWIFT]);
}

#[test]
fn a_killed_runs_lock_names_it_and_is_set_to_expire() {
    let world = stored(World::unlike("rgw"));
    let killed = set_max_size(&world, "workers", 4).env("USER", "ann");
    assert_eq!(killed.fault("kill:1:PUT .*/revisions/").run().code, 128 + 9);
    let lock = world.api.call("GET", SWIFT, &object("lock.json"), Value::Null);
    let written = jiff::fmt::rfc2822::parse(lock.header("last-modified")).unwrap();
    let life = lock.header("x-delete-at").parse::<i64>().unwrap() - written.timestamp().as_second();
    assert!((1..60).contains(&life), "{life}");
    // Without its expiry, so that the rest does not race the clock.
    world.api.put(SWIFT, &object("lock.json"), lock.body);

    let impatient = set_max_size(&world, "workers", 5).arg("--lock-timeout=1s").fails();
    impatient.says("locked by ann@").says("running `edit").says("--lock-timeout");
    world.kopstack("get cluster").arg(NAME).succeeds();
    assert_eq!(revision(&world), 1);

    let mut patient = set_max_size(&world, "workers", 5).spawn();
    patient.wait_for("ann@");
    world.api.delete(SWIFT, &object("lock.json"));
    assert_eq!(patient.finish().code, 0);
    let second = world.api.get(SWIFT, &object("revisions/000002.json"));
    assert_eq!(second, world.api.get(SWIFT, &object("manifests.json")));
}

#[test]
fn of_several_creates_at_once_one_wins() {
    for world in [World::new(), World::offline()] {
        let outcomes = [(); 3].map(|()| create(&world).spawn()).map(|run| run.finish());
        let losers: Vec<_> = outcomes.iter().filter(|outcome| outcome.code != 0).collect();
        assert_eq!(losers.len(), 2);
        for loser in losers {
            loser.says("already exists");
        }
    }
}

#[test]
fn lost_replies_and_throttling_do_not_fail_a_save() {
    let world = World::new();
    // The first write of the lock only finds that there is no container.
    let faults = ["drop:2:PUT .*/lock.json", "498:1:PUT .*/revisions/", "drop:1:PUT .*/manifests"];
    faults.into_iter().fold(create(&world), Run::fault).succeeds();
    assert_eq!(revision(&world), 1);
    assert_eq!(world.api.call("HEAD", SWIFT, &object("lock.json"), Value::Null).status, 404);
}

#[test]
fn a_newer_format_is_neither_read_nor_overwritten() {
    let world = stored(World::new());
    let newer = json!({"kind": "manifests", "format": 2, "data": {}});
    world.api.put(SWIFT, &object("manifests.json"), newer.clone());
    for run in [world.kopstack("get cluster").arg(NAME), create(&world)] {
        run.fails().says("written by a newer kopstack").says("upgrade kopstack");
    }
    assert_eq!(world.api.get(SWIFT, &object("manifests.json")), newer);
}

#[test]
fn a_truncated_object_is_reported_with_a_cure_that_works() {
    let world = stored(World::new());
    let before = documents(&world);
    let copy = world.api.get(SWIFT, &object("revisions/000001.json"));
    world.api.put(SWIFT, &object("manifests.json"), json!(copy.to_string()[..100]));
    let failed = world.kopstack("get cluster").arg(NAME).fails();
    failed.says("manifests.json is damaged: it is cut off after 100 bytes").says("/revisions/");
    world.api.put(SWIFT, &object("manifests.json"), copy);
    assert_eq!(documents(&world), before);
}

#[test]
fn a_cloud_without_swift_is_pointed_to_s3() {
    let world = World::sandbox("--without swift");
    world.kopstack("get clusters").fails().says("s3://BUCKET");
    world.kopstack("get clusters --state s3://kops").fails().says("S3_ENDPOINT is not set");
}
