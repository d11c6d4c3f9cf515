//! containerd's settings by their names in version 3 of its file, from its source of 1.7 to 2.3.

use nodeup_bundle::containerd::{CRI, IMAGES, Key, NRI, RUNTIME, Release};

#[derive(Clone, Copy)]
pub enum ValueType {
    Flag,
    Number,
    Text,
    Duration,
    List,
    Choice(&'static [&'static str]),
    /// Whatever lies at or below it is not checked.
    Free,
}

use ValueType::*;

/// The first release that has a setting, and the first that no longer has it.
pub type Releases = (Release, Release);
const NEVER: Release = Release(u64::MAX, 0);
const ALWAYS: Releases = (Release(0, 0), NEVER);
const ONLY_1: Releases = (Release(0, 0), Release(2, 0));
const FROM_2_0: Releases = (Release(2, 0), NEVER);
const FROM_2_1: Releases = (Release(2, 1), NEVER);
const AFTER_2_1: Releases = (Release(2, 2), NEVER);

/// The plugins whose settings are all listed here.
pub const PLUGINS: [&str; 4] = [CRI, RUNTIME, IMAGES, NRI];
const LEVELS: &[&str] = &["trace", "debug", "info", "warn", "warning", "error", "fatal", "panic"];
const EACH_RUNTIME: &str = "containerd.runtimes.*";

/// The plugin (none for the top of the file), a table in it, and settings of one kind there.
#[rustfmt::skip]
const KEYS: &[(&str, &str, ValueType, Releases, &str)] = &[
    ("", "", Text, ALWAYS, "root state temp cgroup.path"),
    ("", "", Text, ONLY_1, "plugin_dir"),
    ("", "", Number, ALWAYS, "version oom_score"),
    ("", "", List, ALWAYS, "disabled_plugins required_plugins imports"),
    ("", "", Free, ALWAYS, "proxy_plugins stream_processors"),
    ("", "", Duration, ALWAYS, "timeouts.*"),
    ("", "grpc", Text, ALWAYS, "address tcp_address tcp_tls_ca tcp_tls_cert tcp_tls_key tcp_tls_common_name"),
    ("", "grpc", Number, ALWAYS, "uid gid max_recv_message_size max_send_message_size"),
    ("", "", Text, ALWAYS, "ttrpc.address debug.address metrics.address"),
    ("", "", Number, ALWAYS, "ttrpc.uid ttrpc.gid debug.uid debug.gid"),
    ("", "", Flag, ALWAYS, "metrics.grpc_histogram debug.log_trace_id"),
    ("", "debug", Choice(LEVELS), ALWAYS, "level"),
    ("", "debug", Choice(&["text", "json"]), ALWAYS, "format"),

    (CRI, "", Flag, ALWAYS, "disable_tcp_service enable_tls_streaming"),
    (CRI, "", Text, ALWAYS, "stream_server_address stream_server_port"),
    (CRI, "", Duration, ALWAYS, "stream_idle_timeout"),
    (CRI, "x509_key_pair_streaming", Text, ALWAYS, "tls_cert_file tls_key_file"),

    (RUNTIME, "", Flag, ALWAYS, "enable_selinux disable_apparmor restrict_oom_score_adj disable_proc_mount \
        tolerate_missing_hugetlb_controller disable_hugetlb_controller device_ownership_from_security_context \
        ignore_image_defined_volumes netns_mounts_under_state_dir enable_unprivileged_ports \
        enable_unprivileged_icmp enable_cdi"),
    (RUNTIME, "", Flag, ONLY_1, "systemd_cgroup disable_cgroup containerd.no_pivot"),
    (RUNTIME, "", Flag, AFTER_2_1, "enable_criu enable_experimental_restore_via_create"),
    (RUNTIME, "", Number, ALWAYS, "selinux_category_range max_container_log_line_size"),
    (RUNTIME, "", Text, ALWAYS, "unset_seccomp_profile containerd.default_runtime_name"),
    (RUNTIME, "", List, ALWAYS, "cdi_spec_dirs ignore_deprecation_warnings"),
    (RUNTIME, "", Duration, ALWAYS, "drain_exec_sync_io_timeout"),
    (RUNTIME, "", Duration, AFTER_2_1, "stats_collect_period stats_retention_period"),
    (RUNTIME, "containerd", Flag, ALWAYS, "ignore_blockio_not_enabled_errors ignore_rdt_not_enabled_errors"),
    (RUNTIME, "containerd", Free, ONLY_1, "default_runtime untrusted_workload_runtime"),
    (RUNTIME, EACH_RUNTIME, Text, ALWAYS, "runtime_type runtime_path base_runtime_spec cni_conf_dir snapshotter sandboxer"),
    (RUNTIME, EACH_RUNTIME, Text, ONLY_1, "runtime_engine runtime_root"),
    (RUNTIME, EACH_RUNTIME, List, ALWAYS, "pod_annotations container_annotations"),
    (RUNTIME, EACH_RUNTIME, Flag, ALWAYS, "privileged_without_host_devices \
        privileged_without_host_devices_all_devices_allowed options.SystemdCgroup"),
    (RUNTIME, EACH_RUNTIME, Flag, FROM_2_1, "cgroup_writable"),
    (RUNTIME, EACH_RUNTIME, Number, ALWAYS, "cni_max_conf_num"),
    (RUNTIME, EACH_RUNTIME, Choice(&["fifo", "streaming"]), FROM_2_0, "io_type"),
    (RUNTIME, EACH_RUNTIME, Free, ALWAYS, "options"),
    (RUNTIME, "cni", List, ALWAYS, "bin_dirs"),
    (RUNTIME, "cni", Text, ALWAYS, "conf_dir conf_template"),
    (RUNTIME, "cni", Number, ALWAYS, "max_conf_num"),
    (RUNTIME, "cni", Flag, ALWAYS, "setup_serially"),
    (RUNTIME, "cni", Flag, FROM_2_0, "use_internal_loopback"),
    (RUNTIME, "cni", Choice(&["ipv4", "ipv6", "cni"]), ALWAYS, "ip_pref"),

    (IMAGES, "", Text, ALWAYS, "snapshotter pinned_images.sandbox image_decryption.key_model registry.config_path"),
    (IMAGES, "", Text, FROM_2_0, "pinned_images.* runtime_platforms.*.platform runtime_platforms.*.snapshotter"),
    (IMAGES, "", Flag, ALWAYS, "disable_snapshot_annotations discard_unpacked_layers image_pull_with_sync_fs"),
    (IMAGES, "", Flag, FROM_2_1, "use_local_image_pull"),
    (IMAGES, "", Number, ALWAYS, "max_concurrent_downloads stats_collect_period"),
    (IMAGES, "", Number, FROM_2_1, "concurrent_layer_fetch_buffer"),
    (IMAGES, "", Duration, ALWAYS, "image_pull_progress_timeout"),
    (IMAGES, "registry", List, ALWAYS, "headers.* mirrors.*.endpoint"),
    (IMAGES, "registry.configs.*.auth", Text, ALWAYS, "username password auth identitytoken"),
    (IMAGES, "registry.auths.*", Text, ALWAYS, "username password auth identitytoken"),
    (IMAGES, "registry.configs.*", Free, ONLY_1, "tls"),

    (NRI, "", Flag, ALWAYS, "disable disable_connections"),
    (NRI, "", Text, ALWAYS, "socket_path plugin_path plugin_config_path"),
    (NRI, "", Duration, ALWAYS, "plugin_registration_timeout plugin_request_timeout"),
    (NRI, "", Free, ALWAYS, "default_validator"),
];

