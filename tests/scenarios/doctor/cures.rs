//! Cures are applied as they are printed, and must then leave nothing to say at their hop.

use serde_json::{Value, json};

use super::Patient;
use crate::support::{Cluster, World, text};

/// What an operator would put for the words in capitals.
const BLANKS: [(&str, &str); 2] = [("NETWORK", "external"), ("IP", "192.0.2.53")];

impl Patient<'_> {
    /// Runs the commands in the cure of the hop whose detail has these words.
    #[track_caller]
    pub(super) fn follow(&self, flags: &str, words: &str) {
        let found = self.examine(flags);
        let is_it = |hop: &Value| hop["cure"].is_string() && text(&hop["detail"]).contains(words);
        let hop = found.hops().find(|(_, hop)| is_it(hop));
        let cure = text(&hop.unwrap_or_else(|| panic!("no {words:?} in {:#}", found.0)).1["cure"]);
        let first_choice = cure.split("; ").next().unwrap();
        for command in first_choice.rsplit(":  ").next().unwrap().split(" && ") {
            let command = BLANKS
                .iter()
                .fold(command.to_owned(), |command, (blank, value)| command.replace(blank, value));
            match command.split_once(' ').unwrap() {
                ("kopstack", args) => drop(self.world.kopstack(args).succeeds()),
                ("openstack", args) => self.openstack(args),
                _ => panic!("{cure:?} is no command"),
            }
        }
        let after = self.examine(flags);
        assert!(after.hops().all(|(_, hop)| !is_it(hop)), "{cure} left {:#}", after.0);
    }

    /// The request that the `openstack` client makes of these arguments.
    fn openstack(&self, args: &str) {
        let words = Vec::from_iter(args.split(' '));
        let [kind, "set", ref flags @ .., id] = words[..] else { panic!("openstack {args}") };
        let fields = match flags {
            ["--enable"] => json!({"admin_state_up": true}),
            ["--dhcp"] => json!({"enable_dhcp": true}),
            ["--dns-nameserver", address] => json!({"dns_nameservers": [address]}),
            ["--external-gateway", name] => {
                let network = self.world.api.find("network", "/networks", name);
                json!({"external_gateway_info": {"network_id": network["id"]}})
            }
            _ => panic!("openstack {args}"),
        };
        self.set_on(kind, &json!({"id": id}), fields);
    }
}

#[test]
fn cures_in_the_spec_and_in_neutron() {
    let world = World::thorough();
    let patient = Patient { world: &world, cluster: Cluster::small(&world, "cure.k8s.local") };
    patient.cure();
    patient.follow("--from 192.0.2.9", "tcp 443 from 192.0.2.9");
    patient.follow("--from 192.0.2.9", "tcp 22 from 192.0.2.9");
    patient.follow("", "names none");

    let (off, router) = (json!({"admin_state_up": false}), patient.the("router"));
    patient.set_on("router", &router, off.clone());
    patient.follow("", "is disabled");
    patient.set("network", "main", off.clone());
    patient.follow("", "the network of");
    let ports = world.api.list("network", &format!("/ports?device_id={}", text(&router["id"])));
    let inner = ports.iter().find(|port| text(&port["device_owner"]).contains("interface"));
    patient.set_on("port", inner.unwrap(), off);
    patient.follow("", "the interface of");
    patient.set("subnet", "a", json!({"enable_dhcp": false}));
    patient.follow("", "has no DHCP");
    patient.examine("").breaks(&[]);
    patient.cluster.delete();
}

#[test]
fn cures_for_a_cluster_without_a_way_out() {
    let world = World::sandbox("");
    for (name, missing, words) in [
        ("a.k8s.local", "router", "is the gateway of"),
        ("b.k8s.local", "router", "no working router is seen"),
        ("c.k8s.local", "router.externalNetwork", "no external gateway"),
    ] {
        let cluster = Cluster::small(&world, name);
        cluster.edit(&format!(
            "cluster --set spec.subnets[0].type=Private --unset spec.cloudConfig.openstack.{missing}"
        ));
        let patient = Patient { world: &world, cluster };
        patient.cure();
        patient.follow("", words);
        patient.cluster.delete();
    }
}

#[test]
fn cures_for_a_network_of_the_users_own() {
    let world = World::sandbox("");
    let make = |kind: &str, fields: Value| {
        world.api.post("network", &format!("/{kind}s"), json!({kind: fields}))["id"].clone()
    };
    let network = make("network", json!({"name": "mine"}));
    let subnet =
        make("subnet", json!({"network_id": network, "cidr": "10.20.0.0/16", "ip_version": 4}));
    let attach = format!("/routers/{}/add_router_interface", text(&make("router", json!({}))));
    world.api.put("network", &attach, json!({"subnet_id": subnet}));
    let cluster = Cluster::small(&world, "own.k8s.local");
    cluster.edit(&format!(
        "cluster --unset spec.cloudConfig.openstack.router --set spec.networkID={} \
         --set spec.subnets[0].id={} --set spec.subnets[0].type=Private",
        text(&network),
        text(&subnet)
    ));
    let patient = Patient { world: &world, cluster };
    patient.cure();
    patient.follow("", "no external gateway");
    patient.follow("", "names none");
}

#[test]
fn cures_in_designate() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, &format!("dns.{}", Cluster::zone(&world)));
    cluster.edit("cluster --set spec.topology.dns.type=Public");
    let patient = Patient { world: &world, cluster };
    patient.cure();
    let record = || {
        let record = world.api.find("dns", "/recordsets", "api.dns.");
        format!("/zones/{}/recordsets/{}", text(&record["zone_id"]), text(&record["id"]))
    };
    let delete = |path: &str| {
        world.api.delete("dns", path);
        world.api.wait_gone("dns", path);
    };

    world.api.put("dns", &record(), json!({"records": ["192.0.2.1"], "description": "mine"}));
    world.api.wait_for("dns", &record(), "ACTIVE");
    patient.examine("").has("fault", "someone else made the record; delete it, then");
    delete(&record());
    patient.follow("", "has no address record");

    delete(record().split("/recordsets").next().unwrap());
    patient.examine("").has("fault", "create one in Designate, then");
    Cluster::zone(&world);
    patient.follow("", "has no address record");
    patient.examine("").breaks(&[]);
}
