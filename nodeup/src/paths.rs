//! Where things live on a server. Nothing is under /usr, which Flatcar keeps read-only.

pub const BIN: &str = "/opt/kopstack/bin";
pub const CNI_BIN: &str = "/opt/cni/bin";
/// nodeup's own records, for root alone.
pub const STATE: &str = "/var/lib/kopstack";
pub const UNITS: &str = "/etc/systemd/system";
pub const SYSCTLS: &str = "/etc/sysctl.d/99-kubernetes.conf";
/// Where Debian keeps its CA bundle. On other images nodeup makes this a link.
pub const HOST_CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";

pub const CA: &str = "/etc/kubernetes/ca.crt";
pub const MANIFESTS: &str = "/etc/kubernetes/manifests";
/// A kubeconfig for the control plane's own API server, with every right.
pub const ADMIN_KUBECONFIG: &str = "/etc/kubernetes/admin.conf";

pub const KUBELET_FIRST_IDENTITY: &str = "/var/lib/kubelet/pki/kubelet-client-first.pem";
/// A link, which the kubelet moves at each renewal.
pub const KUBELET_IDENTITY: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";

/// The image's CA bundle, wherever its distribution keeps it.
pub fn ca_bundle() -> Option<&'static str> {
    let places = [
        HOST_CERTIFICATES,
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
    ];
    places.into_iter().find(|path| std::fs::metadata(path).is_ok_and(|file| file.len() > 0))
}

pub fn etcd_mount(cluster: &str) -> String {
    format!("/var/lib/etcd/{cluster}")
}

/// Exists only on the volume, so etcd's pod cannot start without it.
pub fn etcd_data(cluster: &str) -> String {
    format!("{}/data", etcd_mount(cluster))
}
