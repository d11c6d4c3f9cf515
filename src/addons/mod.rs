//! From a spec to the add-ons that the control planes apply. Pure: nothing is fetched here.

mod changes;
mod hold;
mod priorities;
mod template;
#[cfg(test)]
mod tests;
mod warnings;
mod withheld;

use std::collections::BTreeMap;

use nodeup_bundle::workers::AUTOSCALER_USER;
use nodeup_bundle::{
    API_PORT, Addon, AddonContent, Addons, Bundled, Download, Egress, Growth, ImageMirror,
    PodNetwork, Upstream,
};
use serde::Serialize;
use serde_json::{Value, json};
use url::{Position, Url};

pub use self::changes::{changes, keep_pod_network, moves};
pub use self::hold::hold;
use self::template::Rendered;
pub use self::warnings::warnings;
pub use self::withheld::without_secret;
use crate::channel::{Assets, Versions};
use crate::error::{Context, Error, Result};
use crate::spec::{Cluster, Networking, Resolved, Role, internal_name};

/// What the add-ons must know of the cloud.
#[derive(Serialize)]
pub struct CloudFacts<'a> {
    pub auth_url: &'a str,
    pub region: &'a str,
    /// The catalog's `public`, `internal` or `admin`.
    pub interface: &'a str,
    /// Absent where Services get none.
    pub balancers: Option<ServiceBalancers>,
    pub storage: Storage,
    pub credential_id: &'a str,
    pub credential_secret: &'a str,
    pub egress: &'a Egress,
}

#[derive(Clone, Default, Serialize)]
pub struct ServiceBalancers {
    pub provider: Option<String>,
    pub floating_network_id: Option<String>,
    /// No router leads from them to an external network.
    pub are_internal: bool,
}

#[derive(Clone, Default, Serialize)]
pub struct Storage {
    pub follows_zones: bool,
    /// Where the default class makes its volumes, if they follow no zones and Cinder may not choose.
    pub zone: Option<String>,
    pub takes_snapshots: bool,
}

/// Upstream publishes each as a file of its own, which is applied as it is.
const SNAPSHOT_DEFINITIONS: [&str; 3] =
    ["snapshot-crd-classes", "snapshot-crd-contents", "snapshot-crd-snapshots"];

const WORKERS_PER_DNS_REPLICA: u32 = 16;

pub fn build(spec: &Resolved, versions: &Versions, cloud: &CloudFacts) -> Result<Addons> {
    let cluster = &spec.cluster;
    let assets = versions.assets(&cluster.assets);
    let context = context(spec, versions, cloud);
    let mut list = Vec::new();
    for name in enabled(cluster) {
        let render = |context| {
            bundled(name, cluster, &assets, context)
                .context(|| format!("could not prepare the add-on {name}"))
        };
        let mut addon = render(context.clone())?;
        if spec.groups.iter().any(|group| group.is_autoscaled(cluster)) {
            let mut grown = context.clone();
            grown["has_several_workers"] = true.into();
            let beyond_one_worker = Some(render(grown)?).filter(|it| *it != addon).map(Box::new);
            let workers_per_replica = (name == "coredns").then_some(WORKERS_PER_DNS_REPLICA);
            addon.growth = Some(Growth { beyond_one_worker, workers_per_replica })
                .filter(|growth| *growth != Growth::default());
        }
        list.push(Addon { name: name.into(), content: AddonContent::Bundled(addon.into()) });
    }
    if !spec.objects.is_empty() {
        let content = AddonContent::Objects(spec.objects.clone());
        list.push(Addon { name: "stored-objects".into(), content });
    }
    for addon in &cluster.addons {
        let name = name_of(&addon.manifest);
        if list.iter().any(|other| other.name == name) {
            return Err(Error::new(format!("spec.addons lists {name} twice")));
        }
        list.push(Addon { name, content: AddonContent::Url(addon.manifest.clone()) });
    }
    let helm = |arch: &str| Ok((arch.to_owned(), assets.file("helm", None, arch)?));
    Ok(Addons {
        kubernetes: versions.kubernetes.to_string(),
        helm: ["amd64", "arm64"].map(helm).into_iter().collect::<Result<_>>()?,
        pod_network: pod_network(cluster),
        list,
    })
}

/// In the order of applying: first what needs no download, then what nodes need to become Ready.
fn enabled(cluster: &Cluster) -> impl Iterator<Item = &'static str> {
    let snapshots = &cluster.snapshot_controller;
    let has_controller = snapshots.enabled && snapshots.managed;
    [
        ("kube-proxy", cluster.has_kube_proxy()),
        ("coredns", true),
        ("node-local-dns", cluster.kube_dns.node_local_dns.enabled),
        (cluster.networking.name(), !matches!(cluster.networking, Networking::Cni(_))),
        ("cloud-controller", true),
        ("cinder-csi", true),
        ("storage-class", cluster.openstack().block_storage.create_storage_class),
        ("cluster-autoscaler", cluster.cluster_autoscaler.enabled),
        ("cert-manager", cluster.cert_manager.enabled && cluster.cert_manager.managed),
        ("metrics-server", cluster.metrics_server.enabled),
        ("node-problem-detector", cluster.node_problem_detector.enabled),
    ]
    .into_iter()
    .chain(SNAPSHOT_DEFINITIONS.map(|name| (name, has_controller)))
    .chain([
        ("snapshot-controller", has_controller),
        ("snapshot-class", snapshots.enabled && snapshots.install_default_class),
    ])
    .filter_map(|(name, enabled)| enabled.then_some(name))
}

