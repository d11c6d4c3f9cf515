//! What the cloud would refuse is reported at once, before the first write.

use serde_json::json;

use crate::support::{Cluster, Outcome, World, text};

#[track_caller]
fn refused(cluster: &Cluster) -> Outcome {
    let preview = cluster.kopstack("update cluster").fails();
    let apply = cluster.kopstack("update cluster --yes").metered().fails();
    let writes = apply.requests().iter().filter(|call| !matches!(&*call.method, "GET" | "HEAD"));
    let is_lock = |path: &str| path.ends_with("/lock.json") || path.contains("/auth/tokens");
    assert!(writes.into_iter().all(|call| is_lock(&call.path)), "{apply}");
    assert_eq!(preview.stderr, apply.stderr);
    apply
}

#[test]
fn every_wrong_name_and_range_is_reported_in_one_pass() {
    let world = World::new();
    let cluster = Cluster::behind_balancer(&world, "typos.example.test", "Internal");
    cluster.edit(
        "cluster --set spec.cloudConfig.openstack.router.externalNetwork=extern \
         --set spec.cloudConfig.openstack.loadbalancer.provider=amfora \
         --set spec.etcdClusters[0].etcdMembers[0].volumeType=rbd_fats \
         --set spec.subnets[0].cidr=10.20.0.0/29 --set spec.podCIDR=100.96.0.0/23 \
         --set spec.topology.dns.type=Public",
    );
    cluster.edit(
        "ig workers --set spec.machineType=m1.smal --set spec.image=debian-12 --set spec.zones=muc5-c \
         --set spec.minSize=3 --set spec.additionalSecurityGroups=nowhere",
    );
    let refusal = refused(&cluster);
    for expected in [
        "no external network \"extern\"\n  hint: the nearest names are: external",
        "no flavor \"m1.smal\"\n  hint: the nearest names are: m1.small",
        "no active image \"debian-12\"\n  hint: the nearest names are: Debian 12",
        "no available compute zone \"muc5-c\"\n  hint: the nearest names are: muc5-a",
        "no volume type \"rbd_fats\"\n  hint: the nearest names are: rbd_fast",
        "no load balancer provider \"amfora\"\n  hint: the nearest names are: amphora",
        "no security group \"nowhere\"",
        "no DNS zone for api.typos.example.test",
        "subnet a (10.20.0.0/29) is too small\n  addresses: 5 needed, 4 left",
        "podCIDR (100.96.0.0/23) is too small",
    ] {
        refusal.says(expected);
    }
}

#[test]
fn a_supplied_network_is_checked_for_overlap_room_and_twins() {
    let world = World::new();
    let api = &world.api;
    let network = api.post("network", "/networks", json!({"network": {"name": "theirs"}}));
    let pool = json!([{"start": "10.20.0.10", "end": "10.20.0.11"}]);
    let subnet = json!({"network_id": network["id"], "ip_version": 4, "name": "old",
        "cidr": "10.20.0.0/24", "allocation_pools": pool});
    let subnet = api.post("network", "/subnets", json!({"subnet": subnet}));
    api.post("network", "/ports", json!({"port": {"network_id": network["id"]}}));
    let twin =
        || api.post("network", "/security-groups", json!({"security_group": {"name": "twin"}}));
    let twins = [twin(), twin()];

    let cluster = Cluster::small(&world, "guest.k8s.local");
    cluster.edit(&format!("cluster --set spec.networkID={}", text(&network["id"])));
    cluster.edit("ig workers --set spec.additionalSecurityGroups=twin");
    let refusal = refused(&cluster);
    refusal.says("overlaps subnet old (10.20.0.0/24) of network theirs");
    refusal.says(text(&twins[0]["id"])).says(text(&twins[1]["id"]));

    let id = text(&subnet["id"]);
    cluster.edit(&format!(
        "cluster --set spec.subnets[0].id={id} --set spec.subnets[0].cidr=10.20.0.0/24"
    ));
    refused(&cluster).says("addresses: 2 needed, 1 left");
}

#[test]
fn a_cluster_beyond_the_projects_quotas_is_refused() {
    let world =
        if World::is_lab() { World::new() } else { World::sandbox("--quota instances=5000") };
    let cluster = Cluster::behind_balancer(&world, "huge.k8s.local", "Public");
    cluster.edit("cluster --set spec.etcdClusters[0].etcdMembers[0].volumeSize=1000001");
    cluster.edit("cluster --set spec.subnets[0].type=Public");
    cluster.edit("ig workers --set spec.minSize=5000 --set spec.maxSize=5000");
    let refusal = refused(&cluster);
    refusal.says("instances: 5001 needed, 5000 left of 5000");
    refusal.says("floatingip: 5002 needed, 250 left of 250");
    refusal.says("gigabytes: 1000001 needed, 1000000 left of 1000000");
}

#[test]
fn each_quota_is_named_with_what_is_needed_and_what_is_left() {
    let needs = [
        ("instances", 2),
        ("cores", 3),
        ("ram", 6144),
        ("key_pairs", 1),
        ("server_groups", 2),
        ("network", 1),
        ("subnet", 1),
        ("router", 1),
        ("port", 4),
        ("floatingip", 1),
        ("security_group", 2),
        ("volumes", 1),
        ("gigabytes", 20),
        ("load_balancer", 1),
    ];
    let quotas: Vec<String> = needs.iter().map(|(name, _)| format!("{name}=0")).collect();
    let world = World::sandbox(&format!(
        "--quota {},security_group_rule=0,zone_recordsets=3",
        quotas.join(",")
    ));
    let cluster =
        Cluster::behind_balancer(&world, &format!("q.{}", Cluster::zone(&world)), "Public");
    cluster.edit("cluster --set spec.topology.dns.type=Public");
    let refusal = refused(&cluster);
    for (name, needed) in needs {
        refusal.says(&format!("  {name}: {needed} needed, 0 left of 0"));
    }
    refusal
        .says("security_group_rule: ")
        .says("zone_recordsets in zone sandbox.test.: 2 needed, 1 left of 3");
}

#[test]
fn a_cluster_that_just_fits_is_built_and_only_its_growth_counts_later() {
    let world =
        World::sandbox("--quota instances=3,cores=4,server_group_members=2,floatingip=3,volumes=1");
    let cluster = Cluster::small(&world, "snug.k8s.local");
    cluster.edit("ig workers --set spec.minSize=2");
    cluster.apply().omits("could not check");
    cluster.edit("ig workers --set spec.minSize=3");
    let refusal = refused(&cluster);
    refusal.says("instances: 1 needed, 0 left of 3").says("anti-affinity: 1 needed, 0 left of 2");
    refusal.omits("Cinder");
}

#[test]
fn user_data_over_novas_limit_is_refused() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "wordy.k8s.local");
    let mut random = fastrand::Rng::with_seed(1);
    let content: String = (0..90_000).map(|_| random.alphanumeric()).collect();
    let part = format!("{{name: big, type: text/x-shellscript, content: {content}}}");
    cluster
        .kopstack("edit ig workers")
        .arg(format!("--set=spec.additionalUserData=[{part}]"))
        .succeeds();
    refused(&cluster).says("user data");
}
