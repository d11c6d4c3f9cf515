//! Another project, another region, and no login at all.

use super::*;

#[test]
fn every_verb_refuses_in_another_project_and_names_both() {
    let (own, other) = (World::new(), World::new());
    let folder = Folder::built(&own);
    let (before, stored) = (own.holdings(), own.read(&format!("state/{NAME}/manifests.json")));
    for verb in VERBS {
        let refused = folder.run(&other, verb).fails();
        if !verb.starts_with("export") {
            refused.says(own.api.project_id()).says(other.api.project_id());
        }
    }
    assert_eq!((own.holdings(), other.holdings()), (before, Vec::new()));
    assert_eq!(own.read(&format!("state/{NAME}/manifests.json")), stored);

    // What needs only the store needs no login, and the store can be read from anywhere.
    folder.run(&other, "get all").succeeds();
    folder.run(&own, "edit ig workers --set spec.minSize=2").without_env("OS_").succeeds();
    let spelt = format!("delete cluster --yes --state {}/../state//", folder.url);
    folder.run(&own, &spelt).succeeds();
    assert_eq!(own.holdings(), [""; 0]);
}

#[test]
fn another_region_is_refused_until_the_resources_show_that_it_was_only_renamed() {
    let world = World::sandbox("");
    let cluster = built(&world);
    let renamed = |args| with_other_login(&world, cluster.kopstack(args), ("RegionOne", "Two"));
    let refused = renamed("delete cluster --yes");
    assert_eq!(refused.says("in region RegionOne").says("in region Two").code, 1);
    renamed("toolbox adopt --yes").prints("in region Two").omits("outdated");
    renamed("update cluster --yes").prints("applied").omits("outdated");
}

#[test]
fn a_cluster_that_was_never_built_belongs_nowhere() {
    let (first, second) = (World::sandbox(""), World::sandbox(""));
    let folder = Folder::stored(&first);
    folder.run(&first, "update cluster --phase network").succeeds();
    folder.run(&second, "update cluster --phase network --yes").succeeds();
    folder.run(&first, "update cluster --phase network").fails().says(second.api.project_id());
}

#[test]
fn a_cluster_whose_project_is_gone_is_unregistered_by_force() {
    let (own, other) = (World::sandbox(""), World::sandbox(""));
    let folder = Folder::built(&own);
    folder.run(&other, "toolbox adopt --yes").fails().says("--unregister --force");
    folder.run(&other, "delete cluster --unregister --force --yes").succeeds();
    assert!(!own.path(&format!("state/{NAME}")).exists());
}

#[test]
fn without_cinder_one_can_read_and_edit_but_not_change_the_cloud() {
    let world = World::sandbox("");
    let cluster = built(&world);
    let down = |args| cluster.kopstack(args).fault("403:1-:/volumes/[0-9a-f]");
    down("export kubeconfig").succeeds().says("could not compare");
    down("edit ig workers --set spec.minSize=2").succeeds().says("could not compare");
    down("update cluster --yes").fails();
    assert_eq!(world.api.list("compute", "/servers/detail").len(), 2);
    cluster.apply();
}

#[test]
fn a_delete_by_id_spares_the_credentials_that_the_user_has_in_another_project() {
    let world = World::sandbox("");
    let cluster = built(&world);
    let mark = cluster.server("workers-1")["metadata"]["kopstack"].clone();
    let id = text(&mark).split(' ').nth(2).unwrap();
    let delete = cluster.kopstack(&format!("delete cluster --id {id} --state swift://none"));
    let preview = run_behind(&world, delete, |request, cloud| {
        let mut reply = cloud.send(&request);
        if request.is("GET", "/application_credentials") {
            let listed = String::from_utf8(reply.body).unwrap();
            reply.body = listed.replace(world.api.project_id(), "another").into();
        }
        Some(reply)
    });
    preview.prints("workers-1").omits("credentials");
}
