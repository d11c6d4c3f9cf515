//! Ways to reach the API. In each, the cloud, DNS and the kubeconfig agree.

use serde_json::{Value, json};

use crate::support::{Cluster, World, text};

fn records(world: &World, name: &str) -> Value {
    let sets = world.api.list("dns", "/recordsets");
    let set = sets.iter().find(|set| set["name"] == format!("{name}.") && set["type"] == "A");
    set.map_or(Value::Null, |set| set["records"].clone())
}

#[test]
fn a_public_ovn_balancer_with_dns() {
    let world = World::new();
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
    assert_eq!(cluster.exported_url(""), format!("https://{public}:443"));
    assert_eq!(cluster.exported_url("--internal"), format!("https://{vip}:443"));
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

    cluster.edit("cluster --set spec.cloudConfig.openstack.loadbalancer.useOctavia=true");
    cluster.kopstack("update cluster").fails().says("this cloud has no Octavia");
    cluster.delete();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn dns_needs_a_zone_and_a_free_name() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "prod.sandbox.test");
    cluster.edit("cluster --set spec.topology.dns.type=Public");
    let refused = cluster.kopstack("update cluster --yes").fails();
    refused.says("zones tried: api.prod.sandbox.test. prod.sandbox.test. sandbox.test. test.");

    Cluster::zone(&world);
    let sets = format!("/zones/{}/recordsets", text(&world.api.list("dns", "/zones")[0]["id"]));
    let theirs = json!({"name": "api.prod.sandbox.test.", "type": "A", "records": ["192.0.2.1"]});
    let theirs = format!("{sets}/{}", text(&world.api.post("dns", &sets, theirs)["id"]));
    cluster.kopstack("update cluster --yes").fails().says("is not this cluster's");
    assert!(world.api.list("network", "/routers").is_empty());

    world.api.delete("dns", &theirs);
    world.api.wait_gone("dns", &theirs);
    cluster.apply();
    assert_eq!(records(&world, "api.prod.sandbox.test"), json!([cluster.floating_ip("control-1")]));
    assert_eq!(cluster.exported_url(""), "https://api.prod.sandbox.test:443");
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
