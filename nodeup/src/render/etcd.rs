//! One etcd member: its volume's mount, its keys and its static pod.

use std::collections::BTreeMap;
use std::net::IpAddr;

use nodeup_bundle::{Bundle, ControlPlane, EtcdMember};
use serde::{Deserialize, Serialize};

use super::File;
use super::mounts::mount_unit;
use super::pod::{self, Mount, Pod};
use crate::endpoints::url;
use crate::paths;

pub const QUOTA_VARIABLE: &str = "ETCD_QUOTA_BACKEND_BYTES";

/// etcd's `initial-cluster` settings, which it reads only while it has no data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InitialCluster {
    /// Whether the member starts a new cluster. Such a member is called a founder.
    pub founds: bool,
    /// Peer URLs by member name.
    pub members: BTreeMap<String, String>,
    /// True until this member has been seen to vote.
    pub is_joining: bool,
}

impl InitialCluster {
    /// With the members that the spec names.
    pub fn founding(member: &EtcdMember) -> Self {
        let peers = member.peers.iter();
        let members = peers.map(|(name, ip)| (name.clone(), url(*ip, member.peer_port)));
        Self { founds: true, members: members.collect(), is_joining: false }
    }

    pub fn list(&self) -> String {
        Vec::from_iter(self.members.iter().map(|(name, url)| format!("{name}={url}"))).join(",")
    }
}

/// A unit and not a line of fstab, so that the kubelet can require it.
pub fn mount(member: &EtcdMember, device: &str) -> File {
    let target = paths::etcd_mount(&member.cluster);
    File::unit(&mount_unit(&target), format!("[Mount]\nWhat={device}\nWhere={target}\nType=ext4\n"))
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

fn health_port(member: &EtcdMember) -> u16 {
    member.client_port + 100
}

/// etcd's settings, of which the spec's win over nodeup's own.
pub fn environment(
    address: IpAddr,
    member: &EtcdMember,
    start: &InitialCluster,
    quota: u64,
) -> BTreeMap<String, String> {
    let key = |file| key_path(member, file);
    let peer_url = url(address, member.peer_port);
    let client_url = url(address, member.client_port);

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
    env.insert(QUOTA_VARIABLE.into(), quota.to_string());
    env.extend(member.env.clone());
    check_for_corruption(member, &mut env);
    // The probes use a listener of their own, beside any that the user asks for.
    let health_url = format!("http://127.0.0.1:{}", health_port(member));
    env.entry("ETCD_LISTEN_METRICS_URLS".into())
        .and_modify(|urls| *urls = format!("{urls},{health_url}"))
        .or_insert_with(|| health_url.clone());
    env
}

/// A member that starts compares its data with that of the others, and stops if they differ.
fn check_for_corruption(member: &EtcdMember, env: &mut BTreeMap<String, String>) {
    const OLD_SWITCH: &str = "ETCD_EXPERIMENTAL_INITIAL_CORRUPT_CHECK";
    const GATES: &str = "ETCD_FEATURE_GATES";
    const GATE: &str = "InitialCorruptCheck";
    let gates = env.get(GATES).cloned().unwrap_or_default();
    // 3.6 knows both, and refuses to be given both.
    if env.contains_key(OLD_SWITCH) || gates.contains(GATE) {
        return;
    }
    if member.version.as_ref().is_some_and(|it| (it.major, it.minor) >= (3, 6)) {
        env.insert(GATES.into(), format!("{gates},{GATE}=true").trim_start_matches(',').into());
    } else {
        env.insert(OLD_SWITCH.into(), "true".into());
    }
}

pub fn pod(bundle: &Bundle, member: &EtcdMember, start: &InitialCluster, quota: u64) -> File {
    let (name, health_port) = (pod_name(member), health_port(member));
    let env = environment(bundle.address, member, start, quota);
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The variables whose names hold one of the words, as `NAME=value`.
    fn settings(version: Value, given: Value, words: &[&str]) -> Vec<String> {
        let mut member = crate::render::sample_control_plane()["etcd"][0].take();
        (member["version"], member["env"]) = (version, given);
        let member: EtcdMember = serde_json::from_value(member).unwrap();
        let mut env =
            environment([10, 0, 0, 7].into(), &member, &InitialCluster::founding(&member), 5);
        env.retain(|name, _| words.iter().any(|word| name.contains(word)));
        env.iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    #[test]
    fn the_corruption_check_is_asked_for_once_and_in_that_versions_words() {
        let with = |version, given| settings(version, given, &["CORRUPT", "GATES"]).join(" ");
        let old = "ETCD_EXPERIMENTAL_INITIAL_CORRUPT_CHECK";
        assert_eq!(with(json!("3.5.31"), json!({})), format!("{old}=true"));
        assert_eq!(with(Value::Null, json!({})), format!("{old}=true"));
        assert_eq!(with(json!("3.6.12"), json!({old: "false"})), format!("{old}=false"));
        for (given, all) in [
            ("", "InitialCorruptCheck=true"),
            ("CompactHashCheck=true", "CompactHashCheck=true,InitialCorruptCheck=true"),
            ("InitialCorruptCheck=false", "InitialCorruptCheck=false"),
        ] {
            let given = json!({"ETCD_FEATURE_GATES": given});
            assert_eq!(with(json!("3.6.12"), given), format!("ETCD_FEATURE_GATES={all}"));
        }
    }

    #[test]
    fn the_specs_own_quota_wins() {
        let with = |given| settings(Value::Null, given, &["QUOTA"]);
        assert_eq!(with(json!({})), ["ETCD_QUOTA_BACKEND_BYTES=5"]);
        assert_eq!(with(json!({QUOTA_VARIABLE: "7"})), ["ETCD_QUOTA_BACKEND_BYTES=7"]);
    }
}
