//! `update cluster` with `-o json`, `--detailed-exitcode`, `-f`, `--save-plan` and `--plan`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::items;
use crate::manifests::{NAME, manifest};
use crate::support::{Cluster, World, fixture, text};

const OPEN_SSH: &str = "cluster --set spec.sshAccess=192.0.2.0/24";

/// Every path in a document, with the type at its end.
fn shape(value: &Value) -> BTreeSet<String> {
    let below =
        |step: &str, value| Vec::from_iter(shape(value).iter().map(|it| format!("{step}{it}")));
    match value {
        Value::Object(map) => map.iter().flat_map(|(k, v)| below(&format!(".{k}"), v)).collect(),
        Value::Array(items) => items.iter().flat_map(|item| below("[]", item)).collect(),
        Value::Null => BTreeSet::new(),
        Value::Bool(_) => [" boolean".into()].into(),
        Value::Number(_) => [" number".into()].into(),
        Value::String(_) => [" text".into()].into(),
    }
}

fn saved(world: &World) -> Value {
    serde_json::from_str(&world.read("plan.json")).unwrap()
}

#[test]
fn a_program_reads_the_plan_from_json_and_the_exit_code() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    let ask = |flags: &str| {
        let run = cluster.kopstack(&format!("update cluster -o json --detailed-exitcode {flags}"));
        let outcome = run.run();
        (outcome.code, outcome.json())
    };
    let (code, plan) = ask("");
    assert_eq!((code, &plan["kind"], &plan["format"]), (2, &json!("Plan"), &json!(1)));
    assert_eq!(plan["summary"]["create"], items(&plan["changes"]).len());
    let (code, applied) = ask("--yes");
    assert_eq!((code, &applied["changes"]), (2, &plan["changes"]));
    let (code, plan) = ask("");
    assert_eq!((code, &plan["hasChanges"], &plan["changes"]), (0, &json!(false), &json!([])));
    let server = cluster.server("workers-1");
    assert!(items(&plan["resources"]).iter().any(|it| it["id"] == server["id"]), "{plan}");

    cluster.edit("ig workers --set spec.machineType=m1.large");
    let (code, plan) = ask("");
    let [change] = items(&plan["changes"]) else { panic!("{plan}") };
    assert_eq!(
        (code, &change["action"], &change["pending"]),
        (0, &json!("outdated"), &json!(true))
    );
    let field = json!({"field": "machineType", "effect": "outdated", "removed": ["m1.small"], "added": ["m1.large"]});
    assert_eq!(change["fields"], json!([field]));

    cluster.edit("ig workers --set spec.image=none --set spec.minSize=2");
    let failed = cluster.kopstack("update cluster -o json --detailed-exitcode").fails();
    assert_eq!((failed.code, &*failed.stdout), (1, ""));
}

#[test]
fn a_saved_plan_applies_once_and_only_while_nothing_has_moved() {
    let world = World::thorough();
    let cluster = Cluster::small(&world, NAME);
    cluster.apply();
    let save = || cluster.kopstack("update cluster --save-plan plan.json").succeeds();
    // The plan names its cluster.
    let apply = || world.kopstack("update cluster --plan plan.json --yes");
    let is_refused = |why: &str| {
        let before = world.holdings();
        apply().fails().says("no longer holds").says(why);
        assert_eq!(world.holdings(), before);
    };
    cluster.edit(OPEN_SSH);
    save().prints("192.0.2.0/24");

    cluster.edit("cluster --set spec.nodePortAccess=192.0.2.0/24");
    is_refused("the spec has moved");
    cluster.edit("cluster --unset spec.nodePortAccess");
    world.kopstack("update cluster --plan plan.json").succeeds().says("still holds");

    let port = cluster.marked("network", "/ports", "workers-1");
    let path = format!("/ports/{}", text(&port["id"]));
    world.api.put("network", &path, json!({"port": {"name": "by hand"}}));
    is_refused("not in it: update port workers-1");
    save();
    world.api.put("network", &path, json!({"port": {"name": "again"}}));
    is_refused("not as it was reviewed: update port workers-1");
    save();
    let address = cluster.marked("network", "/floatingips", "workers-1");
    world.api.delete("network", &format!("/floatingips/{}", text(&address["id"])));
    is_refused(&format!("floating-ip workers-1 ({}) is gone", text(&address["id"])));

    save();
    apply().succeeds().prints("have been applied");
    cluster.preview().prints("No changes need to be applied");
    is_refused("no longer needed: update firewall");
    cluster.delete();
}

