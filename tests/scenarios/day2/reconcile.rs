//! What `reconcile` shows, and the flags that it shares with `update`.

use serde_json::{Value, json};

use super::{replaced, running, servers};
use crate::support::{World, fixture, text};

const BIGGER: &str = "ig workers --set spec.machineType=m1.large";

/// Each change as `ACTION KIND NAME`.
fn lines(plan: &Value) -> Vec<String> {
    let line = |it: &Value| ["action", "kind", "name"].map(|key| text(&it[key])).join(" ");
    plan["changes"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn outdated_servers_are_a_disruption_and_never_no_changes() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 1, "");
    let gate = || kubernetes.roll(&cluster, "reconcile cluster --detailed-exitcode").run().code;
    assert_eq!(gate(), 0);
    cluster.edit(BIGGER);
    for flags in ["", "--phase network", "--instance-group control", "--yes", ""] {
        let update = cluster.kopstack(&format!("update cluster --detailed-exitcode {flags}"));
        update.succeeds().omits("No changes").prints("servers are outdated");
    }
    cluster.preview().prints("Disruption: replacing a worker");
    for verb in ["update cluster", "reconcile cluster --cloudonly"] {
        let plan = cluster.kopstack(&format!("{verb} -o json")).succeeds().json();
        assert_eq!(plan["changes"][0]["disruptions"].as_array().unwrap().len(), 1, "{plan}");
    }
    assert_eq!(gate(), 2);
    let done = kubernetes.roll(&cluster, "reconcile cluster --detailed-exitcode --yes").run();
    assert_eq!((done.code, gate()), (2, 0), "{done}");
}

#[test]
fn the_preview_of_an_upgrade_has_what_moves_only_after_the_control_planes() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 1, "--set spec.rollingUpdate.maxSurge=1");
    cluster.edit("ig workers --set spec.minSize=2");
    cluster.edit("cluster --set spec.kubernetesVersion=1.34.3");
    let reconcile = |flags: &str| kubernetes.roll(&cluster, &format!("reconcile cluster {flags}"));
    let plan = reconcile("-o json --save-plan plan.json").succeeds().json();
    let mut on_servers = lines(&plan);
    on_servers.retain(|line| line.contains(" server "));
    let expected = [
        "create server workers-2",
        "replace server control-1",
        "replace server workers-1",
        "replace server workers-2",
        "create server workers-3",
        "drain server workers-3",
    ];
    assert_eq!(on_servers, expected);
    let last = plan["changes"].as_array().unwrap().iter().rfind(|it| it["kind"] == "settings");
    assert!(last.unwrap()["fields"].as_array().unwrap().iter().any(|it| it["field"] == "addons"));
    assert_eq!((&plan["hasChanges"], &plan["summary"]["replace"]), (&json!(true), &json!(3)));

    reconcile("--plan plan.json --yes").succeeds().says("still holds");
    assert_eq!(kubernetes.state().cordons.len(), 4);
    assert_eq!(cluster.preview().stdout, "No changes need to be applied\n");
}

#[test]
fn a_saved_plan_serves_only_its_own_verb_and_only_the_servers_that_it_names() {
    let world = World::sandbox("");
    let (cluster, kubernetes) = running(&world, 1, "");
    let reconcile = |flags: &str| kubernetes.roll(&cluster, &format!("reconcile cluster {flags}"));
    world.write("branch.yaml", {
        let manifest = fixture("two-servers.yaml").replace("two.k8s.local", &cluster.name);
        manifest.replace("m1.small", "m1.large")
    });
    let before = servers(&world);
    cluster.kopstack("update cluster -f branch.yaml --save-plan update.json").succeeds();
    reconcile("-f branch.yaml --save-plan roll.json").succeeds().prints("1 to replace");
    reconcile("-f branch.yaml --yes").fails().says("only previews");
    reconcile("--plan roll.json --yes").fails().says("not stored yet");
    cluster.kopstack("replace -f branch.yaml").succeeds();

    // The first release wrote no verb, and no disruption for an outdated server.
    let mut released: Value = serde_json::from_str(&world.read("update.json")).unwrap();
    released.as_object_mut().unwrap().remove("verb").unwrap();
    released["changes"][0]["disruptions"] = json!([]);
    world.write("update.json", released.to_string());
    reconcile("--plan update.json --yes").fails().says("kopstack update cluster --plan");
    let update = |file| cluster.kopstack(&format!("update cluster --plan {file}"));
    update("roll.json --yes").fails().says("kopstack reconcile cluster --plan");
    update("update.json").succeeds().says("still holds");
    reconcile("--plan roll.json --cloudonly --yes").fails().says("cannot be used with");

    let plane = text(&cluster.server("control-1")["name"]).to_owned();
    let annotate =
        |with| kubernetes.state().nodes.get_mut(&plane).unwrap()["metadata"]["annotations"] = with;
    annotate(json!({"kops.k8s.io/needs-update": ""}));
    reconcile("--plan roll.json --yes").fails().says("not in it: replace server control-1");
    assert_eq!(servers(&world), before);
    annotate(json!({}));
    reconcile("--plan roll.json --yes").succeeds();
    assert_eq!(replaced(&world, &before), ["workers-1"]);
}

#[test]
fn an_earlier_builds_plan_applies_and_leaves_the_add_ons_that_it_does_not_name() {
    let world = World::sandbox("");
    let (cluster, _) = running(&world, 1, "");
    cluster.edit("ig workers --set spec.minSize=4 --set spec.maxSize=4");
    let mut plan = cluster.kopstack("update cluster -o json").succeeds().json();
    assert!(plan["changes"].to_string().contains("coredns"), "{plan}");

    // That build gave kube-proxy other settings.
    let path = format!("/kops/{}/blobs/published.json", cluster.name);
    let mut published = world.api.get("object-store", &path);
    let addons = published["content"]["addons"]["list"].as_array_mut().unwrap();
    let proxy = addons.iter_mut().find(|it| it["name"] == "kube-proxy").unwrap();
    *proxy = serde_json::from_str(&proxy.to_string().replace("\"cpu\":\"", "\"cpu\":\"1")).unwrap();
    world.api.put("object-store", &path, published);
    let apply =
        |plan: &Value| cluster.kopstack("update cluster --plan - --yes").stdin(&plan.to_string());
    apply(&plan).fails().says("not as it was reviewed: update settings");

    plan.as_object_mut().unwrap().remove("verb");
    apply(&plan).succeeds().prints("coredns").omits("kube-proxy");
    cluster.preview().prints("kube-proxy").omits("coredns").prints("1 to update");
}

#[test]
fn a_file_that_lacks_a_stored_group_is_told_so() {
    let world = World::sandbox("");
    let (cluster, _) = running(&world, 1, "");
    let whole = fixture("two-servers.yaml").replace("two.k8s.local", &cluster.name);
    let (short, _) = whole.rsplit_once("---").unwrap();
    for verb in ["update cluster", "reconcile cluster --cloudonly", "replace"] {
        let run = |input| cluster.kopstack(&format!("{verb} -f -")).stdin(input).succeeds();
        run(short).says("instance groups, which stay: workers;");
        run(&whole).omits("which stay");
    }
    let plan = cluster.kopstack("update cluster -o json -f -").stdin(short).succeeds().json();
    assert!(plan["warnings"].to_string().contains("which stay: workers"), "{plan}");
}
