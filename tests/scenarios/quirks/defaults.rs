//! What the spec leaves open is the cloud's, and what the cluster depends on is asked for.

use serde_json::{Value, json};

use super::{Behind, Quirk, defaulting, json_of, plain, showing};
use crate::faults::proxy::{Reply, Request, Upstream};
use crate::support::World;

const OPENSTACK: &str = "spec.cloudConfig.openstack";
const MEMBER: &str = "spec.etcdClusters[0].etcdMembers[0]";

/// The cluster is built, stays quiet, and takes an unrelated edit.
#[track_caller]
fn is_no_drift(cloud: &Behind, quirk: &impl Quirk) {
    cloud.apply(quirk);
    cloud.cluster.edit("cluster --set spec.sshAccess=198.51.100.0/24");
    cloud.apply(quirk).prints("firewall").omits("outside kopstack");
}

#[test]
fn zone_hints_that_neutron_fills_in_stay_also_when_the_spec_stops_copying_them() {
    for kind in ["network", "router"] {
        let world = World::sandbox("");
        let cloud = Behind::small(&world);
        let quirk = defaulting(kind, json!({"availability_zone_hints": ["muc5-b"]}));
        is_no_drift(&cloud, &quirk);
        let field = format!("{OPENSTACK}.{kind}.availabilityZoneHints");
        cloud.cluster.edit(&format!("cluster --set {field}=muc5-d"));
        cloud.fails("update cluster", &quirk).says("only at creation");
        cloud.cluster.edit(&format!("cluster --unset {field}"));
        cloud.apply(&quirk);
    }
}

#[test]
fn name_servers_are_the_clouds_until_the_spec_names_some() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    let servers = || cloud.cluster.marked("network", "/subnets", "a")["dns_nameservers"].clone();
    is_no_drift(&cloud, &defaulting("subnet", json!({"dns_nameservers": ["192.0.2.53"]})));
    assert_eq!(servers(), json!(["192.0.2.53"]));
    cloud.cluster.edit(&format!("cluster --set {OPENSTACK}.router.dnsServers=192.0.2.54"));
    cloud.apply(&plain);
    assert_eq!(servers(), json!(["192.0.2.54"]));
    cloud.cluster.edit(&format!("cluster --unset {OPENSTACK}.router.dnsServers"));
    cloud.apply(&plain);
    assert_eq!(servers(), json!([]));
}

#[test]
fn a_router_without_a_gateway_is_warned_of_and_one_that_the_cloud_adds_stays() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    cloud.cluster.edit(&format!(
        "cluster --set {OPENSTACK}.router.availabilityZoneHints=muc5-a \
         --unset {OPENSTACK}.router.externalNetwork"
    ));
    cloud.succeeds("update cluster", &plain).says("the router has no gateway");
    let external = world.api.find("network", "/networks", "external")["id"].clone();
    let gateway = json!({"external_gateway_info": {"network_id": external}});
    is_no_drift(&cloud, &defaulting("router", gateway));
    let router = cloud.cluster.marked("network", "/routers", "main");
    assert_eq!(router["external_gateway_info"]["network_id"], external);
}

#[test]
fn a_router_that_translates_no_addresses_is_warned_of() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    cloud.succeeds("update cluster --yes --phase network", &plain).omits("SNAT");
    let quirk = showing("router", |it| it["external_gateway_info"]["enable_snat"] = json!(false));
    cloud.succeeds("update cluster", &quirk).says("SNAT is off");
}

#[test]
fn a_volume_may_be_larger_of_another_type_and_in_another_zone_than_was_asked() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    cloud.cluster.edit(&format!("cluster --set {MEMBER}.volumeType=rbd_fast"));
    let quirk = showing("volume", |it| {
        (it["size"], it["volume_type"]) = (json!(32), json!("rbd_newer"));
        it["availability_zone"] = json!("fallback");
    });
    is_no_drift(&cloud, &quirk);
    cloud.cluster.edit(&format!("cluster --set {MEMBER}.volumeSize=25"));
    cloud.apply(&quirk).omits("volumeSize: 32");
    cloud.cluster.edit(&format!("cluster --set {MEMBER}.volumeSize=10"));
    cloud.fails("update cluster", &quirk).says("not shrink");
}

#[test]
fn an_operators_security_group_and_rule_stay() {
    const THEIRS: &str = "7c0e5a52-91d4-4f0b-8a55-3d2b6f1e9c01";
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    cloud.apply(&plain);
    let group = |it: &mut Value| it["security_groups"].as_array_mut().unwrap().push(json!(THEIRS));
    cloud.succeeds("update cluster", &showing("port", group)).prints("No changes");
    for (project, is_drift) in [("operator", false), (world.api.project_id(), true)] {
        let rule = json!({
            "id": THEIRS, "project_id": project, "direction": "ingress", "ethertype": "IPv4",
            "protocol": "icmp", "remote_ip_prefix": "192.0.2.0/24",
        });
        let add =
            |it: &mut Value| it["security_group_rules"].as_array_mut().unwrap().push(rule.clone());
        let preview =
            cloud.run("update cluster --detailed-exitcode", &showing("security_group", add));
        assert_eq!(preview.code, if is_drift { 2 } else { 0 }, "{preview}");
    }
}

#[test]
fn port_security_and_stateful_groups_are_asked_for_by_name() {
    for (kind, path, switch) in [
        ("network", "/networks", "port_security_enabled"),
        ("security_group", "/security-groups", "stateful"),
    ] {
        let world = World::sandbox("");
        let cloud = Behind::small(&world);
        cloud.apply(&defaulting(kind, json!({switch: false})));
        let name = if kind == "network" { "main" } else { "nodes" };
        assert_eq!(cloud.cluster.marked("network", path, name)[switch], true);
    }
}

#[test]
fn a_neutron_without_those_switches_is_not_asked_twice_in_vain() {
    let world = World::sandbox("");
    let quirk = |request: &Request, cloud: &Upstream| {
        let is_named = json_of(&request.body)["security_group"].get("stateful").is_some();
        if is_named { Reply::fault(400) } else { cloud.send(request) }
    };
    Behind::small(&world).apply(&quirk);
}

#[test]
fn a_network_that_was_left_without_port_security_gets_it() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    cloud.succeeds("update cluster --yes --phase network", &plain);
    let network = cloud.cluster.marked("network", "/networks", "main");
    let path = format!("/networks/{}", network["id"].as_str().unwrap());
    world.api.put("network", &path, json!({"network": {"port_security_enabled": false}}));
    cloud.apply(&plain).prints("portSecurity");
}

#[test]
fn a_flavor_without_a_disk_boots_from_a_volume() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    cloud.cluster.edit("ig workers --unset spec.machineType");
    cloud.apply(&showing("flavor", |it| it["disk"] = json!(0)));
    let sizes =
        world.api.list("volumev3", "/volumes/detail").into_iter().map(|it| it["size"].clone());
    assert_eq!(Vec::from_iter(sizes), [20, 20, 20]);
}
