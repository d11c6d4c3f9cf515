//! The manager against a real API server. `tests/lab/addons` starts one and runs these one by one.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use nodeup_bundle::{Bundled, Checksum, Download, ImageMirror, PodNetwork, Upstream, decode, yaml};

use super::*;

mod upstream;

const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kopstack-addons";

struct Lab {
    api: Api,
    client: Client,
    directory: PathBuf,
    swift: RefCell<BTreeMap<&'static str, String>>,
}

impl Lab {
    fn new() -> Self {
        let directory = PathBuf::from(std::env::var("LAB_ADDONS_DIR").unwrap());
        let pem = |name| fs::read_to_string(directory.join(name)).unwrap();
        let api = Api::new(&pem("ca.crt"), &pem("admin.pem")).unwrap();
        for path in [AddonStatus::PATH, LEASE] {
            unless_status(404, api.send("DELETE", path, &json!({}))).unwrap();
        }
        let client = Client::public(&Default::default()).unwrap();
        Self { api, client, directory, swift: RefCell::default() }
    }

    fn manager(&self, node: &'static str) -> Manager<'_> {
        Manager::new(node, &self.api, &self.client, self.directory.join("cache"))
    }

    /// One turn, as if every pause were over.
    fn turn(&self, manager: &mut Manager, revision: u64, set: &Addons) -> AddonStatus {
        manager.schedule = Schedule::default();
        let store = |url: &str| {
            Ok(self
                .swift
                .borrow()
                .get(&url["swift://".len()..])
                .ok_or(anyhow!("404"))?
                .clone()
                .into())
        };
        manager.reconcile(revision, set, &store).unwrap();
        AddonStatus::from_config_map(&self.api.get(AddonStatus::PATH).unwrap()).unwrap()
    }

    fn get(&self, path: &str) -> Option<Value> {
        let found = unless_status(404, self.api.get(path)).unwrap();
        found.filter(|object| object["metadata"]["deletionTimestamp"].is_null())
    }

    /// The data of a ConfigMap made by [`note`].
    fn note(&self, name: &str) -> Option<Value> {
        self.get(&format!("{CONFIG_MAPS}/{name}")).map(|found| found["data"].clone())
    }
}

fn note(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

fn objects(name: &str, objects: &[Value]) -> Addon {
    Addon { name: name.into(), content: AddonContent::Objects(objects.into()) }
}

fn url(url: &str) -> Addon {
    Addon { name: url.into(), content: AddonContent::Url(url.into()) }
}

fn set(list: &[Addon]) -> Addons {
    let pod_network = PodNetwork { name: "calico".into(), settings: BTreeMap::new() };
    Addons { kubernetes: "1.34.3".into(), helm: BTreeMap::new(), pod_network, list: list.into() }
}

fn failing(status: &AddonStatus) -> Vec<&str> {
    status.failures().map(|(name, _)| name).collect()
}

#[test]
#[ignore = "needs tests/lab/addons"]
fn what_left_is_pruned_but_for_definitions_namespaces_and_claims() {
    let all = yaml::objects(
        b"
{apiVersion: lab.test/v1, kind: Thing, metadata: {name: thing, namespace: kept}}
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: kept}}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: claim, namespace: kept}
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.lab.test}
spec:
  group: lab.test
  scope: Namespaced
  names: {kind: Thing, plural: things}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]",
    );
    let lab = Lab::new();
    let mut manager = lab.manager("a");
    let first = set(&[objects("one", &all.unwrap())]);
    // On a busy machine the new kind may be served only at a later turn.
    assert!((0..20).any(|_| failing(&lab.turn(&mut manager, 1, &first)).is_empty()));
    let thing = "/apis/lab.test/v1/namespaces/kept/things/thing";
    assert!(lab.get(thing).is_some());

    // As after a restart: only the cluster remembers what was applied.
    assert!(lab.turn(&mut lab.manager("a"), 2, &set(&[])).addons.is_empty());
    assert!(lab.get(thing).is_none());
    for kept in [
        "/api/v1/namespaces/kept",
        "/api/v1/namespaces/kept/persistentvolumeclaims/claim",
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/things.lab.test",
    ] {
        assert!(lab.get(kept).is_some(), "{kept}");
    }
}

