//! Faults that other tools show in the field: counts not kept, noisy second runs, names.

use serde_json::{Value, json};

use super::servers::tags_follow_the_spec;
use super::{lose_server, refused, set_cloud};
use crate::support::{Call, Cluster, World, fixture, text};

fn workers(world: &World) -> Vec<String> {
    let servers = world.api.list("compute", "/servers/detail");
    let marks = servers.iter().map(|server| text(&server["metadata"]["kopstack"]));
    let slots = marks.filter_map(|mark| mark.rsplit(' ').next().filter(|it| *it != "control-1"));
    let mut slots: Vec<String> = slots.map(String::from).collect();
    slots.sort();
    slots
}

#[test]
fn the_count_is_kept_through_losses_and_interruptions() {
    let world = World::thorough();
    let cluster = Cluster::small(&world, "count.k8s.local");
    cluster.edit("ig workers --set spec.minSize=3");
    cluster.apply();
    let address = cluster.fixed_ip("workers-2");
    lose_server(&world, &cluster, "workers-2");
    cluster.apply().prints("deleted outside kopstack");
    assert_eq!(workers(&world), ["workers-1", "workers-2", "workers-3"]);
    assert_eq!(cluster.fixed_ip("workers-2"), address);

    cluster.edit("ig workers --set spec.minSize=1");
    cluster.kopstack("update cluster --yes").fails().says("surplus servers are left");
    assert_eq!(workers(&world).len(), 3);
    let shrink = || cluster.kopstack("update cluster --yes --cloudonly");
    shrink().fault("403:1:DELETE .*/servers/").fails();
    assert_eq!(workers(&world).len(), 2);
    shrink().succeeds();
    assert_eq!(workers(&world), ["workers-1"]);
    assert_eq!(world.api.list("network", "/floatingips").len(), 2);

    cluster.edit("ig workers --set spec.minSize=0");
    shrink().succeeds();
    assert_eq!(workers(&world), [""; 0]);
    cluster.edit("ig workers --set spec.minSize=2");
    cluster.kopstack("update cluster --yes").fault("drop:1:POST .*/servers$").succeeds();
    assert_eq!(workers(&world), ["workers-1", "workers-2"]);
    cluster.preview().prints("No changes");
}

/// One cluster for three faults, since each costs a minute on real services.
#[test]
fn the_longest_names_fit_and_a_second_run_is_quiet() {
    let world = World::new();
    let name = format!("{}.{}.k8s.local", "c".repeat(63), "d".repeat(54));
    let (subnet, pool) = ("s".repeat(63), "p".repeat(24));
    // They differ only in the part that a host name has no room for.
    let groups = ["1", "2"].map(|last| format!("Big_pool.{}{last}", "g".repeat(53)));
    assert_eq!((name.len(), groups[0].len()), (128, 63));

    let manifest = fixture("two-servers.yaml")
        .replace("two.k8s.local", &name)
        .replace("- name: a\n    type: Public", &format!("- name: {subnet}\n    type: Private"))
        .replace("  - a\n", &format!("  - {subnet}\n"));
    let worker = manifest.rsplit("---\n").next().unwrap().replace("workers", &groups[1]);
    let manifest = format!("{}---\n{worker}", manifest.replace("workers", &groups[0]));
    let cluster = Cluster::stored(&world, &name, &manifest);
    cluster.edit("cluster --set spec.cloudConfig.openstack.loadbalancer.useOctavia=true");
    set_cloud(&cluster, "floatingIPPools", &format!("[{{name: {pool}}}]"));
    cluster.edit(&format!("ig {} --set spec.floatingIPPool={pool}", groups[0]));
    set_cloud(&cluster, "tags", "[v1.2 ü, prod]");
    cluster.edit("cluster --set spec.sshAccess=0.0.0.0/0,::/0,2001:db8::/32");
    set_cloud(&cluster, "securityGroupRules.workers", &format!("[{}]", SPELLINGS.join(", ")));
    cluster.apply();

    let hosts =
        groups.each_ref().map(|it| text(&cluster.server(&format!("{it}-1"))["name"]).to_owned());
    for host in &hosts {
        let is_label = host.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        assert!(is_label && host.len() <= 63, "{host}");
    }
    assert_ne!(hosts[0].rsplit_once('-').unwrap().0, hosts[1].rsplit_once('-').unwrap().0);

    other_spellings_and_orders_write_nothing(&world, &cluster);
    tags_follow_the_spec(&world, &cluster);
    cluster.delete();
    assert_eq!(world.holdings(), [""; 0]);
}

