//! The versions that move: those of the servers' programs, of etcd, and of the add-ons.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::addons;
use crate::engine::{Key, Observed};
use crate::guards::fields::is_stale;
use crate::guards::{Evidence, etcd_skew};
use crate::resources::Settings;

/// The inputs of a server that are versions, each with its component.
const PROGRAMS: [(&str, &str); 4] = [
    ("kubernetesVersion", "kubernetes"),
    ("containerd.version", "containerd"),
    ("containerd.runc.version", "runc"),
    ("cniPlugins", "cni-plugins"),
];

/// Serialized, it is a line of a plan's `versions`.
#[derive(Clone, Serialize)]
pub struct VersionMove {
    pub component: String,
    pub old: String,
    pub new: String,
    /// Those that have the old one. An add-on has none.
    #[serde(skip)]
    pub servers: Vec<Key>,
    /// Names the Kubernetes that an add-on waits for all control planes to have.
    #[serde(rename = "note")]
    pub wait: Option<String>,
}

pub fn moves(
    Evidence { plan, observed, spec, versions, .. }: &Evidence<'_>,
    etcd: &etcd_skew::Running,
    is_waiting: bool,
) -> Vec<VersionMove> {
    let mut moves: BTreeMap<_, Vec<Key>> = BTreeMap::new();
    for change in plan.changes.iter().filter(|it| is_stale(it)) {
        for field in &change.fields {
            let program = PROGRAMS.iter().find(|(input, _)| *input == field.field);
            let (old, new) = (field.removed.concat(), field.added.concat());
            if let Some((_, name)) = program.filter(|_| !old.is_empty() && !new.is_empty()) {
                moves.entry((name.to_string(), old, new)).or_default().push(change.key.clone());
            }
        }
    }
    let wanted = etcd_skew::wanted(&spec.cluster, versions);
    for (key, members) in &etcd.servers {
        for (name, old) in members {
            if let Some(new) = wanted.get(name).filter(|new| *new != old) {
                let entry = moves.entry((format!("etcd {name}"), old.to_string(), new.to_string()));
                entry.or_default().push(key.clone());
            }
        }
    }
    let published = observed.iter().find_map(Observed::details::<Settings>);
    let live = published.map(|it| &it.published.addons);
    let addons = live.into_iter().flat_map(|live| addons::moves(live, &spec.cluster, versions));
    let all = moves.into_iter().chain(addons.map(|it| (it, Vec::new())));
    let all = all.map(|((component, old, new), servers)| {
        let wait = (is_waiting && servers.is_empty())
            .then(|| format!("once all control planes have {}", versions.kubernetes));
        VersionMove { component, old, new, servers, wait }
    });
    all.collect()
}