#[test]
#[ignore = "needs tests/lab/addons"]
fn fields_and_objects_follow_the_addon_and_an_object_may_move() {
    let lab = Lab::new();
    let mut manager = lab.manager("a");
    let role = |namespace: &str| {
        let metadata = json!({"name": "lab:a b", "namespace": namespace});
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata})
    };
    let uids = || {
        [
            "/apis/rbac.authorization.k8s.io/v1/clusterroles/lab:a%20b",
            &format!("{CONFIG_MAPS}/moves"),
        ]
        .map(|path| lab.get(path).unwrap()["metadata"]["uid"].clone())
    };
    let (moves, goes) = (note("moves", json!({})), note("goes", json!({})));
    let before = [note("stays", json!({"a": "1", "b": "1"})), goes, moves.clone(), role("x")];
    lab.turn(&mut manager, 1, &set(&[objects("one", &before)]));
    let first_uids = uids();

    let after =
        [objects("one", &[note("stays", json!({"a": "2"})), role("y")]), objects("two", &[moves])];
    assert!(failing(&lab.turn(&mut manager, 2, &set(&after))).is_empty());
    assert_eq!((lab.note("stays"), lab.note("goes")), (Some(json!({"a": "2"})), None));
    assert_eq!(uids(), first_uids);

    let version = || lab.get(AddonStatus::PATH).unwrap()["metadata"]["resourceVersion"].clone();
    let settled = version();
    lab.turn(&mut manager, 2, &set(&after));
    assert_eq!(version(), settled);
}

#[test]
#[ignore = "needs tests/lab/addons"]
fn an_object_that_two_addons_name_outlives_one_of_them() {
    let lab = Lab::new();
    let mut manager = lab.manager("a");
    let wanted =
        set(&[objects("one", &[note("both", json!({"by": "one"}))]), url("swift://c/two")]);
    for (name, by) in [("both", "two"), ("other", "one")] {
        lab.swift.borrow_mut().insert("c/two", note(name, json!({"by": "two"})).to_string());
        lab.turn(&mut manager, 1, &wanted);
        assert!(lab.note("both").is_some());
        lab.turn(&mut manager, 1, &wanted);
        assert_eq!(lab.note("both"), Some(json!({"by": by})));
    }
}

#[test]
#[ignore = "needs tests/lab/addons"]
fn a_failure_holds_up_no_other_addon_and_is_retried() {
    let lab = Lab::new();
    let mut manager = lab.manager("a");
    let download = Download {
        url: "http://127.0.0.1:8080/".into(),
        checksum: Checksum::Sha256("0".repeat(64)),
    };
    let upstream = Some(Upstream::Manifest(download));
    let tampered = Bundled {
        version: None,
        upstream,
        patches: vec![],
        objects: vec![],
        images: ImageMirror::None,
        growth: None,
    };
    let wanted = set(&[
        Addon { name: "tampered".into(), content: AddonContent::Bundled(tampered.into()) },
        url("swift://c/late.yaml"),
        objects("invalid", &[note("Not_A_Name", json!({})), note("sibling", json!({}))]),
        objects("fine", &[note("fine", json!({}))]),
    ]);
    let status = lab.turn(&mut manager, 1, &wanted);
    assert_eq!(failing(&status), ["invalid", "swift://c/late.yaml", "tampered"]);
    assert!(status.addons["tampered"].problem.as_ref().unwrap().contains("has SHA-256"));
    assert!(lab.note("fine").is_some() && lab.note("sibling").is_some());

    for text in ["first", "second"] {
        lab.swift
            .borrow_mut()
            .insert("c/late.yaml", note("late", json!({"text": text})).to_string());
        assert_eq!(failing(&lab.turn(&mut manager, 1, &wanted)), ["invalid", "tampered"]);
        assert_eq!(lab.note("late"), Some(json!({"text": text})));
    }

    // Neither an unreadable file nor a mistyped successor removes anything.
    lab.swift.borrow_mut().clear();
    lab.turn(&mut manager, 1, &wanted);
    let status = lab.turn(&mut manager, 2, &set(&[url("swift://c/typo.yaml")]));
    assert_eq!(failing(&status), ["swift://c/late.yaml", "swift://c/typo.yaml"]);
    assert!(lab.note("late").is_some() && lab.note("sibling").is_none());
    lab.turn(&mut manager, 3, &set(&[]));
    assert!(lab.note("late").is_none());
}

#[test]
#[ignore = "needs tests/lab/addons"]
fn one_control_plane_applies_and_never_an_older_revision() {
    let lab = Lab::new();
    let (mut a, mut b) = (lab.manager("a"), lab.manager("b"));
    let by = |text: &str| set(&[objects("one", &[note("by", json!({"text": text}))])]);
    lab.turn(&mut a, 5, &by("a"));
    assert_eq!(lab.turn(&mut b, 6, &by("b")).node, "a");

    // `a` lives and renews its lease, but never learns of revision 6.
    let mut turns = (0..120).map(|_| {
        std::thread::sleep(Duration::from_secs(1));
        lab.turn(&mut a, 5, &by("a"));
        lab.turn(&mut b, 6, &by("b"))
    });
    assert_eq!(turns.find(|status| status.revision == 6).unwrap().node, "b");

    lab.api.send("DELETE", LEASE, &json!({})).unwrap();
    assert_eq!(lab.turn(&mut a, 5, &by("a")).revision, 6);
    assert_eq!(lab.note("by"), Some(json!({"text": "b"})));
}
