//! Balancer services and providers, and clouds that lack or differ in other services.

use serde_json::{Value, json};

use super::{BALANCER, OPENSTACK, assert_reached_at, assert_refused};
use crate::support::{Cluster, World, text};

fn on_neutron<'a>(world: &'a World, name: &str) -> Cluster<'a> {
    let cluster = Cluster::behind_balancer(world, name, "Public");
    cluster.edit(&format!(
        "cluster --set {OPENSTACK}.loadbalancer.useOctavia=false \
         --set {OPENSTACK}.loadbalancer.provider=haproxy"
    ));
    cluster
}

#[test]
fn neutron_lbaas_gets_our_security_group_on_its_vip_port() {
    let world = World::sandbox("--neutron-lbaas --without octavia");
    let (api, cluster) = (&world.api, on_neutron(&world, "old.k8s.local"));
    cluster.apply().says("Services get no load balancers");
    let (vip, public) = (cluster.fixed_ip("api"), cluster.floating_ip("api"));
    assert_reached_at(&world, &cluster, &public, &vip);
    let port = cluster.marked("network", "/ports", "api");
    let group = cluster.marked("network", "/security-groups", "api");
    assert_eq!(port["id"], api.list("network", "/lbaas/loadbalancers")[0]["vip_port_id"]);
    assert_eq!(port["security_groups"], json!([group["id"]]));
    assert_eq!(cluster.ingress("api"), ["tcp 443 10.20.0.0/16", "tcp 443 198.51.100.0/24"]);
    assert!(cluster.ingress("control-plane").contains(&"tcp 443 api".into()));

    let pool = api.list("network", "/lbaas/pools").remove(0);
    let members = format!("/lbaas/pools/{}/members", text(&pool["id"]));
    let member = format!("{members}/{}", text(&api.list("network", &members)[0]["id"]));
    api.put("network", &member, json!({"member": {"weight": 0}}));
    let groups = json!({"port": {"security_groups": []}});
    api.put("network", &format!("/ports/{}", text(&port["id"])), groups);
    cluster.edit(&format!("cluster --set {BALANCER}.additionalPorts=8132"));
    cluster.apply();
    assert_eq!(cluster.marked("network", "/ports", "api")["security_groups"], json!([group["id"]]));
    assert_eq!(api.list("network", &members)[0]["weight"], 1);
    assert_eq!(api.list("network", "/lbaas/healthmonitors").len(), 2);
    assert!(cluster.ingress("api").contains(&"tcp 8132 198.51.100.0/24".into()));
    assert_refused(&world, &cluster, &format!("--set {BALANCER}.flavor=a"), "cannot honour");

    let id = text(&port["description"]).split(' ').nth(2).unwrap();
    cluster.kopstack("delete cluster --unregister --yes").succeeds();
    cluster.kopstack(&format!("delete cluster --id {id} --yes")).succeeds();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn neutron_lbaas_beside_octavia_survives_lost_replies_and_is_not_swapped_live() {
    let world = World::sandbox("--neutron-lbaas");
    let cluster = on_neutron(&world, "both.k8s.local");
    cluster.edit(&format!("cluster --set {BALANCER}.fixedIP=10.20.0.2"));
    let apply = cluster.kopstack("update cluster --yes");
    apply.fault("drop:1:POST .*/loadbalancers$").fault("drop:1:POST .*/pools$").succeeds();
    cluster.preview().prints("No changes");
    assert_eq!(cluster.fixed_ip("api"), "10.20.0.2");
    assert_eq!(world.api.list("network", "/lbaas/pools").len(), 1);
    assert!(world.api.list("load-balancer", "/lbaas/loadbalancers").is_empty());

    let octavia = format!("--set {OPENSTACK}.loadbalancer.useOctavia=true");
    assert_refused(&world, &cluster, &octavia, "would move the API address");
    cluster.delete();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn without_neutron_lbaas_octavia_is_used_with_a_notice() {
    let world = World::thorough();
    let cluster = on_neutron(&world, "new.k8s.local");
    cluster.apply().says("this cloud has no Neutron LBaaS: using Octavia");
    assert_eq!(
        cluster.marked("load-balancer", "/lbaas/loadbalancers", "api")["provider"],
        "amphora"
    );
    cluster.delete();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn ovn_as_the_clouds_default_gets_no_allow_list_that_it_would_refuse() {
    let world = World::sandbox("--balancer-providers ovn,amphora");
    let cluster = Cluster::behind_balancer(&world, "two.k8s.local", "Public");
    cluster.apply();
    assert_eq!(
        cluster.marked("load-balancer", "/lbaas/loadbalancers", "api")["provider"],
        "amphora"
    );

    let world = World::sandbox("--balancer-providers ovn");
    let cluster = Cluster::behind_balancer(&world, "one.k8s.local", "Public");
    let timeout = format!("--set {BALANCER}.idleTimeoutSeconds=60");
    assert_refused(&world, &cluster, &timeout, "only provider, cannot honour");
    cluster.edit(&format!("cluster --set {BALANCER}.additionalPorts=8132"));
    cluster.apply();
    for pool in world.api.list("load-balancer", "/lbaas/pools") {
        assert_eq!(pool["lb_algorithm"], "SOURCE_IP_PORT");
    }
    assert!(cluster.ingress("control-plane").contains(&"tcp 8132 198.51.100.0/24".into()));
    cluster.delete();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn a_new_flavor_or_zone_replaces_the_balancer_at_the_same_addresses() {
    let world = World::sandbox("");
    let cluster = Cluster::behind_balancer(&world, "sized.k8s.local", "Public");
    assert_refused(&world, &cluster, &format!("--set {BALANCER}.flavor=singel"), "single");
    let zone = format!("--set {BALANCER}.availabilityZone=muc5");
    assert_refused(&world, &cluster, &format!("{zone}-c"), "no balancer zone");
    cluster.edit(&format!("cluster --set {BALANCER}.flavor=single {zone}-a"));
    cluster.apply();
    let (vip, public) = (cluster.fixed_ip("api"), cluster.floating_ip("api"));

    let flavor = world.api.find("load-balancer", "/lbaas/flavors", "active-standby")["id"].clone();
    cluster.edit(&format!("cluster --set {BALANCER}.flavor={} {zone}-b", text(&flavor)));
    cluster.apply().prints("cannot be reached until the new balancer is active").omits("outdated");
    let balancer = cluster.marked("load-balancer", "/lbaas/loadbalancers", "api");
    assert_eq!(
        (&balancer["flavor_id"], &balancer["availability_zone"]),
        (&flavor, &json!("muc5-b"))
    );
    assert_reached_at(&world, &cluster, &public, &vip);
    cluster.delete();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn cinders_zones_need_not_be_novas() {
    let zones = |world: &World| -> Vec<Value> {
        let volumes = world.api.list("volumev3", "/volumes/detail");
        volumes.iter().map(|volume| volume["availability_zone"].clone()).collect()
    };
    let world = World::sandbox("--volume-zones nova");
    let cluster = Cluster::small(&world, "one.k8s.local");
    cluster.apply();
    assert_eq!(zones(&world), ["nova"]);

    let world = World::sandbox("--volume-zones ceph-1,ceph-2");
    let cluster = Cluster::small(&world, "two.k8s.local");
    cluster
        .kopstack("update cluster --yes")
        .fails()
        .says("override-volume-az to one of: ceph-1, ceph-2");
    assert!(world.api.list("network", "/routers").is_empty());
    cluster.edit(&format!("cluster --set {OPENSTACK}.blockStorage.override-volume-az=ceph-2"));
    cluster.apply();
    assert_eq!(zones(&world), ["ceph-2"]);
    let elsewhere = format!("--set {OPENSTACK}.blockStorage.override-volume-az=ceph-1");
    assert_refused(&world, &cluster, &elsewhere, "volume etcd-main-a");
    cluster.delete();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn an_allow_list_without_ipv4_ranges_still_shuts_the_balancer() {
    let world = World::sandbox("");
    let cluster = Cluster::behind_balancer(&world, "six.k8s.local", "Public");
    cluster.edit(
        "cluster --unset spec.kubernetesApiAccess --set spec.kubernetesApiAccess=2001:db8::/32",
    );
    cluster.apply();
    let listener = &world.api.list("load-balancer", "/lbaas/listeners")[0];
    assert_eq!(listener["allowed_cidrs"], json!(["10.20.0.0/16"]));
}
