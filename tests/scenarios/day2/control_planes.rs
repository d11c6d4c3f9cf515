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
