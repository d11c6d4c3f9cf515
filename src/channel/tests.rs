use nodeup_bundle::Checksum;

use super::*;
use crate::spec;

fn cluster(channel: &str, kubernetes: &str) -> spec::Cluster {
    let kubernetes_version = kubernetes.parse().unwrap();
    spec::Cluster { channel: channel.into(), kubernetes_version, ..Default::default() }
}

async fn pin(channel: &str, kubernetes: &str) -> Versions {
    Versions::pin(&cluster(channel, kubernetes), None).await.unwrap()
}

fn channel_file(text: &str) -> (tempfile::NamedTempFile, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let url = Url::from_file_path(&file).unwrap().into();
    (file, url)
}

#[tokio::test]
async fn stable_can_verify_every_file_of_every_minor() {
    let stable = Channel::stable().unwrap();
    assert!(stable.kubernetes.contains_key("1.30"));
    assert!(
        stable.kubernetes.contains_key(&format::minor_of(&stable.default_kubernetes().unwrap()))
    );
    for minor in stable.kubernetes.keys() {
        let versions = pin("stable", minor).await;
        let unmirrored = spec::Assets::default();
        let assets = versions.assets(&unmirrored);
        for (name, source) in &stable.sources {
            if source.image.is_some() {
                assert!(!assets.image(name, None).unwrap().contains('{'));
                continue;
            }
            for arch in ["amd64", "arm64"] {
                let file = assets.file(name, None, arch).unwrap();
                let recorded = matches!(file.checksum, Checksum::Sha256(_));
                let unrecorded =
                    name == "cert-manager" || (minor == "1.30" && name.starts_with("kube"));
                assert_eq!(recorded, !unrecorded, "{}", file.url);
            }
        }
    }
}

#[tokio::test]
async fn a_minor_means_its_recommended_patch() {
    assert_eq!(pin("stable", "1.30").await.kubernetes.to_string(), "1.30.14");
    assert_eq!(pin("stable", "v1.30.5").await.version("kubelet").unwrap(), "1.30.5");
    let error = Versions::pin(&cluster("stable", "1.99"), None).await.unwrap_err().to_string();
    assert!(error.contains("does not know Kubernetes 1.99\n  it knows 1.30, "), "{error}");
}

#[tokio::test]
async fn a_mirror_changes_the_place_but_not_the_hash() {
    let versions = pin("stable", "1.34").await;
    let none = spec::Assets::default();
    let mirror = spec::Assets { file_repository: Some("https://m.test/x/".into()), ..none.clone() };
    let (direct, mirrored) = (versions.assets(&none), versions.assets(&mirror));

    let recorded = mirrored.file("kubelet", None, "arm64").unwrap();
    assert_eq!(recorded.url, "https://m.test/x/release/v1.34.10/bin/linux/arm64/kubelet");
    assert_eq!(recorded.checksum, direct.file("kubelet", None, "arm64").unwrap().checksum);

    let unrecorded = mirrored.file("runc", Some("v1.4.1"), "amd64").unwrap();
    let sums = "https://m.test/x/opencontainers/runc/releases/download/v1.4.1/runc.sha256sum";
    assert_eq!(unrecorded.checksum, Checksum::File(sums.into()));

    let error = direct.file("cilium", Some("v1.2.3"), "amd64").unwrap_err().to_string();
    assert!(error.contains("no entry for https://helm.cilium.io/cilium-1.2.3.tgz"), "{error}");
}

#[tokio::test]
async fn a_pin_moves_only_by_an_edit() {
    let (file, url) = channel_file("format: 1\nversions: {etcd: 3.5.16}");
    let first = pin(&url, "1.33").await;
    assert_eq!(first.version("etcd").unwrap(), "3.5.16");

    std::fs::write(&file, "format: 1\nversions: {etcd: 3.5.17}").unwrap();
    let stored = serde_json::from_value(serde_json::to_value(&first).unwrap()).unwrap();
    assert_eq!(Versions::pin(&cluster(&url, "1.33"), Some(stored)).await.unwrap(), first);
    let edited = Versions::pin(&cluster(&url, "1.34"), Some(first)).await.unwrap();
    assert_eq!(edited.version("etcd").unwrap(), "3.5.17");
}

#[tokio::test]
async fn a_kops_channel_gives_its_kubernetes_versions() {
    let (_file, url) = channel_file(
        "spec:
  images: [{name: any, providerID: aws}]
  kubernetesVersions:
  - {range: '>=1.33.0', recommendedVersion: 1.33.2}
  - {range: '<1.33.0', recommendedVersion: 1.11.10}
  kopsVersions:
  - {range: '>=1.99.0', kubernetesVersion: 1.99.0}
  - {range: '>=1.32.0', kubernetesVersion: 1.32.4}",
    );
    assert_eq!(pin(&url, "1.33").await.kubernetes.to_string(), "1.33.2");
    let channel = Channel::load(&url).await.unwrap();
    assert_eq!(channel.default_kubernetes().unwrap().to_string(), "1.32.4");
}

#[tokio::test]
async fn a_bad_channel_says_what_is_wrong() {
    for (text, expected) in [
        ("format: 2\nnovel: true", "it has format 2"),
        ("kind: Cluster", "neither `format: 1`"),
        ("format: 1\nversion: {}", "unknown field `version`"),
        ("format: 1\nversions: {etdc: 3.5.1}", "`etdc` has a version but no entry"),
        ("format: 1\nsha256: {'https://a.test/b': abc}", "not 64 hexadecimal digits"),
        ("format: 1\nkubernetes: {'1.40': {}}", "1.40 needs a `recommended` patch"),
    ] {
        let (_file, url) = channel_file(text);
        let error = Channel::load(&url).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    let error = Channel::load("beta").await.unwrap_err().to_string();
    assert!(error.contains("a channel is `stable`, or"), "{error}");
}

#[test]
fn fuzz_channel() {
    let kops = "kind: Channel\nspec:\n  kubernetesVersions:\n  - {range: '>=1.33.0', recommendedVersion: 1.33.2}\n";

    crate::fuzz::parser(100, &[kops, include_str!("../../tests/lab/nodes/channel.yaml")], |text| {
        if let Ok(channel) = Channel::default().overlaid(text) {
            drop((channel.default_kubernetes(), channel.release("1.33")));
        }
    });
}
