//! One server's bundle, with its freshly issued certificates.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use jiff::Timestamp;
use nodeup_bundle::{
    AGGREGATOR_USER, Bundle, ControlPlane, ControlPlaneKeys, EtcdMember, Identity,
    KUBELET_CLIENT_USER, Kubelet, Seed, StoreAccess,
};
use secrecy::ExposeSecret;
use serde_json::json;

use super::{
    BOOT_WINDOW, BootConfig, SecretKind, components, encryption, host, kubelet, scheduler,
};
use crate::channel::Assets;
use crate::error::{Error, Result};
use crate::pki::{
    self, AGGREGATOR_CA, ETCD_CLIENTS_CA, KUBERNETES_CA, Keys, SERVICE_ACCOUNT, Usage,
};
use crate::spec::{Cluster, EtcdCluster, Group, SlotId, UpdatePolicy, internal_name};

/// These certificates never leave a server that holds the CA's key too, so a short life would add
/// the risk of an outage and little else.
pub const CONTROL_PLANE_LIFETIME: Duration = Duration::from_hours(5 * 365 * 24);
const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// What is known of a server only just before it is created.
pub struct ServerFacts {
    pub name: String,
    pub address: IpAddr,
    /// For a worker, where it finds the API. For a control plane, where clients find it.
    pub api_addresses: Vec<IpAddr>,
    pub control_plane: Option<ControlPlaneFacts>,
    /// By the cloud's clock.
    pub now: Timestamp,
}

/// A control plane's part of its [`ServerFacts`].
pub struct ControlPlaneFacts {
    /// New whenever etcd starts from nothing or from a backup, so that no earlier member can join.
    pub token: String,
    /// Every control plane's address.
    pub peers: BTreeMap<SlotId, IpAddr>,
    /// By etcd cluster: the volume's id, and whether it may start etcd from nothing.
    pub volumes: BTreeMap<String, (String, bool)>,
    /// By etcd cluster.
    pub seeds: BTreeMap<String, Seed>,
    pub store: StoreAccess,
}

pub fn build(
    setup: &BootConfig,
    group: &Group,
    arch: &str,
    server: &ServerFacts,
    keys: &Keys,
) -> Result<Bundle> {
    let (cluster, assets) = (&setup.cluster, setup.assets());
    let containerd = host::containerd_settings(cluster, group)?;
    let (config, flags) = kubelet::configuration(cluster, group)?;
    // Backdating puts it near the end of its life, which makes the kubelet renew it at once.
    let request = pki::Request {
        cn: &format!("system:node:{}", server.name),
        groups: &["system:nodes"],
        names: &[],
        usage: Usage::Client,
        now: server.now,
        lifetime: BOOT_WINDOW,
    };
    let docker_config = setup.secrets.get(SecretKind::DockerConfig).map(ToString::to_string);
    let plane = server.control_plane.as_ref();
    let mut files = host::files(cluster, group)?;
    if let Some(own) = plane.and_then(|_| scheduler::file(cluster)) {
        files.retain(|file| file.path != own.path);
        files.push(own);
    }
    let mut bundle = Bundle {
        name: server.name.clone(),
        address: server.address,
        api_name: internal_name(&cluster.name),
        api_addresses: if plane.is_some() { vec![LOOPBACK] } else { server.api_addresses.clone() },
        ca: keys.keyset(KUBERNETES_CA)?.certificates(),
        egress: setup.egress.clone(),
        programs: host::programs(&containerd, group.role, &assets, arch)?,
        containerd: host::containerd(&containerd, &assets)?,
        kubelet: Kubelet {
            config,
            flags,
            identity: identity(keys, KUBERNETES_CA, &request)?,
            docker_config,
        },
        sysctls: host::sysctls(cluster, group),
        files,
        hooks: host::hooks(cluster, group, &assets),
        automatic_updates: group.update_policy == UpdatePolicy::Automatic,
        host: host::system(setup, group),
        control_plane: plane
            .map(|plane| control_plane(setup, group, server, plane, keys))
            .transpose()?,
    };
    bundle.host.early_images = early_images(&bundle, cluster, &assets)?;
    Ok(bundle)
}

