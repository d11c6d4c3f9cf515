//! Rules from the spec, and what is wrong with additions before the cloud is asked.

use serde_json::json;

use super::{refused, security_group, set_cloud};
use crate::support::{Cluster, World, text};

#[test]
fn declared_rules_come_and_go_with_the_spec() {
    let world = World::thorough();
    let cluster = Cluster::small(&world, "rules.k8s.local");
    cluster.kopstack("create ig jump --role bastion --subnet a --edit=false").succeeds();
    cluster.apply();
    let all = || ["control-plane", "nodes", "bastion"].map(|group| cluster.ingress(group));
    let before = all();
    let added = || {
        let new = |(now, before): (Vec<String>, &Vec<String>)| {
            now.into_iter().filter(|rule| !before.contains(rule)).collect::<Vec<_>>().join("; ")
        };
        all().into_iter().zip(&before).map(new).collect::<Vec<_>>()
    };

    // A user's group may have the name that one of ours has within the cluster.
    let (monitoring, namesake) =
        (security_group(&world, "monitoring"), security_group(&world, "nodes"));
    let rules = format!(
        "{{allNodes: [{{protocol: tcp, portRangeMin: 9100, remoteGroup: monitoring}}], \
         controlPlane: [{{protocol: udp, portRangeMin: 53, remoteGroup: {}}}], \
         workers: [{{protocol: vrrp, remoteManagedGroups: [workers, controlPlane]}}], \
         bastion: [{{protocol: udp, portRangeMin: 60000, portRangeMax: 61000, remoteIPPrefix: 192.0.2.0/24}}]}}",
        text(&namesake["id"])
    );
    set_cloud(&cluster, "securityGroupRules", &rules);
    cluster.apply().prints("+ vrrp from control-plane").omits("outdated");
    let expected = [
        "tcp 9100 monitoring; udp 53 nodes",
        "tcp 9100 monitoring; vrrp masters; vrrp nodes",
        "udp 60000-61000 192.0.2.0/24",
    ];
    assert_eq!(added(), expected);
    let rules = world.api.list("network", "/security-group-rules");
    let dns = rules.iter().find(|rule| rule["port_range_min"] == 53).unwrap();
    assert_eq!(dns["remote_group_id"], namesake["id"]);

    world.api.delete("network", &format!("/security-group-rules/{}", text(&dns["id"])));
    cluster.apply().prints("changed outside kopstack");
    assert_eq!(added(), expected);

    let twin = security_group(&world, "monitoring");
    refused(&world, &cluster).says(text(&twin["id"])).says(text(&monitoring["id"]));
    cluster.edit("cluster --unset spec.cloudConfig.openstack.securityGroupRules");
    cluster.apply().prints("will be cut");
    assert_eq!(all(), before);
    cluster.delete();
    assert_eq!(world.holdings().len(), 3);
    let path = format!("/security-groups/{}", text(&monitoring["id"]));
    assert_eq!(world.api.get("network", &path)["name"], json!("monitoring"));
}

#[test]
fn mistakes_in_additions_are_named() {
    let world = World::offline();
    let cluster = Cluster::small(&world, "wrong.k8s.local");
    let anyone = "remoteIPPrefix: 0.0.0.0/0";
    let rule = |fields: &str| format!("securityGroupRules.workers=[{{{fields}}}]");
    for (field, complaint) in [
        (rule("protocol: tcp"), "everyone is 0.0.0.0/0"),
        (rule(&format!("{anyone}, remoteGroup: a")), "expected only one of"),
        (rule(&format!("{anyone}, etherType: IPv6")), "contradicts remoteIPPrefix"),
        (rule(&format!("{anyone}, protocol: tpc")), "did you mean `tcp`?"),
        (rule(&format!("{anyone}, protocol: 58")), "needs etherType IPv6"),
        (rule(&format!("{anyone}, portRangeMin: 80")), "ports need a protocol"),
        (rule(&format!("{anyone}, protocol: tcp, portRangeMin: 0")), "at least 1"),
        (rule(&format!("{anyone}, protocol: tcp, portRangeMin: 70000")), "at most 65535"),
        (rule(&format!("{anyone}, protocol: 6, portRangeMin: 9, portRangeMax: 8")), "less than"),
        (rule(&format!("{anyone}, protocol: icmp, portRangeMin: 300")), "at most 255"),
        (rule("remoteManagedGroups: [worker]"), "did you mean `workers`?"),
        ("tags=[a/b]".into(), "without `,` and `/`"),
        ("network.mtu=100".into(), "at least 576"),
        ("floatingIPPools=[{name: a}, {name: a}]".into(), "an earlier entry has the same"),
        ("floatingIPPools=[{maxIPs: 1}]".into(), "choose a pool by its name"),
        ("floatingIPPools=[{name: a, preAllocatedFloatingIPs: [1.2.3]}]".into(), "an IPv4 address"),
    ] {
        let set = format!("--set=spec.cloudConfig.openstack.{field}");
        cluster.kopstack("edit cluster").arg(set).fails().says(complaint);
    }
    for (field, complaint) in [
        ("floatingIPPool=edge", "the cluster has no pool \"edge\""),
        ("additionalNetworks=[{subnet: a}]", "give a name or an id"),
        ("rootVolumeSize=0", "at least 1"),
        ("volumes=[{type: fast}]", "give it in GB"),
        ("volumes=[{size: 1, deleteOnTermination: false}]", "go with their server"),
    ] {
        cluster
            .kopstack("edit ig workers")
            .arg(format!("--set=spec.{field}"))
            .fails()
            .says(complaint);
    }
}
