//! The classes of the fields that the cloud holds. `decide`'s tests do the same for the others.

use serde_json::{Value, json};

use super::{items, outdated};
use crate::support::{Cluster, World, fixture, text};

/// Makes what the edits name, and returns the words that stand for it in the fixtures.
fn furnish(world: &World) -> Vec<(&'static str, String)> {
    let post = |kind: &str, fields: Value| {
        world.api.post("network", &format!("/{}s", kind.replace('_', "-")), json!({kind: fields}))
    };
    let external = world.api.find("network", "/networks?router:external=true", "external");
    let other = post("network", json!({"name": "other"}));
    let range = "10.9.0.0/24";
    post(
        "subnet",
        json!({"name": "other", "network_id": other["id"], "cidr": range, "ip_version": 4}),
    );
    post("security_group", json!({"name": "mine"}));
    post(
        "router",
        json!({"name": "mine", "external_gateway_info": {"network_id": external["id"]}}),
    );
    let address = post("floatingip", json!({"floating_network_id": external["id"]}));
    let flavor = world.api.find("load-balancer", "/lbaas/flavors", "active-standby");
    let zone = Cluster::zone(world);
    world.api.post(
        "dns",
        "/zones",
        json!({"name": format!("c.{zone}."), "email": "a@example.org"}),
    );
    let words = [
        ("ADDRESS", &address["floating_ip_address"]),
        ("FLAVOR", &flavor["id"]),
        ("GATEWAY", &external["subnets"][0]),
    ];
    words.iter().map(|(word, it)| (*word, text(it).into())).chain([("ZONE", zone)]).collect()
}

/// An edit is a document's name, a path and a value.
fn make(edit: &str, documents: &mut [Value]) {
    let [name, path, value] = Vec::from_iter(edit.splitn(3, ' '))[..] else { panic!("{edit}") };
    let at = documents.iter().position(|it| it["metadata"]["name"] == name).unwrap_or(0);
    let steps = path.split(['.', '[', ']']).filter(|step| !step.is_empty());
    *steps.fold(&mut documents[at], |parent, step| match step.parse::<usize>() {
        Ok(index) => {
            let list = parent.as_array_mut().unwrap();
            list.resize(list.len().max(index + 1), Value::Null);
            &mut list[index]
        }
        Err(_) => &mut parent[step],
    }) = serde_yaml::from_str(value).unwrap();
}

#[test]
fn each_field_that_the_cloud_holds_does_what_its_class_says() {
    let world = World::sandbox("");
    let words = furnish(&world);
    let filled = |name| words.iter().fold(fixture(name), |text, (word, it)| text.replace(word, it));
    let manifest = filled("edits/in-cloud.yaml");
    let documents = manifest.split("\n---\n").map(|it| serde_yaml::from_str(it).unwrap());
    let documents: Vec<Value> = documents.collect();
    let cluster = Cluster::stored(&world, text(&documents[0]["metadata"]["name"]), &manifest);
    cluster.apply();

    let lines = filled("edits/in-cloud.txt");
    check(&cluster, &documents, lines.lines().filter(|line| !line.starts_with('#')));
    // No server is then in the way of anything.
    cluster.kopstack("hibernate cluster --yes --cloudonly").succeeds();
    check(&cluster, &documents, lines.lines().filter(|line| line.starts_with("refused")));
}

fn check<'a>(cluster: &Cluster, documents: &[Value], lines: impl Iterator<Item = &'a str>) {
    let mut untrue = Vec::new();
    for line in lines {
        let ((class, edits), mut documents) = (line.split_once(' ').unwrap(), documents.to_vec());
        edits.split("; ").for_each(|edit| make(edit, &mut documents));
        let preview = cluster.kopstack("update cluster -o json -f -");
        let preview = preview.stdin(&json!(documents).to_string()).run();
        let is_true = if class == "refused" || preview.code != 0 {
            let words = ["cannot", "will not", "would move"];
            class == "refused"
                && words.iter().any(|it| preview.stderr.contains(it))
                && preview.code == 1
        } else {
            let (plan, path) = (preview.json(), edits.split(' ').nth(1).unwrap());
            let mut shown = items(&plan["settings"]).iter();
            let shown =
                shown.find(|it| text(&it["path"]).starts_with(path)).unwrap_or(&Value::Null);
            let mut now = items(&plan["changes"]).iter().filter(|it| it["pending"] == false);
            shown["class"] == class.trim_end_matches('?')
                && shown["note"].is_string() == class.ends_with('?')
                && plan["hasChanges"] != class.ends_with('?')
                && match class {
                    "disrupts" => now.any(|it| it["disruptions"] != json!([])),
                    _ => outdated(&plan).is_empty(),
                }
        };
        untrue.extend((!is_true).then(|| format!("{line}\n{}", preview.stderr)));
    }
    assert!(untrue.is_empty(), "{}", untrue.join("\n"));
}
