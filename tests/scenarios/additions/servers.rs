//! Networks, disks, annotations and ids of a group; the MTU; tags.

use serde_json::{Value, json};

use super::{in_cloud, lose_server, refused, security_group, set_cloud, sorted};
use crate::support::{Cluster, World, text, wait_until};

/// Returns the network and its subnet.
fn network(world: &World, name: &str, cidr: &str, port_security: bool) -> (Value, Value) {
    let network = json!({"network": {"name": name, "port_security_enabled": port_security}});
    let network = world.api.post("network", "/networks", network);
    let subnet = subnet(world, &network, cidr);
    (network, subnet)
}

fn subnet(world: &World, network: &Value, cidr: &str) -> Value {
    let subnet = json!({"network_id": network["id"], "cidr": cidr, "ip_version": 4});
    world.api.post("network", "/subnets", json!({"subnet": subnet}))
}

fn ports_on(world: &World, network: &Value) -> Vec<Value> {
    let mut ports =
        world.api.list("network", &format!("/ports?network_id={}", text(&network["id"])));
    ports.retain(|port| !text(&port["device_owner"]).starts_with("network:"));
    ports
}

/// A server's volumes as sorted `SIZE TYPE` lines; the root volume's ends in `boot`.
fn disks(world: &World, cluster: &Cluster, slot: &str) -> Vec<String> {
    let describe = |attached: &Value| {
        let volume = world.api.get("volumev3", &format!("/volumes/{}", text(&attached["id"])));
        let boot = if volume["bootable"] == "true" { " boot" } else { "" };
        format!("{} {}{boot}", volume["size"], text(&volume["volume_type"]))
    };
    let attached = &cluster.server(slot)["os-extended-volumes:volumes_attached"];
    let mut lines: Vec<String> = attached.as_array().unwrap().iter().map(describe).collect();
    lines.sort();
    lines
}

fn annotate(cluster: &Cluster, group: &str, annotations: &[&str]) {
    let set = |it: &&str| format!(" --set metadata.annotations=openstack.kops.io/{it}");
    cluster.edit(&format!("ig {group}{}", annotations.iter().map(set).collect::<String>()));
}

#[test]
fn a_group_gets_its_networks_disks_and_annotations() {
    let world = World::new();
    let cluster = Cluster::small(&world, "more.k8s.local");
    let (storage, _) = network(&world, "storage", "10.9.0.0/24", true);
    let (open, _) = network(&world, "open", "10.8.0.0/24", false);
    let supplied = in_cloud(&world);
    let image = world.api.find("image", "/images", "flatcar");
    let flavor = world.api.find("compute", "/flavors/detail", "m1.large");

    set_cloud(&cluster, "network.mtu", "1400");
    cluster.edit(&format!(
        "ig workers --set spec.image={} --set spec.machineType={} --set spec.rootVolumeSize=3 \
         --set spec.rootVolumeType=rbd_fast --set 'spec.volumes=[{{name: scratch, size: 1}}, {{size: 2, type: rbd_fast}}]' \
         --set 'spec.additionalNetworks=[{{network: storage}}, {{network: {}}}]'",
        text(&image["id"]),
        text(&flavor["id"]),
        text(&open["id"]),
    ));
    cluster.edit("ig control --set 'spec.volumes=[{size: 1}]'");
    let shared = ["serverGroupName=all", "serverGroupAffinity=soft-anti-affinity"];
    annotate(&cluster, "control", &[shared[0], shared[1], "osVolumeBoot=true", "osVolumeSize=4"]);
    annotate(&cluster, "workers", &[shared[0], shared[1], "allowedAddressPair/0=10.20.0.9"]);
    cluster.apply().omits("outdated");

    let (worker, control) = (cluster.server("workers-1"), cluster.server("control-1"));
    assert_eq!(worker["flavor"]["original_name"], "m1.large");
    assert_eq!(
        disks(&world, &cluster, "workers-1"),
        ["1 __DEFAULT__", "2 rbd_fast", "3 rbd_fast boot"]
    );
    assert_eq!(
        disks(&world, &cluster, "control-1"),
        ["1 __DEFAULT__", "20 __DEFAULT__", "4 __DEFAULT__ boot"]
    );
    assert_eq!(cluster.marked("network", "/networks", "main")["mtu"], 1400);
    let [group] = &world.api.list("compute", "/os-server-groups")[..] else {
        panic!("not one group")
    };
    assert_eq!(group["policies"], json!(["soft-anti-affinity"]));
    assert_eq!(sorted(&group["members"]), sorted(&json!([worker["id"], control["id"]])));
    let first = cluster.marked("network", "/ports", "workers-1");
    assert_eq!(first["allowed_address_pairs"][0]["ip_address"], "10.20.0.9/32");
    let (on_storage, on_open) = (&ports_on(&world, &storage)[0], &ports_on(&world, &open)[0]);
    assert_eq!([&on_storage["device_id"], &on_open["device_id"]], [&worker["id"]; 2]);
    assert_eq!(on_storage["security_groups"], first["security_groups"]);
    assert_eq!(on_open["security_groups"], json!([]));

    let interface =
        format!("/servers/{}/os-interface/{}", text(&worker["id"]), text(&on_storage["id"]));
    world.api.delete("compute", &interface);
    wait_until("the port is detached", || ports_on(&world, &storage)[0]["device_id"] == "");
    let main = format!("/networks/{}", text(&first["network_id"]));
    world.api.put("network", &main, json!({"network": {"mtu": 1300}}));
    cluster.apply().prints("additionalPorts").prints("1300 -> 1400").omits("outdated");
    assert_eq!(ports_on(&world, &storage)[0]["device_id"], worker["id"]);

    cluster.delete();
    // Nova deletes the volumes that it made in its own time.
    wait_until("only the supplied networks are left", || {
        let mut left = world.holdings();
        left.retain(|line| !line.starts_with("port ") || supplied.contains(line));
        left == supplied
            && ports_on(&world, &storage).is_empty()
            && ports_on(&world, &open).is_empty()
    });
}

