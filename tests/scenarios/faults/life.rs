//! One small cluster that has every kind of resource, beside a neighbour.

use serde_json::{Value, json};

use crate::support::{Cluster, Run, World, fixture, text};

pub const NAME: &str = "life.faults.test";
pub const SAVE: &str = "replace --force -f -";

pub fn kopstack(world: &World, args: &str) -> Run {
    lighten(Cluster::named(world, NAME).kopstack(args))
}

/// The sandbox needs no root certificates, and reading them is a fifth of a preview's work.
pub fn lighten(run: Run) -> Run {
    run.env("SSL_CERT_FILE", "/dev/null")
}

/// The Cluster, its groups `control` and `workers`, and its key.
pub fn documents() -> Vec<Value> {
    let text = fixture("two-servers.yaml").replace("two.k8s.local", NAME);
    let mut documents: Vec<Value> =
        text.split("---\n").map(|it| serde_yaml::from_str(it).unwrap()).collect();
    let spec = &mut documents[0]["spec"];
    spec["subnets"][0]["type"] = json!("Private");
    spec["subnets"][0]["cidr"] = json!("10.20.0.0/24");
    spec["api"] = json!({"loadBalancer": {"type": "Public"}});
    spec["cloudConfig"]["openstack"]["loadbalancer"] = json!({"useOctavia": true});
    spec["topology"]["dns"]["type"] = json!("Public");
    spec["cloudLabels"] = json!({"team": "core"});
    documents.push(json!({
        "apiVersion": "kops.k8s.io/v1alpha2", "kind": "SSHCredential",
        "metadata": {"name": "admin", "labels": {"kops.k8s.io/cluster": NAME}},
        "spec": {"publicKey": fixture("id.pub").trim()},
    }));
    documents
}

pub fn manifest(documents: &[Value]) -> String {
    documents.iter().map(|document| format!("---\n{document}\n")).collect()
}

/// A sandbox with the cluster's DNS zone. Returns the zone's id too.
pub fn world(flags: &str) -> (World, String) {
    let world = World::sandbox(flags);
    let zone =
        world.api.post("dns", "/zones", json!({"name": "faults.test.", "email": "a@example.org"}));
    let zone = text(&zone["id"]).to_owned();
    world.api.wait_for("dns", &format!("/zones/{zone}"), "ACTIVE");
    (world, zone)
}

/// Such a sandbox, with these documents in its store.
pub fn stored(flags: &str, documents: &[Value]) -> World {
    let (world, _) = world(flags);
    store(&world, documents);
    world
}

pub fn store(world: &World, documents: &[Value]) {
    kopstack(world, SAVE).stdin(&manifest(documents)).succeeds();
}

/// Resources with the names that ours have, marked for a cluster whose name ends in ours.
pub fn add_neighbour(world: &World, zone: &str) {
    let api = &world.api;
    let mark = |name: &str| format!("kopstack/v1 next.{NAME} 0123456789ab {name}");
    let suffix = "next-life-faults-test-kopstack-v1-0123456789ab";
    let neutron = |kind: &str, name: &str, mut fields: Value| {
        fields["description"] = json!(mark(name));
        let path = format!("/{}s", kind.replace('_', "-"));
        api.post("network", &path, json!({kind: fields}))["id"].take()
    };
    let external = api.find("network", "/networks", "external")["id"].take();
    let network = neutron("network", "main", json!({"name": NAME}));
    neutron("subnet", "a", json!({"network_id": network, "ip_version": 4, "cidr": "10.99.0.0/24"}));
    neutron("router", "main", json!({"name": NAME}));
    neutron("floatingip", "api", json!({"floating_network_id": external}));
    let group = neutron("security_group", "nodes", json!({"name": format!("nodes.{NAME}")}));
    let port =
        neutron("port", "workers-1", json!({"network_id": network, "security_groups": [group]}));

    let key = json!({"name": format!("key-{suffix}"), "public_key": fixture("id.pub").trim()});
    api.post("compute", "/os-keypairs", json!({"keypair": key}));
    let group = json!({"name": format!("workers-{suffix}"), "policies": ["anti-affinity"]});
    api.post("compute", "/os-server-groups", json!({"server_group": group}));
    let volume = json!({"size": 1, "metadata": {"kopstack": mark("etcd-main-a")}});
    api.post("volumev3", "/volumes", json!({"volume": volume}));
    let record = json!({
        "name": format!("api.next.{NAME}."), "type": "A", "records": ["192.0.2.9"], "description": mark(""),
    });
    api.post("dns", &format!("/zones/{zone}/recordsets"), record);
    let server = json!({
        "name": "workers-1-next", "networks": [{"port": port}], "metadata": {"kopstack": mark("workers-1")},
        "flavorRef": api.find("compute", "/flavors", "m1.small")["id"],
        "imageRef": api.find("image", "/images", "Debian")["id"],
    });
    let server = api.post("compute", "/servers", json!({"server": server}));
    // The sandbox finishes things in the order in which they were asked for.
    api.wait_for("compute", &format!("/servers/{}", text(&server["id"])), "ACTIVE");
}
