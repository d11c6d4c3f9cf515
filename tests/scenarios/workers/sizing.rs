//! Growing and shrinking, what that costs, and what the cloud refuses.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::api_server::{LEASE, NODES, REQUESTS};
use super::grpc::{CREATING, Instance, RUNNING};
use super::harness::{GROUP, Harness};
use crate::support::{text, wait_until};

const OUT_OF_RESOURCES: u64 = 1;

fn bounds(harness: &Harness) -> Vec<(u64, u64)> {
    harness.client.groups().unwrap().iter().map(|group| (group.min, group.max)).collect()
}

fn failed(harness: &Harness, count: usize) -> Vec<Instance> {
    let mut failed = Vec::new();
    wait_until("instances fail", || {
        failed = harness.client.instances(GROUP).unwrap();
        failed.retain(|instance| instance.error.is_some());
        failed.len() == count
    });
    failed
}

#[test]
fn a_group_grows_from_zero_and_shrinks_by_the_chosen_node_with_nothing_to_preview() {
    let harness = Harness::autoscaled("", 0, 3);
    let (client, api) = (&harness.client, &harness.api);
    // The key pair of whoever made the cluster is not the add-ons' own.
    let pairs = harness.world.api.list("compute", "/os-keypairs");
    harness
        .world
        .api
        .delete("compute", &format!("/os-keypairs/{}", text(&pairs[0]["keypair"]["name"])));
    assert_eq!((bounds(&harness), client.target_size(GROUP).unwrap()), (vec![(0, 3)], 0));

    client.increase(GROUP, 2).unwrap();
    assert_eq!(client.target_size(GROUP).unwrap(), 2);
    assert!(client.increase(GROUP, 2).unwrap_err().message.contains("maxSize is 3"));
    assert_eq!(harness.settled(), ["workers-10001", "workers-10002"]);
    harness.previews_no_change();
    harness.event("workers-10002", "added workers-10002");
    harness.event("workers", "its maxSize is 3");
    let [first, second] = ["workers-10001", "workers-10002"].map(|it| harness.provider_id(it));
    let running =
        [&first, &second].map(|id| Instance { id: id.clone(), state: RUNNING, error: None });
    assert_eq!(client.instances(GROUP).unwrap(), running);

    let node = api.join(&harness.cluster().server("workers-10001"));
    client.delete_nodes(GROUP, &[&first]).unwrap();
    assert_eq!(client.group_of(&first).unwrap(), None);
    client.delete_nodes(GROUP, &[&first]).unwrap();
    assert_eq!(harness.settled(), ["workers-10002"]);
    client.delete_nodes(GROUP, &[&first]).unwrap();
    assert_eq!((api.get(&node), client.target_size(GROUP).unwrap()), (None, 1));
    assert!(client.decrease_target(GROUP, -1).unwrap_err().message.contains("without a server"));
    harness.previews_no_change();

    let pod = harness.world.path("manifests/cluster-autoscaler.json");
    wait_until("the autoscaler has a pod", || pod.exists());
    assert!(harness.nodeup.orphan() && !pod.exists());
    harness.cluster().delete();
    assert_eq!(harness.world.holdings(), [""; 0]);
}

