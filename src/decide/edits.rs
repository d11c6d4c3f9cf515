//! The settings that a plan changes, from the revisions that the cloud and each server have.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::versions::{VersionMove, moves};
use crate::bootstrap;
use crate::engine::{Action, Change, Key, Observed, Plan, Resource};
use crate::guards::Evidence;
use crate::guards::etcd_skew::Running;
use crate::guards::fields::{Earlier, is_stale};
use crate::guards::servers::{ServerDetails, control_planes, servers};
use crate::model::ApplyStatus;
use crate::resources::{POLICY_FIELDS, Settings};
use crate::spec::{FieldEdit, Harm, Reach, Role};

/// A plan in the manifests' own terms.
#[derive(Clone, Default)]
pub struct SpecChanges {
    pub settings: Vec<Setting>,
    pub versions: Vec<VersionMove>,
    /// These outdate nothing, and come only if the server is replaced all the same.
    dormant: Vec<VersionMove>,
}

#[derive(Clone)]
pub struct Setting {
    pub edit: FieldEdit,
    /// The servers that have the old value, each with its group.
    pub servers: BTreeMap<Key, String>,
    /// Why it does less than one would expect.
    pub note: Option<&'static str>,
}

impl SpecChanges {
    /// With `is_waiting`, the add-ons keep their versions until the control planes have theirs.
    pub(super) fn find(evidence: &Evidence<'_>, etcd: &Running, is_waiting: bool) -> Self {
        Self {
            settings: settings(evidence),
            versions: moves(evidence, etcd, is_waiting),
            dormant: Vec::new(),
        }
    }

    /// Those that this plan is about. One that is not whole may be a limited update's or a roll's.
    pub fn within(&self, plan: &Plan, is_whole: bool) -> Self {
        let has_addons = plan.changes.iter().any(changes_addons);
        let keeps = |reach| is_whole || has_addons && reach == Reach::Addons;
        let stale = plan.changes.iter().filter(|it| is_stale(it));
        let stale: HashSet<&Key> = stale.map(|it| &it.key).collect();
        let mut within = self.clone();
        within.settings.retain_mut(|Setting { edit, servers, .. }| {
            let is_held = !servers.is_empty();
            servers.retain(|key, _| stale.contains(key));
            if is_held { !servers.is_empty() } else { keeps(edit.class.reach) }
        });
        let is_moved = |it: &VersionMove| match &it.servers[..] {
            [] => keeps(Reach::Addons) || it.wait.is_some() && !stale.is_empty(),
            servers => servers.iter().any(|key| stale.contains(key)),
        };
        let all = self.versions.iter().chain(&self.dormant).cloned();
        (within.versions, within.dormant) = all.partition(is_moved);
        within
    }
}

fn changes_addons(change: &Change) -> bool {
    let is_addon = |field: &str| field == "addons" || POLICY_FIELDS.contains(&field);
    change.key.kind == Settings::KIND
        && (change.action == Action::Create || change.fields.iter().any(|it| is_addon(&it.field)))
}

/// With their places in the plan.
fn stale<'a>(
    Evidence { observed, plan, .. }: &Evidence<'a>,
) -> impl Iterator<Item = (usize, &'a Key, &'a ServerDetails)> {
    let found: HashMap<_, _> = servers(observed).collect();
    let changes = plan.changes.iter().enumerate().filter(|(_, change)| is_stale(change));
    changes.filter_map(move |(at, change)| Some((at, &change.key, *found.get(&change.key)?)))
}

fn reaches(edit: &FieldEdit, server: &ServerDetails) -> bool {
    edit.group.as_ref().is_none_or(|group| group == server.group())
        && server.role().is_some_and(|role| edit.class.reach.includes(role))
}

/// The revisions that servers were made from, where those matter. A cluster that is in line with
/// its spec needs none, whatever its size.
pub fn revisions_wanted(evidence: &Evidence<'_>) -> BTreeSet<u64> {
    let Evidence { observed, applied, revision, .. } = evidence;
    let mut wanted = Vec::from_iter(stale(evidence).map(|(_, _, server)| server));
    if control_planes(observed).next().is_none() {
        wanted.extend(servers(observed).map(|(_, server)| server));
    } else if !wanted.is_empty() || applied.status != ApplyStatus::Settled(*revision) {
        wanted.extend(control_planes(observed).map(|(_, server)| server));
    }
    wanted.iter().map(|it| it.revision()).filter(|it| (1..*revision).contains(it)).collect()
}

fn applied<'a>(Evidence { applied, earlier, .. }: &Evidence<'a>) -> Vec<&'a Earlier> {
    applied.revisions().iter().filter_map(|it| earlier.get(it)).collect()
}

