//! One etcd member: its volume's mount, its keys and its static pod.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use nodeup_bundle::{Bundle, ControlPlane, EtcdMember};

use super::File;
use super::pod::{self, Mount, Pod};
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

pub fn files(bundle: &Bundle, plane: &ControlPlane, member: &EtcdMember) -> Vec<File> {
    let name = format!("etcd-{}", member.cluster);
    let key = |file: &str| format!("{}/{file}", pod::keys_of(&name));
    let url = |address: IpAddr, port| format!("https://{}", SocketAddr::new(address, port));
    let peer_url = url(bundle.address, member.peer_port);
    let client_url = url(bundle.address, member.client_port);
    let peers =
        member.peers.iter().map(|(name, ip)| format!("{name}={}", url(*ip, member.peer_port)));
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
        ("INITIAL_CLUSTER", peers.collect::<Vec<_>>().join(",")),
        ("INITIAL_CLUSTER_STATE", if member.may_found { "new" } else { "existing" }.into()),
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
    vec![
        File::private(key("clients-ca.crt"), &*plane.keys.etcd_clients_ca),
        File::private(key("server.pem"), &*member.server_identity),
        File::private(key("peers-ca.crt"), &*member.peer_ca),
        File::private(key("peer.pem"), &*member.peer_identity),
        pod.manifest(),
    ]
}
