//! A delete also removes what the cluster's cloud controller made, and nothing that only looks so.

use serde_json::{Value, json};

use crate::support::{Cluster, World, text};

const OCTAVIA: &str = "load-balancer";

/// A balancer as the cloud controller of `cluster` makes it for the Service shop/web.
pub fn service_balancer(world: &World, cluster: &str, subnet: &Value) -> Value {
    let fields = json!({
        "name": format!("kube_service_{cluster}_shop_web"),
        "description": format!("Kubernetes external service shop/web from cluster {cluster}"),
        "vip_subnet_id": subnet["id"],
    });
    let made = world.api.post(OCTAVIA, "/lbaas/loadbalancers", json!({"loadbalancer": fields}));
    world.api.wait_for(OCTAVIA, &format!("/lbaas/loadbalancers/{}", text(&made["id"])), "ACTIVE")
}

fn service_group(world: &World, cluster: &str) -> Value {
    let description =
        format!("Security Group for shop/web Service LoadBalancer in cluster {cluster}");
    let fields = json!({"name": "lb-sg-1234-shop-web", "description": description});
    world.api.post("network", "/security-groups", json!({"security_group": fields}))
}

fn floating_ip(world: &World, balancer: &Value, description: &str) -> Value {
    let external = world.api.find("network", "/networks", "external");
    let fields = json!({"floating_network_id": external["id"], "port_id": balancer["vip_port_id"],
        "description": description});
    world.api.post("network", "/floatingips", json!({"floatingip": fields}))
}

pub fn csi_volume(world: &World, cluster: &str) -> Value {
    let metadata = json!({"cinder.csi.openstack.org/cluster": cluster,
        "csi.storage.k8s.io/pvc/namespace": "shop", "csi.storage.k8s.io/pvc/name": "data"});
    let fields = json!({"name": "pvc-1234", "size": 1, "metadata": metadata});
    let made = world.api.post("volumev3", "/volumes", json!({"volume": fields}));
    world.api.wait_for("volumev3", &format!("/volumes/{}", text(&made["id"])), "available")
}

fn ids_left(world: &World) -> Vec<String> {
    let mut ids: Vec<String> =
        world.holdings().iter().map(|line| line.rsplit(' ').next().unwrap().into()).collect();
    ids.sort();
    ids
}

fn ids(items: &[&Value]) -> Vec<String> {
    let mut ids: Vec<String> = items.iter().map(|item| text(&item["id"]).into()).collect();
    ids.sort();
    ids
}

#[test]
fn what_the_cloud_controller_made_goes_and_users_data_stays() {
    let world = World::new();
    let api = &world.api;
    let cluster = Cluster::small(&world, "shop.k8s.local");
    cluster.apply();

    let balancer =
        service_balancer(&world, &cluster.name, &cluster.marked("network", "/subnets", "a"));
    let made = "Floating IP for Kubernetes external service shop/web from cluster shop.k8s.local";
    floating_ip(&world, &balancer, made);
    let port = cluster.marked("network", "/ports", "workers-1");
    let groups = json!([port["security_groups"][0], service_group(&world, &cluster.name)["id"]]);
    api.put(
        "network",
        &format!("/ports/{}", text(&port["id"])),
        json!({"port": {"security_groups": groups}}),
    );
    let router = format!("/routers/{}", text(&cluster.marked("network", "/routers", "main")["id"]));
    let route = json!({"destination": "100.96.1.0/24", "nexthop": cluster.fixed_ip("workers-1")});
    api.put("network", &router, json!({"router": {"routes": [route]}}));
    let data = csi_volume(&world, &cluster.name);
    let others = [service_group(&world, "my.shop.k8s.local"), csi_volume(&world, "shop.k8s")];
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");

    let preview = cluster.kopstack("delete cluster").succeeds();
    preview
        .prints("service-balancer")
        .prints("service-floating-ip")
        .prints("service-security-group");
    preview.says("shop/data").says("--delete-volumes").omits("is not the cluster's");
    cluster.delete();
    assert_eq!(ids_left(&world), ids(&[&data, &others[0], &others[1]]));
}

#[test]
fn volumes_go_when_asked_and_a_users_floating_ip_stays() {
    let world = World::thorough();
    let cluster = Cluster::small(&world, "shop.k8s.local");
    cluster.apply();
    let balancer =
        service_balancer(&world, &cluster.name, &cluster.marked("network", "/subnets", "a"));
    let theirs = floating_ip(&world, &balancer, "the shop's address");
    let metadata = json!({"cinder.csi.openstack.org/cluster": cluster.name,
        "csi.storage.k8s.io/volumesnapshot/namespace": "shop",
        "csi.storage.k8s.io/volumesnapshot/name": "monday"});
    let fields =
        json!({"volume_id": csi_volume(&world, &cluster.name)["id"], "metadata": metadata});
    let snapshot = world.api.post("volumev3", "/snapshots", json!({"snapshot": fields}));
    world.api.wait_for("volumev3", &format!("/snapshots/{}", text(&snapshot["id"])), "available");
    cluster.kopstack("delete cluster").succeeds().says("shop/monday").says("--delete-volumes");
    cluster
        .kopstack("delete cluster --yes --delete-volumes")
        .succeeds()
        .prints("persistent-volume")
        .prints("volume-snapshot");
    assert_eq!(ids_left(&world), ids(&[&theirs]));
}

#[test]
fn a_name_that_another_cluster_may_use_proves_nothing() {
    let world = World::sandbox("");
    let original = Cluster::small(&world, "original.k8s.local");
    original.apply();
    service_balancer(&world, &original.name, &original.marked("network", "/subnets", "a"));
    service_group(&world, &original.name);
    csi_volume(&world, &original.name);
    // Made by another tool's cluster, whose name the draft below happens to have.
    csi_volume(&world, "draft.k8s.local");
    let before = world.holdings();

    let copy = Cluster::small(&world, "copy.k8s.local");
    copy.edit(
        "cluster --set spec.cloudControllerManager.clusterName=original.k8s.local \
         --set spec.cloudConfig.openstack.blockStorage.clusterName=original.k8s.local",
    );
    copy.apply();
    service_balancer(&world, &original.name, &copy.marked("network", "/subnets", "a"));
    for cluster in [copy, Cluster::small(&world, "draft.k8s.local")] {
        cluster.kopstack("delete cluster --yes --delete-volumes").succeeds();
    }
    assert_eq!(world.holdings(), before);
}

#[test]
fn another_clusters_balancer_is_named_and_the_rest_still_goes() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "host.k8s.local");
    cluster.apply();
    service_balancer(&world, "guest", &cluster.marked("network", "/subnets", "a"));
    let named = r#"load balancer "kube_service_guest_shop_web""#;
    cluster.kopstack("delete cluster").succeeds().says(named);
    cluster.kopstack("delete cluster --yes").fails().says(named).says("keeps subnet a");
    assert!(world.api.list("compute", "/servers/detail").is_empty());
    assert!(world.api.list("volumev3", "/volumes").is_empty());
}
