//! A store and a project that kops has used, laid out as kops 1.36 does.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, PKCS_RSA_SHA256, RsaKeySize,
};
use serde_json::{Value, json};

use crate::kubeconfig::{entry, pem, view};
use crate::manifests::{manifest, stored};
use crate::support::{Cluster, World, fixture, text};

const OLD: &str = "old.k8s.local";

fn put(world: &World, object: &str, content: &str) {
    world.api.call("PUT", "object-store", "/kops", Value::Null).ok();
    world.api.call("PUT", "object-store", &format!("/kops/{OLD}/{object}"), content.into()).ok();
}

fn keypair(id: &str) -> Value {
    let key = KeyPair::generate_rsa_for(&PKCS_RSA_SHA256, RsaKeySize::_2048).unwrap();
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, format!("ca {id}"));
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    json!({
        "id": id,
        "publicMaterial": BASE64_STANDARD.encode(params.self_signed(&key).unwrap().pem()),
        "privateMaterial": BASE64_STANDARD.encode(key.serialize_pem()),
    })
}

pub fn with_kops_cluster(world: World, change: impl FnOnce(&mut Value)) -> World {
    let text = manifest().replace("two.k8s.local", OLD);
    let mut documents =
        Vec::from_iter(text.split("---\n").map(|it| serde_yaml::from_str::<Value>(it).unwrap()));
    documents[0]["metadata"]["generation"] = json!(7);
    let spec = &mut documents[0]["spec"];
    spec["configBase"] = json!(format!("swift://kops/{OLD}"));
    spec["masterPublicName"] = json!(format!("api.{OLD}"));
    spec["cloudControllerManager"] = json!({"clusterName": OLD});
    spec["cloudConfig"]["openstack"]["blockStorage"] = json!({"clusterName": OLD});
    spec["etcdClusters"][0]["backups"] =
        json!({"backupStore": format!("swift://kops/{OLD}/backups/etcd/main")});
    change(spec);
    documents[2]["spec"]["rootVolumeSize"] = json!(30);
    for (object, document) in
        ["config", "instancegroup/control", "instancegroup/workers"].iter().zip(documents)
    {
        put(&world, object, &serde_yaml::to_string(&document).unwrap());
    }
    put(&world, "pki/ssh/public/admin/0123abcd", &fixture("id.pub"));
    put(&world, "secrets/dockerconfig", r#"{"Data":"aHVudGVyMg=="}"#);
    put(&world, "kops-version.txt", "1.36.2");
    world
}

#[test]
fn its_clusters_are_listed_and_printed_as_kopss() {
    let world = stored(with_kops_cluster(World::new(), |_| ()));
    let table = world.kopstack("get clusters").succeeds().stdout;
    let rows =
        Vec::from_iter(table.lines().map(|it| Vec::from_iter(it.split_whitespace()).join(" ")));
    let expected = [
        "NAME CLOUD ZONES MANAGED-BY",
        "old.k8s.local openstack muc5-a kops",
        "two.k8s.local openstack muc5-a kopstack",
    ];
    assert_eq!(rows, expected);
    let old = Cluster::named(&world, OLD);
    let all = old.kopstack("get all -o json").succeeds();
    all.says("managed by kops");
    assert_eq!(all.json()[0]["metadata"]["generation"], 7);
    assert_eq!(text(&all.json()[3]["spec"]["publicKey"]), fixture("id.pub").trim());
    old.kopstack("get ig").succeeds().prints("workers");
}

#[test]
fn nothing_changes_or_deletes_them() {
    let world = with_kops_cluster(World::sandbox(""), |_| ());
    world.write("old.yaml", manifest().replace("two.k8s.local", OLD));
    world.write("id.pub", fixture("id.pub"));
    for line in [
        "update cluster --yes",
        "update cluster -f old.yaml",
        "edit cluster --set spec.channel=x",
        "replace --force -f old.yaml",
        "delete -f old.yaml --yes",
        "delete cluster --yes",
        "delete cluster --yes --delete-backups",
        "delete ig workers --yes",
        "rolling-update cluster --yes",
        "reconcile cluster --yes",
        "upgrade cluster --yes",
        "restore cluster --backup x --yes",
        "create keypair all",
        "create sshpublickey -i id.pub",
        "create cluster --zones muc5-a --image flatcar --os-ext-net external",
        "rotate credentials --yes",
    ] {
        let refusal = Cluster::named(&world, OLD).kopstack(line).metered().fails();
        refusal.says("belongs to kops").says("etcd-manager").says("import cluster");
        assert_eq!(refusal.writes(), 0, "{refusal}");
    }
}

#[test]
fn a_kubeconfig_comes_from_its_keys_and_its_balancer() {
    let world = with_kops_cluster(World::new(), |_| ());
    let export = |flags: &str| world.kopstack(&format!("export kubeconfig {OLD} {flags}"));
    export("").fails().says("kops has not built");
    let mut keys = ["99", "100", "7000000000000000000000000001"].map(keypair);
    keys[0]["distrustTimestamp"] = json!("2026-01-01T00:00:00Z");
    let keyset = json!({"kind": "Keyset", "spec": {"primaryId": "100", "keys": keys}});
    put(&world, "pki/private/kubernetes-ca/keyset.yaml", &serde_yaml::to_string(&keyset).unwrap());
    export("").fails().says("--api-server");

    let api = &world.api;
    let network = api.post("network", "/networks", json!({"network": {"name": OLD}}));
    let subnet = json!({"network_id": network["id"], "cidr": "10.9.0.0/24", "ip_version": 4});
    let subnet = api.post("network", "/subnets", json!({"subnet": subnet}));
    let balancer = json!({"name": format!("api.{OLD}"), "vip_subnet_id": subnet["id"]});
    let balancer =
        api.post("load-balancer", "/lbaas/loadbalancers", json!({"loadbalancer": balancer}));
    export("--admin").succeeds();
    let config = view(&world);
    let (cluster, user) = (entry(&config, "cluster", OLD), entry(&config, "user", OLD));
    assert_eq!(cluster["server"], format!("https://{}:443", text(&balancer["vip_address"])));
    assert_eq!(cluster["tls-server-name"], format!("api.internal.{OLD}"));
    let trusted = BASE64_STANDARD.decode(text(&cluster["certificate-authority-data"])).unwrap();
    assert_eq!(String::from_utf8(trusted).unwrap().matches("BEGIN CERTIFICATE").count(), 2);
    let (primary, admin) = (pem(&keys[1]["publicMaterial"]), pem(&user["client-certificate-data"]));
    let (primary, admin) = (primary.parse_x509().unwrap(), admin.parse_x509().unwrap());
    admin.verify_signature(Some(primary.public_key())).unwrap();

    put(&world, "pki/private/kubernetes-ca/keyset.yaml", "spec: {keys: hunter2}");
    export("").fails().says("not a kops Keyset").omits("hunter2");
}

#[test]
fn an_import_shares_no_name_with_the_original_and_can_be_built() {
    let world = with_kops_cluster(World::sandbox(""), |_| ());
    let theirs = || Vec::from_iter(world.holdings().into_iter().filter(|it| it.contains(OLD)));
    let before = theirs();
    let import = format!("import cluster {OLD} --as new.k8s.local");
    let report = world.kopstack(&import).succeeds();
    report.prints("Created cluster/new.k8s.local").warns_only("maxSize has no effect");
    report.prints("spec.cloudControllerManager.clusterName  old.k8s.local -> new.k8s.local");
    report.prints("spec.etcdClusters[0].backups.backupStore  swift://kops/old");
    report.prints("group workers: rootVolumeSize").prints("create secret dockerconfig");

    let new = Cluster::named(&world, "new.k8s.local");
    let all = new.kopstack("get all -o json").succeeds();
    all.omits(OLD).omits("generation");
    let spec = &all.json()[0]["spec"];
    assert_eq!(spec["configBase"], "swift://kops/new.k8s.local");
    assert_eq!(spec["cloudConfig"]["openstack"]["blockStorage"]["clusterName"], "new.k8s.local");
    assert_eq!(spec["masterPublicName"], "api.new.k8s.local");
    new.apply();
    world.kopstack(&import).fails().says("already exists");
    new.delete();
    assert_eq!(theirs(), before);
}

#[test]
fn what_cannot_be_imported_is_named_and_can_be_mended() {
    let unfit = |spec: &mut Value| {
        spec["isolateMasters"] = json!(true);
        (spec["newInKops"], spec["authorization"]) = (json!(1), json!({}));
    };
    let world = with_kops_cluster(World::sandbox(""), unfit);
    let import = |flags: &str| world.kopstack(&format!("import cluster {OLD} {flags}"));
    import(&format!("--as {OLD}")).fails().says("a name of its own");
    import("--as Bad").fails().says("metadata.name");
    import("--as b.test --from-state swift://other").fails().says("kops has no cluster");
    let before = world.holdings();
    import("--as b.test").fails().says("spec.isolateMasters").says("--unset");
    import("--as b.test --dry-run").fails().prints("name: b.test");
    let printed =
        import("--as b.test --dry-run -o json --unset spec.isolateMasters,spec.newInKops")
            .succeeds();
    assert_eq!(printed.says("Different from kops").json().as_array().unwrap().len(), 4);
    assert_eq!(world.holdings(), before);
    let elsewhere = "--as b.test --from-state swift://kops --state swift://new";
    import(&format!("{elsewhere} --unset spec.isolateMasters,spec.newInKops")).succeeds();
    world.kopstack("get cluster b.test --state swift://new").succeeds();
}

#[test]
fn a_verb_or_flag_that_only_kops_has_is_refused_with_the_alternative() {
    let run = |line: &str| World::offline().kopstack(line).fails();
    run("toolbox addons list").says("`toolbox addons`").says("spec.addons");
    run("delete cluster a.test --external").says("`delete cluster --external`").says("--id");
    run("get clusters --no-such-flag").says("unexpected argument");
}
