//! Rival runs on a store that is less than truthful, a lock that expires, and Ctrl-C.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::census::{Census, assert_same};
use super::life::{self, NAME, kopstack};
use super::proxy::{Reply, Request, Upstream, run_behind};
use crate::support::{Outcome, World, wait_until};

const UPDATE: &str = "update cluster --yes";

fn is_locked(world: &World) -> bool {
    let lock = format!("/kops/{NAME}/lock.json");
    world.api.call("HEAD", "object-store", &lock, Value::Null).status == 200
}

/// Two updates, each told which of the two it is.
fn rivals(
    world: &World,
    decide: impl Fn(usize, Request, &Upstream) -> Option<Reply> + Sync,
) -> [Outcome; 2] {
    let run = |rival| {
        let run =
            kopstack(world, UPDATE).arg("--lock-timeout=5m").arg("--create-kube-config=false");
        run_behind(world, run, |request, cloud| decide(rival, request, cloud))
    };
    std::thread::scope(|scope| {
        [0, 1].map(|rival| scope.spawn(move || run(rival))).map(|thread| thread.join().unwrap())
    })
}

/// A point that neither rival passes before both have come to it.
#[derive(Default)]
struct Meeting([AtomicBool; 2]);

impl Meeting {
    fn attend(&self, rival: usize) {
        self.0[rival].store(true, Ordering::SeqCst);
        wait_until("the rival is there too", || self.0[1 - rival].load(Ordering::SeqCst));
    }
}

/// A store that ignores `If-None-Match`, lists nothing, and has an object only if all replicas are asked.
fn weak_store(mut request: Request, cloud: &Upstream) -> Reply {
    request.headers.retain(|header| !header.starts_with("if-none-match"));
    let is_read = request.service == "object-store" && matches!(&*request.method, "GET" | "HEAD");
    if is_read && request.path.contains("prefix=") {
        Reply::new(200, "[]")
    } else if is_read
        && request.path.contains(NAME)
        && !request.headers.contains(&"x-newest: true".into())
    {
        Reply::fault(404)
    } else {
        cloud.send(&request)
    }
}

#[test]
fn two_updates_at_once_make_one_cluster_on_a_weak_store() {
    let [alone, world] = [(); 2].map(|()| life::stored("", &life::documents()));
    kopstack(&alone, UPDATE).succeeds();

    // The closest race: both find no lock, and both write one.
    let (before, after) = (Meeting::default(), Meeting::default());
    let outcomes = rivals(&world, |rival, request, cloud| {
        if !request.is("PUT", "/lock.json") {
            return Some(weak_store(request, cloud));
        }
        before.attend(rival);
        let reply = weak_store(request, cloud);
        after.attend(rival);
        Some(reply)
    });
    let story = format!("{}{}", outcomes[0], outcomes[1]);
    assert!(outcomes.iter().all(|outcome| outcome.code == 0), "{story}");
    let loser = outcomes.iter().find(|it| it.stdout.contains("No changes need to be applied"));
    loser.expect(&story).says("Waiting for the lock");
    let [found, expected] = [&world, &alone].map(|world| Census::take(world, NAME).lines(None));
    assert_same(&found, &expected, &story);

    let delete = kopstack(&world, "delete cluster --yes");
    let deleted = run_behind(&world, delete, |request, cloud| Some(weak_store(request, cloud)));
    deleted.prints("Deleted").says("the keys are kept in case there are backups");
    kopstack(&world, "delete cluster --delete-backups --yes").succeeds();
    assert_eq!(world.holdings().len(), 1, "only the zone is left");
}

