//! Ways to reach the API. In each, the cloud, the certificate, DNS and the kubeconfig agree.

mod addresses;
mod balancers;
mod dns;
mod routers;

use std::net::Ipv4Addr;
use std::process::Command;

use nodeup_bundle::Bundle;
use serde_json::{Value, json};
use x509_parser::extensions::GeneralName;
use x509_parser::pem::parse_x509_pem;

use crate::support::{Cluster, World};

const BALANCER: &str = "spec.api.loadBalancer";
const OPENSTACK: &str = "spec.cloudConfig.openstack";

/// The addresses that Designate holds for a name. On the lab, its name server must say the same.
#[track_caller]
fn records(world: &World, name: &str) -> Value {
    let sets = world.api.list("dns", "/recordsets");
    let set = sets.iter().find(|set| set["name"] == format!("{name}.") && set["type"] == "A");
    let held = set.map_or(Value::Null, |set| set["records"].clone());
    if world.is_real() {
        let keystone = url::Url::parse(world.var("OS_AUTH_URL")).unwrap();
        let server = format!("@{}", keystone.host_str().unwrap());
        let port = std::env::var("LAB_DNS_PORT").unwrap_or_else(|_| "53".into());
        let dig = Command::new("dig").args(["+short", "-p", &port, &server, name]).output();
        let answer = String::from_utf8(dig.unwrap().stdout).unwrap();
        assert_eq!(answer.trim(), held[0].as_str().unwrap_or_default(), "dig {name}");
    }
    held
}

/// What the server in a slot is told at boot.
#[track_caller]
pub fn bundle(world: &World, slot: &str) -> Bundle {
    serde_json::from_value(world.bundle(slot)).unwrap()
}

/// The kubeconfigs, the API server's certificate and the workers all have these addresses.
#[track_caller]
fn assert_reached_at(world: &World, cluster: &Cluster, outside: &str, inside: &str) {
    assert_eq!(cluster.exported_url(""), format!("https://{outside}:443"));
    assert_eq!(cluster.exported_url("--internal"), format!("https://{inside}:443"));
    assert_eq!(json!(bundle(world, "workers-1").api_addresses), json!([inside]));

    let keys = bundle(world, "control-1").control_plane.unwrap().keys;
    let (_, pem) = parse_x509_pem(keys.api_server.as_bytes()).unwrap();
    let certificate = pem.parse_x509().unwrap();
    let names = &certificate.subject_alternative_name().unwrap().unwrap().value.general_names;
    for host in [outside, inside, &format!("api.internal.{}", cluster.name)] {
        let octets = host.parse().map(|address: Ipv4Addr| address.octets());
        let name =
            octets.as_ref().map_or(GeneralName::DNSName(host), |it| GeneralName::IPAddress(it));
        assert!(names.contains(&name), "{host} is not in {names:?}");
    }
}

/// The edit is refused before any write, and is then taken back.
#[track_caller]
fn assert_refused(world: &World, cluster: &Cluster, edit: &str, reason: &str) {
    let cloud = || world.holdings().into_iter().filter(|it| !it.starts_with("object "));
    let before: Vec<String> = cloud().collect();
    let good = cluster.kopstack("get cluster -o yaml").succeeds().stdout;
    cluster.edit(&format!("cluster {edit}"));
    cluster.kopstack("update cluster --yes").fails().says(reason).says("hint:");
    assert_eq!(cloud().collect::<Vec<_>>(), before);
    cluster.kopstack("replace -f -").stdin(&good).succeeds();
}

fn external_network(world: &World) -> Value {
    world.api.list("network", "/networks?router:external=true")[0]["id"].clone()
}

fn hold_floating_ip(world: &World) -> Value {
    let ip = json!({"floating_network_id": external_network(world), "description": "mine"});
    world.api.post("network", "/floatingips", json!({"floatingip": ip}))
}
