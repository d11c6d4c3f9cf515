//! A backup store, and a restore from that place alone.

use serde_json::{Value, json};

use super::{SWIFT, read};
use crate::encryption::restores::seeded;
use crate::encryption::{NAME, Person, sealed, take_backup, take_backup_in, world_of};
use crate::faults::proxy::{self, run_behind_at};
use crate::faults::s3;
use crate::support::{Cluster, Run, World, text};

const FIELD: &str = "spec.etcdClusters[0].backups.backupStore";

fn published(world: &World) -> Value {
    read(world, &format!("/kops/{NAME}/blobs/published.json"))["content"]["backup_store"].take()
}

fn lose_state(world: &World) {
    for object in world.api.list(SWIFT, "/kops") {
        world.api.delete(SWIFT, &format!("/kops/{}", text(&object["name"])));
    }
}

fn lose_servers_and_volumes(world: &World) {
    for (service, listing) in [("compute", "/servers"), ("volumev3", "/volumes")] {
        for item in world.api.list(service, listing) {
            let path = format!("{listing}/{}", text(&item["id"]));
            if service == "volumev3" {
                world.api.wait_for(service, &path, "available");
            }
            world.api.delete(service, &path);
            world.api.wait_gone(service, &path);
        }
    }
}

#[test]
fn an_encrypted_cluster_comes_back_from_another_container_alone() {
    let ann = Person::new();
    let world = world_of(&ann);
    let cluster = sealed(&world, &ann);
    cluster.apply();
    take_backup(&world, "20260101-000000", "before");
    cluster.edit(&format!("cluster --set {FIELD}=swift://safe/{NAME}/backups/etcd/main"));
    cluster.apply().prints("swift://safe").omits("outdated");
    let folder = text(&world.bundle("control-1")["control_plane"]["store"]["backups_path"])
        .replace("kops/", "/safe/");
    take_backup_in(&world, &folder, "20260102-000000", "after");
    cluster.kopstack("get backups").succeeds().prints("20260101-000000").prints("swift://safe");
    cluster
        .kopstack("create secret dockerconfig -f -")
        .stdin(r#"{"auths": {"late": {}}}"#)
        .succeeds();
    let (ca, address) = (world.bundle("control-1")["ca"].take(), cluster.floating_ip("control-1"));

    lose_state(&world);
    lose_servers_and_volumes(&world);
    let restore =
        |flags: &str| cluster.kopstack(&format!("restore cluster --backup latest {flags}"));
    restore("").fails().says("--from");
    assert_eq!(
        restore("--from swift://safe").metered().succeeds().prints("20260102-000000").writes(),
        0
    );
    restore("--from swift://safe --yes").succeeds();
    let bundle = world.bundle("control-1");
    assert_eq!(
        (seeded(&world), &bundle["ca"], cluster.floating_ip("control-1")),
        ("after".into(), &ca, address)
    );
    assert!(text(&bundle["kubelet"]["docker_config"]).contains("late"));
    cluster.preview().prints("No changes need to be applied");

    // With nothing left in the cloud either, it is built anew.
    cluster.kopstack("delete cluster --yes").succeeds().says("swift://safe");
    restore("--from swift://safe --yes").succeeds();
    assert_eq!((seeded(&world), &world.bundle("control-1")["ca"]), ("after".into(), &ca));
    cluster.kopstack("delete cluster --yes --delete-backups").succeeds();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn another_s3_server_needs_its_variables_once_and_for_a_lost_state() {
    let (world, listener) = (World::sandbox(""), proxy::listener());
    let cluster = Cluster::small(&world, NAME).without_warnings();
    let endpoint = format!("http://{}/{}/", listener.local_addr().unwrap(), s3::SERVICE);
    let with_key = |run: Run| {
        let run = run
            .env("KOPSTACK_BACKUP_S3_ENDPOINT", &endpoint)
            .env("KOPSTACK_BACKUP_S3_ACCESS_KEY_ID", "key");
        run.env("KOPSTACK_BACKUP_S3_SECRET_ACCESS_KEY", "secret")
    };
    let succeeds = |run: Run| {
        let outcome = run_behind_at(&listener, &world, run, |request, cloud| {
            Some(if request.service == s3::SERVICE {
                s3::answer(&request, &world.api, cloud)
            } else {
                cloud.send(&request)
            })
        });
        assert_eq!(outcome.code, 0, "{outcome}");
        outcome
    };
    cluster.edit(&format!("cluster --set {FIELD}=s3://safe"));
    succeeds(cluster.kopstack("update cluster --yes"))
        .says("KOPSTACK_BACKUP_S3_ENDPOINT is not set");
    assert_eq!(published(&world), Value::Null);
    succeeds(with_key(cluster.kopstack("update cluster --yes")));
    let place = published(&world);
    assert_eq!(place["s3"]["key"], json!({"id": "key", "secret": "secret"}));
    take_backup_in(&world, &format!("/{}", text(&place["path"])), "20260102-000000", "etcd");
    succeeds(cluster.kopstack("update cluster"))
        .prints("No changes need to be applied")
        .omits("warning");
    succeeds(cluster.kopstack("get backups")).prints("s3://safe");

    lose_state(&world);
    lose_servers_and_volumes(&world);
    succeeds(with_key(cluster.kopstack("restore cluster --backup latest --from s3://safe --yes")));
    assert_eq!(seeded(&world), "etcd");
    assert_eq!(world.bundle("control-1")["control_plane"]["etcd"][0]["seed"]["s3"], place["s3"]);
}

#[test]
fn what_kops_writes_and_what_cannot_be_used_mean_the_state_store() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME).without_warnings();
    cluster.apply();
    cluster.edit(&format!("cluster --set spec.configBase=s3://former/{NAME}"));
    for own in [
        "swift://kops/".into(),
        format!("swift://kops/{NAME}/backups/etcd/main"),
        format!("s3://former/{NAME}/backups"),
    ] {
        cluster.edit(&format!("cluster --set {FIELD}={own}"));
        cluster.preview().prints("No changes need to be applied").warns_only("no effect");
    }
    for odd in ["memfs://tests", "file:///tmp", "swift://a//b"] {
        cluster.edit(&format!("cluster --set {FIELD}={odd}"));
        cluster
            .preview()
            .prints("No changes need to be applied")
            .says("backups go to the state store");
    }
}
