//! containerd's configuration, registry mirrors and unit.

use std::collections::BTreeMap;

use nodeup_bundle::{Bundle, Containerd};
use serde_json::{Value, json};

use super::{File, systemd};
use crate::paths;

pub const UNIT: &str = "containerd.service";
pub const HOSTS: &str = "/etc/containerd/certs.d";
const CONFIG: &str = "/etc/containerd/config.toml";

pub fn files(bundle: &Bundle) -> Vec<File> {
    let Some(containerd) = &bundle.containerd else { return Vec::new() };
    let unit = format!(
        "[Unit]
Description=containerd

[Service]
Type=notify
{}ExecStart={}/containerd --config={CONFIG}
Restart=always
RestartSec=2
Delegate=yes
KillMode=process
TasksMax=infinity
LimitNOFILE=1048576
OOMScoreAdjust=-999
",
        systemd::environment(bundle),
        paths::BIN,
    );
    let config = containerd.config_override.clone().unwrap_or_else(|| config(containerd));
    let mut files =
        vec![File::unit(UNIT, unit).read_by(UNIT), File::private(CONFIG, config).read_by(UNIT)];
    for (registry, mirrors) in &containerd.mirrors {
        let registry = if registry == "*" { "_default" } else { registry };
        let hosts = mirrors.iter().map(|mirror| {
            format!("[host.{}]\ncapabilities = [\"pull\", \"resolve\"]\n", json!(mirror))
        });
        files.push(File::private(
            format!("{HOSTS}/{registry}/hosts.toml"),
            String::from_iter(hosts),
        ));
    }
    files
}

/// One dotted key a line. JSON's strings, numbers, booleans and lists of them are TOML's too.
fn config(containerd: &Containerd) -> String {
    let cri = |key: &str| format!("plugins.\"io.containerd.grpc.v1.cri\".{key}");
    let own = [
        // Read by containerd 1.7 and 2.x alike.
        ("version".to_owned(), json!(2)),
        (cri("sandbox_image"), json!(containerd.sandbox_image)),
        // Never below containerd's own score: no change on a server, where that is -999, and no
        // failed pod where root may not lower it.
        (cri("restrict_oom_score_adj"), json!(true)),
        (cri("cni.bin_dir"), json!(paths::CNI_BIN)),
        (cri("registry.config_path"), json!(HOSTS)),
        (cri("containerd.runtimes.runc.runtime_type"), json!("io.containerd.runc.v2")),
        (cri("containerd.runtimes.runc.options.SystemdCgroup"), json!(true)),
    ];
    let settings = own.into_iter().chain(containerd.settings.clone());
    let settings: BTreeMap<String, Value> =
        settings.map(|(key, value)| (canonical_key(&key), value)).collect();
    settings.iter().map(|(key, value)| format!("{key} = {value}\n")).collect()
}

/// Quotes exactly the parts that need it, so that two spellings of a key are one.
fn canonical_key(key: &str) -> String {
    let mut quoted = false;
    let parts = key.split(|character| {
        quoted ^= matches!(character, '"' | '\'');
        character == '.' && !quoted
    });
    let parts = parts.map(|part| part.trim_matches(['"', '\''])).map(|part| {
        let is_bare = part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
        if is_bare && !part.is_empty() { part.to_owned() } else { json!(part).to_string() }
    });
    parts.collect::<Vec<_>>().join(".")
}
