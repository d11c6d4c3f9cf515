//! The documents of a new cluster, from the flags of `create cluster`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{ClusterOptions, ServerOptions, compact, group_document, spread};
use crate::error::{Error, Result};
use crate::spec::{DnsType, Document, Role, names};
use crate::text::distinct;

pub const NETWORKS: [&str; 6] =
    ["cilium", "calico", "flannel", "flannel-vxlan", "flannel-udp", "cni"];
pub const FOREIGN_NETWORKS: [&str; 5] =
    ["amazonvpc", "amazon-vpc-routed-eni", "gce", "gcp", "cilium-eni"];

/// The Cluster, then its instance groups.
pub fn cluster(options: &ClusterOptions) -> Result<Vec<Document>> {
    let choices = [options.networking().err(), options.authorization().err()].into_iter().flatten();
    Error::all(options.problems().into_iter().map(Error::new).chain(choices))?;
    let planes = options.control_planes();
    let metadata = json!({"name": options.name});
    let mut documents = vec![Document::new("Cluster", metadata, options.spec(&planes)?)];
    for (name, zone) in &planes {
        let mut group = options.group(name, Role::ControlPlane, 1, zone);
        if planes.iter().filter(|(_, other)| other == zone).count() > 1 {
            spread(&mut group, Some("control-plane"));
        }
        documents.push(group);
    }
    let zones = options.zones.len();
    let nodes = options.nodes.count.map_or(zones, |count| count as usize);
    for (index, zone) in options.zones.iter().enumerate() {
        let size = nodes / zones + usize::from(index < nodes % zones);
        documents.push(options.group(&format!("nodes-{}", label(zone)), Role::Node, size, zone));
    }
    if let Some(zone) = options.zones.first().filter(|_| options.bastion) {
        documents.push(options.group("bastions", Role::Bastion, 1, zone));
    }
    Ok(documents)
}

