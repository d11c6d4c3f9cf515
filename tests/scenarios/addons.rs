//! Channels, and what the cloud and the spec make of the add-ons.

use base64::prelude::*;
use serde_json::Value;

use crate::support::{Cluster, World, text};

/// What control planes read of one bundled add-on.
fn published(world: &World, name: &str) -> Value {
    let object = world.api.find("object-store", "/kops", "published.json");
    let path = format!("/kops/{}", text(&object["name"]));
    let document = world.api.call("GET", "object-store", &path, Value::Null).body;
    let list = document["content"]["addons"]["list"].as_array().unwrap();
    list.iter().find(|addon| addon["name"] == name).unwrap()["content"]["bundled"].clone()
}

fn cloud_conf(world: &World) -> String {
    let secret = &published(world, "cloud-controller")["objects"][0];
    String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"]["cloud.conf"])).unwrap()).unwrap()
}

#[test]
fn versions_move_only_by_an_edit() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "addons.k8s.local");
    let channel = world.write("channel", "format: 1\nversions: {coredns: 1.12.1}");
    cluster.edit(&format!("cluster --set spec.channel=file://{}", channel.display()));
    cluster.apply();
    assert_eq!(published(&world, "coredns")["version"], "1.12.1");

    std::fs::remove_file(&channel).unwrap();
    cluster.preview().prints("No changes need to be applied");
    cluster.edit("cluster --set spec.kubernetesVersion=1.33");
    cluster.kopstack("update cluster").fails().says("could not read the channel file://");

    world.write("channel", "format: 1\nversions: {coredns: 1.12.4}");
    cluster.apply().prints("1.33.4 -> 1.33.13");
    assert_eq!(
        published(&world, "coredns")["version"],
        "1.12.1",
        "they wait for the control plane"
    );
    cluster
        .kopstack("rolling-update cluster --yes --cloudonly --master-interval 0 --role master")
        .succeeds();
    assert_eq!(published(&world, "kube-proxy")["version"], "1.33.13");
    assert_eq!(published(&world, "coredns")["version"], "1.12.4");
}

#[test]
fn services_get_floating_ips_from_the_routers_network() {
    let world = World::new();
    let cluster = Cluster::small(&world, "addons.k8s.local");
    cluster.apply();
    let external = world.api.find("network", "/networks", "external");
    let conf = cloud_conf(&world);
    assert!(conf.contains("[LoadBalancer]\nenabled=\"true\"\n"), "{conf}");
    assert!(conf.contains(&format!("floating-network-id={}\n", external["id"])), "{conf}");
    cluster.delete();
}

#[test]
fn a_cloud_without_octavia_gets_no_service_balancers() {
    let world = World::sandbox("--without load-balancer");
    Cluster::small(&world, "addons.k8s.local").apply();
    assert!(cloud_conf(&world).contains("[LoadBalancer]\nenabled=\"false\"\n"));
}

#[test]
fn behind_ovn_the_cloud_controller_opens_the_node_ports_unless_told_not_to() {
    let world = World::sandbox("");
    let cluster = Cluster::behind_balancer(&world, "addons.k8s.local", "Internal");
    let balancers = "cluster --set spec.cloudConfig.openstack.loadbalancer";
    cluster.edit(&format!("{balancers}.provider=ovn"));
    cluster.apply();
    assert!(cloud_conf(&world).contains("manage-security-groups=\"true\"\n"));
    cluster.edit(&format!("{balancers}.manageSecurityGroups=false"));
    cluster.apply();
    assert!(cloud_conf(&world).contains("manage-security-groups=\"false\"\n"));
}

#[test]
fn what_the_addons_cannot_do_is_refused_when_the_spec_is_stored() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "addons.k8s.local");
    for (edit, cure) in [
        ("--set spec.addons[0].manifest=file:///a.yaml", "swift"),
        ("--set spec.cloudControllerManager.controllers=a:b", "a controller's name"),
        (
            "--unset spec.networking.calico --set spec.networking.cilium.hubble.enabled=true",
            "certManager",
        ),
    ] {
        cluster.kopstack(&format!("edit cluster {edit}")).fails().says(cure);
    }
}