/// The enabled add-ons whose sources an older copy of the channel may lack.
pub fn recent(cluster: &Cluster) -> Vec<&'static str> {
    let is_recent = |name: &&str| {
        ["cluster-autoscaler", "node-problem-detector", "snapshot-controller"].contains(name)
            || SNAPSHOT_DEFINITIONS.contains(name)
    };
    enabled(cluster).filter(is_recent).collect()
}

fn context(spec: &Resolved, versions: &Versions, cloud: &CloudFacts) -> Value {
    let cluster = &spec.cluster;
    let servers = |role| -> u32 {
        spec.groups.iter().filter(|group| group.role == role).map(|group| group.min_size).sum()
    };
    json!({
        "spec": cluster,
        "openstack": cluster.openstack(),
        "cloud": cloud,
        "minor": versions.kubernetes.minor,
        "control_planes": servers(Role::ControlPlane),
        "has_several_workers": servers(Role::Node) > 1,
        "dns_replicas": servers(Role::Node).div_ceil(WORKERS_PER_DNS_REPLICA).max(2),
        "autoscaler": {"user": AUTOSCALER_USER, "priorities": priorities::priorities(spec)},
        "kube_proxy": cluster.has_kube_proxy(),
        // Every server's /etc/hosts has this name, so it needs no DNS, pod network or kube-proxy.
        "api": {
            "KUBERNETES_SERVICE_HOST": internal_name(&cluster.name),
            "KUBERNETES_SERVICE_PORT": API_PORT.to_string(),
        },
        "proxy_environment": cloud.egress.proxy.as_ref().map(|proxy| proxy.environment()),
        "calico_mode": match &cluster.networking {
            Networking::Calico(calico) => Some(calico.mode()),
            _ => None,
        },
    })
}

fn bundled(name: &str, cluster: &Cluster, assets: &Assets, mut context: Value) -> Result<Bundled> {
    let registry = source(name, cluster).1.clone();
    let images = registry.map_or_else(|| assets.image_mirror(), ImageMirror::Proxy);
    // The add-ons that upstream publishes only an image of are written out in their templates.
    context["image"] = assets.upstream_image(name, None).ok().into();
    let is_definition = SNAPSHOT_DEFINITIONS.contains(&name);
    let Rendered { values, patches, objects } =
        if is_definition { Rendered::default() } else { template::render(name, &context)? };
    let file = || download(name, cluster, assets);
    let upstream = match values {
        Some(values) => Some(Upstream::Chart { download: file()?, values }),
        None if is_definition || !patches.is_empty() => Some(Upstream::Manifest(file()?)),
        None => None,
    };
    let version = version(name, cluster, assets.versions);
    Ok(Bundled { version, upstream, patches, objects, images, growth: None })
}

/// The version and the registry that the spec chooses for an add-on.
fn source<'a>(name: &str, cluster: &'a Cluster) -> (Option<&'a str>, &'a Option<String>) {
    let version = cluster.networking.pin().0;
    match &cluster.networking {
        other if other.name() != name => (None, &None),
        Networking::Calico(calico) => (version, &calico.registry),
        Networking::Cilium(cilium) => (version, &cilium.registry),
        Networking::Flannel(_) | Networking::Cni(_) => (version, &None),
    }
}

/// The channel's, or that of the pod network's release that the spec names.
fn download(name: &str, cluster: &Cluster, assets: &Assets) -> Result<Download> {
    let Some(version) = source(name, cluster).0 else { return assets.file(name, None, "") };
    let field = format!("spec.networking.{name}.hash");
    if let Some(hash) = cluster.networking.pin().1 {
        return assets.file_with_hash(name, version, hash).map_err(|error| {
            error.hint(format!("correct {field}, or remove it to use the channel's"))
        });
    }
    let url = assets.upstream_url(name, Some(version), "")?;
    assets.file(name, Some(version), "").map_err(|_| {
        Error::new(format!("the channel has no hash for {name} {version}"))
            .hint(format!("to find it:  curl -fsSL {} | sha256sum", shell_words::quote(&url)))
            .hint(format!("then:  kopstack edit cluster --set {field}=HASH"))
    })
}

fn version(name: &str, cluster: &Cluster, versions: &Versions) -> Option<String> {
    let version = source(name, cluster).0.or(versions.version(name).ok());
    version.map(|version| version.trim_start_matches('v').to_owned())
}

fn pod_network(cluster: &Cluster) -> PodNetwork {
    let name = cluster.networking.name();
    let fixed = match &cluster.networking {
        Networking::Calico(calico) => {
            let wrapping = json!(calico.encapsulation_mode);
            let mode = format!("{}Mode", wrapping.as_str().unwrap_or_default());
            json!({"encapsulationMode": wrapping, mode: calico.mode()})
        }
        Networking::Cilium(cilium) => {
            json!({"tunnel": cilium.tunnel, "ipam": cilium.ipam.as_deref().unwrap_or("kubernetes")})
        }
        Networking::Flannel(flannel) => json!({"backend": flannel.backend}),
        Networking::Cni(_) => json!({}),
    };
    let mut settings = BTreeMap::from([("podCIDR".into(), cluster.pod_cidr.to_string())]);
    for (key, value) in fixed.as_object().into_iter().flatten() {
        settings
            .insert(format!("networking.{name}.{key}"), value.as_str().unwrap_or_default().into());
    }
    PodNetwork { name: name.into(), settings }
}

/// A user's add-on goes by its address, so that a new password or signature does not make it
/// another. Clusters have these names stored.
fn name_of(manifest: &str) -> String {
    match Url::parse(manifest) {
        Ok(url) if url.has_host() => {
            format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
        }
        _ => manifest.into(),
    }
}
