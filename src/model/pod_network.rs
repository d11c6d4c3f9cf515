//! What each pod network needs from Neutron.

use std::collections::BTreeSet;

use super::{Inputs, Model};
use crate::error::Error;
use crate::resources::Traffic;
use crate::spec::{
    Calico, Cilium, Encapsulation, EncryptionType, FlannelBackend, Networking, Role, Tunnel,
};

const IP_IN_IP: Traffic = Traffic::Protocol(4);
const IPSEC: Traffic = Traffic::Protocol(50);
const BGP: Traffic = Traffic::tcp(179);
const VXLAN: Traffic = Traffic::udp(4789);
/// The port that Linux used for VXLAN before one was assigned.
const LINUX_VXLAN: Traffic = Traffic::udp(8472);
const GENEVE: Traffic = Traffic::udp(6081);
const FLANNEL_UDP: Traffic = Traffic::udp(8285);
const TYPHA: Traffic = Traffic::tcp(5473);
const CALICO_WIREGUARD: Traffic = Traffic::udp(51820);
const CILIUM_WIREGUARD: Traffic = Traffic::udp(51871);
const CILIUM_HEALTH: Traffic = Traffic::tcp(4240);
const HUBBLE: Traffic = Traffic::tcp(4244);
const CILIUM_OPERATOR_METRICS: Traffic = Traffic::tcp(9963);
const ENVOY_METRICS: Traffic = Traffic::tcp(9964);
const HUBBLE_METRICS: Traffic = Traffic::tcp(9965);

/// What nodes send each other for it.
pub fn traffic(networking: &Networking) -> Vec<Traffic> {
    let needs = match networking {
        Networking::Calico(calico) => calico_needs(calico),
        Networking::Cilium(cilium) => cilium_needs(cilium),
        Networking::Flannel(flannel) => vec![
            (flannel.backend == FlannelBackend::Vxlan, LINUX_VXLAN),
            (flannel.backend == FlannelBackend::Udp, FLANNEL_UDP),
        ],
        // There is no telling what the user's own needs.
        Networking::Cni(_) => vec![(true, Traffic::All)],
    };
    needs.into_iter().filter_map(|(needed, traffic)| needed.then_some(traffic)).collect()
}

fn calico_needs(calico: &Calico) -> Vec<(bool, Traffic)> {
    let ipip = calico.encapsulation_mode == Encapsulation::Ipip;
    let felix_metrics = Traffic::tcp(calico.prometheus_metrics_port.unwrap_or(9091));
    let typha_metrics = Traffic::tcp(calico.typha_prometheus_metrics_port.unwrap_or(9093));
    vec![
        (ipip, IP_IN_IP),
        (ipip, BGP),
        // The eBPF programs forward node ports in VXLAN, whatever wraps the pods' packets.
        (!ipip || calico.bpf_enabled, VXLAN),
        (calico.typha_replicas > 0, TYPHA),
        (calico.wireguard_enabled, CALICO_WIREGUARD),
        (calico.prometheus_metrics_enabled, felix_metrics),
        (calico.typha_prometheus_metrics_enabled, typha_metrics),
    ]
}

fn cilium_needs(cilium: &Cilium) -> Vec<(bool, Traffic)> {
    let encrypts = |kind| cilium.enable_encryption && cilium.encryption_type == kind;
    let agent_metrics = Traffic::tcp(cilium.agent_prometheus_port.unwrap_or(9090));
    vec![
        (cilium.tunnel == Tunnel::Vxlan, LINUX_VXLAN),
        (cilium.tunnel == Tunnel::Geneve, GENEVE),
        (true, CILIUM_HEALTH),
        (true, Traffic::Icmp),
        (cilium.hubble.enabled, HUBBLE),
        (cilium.hubble.enabled && !cilium.hubble.metrics.is_empty(), HUBBLE_METRICS),
        (cilium.enable_prometheus_metrics, CILIUM_OPERATOR_METRICS),
        (cilium.enable_prometheus_metrics, ENVOY_METRICS),
        (encrypts(EncryptionType::Wireguard), CILIUM_WIREGUARD),
        (encrypts(EncryptionType::Ipsec), IPSEC),
        (cilium.enable_prometheus_metrics, agent_metrics),
    ]
}

/// Whether packets leave a node unwrapped, with a pod's address, which port security would drop.
pub fn sends_pod_addresses(networking: &Networking) -> bool {
    match networking {
        Networking::Calico(calico) => calico.mode() != "Always",
        Networking::Cilium(cilium) => cilium.tunnel == Tunnel::Disabled,
        Networking::Flannel(_) | Networking::Cni(_) => false,
    }
}

/// Unwrapped packets need a route to each node's pods, and Neutron's router has none.
pub(super) fn check_routes(inputs: &Inputs<'_>, model: &mut Model) {
    let nodes = inputs.spec.groups.iter().filter(|group| group.role != Role::Bastion);
    let is_spread = BTreeSet::from_iter(nodes.flat_map(|group| &group.subnets)).len() > 1;
    let (problem, cure) = match &inputs.spec.cluster.networking {
        Networking::Calico(calico) if calico.mode() == "Never" => match calico.encapsulation_mode {
            Encapsulation::Vxlan => {
                ("calico.vxlanMode: Never leaves nothing to route pods", "use CrossSubnet")
            }
            Encapsulation::Ipip if is_spread => {
                ("calico.ipipMode: Never cannot route pods between subnets", "use CrossSubnet")
            }
            Encapsulation::Ipip => return,
        },
        Networking::Cilium(cilium) if cilium.tunnel == Tunnel::Disabled => {
            // Whoever turns Cilium's routes off brings others.
            if !is_spread || cilium.auto_direct_node_routes == Some(false) {
                return;
            }
            (
                "cilium.tunnel: disabled cannot route pods between subnets",
                "use vxlan, or put all nodes on one subnet",
            )
        }
        _ => return,
    };
    // A live cluster cannot change its mode, and may have been given routes by hand.
    match inputs.pins.in_service {
        true => model.warn(format!("spec.networking.{problem}")),
        false => model.problems.push(Error::new(format!("spec.networking.{problem}")).hint(cure)),
    }
}
