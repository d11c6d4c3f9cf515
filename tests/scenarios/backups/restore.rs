//! `restore cluster`

use super::*;

const BACKUP: &str = "20260102-030405";
const RESTORE: &str = "restore cluster --backup latest --yes";

#[track_caller]
fn assert_seeded(world: &World, cluster: &Cluster, folder: &str) -> Value {
    let founder = member(world, cluster, "control-1");
    assert_eq!(founder["may_found"], true);
    assert_eq!(
        format!("/{}", text(&founder["seed"]["path"])),
        format!("{folder}/{BACKUP}/main.db.gz")
    );
    cluster.preview().prints("No changes").omits("restores");
    founder
}

#[test]
fn replaces_the_control_plane_its_volume_and_workers_that_the_backup_lacks() {
    let world = World::thorough();
    let cluster = Cluster::small(&world, NAME);
    cluster.edit("ig workers --set spec.minSize=2");
    cluster.kopstack("update cluster --yes").succeeds();
    let before = member(&world, &cluster, "control-1");
    let servers =
        || ["control-1", "workers-1", "workers-2"].map(|it| cluster.server(it)["name"].clone());
    let earlier = servers();
    leave_backup(&world, "20260101-000000", &[]);
    leave_backup(&world, BACKUP, &[&earlier[0], &earlier[1]]);

    let preview = cluster.kopstack("restore cluster --backup latest").metered().succeeds();
    assert_eq!(preview.says(BACKUP).prints("Must specify --yes").writes(), 0);
    cluster.kopstack(RESTORE).succeeds();
    assert_eq!([0, 1, 2].map(|at| servers()[at] == earlier[at]), [false, true, false]);
    let founder = assert_seeded(&world, &cluster, &folder(&world));
    assert_ne!(founder["volume_id"], before["volume_id"]);
    assert_ne!(founder["token"], before["token"]);

    // That server may never have booted, so its successor must not start an empty etcd.
    let server = format!("/servers/{}", text(&cluster.server("control-1")["id"]));
    world.api.delete("compute", &server);
    world.api.wait_gone("compute", &server);
    cluster.kopstack("update cluster --yes").succeeds();
    assert_eq!(assert_seeded(&world, &cluster, &folder(&world))["seed"], founder["seed"]);
}

#[test]
fn an_interrupted_one_is_finished_only_by_itself() {
    let world = World::sandbox("");
    let cluster = built(&world);
    leave_backup(&world, BACKUP, &[&cluster.server("workers-1")["name"]]);
    lose_volume(&world, &cluster, "a", true);
    cluster.kopstack(RESTORE).fault("403:1:POST .*/servers$").fails();
    let volume = volume_id(&cluster, "a");

    leave_backup(&world, "20260103-000000", &[]);
    cluster.kopstack("restore cluster --backup latest").succeeds().says(BACKUP).omits("replace");
    for verb in
        ["update cluster", "reconcile cluster --cloudonly", "rolling-update cluster --cloudonly"]
    {
        let refused = cluster.kopstack(&format!("{verb} --yes")).fails();
        refused.says(&format!("--backup {BACKUP} --yes")).says("--cancel");
    }
    cluster.kopstack(RESTORE).succeeds().says("restores backup");
    assert_eq!(assert_seeded(&world, &cluster, &folder(&world))["volume_id"], volume);
}

#[test]
fn it_is_cancelled_while_its_volumes_exist_and_an_update_brings_the_control_plane_back() {
    let world = World::thorough();
    let cluster = built(&world);
    let (before, volume) = (member(&world, &cluster, "control-1"), volume_id(&cluster, "a"));
    leave_backup(&world, BACKUP, &[]);
    cluster.kopstack("restore cluster --cancel --yes").fails().says("has no unfinished restore");
    cluster.kopstack(RESTORE).fault("403:1:DELETE .*/volumes/").fails();
    assert!(world.api.list("compute", "/servers/detail").is_empty());

    let preview = cluster.kopstack("restore cluster --cancel").metered().succeeds();
    assert_eq!(preview.prints(text(&volume)).prints("Must specify --yes").writes(), 0);
    cluster.kopstack("update cluster").fails().says("unfinished");
    cluster.kopstack("restore cluster --cancel --yes").succeeds().prints("update cluster");
    cluster.apply().omits("restores").omits("is lost");
    let after = member(&world, &cluster, "control-1");
    for field in ["volume_id", "token", "seed", "peers"] {
        assert_eq!(after[field], before[field]);
    }

    cluster.kopstack(RESTORE).fault("403:1:POST .*/volumes$").fails();
    let refused = cluster.kopstack("restore cluster --cancel --yes").fails();
    refused.says("can no longer be cancelled").says(text(&volume));
    cluster.kopstack(RESTORE).succeeds();
    assert_seeded(&world, &cluster, &folder(&world));
}

