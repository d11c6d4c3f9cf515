use super::{change, replaced, running, servers};
use crate::support::{Cluster, World, text};

fn version(cluster: &Cluster, slot: &str) -> String {
    text(&cluster.server(slot)["metadata"]["kopstack.input.kubernetesVersion"]).into()
}

fn addons_version(world: &World) -> String {
    let published = world.api.get("object-store", "/kops/day2.k8s.local/blobs/published.json");
    text(&published["content"]["addons"]["kubernetes"]).into()
}

#[test]
fn upgrade_proposes_one_minor_and_refuses_more_or_less() {
    let world = World::sandbox("");
    let (cluster, _) = running(&world, 1, "");
    let upgrade = |flags: &str| cluster.kopstack(&format!("upgrade cluster {flags}"));
    upgrade("").succeeds().prints("1.33.4").prints("1.34.").prints("Must specify --yes");
    upgrade("--kubernetes-version 1.33.4 --yes").succeeds().prints("No upgrade required");
    upgrade("--kubernetes-version 1.35 --yes").fails().says("skips 1.34");
    upgrade("--kubernetes-version 1.33.3 --yes").fails().says("downgrade");
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");

    upgrade("--yes").succeeds();
    cluster.preview().prints("1.33.4 -> 1.34.");
    upgrade("--yes").succeeds().prints("No upgrade required").says("reconcile");

    for (edited, refusal) in [("1.35.1", "skips 1.34"), ("1.32.9", "cannot be downgraded")] {
        cluster.edit(&format!("cluster --set spec.kubernetesVersion={edited}"));
        cluster.kopstack("update cluster --yes").fails().says(refusal);
    }
}

#[test]
fn nothing_gets_a_version_that_an_api_server_lacks() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 1, "");
    cluster.edit("ig workers --set spec.minSize=2");
    change(&cluster, "cluster --set spec.kubernetesVersion=1.34.3");
    assert_eq!([version(&cluster, "workers-2"), addons_version(&world)], ["1.33.4"; 2]);
    cluster.preview().prints("workers-{1,2}").prints("1.33.4 -> 1.34.3").prints("3 outdated");
    let roll = |flags| kubernetes.roll(&cluster, &format!("rolling-update cluster --yes {flags}"));
    roll("--ig workers").fails().says("control planes first");

    // Until a control plane has the new version, the upgrade can be given up.
    change(&cluster, "cluster --set spec.kubernetesVersion=1.33.4");
    roll("").succeeds().prints("No rolling-update required");

    change(&cluster, "cluster --set spec.kubernetesVersion=1.34.3");
    roll("--role control-plane").succeeds().prints("the API is down until");
    assert_eq!([version(&cluster, "control-1"), addons_version(&world)], ["1.34.3"; 2]);
    assert_eq!(version(&cluster, "workers-1"), "1.33.4");
    cluster.edit("cluster --set spec.kubernetesVersion=1.33.4");
    cluster.kopstack("update cluster").fails().says("cannot be downgraded");
}

#[test]
fn reconcile_does_the_whole_change_and_drains_surplus_servers_last() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 2, "");
    let before = servers(&world);
    cluster.kopstack("upgrade cluster --kubernetes-version 1.34.3 --yes").succeeds();
    cluster.edit("ig workers --set spec.minSize=1");
    let holdings = world.holdings();
    let reconcile = |flags| kubernetes.roll(&cluster, &format!("reconcile cluster {flags}"));
    reconcile("").succeeds().prints("- drain").prints("2 to replace").prints("Must specify --yes");
    assert_eq!(world.holdings(), holdings);

    reconcile("--yes").succeeds().prints("is reconciled");
    let cordoned = kubernetes.state().cordons.iter().map(|it| it.0.clone()).collect::<Vec<_>>();
    assert_eq!(cordoned, ["control-1", "workers-1", "workers-2"]);
    assert_eq!(replaced(&world, &before), ["control-1", "workers-1"]);
    assert_eq!([version(&cluster, "workers-1"), addons_version(&world)], ["1.34.3"; 2]);
    reconcile("").succeeds().prints("No reconcile required");
}
