//! `kopstack demo`

use crate::support::World;

#[test]
fn the_demo_builds_edits_and_deletes_a_cluster_and_leaves_the_user_alone() {
    let world = World::offline();
    // None of these is readable as what it should be, so a step that opened one would fail.
    let files = [".kube/config", ".kops.yaml", "clouds.yaml", "cluster.yaml", "id.pub"];
    for name in files {
        world.write(name, "{ mine");
    }
    let demo = world.kopstack("demo").env("OS_CLOUD", "mine").env("KOPS_CLUSTER_NAME", "mine");
    let outcome = demo.env("EDITOR", "false").succeeds();
    outcome.prints("no machine really boots");

    let steps: Vec<_> = outcome.stdout.split("\n$ kopstack ").skip(1).collect();
    let [_, _, preview, _, quiet, _, edit, _, _, deletion] = steps[..] else { panic!("{outcome}") };
    assert!(preview.contains("to create"), "{preview}");
    assert!(quiet.contains("No changes"), "{quiet}");
    assert!(edit.contains("198.51.100.0/24"), "{edit}");
    assert!(deletion.contains("Deleted cluster"), "{deletion}");

    assert_eq!(files.map(|name| world.read(name)), ["{ mine"; 5]);
    assert_eq!(std::fs::read_dir(world.path("")).unwrap().count(), files.len());
}