#[test]
fn a_run_misled_by_a_stale_lock_stops_before_it_changes_the_cloud() {
    let world = life::stored("", &life::documents());
    let (own, changes) = (Mutex::new(None), AtomicUsize::new(0));
    let outcome = run_behind(&world, kopstack(&world, UPDATE), |mut request, cloud| {
        changes.fetch_add(request.changes_the_cloud().into(), Ordering::SeqCst);
        if request.is("PUT", "/lock.json") {
            // A rival's write lands after this one, and the read-back does not show it yet.
            let mut lock: Value = serde_json::from_slice(&request.body).unwrap();
            *own.lock().unwrap() = Some(lock.to_string());
            lock["data"]["id"] = json!("0123456789ab");
            lock["data"]["who"] = json!("rival@elsewhere");
            request.body = lock.to_string().into();
        }
        let stale = own.lock().unwrap().take_if(|_| request.is("GET", "/lock.json"));
        Some(stale.map_or_else(|| cloud.send(&request), |lock| Reply::new(200, &lock)))
    });
    outcome.says("lost the lock").says("held by rival@elsewhere");
    assert_eq!((outcome.code, changes.into_inner(), is_locked(&world)), (1, 0, true));
}

#[test]
fn what_two_holders_of_the_lock_duplicate_is_named_and_can_be_deleted() {
    let world = life::stored("", &life::documents());
    let planned = Meeting::default();
    rivals(&world, |rival, mut request, cloud| {
        request.path = request.path.replace("/lock.json", &format!("/blobs/lock-{rival}"));
        if request.changes_the_cloud() {
            planned.attend(rival);
        }
        // Left to go on, each would delete some of the other's twins, as chance has it.
        if request.is("POST", "/networks") {
            cloud.signal("INT");
        }
        Some(cloud.send(&request))
    });
    let networks = || world.holdings().iter().filter(|it| it.starts_with("network ")).count();
    assert_eq!(networks(), 2);
    let preview = kopstack(&world, "update cluster").run();
    assert!(format!("{preview}").contains("a duplicate"), "{preview}");
    kopstack(&world, "delete cluster --yes").succeeds();
    assert_eq!(world.holdings().len(), 1, "only the zone is left");
}

/// Takes the lease's 50 seconds. To the store, a run that is frozen is the same as one that was killed.
#[test]
fn a_dead_runs_lock_clears_within_a_minute_and_its_holder_writes_no_more() {
    let mut documents = life::documents();
    let world = life::stored("", &documents);
    kopstack(&world, UPDATE).succeeds();
    documents[2]["spec"]["minSize"] = json!(2);
    life::store(&world, &documents);

    let (successor, late_servers) = (Mutex::new(None), AtomicUsize::new(0));
    let frozen = run_behind(&world, kopstack(&world, UPDATE), |request, cloud| {
        late_servers.fetch_add(request.is("POST", "/servers").into(), Ordering::SeqCst);
        let reply = cloud.send(&request);
        // In the middle of a task, whose next write would be the server.
        if request.method == "PUT" && request.path.contains("/passing-") {
            cloud.signal("STOP");
            *successor.lock().unwrap() =
                Some(kopstack(&world, UPDATE).arg("--lock-timeout=59s").run());
            cloud.signal("CONT");
        }
        Some(reply)
    });
    let successor = successor.into_inner().unwrap().unwrap();
    successor.says("Waiting for the lock").says("created server workers-2");
    frozen.says("lost the lock").says("Stopped: ").says("server workers-2");
    assert_eq!((successor.code, frozen.code, late_servers.into_inner()), (0, 1, 0));
    assert_eq!(world.api.list("compute", "/servers/detail").len(), 3);
}

#[test]
fn ctrl_c_starts_nothing_more_says_what_is_done_and_frees_the_lock() {
    let world = life::stored("", &life::documents());
    let interrupt_at = |method: &str, path: &str| {
        let outcome = run_behind(&world, kopstack(&world, UPDATE), |request, cloud| {
            if request.is(method, path) {
                cloud.signal("INT");
            }
            Some(cloud.send(&request))
        });
        outcome.says("interrupted").says("run the same command again");
        assert_eq!((outcome.code, is_locked(&world)), (1, false), "{outcome}");
        outcome
    };
    interrupt_at("PUT", "/lock.json").omits("Stopped");

    let stopped = interrupt_at("POST", "/subnets");
    let done = stopped.stderr.matches("] created ").count();
    stopped.says("created network").says(&format!("Stopped: {done} of ")).says("under way (");
    assert_eq!(world.api.list("compute", "/servers/detail"), [Value::Null; 0]);
}
