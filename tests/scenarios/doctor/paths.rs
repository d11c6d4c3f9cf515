//! The paths to the API, between the nodes, and over SSH.

use serde_json::{Value, json};

use super::Patient;
use crate::support::{Cluster, World, text};

fn with_bastion<'a>(world: &'a World, name: &str) -> Patient<'a> {
    let cluster = Cluster::behind_balancer(world, name, "Public");
    cluster.edit("cluster --set spec.sshAccess=192.0.2.0/24");
    cluster.kopstack("create ig gate --role bastion --subnet a --edit=false").succeeds();
    Patient { world, cluster }
}

#[test]
fn each_broken_hop_is_named_and_its_cure_works() {
    let world = World::new();
    let patient = with_bastion(&world, &format!("ill.{}", Cluster::zone(&world)));
    patient.cluster.edit("cluster --set spec.topology.dns.type=Public");
    patient.cluster.kopstack("doctor --cloudonly").fails().says("has no servers");
    patient.cure();
    let healthy = patient.cluster.kopstack("doctor --cloudonly").metered().succeeds();
    assert_eq!(healthy.prints("No fault was found").writes(), 0);

    let stranger = patient.examine("--from 192.0.2.9");
    stranger.breaks(&["client-to-api allow-list"]);
    stranger.has("fault", "add 192.0.2.9/32 to spec.kubernetesApiAccess");
    patient
        .examine("--from 198.51.100.9")
        .breaks(&["ssh security-group"])
        .has("fault", "spec.sshAccess");

    break_the_way_in(&patient);
    break_the_balancer(&patient);
    super::services::closed_node_ports(&patient);
    patient.cure();
    patient.cluster.delete();
}

/// From the inside out, so that each break hides the one before.
fn break_the_way_in(patient: &Patient<'_>) {
    let api = &patient.world.api;
    patient.remove_rules("nodes", "port_range_min", 22);
    patient.remove_rules("nodes", "port_range_min", 179);
    patient.remove_rules("control-plane", "port_range_min", 443);
    let paths = ["client-to-api", "node-to-api", "node-to-node", "ssh"];
    let found = patient.examine("");
    found
        .breaks(&paths.map(|path| format!("{path} security-group")).each_ref().map(String::as_str));
    found.has("fault", "does not admit tcp 443 from the balancer in 10.20.");
    found.has("fault", "does not admit tcp 179 from control-1").has("fault", "tcp 22 from gate-1");

    patient.set_on("router", &patient.the("router"), json!({"admin_state_up": false}));
    patient.set("port", "workers-1", json!({"admin_state_up": false}));
    let (nodes, outside) =
        (["node-to-api server", "node-to-node server"], "node-to-outside router");
    let found = patient.examine("");
    found.breaks(&["client-to-api router", nodes[0], nodes[1], outside, "ssh router"]);
    found
        .has("fault", "openstack router set --enable")
        .has("fault", "port of workers-1 is disabled");

    for name in ["api", "gate-1"] {
        patient.set("floatingip", name, json!({"port_id": null}));
    }
    let found = patient.examine("");
    found.breaks(&["client-to-api floating-ip", nodes[0], nodes[1], outside, "ssh floating-ip"]);
    patient.cure();

    let record = api.find("dns", "/recordsets", "api.ill.");
    let record = format!("/zones/{}/recordsets/{}", text(&record["zone_id"]), text(&record["id"]));
    api.put("dns", &record, json!({"records": ["192.0.2.1"]}));
    api.wait_for("dns", &record, "ACTIVE");
    patient.examine("").breaks(&["client-to-api dns"]).has("fault", "holds 192.0.2.1");
    patient.cure();
}