/// Rules that Neutron stores in another form, or holds equal to each other or to one of ours.
const SPELLINGS: [&str; 9] = [
    "{protocol: TCP, portRangeMin: 22, remoteIPPrefix: 0.0.0.0/0}",
    "{protocol: 17, portRangeMin: 1, portRangeMax: 65535, remoteIPPrefix: 192.0.2.0/24}",
    "{protocol: udp, remoteIPPrefix: 192.0.2.0/24}",
    "{protocol: icmp, remoteIPPrefix: \"2001:db8:0:0::/64\"}",
    "{protocol: icmp, portRangeMin: 8, portRangeMax: 0, remoteManagedGroups: [controlPlane]}",
    "{protocol: 112, etherType: IPv6, remoteManagedGroups: [workers]}",
    "{protocol: 200, remoteGroup: default}",
    "{direction: egress}",
    "{direction: egress, protocol: sctp, portRangeMin: 9}",
];

fn other_spellings_and_orders_write_nothing(world: &World, cluster: &Cluster) {
    let group = cluster.marked("network", "/security-groups", "nodes");
    let rules = group["security_group_rules"].as_array().unwrap();
    let is_ssh =
        |rule: &&Value| rule["port_range_min"] == 22 && rule["remote_ip_prefix"] == "0.0.0.0/0";
    let ssh = rules.iter().find(is_ssh).unwrap();
    world.api.delete("network", &format!("/security-group-rules/{}", text(&ssh["id"])));
    let by_hand = json!({
        "security_group_id": group["id"], "direction": "ingress", "description": "by hand",
        "protocol": "6", "port_range_min": 22, "port_range_max": 22,
    });
    world.api.post("network", "/security-group-rules", json!({"security_group_rule": by_hand}));

    let reversed: Vec<&str> = SPELLINGS.into_iter().rev().collect();
    set_cloud(cluster, "securityGroupRules.workers", &format!("[{}]", reversed.join(", ")));
    set_cloud(cluster, "tags", "[prod, v1.2 ü, prod]");
    cluster
        .edit("cluster --unset spec.sshAccess --set spec.sshAccess=2001:db8::/32,::/0,0.0.0.0/0");
    let second = cluster.kopstack("update cluster --yes").metered().succeeds();
    let is_cloud_write = |call: &&Call| {
        !["GET", "HEAD"].contains(&&*call.method)
            && !["identity", "object-store"].contains(&&*call.service)
    };
    // The new revision is a new generation of the store, which the etcd volume's stamp follows.
    let writes = Vec::from_iter(second.requests().iter().filter(is_cloud_write));
    let is_stamp =
        |call: &Call| call.path.contains("/volumes/") && call.path.ends_with("/metadata");
    assert!(matches!(writes[..], [only] if is_stamp(only)), "{second}");
    let third = cluster.kopstack("update cluster --yes").metered().succeeds();
    assert_eq!(third.requests().iter().filter(is_cloud_write).count(), 0, "{third}");
    let preview = cluster.kopstack("update cluster").metered().succeeds();
    assert!(preview.prints("No changes").requests().len() <= 30, "{preview}");
}

#[test]
fn namesakes_are_refused_with_their_ids() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "twins.k8s.local");
    let make = |path: &str, kind: &str| {
        let item = world.api.post("network", path, json!({kind: {"name": "twin"}}));
        text(&item["id"]).to_owned()
    };
    let groups = [(); 2].map(|()| make("/security-groups", "security_group"));
    let networks = [(); 2].map(|()| make("/networks", "network"));
    cluster.edit(
        "ig workers --set spec.additionalSecurityGroups=twin --set 'spec.additionalNetworks=[{network: twin}]'",
    );
    let outcome = refused(&world, &cluster);
    for id in groups.iter().chain(&networks) {
        outcome.says(id);
    }

    cluster.edit(&format!(
        "ig workers --unset spec.additionalNetworks --unset spec.additionalSecurityGroups \
         --set spec.additionalSecurityGroups={}",
        groups[0]
    ));
    cluster.apply();
    // Someone else's server of the same name neither hides ours nor goes with it.
    let ours = cluster.server("workers-1");
    let flavor = world.api.find("compute", "/flavors/detail", "m1.small");
    let twin = json!({"name": ours["name"], "flavorRef": flavor["id"], "imageRef": ours["image"]["id"], "networks": "none"});
    let twin = world.api.post("compute", "/servers", json!({"server": twin}));
    cluster.preview().prints("No changes");
    cluster.delete();
    assert_eq!(world.api.list("compute", "/servers/detail")[0]["id"], twin["id"]);
}
