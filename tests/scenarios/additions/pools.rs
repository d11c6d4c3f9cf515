//! Floating IP pools.

use serde_json::{Value, json};

use super::{in_cloud, lose_server, refused, set_cloud};
use crate::support::{Cluster, World, text};

fn allocate(world: &World) -> String {
    let external = world.api.find("network", "/networks?router:external=true", "external");
    let ip = json!({"floatingip": {"floating_network_id": external["id"], "description": "mine"}});
    text(&world.api.post("network", "/floatingips", ip)["floating_ip_address"]).into()
}

fn find(world: &World, address: &str) -> Option<Value> {
    let mut all = world.api.list("network", "/floatingips").into_iter();
    all.find(|ip| ip["floating_ip_address"] == address)
}

fn bind(world: &World, address: &str, port: &Value) {
    let path = format!("/floatingips/{}", text(&find(world, address).unwrap()["id"]));
    world.api.put("network", &path, json!({"floatingip": {"port_id": port}}));
}

/// The address on a slot's port, whoever's it is; empty if there is none.
fn bound(world: &World, cluster: &Cluster, slot: &str) -> String {
    let port = cluster.marked("network", "/ports", slot);
    let all = world.api.list("network", "/floatingips");
    let ip = all.iter().find(|ip| ip["port_id"] == port["id"]);
    ip.map_or("", |ip| text(&ip["floating_ip_address"])).into()
}

fn set_pool(cluster: &Cluster, fields: &str) {
    set_cloud(cluster, "floatingIPPools", &format!("[{{name: edge, {fields}}}]"));
}

fn resize(cluster: &Cluster, size: u32) {
    cluster.edit(&format!("ig workers --set spec.minSize={size}"));
    cluster.kopstack("update cluster --yes --cloudonly").succeeds();
    cluster.preview().prints("No changes");
}

#[test]
fn a_pool_hands_out_and_retains_addresses() {
    let world = World::new();
    let cluster = Cluster::small(&world, "pool.k8s.local");
    let mine = allocate(&world);
    cluster.edit("cluster --set spec.subnets[0].type=Private");
    set_cloud(&cluster, "tags", "[prod]");
    set_pool(
        &cluster,
        &format!("preAllocatedFloatingIPs: [{mine}], maxIPs: 2, reclaimPolicy: Retain"),
    );
    cluster.edit("ig workers --set spec.floatingIPPool=edge --set spec.minSize=2");
    cluster.apply().prints(&format!("binds your {mine}"));
    assert_eq!(bound(&world, &cluster, "workers-1"), mine);
    assert_eq!(bound(&world, &cluster, "control-1"), "");
    let second = cluster.floating_ip("workers-2");
    cluster.kopstack("get instances").succeeds().prints(&mine).prints(&second);

    cluster.edit("ig workers --set spec.minSize=3");
    refused(&world, &cluster).says("edge has maxIPs 2").says("need 3 addresses");
    resize(&cluster, 1);
    assert_eq!(find(&world, &second).unwrap()["port_id"], Value::Null);
    bind(&world, &mine, &Value::Null);
    resize(&cluster, 2);
    assert_eq!(["workers-1", "workers-2"].map(|it| bound(&world, &cluster, it)), [&*mine, &second]);

    let deleted = cluster.kopstack("delete cluster --yes").succeeds();
    assert!(
        deleted.to_string().contains(&format!("{second} is unbound, and retained")),
        "{deleted}"
    );
    assert_eq!(world.holdings().len(), 2, "{:?}", world.holdings());
    let (mine, second) = (find(&world, &mine).unwrap(), find(&world, &second).unwrap());
    assert_eq!((&mine["description"], &mine["tags"]), (&json!("mine"), &json!([])));
    assert_eq!(second["description"], "kopstack/v1-retained pool.k8s.local edge");
}

