//! What a group's servers install and write: programs, containerd, files, hooks and sysctls.

use std::collections::BTreeMap;

use nodeup_bundle::containerd::{Key, NRI, RUNTIME, newest};
use nodeup_bundle::{
    self as bundle, Checksum, Disk, Download, HookAction, Program, ProgramKind, Proxy,
};
use serde_json::json;

use super::BootConfig;
use crate::channel::Assets;
use crate::error::{Error, Result};
use crate::spec::{
    self, Cluster, Containerd, ExtraVolume, FileAsset, Group, Hook, Packages, Role, VolumeMount,
};

/// The group's fields laid over the cluster's.
pub fn containerd_settings(cluster: &Cluster, group: &Group) -> Result<Containerd> {
    Ok(cluster.containerd.overlaid(&group.containerd)?)
}

/// Only here is the channel's version known.
pub fn check_containerd(settings: &Containerd, group: &Group, assets: &Assets) -> Result<()> {
    let version = match (&settings.version, &settings.packages) {
        (Some(version), _) => version,
        (None, Some(_)) => return Ok(()),
        (None, None) => assets.versions.version("containerd")?,
    };
    let refusals = spec::containerd_refusals(settings, version).into_iter();
    Error::all(refusals.map(|refusal| {
        Error::new(format!("group {} gets containerd {version}", group.name)).detail(refusal)
    }))
}

pub fn programs(
    settings: &Containerd,
    role: Role,
    assets: &Assets,
    arch: &str,
) -> Result<Vec<Program>> {
    let chosen = |name, version: &Option<String>, packages: &Option<Packages>| {
        let given = packages.as_ref().map(|packages| match arch {
            "arm64" => (&packages.url_arm64, &packages.hash_arm64),
            _ => (&packages.url_amd64, &packages.hash_amd64),
        });
        match given {
            Some((Some(url), Some(hash))) => {
                Ok(Download { url: url.clone(), checksum: Checksum::Sha256(hash.clone()) })
            }
            _ => assets.file(name, version.as_deref(), arch),
        }
    };
    let mut programs = vec![
        (ProgramKind::Kubelet, assets.file("kubelet", None, arch)?),
        (ProgramKind::CniPlugins, assets.file("cni-plugins", None, arch)?),
    ];
    if settings.skip_install != Some(true) {
        let Containerd { version, packages, runc, .. } = settings;
        programs.push((ProgramKind::Containerd, chosen("containerd", version, packages)?));
        programs.push((ProgramKind::Runc, chosen("runc", &runc.version, &runc.packages)?));
    }
    if role == Role::ControlPlane {
        programs.push((ProgramKind::Kubectl, assets.file("kubectl", None, arch)?));
    }
    if settings.install_cri_ctl != Some(false) {
        programs.extend(assets.tool("crictl", arch).map(|it| (ProgramKind::Crictl, it)));
    }
    Ok(programs.into_iter().map(|(kind, download)| Program { kind, download }).collect())
}

pub fn containerd(given: &Containerd, assets: &Assets) -> Result<Option<bundle::Containerd>> {
    if given.skip_install == Some(true) {
        return Ok(None);
    }
    let nri = given.nri.clone().unwrap_or_default();
    let named = [
        (Key::parse("root"), json!(given.root)),
        (Key::parse("state"), json!(given.state)),
        (Key::parse("debug.level"), json!(given.log_level)),
        (Key::of(RUNTIME, "enable_selinux"), json!(given.selinux_enabled)),
        (Key::of(NRI, "disable"), json!(nri.enabled.map(|on| !on))),
        (Key::of(NRI, "plugin_registration_timeout"), json!(nri.plugin_registration_timeout)),
        (Key::of(NRI, "plugin_request_timeout"), json!(nri.plugin_request_timeout)),
    ];
    let named = named.into_iter().filter(|(_, value)| !value.is_null());
    // Under one name each, so that an addition takes the place of a field.
    let addition =
        |(key, value): (&String, _)| newest(Key::parse(key), Containerd::value_of(value));
    let settings = named.chain(given.config_additions.iter().map(addition));
    Ok(Some(bundle::Containerd {
        sandbox_image: assets.image_unless(given.sandbox_image.as_deref(), "pause")?,
        mirrors: given.registry_mirrors.clone(),
        settings: settings.map(|(key, value)| (key.to_string(), value)).collect(),
        config_override: given.config_override.clone(),
    }))
}

