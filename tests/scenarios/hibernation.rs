//! `hibernate cluster` and `wake cluster`, against a stand-in for Kubernetes.

use std::sync::Mutex;

use serde_json::{Value, json};

use crate::backups::{self, NAME};
use crate::faults::proxy::{Reply, Request, run_behind};
use crate::support::{Cluster, Kubernetes, Outcome, Run, World, text};

const SLOTS: [&str; 3] = ["control-1", "workers-1", "workers-2"];

fn running(world: &World) -> (Cluster<'_>, Kubernetes) {
    let cluster = Cluster::small(world, NAME);
    cluster.edit("ig workers --set spec.minSize=2");
    cluster.kopstack("update cluster --yes").succeeds();
    let kubernetes = Kubernetes::start(world, &cluster);
    (cluster, kubernetes)
}

/// Answers the request for a backup, and lets the cloud forbid what is `refused`. Returns the
/// requests that were not reads.
fn run(
    world: &World,
    run: Run,
    refused: impl Fn(&Request) -> bool + Sync,
) -> (Outcome, Vec<Request>) {
    let writes = Mutex::new(Vec::new());
    let outcome = run_behind(world, run, |request, cloud| {
        if refused(&request) {
            return Some(Reply::fault(403));
        }
        let reply = cloud.send(&request);
        backups::answer(world, NAME, &request);
        writes.lock().unwrap().extend((request.method != "GET").then_some(request));
        Some(reply)
    });
    (outcome, writes.into_inner().unwrap())
}

fn freezes_workers(writes: &[Request]) -> bool {
    let lock = writes.iter().find(|it| it.is("PUT", "/lock.json")).unwrap();
    serde_json::from_slice::<Value>(&lock.body).unwrap()["data"]["freezesWorkers"] == true
}

fn deletes(server: &Value) -> impl Fn(&Request) -> bool + Sync + use<> {
    let path = format!("/servers/{}", text(&server["id"]));
    move |request| request.is("DELETE", &path)
}

fn all_but_servers(world: &World) -> Vec<String> {
    let stays = |line: &String| !line.starts_with("server ") && !line.starts_with("object ");
    world.holdings().into_iter().filter(stays).collect()
}

/// A port like that of `workers-1`, as the cluster makes them.
fn add_slot(world: &World, first: &Value, slot_and_state: &str) -> Value {
    let port = json!({
        "network_id": first["network_id"], "security_groups": first["security_groups"],
        "description": text(&first["description"]).replace("workers-1", slot_and_state),
    });
    world.api.post("network", "/ports", json!({"port": port}))
}

fn server_count(world: &World) -> usize {
    world.api.list("compute", "/servers/detail").len()
}

/// Each server has one Node, and no other Node or attachment is left. Returns the cordoned slots.
fn cordoned(cluster: &Cluster, kubernetes: &Kubernetes) -> Vec<&'static str> {
    let names = SLOTS.map(|slot| text(&cluster.server(slot)["name"]).to_owned());
    let state = kubernetes.state();
    assert_eq!(Vec::from_iter(state.nodes.keys().cloned()), names);
    assert!(state.attachments.iter().all(|node| names.contains(node)));
    let slots = SLOTS.into_iter().zip(&names);
    slots.filter(|it| state.nodes[it.1]["spec"]["unschedulable"] == true).map(|it| it.0).collect()
}

#[test]
fn a_cluster_gives_back_only_its_servers_and_wakes_in_the_same_slots() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world);
    let (kept, old) = (all_but_servers(&world), SLOTS.map(|slot| cluster.server(slot)));
    kubernetes.state().protected.insert("workers-1");

    let (outcome, writes) =
        run(&world, kubernetes.drain(&cluster, "hibernate cluster --yes"), |_| false);
    outcome.says("Created backup").prints("is hibernating").omits("is freed when");
    let at = |is: &dyn Fn(&Request) -> bool| writes.iter().position(is).unwrap();
    let [plane, first, second] = old.each_ref().map(|server| at(&deletes(server)));
    assert!(
        at(&|it| it.is("PUT", "/request.json")) < first.min(second) && first.max(second) < plane
    );
    assert!(freezes_workers(&writes));
    let mut diary = kubernetes.diary();
    assert!(diary[..3].iter().all(|entry| entry.starts_with("cordon")), "{diary:?}");
    diary.sort();
    assert_eq!(diary[3..], SLOTS.map(|slot| format!("end {slot}")));
    assert_eq!((server_count(&world), &all_but_servers(&world)), (0, &kept));

    let again = cluster.kopstack("hibernate cluster").succeeds();
    again.prints("is hibernating").omits("--yes to hibernate");
    cluster.kopstack("get clusters").succeeds().prints("STATE").prints("Hibernating");
    for verb in [
        "rolling-update cluster --yes",
        "reconcile cluster --yes",
        "delete instance workers-1 --yes",
        "rotate credentials --yes",
        "create backup",
        "validate cluster",
        "get instances",
        "doctor",
    ] {
        cluster.kopstack(verb).fails().says("is hibernating").says("kopstack wake cluster");
    }

    let (outcome, writes) = run(&world, kubernetes.wake(&cluster, "--yes"), |_| false);
    outcome.says("The cluster validates").prints("is awake").omits("outside kopstack");
    assert!(freezes_workers(&writes));
    assert_eq!((cordoned(&cluster, &kubernetes), all_but_servers(&world)), (vec![], kept));
    for (slot, old) in SLOTS.into_iter().zip(old) {
        let new = cluster.server(slot);
        for field in ["addresses", "os-extended-volumes:volumes_attached"] {
            assert_eq!(new[field], old[field], "{slot}");
        }
    }
    let member = &backups::bundle(&world, &cluster, "control-1")["control_plane"]["etcd"][0];
    assert_eq!(member["may_found"], false);
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");
    cluster.kopstack("get clusters").succeeds().omits("STATE");
}

