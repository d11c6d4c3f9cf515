//! `spec.deletionProtection`

use super::*;
use crate::backups::leave_backup;

const FIELD: &str = "spec.deletionProtection";

#[test]
fn it_refuses_every_delete_and_a_restore_as_soon_as_it_is_stored() {
    let world = World::thorough();
    let cluster = built(&world);
    leave_backup(&world, "20260102-030405", &[]);
    cluster.edit(&format!("cluster --set {FIELD}=true"));
    let manifest = cluster.kopstack("get cluster -o yaml").succeeds().stdout;
    let mark = cluster.server("workers-1")["metadata"]["kopstack"].clone();
    let by_id = format!("delete cluster --yes --id {}", text(&mark).split(' ').nth(2).unwrap());
    let before = world.holdings();
    for args in [
        "delete cluster",
        "delete cluster --yes --delete-backups",
        "delete cluster --unregister --yes",
        "delete cluster --unregister --force --yes",
        "delete -f - --yes",
        &by_id,
        &format!("{by_id} --state swift://lost"),
        "restore cluster --backup latest",
        "restore cluster --backup latest --yes",
    ] {
        cluster.kopstack(args).stdin(&manifest).fails().says(FIELD);
    }
    assert_eq!(world.holdings(), before);
    cluster.preview().prints("No changes").omits("outdated");

    cluster.kopstack("rollback cluster --to 2 --yes").succeeds().says("is now off");
    cluster.kopstack("replace -f -").stdin(&manifest).succeeds().omits("is now off");
    let without = manifest.replace("  deletionProtection: true\n", "");
    cluster.kopstack("replace -f -").stdin(&without).succeeds().says("is now off");
    cluster.kopstack("delete cluster --yes --delete-backups").succeeds();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn it_holds_without_a_login_and_for_a_spec_that_is_no_longer_valid() {
    let world = World::offline();
    let cluster = Cluster::small(&world, NAME);
    cluster.edit(&format!("cluster --set {FIELD}=true"));
    let path = format!("state/{NAME}/manifests.json");
    world.write(&path, world.read(&path).replace("10.20.0.0/16", "nonsense"));
    cluster.kopstack("delete cluster --yes").fails().says(FIELD);
    assert!(world.path(&path).exists());
}
