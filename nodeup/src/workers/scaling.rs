//! The groups as the autoscaler sees them: one for each group and zone.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use nodeup_bundle::SlotState;

use super::{Leader, Permit, Slot, View};

pub struct NodeGroup {
    /// `<group>/<zone>`.
    pub id: String,
    pub group: String,
    pub zone: String,
    pub min: u32,
    pub max: u32,
    pub target: u32,
}

impl NodeGroup {
    /// A stranded slot is no longer the autoscaler's concern.
    pub fn slots<'a>(&'a self, view: &'a View) -> impl Iterator<Item = &'a Slot> {
        let slots = view.slots_of(&self.group).filter(|slot| slot.zone == self.zone);
        slots.filter(|slot| slot.state != Some(SlotState::Stranded))
    }
}

/// Each may shrink and grow by what its whole group has to spare.
pub fn node_groups(view: &View) -> Vec<NodeGroup> {
    let mut all = Vec::new();
    for (name, group) in view.workers.groups.iter().filter(|(_, it)| it.min_size < it.max_size) {
        let size = view.size_of(name);
        let ceiling = view.ceilings.get(name).map_or(u32::MAX, |(ceiling, _)| *ceiling);
        let room = group.max_size.min(ceiling).saturating_sub(size);
        let spare = size.saturating_sub(group.min_size);
        let placements = group.template.iter().flat_map(|it| &it.placements);
        let open = BTreeSet::from_iter(placements.map(|it| &it.zone));
        let used = view.slots_of(name).map(|slot| &slot.zone).filter(|zone| !zone.is_empty());
        for zone in BTreeSet::from_iter(used.chain(open.iter().copied())) {
            let own = view.slots_of(name).filter(|slot| slot.zone == *zone && slot.counts());
            let target = own.count() as u32;
            // With no room below its size, the autoscaler drains nothing.
            let spare = if view.permit == Permit::Everything { spare } else { 0 };
            let room = if view.permit != Permit::Nothing && open.contains(zone) { room } else { 0 };
            all.push(NodeGroup {
                id: format!("{name}/{zone}"),
                group: name.clone(),
                zone: zone.clone(),
                min: target.saturating_sub(spare),
                max: target + room,
                target,
            });
        }
    }
    all
}

pub fn node_group(view: &View, id: &str) -> Result<NodeGroup> {
    let found = node_groups(view).into_iter().find(|group| group.id == id);
    found.with_context(|| format!("{id} is not a group that is scaled"))
}

impl Leader {
    /// `node` is a provider id or a name. A Node has no group once its deletion is accepted.
    pub fn group_of(&self, node: &str) -> Option<NodeGroup> {
        let view = self.view();
        let slot = view.slots.values().find(|slot| slot.counts() && slot.is_called(node))?;
        node_groups(&view).into_iter().find(|it| it.group == slot.group && it.zone == slot.zone)
    }

    pub fn increase(&self, id: &str, by: u32) -> Result<()> {
        let NodeGroup { group, zone, .. } = node_group(&self.view(), id)?;
        self.add_slots(&group, Some(&zone), by, "the autoscaler asked for it").map(drop)
    }

    /// A node that is leaving or gone is passed over, so that a repeat removes no other.
    pub fn delete_nodes(&self, id: &str, nodes: &[String]) -> Result<()> {
        let choose = |view: &View| {
            let group = node_group(view, id)?;
            let named =
                view.slots.values().filter(|slot| nodes.iter().any(|it| slot.is_called(it)));
            let check = |slot @ Slot { name, .. }: &Slot| {
                ensure!(
                    slot.group == group.group && slot.zone == group.zone,
                    "{name} is not in {id}"
                );
                let is_repairs =
                    matches!(slot.state, Some(SlotState::Healing | SlotState::Stranded));
                ensure!(!is_repairs, "{name} is being repaired");
                Ok(name.clone())
            };
            named.map(check).collect()
        };
        let group = node_group(&self.view(), id)?.group;
        self.remove_slots(&group, choose, true, "the autoscaler no longer needs it")
    }

    /// Takes only slots without a server.
    pub fn decrease_target(&self, id: &str, by: u32) -> Result<()> {
        let choose = |view: &View| {
            let group = node_group(view, id)?;
            let is_empty = |slot: &&Slot| match slot.state {
                Some(SlotState::Failed) => true,
                None | Some(SlotState::Building) => slot.server.is_none(),
                _ => false,
            };
            let mut empty = Vec::from_iter(group.slots(view).filter(is_empty));
            ensure!(empty.len() >= by as usize, "{id} has {} slots without a server", empty.len());
            empty.sort_by_key(|slot| (slot.state == Some(SlotState::Failed), slot.number));
            Ok(empty.iter().rev().take(by as usize).map(|slot| slot.name.clone()).collect())
        };
        let group = node_group(&self.view(), id)?.group;
        self.remove_slots(&group, choose, true, "the autoscaler has given up waiting for it")
    }
}