#[test]
fn an_update_wakes_nothing_and_a_wake_applies_no_edit() {
    let world = World::sandbox("");
    let (cluster, _) = running(&world);
    cluster.edit("cluster --set spec.sshAccess=192.0.2.1/32");
    let forced = cluster.kopstack("hibernate cluster --yes --cloudonly").succeeds();
    forced.says("takes no backup").prints("as by a power failure");
    assert!(cluster.ingress("nodes").iter().all(|rule| !rule.contains("192.0.2.1/32")));
    cluster.apply().says("is hibernating, so an update makes and changes no server");
    assert!(cluster.ingress("nodes").contains(&"tcp 22 192.0.2.1/32".into()));

    cluster.edit("ig workers --set spec.machineType=m1.medium --set spec.volumes[0].size=1");
    cluster.preview().prints("m1.small -> m1.medium").prints("Must specify --yes");
    cluster.apply();
    for verb in ["create", "promote", "distrust"] {
        let verb = cluster.kopstack(&format!("{verb} keypair kubernetes-ca"));
        let (outcome, writes) = run(&world, verb, |_| false);
        assert!(outcome.code == 0 && freezes_workers(&writes), "{outcome}");
    }
    assert_eq!(server_count(&world), 0);

    cluster.edit("ig workers --set spec.machineType=m1.large --set spec.minSize=3");
    cluster.kopstack("wake cluster --yes --cloudonly").succeeds().says("stays pending");
    assert_eq!(server_count(&world), 3);
    assert_eq!(cluster.server("workers-2")["flavor"]["original_name"], "m1.medium");
    cluster.preview().prints("m1.medium -> m1.large").prints("workers-3").omits("keypairs");

    let loss = "the `volumes` of group workers go with their servers";
    cluster.kopstack("hibernate cluster --yes --cloudonly").succeeds().prints(loss);
    cluster.delete();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn each_undoes_the_other_when_that_is_unfinished() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world);
    let hibernate = |flags| kubernetes.drain(&cluster, &format!("hibernate cluster --yes {flags}"));
    let (plane, stuck) = (cluster.server("control-1"), cluster.server("workers-2"));
    hibernate("--backup-timeout 0").fails().says("the cluster stays awake").says("--cloudonly");
    assert_eq!(kubernetes.diary(), [""; 0]);
    let mut state = kubernetes.state();
    state.nodes.get_mut(text(&stuck["name"])).unwrap()["spec"]["unschedulable"] = json!(true);
    drop(state);

    assert_eq!(run(&world, hibernate(""), deletes(&stuck)).0.code, 1);
    cluster.kopstack("reconcile cluster").fails().says("has begun to hibernate");
    kubernetes.wake(&cluster, "--yes").succeeds().prints("1 to create");
    assert_eq!(cordoned(&cluster, &kubernetes), ["workers-2"]);
    assert_eq!(cluster.server("control-1")["id"], plane["id"]);

    // Without a drain, the old nodes keep their volumes until the wake.
    hibernate("--cloudonly").succeeds();
    assert!(!kubernetes.state().attachments.is_empty());
    let makes_worker = |it: &Request| {
        it.is("POST", "/servers") && String::from_utf8_lossy(&it.body).contains("workers-2")
    };
    assert_eq!(run(&world, kubernetes.wake(&cluster, "--yes"), makes_worker).0.code, 1);
    cluster.kopstack("reconcile cluster").fails().says("has begun to wake");
    hibernate("").succeeds().says("Draining 2 nodes");
    assert_eq!(server_count(&world), 0);
    kubernetes.wake(&cluster, "--yes").succeeds();
    assert_eq!(cordoned(&cluster, &kubernetes), [""; 0]);
}

