//! How many requests the main commands make. `tests/lab/run bench` measures the rest.

use crate::encryption::{Person, world_of};
use crate::support::{Cluster, Outcome, World};

const NAME: &str = "bench.k8s.local";
const POLLS: [&str; 3] = ["/servers/", "/volumes/", "/lbaas/loadbalancers"];

fn manifest(groups: usize, size: usize) -> String {
    let group = |(number, subnet): (usize, &str)| {
        include_str!("../lab/bench/workers.yaml")
            .replace("GROUP", &format!("nodes{number}"))
            .replace("SIZE", &size.to_string())
            .replace("SUBNET", subnet)
    };
    let groups: String = (0..groups).zip(["a", "b", "d"].into_iter().cycle()).map(group).collect();
    format!("{}{groups}", include_str!("../lab/bench/cluster.yaml"))
}

/// Its requests and its writes, but for those whose number follows the time that it took: polls,
/// the lease's, and the batches, each of which holds what happened to be ready together.
fn steady(outcome: &Outcome) -> (usize, usize) {
    let varies = |method: &str, path: &str| match method {
        "GET" => POLLS.iter().any(|it| path.contains(it)) || path.ends_with("/lock.json"),
        "POST" => path.ends_with("/ports") || path.ends_with("/subnets"),
        _ => ["/lock.json", "/passing-", "extract-archive"].iter().any(|it| path.contains(it)),
    };
    let steady = || outcome.requests().iter().filter(|call| !varies(&call.method, &call.path));
    (steady().count(), steady().filter(|call| call.is_write()).count())
}

fn quiet_preview(cluster: &Cluster) -> usize {
    let preview = cluster.kopstack("update cluster").metered().succeeds();
    preview.prints("No changes need to be applied").requests().len()
}

#[test]
fn thirty_workers_leave_room_for_a_slow_cloud() {
    let world = World::sandbox("");
    let cluster = Cluster::stored(&world, NAME, &manifest(3, 10));

    let apply = cluster.kopstack("update cluster --yes").metered().succeeds();
    let (requests, writes) = steady(&apply);
    assert!(requests <= 165 && writes <= 84, "{requests} requests, {writes} writes\n{apply}");
    let count = |part: &str| apply.requests().iter().filter(|it| it.path.contains(part)).count();
    assert!(count("extract-archive") > 0 && count("/passing-") < 30, "{apply}");

    assert!(quiet_preview(&cluster) <= 30);

    let delete = cluster.kopstack("delete cluster --yes").metered().succeeds();
    assert!(steady(&delete).0 <= 152, "{} requests\n{delete}", steady(&delete).0);
    let asked = delete.requests().iter().filter(|it| it.method == "GET");
    let by_id = asked.filter(|it| it.path.contains("/servers/") && !it.path.contains("/detail"));
    assert!(by_id.count() < 30, "Nova's changes show that a server is gone\n{delete}");
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn a_roll_reads_the_whole_cluster_for_many_workers_at_once() {
    let world = World::sandbox("--build-time 0s");
    let cluster = Cluster::stored(&world, NAME, &manifest(2, 5));
    cluster.kopstack("update cluster --yes").succeeds();
    let roll = "rolling-update cluster --yes --force --cloudonly --role node --node-interval 0";
    let rolled = cluster.kopstack(roll).metered().succeeds();
    assert!(rolled.requests().len() <= 10 * 20, "{} requests", rolled.requests().len());
    rolled.says("Replaced 10 servers in");
    quiet_preview(&cluster);
}

#[test]
fn a_preview_costs_the_same_with_more_workers_and_groups() {
    let world = World::sandbox("");
    let cluster = Cluster::stored(&world, NAME, &manifest(1, 1));
    cluster.kopstack("update cluster --yes").succeeds();
    let small = quiet_preview(&cluster);
    cluster.kopstack("replace --force -f -").stdin(&manifest(20, 3)).succeeds();
    cluster.kopstack("update cluster --yes").succeeds();
    assert_eq!(world.api.list("compute", "/servers/detail").len(), 63);
    assert_eq!(quiet_preview(&cluster), small);
}

#[test]
fn a_sealed_preview_costs_no_more_than_a_plain_one() {
    let ann = Person::new();
    let world = world_of(&ann);
    let cluster = Cluster::stored(&world, NAME, &manifest(1, 1));
    cluster.kopstack("encrypt cluster --yes --recipient").arg(&ann.public).succeeds();
    cluster.kopstack("update cluster --yes").succeeds();
    assert!(quiet_preview(&cluster) <= 30);
}

#[test]
fn a_cloud_without_bulk_calls_gets_single_ones() {
    let world = World::sandbox("");
    let cluster = Cluster::stored(&world, NAME, &manifest(1, 8));
    // Without the middleware, Swift takes them for writes to the container and the account.
    let apply = cluster.kopstack("update cluster --yes").fault("202:1-:extract-archive");
    apply.fault("400:1:POST .*/subnets$").fault("400:1:POST .*/ports$").succeeds();
    let bundles = world.holdings().iter().filter(|line| line.contains("/passing-")).count();
    assert_eq!(bundles, 11);
    quiet_preview(&cluster);
    cluster.kopstack("delete cluster --yes").fault("204:1-:bulk-delete").succeeds();
    assert_eq!(world.holdings(), [""; 0]);
}
