//! Channels, and what the cloud and the spec make of the add-ons.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::{Cluster, World, text};

/// What control planes read.
fn publication(world: &World) -> Value {
    let object = world.api.find("object-store", "/kops", "published.json");
    let path = format!("/kops/{}", text(&object["name"]));
    world.api.call("GET", "object-store", &path, Value::Null).body["content"].take()
}

/// The same of one bundled add-on.
fn published(world: &World, name: &str) -> Value {
    let publication = publication(world);
    let list = publication["addons"]["list"].as_array().unwrap();
    list.iter().find(|addon| addon["name"] == name).unwrap()["content"]["bundled"].clone()
}

fn cloud_conf(world: &World) -> String {
    let secret = &published(world, "cloud-controller")["objects"][0];
    String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"]["cloud.conf"])).unwrap()).unwrap()
}

#[test]
fn versions_move_only_by_an_edit() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "addons.k8s.local");
    let channel = world.write("channel", "format: 1\nversions: {coredns: 1.12.1}");
    cluster.edit(&format!("cluster --set spec.channel=file://{}", channel.display()));
    cluster.apply();
    assert_eq!(published(&world, "coredns")["version"], "1.12.1");

    std::fs::remove_file(&channel).unwrap();
    cluster.preview().prints("No changes need to be applied");
    cluster.edit("cluster --set spec.kubernetesVersion=1.33");
    cluster.kopstack("update cluster").fails().says("could not read the channel file://");

    world.write("channel", "format: 1\nversions: {coredns: 1.12.4}");
    cluster.apply().prints("1.33.4 -> 1.33.13");
    assert_eq!(
        published(&world, "coredns")["version"],
        "1.12.1",
        "they wait for the control plane"
    );
    cluster
        .kopstack("rolling-update cluster --yes --cloudonly --master-interval 0 --role master")
        .succeeds();
    assert_eq!(published(&world, "kube-proxy")["version"], "1.33.13");
    assert_eq!(published(&world, "coredns")["version"], "1.12.4");
}

#[test]
fn services_get_floating_ips_from_the_routers_network() {
    let world = World::new();
    let cluster = Cluster::small(&world, "addons.k8s.local");
    cluster.apply();
    let external = world.api.find("network", "/networks", "external");
    let conf = cloud_conf(&world);
    assert!(conf.contains("[LoadBalancer]\nenabled=\"true\"\n"), "{conf}");
    assert!(conf.contains(&format!("floating-network-id={}\n", external["id"])), "{conf}");
    cluster.delete();
}

#[test]
fn a_cloud_without_octavia_gets_no_service_balancers() {
    let world = World::sandbox("--without load-balancer");
    Cluster::small(&world, "addons.k8s.local").apply();
    assert!(cloud_conf(&world).contains("[LoadBalancer]\nenabled=\"false\"\n"));
}

#[test]
fn behind_ovn_the_cloud_controller_opens_the_node_ports_unless_told_not_to() {
    let world = World::sandbox("");
    let cluster = Cluster::behind_balancer(&world, "addons.k8s.local", "Internal");
    let balancers = "cluster --set spec.cloudConfig.openstack.loadbalancer";
    cluster.edit(&format!("{balancers}.provider=ovn"));
    cluster.apply();
    assert!(cloud_conf(&world).contains("manage-security-groups=\"true\"\n"));
    cluster.edit(&format!("{balancers}.manageSecurityGroups=false"));
    cluster.apply();
    assert!(cloud_conf(&world).contains("manage-security-groups=\"false\"\n"));
}

#[test]
fn what_the_addons_cannot_do_is_refused_when_the_spec_is_stored() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "addons.k8s.local");
    for (edit, cure) in [
        ("--set spec.addons[0].manifest=file:///a.yaml", "swift"),
        ("--set spec.cloudControllerManager.controllers=a:b", "a controller's name"),
        (
            "--unset spec.networking.calico --set spec.networking.cilium.hubble.enabled=true",
            "certManager",
        ),
    ] {
        cluster.kopstack(&format!("edit cluster {edit}")).fails().says(cure);
    }
}

fn opens_node_ports(cluster: &Cluster) -> bool {
    ["tcp", "udp"].iter().all(|protocol| {
        cluster.ingress("nodes").contains(&format!("{protocol} 30000-32767 10.20.0.0/16"))
    })
}