/// Those that the kubelet asks for only once etcd or the API is up, as far as they are known
/// without rendering a chart.
fn early_images(bundle: &Bundle, cluster: &Cluster, assets: &Assets) -> Result<Vec<String>> {
    let mut images = match &bundle.control_plane {
        Some(it) => [&it.api_server, &it.controller_manager, &it.scheduler]
            .map(|it| it.image.clone())
            .into(),
        None => Vec::from_iter(bundle.containerd.iter().map(|it| it.sandbox_image.clone())),
    };
    if cluster.has_kube_proxy() {
        images.push(assets.image_unless(cluster.kube_proxy.text("image"), "kube-proxy")?);
    }
    Ok(images.iter().map(|image| host::qualified(image)).collect())
}

fn identity(keys: &Keys, ca: &str, request: &pki::Request) -> Result<Identity> {
    let issued = keys.issue(ca, request)?;
    Ok(issued.cert_pem + issued.key_pem.expose_secret())
}

fn lasting<'a>(cn: &'a str, usage: Usage, names: &'a [String], now: Timestamp) -> pki::Request<'a> {
    pki::Request { cn, groups: &[], names, usage, now, lifetime: CONTROL_PLANE_LIFETIME }
}

fn control_plane(
    setup: &BootConfig,
    group: &Group,
    server: &ServerFacts,
    plane: &ControlPlaneFacts,
    keys: &Keys,
) -> Result<ControlPlane> {
    let (cluster, assets) = (&setup.cluster, setup.assets());
    let client = |ca, user| identity(keys, ca, &lasting(user, Usage::Client, &[], server.now));
    let admin = pki::Request {
        groups: &["system:masters"],
        ..lasting("nodeup", Usage::Client, &[], server.now)
    };
    let cross_certificates = keys.cross_certificates(KUBERNETES_CA)?;
    let serving = |cn: &str, names: &[String]| -> Result<Identity> {
        let issued = keys.issue(KUBERNETES_CA, &lasting(cn, Usage::Server, names, server.now))?;
        Ok(issued.cert_pem + &cross_certificates + issued.key_pem.expose_secret())
    };
    let signer = keys.keyset(KUBERNETES_CA)?.primary()?;
    let service_account = keys.keyset(SERVICE_ACCOUNT)?;
    let names = api_names(cluster, server);
    let members = cluster.etcd_clusters.iter();
    Ok(ControlPlane {
        kubernetes_version: setup.versions.kubernetes.to_string(),
        api_server: components::api_server_of(cluster, group, &assets)?,
        controller_manager: components::controller_manager(cluster, &assets)?,
        scheduler: components::scheduler(cluster, &assets)?,
        etcd: members
            .map(|etcd| etcd_member(setup, etcd, server, plane, keys))
            .collect::<Result<_>>()?,
        keys: ControlPlaneKeys {
            signing_certificate: signer.cert_pem.clone(),
            signing_key: signer.private_key()?.expose_secret().into(),
            service_account_key: service_account.primary()?.private_key()?.expose_secret().into(),
            service_account_certificates: service_account.certificates(),
            aggregator_ca: keys.keyset(AGGREGATOR_CA)?.certificates(),
            etcd_clients_ca: keys.keyset(ETCD_CLIENTS_CA)?.certificates(),
            api_server: serving("kube-apiserver", &names)?,
            kubelet_server: serving(
                &server.name,
                &[server.name.clone(), server.address.to_string()],
            )?,
            kubelet_client: client(KUBERNETES_CA, KUBELET_CLIENT_USER)?,
            aggregator_client: client(AGGREGATOR_CA, AGGREGATOR_USER)?,
            etcd_client: client(ETCD_CLIENTS_CA, "kube-apiserver")?,
            controller_manager: client(KUBERNETES_CA, "system:kube-controller-manager")?,
            scheduler: client(KUBERNETES_CA, "system:kube-scheduler")?,
            admin: identity(keys, KUBERNETES_CA, &admin)?,
        },
        encryption_config: encryption::config(&keys.encryption_keys()?, setup.encryption_config()?),
        store: plane.store.clone(),
    })
}

