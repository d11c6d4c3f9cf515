//! Whole-cluster operations: they join the store, the model, the plan and the executor.

mod assets;
mod backups;
mod blockers;
mod charts;
mod credentials;
mod endpoint;
mod etcd_skew;
mod guards;
mod instances;
mod keypairs;
mod members;
mod offerings;
mod record;
mod restore;
mod scope;
mod skew;
mod teardown;
mod topology;
mod update;

pub use assets::Inventory;
pub use backups::{leave_keys_with_backups, take_backup};
pub use credentials::Rotation;
pub use endpoint::{api_url, as_built, kops_api_url};
pub use instances::{Instance, instances};
pub use keypairs::Holders;
pub use record::{applied_revision, applied_version, last_applied, was_applied};
pub use restore::choose_backup;
pub use scope::{Phase, Scope};
pub use skew::check_step;
pub use teardown::{Target, Teardown, ids_in_cloud};
pub use update::Update;

use crate::error::Result;
use crate::openstack::Cloud;
use crate::resources::{Owner, Publication, Resource, Survey};
use crate::store::{ClusterStore, Stored};

pub fn owner(stored: &Stored) -> Owner {
    Owner { cluster: stored.manifests.name().into(), id: stored.id.clone() }
}

/// The revision of the settings that the control planes were last given, if any.
pub async fn published_revision(
    cloud: &Cloud,
    store: &ClusterStore,
    stored: &Stored,
) -> Result<Option<u64>> {
    let found = Publication::list(&Survey::new(cloud, &owner(stored), Some(store))).await?;
    Ok(found.first().map(|found| found.details.published.revision))
}