#[test]
fn a_new_worker_has_its_zone_its_further_ports_and_its_tags() {
    let harness = Harness::autoscaled_with("--page-size 2", 2, 5, |cluster| {
        let api = &cluster.world.api;
        let network = api.post("network", "/networks", json!({"network": {"name": "storage"}}));
        let subnet = json!({"network_id": network["id"], "cidr": "10.99.0.0/24", "ip_version": 4});
        api.post("network", "/subnets", json!({"subnet": subnet}));
        cluster.edit("cluster --set spec.cloudConfig.openstack.tags=red");
        cluster.edit(
            "ig workers --set 'spec.zones=[muc5-a, muc5-b]' --set 'spec.additionalNetworks=[{network: storage}]'",
        );
    });
    let (client, other) = (&harness.client, "workers/muc5-b");
    assert_eq!(bounds(&harness), [(1, 4), (1, 4)]);
    client.increase(other, 2).unwrap();
    assert_eq!(harness.settled(), ["workers-1", "workers-10002", "workers-10004", "workers-2"]);
    let server = harness.cluster().server("workers-10004");
    assert_eq!(server["OS-EXT-AZ:availability_zone"], "muc5-b");
    assert_eq!(
        (&server["tags"], server["addresses"].as_object().unwrap().len()),
        (&json!(["red"]), 2)
    );
    harness.previews_no_change();

    // The bounds hold for the whole group, and any worker can go.
    assert_eq!(bounds(&harness), [(0, 2), (1, 4)]);
    let [a, b, c] = ["workers-1", "workers-2", "workers-10004"].map(|it| harness.provider_id(it));
    assert!(client.delete_nodes(other, &[&a]).unwrap_err().message.contains("is not in"));
    client.delete_nodes(GROUP, &[&a]).unwrap();
    assert!(client.delete_nodes(other, &[&b, &c]).unwrap_err().message.contains("minSize is 2"));
    client.delete_nodes(other, &[&c]).unwrap();
    assert_eq!(harness.settled(), ["workers-10002", "workers-2"]);
    harness.previews_no_change();
}

#[test]
fn one_server_takes_four_requests_and_fifty_are_asked_for_at_once() {
    let harness = Harness::autoscaled("", 0, 51);
    let until_creates = |count: usize| {
        let mut requests = harness.requests();
        requests.retain(|it| !it.path.contains("nodeup"));
        let creates = requests.iter().enumerate().filter(|(_, it)| it.is("POST", "/servers"));
        let creates = Vec::from_iter(creates.map(|(index, _)| index));
        assert_eq!(creates.len(), count);
        requests.truncate(creates[count - 1] + 1);
        // These depend on how long it takes, and those come after a server's create.
        requests.retain(|it| !it.is("GET", "lock.json") && !it.is("POST", "/floatingips"));
        Vec::from_iter(requests.iter().map(|it| format!("{} {}", it.method, it.service)))
    };
    harness.requests();
    harness.client.increase(GROUP, 1).unwrap();
    harness.settled();
    assert_eq!(until_creates(1), ["POST network", "GET object-store", "POST compute"]);

    // Nova answers none until all have been asked for.
    let asked = Arc::new((Mutex::new(0), Condvar::new()));
    let counter = asked.clone();
    harness.intercept(move |request, cloud| {
        if request.is("POST", "/servers") {
            let (count, arrived) = &*counter;
            *count.lock().unwrap() += 1;
            arrived.notify_all();
            let limit = Duration::from_secs(300);
            drop(arrived.wait_timeout_while(count.lock().unwrap(), limit, |count| *count < 50));
        }
        Some(cloud.send(request))
    });
    harness.client.increase(GROUP, 50).unwrap();
    assert_eq!(harness.settled().len(), 51);
    let requests = until_creates(50);
    assert!(requests.len() <= 2 * 50 + 10, "{requests:?}");
    harness.previews_no_change();
}

