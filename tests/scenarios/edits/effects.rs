//! An accepted edit takes effect, or the plan says why it does not.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{ROLL, built, outdated, plan};
use crate::support::{Cluster, World, text};
use crate::topologies::bundle;

const SKIP: &str = "cluster --set spec.cloudConfig.openstack.insecureSkipVerify";

fn published(world: &World) -> String {
    let object = world.api.find("object-store", "/kops", "published.json");
    let path = format!("/kops/{}", text(&object["name"]));
    world.api.call("GET", "object-store", &path, Value::Null).body.to_string()
}

#[test]
fn certificate_checks_follow_the_spec_in_addons_and_control_planes() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "edits.k8s.local");
    let addons_skip = || published(&world).contains(r#""cloud_insecure":true"#);
    cluster.edit(&format!("{SKIP}=true"));
    cluster.apply();
    assert!(addons_skip());

    cluster.edit(&format!("{SKIP}=false"));
    let careless = cluster.kopstack("update cluster").env("OS_INSECURE", "true").succeeds();
    careless.says("your login skips the check");
    cluster.kopstack("update cluster --yes").succeeds().prints("true -> false");
    assert!(!addons_skip());
    assert_eq!(outdated(&plan(&cluster)), ["control-1"]);
    cluster.kopstack(&format!("{ROLL} --yes")).succeeds();
    cluster.preview().prints("No changes need to be applied").omits("check");

    cluster.edit(&format!("{SKIP}=true"));
    cluster.kopstack("update cluster --yes").succeeds();
    assert!(addons_skip());
    assert_eq!(outdated(&plan(&cluster)), ["control-1"]);
}

#[test]
fn an_edit_that_does_nothing_says_why() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "edits.k8s.local");
    cluster.edit("cluster --set spec.etcdClusters[0].etcdMembers[0].volumeType=rbd_fast");
    cluster.edit("ig workers --set spec.kubelet.maxPods=50");
    cluster.apply();
    cluster.edit(
        "cluster --unset spec.etcdClusters[0].etcdMembers[0].volumeType --set spec.kubelet.maxPods=60 \
         --set spec.metricsServer.image=mine:1 --set spec.containerd.installCriCtl=false",
    );
    let preview = cluster.preview();
    preview.prints("rbd_fast -> (none)  (the cloud keeps").prints("60  (it outdates no server");
    preview.prints("mine:1  (the add-ons have").prints("false  (no server is replaced for a tool");
    preview.says("no effect on this cluster: ").prints("No changes need to be applied");
    cluster.apply();

    let rule = "[{protocol: tcp, portRangeMin: 10259, portRangeMax: 10259, remoteManagedGroups: [workers]}]";
    cluster.edit(&format!(
        "cluster --set 'spec.cloudConfig.openstack.securityGroupRules.controlPlane={rule}'"
    ));
    cluster.preview().says("listen on loopback until their server is replaced");
}

#[test]
fn the_schedulers_configuration_goes_to_the_control_planes_as_a_file() {
    let world = World::thorough();
    let cluster = built(&world);
    assert!(
        !bundle(&world, "control-1").control_plane.unwrap().scheduler.flags.contains_key("config")
    );
    let store = |version: &str, fields: &str| {
        let head = format!(
            "apiVersion: kubescheduler.config.k8s.io/{version}\nkind: KubeSchedulerConfiguration"
        );
        cluster.kopstack("replace --force -f -").stdin(&format!("{head}\n{fields}"))
    };
    store("v1beta3", "").fails().says("kubescheduler.config.k8s.io/v1");
    store("v1", "paralelism: 4").fails().says("did you mean `parallelism`");
    store("v1", "parallelism: 4").succeeds();
    let fields = "metadata: {name: ours}\npercentageOfNodesToScore: 37\n\
        clientConnection: {kubeconfig: /mine, qps: 5, burst: 9}";
    store("v1", fields).succeeds().says("kubeconfig has no effect");
    let preview = cluster.preview();
    preview.prints("percentageOfNodesToScore").omits("parallelism").omits("stored-objects");
    assert_eq!(outdated(&plan(&cluster)), ["control-1"]);

    cluster.edit("cluster --set spec.kubeScheduler.qps=80");
    cluster.kopstack("reconcile cluster --yes --cloudonly --master-interval 0").succeeds();
    let bundle = bundle(&world, "control-1");
    let [file] = &bundle.files[..] else { panic!("{} files", bundle.files.len()) };
    assert_eq!(bundle.control_plane.unwrap().scheduler.flags["config"], [&*file.path]);
    let written: Value =
        serde_json::from_slice(&BASE64_STANDARD.decode(&file.base64).unwrap()).unwrap();
    let client =
        json!({"kubeconfig": "/etc/kubernetes/kube-scheduler/kubeconfig", "qps": 80.0, "burst": 9});
    assert_eq!(
        written,
        json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            "percentageOfNodesToScore": 37, "clientConnection": client,
            "enableProfiling": false, "enableContentionProfiling": false,
        })
    );
    cluster.delete();
}
