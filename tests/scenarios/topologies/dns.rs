//! The API's names.

use serde_json::{Value, json};

use super::{assert_reached_at, records};
use crate::support::{Cluster, World, text};

#[test]
fn a_public_ovn_balancer_with_dns() {
    let world = World::like("ovn");
    let zone = Cluster::zone(&world);
    let cluster = Cluster::behind_balancer(&world, &format!("ovn.{zone}"), "Public");
    cluster.edit(
        "cluster --set spec.topology.dns.type=Public --set spec.api.loadBalancer.useForInternalApi=true \
         --set spec.cloudConfig.openstack.loadbalancer.provider=ovn",
    );
    cluster.apply();

    let (vip, public) = (cluster.fixed_ip("api"), cluster.floating_ip("api"));
    assert_eq!(records(&world, &format!("api.ovn.{zone}")), json!([public]));
    assert_eq!(records(&world, &format!("api.internal.ovn.{zone}")), json!([vip]));
    assert_reached_at(&world, &cluster, &public, &vip);
    // OVN cannot filter, and hands on the client's address.
    assert!(cluster.ingress("control-plane").contains(&"tcp 443 198.51.100.0/24".into()));

    cluster.edit(&format!("cluster --set spec.masterPublicName=k8s.{zone}"));
    cluster.apply();
    assert_eq!(records(&world, &format!("k8s.{zone}")), json!([public]));
    assert_eq!(records(&world, &format!("api.ovn.{zone}")), Value::Null);
    cluster.delete();
    assert_eq!(world.holdings().len(), 1, "only the zone is left");
}

#[test]
fn no_balancer_on_a_cloud_without_octavia_or_designate() {
    let world = World::sandbox("--without load-balancer --without dns --page-size 2");
    let cluster = Cluster::small(&world, "plain.k8s.local");
    cluster.edit("cluster --set spec.topology.dns.type=Public");
    cluster.apply().says("goes without DNS");
    assert_eq!(
        cluster.exported_url(""),
        format!("https://{}:443", cluster.floating_ip("control-1"))
    );
    assert!(cluster.ingress("control-plane").contains(&"tcp 443 198.51.100.0/24".into()));

    cluster.edit("cluster --set spec.masterPublicName=k8s.example.org");
    cluster.kopstack("update cluster").fails().says("this cloud has no Designate");
    cluster.edit("cluster --set spec.cloudConfig.openstack.loadbalancer.useOctavia=true");
    cluster.edit("cluster --set spec.api.loadBalancer.type=Public");
    cluster.kopstack("update cluster").fails().says("this cloud has no Octavia");
    cluster.delete();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn dns_needs_a_zone_and_a_free_name() {
    let world = World::thorough();
    let zone = format!("{}.test", world.var("OS_PROJECT_NAME"));
    let api = &format!("api.prod.{zone}");
    let cluster = Cluster::small(&world, &format!("prod.{zone}"));
    cluster.edit("cluster --set spec.topology.dns.type=Public");
    let refused = cluster.kopstack("update cluster --yes").fails();
    refused.says(&format!("zones tried: {api}. prod.{zone}. {zone}. test."));

    Cluster::zone(&world);
    let sets = format!("/zones/{}/recordsets", text(&world.api.list("dns", "/zones")[0]["id"]));
    let theirs = json!({"name": format!("{api}."), "type": "A", "records": ["192.0.2.1"]});
    let theirs = format!("{sets}/{}", text(&world.api.post("dns", &sets, theirs)["id"]));
    cluster.kopstack("update cluster --yes").fails().says("is not this cluster's");
    assert!(world.api.list("network", "/routers").is_empty());

    world.api.delete("dns", &theirs);
    world.api.wait_gone("dns", &theirs);
    cluster.apply();
    assert_eq!(records(&world, api), json!([cluster.floating_ip("control-1")]));
    assert_reached_at(&world, &cluster, api, &cluster.fixed_ip("control-1"));

    cluster.edit("cluster --set spec.topology.dns.type=Private");
    cluster.preview().prints("No changes");
    let address = cluster.floating_ip("control-1");
    assert_eq!(cluster.exported_url(""), format!("https://{address}:443"));
    cluster.edit("cluster --set spec.topology.dns.type=None");
    cluster.apply();
    assert_eq!(records(&world, api), Value::Null);
    cluster.delete();
    assert_eq!(world.holdings().len(), 1, "only the zone is left");
}