#[test]
fn a_full_zone_and_a_full_quota_are_reported_at_once_and_leave_nothing() {
    // A zone has four hosts.
    let harness = Harness::new("--quota instances=7", |cluster| {
        cluster.edit("cluster --set spec.clusterAutoscaler.enabled=true");
        cluster.edit("ig workers --set spec.minSize=4 --set spec.maxSize=9");
    });
    harness.start();
    let (client, cloud) = (&harness.client, &harness.world.api);
    assert_eq!(bounds(&harness), [(4, 6)]);
    let fail = |words: &str| {
        client.increase(GROUP, 1).unwrap();
        let Instance { id, state, error } = failed(&harness, 1).remove(0);
        let (class, message) = error.unwrap();
        assert!(
            state == CREATING && class == OUT_OF_RESOURCES && message.contains(words),
            "{message}"
        );
        wait_until("its server is gone", || {
            harness.names_in("compute", "/servers/detail").len() == 4
        });
        id
    };
    let id = fail("No valid host");
    harness.event("workers-10001", "No valid host");
    harness.start();
    assert_eq!(failed(&harness, 1)[0].error.as_ref().unwrap().0, OUT_OF_RESOURCES);
    assert_eq!(client.group_of(&id).unwrap().unwrap().id, GROUP);
    client.delete_nodes(GROUP, &[&id]).unwrap();
    assert_eq!(harness.settled().len(), 4);

    let [flavor, image] =
        [("compute", "/flavors/detail", "m1.small"), ("image", "/images", "flatcar")]
            .map(|(service, path, name)| cloud.find(service, path, name)["id"].clone());
    let other =
        json!({"name": "other", "flavorRef": flavor, "imageRef": image, "networks": "none"});
    (0..2).for_each(|_| drop(cloud.post("compute", "/servers", json!({"server": other}))));
    fail("Quota exceeded");
    client.decrease_target(GROUP, -1).unwrap();
    assert_eq!(harness.settled().len(), 4);
    harness.start();
    assert_eq!(bounds(&harness), [(4, 4)]);
    harness.event("workers", "the quota `instances` is used up");
    harness.previews_no_change();
}

#[test]
fn a_full_subnet_gives_what_it_has_and_a_refusal_that_lasts_is_counted() {
    let harness = Harness::autoscaled_with("", 0, 20, |cluster| {
        cluster.edit("cluster --set spec.subnets[0].cidr=10.20.0.0/28");
    });
    let refusal = harness.client.increase(GROUP, 20).unwrap_err().message;
    assert!(refusal.contains("No more IP addresses"), "{refusal}");
    let size = harness.settled().len();
    assert!((8..14).contains(&size) && harness.client.target_size(GROUP).unwrap() == size as u64);
    assert_eq!(harness.event("workers", "No more IP addresses")["count"], 1);
    harness.start();
    harness.client.increase(GROUP, 1).unwrap_err();
    wait_until("it is counted", || harness.event("workers", "No more IP addresses")["count"] == 2);
}

#[test]
fn only_an_edit_that_was_applied_is_used_and_that_at_once() {
    let harness = Harness::autoscaled("", 0, 2);
    let (client, cluster) = (&harness.client, harness.cluster());
    let flavor = |slot| cluster.server(slot)["flavor"]["original_name"].clone();
    cluster.edit("ig workers --set spec.machineType=m1.large --set spec.maxSize=3");
    client.increase(GROUP, 3).unwrap_err();
    client.increase(GROUP, 1).unwrap();
    harness.settled();
    assert_eq!(flavor("workers-10001"), "m1.small");

    // The copy on disk stays as it was.
    cluster.kopstack("update cluster --yes").succeeds();
    client.increase(GROUP, 2).unwrap();
    assert_eq!(harness.settled().len(), 3);
    assert_eq!([flavor("workers-10002"), flavor("workers-10003")], ["m1.large"; 2]);
    cluster
        .kopstack("rolling-update cluster --cloudonly")
        .succeeds()
        .prints("workers-10001")
        .omits("workers-10002");

    cluster.kopstack("rotate credentials --yes --cloudonly").succeeds();
    let credential = &harness.follow()["content"]["store_credential"];
    harness.world.write("nodeup/credential.json", nodeup_bundle::encode(credential).unwrap());
    client.delete_nodes(GROUP, &[&harness.provider_id("workers-10001")]).unwrap();
    assert_eq!(harness.settled(), ["workers-10002", "workers-10003"]);
}

