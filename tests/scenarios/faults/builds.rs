//! Clouds that build badly, act late, or delete only in name.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::census::{Census, assert_same};
use super::life::{self, NAME, kopstack};
use super::proxy::{Reply, Request, Upstream, run_behind};
use crate::support::{World, text};

const UPDATE: &str = "update cluster --yes";

pub fn with_workers(count: usize) -> World {
    let mut documents = life::documents();
    documents[2]["spec"]["minSize"] = json!(count);
    documents[2]["spec"]["maxSize"] = json!(count);
    life::stored("", &documents)
}

fn parsed(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap()
}

fn changed(mut reply: Reply, change: impl FnOnce(&mut Value)) -> Reply {
    let mut body = parsed(&reply.body);
    change(&mut body);
    reply.body = body.to_string().into();
    reply
}

/// Changes each server that the reply shows, in a listing or by id.
fn with_servers(request: &Request, reply: Reply, change: impl FnMut(&mut Value)) -> Reply {
    if request.method != "GET" || !request.path.contains("/servers/") || reply.status != 200 {
        return reply;
    }
    changed(reply, |body| match body.get_mut("servers").and_then(Value::as_array_mut) {
        Some(servers) => servers.iter_mut().for_each(change),
        None => body.get_mut("server").into_iter().for_each(change),
    })
}

#[test]
fn a_server_that_never_builds_is_tried_three_times_and_left_with_novas_fault() {
    // A zone has four hosts, and the default policy wants one for each server.
    let world = with_workers(5);
    let posts = AtomicUsize::new(0);
    let failed = run_behind(&world, kopstack(&world, UPDATE), |request, cloud| {
        posts.fetch_add(request.is("POST", "/servers").into(), Ordering::SeqCst);
        Some(cloud.send(&request))
    });
    failed.says("(try 3 of 3): Nova said: No valid host").says("1 failed");
    assert_eq!((failed.code, posts.into_inner()), (1, 1 + 4 + 3));
    let servers = world.api.list("compute", "/servers/detail");
    assert_eq!(
        (servers.len(), servers.iter().filter(|it| it["status"] == "ERROR").count()),
        (6, 1)
    );
}

#[test]
fn servers_that_raced_each_other_to_a_host_are_replaced_one_at_a_time() {
    let world = with_workers(3);
    // The ids of the three first tries, and of the replacements that the command has yet to see built.
    let state = Mutex::new((BTreeSet::<(String, String)>::new(), BTreeSet::<String>::new(), 0));
    let outcome = run_behind(&world, kopstack(&world, UPDATE), |request, cloud| {
        let (losers, building, most_at_once) = &mut *state.lock().unwrap();
        let reply = cloud.send(&request);
        if request.is("POST", "/servers") {
            let asked = &parsed(&request.body)["server"]["metadata"];
            let slot = text(&asked["kopstack"]).rsplit(' ').next().unwrap().to_owned();
            let id = text(&parsed(&reply.body)["server"]["id"]).to_owned();
            if losers.iter().any(|(lost, _)| *lost == slot) {
                building.insert(id);
                *most_at_once = building.len().max(*most_at_once);
            } else if slot.starts_with("workers") {
                losers.insert((slot, id));
            }
        }
        Some(with_servers(&request, reply, |server| {
            if server["status"] == "ACTIVE" {
                building.remove(text(&server["id"]));
            }
            if server["status"] != "DELETED" && losers.iter().any(|(_, id)| server["id"] == *id) {
                server["status"] = json!("ERROR");
                server["fault"] = json!({"message": "Exceeded maximum number of retries."});
            }
        }))
    });
    outcome.says("replacing server workers-2 (try 2 of 3): Nova said: Exceeded").omits("try 3");
    assert_eq!((outcome.code, state.into_inner().unwrap().2), (0, 1), "{outcome}");
    assert_eq!(world.api.list("compute", "/servers/detail").len(), 4);
    assert_eq!(
        kopstack(&world, "update cluster").succeeds().stdout,
        "No changes need to be applied\n"
    );
}

