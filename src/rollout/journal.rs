//! What an unfinished roll leaves for the next, where the cloud cannot tell it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::cluster::Scope;
use crate::error::Result;
use crate::store::{ClusterStore, StoreDocument};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    /// The servers that go although they match the spec: their names, by id.
    pub condemned: BTreeMap<String, String>,
    /// The groups whose servers `--force` has condemned. Repeating it spares their successors.
    pub forced: BTreeSet<String>,
    /// The slots whose server is being replaced, each with that server's id.
    pub begun: BTreeMap<String, String>,
    /// Servers beyond their size, by group.
    pub surge: BTreeMap<String, u32>,
}

impl StoreDocument for Journal {
    const NAME: &str = "roll";
    const FORMAT: u32 = 1;
}

impl Journal {
    pub async fn load(store: &ClusterStore) -> Result<Self> {
        Ok(store.read().await?.unwrap_or_default())
    }

    /// An update that leaves the roll where it is.
    pub fn scope(&self) -> Scope {
        let resting = self.begun.keys().cloned().collect();
        Scope { surge: self.surge.clone(), resting, ..Scope::default() }
    }
}
