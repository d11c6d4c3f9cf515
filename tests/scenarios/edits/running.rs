//! An edit is judged by what the servers run.

use serde_json::{Value, json};

use super::{ROLL, built, items, plan};
use crate::support::{Cluster, World, text};

const MOVE: &str = "cluster --set spec.serviceClusterIPRange=100.72.0.0/13";
const BACK: &str = "cluster --unset spec.serviceClusterIPRange";
const REFUSAL: &str = "spec.serviceClusterIPRange, 100.64.0.0/13 -> 100.72.0.0/13";

/// Changes a stored document behind kopstack's back.
fn rewrite(world: &World, cluster: &Cluster, object: &str, change: impl Fn(&mut Value)) {
    let path = format!("/kops/{}/{object}", cluster.name);
    let mut document = world.api.call("GET", "object-store", &path, Value::Null).body;
    change(&mut document["data"]);
    world.api.call("PUT", "object-store", &path, document);
}

#[test]
fn the_service_range_is_free_until_there_is_a_control_plane() {
    let world = World::thorough();
    let cluster = Cluster::small(&world, "edits.k8s.local");
    cluster.kopstack("update cluster --phase network --yes").succeeds();
    cluster.edit(MOVE);
    cluster.apply();
    cluster.edit(BACK);
    cluster.kopstack("update cluster --yes").fails().says("100.72.0.0/13 -> 100.64.0.0/13");
    cluster.edit(MOVE);
    cluster.preview().prints("No changes need to be applied");
    cluster.delete();
}

#[test]
fn it_is_refused_after_a_partial_update_and_with_the_servers_gone() {
    let world = World::sandbox("");
    let cluster = built(&world);
    cluster.edit("cluster --set spec.cloudConfig.openstack.router.dnsServers=192.0.2.53");
    cluster.kopstack("update cluster --phase network --yes").succeeds();
    cluster.edit(MOVE);
    for verb in ["update cluster --phase network", "reconcile cluster --cloudonly", ROLL] {
        cluster.kopstack(&format!("{verb} --yes")).fails().says(REFUSAL);
    }
    for slot in ["control-1", "workers-1"] {
        let path = format!("/servers/{}", text(&cluster.server(slot)["id"]));
        world.api.delete("compute", &path);
        world.api.wait_gone("compute", &path);
        cluster.kopstack("update cluster").fails().says(REFUSAL);
    }
    cluster.edit(BACK);
    cluster.apply();
}

#[test]
fn a_range_that_was_applied_but_never_rolled_can_only_go_back() {
    let world = World::sandbox("");
    let cluster = built(&world);
    cluster.edit(MOVE);
    // An earlier release applied such an edit.
    rewrite(&world, &cluster, "documents/applied.json", |it| it["revision"] = json!(3));
    cluster.kopstack(&format!("{ROLL} --yes")).fails().says(REFUSAL);
    cluster.edit(BACK);
    cluster.apply();

    cluster.edit(MOVE);
    let revisions = world.api.list("object-store", "/kops");
    for name in revisions.iter().map(|it| text(&it["name"])).filter(|it| it.contains("/revisions/"))
    {
        world.api.delete("object-store", &format!("/kops/{name}"));
    }
    cluster.kopstack("update cluster").fails().says(REFUSAL);
}

#[test]
fn a_disruption_is_named_until_the_servers_are_replaced() {
    let world = World::thorough();
    let cluster = built(&world);
    cluster.edit(
        "cluster --set spec.clusterDNSDomain=corp.local \
         --set spec.kubeAPIServer.serviceAccountIssuer=https://tokens.example.org",
    );
    let disrupted = |words: &str| {
        let plan = plan(&cluster);
        let changes = items(&plan["changes"]).iter();
        let changes = changes.filter(|it| it["disruptions"].to_string().contains(words));
        Vec::from_iter(changes.map(|it| text(&it["name"]).to_owned()))
    };
    assert_eq!(disrupted("DNS domain"), ["kubernetes", "control-1", "workers-1"]);
    cluster.kopstack("update cluster --yes").succeeds();
    assert_eq!(disrupted("DNS domain"), ["control-1", "workers-1"]);
    assert_eq!(disrupted("tokens of an issuer"), ["control-1"]);
    cluster.kopstack(ROLL).succeeds().prints("Disruption: service-account tokens of an issuer");
    cluster.kopstack(&format!("{ROLL} --yes --role master")).succeeds();
    assert_eq!(disrupted("DNS domain"), ["workers-1"]);
    assert_eq!(disrupted("tokens of an issuer"), [""; 0]);
    cluster.delete();
}
