//! `move cluster`

use serde_json::Value;

use crate::encryption::kills::kill_at;
use crate::encryption::{NAME, Person, RECONCILE, sealed, take_backup, take_backup_in, world_of};
use crate::faults::proxy::{self, run_behind_at};
use crate::faults::{check_each, s3};
use crate::support::{Cluster, Run, World, text};

const MOVE: &str = "move cluster --to swift://new/team";
const NEW: &str = "swift://new/team";

fn there(run: Run) -> Run {
    run.env("KOPS_STATE_STORE", NEW)
}

fn left_in_old_store(world: &World) -> Vec<String> {
    let objects = world.api.list("object-store", "/kops");
    objects.iter().map(|it| text(&it["name"]).replace(NAME, "")).collect()
}

#[test]
fn the_old_store_refuses_with_the_new_ones_name_and_no_backup_is_left_behind() {
    let ann = Person::new();
    let world = world_of(&ann);
    let cluster = sealed(&world, &ann);
    cluster.edit("cluster --set spec.autoRepair.enabled=true");
    cluster.apply();
    take_backup(&world, "20260101-000000", "before");
    assert_eq!(
        cluster.kopstack(MOVE).metered().succeeds().prints("Must specify --yes").writes(),
        0
    );
    cluster
        .kopstack("move cluster --to swift://kops/ --yes")
        .fails()
        .says("is the state store already");
    cluster.kopstack("move cluster --to file:///tmp/x --yes").fails().says("servers cannot read");

    cluster.kopstack(MOVE).arg("--yes").succeeds().prints("still follow the old store");
    for command in [
        "get all",
        "get backups",
        "update cluster --yes",
        "delete cluster --yes",
        "move cluster --to swift://third --yes",
    ] {
        let refused = cluster.kopstack(command).metered().fails();
        assert_eq!(refused.says(&format!("has moved to {NEW}")).writes(), 0);
    }
    world.kopstack("get clusters").succeeds().prints("moved");
    take_backup(&world, "20260102-000000", "meanwhile");
    there(cluster.kopstack("update cluster")).succeeds().prints("stateStore").prints("autoRepair");

    there(cluster.kopstack(RECONCILE)).succeeds();
    assert!(
        text(&world.bundle("control-1")["control_plane"]["store"]["published_path"])
            .starts_with("new/team/")
    );
    cluster.kopstack(MOVE).arg("--yes").succeeds().prints("only a note");
    assert_eq!(left_in_old_store(&world), ["/manifests.json"]);
    there(cluster.kopstack("get backups"))
        .succeeds()
        .prints("20260101-000000")
        .prints("20260102-000000");
    there(cluster.kopstack("restore cluster --backup 20260101-000000")).succeeds();
    there(cluster.kopstack("get revisions")).succeeds().prints("autoRepair");

    there(cluster.kopstack("move cluster --to swift://kops --yes")).succeeds();
    cluster.kopstack("delete cluster --yes --delete-backups").succeeds();
    there(cluster.kopstack("delete cluster --yes --unregister --force")).succeeds();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn a_draft_goes_from_a_folder_to_swift_and_a_built_cluster_to_s3_and_back() {
    let (world, listener) = (World::sandbox(""), proxy::listener());
    let (cluster, folder) =
        (Cluster::small(&world, NAME), format!("file://{}", world.path("drafts").display()));
    cluster.kopstack("move cluster --yes --to").arg(&folder).succeeds();
    cluster.kopstack("move cluster --yes --to swift://kops --state").arg(&folder).succeeds();
    cluster.apply();
    take_backup(&world, "20260101-000000", "etcd");

    let succeeds = |state: &str, args: &str| {
        let run = s3::as_store(cluster.kopstack(args), listener.local_addr().unwrap());
        let outcome = run_behind_at(
            &listener,
            &world,
            run.env("KOPS_STATE_STORE", state),
            |request, cloud| {
                Some(if request.service == s3::SERVICE {
                    s3::answer(&request, &world.api, cloud)
                } else {
                    cloud.send(&request)
                })
            },
        );
        assert_eq!(outcome.code, 0, "{outcome}");
        outcome
    };
    for (from, to) in [("swift://kops", "s3://bucket"), ("s3://bucket", "swift://kops")] {
        succeeds(from, &format!("move cluster --yes --to {to}"));
        succeeds(to, RECONCILE);
        succeeds(from, &format!("move cluster --yes --to {to}")).prints("only a note");
        succeeds(to, "restore cluster --backup latest");
        succeeds(to, "update cluster").prints("No changes need to be applied");
    }
}

#[test]
fn another_cluster_of_that_name_is_not_overwritten() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    let spec = cluster.kopstack("get all -o yaml").succeeds().stdout;
    there(cluster.kopstack("create -f -")).stdin(&spec).succeeds();
    let before = world.holdings();
    cluster.kopstack(MOVE).arg("--yes").fails().says("holds another cluster of that name");
    assert_eq!(world.holdings(), before);
}

/// Says whether the move made that many requests.
fn killed_move(number: usize) -> bool {
    let ann = Person::new();
    let world = world_of(&ann);
    let cluster = sealed(&world, &ann);
    cluster.kopstack("update cluster --yes").succeeds();
    let store = world.bundle("control-1")["control_plane"]["store"].take();
    take_backup_in(
        &world,
        &format!("/{}", text(&store["backups_path"])),
        "20260101-000000",
        "etcd",
    );
    let has_killed = kill_at(&world, cluster.kopstack(MOVE).arg("--yes"), number);
    for folder in ["kops", "new/team"] {
        world.api.call(
            "DELETE",
            "object-store",
            &format!("/{folder}/{NAME}/lock.json"),
            Value::Null,
        );
    }
    // At most one of the two takes an edit, and that edit is kept.
    let edit = || cluster.kopstack("edit ig workers --set spec.maxSize=7");
    let edits = [edit(), there(edit())].map(|run| run.run().code == 0);
    assert_ne!(edits, [true, true], "killed at {number}");
    cluster.kopstack(MOVE).arg("--yes").succeeds();
    cluster.kopstack("get all").fails().says("has moved to");
    let group = there(cluster.kopstack("get ig workers -o json")).succeeds().json();
    assert_eq!(group["spec"]["maxSize"] == 7, edits.contains(&true), "killed at {number}");
    there(cluster.kopstack("restore cluster --backup latest")).succeeds();
    there(cluster.kopstack("update cluster")).succeeds().prints("stateStore");
    has_killed
}

#[test]
fn a_move_that_was_killed_is_finished_by_the_same_command() {
    check_each(vec![75, 110, 150], |number| assert!(killed_move(number)));
}

#[test]
#[ignore = "takes minutes; see docs/contributing/testing.md"]
fn a_move_survives_a_kill_at_every_request() {
    const BEYOND: usize = 240;
    assert!(!killed_move(BEYOND), "it makes more requests than are tried");
    check_each((1..BEYOND).collect(), |number| _ = killed_move(number));
}
