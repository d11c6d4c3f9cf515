//! One etcd member: its volume's mount, its keys and its static pod.

use std::collections::BTreeMap;

use nodeup_bundle::{Bundle, ControlPlane, EtcdMember};

use super::File;
use super::pod::{self, Mount, Pod};
use crate::etcd::{Start, url};
use crate::paths;

pub fn mount_unit(member: &EtcdMember) -> String {
    let path = paths::etcd_mount(&member.cluster).replace('-', "\\x2d");
    format!("{}.mount", path.trim_start_matches('/').replace('/', "-"))
}

/// A unit and not a line of fstab, so that the kubelet can require it.
pub fn mount(member: &EtcdMember, device: &str) -> File {
    let target = paths::etcd_mount(&member.cluster);
    File::unit(&mount_unit(member), format!("[Mount]\nWhat={device}\nWhere={target}\nType=ext4\n"))
}

pub fn local_url(member: &EtcdMember) -> String {
    format!("https://127.0.0.1:{}", member.client_port)
}

fn pod_name(member: &EtcdMember) -> String {
    format!("etcd-{}", member.cluster)
}

fn key_path(member: &EtcdMember, file: &str) -> String {
    format!("{}/{file}", pod::keys_of(&pod_name(member)))
}

pub fn keys(plane: &ControlPlane, member: &EtcdMember) -> [File; 4] {
    [
        ("clients-ca.crt", &plane.keys.etcd_clients_ca),
        ("server.pem", &member.server_identity),
        ("peers-ca.crt", &member.peer_ca),
        ("peer.pem", &member.peer_identity),
    ]
    .map(|(file, content)| File::private(key_path(member, file), content.as_str()))
}

pub fn pod(bundle: &Bundle, member: &EtcdMember, start: &Start) -> File {
    let name = pod_name(member);
    let key = |file| key_path(member, file);
    let peer_url = url(bundle.address, member.peer_port);
    let client_url = url(bundle.address, member.client_port);
    let health_port = member.client_port + 100;

    // Variables and not flags: etcd refuses a setting that is given both ways.
    let own = [
        ("NAME", member.name.clone()),
        ("DATA_DIR", paths::etcd_data(&member.cluster)),
        ("LISTEN_CLIENT_URLS", format!("{},{client_url}", local_url(member))),
        ("ADVERTISE_CLIENT_URLS", client_url),
        ("LISTEN_PEER_URLS", peer_url.clone()),
        ("INITIAL_ADVERTISE_PEER_URLS", peer_url),
        // These three are read only while the data directory is empty.
        ("INITIAL_CLUSTER", start.list()),
        ("INITIAL_CLUSTER_STATE", if start.founds { "new" } else { "existing" }.into()),
        ("INITIAL_CLUSTER_TOKEN", member.token.clone()),
        ("CLIENT_CERT_AUTH", "true".into()),
        ("TRUSTED_CA_FILE", key("clients-ca.crt")),
        ("CERT_FILE", key("server.pem")),
        ("KEY_FILE", key("server.pem")),
        ("PEER_CLIENT_CERT_AUTH", "true".into()),
        ("PEER_TRUSTED_CA_FILE", key("peers-ca.crt")),
        ("PEER_CERT_FILE", key("peer.pem")),
        ("PEER_KEY_FILE", key("peer.pem")),
    ];
    let mut env = BTreeMap::from(own.map(|(name, value)| (format!("ETCD_{name}"), value)));
    env.extend(member.env.clone());
    // The probes use a listener of their own, beside any that the user asks for.
    let health_url = format!("http://127.0.0.1:{health_port}");
    env.entry("ETCD_LISTEN_METRICS_URLS".into())
        .and_modify(|urls| *urls = format!("{urls},{health_url}"))
        .or_insert_with(|| health_url.clone());

    let pod = Pod {
        name: &name,
        image: &member.image,
        command: vec!["etcd".into()],
        env: env.iter().map(|(name, value)| pod::variable(name, value)).collect(),
        resources: &member.resources,
        mounts: vec![Mount::write("Directory", paths::etcd_data(&member.cluster))],
        alive: pod::probe("HTTP", health_port, "/livez"),
        ready: pod::probe("HTTP", health_port, "/readyz"),
    };
    pod.manifest()
}
