//! How large the project's quotas let each group grow, so that the autoscaler asks for no more.

use std::time::{Duration, Instant};

use anyhow::Result;
use nodeup_bundle::workers::Template;
use serde_json::Value;

use super::{Leader, Slot, View};
use crate::http;

const INTERVAL: Duration = Duration::from_mins(5);

/// When the quotas were last read, and how many slots there were under which settings.
#[derive(Default)]
pub struct QuotaWatch(Option<(Instant, (usize, u64))>);

/// The largest size for a group with these slots, and the name of the quota that sets it.
fn ceiling(
    template: &Template,
    slots: &[&Slot],
    nova: &Value,
    neutron: &Value,
) -> Option<(u32, &'static str)> {
    let servers = slots.iter().filter(|slot| slot.server.is_some()).count() as u64;
    let ips = slots.iter().filter(|slot| slot.floating_ip.is_some()).count() as u64;
    let placements = || template.placements.iter();
    let ports = placements().map(|it| it.ports.len() as u64).min().unwrap_or(0);
    let has_ip = placements().all(|it| it.floating_ip.is_some());
    // No limit is a negative one. With unified limits Nova shows an unregistered one as 0.
    let of_nova = |name, limit: &str, used: &str, each: u64| {
        let limit = nova[limit].as_u64().filter(|limit| *limit > 0 || name == "instances")?;
        let used = if used.is_empty() { servers } else { nova[used].as_u64()? };
        Some((servers + limit.saturating_sub(used).checked_div(each)?, name))
    };
    let of_neutron = |name: &'static str, have: u64, each: u64| {
        let number = |key: &str| neutron[name][key].as_u64();
        let left =
            number("limit")?.saturating_sub(number("used")? + number("reserved").unwrap_or(0));
        Some((have + left.checked_div(each)?, name))
    };
    let all = [
        of_nova("instances", "maxTotalInstances", "totalInstancesUsed", 1),
        of_nova("cores", "maxTotalCores", "totalCoresUsed", template.node.vcpus.into()),
        of_nova("ram", "maxTotalRAMSize", "totalRAMUsed", template.node.memory_mib),
        of_nova("server_group_members", "maxServerGroupMembers", "", 1),
        of_neutron("port", slots.len() as u64, ports),
        of_neutron("floatingip", ips, has_ip.into()),
    ];
    let (size, name) = all.into_iter().flatten().min()?;
    Some((size.try_into().ok()?, name))
}

/// A quota that may not be read sets no ceiling: the cloud will say when it is full.
fn if_shown(outcome: Result<Value>) -> Result<Value> {
    match outcome {
        Err(error) if matches!(http::status_of(&error), Some(403 | 404)) => Ok(Value::Null),
        outcome => outcome,
    }
}

impl QuotaWatch {
    /// Reads them now and then, and when the workers have come to rest after a change.
    pub fn run(&mut self, leader: &Leader) -> Result<()> {
        let view = leader.view();
        let now = (view.slots.len(), view.revision);
        let is_due = self.0.is_none_or(|(when, then)| {
            when.elapsed() >= INTERVAL || (then != now && view.in_flux().next().is_none())
        });
        if view.workers.autoscaler.is_none() {
            return Ok(());
        }
        if is_due {
            self.0 = Some((Instant::now(), now));
            let nova = if_shown(leader.cloud.nova_limits())?;
            let neutron = if_shown(leader.cloud.neutron_quotas())?;
            let ceilings = view.workers.groups.iter().filter_map(|(name, group)| {
                let slots = Vec::from_iter(view.slots_of(name).filter(|slot| slot.counts()));
                Some((name.clone(), ceiling(group.template.as_ref()?, &slots, &nova, &neutron)?))
            });
            let ceilings = ceilings.collect();
            leader.edit(|view| view.ceilings = ceilings);
        }
        report(leader, &leader.view());
        Ok(())
    }
}

fn report(leader: &Leader, view: &View) {
    for (name, group) in view.workers.groups.iter().filter(|(_, it)| it.min_size < it.max_size) {
        let (size, max) = (view.size_of(name), group.max_size);
        if let Some((_, quota)) = view.ceilings.get(name).filter(|it| it.0 <= size && size < max) {
            let message = format!(
                "{name} cannot grow from {size} to its maxSize of {max}: the quota `{quota}` is \
                 used up; free some of it, or ask for more"
            );
            leader.events.warning(Some(name), "QuotaFull", message);
        }
    }
}
