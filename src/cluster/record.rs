//! What the store remembers of earlier applies. Which resources exist is not in it: the cloud knows.

use serde::{Deserialize, Serialize};

use crate::channel::Versions;
use crate::error::Result;
use crate::model::Pins;
use crate::store::{ClusterStore, Document};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The revision that the cloud was brought in line with. Absent while an apply is unfinished.
    pub revision: Option<u64>,
    pub pins: Pins,
    pub versions: Option<Versions>,
}

impl Document for Record {
    const NAME: &str = "applied";
    const FORMAT: u32 = 1;
}

/// Whether an apply ever began. Until then the cluster is a draft, with nothing in the cloud.
pub async fn was_applied(store: &ClusterStore) -> Result<bool> {
    Ok(store.read::<Record>().await?.is_some())
}