fn break_the_balancer(patient: &Patient<'_>) {
    let only =
        |path: &str| patient.world.api.list("load-balancer", &format!("/lbaas{path}")).remove(0);
    let path_of = |path: &str| format!("{path}/{}", text(&only(path)["id"]));
    let balancer = only("/loadbalancers");
    let set = |path: &str, kind: &str, fields: Value| {
        patient.octavia(&balancer, "PUT", &path_of(path), json!({kind: fields}));
        patient.examine("")
    };
    let both = |hop: &str| ["client-to-api", "node-to-api"].map(|path| format!("{path} {hop}"));
    let off = json!({"admin_state_up": false});

    set("/healthmonitors", "healthmonitor", off.clone()).breaks(&[]).has("warning", "monitor");
    let members = format!("{}/members", path_of("/pools"));
    let found = set(&members, "member", json!({"weight": 0}));
    found.breaks(&both("members").each_ref().map(String::as_str)).has("fault", "weight 0");
    let found = set("/listeners", "listener", json!({"allowed_cidrs": ["198.51.100.0/25"]}));
    found.breaks(&both("allow-list").each_ref().map(String::as_str));
    found.has("fault", "only from 198.51.100.0/25, of 198.51.100.0/24");
    set("/listeners", "listener", off.clone())
        .breaks(&both("listener").each_ref().map(String::as_str));
    set("/loadbalancers", "loadbalancer", off)
        .breaks(&both("balancer").each_ref().map(String::as_str));
    patient.cure();
}

#[test]
fn the_report_reads_hop_by_hop() {
    let world = World::sandbox("");
    let patient = with_bastion(&world, "ill.k8s.local");
    patient.cure();
    patient.remove_rules("control-plane", "port_range_min", 443);
    let report = patient.cluster.kopstack("doctor --cloudonly").fails().stdout;
    let varying =
        vec![(r"\b(203\.0\.113|10\.20\.\d+)\.\d+", "[address]"), (r"\d{4}-\d\d-\d\d", "[day]")];
    insta::with_settings!({filters => varying}, { insta::assert_snapshot!(report) });
    assert_eq!(patient.examine("").0["format"], 1);
    patient.cluster.kopstack("doctor --cloudonly --from ::1").fails().says("IPv4 only");
}

#[test]
fn behind_ovn_the_members_must_admit_the_client() {
    let world = World::sandbox("");
    let cluster = Cluster::behind_balancer(&world, "ovn.k8s.local", "Public");
    cluster.edit("cluster --set spec.cloudConfig.openstack.loadbalancer.provider=ovn");
    let patient = Patient { world: &world, cluster };
    patient.cure();
    patient.remove_rules("control-plane", "remote_ip_prefix", "198.51.100.0/24");
    let found = patient.examine("");
    found.breaks(&["client-to-api security-group"]).has("fault", "tcp 443 from 198.51.100.0/24");

    // A group that the user supplies counts like ours.
    let group = world.api.post(
        "network",
        "/security-groups",
        json!({"security_group": {"name": "office"}}),
    );
    let rule = json!({"security_group_id": group["id"], "direction": "ingress", "protocol": "6"});
    world.api.post("network", "/security-group-rules", json!({"security_group_rule": rule}));
    let port = patient.cluster.marked("network", "/ports", "control-1");
    patient.set_on(
        "port",
        &port,
        json!({"security_groups": [port["security_groups"][0], group["id"]]}),
    );
    patient.examine("").breaks(&[]);
}

#[test]
fn an_internal_balancer_needs_a_route_and_its_parts() {
    let world = World::sandbox("");
    let cluster = Cluster::behind_balancer(&world, "inner.k8s.local", "Internal");
    let patient = Patient { world: &world, cluster };
    patient.cure();
    patient.examine("").has("unknown", "the VIP has only the fixed address");
    let worker = patient.examine(&format!("--from {}", patient.cluster.fixed_ip("workers-1")));
    assert!(worker.hops().all(|(path, hop)| path != "client-to-api" || hop["status"] == "ok"));

    let balancer = world.api.list("load-balancer", "/lbaas/loadbalancers").remove(0);
    let members = format!("/pools/{}/members", text(&balancer["pools"][0]["id"]));
    patient.octavia(&balancer, "PUT", &members, json!({"members": []}));
    patient.examine("").has("fault", "control-1 is not a member");
    let listener = format!("/listeners/{}", text(&balancer["listeners"][0]["id"]));
    patient.octavia(&balancer, "DELETE", &listener, Value::Null);
    patient.examine("").has("fault", "nothing listens on tcp 443");
    patient.remove_rules("nodes", "direction", "egress");
    let found = patient.examine("");
    found.has("fault", "may not send tcp 443 to the VIP").breaks(&[
        "client-to-api listener",
        "node-to-api vip",
        "node-to-node security-group",
        "node-to-outside security-group",
    ]);
    patient.cure();
}

