//! `containerd`, `volumeMounts` and `ntp`.

use crate::spec::{Containerd, Input, Mode, containerd_refusals};
use crate::yaml;

const OLD: &str = r#"plugins."io.containerd.grpc.v1.cri""#;
const NEW: &str = r#"plugins."io.containerd.cri.v1.runtime""#;

/// The errors, or else the warnings, for these fields of a 1.`minor` cluster and of its workers.
fn outcome(minor: u64, cluster: &str, workers: &str) -> Result<String, String> {
    let head = "apiVersion: kops.k8s.io/v1alpha2\nkind";
    let text = format!(
        "{head}: Cluster\nmetadata: {{name: c.example.org}}
spec: {{cloudProvider: openstack, kubernetesVersion: 1.{minor}.1, networkCIDR: 10.0.0.0/16, sshKeyName: k,
  subnets: [{{name: a, zone: a, type: Private}}], networking: {{cni: {{}}}},
  etcdClusters: [{{name: main, etcdMembers: [{{name: a, instanceGroup: plane}}]}}], {cluster}}}
---\n{head}: InstanceGroup\nmetadata: {{name: plane, labels: {{kops.k8s.io/cluster: c.example.org}}}}
spec: {{role: Master, image: i}}
---\n{head}: InstanceGroup\nmetadata: {{name: workers, labels: {{kops.k8s.io/cluster: c.example.org}}}}
spec: {{role: Node, image: i, {workers}}}\n"
    );
    let mut input = Input::default();
    input.read("c.yaml", text.as_bytes());
    let resolved =
        input.apply("c.example.org", None, Mode::Create).and_then(|it| it.manifests.resolve());
    resolved.map(|spec| spec.warnings.join("\n")).map_err(|error| error.to_string())
}

fn containerd(minor: u64, fields: &str) -> Result<String, String> {
    let fields = fields.replace("OLD", OLD).replace("NEW", NEW);
    outcome(minor, &format!("containerd: {{{fields}}}"), "")
}

#[test]
fn what_would_stop_containerd_is_refused_with_the_cure() {
    let additions = [
        ("OLD.registry.mirrors.x.endpoint: '[\"https://a\"]'", "use containerd.registryMirrors"),
        ("OLD.registry.configs.x.tls.ca_file: /a", "hosts.toml"),
        ("OLD.enable_selinx: 'true'", "did you mean `enable_selinux`?"),
        ("OLD.max_concurrent_downloads: many", "a whole number"),
        ("OLD.stream_server_port: 10010", "put it in quotes"),
        ("OLD.image_pull_progress_timeout: 5 min", "a duration"),
        ("NEW.containerd.runtimes.k.io_type: fifi", "did you mean `fifo`?"),
        ("NEW.containerd.default_runtime_name: nvidia", "no such runtime"),
        ("NEW.containerd.runtimes: x", "this is a table"),
        ("NEW.enable_cdi: 'true', OLD.enable_cdi: 'false'", "it contradicts"),
        ("plugins.io.containerd.grpc.v1.cri.enable_cdi: 'true'", "whole name in quotes"),
        ("timeouts.io.containerd.timeout.shim.load: 5s", "in quotes"),
        ("debug.level: verbose", "expected `trace`"),
        ("disabled_plugins: '[\"cri\"]'", "needs the CRI"),
        ("grpc.address: /run/a.sock", "the kubelet looks"),
        ("version: 3", "kopstack chooses"),
        ("a..b: 1", "dotted TOML key"),
    ];
    let additions =
        additions.into_iter().map(|(text, cure)| (format!("configAdditions: {{{text}}}"), cure));
    let fields = [
        ("version: 1.7.32", "the nearest that it does is 2.2.0"),
        ("version: 20.10.5", "no containerd 20.10"),
        ("version: 2.3.4, configAdditions: {OLD.disable_cgroup: 'true'}", "2.0 dropped it"),
        ("runc: {version: 2.3.4}", "start with 1"),
        ("logLevel: debg", "did you mean `debug`?"),
        ("root: /run/containerd", "differ from `root`"),
        ("sandboxImage: 'https://a/pause'", "expected an image"),
        ("registryMirrors: {a.io: ['https://m', 'https://m']}", "listed twice"),
        ("configOverride: \"version = 2\\n[plugins\"", "not TOML in line 2"),
        ("configOverride: \"version = 2\\noom_score = 'low'\"", "oom_score: expected a whole"),
        ("version: 2.2.0, configOverride: 'version = 4'", "up to version 3"),
        ("nvidiaGPU: {enabled: true}", "NVIDIA's GPU Operator"),
    ];
    for (text, cure) in additions.chain(fields.map(|(text, cure)| (text.into(), cure))) {
        let said = containerd(36, &text).expect_err(&text);
        assert!(said.contains(cure), "{text}: {said}");
    }
}

