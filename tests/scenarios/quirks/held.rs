//! Deleted is not yet free, and what may not be deleted holds back only what needs it.

use std::sync::Mutex;

use serde_json::json;

use super::{Behind, Quirk, plain, refusing, showing};
use crate::faults::proxy::{Reply, Request, Upstream};
use crate::support::{World, text};

/// Refuses the first three requests of this sort.
fn slow(method: &'static str, path: &'static str, status: u16, words: &'static str) -> impl Quirk {
    let left = Mutex::new(3);
    move |request: &Request, cloud: &Upstream| {
        let mut left = left.lock().unwrap();
        if request.method == method && request.path.contains(path) && *left > 0 {
            *left -= 1;
            return Reply::new(status, &json!({"fault": {"message": words}}).to_string());
        }
        drop(left);
        cloud.send(request)
    }
}

#[test]
fn a_port_or_a_volume_that_is_slow_to_come_free_is_waited_for() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    cloud.apply(&plain);
    for (status, words) in [
        (409, "Port 1 is still in use."),
        (400, "Invalid volume: volume '1' status must be 'available'. Currently in 'detaching'"),
    ] {
        let before = cloud.cluster.server("control-1");
        let roll = "rolling-update cluster --yes --force --cloudonly --instance-group control \
                    --control-plane-interval 0s";
        cloud.succeeds(roll, &slow("POST", "/servers", status, words));
        assert_ne!(cloud.cluster.server("control-1")["id"], before["id"]);
    }
    cloud.delete(&slow("DELETE", "/networks/", 409, "There are one or more ports still in use"));
}

#[test]
fn any_other_refusal_of_a_server_is_final() {
    let world = World::sandbox("");
    let words = "Invalid volume: Instance and volume are not in the same availability_zone";
    Behind::small(&world)
        .fails("update cluster --yes", &slow("POST", "/servers", 400, words))
        .says(words);
}

#[test]
fn a_port_is_taken_from_a_server_that_is_gone_and_from_no_other() {
    let world = World::new();
    let cluster = crate::support::Cluster::small(&world, super::NAME);
    cluster.apply();
    let (worker, plane) = (cluster.server("workers-1"), cluster.server("control-1"));
    let server = format!("/servers/{}", text(&worker["id"]));
    world.api.delete("compute", &server);
    world.api.wait_gone("compute", &server);
    let port = format!("/ports/{}", text(&cluster.marked("network", "/ports", "workers-1")["id"]));
    let bind = |id| {
        let binding = json!({"port": {"device_id": id, "device_owner": "compute:muc5-a"}});
        world.api.put("network", &port, binding);
    };
    bind(&plane["id"]);
    cluster.kopstack("update cluster --yes").fails().says("in use");
    assert_eq!(world.api.get("network", &port)["device_id"], plane["id"]);
    bind(&worker["id"]);
    cluster.apply().says("which is gone");
    assert_eq!(world.api.get("network", &port)["device_id"], cluster.server("workers-1")["id"]);
}

#[test]
fn a_volume_is_detached_from_a_server_that_is_gone() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    cloud.apply(&plain);
    let gone = cloud.cluster.server("control-1")["id"].clone();
    world.api.delete("compute", &format!("/servers/{}", text(&gone)));
    world.api.wait_gone("compute", &format!("/servers/{}", text(&gone)));
    let is_attached = Mutex::new(true);
    let in_use = showing("volume", |it| it["status"] = json!("in-use"));
    let quirk = |request: &Request, upstream: &Upstream| {
        if !*is_attached.lock().unwrap() {
            upstream.send(request)
        } else if request.is("GET", "/attachments") {
            Reply::new(200, &json!({"attachments": [{"id": "a1", "instance": gone}]}).to_string())
        } else if request.is("DELETE", "/attachments/a1") {
            *is_attached.lock().unwrap() = false;
            Reply::new(200, "{}")
        } else if request.is("POST", "/servers") {
            Reply::fault(400)
        } else {
            in_use(request, upstream)
        }
    };
    cloud.apply(&quirk).says("detaching volume");
}

#[test]
fn a_floating_ip_that_may_not_be_released_holds_nothing_back() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    cloud.cluster.edit("ig workers --set spec.minSize=2");
    cloud.apply(&plain);
    let quirk = refusing(403, |it| it.method == "DELETE" && it.path.contains("/floatingips/"));
    let address = cloud.cluster.floating_ip("workers-2");
    cloud.cluster.edit("ig workers --set spec.minSize=1");
    cloud.succeeds("update cluster --yes --cloudonly", &quirk).says(&format!("{address} stays"));
    cloud.succeeds("update cluster", &quirk).prints("No changes");
    cloud.succeeds("delete cluster --yes", &quirk).says("release floating IPs");
    let left = world.holdings();
    assert!(left.len() == 3 && left.iter().all(|it| it.starts_with("floating-ip")), "{left:?}");
}
