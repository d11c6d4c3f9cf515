//! A service that the cluster does not use may be down, missing or forbidden.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::{Behind, json_of, plain, refusing};
use crate::faults::proxy::{Reply, Request, Upstream};
use crate::support::{Cluster, World};

const ROLL: &str = "rolling-update cluster --yes --force --cloudonly --instance-group workers";

#[test]
fn a_cluster_lives_without_the_services_that_it_does_not_use() {
    // Any lasting failure will do, and unlike a 503 these are not tried five times.
    for status in [401, 403, 404, 501] {
        let world = World::sandbox("");
        let cloud = Behind::small(&world);
        let quirk = refusing(status, |it| matches!(&*it.service, "dns" | "load-balancer"));
        cloud.apply(&quirk).omits("access rules");
        cloud.succeeds(ROLL, &quirk);
        cloud.succeeds("doctor --cloudonly", &quirk);
        cloud.succeeds("delete ig workers --yes --cloudonly", &quirk);
        let deleted = cloud.delete(&quirk);
        assert_eq!(
            deleted.stderr.contains("Octavia could not be asked"),
            status != 403,
            "{deleted}"
        );
    }
}

#[test]
fn an_update_does_not_even_ask_designate() {
    let (world, asked) = (World::sandbox(""), AtomicUsize::new(0));
    Behind::small(&world).apply(&|request: &Request, cloud: &Upstream| {
        asked.fetch_add((request.service == "dns").into(), Ordering::Relaxed);
        cloud.send(request)
    });
    assert_eq!(asked.into_inner(), 0);
}

#[test]
fn a_service_that_holds_some_of_the_cluster_is_never_taken_for_empty() {
    let world = World::sandbox("");
    let cloud = Behind::balanced(&world);
    let zone = Cluster::zone(&world);
    cloud.cluster.edit(&format!(
        "cluster --set spec.topology.dns.type=Public --set spec.masterPublicName=api.{zone}"
    ));
    cloud.apply(&plain);
    // The records outlast the spec's wish for them.
    cloud.cluster.edit("cluster --set spec.topology.dns.type=None");
    let before = world.holdings();
    for (service, name) in [("dns", "Designate"), ("load-balancer", "Octavia")] {
        for verb in ["update", "delete"] {
            let quirk = refusing(403, |it| it.service == service);
            cloud.fails(&format!("{verb} cluster --yes"), &quirk).says(name);
        }
    }
    let in_cloud =
        |all: Vec<String>| Vec::from_iter(all.into_iter().filter(|it| !it.starts_with("object")));
    assert_eq!(in_cloud(world.holdings()), in_cloud(before));
}

#[test]
fn a_cluster_on_a_provider_network_needs_no_routers() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    cloud.cluster.edit("cluster --unset spec.cloudConfig.openstack.router");
    let quirk =
        refusing(404, |it| it.path.contains("/routers") || it.path.contains("/floatingips"));
    cloud.apply(&quirk);
    cloud.delete(&quirk);
}

#[test]
fn cinders_zones_may_be_hidden_whether_or_not_they_are_novas() {
    for (flags, zone) in [("", "muc5-a"), ("--volume-zones nova", "nova")] {
        let world = World::sandbox(flags);
        let cloud = Behind::small(&world);
        let quirk = refusing(403, |it| it.service == "volumev3" && it.path.contains("-zone"));
        cloud.succeeds("update cluster --yes", &quirk).says("could not check Cinder's zones");
        assert_eq!(world.api.list("volumev3", "/volumes/detail")[0]["availability_zone"], zone);
        cloud.apply(&quirk).omits("volume etcd");
    }
}

#[test]
fn a_server_that_nova_still_lists_as_deleted_is_gone() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    cloud.apply(&plain);
    let servers = world.api.list("compute", "/servers/detail");
    cloud.delete(&|request: &Request, upstream: &Upstream| {
        let mut reply = upstream.send(request);
        if request.is("GET", "/servers/detail") && json_of(&reply.body)["servers"] == json!([]) {
            let mut servers = servers.clone();
            servers.iter_mut().for_each(|it| it["status"] = json!("DELETED"));
            reply.body = json!({"servers": servers}).to_string().into();
        }
        reply
    });
}

#[test]
fn a_full_quota_is_waited_out_only_after_a_server_was_deleted() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    let refusals = AtomicUsize::new(usize::MAX);
    let quirk = |request: &Request, upstream: &Upstream| {
        let take_one =
            || refusals.try_update(Ordering::SeqCst, Ordering::SeqCst, |it| it.checked_sub(1));
        if request.is("POST", "/servers") && take_one().is_ok() {
            let fault = json!({"forbidden": {"message": "Quota exceeded for instances"}});
            return Reply::new(403, &fault.to_string());
        }
        upstream.send(request)
    };
    cloud.run("update cluster --yes", &quirk).says("Quota exceeded");
    assert!(usize::MAX - refusals.swap(0, Ordering::SeqCst) <= 2, "one try for each server");
    cloud.apply(&quirk);

    refusals.store(2, Ordering::SeqCst);
    cloud.succeeds(ROLL, &quirk);
    assert_eq!(refusals.into_inner(), 0);
}

#[test]
fn a_delete_outlasts_a_listing_that_lags_for_seconds() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    cloud.apply(&plain);
    let groups = json!({"server_groups": world.api.list("compute", "/os-server-groups")});
    let stale = AtomicUsize::new(0);
    cloud.delete(&|request: &Request, upstream: &Upstream| {
        let mut reply = upstream.send(request);
        // The look after each of the three sweeps, and one more.
        if request.path.ends_with("/os-server-groups?offset=0")
            && json_of(&reply.body)["server_groups"] == json!([])
            && stale.fetch_add(1, Ordering::SeqCst) < 4
        {
            reply.body = groups.to_string().into();
        }
        reply
    });
    assert_eq!(stale.into_inner(), 5);
}

#[test]
fn rgws_conflict_over_a_new_account_is_tried_once_more() {
    let world = World::sandbox("");
    let cloud = Behind::small(&world);
    for (conflicts, code) in [(1, 0), (2, 1)] {
        let seen = AtomicUsize::new(0);
        let outcome =
            cloud.run("get cluster", &|request: &Request, upstream: &Upstream| match request
                .is("GET", "/manifests.json")
                && seen.fetch_add(1, Ordering::SeqCst) < conflicts
            {
                true => Reply::new(409, r#"{"Code": "BucketAlreadyExists"}"#),
                false => upstream.send(request),
            });
        assert_eq!(outcome.code, code, "{outcome}");
    }
}
