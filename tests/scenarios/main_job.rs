//! From a manifest to a cluster behind an internal balancer, and back to an empty project.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Cluster, World, fixture, text};

#[test]
fn create_preview_apply_edit_export_delete() {
    main_job(&World::new(), false);
}

#[test]
fn on_ovn() {
    main_job(&World::sandbox("--like ovn"), true);
}

#[test]
fn on_rgw() {
    main_job(&World::sandbox("--like rgw"), true);
}

#[test]
fn on_openstack_helm() {
    main_job(&World::sandbox("--like openstack-helm"), true);
}

#[test]
fn on_ovhcloud() {
    main_job(&World::sandbox("--like ovhcloud"), true);
}

fn main_job(world: &World, rolls: bool) {
    let cluster = Cluster::stored(world, "internal.k8s.local", &fixture("internal-balancer.yaml"));

    let before = world.holdings();
    let preview = cluster.kopstack("update cluster").metered().succeeds();
    preview.prints("+ create").prints("Must specify --yes").omits("\u{1b}");
    assert_eq!(preview.writes(), 0, "{preview}");
    assert_eq!(world.holdings(), before);

    cluster.kopstack("update cluster --yes").succeeds().says("created server").omits("\u{1b}");
    servers_are_where_the_spec_puts_them(world, &cluster);
    // OVN has no allow lists, and hands the client's address on to the control planes.
    let is_ovn =
        cluster.marked("load-balancer", "/lbaas/loadbalancers", "api")["provider"] == "ovn";
    only_the_bastion_is_exposed(world, &cluster, is_ovn);
    the_balancer_serves_the_control_planes(world, &cluster);

    let quiet = cluster.kopstack("update cluster").metered().succeeds();
    assert_eq!(quiet.stdout, "No changes need to be applied\n");
    // Cinder's zones are asked for only where they are not Nova's.
    let has_own_zones = world.api.list("volumev3", "/os-availability-zone").len() == 1;
    assert!(quiet.requests().len() <= 30 + usize::from(has_own_zones), "{quiet}");
    assert_eq!(quiet.writes(), 0);
    let again = cluster.kopstack("update cluster --yes").metered().succeeds();
    let changes = again.requests().iter().filter(|call| !matches!(&*call.method, "GET" | "HEAD"));
    let changes = changes.filter(|call| !matches!(&*call.service, "identity" | "object-store"));
    assert_eq!(changes.count(), 0, "{again}");

    let narrow = r"sed -i -e '/^  - ::.0$/d' -e 's,- 0.0.0.0/0,- 198.51.100.0/24,'";
    cluster.kopstack("edit cluster").env("EDITOR", narrow).succeeds();
    let preview = cluster.preview();
    preview.prints("changed in the spec");
    match is_ovn {
        true => preview.prints("+ tcp 443 from 198.51.100.0/24").prints("will be cut"),
        false => preview.prints("+ 198.51.100.0/24").prints("lose access"),
    };
    preview.omits("outdated");
    cluster.apply();
    assert_eq!(api_clients(world, &cluster, is_ovn), ["10.0.0.0/16", "198.51.100.0/24"]);
    assert_eq!(cluster.ingress("bastion"), ["tcp 22 198.51.100.0/24"]);

    if rolls {
        a_roll_replaces_every_server(world, &cluster);
    }

    cluster.kopstack("export kubeconfig --admin").succeeds();
    let vip = cluster.marked("load-balancer", "/lbaas/loadbalancers", "api")["vip_address"].clone();
    assert!(world.read(".kube/config").contains(&format!("server: https://{}:443", text(&vip))));
    let mode = world.path(".kube/config").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    let before = world.holdings();
    let preview = cluster.kopstack("delete cluster").metered().succeeds();
    preview.prints("load-balancer").prints("Must specify --yes");
    assert_eq!((preview.writes(), world.holdings()), (0, before));
    cluster.delete();
    assert_eq!(world.holdings(), [""; 0]);
    assert!(!world.read(".kube/config").contains(&cluster.name));
}

fn sorted(list: &Value) -> Vec<&str> {
    let mut texts: Vec<&str> = list.as_array().unwrap().iter().map(text).collect();
    texts.sort_unstable();
    texts
}

fn api_clients(world: &World, cluster: &Cluster, is_ovn: bool) -> Vec<String> {
    if is_ovn {
        let rules = cluster.ingress("control-plane");
        return rules.iter().filter_map(|it| it.strip_prefix("tcp 443 ")).map(Into::into).collect();
    }
    let listener = &world.api.list("load-balancer", "/lbaas/listeners")[0];
    sorted(&listener["allowed_cidrs"]).into_iter().map(Into::into).collect()
}

