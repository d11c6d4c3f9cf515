//! `create -f`, `get` and `replace -f`: manifests into the store and out again.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{World, fixture};

pub const NAME: &str = "two.k8s.local";

pub fn manifest() -> String {
    fixture("two-servers.yaml")
}

/// Stores the manifest, and leaves `id.pub` in the home directory.
pub fn stored(world: World) -> World {
    world.write("id.pub", fixture("id.pub"));
    world.kopstack("create -f -").stdin(&manifest()).succeeds();
    world
}

pub fn built(world: World) -> World {
    let world = stored(world);
    world.kopstack("create sshpublickey two.k8s.local -i id.pub").succeeds();
    world.kopstack("update cluster two.k8s.local --yes").succeeds();
    world
}

pub fn documents(world: &World) -> Value {
    world.kopstack("get all two.k8s.local -o json").succeeds().json()
}

#[test]
fn what_is_created_is_listed_and_printed_as_given() {
    let world = World::new();
    world.write("two.yaml", manifest());
    let created = world.kopstack("create -f two.yaml").succeeds();
    created.prints("Created cluster/two.k8s.local\nCreated instancegroup/control\n");
    let table = world.kopstack("get two.k8s.local").succeeds().stdout;
    assert_eq!(
        table,
        "Cluster\n\
         NAME\t\tCLOUD\t\tZONES\n\
         two.k8s.local\topenstack\tmuc5-a\n\n\
         Instance Groups\n\
         NAME\tROLE\t\tMACHINETYPE\tMIN\tMAX\tZONES\n\
         control\tControlPlane\tm1.medium\t1\t1\tmuc5-a\n\
         workers\tNode\t\tm1.small\t1\t3\tmuc5-a\n"
    );
    // The one addition: the subnet's range is written down.
    let given = manifest()
        .replace("  - name: a\n    type:", "  - name: a\n    cidr: 10.20.0.0/16\n    type:");
    let given = given.split("---\n").map(|text| serde_yaml::from_str::<Value>(text).unwrap());
    assert_eq!(documents(&world), given.collect::<Value>());
}

#[test]
fn json_is_a_bare_object_where_kops_prints_one() {
    let world = stored(World::offline());
    let get = |what: &str| world.kopstack(&format!("get -o json {what}")).succeeds().json();
    assert_eq!(get("clusters")[0]["kind"], "Cluster");
    assert_eq!(get("cluster two.k8s.local")["kind"], "Cluster");
    assert_eq!(get("ig --name two.k8s.local")[1]["metadata"]["name"], "workers");
    assert_eq!(get("ig workers --name two.k8s.local")["spec"]["maxSize"], 3);
    assert_eq!(get("cluster two.k8s.local --full")["spec"]["podCIDR"], "100.96.0.0/11");
}

#[test]
fn every_error_is_reported_and_nothing_is_stored() {
    let world = World::offline();
    world.write("good.yaml", manifest().replace(NAME, "good.k8s.local"));
    world.write("bad.yaml", manifest().replace("maxSize", "maxSzie").replace("0/24", "0/33"));
    let outcome = world.kopstack("create -f good.yaml -f bad.yaml").fails();
    outcome.says("bad.yaml:17").says("bad.yaml:52").says("`maxSize`").says("nothing was saved");
    assert!(!world.path("state").exists());
    world.kopstack("get clusters").fails().says("no clusters");
    world.kopstack("create -f one.yaml,two.yaml").fails().says("one.yaml").says("two.yaml");
}

#[test]
fn create_never_overwrites_and_replace_creates_only_when_forced() {
    let world = stored(World::offline());
    let before = documents(&world);
    let more = manifest().replace("workers", "batch").replace("1.33.4", "1.33.5");
    world.kopstack("create -f -").stdin(&more).fails().says("already exists");
    world.kopstack("replace -f -").stdin(&more).fails().says("batch").says("--force");
    assert_eq!(documents(&world), before);

    assert_eq!(
        world.kopstack("replace -f - --force").stdin(&more).succeeds().stdout,
        "Created instancegroup/batch\nReplaced cluster/two.k8s.local\nUnchanged instancegroup/control\n"
    );
    let after = documents(&world);
    assert_eq!(after[0]["spec"]["kubernetesVersion"], "1.33.5");
    assert_eq!(after.as_array().unwrap().len(), 4);
}

