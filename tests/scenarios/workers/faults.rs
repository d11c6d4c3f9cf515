//! The leader is killed, or loses a reply, or is told less than the truth.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use super::api_server::NODES;
use super::harness::{GROUP, Harness, is_nodeups};
use crate::faults::proxy::{Reply, Request};
use crate::faults::{check_each, setting};
use crate::support::{text, wait_until};

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    KillBefore,
    KillAfter,
    LostReply,
}

/// Does `work` with a fault at its request number `at`. Returns whether it got that far.
fn strike(harness: &Harness, fault: Fault, at: usize, work: impl FnOnce()) -> bool {
    // A read changes nothing, so a kill at one leaves what a kill at a write leaves.
    let is_thorough = setting("FAULT_READS", 0) > 0;
    let counts = move |it: &Request| is_nodeups(it) && (is_thorough || it.changes_the_cloud());
    let (seen, struck) = (AtomicUsize::new(0), Arc::new(AtomicBool::new(false)));
    let (nodeup, hit) = (harness.nodeup.clone(), struck.clone());
    harness.intercept(move |request, cloud| {
        if !counts(request) || seen.fetch_add(1, SeqCst) != at {
            return Some(cloud.send(request));
        }
        if fault != Fault::KillBefore {
            cloud.send(request);
        }
        if fault != Fault::LostReply {
            nodeup.kill();
        }
        hit.store(true, SeqCst);
        None
    });
    work();
    let is_at_rest = || harness.slots().values().all(|slot| slot.state.is_empty());
    wait_until("it is struck or done", || struck.load(SeqCst) || is_at_rest());
    harness.stop_intercepting();
    // The last write ends the work, so its fault may still be under way.
    if fault != Fault::LostReply {
        harness.start();
    }
    struck.load(SeqCst)
}

#[test]
fn killed_or_unanswered_at_any_request_it_doubles_nothing_and_leaves_nothing() {
    check_each(vec![Fault::KillBefore, Fault::KillAfter, Fault::LostReply], |fault| {
        let harness = Harness::autoscaled_with("--build-time 20ms", 0, 1, |cluster| {
            cluster.edit("cluster --set spec.cloudConfig.openstack.tags=red");
        });
        let client = &harness.client;
        // As the autoscaler does, each call is repeated until the size is what it should be.
        let size_is = |size| client.target_size(GROUP).unwrap() == size;
        for at in 0.. {
            let in_grow = strike(&harness, fault, at, || drop(client.increase(GROUP, 1)));
            wait_until("it has grown", || size_is(1) || client.increase(GROUP, 1).is_ok());
            let [slot] = &harness.settled()[..] else { panic!("{:?}", harness.slots()) };
            harness.previews_no_change();

            let (id, node) =
                (harness.provider_id(slot), harness.api.join(&harness.cluster().server(slot)));
            let in_shrink =
                strike(&harness, fault, at, || drop(client.delete_nodes(GROUP, &[&id])));
            wait_until("it has shrunk", || client.delete_nodes(GROUP, &[&id]).is_ok());
            assert_eq!((harness.settled(), harness.api.get(&node)), (vec![], None), "at {at}");
            if !in_grow && !in_shrink {
                assert!(at >= 6, "only {at} requests");
                break;
            }
        }
        assert_eq!(harness.api.list(NODES).len(), 1);
    });
}

#[test]
fn what_a_listing_lacks_is_asked_for_by_id() {
    let harness = Harness::autoscaled("", 0, 2);
    let client = &harness.client;
    client.increase(GROUP, 2).unwrap();
    harness.settled();
    let before = client.instances(GROUP).unwrap();
    harness.intercept(|request, cloud| {
        let mut reply = cloud.send(request);
        let listings =
            [("/ports", "ports"), ("/detail", "servers"), ("/floatingips", "floatingips")];
        let listing = listings.into_iter().find(|(path, _)| request.is("GET", path));
        if let Some((_, key)) = listing.filter(|_| is_nodeups(request)) {
            let mut body: Value = serde_json::from_slice(&reply.body).unwrap();
            body[key].as_array_mut().unwrap().retain(|it| !it.to_string().contains("workers-1000"));
            reply.body = body.to_string().into();
        }
        Some(reply)
    });
    assert!(client.increase(GROUP, 1).unwrap_err().message.contains("it has 2 workers"));
    assert_eq!(client.instances(GROUP).unwrap(), before);
    client.delete_nodes(GROUP, &[&before[0].id]).unwrap();
    assert_eq!(harness.settled(), ["workers-10002"]);
}

#[test]
fn a_create_without_an_answer_is_not_repeated_and_what_lands_too_late_is_removed() {
    let harness = Harness::autoscaled("", 0, 2);
    let cloud = &harness.world.api;
    harness.intercept(|request, cloud| match request.is("POST", "/servers") {
        true => Some(Reply::fault(504)),
        false => Some(cloud.send(request)),
    });
    harness.client.increase(GROUP, 1).unwrap();
    harness.event("workers-10001", "is still building");
    let mut requests = Vec::new();
    wait_until("it has looked for the server", || {
        requests.extend(harness.requests());
        let later = requests.iter().skip_while(|it| !it.is("POST", "/servers"));
        later.filter(|it| it.is("GET", "/servers/detail")).count() >= 3
    });
    let body = |path: &str| -> Value {
        let [only] = Vec::from_iter(requests.iter().filter(|it| it.is("POST", path)))[..] else {
            panic!("{path} was not asked for exactly once")
        };
        serde_json::from_slice(&only.body).unwrap()
    };

    // The next leader knows nothing of these two, and they land after its own.
    harness.nodeup.kill();
    let mut late = body("/servers");
    late["server"]["networks"] = json!("none");
    late["server"]["metadata"]["kopstack.name"] = json!("workers-10001-late00");
    let group = json!({"server_group": {"name": "full", "policies": ["affinity"]}});
    late["os:scheduler_hints"]["group"] =
        cloud.post("compute", "/os-server-groups", group)["id"].clone();
    harness.stop_intercepting();
    harness.start();
    harness.settled();
    let kept = harness.provider_id("workers-10001");
    // No host fits it, so it fails as one does whose port is taken.
    let mut blocker = late.clone();
    (blocker["server"]["metadata"], blocker["server"]["availability_zone"]) =
        (json!({}), json!("muc5-b"));
    for (body, status) in [(blocker, "ACTIVE"), (late, "ERROR")] {
        let path = format!("/servers/{}", text(&cloud.post("compute", "/servers", body)["id"]));
        cloud.wait_for("compute", &path, status);
    }
    cloud.post("network", "/ports", body("/ports"));
    harness.start();
    wait_until("the late server is gone", || {
        harness.names_in("compute", "/servers/detail").len() == 1
    });
    assert_eq!(harness.settled(), ["workers-10001"]);
    assert_eq!(harness.provider_id("workers-10001"), kept);
    harness.event("workers-10001", "a port too many");
}