#[test]
fn one_that_an_earlier_kopstack_began_is_cancelled_or_finished() {
    let world = World::sandbox("");
    let cluster = built(&world);
    leave_backup(&world, BACKUP, &[]);
    let servers = world.api.list("compute", "/servers/detail");
    let begin = || {
        cluster.kopstack(RESTORE).fault("403:1:DELETE .*/servers/").fails();
        assert_eq!(world.api.list("compute", "/servers/detail"), servers);
        let path = format!("/kops/{NAME}/documents/applied.json");
        let mut applied = read(&world, &path);
        for newer in ["beforeRestore", "inventory"] {
            applied["data"].as_object_mut().unwrap().remove(newer).unwrap();
        }
        world.api.call("PUT", SWIFT, &path, applied.to_string().into()).ok();
    };
    begin();
    cluster.kopstack("restore cluster --cancel --yes").succeeds();
    cluster.preview().prints("No changes");
    begin();
    cluster.kopstack(RESTORE).succeeds();
    assert_seeded(&world, &cluster, &folder(&world));
}

#[test]
fn nothing_is_discarded_for_a_backup_that_cannot_be_used() {
    let world = World::sandbox("");
    let cluster = built(&world);
    let volume = volume_id(&cluster, "a");
    cluster.kopstack(RESTORE).fails().says("has no backup");
    leave_backup(&world, BACKUP, &[]);
    cluster.kopstack("restore cluster --backup ../x --yes").fails().says("has no backup");
    for version in ["1.32.5", "1.35.0"] {
        cluster.edit(&format!("cluster --set spec.kubernetesVersion={version}"));
        cluster.kopstack(RESTORE).fails().says("it was taken with 1.33.4");
    }
    cluster.edit("cluster --set spec.kubernetesVersion=1.33.4");
    let snapshot = format!("{}/{BACKUP}/main.db.gz", folder(&world));
    for (content, fault) in [("snapshot", "has 8 of"), ("snapshot 00000000-000000", "another hash")]
    {
        world.api.call("PUT", SWIFT, &snapshot, content.into()).ok();
        cluster.kopstack(RESTORE).fails().says("is damaged").says(fault);
    }
    world.api.delete(SWIFT, &snapshot);
    cluster.kopstack(RESTORE).fails().says("is missing");
    cluster.preview().prints("No changes");
    assert_eq!(volume_id(&cluster, "a"), volume);
}

#[test]
fn a_cluster_that_is_created_anew_inherits_the_keys_unless_it_has_its_own() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    let config = "{kind: EncryptionConfiguration, resources: [{resources: [secrets], \
                  providers: [{aescbc: {keys: [{name: mine, secret: c2VjcmV0}]}}]}]}";
    cluster.kopstack("create secret encryptionconfig -f -").stdin(config).succeeds();
    let encrypt = "cluster --set spec.encryptionConfig=true";
    cluster.edit(encrypt);
    cluster.kopstack("update cluster --yes").succeeds();
    let (folder, first) = (folder(&world), bundle(&world, &cluster, "control-1"));
    leave_backup(&world, BACKUP, &[]);
    cluster.delete();
    cluster.kopstack(RESTORE).fails().says("create -f");

    built(&world).kopstack(RESTORE).fails().says("keys of its own").says("before any update");
    cluster.delete();

    Cluster::small(&world, NAME);
    cluster.kopstack(RESTORE).fails().says("would lack the aescbc key \"mine\"");
    cluster.edit(encrypt);
    cluster.kopstack(RESTORE).fault("403:1:PUT .*/documents/keys.json").fails();
    cluster.kopstack(RESTORE).succeeds();
    assert_seeded(&world, &cluster, &folder);
    let heir = bundle(&world, &cluster, "control-1");
    assert_eq!(heir["ca"], first["ca"]);
    let encryption = text(&heir["control_plane"]["encryption_config"]);
    assert!(
        encryption == first["control_plane"]["encryption_config"] && encryption.contains("mine")
    );
    cluster.kopstack("restore cluster --backup latest").succeeds();
}