/// A kubelet's request for a serving certificate. Returns its path.
fn request(harness: &Harness, name: &str, node: &str, addresses: &[&str]) -> String {
    let user = format!("system:node:{node}");
    let names = addresses.iter().chain([&node]).map(|it| it.to_string());
    let mut params = rcgen::CertificateParams::new(Vec::from_iter(names)).unwrap();
    params.distinguished_name.push(rcgen::DnType::CommonName, &user);
    let pem =
        params.serialize_request(&rcgen::KeyPair::generate().unwrap()).unwrap().pem().unwrap();
    let (path, request) = (format!("{REQUESTS}/{name}"), BASE64_STANDARD.encode(pem));
    harness.api.set(
        &path,
        json!({"metadata": {"name": name}, "spec": {"username": user, "request": request}}),
    );
    path
}

#[test]
fn the_leader_labels_its_nodes_and_approves_only_their_own_addresses() {
    let harness = Harness::autoscaled("", 1, 2);
    let (api, cluster) = (&harness.api, harness.cluster());
    harness.client.increase(GROUP, 1).unwrap();
    harness.settled();
    harness.join_all();
    let [own, old] =
        ["workers-10001", "workers-1"].map(|slot| text(&cluster.server(slot)["name"]).to_owned());
    let (fixed, floating) =
        (cluster.fixed_ip("workers-10001"), cluster.floating_ip("workers-10001"));
    let greedy = request(&harness, "a", &own, &[&fixed, &cluster.fixed_ip("control-1")]);
    let published = request(&harness, "b", &old, &[&cluster.fixed_ip("workers-1")]);
    let honest = request(&harness, "c", &own, &[&fixed, &floating]);
    let is_approved = |path: &str| !api.get(path).unwrap()["status"].is_null();
    wait_until("it is approved", || is_approved(&honest));
    assert!(!is_approved(&greedy) && !is_approved(&published));

    let labels =
        |node: &str| api.get(&format!("{NODES}/{node}")).unwrap()["metadata"]["labels"].clone();
    wait_until("it is labelled", || !labels(&own).is_null());
    assert_eq!(labels(&own), harness.published()["content"]["slots"]["workers-1"]["labels"]);
    assert_eq!(labels(&old), Value::Null);
}

#[test]
fn without_the_lease_it_does_nothing() {
    let harness = Harness::autoscaled("", 0, 2);
    let pod = harness.world.path("manifests/cluster-autoscaler.json");
    wait_until("the autoscaler has a pod", || pod.exists());
    harness.api.set(LEASE, json!({"spec": {"holderIdentity": "another"}}));
    wait_until("it steps down", || harness.log().contains("no longer leading"));
    assert!(harness.client.increase(GROUP, 1).is_err() && !pod.exists());
    assert!(harness.slots().is_empty());

    harness.api.state().objects.remove(LEASE);
    wait_until("it leads again", || harness.client.increase(GROUP, 1).is_ok());
    assert_eq!(harness.settled(), ["workers-10001"]);
}

/// Takes some minutes, and prints the figures. Memory is telling only for a release build.
#[test]
#[ignore = "a measurement"]
fn five_hundred_workers_at_rest() {
    let harness = Harness::autoscaled_with("--build-time server=3s", 0, 500, |cluster| {
        cluster.edit(
            "cluster --set spec.subnets[0].cidr=10.20.0.0/22 --set spec.autoRepair.enabled=true",
        );
        cluster.edit("ig workers --set spec.associatePublicIp=false");
    });
    harness.client.increase(GROUP, 500).unwrap();
    assert_eq!(harness.settled().len(), 500);
    harness.join_all();
    let quiet_minute = || {
        harness.requests();
        std::thread::sleep(Duration::from_mins(1));
        harness.requests().len()
    };
    let requests = [(); 3].map(|()| quiet_minute());
    let status = std::fs::read_to_string(format!("/proc/{}/status", harness.nodeup.id().unwrap()));
    let status = status.unwrap();
    let memory = status.lines().filter(|line| line.starts_with("Rss") || line.starts_with("VmHWM"));
    eprintln!("requests a minute: {requests:?}; {}", Vec::from_iter(memory).join(", "));
    assert!(requests[1] + requests[2] <= 12);
}
