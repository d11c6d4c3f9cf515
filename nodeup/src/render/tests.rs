use nodeup_bundle::Bundle;
use nodeup_bundle::containerd::Release;
use serde_json::{Value, json};

use super::*;

fn host_info() -> HostInfo {
    HostInfo {
        id: "7c1e09b2-0000-4000-8000-000000000001".into(),
        capacity: Capacity { cores: 2, memory_mib: 4096 },
        hosts: "127.0.0.1 localhost\n10.9.9.9 api.internal.old # kopstack\n".into(),
        has_resolved: true,
        has_apt: true,
        has_locksmith: false,
        has_networkd: true,
        has_network_manager: true,
        has_bridge_filter: true,
        containerd: Some(Release(2, 3)),
    }
}

pub fn worker() -> Value {
    json!({
        "name": "nodes-1-abc", "address": "10.0.0.7", "ca": "CA",
        "api_name": "api.internal.c.example", "api_addresses": ["10.0.0.2", "10.0.0.3"],
        "egress": {"cloud_insecure": false, "proxy": {"url": "http://u:50%25@proxy:3128", "excludes": ["10.0.0.0/8"]}},
        "programs": [],
        "containerd": {
            "sandbox_image": "registry.example/pause:3.10",
            "mirrors": {"*": ["https://b.example", "https://a.example"]},
            "settings": {"\"plugins\".'io.containerd.grpc.v1.cri'.restrict_oom_score_adj": false, "debug.level": "a\"b"},
        },
        "kubelet": {
            "config": {"maxPods": 50, "kubeReservedCgroup": "/kube", "authentication": {"anonymous": {"enabled": false}}},
            "flags": {"node-labels": ["a=b"]}, "identity": "KUBELET", "docker_config": "{}",
        },
        "sysctls": ["vm.swappiness=0"],
        "files": [{"path": "/etc/audit.yaml", "mode": 0o440, "base64": "cnVsZXM6IFtd"}],
        "hooks": [
            {"unit": "a.service", "requires": ["x.service"], "before": ["kubelet.service"], "action": {"service": "ExecStart=/bin/true"}},
            {"unit": "b.timer", "requires": [], "before": [], "action": {"unit": "[Timer]\nOnBootSec=1"}},
            {"unit": "c.service", "requires": [], "before": [],
             "action": {"container": {"image": "docker.io/library/busybox:1", "command": ["sh", "-c", "echo $A"], "environment": {"A": "1 2"}}}},
            {"unit": "d.service", "requires": [], "before": [], "action": "disable"},
        ],
        "automatic_updates": false,
        "host": {
            "kubernetes_minor": 34, "pod_network": "calico", "node_ports": [30000, 32767], "manages_time": true,
            "mounts": [{"disk": {"device": "/dev/vdb"}, "path": "/srv/my-data", "filesystem": "xfs", "format_options": [], "options": ["noatime"]}],
        },
    })
}

pub fn control_plane() -> Value {
    let component = |flags| json!({"image": "IMAGE", "flags": flags, "env": [], "resources": {}});
    let member = |cluster, port: u16, env| {
        json!({
            "cluster": cluster, "name": "a", "image": "ETCD", "volume_id": "v", "client_port": port, "peer_port": port + 1,
            "peers": {"a": "10.0.0.7", "b": "10.0.0.8"}, "token": cluster, "may_found": cluster == "main", "env": env,
            "resources": {}, "peer_ca": "PEER CA", "peer_identity": "PEER", "server_identity": "SERVER",
        })
    };
    let keys = "signing_certificate signing_key service_account_key service_account_certificates aggregator_ca \
        etcd_clients_ca api_server kubelet_server kubelet_client aggregator_client etcd_client controller_manager scheduler admin";
    json!({
        "kubernetes_version": "1.34.3",
        "api_server": component(json!({
            "audit-policy-file": ["/etc/audit.yaml"], "audit-log-path": ["/var/log/audit/api.log"],
            "oidc-required-claim": ["a=$(B)", "c=d"], "kubelet-preferred-address-types": ["Hostname"],
        })),
        "controller_manager": component(json!({})),
        "scheduler": component(json!({"secure-port": ["10260"]})),
        "etcd": [member("main", 2379, json!({"ETCD_LISTEN_METRICS_URLS": "http://0.0.0.0:8081"})), member("events", 2381, json!({}))],
        "keys": Value::from_iter(keys.split_whitespace().map(|name| (name, name.to_uppercase()))),
        "encryption_config": "ENCRYPTION",
        "store": {"auth_url": "", "credential_id": "", "credential_secret": "", "account_url": "", "published_path": "", "backups_path": ""},
    })
}

