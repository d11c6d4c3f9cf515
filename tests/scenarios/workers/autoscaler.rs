//! What upstream's cluster-autoscaler is given: its pod, its templates and its protocol's details.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;

use super::harness::{GROUP, Harness};
use crate::support::{text, wait_until};

const UNIMPLEMENTED: u32 = 12;

#[test]
fn old_and_new_autoscalers_read_an_empty_groups_template_and_do_without_prices() {
    let harness = Harness::autoscaled_with("", 0, 3, |cluster| {
        cluster.edit(
            "ig workers --set 'spec.zones=[muc5-a, muc5-b]' --set spec.taints=team=web:NoSchedule \
             --set 'spec.nodeLabels={team: web, node-role.kubernetes.io/web: \"\"}' \
             --set spec.kubelet.maxPods=30 --set spec.kubelet.kubeReserved=cpu=250m",
        );
    });
    let client = &harness.client;
    let node = client.template("workers/muc5-b", 1).unwrap();
    assert_eq!(node, client.template("workers/muc5-b", 2).unwrap());
    for (key, value) in [
        ("team", "web"),
        ("node-role.kubernetes.io/web", ""),
        ("kops.k8s.io/instancegroup", "workers"),
        ("kubernetes.io/arch", "amd64"),
        ("kubernetes.io/os", "linux"),
        ("topology.kubernetes.io/zone", "muc5-b"),
        ("topology.cinder.csi.openstack.org/zone", "muc5-b"),
    ] {
        assert_eq!(node.labels.get(key).map(String::as_str), Some(value), "{key}");
    }
    assert_eq!(node.taints, ["team=web:NoSchedule"]);
    assert_eq!(node.conditions["Ready"], "True");

    let name = &node.labels["node.kubernetes.io/instance-type"];
    let flavors = harness.world.api.list("compute", "/flavors/detail");
    let flavor = flavors.iter().find(|it| it["name"] == **name).unwrap();
    let [cores, mib] = ["vcpus", "ram"].map(|key| flavor[key].as_u64().unwrap());
    assert_eq!(node.allocatable["cpu"], format!("{}m", cores * 1000 - 250));
    assert_eq!(node.allocatable["pods"], "30");
    let [all, left] = [&node.capacity, &node.allocatable].map(|it| it["memory"].parse().unwrap());
    assert!([mib << 19, left, all, mib << 20].is_sorted_by(|a: &u64, b| a < b), "{node:?}");

    for method in ["Refresh", "GPULabel", "GetAvailableGPUTypes", "Cleanup"] {
        client.call(method, &[]).unwrap();
    }
    for method in ["PricingNodePrice", "PricingPodPrice", "NodeGroupGetOptions", "OfALaterVersion"]
    {
        assert_eq!(client.call(method, &[]).unwrap_err().code, UNIMPLEMENTED, "{method}");
    }
    assert_eq!(client.group_of(&harness.provider_id("control-1")).unwrap(), None);
    assert!(client.template("control/muc5-a", 2).is_err() && client.target_size("").is_err());
    assert!(client.increase(GROUP, 0).is_err() && client.increase(GROUP, -1).is_err());
    assert!(client.decrease_target(GROUP, 1).is_err());
    assert!(client.call("NodeGroupIncreaseSize", &[0xff; 3]).is_err());
    assert_eq!(client.target_size(GROUP).unwrap(), 0);
}

#[test]
fn a_new_autoscaler_starts_only_once_the_workers_on_their_way_are_ready() {
    let harness = Harness::autoscaled("", 0, 3);
    let manifest = harness.world.path("manifests/cluster-autoscaler.json");
    wait_until("the autoscaler has a pod", || manifest.exists());
    harness.client.increase(GROUP, 1).unwrap();
    assert_eq!(harness.settled(), ["workers-10001"]);
    assert!(manifest.exists());

    harness.start();
    harness.event("", "the autoscaler starts once");
    assert!(!manifest.exists());
    harness.join_all();
    wait_until("the autoscaler has a pod again", || manifest.exists());
}

#[test]
fn the_autoscalers_pod_has_only_its_own_rights_and_follows_the_spec() {
    let harness = Harness::autoscaled("", 0, 3);
    let manifest = harness.world.path("manifests/cluster-autoscaler.json");
    let json = |path: &Path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    let flag = |name: &str| {
        let command = json(&manifest)["spec"]["containers"][0]["command"].take();
        let mut words = command.as_array().unwrap().iter().map(text);
        words.find_map(|word| Some(word.strip_prefix(&format!("--{name}="))?.to_owned()))
    };
    wait_until("the autoscaler has a pod", || manifest.exists());
    for name in ["leader-elect", "scale-down-unready-enabled"] {
        assert_eq!(flag(name).unwrap(), "false");
    }
    let pod = json(&manifest);
    let image = text(&pod["spec"]["containers"][0]["image"]);
    harness.cluster().kopstack("get assets").succeeds().prints(image);

    // All that it opens is in its one mount, and open to its user. Only root gets there otherwise.
    assert_eq!(pod["spec"]["volumes"].as_array().unwrap().len(), 1);
    let mount = Path::new(text(&pod["spec"]["volumes"][0]["hostPath"]["path"]));
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(mount.parent().unwrap()), mode(mount)), (0o700, 0o755));
    let named = ["cloud-config", "kubeconfig"].map(|name| flag(name).unwrap());
    let [provider, kubeconfig] = named.each_ref().map(|path| json(Path::new(path)));
    let socket = text(&provider["address"]).strip_prefix("unix://").unwrap();
    let identity = text(&kubeconfig["users"][0]["user"]["client-certificate"]);
    let ca = text(&kubeconfig["clusters"][0]["cluster"]["certificate-authority"]);
    for path in [&named[0], &named[1], socket, identity, ca] {
        let wanted = if path == socket { 0o666 } else { 0o644 };
        assert_eq!((Path::new(path).parent(), mode(Path::new(path))), (Some(mount), wanted));
    }
    let (_, pem) = x509_parser::pem::parse_x509_pem(&fs::read(identity).unwrap()).unwrap();
    assert_eq!(pem.parse_x509().unwrap().subject().to_string(), "CN=cluster-autoscaler");

    let apply = |edit: &str| {
        harness.cluster().edit(&format!("cluster {edit}"));
        harness.cluster().kopstack("update cluster --yes").succeeds();
        harness.follow();
    };
    apply(
        "--set spec.clusterAutoscaler.scaleDownUnneededTime=2m \
         --set spec.clusterAutoscaler.podAnnotations=team=web",
    );
    wait_until("the pod has changed", || flag("scale-down-unneeded-time").is_some());
    assert_eq!(json(&manifest)["metadata"]["annotations"]["team"], "web");

    // A crash leaves the pod. Whoever does not lead then has none.
    harness.nodeup.kill();
    apply("--set spec.clusterAutoscaler.enabled=false --set spec.autoRepair.enabled=true");
    assert!(manifest.exists());
    harness.start();
    wait_until("the pod is gone", || !manifest.exists());
    assert!(harness.client.groups().is_err());
}