/// The plan said only "wait", so deleting the server is left to one that says so.
#[test]
fn a_build_that_an_earlier_run_began_fails_with_novas_fault_and_the_next_run_replaces_it() {
    let world = with_workers(1);
    kopstack(&world, UPDATE).succeeds();
    let worker = || world.api.find("compute", "/servers", "workers-1")["id"].clone();
    let (id, looks) = (worker(), AtomicUsize::new(0));
    let update = || {
        run_behind(&world, kopstack(&world, UPDATE), |request, cloud| {
            Some(with_servers(&request, cloud.send(&request), |server| {
                if server["id"] == id && server["status"] != "DELETED" {
                    let is_first = looks.fetch_add(1, Ordering::SeqCst) == 0;
                    server["status"] = json!(if is_first { "BUILD" } else { "ERROR" });
                    server["fault"] = json!({"message": "No valid host was found."});
                }
            }))
        })
    };
    assert_eq!(update().says("Nova said: No valid host").code, 1);
    assert_eq!(worker(), id);
    update().prints("have been applied");
    assert_ne!(worker(), id);
    assert_eq!(world.api.list("compute", "/servers/detail").len(), 2);
}

/// A gateway gives up on each first create, and the service carries it out just before the second.
#[test]
fn a_create_that_takes_effect_after_it_was_given_up_leaves_no_twin() {
    let [calm, world] = [(); 2].map(|()| with_workers(1));
    kopstack(&calm, UPDATE).succeeds();

    let kinds =
        ["/routers", "/os-keypairs", "/volumes", "/floatingips", "/loadbalancers", "/servers"];
    let late = Mutex::new(kinds.map(|_| (false, None::<Request>)));
    let outcome = run_behind(&world, kopstack(&world, UPDATE), |request, cloud| {
        let is_control_plane =
            String::from_utf8_lossy(&request.body).contains("\"name\":\"control-1-");
        if let Some(kind) =
            kinds.iter().position(|kind| request.is("POST", kind)).filter(|_| !is_control_plane)
        {
            let (is_struck, held) = &mut late.lock().unwrap()[kind];
            if !std::mem::replace(is_struck, true) {
                *held = Some(request);
                return Some(Reply::fault(504));
            }
            held.take().map(|first| cloud.send(&first));
        }
        Some(cloud.send(&request))
    });
    outcome.says("deleting a second router main").prints("have been applied");
    let [found, expected] = [&world, &calm].map(|world| Census::take(world, NAME).lines(None));
    assert_same(&found, &expected, &outcome.to_string());
}

/// Nova with `reclaim_instance_interval`: a deleted server leaves the listings, but keeps its
/// ports and volumes until it is deleted by force.
#[derive(Default)]
struct SoftDeletes(Mutex<BTreeSet<String>>);

impl SoftDeletes {
    fn answer(&self, mut request: Request, cloud: &Upstream) -> Reply {
        let mut hidden = self.0.lock().unwrap();
        let below = request.path.split('?').next().unwrap().strip_prefix("/v2.1/servers/");
        let below = below.unwrap_or_default().to_owned();
        match (&*request.method, &below.split('/').collect::<Vec<_>>()[..]) {
            ("DELETE", [id]) if !id.is_empty() => {
                hidden.insert((*id).into());
                Reply::new(204, "")
            }
            ("POST", [id, "action"]) if parsed(&request.body).get("forceDelete").is_some() => {
                (request.method, request.path) = ("DELETE".into(), format!("/v2.1/servers/{id}"));
                cloud.send(&request)
            }
            ("GET", ["detail"]) => changed(cloud.send(&request), |listing| {
                listing["servers"]
                    .as_array_mut()
                    .unwrap()
                    .retain(|it| !hidden.contains(text(&it["id"])));
            }),
            ("GET", [id]) if hidden.contains(*id) => changed(cloud.send(&request), |shown| {
                shown["server"]["status"] = json!("SOFT_DELETED")
            }),
            _ => cloud.send(&request),
        }
    }
}

#[test]
fn soft_deleted_servers_are_made_to_let_go_of_their_ports_and_volumes() {
    let world = with_workers(1);
    kopstack(&world, UPDATE).succeeds();
    let nova = SoftDeletes::default();
    let run =
        |args| run_behind(&world, kopstack(&world, args), |it, cloud| Some(nova.answer(it, cloud)));

    // By hand, or by a run that was killed before it could use force.
    let server = world.api.find("compute", "/servers", "control-1");
    nova.0.lock().unwrap().insert(text(&server["id"]).into());
    run(UPDATE).prints("SOFT_DELETED").prints("have been applied");
    assert_ne!(world.api.find("compute", "/servers", "control-1")["id"], server["id"]);

    run("delete cluster --yes").prints("Deleted cluster");
    assert_eq!(world.holdings().len(), 1, "only the zone is left");
}
