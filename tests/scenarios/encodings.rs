//! Every kind of file that a user gives, as Windows programs save it.

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::json;

use crate::kubeconfig::{entry, view};
use crate::manifests::{NAME, documents, manifest};
use crate::support::{World, fixture};

/// Each file is saved with CRLF and a byte order mark, in this encoding.
fn every_file_is_read(encode: fn(&str) -> Vec<u8>) {
    let world = World::sandbox("");
    let save = |name, text: &str| {
        world.write(name, encode(&format!("\u{feff}{}", text.replace('\n', "\r\n"))));
    };
    let run = |args: &str| {
        let run = world.kopstack(args).without_env("OS_").without_env("KOPS_");
        run.env("OS_CLOUD", "own").env("KOPS_CLUSTER_NAME", NAME).env("EDITOR", "cp edited.yaml")
    };
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    save("ca.crt", &params.self_signed(&key).unwrap().pem());
    save("ca.key", &key.serialize_pem());
    let auth = json!({
        "auth_url": world.var("OS_AUTH_URL"),
        "username": world.var("OS_USERNAME"),
        "user_domain_name": world.var("OS_USER_DOMAIN_NAME"),
        "project_id": world.api.project_id(),
    });
    save("clouds.yaml", &format!("clouds:\n  own:\n    cacert: ca.crt\n    auth: {auth}\n"));
    let secure = json!({"clouds": {"own": {"auth": {"password": world.var("OS_PASSWORD")}}}});
    save("secure.yaml", &format!("{secure:#}"));
    save(".kops.yaml", "kops_state_store: swift://kops\n");

    save("cluster.yaml", &manifest());
    run("create -f cluster.yaml").succeeds();
    save("id.pub", &fixture("id.pub"));
    run("create sshpublickey -i id.pub").succeeds();
    save("docker.json", "{\"auths\": {}}\n");
    run("create secret dockerconfig -f docker.json").succeeds();
    run("create keypair kubernetes-ca --primary --cert ca.crt --key ca.key").succeeds();

    let mut workers = documents(&world)[2].take();
    workers["spec"]["nodeLabels"] = json!({"saved": "windows"});
    save("edited.yaml", &serde_yaml::to_string(&workers).unwrap());
    run("edit ig workers").succeeds();
    assert_eq!(documents(&world)[2], workers);

    run("update cluster --save-plan plan.json").succeeds();
    save("plan.json", &world.read("plan.json"));
    run("update cluster --plan plan.json --yes").succeeds();

    save(".kube/config", "kind: Config\nusers:\n- name: sso\n  user:\n    username: Zoë\n");
    run("export kubeconfig").succeeds();
    assert_eq!(entry(&view(&world), "user", "sso"), json!({"username": "Zoë"}));
}

#[test]
fn utf_8_with_a_byte_order_mark() {
    every_file_is_read(|text| text.into());
}

#[test]
fn utf_16_in_either_byte_order() {
    every_file_is_read(|text| text.encode_utf16().flat_map(u16::to_le_bytes).collect());
    every_file_is_read(|text| text.encode_utf16().flat_map(u16::to_be_bytes).collect());
}

#[test]
fn a_file_in_a_code_page_is_refused_with_its_name_and_the_cure() {
    let world = World::offline();
    world.write("cluster.yaml", [b"# caf\xe9\n", manifest().as_bytes()].concat());
    let refused = world.kopstack("create -f cluster.yaml").fails();
    refused.says("could not read cluster.yaml").says("save the file as UTF-8");
}