#[test]
fn workers_beyond_the_minimum_come_back_and_the_cluster_makes_none_meanwhile() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    cluster.edit("cluster --set spec.clusterAutoscaler.enabled=true");
    for least in [3, 1] {
        cluster.edit(&format!("ig workers --set spec.minSize={least}"));
        cluster.kopstack("update cluster --yes").succeeds();
    }
    let manages_workers = || {
        let published =
            world.api.get("object-store", &format!("/kops/{NAME}/blobs/published.json"));
        published["content"]["workers"].is_object()
    };
    assert!(manages_workers());
    let hibernate = || cluster.kopstack("hibernate cluster --yes --cloudonly");
    assert_eq!(run(&world, hibernate(), deletes(&cluster.server("workers-3"))).0.code, 1);
    cluster.apply();
    assert!(!manages_workers() && server_count(&world) == 2);
    hibernate().succeeds();
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");

    cluster.kopstack("wake cluster --yes --cloudonly").succeeds();
    assert!(manages_workers() && server_count(&world) == 4);
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");
}

#[test]
fn a_restore_wakes_a_cluster_whose_volume_is_lost() {
    let world = World::sandbox("");
    let (cluster, _) = running(&world);
    backups::leave_backup(&world, "20260102-030405", &[]);
    cluster.kopstack("hibernate cluster --yes --cloudonly").succeeds();
    let volume = cluster.marked("volumev3", "/volumes/detail", "etcd-main-a");
    let path = format!("/volumes/{}", text(&volume["id"]));
    world.api.wait_for("volumev3", &path, "available");
    world.api.delete("volumev3", &path);
    world.api.wait_gone("volumev3", &path);
    cluster.kopstack("wake cluster --yes").fails().says("kopstack restore cluster");

    let restore = cluster.kopstack("restore cluster --backup latest --yes");
    let (outcome, writes) = run(&world, restore, |_| false);
    outcome.says("and this wakes it");
    assert!(freezes_workers(&writes) && server_count(&world) == 3);
    assert_eq!(cluster.preview().omits("hibernating").stdout, "No changes need to be applied\n");
    assert!(!freezes_workers(&run(&world, cluster.kopstack("update cluster --yes"), |_| false).1));
}

#[test]
fn a_restore_keeps_the_slots_that_the_cluster_made_each_with_a_server_that_can_join() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    cluster.edit("cluster --set spec.clusterAutoscaler.enabled=true");
    cluster.kopstack("update cluster --yes").succeeds();
    let first = cluster.marked("network", "/ports", "workers-1");
    add_slot(&world, &first, "workers-10001");
    cluster.kopstack("update cluster --yes").succeeds();
    add_slot(&world, &first, "workers-10002 state=building");
    let (known, unknown) = (cluster.server("workers-10001"), cluster.server("workers-1"));
    backups::leave_backup(&world, "20260102-030405", &[&known["name"]]);

    cluster.kopstack("restore cluster --backup latest --yes").succeeds();
    assert_eq!(cluster.server("workers-10001")["id"], known["id"]);
    assert_ne!(cluster.server("workers-1")["id"], unknown["id"]);
    assert_eq!(cluster.server("workers-10002")["status"], "ACTIVE");
    cluster.preview().prints("No changes need to be applied").omits("building");
}

#[test]
fn a_delete_stops_the_control_planes_first_and_then_finds_what_they_made() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    cluster.edit("cluster --set spec.autoRepair.enabled=true");
    cluster.kopstack("update cluster --yes").succeeds();
    let (plane, port) =
        (cluster.server("control-1"), cluster.marked("network", "/ports", "workers-1"));
    let (is_plane, writes) = (deletes(&plane), Mutex::new(Vec::new()));
    let outcome = run_behind(&world, cluster.kopstack("delete cluster --yes"), |request, cloud| {
        if is_plane(&request) {
            let late = add_slot(&world, &port, "workers-10001 state=building");
            let mark = text(&port["description"]).replace("workers-1", "workers-10001");
            let server = json!({
                "name": "workers-10001-abcdef", "networks": [{"port": late["id"]}],
                "metadata": {"kopstack": mark}, "imageRef": plane["image"]["id"],
                "flavorRef": world.api.find("compute", "/flavors", "m1.small")["id"],
            });
            world.api.post("compute", "/servers", json!({"server": server}));
        }
        let reply = cloud.send(&request);
        writes.lock().unwrap().push(request);
        Some(reply)
    });
    assert_eq!((outcome.code, world.holdings()), (0, vec![]), "{outcome}");
    let writes = writes.into_inner().unwrap();
    let first = writes.iter().find(|it| it.method == "DELETE" && it.changes_the_cloud());
    assert!(is_plane(first.unwrap()) && freezes_workers(&writes));
}