/// How the table's classes disrupt, each with the place in the plan of the change that does it.
pub fn disruptions(evidence: &Evidence<'_>) -> Vec<(usize, String)> {
    let Evidence { earlier, spec, plan, pins, .. } = evidence;
    let (mut found, mut by_group) = (Vec::new(), HashMap::new());
    for (at, _, server) in stale(evidence) {
        let Some(earlier) = earlier.get(&server.revision()) else { continue };
        let harmful = by_group
            .entry((server.revision(), server.group()))
            .or_insert_with(|| earlier.harmful(spec, server.group()));
        found.extend(harmful.iter().filter(|it| reaches(it, server)).map(|edit| (at, *edit)));
    }
    if let Some(at) = plan.changes.iter().position(changes_addons) {
        // The add-ons move at once, and so leave behind the workers that they serve.
        let harmful = applied(evidence).into_iter().flat_map(|it| it.harmful(spec, ""));
        let felt = harmful.filter(|it| it.class.reach != Reach::ControlPlanes);
        found.extend(felt.map(|edit| (at, edit)));
    }
    found.retain(|(_, edit)| pins.in_service && matches!(edit.class.harm, Harm::Disrupts(_)));
    let lines = found.into_iter().map(|(at, edit)| (at, edit.class.text.to_owned()));
    Vec::from_iter(BTreeSet::from_iter(lines))
}

/// Each setting once for every old value that something still has.
fn settings(evidence: &Evidence<'_>) -> Vec<Setting> {
    let Evidence { earlier, plan, applied: state, .. } = evidence;
    let mut settings: BTreeMap<_, Setting> = BTreeMap::new();
    let place = |edit: &FieldEdit| (edit.kind, edit.document.clone(), edit.path.clone());
    let key = |edit: &FieldEdit| (place(edit), edit.old.as_ref().map(ToString::to_string));
    let new = |edit: &FieldEdit| Setting { edit: edit.clone(), servers: [].into(), note: None };

    let mut by_group: HashMap<_, Vec<_>> = HashMap::new();
    for (_, key, server) in stale(evidence) {
        by_group.entry((server.revision(), server.group())).or_default().push((key, server));
    }
    for ((revision, group), servers) in by_group {
        let edits = earlier.get(&revision).into_iter().flat_map(|it| &it.edits);
        for edit in edits.filter(|edit| servers.iter().any(|(_, it)| reaches(edit, it))) {
            let holders = servers.iter().map(|(key, _)| ((*key).clone(), group.to_owned()));
            settings.entry(key(edit)).or_insert_with(|| new(edit)).servers.extend(holders);
        }
    }
    let held = BTreeSet::from_iter(settings.keys().map(|(place, _)| place.clone()));
    let addons_change = plan.changes.iter().any(changes_addons);
    for edit in applied(evidence).into_iter().flat_map(|it| &it.edits) {
        let awaits_wake = state.hibernation.is_some()
            && [Role::ControlPlane, Role::Node].into_iter().any(|it| edit.class.reach.includes(it));
        let note = why_idle(edit, plan, addons_change).filter(|_| !awaits_wake);
        // After a partial update, what shows no difference any more has been applied.
        let is_pending = state.status != ApplyStatus::Partial || note.is_none();
        if is_pending && !held.contains(&place(edit)) {
            settings.entry(key(edit)).or_insert_with(|| Setting { note, ..new(edit) });
        }
    }
    settings.into_values().collect()
}

/// For an edit that no server has to be replaced for.
fn why_idle(edit: &FieldEdit, plan: &Plan, addons_change: bool) -> Option<&'static str> {
    match edit.class.reach {
        Reach::Nothing => Some(edit.class.text),
        _ if edit.class.is_kept && edit.new.is_none() => {
            Some("the cloud keeps the value that it has")
        }
        Reach::Cloud => (plan.tasks.is_empty() && plan.undrained.is_empty())
            .then_some("the cloud has this value already, or nothing there uses it"),
        Reach::Addons => (!addons_change)
            .then_some("the add-ons have this value already, or what it sets is turned off"),
        Reach::ControlPlanes | Reach::Workers | Reach::Nodes | Reach::Servers => Some(
            "it outdates no server: they have this value already, or it does not apply to them",
        ),
    }
}

/// Names the edits that do nothing, or only half of what they do on a new cluster.
pub fn warnings(evidence: &Evidence<'_>, settings: &[Setting]) -> Vec<String> {
    let Evidence { spec, plan, observed, model, .. } = evidence;
    let idle = settings.iter().filter(|it| it.edit.class.reach != Reach::Nothing);
    let idle = idle.filter(|it| evidence.applied.hibernation.is_none() || it.note.is_some());
    let idle = idle.filter(|_| plan.changes.is_empty()).filter(|it| !it.edit.field.is_empty());
    let idle =
        Vec::from_iter(BTreeSet::from_iter(idle.map(|it| it.edit.field.as_str()))).join(", ");
    let idle = (!idle.is_empty()).then(|| format!("no effect on this cluster: {idle}"));

    let opened = bootstrap::opened_metrics_ports(&spec.cluster);
    let is_new =
        |it: &&Earlier| !opened.is_subset(&bootstrap::opened_metrics_ports(&it.spec.cluster));
    let stays = evidence.applied.hibernation.is_none()
        && !stale(evidence).any(|(_, _, it)| it.role() == Some(Role::ControlPlane));
    let unheard = (stays && evidence.pins.in_service && applied(evidence).iter().any(is_new)).then(|| {
        "securityGroupRules opens the port of the controller manager or the scheduler, which listen \
         on loopback until their server is replaced:  kopstack rolling-update cluster --force \
         --instance-group-roles control-plane"
            .into()
    });
    let published = observed.iter().find_map(Observed::details::<Settings>);
    let unverified = model.blueprint.all::<Settings>().find_map(|it| it.why_unverified(published?));
    idle.into_iter().chain(unheard).chain(unverified.map(String::from)).collect()
}
