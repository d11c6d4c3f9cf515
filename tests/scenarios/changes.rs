//! Edits of the spec: what is changed, what waits, and what is refused.

use serde_json::json;

use crate::support::{Cluster, World, text};

fn count(world: &World, kind: &str) -> usize {
    world.holdings().iter().filter(|line| line.starts_with(&format!("{kind} "))).count()
}

#[test]
fn the_cloud_follows_the_spec() {
    let world = World::new();
    let cluster = Cluster::small(&world, "changes.k8s.local");
    cluster.edit("cluster --set spec.subnets[0].cidr=10.20.128.0/17");
    cluster.edit("cluster --set spec.sshAccess=198.51.100.7/32 --set spec.cloudLabels=team=core");
    cluster.apply();

    groups_grow_and_shrink(&world, &cluster);
    what_left_the_spec_is_removed(&world, &cluster);
    servers_are_only_marked_outdated(&cluster);
    cluster.delete();
    assert_eq!(world.holdings(), [""; 0]);
}

fn groups_grow_and_shrink(world: &World, cluster: &Cluster) {
    cluster.edit("ig workers --set spec.minSize=3");
    cluster.preview().prints("workers-{2,3}").prints("new in the spec").omits("outdated");
    cluster.apply();
    assert_eq!(count(world, "server"), 4);

    cluster.edit("ig workers --set spec.minSize=1");
    cluster.kopstack("update cluster --yes").fails().prints("- drain").says("--cloudonly");
    assert_eq!(["server", "floating-ip"].map(|kind| count(world, kind)), [4, 4]);
    let kept = cluster.server("workers-1")["id"].clone();
    cluster.kopstack("update cluster --yes --cloudonly").succeeds().prints("without a drain");
    assert_eq!(["server", "floating-ip"].map(|kind| count(world, kind)), [2, 2]);
    assert_eq!(cluster.server("workers-1")["id"], kept);
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");
}

fn what_left_the_spec_is_removed(world: &World, cluster: &Cluster) {
    let before =
        ["subnet", "port", "security-group", "server-group"].map(|kind| count(world, kind));
    cluster.edit(
        "cluster --set spec.subnets[1].name=edge --set spec.subnets[1].zone=muc5-b \
         --set spec.subnets[1].type=Utility --set spec.subnets[1].cidr=10.20.0.0/24",
    );
    cluster.kopstack("create ig jump --role bastion --subnet edge --edit=false").succeeds();
    cluster.apply();
    assert_eq!(cluster.server("jump-1")["OS-EXT-AZ:availability_zone"], "muc5-b");
    assert!(cluster.ingress("nodes").contains(&"tcp 22 bastion".into()));

    cluster.kopstack("delete ig jump --yes").succeeds();
    cluster.edit("cluster --unset spec.subnets[1] --unset spec.cloudLabels");
    cluster.edit("ig workers --set spec.associatePublicIp=false");
    cluster.preview().prints("no longer in the spec").prints("goes back to the cloud");
    cluster.apply();
    let after = ["subnet", "port", "security-group", "server-group"].map(|kind| count(world, kind));
    assert_eq!((after, count(world, "floating-ip")), (before, 1));
    assert!(cluster.ingress("nodes").contains(&"tcp 22 198.51.100.7/32".into()));
    assert_eq!(cluster.server("workers-1")["metadata"].get("team"), None);
}

fn servers_are_only_marked_outdated(cluster: &Cluster) {
    let before = cluster.server("workers-1");
    cluster.edit("ig workers --set spec.machineType=m1.large --set spec.image=flatcar");
    let applied = cluster.apply();
    applied.prints("! outdated").prints("m1.small -> m1.large").prints("Debian 12 -> flatcar");
    applied.prints("1 outdated");
    assert_eq!(cluster.server("workers-1")["id"], before["id"]);
    let instances = cluster.kopstack("get instances -o json").succeeds().json();
    for instance in instances.as_array().unwrap() {
        let status = if instance["id"] == before["id"] { "NeedsUpdate" } else { "UpToDate" };
        assert_eq!(instance["status"], status);
    }
}

