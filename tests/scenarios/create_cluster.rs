//! `create cluster`: from flags to a spec, and on to the cloud.

use serde_json::{Value, json};

use crate::support::{World, fixture, text};

const SMALL: &str = "create cluster flags.k8s.local --zones muc5-a --image flatcar \
    --os-ext-net external --networking calico";

fn names(documents: &Value) -> Vec<&str> {
    documents.as_array().unwrap().iter().map(|it| text(&it["metadata"]["name"])).collect()
}

#[test]
fn a_dry_run_needs_no_cloud_and_prints_what_create_f_takes() {
    let world = World::offline();
    let yaml = world.kopstack(&format!("{SMALL} --dry-run -o yaml")).succeeds().stdout;
    assert!(!world.path("state").exists());
    world.kopstack("create -f -").stdin(&yaml).succeeds().omits("warning");
    assert_eq!(world.kopstack("get all flags.k8s.local -o yaml").succeeds().stdout, yaml);
}

#[test]
fn flags_reach_the_spec_in_their_old_spellings_too() {
    let world = World::offline();
    world.write("id.pub", fixture("id.pub"));
    let flags = "create cluster --name ha.example.org --dry-run -o json --cloud openstack \
        --zones a,b --zones c --master-count 3 --master-size big --master-image cp --image any \
        --master-security-groups x,y --node-count 4 --node-size small -t private --bastion \
        --api-loadbalancer-type Internal --os-octavia=true --os-octavia-provider ovn \
        --os-ext-net out --os-dns-servers 192.0.2.1,192.0.2.2 --os-kubelet-ignore-az \
        --admin-access 198.51.100.0/24 --dns-zone example.org --etcd-storage-type fast \
        --kubernetes-version 1.33.4 --kubernetes-feature-gates -NodeLogQuery,+MemoryQoS \
        --cloud-labels 'Owner=Ops Team' --ssh-public-key ~/id.pub \
        --override spec.updatePolicy=external --unset spec.sshAccess";
    let documents = world.kopstack(flags).succeeds().json();
    let expected = "ha.example.org bastions control-plane-a control-plane-b control-plane-c \
        nodes-a nodes-b nodes-c admin";
    assert_eq!(names(&documents).join(" "), expected);
    for (pointer, value) in [
        ("/0/spec/api/loadBalancer/type", json!("Internal")),
        ("/0/spec/cloudConfig/openstack/blockStorage/ignore-volume-az", json!(true)),
        ("/0/spec/cloudConfig/openstack/loadbalancer/provider", json!("ovn")),
        ("/0/spec/cloudConfig/openstack/router/dnsServers", json!("192.0.2.1,192.0.2.2")),
        ("/0/spec/cloudLabels/Owner", json!("Ops Team")),
        ("/0/spec/etcdClusters/0/etcdMembers/2/volumeType", json!("fast")),
        (
            "/0/spec/kubeAPIServer/featureGates",
            json!({"MemoryQoS": "true", "NodeLogQuery": "false"}),
        ),
        ("/0/spec/kubernetesApiAccess", json!(["198.51.100.0/24"])),
        ("/0/spec/topology/dns/type", json!("Public")),
        ("/0/spec/updatePolicy", json!("external")),
        ("/2/spec/additionalSecurityGroups", json!(["x", "y"])),
        ("/2/spec/image", json!("cp")),
        ("/2/spec/machineType", json!("big")),
        ("/5/spec/minSize", json!(2)),
    ] {
        assert_eq!(documents.pointer(pointer), Some(&value), "{pointer}");
    }
    assert_eq!(documents.pointer("/0/spec/sshAccess"), None);
}

#[test]
fn another_clouds_pod_network_is_a_warning() {
    let world = World::offline();
    for (network, warning) in [
        ("amazonvpc", "therefore Cilium"),
        ("amazon-vpc-routed-eni", "therefore Cilium"),
        ("gce", "therefore Cilium"),
        ("gcp", "therefore Cilium"),
        ("cilium-eni", "the default is used"),
    ] {
        let flags = SMALL.replace("calico", network);
        world.kopstack(&format!("{flags} --dry-run -o yaml")).succeeds().says(warning);
    }
}

