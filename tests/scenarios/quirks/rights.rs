//! What fails for want of a right fails before the first server, and a doubt is only a warning.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::{Behind, Quirk, json_of, plain, refusing, showing};
use crate::faults::proxy::{Reply, Request, Upstream};
use crate::support::{Cluster, World, text};

fn credentials(world: &World) -> Vec<Value> {
    world.api.list("identity", &format!("/users/{}/application_credentials", world.api.user_id()))
}

fn logs_in_by_credential(request: &Request) -> bool {
    json_of(&request.body)["auth"]["identity"].get("application_credential").is_some()
}

#[test]
fn no_server_is_built_until_every_kind_of_create_has_been_accepted() {
    let world = World::sandbox("");
    let cloud = Behind::balanced(&world);
    let zone = Cluster::zone(&world);
    cloud.cluster.edit(&format!(
        "cluster --set spec.topology.dns.type=Public --set spec.masterPublicName=api.{zone}"
    ));
    // All are refused at first, and each run is allowed one more.
    let kinds =
        ["/application_credentials", "/volumes", "/floatingips", "/recordsets", "/loadbalancers"];
    for allowed in 0..kinds.len() {
        let quirk = refusing(403, |it| kinds[allowed..].iter().any(|kind| it.is("POST", kind)));
        cloud.fails("update cluster --yes", &quirk);
        assert_eq!(world.api.list("compute", "/servers/detail").len(), 0, "{}", kinds[allowed]);
    }
    cloud.apply(&plain);
}

#[test]
fn where_swift_takes_no_forms_control_planes_may_put_and_the_operator_is_told() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    let is_form = |it: &Request| it.is("POST", "/") && it.body.starts_with(b"--");
    cloud.apply(&refusing(401, is_form)).says("formpost");
    let rules = credentials(&world)
        .into_iter()
        .flat_map(|mut it| it["access_rules"].take().as_array().cloned());
    assert!(rules.flatten().any(|it| it["service"] == "object-store" && it["method"] == "PUT"));
}

#[test]
fn each_right_alone_holds_the_servers_back() {
    for kind in ["/application_credentials", "/volumes", "/floatingips"] {
        let world = World::sandbox("");
        let cloud = Behind::small(&world);
        cloud.fails("update cluster --yes", &refusing(403, |it| it.is("POST", kind)));
        assert_eq!(world.api.list("compute", "/servers/detail").len(), 0, "{kind}");
    }
}

#[test]
fn servers_do_not_wait_for_the_balancer_to_be_ready() {
    let world = World::sandbox("");
    let cloud = Behind::balanced(&world);
    let has_server = Mutex::new(false);
    let pending = showing("loadbalancer", |it| {
        if !*has_server.lock().unwrap() {
            it["provisioning_status"] = json!("PENDING_CREATE");
        }
    });
    cloud.apply(&|request: &Request, upstream: &Upstream| {
        *has_server.lock().unwrap() |= request.is("POST", "/servers");
        pending(request, upstream)
    });
}

#[test]
fn a_user_who_may_not_use_octavia_is_told_before_the_first_write_and_can_delete() {
    let world = World::sandbox("");
    let cloud = Behind::balanced(&world);
    let quirk = refusing(403, |it| it.service == "load-balancer");
    cloud.fails("update cluster --yes", &quirk).says("load-balancer_member");
    assert!(world.holdings().iter().all(|it| it.starts_with("object")));
    cloud.delete(&quirk);
}

#[test]
fn a_credential_that_cannot_log_in_is_neither_kept_nor_taken_for_healthy() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    let quirk = refusing(401, logs_in_by_credential);
    let failed = cloud.fails("update cluster --yes", &quirk);
    failed.says("multi_factor_auth_rules").says("cloudcredential").omits("access rules");
    assert_eq!(
        (credentials(&world).len(), world.api.list("compute", "/servers/detail").len()),
        (0, 0)
    );

    cloud.apply(&plain);
    cloud.succeeds("update cluster", &quirk).prints("refused by Keystone");
}

