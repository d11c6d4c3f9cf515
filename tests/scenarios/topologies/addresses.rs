//! Which address the API gets, and that it keeps it.

use serde_json::{Value, json};

use super::{BALANCER, OPENSTACK, assert_reached_at, assert_refused, hold_floating_ip, records};
use crate::support::{Cluster, World, text};

#[test]
fn an_internal_balancer_gets_no_floating_ip_and_its_name_is_published() {
    let world = World::new();
    let name = format!("inner.{}", Cluster::zone(&world));
    let cluster = Cluster::behind_balancer(&world, &name, "Internal");
    cluster.edit(&format!(
        "cluster --set spec.topology.dns.type=Private --set {BALANCER}.useForInternalApi=true"
    ));
    let progress = cluster.apply().stderr;
    let at = |line: &str| progress.find(line).unwrap_or_else(|| panic!("{line}: {progress}"));
    assert!(at(&format!("created dns-record api.internal.{name}")) < at("created server control"));

    let vip = cluster.fixed_ip("api");
    assert_eq!(world.api.list("network", "/floatingips"), [Value::Null; 0]);
    assert_reached_at(&world, &cluster, &vip, &vip);
    assert_eq!(records(&world, &format!("api.{name}")), json!([vip]));
    assert_eq!(records(&world, &format!("api.internal.{name}")), json!([vip]));

    cluster.edit(&format!("cluster --set {BALANCER}.useForInternalApi=false"));
    cluster.apply();
    let control_plane = cluster.fixed_ip("control-1");
    assert_eq!(records(&world, &format!("api.internal.{name}")), json!([control_plane]));
    cluster.delete();
    assert_eq!(records(&world, &format!("api.internal.{name}")), Value::Null);
    assert_eq!(world.holdings().len(), 1, "only the zone is left");
}

#[test]
fn a_chosen_vip_and_a_held_floating_ip_serve_several_ports() {
    let world = World::new();
    let (api, held) = (&world.api, hold_floating_ip(&world));
    let (address, path) =
        (text(&held["floating_ip_address"]), format!("/floatingips/{}", text(&held["id"])));
    let before = world.holdings();
    let cluster = Cluster::behind_balancer(&world, "held.k8s.local", "Public");
    cluster.edit(&format!(
        "cluster --set {BALANCER}.fixedIP=10.20.0.10 --set {BALANCER}.floatingIP={address} \
         --set {BALANCER}.additionalPorts=8132 --set {BALANCER}.idleTimeoutSeconds=7200"
    ));
    cluster.apply();
    assert_reached_at(&world, &cluster, address, "10.20.0.10");
    let bound = api.get("network", &path);
    assert_eq!(
        (&bound["fixed_ip_address"], &bound["description"]),
        (&json!("10.20.0.10"), &json!("mine"))
    );
    assert_eq!(services(&world), ["443 7200000 443 2", "8132 7200000 8132 2"]);
    assert!(cluster.ingress("control-plane").contains(&"tcp 8132 10.20.0.0/16".into()));

    cluster.edit(&format!(
        "cluster --unset {BALANCER}.additionalPorts --set {BALANCER}.additionalPorts=9345 \
         --unset {BALANCER}.idleTimeoutSeconds --set {BALANCER}.monitor.delay=10"
    ));
    cluster.apply().omits("outdated");
    assert_eq!(services(&world), ["443 3600000 443 10", "9345 3600000 9345 10"]);
    assert_eq!(api.list("load-balancer", "/lbaas/pools").len(), 2);
    assert!(!cluster.ingress("control-plane").iter().any(|rule| rule.contains("8132")));

    let mark = cluster.marked("network", "/ports", "api")["description"].clone();
    let id = text(&mark).split(' ').nth(2).unwrap();
    cluster.kopstack("delete cluster --unregister --yes").succeeds();
    cluster.kopstack(&format!("delete cluster --id {id} --yes")).succeeds();
    let kept = api.get("network", &path);
    assert_eq!((&kept["port_id"], &kept["description"]), (&Value::Null, &json!("mine")));
    assert_eq!(world.holdings(), before);
}

/// For each listener: its port, its idle timeout, its one member's port and its monitor's delay.
fn services(world: &World) -> Vec<String> {
    let get = |path: String| world.api.get("load-balancer", &format!("/lbaas/{path}"));
    let describe = |listener: &Value| {
        let pool = get(format!("pools/{}", text(&listener["default_pool_id"])));
        let member =
            get(format!("pools/{}/members/{}", text(&pool["id"]), text(&pool["members"][0]["id"])));
        let monitor = get(format!("healthmonitors/{}", text(&pool["healthmonitor_id"])));
        for part in [listener, &pool, &member, &monitor] {
            assert_eq!(part["provisioning_status"], "ACTIVE", "{part}");
        }
        let (port, idle) = (&listener["protocol_port"], &listener["timeout_client_data"]);
        format!("{port} {idle} {} {}", member["protocol_port"], monitor["delay"])
    };
    let listeners = world.api.list("load-balancer", "/lbaas/listeners");
    let mut lines: Vec<String> = listeners.iter().map(describe).collect();
    lines.sort();
    lines
}