#[test]
fn bad_flags_are_reported_together() {
    let world = World::offline();
    let outcome = world.kopstack("create cluster a.example --bastion --master-count 2").fails();
    outcome.says("--zones").says("--image").says("--topology private").says("odd number");
    world.kopstack(&format!("{SMALL} --cloud aws")).fails().says("openstack");
    world.kopstack(&format!("{SMALL} --admin-access here")).fails().says("--admin-access");
    assert!(!world.path("state").exists());
}

#[test]
fn without_yes_the_spec_is_stored_and_previewed() {
    let world = World::new();
    world.write(".ssh/id_rsa.pub", fixture("id.pub"));
    let outcome = world.kopstack(&format!("{SMALL} --yes=false -o yaml")).succeeds();
    outcome.says("-o has no effect without --dry-run");
    outcome.says("id_rsa.pub").prints("Created cluster/flags.k8s.local").prints("to create");
    assert!(world.holdings().iter().all(|holding| holding.starts_with("object ")));
    let elsewhere = SMALL.replace("muc5-a", "muc5-b");
    world
        .kopstack(&elsewhere)
        .fails()
        .says("already exists")
        .says("delete cluster")
        .omits("subnet");
}

#[test]
fn with_yes_the_cluster_is_built_and_kubectl_is_logged_in() {
    let world = World::new();
    world.write(".ssh/id_ed25519.pub", fixture("id.pub"));
    world.kopstack(&format!("{SMALL} --yes")).succeeds();
    assert_eq!(world.api.list("compute", "/servers/detail").len(), 2);
    assert!(world.read(".kube/config").contains("client-key-data"));
    world.kopstack("delete cluster flags.k8s.local --yes").succeeds();
}

#[test]
fn existing_subnets_tell_their_network() {
    let world = World::new();
    let network = world.api.post("network", "/networks", json!({"network": {"name": "given"}}));
    let fields = json!({"network_id": network["id"], "cidr": "10.9.0.0/24", "ip_version": 4});
    let subnet = world.api.post("network", "/subnets", json!({"subnet": fields}));
    let create = |id: &str| world.kopstack(&format!("{SMALL} --subnets {id} --dry-run -o json"));
    assert_eq!(
        create(text(&subnet["id"])).succeeds().json()[0]["spec"]["networkID"],
        network["id"]
    );
    create("none").fails().says("could not find subnet none");
}

#[test]
fn the_only_external_network_is_taken_unless_told_otherwise() {
    let world = World::sandbox("");
    world.write(".ssh/id_rsa.pub", fixture("id.pub"));
    let create = |name: &str, flags: &str| {
        world.kopstack(&format!("create cluster {name} --zones muc5-a --image flatcar {flags}"))
    };
    let gateway = |name: &str| {
        let stored = world.kopstack(&format!("get all {name} -o json")).succeeds().json();
        stored[0]["spec"]["cloudConfig"]["openstack"]["router"]["externalNetwork"].clone()
    };
    create("a.test", "--topology private").succeeds().says("gateway on external");
    assert_eq!(gateway("a.test"), "external");
    create("b.test", "--os-ext-net ''").succeeds().omits("Using a gateway").says("has no gateway");
    assert_eq!(gateway("b.test"), Value::Null);

    let router = world.api.post("network", "/routers", json!({"router": {}}));
    let supplied = format!("--set spec.cloudConfig.openstack.router.id={}", text(&router["id"]));
    create("c.test", &supplied).succeeds().omits("Using a gateway");
    let draft = create("d.test", "--dry-run").metered().succeeds();
    assert!(draft.omits("externalNetwork").requests().is_empty());

    let blind = create("e.test", "").fault("403:1:GET .*/networks").succeeds();
    blind.says("could not look for an external network");
}

#[test]
fn of_several_external_networks_none_is_taken() {
    let world = World::sandbox("--external-networks internet,backbone");
    world.write(".ssh/id_rsa.pub", fixture("id.pub"));
    let outcome = world.kopstack("create cluster a.test --zones muc5-a --image flatcar").succeeds();
    outcome.says("names none of them: backbone, internet").says("has no gateway");
}
