//! Manifests in a folder, as a pipeline has them.

use crate::support::{Cluster, World, fixture};

const NAME: &str = "two.k8s.local";
const OBJECT: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: motd, namespace: shop}}";

/// One file for each document, a second group of workers, and an object.
fn write_folder(world: &World) {
    let all = fixture("two-servers.yaml").replace("maxSize: 3", "maxSize: 1");
    let [cluster, control, workers] = all.split("---\n").collect::<Vec<_>>()[..] else { panic!() };
    world.write("c/cluster.yaml", cluster);
    world.write("c/groups/control.YML", control);
    world.write("c/groups/workers.yaml", workers);
    world.write("c/groups/spare.yaml", workers.replace("name: workers", "name: spare"));
    world.write("c/motd.json", OBJECT);
    for other in ["README.md", ".git/x.yaml", "groups/._workers.yaml", "cluster.yaml~"] {
        world.write(&format!("c/{other}"), "\0 no manifest");
    }
}

fn stored(world: &World) -> Cluster<'_> {
    write_folder(world);
    world.kopstack("create -f c/").succeeds().prints("Created configmap/motd");
    let cluster = Cluster::named(world, NAME);
    cluster.kopstack("create sshpublickey -i -").stdin(&fixture("id.pub")).succeeds();
    cluster
}

#[test]
fn what_left_the_folder_is_named_previewed_and_pruned() {
    let world = World::sandbox("");
    let cluster = stored(&world);
    cluster.apply();
    for file in ["c/groups/spare.yaml", "c/motd.json"] {
        std::fs::remove_file(world.path(file)).unwrap();
    }
    let preview = |flags: &str| {
        cluster.kopstack(&format!("{flags} -f c --cloudonly --detailed-exitcode")).run()
    };
    let kept = preview("update cluster");
    assert_eq!(kept.says("which stay: spare").code, 0);
    for verb in ["reconcile", "update"] {
        let pruned = preview(&format!("{verb} cluster --prune --save-plan plan.json"));
        pruned.says("removes from the spec: instancegroup/spare, configmap/motd").prints("spare-1");
        assert_eq!(pruned.prints("replace --force --prune -f c").code, 2);
    }

    let replaced = cluster.kopstack("replace -f c --prune").succeeds();
    replaced.says("Pruning instancegroup/spare of two.k8s.local");
    assert_eq!(
        Vec::from_iter(replaced.stdout.lines()),
        [
            "Unchanged cluster/two.k8s.local",
            "Unchanged instancegroup/control",
            "Unchanged instancegroup/workers",
            "Pruned instancegroup/spare",
            "Pruned configmap/motd",
        ]
    );
    cluster.kopstack("update cluster --plan plan.json --yes").succeeds();
    assert_eq!(world.api.list("compute", "/servers/detail").len(), 2);
    cluster.kopstack("get sshpublickeys").succeeds();
    assert_eq!(preview("update cluster --prune").code, 0);
}

#[test]
fn pruning_needs_the_whole_cluster_and_spares_etcd() {
    let world = World::offline();
    let cluster = stored(&world);
    let before = cluster.kopstack("get all -o yaml").succeeds().stdout;
    cluster.kopstack("replace --prune -f c/groups").fails().says("lacks its Cluster");
    let without_control = "replace --prune -f c/cluster.yaml c/groups/workers.yaml";
    cluster.kopstack(without_control).fails().says("holds member a").says("nothing was saved");
    world.write("empty/notes.txt", "");
    cluster.kopstack("replace --prune -f empty").fails().says("has no .yaml");
    assert_eq!(cluster.kopstack("get all -o yaml").succeeds().stdout, before);

    world.write(
        "c/groups/spare.yaml",
        world.read("c/groups/spare.yaml").replace("m1.small", "m1.large"),
    );
    let replaced = cluster.kopstack("replace -f c/groups/spare.yaml").succeeds();
    assert_eq!(replaced.stdout, "Replaced instancegroup/spare\n");
}

#[test]
fn a_comment_has_the_summary_and_the_disruptions_first() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    cluster.apply();
    let comment = |verb: &str| {
        let run = cluster.kopstack(&format!("{verb} cluster -o markdown --cloudonly"));
        run.env("CLICOLOR_FORCE", "1").succeeds().stdout
    };
    assert!(comment("update").contains("**No changes.**"));
    cluster.edit("ig workers --set spec.machineType=m1.large --set spec.minSize=2");
    let update = comment("update");
    let (open, folded) = update.split_once("<details>").unwrap();
    assert!(open.starts_with("### Plan for `two.k8s.local`"), "{update}");
    assert!(open.contains("**3 to create, 1 to update, 1 outdated.**"), "{update}");
    assert!(open.contains("\n- replacing a worker ends the pods"), "{update}");
    assert!(folded.contains("m1.small -> m1.large") && folded.contains("\n+ create"), "{update}");
    assert!(!update.contains('\u{1b}') && !update.contains("--yes"), "{update}");
    assert!(comment("reconcile").contains("\n% replace"));
}

#[test]
fn a_patch_never_changes_the_minor() {
    let world = World::offline();
    let cluster = Cluster::small(&world, NAME);
    cluster.kopstack("upgrade cluster").succeeds().prints("1.34.");
    cluster.kopstack("upgrade cluster --patch --yes").succeeds().prints("1.33.4").omits("1.34.");
    cluster.kopstack("upgrade cluster --patch").succeeds().prints("No upgrade required");
    cluster.edit("cluster --set spec.kubernetesVersion=1.33.99");
    cluster.kopstack("upgrade cluster --patch").succeeds().prints("No upgrade required");
}
