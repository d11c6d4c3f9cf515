//! One suite for every backend.

use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use axum::http::{Method, StatusCode};
use futures::future::join_all;
use serde::Deserialize;
use serde_json::json;

use super::cluster::{Index, UNINDEXED};
use super::*;
use crate::openstack::mock::{Mock, Received, reply};
use crate::openstack::{OrMissing, Service};
use crate::sandbox;
use crate::spec::Manifests;

const PATIENT: Duration = Duration::from_secs(600);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Note(String);

impl StoreDocument for Note {
    const NAME: &str = "note";
    const FORMAT: u32 = 1;
}

impl PublishedDocument for serde_json::Value {
    fn without_secrets(self) -> Self {
        self
    }
}

fn manifests(version: u32) -> Manifests {
    let cluster = json!({ "kind": "Cluster", "metadata": { "name": "a", "generation": version } });
    serde_json::from_value(json!({ "cluster": cluster, "instanceGroups": [], "objects": [] }))
        .unwrap()
}

async fn locked(store: &Store, name: &str) -> (ClusterStore, Lock) {
    let cluster = store.cluster(name).unwrap();
    let lock = cluster.lock(&LockHolder::this_process("test"), PATIENT, |_| ()).await.unwrap();
    (cluster, lock)
}

fn message<T>(result: Result<T>) -> String {
    result.err().unwrap().to_string()
}

fn on_disk(root: &std::path::Path) -> Store {
    Store::open(&format!("file://{}/state", root.display()), &LazyCloud::new(None)).unwrap()
}

/// Its listings come in pages of two.
async fn sandbox() -> LazyCloud {
    let options = sandbox::Options { page_size: std::num::NonZero::new(2), ..Default::default() };
    LazyCloud::with_variables(&sandbox::start(options).await.unwrap()).await.unwrap()
}

fn on_swift(cloud: &LazyCloud, place: &str) -> Store {
    Store::open(&format!("swift://{place}"), cloud).unwrap()
}

/// In a new bucket of the server that the `S3_*` variables name.
fn on_s3() -> Store {
    Store::open(
        &format!("s3://kops-{}/team é+1", crate::crypto::random_id()),
        &LazyCloud::new(None),
    )
    .unwrap()
}

/// In a new container of the cloud that the `OS_*` variables name.
fn on_real_swift() -> Store {
    on_swift(&LazyCloud::new(None), &format!("kops-{}/team é+1", crate::crypto::random_id()))
}

macro_rules! on_every_backend {
    ($($case:ident),* $(,)?) => {
        mod swift {
            $(#[tokio::test]
            async fn $case() {
                super::$case(super::on_swift(&super::sandbox().await, "kops/team é")).await;
            })*
        }

        mod real_swift {
            $(#[tokio::test]
            #[ignore = "needs the lab: tests/lab/run store"]
            async fn $case() {
                super::$case(super::on_real_swift()).await;
            })*
        }

        mod s3 {
            $(#[tokio::test]
            #[ignore = "needs the lab: tests/lab/run store"]
            async fn $case() {
                super::$case(super::on_s3()).await;
            })*
        }

        mod folder {
            $(#[tokio::test]
            async fn $case() {
                let root = tempfile::tempdir().unwrap();
                super::$case(super::on_disk(root.path())).await;
            })*
        }
    };
}

on_every_backend![
    an_empty_store_reads_as_empty,
    an_object_is_read_in_parts,
    revisions_are_kept_under_one_id,
    parallel_writes_all_reach_the_index,
    a_stale_base_is_a_conflict,
    a_kops_cluster_is_left_alone,
    the_lock_names_its_holder_and_passes_on,
    rivals_never_lose_an_update,
    a_holder_without_its_lock_cannot_write,
    delete_takes_only_what_is_ours,
    delete_survives_damage_but_not_a_newer_format,
];

