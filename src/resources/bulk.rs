//! Neutron's resources that are ready together are created in one call.

use std::rc::Rc;

use serde_json::Value;

use crate::engine::{Batch, Context};
use crate::error::{Error, Result};
use crate::openstack::neutron::{self, Collection};

/// `mark` reads the description, by which this one is told from the others.
pub async fn create<T: Collection + Clone>(
    fields: Value,
    mark: impl Fn(&T) -> &str,
    context: &Context<'_>,
) -> Result<T> {
    let send = async |all: Vec<Value>| Ok(neutron::create_many(context.cloud, &all).await?.into());
    match context.shared::<Batch<Value, Rc<[T]>>>().join(fields.clone(), send).await {
        Ok(all) => {
            let ours = all.iter().find(|item| fields["description"] == mark(item));
            ours.cloned().ok_or_else(|| Error::new("Neutron's reply lacks it").transient())
        }
        Err(error) if error.is_transient() => Err(error),
        // One bad item fails its whole batch, and some clouds take no batches.
        Err(_) => Ok(neutron::create(context.cloud, &fields).await?),
    }
}
