//! Servers that an older kopstack made. If this fails, upgrading kopstack would roll every cluster:
//! mend the code, not the fixture.

use serde_json::{Map, Value, json};

use crate::support::{Cluster, World, fixture, text};

#[test]
fn a_newer_kopstack_alone_rolls_nothing() {
    let world = World::sandbox("");
    let stored = |name| serde_json::from_str::<Value>(&fixture(name)).unwrap();
    let cluster = Cluster::stored(&world, "old.k8s.local", &fixture("format-1/cluster.yaml"));
    // It pins other versions than the built-in channel has.
    let applied = stored("format-1/applied.json");
    world.api.put("object-store", "/kops/old.k8s.local/documents/applied.json", applied);
    cluster.apply();

    for (slot, marks) in stored("format-1/servers.json").as_object().unwrap() {
        let server = cluster.server(slot);
        // `null` stands for what differs in every cluster, such as ids and addresses.
        let marks = marks.as_object().unwrap().iter().map(|(key, value)| match value {
            Value::Null => (key.clone(), server["metadata"][key].clone()),
            value => (key.clone(), value.clone()),
        });
        let path = format!("/servers/{}/metadata", text(&server["id"]));
        world.api.put("compute", &path, json!({"metadata": Map::from_iter(marks)}));
    }
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");
    let roll = || cluster.kopstack("rolling-update cluster --cloudonly").succeeds();
    roll().prints("No rolling-update required.");

    cluster.edit("ig workers --set spec.kubelet.maxPods=91");
    cluster.apply();
    roll().prints("kubelet").prints("1 to replace");
}
