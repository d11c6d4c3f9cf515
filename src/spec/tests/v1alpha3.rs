use serde_json::{Value, json};

use crate::spec::{Document, Input, Mode};

const CLUSTER: &str = "\
apiVersion: kops.k8s.io/v1alpha3
kind: Cluster
metadata: {name: a.example}
spec:
  kubernetesVersion: 1.34.3
  cloudProvider:
    openstack: {router: {externalNetwork: out}, loadbalancer: {}}
  configStore: {base: 'swift://kops/a.example'}
  api: {access: [192.0.2.0/24], publicName: k.example, loadBalancer: {useForInternalAPI: true}}
  authentication:
    oidc: {clientID: k, issuerURL: 'https://id.example', groupsClaims: [a, b], requiredClaims: {x: y}}
  controlPlaneKubelet: {authenticationTokenWebhookCacheTTL: 5s}
  hooks: [{name: a.service, enabled: false, manifest: x}]
  etcdClusters: [{name: main, etcdMembers: [{name: a, instanceGroup: a}]}]
  networking:
    cilium: {masquerade: no}
    networkCIDR: 10.0.0.0/16
    subnets: [{name: a, type: Private}]
    topology: {dns: None}
";

fn spec(text: &str) -> Value {
    let (documents, errors) = Document::read("a.yaml", text);
    assert!(errors.is_empty());
    assert_eq!(documents[0].value()["apiVersion"], "kops.k8s.io/v1alpha2");
    documents[0].value()["spec"].clone()
}

fn error(text: &str) -> String {
    let mut input = Input::default();
    input.read("a.yaml", text.as_bytes());
    input.apply("a.example", None, Mode::Create).err().map(|it| it.to_string()).unwrap_or_default()
}

#[test]
fn a_cluster_is_read_as_kops_converts_it() {
    let expected = json!({
        "kubernetesVersion": "1.34.3",
        "cloudProvider": "openstack",
        "cloudConfig": {"openstack": {"router": {"externalNetwork": "out"}, "loadbalancer": {}}},
        "configBase": "swift://kops/a.example",
        "api": {"loadBalancer": {"useForInternalApi": true}},
        "kubernetesApiAccess": ["192.0.2.0/24"],
        "masterPublicName": "k.example",
        "authentication": {},
        "kubeAPIServer": {
            "oidcClientID": "k",
            "oidcIssuerURL": "https://id.example",
            "oidcGroupsClaim": "a,b",
            "oidcRequiredClaim": ["x=y"],
        },
        "masterKubelet": {"authenticationTokenWebhookCacheTtl": "5s"},
        "hooks": [{"name": "a.service", "disabled": true, "manifest": "x"}],
        "etcdClusters": [{"name": "main", "etcdMembers": [{"name": "a", "instanceGroup": "a"}]}],
        "networking": {"cilium": {"disableMasquerade": true}},
        "networkCIDR": "10.0.0.0/16",
        "subnets": [{"name": "a", "type": "Private"}],
        "topology": {"dns": {"type": "None"}},
    });
    assert_eq!(spec(CLUSTER), expected);
    assert_eq!(error(CLUSTER), "");
}

#[test]
fn so_is_a_group() {
    let group = "{apiVersion: kops.k8s.io/v1alpha3, kind: InstanceGroup, \
        spec: {rootVolume: {size: 30, iops: 1}, associatePublicIP: false}}";
    let expected = json!({"rootVolumeSize": 30, "rootVolumeIops": 1, "associatePublicIp": false});
    assert_eq!(spec(group), expected);
}

#[test]
fn a_null_block_is_the_same_as_none() {
    let group = "{apiVersion: kops.k8s.io/v1alpha3, kind: InstanceGroup, spec: {rootVolume: null}}";
    assert_eq!(spec(group), json!({}));
}

#[test]
fn mistakes_point_at_their_own_lines_and_nothing_is_dropped() {
    for (from, to, words) in [
        ("10.0.0.0/16", "ten", "a.yaml:17:18"),
        ("    openstack:", "    aws:", "a.yaml:6:3"),
        ("{base:", "{basis:", "spec.configStore"),
        ("issuerURL", "issuer", "unknown field `oidc`"),
        ("  hooks", "  subnets: [{name: b}]\n  hooks", "unknown field `subnets`"),
        ("  hooks", "  cloudConfig: {openstack: {}}\n  hooks", "unknown field `openstack`"),
    ] {
        let mut input = Input::default();
        input.read("a.yaml", CLUSTER.replace(from, to).as_bytes());
        let said = match input.apply("a.example", None, Mode::Create) {
            Ok(change) => change.warnings.concat(),
            Err(error) => error.to_string(),
        };
        assert!(said.contains(words), "{to}: {said}");
    }
}

#[test]
fn fuzz_v1alpha3() {
    crate::fuzz::parser(300, &[CLUSTER], |text| assert!(!error(text).contains('\u{1b}')));
}