#[test]
fn harmful_changes_are_refused_before_any_write() {
    let world = World::sandbox("");
    let cluster = Cluster::behind_balancer(&world, "live.k8s.local", "Public");
    let events = "--set spec.etcdClusters[1].name=events --set spec.etcdClusters[1].etcdMembers[0].name=a \
                  --set spec.etcdClusters[1].etcdMembers[0].instanceGroup=control";
    cluster.edit(&format!("cluster {events}"));
    cluster.apply();
    let good = cluster.kopstack("get cluster -o yaml").succeeds().stdout;
    let cloud =
        || world.holdings().into_iter().filter(|it| !it.starts_with("object")).collect::<Vec<_>>();
    let before = cloud();

    for (edit, refusal) in [
        (
            "--set spec.etcdClusters[0].etcdMembers[0].volumeSize=10",
            "volumeSize of volume etcd-main-a",
        ),
        ("--unset spec.etcdClusters[1]", "will not delete volume etcd-events-a"),
        ("--set spec.subnets[0].cidr=10.20.1.0/24", "cannot replace subnet a to change its cidr"),
        ("--set spec.api.loadBalancer.type=Internal", "would move the API address"),
        ("--unset spec.api --unset spec.cloudConfig.openstack.loadbalancer", "would be cut off"),
    ] {
        cluster.edit(&format!("cluster {edit}"));
        cluster.kopstack("update cluster --yes").fails().says(refusal).says("hint:");
        cluster.kopstack("replace -f -").stdin(&good).succeeds();
    }
    assert_eq!(cloud(), before);
    cluster.preview().prints("No changes");
}

#[test]
fn lost_etcd_volumes_are_not_replaced_by_blank_ones() {
    let world = World::thorough();
    let cluster = Cluster::small(&world, "lost.k8s.local");
    cluster.apply();
    let volume = cluster.marked("volumev3", "/volumes/detail", "etcd-main-a");
    let server = format!("/servers/{}", text(&cluster.server("control-1")["id"]));
    let volume = format!("/volumes/{}", text(&volume["id"]));

    world.api.delete(
        "compute",
        &format!("{server}{}", volume.replace("volumes", "os-volume_attachments")),
    );
    world.api.wait_for("volumev3", &volume, "available");
    cluster.apply().prints("+ etcd-main-a");
    assert_eq!(world.api.get("volumev3", &volume)["status"], "in-use");

    world.api.delete("compute", &server);
    world.api.wait_for("volumev3", &volume, "available");
    world.api.delete("volumev3", &volume);
    world.api.wait_gone("volumev3", &volume);
    cluster.kopstack("update cluster --yes").fails().says("restore cluster");
}

#[test]
fn a_network_without_servers_can_be_renumbered() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "early.k8s.local");
    cluster.kopstack("update cluster --yes --phase network").succeeds();
    assert_eq!(["subnet", "security-group"].map(|kind| count(&world, kind)), [1, 0]);

    cluster.edit("cluster --set spec.subnets[0].cidr=10.20.5.0/24");
    let applied =
        cluster.kopstack("update cluster --yes --instance-group-roles control-plane").succeeds();
    applied.prints("% replace");
    assert_eq!(count(&world, "server"), 1);
    cluster.apply();
    assert!(cluster.fixed_ip("workers-1").starts_with("10.20.5."));
}

#[test]
fn a_server_that_finds_no_host_is_reported_and_replaced() {
    let world = World::thorough();
    let cluster = Cluster::small(&world, "full.k8s.local");
    // A zone has four hosts, and the default policy wants one for each server.
    cluster.edit("ig workers --set spec.minSize=5 --set spec.maxSize=5");
    let failed = cluster.kopstack("update cluster --yes").fails();
    failed.says("1 failed").says("kopstack edit ig workers");
    // The second is what Nova says when the servers raced each other to the hosts.
    let faults = ["Nova said: No valid host", "Nova said: Exceeded maximum number of retries"];
    assert!(faults.iter().any(|fault| failed.stderr.contains(fault)), "{failed}");

    let policy = "openstack.kops.io/serverGroupAffinity=soft-anti-affinity";
    cluster.edit(&format!("ig workers --set metadata.annotations={policy}"));
    cluster.apply().prints("% replace").prints("4 outdated");
    let servers = world.api.list("compute", "/servers/detail");
    assert_eq!(servers.iter().map(|it| &it["status"]).collect::<Vec<_>>(), [&json!("ACTIVE"); 6]);
}
