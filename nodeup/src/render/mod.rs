//! Every file that a bundle stands for. Pure: nothing here touches the server.

pub mod autoscaler;
mod containerd;
mod etcd;
mod host;
mod kubelet;
mod kubernetes;
mod mounts;
mod pod;
mod reserved;
mod systemd;
#[cfg(test)]
mod tests;
mod visible;

use anyhow::Result;
use nodeup_bundle::containerd::Release;
use nodeup_bundle::{Bundle, ControlPlane, EtcdMember, Flags};
use serde_json::{Value, json};

pub use self::containerd::HOSTS as REGISTRY_HOSTS;
#[cfg(test)]
pub use self::etcd::environment as etcd_environment;
pub use self::etcd::{InitialCluster, QUOTA_VARIABLE, mount as etcd_mount};
pub use self::kubelet::reservations;
pub use self::mounts::{mount_unit, unit as disk_mount};
pub use self::reserved::max_pods;
pub use self::systemd::{TARGET, variables as environment};
#[cfg(test)]
pub use self::tests::{control_plane as sample_control_plane, worker as sample_worker};
use crate::paths;

/// What rendering needs to know about the server besides its bundle.
pub struct HostInfo {
    /// Nova's id of this server.
    pub id: String,
    pub capacity: Capacity,
    pub hosts: String,
    /// Whether /etc/resolv.conf may name a stub on loopback, which pods cannot reach.
    pub has_resolved: bool,
    pub has_apt: bool,
    /// Flatcar, which reboots after each update unless told not to.
    pub has_locksmith: bool,
    pub has_networkd: bool,
    pub has_network_manager: bool,
    pub has_bridge_filter: bool,
    /// The release that nodeup installed, if that prints its version.
    pub containerd: Option<Release>,
}

/// The server's size, as the kubelet will count it.
#[derive(Clone, Copy)]
pub struct Capacity {
    pub cores: u64,
    pub memory_mib: u64,
}

pub struct File {
    pub path: String,
    pub content: Vec<u8>,
    pub mode: u32,
    /// The unit that must restart when this file changes.
    pub read_by: Option<&'static str>,
}

impl File {
    fn public(path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), content: content.into(), mode: 0o644, read_by: None }
    }

    fn private(path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        Self { mode: 0o600, ..Self::public(path, content) }
    }

    /// JSON is YAML, and has one way to quote.
    fn json(path: impl Into<String>, content: &Value) -> Self {
        Self::private(path, format!("{content:#}\n"))
    }

    fn unit(name: &str, content: String) -> Self {
        Self::private(format!("{}/{name}", paths::UNITS), content)
    }

    pub fn is_scheduler(&self) -> bool {
        self.path == format!("{}/kube-scheduler.json", paths::MANIFESTS)
    }

    fn is_pod(&self) -> bool {
        self.path.starts_with(paths::MANIFESTS)
    }

    fn read_by(self, unit: &'static str) -> Self {
        Self { read_by: Some(unit), ..self }
    }
}

/// All but the static pods, which are written later: etcd's first, then those of Kubernetes.
pub fn server(bundle: &Bundle, host_info: &HostInfo) -> Result<Vec<File>> {
    let mut files = host::files(bundle, host_info);
    files.extend(systemd::files(bundle));
    files.extend(mounts::files(bundle));
    files.extend(containerd::files(bundle, host_info));
    files.extend(kubelet::files(bundle, host_info));
    if let Some(plane) = &bundle.control_plane {
        files.extend(plane.etcd.iter().flat_map(|member| etcd::keys(plane, member)));
        files.extend(kubernetes::files(bundle, plane).into_iter().filter(|file| !file.is_pod()));
    }
    Ok(host::assets(bundle)?.into_iter().chain(unless_given(bundle, files)).collect())
}

pub fn etcd_pod(
    bundle: &Bundle,
    member: &EtcdMember,
    start: &InitialCluster,
    quota: u64,
) -> Vec<File> {
    unless_given(bundle, [etcd::pod(bundle, member, start, quota)])
}

pub fn kubernetes_pods(bundle: &Bundle, plane: &ControlPlane) -> Vec<File> {
    unless_given(bundle, kubernetes::files(bundle, plane).into_iter().filter(File::is_pod))
}

/// Leaves out each file whose path one of the user's `fileAssets` has.
fn unless_given(bundle: &Bundle, files: impl IntoIterator<Item = File>) -> Vec<File> {
    let is_ours = |file: &File| bundle.files.iter().all(|asset| asset.path != file.path);
    files.into_iter().filter(is_ours).collect()
}

/// `program` with its flags, of which the bundle's win over nodeup's own.
fn command_line(program: &str, own: &[(&str, &str)], given: &Flags) -> Vec<String> {
    let mut flags: Flags =
        own.iter().map(|(name, value)| (name.to_string(), vec![value.to_string()])).collect();
    flags.extend(given.clone());
    let words = flags
        .iter()
        .flat_map(|(name, values)| values.iter().map(move |value| format!("--{name}={value}")));
    std::iter::once(program.to_owned()).chain(words).collect()
}

fn kubeconfig(ca_path: &str, server: &str, identity_path: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "default",
        "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
        "clusters": [{"name": "default", "cluster": {"server": server, "certificate-authority": ca_path}}],
        "users": [{"name": "default", "user": {"client-certificate": identity_path, "client-key": identity_path}}],
    })
}
