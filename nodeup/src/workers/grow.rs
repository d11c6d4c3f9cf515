//! Adds slots to a group: their ports, in the state `building`.

use std::collections::BTreeMap;
use std::slice::from_ref;

use anyhow::{Context, Result, bail, ensure};
use nodeup_bundle::workers::{Placement, SLOT_NUMBER};
use nodeup_bundle::{FIRST_CLUSTER_SLOT, SlotState};
use serde_json::{Value, json};

use super::marks::{name_in, slot_in, slot_name};
use super::sync::{for_all, locked};
use super::{Leader, Permit, Refusal, Slot, View};

/// Neutron makes the ports of one call in turn, so several small calls end sooner than a large one.
const SLOTS_PER_CALL: usize = 10;

/// A port's or a floating IP's body, for the slot with this number.
pub fn numbered(body: &Value, number: u32) -> Value {
    let mut body = body.clone();
    for key in ["name", "description"] {
        if let Some(Value::String(text)) = body.get_mut(key) {
            *text = text.replace(SLOT_NUMBER, &number.to_string());
        }
    }
    body
}

/// The numbers above `highest` for `count` new slots. Without a `zone` they even out the zones.
fn choose(
    view: &View,
    group: &str,
    zone: Option<&str>,
    count: u32,
    highest: u32,
) -> Result<Vec<(u32, Placement)>> {
    ensure!(view.permit != Permit::Nothing, "{}", view.permit.obstacle());
    let bounds = view.workers.groups.get(group).context("the cluster has no such group")?;
    let template = bounds.template.as_ref().context(NO_TEMPLATE)?;
    let (size, max) = (view.size_of(group), bounds.max_size);
    ensure!(size.saturating_add(count) <= max, "it has {size} workers, and its maxSize is {max}");
    let mut sizes = BTreeMap::from_iter(template.placements.iter().map(|it| (&*it.zone, 0)));
    for slot in view.slots_of(group).filter(|slot| slot.counts()) {
        sizes.entry(&slot.zone).and_modify(|size| *size += 1);
    }
    let (mut chosen, mut last) = (Vec::new(), highest);
    for _ in 0..count {
        let smallest = sizes.iter().min_by_key(|(_, size)| **size).map(|(zone, _)| *zone);
        let zone = zone.or(smallest).unwrap_or_default();
        let next = (last.saturating_add(1)..u32::MAX).take(template.placements.len());
        let mut next = next.filter_map(|number| Some((number, template.placement(number)?)));
        let found = next.find(|(_, placement)| placement.zone == zone);
        let (number, placement) = found.with_context(|| format!("it is not in zone {zone}"))?;
        sizes.entry(zone).and_modify(|size| *size += 1);
        chosen.push((number, placement.clone()));
        last = number;
    }
    Ok(chosen)
}

pub const NO_TEMPLATE: &str = "the cloud no longer has the group's flavor or image; choose another \
                               with `kopstack edit ig`, and apply it";

impl Leader {
    /// Returns the slot's name.
    pub fn add_slot(&self, group: &str, zone: Option<&str>, reason: &str) -> Result<String> {
        self.add_slots(group, zone, 1, reason)?.pop().context("Neutron's reply lacks the port")
    }

    /// If the cloud has room for only some of them, those stay, and its refusal is returned.
    pub(super) fn add_slots(
        &self,
        group: &str,
        zone: Option<&str>,
        count: u32,
        reason: &str,
    ) -> Result<Vec<String>> {
        let mut sizing = locked(&self.sizing);
        let highest = sizing.entry(group.into()).or_insert(FIRST_CLUSTER_SLOT - 1);
        let mut attempt = || {
            for _ in 0..3 {
                if let Some(names) = self.try_adding(group, zone, count, reason, highest)? {
                    return Ok(names);
                }
            }
            bail!("its settings keep changing")
        };
        attempt().inspect_err(|error| {
            let message = format!("cannot add workers to {group}: {}", super::words_of(error));
            self.events.warning(Some(group), "NotGrown", message);
        })
    }