async fn an_empty_store_reads_as_empty(store: Store) {
    let cluster = store.cluster("a").unwrap();
    assert!(cluster.load().await.unwrap().is_none());
    assert_eq!(cluster.read::<Note>().await.unwrap(), None);
    assert!(store.cluster_names().await.unwrap().is_empty());
}

async fn an_object_is_read_in_parts(store: Store) {
    store.backend.put("a/b", "012345").await.unwrap();
    assert!(store.backend.get_part("a/b", 4..9).await.unwrap().ends_with(b"45"));
    assert!(store.backend.get_part("a/c", 0..9).await.unwrap().is_empty());
}

async fn revisions_are_kept_under_one_id(store: Store) {
    let (cluster, lock) = locked(&store, "a").await;
    let first = cluster.save(&lock, None, &manifests(1)).await.unwrap();
    cluster.save(&lock, Some(&first), &manifests(2)).await.unwrap();
    let current = cluster.load().await.unwrap().unwrap();
    assert_eq!((&current.id, current.revision, current.manifests), (&first.id, 2, manifests(2)));
    assert!(first.id.len() == 12 && first.author.contains('@'));
    assert_eq!(cluster.load_revision(1).await.unwrap().unwrap().manifests, manifests(1));
    cluster.write(&lock, &Note("é".into())).await.unwrap();
    assert_eq!(cluster.read().await.unwrap(), Some(Note("é".into())));
}

async fn parallel_writes_all_reach_the_index(store: Store) {
    let (cluster, lock) = locked(&store, "a").await;
    let (note, other) = (Note("x".into()), LockHolder::this_process("x"));
    tokio::try_join!(cluster.write(&lock, &note), cluster.write(&lock, &other)).unwrap();
    let index = store.backend.get("a/index.json").await.unwrap().unwrap();
    assert_eq!(envelope::decode::<Index>(&index, "", "").unwrap().0.len(), 2);
}

async fn a_stale_base_is_a_conflict(store: Store) {
    let (cluster, lock) = locked(&store, "a").await;
    let save = async |base, version| cluster.save(&lock, base, &manifests(version)).await;
    let first = save(None, 1).await.unwrap();
    assert!(message(save(None, 9).await).contains("already exists"));
    save(Some(&first), 2).await.unwrap();
    assert!(message(save(Some(&first), 9).await).contains("saved revision 2"));
    cluster.delete(&lock).await.unwrap();
    assert!(message(save(Some(&first), 9).await).contains("was deleted"));
    save(None, 1).await.unwrap();
    assert!(message(save(Some(&first), 9).await).contains("was changed"));
}

async fn a_kops_cluster_is_left_alone(store: Store) {
    store.backend.put("a/config", "kind: Cluster").await.unwrap();
    let (cluster, lock) = locked(&store, "a").await;
    assert!(message(cluster.save(&lock, None, &manifests(1)).await).contains("belongs to kops"));
    lock.release().await;
    assert_eq!(store.backend.list("a/").await.unwrap(), ["config"]);
    assert_eq!(store.cluster_names().await.unwrap(), ["a"]);
}

async fn the_lock_names_its_holder_and_passes_on(store: Store) {
    let (cluster, lock) = locked(&store, "a").await;
    let refusal =
        message(cluster.lock(&LockHolder::this_process("second"), Duration::ZERO, |_| ()).await);
    assert!(refusal.contains(&format!("(pid {}), running `test`", std::process::id())));
    locked(&store, "ab").await.1.release().await;

    let waiting = tokio::sync::Notify::new();
    let leave = async {
        waiting.notified().await;
        lock.release().await;
    };
    let next = LockHolder::this_process("next");
    let (next, ()) = tokio::join!(cluster.lock(&next, PATIENT, |_| waiting.notify_one()), leave);
    next.unwrap().check().unwrap();
}

async fn rivals_never_lose_an_update(store: Store) {
    let saves = join_all((0..4).map(async |version| {
        let (cluster, lock) = locked(&store, "a").await;
        let base = cluster.load().await.unwrap();
        let saved = cluster.save(&lock, base.as_ref(), &manifests(version)).await;
        lock.release().await;
        saved.unwrap().revision
    }));
    let mut revisions = saves.await;
    revisions.sort();
    assert_eq!(revisions, [1, 2, 3, 4]);
}

