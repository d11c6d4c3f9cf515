//! `get revisions` and `rollback cluster`

use serde_json::json;

use super::items;
use crate::manifests::{NAME, documents};
use crate::support::{Cluster, World, text};

#[test]
fn revisions_say_who_changed_what_and_when() {
    let world = World::offline();
    let cluster = Cluster::small(&world, NAME);
    for size in 2..=10 {
        let edit = format!("edit ig workers --set spec.maxSize={}", size + 2);
        cluster.kopstack(&edit).env("USER", "ada").succeeds();
    }
    let table = cluster.kopstack("get revisions --last 3").succeeds();
    let first = table.stdout.lines().map(|line| line.split('\t').next().unwrap());
    assert_eq!(Vec::from_iter(first), ["REVISION", "9", "10", "11"]);
    table.prints("ada@").prints("instancegroup/workers: spec.maxSize");
    let one = cluster.kopstack("get revisions --revision 3").succeeds();
    one.prints("-  maxSize: 3\n+  maxSize: 4\n").omits("Revision 2");
    cluster.kopstack("get revisions --revision 12").fails().says("from 1 to 11");

    let all = cluster.kopstack("get revisions -o json").succeeds().json();
    assert_eq!((&all["kind"], &all["format"]), (&json!("Revisions"), &json!(1)));
    let second = &items(&all["revisions"])[1];
    text(&second["time"]).parse::<jiff::Timestamp>().unwrap();
    let edit = &second["edits"][0];
    assert_eq!([&edit["document"], &edit["action"]], ["sshcredential/admin", "added"]);

    world.write(&format!("state/{NAME}/revisions/000009.json"), "{");
    let rest = cluster.kopstack("get revisions --last 3").succeeds();
    rest.says("000009.json is damaged").prints("unknown").prints("spec.maxSize");
    cluster.kopstack("rollback cluster --to 9 --yes").fails().says("is damaged");
}

#[test]
fn a_rollback_stores_earlier_manifests_anew_and_an_update_follows_it() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    cluster.apply();
    let (manifests, rules) = (documents(&world), cluster.ingress("nodes"));
    cluster.edit("cluster --set spec.sshAccess=192.0.2.0/24");
    cluster.apply();
    cluster.kopstack("create ig extra --edit=false").succeeds();

    let preview = cluster.kopstack("rollback cluster --to 2").metered().succeeds();
    preview.prints("instancegroup/extra removed").prints("-  - 192.0.2.0/24").prints("--yes");
    assert_eq!(preview.writes(), 0);
    cluster.kopstack("rollback cluster --to 2 --yes").succeeds();
    assert_eq!(documents(&world), manifests);
    cluster.kopstack("rollback cluster --to 2 --yes").succeeds().prints("already");
    let history = cluster.kopstack("get revisions -o json").succeeds().json();
    let applied = items(&history["revisions"]).iter().map(|it| it["applied"] == true);
    assert_eq!(Vec::from_iter(applied), [false, false, true, false, false]);

    assert_ne!(cluster.ingress("nodes"), rules);
    cluster.apply();
    assert_eq!(cluster.ingress("nodes"), rules);
    cluster.kopstack("rollback cluster --to 0").fails().says("has no revision 0");
}
