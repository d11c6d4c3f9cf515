//! The OVN provider makes the VIP's port itself, and the API's addresses outlive it all the same.

use serde_json::Value;

use super::NAME;
use crate::support::{Cluster, World, text};

const PROVIDER: &str = "spec.cloudConfig.openstack.loadbalancer.provider";

fn balancer(cluster: &Cluster) -> Value {
    cluster.marked("load-balancer", "/lbaas/loadbalancers", "api")
}

/// The VIP and the floating IP, which must be bound to the balancer's port.
#[track_caller]
fn addresses(cluster: &Cluster) -> (String, String) {
    let (port, ip) = (
        cluster.marked("network", "/ports", "api"),
        cluster.marked("network", "/floatingips", "api"),
    );
    assert_eq!([&balancer(cluster)["vip_port_id"], &ip["port_id"]], [&port["id"]; 2]);
    (cluster.fixed_ip("api"), cluster.floating_ip("api"))
}

fn delete_by_hand(world: &World, cluster: &Cluster) {
    let path = format!("/lbaas/loadbalancers/{}", text(&balancer(cluster)["id"]));
    world.api.delete("load-balancer", &format!("{path}?cascade=true"));
    world.api.wait_gone("load-balancer", &path);
}

#[test]
fn the_providers_port_keeps_its_name_and_a_lost_balancer_returns_at_its_addresses() {
    let world = World::like("ovn");
    let cluster = Cluster::behind_balancer(&world, NAME, "Public");
    cluster.edit("cluster --set spec.cloudConfig.openstack.loadbalancer.method=SOURCE_IP");
    cluster.apply().says("using SOURCE_IP_PORT").says("own host's name servers");
    let before = addresses(&cluster);
    let name = format!("ovn-lb-vip-{}", text(&balancer(&cluster)["id"]));
    assert_eq!(cluster.marked("network", "/ports", "api")["name"], name);

    delete_by_hand(&world, &cluster);
    cluster.apply().omits("outdated").omits("name servers");
    assert_eq!(addresses(&cluster), before);
    cluster.delete();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn a_live_cluster_changes_its_provider_either_way_at_the_same_addresses() {
    let world = World::sandbox("");
    let cluster = Cluster::behind_balancer(&world, NAME, "Public");
    cluster.apply();
    let before = addresses(&cluster);
    for provider in ["ovn", "amphora"] {
        cluster.edit(&format!("cluster --set {PROVIDER}={provider}"));
        cluster.apply().prints("cannot be reached until").omits("outdated");
        assert_eq!(
            (text(&balancer(&cluster)["provider"]), addresses(&cluster)),
            (provider, before.clone())
        );
    }
    // An earlier release left this behind on OVN: servers, a port of its own, and no balancer.
    delete_by_hand(&world, &cluster);
    cluster.edit(&format!("cluster --set {PROVIDER}=ovn"));
    cluster.apply().omits("outdated");
    assert_eq!(addresses(&cluster), before);
}

#[test]
fn a_vip_port_with_a_second_address_is_no_obstacle() {
    let world = World::new();
    let network =
        world.api.post("network", "/networks", serde_json::json!({"network": {"name": "dual"}}));
    let subnet = serde_json::json!({"subnet": {
        "network_id": network["id"], "ip_version": 6, "cidr": "2001:db8:1::/64",
        "ipv6_ra_mode": "slaac", "ipv6_address_mode": "slaac",
    }});
    world.api.post("network", "/subnets", subnet);
    let cluster = Cluster::behind_balancer(&world, NAME, "Internal");
    cluster.edit(&format!("cluster --set spec.networkID={}", text(&network["id"])));
    cluster.apply();
    assert_eq!(
        cluster.marked("network", "/ports", "api")["fixed_ips"].as_array().unwrap().len(),
        2
    );
    assert_eq!(balancer(&cluster)["vip_address"], cluster.fixed_ip("api"));
}