#[test]
fn changes_that_need_a_new_server_are_named() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "later.k8s.local");
    let (storage, _) = network(&world, "storage", "10.9.0.0/24", true);
    let image = world.api.find("image", "/images", "flatcar");
    cluster.apply();
    let inputs = cluster.server("workers-1")["metadata"].to_string();
    for input in ["rootVolume", "volumes", "additionalNetworks", "networkMTU"] {
        assert!(!inputs.contains(input), "{inputs}");
    }

    set_cloud(&cluster, "network.mtu", "1400");
    cluster.edit(
        "ig workers --set spec.rootVolumeSize=30 --set spec.rootVolumeType=rbd_fast \
         --set 'spec.volumes=[{size: 5}]' --set 'spec.additionalNetworks=[{network: storage}]'",
    );
    let applied = cluster.apply();
    for shown in ["rootVolume ", "rootVolumeType", "volumes", "additionalNetworks", "networkMTU"] {
        applied.prints(shown);
    }
    applied.prints("10.9.0.0/24").prints("2 outdated");
    let port = ports_on(&world, &storage).remove(0);
    assert_eq!(port["device_id"], "");
    lose_server(&world, &cluster, "workers-1");
    cluster.apply().prints("1 outdated");
    assert_eq!(disks(&world, &cluster, "workers-1"), ["30 rbd_fast boot", "5 __DEFAULT__"]);

    cluster.edit("ig workers --set spec.minSize=2 --set spec.volumes[0].type=rbd_fsat");
    refused(&world, &cluster).says("rbd_fsat").says("rbd_fast");
    cluster.edit("ig workers --set spec.minSize=1 --unset spec.volumes[0].type");

    let clients = security_group(&world, "clients");
    cluster.edit("ig workers --set spec.additionalNetworks[0].securityGroups=clients");
    annotate(&cluster, "workers", &["allowedAddressPair/vip=10.20.7.0/24,fa:16:3e:00:00:01"]);
    cluster.apply().prints("+ 10.20.7.0/24,fa:16:3e:00:00:01").prints("1 outdated");
    assert_eq!(ports_on(&world, &storage)[0]["security_groups"], json!([clients["id"]]));

    let second = subnet(&world, &storage, "10.9.1.0/24");
    refused(&world, &cluster).says("more than one IPv4 subnet").says(text(&second["id"]));
    cluster.edit("ig workers --set spec.additionalNetworks[0].network=later.k8s.local");
    refused(&world, &cluster).says("on network later.k8s.local already");

    cluster.edit(&format!(
        "ig workers --unset spec.additionalNetworks --unset spec.volumes --unset spec.rootVolumeSize \
         --unset spec.rootVolumeType --set spec.image={}",
        text(&image["id"])
    ));
    cluster.apply().prints("a server still depends on it");
    assert_eq!(ports_on(&world, &storage)[0]["id"], port["id"]);
    lose_server(&world, &cluster, "workers-1");
    cluster.apply();
    assert_eq!(ports_on(&world, &storage).len(), 0);
    assert_eq!(cluster.server("workers-1")["image"]["id"], image["id"]);
    assert_eq!(world.api.list("volumev3", "/volumes/detail").len(), 1);
}

#[test]
fn deleting_a_group_takes_its_further_ports_along() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "part.k8s.local");
    let (storage, _) = network(&world, "storage", "10.9.0.0/24", true);
    for group in ["control", "workers"] {
        cluster.edit(&format!("ig {group} --set 'spec.additionalNetworks=[{{network: storage}}]'"));
    }
    cluster.apply();
    cluster.kopstack("delete ig workers --yes --cloudonly").succeeds();
    let [port] = &ports_on(&world, &storage)[..] else { panic!("not one port") };
    assert_eq!(port["device_id"], cluster.server("control-1")["id"]);
}

/// Run on a cluster behind a Public balancer, that was built with the tags `prod` and `v1.2 ü`.
pub(super) fn tags_follow_the_spec(world: &World, cluster: &Cluster) {
    let places = [
        ("network", "/networks", "main"),
        ("network", "/routers", "main"),
        ("network", "/security-groups", "nodes"),
        ("network", "/ports", "api"),
        ("network", "/floatingips", "api"),
        ("compute", "/servers/detail", "control-1"),
        ("load-balancer", "/lbaas/loadbalancers", "api"),
    ];
    let tags =
        |(service, path, name)| sorted(&cluster.marked(service, path, name)["tags"]).join(",");
    assert_eq!(places.map(tags), ["prod,v1.2 ü"; 7]);
    let subnets = world.api.list("network", "/subnets?tags=prod");
    assert_eq!(subnets.len(), 1);

    let router = cluster.marked("network", "/routers", "main");
    let path = format!("/routers/{}/tags", text(&router["id"]));
    world.api.put("network", &path, json!({"tags": ["theirs", "v1.2 ü"]}));
    cluster.preview().prints("changed outside kopstack").prints("+ prod").omits("theirs");
    set_cloud(cluster, "tags", "[team=a, prod]");
    cluster.apply().omits("outdated");
    let mut expected = ["prod,team=a"; 7];
    expected[1] = "prod,team=a,theirs";
    assert_eq!(places.map(tags), expected);

    // Once it has left the spec, a tag is anyone's.
    world.api.put("network", &path, json!({"tags": ["prod", "team=a", "v1.2 ü"]}));
    cluster.preview().prints("No changes");
}
