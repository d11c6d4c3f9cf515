//! The harm that the table of classes finds in the edits since the revisions that run.

use std::collections::BTreeMap;

use super::Evidence;
use super::servers::{ServerDetails, control_planes, servers};
use crate::engine::{Action, Change, Key, Plan, Resource};
use crate::error::{Error, Result};
use crate::resources::Server;
use crate::spec::{
    Class, FieldEdit, Group, Harm, Kind, Manifests, Proof, Resolved, Revision, flag_text,
};

/// An earlier revision, and what has been edited since.
pub struct Earlier {
    pub spec: Resolved,
    pub edits: Vec<FieldEdit>,
}

/// Those that were read, by their number.
pub fn earlier(
    revisions: &BTreeMap<u64, Manifests>,
    manifests: &Manifests,
    spec: &Resolved,
) -> BTreeMap<u64, Earlier> {
    let now = std::cell::LazyCell::new(|| Revision::new(manifests, spec));
    let read = |(number, manifests): (&u64, &Manifests)| {
        let spec = manifests.view().ok()?;
        Some((*number, Earlier { edits: Revision::new(manifests, &spec).edits_to(&now), spec }))
    };
    revisions.iter().filter_map(read).collect()
}

impl Earlier {
    /// The edits that do the harm of their class, as this group's servers see it.
    pub fn harmful(&self, now: &Resolved, group: &str) -> Vec<&FieldEdit> {
        let values = |of: fn(&_, &_) -> Vec<String>, spec: &Resolved| {
            let own = spec.groups.iter().find(|it| it.name == group);
            of(&spec.cluster, own.unwrap_or(&Group::default()))
        };
        let does_harm = |edit: &&FieldEdit| match edit.class.harm {
            Harm::None => false,
            Harm::Disrupts(proof) | Harm::Refused(proof) => match proof {
                Proof::Edit => true,
                Proof::Loss(of) => {
                    let kept = values(of, now);
                    values(of, &self.spec).iter().any(|value| !kept.contains(value))
                }
                Proof::Observed => false,
            },
        };
        let own = self.edits.iter().filter(|it| it.group.as_ref().is_none_or(|it| it == group));
        own.filter(does_harm).collect()
    }
}

/// Whether it says that a server was made from other values, and so has to go sooner or later.
pub fn is_stale(change: &Change) -> bool {
    change.key.kind == Server::KIND && matches!(change.action, Action::Outdated | Action::Replace)
}

/// A value that any control plane runs is allowed, so there is always a way back. Without one, the
/// other servers and the last update tell what etcd's data was written with.
pub fn none_refused(evidence: &Evidence<'_>) -> Result<()> {
    let Evidence { pins, observed, applied, earlier, spec, plan, revision, .. } = evidence;
    let planes = Vec::from_iter(control_planes(observed));
    let mut running = Vec::from_iter(planes.iter().map(|(_, it)| it.revision()));
    if planes.is_empty() {
        running.extend(servers(observed).map(|(_, it)| it.revision()));
        running.extend(applied.revisions().last());
    }
    if !pins.in_service || running.contains(revision) {
        return Ok(());
    }
    let mut known = Vec::new();
    for earlier in running.iter().filter_map(|it| earlier.get(it)) {
        let mut harmful = earlier.harmful(spec, "");
        harmful.retain(|edit| matches!(edit.class.harm, Harm::Refused(_)));
        known.push(harmful);
    }
    let is_shared = |edit: &&FieldEdit| {
        known.iter().all(|edits| edits.iter().any(|it| it.class.text == edit.class.text))
    };
    let text = |value: &Option<_>| value.as_ref().map_or("unset".into(), flag_text);
    let describe = |FieldEdit { path, old, new, class, .. }: &FieldEdit| {
        (path.clone(), format!("{} -> {}: {}", text(old), text(new), class.text))
    };
    let refused: Vec<_> = match known.first() {
        Some(edits) => edits.iter().copied().filter(is_shared).map(describe).collect(),
        None => noted(plan, &planes).into_iter().collect(),
    };
    if refused.is_empty() {
        return Ok(());
    }
    let paths = Vec::from_iter(refused.iter().map(|it| it.0.as_str())).join(", ");
    let details = refused.iter().map(|(path, change)| format!("{path}, {change}"));
    Err(details
        .fold(Error::new(format!("a live cluster cannot change {paths}")), Error::detail)
        .hint("put the earlier value back, or move the workloads to a new cluster"))
}

/// Where no revision can be read, what all the control planes have noted still tells. Gives the
/// field's path, and its change.
fn noted(plan: &Plan, planes: &[(&Key, &ServerDetails)]) -> Option<(String, String)> {
    let is_plane = |it: &&Change| is_stale(it) && planes.iter().any(|(key, _)| **key == it.key);
    let fields = Vec::from_iter(plan.changes.iter().filter(is_plane).flat_map(|it| &it.fields));
    fields.iter().find_map(|field| {
        let path = format!("spec.{}", field.field);
        let class = Class::of(Kind::Cluster, &path)?;
        let is_shared = fields.iter().filter(|it| it.field == field.field).count() == planes.len();
        let (old, new) = (field.removed.concat(), field.added.concat());
        (matches!(class.harm, Harm::Refused(Proof::Loss(_))) && is_shared && !old.is_empty())
            .then(|| (path, format!("{old} -> {new}: {}", class.text)))
    })
}
