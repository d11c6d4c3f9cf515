//! Changes made by hand in the cloud show up in the preview, and an apply undoes them.

use serde_json::{Value, json};

use crate::support::{Cluster, World, text};

const OCTAVIA: &str = "load-balancer";

fn path(collection: &str, item: &Value) -> String {
    format!("{collection}/{}", text(&item["id"]))
}

#[test]
fn whatever_was_changed_by_hand_is_restored() {
    let world = World::new();
    let name = format!("drift.{}", Cluster::zone(&world));
    let cluster = Cluster::behind_balancer(&world, &name, "Public");
    cluster.edit("cluster --set spec.topology.dns.type=Public --set spec.cloudLabels=team=core");
    cluster.edit("cluster --set spec.cloudConfig.openstack.router.dnsServers=192.0.2.54");
    cluster.apply();

    settings_are_restored(&world, &cluster);
    balancer_parts_are_restored(&world, &cluster);
    deleted_resources_come_back(&world, &cluster);
    cluster.delete();
    let left = world.holdings();
    assert!(left.iter().all(|line| line.starts_with("zone ")), "{left:?}");
}

fn settings_are_restored(world: &World, cluster: &Cluster) {
    let api = &world.api;
    let change = |collection: &str, name: &str, body: Value| {
        api.put("network", &path(collection, &cluster.marked("network", collection, name)), body);
    };
    let rules_before = cluster.ingress("nodes");
    let group = cluster.marked("network", "/security-groups", "nodes");
    for rule in &group["security_group_rules"].as_array().unwrap()[..3] {
        api.delete("network", &path("/security-group-rules", rule));
    }
    let telnet = json!({"security_group_id": group["id"], "direction": "ingress", "protocol": "6",
        "port_range_min": 23, "port_range_max": 23});
    api.post("network", "/security-group-rules", json!({"security_group_rule": telnet}));
    change("/networks", "main", json!({"network": {"name": "renamed"}}));
    change("/subnets", "a", json!({"subnet": {"dns_nameservers": ["192.0.2.53"]}}));
    change("/ports", "workers-1", json!({"port": {"security_groups": []}}));
    change("/floatingips", "api", json!({"floatingip": {"port_id": null}}));

    let server = path("/servers", &cluster.server("workers-1"));
    api.put("compute", &server, json!({"server": {"name": "mine now"}}));
    let labels = json!({"metadata": {"team": "other", "backup": "nightly"}});
    api.post("compute", &format!("{server}/metadata"), labels);
    api.post("compute", &format!("{server}/action"), json!({"os-stop": null}));
    api.wait_for("compute", &server, "SHUTOFF");
    let record = api.find("dns", "/recordsets", "api.internal.");
    let record = format!("/zones/{}{}", text(&record["zone_id"]), path("/recordsets", &record));
    api.put("dns", &record, json!({"records": ["192.0.2.9"]}));
    api.wait_for("dns", &record, "ACTIVE");

    let preview = cluster.preview();
    for expected in [
        "changed outside kopstack; restoring the spec",
        "- tcp 23 from 0.0.0.0/0",
        "renamed -> drift.",
        "192.0.2.53 -> 192.0.2.54",
        "securityGroups  + nodes",
        "(none) -> api",
        "SHUTOFF -> ACTIVE",
        "mine now -> workers-1-",
        "- team=other",
        "- 192.0.2.9",
    ] {
        preview.prints(expected);
    }
    preview.omits("changed in the spec").omits("outdated").omits("backup");
    cluster.apply();
    assert_eq!(cluster.ingress("nodes"), rules_before);
    let server = cluster.server("workers-1");
    assert_eq!(server["status"], "ACTIVE");
    assert_eq!([&server["metadata"]["team"], &server["metadata"]["backup"]], ["core", "nightly"]);
    assert_eq!(api.get("dns", &record)["records"], json!([cluster.fixed_ip("control-1")]));
}

fn balancer_parts_are_restored(world: &World, cluster: &Cluster) {
    let api = &world.api;
    let balancer = cluster.marked(OCTAVIA, "/lbaas/loadbalancers", "api");
    let settle = || api.wait_for(OCTAVIA, &path("/lbaas/loadbalancers", &balancer), "ACTIVE");
    let only = |collection: &str| {
        let items = api.list(OCTAVIA, collection);
        assert_eq!(items.len(), 1, "{items:#?}");
        path(collection, &items[0])
    };
    api.put(OCTAVIA, &only("/lbaas/listeners"), json!({"listener": {"allowed_cidrs": []}}));
    settle();
    api.delete(OCTAVIA, &only("/lbaas/healthmonitors"));
    settle();
    let members = format!("{}/members", only("/lbaas/pools"));
    api.put(OCTAVIA, &only(&members), json!({"member": {"weight": 0}}));
    settle();
    let stray = json!({"loadbalancer_id": balancer["id"], "protocol": "TCP", "protocol_port": 22});
    api.post(OCTAVIA, "/lbaas/listeners", json!({"listener": stray}));
    settle();

    let preview = cluster.preview();
    preview.prints("- 0.0.0.0/0").prints("(weight 0)").prints("- listener TCP 22");
    preview.prints("missing -> present");
    cluster.apply();
    assert_eq!(api.get(OCTAVIA, &only(&members))["weight"], 1);
    assert_eq!(api.get(OCTAVIA, &only("/lbaas/healthmonitors"))["type"], "TCP");

    for part in ["/lbaas/pools", "/lbaas/listeners"] {
        api.delete(OCTAVIA, &only(part));
        settle();
    }
    cluster.apply();
    let pool = api.get(OCTAVIA, &only("/lbaas/listeners"))["default_pool_id"].clone();
    let member = only(&format!("/lbaas/pools/{}/members", text(&pool)));
    assert_eq!(api.get(OCTAVIA, &member)["address"], cluster.fixed_ip("control-1"));
}

fn deleted_resources_come_back(world: &World, cluster: &Cluster) {
    let api = &world.api;
    let addresses =
        || [cluster.fixed_ip("api"), cluster.floating_ip("api"), cluster.fixed_ip("control-1")];
    let volume = || cluster.marked("volumev3", "/volumes/detail", "etcd-main-a");
    let (addresses_before, volume_before) = (addresses(), volume());
    let balancer =
        path("/lbaas/loadbalancers", &cluster.marked(OCTAVIA, "/lbaas/loadbalancers", "api"));
    let server = path("/servers", &cluster.server("control-1"));
    api.delete(OCTAVIA, &format!("{balancer}?cascade=true"));
    api.delete("compute", &server);
    api.wait_gone(OCTAVIA, &balancer);
    api.wait_gone("compute", &server);
    api.delete("network", &path("/ports", &cluster.marked("network", "/ports", "api")));

    cluster.preview().prints("deleted outside kopstack").omits("outdated");
    cluster.apply();
    assert_eq!(addresses(), addresses_before);
    assert_eq!(volume()["id"], volume_before["id"]);
    assert_eq!(volume()["attachments"][0]["server_id"], cluster.server("control-1")["id"]);
}