#[test]
fn a_saved_plan_keeps_its_scope_and_what_was_chosen_for_it_but_no_secret() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    cluster.edit("cluster --set 'spec.fileAssets=[{name: f, content: hunter2}]'");
    let apply = || cluster.kopstack("update cluster --plan plan.json --yes");
    cluster.kopstack("update cluster --phase network --save-plan plan.json").succeeds();
    apply().arg("--phase=cluster").fails().says("cannot be used with");
    apply().succeeds();
    assert!(world.api.list("compute", "/servers/detail").is_empty());

    cluster.kopstack("update cluster --save-plan plan.json").succeeds();
    let secret = r#"{"auths": {"r": {"auth": "hunter2"}}}"#;
    cluster.kopstack("create secret dockerconfig -f -").stdin(secret).succeeds();
    apply().fails().says("a stored secret is not what it was");
    cluster.apply();
    cluster.edit("cluster --set spec.fileAssets[0].content=hunter3");
    cluster.kopstack("update cluster --save-plan plan.json").succeeds();
    let file = world.read("plan.json");
    assert!(file.contains("fileAssets") && !file.contains("hunter"), "{file}");
}

#[test]
fn a_branchs_manifest_is_previewed_unstored_and_its_plan_applied_after_the_merge() {
    let world = World::sandbox("");
    let key = json!({"apiVersion": "kops.k8s.io/v1alpha2", "kind": "SSHCredential",
        "metadata": {"name": "admin"}, "spec": {"publicKey": fixture("id.pub").trim()}});
    let preview = || world.kopstack("update cluster -f branch.yaml --save-plan plan.json");
    let apply = || world.kopstack("update cluster --plan plan.json --yes");
    let merge = || world.kopstack("replace --force -f branch.yaml").succeeds();

    world.write("branch.yaml", format!("{}---\n{key}", manifest()));
    assert_eq!(preview().metered().succeeds().prints("+ create").writes(), 0);
    assert_eq!((&saved(&world)["clusterId"], world.holdings()), (&Value::Null, vec![]));
    merge();
    apply().succeeds();

    world.write("branch.yaml", manifest().replace("minSize: 1", "minSize: 2"));
    let before = world.holdings();
    preview().succeeds().prints("workers-2").prints("revision 1 -> 2").prints("replace --force");
    assert_eq!(world.holdings(), before);
    apply().fails().says("not stored yet");
    merge();
    apply().succeeds();
    assert_eq!(world.api.list("compute", "/servers/detail").len(), 3);

    world.kopstack("update cluster -f branch.yaml --yes").fails().says("replace --force");
    preview().arg("other.k8s.local").fails().says("not for other.k8s.local");
    apply().arg("other.k8s.local").fails().says("not for other.k8s.local");
    world.write("branch.yaml", manifest().replace("minSize", "minSzie"));
    preview().fails().says("branch.yaml:").says("did you mean `minSize`");
}

/// The fixture was written by the first release. Never rewrite it: add one for each new format.
#[test]
fn plans_of_format_one_stay_readable_and_keep_their_shape() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    cluster.apply();
    cluster.edit(
        "cluster --unset spec.kubernetesApiAccess --set spec.kubernetesApiAccess=192.0.2.0/24",
    );
    cluster.kopstack("update cluster --save-plan plan.json").succeeds();
    let mut stored: Value = serde_json::from_str(&fixture("plan-format-1.json")).unwrap();
    let fresh = saved(&world);
    let lost = Vec::from_iter(&shape(&stored) - &shape(&fresh));
    assert!(lost.is_empty(), "format 1 promised {lost:?}");

    let check = |plan: &str| cluster.kopstack("update cluster --plan -").stdin(plan);
    for (key, why) in [("projectId", "it is for project"), ("clusterId", "another cluster")] {
        stored["kopstackVersion"] = fresh["kopstackVersion"].clone();
        check(&stored.to_string().replace(text(&stored[key]), "other")).fails().says(why);
        stored[key] = fresh[key].clone();
    }
    check(&stored.to_string()).fails().says("the cloud has moved");
    stored["kopstackVersion"] = "0.0.1".into();
    check(&stored.to_string()).fails().says("kopstack 0.0.1 made it");

    check(r#"{"kind": "Plan", "format": 2}"#).fails().says("upgrade kopstack");
    check(&fresh.to_string()[..200]).fails().says("damaged");
    check(r#"{"kind": "Plan", "format": "hunter2"}"#).fails().says("damaged").omits("hunter2");
    check("[]").fails().says("not a plan");
}

#[test]
fn the_tasks_say_what_waits_for_what() {
    let world = World::sandbox("");
    let plan = Cluster::small(&world, "tasks.k8s.local").kopstack("update cluster -o json");
    let plan = plan.succeeds().json();
    let tasks = plan["tasks"].as_array().unwrap();
    let port = tasks.iter().find(|it| it["kind"] == "port" && it["name"] == "workers-1").unwrap();
    let earlier = port["after"].as_array().unwrap().iter();
    let kinds = earlier.map(|at| text(&tasks[at.as_u64().unwrap() as usize]["kind"]));
    assert!(Vec::from_iter(kinds).contains(&"subnet") && port["step"] == "create", "{port}");
}
