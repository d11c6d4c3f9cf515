//! Listings that go on leaving something out, however often they are asked.

use serde_json::{Value, json};

use super::census::{Census, assert_same};
use super::life::{self, NAME, kopstack};
use super::listings;
use super::proxy::{Request, run_behind};
use super::stories::three_control_planes;
use crate::backups::{folder_of, leave_backup_in, write};
use crate::support::{Outcome, World};

const UPDATE: &str = "update cluster --yes";
const RESTORE: &str = "restore cluster --backup latest";

/// Runs the command while the chosen listings lack what `hides` says.
fn behind(
    world: &World,
    args: &str,
    chosen: impl Fn(&Request) -> bool + Sync,
    hides: impl Fn(&Value) -> bool + Sync,
) -> Outcome {
    run_behind(world, kopstack(world, args), |request, cloud| {
        let reply = cloud.send(&request);
        let edited = listings::edited(&request, &reply, |items| items.retain(|it| !hides(it)));
        Some(edited.filter(|_| chosen(&request)).unwrap_or(reply))
    })
}

/// All but the external network and its subnet, without which nothing is planned.
fn is_own(item: &Value) -> bool {
    item["router:external"] != true && item["cidr"] != "203.0.113.0/24"
}

fn built(documents: &[Value]) -> World {
    let world = life::stored("", documents);
    kopstack(&world, UPDATE).succeeds();
    world
}

fn forget_inventory(world: &World) {
    let path = format!("/kops/{NAME}/documents/applied.json");
    let mut applied = world.api.get("object-store", &path);
    applied["data"].as_object_mut().unwrap().remove("inventory").unwrap();
    world.api.call("PUT", "object-store", &path, applied.to_string().into()).ok();
}

const LINKED: [&str; 10] = [
    "/servers/detail",
    "/volumes/detail",
    "/networks",
    "/subnets",
    "/routers",
    "/security-groups",
    "/loadbalancers",
    "/listeners",
    "/pools",
    "/healthmonitors",
];
const UNLINKED: [&str; 4] =
    ["/floatingips", "/os-server-groups", "/recordsets", "/application_credentials"];

fn is_one_of(paths: &[&str], request: &Request) -> bool {
    paths.iter().any(|path| request.is("GET", path))
}

#[test]
fn what_no_listing_shows_is_found_by_id_and_neither_made_again_nor_left_behind() {
    let world = built(&three_control_planes("m1.medium"));
    let before = Census::take(&world, NAME);
    let chosen = |request: &Request| is_one_of(&LINKED, request) || is_one_of(&UNLINKED, request);
    behind(&world, UPDATE, chosen, is_own).prints("No changes");
    let is_ours = |port: &Value| port["description"].to_string().contains(NAME);
    behind(&world, UPDATE, |it| it.is("GET", "/ports"), is_ours).prints("No changes");
    assert_same(&Census::take(&world, NAME).lines(Some(&before)), &before.lines(Some(&before)), "");

    behind(&world, "delete cluster --yes", chosen, is_own).prints("Deleted cluster");
    assert_eq!(world.holdings().len(), 1, "only the zone is left: {:?}", world.holdings());
}

#[test]
fn without_an_inventory_the_resources_name_each_other_or_a_second_listing_does() {
    let world = built(&life::documents());
    forget_inventory(&world);
    for path in LINKED {
        behind(&world, "update cluster", |it| it.is("GET", path), is_own).prints("No changes");
    }
    let is_ours = |port: &Value| port["description"].to_string().contains(NAME);
    behind(&world, "update cluster", |it| it.is("GET", "/ports"), is_ours).prints("No changes");
    for path in UNLINKED {
        let once = std::sync::Mutex::new(Some(()));
        let is_first = |it: &Request| it.is("GET", path) && once.lock().unwrap().take().is_some();
        behind(&world, "update cluster", is_first, is_own).prints("No changes");
    }
}

#[test]
fn a_group_that_was_deleted_is_not_asked_for_again() {
    let mut documents = life::documents();
    let mut spare = documents[2].clone();
    spare["metadata"]["name"] = json!("spare");
    documents.push(spare);
    let world = built(&documents);
    kopstack(&world, "delete ig spare --yes --cloudonly").succeeds();
    let preview = kopstack(&world, "update cluster").metered().succeeds();
    let missed =
        preview.requests().iter().filter(|it| it.status == 404 && it.service != "object-store");
    assert_eq!(missed.count(), 0, "{preview}");
}

#[test]
fn former_credentials_are_retired_though_keystone_lists_none() {
    let world = built(&life::documents());
    let chosen = |it: &Request| it.is("GET", "/application_credentials");
    let rotated = behind(&world, "rotate credentials --yes --cloudonly", chosen, |_| true);
    assert_eq!(rotated.code, 0, "{rotated}");
    let held = world.holdings();
    assert_eq!(held.iter().filter(|it| it.starts_with("application-credential")).count(), 2);
}

#[test]
fn backups_that_are_not_listed_keep_their_keys_and_the_latest_stays_the_latest() {
    let world = built(&life::documents());
    let (folder, newer) = (folder_of(&world, NAME), "20260103-000000");
    for id in ["20260102-030405", newer] {
        leave_backup_in(&world, &folder, id, &[]);
    }
    let in_store = |it: &Request| it.service == "object-store";
    write(&world, &format!("{folder}/latest.json"), json!(newer));
    behind(&world, RESTORE, in_store, |it| it.to_string().contains(newer)).says(newer);

    // An earlier nodeup leaves no such note.
    world.api.delete("object-store", &format!("{folder}/latest.json"));
    behind(&world, "delete cluster --yes", in_store, |_| true).says("the keys are kept in case");
    life::store(&world, &life::documents());
    kopstack(&world, RESTORE).succeeds().says(newer);
}

#[test]
fn a_port_that_was_listed_before_its_server_took_it_counts_as_attached() {
    let world = life::stored("", &life::documents());
    kopstack(&world, UPDATE).succeeds();
    let outcome = run_behind(&world, kopstack(&world, UPDATE), |request, cloud| {
        let mut reply = cloud.send(&request);
        if request.is("GET", "/ports") {
            let mut listing: Value = serde_json::from_slice(&reply.body).unwrap();
            let ports = listing["ports"].as_array_mut().unwrap().iter_mut();
            ports
                .filter(|port| port["description"].to_string().contains(" workers-1"))
                .for_each(|port| port["device_id"] = json!(""));
            reply.body = listing.to_string().into();
        }
        Some(reply)
    });
    assert_eq!(outcome.code, 0, "{outcome}");
    outcome.prints("(none) -> workers-1");
}
