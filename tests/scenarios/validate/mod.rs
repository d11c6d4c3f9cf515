//! `validate cluster` and `get instances`, against a mock of Kubernetes. The cloud's own addresses
//! are never dialled.

mod etcd;
pub mod mock_api;

use std::os::unix::fs::PermissionsExt;

use nodeup_bundle::AddonStatus;
use serde_json::{Value, json};

use self::mock_api::MockApi;
use crate::faults::proxy::{Reply, run_behind};
use crate::manifests::{NAME, built};
use crate::support::{Run, World, text};

const NODES: &str = "/api/v1/nodes";
const API_NAME: &str = "api.internal.two.k8s.local";

/// A built cluster, and an API that shows it healthy.
struct Cluster {
    world: World,
    api: MockApi,
    control: Value,
    worker: Value,
}

impl Cluster {
    fn on(world: World) -> Self {
        let world = built(world);
        let [control, worker] =
            ["control", "workers"].map(|it| world.api.find("compute", "/servers/detail", it));
        let api = MockApi::start(&world, NAME, API_NAME);
        let pod = |app| json!({"metadata": {"labels": {"k8s-app": app}}, "spec": {"nodeName": control["name"]}});
        api.serve(
            "/api/v1/pods",
            ["kube-apiserver", "kube-controller-manager", "kube-scheduler"].map(pod).into(),
        );
        api.serve(NODES, json!([node(&control), node(&worker)]));
        api.serve(AddonStatus::PATH, addons(u64::MAX, None));
        Self { world, api, control, worker }
    }

    fn kopstack(&self, args: &str) -> Run {
        self.at(&self.api, args)
    }

    fn at(&self, api: &MockApi, args: &str) -> Run {
        self.world.kopstack(&format!("{args} --name {NAME} --api-server 127.0.0.1:{}", api.port))
    }

    /// Puts a program in front of all others on the command's PATH.
    fn with_program(&self, run: Run, name: &str, script: &str) -> Run {
        let path = self.world.write(&format!("bin/{name}"), script);
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
        run.env("PATH", format!("{}:{}", self.world.path("bin").display(), self.world.var("PATH")))
    }
}

fn node(server: &Value) -> Value {
    json!({
        "metadata": {"name": server["name"]},
        "spec": {"providerID": format!("openstack:///{}", text(&server["id"]))},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    })
}

fn addons(revision: u64, problem: Option<&str>) -> Value {
    let status =
        json!({"revision": revision, "node": "cp", "addons": {"calico": {"problem": problem}}});
    json!({"data": {"status": status.to_string()}})
}

#[test]
fn a_ready_cluster_passes_and_its_nodes_are_named() {
    let cluster = Cluster::on(World::new());
    let outcome = cluster.kopstack("validate cluster").succeeds();
    outcome.prints("INSTANCE GROUPS\nNAME\tROLE").prints("\tcontrol-plane\tTrue\n");
    outcome.prints("\nYour cluster two.k8s.local is ready\n");
    let verdict = cluster.kopstack("validate cluster -o json").succeeds().json();
    assert_eq!(verdict["nodes"].as_array().unwrap().len(), 2);

    cluster.api.serve(NODES, json!([node(&cluster.control)]));
    let instances = cluster.kopstack("get instances -o json").succeeds().json();
    assert_eq!(instances[0]["nodeName"], cluster.control["name"]);
    assert_eq!(
        (&instances[1]["id"], &instances[1]["nodeName"]),
        (&cluster.worker["id"], &json!(""))
    );

    if World::is_lab() {
        cluster.kopstack("export kubeconfig --admin").succeeds();
        let validate = cluster.kopstack("validate cluster --use-kubeconfig").fails();
        validate.prints("has not yet joined").omits("could not");
    }
    cluster.world.kopstack(&format!("delete cluster {NAME} --yes")).succeeds();
}

#[test]
fn a_server_that_never_joined_is_shown_with_its_console() {
    let cluster = Cluster::on(World::sandbox(""));
    cluster.api.serve(NODES, json!([node(&cluster.control)]));
    let outcome = cluster.kopstack("validate cluster --wait 1ms -o json").fails();
    let failure = &outcome.json()["failures"][0];
    assert_eq!((&failure["type"], &failure["name"]), (&json!("Machine"), &cluster.worker["id"]));
    assert_eq!(failure["instanceGroup"]["metadata"]["name"], "workers");
    outcome.says(text(&cluster.worker["name"])).says("| This server is simulated");
    outcome.says("wait time exceeded").says("openstack server delete");
}