async fn a_holder_without_its_lock_cannot_write(store: Store) {
    let (cluster, lock) = locked(&store, "a").await;
    store.backend.delete("a/lock.json").await.unwrap();
    let (_, successor) = locked(&store, "a").await;
    assert!(message(cluster.save(&lock, None, &manifests(1)).await).starts_with("lost the lock"));
    assert!(lock.check().is_err() && cluster.load().await.unwrap().is_none());
    lock.release().await;
    successor.confirm().await.unwrap();
}

async fn delete_takes_only_what_is_ours(store: Store) {
    for name in ["a", "a.b", "ab"] {
        let (cluster, lock) = locked(&store, name).await;
        cluster.save(&lock, None, &manifests(1)).await.unwrap();
        cluster.write(&lock, &Note(name.into())).await.unwrap();
        lock.release().await;
    }
    store.backend.put("a/mine.txt", Vec::new()).await.unwrap();
    let (cluster, lock) = locked(&store, "a").await;
    cluster.delete(&lock).await.unwrap();
    lock.release().await;
    assert_eq!(store.backend.list("a/").await.unwrap(), ["mine.txt"]);
    assert_eq!(store.cluster_names().await.unwrap(), ["a.b", "ab"]);
    assert_eq!(store.cluster("ab").unwrap().read().await.unwrap(), Some(Note("ab".into())));
}

async fn delete_survives_damage_but_not_a_newer_format(store: Store) {
    let (cluster, lock) = locked(&store, "a").await;
    cluster.save(&lock, None, &manifests(1)).await.unwrap();
    cluster.write(&lock, &Note("x".into())).await.unwrap();
    store.backend.put("a/manifests.json", r#"{"format": 2}"#).await.unwrap();
    assert!(message(cluster.delete(&lock).await).contains("newer kopstack"));
    assert!(cluster.read::<Note>().await.unwrap().is_some());

    for key in ["a/manifests.json", "a/index.json"] {
        store.backend.put(key, "{").await.unwrap();
    }
    assert!(message(cluster.load().await).contains("a/manifests.json is damaged"));
    cluster.delete(&lock).await.unwrap();
    lock.release().await;
    assert!(store.backend.list("").await.unwrap().is_empty());
}

#[tokio::test]
async fn a_folder_is_made_by_the_first_write_and_is_private() {
    let root = tempfile::tempdir().unwrap();
    an_empty_store_reads_as_empty(on_disk(root.path())).await;
    assert!(!root.path().join("state").exists());
    revisions_are_kept_under_one_id(on_disk(root.path())).await;
    let mode = |path| root.path().join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        ["state", "state/a", "state/a/documents/note.json"].map(mode),
        [0o700, 0o700, 0o600]
    );
}

#[tokio::test]
async fn a_container_goes_with_its_last_cluster_only_if_we_made_it() {
    let lazy = sandbox().await;
    let cloud = lazy.get().await.unwrap();
    cloud.put(Service::ObjectStore, "/theirs").send().await.unwrap();
    for container in ["ours", "theirs"] {
        let store = on_swift(&lazy, container);
        let mut held = Vec::new();
        for name in ["a", "b"] {
            let (cluster, lock) = locked(&store, name).await;
            cluster.save(&lock, None, &manifests(1)).await.unwrap();
            held.push((cluster, lock));
        }
        for (cluster, lock) in held {
            cluster.delete(&lock).await.unwrap();
            lock.release().await;
            let found = cloud.head(Service::ObjectStore, format!("/{container}")).send().await;
            let is_gone = found.or_missing().unwrap().is_none();
            assert_eq!(is_gone, container == "ours" && cluster.name() == "b");
        }
    }
}

