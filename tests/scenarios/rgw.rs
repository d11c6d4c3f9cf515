//! Stores that answer as Ceph RGW does, or as a Swift with several proxies.

use serde_json::Value;

use crate::support::{Cluster, World, fixture};

const NAME: &str = "bench.k8s.local";

fn manifest() -> String {
    let workers = include_str!("../lab/bench/workers.yaml");
    let workers = workers.replace("GROUP", "nodes").replace("SIZE", "8").replace("SUBNET", "a");
    format!("{}{workers}", include_str!("../lab/bench/cluster.yaml"))
}

fn has_key(world: &World, path: &str) -> bool {
    let reply = world.api.call("HEAD", "object-store", path, Value::Null);
    reply.headers.keys().any(|name| name.as_str().ends_with("-temp-url-key"))
}

#[test]
fn long_names_go_in_no_archive_and_a_bundle_under_a_cut_name_is_removed() {
    let world = World::sandbox("");
    let prefix = "department/".repeat(8);
    let store = format!("swift://kops/{prefix}");
    let run = |line: &str| world.kopstack(line).env("KOPS_STATE_STORE", &store);
    run("create -f -").stdin(&manifest()).succeeds();
    let key = world.write("id.pub", fixture("id.pub"));
    run(&format!("create sshpublickey {NAME} -i {}", key.display())).succeeds();
    let apply = run(&format!("update cluster {NAME} --yes")).metered().succeeds();
    assert!(!apply.requests().iter().any(|it| it.path.contains("extract-archive")), "{apply}");

    let written = |path: &&String| path.contains("/passing-");
    let bundle = apply.requests().iter().map(|it| &it.path).find(written).unwrap();
    let name = bundle.split_once("/kops/").unwrap().1.split('?').next().unwrap();
    // The kopstack that left such names did not seal its bundles.
    let content = nodeup_bundle::encode(&world.bundle("control-a-1")).unwrap();
    world.api.upload(&format!("/kops/{}", &name[..100]), content);
    run(&format!("delete cluster {NAME} --yes")).succeeds();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn a_new_key_is_given_time_to_reach_every_proxy() {
    let world = World::sandbox("");
    let cluster = Cluster::stored(&world, NAME, &manifest());
    let apply = cluster.kopstack("update cluster --yes").fault("401:1-4:manifests.json.temp_url");
    apply.fault("401:1-4:/passing-.*temp_url_sig").succeeds();
    assert!(has_key(&world, "/kops") && !has_key(&world, ""));
}

#[test]
fn a_name_that_another_project_may_have_is_called_that() {
    let world = World::sandbox("");
    for fault in ["403:1-:/kops/", "409:1-:PUT .*/kops$"] {
        let refused = world.kopstack("create -f -").stdin(&manifest()).fault(fault).fails();
        refused.says("another project may have a container of that name");
    }
}
