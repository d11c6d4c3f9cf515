//! Members that are added, taken away and lost.

use super::*;

fn grown(world: &World) -> Cluster<'_> {
    let cluster = built(world);
    let get = |what: &str| cluster.kopstack(&format!("get {what} -o json")).succeeds().json();
    let (mut spec, mut group) = (get("cluster"), get("ig control"));
    let mut groups = String::new();
    for name in ["b", "c"] {
        group["metadata"]["name"] = json!(format!("control-{name}"));
        let members = spec["spec"]["etcdClusters"][0]["etcdMembers"].as_array_mut().unwrap();
        members.push(json!({"name": name, "instanceGroup": group["metadata"]["name"]}));
        groups += &format!("\n---\n{group}");
    }
    cluster.kopstack("replace --force -f -").stdin(&format!("{spec}{groups}")).succeeds();
    cluster
}

#[test]
fn control_planes_grow_but_do_not_shrink() {
    let world = World::sandbox("");
    let cluster = grown(&world);
    let first = cluster.server("control-1")["id"].clone();
    cluster.apply().omits("outdated server  control").omits("is lost");
    assert_eq!(cluster.server("control-1")["id"], first);
    let joiner = member(&world, &cluster, "control-b-1");
    assert_eq!(joiner["may_found"], false);
    assert_eq!(joiner["peers"]["a"], cluster.fixed_ip("control-1"));

    cluster.edit("cluster --set spec.etcdClusters[0].etcdMembers[2].name=d");
    let refused = cluster.kopstack("update cluster --yes").fails();
    refused.says("cannot be taken out of etcd cluster main: c").omits("by hand");
}

#[test]
fn one_lost_volume_is_replaced_with_its_server_and_two_need_a_restore() {
    let world = World::sandbox("");
    let cluster = grown(&world);
    cluster.kopstack("update cluster --yes").succeeds();
    let [lost, kept] = ["control-1", "control-b-1"].map(|slot| cluster.server(slot)["id"].clone());
    lose_volume(&world, &cluster, "a", false);

    // The blank volume gets made, and its server stays.
    cluster.kopstack("update cluster --yes").fault("403:1:DELETE .*/servers/").fails();
    assert_eq!(cluster.server("control-1")["id"], lost);
    cluster.apply().says("etcd-main-a is lost");
    assert_ne!(cluster.server("control-1")["id"], lost);
    assert_eq!(cluster.server("control-b-1")["id"], kept);
    let successor = member(&world, &cluster, "control-1");
    assert_eq!(successor["volume_id"], volume_id(&cluster, "a"));
    assert_eq!(successor["may_found"], false);

    lose_volume(&world, &cluster, "b", true);
    lose_volume(&world, &cluster, "c", true);
    let refused = cluster.kopstack("update cluster --yes").fails();
    refused.says("etcd-main-b, etcd-main-c").says("kopstack restore cluster");
}

#[test]
fn a_control_plane_moves_to_another_subnet_only_in_a_restore() {
    let world = World::sandbox("");
    let cluster = Cluster::behind_balancer(&world, NAME, "Internal");
    cluster.edit(
        "cluster --set spec.subnets[0].cidr=10.20.1.0/24 --set spec.subnets[1].name=b --set spec.subnets[1].type=Private \
         --set spec.subnets[1].zone=muc5-a --set spec.subnets[1].cidr=10.20.250.0/24",
    );
    cluster.edit("ig workers --set spec.subnets[0]=a");
    cluster.kopstack("update cluster --yes").succeeds();
    cluster.edit("ig control --set spec.subnets[0]=b");
    cluster.kopstack("update cluster --yes").fails().says("cannot move to another subnet");
    leave_backup(&world, "20260102-030405", &[]);
    cluster.kopstack("restore cluster --backup latest --yes").succeeds();
    assert!(text(&member(&world, &cluster, "control-1")["peers"]["a"]).starts_with("10.20.250."));
    cluster.preview().prints("No changes");
}
