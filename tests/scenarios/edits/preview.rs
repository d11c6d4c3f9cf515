//! Old and new values, and the versions that move.

use serde_json::json;

use super::{ROLL, built, items, plan};
use crate::support::{Cluster, Outcome, World};

#[track_caller]
fn prints_once(outcome: &Outcome, name: &str, change: &str) {
    let lines = outcome.stdout.lines().filter(|line| line.trim().starts_with(&format!("{name} ")));
    let lines = Vec::from_iter(lines);
    assert!(matches!(lines[..], [line] if line.contains(change)), "{name} {change}\n{outcome}");
}

#[test]
fn a_setting_is_shown_once_for_as_long_as_something_has_the_old_value() {
    let world = World::thorough();
    let cluster = Cluster::small(&world, "edits.k8s.local");
    cluster.edit("ig workers --set spec.minSize=3");
    cluster.edit("cluster --set spec.kubelet.maxPods=50");
    cluster.apply();
    cluster.edit(
        "cluster --set spec.kubelet.maxPods=60 --set spec.kubeAPIServer.eventTTL=2h \
         --set spec.kubeProxy.logLevel=4 --set spec.assets.containerProxy=mirror.example.org",
    );
    let on_servers = |outcome: &Outcome| {
        prints_once(outcome, "spec.kubelet.maxPods", "50 -> 60");
        prints_once(outcome, "spec.kubeAPIServer.eventTTL", "(none) -> 2h");
        prints_once(outcome, "spec.assets.containerProxy", "(none) -> mirror.example.org");
    };
    for verb in ["update cluster", "reconcile cluster --cloudonly"] {
        let preview = cluster.kopstack(verb).succeeds();
        on_servers(&preview);
        prints_once(&preview, "spec.kubeProxy.logLevel", "(none) -> 4");
    }
    cluster.kopstack("update cluster --phase network").succeeds().omits("spec.kube");

    cluster.kopstack("update cluster --yes").succeeds();
    for verb in ["update cluster", "reconcile cluster --cloudonly", ROLL] {
        on_servers(cluster.kopstack(verb).succeeds().omits("logLevel"));
    }
    cluster.kopstack(&format!("{ROLL} --role node")).succeeds().prints("maxPods").omits("eventTTL");
    cluster.kopstack(&format!("{ROLL} --yes --role master")).succeeds();
    let plan = plan(&cluster);
    let [_, pods] = items(&plan["settings"]) else { panic!("{}", plan["settings"]) };
    let expected = json!({"document": "cluster", "path": "spec.kubelet.maxPods", "old": 50,
        "new": 60, "class": "outdates", "instanceGroups": ["workers"], "note": null});
    assert_eq!(*pods, expected);
    cluster.delete();
}

#[test]
fn an_addons_setting_is_shown_after_a_partial_update() {
    let world = World::sandbox("");
    let cluster = built(&world);
    cluster.edit(
        "cluster --set spec.kubeProxy.logLevel=4 \
         --set spec.cloudConfig.openstack.router.dnsServers=192.0.2.53",
    );
    cluster.kopstack("update cluster --phase network --yes").succeeds();
    prints_once(&cluster.preview(), "spec.kubeProxy.logLevel", "(none) -> 4");
}

#[test]
fn only_secrets_and_files_are_hidden() {
    let world = World::sandbox("");
    let cluster = built(&world);
    let store = |value: &str| {
        let object = |kind, data| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "app"}, "data": data});
        let config = json!({"level": value.len().to_string(), "db-password": value, "app.ini": format!("a\n{value}"),
            "args": format!("--fast --api-key={value}")});
        let objects = json!([object("Secret", json!({"x": value})), object("ConfigMap", config)]);
        cluster.kopstack("replace --force -f -").stdin(&objects.to_string()).succeeds();
    };
    store("hunter1");
    cluster.apply().prints("secret/app").omits("hunter");
    store("hunter22");
    cluster.edit(
        "cluster --set 'spec.fileAssets=[{name: motd, content: hunter2}]' \
         --set 'spec.hooks=[{name: job, execContainer: {image: busybox, environment: {A: hunter2}}}]' \
         --set 'spec.etcdClusters[0].manager.env=[{name: ETCD_LOG_LEVEL, value: warn}, \
                {name: S3_SECRET, value: hunter2}]' \
         --set 'spec.containerd.registryMirrors={docker.io: [\"https://me:hunter2@mirror.example.org\"]}' \
         --set 'spec.addons=[{manifest: \"https://example.org/app.yaml?sig=hunter2\"}]' \
         --set 'spec.kubeDNS.podAnnotations={apiToken: hunter2, team: web}'",
    );
    let preview = cluster.kopstack("update cluster --save-plan plan.json").succeeds();
    for (name, change) in [
        ("spec.fileAssets[0].name", "(none) -> motd"),
        ("spec.fileAssets[0].content", "(none) -> REDACTED"),
        ("spec.hooks[0].execContainer.image", "busybox"),
        ("spec.etcdClusters[0].manager.env[0].value", "warn"),
        ("spec.containerd.registryMirrors.docker.io", "mirror.example.org"),
        ("spec.addons[0].manifest", "https://example.org/app.yaml"),
        ("spec.kubeDNS.podAnnotations.team", "web"),
        ("configmap/app data.level", "7 -> 8"),
        ("secret/app data.x", "REDACTED -> REDACTED"),
    ] {
        prints_once(&preview, name, change);
    }
    preview.omits("hunter");
    assert!(!world.read("plan.json").contains("hunter"));
}

#[test]
fn an_upgrade_lists_the_versions_that_it_moves_until_it_has_moved_them() {
    let world = World::sandbox("");
    let cluster = built(&world);
    let versions = "{calico: 3.99.0, containerd: 2.99.0, etcd: 3.5.99}";
    let hash = "0".repeat(64);
    let url = "https://raw.githubusercontent.com/projectcalico/calico/v3.99.0/manifests/calico-typha.yaml";
    let channel = world.write(
        "channel",
        format!("format: 1\nversions: {versions}\nsha256: {{\"{url}\": \"{hash}\"}}"),
    );
    cluster.edit(&format!(
        "cluster --set spec.kubernetesVersion=1.34.3 --set spec.channel=file://{}",
        channel.display()
    ));
    let lists_them = |verb: &str| {
        let preview = cluster.kopstack(verb).succeeds();
        prints_once(&preview, "kubernetes", "1.33.4 -> 1.34.3");
        prints_once(&preview, "calico", "-> 3.99.0  (once all control planes have 1.34.3)");
        prints_once(&preview, "containerd", "-> 2.99.0");
        prints_once(&preview, "etcd main", "-> 3.5.99");
    };
    ["update cluster", "reconcile cluster --cloudonly"].into_iter().for_each(lists_them);
    cluster.kopstack("update cluster --yes").succeeds();
    ["update cluster", "reconcile cluster --cloudonly", ROLL].into_iter().for_each(lists_them);
    cluster.kopstack(&format!("{ROLL} --yes --role master")).succeeds();
    let plan = plan(&cluster);
    let left = Vec::from_iter(items(&plan["versions"]).iter().map(|it| &it["component"]));
    assert_eq!(left, ["containerd", "kubernetes"]);
}