fn api_names(cluster: &Cluster, server: &ServerFacts) -> Vec<String> {
    let in_cluster =
        ["", ".default", ".default.svc", &format!(".default.svc.{}", cluster.cluster_dns_domain)];
    let service = cluster.service_cluster_ip_range.hosts().next().map(IpAddr::V4);
    let addresses =
        [LOOPBACK, server.address].into_iter().chain(service).chain(server.api_addresses.clone());
    let names = (in_cluster.map(|suffix| format!("kubernetes{suffix}")).into_iter())
        .chain([internal_name(&cluster.name), format!("api.{}", cluster.name)])
        .chain(cluster.master_public_name.iter().chain(&cluster.additional_sans).cloned())
        .chain(addresses.map(|address| address.to_string()));
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

pub fn etcd_image(etcd: &EtcdCluster, assets: &Assets) -> Result<String> {
    match &etcd.image {
        Some(image) => Ok(host::qualified(&assets.mirrored_image(image))),
        None => {
            let raised = assets.versions.raised_etcd(etcd).map(|version| version.to_string());
            assets.image("etcd", raised.as_ref().or(etcd.version.as_ref()).map(String::as_str))
        }
    }
}

fn etcd_member(
    setup: &BootConfig,
    etcd: &EtcdCluster,
    &ServerFacts { ref name, address: own_address, now, .. }: &ServerFacts,
    plane: &ControlPlaneFacts,
    keys: &Keys,
) -> Result<EtcdMember> {
    let unplaced = || Error::new(format!("etcd {} and server {name} do not match", etcd.name));
    let address = |slot: SlotId| plane.peers.get(&slot).copied();
    let own = etcd.members.iter().find(|member| address(member.slot()) == Some(own_address));
    let own = own.ok_or_else(unplaced)?;
    let (volume_id, may_found) = plane.volumes.get(&etcd.name).cloned().ok_or_else(unplaced)?;
    let peers = etcd
        .members
        .iter()
        .map(|member| Ok((member.name.clone(), address(member.slot()).ok_or_else(unplaced)?)));

    let millis = |time: &crate::spec::GoDuration| time.0.as_millis().to_string();
    let metrics = Some(etcd.manager.listen_metrics_urls.join(",")).filter(|urls| !urls.is_empty());
    let named = [
        ("ETCD_ELECTION_TIMEOUT", etcd.leader_election_timeout.as_ref().map(millis)),
        ("ETCD_HEARTBEAT_INTERVAL", etcd.heartbeat_interval.as_ref().map(millis)),
        ("ETCD_LISTEN_METRICS_URLS", metrics),
    ];
    let named = named.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let given =
        etcd.manager.env.iter().map(|variable| (variable.name.clone(), variable.value.clone()));

    let names = [own_address, LOOPBACK].map(|address| address.to_string());
    let request = lasting(&own.name, Usage::ClientAndServer, &names, now);
    let peers_ca = pki::etcd_peers_ca(&etcd.name);
    let cpu = etcd.cpu_request.as_ref().map_or("100m", |cpu| &cpu.0);
    let memory = etcd.memory_request.as_ref().map_or("100Mi", |memory| &memory.0);
    let assets = setup.assets();
    // By name, so that the order in the spec does not matter.
    let client_port = if etcd.name == "main" { 2379 } else { 2381 };
    Ok(EtcdMember {
        cluster: etcd.name.clone(),
        name: own.name.clone(),
        image: etcd_image(etcd, &assets)?,
        version: setup.versions.etcd(etcd),
        volume_id,
        client_port,
        peer_port: client_port + 1,
        peers: peers.collect::<Result<_>>()?,
        token: format!("{}-{}", etcd.name, plane.token),
        may_found,
        seed: plane.seeds.get(&etcd.name).filter(|_| may_found).cloned(),
        env: named.chain(given).collect(),
        resources: json!({"requests": {"cpu": cpu, "memory": memory}}),
        peer_ca: keys.keyset(&peers_ca)?.certificates(),
        peer_identity: identity(keys, &peers_ca, &request)?,
        server_identity: identity(keys, ETCD_CLIENTS_CA, &request)?,
    })
}