#[test]
fn services_get_node_ports_monitors_and_the_clouds_provider_with_no_field() {
    for (offered, settings) in [
        ("ovn,amphora", &["lb-provider=\"amphora\""][..]),
        ("ovn", &["lb-provider=\"ovn\"", "SOURCE_IP_PORT", "manage-security-groups=\"true\""]),
    ] {
        let world = World::sandbox(&format!("--balancer-providers {offered}"));
        let cluster = Cluster::small(&world, "addons.k8s.local");
        cluster.apply();
        let conf = cloud_conf(&world);
        assert!(settings.iter().all(|setting| conf.contains(setting)), "{conf}");
        assert!(
            conf.contains("create-monitor=\"true\"") && !conf.contains("internal-lb"),
            "{conf}"
        );
        assert!(opens_node_ports(&cluster));

        let controllers = "--set spec.cloudControllerManager.controllers";
        cluster.edit(&format!("cluster {controllers}=* {controllers}=-service"));
        cluster.apply();
        assert!(!opens_node_ports(&cluster) && cloud_conf(&world).contains("enabled=\"false\""));
    }
}

#[test]
fn without_an_external_network_services_get_internal_balancers() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "addons.k8s.local");
    cluster.edit("cluster --unset spec.cloudConfig.openstack.router.externalNetwork");
    cluster.apply();
    assert!(cloud_conf(&world).contains("internal-lb=\"true\"") && opens_node_ports(&cluster));
}

#[test]
fn settings_for_services_give_a_live_cluster_no_balancer_for_its_api() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "addons.k8s.local");
    cluster.apply();
    cluster.edit("cluster --set spec.cloudConfig.openstack.loadbalancer.manageSecurityGroups=true");
    cluster.apply();
    assert!(cloud_conf(&world).contains("manage-security-groups=\"true\""));
    assert!(world.api.list("load-balancer", "/lbaas/loadbalancers").is_empty());
    cluster.kopstack("doctor --cloudonly").succeeds();
    cluster.edit("cluster --set spec.api.loadBalancer.type=Public");
    cluster.kopstack("update cluster").fails().says("would move the API address");
}

#[test]
fn volumes_follow_zones_where_cinder_has_them_all() {
    let set = "cluster --set spec.cloudConfig.openstack.blockStorage.csiTopologySupport";
    for (zones, chosen, expected) in [
        ("muc5-a,muc5-b", None, "true"),
        ("muc5-a,muc5-b", Some(false), "false"),
        ("muc5-a", None, "false"),
        ("nova", None, "false"),
        ("nova", Some(true), "true"),
    ] {
        let world = World::sandbox(&format!("--volume-zones {zones}"));
        let cluster = Cluster::small(&world, "addons.k8s.local");
        cluster.edit("ig workers --set spec.zones=muc5-b");
        chosen.inspect(|chosen| cluster.edit(&format!("{set}={chosen}")));
        let warned = cluster.apply().stderr.contains("Cinder has no zone muc5-a");
        let values = &published(&world, "cinder-csi")["upstream"]["chart"]["values"];
        assert_eq!(values["csi"]["provisioner"]["topology"], expected, "{zones} {chosen:?}");
        assert_eq!(warned, chosen == Some(true));
    }
}

#[test]
fn the_default_class_names_the_volumes_zone_where_they_cannot_follow_the_pods() {
    for (zones, expected) in [("fast,slow", true), ("slow,muc5-a", false)] {
        let world = World::sandbox(&format!("--volume-zones {zones}"));
        let cluster = Cluster::small(&world, "addons.k8s.local");
        cluster
            .edit("cluster --set spec.cloudConfig.openstack.blockStorage.override-volume-az=slow");
        cluster.apply();
        let class = published(&world, "storage-class").to_string();
        assert_eq!(class.contains(r#""parameters":{"availability":"slow"}"#), expected, "{class}");
    }
}

#[test]
fn the_snapshotter_runs_only_beside_its_definitions() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "addons.k8s.local");
    let is_dropped = || published(&world, "cinder-csi")["patches"].to_string().contains("$delete");
    cluster.apply();
    assert!(is_dropped());
    cluster.edit("cluster --set spec.snapshotController.enabled=true");
    cluster.apply().prints("snapshot-controller");
    assert!(!is_dropped());
    let definition = &published(&world, "snapshot-crd-snapshots")["upstream"]["manifest"];
    assert!(text(&definition["url"]).ends_with("_volumesnapshots.yaml"), "{definition}");
}

