//! What a control plane's store credential gets from Swift, asked as the control plane would ask.

use nodeup_bundle::{Multipart, UploadForm};
use serde_json::{Value, json};

use crate::backups::{folder_of, leave_backup_in};
use crate::encryption::RECONCILE;
use crate::support::{Cluster, Reply, World, text};

const SWIFT: &str = "object-store";
const NAME: &str = "own.k8s.local";

/// Requests with the store credential that is published.
fn as_control_plane(world: &World) -> impl Fn(&str, &str) -> Reply {
    with_headers(world, &[])
}

fn published(world: &World) -> Value {
    world.api.get(SWIFT, &format!("/kops/{NAME}/blobs/published.json"))["content"].take()
}

/// Posts the word `snapshot` as `name`, and asks for a copy of `source` in its place.
fn post(world: &World, form: &Value, name: &str, source: &str) -> u16 {
    let form: UploadForm = serde_json::from_value(form.clone()).unwrap();
    let Multipart { content_type, head, tail } = form.multipart(name).unwrap();
    let headers = [("Content-Type", content_type.as_str()), ("X-Copy-From", source)];
    let url = format!("{}/{}", world.api.url(SWIFT), form.folder);
    world.api.send("POST", &url, &headers, json!(head + "snapshot" + &tail)).status
}

fn with_headers(world: &World, headers: &[(&str, &str)]) -> impl Fn(&str, &str) -> Reply {
    let proof = &published(world)["store_credential"];
    let identity = json!({"methods": ["application_credential"], "application_credential": proof});
    let url = format!("{}/auth/tokens", world.api.url("identity"));
    let login = world.api.send("POST", &url, &[], json!({"auth": {"identity": identity}}));
    move |method, path| {
        let token = [("X-Auth-Token", login.header("x-subject-token"))];
        world.api.send(
            method,
            &(world.api.url(SWIFT) + path),
            &[&token, headers].concat(),
            Value::Null,
        )
    }
}

#[test]
fn it_reads_its_settings_and_backups_and_neither_keys_nor_neighbours_nor_listings() {
    let world = World::new();
    let cluster = Cluster::small(&world, NAME).without_warnings();
    // Its name ends in ours, and its namesake lies under a prefix.
    let neighbour = Cluster::small(&world, &format!("not-{NAME}"));
    cluster.kopstack("update cluster --yes").succeeds();
    let (own, other) = (folder_of(&world, NAME), folder_of(&world, &neighbour.name));
    for folder in [&own, &other] {
        leave_backup_in(&world, folder, "20260102-030405", &[]);
    }
    let beside = ["keys.json", "keyring.json", "state.json"].map(|it| format!("{own}/{it}"));
    let of_others = [format!("/kops/not-{NAME}"), format!("/kops/team/{NAME}")];
    for path in beside.iter().cloned().chain(of_others.map(|it| it + "/blobs/published.json")) {
        world.api.upload(&path, "secret");
    }
    let ask = as_control_plane(&world);

    let mut readable = Vec::new();
    for object in world.api.list(SWIFT, "/kops") {
        let path = format!("/kops/{}", text(&object["name"]));
        match ask("GET", &path).status {
            200 => readable.push(path.replace(&own, "").replace(&format!("/kops/{NAME}"), "")),
            status => assert_eq!(status, 401, "{path}"),
        }
    }
    readable
        .iter_mut()
        .for_each(|path| path.truncate(13 + 100 * usize::from(!path.contains("nodeup-"))));
    let expected = [
        "/20260102-030405/backup.json",
        "/20260102-030405/main.db.gz",
        "/blobs/nodeup",
        "/blobs/published.json",
    ];
    assert_eq!(readable, expected);
    assert_eq!(ask("GET", &format!("/kops/{NAME}/lock.json")).status, 404);

    // The key goes to the account if Swift's cache is slow to learn the container's.
    let shows_key =
        |reply: &Reply| reply.headers.keys().any(|it| it.as_str().ends_with("-temp-url-key"));
    assert!(["/kops", ""].iter().any(|it| shows_key(&world.api.call(
        "HEAD",
        SWIFT,
        it,
        Value::Null
    ))));
    for path in ["", "/", "/kops", "/kops/", "/kops?prefix=a/backups/"] {
        for method in ["GET", "HEAD", "POST"] {
            let reply = ask(method, path);
            assert!(reply.status == 401 && !shows_key(&reply), "{method} {path}");
        }
    }

    let writes = |path: &str| ["PUT", "DELETE"].map(|method| ask(method, path).status);
    let snapshot = format!("{own}/20260102-030405/main.db.gz");
    assert_eq!(writes(&snapshot), [401, 204]);
    let keys = format!("/kops/{NAME}/documents/keys.json");
    let headers = [("X-Copy-From", keys.as_str()), ("Destination", snapshot.as_str())];
    let copy = with_headers(&world, &headers);
    assert_eq!([copy("PUT", &snapshot).status, copy("COPY", &keys).status], [401, 401]);
    let mut form = published(&world)["upload_form"].take();
    assert_eq!(post(&world, &form, "20260102-030405/main.db.gz", &keys), 201);
    assert_eq!(ask("GET", &snapshot).body, "snapshot");
    for folder in [format!("{}/", &other[1..]), format!("kops/{NAME}/blobs/")] {
        form["folder"] = json!(folder);
        assert_eq!(post(&world, &form, "published.json", &keys), 401);
    }
    let elsewhere = [
        format!("/kops/{NAME}/blobs/published.json"),
        format!("{other}/20260102-030405/main.db.gz"),
    ];
    for path in elsewhere.iter().chain(&beside) {
        assert_eq!(writes(path), [401, 401], "{path}");
    }
    cluster.kopstack("delete cluster --yes --delete-backups").succeeds();
    if world.is_real() {
        let rules =
            world.api.list("identity", &format!("/users/{}/access_rules", world.api.user_id()));
        assert!(rules.iter().all(|rule| rule["path"] == "/**"), "{rules:#?}");
    }
}