    /// `None` if the slots were withdrawn, because the lock or the settings have changed.
    fn try_adding(
        &self,
        group: &str,
        zone: Option<&str>,
        count: u32,
        reason: &str,
        highest: &mut u32,
    ) -> Result<Option<Vec<String>>> {
        self.settle_doubts()?;
        let mut plan = || {
            let view = self.view();
            let taken = view.slots.keys().chain(view.portless.keys()).filter_map(|it| slot_in(it));
            let taken = taken.filter(|(of, _)| *of == group).map(|(_, number)| number);
            *highest = taken.fold(*highest, u32::max);
            choose(&view, group, zone, count, *highest)
        };
        // Only what is known to be up to date is a reason to refuse.
        let chosen = plan().or_else(|_| {
            self.permit();
            self.survey()?;
            plan()
        })?;
        *highest = chosen.last().map_or(*highest, |(number, _)| *number);
        let _turns =
            Vec::from_iter(chosen.iter().map(|it| self.turns.take(&slot_name(group, it.0))));

        let has_pairs = |port: &Value| port.get("allowed_address_pairs").is_some();
        // Zed drops the address pairs of ports that come in bulk.
        let in_bulk = !chosen.iter().flat_map(|(_, it)| &it.ports).any(has_pairs);
        let calls = Vec::from_iter(chosen.chunks(if in_bulk { SLOTS_PER_CALL } else { 1 }));
        let outcomes =
            for_all(&calls, |slots| match self.make_ports(group, slots, in_bulk, reason) {
                // One bad port fails its whole call, and some clouds take no bulk calls.
                Err(error) if in_bulk && error.is::<Refusal>() => slots
                    .iter()
                    .try_for_each(|slot| self.make_ports(group, from_ref(slot), false, reason)),
                outcome => outcome,
            });

        let permit = self.permit();
        let surveyed = if permit == Permit::Nothing { Ok(()) } else { self.survey_after_update() };
        let view = self.view();
        let made =
            chosen.iter().filter_map(|(number, _)| view.slots.get(&slot_name(group, *number)));
        let made = Vec::from_iter(made);
        let is_unchanged = |(number, placement): &(u32, Placement)| {
            view.template_of(group).and_then(|it| it.placement(*number)) == Some(placement)
        };
        let fits =
            view.workers.groups.get(group).is_some_and(|it| view.size_of(group) <= it.max_size);
        if permit == Permit::Nothing || !fits || !chosen.iter().all(is_unchanged) {
            for_all(&made, |slot| self.delete_ports(slot)).into_iter().collect::<Result<()>>()?;
            return Ok(None);
        }
        for Slot { name, zone, .. } in &made {
            self.note(name, |notes| notes.is_new = surveyed.is_ok());
            self.events.normal(
                Some(name),
                "Adding",
                format!("adding {name} in zone {zone}: {reason}"),
            );
        }
        outcomes.into_iter().collect::<Result<()>>()?;
        Ok(Some(made.iter().map(|slot| slot.name.clone()).collect()))
    }

    /// Further ports that are left out here are made with the server.
    fn make_ports(
        &self,
        group: &str,
        slots: &[(u32, Placement)],
        with_further: bool,
        reason: &str,
    ) -> Result<()> {
        let mut bodies = Vec::new();
        for (number, placement) in slots {
            let mut ports = placement.ports.iter().map(|body| numbered(body, *number));
            let mut own = ports.next().context("the group's template has no port")?;
            let mark = self.mark_of(&slot_name(group, *number));
            own["description"] = json!(SlotState::Building.describe(&mark, reason));
            bodies.push(own);
            bodies.extend(ports.filter(|_| with_further));
        }
        let (mut ports, workers) = (self.cloud.create_ports(&bodies)?, self.workers());
        for (number, _) in slots {
            let name = slot_name(group, *number);

            let all = ports.extract_if(.., |it| {
                name_in(&workers.mark, &it.description).and_then(slot_in) == Some((group, *number))
            });
            let (mut own, further_ports): (Vec<_>, _) =
                all.partition(|it| name_in(&workers.mark, &it.description) == Some(&name));
            let own = own.pop().context("Neutron's reply lacks a port")?;
            self.put(
                &name,
                Some(Slot { further_ports, ..Slot::new(group, *number, own, &workers) }),
            );
        }
        Ok(())
    }
}
