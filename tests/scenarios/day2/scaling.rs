use serde_json::json;

use super::{running, servers};
use crate::support::World;

fn holds(world: &World, slot: &str) -> bool {
    world.holdings().iter().any(|it| it.contains(slot) && !it.starts_with("object"))
}

#[test]
fn surplus_servers_are_drained_and_go_with_port_address_and_node() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 3, "");
    cluster.edit("ig workers --set spec.minSize=1");
    cluster.preview().prints("- drain").prints("workers-{2,3}").prints("Must specify --yes");
    cluster.kopstack("update cluster --yes").fails().says("cannot be reached").says("--cloudonly");

    kubernetes.state().protected.insert("workers-2");
    let blocked = kubernetes.drain(&cluster, "update cluster --yes --drain-timeout 1ms").fails();
    blocked.says("pod shop/web.workers-2-").says("disruption budget keep-web");
    assert_eq!(kubernetes.diary(), ["cordon workers-2", "cordon workers-3"]);
    assert_eq!(servers(&world).len(), 4);

    kubernetes.state().protected.clear();
    kubernetes.drain(&cluster, "update cluster --yes").succeeds();
    let expected = ["evict workers-2", "delete workers-2", "evict workers-3", "delete workers-3"];
    assert_eq!(kubernetes.diary(), expected);
    assert!(
        holds(&world, "workers-1") && !holds(&world, "workers-2") && !holds(&world, "workers-3")
    );
    assert_eq!(world.api.list("network", "/floatingips").len(), 2);

    cluster.edit("ig workers --set spec.minSize=0");
    kubernetes.drain(&cluster, "update cluster --yes").succeeds();
    assert!(!holds(&world, "workers"));
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");
    kubernetes.roll(&cluster, "rolling-update cluster --yes --force --ig workers").succeeds();
}

#[test]
fn a_node_is_found_by_its_provider_id_whatever_its_server_is_called() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 3, "");
    kubernetes.drain(&cluster, "rolling-update cluster").succeeds();
    let server = |slot| format!("/servers/{}", cluster.server(slot)["id"].as_str().unwrap());
    let (second, third) = (server("workers-2"), server("workers-3"));
    world.api.put("compute", &second, json!({"server": {"name": "renamed"}}));
    // This one loses the metadata with its first name too.
    world.api.put("compute", &third, json!({"server": {"name": "other"}}));
    world.api.post(
        "compute",
        &format!("{third}/metadata"),
        json!({"metadata": {"kopstack.name": "other"}}),
    );
    kubernetes.state().joined.insert("other".into());

    cluster.edit("ig workers --set spec.minSize=1");
    kubernetes.drain(&cluster, "update cluster --yes").succeeds();
    let steps = ["cordon workers-2", "cordon workers-3", "evict workers-2", "delete workers-2"];
    assert_eq!(kubernetes.diary(), [&steps[..], &["evict workers-3", "delete workers-3"]].concat());
}

#[test]
fn a_drain_that_is_denied_fails_at_once() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 2, "");
    cluster.edit("ig workers --set spec.minSize=1");
    kubernetes.state().forbids_evictions = true;
    let denied = kubernetes.drain(&cluster, "update cluster --yes").fails();
    denied.says("denied a request").says("pods/eviction").omits("looser budget");
    assert_eq!(kubernetes.diary(), ["cordon workers-2", "deny workers-2"]);
    assert_eq!(servers(&world).len(), 3);
    let regardless = kubernetes.drain(&cluster, "update cluster --yes --fail-on-drain-error=false");
    regardless.succeeds().says("goes undrained");
    assert_eq!(servers(&world).len(), 2);
}

#[test]
fn pods_are_not_evicted_before_the_servers_that_take_over_have_joined() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 1, "");
    cluster.kopstack("create ig big --edit=false").succeeds();
    cluster.edit("ig big --set spec.machineType=m1.large --set spec.minSize=1");
    cluster.edit("ig workers --set spec.minSize=0");
    kubernetes.state().broken_flavor = "m1.large";
    let update = || kubernetes.drain(&cluster, "update cluster --yes --validation-timeout 0");
    update().fails().says("big-1-").says("has not joined");
    assert_eq!(kubernetes.diary(), [""; 0]);
    kubernetes.state().broken_flavor = "";
    update().succeeds();
    assert_eq!(Vec::from_iter(servers(&world).into_keys()), ["big-1", "control-1"]);
}

#[test]
fn a_group_is_drained_before_it_is_deleted() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 1, "");
    kubernetes.drain(&cluster, "delete ig workers --yes").succeeds();
    assert_eq!(kubernetes.diary(), ["cordon workers-1", "evict workers-1", "delete workers-1"]);
    assert!(!holds(&world, "workers"));
}
