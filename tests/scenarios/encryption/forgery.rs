//! What someone who can write the store, but is no recipient, cannot get away with.

use serde_json::{Value, json};

use super::{KEY, NAME, Person, RECONCILE, key_id, path, sealed, world_of};
use crate::support::{Cluster, World, text};

const FORGED: &str = "damaged or forged";
const NOT_THE_KNOWN_KEY: &str = "may be forged, or an old copy";

/// The cluster's objects that are small enough to be documents.
fn copy(world: &World) -> Vec<(String, Vec<u8>)> {
    let objects = world.api.list("object-store", "/kops");
    let paths = objects.iter().map(|it| format!("/kops/{}", text(&it["name"])));
    paths
        .filter(|it| it.ends_with(".json"))
        .map(|it| (it.clone(), world.api.download(&it)))
        .collect()
}

fn put_back(world: &World, objects: &[(String, Vec<u8>)]) {
    objects.iter().for_each(|(path, bytes)| world.api.upload(path, bytes.clone()));
}

#[test]
fn a_missing_key_a_wrong_key_and_a_forged_object_are_three_errors() {
    let (ann, eve) = (Person::new(), Person::new());
    let world = world_of(&ann);
    let cluster = sealed(&world, &ann);
    cluster.apply();
    let edit = || cluster.kopstack("edit ig workers --set spec.minSize=2").metered();
    assert_eq!(edit().without_env(KEY).fails().says("no state key was given").writes(), 0);
    assert_eq!(edit().env(KEY, &eve.identity).fails().says("is not a recipient").writes(), 0);

    let read =
        |object| serde_json::from_slice::<Value>(&world.api.download(&path(object))).unwrap();
    let other = read("documents/credentials.json");
    for object in ["manifests.json", "documents/keys.json", "blobs/published.json", "keyring.json"]
    {
        let genuine = read(object);
        let with = |sealed: &str| {
            let mut changed = genuine.clone();
            changed["sealed"] = json!(sealed);
            changed.to_string()
        };
        let (whole, plain) =
            (text(&genuine["sealed"]), json!({"kind": genuine["kind"], "format": 1, "data": {}}));
        let forgeries = [
            with(&whole[..whole.len() - 4]),
            with(text(&genuine["preview"])),
            with(text(&other["sealed"])),
            plain.to_string(),
        ];
        for forgery in forgeries {
            world.api.upload(&path(object), forgery);
            cluster.kopstack("update cluster").fails().says(&format!("{object} is {FORGED}"));
        }
        world.api.upload(&path(object), genuine.to_string());
    }
    cluster.preview().prints("No changes need to be applied");
}

#[test]
fn a_plain_copy_an_old_keyring_and_a_former_key_do_not_pass() {
    let (ann, bob) = (Person::new(), Person::new());
    let world = world_of(&ann);
    let cluster = Cluster::small(&world, NAME);
    cluster.apply();
    let plain = copy(&world);
    cluster
        .kopstack(&format!("encrypt cluster --yes --recipient {},{}", ann.public, bob.public))
        .succeeds();
    // This keyring still takes plain settings.
    let early = world.api.download(&path("keyring.json"));
    cluster.kopstack(RECONCILE).succeeds();
    let (first_key, under_first) = (key_id(&cluster).unwrap(), copy(&world));
    let on_new_machine = |args: &str| {
        let memory = world.path(&format!("new-{}", fastrand::u64(..))).display().to_string();
        cluster.kopstack(args).env("XDG_STATE_HOME", memory)
    };

    world.api.upload(&path("keyring.json"), early);
    cluster.kopstack("get all").fails().says(NOT_THE_KNOWN_KEY).says("this machine has seen");
    on_new_machine("update cluster --yes")
        .fails()
        .says(NOT_THE_KNOWN_KEY)
        .says("the cloud has seen");

    put_back(&world, &plain);
    world.api.delete("object-store", &path("keyring.json"));
    cluster.kopstack("get all").without_env(KEY).fails().says(NOT_THE_KNOWN_KEY);
    on_new_machine("update cluster").without_env(KEY).fails().says(NOT_THE_KNOWN_KEY);
    on_new_machine("get all")
        .env("KOPSTACK_STATE_KEY_ID", &first_key)
        .fails()
        .says(NOT_THE_KNOWN_KEY);

    put_back(&world, &under_first);
    cluster.kopstack("delete recipient --yes").arg(&bob.public).succeeds();
    on_new_machine("get all").env("KOPSTACK_STATE_KEY_ID", &first_key).succeeds();
    put_back(
        &world,
        &Vec::from_iter(under_first.into_iter().filter(|it| it.0.ends_with("keys.json"))),
    );
    cluster.kopstack("get keypairs").fails().says("not sealed with the current key");
}

#[test]
fn a_keyring_that_a_stranger_has_made_for_us_does_not_pass() {
    let (ann, eve) = (Person::new(), Person::new());
    let (world, elsewhere) = (world_of(&ann), world_of(&eve));
    let (cluster, fake) = (sealed(&world, &ann), sealed(&elsewhere, &eve));
    fake.kopstack("create recipient").arg(&ann.public).succeeds();
    put_back(&world, &copy(&elsewhere));
    cluster.kopstack("get all").fails().says(NOT_THE_KNOWN_KEY);

    // Nor is one taken over that lies in wait in a plain store.
    let plain = world_of(&ann);
    let cluster = Cluster::small(&plain, NAME);
    plain.api.upload(&path("keyring.json"), elsewhere.api.download(&path("keyring.json")));
    cluster.kopstack("encrypt cluster --yes --recipient").arg(&ann.public).fails().says(FORGED);
}
