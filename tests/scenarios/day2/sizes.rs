//! The CLI beside a cluster that adds and removes workers by itself.

use std::sync::Once;

use nodeup_bundle::SlotState::{Building, Failed, Healing, Leaving, Stranded};
use nodeup_bundle::workers::EVENT_SUBJECT;
use serde_json::{Value, json};

use super::elastic::{Elastic, slots};
use super::{change, kill, replaced, servers};
use crate::faults::listings;
use crate::faults::proxy::run_behind;
use crate::support::{Outcome, Run, World, text};

const NOTHING: &str = "No changes need to be applied\n";
const ROLL: &str = "rolling-update cluster --yes";
const BIGGER: &str = "ig workers --set spec.machineType=m1.medium";

/// Runs the command while the listing of ports is what `edit` makes of it.
fn with_ports(world: &World, run: Run, edit: impl Fn(&mut Vec<Value>) + Sync) -> Outcome {
    let outcome = run_behind(world, run, |request, cloud| {
        let reply = cloud.send(&request);
        let edited = request.is("GET", "/ports").then(|| listings::edited(&request, &reply, &edit));
        Some(edited.flatten().unwrap_or(reply))
    });
    assert_eq!(outcome.code, 0, "{outcome}");
    outcome
}

#[test]
fn any_size_within_the_bounds_is_no_change_and_new_bounds_trim_or_pad() {
    let world = World::sandbox("");
    let (elastic, kubernetes) = Elastic::running(&world, (2, 4), "");
    let cluster = &elastic.cluster;
    elastic.grow(10001);
    elastic.grow(10002);
    assert_eq!(cluster.preview().stdout, NOTHING);
    elastic.remove(1);
    assert_eq!(cluster.preview().stdout, NOTHING);
    kubernetes.ask(cluster, "validate cluster").succeeds();

    // No inventory has the port of a slot that the cluster made, whether its server runs or not.
    let stopped = format!("/servers/{}", text(&cluster.server("workers-10002")["id"]));
    world.api.post("compute", &format!("{stopped}/action"), json!({"os-stop": null}));
    world.api.wait_for("compute", &stopped, "SHUTOFF");
    let hide = |ports: &mut Vec<Value>| ports.retain(|it| !it.to_string().contains("workers-1000"));
    with_ports(&world, cluster.kopstack("update cluster --yes"), hide).omits("+ create");
    assert_eq!(slots(&world), [2, 10001, 10002]);

    cluster.edit("ig workers --set spec.maxSize=2");
    kubernetes.drain(cluster, "update cluster --yes").succeeds();
    assert_eq!(slots(&world), [2, 10001]);
    cluster.edit("ig workers --set spec.minSize=3 --set spec.maxSize=4");
    cluster.apply().prints("new in the spec").omits("outside kopstack");
    assert_eq!(slots(&world), [1, 2, 10001]);
}

#[test]
fn slots_in_flux_are_shown_and_left_alone_until_the_cluster_has_given_them_up() {
    let world = World::sandbox("");
    let (elastic, kubernetes) = Elastic::running(&world, (2, 9), "");
    let cluster = &elastic.cluster;
    elastic.delete_server(1);
    elastic.set_state(1, Healing, "its server was deleted");
    elastic.begin(10001, Building, "");
    elastic.begin(10002, Failed, "No valid host");
    elastic.grow(10003);
    elastic.set_state(10003, Leaving, "");
    let event = |subject: Option<&str>, minute: u32, message: &str| {
        json!({
            "metadata": {"annotations": subject.map_or(json!({}), |it| json!({EVENT_SUBJECT: it}))},
            "lastTimestamp": format!("2026-01-02T03:{minute}:00Z"), "eventTime": null,
            "type": "Warning", "reason": "Refused", "message": message,
        })
    };
    kubernetes.state().events = vec![
        event(Some("workers-10002"), 20, "the later one"),
        event(Some("workers-10002"), 10, "the earlier one"),
        event(Some("workers"), 10, "the quota is full"),
        event(None, 10, "too many nodes are down"),
    ];

    let preview = cluster.preview();
    preview.says("note: slot workers-10002 is failed (No valid host)").says("workers-1 is healing");
    assert_eq!(preview.stdout, NOTHING);
    kubernetes.ask(cluster, "validate cluster").succeeds().prints("workers-10001 is building");
    let listed = kubernetes.ask(cluster, "get instances").succeeds();
    listed.prints("MACHINE-TYPE\tSLOT").prints("No valid host").omits("the earlier one");
    listed.says("the later one").says("the quota is full").says("too many nodes are down");
    let rows = kubernetes.ask(cluster, "get instances -o json").succeeds().json();
    let row = rows.as_array().unwrap().iter().find(|it| it["slot"] == "workers-10002").unwrap();
    let told = [&row["id"], &row["slotState"], &row["event"]["message"]].map(text);
    assert_eq!((rows.as_array().unwrap().len(), told), (6, ["", "failed", "the later one"]));
    kubernetes.roll(cluster, "delete instance workers-10001 --shrink").fails().says("is building");

    let in_flux = || [1, 10001, 10002, 10003].map(|number| elastic.port(number));
    let before = (in_flux(), servers(&world));
    cluster.edit("cluster --set spec.cloudConfig.openstack.tags=new");
    cluster.apply().prints("workers-2");
    assert_eq!((in_flux(), servers(&world)), before);

    let age = |ports: &mut Vec<Value>| {
        ports.iter_mut().for_each(|port| port["updated_at"] = json!("2020-01-01T00:00:00Z"));
    };
    let taken = with_ports(&world, kubernetes.drain(cluster, "update cluster --yes"), age);
    taken.prints("the cluster left its slot healing").omits("outside kopstack");
    assert_eq!((slots(&world), servers(&world).len()), (vec![1, 2, 10001], 4));
    assert_eq!(cluster.preview().omits("note:").stdout, NOTHING);
}