#[test]
fn a_backup_store_gets_a_form_and_a_new_key_ends_the_old_ones() {
    let world = World::new();
    let cluster = Cluster::small(&world, NAME).without_warnings();
    cluster.edit("cluster --set spec.etcdClusters[0].backups.backupStore=swift://far");
    cluster.apply();
    let statuses = |published: &Value| {
        [published, &published["backup_store"]]
            .map(|it| post(&world, &it["upload_form"], "a/b", ""))
    };
    let old = published(&world);
    assert!(text(&old["backup_store"]["upload_form"]["folder"]).starts_with("far/"));
    assert_eq!(statuses(&old), [201, 201]);

    let token = world.api.token();
    for (path, level) in [("/kops", "Container"), ("/far", "Container"), ("", "Account")] {
        let headers = [("X-Auth-Token", token), (&format!("X-{level}-Meta-Temp-URL-Key"), "new")];
        world.api.send("POST", &(world.api.url(SWIFT) + path), &headers, Value::Null);
    }
    cluster.kopstack("rotate credentials --yes --cloudonly").succeeds().prints("Temp-URL-Key");
    assert_eq!([statuses(&old), statuses(&published(&world))], [[401, 401], [201, 201]]);
}

#[test]
fn an_addon_in_swift_brings_a_credential_that_reads_it_and_no_new_server() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME).without_warnings();
    cluster.apply();
    world.api.put(SWIFT, "/more", Value::Null);
    world.api.upload("/more/set/parts/a.yaml", "");
    assert_eq!(as_control_plane(&world)("GET", "/more/set/parts/a.yaml").status, 401);
    cluster.edit("cluster --set spec.addons[0].manifest=swift://more/set/index.yaml");
    cluster.apply().prints("accessRules").omits("outdated");
    let ask = as_control_plane(&world);
    assert_eq!(
        [ask("GET", "/more/set/parts/a.yaml").status, ask("GET", "/more/").status],
        [200, 401]
    );
}

#[test]
fn a_cluster_of_the_first_release_is_told_and_keeps_the_listing_that_its_nodeup_needs() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME).without_warnings();
    cluster.apply();
    leave_backup_in(&world, &folder_of(&world, NAME), "20260102-030405", &[]);
    let record = format!("/kops/{NAME}/documents/credentials.json");
    let mut document = world.api.get(SWIFT, &record);
    document["data"].as_object_mut().unwrap().remove("reach");
    world.api.upload(&record, document.to_string());
    let server = cluster.server("control-1");
    world
        .api
        .delete("compute", &format!("/servers/{}/metadata/kopstack.stateKey", text(&server["id"])));
    cluster.preview().omits("outdated").warns_only("can read all of the project's Swift");

    // No control plane answers here, so the old pair stays.
    let rotation =
        cluster.kopstack("rotate credentials --yes --wait 0 --api-server 127.0.0.1:1").fails();
    rotation.prints("and to the listings");
    let ask = as_control_plane(&world);
    assert_eq!([ask("GET", "/kops?format=json").status, ask("GET", &record).status], [200, 401]);
    assert_eq!(
        ask("PUT", &format!("{}/20260102-030405/main.db.gz", folder_of(&world, NAME))).status,
        201
    );
    cluster.kopstack("rotate credentials --yes --cloudonly").succeeds();
    cluster.preview().says("can list the container").says("their nodeup needs listings");

    cluster.kopstack("rotate credentials --yes --cloudonly").succeeds();
    cluster.kopstack(RECONCILE).succeeds();
    cluster.preview().omits("warning");
    assert_eq!(as_control_plane(&world)("GET", "/kops?format=json").status, 401);
    let index = world.api.get(SWIFT, &format!("{}/index.json", folder_of(&world, NAME)));
    assert_eq!(index["content"], json!({"20260102-030405": "incomplete"}));
}