#[tokio::test]
async fn delete_needs_no_listing_and_takes_the_manifests_last() {
    let root = tempfile::tempdir().unwrap();
    let disk = on_disk(root.path());
    revisions_are_kept_under_one_id(disk.clone()).await;
    // Serves those objects, but lists none of them.
    let state = root.path().join("state");
    let mock = Mock::start(move |seen: &Received| {
        let content = std::fs::read(state.join(seen.head.uri.path().trim_start_matches("/c/")));
        content.map_or_else(|_| reply(404, json!({})), axum::response::IntoResponse::into_response)
    })
    .await;
    let login = [("OS_AUTH_URL", mock.origin.clone()), ("OS_TOKEN", "t".into())];
    let cluster = on_swift(&LazyCloud::with_variables(&login).await.unwrap(), "c").cluster("a");
    cluster.unwrap().delete(&locked(&disk, "a").await.1).await.unwrap();

    let requests = mock.requests();
    let mut deleted: Vec<_> =
        requests.iter().filter_map(|r| r.strip_prefix("DELETE /c/a/")).collect();
    deleted.retain(|object| {
        let is_optional = UNINDEXED.iter().chain([&Object::Keyring]).any(|it| it.path() == *object);
        !is_optional && !object.starts_with("backups/")
    });
    assert_eq!(deleted.split_off(4), ["index.json", "manifests.json"]);
    deleted.sort();
    let revisions = ["revisions/000001.json", "revisions/000002.json", "revisions/000003.json"];
    assert_eq!(deleted, [&["documents/note.json"][..], &revisions].concat());
}

#[tokio::test]
async fn batches_of_bundles_share_one_limit_on_uploads() {
    static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);
    static MOST: AtomicUsize = AtomicUsize::new(0);
    let serve = |method: Method| async move {
        MOST.fetch_max(UNDER_WAY.fetch_add(1, SeqCst) + 1, SeqCst);
        tokio::time::sleep(Duration::from_millis(20)).await;
        UNDER_WAY.fetch_sub(1, SeqCst);
        if method == Method::PUT { StatusCode::OK } else { StatusCode::NOT_FOUND }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let cloud = LazyCloud::with_s3(&format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());

    let root = tempfile::tempdir().unwrap();
    let (_, lock) = locked(&on_disk(root.path()), "a").await;
    let cluster = Store::open("s3://b", &cloud).unwrap().cluster("a").unwrap();
    let uploads = BundleUploads::start(&cluster, &lock, &[]).await.unwrap();
    let batches = (0..4).map(|batch| {
        let bundle = |number| cluster.encode(Object::Bundle(&format!("{batch}-{number}")), "");
        uploads.upload(&lock, (0..10).map(bundle).collect(), PATIENT)
    });
    assert!(join_all(batches).await.iter().all(Result::is_ok));
    assert!(MOST.load(SeqCst) <= PARALLEL_REQUESTS);
}

#[tokio::test]
async fn bundles_that_a_bulk_upload_only_counted_are_written_singly() {
    let singles = std::sync::Arc::new(AtomicUsize::new(0));
    let written = singles.clone();
    let mock = Mock::start(move |seen: &Received| {
        let path = seen.head.uri.path();
        let is_there = match (&seen.head.method, path.contains("/passing-")) {
            (&Method::PUT, true) => written.fetch_add(1, SeqCst) < 2,
            (_, true) => written.load(SeqCst) == 2,
            (method, false) => method != Method::GET,
        };
        reply(if is_there { 200 } else { 404 }, json!({ "Number Files Created": 2 }))
    })
    .await;
    let variables = [
        ("OS_AUTH_URL", mock.origin.clone()),
        ("OS_TOKEN", "t".into()),
        ("OS_OBJECT_STORE_ENDPOINT_OVERRIDE", format!("{}/v1/AUTH_p1", mock.origin)),
    ];
    let cloud = LazyCloud::with_variables(&variables).await.unwrap();
    let root = tempfile::tempdir().unwrap();
    let (_, lock) = locked(&on_disk(root.path()), "a").await;
    let cluster = on_swift(&cloud, "kops").cluster("a").unwrap();
    let uploads = BundleUploads::start(&cluster, &lock, &[]).await.unwrap();
    let bundles = ["1", "2"].map(|name| cluster.encode(Object::Bundle(name), ""));
    uploads.upload(&lock, bundles.into(), PATIENT).await.unwrap();
    assert!(mock.requests().iter().any(|it| it.contains("extract-archive")));
    assert_eq!(singles.load(SeqCst), 2);
}