fn render(bundle: Value, host_info: &HostInfo) -> Vec<File> {
    let bundle: Bundle = serde_json::from_value(bundle).unwrap();
    let mut files = server(&bundle, host_info).unwrap();
    assert!(!files.iter().any(File::is_pod));
    files.extend(bundle.host.mounts.iter().map(|mount| disk_mount(mount, "/dev/vdb")));
    if let Some(plane) = &bundle.control_plane {
        for member in &plane.etcd {
            let start =
                InitialCluster { founds: member.may_found, ..InitialCluster::founding(member) };
            files.extend(etcd_pod(&bundle, member, &start, 1 << 30));
        }
        files.extend(kubernetes_pods(&bundle, plane));
    }
    files
}

/// JSON is folded, to keep the snapshots short.
fn show<'a>(files: impl IntoIterator<Item = &'a File>) -> String {
    let shown = files.into_iter().map(|file| {
        let text = match serde_json::from_slice::<Value>(&file.content) {
            Ok(json) => json.to_string().replace(",\"--", ",\n\"--").replace("},", "},\n"),
            Err(_) => String::from_utf8_lossy(&file.content).into_owned(),
        };
        format!("==> {} ({:o})\n{}\n", file.path, file.mode, text.trim_end())
    });
    shown.collect()
}

#[test]
fn worker_files() {
    insta::assert_snapshot!(show(&render(worker(), &host_info())));
}

#[test]
fn what_a_control_plane_adds() {
    let mut bundle = worker();
    bundle["egress"]["proxy"] = Value::Null;
    let common = render(bundle.clone(), &host_info());
    bundle["control_plane"] = control_plane();
    let files = render(bundle, &host_info());
    let is_new =
        |file: &&File| !common.iter().any(|c| c.path == file.path && c.content == file.content);
    insta::assert_snapshot!(show(files.iter().filter(is_new)));
    assert!(files.iter().all(|file| !file.path.starts_with("/usr/")));
}

fn text_of(path: &str, bundle: Value, host_info: &HostInfo) -> String {
    show(render(bundle, host_info).iter().filter(|file| file.path == path))
}

#[test]
fn each_containerd_gets_both_styles_of_addition_in_its_own() {
    let mut bundle = worker();
    bundle["containerd"]["settings"] = json!({
        "imports": ["/etc/mine.toml"],
        "plugins.'io.containerd.grpc.v1.cri'.containerd.snapshotter": "native",
        "plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runsc.runtime_type": "io.containerd.runsc.v1",
        "plugins.'io.containerd.cri.v1.images'.registry.configs.'r.example'.auth.username": "me",
    });
    let files = [Release(1, 7), Release(2, 0), Release(2, 3)].map(|release| {
        let host_info = HostInfo { containerd: Some(release), ..host_info() };
        format!("{release} {}", text_of("/etc/containerd/config.toml", bundle.clone(), &host_info))
    });
    insta::assert_snapshot!(files.concat());
}

#[test]
fn no_sysctl_stops_the_boot_or_takes_every_local_port() {
    let mut bundle = worker();
    bundle["host"]["node_ports"] = json!([1024, 65535]);
    let text =
        text_of(paths::SYSCTLS, bundle, &HostInfo { has_bridge_filter: false, ..host_info() });
    assert!(!text.contains("reserved_ports") && !text.contains("bridge"), "{text}");
}

#[test]
fn a_second_run_changes_nothing() {
    let first = render(worker(), &host_info());
    let hosts = first.iter().find(|file| file.path == "/etc/hosts").unwrap();
    let host_info =
        HostInfo { hosts: String::from_utf8(hosts.content.clone()).unwrap(), ..host_info() };
    assert_eq!(show(&render(worker(), &host_info)), show(&first));
}
