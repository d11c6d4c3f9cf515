//! `delete instance --shrink`. The fault sweep kills it at each request.

use serde_json::{Value, json};

use super::elastic::{Elastic, slots};
use super::{kill, running};
use crate::support::{Cluster, World, text};

const NOTHING: &str = "No changes need to be applied\n";

fn bounds(cluster: &Cluster) -> Value {
    let group = cluster.kopstack("get ig workers -o json").succeeds().json();
    json!([group["spec"]["minSize"], group["spec"]["maxSize"]])
}

#[test]
fn a_fixed_group_gets_a_lower_size_and_edits_that_wait_stay_waiting() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 3, "");
    let shrink =
        |what: &str| kubernetes.roll(&cluster, &format!("delete instance {what} --shrink"));
    shrink("control-1 --yes").fails().says("is a control plane");
    shrink("workers-2").succeeds().prints("minSize of workers becomes 2").prints("- drain");
    kubernetes.state().protected.insert("workers-2");
    shrink("workers-2 --yes --drain-timeout 1ms").fails().says("keep-web");
    assert_eq!((slots(&world), bounds(&cluster)), (vec![1, 2, 3], json!([3, 3])));
    kubernetes.state().protected.clear();

    // By a name that goes with the server.
    let by_name = format!("{} --yes", text(&cluster.server("workers-2")["name"]));
    kill(&world, shrink(&by_name), "1:DELETE .*/ports/");
    shrink("workers-1 --yes").fails().says("delete instance workers-2 --shrink");
    shrink(&by_name).succeeds();
    assert_eq!(kubernetes.diary(), ["cordon workers-2", "evict workers-2", "delete workers-2"]);
    assert_eq!((slots(&world), bounds(&cluster)), (vec![1, 3], json!([2, 2])));
    assert_eq!(cluster.preview().stdout, NOTHING);
    kubernetes.roll(&cluster, "rolling-update cluster").succeeds();

    cluster.edit("cluster --set spec.sshAccess=192.0.2.0/24");
    let waiting = cluster.kopstack("update cluster -o json").succeeds().json();
    shrink("workers-1 --yes").succeeds();
    kubernetes.roll(&cluster, "delete instance workers-3 --yes").succeeds();
    assert_eq!((slots(&world), bounds(&cluster)), (vec![3], json!([1, 1])));
    let now = cluster.kopstack("update cluster -o json").succeeds().json();
    assert_eq!([&now["changes"], &now["settings"]], [&waiting["changes"], &waiting["settings"]]);
}

#[test]
fn an_autoscaled_group_shrinks_only_to_its_minimum() {
    let world = World::sandbox("");
    let (elastic, kubernetes) = Elastic::running(&world, (1, 3), "");
    let cluster = &elastic.cluster;
    let shrink = || kubernetes.roll(cluster, "delete instance workers-1 --shrink --yes");
    shrink().fails().says("is at its minSize").says("--set spec.minSize=0");
    elastic.grow(10001);

    // The cluster would fill a slot again that had no state.
    kill(&world, shrink(), "1:DELETE .*/servers/");
    assert!(text(&elastic.port(1)["description"]).contains(" state=leaving"));
    shrink().succeeds();
    assert_eq!((slots(&world), bounds(cluster)), (vec![10001], json!([1, 3])));
    assert_eq!(cluster.preview().stdout, NOTHING);
}
