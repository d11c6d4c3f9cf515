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
    pub version: Option<String>,
    pub packages: Option<Packages>,
    pub runc: Runc,
    pub skip_install: Option<bool>,
    pub root: Option<String>,
    pub state: Option<String>,
    #[schemars(extend("enum" = ["trace", "debug", "info", "warn", "error", "fatal", "panic"]))]
    pub log_level: Option<String>,
    pub sandbox_image: Option<String>,
    pub selinux_enabled: Option<bool>,
    pub registry_mirrors: BTreeMap<String, Vec<String>>,
    pub config_override: Option<String>,
    /// Dotted TOML paths and their values.
    pub config_additions: BTreeMap<String, TextOrNumber>,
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
    pub file_repository: Option<String>,
    pub container_registry: Option<String>,
    pub container_proxy: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct EgressProxy {
    pub http_proxy: HttpProxy,
    /// Comma-separated.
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
    pub name: String,
    pub path: Option<String>,
    /// Empty: every role.
    pub roles: Vec<Role>,
    pub content: String,
    pub is_base64: bool,
    /// Octal digits.
    pub mode: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Hook {
    pub name: Option<String>,
    pub disabled: bool,
    /// Empty: every role.
    pub roles: Vec<Role>,
    pub requires: Vec<String>,
    pub before: Vec<String>,
    pub exec_container: Option<ExecContainer>,
    pub manifest: Option<String>,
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
    pub name: String,
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["text/x-include-once-url", "text/x-include-url", "text/cloud-config-archive", "text/upstart-job", "text/cloud-config", "text/part-handler", "text/x-shellscript", "text/cloud-boothook"]))]
    pub content_type: String,
    pub content: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UpdatePolicy {
    #[default]
    Automatic,
    External,
}
