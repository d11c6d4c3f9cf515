//! What servers are handed through the state store, and the cluster's cloud credentials.

use serde_json::{Value, json};

use crate::support::{Run, World, fixture, text};

const QUIET: &str = "No changes need to be applied";
const CREATE_CREDENTIAL: &str = "POST .*/application_credentials$";

fn drafted(world: World) -> World {
    world.kopstack("create -f -").stdin(&fixture("two-servers.yaml")).succeeds();
    world.kopstack("create sshpublickey two.k8s.local -i -").stdin(&fixture("id.pub")).succeeds();
    world
}

fn run(world: &World, verb: &str) -> Run {
    world.kopstack(verb).env("KOPS_CLUSTER_NAME", "two.k8s.local")
}

fn apply(world: &World) -> Run {
    run(world, "update cluster --yes")
}

fn credentials_path(world: &World) -> String {
    format!("/users/{}/application_credentials", world.api.user_id())
}

fn credentials(world: &World) -> Vec<Value> {
    world.api.list("identity", &credentials_path(world))
}

fn settings(world: &World) -> Value {
    world.api.get("object-store", "/kops/two.k8s.local/blobs/published.json")["content"].take()
}

fn has_no_cloud_resources(world: &World) -> bool {
    world.holdings().iter().all(|line| line.starts_with("object "))
}

