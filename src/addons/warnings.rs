//! Settings that are allowed, but unlikely to do what their author expects.

use crate::spec::{EncryptionType, Networking, Resolved, Tunnel};

const IPSEC_SECRET: &str = "cilium-ipsec-keys";

pub fn warnings(spec: &Resolved) -> Vec<String> {
    let cluster = &spec.cluster;
    let (serves_services, lacks_routes, ipsec) = match &cluster.networking {
        Networking::Calico(calico) => (calico.bpf_enabled, false, false),
        Networking::Cilium(cilium) => {
            let ipsec = cilium.enable_encryption && cilium.encryption_type == EncryptionType::Ipsec;
            let is_native = cilium.tunnel == Tunnel::Disabled;
            (true, is_native && cilium.auto_direct_node_routes == Some(false), ipsec)
        }
        Networking::Flannel(_) => (false, false, false),
        Networking::Cni(_) => (true, false, false),
    };
    let has_ipsec_key =
        spec.objects.iter().any(|object| object["metadata"]["name"] == IPSEC_SECRET);
    let marks = [
        cluster.cloud_controller_manager.text("clusterName"),
        cluster.openstack().block_storage.cluster_name.as_deref(),
    ];
    let (network, channel) = (cluster.networking.name(), cluster.channel.as_str());
    [
        (
            !cluster.has_kube_proxy() && !serves_services,
            format!("spec.kubeProxy.enabled is false and {network} does not replace it: no Service will work"),
        ),
        (
            lacks_routes,
            "cilium has neither a tunnel nor autoDirectNodeRoutes: pods reach other nodes only by \
             routes that you add"
                .into(),
        ),
        (
            ipsec && !has_ipsec_key,
            format!("Cilium's IPsec will not start until the Secret kube-system/{IPSEC_SECRET} exists"),
        ),
        (
            marks.contains(&Some("kubernetes")),
            "clusterName `kubernetes` is also every other cluster's default, so their balancers and \
             volumes cannot be told from this one's"
                .into(),
        ),
        (matches!(channel, "alpha" | "none"), format!("spec.channel: there is no `{channel}`; `stable` is used")),
    ]
    .into_iter()
    .filter_map(|(applies, warning)| applies.then_some(warning))
    .collect()
}
