//! Which slots each group is to have. No count is stored: a group of workers keeps the slots that
//! the cloud holds, as far as its bounds allow.

use std::collections::{BTreeMap, BTreeSet};

use nodeup_bundle::FIRST_CLUSTER_SLOT;

use super::{Group, Resolved, Role, SlotId};

/// What the cloud and a roll's journal say of the slots.
#[derive(Clone, Default)]
pub struct FoundSlots {
    /// Those with a port or a server that count towards their group's size.
    pub present: BTreeSet<SlotId>,
    /// Those that the cluster is working on, whether they count or not.
    pub in_flux: BTreeSet<SlotId>,
    /// Those that are to go, whatever their group's size.
    pub going: BTreeSet<SlotId>,
    /// Those that a roll has added for a while.
    pub surge: BTreeSet<SlotId>,
    /// Those that a roll is replacing. They may have neither port nor server for now.
    pub begun: BTreeSet<SlotId>,
}

#[derive(Clone, Default)]
pub struct Members {
    /// Those that count towards their group's size.
    own: BTreeSet<SlotId>,
    surge: BTreeSet<SlotId>,
    in_flux: BTreeSet<SlotId>,
    going: BTreeSet<SlotId>,
}

fn of_group<'a>(
    slots: &'a BTreeSet<SlotId>,
    group: &str,
) -> impl DoubleEndedIterator<Item = &'a SlotId> + use<'a> {
    slots.range(SlotId::new(group, 0)..=SlotId::new(group, u32::MAX))
}

impl FoundSlots {
    fn is_taken(&self, slot: &SlotId) -> bool {
        self.in_flux.contains(slot) || self.going.contains(slot)
    }

    /// Those that count, from the lowest number up.
    pub fn counted(&self, group: &str) -> impl Iterator<Item = &SlotId> {
        of_group(&self.present, group).filter(|slot| !self.surge.contains(slot))
    }

    /// Trims from the top, and pads so that a run which was cut short chooses the same again.
    fn choose(&self, group: &Group, most: u32) -> BTreeSet<SlotId> {
        let (name, least) = (&*group.name, group.min_size as usize);
        let mut own = BTreeSet::from_iter(self.counted(name).take(most as usize).cloned());
        let extra = of_group(&self.surge, name).filter(|slot| self.present.contains(slot));
        for slot in of_group(&self.begun, name).filter(|it| !self.is_taken(it)).chain(extra) {
            if own.len() < least {
                own.insert(slot.clone());
            }
        }

        // Slots take the zones in turn. Each turn has its count, and its lowest free number.
        let turns = if group.zones.is_empty() { &group.subnets } else { &group.zones };
        let turns = turns.len().max(1);
        let free = |from: u32| {
            let numbers = (from..FIRST_CLUSTER_SLOT).step_by(turns);
            numbers.into_iter().find(|&number| !self.is_taken(&SlotId::new(name, number)))
        };
        let mut counts = BTreeMap::from_iter((1..=turns as u32).map(|first| (first, 0)));
        for slot in &own {
            *counts.entry((slot.number - 1) % turns as u32 + 1).or_default() += 1;
        }
        let queue = counts.into_iter().filter_map(|(first, count)| Some((count, free(first)?)));
        let mut queue = BTreeSet::<(u32, u32)>::from_iter(queue);
        while own.len() < least
            && let Some((count, number)) = queue.pop_first()
        {
            let count = count + u32::from(own.insert(SlotId::new(name, number)));
            queue.extend(free(number + turns as u32).map(|next| (count, next)));
        }
        own
    }
}

impl Members {
    pub fn of(spec: &Resolved, found: &FoundSlots) -> Self {
        let mut members = Self { going: found.going.clone(), ..Self::default() };
        for group @ Group { name, .. } in &spec.groups {
            if group.role != Role::Node {
                members.own.extend((1..=group.min_size).map(|number| SlotId::new(name, number)));
                continue;
            }
            let own = found.choose(group, group.most(&spec.cluster));
            let surge = of_group(&found.surge, name);
            members
                .surge
                .extend(surge.filter(|it| !own.contains(it) && !found.is_taken(it)).cloned());
            members.in_flux.extend(of_group(&found.in_flux, name).cloned());
            members.own.extend(own);
        }
        members
    }

    /// Ends the surge of the groups that do not go on.
    pub fn keep_surge(&mut self, goes_on: impl Fn(&str) -> bool) {
        self.surge.retain(|slot| goes_on(&slot.group));
    }

    /// Whether it is one of its group's own, and at rest.
    pub fn contains(&self, slot: &SlotId) -> bool {
        self.own.contains(slot) && !self.is_in_flux(slot)
    }

    pub fn is_in_flux(&self, slot: &SlotId) -> bool {
        self.in_flux.contains(slot)
    }

    /// Nothing is made, changed or deleted in these.
    pub fn in_flux(&self) -> impl Iterator<Item = &SlotId> {
        self.in_flux.iter()
    }

    /// Without the extra slots of a surge.
    pub fn size(&self, group: &str) -> u32 {
        of_group(&self.own, group).count() as u32
    }

    pub fn surge(&self) -> &BTreeSet<SlotId> {
        &self.surge
    }

    /// The slots that the model builds: those at rest, with the surge.
    pub fn in_group(&self, group: &str) -> impl Iterator<Item = SlotId> + use<> {
        let all = of_group(&self.own, group).chain(of_group(&self.surge, group));
        BTreeSet::from_iter(all.filter(|slot| !self.is_in_flux(slot)).cloned()).into_iter()
    }

    /// The slots that a surge may take. Those above the members come first, since an update that
    /// knows of no surge trims from the top.
    pub fn spare(&self, group: &str) -> impl Iterator<Item = SlotId> {
        let mut numbers = of_group(&self.own, group).map(|slot| slot.number);
        let top = numbers.rfind(|number| *number < FIRST_CLUSTER_SLOT).unwrap_or(0);
        let all = (top + 1..FIRST_CLUSTER_SLOT).chain(1..top).map(|it| SlotId::new(group, it));
        let used = [&self.own, &self.surge, &self.in_flux, &self.going];
        all.filter(move |slot| used.iter().all(|slots| !slots.contains(slot)))
    }
}
