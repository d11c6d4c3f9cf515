//! The life of one small cluster that has every kind of resource, beside a neighbour.

use std::sync::OnceLock;

use serde_json::{Value, json};

use crate::support::{Cluster, Kubernetes, Run, World, fixture, text};

pub const NAME: &str = "life.faults.test";

pub struct Step {
    pub name: &'static str,
    command: &'static str,
    /// The version of the spec that it stores, if it does.
    stores: Option<u8>,
}

const SAVE: &str = "replace --force -f -";

pub const STEPS: [Step; 8] = [
    Step { name: "store", command: SAVE, stores: Some(1) },
    Step { name: "create", command: "update cluster --yes", stores: None },
    Step { name: "edit", command: SAVE, stores: Some(2) },
    Step { name: "change", command: "update cluster --yes", stores: None },
    Step { name: "roll", command: "rolling-update cluster --yes", stores: None },
    Step { name: "resize", command: SAVE, stores: Some(3) },
    Step { name: "scale-down", command: "update cluster --yes", stores: None },
    Step { name: "delete", command: "delete cluster --yes", stores: None },
];

impl Step {
    /// `kubernetes` is started by the first step that drains.
    pub fn run(&self, world: &World, kubernetes: &OnceLock<Kubernetes>) -> Run {
        let cluster = &Cluster::named(world, NAME);
        let kubernetes = || kubernetes.get_or_init(|| Kubernetes::start(world, cluster));
        match self.name {
            "roll" => lighten(kubernetes().roll(cluster, self.command)),
            "scale-down" => lighten(kubernetes().drain(cluster, self.command)),
            _ => kopstack(world, self.command).stdin(&self.stores.map(spec).unwrap_or_default()),
        }
    }

    pub fn only_stores(&self) -> bool {
        self.stores.is_some()
    }
}

pub fn kopstack(world: &World, args: &str) -> Run {
    lighten(Cluster::named(world, NAME).kopstack(args))
}

/// The sandbox needs no root certificates, and reading them is a fifth of a preview's work.
fn lighten(run: Run) -> Run {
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

/// The second changes something in place in every service, adds a server and outdates both others.
/// The third takes that server away again.
fn spec(version: u8) -> String {
    let mut documents = documents();
    if version > 1 {
        let spec = &mut documents[0]["spec"];
        spec["kubernetesApiAccess"] = json!(["192.0.2.0/24"]);
        spec["cloudLabels"] = json!({"owner": "ops"});
        spec["cloudConfig"]["openstack"]["tags"] = json!(["swept"]);
        spec["masterPublicName"] = json!("door.faults.test");
        documents[1]["spec"]["machineType"] = json!("m1.large");
        documents[2]["spec"]["machineType"] = json!("m1.medium");
        documents[2]["spec"]["minSize"] = json!(if version == 2 { 2 } else { 1 });
    }
    manifest(&documents)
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