/// What cannot go with the rest of kopstack's file, and what to do instead.
#[rustfmt::skip]
const REFUSED: [(&str, &str, &str); 6] = [
    ("", "version", "kopstack chooses it for each containerd, and translates the names; remove it"),
    (IMAGES, "registry.mirrors", "beside the mirrors' folder it stops containerd; use containerd.registryMirrors"),
    (IMAGES, "registry.configs.*.tls", "beside the mirrors' folder it cannot work; write \
        /etc/containerd/certs.d/HOST/hosts.toml with fileAssets"),
    (RUNTIME, "systemd_cgroup", "it belongs to a runtime that is gone; remove it, since SystemdCgroup is set"),
    (RUNTIME, "containerd.no_pivot", "it belongs to a runtime that is gone; use runc's option NoPivotRoot"),
    (RUNTIME, "containerd.default_runtime", "name one of `runtimes` in default_runtime_name"),
];

/// By Kubernetes minor, the first version of each release that containerd's makers test with it.
pub const TESTED: [(u64, &[&str]); 7] = [
    (30, &["1.6.28", "1.7.13", "2.0.0"]),
    (31, &["1.6.34", "1.7.20", "2.0.0"]),
    (32, &["1.6.36", "1.7.24", "2.0.1"]),
    (33, &["1.6.36", "1.7.24", "2.0.4"]),
    (34, &["1.6.39", "1.7.28", "2.0.6", "2.1.3"]),
    (35, &["1.7.28", "2.1.5"]),
    (36, &["2.2.0"]),
];

/// The newest version of the file that a release reads, from the newest release down.
pub const FILE_VERSIONS: [(Release, i64); 3] =
    [(Release(2, 3), 4), (Release(2, 0), 3), (Release(0, 0), 2)];

fn key(plugin: &str, name: &str) -> Key {
    if plugin.is_empty() { Key::parse(name) } else { Key::of(plugin, name) }
}

/// In a key, `*` stands for any one part. Of several that fit, the first counts.
pub fn known() -> impl Iterator<Item = (Key, ValueType, Releases)> {
    KEYS.iter().flat_map(|(plugin, table, kind, releases, names)| {
        let path = move |name| format!("{table}.{name}").trim_start_matches('.').to_owned();
        names.split_whitespace().map(move |name| (key(plugin, &path(name)), *kind, *releases))
    })
}

pub fn refusal(given: &Key) -> Option<&'static str> {
    let mut refused = REFUSED.iter();
    refused.find(|(plugin, name, _)| given.is_within(&key(plugin, name))).map(|(.., why)| *why)
}