#[test]
fn what_containerd_takes_is_accepted_and_what_it_ignores_is_a_warning() {
    let both = "installCriCtl: true, configAdditions: {OLD.containerd.snapshotter: native, \
        NEW.containerd.default_runtime_name: runsc, NEW.containerd.runtimes.runsc.options.Any: 1, \
        OLD.containerd.runtimes.runsc.runtime_type: io.containerd.runsc.v1, \
        plugins.\"io.containerd.gc.v1.scheduler\".mutation_threshold: 5}";
    for (minor, text, warning) in [
        (36, both, ""),
        (34, "version: 1.7.28", ""),
        (32, "version: 2.3.4", ""),
        (34, "version: 1.7.24", "is 1.7.28"),
        (35, "version: 2.0.7", "is 2.1.5"),
        (36, "configAdditions: {NEW.zzz: 1}", "ignores it"),
        (36, "skipInstall: true, logLevel: warn", "leaves logLevel without effect"),
        (36, "configOverride: 'version = 3'", "SystemdCgroup"),
    ] {
        let said = containerd(minor, text).unwrap();
        assert!(said.contains(warning) && said.is_empty() == warning.is_empty(), "{text}: {said}");
    }
}

#[test]
fn the_channels_containerd_refuses_what_only_another_has() {
    let text = format!("configAdditions:\n  {NEW}.cni.use_internal_loopback: 'true'");
    let given: Containerd = yaml::from_str(&text).unwrap();
    assert_eq!(containerd_refusals(&given, "2.3.4"), [""; 0]);
    assert!(containerd_refusals(&given, "1.7.32")[0].ends_with("1.7 lacks it; it came in 2.0"));
}

#[test]
fn a_mount_needs_a_disk_that_can_be_found_and_a_place_that_is_free() {
    let mount = |volumes: &str, mount: &str| {
        let mount = format!("volumeMounts: [{{filesystem: ext4, {mount}}}]");
        outcome(36, "ntp: {managed: false}", &format!("volumes: [{volumes}], {mount}"))
    };
    let named = "{name: data, size: 5}";
    assert_eq!(mount(named, "device: data, path: /var/lib/containerd/").unwrap(), "");
    assert_eq!(mount("{device: /dev/xvdd, size: 5}", "device: /dev/xvdd, path: /d").unwrap(), "");
    assert_eq!(mount("", "device: /dev/vdb, path: /var/lib/kubelet").unwrap(), "");
    assert!(mount(named, "device: /dev/vdb, path: /d").unwrap().contains("not certain"));
    for (volumes, text, cure) in [
        (named, "device: date, path: /d", "did you mean `data`?"),
        (named, "device: data", "say where"),
        (named, "device: data, path: /var/lib", "needs /var/lib/kopstack"),
        (named, "device: data, path: /etc/x", "needs /etc"),
        (named, "device: data, path: /", "absolute path"),
        (named, "device: data, path: /a/../etc", "absolute path"),
        (named, "device: data, path: /d, mountOptions: [\"a\\nWhat=b\"]", "one option"),
        (named, "device: data, path: /d}, {device: data, path: /e, filesystem: xfs", "same disk"),
        ("{device: /dev/x, size: 5}, {size: 5, type: ssd}", "device: /dev/x, path: /d", "a `name`"),
    ] {
        let said = mount(volumes, text).expect_err(text);
        assert!(said.contains(cure), "{text}: {said}");
    }
}
