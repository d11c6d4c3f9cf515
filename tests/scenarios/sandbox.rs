//! `kopstack sandbox`: the command and its flags.

use serde_json::{Value, json};

use crate::support::{World, fixture, text, wait_until};

#[test]
fn the_command_sees_no_other_cloud_store_or_kubeconfig() {
    let world = World::offline();
    let run = world.kopstack("sandbox -- env").env("OS_CLOUD", "real-cloud");
    let run = run.env("KUBECONFIG", "real-config").env("KOPS_CLUSTER_NAME", "real-cluster");
    let outcome = run.env("NO_PROXY", "example.org").succeeds();
    outcome.says("no machine really boots").omits("real-");
    outcome.prints("OS_AUTH_URL=http://127.0.0.1:").prints("KOPS_STATE_STORE=swift://kops\n");
    outcome.prints("no_proxy=example.org,127.0.0.1\n");
    assert_eq!(std::fs::read_dir(world.path("")).unwrap().count(), 0, "something was left behind");
}

#[test]
fn without_a_command_the_shell_runs_and_finds_this_binary() {
    let world = World::offline();
    let shell = world.kopstack("sandbox").env("SHELL", "sh").stdin("kopstack version");
    shell.succeeds().prints(env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_exit_code_is_the_commands() {
    let world = World::offline();
    assert_eq!(world.kopstack("sandbox -- sh -c 'exit 7'").run().code, 7);
    assert_eq!(world.kopstack("sandbox -- sh -c 'kill -KILL $$'").run().code, 137);
    world.kopstack("sandbox -- no-such-program").fails().says("could not run no-such-program");
}

#[test]
fn an_interrupt_is_left_to_the_command() {
    let script = "sandbox -- sh -c 'kill -INT $PPID; kopstack version; exit 3'";
    assert_eq!(World::offline().kopstack(script).run().code, 3);
}

#[test]
fn termination_ends_the_command_and_cleans_up() {
    let world = World::offline();
    let mut running = world.kopstack("sandbox -- sh -c 'echo started; exec sleep 600'").spawn();
    running.wait_for("started");
    running.signal("TERM");
    assert_eq!(running.finish().code, 143);
    assert_eq!(std::fs::read_dir(world.path("")).unwrap().count(), 0);
}

#[test]
fn bad_flags_name_the_choices() {
    let world = World::offline();
    world.kopstack("sandbox --quota servers=1").fails().says("the quotas are instances, cores");
    world.kopstack("sandbox --quota cores=-1").fails().says("whole number");
    world.kopstack("sandbox --without keystone").fails().says("octavia, designate");
    world.kopstack("sandbox --log no/such/file -- true").fails().says("could not create the log");
}

#[test]
fn services_can_be_left_out() {
    let api = &World::sandbox("--without designate,load-balancer").api;
    assert!(api.has("network") && !api.has("dns") && !api.has("load-balancer"));
}

#[test]
fn small_pages_lose_nothing() {
    let world = World::sandbox("--page-size 2");
    for name in ["a", "b", "c", "d"] {
        world.api.post("network", "/networks", json!({"network": {"name": name}}));
        let group = json!({"server_group": {"name": name, "policies": ["affinity"]}});
        world.api.post("compute", "/os-server-groups", group);
        world.api.put("object-store", &format!("/{name}"), Value::Null);
    }
    for (service, path, pointer, total) in [
        ("network", "/networks", "/networks", 5),
        ("compute", "/os-server-groups", "/server_groups", 4),
        ("compute", "/flavors/detail", "/flavors", 4),
        ("image", "/images", "/images", 4),
        ("object-store", "", "", 4),
    ] {
        let first = world.api.call("GET", service, path, Value::Null).body;
        assert_eq!(first.pointer(pointer).unwrap().as_array().unwrap().len(), 2, "{path}");
        assert_eq!(world.api.list(service, path).len(), total, "{path}");
    }
}

#[test]
fn each_service_refuses_over_quota_in_its_own_way_and_keeps_nothing() {
    let world = World::sandbox("--quota network=1,gigabytes=9,server_groups=0,zones=0");
    let post = |service, path, body| world.api.call("POST", service, path, body);
    let networks = post("network", "/networks", json!({"networks": [{}, {}]}));
    assert_eq!((networks.status, text(&networks.body["NeutronError"]["type"])), (409, "OverQuota"));
    let volume = post("volumev3", "/volumes", json!({"volume": {"size": 10}}));
    assert_eq!((volume.status, volume.header("retry-after")), (413, "0"));
    let group = json!({"server_group": {"name": "g", "policies": ["affinity"]}});
    assert_eq!(post("compute", "/os-server-groups", group).status, 403);
    let zone = json!({"name": "example.org.", "email": "a@example.org"});
    assert_eq!(post("dns", "/zones", zone).status, 413);
    assert_eq!(world.holdings(), [""; 0]);
    assert_eq!(world.api.get("volumev3", "/limits")["absolute"]["maxTotalVolumeGigabytes"], 9);
}

#[test]
fn tokens_expire() {
    let api = &World::sandbox("--token-lifetime 50ms").api;
    let refused = || api.call("GET", "network", "/ports", Value::Null).status == 401;
    wait_until("the token has expired", refused);
}

#[test]
fn what_is_pending_takes_no_change() {
    let api = &World::sandbox("--build-time 1h").api;
    let network = api.post("network", "/networks", json!({"network": {}}));
    let subnet = json!({"network_id": network["id"], "cidr": "10.0.0.0/24", "ip_version": 4});
    let subnet = api.post("network", "/subnets", json!({"subnet": subnet}));
    let balancer = json!({"loadbalancer": {"vip_subnet_id": subnet["id"]}});
    let balancer = api.post("load-balancer", "/lbaas/loadbalancers", balancer);
    let path = format!("/lbaas/loadbalancers/{}", text(&balancer["id"]));
    let rename = json!({"loadbalancer": {"name": "new"}});
    assert_eq!(api.call("PUT", "load-balancer", &path, rename).status, 409);
    assert_eq!(api.call("DELETE", "load-balancer", &path, Value::Null).status, 409);

    let volume = api.post("volumev3", "/volumes", json!({"volume": {"size": 1}}));
    let path = format!("/volumes/{}", text(&volume["id"]));
    assert_eq!(api.call("DELETE", "volumev3", &path, Value::Null).status, 400);
}

#[test]
fn the_log_has_a_line_for_each_request() {
    let files = World::offline();
    let world = World::sandbox(&format!("--latency 1ms --log '{}'", files.path("log").display()));
    let reply = world.api.call("GET", "network", "/ports/none?fields=id", Value::Null);
    let lines: Vec<Value> = files.read("log").lines().map(|line| line.parse().unwrap()).collect();
    let [login, request] = &lines[..] else { panic!("{lines:?}") };
    assert_eq!(login["service"], "identity");
    assert_eq!(request["path"], "/v2.0/ports/none");
    assert_eq!(request["status"], 404);
    assert_eq!(request["id"], reply.header("x-openstack-request-id"));
}

#[test]
fn a_cluster_can_be_rehearsed_on_a_cloud_with_tiny_pages() {
    let world = World::sandbox("--page-size 3 --without designate");
    world.write("id.pub", fixture("id.pub"));
    world.kopstack("create -f -").stdin(&fixture("internal-balancer.yaml")).succeeds();
    let run = |args| world.kopstack(args).arg("--name=internal.k8s.local").succeeds();
    run("create sshpublickey -i id.pub");
    run("update cluster --yes");
    assert_eq!(world.api.list("compute", "/servers/detail").len(), 7);
    run("update cluster").prints("No changes");
    run("delete cluster --yes");
    assert_eq!(world.holdings(), [""; 0]);
}
