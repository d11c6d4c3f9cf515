//! What an unfinished roll leaves for the next, where the cloud cannot tell it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::spec::{Group, SlotId};
use crate::store::StoreDocument;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    /// The servers that are replaced on request, although they match the spec: their names, by id.
    #[serde(rename = "condemned")]
    pub requested: BTreeMap<String, String>,
    /// The groups whose servers `--force` has requested. Repeating it spares their successors.
    pub forced: BTreeSet<String>,
    /// The slots whose server is being replaced, each with that server's id.
    pub begun: BTreeMap<SlotId, String>,
    /// How many extra servers each group has while it is rolled.
    pub surge: BTreeMap<String, u32>,
    /// Their slots. Those of a group that has no count are on their way out.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub surge_slots: BTreeSet<SlotId>,
    /// The revision that `delete instance` makes its server from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    /// The slot that it names. If the cluster is healing that, the roll takes over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub named: Option<SlotId>,
}

impl StoreDocument for Journal {
    const NAME: &str = "roll";
    const FORMAT: u32 = 1;
}

impl Journal {
    /// The slots of the extra servers. The first release named none, and took those after `minSize`.
    pub fn extra_slots(&self, groups: &[Group]) -> BTreeSet<SlotId> {
        let mut slots = self.surge_slots.clone();
        for Group { name, min_size, .. } in groups {
            if self.surge_slots.iter().all(|slot| *slot.group != **name) {
                let count = self.surge.get(name).copied().unwrap_or(0);
                slots
                    .extend((*min_size..).take(count as usize).map(|it| SlotId::new(name, it + 1)));
            }
        }
        slots
    }

    /// Gives the group these extra slots, in place of those that it had.
    pub fn set_surge(&mut self, group: &str, slots: &BTreeSet<SlotId>) {
        self.surge.remove(group);
        self.surge.extend((!slots.is_empty()).then(|| (group.into(), slots.len() as u32)));
        self.surge_slots.retain(|slot| *slot.group != *group);
        self.surge_slots.extend(slots.iter().cloned());
    }
}
