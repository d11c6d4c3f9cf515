//! What shapes a group's servers, by name, so that a preview can say why one is outdated.
//!
//! Each value comes from the spec and the stored versions, never from what is rendered, and leaves
//! out what is unset. So a newer kopstack, with other defaults or more fields, outdates nothing.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{BootConfig, SecretKind, host, kubelet, user_data};
use crate::error::Result;
use crate::spec::{Authorization, Cluster, Group, Role, UpdatePolicy};

/// The first release took this field and ignored it. So that its servers stay current whatever the
/// field says, this input is always recorded, and compared only where it is.
pub const NTP_INPUT: &str = "ntp.managed";

/// The first release dropped such fields, so this is not compared on its servers either.
pub const EMPTY_INPUT: &str = "kubelet.empty";

type Named = Vec<(&'static str, Value)>;

pub fn of(setup: &BootConfig, group: &Group) -> Result<BTreeMap<String, String>> {
    let mut inputs = vec![
        ("additionalUserData", hidden(json!(group.additional_user_data))),
        ("packages", json!(user_data::packages(&setup.cluster, group))),
        ("sshKeys", setup.team_keys.iter().map(|key| key.fingerprint.as_str()).collect()),
    ];
    if group.role != Role::Bastion {
        inputs.extend(of_node(setup, group)?);
    }
    if group.role == Role::ControlPlane {
        inputs.extend(of_control_plane(setup)?);
    }
    let shown = inputs.into_iter().filter_map(|(name, value)| {
        let text = match without_unset(value)? {
            Value::String(text) => text,
            value => value.to_string(),
        };
        Some((name.to_owned(), text))
    });
    Ok(shown.collect())
}

/// A bastion runs no nodeup. These are the fields that were meant for it all the same.
pub fn unused_on_bastion(cluster: &Cluster, group: &Group) -> Vec<&'static str> {
    let names_it = |roles: &[Role]| roles.contains(&Role::Bastion);
    let given = [
        ("hooks", !group.hooks.is_empty() || cluster.hooks.iter().any(|it| names_it(&it.roles))),
        (
            "fileAssets",
            !group.file_assets.is_empty()
                || cluster.file_assets.iter().any(|it| names_it(&it.roles)),
        ),
        ("sysctlParameters", !group.sysctl_parameters.is_empty()),
        ("kubelet", !group.kubelet.is_empty()),
        ("containerd", without_unset(json!(group.containerd)).is_some()),
        ("volumeMounts", !group.volume_mounts.is_empty()),
        ("taints", !group.taints.is_empty()),
    ];
    let unused = given.into_iter().filter(|(_, is_given)| *is_given && group.role == Role::Bastion);
    unused.map(|(field, _)| field).collect()
}

/// For values that may hold a secret, however short: inputs end up in Nova and in previews.
pub fn hidden(value: Value) -> Value {
    json!(without_unset(value).map(|value| super::digest(&value.to_string())))
}

