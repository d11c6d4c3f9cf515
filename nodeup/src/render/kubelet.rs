//! The kubelet's configuration and unit.

use nodeup_bundle::{API_PORT, Bundle};
use serde_json::{Map, Value, json};

use super::{Capacity, File, HostInfo, command_line, containerd, kubeconfig, reserved, systemd};
use crate::paths::{self, RESOLVED_UPSTREAMS};

pub const UNIT: &str = "kubelet.service";
const CONFIG: &str = "/etc/kubernetes/kubelet.json";
const KUBECONFIG: &str = "/etc/kubernetes/kubelet.conf";
const SERVING: &str = "/etc/kubernetes/kubelet-server.pem";

pub fn files(bundle: &Bundle, host_info: &HostInfo) -> Vec<File> {
    let api = format!("https://{}:{API_PORT}", bundle.api_name);
    let mut files = vec![
        File::json(CONFIG, &config(bundle, host_info)).read_by(UNIT),
        File::json(KUBECONFIG, &kubeconfig(paths::CA, &api, paths::KUBELET_IDENTITY)).read_by(UNIT),
        File::unit(UNIT, unit(bundle)).read_by(UNIT),
    ];
    if let Some(plane) = &bundle.control_plane {
        files.push(File::private(SERVING, &*plane.keys.kubelet_server).read_by(UNIT));
    }
    if let Some(registries) = &bundle.kubelet.docker_config {
        // The kubelet looks in its working directory, wherever `rootDir` is.
        files.push(File::private("/var/lib/kubelet/config.json", &**registries));
    }
    files
}

fn config(bundle: &Bundle, host_info: &HostInfo) -> Value {
    let mut config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        // Set from the first registration: a Node's provider id cannot change.
        "providerID": format!("openstack:///{}", host_info.id),
        "authentication": {"x509": {"clientCAFile": paths::CA}},
        "cgroupDriver": "systemd",
        "rotateCertificates": true,
        "serverTLSBootstrap": true,
        "staticPodPath": paths::MANIFESTS,
        "volumePluginDir": "/var/lib/kubelet/volumeplugins",
        "resolvConf": if host_info.has_resolved { RESOLVED_UPSTREAMS } else { "/etc/resolv.conf" },
    });
    if bundle.control_plane.is_some() {
        config["serverTLSBootstrap"] = false.into();
        config["tlsCertFile"] = SERVING.into();
        config["tlsPrivateKeyFile"] = SERVING.into();
    }
    let given = &bundle.kubelet.config;
    overlay(
        &mut config,
        &reserved::defaults(host_info.capacity, bundle.control_plane.is_some(), given),
    );
    overlay(&mut config, given);
    config
}

/// A worker's `given` configuration, with the reservations that its nodeup will add.
pub fn reservations(capacity: Capacity, given: &Value) -> Value {
    let given = given.as_object().cloned().unwrap_or_default();
    let mut config = reserved::defaults(capacity, false, &given).into();
    overlay(&mut config, &given);
    config
}

fn overlay(base: &mut Value, fields: &Map<String, Value>) {
    for (name, value) in fields {
        match value.as_object() {
            Some(fields) if base[name].is_object() => overlay(&mut base[name], fields),
            _ => base[name] = value.clone(),
        }
    }
}

fn unit(bundle: &Bundle) -> String {
    let own = [
        ("config", CONFIG),
        ("kubeconfig", KUBECONFIG),
        // The cloud controller initialises only Nodes that first registered with this.
        ("cloud-provider", "external"),
        ("hostname-override", &bundle.name),
        ("node-ip", &bundle.address.to_string()),
    ];
    let command = command_line(&format!("{}/kubelet", paths::BIN), &own, &bundle.kubelet.flags);
    let members = bundle.control_plane.iter().flat_map(|plane| &plane.etcd);
    let mounts: String = members
        .map(|member| format!("RequiresMountsFor={}\n", paths::etcd_mount(&member.cluster)))
        .collect();
    // The kubelet exits unless the cgroups of its reservations exist. systemd makes any slice.
    let cgroups = ["kubeReservedCgroup", "systemReservedCgroup"].into_iter();
    let slices: String = cgroups
        .filter_map(|field| bundle.kubelet.config.get(field)?.as_str()?.rsplit('/').next())
        .map(|name| format!("Wants={0}.slice\nAfter={0}.slice\n", name.trim_end_matches(".slice")))
        .collect();
    format!(
        "[Unit]
Description=kubelet
After={}
StartLimitIntervalSec=0
{mounts}{slices}
[Service]
WorkingDirectory=/var/lib/kubelet
{}ExecStart={}
Restart=always
RestartSec=2
",
        containerd::UNIT,
        systemd::environment(bundle),
        systemd::exec(command),
    )
}