#[test]
fn every_address_of_a_node_may_be_in_its_certificate() {
    let world = World::sandbox("");
    let make = |kind: &str, fields: Value| {
        world.api.post("network", &format!("/{kind}s"), json!({kind: fields}))
    };
    let network = make("network", json!({"name": "storage"}));
    make("subnet", json!({"network_id": network["id"], "cidr": "10.77.0.0/24", "ip_version": 4}));
    let cluster = Cluster::small(&world, "addons.k8s.local");
    cluster.edit(
        "ig workers --set spec.additionalNetworks[0].network=storage --set spec.associatePublicIp=false",
    );
    cluster.apply();
    let (external, port) = (
        world.api.find("network", "/networks", "external"),
        cluster.marked("network", "/ports", "workers-1"),
    );
    let ip =
        make("floatingip", json!({"floating_network_id": external["id"], "port_id": port["id"]}));
    cluster.apply();
    let addresses = &publication(&world)["slots"]["workers-1"]["addresses"];
    assert_eq!(addresses[0], cluster.fixed_ip("workers-1"));
    assert!(text(&addresses[1]).starts_with("10.77.0."), "{addresses}");
    assert_eq!(addresses[2], ip["floating_ip_address"]);
}

#[test]
fn nodes_and_pods_that_could_not_be_reached_are_refused_before_the_first_server() {
    let world = World::sandbox("");
    let spread = "--set spec.subnets[1].name=b --set spec.subnets[1].zone=muc5-b \
                  --set spec.subnets[1].type=Public --set spec.subnets[0].cidr=10.20.0.0/24 \
                  --set spec.subnets[1].cidr=10.20.1.0/24";
    let calico = "--set spec.networking.calico";
    for (name, edit, cure) in [
        ("a", format!("{calico}.ipipMode=Never"), "use CrossSubnet"),
        ("b", format!("{calico}.encapsulationMode=vxlan {calico}.vxlanMode=Never"), "CrossSubnet"),
        (
            "c",
            "--unset spec.networking.calico --set spec.networking.cilium.tunnel=disabled".into(),
            "on one subnet",
        ),
        (
            "d",
            "--set spec.cloudConfig.openstack.network.internalNetworkNames=old.k8s.local".into(),
            "add \"d.k8s.local\" to the list",
        ),
    ] {
        let cluster = Cluster::small(&world, &format!("{name}.k8s.local"));
        cluster.edit(&format!("cluster {spread} {edit}"));
        cluster.edit("ig workers --set spec.subnets[0]=b");
        cluster.kopstack("update cluster --yes").fails().says(cure);
    }
    assert!(world.api.list("network", "/routers").is_empty());
}

#[test]
fn what_would_stop_ciliums_agent_is_refused() {
    let world = World::offline();
    let cluster = Cluster::small(&world, "addons.k8s.local");
    for (settings, cure) in [
        ("clusterName=Prod.One", "small letters"),
        ("clusterID=3", "other than `default`"),
        ("ingress.enabled=true enableL7Proxy=false", "need the proxy"),
        ("enableBPFMasquerade=true disableMasquerade=true", "contradicts"),
        ("enableEncryption=true enableHostFirewall=true", "wireguard"),
        ("autoDirectNodeRoutes=true", "tunnel: disabled"),
        ("bpfCTGlobalTCPMax=2048 bpfCTGlobalAnyMax=2048 bpfNATGlobalMax=8192", "together"),
        ("bpfCTGlobalTCPMax=7", "1024"),
        ("bpfLBAlgorithm=maglv", "maglev"),
        ("bpfLBMaglevTableSize=16384", "16381"),
    ] {
        let sets = settings.split(' ').map(|it| format!(" --set spec.networking.cilium.{it}"));
        let edit =
            format!("edit cluster --unset spec.networking.calico{}", String::from_iter(sets));
        cluster.kopstack(&edit).fails().says(cure);
    }
}

#[test]
fn what_another_release_rendered_is_no_change_by_hand() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "earlier.k8s.local");
    cluster.apply();
    let path = "/kops/earlier.k8s.local/blobs/published.json";
    let earlier =
        world.api.get("object-store", path).to_string().replace("\"cpu\":\"", "\"cpu\":\"1");
    world.api.put("object-store", path, serde_json::from_str(&earlier).unwrap());
    cluster.preview().prints("outside kopstack");
    // The first release noted no version.
    let path = "/kops/earlier.k8s.local/documents/applied.json";
    let mut applied = world.api.get("object-store", path);
    applied["data"].as_object_mut().unwrap().remove("release").unwrap();
    world.api.put("object-store", path, applied);
    cluster.preview().prints("what this kopstack makes of the spec").omits("outside kopstack");
    cluster.apply();
}
