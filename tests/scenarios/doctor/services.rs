//! Service balancers that answer from the nodes and from nowhere else.

use serde_json::{Value, json};

use super::Patient;
use crate::support::{Cluster, World, text};

/// A balancer as the cloud controller of `cluster` makes it, with the first worker as its member.
fn service(patient: &Patient<'_>, cluster: &str, provider: &str, member: Value) -> Value {
    let api = &patient.world.api;
    let fixed = &patient.cluster.marked("network", "/ports", "workers-1")["fixed_ips"][0];
    let mut member = member;
    member["address"] = fixed["ip_address"].clone();
    member["subnet_id"] = fixed["subnet_id"].clone();
    let mut pool = json!({
        "name": "pool_0", "protocol": "TCP",
        "lb_algorithm": if provider == "ovn" { "SOURCE_IP_PORT" } else { "ROUND_ROBIN" },
    });
    let balancer = json!({"loadbalancer": {
        "name": format!("kube_service_{cluster}_shop_web"), "provider": provider,
        "description": format!("Kubernetes external service shop/web from cluster {cluster}"),
        "vip_subnet_id": fixed["subnet_id"],
    }});
    let balancer = patient.settled(&api.post("load-balancer", "/lbaas/loadbalancers", balancer));
    // Parts made in the same call as their balancer stay pending on Zed.
    pool["loadbalancer_id"] = balancer["id"].clone();
    patient.octavia(&balancer, "POST", "/pools", json!({"pool": pool}));
    let pool = patient.settled(&balancer)["pools"][0]["id"].clone();
    let members = format!("/pools/{}/members", text(&pool));
    patient.octavia(&balancer, "POST", &members, json!({"member": member}));
    let listener = json!({"listener": {
        "loadbalancer_id": balancer["id"], "default_pool_id": pool,
        "protocol": "TCP", "protocol_port": 80,
    }});
    patient.octavia(&balancer, "POST", "/listeners", listener);
    let external = api.find("network", "/networks", "external");
    let ip = json!({"floating_network_id": external["id"], "port_id": balancer["vip_port_id"]});
    api.post("network", "/floatingips", json!({"floatingip": ip}));
    patient.settled(&balancer)
}

pub fn closed_node_ports(patient: &Patient<'_>) {
    let balancer =
        service(patient, &patient.cluster.name, "amphora", json!({"protocol_port": 31206}));
    patient.examine("").breaks(&[]).has("ok", "open to tcp 31206 from the balancer");
    patient.remove_rules("nodes", "port_range_min", 30000);
    let found = patient.examine("");
    found
        .breaks(&["service security-group"])
        .has("fault", "does not admit tcp 31206 from the balancer");
    patient.cluster.kopstack("doctor --cloudonly").fails().prints("kube-proxy short-circuits");

    let path = format!("/lbaas/loadbalancers/{}", text(&balancer["id"]));
    patient.world.api.delete("load-balancer", &format!("{path}?cascade=true"));
    patient.world.api.wait_gone("load-balancer", &path);
}

#[test]
fn a_service_balancer_that_only_the_nodes_reach() {
    let world = World::thorough();
    let patient = Patient { world: &world, cluster: Cluster::small(&world, "shop.k8s.local") };
    patient.cure();
    service(&patient, "other.shop.k8s.local", "amphora", json!({"protocol_port": 31206}));
    patient.examine("").breaks(&[]);

    let member = json!({"protocol_port": 31206, "monitor_port": 8080});
    let balancer = service(&patient, "shop.k8s.local", "amphora", member);
    patient.examine("").breaks(&[]).has("ok", "open to tcp 31206 from the balancer");
    patient.remove_rules("nodes", "port_range_min", 30000);
    patient.follow("", "does not admit tcp 31206");

    let monitor = json!({"healthmonitor": {
        "pool_id": balancer["pools"][0]["id"], "type": "TCP", "delay": 5, "timeout": 3, "max_retries": 1,
    }});
    patient.octavia(&balancer, "POST", "/healthmonitors", monitor);
    patient.examine("").breaks(&["service monitor"]).has("fault", "does not admit tcp 8080");

    let listener = format!("/listeners/{}", text(&balancer["listeners"][0]["id"]));
    patient.octavia(
        &balancer,
        "PUT",
        &listener,
        json!({"listener": {"allowed_cidrs": ["192.0.2.0/24"]}}),
    );
    patient.examine("--from 198.51.100.9").has("fault", "loadBalancerSourceRanges");
}

#[test]
fn behind_ovn_the_node_ports_must_admit_the_clients() {
    let world = World::sandbox("");
    let cluster = Cluster::behind_balancer(&world, "shop.k8s.local", "Internal");
    let patient = Patient { world: &world, cluster };
    patient.cure();
    service(&patient, "shop.k8s.local", "ovn", json!({"protocol_port": 31206}));
    patient.examine("").breaks(&["service security-group"]).has("fault", "from clients outside");

    patient.cluster.edit("cluster --set spec.nodePortAccess=192.0.2.0/24");
    patient.cure();
    patient.examine("").has("warning", "only from 192.0.2.0/24");
    patient.examine("--from 192.0.2.9").has("ok", "open to tcp 31206 from 192.0.2.9/32");
    patient.follow("--from 198.51.100.9", "does not admit tcp 31206");
    patient.follow("", "admits tcp 31206 only from");
}
