//! etcd's version and the size of its volumes.

use serde_json::{Value, json};

use super::control_planes::highly_available;
use super::{change, replaced, running, servers};
use crate::support::{Cluster, World, text};

const VERSION: &str = "spec.etcdClusters[*].version";
const SIZE: &str = "spec.etcdClusters[0].etcdMembers[0].volumeSize";
const NOTE: &str = "kopstack.etcd-version.main";

fn noted(cluster: &Cluster) -> Value {
    cluster.server("control-1")["metadata"][NOTE].clone()
}

#[track_caller]
fn refused(cluster: &Cluster, version: &str, why: &str) {
    cluster.edit(&format!("cluster --set {VERSION}={version}"));
    cluster.kopstack("update cluster --yes").fails().says(why).says("hint:");
}

/// Leaves the control plane and the record as a kopstack that noted no versions did.
fn forget_versions(world: &World, cluster: &Cluster) {
    let id = cluster.server("control-1")["id"].clone();
    world.api.delete("compute", &format!("/servers/{}/metadata/{NOTE}", text(&id)));
    let path = format!("/kops/{}/documents/applied.json", cluster.name);
    let mut record = world.api.get("object-store", &path);
    record["data"].as_object_mut().unwrap().remove("etcd").unwrap();
    record["data"]["versions"].as_object_mut().unwrap().remove("etcd_patches").unwrap();
    world.api.put("object-store", &path, record);
}

#[test]
fn the_version_that_runs_decides_and_not_the_one_last_applied() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 1, "");
    let first = noted(&cluster);
    cluster.kopstack(&format!("edit cluster --set {VERSION}=3.4.13")).fails().says("3.5 or later");
    change(&cluster, &format!("cluster --set {VERSION}=3.6.40"));
    refused(&cluster, "3.7.1", "skips 3.6");
    change(&cluster, &format!("cluster --unset {VERSION}"));
    assert_eq!(noted(&cluster), first);

    cluster.edit(&format!("cluster --set {VERSION}=3.6.40"));
    kubernetes.roll(&cluster, "reconcile cluster --yes").succeeds();
    assert_eq!(noted(&cluster), "3.6.40");
    refused(&cluster, text(&first), "cannot be downgraded from 3.6.40");
    // The volume still holds what the newer version wrote.
    let server = format!("/servers/{}", text(&cluster.server("control-1")["id"]));
    world.api.delete("compute", &server);
    world.api.wait_gone("compute", &server);
    refused(&cluster, text(&first), "cannot be downgraded from 3.6.40");
}

#[test]
fn an_upgrade_can_be_given_up_until_the_last_member_has_moved() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = highly_available(&world);
    change(&cluster, &format!("cluster --set {VERSION}=3.6.40"));
    let roll = "rolling-update cluster --yes --ig control-plane-muc5-a-1";
    kubernetes.roll(&cluster, roll).succeeds();
    refused(&cluster, "3.7.1", "skips 3.6");
    change(&cluster, &format!("cluster --unset {VERSION}"));
    cluster.preview().prints("1 outdated");
}

#[test]
fn an_old_pin_gets_the_channels_patch_and_outdates_no_server_that_runs_it() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "pin.k8s.local");
    cluster.edit(&format!("cluster --set {VERSION}=3.5.12"));
    cluster.apply().says("is 3.5.12, but new control planes get");
    let patch = noted(&cluster);
    assert!(patch != "3.5.12" && text(&patch).starts_with("3.5."), "{patch}");
    cluster.kopstack("get assets").succeeds().prints(&format!("etcd:v{}", text(&patch)));

    forget_versions(&world, &cluster);
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");
    refused(&cluster, "3.6.40", "from 3.5.12 to 3.6.40");
    change(&cluster, &format!("cluster --set {VERSION}={}", text(&patch)));
    refused(&cluster, "3.6.40", "must first run 3.5.26");
    change(&cluster, &format!("cluster --set {VERSION}={}", text(&patch)));
    cluster
        .kopstack("rolling-update cluster --yes --cloudonly --control-plane-interval 0")
        .succeeds();
    change(&cluster, &format!("cluster --set {VERSION}=3.6.40"));
}

fn volume(cluster: &Cluster) -> Value {
    let volume = cluster.marked("volumev3", "/volumes/detail", "etcd-main-a");
    json!([volume["id"], volume["size"], volume["status"]])
}

#[test]
fn an_attached_volume_grows_in_place_and_never_shrinks() {
    let world = World::new();
    let cluster = Cluster::small(&world, "grow.k8s.local");
    cluster.apply();
    let (before, id) = (servers(&world), volume(&cluster)[0].clone());
    cluster.edit(&format!("cluster --set {SIZE}=30"));
    cluster.preview().prints("20 -> 30").prints("one at a time").omits("outdated");
    cluster.apply();
    assert_eq!((volume(&cluster), replaced(&world, &before)), (json!([id, 30, "in-use"]), vec![]));
    cluster.edit(&format!("cluster --set {SIZE}=29"));
    cluster.kopstack("update cluster --yes").fails().says("not shrink");
    cluster.delete();
}

#[test]
fn growth_is_checked_against_the_quota_and_outlives_a_kill_or_a_lost_reply() {
    let world = World::sandbox("--quota gigabytes=60 --build-time volume=500ms");
    let (cluster, _) = running(&world, 0, "");
    let update = || cluster.kopstack("update cluster --yes");
    cluster.edit(&format!("cluster --set {SIZE}=61"));
    update().fails().says("gigabytes: 41 needed, 40 left");
    for (size, fault) in [(30, "drop"), (60, "kill")] {
        cluster.edit(&format!("cluster --set {SIZE}={size}"));
        let first = update().fault(&format!("{fault}:1:POST .*/volumes/.*/action")).run();
        assert_eq!(first.code == 0, fault == "drop", "{first}");
        cluster.apply();
        assert_eq!(volume(&cluster)[1], size);
    }
}

#[test]
fn where_the_cloud_refuses_an_attached_volume_it_grows_between_two_servers() {
    let world = World::sandbox("--offline-extend-only");
    let (cluster, _) = running(&world, 0, "");
    cluster.edit(&format!("cluster --set {SIZE}=30"));
    let refusal = cluster.kopstack("update cluster --yes").fails();
    refusal
        .says("extend_attached_volume")
        .says("delete the server in slot control-1")
        .says("back to 20");
    let server = format!("/servers/{}", text(&cluster.server("control-1")["id"]));
    world.api.delete("compute", &server);
    world.api.wait_gone("compute", &server);
    cluster.apply();
    assert_eq!(volume(&cluster)[1], 30);
}
