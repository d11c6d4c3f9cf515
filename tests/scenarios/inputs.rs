//! Manifests and flags as people have them.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{Cluster, World, fixture, text};

const NAME: &str = "two.k8s.local";
const CREATE: &str = "create cluster a.test --zones a --image b --os-ext-net c --dry-run -o json";

#[test]
fn other_clouds_fields_are_warnings_and_unknown_ones_can_be() {
    let world = World::offline();
    let cluster = Cluster::small(&world, NAME);
    let edit = "edit cluster --set spec.iam.legacy=true --set spec.cloudConfig.awsEBSCSIDriver={enabled:\\ true} \
                --set spec.warmPool={} --set spec.keyStore=x";
    (cluster.kopstack(edit).succeeds())
        .says("no effect on OpenStack: spec.cloudConfig.awsEBSCSIDriver, spec.iam.legacy, spec.warmPool\n")
        .says("not used by kopstack: spec.keyStore\n");
    cluster.kopstack("edit cluster --set spec.docker={}").fails().says("`spec.containerd`");

    let annotated = "  name: workers\n  annotations: {openstack.kops.io/osVolumeBot: 'true'}";
    let manifest = fixture("two-servers.yaml").replace("  name: workers", annotated);
    world.write("c.yaml", manifest.replace("    zone: muc5-a", "    zone: muc5-a\n    zome: x"));
    cluster.kopstack("replace -f c.yaml").fails().says("unknown field `zome`");
    (cluster.kopstack("replace -f c.yaml --validate=warn").succeeds())
        .says("unknown field `spec.subnets[0].zome` is left out: did you mean `zone`?")
        .says("osVolumeBot");
    cluster.kopstack("get all -o yaml").succeeds().omits("zome").omits("osVolumeBot");
    cluster.kopstack("replace -f c.yaml --validate ignore").succeeds().omits("zome");
    world.write("c.yaml", manifest.replace("minSize: 1", "kubelet: {podPidsLimit: 1e+06}"));
    cluster.kopstack("replace -f c.yaml --validate=warn").succeeds();
    cluster.kopstack("get ig workers -o yaml").succeeds().prints("podPidsLimit: 1000000");
    world.write("c.yaml", manifest.replace("minSize: 1", "minSize: few"));
    cluster.kopstack("replace -f c.yaml --validate=warn").fails().says("c.yaml:");
}

#[test]
fn empty_values_mean_what_they_do_in_kops() {
    let world = World::sandbox("");
    world.kopstack("create -f -").stdin(&fixture("two-servers.yaml")).succeeds();
    let cluster = Cluster::named(&world, NAME);
    cluster.kopstack("update cluster").fails().says("spec.sshKeyName");
    cluster.edit("cluster --set spec.sshKeyName= --set spec.autoRepair.enabled=true");
    cluster.apply();
    assert_eq!(cluster.server("workers-1")["key_name"], Value::Null);
    let published = world.api.get("object-store", &format!("/kops/{NAME}/blobs/published.json"));
    let template = &published["content"]["workers"]["groups"]["workers"]["template"];
    assert!(template.is_object() && template["key_pair"].is_null(), "{template}");

    cluster.edit("cluster --set spec.kubelet.resolvConf= --set spec.kubelet.evictionHard=");
    let applied = cluster.kopstack("update cluster --yes").succeeds();
    applied.prints("spec.kubelet.resolvConf").prints("outdated").says("CoreDNS");
    cluster.kopstack("rolling-update cluster --cloudonly --yes --node-interval 0").succeeds();
    let config = &world.bundle("workers-1")["kubelet"]["config"];
    assert_eq!(
        (config.get("resolvConf"), config.get("evictionHard")),
        (Some(&json!("")), Some(&Value::Null))
    );
    assert_eq!(world.bundle("control-1")["kubelet"]["config"].get("resolvConf"), None);
}

