//! `toolbox dump` and `toolbox schema`

use serde_json::{Value, json};

use super::items;
use crate::manifests::NAME;
use crate::support::{Cluster, World, text};
use crate::validate::mock_api::MockApi;

const SECRETS: [&str; 9] = [
    "spec.fileAssets=[{name: f, content: hunter2}]",
    "spec.hooks=[{execContainer: {image: i, command: [hunter2], environment: {K: hunter2}}}]",
    "spec.egressProxy.httpProxy.host=me:hunter2@proxy.invalid",
    "spec.addons=[{manifest: 'https://me:hunter2@addons.invalid/a?sig=hunter2'}]",
    "spec.containerd.configOverride=password = 'hunter2'",
    "spec.kubeAPIServer.env=[{name: K, value: hunter2}]",
    "spec.cloudConfig.vSpherePassword=hunter2",
    "spec.assets.fileRepository=https://hunter2@mirror.invalid",
    "metadata.annotations={last-applied: hunter2}",
];

#[test]
fn a_dump_tells_the_clusters_state_and_no_secret() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    let edit = cluster.kopstack("edit cluster");
    SECRETS.iter().fold(edit, |edit, secret| edit.arg(format!("--set={secret}"))).succeeds();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"k": "hunter2"},
        "metadata": {"name": "mine", "labels": {"kops.k8s.io/cluster": NAME}}});
    cluster.kopstack("create -f -").stdin(&secret.to_string()).succeeds();
    cluster.apply();
    let api = MockApi::start(&world, NAME, &format!("api.internal.{NAME}"));
    api.serve(
        "/api/v1/nodes",
        json!([{"metadata": {"name": "n", "annotations": {"a": "hunter2"}}}]),
    );
    let pod = json!({"metadata": {"name": "p"}, "spec": {"env": "hunter2"}, "status": {"phase": "Pending"}});
    api.serve("/api/v1/namespaces/kube-system/pods", json!([pod]));

    let flags = format!("-o json --dir out --k8s-resources --api-server 127.0.0.1:{}", api.port);
    let outcome = cluster.kopstack(&format!("toolbox dump {flags}")).succeeds();
    outcome.omits("hunter2").omits("PRIVATE KEY").omits(world.var("OS_PASSWORD"));
    let dump = outcome.json();
    assert_eq!((&dump["format"], &dump["problems"]), (&json!(1), &json!([])));
    let spec = &dump["manifests"][0]["spec"];
    assert_eq!(spec["fileAssets"], json!([{"name": "f", "content": "REDACTED"}]));
    assert_eq!(spec["networkCIDR"], "10.20.0.0/16");
    assert_eq!(dump["plan"]["hasChanges"], false);
    assert_eq!(dump["applied"]["revision"], dump["cluster"]["revision"]);
    assert_eq!(dump["kubernetes"]["pods"][0]["status"]["phase"], "Pending");
    let server = cluster.server("workers-1");
    assert!(items(&dump["instances"]).iter().any(|it| it["id"] == server["id"]), "{dump}");
    assert!(world.path(&format!("out/{}.log", text(&server["name"]))).exists());
    assert_eq!(serde_yaml::from_str::<Value>(&world.read("out/dump.yaml")).unwrap(), dump);

    cluster.edit("ig workers --set spec.image=none --set spec.minSize=2");
    let broken = cluster.kopstack("toolbox dump -o json").succeeds().json();
    assert!(text(&broken["problems"][0]).contains("no active image"), "{broken}");
    assert_eq!(items(&broken["instances"]).len(), 2);
}

#[test]
fn a_dump_without_a_cloud_has_the_rest() {
    let world = World::offline();
    let cluster = Cluster::small(&world, NAME);
    cluster.kopstack("toolbox dump").succeeds().says("lacks cloud").prints("kind: InstanceGroup");
    cluster.kopstack("toolbox dump --cloud-resources=false").succeeds().prints("problems: []");
}

#[test]
fn the_schema_knows_each_field_and_admits_no_other() {
    let world = World::offline();
    let schema = world.kopstack("toolbox schema").succeeds().json();
    let rules = items(&schema["allOf"]);
    let kinds = rules.iter().map(|rule| text(&rule["if"]["properties"]["kind"]["const"]));
    assert_eq!(Vec::from_iter(kinds), ["Cluster", "InstanceGroup", "SSHCredential"]);
    let spec = &rules[1]["then"]["properties"]["spec"]["anyOf"][0];
    assert_eq!(spec["additionalProperties"], false);
    let fields = &spec["properties"];
    assert_eq!(fields["minSize"]["anyOf"][0]["type"], "integer");
    assert!(text(&fields["minSize"]["description"]).contains("number of servers"));
    assert!(items(&fields["role"]["anyOf"][0]["enum"]).contains(&json!("Bastion")));
    assert_eq!(fields["maxPrice"]["deprecated"], true);

    let one = world.kopstack("toolbox schema InstanceGroup").succeeds().json();
    assert_eq!(one["allOf"][0]["allOf"][1], rules[1]["then"]);
}
