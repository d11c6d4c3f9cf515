//! Lost replies do not fail a run, and a run that was stopped is finished by the same command.

use std::collections::BTreeMap;

use crate::support::{Cluster, World};

/// How many of each kind the project holds. Objects in the store vary with the number of edits.
fn census(world: &World) -> BTreeMap<String, usize> {
    let mut kinds = BTreeMap::new();
    for line in world.holdings().iter().filter(|line| !line.starts_with("object ")) {
        *kinds.entry(line.split(' ').next().unwrap().to_owned()).or_default() += 1;
    }
    kinds
}

#[test]
fn a_lost_reply_to_any_kind_of_create_makes_no_duplicate() {
    let undisturbed = World::sandbox("");
    let world = World::new();
    let [calm, cluster] = [&undisturbed, &world].map(|world| {
        let cluster =
            Cluster::behind_balancer(world, &format!("lost.{}", Cluster::zone(world)), "Public");
        cluster.edit("cluster --set spec.topology.dns.type=Public");
        cluster
    });
    calm.apply();

    let kinds = "networks subnets routers security-groups security-group-rules ports floatingips \
                 os-keypairs os-server-groups servers volumes loadbalancers recordsets";
    let mut apply =
        cluster.kopstack("update cluster --yes").fault("drop:1:PUT .*/add_router_interface$");
    for kind in kinds.split_whitespace() {
        apply = apply.fault(&format!("drop:1:POST .*/{kind}$"));
    }
    apply.succeeds();
    cluster.preview().prints("No changes need to be applied").omits("surplus");
    assert_eq!(census(&world), census(&undisturbed));

    let mut delete =
        cluster.kopstack("delete cluster --yes").fault("drop:1:PUT .*/remove_router_interface$");
    for kind in kinds.split_whitespace() {
        delete = delete.fault(&format!("drop:1:DELETE .*/{kind}/"));
    }
    delete.succeeds();
    assert_eq!(world.holdings().len(), 1, "only the zone is left");
}

#[test]
fn ctrl_c_keeps_the_lock_until_the_writes_under_way_are_answered() {
    let files = tempfile::tempdir().unwrap();
    let log = files.path().join("requests");
    let world = World::sandbox(&format!("--latency 200ms --log {}", log.display()));
    let cluster = Cluster::small(&world, "patient.k8s.local");
    let mut run = cluster.kopstack("update cluster --yes -v 2").spawn();
    run.wait_for("created network");
    let stopped = run.interrupt();

    let is_write = |line: &&str| line.contains("POST") && line.contains("/v2.0/");
    let answered = std::fs::read_to_string(log).unwrap().lines().filter(is_write).count();
    assert_eq!(stopped.stderr.lines().filter(is_write).count(), answered, "{stopped}");
}

#[test]
fn a_stopped_apply_and_a_stopped_delete_resume() {
    let world = World::new();
    let cluster = Cluster::behind_balancer(&world, "stop.k8s.local", "Internal");
    let stop = |args: &str, after: &str| {
        let mut run = cluster.kopstack(args).spawn();
        run.wait_for(after);
        run.interrupt()
    };
    let stopped = stop("update cluster --yes", "created port");
    let edited = cluster.kopstack("edit cluster --set spec.cloudLabels=team=core").succeeds();
    // On a busy machine the signal may come too late to stop anything.
    if !stopped.stdout.contains("have been applied") {
        stopped.says("interrupted");
        edited.omits("Waiting for the lock");
    }
    cluster.apply().omits("duplicate");
    let kinds = census(&world);
    assert_eq!(
        [kinds["server"], kinds["volume"], kinds["load-balancer"], kinds["subnet"]],
        [2, 1, 1, 1]
    );

    stop("delete cluster --yes", "deleted key-pair");
    if !world.holdings().is_empty() {
        cluster.delete();
    }
    assert_eq!(world.holdings(), [""; 0]);
}