#[test]
fn a_live_clusters_address_does_not_move() {
    let moves = "would move the API address of a live cluster";
    let world = World::thorough();
    let [held, other] = [(); 2].map(|()| hold_floating_ip(&world)["floating_ip_address"].clone());
    let hold = |address: &Value| format!("--set {BALANCER}.floatingIP={}", text(address));

    let public = Cluster::behind_balancer(&world, "public.k8s.local", "Public");
    public.edit(&format!("cluster {} --set {BALANCER}.fixedIP=10.20.0.10", hold(&held)));
    public.apply();
    for edit in [
        hold(&other),
        format!("--unset {BALANCER}.floatingIP"),
        format!("--set {BALANCER}.fixedIP=10.20.0.11"),
    ] {
        assert_refused(&world, &public, &edit, moves);
    }

    let internal = Cluster::behind_balancer(&world, "internal.k8s.local", "Internal");
    internal.apply();
    let open = format!("--set {BALANCER}.type=Public");
    assert_refused(&world, &internal, &open, moves);
    assert_refused(&world, &internal, &format!("{open} {}", hold(&held)), "is in use on port");
    let stranger = hold(&json!("192.0.2.1"));
    assert_refused(
        &world,
        &internal,
        &format!("{open} {stranger}"),
        "no floating IP of this project",
    );
    internal.edit(&format!("cluster --set {BALANCER}.fixedIP={}", internal.fixed_ip("api")));
    internal.preview().prints("No changes");

    let bare = Cluster::small(&world, "bare.k8s.local");
    bare.apply();
    assert_refused(
        &world,
        &bare,
        &format!("--set {OPENSTACK}.loadbalancer.useOctavia=true --set {BALANCER}.type=Public"),
        moves,
    );
    assert_refused(&world, &bare, "--set spec.subnets[0].type=Private", moves);
}

#[test]
fn the_clusters_own_floating_ip_can_be_made_the_users() {
    let world = World::sandbox("");
    let cluster = Cluster::behind_balancer(&world, "gift.k8s.local", "Public");
    cluster.apply();
    let own = cluster.marked("network", "/floatingips", "api");
    let edit = format!("--set {BALANCER}.floatingIP={}", text(&own["floating_ip_address"]));
    assert_refused(&world, &cluster, &edit, "--description ''");

    let path = format!("/floatingips/{}", text(&own["id"]));
    world.api.put("network", &path, json!({"floatingip": {"description": ""}}));
    cluster.edit(&format!("cluster {edit}"));
    cluster.apply().omits("outdated");
    cluster.delete();
    assert_eq!(world.holdings(), [format!("floating-ip  {}", text(&own["id"]))]);
}

#[test]
fn no_external_network_at_all() {
    for router in ["", ".externalNetwork"] {
        let world = World::thorough();
        let cluster = Cluster::small(&world, "closed.k8s.local");
        cluster.edit(&format!(
            "cluster --unset {OPENSTACK}.router{router} --set {OPENSTACK}.loadbalancer.useOctavia=true"
        ));
        cluster.apply();
        let vip = cluster.fixed_ip("api");
        assert_reached_at(&world, &cluster, &vip, &vip);
        assert!(world.api.list("network", "/floatingips").is_empty());
        let routers = world.api.list("network", "/routers");
        assert!(routers.iter().all(|router| router["external_gateway_info"].is_null()));

        let public =
            cluster.kopstack(&format!("edit cluster --set {BALANCER}.type=Public")).fails();
        public.says("a Public balancer needs");
        cluster.edit("ig workers --set spec.minSize=2");
        cluster.apply();
        cluster.delete();
        assert_eq!(world.holdings(), [""; 0]);
    }
}

#[test]
fn settings_that_cannot_work_are_refused_when_stored() {
    let world = World::offline();
    let cluster = Cluster::behind_balancer(&world, "bad.k8s.local", "Internal");
    for (setting, reason) in [
        ("fixedIP=10.21.0.5", "in none of spec.subnets"),
        ("fixedIP=10.20.0.1", "the gateway of 10.20.0.0/16"),
        ("fixedIP=10.20.255.255", "no host's address"),
        ("floatingIP=203.0.113.9", "an Internal balancer has no floating IP"),
        ("additionalPorts=443", "listens on 443 already"),
        ("additionalPorts=80,80", "listens on 80 already"),
        ("additionalPorts=0", "from 1 to 65535"),
        ("additionalPorts=65536", "at most 65535"),
        ("monitor.timeout=2", "must be less than `delay`"),
        ("monitor.maxRetriesDown=11", "at most 10"),
        ("idleTimeoutSeconds=0", "at least 1"),
        (&format!("flavor=a --set {OPENSTACK}.loadbalancer.flavorID=b"), "not both"),
        (&format!("flavor=a --set {OPENSTACK}.loadbalancer.provider=ovn"), "no such setting"),
    ] {
        cluster.kopstack(&format!("edit cluster --set {BALANCER}.{setting}")).fails().says(reason);
    }
}
