//! etcd's members and backups, as far as the CLI is concerned. The scenarios play nodeup's part;
//! the lab's `proof` has the real one.

mod elsewhere;
mod members;
mod restore;

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::faults::proxy::Request;
use crate::support::{Cluster, World, text, wait_until};

pub const NAME: &str = "etcd.k8s.local";
const SWIFT: &str = "object-store";

fn built(world: &World) -> Cluster<'_> {
    let cluster = Cluster::small(world, NAME);
    cluster.kopstack("update cluster --yes").succeeds();
    cluster
}

fn read(world: &World, path: &str) -> Value {
    world.api.call("GET", SWIFT, path, Value::Null).body
}

pub fn write(world: &World, path: &str, content: Value) {
    let content = json!({"format": 1, "content": content}).to_string();
    world.api.call("PUT", SWIFT, path, content.into()).ok();
}

/// The path of the cluster's backups.
pub fn folder_of(world: &World, cluster: &str) -> String {
    let stored = read(world, &format!("/kops/{cluster}/manifests.json"));
    format!("/kops/{cluster}/backups/{}", text(&stored["data"]["id"]))
}

fn folder(world: &World) -> String {
    folder_of(world, NAME)
}

pub fn leave_backup(world: &World, id: &str, nodes: &[&Value]) {
    leave_backup_in(world, &folder(world), id, nodes);
}

pub fn leave_backup_in(world: &World, folder: &str, id: &str, nodes: &[&Value]) {
    let snapshot = format!("snapshot {id}");
    world
        .api
        .call("PUT", SWIFT, &format!("{folder}/{id}/main.db.gz"), snapshot.clone().into())
        .ok();
    let main = json!({
        "etcd_version": "3.5.21", "revision": 900, "database_size": 4096, "size": snapshot.len(),
        "sha256": hex::encode(digest(&SHA256, snapshot.as_bytes())),
    });
    let backup = json!({
        "time": 1_767_323_045, "is_manual": id.ends_with("manual"), "kubernetes_version": "1.33.4",
        "etcd": {"main": main}, "nodes": nodes,
    });
    write(world, &format!("{folder}/{id}/backup.json"), backup);
}

/// Does as nodeup would, if this request asks for a backup of the cluster.
pub fn answer(world: &World, cluster: &str, request: &Request) {
    if request.is("PUT", "/request.json") {
        let (folder, id) = (folder_of(world, cluster), "20260102-030405-manual");
        leave_backup_in(world, &folder, id, &[]);
        let asked: Value = serde_json::from_slice(&request.body).unwrap();
        let answer = json!({"nonce": asked["content"]["nonce"], "outcome": {"Ok": id}});
        write(world, &format!("{folder}/answer.json"), answer);
    }
}

/// What the slot's present server was told.
pub fn bundle(world: &World, cluster: &Cluster, slot: &str) -> Value {
    world.bundle_of(&cluster.server(slot))
}

fn member(world: &World, cluster: &Cluster, slot: &str) -> Value {
    bundle(world, cluster, slot)["control_plane"]["etcd"][0].clone()
}

fn volume_id(cluster: &Cluster, member: &str) -> Value {
    cluster.marked("volumev3", "/volumes/detail", &format!("etcd-main-{member}"))["id"].clone()
}

/// Deletes a member's volume. Its server is deleted too, or runs on without it.
fn lose_volume(world: &World, cluster: &Cluster, member: &str, with_server: bool) {
    let id = volume_id(cluster, member);
    let volume = format!("/volumes/{}", text(&id));
    let server = world.api.get("volumev3", &volume)["attachments"][0]["server_id"].clone();
    let rest =
        if with_server { String::new() } else { format!("/os-volume_attachments/{}", text(&id)) };
    world.api.delete("compute", &format!("/servers/{}{rest}", text(&server)));
    world.api.wait_for("volumev3", &volume, "available");
    world.api.delete("volumev3", &volume);
    world.api.wait_gone("volumev3", &volume);
}

#[test]
fn create_backup_waits_for_a_control_planes_answer() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    cluster.kopstack("create backup").fails().says("has not been built");
    cluster.kopstack("update cluster --yes").succeeds();
    cluster.kopstack("get backups").fails().says("has no backups");
    cluster.kopstack("create backup --wait 0").fails().says("no control plane answered");

    let request = format!("{}/request.json", folder(&world));
    let answered = |outcome: Value| {
        let running = cluster.kopstack("create backup").spawn();
        let nonce = || read(&world, &request)["content"]["nonce"].clone();
        wait_until("a backup is asked for", || nonce().is_string());
        let answer = json!({"nonce": nonce(), "outcome": outcome});
        write(&world, &request.replace("request", "answer"), answer);
        running.finish()
    };
    assert_eq!(answered(json!({"Err": "disk full"})).says("nodeup said: disk full").code, 1);
    answered(json!({"Ok": "20260102-030405-manual"}))
        .prints("Created backup 20260102-030405-manual");

    cluster.kopstack("delete cluster --yes").succeeds().omits("backups");
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn backups_are_listed_and_outlive_the_cluster_until_they_are_deleted() {
    let world = World::thorough();
    let cluster = built(&world);
    let folder = folder(&world);
    leave_backup(&world, "20260102-030405", &[&json!("a")]);
    let of_kops = format!("/kops/{NAME}/backups/etcd/main/x");
    for path in [
        format!("{folder}/20260103-000000/main.db.gz"),
        format!("{folder}/20260104-000000/backup.json"),
        of_kops,
    ] {
        world.api.call("PUT", SWIFT, &path, "?".into()).ok();
    }
    let listed = || cluster.kopstack("get backups").succeeds();
    listed().prints("20260102-030405\t2026-01-02T03:04:05Z\t1.33.4").omits("20260103");
    listed().says("20260104-000000/backup.json");

    cluster.kopstack("delete cluster --yes").succeeds().prints("are kept, with the keys");
    let rows = cluster.kopstack("get backups -o json").succeeds().json();
    assert_eq!([&rows[0]["id"], &rows[0]["nodes"][0]], ["20260102-030405", "a"]);
    assert!(read(&world, &format!("{folder}/keys.json"))["data"]["keys"].is_object());

    let preview = cluster.kopstack("delete cluster --delete-backups").metered().succeeds();
    assert_eq!(preview.writes(), 0);
    cluster.kopstack("delete cluster --delete-backups --yes").succeeds();
    assert!(matches!(&world.holdings()[..], [only] if only.contains("backups/etcd/main/x")));
}

#[test]
fn the_schedule_changes_without_a_roll() {
    let world = World::sandbox("");
    let cluster = built(&world);
    cluster.edit("cluster --set spec.etcdClusters[0].manager.backupInterval=1h");
    cluster.apply().prints("15m -> 1h").omits("outdated");
    let published = read(&world, &format!("/kops/{NAME}/blobs/published.json"));
    assert_eq!(
        published["content"]["backups"],
        json!({"interval_seconds": 3600, "retention_days": 90})
    );
}
