//! What an unfinished roll leaves for the next, where the cloud cannot tell it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::spec::{Members, SlotId};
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
    /// The revision that `delete instance` makes its server from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
}

impl StoreDocument for Journal {
    const NAME: &str = "roll";
    const FORMAT: u32 = 1;
}

impl Journal {
    /// The slots of the extra servers, given those that the groups have anyway.
    pub fn surge_slots(&self, members: &Members) -> BTreeSet<SlotId> {
        self.surge.iter().flat_map(|(group, count)| members.spare(group, *count)).collect()
    }
}