#[test]
fn flags_that_kops_takes_together_are_taken() {
    let world = World::offline();
    let create = |flags: &str| world.kopstack(&format!("{CREATE} {flags}")).succeeds();
    let balancer = |flags: &str| {
        let spec = &create(flags).json()[0]["spec"];
        let block = &spec["cloudConfig"]["openstack"]["loadbalancer"];
        (spec["api"]["loadBalancer"]["type"].clone(), block["useOctavia"].clone())
    };
    assert_eq!(
        balancer("--topology private --api-loadbalancer-type ''"),
        (Value::Null, Value::Null)
    );
    assert_eq!(
        balancer("--os-octavia=false --api-loadbalancer-type public"),
        (json!("Public"), json!(false))
    );
    assert_eq!(
        balancer("--os-octavia=false --os-octavia-provider ovn"),
        (Value::Null, json!(false))
    );
    let unset = "--dns= --networking '' --node-size= --admin-access '' --topology= --zones a";
    assert_eq!(create(unset).stdout, create("").stdout);
    create("--node-tenancy dedicated --disable-subnet-tags")
        .says("no effect on OpenStack: --node-tenancy, --disable-subnet-tags");

    let wrong = "--topology privat --nodes 3 --networking weave --ipv6 --admin-access office";
    let refused = world.kopstack(&format!("{CREATE} {wrong}")).fails();
    for part in ["'privat'", "'--nodes'", "'weave'", "pods and servers use IPv4", "'office'"] {
        refused.says(part);
    }
    assert_eq!(refused.stderr.matches("error:").count(), 5, "{refused}");
}

#[test]
fn other_words_lead_to_the_right_verb() {
    let world = World::sandbox("");
    world.kopstack("").succeeds().prints("Usage: kopstack").prints("rolling-update");
    world.kopstack("plan").fails().says("kopstack update cluster");
    world.kopstack("apply -f c.yaml").fails().says("kopstack replace --force -f FILE");
    let cluster = Cluster::small(&world, NAME);
    cluster.edit(
        "ig workers --set spec.minSize=11 --set spec.maxSize=11 --set spec.associatePublicIp=false \
        --set metadata.annotations=openstack.kops.io/serverGroupAffinity=soft-anti-affinity",
    );
    cluster.kopstack("update cluster --yes").succeeds();
    let listed = cluster.kopstack("get nodes --cloudonly").succeeds();
    listed.says("kopstack get instances");
    let ends = Vec::from_iter(listed.stdout.lines().map(|line| {
        let mut cells = line.split_whitespace().rev();
        (cells.next().unwrap(), cells.next().unwrap())
    }));
    assert_eq!((ends[0], ends[1].1), (("SERVER-NAME", "SLOT"), "control-1"));
    for (number, (server, slot)) in (1..).zip(&ends[2..]) {
        assert_eq!(*slot, format!("workers-{number}"));
        assert_eq!(cluster.server(slot)["name"], *server);
    }
}

#[test]
fn any_release_of_a_pod_network_can_be_pinned() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    cluster.edit("cluster --set spec.networking.calico.version=v3.29.1");
    (cluster.kopstack("update cluster").fails())
        .says("calico/v3.29.1/manifests/calico-typha.yaml | sha256sum")
        .says("--set spec.networking.calico.hash=HASH");
    cluster.kopstack("edit cluster --set spec.networking.calico.hash=abc").fails().says("SHA-256");
    let hash = "AB".repeat(32);
    cluster.edit(&format!("cluster --set spec.networking.calico.hash={hash}"));
    cluster.apply();
    let published =
        world.api.get("object-store", &format!("/kops/{NAME}/blobs/published.json")).to_string();
    assert!(published.contains("calico/v3.29.1/") && published.contains(&hash.to_lowercase()));
    cluster.edit("cluster --set spec.networking.calico.version=3.31.7");
    cluster.kopstack("update cluster").fails().says("calico 3.31.7 has the hash");
}

#[test]
fn user_data_that_nova_would_refuse_is_compressed() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    let give = |length: usize| {
        let mut random = fastrand::Rng::with_seed(1);
        let script = format!(
            "#!/bin/sh\n# é{}",
            String::from_iter((0..length).map(|_| random.alphanumeric()))
        );
        let mut group = cluster.kopstack("get ig workers -o json").succeeds().json();
        group["spec"]["additionalUserData"] =
            json!([{"name": "a.sh", "type": "text/x-shellscript", "content": script}]);
        cluster.kopstack("replace -f -").stdin(&group.to_string()).succeeds();
        script
    };
    give(70_000);
    cluster.kopstack("update cluster").fails().says("Nova takes 65535").says("fileAssets");
    let script = give(45_000);
    cluster.apply();
    let server =
        world.api.get("compute", &format!("/servers/{}", text(&cluster.server("workers-1")["id"])));
    let packed = BASE64_STANDARD.decode(text(&server["OS-EXT-SRV-ATTR:user_data"])).unwrap();
    let mut whole = String::new();
    flate2::read::GzDecoder::new(&*packed).read_to_string(&mut whole).unwrap();
    assert!(whole.replace('\n', "").contains(&BASE64_STANDARD.encode(script)));
}