#[test]
fn only_control_planes_are_handed_cloud_credentials_and_ca_keys() {
    let world = drafted(World::new());
    run(&world, "update cluster").succeeds().prints(world.var("OS_USERNAME"));
    let applied = apply(&world).arg("-v=9").succeeds();
    let (plane, worker) = (world.bundle("control-1"), world.bundle("workers-1"));
    let published = settings(&world);
    let store_secret = text(&plane["control_plane"]["store"]["credential_secret"]);
    let addons_secret = text(&published["credential"]["secret"]);
    assert_ne!(store_secret, addons_secret);

    assert!(worker["control_plane"].is_null());
    assert_eq!(worker.to_string().matches("BEGIN PRIVATE KEY").count(), 1);
    assert_eq!(worker["api_addresses"], json!([plane["address"]]));
    assert_eq!(published["slots"]["workers-1"]["addresses"][0], worker["address"]);
    for secret in [store_secret, addons_secret, "PRIVATE KEY", "temp_url_sig"] {
        applied.omits(secret);
    }
    for handed in [&plane, &worker, &published] {
        assert!(!handed.to_string().contains(world.var("OS_PASSWORD")));
    }

    let proof = json!({"methods": ["application_credential"], "application_credential": published["credential"]});
    let tokens = world.api.url("identity") + "/auth/tokens";
    let login = world.api.send("POST", &tokens, &[], json!({"auth": {"identity": proof}}));
    let status = |service, path| {
        let token = [("X-Auth-Token", login.header("X-Subject-Token"))];
        world.api.send("GET", &(world.api.url(service) + path), &token, Value::Null).status
    };
    assert_eq!(status("compute", "/servers"), 200);
    assert_eq!(status("object-store", "/kops"), 401);

    run(&world, "delete cluster --yes").succeeds();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn addons_and_role_labels_change_without_outdating_a_server() {
    let world = drafted(World::sandbox(""));
    apply(&world).succeeds();
    run(&world, "edit cluster --set spec.metricsServer.enabled=true").succeeds();
    run(&world, "edit ig workers --set spec.nodeLabels=node-role.kubernetes.io/web=yes").succeeds();
    let preview = run(&world, "update cluster").succeeds();
    preview.prints("metrics-server").prints("node-role.kubernetes.io/web=yes").omits("outdated");
    apply(&world).succeeds();
    let published = settings(&world);
    assert!(published["addons"].to_string().contains("metrics-server"));
    assert_eq!(published["slots"]["workers-1"]["labels"]["node-role.kubernetes.io/web"], "yes");
    run(&world, "update cluster").succeeds().prints(QUIET);

    run(
        &world,
        "edit cluster --unset spec.networking.calico --set spec.networking.flannel.backend=vxlan",
    )
    .succeeds();
    apply(&world).fails().says("cannot change from calico to flannel");
}

#[test]
fn a_given_secret_outdates_the_servers_that_hold_it() {
    let world = drafted(World::sandbox(""));
    apply(&world).succeeds();
    let config = r#"{"auths": {"r.example": {"auth": "hunter2"}}}"#;
    let create =
        |flags| run(&world, &format!("create secret dockerconfig -f - {flags}")).stdin(config);
    create("").succeeds();
    create("").fails().says("--force");
    create("--force").succeeds();
    run(&world, "edit ig workers --set spec.minSize=2").succeeds();
    apply(&world).succeeds().prints("dockerconfig").prints("2 outdated").omits("hunter2");
    assert!(text(&world.bundle("workers-2")["kubelet"]["docker_config"]).contains("hunter2"));

    run(&world, "edit cluster --set spec.encryptionConfig=true").succeeds();
    run(&world, "update cluster").fails().says("kopstack create secret encryptionconfig");
}

#[test]
fn a_store_that_cannot_serve_nodes_stops_the_run_before_the_cloud_changes() {
    let world = drafted(World::new());
    let refused = apply(&world).fault("401:1-:temp_url_sig").fails();
    refused.says("serves no temporary URLs").says("tempurl middleware");
    refused.says("rgw_swift_account_in_url").says("s3://");
    assert!(has_no_cloud_resources(&world));

    let folder = format!("file://{}", world.path("state").display());
    let manifests = run(&world, "get all -o yaml").succeeds().stdout;
    let local = |verb| run(&world, verb).env("KOPS_STATE_STORE", &folder);
    local("create -f -").stdin(&manifests).succeeds();
    local("update cluster").succeeds().says("servers cannot read a file:// state store");
    local("update cluster --yes").fails().says("swift://CONTAINER");
    assert!(has_no_cloud_resources(&world));
}

#[test]
fn a_key_that_the_account_has_is_used_and_never_replaced() {
    let world = drafted(World::new());
    let key = [("X-Account-Meta-Temp-URL-Key", "another tool's")];
    assert_eq!(world.api.call_with("POST", "object-store", "", &key, Value::Null).status, 204);
    apply(&world).succeeds();
    let head = |path| world.api.call("HEAD", "object-store", path, Value::Null);
    assert_eq!(head("").header(key[0].0), key[0].1);
    assert!(!head("/kops").headers.contains_key("X-Container-Meta-Temp-URL-Key"));
}

#[test]
fn a_lost_reply_or_a_kill_leaves_no_spare_credential() {
    let world = drafted(World::sandbox(""));
    let killed = apply(&world).fault(&format!("kill:2:{CREATE_CREDENTIAL}")).run();
    assert_eq!(killed.code, 137, "{killed}");
    world.api.delete("object-store", "/kops/two.k8s.local/lock.json");
    apply(&world).fault(&format!("drop:1:{CREATE_CREDENTIAL}")).succeeds();
    assert_eq!(credentials(&world).len(), 2);
    run(&world, "update cluster").succeeds().prints(QUIET);
}

#[test]
fn a_service_that_refuses_access_rules_gets_a_credential_without() {
    let world = drafted(World::sandbox(""));
    apply(&world)
        .fault(r"401:1-2:GET .*/flavors\?limit=1$")
        .succeeds()
        .says("warning: this cloud does not enforce access rules");
    let confined = |purpose| {
        let credential = world.api.find("identity", &credentials_path(&world), purpose);
        credential["access_rules"].as_array().is_some_and(|rules| !rules.is_empty())
    };
    assert_eq!([confined("store-"), confined("addons-")], [true, false]);
}

#[test]
fn a_dead_credential_is_noticed_and_made_anew() {
    let world = drafted(World::new());
    apply(&world).succeeds();
    for credential in credentials(&world) {
        world.api.delete(
            "identity",
            &format!("{}/{}", credentials_path(&world), text(&credential["id"])),
        );
    }
    run(&world, "update cluster").succeeds().prints("refused by Keystone").prints("1 outdated");
    apply(&world).succeeds();
    let made = world.api.find("identity", &credentials_path(&world), "addons-");
    assert_eq!(settings(&world)["credential"]["id"], made["id"]);
    run(&world, "update cluster").succeeds().prints("nothing to apply").prints("1 outdated");
}

fn users_own_credential(world: &World) -> Value {
    world.api.post(
        "identity",
        &credentials_path(world),
        json!({"application_credential": {"name": "mine"}}),
    )
}

#[test]
fn a_user_who_may_not_make_credentials_supplies_one_and_keeps_it() {
    let world = drafted(World::new());
    let forbidden = format!("403:1-:{CREATE_CREDENTIAL}");
    apply(&world).fault(&forbidden).fails().says("create secret cloudcredential");
    let mine = users_own_credential(&world);
    let file = json!({"application_credential_id": mine["id"], "application_credential_secret": mine["secret"]});
    run(&world, "create secret cloudcredential -f -").stdin(&file.to_string()).succeeds();
    apply(&world).fault(&forbidden).succeeds().omits(text(&mine["secret"]));
    assert_eq!(settings(&world)["credential"]["id"], mine["id"]);
    run(&world, "update cluster").succeeds().prints(QUIET).omits("outdated");
    run(&world, "delete cluster --yes").succeeds();
    assert_eq!(credentials(&world).len(), 1);
}

#[test]
fn changing_credentials_keeps_those_that_running_servers_hold() {
    let world = drafted(World::sandbox(""));
    apply(&world).succeeds();
    let id_of = |part| world.api.find("identity", &credentials_path(&world), part)["id"].clone();
    let held = id_of("store-");
    let path = format!("{}/{}", credentials_path(&world), text(&id_of("addons-")));
    world.api.delete("identity", &path);
    apply(&world).succeeds();
    assert_eq!(id_of("store-"), held);

    let wrong = "{application_credential_id: typo, application_credential_secret: s}";
    run(&world, "create secret cloudcredential -f -").stdin(wrong).succeeds();
    apply(&world).fails().says("typo is refused by Keystone");
    assert_eq!(id_of("store-"), held);
    assert_eq!(settings(&world)["credential"]["id"], id_of("addons-"));
}

#[test]
fn a_login_by_application_credential_is_reused_with_a_warning() {
    let world = drafted(World::new());
    let mine = users_own_credential(&world);
    let as_mine = |verb| {
        (run(&world, verb).without_env("OS_PASSWORD").without_env("OS_AUTH_TYPE"))
            .env("OS_APPLICATION_CREDENTIAL_ID", text(&mine["id"]))
            .env("OS_APPLICATION_CREDENTIAL_SECRET", text(&mine["secret"]))
    };
    as_mine("update cluster --yes").succeeds().says("uses your own application credential");
    assert_eq!(settings(&world)["credential"]["id"], mine["id"]);
    as_mine("delete cluster --yes").succeeds();
    assert_eq!(credentials(&world).len(), 1);
}

#[test]
fn a_new_server_on_the_first_volumes_may_still_found_etcd() {
    let world = drafted(World::sandbox(""));
    apply(&world).succeeds();
    let server = world.api.find("compute", "/servers/detail", "control-1");
    let path = format!("/servers/{}", text(&server["id"]));
    world.api.delete("compute", &path);
    world.api.wait_gone("compute", &path);
    let first = world.api.find("object-store", "/kops", "-control-1");
    world.api.delete("object-store", &format!("/kops/{}", text(&first["name"])));
    apply(&world).succeeds();
    // The first server may never have booted.
    assert_eq!(world.bundle("control-1")["control_plane"]["etcd"][0]["may_found"], true);
}
