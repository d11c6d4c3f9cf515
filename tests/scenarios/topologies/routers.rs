//! Routers of every kind, and networks that are the user's.

use serde_json::{Value, json};

use super::{BALANCER, OPENSTACK, assert_reached_at, assert_refused, external_network};
use crate::support::{Cluster, World, text};

/// On the lab only the admin may choose a router's kind; a sandbox has one kind for all.
fn router(world: &World, kind: &str, gateway: bool) -> String {
    let mut router = json!({"name": kind});
    if gateway {
        router["external_gateway_info"] = json!({"network_id": external_network(world)});
    }
    let router = if world.is_real() {
        router["project_id"] = json!(world.api.project_id());
        router[kind] = json!(true);
        World::lab_admin().post("network", "/routers", json!({"router": router}))
    } else {
        world.api.post("network", "/routers", json!({"router": router}))
    };
    format!("/routers/{}", text(&router["id"]))
}

/// The network `theirs`, with the subnet `theirs`, whose id is returned.
fn network(world: &World) -> Value {
    let network = world.api.post("network", "/networks", json!({"network": {"name": "theirs"}}));
    let subnet = json!({
        "name": "theirs", "network_id": network["id"], "ip_version": 4, "cidr": "10.20.0.0/24",
    });
    world.api.post("network", "/subnets", json!({"subnet": subnet}))["id"].clone()
}

fn attach(world: &World, router: &str, subnet: &Value) {
    let path = format!("{router}/add_router_interface");
    world.api.put("network", &path, json!({"subnet_id": subnet}));
}

fn has_port(world: &World, owner: &str) -> bool {
    world.api.list("network", "/ports").iter().any(|port| port["device_owner"] == owner)
}

#[test]
fn floating_ips_work_behind_a_supplied_distributed_router() {
    let world = match World::is_lab() {
        true => World::new(),
        false => World::sandbox("--router-type distributed"),
    };
    let path = router(&world, "distributed", true);
    let theirs = || {
        let router = world.api.get("network", &path);
        (
            world.holdings(),
            ["name", "description", "external_gateway_info"].map(|it| router[it].clone()),
        )
    };
    let before = theirs();
    let cluster = Cluster::behind_balancer(&world, "dvr.k8s.local", "Public");
    cluster.edit(&format!(
        "cluster --unset {OPENSTACK}.router --set {OPENSTACK}.router.id=distributed"
    ));
    cluster.apply().prints("on your router distributed");
    assert!(has_port(&world, "network:router_interface_distributed"));
    assert_reached_at(&world, &cluster, &cluster.floating_ip("api"), &cluster.fixed_ip("api"));

    cluster.edit("cluster --set spec.subnets[0].type=Public");
    cluster.apply();
    let ip = cluster.marked("network", "/floatingips", "workers-1");
    assert!(path.ends_with(text(&ip["router_id"])));
    cluster.delete();
    assert_eq!(theirs(), before);
}

#[test]
fn a_supplied_ha_router_gets_an_interface_and_loses_it_again() {
    let world = if World::is_lab() { World::new() } else { World::sandbox("--router-type ha") };
    router(&world, "ha", true);
    let before = world.holdings();
    let cluster = Cluster::small(&world, "ha.k8s.local");
    cluster.edit(&format!("cluster --set {OPENSTACK}.router.id=ha"));
    cluster.kopstack("update cluster --yes --phase network").succeeds();
    assert!(has_port(&world, "network:ha_router_replicated_interface"));
    cluster.kopstack("update cluster --phase network").succeeds().prints("No changes");
    cluster.delete();
    assert_eq!(world.holdings(), before);
}

#[test]
fn the_clusters_own_router_may_be_of_any_kind() {
    for kind in ["distributed", "ha"] {
        let world = World::sandbox(&format!("--router-type {kind}"));
        let cluster = Cluster::small(&world, "own.k8s.local");
        cluster.apply();
        assert_reached_at(
            &world,
            &cluster,
            &cluster.floating_ip("control-1"),
            &cluster.fixed_ip("control-1"),
        );
        cluster.edit("ig workers --set spec.minSize=2");
        cluster.apply().prints("floating-ip");
        cluster.delete();
        assert_eq!(world.holdings(), [""; 0]);
    }
}

#[test]
fn a_supplied_network_subnet_and_router_are_used_by_name_and_never_written_to() {
    let world = World::sandbox("--router-type distributed");
    let (subnet, path) = (network(&world), router(&world, "edge", false));
    let cluster = Cluster::behind_balancer(&world, "guest.k8s.local", "Public");
    cluster.edit(&format!(
        "cluster --set spec.networkID=theirs --set spec.subnets[0].id=theirs \
         --set spec.subnets[0].cidr=10.20.0.0/24 --set {OPENSTACK}.router.dnsServers=192.0.2.53"
    ));
    let unreachable = "no floating IP from external can reach subnet a";
    cluster.kopstack("update cluster --yes").fails().says(unreachable);
    let name_it = format!("--set {OPENSTACK}.router.id=edge");
    assert_refused(&world, &cluster, &name_it, "openstack router add subnet");
    attach(&world, &path, &subnet);
    assert_refused(&world, &cluster, &name_it, unreachable);
    let gateway = json!({"external_gateway_info": {"network_id": external_network(&world)}});
    world.api.put("network", &path, json!({"router": gateway}));
    assert_refused(
        &world,
        &cluster,
        &format!("--set {BALANCER}.fixedIP=10.20.0.1"),
        "has that address",
    );

    cluster.edit(&format!("cluster {name_it}"));
    let applied = cluster.kopstack("update cluster --yes").metered().succeeds();
    let vip = cluster.fixed_ip("api");
    assert_reached_at(&world, &cluster, &cluster.floating_ip("api"), &vip);
    let port = cluster.marked("network", "/ports", "api");
    world.api.delete("network", &format!("/ports/{}", text(&port["id"])));
    cluster.apply();
    assert_eq!(cluster.fixed_ip("api"), vip);

    let deleted = cluster.kopstack("delete cluster --yes").metered().succeeds();
    for call in applied.requests().iter().chain(deleted.requests()) {
        let theirs = ["/networks", "/subnets", "/routers"].iter().any(|it| call.path.contains(it));
        assert!(call.method == "GET" || !theirs, "{} {}", call.method, call.path);
    }
    let left = world.holdings();
    let left: Vec<&str> = left.iter().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(left, ["network", "port", "router", "subnet"]);
}

#[test]
fn a_supplied_router_must_exist_and_have_room() {
    let world = World::sandbox("");
    attach(&world, &router(&world, "edge", true), &network(&world));
    let cluster = Cluster::small(&world, "clash.k8s.local");
    let name = format!("--set {OPENSTACK}.router.id");
    assert_refused(&world, &cluster, &format!("{name}=egde"), "the nearest names are: edge");
    assert_refused(&world, &cluster, &format!("{name}=edge"), "it overlaps 10.20.0.0/24");
}

#[test]
fn a_router_attached_by_hand_stays_until_the_subnet_goes() {
    let world = World::sandbox("");
    let path = router(&world, "edge", true);
    let before = world.holdings();
    let cluster = Cluster::small(&world, "manual.k8s.local");
    cluster.edit(&format!("cluster --unset {OPENSTACK}.router"));
    cluster.apply().says("nothing routes");
    attach(&world, &path, &cluster.marked("network", "/subnets", "a")["id"]);
    cluster.preview().prints("No changes").omits("nothing routes");
    cluster.delete();
    assert_eq!(world.holdings(), before);
}
