//! Encrypted state. The scenarios play the control planes' part; the lab's `proof` has the real ones.

mod forgery;
pub mod kills;
mod markers;
mod previews;
pub mod restores;

use std::io::Write;

use age::secrecy::ExposeSecret;
use nodeup_bundle::{Sealed, SealingKey, sha256};
use serde_json::{Value, json};

use crate::support::{Cluster, Run, World, fixture, text};

pub const NAME: &str = "sealed.k8s.local";
pub const KEY: &str = "KOPSTACK_STATE_KEY";
pub const RECONCILE: &str =
    "reconcile cluster --yes --cloudonly --control-plane-interval 0 --node-interval 0";

pub struct Person {
    pub identity: String,
    pub public: String,
}

impl Person {
    #[expect(deprecated, reason = "most users have keys of this kind")]
    pub fn new() -> Self {
        let key = age::x25519::Identity::generate();
        Self {
            identity: key.to_string().expose_secret().into(),
            public: key.to_public().to_string(),
        }
    }

    fn post_quantum() -> Self {
        let key = age::pq::Identity::generate();
        Self {
            identity: key.to_string().expose_secret().into(),
            public: key.to_public().to_string(),
        }
    }

    /// A command on this person's own machine.
    pub fn runs(&self, cluster: &Cluster, args: &str) -> Run {
        let memory = cluster.world.path(&self.public[..20]).display().to_string();
        cluster.kopstack(args).env(KEY, &self.identity).env("XDG_STATE_HOME", memory)
    }
}

/// A sandbox whose commands have this person's key.
pub fn world_of(person: &Person) -> World {
    let mut world = World::sandbox("");
    world.set_var(KEY, person.identity.clone());
    world
}

fn manifest() -> String {
    let key = json!({
        "apiVersion": "kops.k8s.io/v1alpha2", "kind": "SSHCredential",
        "metadata": {"name": "admin", "labels": {"kops.k8s.io/cluster": NAME}},
        "spec": {"publicKey": fixture("id.pub").trim()},
    });
    let spec = fixture("two-servers.yaml").replace("two.k8s.local", NAME);
    format!("{}---\n{key}\n", spec.replace("maxSize: 3", "maxSize: 1"))
}

/// A stored cluster that has never had a plain object.
pub fn sealed<'a>(world: &'a World, owner: &Person) -> Cluster<'a> {
    world.kopstack("create -f - --recipient").arg(&owner.public).stdin(&manifest()).succeeds();
    Cluster::named(world, NAME)
}

fn path(object: &str) -> String {
    format!("/kops/{NAME}/{object}")
}

/// The id of the key that an object is sealed with.
fn key_of(world: &World, object: &str) -> Option<String> {
    Sealed::parse(&world.api.download(&path(object))).map(|it| it.key)
}

/// The keys that the manifests, the revisions and the documents are sealed with.
fn keys_of_documents(world: &World) -> Vec<Option<String>> {
    let objects = world.api.list("object-store", "/kops");
    let names =
        objects.iter().filter_map(|it| text(&it["name"]).strip_prefix(NAME)?.strip_prefix('/'));
    let is_document = |name: &&str| {
        ["manifests", "revisions/", "documents/"].iter().any(|it| name.starts_with(it))
    };
    let mut keys = Vec::from_iter(names.filter(is_document).map(|name| key_of(world, name)));
    keys.sort();
    keys.dedup();
    keys
}

fn key_id(cluster: &Cluster) -> Option<String> {
    let listed = cluster.kopstack("get recipients -o json").run();
    (listed.code == 0).then(|| text(&listed.json()["stateKeyId"]).into())
}

/// Leaves a backup as the present control plane would, in the folder that it was told of.
pub fn take_backup(world: &World, id: &str, content: &str) -> String {
    let store = world.bundle("control-1")["control_plane"]["store"].take();
    take_backup_in(world, &format!("/{}", text(&store["backups_path"])), id, content)
}

