//! `status`

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{Cluster, Kubernetes, World, text};

#[test]
fn each_thing_that_needs_a_person_is_shown_with_its_cure() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "one.k8s.local");
    cluster.kopstack("status").fails().prints("not built").says("kopstack update cluster");
    cluster.apply();
    let kubernetes = Kubernetes::start(&world, &cluster);
    let status = |flags: &str| kubernetes.ask(&cluster, &format!("status --timeout 5m {flags}"));
    let calm = status("-o json").metered().succeeds();
    let (own, quota) = (&calm.json()["clusters"][0], &calm.json()["quota"]);
    for (key, value) in [
        ("kubernetesVersion", json!("1.33.4")),
        ("readyNodes", json!(2)),
        ("nodes", json!(2)),
        ("outdatedServers", json!(0)),
        ("unappliedRevisions", json!(0)),
        ("usage", quota["used"].clone()),
        ("lock", Value::Null),
    ] {
        assert_eq!(own[key], value, "{key}");
    }
    assert!(text(&own["upgrade"]).starts_with("1.34.") && own["certificatesExpire"].is_string());
    assert!(own["usage"]["cores"].as_u64() > Some(0) && own["usage"]["diskGiB"] == 20);
    assert_eq!(calm.writes(), 0);

    let holder = json!({"id": "1", "who": "ci@runner", "pid": 1, "operation": "x", "since": "2026-01-01T00:00:00Z", "renewals": 0});
    let lock = "/kops/one.k8s.local/lock.json";
    world.api.upload(lock, json!({"format": 1, "kind": "lock", "data": holder}).to_string());
    status("").succeeds().prints("2/2").prints("ci@runner");
    world.api.delete("object-store", lock);

    cluster.edit("ig workers --set spec.machineType=m1.large");
    status("").fails().says("edits that are not applied").says("outdated servers: 1");
    cluster.apply();
    status("").fails().says("kopstack reconcile cluster").omits("not applied");
    let path = format!("/servers/{}", text(&cluster.server("workers-1")["id"]));
    world.api.post("compute", &format!("{path}/action"), json!({"os-stop": null}));
    world.api.wait_for("compute", &path, "SHUTOFF");
    cluster.kopstack("status --cloudonly").fails().prints("?/2").says("is SHUTOFF");
}

#[test]
fn a_fleet_costs_one_set_of_listings_and_no_cluster_hides_another() {
    let world = World::sandbox("");
    let of_cloud = || {
        let status = world.kopstack("status --all --cloudonly").metered().succeeds();
        let calls = status.requests().iter().filter(|call| !call.path.contains("/kops"));
        let mut calls =
            Vec::from_iter(calls.map(|call| call.path.split('?').next().unwrap().to_owned()));
        calls.sort();
        calls
    };
    let names = ["a.k8s.local", "b.k8s.local", &format!("{}.k8s.local", "c".repeat(60))];
    Cluster::behind_balancer(&world, names[0], "Public").apply();
    let alone = of_cloud();
    for name in &names[1..] {
        Cluster::behind_balancer(&world, name, "Internal").apply();
    }
    assert_eq!(of_cloud(), alone);

    world.api.upload("/kops/b.k8s.local/documents/applied.json", "damaged");
    // This proxy takes each connection, and never answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("http://{}", silent.local_addr().unwrap());
    let status = world.kopstack("status --all --timeout 1s").env("HTTPS_PROXY", proxy).fails();
    status.prints("a.k8s.local").prints("unreadable").prints("ccc…").prints("(quota)");
    assert_eq!(
        status.stderr.matches("could not ask its API: no answer came in 1s").count(),
        2,
        "{status}"
    );
    assert!(status.stdout.lines().all(|line| line.chars().count() <= 100), "{status}");
}
