//! One stored cluster, and the steps that most scenarios take with it.

use serde_json::{Value, json};

use super::{Outcome, Run, World, fixture, text};

pub struct Cluster<'a> {
    pub world: &'a World,
    pub name: String,
}

impl<'a> Cluster<'a> {
    /// The smallest cluster: groups `control` and `workers`, one server each, on public subnet `a`.
    pub fn small(world: &'a World, name: &str) -> Self {
        Self::stored(world, name, &fixture("two-servers.yaml").replace("two.k8s.local", name))
    }

    /// The fixture's `maxSize` draws a warning, which would hide the absence of others.
    pub fn without_warnings(self) -> Self {
        self.edit("ig workers --set spec.maxSize=1");
        self
    }

    /// One that is stored already.
    pub fn named(world: &'a World, name: &str) -> Self {
        Self { world, name: name.into() }
    }

    /// Stores the manifest and an SSH key.
    pub fn stored(world: &'a World, name: &str, manifest: &str) -> Self {
        world.kopstack("create -f -").stdin(manifest).succeeds();
        let cluster = Self { world, name: name.into() };
        cluster
            .kopstack("create secret sshpublickey admin -i -")
            .stdin(&fixture("id.pub"))
            .succeeds();
        cluster
    }

    /// The smallest cluster on a private subnet, behind a balancer of this type.
    pub fn behind_balancer(world: &'a World, name: &str, kind: &str) -> Self {
        let cluster = Self::small(world, name);
        cluster.edit(&format!(
            "cluster --set spec.subnets[0].type=Private --set spec.api.loadBalancer.type={kind} \
             --set spec.cloudConfig.openstack.loadbalancer.useOctavia=true"
        ));
        cluster
    }

    /// Makes a DNS zone, named after the project because all projects share one name space.
    pub fn zone(world: &World) -> String {
        let name = format!("{}.test", world.var("OS_PROJECT_NAME"));
        let zone = json!({"name": format!("{name}."), "email": "root@example.org"});
        let zone = world.api.post("dns", "/zones", zone);
        world.api.wait_for("dns", &format!("/zones/{}", text(&zone["id"])), "ACTIVE");
        name
    }

    pub fn kopstack(&self, args: &str) -> Run {
        self.world.kopstack(args).env("KOPS_CLUSTER_NAME", &self.name)
    }

    #[track_caller]
    pub fn edit(&self, args: &str) {
        self.kopstack(&format!("edit {args}")).succeeds();
    }

    #[track_caller]
    pub fn preview(&self) -> Outcome {
        self.kopstack("update cluster").succeeds()
    }

    /// Applies, and checks that nothing is left to do but a roll.
    #[track_caller]
    pub fn apply(&self) -> Outcome {
        let applied = self.kopstack("update cluster --yes").succeeds();
        self.kopstack("update cluster --detailed-exitcode").succeeds();
        applied
    }

    #[track_caller]
    pub fn delete(&self) {
        self.kopstack("delete cluster --yes").succeeds().prints("Deleted cluster");
    }

    /// The cluster's one item of a listing whose mark names `name`.
    #[track_caller]
    pub fn marked(&self, service: &str, path: &str, name: &str) -> Value {
        let mut items = self.world.api.list(service, path);
        items.retain(|item| {
            let mark = item["metadata"]["kopstack"].as_str().or(item["description"].as_str());
            let words: Vec<&str> = mark.unwrap_or_default().split(' ').collect();
            matches!(words[..], [_, cluster, _, part, ..] if cluster == self.name && part == name)
        });
        assert_eq!(items.len(), 1, "{path} marked {name}: {items:#?}");
        items.remove(0)
    }

    #[track_caller]
    pub fn server(&self, slot: &str) -> Value {
        self.marked("compute", "/servers/detail", slot)
    }

    #[track_caller]
    pub fn fixed_ip(&self, port: &str) -> String {
        text(&self.marked("network", "/ports", port)["fixed_ips"][0]["ip_address"]).into()
    }

    #[track_caller]
    pub fn floating_ip(&self, port: &str) -> String {
        text(&self.marked("network", "/floatingips", port)["floating_ip_address"]).into()
    }

    /// The group's ingress rules as sorted `PROTOCOL PORTS PEER` lines; a peer group by its name.
    #[track_caller]
    pub fn ingress(&self, group: &str) -> Vec<String> {
        let groups = self.world.api.list("network", "/security-groups");
        let describe = |rule: &Value| {
            let peer = groups.iter().find(|group| group["id"] == rule["remote_group_id"]);
            let peer = peer.map_or(&rule["remote_ip_prefix"], |group| &group["name"]);
            let (low, high) = (&rule["port_range_min"], &rule["port_range_max"]);
            let ports = if low == high { low.to_string() } else { format!("{low}-{high}") };
            let peer = text(peer).replace(&format!(".{}", self.name), "");
            format!("{} {ports} {peer}", text(&rule["protocol"])).replace(" null", "")
        };
        let group = self.marked("network", "/security-groups", group);
        let rules = group["security_group_rules"].as_array().unwrap().iter();
        let mut lines: Vec<String> =
            rules.filter(|rule| rule["direction"] == "ingress").map(describe).collect();
        lines.sort();
        lines
    }

    /// The API's URL in a freshly exported kubeconfig.
    #[track_caller]
    pub fn exported_url(&self, flags: &str) -> String {
        self.kopstack(&format!("export kubeconfig --kubeconfig exported {flags}")).succeeds();
        let config: Value = serde_yaml::from_str(&self.world.read("exported")).unwrap();
        std::fs::remove_file(self.world.path("exported")).unwrap();
        text(&config["clusters"][0]["cluster"]["server"]).into()
    }
}
