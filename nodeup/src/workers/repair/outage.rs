//! Tells an outage from single failures. In an outage the nodes are probably fine and only cut off,
//! so rebooting them would end the pods that still serve.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Instant;

use nodeup_bundle::SlotState;

use super::condition::Health;
use super::memory::{Timeouts, Watch};
use crate::workers::View;

#[derive(Debug, PartialEq)]
pub enum Outage {
    Api,
    Zone(String, Share),
    Workers(Share),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Share {
    failed: usize,
    all: usize,
}

impl Share {
    /// One failure alone is never an outage, or a small cluster would get no repair at all.
    fn exceeds(self, percent: usize) -> bool {
        self.failed > 1 && self.failed * 100 > self.all * percent
    }
}

pub fn find(
    view: &View,
    watches: &BTreeMap<String, Watch>,
    timeouts: Timeouts,
    can_reach_api: bool,
    now: Instant,
) -> Option<Outage> {
    if !can_reach_api {
        return Some(Outage::Api);
    }
    let (mut workers, mut zones) = (Share::default(), BTreeMap::<&str, Share>::new());
    let staying = view.slots.values().filter(|slot| slot.state != Some(SlotState::Leaving));
    for slot in staying.filter(|slot| slot.server.is_some()) {
        let Some(watch) = watches.get(&slot.name) else { continue };
        // A server that is still joining says nothing either way.
        let has_failed = match watch.health {
            Health::Ready => false,
            Health::NotReady if watch.is_new && now - watch.health_since < timeouts.not_ready => {
                continue;
            }
            Health::NoNode if watch.is_new && now - watch.health_since < timeouts.join => continue,
            _ => true,
        };
        for share in [&mut workers, zones.entry(&slot.zone).or_default()] {
            share.all += 1;
            share.failed += usize::from(has_failed);
        }
    }
    let zone = zones.into_iter().find(|(_, share)| share.exceeds(50));
    let zone = zone.map(|(zone, share)| Outage::Zone(zone.into(), share));
    zone.or(workers.exceeds(20).then_some(Outage::Workers(workers)))
}

impl fmt::Display for Outage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Api => write!(out, "the API does not answer at the address that workers use"),
            Self::Zone(zone, Share { failed, all }) => {
                write!(out, "{failed} of the {all} workers in zone {zone} are not Ready")
            }
            Self::Workers(Share { failed, all }) => {
                write!(out, "{failed} of the {all} workers are not Ready")
            }
        }
    }
}
