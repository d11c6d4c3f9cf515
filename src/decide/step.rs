//! How far one step of a roll reaches. All else stays as it is found, and is left to an update.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::engine::{Action, Key, Observed, Plan, Resource, Sharing, Step, Task};
use crate::error::Error;
use crate::resources::{Credentials, Server, Settings, traits};
use crate::spec::{Group, Members, Role, SlotId};

/// Brings some slots in line, with their entries in the balancer and the settings.
#[derive(Clone, Default)]
pub struct RollStep {
    pub slots: BTreeSet<SlotId>,
    /// The ids of servers to replace, whether they differ or not.
    pub replace: BTreeSet<String>,
    pub cloud_only: bool,
    /// What the roll's preview named. A step that is itself the preview has none.
    pub shown: Option<HashSet<Key>>,
}

impl RollStep {
    pub(super) fn has_control_plane(&self, groups: &[Group]) -> bool {
        self.slots.iter().any(|slot| slot.role(groups) == Some(Role::ControlPlane))
    }

    /// Under `is_overtaken`, what differs from the spec may be a part of a later revision.
    pub(super) fn may_change(
        &self,
        item: &Observed,
        (groups, members): (&[Group], &Members),
        is_overtaken: bool,
    ) -> bool {
        if let Some(shown) = &self.shown {
            return shown.contains(&item.key);
        }
        if let Some(slot) = &item.slot {
            let is_kept = || item.key.kind != Server::KIND && members.contains(slot);
            return self.slots.contains(slot) && !(is_overtaken && is_kept());
        }
        match traits(&item.key).1 {
            _ if item.key.kind == Settings::KIND => true,
            Sharing::Servers => !is_overtaken,
            Sharing::Server => !is_overtaken && self.has_control_plane(groups),
            Sharing::ListsServers => self.has_control_plane(groups),
            // A new control plane could not read the store with a revoked credential.
            Sharing::Slot | Sharing::Cluster => {
                item.details::<Credentials>().is_some_and(|it| it.lineage().is_none())
                    && self.has_control_plane(groups)
            }
        }
    }

    /// What the slots need is kept as well, so it is made if it is missing.
    pub(super) fn restrict(&self, plan: &mut Plan) {
        let shared = plan.changes.iter().filter(|change| match traits(&change.key).1 {
            Sharing::Servers => change.action == Action::Delete,
            Sharing::ListsServers => change.action == Action::Update,
            Sharing::Slot | Sharing::Server | Sharing::Cluster => false,
        });
        let shared: HashSet<Key> = shared.map(|change| change.key.clone()).collect();
        plan.restrict(|key, slot| {
            shared.contains(key) || slot.is_some_and(|slot| self.slots.contains(slot))
        });
    }

    /// By slot, the two tasks of each server whose replacement needs and changes nothing else.
    pub fn independent(plan: &Plan) -> BTreeMap<SlotId, [Task; 2]> {
        let mut by_slot: BTreeMap<&SlotId, Vec<usize>> = BTreeMap::new();
        for (at, task) in plan.tasks.iter().enumerate() {
            match plan.slots.get(&task.key) {
                Some(slot) => by_slot.entry(slot).or_default().push(at),
                // What the last server leaves unused can go at the end of the roll.
                None if matches!(task.step, Step::Delete(_)) => {}
                None => return BTreeMap::new(),
            }
        }
        let pair = |(slot, own): (&SlotId, Vec<usize>)| {
            let [first, second] = own[..] else { return None };
            let (delete, create) = (&plan.tasks[first], &plan.tasks[second]);
            let is_pair =
                matches!((&delete.step, &create.step), (Step::Delete(_), Step::Create(_)))
                    && [delete, create].iter().all(|task| task.key.kind == Server::KIND)
                    && delete.after.is_empty()
                    && create.after == [first];
            let tasks = || [delete.clone(), Task { after: vec![0], ..create.clone() }];
            is_pair.then(|| (slot.clone(), tasks()))
        };
        by_slot.into_iter().filter_map(pair).collect()
    }

    /// Refuses to make again what was deleted after the preview.
    pub(super) fn refusal(&self, plan: &Plan) -> Option<Error> {
        let shown = self.shown.as_ref()?;
        let key = plan.created().find(|key| !shown.contains(key))?;
        let error = Error::new(format!("{key} has gone since the roll began"));
        Some(error.hint("preview the same command again, and then repeat it"))
    }
}