/// A zone's name, made fit to name a subnet or a group.
fn label(zone: &str) -> String {
    let words = zone.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

/// The groups' names without the words that all of them start with.
fn member_names(groups: &[&str]) -> Vec<String> {
    let first = groups.first().copied().unwrap_or_default();
    let prefixes = first.match_indices('-').filter_map(|(at, _)| first.get(..=at));
    let shared = prefixes.rev().find(|prefix| groups.iter().all(|name| name.starts_with(prefix)));
    let short = groups.iter().filter_map(|name| name.strip_prefix(shared.unwrap_or_default()));
    let named = |name: &str| match name.starts_with(|c: char| c.is_ascii_digit()) {
        true => format!("etcd-{name}"),
        false => name.into(),
    };
    short.map(named).collect()
}

fn or_default<'a>(given: &'a [String], default: &[&'a str]) -> Vec<&'a str> {
    if given.is_empty() { default.into() } else { given.iter().map(String::as_str).collect() }
}

impl ClusterOptions {
    pub fn lacks_image(&self) -> bool {
        self.image.is_none() && (self.control_plane.image.is_none() || self.nodes.image.is_none())
    }

    fn problems(&self) -> Vec<String> {
        let zones = self.all_zones().len();
        let planes = self.control_plane_count();
        let utilities = if self.private && !self.subnets.is_empty() { zones } else { 0 };
        let rules = [
            (self.zones.is_empty(), "--zones is required"),
            (self.lacks_image(), "--image is required: name a Glance image"),
            (self.bastion && !self.private, "--bastion needs --topology private"),
            (
                planes.is_multiple_of(2) || planes > 9,
                "etcd needs an odd number of control planes, at most 9",
            ),
            (
                planes < self.control_plane_zones.len(),
                "--control-plane-count is less than the number of --control-plane-zones",
            ),
            (![0, zones].contains(&self.subnets.len()), "--subnets needs one id for each zone"),
            (
                ![0, utilities].contains(&self.utility_subnets.len()),
                "--utility-subnets needs --subnets, --topology private and one id for each zone",
            ),
            (
                self.bastion && !self.subnets.is_empty() && self.utility_subnets.is_empty(),
                "--bastion on existing subnets needs --utility-subnets",
            ),
            (!self.subnets.is_empty() && self.network_id.is_none(), "--subnets needs --network-id"),
            (
                self.cloud_labels.iter().any(|l| !l.contains('=')),
                "--cloud-labels takes key=value pairs",
            ),
        ];
        rules.into_iter().filter(|(broken, _)| *broken).map(|(_, rule)| rule.into()).collect()
    }

    fn speaks_of_balancers(&self) -> bool {
        self.api_load_balancer.is_some()
            || self.octavia_provider.is_some()
            || self.floating_subnet.is_some()
    }

    fn has_api_balancer(&self) -> bool {
        let by_default = || self.octavia.unwrap_or(self.private || self.speaks_of_balancers());
        !self.wants_no_balancer && (self.api_load_balancer.is_some() || by_default())
    }

    fn all_zones(&self) -> Vec<&String> {
        distinct(self.zones.iter().chain(&self.control_plane_zones))
    }

    fn control_plane_count(&self) -> usize {
        self.control_plane.count.map_or(self.control_plane_zones.len().max(1), |n| n as usize)
    }

    /// Each control-plane group's name and zone.
    fn control_planes(&self) -> Vec<(String, &String)> {
        let given = &self.control_plane_zones;
        let zones = if given.is_empty() { &self.zones } else { given };
        let placed: Vec<_> = zones.iter().cycle().take(self.control_plane_count()).collect();
        let crowded = placed.iter().any(|zone| placed.iter().filter(|z| z == &zone).count() > 1);
        let named = placed.iter().enumerate().map(|(index, zone)| {
            let nth = placed.iter().take(index + 1).filter(|z| *z == zone).count();
            let suffix = if crowded { format!("-{nth}") } else { String::new() };
            (format!("control-plane-{}{suffix}", label(zone)), *zone)
        });
        named.collect()
    }

    fn group(&self, name: &str, role: Role, size: usize, zone: &str) -> Document {
        let image = self.bastion_image.clone().or(self.image.clone()).or(self.nodes.image.clone());
        let bastion = ServerOptions { image, ..ServerOptions::default() };
        let (servers, subnet) = match role {
            Role::ControlPlane => (&self.control_plane, label(zone)),
            Role::Node => (&self.nodes, label(zone)),
            Role::Bastion => (&bastion, format!("utility-{}", label(zone))),
        };
        let spec = json!({
            "machineType": servers.size,
            "subnets": [subnet],
            "associatePublicIp": self.associate_public_ip.filter(|_| role != Role::Bastion),
            "additionalSecurityGroups": servers.security_groups,
            "rootVolumeSize": servers.volume_size,
            "rootVolumeType": servers.volume_type,
        });
        let image = servers.image.as_ref().or(self.image.as_ref()).map_or("", String::as_str);
        group_document(&self.name, name, role, size, image, spec)
    }

    fn spec(&self, planes: &[(String, &String)]) -> Result<Value> {
        let admins = or_default(&self.admin_access, &["0.0.0.0/0", "::/0"]);
        let zoned = if self.dns_zone.is_some() { DnsType::Public } else { DnsType::None };
        let own_cidr = self.subnets.is_empty().then_some("10.0.0.0/16");
        let labels: BTreeMap<_, _> =
            self.cloud_labels.iter().filter_map(|l| l.split_once('=')).collect();
        let mut spec = json!({
            "authorization": self.authorization()?,
            "autoRepair": {"enabled": true},
            "channel": self.channel.as_deref().unwrap_or("stable"),
            "cloudConfig": {"openstack": {
                "blockStorage": {"clusterName": self.name, "ignore-volume-az": self.ignore_volume_zone},
                "router": {
                    "externalNetwork": self.external_network,
                    "externalSubnet": self.external_subnet,
                    "dnsServers": self.dns_servers,
                },
            }},
            "cloudControllerManager": {"clusterName": self.name},
            "cloudLabels": (!labels.is_empty()).then_some(labels),
            "cloudProvider": "openstack",
            "configBase": self.config_base,
            "dnsZone": self.dns_zone,
            "etcdClusters": self.etcd(planes),
            "kubelet": {"anonymousAuth": false},
            "kubernetesApiAccess": admins,
            "kubernetesVersion": self.kubernetes_version,
            "masterPublicName": self.api_public_name,
            "networkCIDR": self.network_cidr.as_deref().or(own_cidr),
            "networkID": self.network_id,
            "networking": self.networking()?,
            "nonMasqueradeCIDR": "100.64.0.0/10",
            "sshAccess": or_default(&self.ssh_access, &admins),
            "subnets": self.subnet_specs(),
            "topology": {"dns": {"type": self.dns.unwrap_or(zoned)}},
        });
        if spec["networking"]["cilium"].is_object() {
            spec["kubeProxy"] = json!({"enabled": false});
        }
        if self.has_api_balancer() || self.speaks_of_balancers() {
            self.add_balancer(&mut spec);
        }
        if !self.has_api_balancer() {
            // So that settings for Services' balancers can be added without asking for the API's.
            spec["api"] = json!({"dns": {}});
        }
        for gate in &self.feature_gates {
            let on = (!gate.starts_with('-')).to_string();
            for block in
                ["kubeAPIServer", "kubeControllerManager", "kubeScheduler", "kubeProxy", "kubelet"]
            {
                spec[block]["featureGates"][gate.trim_start_matches(['+', '-'])] = json!(on);
            }
        }
        Ok(compact(spec))
    }

    fn add_balancer(&self, spec: &mut Value) {
        let ovn = self.octavia_provider.as_deref() == Some("ovn");
        spec["api"] = json!({"loadBalancer": {"type": self.api_load_balancer.unwrap_or_default()}});
        let openstack = &mut spec["cloudConfig"]["openstack"];
        openstack["monitor"] = json!({"delay": "15s", "timeout": "10s", "maxRetries": 3});
        openstack["loadbalancer"] = json!({
            "floatingNetwork": self.external_network,
            "floatingSubnet": self.floating_subnet,
            "method": if ovn { "SOURCE_IP_PORT" } else { "ROUND_ROBIN" },
            "provider": self.octavia_provider,
            "useOctavia": self.octavia.unwrap_or(true),
        });
    }

    fn subnet_specs(&self) -> Vec<Value> {
        let mut kinds = vec![("", if self.private { "Private" } else { "Public" }, &self.subnets)];
        if self.private && self.subnets.len() == self.utility_subnets.len() {
            kinds.push(("utility-", "Utility", &self.utility_subnets));
        }
        let mut subnets = Vec::new();
        for (prefix, kind, ids) in kinds {
            for (index, zone) in self.all_zones().into_iter().enumerate() {
                let name = format!("{prefix}{}", label(zone));
                subnets
                    .push(json!({"name": name, "zone": zone, "type": kind, "id": ids.get(index)}));
            }
        }
        subnets
    }

    fn etcd(&self, planes: &[(String, &String)]) -> Vec<Value> {
        let groups: Vec<_> = planes.iter().map(|(name, _)| name.as_str()).collect();
        let members = groups.iter().zip(member_names(&groups)).map(|(group, name)| {
            json!({"name": name, "instanceGroup": group, "volumeType": self.etcd_storage_type})
        });
        let members: Vec<_> = members.collect();
        let clusters = or_default(&self.etcd_clusters, &["main", "events"]).into_iter().map(|name| {
            let cpu = if name == "main" { "200m" } else { "100m" };
            json!({"name": name, "etcdMembers": members, "cpuRequest": cpu, "memoryRequest": "100Mi"})
        });
        clusters.collect()
    }

    fn networking(&self) -> Result<Value> {
        Ok(match self.networking.as_deref().unwrap_or("cilium") {
            "cilium" => json!({"cilium": {"enableNodePort": true}}),
            "calico" => json!({"calico": {}}),
            "flannel" | "flannel-vxlan" => json!({"flannel": {"backend": "vxlan"}}),
            "flannel-udp" => json!({"flannel": {"backend": "udp"}}),
            "cni" => json!({"cni": {}}),
            // Other clouds' pod networks are stored as kops stores them, and so draw their warnings.
            "amazonvpc" | "amazon-vpc-routed-eni" => json!({"amazonvpc": {}}),
            "gce" | "gcp" => json!({"gce": {}}),
            "cilium-eni" => json!({"cilium": {"enableNodePort": true, "ipam": "eni"}}),
            other => {
                let known = names::one_of(NETWORKS);
                return Err(Error::new(format!("--networking {other} is not supported"))
                    .hint(format!("use {known}")));
            }
        })
    }

    fn authorization(&self) -> Result<Value> {
        match self.authorization.as_deref().map(str::to_lowercase).as_deref() {
            None | Some("rbac") => Ok(json!({"rbac": {}})),
            Some("alwaysallow") => Ok(json!({"alwaysAllow": {}})),
            Some(_) => Err(Error::new("--authorization takes RBAC or AlwaysAllow")),
        }
    }
}