fn a_roll_replaces_every_server(world: &World, cluster: &Cluster) {
    let ids =
        || world.api.list("compute", "/servers/detail").into_iter().map(|it| it["id"].clone());
    let before = Vec::from_iter(ids());
    let roll = "rolling-update cluster --yes --force --cloudonly \
        --bastion-interval 0 --control-plane-interval 0 --node-interval 0";
    cluster.kopstack(roll).succeeds();
    assert!(ids().all(|id| !before.contains(&id)));
    servers_are_where_the_spec_puts_them(world, cluster);
    the_balancer_serves_the_control_planes(world, cluster);
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");
}

fn servers_are_where_the_spec_puts_them(world: &World, cluster: &Cluster) {
    assert_eq!(world.api.list("compute", "/servers/detail").len(), 7);
    assert_eq!(world.api.list("volumev3", "/volumes").len(), 6);
    // Its subnet is named utility-muc5-a; the zone is the subnet's `zone`, not its name.
    assert_eq!(cluster.server("bastions-1")["OS-EXT-AZ:availability_zone"], "muc5-a");
    for member in ["a", "b", "d"] {
        let server = cluster.server(&format!("control-plane-muc5-{member}-1"));
        assert_eq!(server["status"], "ACTIVE");
        assert_eq!(server["OS-EXT-AZ:availability_zone"], format!("muc5-{member}"));
        for etcd in ["main", "events"] {
            let volume =
                cluster.marked("volumev3", "/volumes/detail", &format!("etcd-{etcd}-{member}"));
            assert_eq!(volume["attachments"][0]["server_id"], server["id"]);
            assert_eq!((&volume["size"], &volume["volume_type"]), (&json!(20), &json!("rbd_fast")));
        }
    }

    let instances = cluster.kopstack("get instances -o json").succeeds().json();
    let instances = instances.as_array().unwrap();
    assert_eq!(instances.iter().filter(|it| it["status"] == "UpToDate").count(), 7);
    let bastion = instances.iter().find(|it| it["instanceGroup"] == "bastions").unwrap();
    assert_eq!(bastion["externalIP"], cluster.floating_ip("bastions-1"));
    assert_eq!(bastion["internalIP"], cluster.fixed_ip("bastions-1"));
}

fn only_the_bastion_is_exposed(world: &World, cluster: &Cluster, is_ovn: bool) {
    let floating = world.api.list("network", "/floatingips");
    let bound: Vec<&str> = floating.iter().map(|ip| text(&ip["fixed_ip_address"])).collect();
    assert_eq!(bound, [cluster.fixed_ip("bastions-1")]);
    assert_eq!(cluster.ingress("bastion"), ["tcp 22 0.0.0.0/0", "tcp 22 ::/0"]);
    let common = [
        "4 masters",
        "4 nodes",
        "tcp 10250 masters",
        "tcp 10250 nodes",
        "tcp 179 masters",
        "tcp 179 nodes",
        "tcp 22 bastion",
    ];
    let mut control_plane = vec!["tcp 2379-2382 masters", "tcp 443 10.0.0.0/16"];
    if is_ovn {
        control_plane.extend(["tcp 443 0.0.0.0/0", "tcp 443 ::/0"]);
        control_plane.sort_unstable();
    }
    assert_eq!(cluster.ingress("control-plane"), [&common[..], &control_plane].concat());
    let nodes = ["tcp 30000-32767 10.0.0.0/16", "udp 30000-32767 10.0.0.0/16"];
    assert_eq!(cluster.ingress("nodes"), [&common[..], &nodes].concat());
}

fn the_balancer_serves_the_control_planes(world: &World, cluster: &Cluster) {
    let listener = &world.api.list("load-balancer", "/lbaas/listeners")[0];
    assert_eq!(listener["provisioning_status"], "ACTIVE");
    assert_eq!((&listener["protocol"], &listener["protocol_port"]), (&json!("TCP"), &json!(443)));
    let members = format!("/lbaas/pools/{}/members", text(&listener["default_pool_id"]));
    let members = world.api.list("load-balancer", &members);
    let addresses: Value = members.iter().map(|member| member["address"].clone()).collect();
    let ports =
        ["a", "b", "d"].map(|zone| cluster.fixed_ip(&format!("control-plane-muc5-{zone}-1")));
    assert_eq!(sorted(&addresses), sorted(&json!(ports)));
    assert_eq!(world.api.list("load-balancer", "/lbaas/healthmonitors").len(), 1);
}
