//! Groups of workers that roll side by side.

use super::{kill, replaced, running, servers};
use crate::support::{Cluster, Kubernetes, World};

const ROLL: &str = "rolling-update cluster --yes --force --role node";

/// `workers` has two servers, and `second` and `third` have one each.
fn three_groups<'a>(world: &'a World, edits: &str) -> (Cluster<'a>, Kubernetes) {
    let (cluster, kubernetes) = running(world, 2, edits);
    let group = cluster.kopstack("get ig workers -o json").succeeds().stdout;
    for name in ["second", "third"] {
        let mut group: serde_json::Value = serde_json::from_str(&group).unwrap();
        (group["metadata"]["name"], group["spec"]["minSize"]) = (name.into(), 1.into());
        world.write("group.json", group.to_string());
        cluster.kopstack("create -f group.json").succeeds();
    }
    cluster.kopstack("update cluster --yes").succeeds();
    (cluster, kubernetes)
}

/// The most servers that were being replaced at one time, by the roll's own account.
fn most_at_once(log: &str, prefix: &str) -> i32 {
    let step = |line: &str| {
        let ends = line.starts_with(prefix) && line.ends_with(" is in service");
        i32::from(line.starts_with(&format!("Replacing {prefix}"))) - i32::from(ends)
    };
    let counts = log.lines().scan(0, |count, line| {
        *count += step(line);
        Some(*count)
    });
    counts.max().unwrap()
}

#[test]
fn the_clusters_bound_and_each_groups_own_both_hold() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = three_groups(&world, "--set spec.rollingUpdate.maxUnavailable=2");
    let before = servers(&world);
    let rolled = kubernetes.roll(&cluster, &format!("{ROLL} --max-parallel-workers 3")).succeeds();
    assert_eq!(most_at_once(&rolled.stderr, ""), 3, "{rolled}");
    rolled.says("Replaced 1 of 4 servers; about").says("Replaced 4 servers in").says(", boot ");
    assert_eq!(replaced(&world, &before), ["second-1", "third-1", "workers-1", "workers-2"]);
    let cordons = kubernetes.state().cordons.clone();
    assert!(cordons.iter().all(|(_, ready, _)| *ready >= 1), "{cordons:?}");

    super::change(&cluster, "ig workers --set spec.rollingUpdate.maxUnavailable=1");
    let rolled = kubernetes.roll(&cluster, &format!("{ROLL} --max-parallel-workers 9")).succeeds();
    let at_once = ["", "workers"].map(|prefix| most_at_once(&rolled.stderr, prefix));
    assert_eq!(at_once, [3, 1], "{rolled}");

    let in_turn = kubernetes.roll(&cluster, &format!("{ROLL} --ig second,third")).succeeds();
    assert_eq!(most_at_once(&in_turn.stderr, ""), 1, "{in_turn}");
    cluster.kopstack(&format!("{ROLL} --max-parallel-workers 0")).fails().says("1..");
}

#[test]
fn several_surges_at_once_survive_a_kill_and_leave_nothing() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = three_groups(&world, "--set spec.rollingUpdate.maxSurge=1");
    let (before, roll) = (servers(&world), format!("{ROLL} --max-parallel-workers 3"));
    kill(&world, kubernetes.roll(&cluster, &roll), "4:POST .*/servers$");
    kubernetes.roll(&cluster, &roll).succeeds();
    let cordons = kubernetes.state().cordons.clone();
    assert!(cordons.iter().all(|(_, ready, _)| *ready >= 4), "{cordons:?}");
    assert_eq!(replaced(&world, &before), ["second-1", "third-1", "workers-1", "workers-2"]);
    assert_eq!(kubernetes.state().nodes.len(), 5);
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");
}
