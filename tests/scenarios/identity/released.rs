//! Clusters as the first release left them: no home, no serials and no stamp.

use super::*;

/// As that release would have written it.
fn without_serial(content: &str) -> String {
    String::from_iter(
        content.split_inclusive('\n').filter(|line| !line.starts_with(r#"  "serial""#)),
    )
}

fn make_released(world: &World) {
    let mut objects = Snapshot::take(world);
    objects.0.remove("documents/home.json");
    objects.0.values_mut().for_each(|content| *content = without_serial(content));
    objects.restore(world);
    remove_stamps(world);
}

pub fn remove_stamps(world: &World) {
    for volume in world.api.list("volumev3", "/volumes/detail") {
        for key in ["generation", "store", "clusterNames", "deletionProtection"] {
            let path = format!("/volumes/{}/metadata/kopstack.{key}", text(&volume["id"]));
            world.api.call("DELETE", "volumev3", &path, Value::Null);
        }
    }
}

fn released_folder(world: &World) -> Folder {
    let folder = Folder::built(world);
    std::fs::remove_file(world.path(&format!("state/{NAME}/documents/home.json"))).unwrap();
    folder
}

#[test]
fn one_previews_as_unchanged_and_learns_its_home_at_the_first_write() {
    let world = World::thorough();
    let cluster = built(&world);
    make_released(&world);
    let released = Snapshot::take(&world);
    let preview = cluster.kopstack("update cluster --detailed-exitcode").metered().succeeds();
    assert_eq!(preview.omits("outdated").warns_only("maxSize has no effect").writes(), 0);

    released.put_into(&world, "copy");
    cluster.kopstack("update cluster --yes --state swift://copy").fails().says("has booted from");
    cluster.apply().omits("outdated");
    assert!(read(&world, "documents/home.json").contains(world.api.project_id()));
    cluster.kopstack("update cluster --state swift://copy").fails().says("is swift://kops");
    released.restore(&world);
    cluster.kopstack("update cluster").fails().says("older than cluster");
}

#[test]
fn the_first_release_may_write_between_our_commands() {
    let world = World::sandbox("");
    let cluster = built(&world);
    let (before, home) = (Snapshot::take(&world), "documents/home.json");
    // Cinder hears nothing of these, and the home is put back.
    for args in ["create keypair kubernetes-ca", "edit ig workers --set spec.minSize=2"] {
        cluster.kopstack(args).fault("403:1-:/volumes").succeeds();
    }
    let mut after = Snapshot::take(&world);
    after.0.values_mut().for_each(|content| *content = without_serial(content));
    after.restore(&world);
    before.put_back(&world, home);

    cluster.apply();
    before.put_back(&world, "documents/keys.json");
    cluster.kopstack("update cluster").fails().says("documents/keys.json");
}

#[test]
fn an_old_copy_shows_in_what_the_cloud_has_of_later_changes() {
    let world = World::sandbox("");
    let cluster = built(&world);
    let roll = "reconcile cluster --cloudonly --yes --control-plane-interval 0 --node-interval 0";
    for (changes, evidence) in [
        (&["edit ig workers --set spec.minSize=2", roll][..], "older than the servers"),
        (&["create keypair kubernetes-ca", roll], "lacks keypair 2 of kubernetes-ca"),
        (&["rotate credentials --cloudonly --yes"], "Keystone lists later ones"),
    ] {
        make_released(&world);
        let old = Snapshot::take(&world);
        changes.iter().for_each(|args| drop(cluster.kopstack(args).succeeds()));
        make_released(&world);
        let new = Snapshot::take(&world);
        old.restore(&world);
        cluster.kopstack("update cluster --yes").fails().says(evidence);
        assert_eq!(Snapshot::take(&world).0, old.0);
        new.restore(&world);
    }
}

#[test]
fn a_login_where_none_of_its_resources_is_teaches_it_nothing() {
    let (own, other) = (World::sandbox(""), World::sandbox(""));
    let folder = released_folder(&own);
    for verb in
        ["update cluster --phase network --yes", "delete cluster --yes", "toolbox adopt --yes"]
    {
        folder.run(&other, verb).fails().says("none of its resources").says(other.api.project_id());
    }
    assert_eq!(other.holdings(), [""; 0]);
    folder.run(&own, "update cluster --phase security --yes").succeeds();
    folder.run(&other, "delete cluster --yes").fails().says(own.api.project_id());
}

#[test]
fn one_whose_resources_are_all_gone_can_be_deleted() {
    let world = World::sandbox("");
    let cluster = built(&world);
    make_released(&world);
    let state = Snapshot::take(&world);
    cluster.delete();

    // Its Swift account and its published region show that this is the place.
    state.put_into(&world, "kops");
    for verb in ["delete cluster --yes", "delete cluster --unregister --yes"] {
        let refused = with_other_login(&world, cluster.kopstack(verb), ("RegionOne", "Two"));
        assert_eq!(refused.says("built in region RegionOne").says("in region Two").code, 1);
    }
    cluster.delete();

    // Nothing shows that of a folder.
    for (name, content) in &state.0 {
        world.write(&format!("state/{NAME}/{name}"), content);
    }
    let folder = Folder { url: format!("file://{}", world.path("state").display()) };
    folder.run(&world, "delete cluster --yes").fails().says("--unregister");
    folder.run(&World::sandbox(""), "delete cluster --unregister --yes").fails();
    folder.run(&world, "delete cluster --unregister --yes").succeeds();
    assert_eq!(world.holdings(), [""; 0]);
}