#[test]
fn the_operator_may_name_a_healing_or_a_stranded_slot_and_a_deleted_group_takes_all_along() {
    let world = World::sandbox("");
    let (elastic, kubernetes) = Elastic::running(&world, (2, 2), "");
    let cluster = &elastic.cluster;
    elastic.set_state(1, Stranded, "its host is down");
    elastic.grow(10001);
    elastic.set_state(2, Healing, "rebooted");
    let before = servers(&world);
    kubernetes.roll(cluster, "delete instance workers-2 --yes --surge=false").succeeds();
    assert_eq!(replaced(&world, &before), ["workers-2"]);
    assert_eq!(
        cluster.preview().omits("healing").says("delete instance workers-1").stdout,
        NOTHING
    );

    let removed = kubernetes.roll(cluster, "delete instance workers-1 --yes").succeeds();
    removed.says("may still be writing").prints("its slot with it").omits("minSize");
    assert_eq!((slots(&world), &*cluster.preview().stdout), (vec![2, 10001], NOTHING));

    elastic.set_state(2, Stranded, "");
    elastic.begin(10002, Building, "");
    kubernetes.drain(cluster, "delete ig workers --yes").succeeds().says("may still be writing");
    assert_eq!((slots(&world), servers(&world).len()), (vec![], 1));
}

#[test]
fn a_roll_goes_on_while_the_group_grows_and_resumes_after_it_has_shrunk() {
    let world = World::sandbox("");
    let (elastic, kubernetes) =
        Elastic::running(&world, (1, 4), "--set spec.rollingUpdate.maxSurge=1");
    let cluster = &elastic.cluster;
    elastic.grow(10001);
    elastic.grow(10002);
    change(cluster, BIGGER);
    // Killed when the extra server and the successor of the first have been asked for.
    kill(&world, kubernetes.roll(cluster, ROLL), "2:POST .*/servers$");
    let path = format!("/kops/{}/documents/roll.json", cluster.name);
    let journal = &world.api.get("object-store", &path)["data"];
    let surge = (&journal["surge"], &journal["surgeSlots"]);
    assert_eq!(surge, (&json!({"workers": 1}), &json!(["workers-2"])));

    elastic.remove(10001);
    // The new worker is still booting when the roll ends.
    kubernetes.state().joined.insert("workers-10003-c1u5tr".into());
    let (once, roll) = (Once::new(), kubernetes.roll(cluster, ROLL).arg("--validation-timeout=2m"));
    let resumed = run_behind(&world, roll, |request, cloud| {
        if request.service == "compute" && request.method == "DELETE" {
            once.call_once(|| {
                elastic.grow(10003);
                elastic.begin(10004, Building, "");
            });
        }
        Some(cloud.send(&request))
    });
    assert_eq!(resumed.code, 0, "{resumed}");
    assert_eq!(slots(&world), [1, 10002, 10003, 10004]);
    assert_eq!(cluster.preview().stdout, NOTHING);
}

#[test]
fn a_saved_plan_outlasts_a_scaling_but_does_nothing_of_another_kind() {
    let world = World::sandbox("");
    let (elastic, kubernetes) = Elastic::running(&world, (1, 3), "");
    let cluster = &elastic.cluster;
    elastic.grow(10001);
    cluster.edit("cluster --set spec.cloudConfig.openstack.tags=new");
    cluster.edit(&format!("{BIGGER} --set spec.maxSize=2 --set spec.rollingUpdate.maxSurge=1"));
    cluster.kopstack("update cluster --save-plan update.json").succeeds().prints("10001");
    kubernetes.roll(cluster, "reconcile cluster --save-plan reconcile.json").succeeds();
    let check = || cluster.kopstack("update cluster --plan update.json");

    elastic.grow(10002);
    check().fails().says("not in it: drain server workers-10002");
    elastic.remove(1);
    check().succeeds().says("The saved plan still holds");
    let path = format!("/ports/{}", text(&elastic.port(10001)["id"]));
    world.api.put("network", &path, json!({"port": {"name": "by hand"}}));
    check().fails().says("not in it: update port workers-10001");

    elastic.remove(10001);
    let before = servers(&world);
    kubernetes.roll(cluster, "reconcile cluster --plan reconcile.json --yes").succeeds();
    assert_eq!(replaced(&world, &before), ["workers-10002"]);
    assert_eq!((slots(&world), &*cluster.preview().stdout), (vec![10002], NOTHING));
}
