//! What every server is told.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{ControlPlane, Download, SecretKey};

/// Command-line flags without their dashes. A flag is repeated for each of its values.
pub type Flags = BTreeMap<String, Vec<String>>;

/// A certificate followed by its private key, in PEM.
pub type Identity = String;

/// The only part that travels in user data. Its URLs expire.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub bundle_url: String,
    /// That of the sealed bundle.
    pub bundle_sha256: String,
    pub bundle_key: SecretKey,
    /// Deletes the bundle from the store.
    pub discard_url: String,
    pub egress: Egress,
}

/// How a server reaches the cloud's APIs and the download sites.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Egress {
    /// The cloud's private CA, in PEM.
    pub cloud_ca: Option<String>,
    /// Applies to the cloud's APIs alone.
    pub cloud_insecure: bool,
    pub proxy: Option<Proxy>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Proxy {
    pub url: String,
    /// Domains, addresses and CIDRs that are reached directly.
    pub excludes: Vec<String>,
}

impl Proxy {
    /// Programs disagree about the case of these names, so both are set.
    pub fn environment(&self) -> BTreeMap<String, String> {
        let excludes = self.excludes.join(",");
        [("http_proxy", &self.url), ("https_proxy", &self.url), ("no_proxy", &excludes)]
            .into_iter()
            .flat_map(|(name, value)| {
                [name.into(), name.to_uppercase()].map(|n| (n, value.clone()))
            })
            .collect()
    }

    /// The same for apt, which can leave out single hosts but no domain or range.
    pub fn apt_settings(&self) -> String {
        let url = self.url.replace('"', "%22");
        let is_host = |name: &&String| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'))
        };
        let mut text = String::new();
        for scheme in ["http", "https"] {
            text += &format!("Acquire::{scheme}::Proxy \"{url}\";\n");
            for host in self.excludes.iter().filter(is_host) {
                text += &format!("Acquire::{scheme}::Proxy::{host} \"DIRECT\";\n");
            }
        }
        text
    }
}

#[derive(Serialize, Deserialize)]
pub struct Bundle {
    /// The name of the server and of its Node.
    pub name: String,
    pub address: IpAddr,
    /// `api.internal.<cluster>`, which /etc/hosts maps to `api_addresses`.
    pub api_name: String,
    pub api_addresses: Vec<IpAddr>,
    /// Every trusted certificate of the cluster's CA, in PEM.
    pub ca: String,
    pub egress: Egress,
    pub programs: Vec<Program>,
    /// `None` leaves containerd as the image has it.
    pub containerd: Option<Containerd>,
    pub kubelet: Kubelet,
    /// Lines of the form `key=value`.
    pub sysctls: Vec<String>,
    pub files: Vec<FileAsset>,
    pub hooks: Vec<Hook>,
    /// Whether the image may install updates by itself. It never may reboot.
    pub automatic_updates: bool,
    #[serde(default)]
    pub host: Host,
    pub control_plane: Option<ControlPlane>,
}

/// What the operating system is checked and set up for.
#[derive(Default, Serialize, Deserialize)]
pub struct Host {
    pub kubernetes_minor: u64,
    /// The key under `spec.networking`.
    pub pod_network: String,
    /// The first and the last port.
    pub node_ports: Option<(u16, u16)>,
    /// Whether nodeup starts the image's time daemon.
    pub manages_time: bool,
    /// A mount comes after the mounts that contain it.
    pub mounts: Vec<VolumeMount>,
    /// The images to pull while the server waits for etcd or the API.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub early_images: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct VolumeMount {
    pub disk: Disk,
    pub path: String,
    pub filesystem: String,
    pub format_options: Vec<String>,
    pub options: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disk {
    /// A path below /dev.
    Device(String),
    /// One of the group's `volumes`. Nova makes them with the server, so no id is known before.
    Volume {
        tag: Option<String>,
        gib: u32,
        /// Whether another of the group's volumes has the same size.
        needs_tag: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    pub kind: ProgramKind,
    pub download: Download,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProgramKind {
    Containerd,
    Runc,
    CniPlugins,
    Kubelet,
    Kubectl,
    /// The only one that a node can do without.
    Crictl,
}

#[derive(Serialize, Deserialize)]
pub struct Containerd {
    pub sandbox_image: String,
    /// Registry host, or `*`, to mirror URLs.
    pub mirrors: BTreeMap<String, Vec<String>>,
    /// Dotted TOML keys of either version of the file, laid over nodeup's own.
    pub settings: BTreeMap<String, Value>,
    /// Replaces the whole configuration file.
    pub config_override: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Kubelet {
    /// KubeletConfiguration fields, laid over nodeup's own.
    pub config: Map<String, Value>,
    pub flags: Flags,
    /// About to expire, so that the kubelet renews it at once.
    pub identity: Identity,
    pub docker_config: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct FileAsset {
    pub path: String,
    pub mode: u32,
    pub base64: String,
}

#[derive(Serialize, Deserialize)]
pub struct Hook {
    /// A systemd unit name, with its suffix.
    pub unit: String,
    pub requires: Vec<String>,
    pub before: Vec<String>,
    pub action: HookAction,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookAction {
    /// The body of the `[Service]` section.
    Service(String),
    /// The whole unit.
    Unit(String),
    Container {
        image: String,
        command: Vec<String>,
        environment: BTreeMap<String, String>,
    },
    /// Turns off a unit of the image.
    Disable,
}
