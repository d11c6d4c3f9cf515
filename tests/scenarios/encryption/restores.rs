//! Sealed backups.

use nodeup_bundle::{Sealed, Seed, sha256};
use serde_json::{Value, json};

use super::{KEY, NAME, Person, RECONCILE, manifest, sealed, take_backup, world_of};
use crate::support::{Cluster, World};

/// What the present control plane starts etcd from.
pub fn seeded(world: &World) -> String {
    let seed = world.bundle("control-1")["control_plane"]["etcd"][0]["seed"].take();
    let Seed { path, key, sha256: hash, .. } = serde_json::from_value(seed).unwrap();
    let stored = world.api.download(&format!("/{path}"));
    assert_eq!(sha256(&stored), hash);
    let mut rest = &stored[..];
    let content = match key {
        Some(key) => {
            Sealed::read_head(&mut rest).unwrap();
            key.secret.open(Sealed::SNAPSHOT, rest).unwrap()
        }
        None => stored,
    };
    String::from_utf8(content).unwrap()
}

#[test]
fn backups_of_every_earlier_key_restore_and_an_unsealed_one_needs_consent() {
    let ann = Person::new();
    let world = world_of(&ann);
    let cluster = Cluster::small(&world, NAME);
    cluster.apply();
    take_backup(&world, "20260101-000000", "plain");
    cluster.kopstack("encrypt cluster --yes --recipient").arg(&ann.public).succeeds();
    cluster.kopstack(RECONCILE).succeeds();
    let snapshot = take_backup(&world, "20260102-000000", "sealed");
    cluster.kopstack("rotate state-key --yes").succeeds();
    cluster.kopstack("get backups").without_env(KEY).succeeds().prints("SEALED");

    let restore = |flags: &str| cluster.kopstack(&format!("restore cluster --backup {flags}"));
    restore("20260101-000000 --yes").fails().says("is not sealed").says("--allow-unsealed");
    restore("20260101-000000 --yes --allow-unsealed").succeeds();
    assert_eq!(seeded(&world), "plain");

    // The summary is plain, so a forger can make its hash fit.
    let (genuine, summary) =
        (world.api.download(&snapshot), snapshot.replace("main.db.gz", "backup.json"));
    let (record, mut forged) = (world.api.download(&summary), genuine.clone());
    *forged.last_mut().unwrap() ^= 1;
    let mut fitted: Value = serde_json::from_slice(&record).unwrap();
    fitted["content"]["etcd"]["main"]["sha256"] = json!(sha256(&forged));
    world.api.upload(&snapshot, forged);
    world.api.upload(&summary, fitted.to_string());
    restore("latest --yes").fails().says("damaged or forged");
    world.api.upload(&snapshot, genuine);
    world.api.upload(&summary, record);
    restore("latest --yes").succeeds();
    assert_eq!(seeded(&world), "sealed");

    cluster.kopstack("decrypt cluster --yes").succeeds();
    restore("latest --yes").without_env(KEY).succeeds();
    assert_eq!(seeded(&world), "sealed");
    cluster.kopstack("encrypt cluster --yes --recipient").arg(&ann.public).succeeds();
    restore("latest").fails().says("is not sealed");
}

#[test]
fn a_deleted_cluster_comes_back_only_into_an_encrypted_one_of_a_recipient() {
    let (ann, eve) = (Person::new(), Person::new());
    let world = world_of(&ann);
    let cluster = sealed(&world, &ann);
    cluster.apply();
    take_backup(&world, "20260102-000000", "etcd");
    let ca = world.bundle("control-1")["ca"].take();
    cluster.delete();

    cluster.kopstack("create -f -").stdin(&manifest()).succeeds();
    let restore = "restore cluster --backup latest --yes";
    cluster
        .kopstack(restore)
        .env(KEY, &eve.identity)
        .fails()
        .says("not a recipient of the deleted cluster");
    cluster.kopstack(restore).fails().says("would store its keys in the clear");
    cluster.kopstack("encrypt cluster --yes --recipient").arg(&ann.public).succeeds();
    cluster.kopstack(restore).succeeds();
    assert_eq!((seeded(&world), &world.bundle("control-1")["ca"]), ("etcd".into(), &ca));
    cluster.kopstack("delete cluster --yes --delete-backups").succeeds();
    assert_eq!(world.holdings(), [""; 0]);
}
