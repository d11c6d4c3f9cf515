//! Two clusters of one project with one `clusterName`.

use super::released::remove_stamps;
use super::*;
use crate::leftovers::{csi_volume, service_balancer};

const CONTROLLER: &str = "spec.cloudControllerManager.clusterName";
const DRIVER: &str = "spec.cloudConfig.openstack.blockStorage.clusterName";

/// Moves the stored draft to a store of its own, and builds it from there.
fn build_from_other_store(world: &World, cluster: &Cluster) {
    let manifests = cluster.kopstack("get all -o yaml").succeeds().stdout;
    cluster.delete();
    world.kopstack("create -f - --state swift://other").stdin(&manifests).succeeds();
    cluster.kopstack("update cluster --yes --state swift://other").succeeds();
}

#[test]
fn a_shared_name_is_noticed_across_stores_and_a_delete_spares_the_others_leftovers() {
    let world = World::sandbox("");
    let first = built(&world);
    first.preview().omits("clusterName");
    let second = Cluster::small(&world, "second.k8s.local");
    second.preview().omits("clusterName");
    second.edit(&format!("cluster --set {CONTROLLER}={NAME} --set {DRIVER}={NAME}"));
    second.preview().says(&format!("{CONTROLLER}: cluster {NAME}")).says(DRIVER);
    build_from_other_store(&world, &second);
    first.preview().says("cluster second.k8s.local in this project goes by");

    let balancer =
        |of: &Cluster| service_balancer(&world, NAME, &of.marked("network", "/subnets", "a"));
    let (_own, theirs, volume) = (balancer(&first), balancer(&second), csi_volume(&world, NAME));
    let deleted = first.kopstack("delete cluster --yes --delete-volumes").succeeds();
    deleted.says("cluster second.k8s.local goes by");
    let left = world.api.list("load-balancer", "/lbaas/loadbalancers");
    assert_eq!(Vec::from_iter(left.iter().map(|it| &it["id"])), [&theirs["id"]]);
    world.api.get("volumev3", &format!("/volumes/{}", text(&volume["id"])));
}

#[test]
fn a_name_counts_until_the_update_that_drops_it() {
    let world = World::sandbox("");
    let [first, second] = [NAME, "second.k8s.local"].map(|name| Cluster::small(&world, name));
    for cluster in [&first, &second] {
        cluster.edit(&format!("cluster --set {DRIVER}=shop"));
    }
    first.apply().omits("clusterName");
    first.edit(&format!("cluster --unset {DRIVER}"));
    second.preview().says(r#"goes by "shop" too"#).omits(CONTROLLER);
    first.apply();
    second.preview().omits("clusterName");
}

#[test]
fn a_released_neighbour_is_known_by_its_manifests_or_by_what_it_made() {
    let world = World::sandbox("");
    let [near, far, own] =
        ["near", "far", "own"].map(|name| Cluster::small(&world, &format!("{name}.k8s.local")));
    for cluster in [&near, &far, &own] {
        cluster.edit(&format!("cluster --set {CONTROLLER}=shop"));
    }
    near.kopstack("update cluster --yes").succeeds();
    build_from_other_store(&world, &far);
    remove_stamps(&world);
    own.preview().says("cluster near.k8s.local in this project");
    service_balancer(&world, "shop", &far.marked("network", "/subnets", "a"));
    own.preview().says("cluster far.k8s.local and near.k8s.local in this project");
}
