//! What is set up on each server.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Role, TextOrNumber};

/// A group's fields are laid over the cluster's, so whatever is not given stays `None`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("ignored" = "useECRCredentialsForMirrors address"))]
#[schemars(extend("refused" = "nvidiaGPU gvisor installCriCtl installNerdCtl"))]
pub struct Containerd {
    /// Default: the channel's.
    pub version: Option<String>,
    /// An archive of your own, in place of the published one.
    pub packages: Option<Packages>,
    /// The version or the build of runc.
    pub runc: Runc,
    /// Use the image's containerd as it is.
    pub skip_install: Option<bool>,
    /// Its folder for lasting data.
    pub root: Option<String>,
    /// Its folder for passing data.
    pub state: Option<String>,
    /// How much it logs.
    #[schemars(extend("enum" = ["trace", "debug", "info", "warn", "error", "fatal", "panic"]))]
    pub log_level: Option<String>,
    /// In place of the channel's pause image.
    pub sandbox_image: Option<String>,
    /// Label containers for SELinux.
    pub selinux_enabled: Option<bool>,
    /// The mirrors' URLs, by registry.
    pub registry_mirrors: BTreeMap<String, Vec<String>>,
    /// A whole `config.toml`, in place of kopstack's.
    pub config_override: Option<String>,
    /// Dotted TOML paths and their values.
    pub config_additions: BTreeMap<String, TextOrNumber>,
    /// Its Node Resource Interface.
    pub nri: Option<Nri>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Nri {
    pub enabled: Option<bool>,
    pub plugin_registration_timeout: Option<super::GoDuration>,
    pub plugin_request_timeout: Option<super::GoDuration>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Runc {
    pub version: Option<String>,
    pub packages: Option<Packages>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Packages {
    pub url_amd64: Option<String>,
    pub hash_amd64: Option<String>,
    pub url_arm64: Option<String>,
    pub hash_arm64: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Assets {
    /// A URL below which programs and charts have their publishers' paths.
    pub file_repository: Option<String>,
    /// A registry that holds every image in one flat list.
    pub container_registry: Option<String>,
    /// A registry that holds every image under its publisher's path.
    pub container_proxy: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct EgressProxy {
    /// The proxy's address.
    pub http_proxy: HttpProxy,
    /// Hosts that bypass it, separated by commas. The cluster's own names and ranges always do.
    pub excludes: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HttpProxy {
    pub host: String,
    pub port: Option<u16>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FileAsset {
    /// Its file name, unless `path` is given.
    pub name: String,
    /// Default: `/srv/kubernetes/assets/<name>`.
    pub path: Option<String>,
    /// Default: every role.
    pub roles: Vec<Role>,
    /// The file's text.
    pub content: String,
    /// Whether `content` is encoded.
    pub is_base64: bool,
    /// Octal digits. Default: `0440`.
    pub mode: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Hook {
    /// The unit's name.
    pub name: Option<String>,
    /// Masks the unit of that name.
    pub disabled: bool,
    /// Default: every role.
    pub roles: Vec<Role>,
    /// Units that it needs.
    pub requires: Vec<String>,
    /// Units that wait for it.
    pub before: Vec<String>,
    /// A privileged container to run, which has the host at `/rootfs`.
    pub exec_container: Option<ExecContainer>,
    /// The unit's `[Service]` section.
    pub manifest: Option<String>,
    /// `manifest` is the whole unit file.
    pub use_raw_manifest: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ExecContainer {
    pub image: String,
    pub command: Vec<String>,
    pub environment: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct UserData {
    /// The part's file name.
    pub name: String,
    /// Its MIME type.
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["text/x-include-once-url", "text/x-include-url", "text/cloud-config-archive", "text/upstart-job", "text/cloud-config", "text/part-handler", "text/x-shellscript", "text/cloud-boothook"]))]
    pub content_type: String,
    /// Anyone who can read the server's user data can read this.
    pub content: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UpdatePolicy {
    #[default]
    Automatic,
    External,
}