pub fn system(setup: &BootConfig, group: &Group) -> bundle::Host {
    let cluster = &setup.cluster;
    let mount = |mount: &VolumeMount| {
        let disk = match group.volume_of(mount).and_then(|at| group.volumes.get(at)) {
            Some(ExtraVolume { name, size, .. }) => {
                let is_twin = |other: &ExtraVolume| other.size == *size && other.name != *name;
                let needs_tag = group.volumes.iter().any(is_twin);
                Disk::Volume { tag: name.clone(), gib: *size, needs_tag }
            }
            None => Disk::Device(mount.device.clone()),
        };
        bundle::VolumeMount {
            disk,
            path: mount.path.trim_end_matches('/').into(),
            filesystem: mount.filesystem.clone(),
            format_options: mount.format_options.clone(),
            options: mount.mount_options.clone(),
        }
    };
    let mut mounts = Vec::from_iter(group.volume_mounts.iter().map(mount));
    mounts.sort_by(|a, b| a.path.cmp(&b.path));
    bundle::Host {
        kubernetes_minor: setup.versions.kubernetes.minor,
        pod_network: cluster.networking.name().into(),
        node_ports: Some(cluster.node_ports()),
        manages_time: cluster.ntp.managed != Some(false),
        mounts,
        early_images: Vec::new(),
    }
}

pub fn proxy(cluster: &Cluster) -> Option<Proxy> {
    let given = cluster.egress_proxy.as_ref()?;
    let host = &given.http_proxy.host;
    let scheme = if host.contains("://") { "" } else { "http://" };
    let port = given.http_proxy.port.map(|port| format!(":{port}")).unwrap_or_default();
    let names = [
        "localhost",
        "127.0.0.1",
        "169.254.169.254",
        ".svc",
        &cluster.cluster_dns_domain,
        &cluster.name,
    ];
    let listed = given.excludes.iter().flat_map(|list| list.split(',')).map(str::trim);
    let ranges = [cluster.pod_cidr, cluster.service_cluster_ip_range]
        .into_iter()
        .chain(cluster.network_cidr);
    let excludes =
        names.into_iter().chain(listed).filter(|name| !name.is_empty()).map(String::from);
    let excludes = excludes.chain(ranges.map(|range| range.to_string())).collect();
    Some(Proxy { url: format!("{scheme}{host}{port}"), excludes })
}

pub fn sysctls(cluster: &Cluster, group: &Group) -> Vec<String> {
    [&cluster.sysctl_parameters[..], &group.sysctl_parameters].concat()
}

pub fn files(cluster: &Cluster, group: &Group) -> Result<Vec<bundle::FileAsset>> {
    let file = |(path, asset): (String, &FileAsset)| {
        let mode = u32::from_str_radix(asset.mode.as_deref().unwrap_or("0440"), 8)?;
        Ok(bundle::FileAsset { path, mode, base64: asset.base64() })
    };
    group.files(cluster).into_iter().map(file).collect()
}

/// By unit name. A group's hook takes the place of the cluster's.
pub fn hook_settings<'a>(cluster: &'a Cluster, group: &'a Group) -> BTreeMap<String, &'a Hook> {
    const SUFFIXES: &str =
        "service socket device mount automount swap target path timer slice scope";
    let mut hooks = BTreeMap::new();
    for (listed, scope) in [(&cluster.hooks, ""), (&group.hooks, "-ig")] {
        for (at, hook) in listed.iter().filter(|hook| group.is_among(&hook.roles)).enumerate() {
            let name = hook.name.clone().unwrap_or_else(|| format!("kops-hook-{at}{scope}"));
            let suffix = name.rsplit_once('.').map(|(_, suffix)| suffix);
            let is_unit = SUFFIXES.split(' ').any(|known| Some(known) == suffix);
            hooks.insert(if is_unit { name } else { format!("{name}.service") }, hook);
        }
    }
    hooks
}

pub fn hooks(cluster: &Cluster, group: &Group, assets: &Assets) -> Vec<bundle::Hook> {
    let hooks = hook_settings(cluster, group).into_iter().map(|(unit, hook)| {
        let manifest = hook.manifest.clone().unwrap_or_default();
        let action = match &hook.exec_container {
            _ if hook.disabled => HookAction::Disable,
            None if hook.use_raw_manifest => HookAction::Unit(manifest),
            None => HookAction::Service(manifest),
            Some(container) => HookAction::Container {
                image: qualified(&assets.mirrored_image(&container.image)),
                command: container.command.clone(),
                environment: container.environment.clone(),
            },
        };
        bundle::Hook { unit, requires: hook.requires.clone(), before: hook.before.clone(), action }
    });
    hooks.collect()
}

/// `ctr` knows neither Docker Hub's short names nor the default tag.
pub fn qualified(image: &str) -> String {
    let registry = match image.split_once('/') {
        None => "docker.io/library/",
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => "",
        Some(_) => "docker.io/",
    };
    let has_tag = image.rsplit('/').next().is_some_and(|name| name.contains(':'));
    format!("{registry}{image}{}", if has_tag { "" } else { ":latest" })
}