/// Returns the snapshot's path.
pub fn take_backup_in(world: &World, folder: &str, id: &str, content: &str) -> String {
    let key = world.bundle("control-1")["control_plane"]["store"]["keys"]["own"].take();
    let key: Option<SealingKey> = serde_json::from_value(key).unwrap();
    let snapshot = key.as_ref().map_or(content.into(), |key| {
        let mut sealer = key.seal_stream(Sealed::SNAPSHOT, Vec::new()).unwrap();
        sealer.write_all(content.as_bytes()).unwrap();
        sealer.finish().unwrap()
    });
    let main = json!({
        "etcd_version": "3.5.21", "revision": 900, "database_size": 4096, "size": snapshot.len(),
        "sha256": sha256(&snapshot),
    });
    let backup = json!({
        "time": 1_767_323_045, "is_manual": false, "kubernetes_version": "1.33.4",
        "etcd": {"main": main}, "nodes": [], "state_key": key.map(|it| it.id),
    });
    let backup: nodeup_bundle::Backup = serde_json::from_value(backup).unwrap();
    world.api.upload(&format!("{folder}{id}/main.db.gz"), snapshot);
    world.api.upload(&format!("{folder}{id}/backup.json"), backup.encode().unwrap());
    format!("{folder}{id}/main.db.gz")
}

/// The ids of the keys that the control plane has: its own, and that of the settings at its birth.
fn held(world: &World) -> [Value; 2] {
    let keys = world.bundle("control-1")["control_plane"]["store"]["keys"].take();
    ["own", "former"].map(|it| keys[it]["id"].clone())
}

#[test]
fn the_settings_follow_each_change_of_key_once_the_control_planes_have_it() {
    let (ann, bob) = (Person::new(), Person::post_quantum());
    let world = world_of(&ann);
    let cluster = Cluster::small(&world, NAME).without_warnings();
    cluster.apply();
    let settings = || key_of(&world, "blobs/published.json");
    let encrypt = format!("encrypt cluster --recipient {} --recipient {}", ann.public, bob.public);
    let preview = cluster.kopstack(&encrypt).metered().succeeds();
    assert_eq!(preview.prints("Must specify --yes").writes(), 0);

    let mut former = None;
    for command in [&encrypt, &format!("delete recipient {}", bob.public), "decrypt cluster"] {
        cluster
            .kopstack(&format!("{command} --yes"))
            .succeeds()
            .prints("control planes are outdated");
        let key = key_id(&cluster);
        assert!(key != former && settings() == former);
        assert_eq!(keys_of_documents(&world), std::slice::from_ref(&key));
        cluster.kopstack(&format!("{command} --yes")).succeeds().prints("Nothing is left to do");
        let preview = cluster.preview();
        preview.prints("stateKey").prints("1 outdated");
        if key.is_some() {
            preview.says("until the control planes are replaced");
        }
        let bobs = bob.runs(&cluster, "get all").run();
        assert_eq!(
            bobs.stderr.contains("is not a recipient"),
            command.starts_with("delete"),
            "{bobs}"
        );

        cluster.kopstack(RECONCILE).succeeds();
        assert_eq!(held(&world), [json!(key), json!(former)]);
        assert_eq!(settings(), key);
        cluster.preview().prints("No changes need to be applied").omits("warning");
        former = key;
    }
    cluster.kopstack("update cluster").without_env(KEY).succeeds();
    cluster.kopstack("delete cluster --yes").without_env(KEY).succeeds();
    assert_eq!(world.holdings(), [""; 0]);
}

#[test]
fn the_identity_comes_from_a_variable_a_file_or_a_command() {
    let (ann, bob, world) = (Person::new(), Person::new(), World::offline());
    let create = || world.kopstack("create -f - --recipient").arg(&ann.public).stdin(&manifest());
    create().fails().says("no state key was given");
    create().env(KEY, &bob.identity).fails().says("would not open the cluster");
    let wrong = world.kopstack("create -f - --recipient").arg(&ann.identity).stdin(&manifest());
    wrong.fails().says("must be an age public key").omits(&ann.identity);
    assert!(!world.path("state").exists());
    create().env(KEY, &ann.identity).succeeds().says("if the only key");

    let get =
        |name: &str, value: &str| Cluster::named(&world, NAME).kopstack("get all").env(name, value);
    let file = format!("# created: today\r\n{}\r\n\r\n  {}\r\n", bob.identity, ann.identity);
    let utf16 =
        format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    world.write("my keys.txt", &file);
    world.write("powershell.txt", utf16);
    get(KEY, &file).succeeds();
    get("KOPSTACK_STATE_KEY_FILE", "~/my keys.txt").succeeds();
    get("KOPSTACK_STATE_KEY_FILE", "powershell.txt").succeeds();
    get("KOPSTACK_STATE_KEY_COMMAND", "echo ran >>log; cat 'my keys.txt'").succeeds();
    assert_eq!(world.read("log"), "ran\n");

    get("KOPSTACK_STATE_KEY_COMMAND", "exit 3")
        .fails()
        .says("KOPSTACK_STATE_KEY_COMMAND")
        .says("3");
    get("KOPSTACK_STATE_KEY_FILE", &ann.identity).fails().says("_FILE").omits(&ann.identity);
    get(KEY, &ann.identity[..40])
        .fails()
        .says("line 1 is not an age identity")
        .omits(&ann.identity[..40]);
}