#[test]
fn without_a_balancer_across_two_subnets() {
    let world = World::sandbox("--without load-balancer --without dns");
    let cluster = Cluster::small(&world, "plain.k8s.local");
    cluster.edit("cluster --set spec.subnets[0].cidr=10.20.0.0/24");
    cluster.edit(
        "cluster --set spec.subnets[1].cidr=10.20.1.0/24 --set spec.subnets[1].name=b \
         --set spec.subnets[1].zone=muc5-b --set spec.subnets[1].type=Private",
    );
    cluster.edit("ig workers --set spec.subnets[0]=b --set spec.minSize=2");
    let patient = Patient { world: &world, cluster };
    patient.cure();

    let stop = format!("/servers/{}", text(&patient.cluster.server("workers-1")["id"]));
    world.api.post("compute", &format!("{stop}/action"), json!({"os-stop": null}));
    world.api.wait_for("compute", &stop, "SHUTOFF");
    patient.remove_rules("control-plane", "port_range_min", 443);
    let found = patient.examine("");
    found.breaks(&["client-to-api security-group", "node-to-api server", "node-to-node server"]);
    found
        .has("fault", "workers-1 is stopped")
        .has("fault", "does not admit tcp 443 from workers-2");
    patient.cure();

    let subnet = patient.cluster.marked("network", "/subnets", "b");
    let detach = format!("/routers/{}/remove_router_interface", text(&patient.the("router")["id"]));
    world.api.put("network", &detach, json!({"subnet_id": subnet["id"]}));
    patient.set("floatingip", "control-1", json!({"port_id": null}));
    patient.examine("").has("fault", "is the gateway of").breaks(&[
        "client-to-api floating-ip",
        "node-to-api router",
        "node-to-node router",
        "node-to-outside router",
    ]);
    patient.cure();
}

#[test]
fn nodes_that_come_up_cut_off() {
    let world = World::thorough();
    let cluster = Cluster::small(&world, "cut.k8s.local");
    cluster.edit("cluster --set spec.subnets[0].type=Private --set spec.networking.calico.ipipMode=CrossSubnet");
    let patient = Patient { world: &world, cluster };
    patient.cure();
    patient.examine("").has("unknown", "cloudConfig.openstack.router.dnsServers");
    patient.cluster.edit("cluster --set spec.cloudConfig.openstack.router.dnsServers=192.0.2.53");
    patient.cure();

    patient.set_on("router", &patient.the("router"), json!({"external_gateway_info": null}));
    patient.examine("").breaks(&["node-to-outside router"]).has("fault", "no external gateway");
    patient.set("subnet", "a", json!({"dns_nameservers": []}));
    patient.examine("").breaks(&["node-to-outside resolver"]);
    patient.set("subnet", "a", json!({"enable_dhcp": false}));
    patient.set("port", "workers-1", json!({"allowed_address_pairs": []}));
    let found = patient.examine("");
    found
        .breaks(&["node-to-node pod-addresses", "node-to-outside metadata"])
        .has("fault", "configDrive");
    patient.cure();
}

#[test]
fn etcd_members_must_reach_each_other() {
    let world = World::sandbox("");
    let manifest = crate::support::fixture("internal-balancer.yaml");
    let name = manifest.lines().find_map(|line| line.strip_prefix("  name: ")).unwrap();
    let patient = Patient { world: &world, cluster: Cluster::stored(&world, name, &manifest) };
    patient.cure();
    patient.remove_rules("control-plane", "port_range_min", 2379);
    patient.examine("").breaks(&["etcd security-group"]);
}

#[test]
fn neutron_lbaas_filters_at_its_vip_port_behind_any_router() {
    for (kind, name) in [("distributed", "distributed router"), ("ha", "HA router")] {
        let flags = format!("--neutron-lbaas --without octavia --router-type {kind}");
        let world = World::sandbox(&flags);
        let cluster = Cluster::behind_balancer(&world, "old.k8s.local", "Public");
        cluster.edit("cluster --set spec.cloudConfig.openstack.loadbalancer.useOctavia=false");
        let patient = Patient { world: &world, cluster };
        patient.cure();
        patient.examine("").has("ok", name).has("ok", "open to tcp 443 from the VIP");

        let default = world.api.find("network", "/security-groups", "default");
        patient.set("port", "api", json!({"security_groups": [default["id"]]}));
        let found = patient.examine("");
        found.breaks(&["client-to-api vip", "node-to-api vip"]).has("fault", "the VIP (default)");
    }
}
