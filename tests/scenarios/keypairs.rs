//! Rotating CAs and keys, and certificates that near their end.

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::support::{Cluster, World, text};

const PLANE: &str = "control-1";
const WORKER: &str = "workers-1";

fn built(world: &World) -> Cluster<'_> {
    let cluster = Cluster::small(world, "keys.k8s.local");
    cluster.apply();
    cluster
}

/// The groups that have an outdated server.
fn outdated(cluster: &Cluster) -> Vec<String> {
    let instances = cluster.kopstack("get instances --cloudonly -o json").succeeds().json();
    let stale = instances.as_array().unwrap().iter().filter(|it| it["status"] == "NeedsUpdate");
    stale.map(|it| text(&it["instanceGroup"]).to_owned()).collect()
}

/// Replaces a server, and returns the bundle that the new one was handed.
pub fn replace(world: &World, cluster: &Cluster, slot: &str) -> Value {
    let path = format!("/servers/{}", text(&cluster.server(slot)["id"]));
    world.api.delete("compute", &path);
    world.api.wait_gone("compute", &path);
    cluster.kopstack("update cluster --yes").succeeds();
    world.bundle(slot)
}

fn certificates(pem: &Value) -> usize {
    text(pem).matches("BEGIN CERTIFICATE").count()
}

/// Writes `NAME.crt` and `NAME.key`, and returns the certificate.
fn own_authority(world: &World, name: &str, edit: impl Fn(&mut CertificateParams)) -> String {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    edit(&mut params);
    let key = KeyPair::generate().unwrap();
    let cert = params.self_signed(&key).unwrap().pem();
    world.write(&format!("{name}.crt"), &cert);
    world.write(&format!("{name}.key"), key.serialize_pem());
    cert
}

#[test]
fn each_stage_of_a_rotation_waits_for_the_servers_of_the_one_before() {
    let world = World::sandbox("");
    let cluster = built(&world);
    let run = |args| cluster.kopstack(args);
    assert_eq!(outdated(&cluster), [""; 0]);
    let first = world.bundle(PLANE)["ca"].clone();

    run("create keypair all").succeeds().prints("Created kubernetes-ca 2\n");
    cluster.preview().prints("keypairs.kubernetes-ca").prints("trusts 1 2, uses 1");
    let plane = replace(&world, &cluster, PLANE);
    assert_eq!(certificates(&plane["ca"]), 2);
    assert_eq!(plane["control_plane"]["keys"]["signing_certificate"], first);
    let refused = run("promote keypair all").fails();
    refused.says("not yet trusted by workers-1-").says("kopstack reconcile cluster");
    replace(&world, &cluster, WORKER);

    run("promote keypair all").succeeds().prints("Promoted etcd-peers-ca-main 2\n");
    run("distrust keypair all").fails().says("keypair 1 is still used by control-1-");
    // Too early: the old control plane signs this worker's certificates.
    replace(&world, &cluster, WORKER);
    assert_eq!(outdated(&cluster), ["control"]);
    let keys = &replace(&world, &cluster, PLANE)["control_plane"]["keys"];
    assert_ne!(keys["signing_certificate"], first);
    assert_eq!(certificates(&keys["api_server"]), 2, "its own, and the old CA's word for the new");
    run("distrust keypair all").fails().says("still used by workers-1-");
    replace(&world, &cluster, WORKER);

    run("distrust keypair all").succeeds().prints("Distrusted service-account 1\n");
    assert_eq!(outdated(&cluster), ["control", "workers"]);
    assert_eq!(replace(&world, &cluster, PLANE)["ca"], keys["signing_certificate"]);
    assert_eq!(replace(&world, &cluster, WORKER)["ca"], keys["signing_certificate"]);
    assert_eq!(outdated(&cluster), [""; 0]);
}

#[test]
fn a_keyset_outdates_only_the_servers_that_hold_it() {
    let world = World::sandbox("");
    let cluster = built(&world);
    let run = |args| cluster.kopstack(args);
    run("create keypair etcd-clients-ca").succeeds();
    assert_eq!(outdated(&cluster), ["control"]);
    run("distrust keypair etcd-clients-ca 2").succeeds();
    assert_eq!(outdated(&cluster), [""; 0]);
    run("promote keypair etcd-clients-ca 2").fails().says("keypair 2 is distrusted");
    let table = run("get keypairs etcd-clients-ca --distrusted").succeeds();
    table.prints("NAME\t\tID\tISSUED\t\tEXPIRES\t\tDISTRUSTED\tPRIMARY\tHASPRIVATE\n");
    assert_eq!(table.stdout.lines().count(), 3);
    run("trust keypair etcd-clients-ca 2").succeeds().prints("Trusted etcd-clients-ca 2\n");

    // Workers verify no tokens, but their pods hold some.
    run("create keypair service-account").succeeds();
    assert_eq!(outdated(&cluster), ["control"]);
    run("promote keypair service-account").fails().says("control-1-").omits("workers");
    run("promote keypair service-account --force").succeeds();
    assert_eq!(outdated(&cluster), ["control", "workers"]);

    run("create keypair kubernetes-ca --primary").fails().says("leave out --primary");
    run("promote keypair kubernetes-ca").succeeds().prints("No kubernetes-ca keypair newer");
    run("distrust keypair kubernetes-ca 1").fails().says("keypair 1 is the primary");
    run("distrust keypair kubernetes-ca 7").fails().says("there is no keypair 7");
    run("promote keypair all 1").fails().says("not for all");
    run("create keypair ca").fails().says("all, kubernetes-ca");
}