#[test]
fn a_cluster_made_anew_gets_its_retained_address_back() {
    let world = World::sandbox("");
    let build = |policy: &str| {
        let cluster = Cluster::small(&world, "again.k8s.local");
        set_pool(&cluster, &format!("reclaimPolicy: {policy}"));
        cluster.edit("ig workers --set spec.floatingIPPool=edge");
        cluster.apply();
        cluster
    };
    let cluster = build("Retain");
    let address = cluster.floating_ip("workers-1");
    cluster.edit("ig workers --unset spec.floatingIPPool");
    cluster.apply().prints("% replace");
    assert_ne!(cluster.floating_ip("workers-1"), address);
    cluster.edit("cluster --unset spec.cloudConfig.openstack.floatingIPPools");
    cluster.preview().says(&format!("openstack floating ip delete {address}"));
    cluster.delete();

    let cluster = build("Delete");
    assert_eq!(cluster.floating_ip("workers-1"), address);
    cluster.delete();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn addresses_stay_with_their_slots() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "stable.k8s.local");
    let (first, second) = (allocate(&world), allocate(&world));
    cluster.edit("ig workers --set spec.minSize=3");
    cluster.apply();
    let own = cluster.floating_ip("workers-3");
    let addresses =
        || [1, 2, 3].map(|number| bound(&world, &cluster, &format!("workers-{number}")));

    set_pool(&cluster, &format!("preAllocatedFloatingIPs: [{first}, {second}]"));
    cluster.edit("ig workers --set spec.floatingIPPool=edge");
    cluster.apply().prints("is no longer reached at").omits("outdated");
    assert_eq!(addresses(), [&*first, &second, &own]);

    set_pool(&cluster, &format!("preAllocatedFloatingIPs: [{second}, {first}]"));
    cluster.preview().prints("No changes");
    bind(&world, &first, &Value::Null);
    lose_server(&world, &cluster, "workers-2");
    let port = cluster.marked("network", "/ports", "workers-2");
    world.api.delete("network", &format!("/ports/{}", text(&port["id"])));
    cluster.apply();
    assert_eq!(addresses(), [&*first, &second, &own]);

    set_pool(&cluster, &format!("preAllocatedFloatingIPs: [{second}]"));
    cluster.apply();
    assert_eq!(find(&world, &first).unwrap()["port_id"], Value::Null);
    assert_eq!(addresses()[1..], [&*second, &own]);

    resize(&cluster, 1);
    assert_eq!(find(&world, &own), None);
    assert_eq!(find(&world, &second).unwrap()["port_id"], Value::Null);
    cluster.delete();
    assert_eq!(world.holdings().len(), 2);
}

#[test]
fn surplus_servers_count_against_the_maximum() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "max.k8s.local");
    set_pool(&cluster, "maxIPs: 2");
    cluster.edit("ig workers --set spec.floatingIPPool=edge --set spec.minSize=2");
    cluster.apply();
    cluster.edit("ig workers --set spec.minSize=1");
    cluster.preview().prints("- drain");
    cluster.edit("ig control --set spec.floatingIPPool=edge");
    refused(&world, &cluster).says("need 2, and other servers still hold 1");
}

#[test]
fn an_address_bound_by_someone_else_is_neither_taken_nor_unbound() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "theirs.k8s.local");
    cluster.edit("cluster --set spec.subnets[0].type=Private");
    cluster.apply();
    let (debugging, busy) = (allocate(&world), allocate(&world));
    let port = cluster.marked("network", "/ports", "control-1");
    bind(&world, &debugging, &port["id"]);
    // Only the control planes are told of it, for the kubelet's certificate.
    cluster.apply().prints(&debugging).prints("settings").omits("floating-ip");

    let other = json!({"port": {"network_id": port["network_id"]}});
    let other = world.api.post("network", "/ports", other);
    bind(&world, &busy, &other["id"]);
    set_pool(&cluster, &format!("preAllocatedFloatingIPs: [{busy}]"));
    cluster.edit("ig workers --set spec.floatingIPPool=edge");
    cluster.apply().says(&format!("{busy} is in use on port"));
    assert_eq!(find(&world, &busy).unwrap()["port_id"], other["id"]);
    assert_eq!(bound(&world, &cluster, "control-1"), debugging);

    let own = cluster.floating_ip("workers-1");
    set_pool(&cluster, &format!("preAllocatedFloatingIPs: [{own}, 192.0.2.1]"));
    refused(&world, &cluster).says("is the cluster's own").says("holds no 192.0.2.1 on external");
    world.api.delete("network", &format!("/ports/{}", text(&other["id"])));
    cluster.delete();
    assert_eq!(in_cloud(&world).len(), 2);
}

#[test]
fn a_lost_reply_neither_leaks_nor_moves_an_address() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "lossy.k8s.local");
    let mine = allocate(&world);
    cluster.edit("cluster --set spec.subnets[0].type=Private");
    set_pool(&cluster, &format!("preAllocatedFloatingIPs: [{mine}], reclaimPolicy: Retain"));
    cluster.edit("ig workers --set spec.floatingIPPool=edge --set spec.minSize=2");
    let update = cluster.kopstack("update cluster --yes").fault("drop:1:POST .*/floatingips$");
    update.fault("drop:1:PUT .*/floatingips/").succeeds();
    cluster.preview().prints("No changes");
    assert_eq!(world.api.list("network", "/floatingips").len(), 2);
    assert_eq!(bound(&world, &cluster, "workers-1"), mine);
}
