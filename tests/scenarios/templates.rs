//! What an update tells the cluster of its workers, for autoscaling and repair.

use std::process::Command;

use nodeup_bundle::workers::{Template, Workers};
use serde_json::{Value, json};

use crate::support::{Cluster, World, fixture, text};

const RECONCILE: &str = "reconcile cluster --yes --cloudonly --master-interval 0 --node-interval 0";

/// `workers` may have one to three servers, and `spare` none to two.
fn autoscaled(world: &World) -> Cluster<'_> {
    let cluster = Cluster::small(world, "sized.k8s.local");
    cluster.edit("cluster --set spec.clusterAutoscaler.enabled=true");
    let spare = fixture("two-servers.yaml").rsplit("---\n").next().unwrap().to_owned();
    let edits = [("two.", "sized."), ("workers", "spare"), ("e: 3", "e: 2"), ("e: 1", "e: 0")];
    let spare = edits.iter().fold(spare, |text, (old, new)| text.replace(old, new));
    cluster.kopstack("create -f -").stdin(&spare).succeeds();
    cluster
}

fn published(world: &World) -> Option<Workers> {
    let object = world.api.find("object-store", "/kops", "published.json");
    let path = format!("/kops/{}", text(&object["name"]));
    let body = world.api.call("GET", "object-store", &path, Value::Null).body;
    serde_json::from_value(body["content"]["workers"].clone()).unwrap()
}

fn template(world: &World, group: &str) -> Template {
    published(world).unwrap().groups.remove(group).unwrap().template.unwrap()
}

#[test]
fn a_template_has_all_that_an_update_gives_a_worker_and_no_secret_of_the_cluster() {
    let world = World::new();
    let cluster = autoscaled(&world);
    cluster.edit("ig spare --set spec.taints=gpu=yes:NoSchedule --set spec.nodeLabels.size=big");
    cluster.apply();
    assert!(cluster.ingress("control-plane").contains(&"tcp 3988 nodes".into()));

    let made = template(&world, "workers");
    let mut noted = cluster.server("workers-1")["metadata"].as_object().unwrap().clone();
    noted.retain(|key, _| {
        !["kopstack", "kopstack.name", "kopstack.input.address"].contains(&&**key)
    });
    let mut given = made.server["metadata"].as_object().unwrap().clone();
    given.extend(made.placements[0].metadata.iter().map(|(key, it)| (key.clone(), json!(it))));
    assert_eq!(given, noted);
    let port = cluster.marked("network", "/ports", "workers-1");
    for field in ["name", "description", "network_id", "security_groups"] {
        let given = made.placements[0].ports[0][field].to_string().replace("{number}", "1");
        assert_eq!(given, port[field].to_string());
    }
    assert!(made.placements[0].floating_ip.is_some());
    world.api.find("object-store", "/kops", &format!("nodeup-{}", made.nodeup_sha256));
    let whole = json!(made).to_string();
    let secret = published(&world).unwrap().cloud.credential.secret;
    assert!(!whole.contains("PRIVATE KEY") && !whole.contains(&secret));

    let empty = template(&world, "spare");
    assert_eq!(empty.node.taints, [json!({"key": "gpu", "value": "yes", "effect": "NoSchedule"})]);
    assert_eq!(empty.node.labels["size"], "big");
    assert_eq!(empty.server_group, world.api.find("compute", "/os-server-groups", "spare")["id"]);
    cluster.delete();
}

#[test]
fn the_token_goes_into_a_script_that_is_sound_with_and_without_other_parts() {
    let world = World::sandbox("");
    let cluster = autoscaled(&world);
    cluster.edit("ig spare --set spec.packages=nfs-common");
    cluster.apply();
    let whole = template(&world, "spare").user_data.join("a.b-c");
    let (_, part) = whole.split_once("Content-Transfer-Encoding: binary\n\n").unwrap();
    let part = part.strip_suffix("--kopstack--\n").unwrap();
    assert_eq!(part, template(&world, "workers").user_data.join("a.b-c"));

    let (variables, _) = part.split_once("# shellcheck").unwrap();
    let shown = format!("{variables}printf '%s\\n' \"$TICKET\" \"$CURL_ARGUMENTS\"");
    let shown = Command::new("sh").args(["-c", &shown]).output().unwrap().stdout;
    let (ticket, curl) = str::from_utf8(&shown).unwrap().split_once('\n').unwrap();
    let ticket: Value = nodeup_bundle::decode(ticket.as_bytes()).unwrap();
    let plane = cluster.fixed_ip("control-1");
    assert_eq!((&ticket["token"], &ticket["control_planes"]), (&json!("a.b-c"), &json!([plane])));
    assert!(curl.contains(&format!("api.internal.sized.k8s.local:3988:{plane}")), "{curl}");
}