#[tokio::test]
async fn each_object_has_its_released_path_and_is_offered_to_its_readers_alone() {
    use layout::BackupObject::{self, Alarm, Answer, Hold, Request, Snapshot, Summary};
    let (cluster, lock) = locked(&on_swift(&sandbox().await, "kops"), "a").await;
    cluster.save(&lock, None, &manifests(1)).await.unwrap();
    let uploads = BundleUploads::start(&cluster, &lock, &[]).await.unwrap();
    let (nobody, planes, by_url) = ((false, false), (true, false), (false, true));
    let backups = |object| Object::Backups("c1", object);
    for (object, path, offered) in [
        (Object::Manifests, "manifests.json", nobody),
        (Object::Revision(7), "revisions/000007.json", nobody),
        (Object::Index, "index.json", nobody),
        (Object::Lock, "lock.json", planes),
        (Object::Document("keys"), "documents/keys.json", nobody),
        (Object::Published, "blobs/published.json", planes),
        (Object::Nodeup { sha256: "ab" }, "blobs/nodeup-ab", (true, true)),
        (Object::Bundle("9-nodes-1"), "blobs/passing-9-nodes-1", by_url),
        (backups(BackupObject::Document("keys")), "backups/c1/keys.json", nobody),
        (backups(Request), "backups/c1/request.json", planes),
        (backups(Answer), "backups/c1/answer.json", planes),
        (backups(Alarm), "backups/c1/alarm.json", planes),
        (backups(Summary { backup: "b" }), "backups/c1/b/backup.json", planes),
        (backups(Hold { backup: "b" }), "backups/c1/b/hold", planes),
        (backups(Snapshot { backup: "b", etcd: "main" }), "backups/c1/b/main.db.gz", planes),
    ] {
        assert_eq!(object.path(), path);
        let url = uploads.url(nodeup_bundle::Verb::Get, object, PATIENT);
        assert_eq!((cluster.control_plane_path(object).is_ok(), url.is_ok()), offered, "{path}");
    }
}

#[tokio::test]
async fn documents_and_messages_are_stored_in_format_1() {
    let root = tempfile::tempdir().unwrap();
    let (cluster, lock) = locked(&on_disk(root.path()), "a").await;
    cluster.write(&lock, &Note("x".into())).await.unwrap();
    cluster.publish(&lock, &json!({"revision": 3})).await.unwrap();
    let stored = |path| std::fs::read_to_string(root.path().join("state/a").join(path)).unwrap();
    let note = "{\n  \"kind\": \"note\",\n  \"format\": 1,\n  \"data\": \"x\"\n}\n";
    assert_eq!(stored("documents/note.json"), note);
    assert_eq!(stored("blobs/published.json"), r#"{"format":1,"content":{"revision":3}}"#);
}

#[test]
fn odd_urls_and_names_are_refused() {
    let open = |url| Store::open(url, &LazyCloud::new(None));
    for url in ["kops", "gs://kops", "swift://", "swift:///a", "swift://a/../b", "file://"] {
        assert!(message(open(url)).contains("swift://CONTAINER"), "{url}");
    }
    let store = open("swift://kops/team/").unwrap();
    assert_eq!(store.backend.url("a/lock.json"), "swift://kops/team/a/lock.json");
    for name in ["", ".", "..", "a/b", "a b"] {
        assert!(store.cluster(name).is_err(), "{name}");
    }
}
