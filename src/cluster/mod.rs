//! Whole-cluster operations: they join the store, the model, the plan and the executor.

mod blockers;
mod endpoint;
mod guards;
mod instances;
mod offerings;
mod record;
mod scope;
mod teardown;
mod update;

pub use endpoint::api_url;
pub use instances::{Instance, instances};
pub use record::was_applied;
pub use scope::{Phase, Scope};
pub use teardown::{Target, Teardown, ids_in_cloud};
pub use update::Update;

use crate::resources::Owner;
use crate::store::Stored;

pub fn owner(stored: &Stored) -> Owner {
    Owner { cluster: stored.manifests.name().into(), id: stored.id.clone() }
}
