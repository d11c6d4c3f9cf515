//! Every file that a bundle stands for. Pure: nothing here touches the server.

mod containerd;
mod etcd;
mod host;
mod kubelet;
mod kubernetes;
mod pod;
mod systemd;
#[cfg(test)]
mod tests;

use anyhow::Result;
use nodeup_bundle::{Bundle, Flags};
use serde_json::{Value, json};

pub use self::etcd::{mount as etcd_mount, mount_unit as etcd_mount_unit};
pub use self::systemd::TARGET;
use crate::paths;
use crate::server::Facts;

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
        Self::public(format!("{}/{name}", paths::UNITS), content)
    }

    fn read_by(self, unit: &'static str) -> Self {
        Self { read_by: Some(unit), ..self }
    }
}

pub fn server(bundle: &Bundle, facts: &Facts) -> Result<Vec<File>> {
    let mut files = host::files(bundle, facts);
    files.extend(systemd::files(bundle));
    files.extend(containerd::files(bundle));
    files.extend(kubelet::files(bundle, facts));
    if let Some(plane) = &bundle.control_plane {
        files.extend(plane.etcd.iter().flat_map(|member| etcd::files(bundle, plane, member)));
        files.extend(kubernetes::files(bundle, plane));
    }
    // One of the user's files takes the place of ours.
    let assets = host::assets(bundle)?;
    files.retain(|file| assets.iter().all(|asset| asset.path != file.path));
    Ok(assets.into_iter().chain(files).collect())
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

fn kubeconfig(server: &str, identity_path: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "default",
        "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
        "clusters": [{"name": "default", "cluster": {"server": server, "certificate-authority": paths::CA}}],
        "users": [{"name": "default", "user": {"client-certificate": identity_path, "client-key": identity_path}}],
    })
}
