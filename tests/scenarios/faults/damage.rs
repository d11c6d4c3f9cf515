//! Objects of a live cluster that are missing, cut off, or from a newer kopstack.

use serde_json::{Value, json};

use super::life::{self, NAME, kopstack};

#[test]
fn a_damaged_store_stops_an_update_with_a_cure_and_changes_nothing() {
    let world = life::stored("", &life::documents());
    kopstack(&world, "update cluster --yes").succeeds();
    let cloud =
        || Vec::from_iter(world.holdings().into_iter().filter(|it| !it.starts_with("object")));
    let before = cloud();

    // What is said when it is missing; `None` for those that an update can write anew.
    for (object, missing) in [
        ("manifests.json", Some("manifests.json is missing")),
        ("documents/keys.json", Some("keys of life.faults.test are missing")),
        ("documents/applied.json", Some("applied.json is missing")),
        ("documents/credentials.json", None),
        ("blobs/published.json", None),
    ] {
        let path = format!("/kops/{NAME}/{object}");
        let sound = world.api.call("GET", "object-store", &path, Value::Null).body;
        let mut newer = sound.clone();
        newer["format"] = json!(999);
        for (content, complaint) in
            [(json!(sound.to_string()[..60]), "damaged"), (newer, "newer kopstack")]
        {
            world.api.put("object-store", &path, content.clone());
            let failed = kopstack(&world, "update cluster --yes").fails();
            failed.says(object.rsplit('/').next().unwrap()).says(complaint).says("hint:");
            assert_eq!(world.api.call("GET", "object-store", &path, Value::Null).body, content);
        }

        world.api.delete("object-store", &path);
        if let Some(complaint) = missing {
            kopstack(&world, "update cluster --yes").fails().says(complaint).says("hint:");
        } else {
            kopstack(&world, "update cluster").succeeds().prints("+ create");
        }
        assert_eq!(world.api.call("HEAD", "object-store", &path, Value::Null).status, 404);
        world.api.put("object-store", &path, sound);
    }
    assert_eq!(cloud(), before);
    kopstack(&world, "update cluster").succeeds().prints("No changes need to be applied");
}