fn of_node(setup: &BootConfig, group: &Group) -> Result<Named> {
    let BootConfig { cluster, versions, secrets, .. } = setup;
    let mut containerd = host::containerd_settings(cluster, group)?;
    // No node is worth replacing for a tool.
    containerd.install_cri_ctl = None;
    let mounts = group.volume_mounts.iter().map(|mount| json!([mount, group.volume_of(mount)]));
    let chosen = |given: Option<String>, name| -> Result<Value> {
        Ok(json!(given.as_deref().map_or_else(|| versions.version(name), Ok)?))
    };
    let files = group.files(cluster).into_iter();
    let files = files.map(|(path, file)| json!([path, file.content, file.is_base64, file.mode]));
    let hooks = host::hook_settings(cluster, group).into_iter().map(|(unit, hook)| {
        let body =
            json!([hook.disabled, hook.manifest, hook.use_raw_manifest, hook.exec_container]);
        json!([unit, hook.requires, hook.before, body])
    });
    Ok(vec![
        ("kubernetesVersion", json!(versions.kubernetes)),
        ("containerd.version", chosen(containerd.version.take(), "containerd")?),
        ("containerd.runc.version", chosen(containerd.runc.version.take(), "runc")?),
        ("containerd", hidden(json!(containerd))),
        ("cniPlugins", chosen(None, "cni-plugins")?),
        ("kubelet", json!(kubelet::settings(cluster, group))),
        (EMPTY_INPUT, json!(group.empty_kubelet_fields)),
        ("nodeLabels", json!(kubelet::labels(cluster, group).own)),
        ("taints", json!(kubelet::taints(cluster, group))),
        (
            "clusterDNS",
            json!(format!("{} {}", kubelet::resolver(cluster), cluster.cluster_dns_domain)),
        ),
        ("assets", hidden(json!(cluster.assets))),
        ("egressProxy", hidden(json!(cluster.egress_proxy))),
        ("fileAssets", hidden(files.collect())),
        ("hooks", hidden(hooks.collect())),
        ("sysctlParameters", json!(host::sysctls(cluster, group))),
        (
            "updatePolicy",
            json!((group.update_policy == UpdatePolicy::External).then_some("external")),
        ),
        ("volumeMounts", mounts.collect()),
        (NTP_INPUT, cluster.ntp.managed.map_or(json!("default"), Value::Bool)),
        ("dockerconfig", secrets.digest(SecretKind::DockerConfig)),
    ])
}

fn of_control_plane(setup: &BootConfig) -> Result<Named> {
    let BootConfig { cluster, versions, secrets, .. } = setup;
    let mut etcd = Vec::new();
    for it in &cluster.etcd_clusters {
        let version = it.version.as_deref().map_or_else(|| versions.version("etcd"), Ok)?;
        let timing = json!([it.leader_election_timeout, it.heartbeat_interval]);
        let requests = json!([it.cpu_request, it.memory_request]);
        let (env, metrics) = (&it.manager.env, &it.manager.listen_metrics_urls);
        etcd.push(json!([it.name, version, it.image, timing, requests, env, metrics]));
    }
    let names = cluster.master_public_name.iter().chain(&cluster.additional_sans);
    let is_open = cluster.authorization == Authorization::AlwaysAllow {};
    // Servers do not note the value that the cluster began with, since earlier ones noted none.
    let skips = cluster.openstack().insecure_skip_verify;
    let edited_skip = (setup.first_skip_verify == Some(!skips)).then_some(skips);
    let encryption =
        setup.encryption_config()?.map(|_| secrets.digest(SecretKind::EncryptionConfig));
    Ok(vec![
        ("insecureSkipVerify", json!(edited_skip)),
        ("KubeSchedulerConfiguration", hidden(json!(cluster.scheduler_configuration))),
        ("kubeAPIServer", hidden(json!(cluster.kube_api_server))),
        ("kubeControllerManager", json!(cluster.kube_controller_manager)),
        ("kubeScheduler", json!(cluster.kube_scheduler)),
        ("etcdClusters", hidden(json!(etcd))),
        ("apiNames", names.cloned().collect()),
        ("authorization", json!(is_open.then_some("alwaysAllow"))),
        ("podCIDR", json!(cluster.pod_cidr)),
        ("serviceClusterIPRange", json!(cluster.service_cluster_ip_range)),
        ("encryptionConfig", json!(encryption)),
    ])
}

fn without_unset(value: Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::Array(items) if items.is_empty() => None,
        Value::Array(items) => Some(items.into_iter().map(without_unset).collect()),
        Value::Object(fields) => {
            let set =
                fields.into_iter().filter_map(|(name, value)| Some((name, without_unset(value)?)));
            Some(Value::Object(set.collect())).filter(|set| *set != json!({}))
        }
        value => Some(value),
    }
}