#[test]
fn printed_yaml_makes_the_same_cluster_elsewhere() {
    let (first, second) = (stored(World::offline()), World::offline());
    first.kopstack("create sshpublickey two.k8s.local -i id.pub").succeeds();
    let yaml = first.kopstack("get all two.k8s.local -o yaml").succeeds().stdout;
    second.kopstack("create -f -").stdin(&yaml).succeeds();
    assert_eq!(documents(&second), documents(&first));
}

#[test]
fn manifests_come_from_urls_too() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for status in ["404 Not Found", "200 OK"] {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(stream, "HTTP/1.0 {status}\r\n\r\n{}", manifest()).unwrap();
        }
    });
    let world = World::offline();
    let create = format!("create -f http://{address}/two.yaml?signature=hush");
    world.kopstack(&create).fails().says("404").omits("hush");
    world.kopstack(&create).succeeds().prints("Created cluster/");
    let file = world.write("three.yaml", manifest().replace(NAME, "three.k8s.local"));
    world.kopstack("create -f").arg(format!("file://{}", file.display())).succeeds();
}

#[test]
fn the_ssh_key_is_stored_shown_and_deleted() {
    let world = stored(World::offline());
    let run = |args: &str| world.kopstack(args).env("KOPS_CLUSTER_NAME", NAME);
    run("get sshpublickeys").fails().says("create sshpublickey");
    world.write("id", "-----BEGIN OPENSSH PRIVATE KEY-----\nhush\n");
    run("create sshpublickey -i id").fails().omits("hush");
    run("create secret --name two.k8s.local sshpublickey admin -i id.pub").succeeds();
    let keys = run("get ssh -o json").succeeds().json();
    assert_eq!(keys[0]["publicKey"], fixture("id.pub").trim());
    run("get sshpublickey")
        .succeeds()
        .prints(&format!("ID\n{}\n", keys[0]["id"].as_str().unwrap()));
    run("delete sshpublickey").succeeds();
    run("delete sshpublickey").fails().says("has no SSH public key");
}

#[test]
fn the_cluster_is_named_by_flag_variable_argument_or_context() {
    let world = stored(World::offline());
    world.kopstack("get ig").fails().says("--name");
    world.kopstack("get all a.example --name b.example").fails().says("two clusters");
    world.kopstack("get all a.example").fails().says("a.example was not found");
    let context = json!({"name": "work", "context": {"cluster": NAME}});
    world.write(
        ".kube/config",
        json!({"current-context": "work", "contexts": [context]}).to_string(),
    );
    world.kopstack("get ig").succeeds().prints("workers").says("from kubectl context");
    world.kopstack("create cluster --zones a").fails().says("no cluster was named");
}

#[test]
fn the_store_is_named_by_flag_variable_or_config_file() {
    let world = stored(World::offline());
    let (store, get) = (world.var("KOPS_STATE_STORE"), || world.kopstack("get clusters"));
    get().without_env("KOPS_").fails().says("KOPS_STATE_STORE");
    get().env("KOPS_STATE_STORE", "bad://").arg(format!("--state={store}/")).succeeds();
    world.write(".kops.yaml", format!("kops_state_store: {store}"));
    get().without_env("KOPS_").succeeds().prints(NAME);
    get().without_env("KOPS_").arg("--config=missing.yaml").fails().says("missing.yaml");
}

#[test]
fn bad_usage_exits_with_one_and_a_closed_pipe_is_no_failure() {
    let world = stored(World::offline());
    assert_eq!(world.kopstack("get clusters --no-such-flag").run().code, 1);
    world.kopstack("version").succeeds().prints("Client version: ");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = world.kopstack("get clusters").command();
    let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}
