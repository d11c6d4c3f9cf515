//! What the store remembers of earlier applies. Which resources exist is not in it: the cloud knows.

use semver::Version;
use serde::{Deserialize, Serialize};

use super::etcd_skew::EtcdVersions;
use crate::channel::Versions;
use crate::error::Result;
use crate::model::Pins;
use crate::store::{ClusterStore, StoreDocument};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The revision that the cloud was brought in line with. Absent while an apply is unfinished.
    pub revision: Option<u64>,
    pub pins: Pins,
    pub versions: Option<Versions>,
    /// What all control planes last had, while some have yet to get `versions`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interim: Option<Versions>,
    /// The oldest version that a member had, for when no server can tell.
    #[serde(default, skip_serializing_if = "EtcdVersions::is_empty")]
    pub etcd: EtcdVersions,
}

impl Record {
    /// The versions that the add-ons have.
    pub fn settled(&self) -> Option<&Versions> {
        self.interim.as_ref().or(self.versions.as_ref())
    }
}

impl StoreDocument for Record {
    const NAME: &str = "applied";
    const FORMAT: u32 = 1;
}

/// The version of Kubernetes that all control planes were last seen to have.
pub async fn applied_version(store: &ClusterStore) -> Result<Option<Version>> {
    let record: Record = store.read().await?.unwrap_or_default();
    Ok(record.settled().map(|versions| versions.kubernetes.clone()))
}

/// Whether an apply ever began. Until then the cluster is a draft, with nothing in the cloud.
pub async fn was_applied(store: &ClusterStore) -> Result<bool> {
    Ok(store.read::<Record>().await?.is_some())
}

pub async fn applied_revision(store: &ClusterStore) -> Result<Option<u64>> {
    Ok(store.read::<Record>().await?.and_then(|record| record.revision))
}

/// The record, less the channel's long list of checksums. Null for a draft.
pub async fn last_applied(store: &ClusterStore) -> Result<serde_json::Value> {
    let mut record = serde_json::to_value(store.read::<Record>().await?)?;
    let parts = record.as_object_mut().into_iter().flat_map(|record| record.values_mut());
    for part in parts.filter_map(|part| part.as_object_mut()) {
        part.remove("sha256");
    }
    Ok(record)
}