#[test]
fn a_cluster_without_its_key_hides_no_other_and_a_plain_one_runs_no_command() {
    let (ann, world) = (Person::new(), World::offline());
    world
        .kopstack("create -f - --recipient")
        .arg(&ann.public)
        .env(KEY, &ann.identity)
        .stdin(&manifest())
        .succeeds();
    let plain = Cluster::small(&world, "plain.k8s.local");
    let listed = world.kopstack("get clusters").succeeds();
    listed
        .prints("ENCRYPTED")
        .prints("sealed.k8s.local\topenstack\t-\tno key\t*")
        .prints("plain.k8s.local");
    assert_eq!(
        world
            .kopstack("get clusters -o json")
            .succeeds()
            .says("is encrypted")
            .json()
            .as_array()
            .unwrap()
            .len(),
        1
    );
    plain.kopstack("get all").env("KOPSTACK_STATE_KEY_COMMAND", "exit 1").succeeds();
    plain.kopstack("rotate state-key --yes").fails().says("is not encrypted");
}

#[test]
fn no_change_of_recipients_locks_its_author_out_or_passes_for_done() {
    let ([ann, bob, eve], mut world) = ([(); 3].map(|()| Person::new()), World::offline());
    world.set_var(KEY, ann.identity.clone());
    let cluster = sealed(&world, &ann);
    let (first, run) =
        (key_id(&cluster), |verb: &str, who: &Person| cluster.kopstack(verb).arg(&who.public));
    run("create recipient", &bob).succeeds();
    assert_eq!(key_id(&cluster), first);
    run("create recipient --preview-only", &bob).fails().says("has the whole key already");
    run("encrypt cluster --yes --recipient", &eve).fails().says("is encrypted already");
    run("delete recipient --yes", &eve).fails().says("is not a recipient");
    run("delete recipient --yes", &ann).fails().says("would not open the cluster");
    bob.runs(&cluster, "delete recipient --yes").arg(&ann.public).succeeds();
    cluster.kopstack("get all").fails().says("is not a recipient").says(&bob.public);
}

/// The store was written by the first kopstack that could encrypt. It must always open.
#[test]
fn the_sealed_format_opens_in_a_store_and_by_hand() {
    let (mut world, files) =
        (World::offline(), ["keyring.json", "manifests.json", "documents/secrets.json"]);
    world.set_var(KEY, fixture("format-2/identity.txt"));
    for name in files {
        world.write(&format!("state/{NAME}/{name}"), fixture(&format!("format-2/{name}")));
    }
    let cluster = Cluster::named(&world, NAME);
    cluster.kopstack("get all").succeeds().prints("workers");
    cluster.kopstack("get secrets -o plaintext").succeeds().prints("registry.example");

    let unseal = |flags: &str| {
        world.kopstack(&format!("toolbox unseal state/{NAME}/documents/secrets.json {flags}"))
    };
    unseal(&format!("--keyring state/{NAME}/keyring.json")).succeeds().prints("registry.example");
    let key = fixture("format-2/state-key.txt");
    unseal("--key -").without_env(KEY).stdin(&key).succeeds().prints("registry.example");
    unseal("--key -").stdin(&key.replace('a', "b")).fails().says("holds no state key");
    let snapshot = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-2/main.db.gz");
    let opened = world.kopstack("toolbox unseal --key -").arg(snapshot).stdin(&key).succeeds();
    assert_eq!(opened.stdout, "a snapshot");
}
