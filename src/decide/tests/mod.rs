//! Decisions on made-up snapshots of one small cluster.

mod classes;
mod guards;
mod hibernation;
mod intents;
mod members;
mod restores;
mod topologies;

use std::rc::Rc;

use futures::FutureExt;
use nodeup_bundle::{Backup, Published};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::channel::Versions;
use crate::engine::{Found, Owner, Resource};
use crate::model::{Offerings, Topology};
use crate::openstack::octavia;
use crate::resources::{ClusterKeys, Server, Settings, Volume};
use crate::spec::{Input, Mode};
use crate::store::{Stored, StoredBackup};

const NAME: &str = "c.k8s.local";
const OPENSTACK: &str = "  cloudConfig:\n    openstack:\n";
const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// What takes the place of [`OPENSTACK`], for a balancer of this type.
fn with_balancer(kind: &str) -> String {
    format!(
        "  api: {{loadBalancer: {{type: {kind}}}}}\n{OPENSTACK}      loadbalancer: {{provider: amphora}}\n"
    )
}

fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// Each edit is a piece of `cluster.yaml`, and what stands in its place.
fn draft(edits: &[(&str, &str)]) -> Snapshot {
    let text = edits.iter().fold(include_str!("cluster.yaml").to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    });
    let mut input = Input::default();
    input.read("cluster.yaml", text.as_bytes());
    let manifests = input.apply(NAME, None, Mode::Create).unwrap().manifests;
    let spec = Rc::new(manifests.resolve().unwrap());
    let network =
        json!({"id": "x", "name": "external", "admin_state_up": true, "router:external": true});
    let offerings = Offerings {
        has_octavia: true,
        flavors: parse(json!([{"id": "1", "name": "medium", "vcpus": 2, "ram": 4096, "disk": 40}])),
        images: parse(json!([{"id": "2", "name": "debian", "status": "active"}])),
        key_pairs: parse(json!([{"name": "mine"}])),
        networks: parse(json!([network])),
        topology: Topology {
            balancer_api: spec.cluster.api.load_balancer.as_ref().map(|_| octavia::Api::Octavia),
            ..Topology::default()
        },
        ..Offerings::default()
    };
    let id = "0123456789ab".to_owned();
    Snapshot {
        owner: Owner { cluster: NAME.into(), id: id.clone() },
        stored: Some(Stored { id, revision: 2, author: String::new(), time: NOW, manifests }),
        update: Some(UpdateInputs {
            versions: Versions::pin(&spec.cluster, None).now_or_never().unwrap().unwrap(),
            spec,
            offerings,
            revisions: Default::default(),
            unreachable_addons: Vec::new(),
            kept_keys: None,
            backups_url: String::new(),
        }),
        ..Snapshot::default()
    }
}

/// A cluster that was built from `cluster.yaml` as it is, and whose spec now has these edits. Of
/// its resources it has those that guards look at.
fn live(edits: &[(&str, &str)]) -> Snapshot {
    let target = allowed(&draft(&[]), &Intent::update()).unwrap().target.unwrap();
    let mut applied = target.after.clone().unwrap();
    applied.pins.in_service = true;
    applied.pins.addresses.insert("plane-1".into(), [10, 20, 1, 9].into());
    let mut observed = vec![
        server("plane", 1, "ControlPlane", "1.35.7"),
        server("work-1", 1, "Node", "1.35.7"),
        server("work-1", 2, "Node", "1.35.7"),
        found::<ClusterKeys>("pki", Keys::without_keysets().unwrap()),
    ];
    for etcd in ["main", "events"] {
        let name = format!("etcd-{etcd}-a");
        applied.pins.founders.insert(name.clone());
        applied.pins.etcd_members.insert(etcd.into(), [("a".into(), name.clone())].into());
        observed.push(found::<Volume>(
            &name,
            parse(json!({"id": name, "status": "in-use", "size": 20})),
        ));
    }
    observed.push(published(&target));
    Snapshot { applied, observed, ..draft(edits) }
}

fn published(target: &UpdateTarget) -> Observed {
    let settings = target.model.blueprint.all::<Settings>().next().unwrap();
    let mut stored = json!(Published {
        revision: 1,
        slots: Default::default(),
        store_credential: None,
        upload_form: None,
        addons: settings.addons(&settings.endpoint, "", "").unwrap(),
        backups: settings.backups,
        backup_store: None,
        workers: None,
    });
    (stored["site"], stored["credential"]) =
        (json!(settings.endpoint), json!({"id": "", "secret": ""}));
    found::<Settings>("kubernetes", parse(stored))
}

/// Its id is its name.
fn found<R: Resource>(name: &str, details: R::Details) -> Observed {
    Observed::new::<R>(Found::new(name, name, details))
}

fn server(group: &str, number: u32, role: &str, kubernetes: &str) -> Observed {
    server_with(
        group,
        number,
        json!({"kopstack.role": role, "kopstack.input.kubernetesVersion": kubernetes}),
    )
}

fn server_with(group: &str, number: u32, mut metadata: Value) -> Observed {
    type Details = <Server as Resource>::Details;
    let name = format!("{group}-{number}");
    metadata["kopstack.group"] = json!(group);
    let server = parse(json!({"id": name, "name": name, "status": "ACTIVE", "metadata": metadata}));
    found::<Server>(&name, Details { server, ports: Vec::new() })
}

fn restore(kubernetes: &str, etcd: &str) -> Intent {
    let snapshot = nodeup_bundle::Snapshot {
        etcd_version: etcd.into(),
        revision: 7,
        database_size: 1,
        size: 1,
        sha256: String::new(),
    };
    let record = Backup {
        time: 0,
        is_manual: true,
        kubernetes_version: kubernetes.into(),
        etcd: [("main".into(), snapshot)].into(),
        nodes: Default::default(),
        state_key: None,
    };
    Intent::Restore(StoredBackup {
        cluster_id: "0123456789ab".into(),
        id: "b".into(),
        record,
        place: None,
    })
}

fn allowed(snapshot: &Snapshot, intent: &Intent) -> Result<Decision> {
    let decision = decide(snapshot, intent, NOW)?;
    Error::all(decision.refusals.clone()).map(|()| decision)
}

#[track_caller]
fn assert_refused(snapshot: &Snapshot, intent: &Intent, words: &str) {
    let said = allowed(snapshot, intent).err().map(|error| error.to_string()).unwrap_or_default();
    assert!(said.contains(words), "expected {words:?} in {said:?}");
}
