//! `export kubeconfig --auth-plugin`. The lab's `nodes` suite has kubectl use it on a real cluster.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use x509_parser::pem::parse_x509_pem;

use crate::kubeconfig::{entry, pem, view};
use crate::manifests::{NAME, built};
use crate::support::{Run, World, text};

/// As kubectl would run it.
fn plugin(world: &World, ca: &Value) -> Run {
    let exec = &entry(&view(world), "user", NAME)["exec"];
    let cluster = json!({"certificate-authority-data": ca});
    let request = json!({"apiVersion": exec["apiVersion"], "spec": {"cluster": cluster}});
    let run =
        world.kopstack("").without_env("KOPS_").env("KUBERNETES_EXEC_INFO", request.to_string());
    exec["args"].as_array().unwrap().iter().fold(run, |run, arg| run.arg(text(arg)))
}

#[test]
fn the_kubeconfig_holds_no_key_and_certificates_are_cached_until_they_end() {
    let world = built(World::sandbox(""));
    let export =
        |flags: &str| world.kopstack(&format!("export kubeconfig {NAME} {flags}")).succeeds();
    let fields =
        || Vec::from_iter(entry(&view(&world), "user", NAME).as_object().unwrap().keys().cloned());
    export("--admin");
    export("--auth-plugin").omits("warning");
    assert_eq!(fields(), ["exec"]);

    let ca = &entry(&view(&world), "cluster", NAME)["certificate-authority-data"];
    let first = plugin(&world, ca).succeeds().json();
    assert_eq!(first["apiVersion"], "client.authentication.k8s.io/v1");
    let issued =
        parse_x509_pem(text(&first["status"]["clientCertificateData"]).as_bytes()).unwrap().1;
    let (issued, authority) = (issued.parse_x509().unwrap(), pem(ca));
    issued.verify_signature(Some(authority.parse_x509().unwrap().public_key())).unwrap();
    assert!(issued.validity().time_to_expiration().unwrap().whole_minutes() <= 60);

    assert_eq!(plugin(&world, ca).without_env("OS_").succeeds().json(), first);
    let cache =
        world.path(".kube/cache/kopstack").read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(cache.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_ne!(plugin(&world, &json!("another CA")).succeeds().json(), first);
    let mut ended = first["status"].clone();
    ended["expirationTimestamp"] = json!("2001-01-01T00:00:00Z");
    for content in [ended.to_string(), "{".into()] {
        std::fs::write(&cache, content).unwrap();
        plugin(&world, ca).without_env("OS_").fails();
        assert_ne!(
            plugin(&world, ca).succeeds().json()["status"]["clientKeyData"],
            ended["clientKeyData"]
        );
    }

    export("--admin");
    assert_eq!(fields(), ["client-certificate-data", "client-key-data"]);
}