#[test]
fn a_full_allowance_of_credentials_is_not_called_a_missing_right() {
    let world = World::sandbox("");
    let words = "Unable to create additional application credentials, maximum of 2 already exceeded for user.";
    let quirk = |request: &Request, cloud: &Upstream| match request.is("POST", "_credentials") {
        true => Reply::new(403, &json!({"error": {"message": words}}).to_string()),
        false => cloud.send(request),
    };
    let failed = Behind::small(&world).fails("update cluster --yes", &quirk);
    failed.says("may have no more application credentials").omits("does not let");
}

/// `service` answers with `status` to the tokens of credentials whose creation `is_disliked`.
fn disliking(service: &'static str, status: u16, is_disliked: fn(&Value) -> bool) -> impl Quirk {
    let marked = Mutex::new(BTreeSet::<String>::new());
    move |request: &Request, cloud: &Upstream| {
        let is_marked = |it: &str| marked.lock().unwrap().iter().any(|mark| it.contains(mark));
        if request.service == service && request.headers.iter().any(|it| is_marked(it)) {
            return Reply::fault(status);
        }
        let mut reply = cloud.send(request);
        if request.is("POST", "_credentials") && reply.status == 201 {
            let mut made = json_of(&reply.body);
            if is_disliked(&json_of(&request.body)["application_credential"]) {
                marked.lock().unwrap().insert(text(&made["application_credential"]["id"]).into());
            }
            let roles = made["application_credential"]["roles"].as_array_mut().unwrap();
            roles.push(json!({"id": "00", "name": "admin"}));
            reply.body = made.to_string().into();
        } else if request.is("POST", "/tokens")
            && is_marked(&String::from_utf8_lossy(&request.body))
        {
            let token = reply.headers.iter().find_map(|it| it.strip_prefix("x-subject-token: "));
            marked.lock().unwrap().extend(token.map(String::from));
        }
        reply
    }
}

#[test]
fn a_credential_loses_only_as_many_limits_as_a_service_makes_it() {
    let has_rules: fn(&Value) -> bool = |it| it.get("access_rules").is_some();
    let has_limits: fn(&Value) -> bool = |it| it.get("access_rules").or(it.get("roles")).is_some();
    for (service, status, is_disliked, warning) in [
        (
            "object-store",
            500,
            has_rules,
            "store credential can do all that user sandbox can as a member",
        ),
        (
            "volumev3",
            401,
            has_rules,
            "addons credential can do all that user sandbox can as a member",
        ),
        ("network", 403, has_limits, "addons credential can do all that user sandbox can\n"),
    ] {
        let world = World::sandbox("");
        Behind::small(&world).apply(&disliking(service, status, is_disliked)).says(warning);
        let made = credentials(&world);
        assert_eq!((made.len(), made.iter().filter(|it| has_rules(it)).count()), (2, 1));
    }
}

#[test]
fn a_service_that_takes_no_credential_at_all_stops_the_build() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    let failed = cloud.fails("update cluster --yes", &disliking("object-store", 401, |_| true));
    failed.says("turns your application credentials away");
    assert_eq!(
        (credentials(&world).len(), world.api.list("compute", "/servers/detail").len()),
        (0, 0)
    );
}

#[test]
fn a_quota_that_may_be_wrong_can_be_passed() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    let zero = |key: &'static str| showing("limit", move |it| it["absolute"][key] = json!(0));
    for key in ["maxTotalKeypairs", "maxServerGroups", "maxTotalCores"] {
        cloud.succeeds("update cluster", &zero(key)).says("may mean no limit");
    }
    let quirk = zero("maxTotalInstances");
    cloud.fails("update cluster --yes", &quirk).says("0 left of 0").says("--skip-preflight");
    cloud.succeeds("update cluster --yes --skip-preflight", &quirk).says("0 left of 0");
    assert_eq!(world.api.list("compute", "/servers/detail").len(), 2);
}
