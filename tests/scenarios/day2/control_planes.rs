use super::{replaced, servers};
use crate::support::{Cluster, Kubernetes, World, serving_members};

/// Three control planes behind a balancer, a worker and a bastion.
pub fn highly_available(world: &World) -> (Cluster<'_>, Kubernetes) {
    let name = "ha.k8s.local";
    world
        .kopstack(&format!(
            "create cluster {name} --zones muc5-a --control-plane-count 3 --image 'Debian 12' \
             --topology private --bastion --api-loadbalancer-type public --os-octavia \
             --os-ext-net external --kubernetes-version 1.33.4 --ssh-public-key {}/tests/fixtures/id.pub --yes",
            env!("CARGO_MANIFEST_DIR")
        ))
        .succeeds();
    let cluster = Cluster::named(world, name);
    let kubernetes = Kubernetes::start(world, &cluster);
    (cluster, kubernetes)
}

#[test]
fn control_planes_leave_the_balancer_first_and_go_one_by_one_after_the_bastion() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = highly_available(&world);
    let (before, volumes) = (servers(&world), world.api.list("volumev3", "/volumes"));
    let roll = || kubernetes.roll(&cluster, "rolling-update cluster --yes --force");
    // Killed between deleting the second control plane and making its successor.
    let killed = roll().fault("kill:3:POST .*/servers$").run();
    assert!(killed.stderr.find("Replacing bastions") < killed.stderr.find("Replacing control"));
    killed.says("Replacing bastions");
    assert_eq!(serving_members(&world.api), 2);
    roll().succeeds();

    let plane = |number| {
        let steps = ["cordon", "evict", "stand down", "delete"];
        steps.map(|verb| format!("{verb} control-plane-muc5-a-{number}-1")).to_vec()
    };
    let worker = ["cordon", "evict", "delete"].map(|verb| format!("{verb} nodes-muc5-a-1"));
    assert_eq!(kubernetes.diary(), [plane(1), plane(2), plane(3), worker.into()].concat());
    let in_balancer = Vec::from_iter(kubernetes.state().cordons.iter().map(|cordon| cordon.2));
    assert_eq!((in_balancer, serving_members(&world.api)), (vec![2, 2, 2, 3], 3));
    assert_eq!(replaced(&world, &before).len(), 5);
    assert_eq!(world.api.list("volumev3", "/volumes"), volumes);
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");
}

#[test]
fn no_control_plane_is_touched_while_etcd_would_lose_its_quorum() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = highly_available(&world);
    let before = servers(&world);
    kubernetes.state().silent.insert("control-plane-muc5-a-3-1");
    let first = &before["control-plane-muc5-a-1-1"];
    let delete = format!("delete instance {first} --yes --validation-timeout 0");
    kubernetes.roll(&cluster, &delete).fails().says("would lose its quorum").says("muc5-a-3-1");
    assert_eq!((kubernetes.diary(), serving_members(&world.api)), (vec![], 3));
    assert_eq!(servers(&world), before);
}

#[test]
fn one_group_holds_several_control_planes() {
    let world = World::thorough();
    let cluster = Cluster::behind_balancer(&world, "one.k8s.local", "Public");
    cluster.apply();
    let members = |names: &str| {
        let list = names.chars().map(|name| format!("{{name: {name}, instanceGroup: control}}"));
        let list = Vec::from_iter(list).join(", ");
        cluster.edit(&format!("cluster --set 'spec.etcdClusters[0].etcdMembers=[{list}]'"));
    };
    members("acb");
    cluster.kopstack("update cluster").fails().says("is named by 3 of the members of main");
    cluster.edit("ig control --set spec.minSize=3");
    cluster.apply().omits("outdated");
    for (slot, name) in [("control-1", "a"), ("control-2", "c"), ("control-3", "b")] {
        let volume = cluster.marked("volumev3", "/volumes/detail", &format!("etcd-main-{name}"));
        assert_eq!(volume["attachments"][0]["server_id"], cluster.server(slot)["id"]);
        let member = &world.bundle(slot)["control_plane"]["etcd"][0];
        assert_eq!((&member["name"], &member["volume_id"]), (&name.into(), &volume["id"]));
        assert_eq!(member["peers"][name], cluster.fixed_ip(slot));
    }

    let kubernetes = Kubernetes::start(&world, &cluster);
    let roll = "rolling-update cluster --yes --force --instance-group control";
    kubernetes.roll(&cluster, roll).succeeds().omits("only control plane");
    let steps =
        |slot| ["cordon", "evict", "stand down", "delete"].map(|it| format!("{it} control-{slot}"));
    assert_eq!(kubernetes.diary(), [1, 2, 3].map(steps).concat());
    assert!(kubernetes.state().cordons.iter().all(|cordon| cordon.2 == 2));

    members("abc");
    cluster.kopstack("update cluster").fails().says("place among its group's members");
    members("a");
    cluster.edit("ig control --set spec.minSize=1");
    cluster.kopstack("update cluster").fails().says("can grow but not shrink");
}
