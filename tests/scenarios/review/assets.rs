//! `get assets`

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::items;
use crate::manifests::NAME;
use crate::support::{Cluster, World, text};

const WORKLOAD: &str = "spec: {template: {spec: {initContainers: [{image: quay.io/a/inner:1}]}}}";

#[track_caller]
fn ending<'a>(list: &'a Value, end: &str) -> &'a Value {
    let found = items(list).iter().find(|it| text(&it["canonical"]).ends_with(end));
    found.unwrap_or_else(|| panic!("nothing ends in {end}: {list:#}"))
}

#[test]
fn assets_are_listed_with_their_place_on_the_mirrors() {
    let world = World::offline();
    let cluster = Cluster::small(&world, NAME);
    cluster.edit(
        "cluster --set spec.assets.fileRepository=https://m.invalid/x \
         --set spec.assets.containerRegistry=r.invalid --set spec.kubeProxy.image=quay.io/me/proxy:1 \
         --set 'spec.hooks=[{execContainer: {image: busybox}}]'",
    );
    let table = cluster.kopstack("get assets").succeeds();
    table.prints("CANONICAL").says("calico, cloud-controller, cinder-csi are missing");
    let assets = cluster.kopstack("get assets -o json").succeeds().json();
    for (list, canonical, download) in [
        ("images", "registry.k8s.io/kube-apiserver:v1.33.4", "r.invalid/kube-apiserver:v1.33.4"),
        ("images", "quay.io/me/proxy:1", "r.invalid/quay.io-me-proxy:1"),
        ("images", "docker.io/library/busybox:latest", "r.invalid/busybox:latest"),
        ("files", "arm64/kubelet", "https://m.invalid/x/release/v1.33.4/bin/linux/arm64/kubelet"),
        ("files", "amd64/kubectl.sha256", "/release/v1.33.4/bin/linux/amd64/kubectl.sha256"),
    ] {
        let asset = ending(&assets[list], canonical);
        assert!(text(&asset["download"]).ends_with(download), "{asset}");
    }
    assert_eq!(text(&ending(&assets["files"], "calico-typha.yaml")["sha"]).len(), 64);
    for part in ["/etcd:", "/pause:", "/coredns:", "/containerd-", "/runc.", "/helm-", "cinder-csi"]
    {
        table.prints(part);
    }
    table.omits("kube-proxy:");
    cluster.kopstack("get assets --copy").fails().says("skopeo");
}

#[test]
fn rendering_finds_the_images_inside_charts_and_manifests() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mirror = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            BufReader::new(&stream)
                .lines()
                .find(|line| line.as_ref().map_or(true, String::is_empty));
            write!(stream, "HTTP/1.0 200 OK\r\n\r\n{WORKLOAD}").ok();
        }
    });
    let world = World::offline();
    let cluster = Cluster::small(&world, NAME);
    cluster.edit(&format!("cluster --set spec.assets.fileRepository={mirror}"));
    let path = world.path("bin").display().to_string();
    let render = || cluster.kopstack("get assets --render -o json").env("PATH", &path);
    render().fails().says("has the wrong checksum");

    let files = cluster.kopstack("get assets -o json").succeeds().json()["files"].take();
    let sum = hex::encode(digest(&SHA256, WORKLOAD.as_bytes()));
    let sums: Value = items(&files).iter().map(|file| (text(&file["canonical"]), &*sum)).collect();
    let channel = json!({"kind": "Channel", "format": 1, "sha256": sums});
    let channel = world.write("channel", channel.to_string());
    cluster.edit(&format!("cluster --set spec.channel=file://{}", channel.display()));
    render().fails().says("put Helm on your PATH");

    let helm = world.write("bin/helm", "#!/bin/sh\necho \"containers: [{image: 'of-$2:1'}]\"\n");
    std::fs::set_permissions(helm, PermissionsExt::from_mode(0o755)).unwrap();
    let assets = render().succeeds().omits("missing").json();
    for image in ["quay.io/a/inner:1", "of-cinder-csi:1", "of-cloud-controller:1"] {
        assert_eq!(ending(&assets["images"], image)["download"], image);
    }
}
