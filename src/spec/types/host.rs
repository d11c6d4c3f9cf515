//! What is set up on each server.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Role, TextOrNumber, apply, block};

/// A group's fields are laid over the cluster's, so whatever is not given stays `None`.
#[apply(block)]
#[schemars(extend("foreign" = "useECRCredentialsForMirrors"))]
#[schemars(extend("ignored" = "address"))]
#[schemars(extend("refused" = "nvidiaGPU gvisor installNerdCtl"))]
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
    /// Dotted TOML paths and their values, named as in version 2 or 3 of its file.
    pub config_additions: BTreeMap<String, TextOrNumber>,
    /// Its Node Resource Interface.
    pub nri: Option<Nri>,
    /// With `false`, new servers get no `crictl`.
    pub install_cri_ctl: Option<bool>,
}

impl Containerd {
    pub fn overlaid(&self, above: &Self) -> serde_json::Result<Self> {
        fn overlay(below: &mut Value, above: Value) {
            match (below, above) {
                (_, Value::Null) => {}
                (Value::Object(below), Value::Object(above)) => {
                    for (key, value) in above {
                        overlay(below.entry(key).or_insert(Value::Null), value);
                    }
                }
                (below, above) => *below = above,
            }
        }
        let mut settings = json!(self);
        overlay(&mut settings, json!(above));
        serde_json::from_value(settings)
    }

    /// An addition can only be a number or text, so booleans and lists are written as text.
    pub fn value_of(addition: &TextOrNumber) -> Value {
        match addition {
            TextOrNumber::Number(number) => json!(number),
            TextOrNumber::Text(text) => match serde_json::from_str(text) {
                Ok(value @ (Value::Bool(_) | Value::Array(_))) => value,
                _ => json!(text),
            },
        }
    }
}

#[apply(block)]
pub struct Ntp {
    /// Start the image's chrony or timesyncd if none runs. Default: `true`.
    pub managed: Option<bool>,
}

#[apply(block)]
pub struct VolumeMount {
    /// The `name` or `device` of one of `volumes`, or a device of the flavor's, such as `/dev/vdb`.
    pub device: String,
    /// Made on the disk if that is blank.
    #[schemars(extend("enum" = ["ext4", "xfs", "btrfs"]))]
    pub filesystem: String,
    /// Arguments for `mkfs`.
    pub format_options: Vec<String>,
    /// Options for `mount`.
    pub mount_options: Vec<String>,
    /// Where it is mounted.
    pub path: String,
}

#[apply(block)]
pub struct Nri {
    pub enabled: Option<bool>,
    pub plugin_registration_timeout: Option<super::GoDuration>,
    pub plugin_request_timeout: Option<super::GoDuration>,
}

#[apply(block)]
pub struct Runc {
    pub version: Option<String>,
    pub packages: Option<Packages>,
}

#[apply(block)]
pub struct Packages {
    pub url_amd64: Option<String>,
    pub hash_amd64: Option<String>,
    pub url_arm64: Option<String>,
    pub hash_arm64: Option<String>,
}

#[apply(block)]
pub struct Assets {
    /// A URL below which programs and charts have their publishers' paths.
    pub file_repository: Option<String>,
    /// A registry that holds every image in one flat list.
    pub container_registry: Option<String>,
    /// A registry that holds every image under its publisher's path.
    pub container_proxy: Option<String>,
}

#[apply(block)]
pub struct EgressProxy {
    /// The proxy's address.
    pub http_proxy: HttpProxy,
    /// Hosts that bypass it, separated by commas. The cluster's own names and ranges always do.
    pub excludes: Option<String>,
}

#[apply(block)]
pub struct HttpProxy {
    pub host: String,
    pub port: Option<u16>,
}

#[apply(block)]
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

impl FileAsset {
    pub fn base64(&self) -> String {
        match self.is_base64 {
            true => self.content.replace(['\r', '\n'], ""),
            false => BASE64_STANDARD.encode(&self.content),
        }
    }
}

#[apply(block)]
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

#[apply(block)]
pub struct ExecContainer {
    pub image: String,
    pub command: Vec<String>,
    pub environment: BTreeMap<String, String>,
}

#[apply(block)]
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
