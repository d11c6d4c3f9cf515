//! What only the Kubernetes API can tell, asked of a mock on loopback.

use serde_json::{Value, json};

use super::Patient;
use crate::support::{Cluster, World, text};
use crate::validate::mock_api::MockApi;

const NODES: &str = "/api/v1/nodes";
const PODS: &str = "/api/v1/namespaces/kube-system/pods";

#[test]
fn nodes_without_zone_labels_are_explained() {
    let world = World::sandbox("");
    let patient = Patient { world: &world, cluster: Cluster::small(&world, "k.k8s.local") };
    patient.cure();
    let api = MockApi::start(&world, "k.k8s.local", "api.internal.k.k8s.local");
    let flags = format!("--api-server 127.0.0.1:{}", api.port);
    let diagnose = |labels: Value, spec: &Value, pods: Value| {
        api.serve(NODES, json!([{"metadata": {"name": "n", "labels": labels}, "spec": spec}]));
        api.serve(PODS, pods);
        patient.diagnose(&flags)
    };
    let id = format!("openstack:///{}", text(&patient.cluster.server("workers-1")["id"]));
    let (mut spec, zone) =
        (json!({"providerID": id}), json!({"topology.kubernetes.io/zone": "muc5-a"}));
    let healthy = diagnose(zone.clone(), &spec, json!([]));
    healthy.breaks(&[]).has("ok", "muc5-a").has("ok", "api-server");
    diagnose(zone, &json!({"providerID": "openstack:///gone"}), json!([]))
        .has("warning", "no server");

    let only_cinders = json!({"topology.cinder.csi.openstack.org/zone": "muc5-a"});
    let found = diagnose(only_cinders, &spec, json!([]));
    found.breaks(&["nodes zone-label"]).has("fault", "without --cloud-provider=external");
    found.has("fault", "kubectl taint node");
    diagnose(json!({}), &json!({}), json!([])).breaks(&["nodes provider-id"]);

    spec["taints"] = json!([{"key": "node.cloudprovider.kubernetes.io/uninitialized"}]);
    let controller = |status: Value| {
        let name = "openstack-cloud-controller-manager-x1";
        json!([{"metadata": {"name": name}, "status": {"containerStatuses": [status]}}])
    };
    let crashing = controller(json!({"state": {"waiting": {"reason": "CrashLoopBackOff"}}}));
    for (pods, why) in [
        (json!([]), "the cloud controller has no pod"),
        (crashing, "the cloud controller is in CrashLoopBackOff"),
        (controller(json!({"ready": true})), "runs, but has not initialized it"),
    ] {
        diagnose(json!({}), &spec, pods).breaks(&["nodes zone-label"]).has("fault", why);
    }

    api.serve(NODES, json!({"code": 503, "message": "etcd is starting"}));
    patient.diagnose(&flags).breaks(&["nodes api"]).has("fault", "etcd is starting");
    patient.examine(&flags).breaks(&[]);
}
