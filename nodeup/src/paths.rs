//! Where things live on a server. Nothing is under /usr, which Flatcar keeps read-only.

pub const BIN: &str = "/opt/kopstack/bin";
pub const CNI_BIN: &str = "/opt/cni/bin";
/// nodeup's own records, for root alone.
pub const STATE: &str = "/var/lib/kopstack";
/// What nodeup shares with the autoscaler's pod.
pub const AUTOSCALER: &str = "/var/lib/kopstack/autoscaler";
pub const UNITS: &str = "/etc/systemd/system";
pub const SYSCTLS: &str = "/etc/sysctl.d/99-kubernetes.conf";
/// Where Debian keeps its CA bundle. On other images nodeup makes this a link.
pub const HOST_CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";
pub const RESOLVED_UPSTREAMS: &str = "/run/systemd/resolve/resolv.conf";
pub const BRIDGE_FILTER: &str = "/proc/sys/net/bridge/bridge-nf-call-iptables";

pub const CA: &str = "/etc/kubernetes/ca.crt";
pub const MANIFESTS: &str = "/etc/kubernetes/manifests";
/// A kubeconfig for the control plane's own API server, with every right.
pub const ADMIN_KUBECONFIG: &str = "/etc/kubernetes/admin.conf";
pub const LIVENESS_IDENTITY: &str = "/etc/kubernetes/kube-apiserver/probe.pem";

pub const KUBELET_FIRST_IDENTITY: &str = "/var/lib/kubelet/pki/kubelet-client-first.pem";
/// A link, which the kubelet moves at each renewal.
pub const KUBELET_IDENTITY: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";

pub fn etcd_mount(cluster: &str) -> String {
    format!("/var/lib/etcd/{cluster}")
}

/// Exists only on the volume, so etcd's pod cannot start without it.
pub fn etcd_data(cluster: &str) -> String {
    format!("{}/data", etcd_mount(cluster))
}
