//! `export kubeconfig`, and what `delete cluster` does to the file. No address in it is dialled.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use x509_parser::pem::{Pem, parse_x509_pem};

use crate::manifests::{NAME, built, stored};
use crate::support::{World, text};

const FILE: &str = ".kube/config";
const OTHERS: &str = "\
apiVersion: v1
kind: Config
current-context: work
clusters: [{name: work, cluster: {server: 'https://work.invalid'}}]
contexts: [{name: work, context: {cluster: work, user: sso, namespace: 'no'}}]
users: [{name: sso, user: {token: '0123'}}]
";

/// The file as real kubectl reads it where there is one, else as plain YAML.
pub fn view(world: &World) -> Value {
    if !World::is_lab() {
        return serde_yaml::from_str(&world.read(FILE)).unwrap();
    }
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["config", "view", "--raw", "-o", "json", "--kubeconfig"]).arg(world.path(FILE));
    let output = kubectl.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

pub fn entry(config: &Value, kind: &str, name: &str) -> Value {
    let entries = config[format!("{kind}s")].as_array().unwrap();
    entries.iter().find(|entry| entry["name"] == name).map_or(Value::Null, |it| it[kind].clone())
}

pub fn pem(data: &Value) -> Pem {
    parse_x509_pem(&BASE64_STANDARD.decode(text(data)).unwrap()).unwrap().1
}

#[test]
fn a_cluster_is_merged_in_and_taken_out_again() {
    let world = built(World::new());
    world.write(FILE, OTHERS);
    let export = |flags: &str| {
        world.kopstack(&format!("export kubecfg {flags}")).env("USER", "jo").succeeds()
    };

    export(NAME).says("has no credentials");
    export("--all --admin=2h --proxy-url socks5://localhost:1080").omits("warning");
    assert_eq!(world.path(FILE).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let config = view(&world);
    assert_eq!(config["current-context"], NAME);
    let (cluster, user) = (entry(&config, "cluster", NAME), entry(&config, "user", NAME));
    let floating = world.api.list("network", "/floatingips");
    let urls: Vec<_> = floating
        .iter()
        .map(|ip| format!("https://{}:443", text(&ip["floating_ip_address"])))
        .collect();
    assert!(urls.iter().any(|url| cluster["server"] == *url), "{cluster}");
    assert_eq!(cluster["tls-server-name"], "api.internal.two.k8s.local");

    let (ca, admin) =
        (pem(&cluster["certificate-authority-data"]), pem(&user["client-certificate-data"]));
    let (ca, admin) = (ca.parse_x509().unwrap(), admin.parse_x509().unwrap());
    admin.verify_signature(Some(ca.public_key())).unwrap();
    assert_eq!(admin.subject().to_string(), "O=system:masters, CN=kubecfg-jo");
    assert_eq!(admin.validity().time_to_expiration().unwrap().whole_hours(), 1);

    export("--internal").says("from kubectl context").omits("warning");
    let config = view(&world);
    assert!(text(&entry(&config, "cluster", NAME)["server"]).starts_with("https://10.20."));
    assert_eq!(entry(&config, "cluster", NAME)["proxy-url"], "socks5://localhost:1080");
    assert_eq!(entry(&config, "user", NAME), user);

    export("--user sso --api-server api.invalid:6443");
    let config = view(&world);
    assert_eq!(entry(&config, "context", NAME)["user"], "sso");
    assert_eq!(entry(&config, "cluster", NAME)["server"], "https://api.invalid:6443");

    world.kopstack(&format!("delete cluster {NAME} --yes")).succeeds();
    assert!(!world.read(FILE).contains(NAME));
    let config = view(&world);
    assert_eq!(entry(&config, "user", "sso"), json!({"token": "0123"}));
    assert_eq!(entry(&config, "context", "work")["namespace"], "no");
}

#[test]
fn a_namesake_elsewhere_and_a_corrupt_file_are_left_alone() {
    let (here, elsewhere) = (built(World::sandbox("")), built(World::sandbox("")));
    let theirs = elsewhere.read(FILE);
    here.write("broken", "clusters: [");
    let export = here.kopstack(&format!("export kubeconfig {NAME} --kubeconfig broken"));
    export.fails().says("left as it is");
    assert_eq!(here.read("broken"), "clusters: [");

    here.write(FILE, &theirs);
    here.kopstack(&format!("delete cluster {NAME} --yes")).succeeds();
    assert_eq!(here.read(FILE), theirs);
}

#[test]
fn there_is_nothing_to_export_before_the_cluster_is_built() {
    let world = stored(World::offline());
    world.kopstack(&format!("export kubeconfig {NAME}")).fails().says("update cluster");
    world.kopstack("export kubeconfig --admin --user me").fails().says("cannot be used with");
    assert!(!world.path(".kube").exists());
}
