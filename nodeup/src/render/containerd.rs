//! containerd's configuration, registry mirrors and unit.

use std::collections::BTreeMap;

use nodeup_bundle::containerd::{DROP_INS, IMAGES, Key, RUNTIME, Release, for_release, newest};
use nodeup_bundle::{Bundle, Containerd};
use serde_json::{Value, json};

use super::{File, HostInfo, systemd};
use crate::paths;

pub const UNIT: &str = "containerd.service";
pub const HOSTS: &str = "/etc/containerd/certs.d";
const CONFIG: &str = "/etc/containerd/config.toml";
const CRICTL: &str = "runtime-endpoint: unix:///run/containerd/containerd.sock\n";
/// For a build that does not tell its version.
const ASSUMED: Release = Release(2, 1);

pub fn files(bundle: &Bundle, host_info: &HostInfo) -> Vec<File> {
    let crictl = File::public("/etc/crictl.yaml", CRICTL);
    let Some(containerd) = &bundle.containerd else { return vec![crictl] };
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
    let own = || config(bundle, containerd, host_info.containerd.unwrap_or(ASSUMED));
    let config = containerd.config_override.clone().unwrap_or_else(own);
    let mut files = vec![
        File::unit(UNIT, unit).read_by(UNIT),
        File::private(CONFIG, config).read_by(UNIT),
        crictl,
    ];
    for (registry, mirrors) in containerd.mirrors.iter().filter(|(_, urls)| !urls.is_empty()) {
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
fn config(bundle: &Bundle, containerd: &Containerd, release: Release) -> String {
    let runc = |name| Key::of(RUNTIME, &format!("containerd.runtimes.runc.{name}"));
    let uses_systemd = bundle.kubelet.config.get("cgroupDriver").is_none_or(|it| it == "systemd");
    let own = [
        (Key::parse("version"), json!(if release < Release(2, 0) { 2 } else { 3 })),
        (Key::of(IMAGES, "pinned_images.sandbox"), json!(containerd.sandbox_image)),
        (Key::of(IMAGES, "registry.config_path"), json!(HOSTS)),
        // Never below containerd's own score: no change on a server, where that is -999, and no
        // failed pod where root may not lower it.
        (Key::of(RUNTIME, "restrict_oom_score_adj"), json!(true)),
        (Key::of(RUNTIME, "cni.bin_dirs"), json!([paths::CNI_BIN])),
        (runc("runtime_type"), json!("io.containerd.runc.v2")),
        (runc("options.SystemdCgroup"), json!(uses_systemd)),
    ];
    let given = containerd.settings.iter().map(|(key, it)| newest(Key::parse(key), it.clone()));
    let mut settings: BTreeMap<Key, Value> = own.into_iter().chain(given).collect();
    // NVIDIA's toolkit looks for this very pattern.
    let drop_ins = json!(format!("{DROP_INS}/*.toml"));
    if let Value::Array(imports) = settings.entry(Key::parse("imports")).or_insert(json!([]))
        && !imports.contains(&drop_ins)
    {
        imports.push(drop_ins);
    }
    let named = settings.into_iter().map(|(key, value)| for_release(key, value, release));
    BTreeMap::from_iter(named).iter().map(|(key, value)| format!("{key} = {value}\n")).collect()
}
