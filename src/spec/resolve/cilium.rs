//! Settings that Cilium's chart refuses, or that stop its agent.

use crate::spec::findings::Findings;
use crate::spec::{Cilium, Cluster, EncryptionType, Networking, Tunnel};

const CILIUM: &str = "spec.networking.cilium";

pub fn check(cluster: &Cluster, found: &mut Findings) {
    let Networking::Cilium(cilium) = &cluster.networking else { return };
    check_settings(cilium, found);
    let replaces_proxy =
        cilium.enable_node_port || cluster.kube_proxy.flag("enabled") == Some(false);
    for (is_on, field) in [
        (cilium.ingress.enabled, "ingress"),
        (cilium.gateway_api.enabled, "gatewayAPI"),
        (cilium.enable_bpf_masquerade == Some(true), "enableBPFMasquerade"),
    ] {
        if is_on && !replaces_proxy {
            found.warn(format!("{CILIUM}.{field} works only with enableNodePort"));
        }
    }
}

fn check_settings(cilium: &Cilium, found: &mut Findings) {
    let mut refuse = |field: &str, note: &str| found.error(&format!("{CILIUM}.{field}"), note);
    let name = cilium.cluster_name.as_deref().unwrap_or("default");
    let is_label = name.len() <= 32
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
        && !name.starts_with('-')
        && !name.ends_with('-');
    if !is_label {
        refuse("clusterName", "expected at most 32 small letters, digits and inner dashes");
    }
    if cilium.cluster_id.is_some_and(|id| id > 0) && name == "default" {
        refuse("clusterID", "it needs a clusterName other than `default`");
    }
    let needs_proxy = cilium.ingress.enabled || cilium.gateway_api.enabled;
    if needs_proxy && cilium.enable_l7_proxy == Some(false) {
        refuse("enableL7Proxy", "ingress and gatewayAPI need the proxy; remove this field");
    }
    if cilium.enable_bpf_masquerade == Some(true) && cilium.disable_masquerade == Some(true) {
        refuse("enableBPFMasquerade", "it contradicts disableMasquerade; remove one of the two");
    }
    let has_ipsec = cilium.enable_encryption && cilium.encryption_type == EncryptionType::Ipsec;
    if has_ipsec && cilium.enable_host_firewall == Some(true) {
        let note = "it cannot be used with IPsec; set `encryptionType: wireguard`";
        refuse("enableHostFirewall", note);
    }
    if cilium.auto_direct_node_routes == Some(true) && cilium.tunnel != Tunnel::Disabled {
        let note = "it cannot be used with a tunnel; remove it, or set `tunnel: disabled`";
        refuse("autoDirectNodeRoutes", note);
    }
    let tracked = cilium.bpf_ct_global_tcp_max.zip(cilium.bpf_ct_global_any_max);
    let tracked = tracked.map(|(tcp, other)| tcp.saturating_add(other));
    if cilium.bpf_nat_global_max.zip(tracked).is_some_and(|(nat, tracked)| nat > tracked) {
        let note = "expected at most bpfCTGlobalTCPMax and bpfCTGlobalAnyMax together";
        refuse("bpfNATGlobalMax", note);
    }
}