#[test]
fn only_what_was_applied_is_published() {
    let world = World::sandbox("");
    let cluster = autoscaled(&world);
    cluster.apply();
    let state = || {
        let groups = published(&world).unwrap().groups.into_values();
        Vec::from_iter(groups.map(|it| (it.max_size, it.template.unwrap().node.vcpus)))
    };
    let [spare, workers] = state()[..] else { panic!() };
    for group in ["spare", "workers"] {
        cluster.edit(&format!("ig {group} --set spec.machineType=m1.large --set spec.maxSize=4"));
    }
    let preview = cluster.preview();
    preview.prints("spare: 0 to 4").prints("template of spare: machineType");
    preview.omits("outside kopstack");
    cluster.kopstack("delete instance workers-1 --yes --cloudonly").succeeds();
    assert_eq!(state(), [spare, workers]);

    cluster.kopstack("update cluster --yes --instance-group spare").succeeds();
    let [large, other] = state()[..] else { panic!() };
    assert!(large.0 == 4 && large.1 > spare.1 && other == workers);
    cluster.apply();
    assert_eq!(state(), [large, large]);

    cluster.kopstack("delete ig spare --yes --cloudonly").succeeds();
    assert_eq!(state(), [large]);
    cluster.edit("cluster --set spec.clusterAutoscaler.enabled=false");
    cluster.apply().says("maxSize has no effect");
    assert!(published(&world).is_none());
}

#[test]
fn templates_follow_a_rotation_and_hold_back_its_next_stage() {
    let world = World::sandbox("");
    let cluster = autoscaled(&world);
    cluster.edit("ig workers --set spec.minSize=0");
    cluster.apply();
    let held =
        || template(&world, "spare").server["metadata"]["kopstack.keypairs.kubernetes-ca"].clone();
    let run = |args: &str| cluster.kopstack(args);

    run("create keypair kubernetes-ca").succeeds();
    cluster.preview().prints("template of spare: keypairs.kubernetes-ca").omits("outside kopstack");
    run("promote keypair kubernetes-ca").fails().says("the next server of group spare");
    run(RECONCILE).succeeds();
    assert_eq!(text(&template(&world, "spare").bundle["ca"]).matches("BEGIN").count(), 2);
    run("promote keypair kubernetes-ca").succeeds();
    run("update cluster --yes").succeeds();
    assert_eq!(held(), "trusts 1 2, uses 1 2");
    run("distrust keypair kubernetes-ca").fails().says("the next server of group spare");
    run("rolling-update cluster --yes --cloudonly --master-interval 0").succeeds();
    assert_eq!(held(), "trusts 1 2, uses 2");
    run("distrust keypair kubernetes-ca").succeeds();

    let earlier = published(&world).unwrap().cloud.credential.id;
    run("rotate credentials --yes --cloudonly").succeeds();
    assert_ne!(published(&world).unwrap().cloud.credential.id, earlier);
}

#[test]
fn switching_it_on_outdates_only_control_planes_with_an_earlier_nodeup() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, "sized.k8s.local");
    cluster.apply();
    cluster.edit("cluster --set spec.autoRepair.enabled=true");
    cluster.preview().prints("after 5m").omits("outdated");
    let id = cluster.server("control-1")["id"].clone();
    let note = format!("/servers/{}/metadata/kopstack.managesWorkers", text(&id));
    world.api.delete("compute", &note);
    cluster.preview().prints("one that can size and repair workers");
    cluster.edit("cluster --set spec.autoRepair.enabled=false");
    cluster.preview().prints("No changes need to be applied");
    let hasty = cluster.kopstack("edit cluster --set spec.autoRepair.notReadyTimeout=5s");
    hasty.fails().says("expected at least 30s");
}

#[test]
fn a_maxsize_that_does_nothing_or_is_out_of_reach_is_named() {
    let world = World::sandbox("--quota instances=20,server_group_members=10");
    let cluster = autoscaled(&world);
    let preview = cluster.preview();
    preview.says("group workers needs 3 hosts").omits("out of reach").omits("no effect");
    cluster.edit("cluster --set spec.subnets[0].cidr=10.20.0.0/27");
    cluster.edit("ig spare --set spec.maxSize=40");
    let preview = cluster.preview();
    preview.says("maxSize is out of reach").says("instances: 44 needed, 20 left");
    preview.says("server_group_members in server group spare").says("addresses: 44 needed");

    cluster.edit("cluster --set spec.clusterAutoscaler.enabled=false");
    let warnings = cluster.preview().stderr;
    assert_eq!(warnings.matches("maxSize").count(), 1, "{warnings}");
}