#[test]
fn what_an_image_lacks_is_shown_however_much_the_console_printed_since() {
    let cluster = Cluster::on(World::sandbox(""));
    cluster.api.serve(NODES, json!([node(&cluster.control)]));
    let lack = "the image lacks the program tar (add tar to spec.packages)";
    let noise = "[   21.0] cloud-init[612]: more\r\n".repeat(100);
    let log = format!("[   20.1] nodeup[701]: error: {lack}\r\n{noise}");
    let validate = cluster.kopstack("validate cluster -o json");
    let outcome = run_behind(&cluster.world, validate, |request, upstream| {
        if !request.is("POST", "/action") {
            return Some(upstream.send(&request));
        }
        let asked: Value = serde_json::from_slice(&request.body).unwrap();
        assert!(asked["os-getConsoleOutput"]["length"].as_u64() > Some(101));
        Some(Reply::new(200, &json!({"output": log}).to_string()))
    });
    assert!(text(&outcome.json()["failures"][0]["message"]).ends_with(lack));
    outcome.says(&format!("{}: {lack}\n", text(&cluster.worker["name"])));
    assert_eq!(outcome.stderr.matches("cloud-init").count(), 15);
}

#[test]
fn waiting_lasts_until_the_addons_are_in_place() {
    let cluster = Cluster::on(World::sandbox(""));
    cluster.api.serve(AddonStatus::PATH, addons(u64::MAX, Some("no such chart")));
    cluster.kopstack("validate cluster").fails().prints("calico").prints("no such chart");

    // An edit that no update has published is not waited for.
    cluster.world.kopstack("edit ig workers --name two.k8s.local --set spec.maxSize=4").succeeds();
    cluster.api.serve(AddonStatus::PATH, json!({"code": 503, "message": "etcd is starting"}));
    let mut waiting =
        cluster.kopstack("validate cluster --wait 1h --interval 20ms --count 2").spawn();
    waiting.wait_for("etcd is starting");
    cluster.api.serve(AddonStatus::PATH, addons(1, None));
    waiting.wait_for("the newest settings are not applied yet");
    let published = format!("/kops/{NAME}/blobs/published.json");
    let revision = &cluster.world.api.get("object-store", &published)["content"]["revision"];
    cluster.api.serve(AddonStatus::PATH, addons(revision.as_u64().unwrap(), None));
    let outcome = waiting.finish();
    assert_eq!(outcome.says("Passed 1 of 2").prints("is ready").omits("Validation Failed").code, 0);
}

#[test]
fn an_api_under_another_name_is_not_trusted_and_instances_are_still_listed() {
    let cluster = Cluster::on(World::sandbox(""));
    let other = MockApi::start(&cluster.world, NAME, "127.0.0.1");
    let outcome = cluster.at(&other, "validate cluster").fails();
    outcome.prints("certificate not valid for name").says("the console of control");
    let outcome = cluster.at(&other, "get instances").succeeds();
    outcome.prints(text(&cluster.worker["id"])).says("node names are missing");

    let unasked = cluster.world.kopstack("get instances two.k8s.local --cloudonly").succeeds();
    assert_eq!((&*unasked.stdout, &*unasked.stderr), (&*outcome.stdout, ""));
    // With no --api-server the request goes to HTTPS_PROXY, which refuses it.
    let proxied = cluster.world.kopstack("validate cluster two.k8s.local").fails();
    proxied.prints("at https://203.0.113.").prints("unsuccessful");
}

/// Stands in for `ssh -L SOCKET:HOST:PORT`, and leads to the mock whatever the host.
const SSH: &str = r#"#!/usr/bin/env python3
import contextlib, os, select, socket, socketserver, sys

class Relay(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", int(os.environ["MOCK"]))) as api:
            while data := (side := select.select([api, self.request], [], [])[0][0]).recv(65536):
                (self.request if side is api else api).sendall(data)

with open("ssh-arguments", "w") as arguments:
    arguments.write(" ".join(sys.argv[1:]))
path = sys.argv[sys.argv.index("-L") + 1].split(":")[0]
socketserver.ThreadingUnixStreamServer(path, Relay).serve_forever()
"#;

#[test]
fn the_bastion_carries_the_requests() {
    let cluster = Cluster::on(World::sandbox(""));
    let run = |args: &str| cluster.world.kopstack(args).env("KOPS_CLUSTER_NAME", NAME);
    let validate = |ssh: &str| {
        let validate =
            run("validate cluster --via-bastion").env("MOCK", cluster.api.port.to_string());
        cluster.with_program(validate, "ssh", ssh)
    };
    validate(SSH).fails().says("has no bastion");
    run("create ig gate --role bastion --subnet a --edit=false").succeeds();
    run("update cluster --yes").succeeds();

    validate(SSH).succeeds().prints("is ready");
    let arguments = cluster.world.read("ssh-arguments");
    assert!(
        arguments.contains("/api:10.20.") && arguments.contains("-l debian -- 203.0.113."),
        "{arguments}"
    );
    let refusal = "#!/bin/sh\necho 'Permission denied (publickey).' >&2; exit 255";
    validate(refusal).fails().prints("ssh said: Permission denied");
}