#[test]
fn a_cluster_is_built_on_the_users_own_ca_and_warns_of_its_end() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "keys.k8s.local");
    let create = |flags| cluster.kopstack(&format!("create keypair kubernetes-ca {flags}"));
    let soon = time::OffsetDateTime::now_utc() + time::Duration::days(30);
    let own = own_authority(&world, "own", |it| it.not_after = soon);
    own_authority(&world, "leaf", |it| it.is_ca = IsCa::ExplicitNoCa);
    own_authority(&world, "past", |it| it.not_after = rcgen::date_time_ymd(2001, 2, 3));
    cluster.kopstack("get keypairs").fails().says("no keypairs found");
    for (flags, why) in [
        ("--cert own.crt --key own.key", "must be primary"),
        ("--primary --cert own.crt", "has no private key"),
        ("--primary --cert own.crt --key leaf.key", "not that of the certificate"),
        ("--primary --cert leaf.crt --key leaf.key", "not that of a CA"),
        ("--primary --cert past.crt --key past.key", "expired on 2001-02-03"),
        ("--primary --cert own.key", "exactly one PEM certificate"),
        ("--primary --key own.crt", "PEM private key"),
    ] {
        create(flags).fails().says(why).omits("BEGIN");
    }
    world.write("both.pem", world.read("own.key") + &own);
    create("--primary --cert both.pem --key both.pem").succeeds().prints("Created kubernetes-ca 1");
    cluster.apply().says(&format!("kubernetes-ca expires on {}", soon.date()));
    assert_eq!(world.bundle(WORKER)["ca"], own);
    assert_eq!(outdated(&cluster), [""; 0]);
    let listed = cluster.kopstack("get keypairs kubernetes-ca -o json").succeeds().json();
    assert_eq!((&listed[0]["subject"], &listed[0]["isPrimary"]), (&json!("CN=own"), &json!(true)));
}

#[test]
fn a_control_plane_is_outdated_a_year_before_its_certificates_end() {
    let world = World::sandbox("");
    let cluster = built(&world);
    let (key, server) = ("kopstack.certificatesExpire", cluster.server(PLANE));
    let noted: jiff::Timestamp = text(&server["metadata"][key]).parse().unwrap();
    let identity = world.bundle(PLANE)["control_plane"]["keys"]["api_server"].clone();
    let (_, pem) = x509_parser::pem::parse_x509_pem(text(&identity).as_bytes()).unwrap();
    let end = pem.parse_x509().unwrap().validity().not_after.timestamp();
    assert!((0..3600).contains(&(end - noted.as_second())));

    for (days, expected) in [(366, &[][..]), (364, &["control"])] {
        let end = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(days * 24);
        let path = format!("/servers/{}/metadata", text(&server["id"]));
        world.api.post("compute", &path, json!({"metadata": {key: end.to_string()}}));
        assert_eq!(outdated(&cluster), expected);
    }
    cluster.preview().prints("certificates").prints("valid until");
}

#[test]
fn secrets_are_listed_printed_and_deleted() {
    let world = World::offline();
    let cluster = Cluster::small(&world, "keys.k8s.local");
    let run = |args| cluster.kopstack(args);
    run("get secrets").fails().says("no secrets found");
    let docker = r#"{"auths":{"r.example":{"auth":"hunter2"}}}"#;
    run("create secret dockerconfig -f -").stdin(docker).succeeds();
    let encryption = "{kind: EncryptionConfiguration, resources: []}";
    run("create secret encryptionconfig -f -").stdin(encryption).succeeds();
    assert_eq!(run("get secrets").succeeds().stdout, "NAME\ndockerconfig\nencryptionconfig\n");
    assert_eq!(run("get secret dockerconfig -o plaintext").succeeds().stdout.trim(), docker);
    run("get secrets -o yaml").fails().says("-o plaintext");
    run("get clusters -o plaintext").fails().says("only for secrets");

    run("delete secret dockerconfig admin").fails().says("no secret \"admin\"");
    cluster.edit("cluster --set spec.encryptionConfig=true");
    run("delete secret encryptionconfig").fails().says("is in use");
    run("delete secret dockerconfig").succeeds();
    assert_eq!(run("get secrets").succeeds().stdout, "NAME\nencryptionconfig\n");
}

#[test]
fn a_repeated_create_makes_no_second_keypair() {
    let world = World::sandbox("");
    let cluster = built(&world);
    let create = |args| cluster.kopstack(&format!("create keypair {args}")).succeeds();
    own_authority(&world, "own", |_| {});
    for (args, id) in [
        ("etcd-clients-ca", 2),
        ("etcd-clients-ca --key own.key", 3),
        ("kubernetes-ca --primary --force", 2),
    ] {
        create(args).prints(&format!("-ca {id}\n"));
        create(args).prints(&format!("-ca {id} earlier"));
    }
    create("all").prints("etcd-clients-ca 3 earlier").prints("Created service-account 2\n");
    cluster.kopstack("distrust keypair service-account 2").succeeds();
    create("service-account").prints("Created service-account 3\n");
}
