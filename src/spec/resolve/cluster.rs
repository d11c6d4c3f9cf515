//! Defaults and checks of a Cluster that no other file here covers.

use std::net::{IpAddr, SocketAddr};

use super::{api, cloud, etcd, host, indexed, network};
use crate::spec::findings::Findings;
use crate::spec::{Cluster, Encapsulation, KubeDns, Networking, components, names};

pub fn resolve(cluster: &mut Cluster, found: &mut Findings) {
    found.check("metadata.name", names::cluster(&cluster.name));
    found.require("spec.cloudProvider", "add `cloudProvider: openstack`");
    found.require("spec.kubernetesVersion", "give a version such as 1.34.3");
    found.require("spec.networking", "choose one, as in `networking: {cilium: {}}`");
    cluster.needs_no_ssh_key = found.document.at("spec.sshKeyName").is_some_and(|it| it == "");
    default_to(&mut cluster.channel, "stable");
    default_to(&mut cluster.cluster_dns_domain, "cluster.local");
    default_to(&mut cluster.kube_dns.domain, &cluster.cluster_dns_domain);

    network::resolve(cluster, found);
    api::resolve(cluster, found);
    cloud::resolve(cluster, found);
    etcd::resolve(cluster, found);
    check_names(cluster, found);
    check_addons(cluster, found);
    check_calico(cluster, found);
    check_pin(&cluster.networking, found);
    check_name_servers(&cluster.kube_dns, found);
    components::check_cluster(cluster, found);
    host::check_sources(cluster, found);
    host::check_units(&cluster.hooks, &cluster.file_assets, found);
    host::check_system(&cluster.sysctl_parameters, &cluster.packages, found);
    host::check_containerd(&cluster.containerd, found);
}

fn default_to(field: &mut String, default: &str) {
    if field.is_empty() {
        *field = default.into();
    }
}

fn check_names(cluster: &Cluster, found: &mut Findings) {
    let domain = &cluster.cluster_dns_domain;
    found.check("spec.clusterDNSDomain", names::dns(domain.trim_end_matches('.')));
    if cluster.kube_dns.domain != *domain {
        found.forbid("spec.kubeDNS.domain", "it must be the same as spec.clusterDNSDomain");
    }
    if let Some(name) = &cluster.master_public_name {
        found.check("spec.masterPublicName", names::dns(name));
    }
    for (at, name) in indexed("spec.additionalSans", &cluster.additional_sans) {
        let host = name.strip_prefix("*.").unwrap_or(name).to_ascii_lowercase();
        if name.parse::<IpAddr>().is_err() && names::dns(&host).is_err() {
            found.error(&at, "expected a DNS name or an address");
        }
    }
}

fn check_addons(cluster: &Cluster, found: &mut Findings) {
    for (at, addon) in indexed("spec.addons", &cluster.addons) {
        let path = format!("{at}.manifest");
        found.check(&path, host::url(&addon.manifest, &["https", "http", "swift", "s3"]));
    }
    if let Networking::Cilium(cilium) = &cluster.networking
        && cilium.hubble.enabled
        && !cluster.cert_manager.enabled
    {
        let path = "spec.networking.cilium.hubble.enabled";
        found.error(path, "Hubble's certificates need `certManager.enabled: true`");
    }
    let controllers = cluster.cloud_controller_manager.list("controllers");
    for (at, name) in indexed("spec.cloudControllerManager.controllers", controllers) {
        if !host::made_of(name, "*-") {
            found.error(&at, "expected a controller's name");
        }
    }
}

fn check_calico(cluster: &Cluster, found: &mut Findings) {
    let Networking::Calico(calico) = &cluster.networking else { return };
    let (idle, mode) = match calico.encapsulation_mode {
        Encapsulation::Ipip => ("vxlanMode", &calico.vxlan_mode),
        Encapsulation::Vxlan => ("ipipMode", &calico.ipip_mode),
    };
    let is_active = mode.as_deref().is_some_and(|mode| mode != "Never");
    if is_active && found.is_sound("spec.networking.calico.encapsulationMode") {
        let path = format!("spec.networking.calico.{idle}");
        found.error(&path, "it contradicts `encapsulationMode`; remove it or say `Never`");
    }
}

fn check_pin(networking: &Networking, found: &mut Findings) {
    let (_, Some(hash)) = networking.pin() else { return };
    let at = format!("spec.networking.{}", networking.name());
    found.require(&format!("{at}.version"), "a hash needs the version that it belongs to");
    found.check(&format!("{at}.hash"), host::sha256(hash));
}

fn check_name_servers(dns: &KubeDns, found: &mut Findings) {
    let stubs =
        dns.stub_domains.iter().map(|(zone, servers)| (format!("stubDomains.{zone}"), servers));
    for (field, servers) in stubs.chain([("upstreamNameservers".into(), &dns.upstream_nameservers)])
    {
        for (at, server) in indexed(&format!("spec.kubeDNS.{field}"), servers) {
            if server.parse::<IpAddr>().is_err() && server.parse::<SocketAddr>().is_err() {
                found.error(&at, "expected an address, or address:port");
            }
        }
    }
}
