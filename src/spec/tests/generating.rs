use super::generate::{self, ClusterOptions, GroupOptions};
use super::*;

fn options(zones: &[&str]) -> ClusterOptions {
    ClusterOptions {
        name: NAME.into(),
        kubernetes_version: "1.34.3".into(),
        zones: zones.iter().map(|zone| zone.to_string()).collect(),
        image: Some("debian".into()),
        external_network: Some("public".into()),
        ..ClusterOptions::default()
    }
}

fn built(options: &ClusterOptions) -> Manifests {
    let mut documents = generate::cluster(options).unwrap();
    documents.extend(stored().ssh_credential().cloned());
    let change = Input::from(documents).apply(NAME, None, Mode::Create).unwrap();
    assert_eq!(change.warnings, [""; 0]);
    change.manifests
}

#[test]
fn a_private_cluster_in_three_zones() {
    let mut options = options(&["az-a", "az-b", "az-c"]);
    (options.private, options.bastion) = (true, true);
    (options.control_plane.count, options.nodes.count) = (Some(3), Some(4));
    options.feature_gates = vec!["-MemoryQoS".into()];
    let manifests = built(&options);
    insta::assert_snapshot!(yaml::to_string(manifests.cluster()).unwrap());

    let resolved = manifests.resolve().unwrap();
    let sizes: Vec<_> = resolved.groups.iter().map(|group| group.min_size).collect();
    assert_eq!(sizes, [1, 1, 1, 1, 2, 1, 1]);
    let cidrs = resolved.cluster.subnets.iter().map(|subnet| subnet.cidr.unwrap().to_string());
    assert_eq!(
        cidrs.collect::<Vec<_>>().join(" "),
        "10.0.64.0/18 10.0.128.0/18 10.0.192.0/18 10.0.0.0/21 10.0.8.0/21 10.0.16.0/21"
    );
}

#[test]
fn control_planes_that_share_a_zone_are_numbered() {
    let mut options = options(&["Zone One"]);
    options.control_plane.count = Some(3);
    let cluster = built(&options).resolve().unwrap().cluster;
    let member = &cluster.etcd_clusters[0].members[2];
    assert_eq!((&*member.name, &*member.instance_group), ("etcd-3", "control-plane-zone-one-3"));
    assert_eq!(cluster.subnets[0].zone, "Zone One");
    assert!(cluster.api.load_balancer.is_none());
}

#[test]
fn existing_subnets_need_no_range() {
    let mut options = options(&["nova"]);
    (options.network_id, options.subnets) = (Some("net".into()), vec!["sub".into()]);
    let cluster = built(&options).resolve().unwrap().cluster;
    assert_eq!((cluster.network_cidr, cluster.subnets[0].id.as_deref()), (None, Some("sub")));
}

#[test]
fn wrong_flags_are_reported_together() {
    let mut options = ClusterOptions { bastion: true, ..ClusterOptions::default() };
    options.control_plane.count = Some(2);
    assert_eq!(failure(generate::cluster(&options)).lines().count(), 4);
}

#[test]
fn a_new_group_follows_its_peers() {
    let options = GroupOptions { name: "door".into(), role: Role::Bastion, ..Default::default() };
    let group = generate::group(&stored(), &options).unwrap();
    let change = Input::from(vec![group]).apply(NAME, Some(&stored()), Mode::Create).unwrap();
    let group = &change.manifests.resolve().unwrap().groups[0];
    assert_eq!((&*group.image, &*group.subnets.concat()), ("debian", "outer"));
}
