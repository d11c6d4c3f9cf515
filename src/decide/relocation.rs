//! Whether a cluster's state may be moved to another store.

use super::{Decision, Snapshot};
use crate::error::{Error, Result};
use crate::model::ApplyStatus;
use crate::store::{StoreAddress, Stored};

/// What the other store holds under the cluster's name.
#[derive(Clone)]
pub struct Destination {
    pub address: StoreAddress,
    /// Why servers could not read it.
    pub unservable: Option<Error>,
    pub stored: Option<Stored>,
    /// Whether its home names that store itself.
    pub is_a_home: bool,
}

pub fn decide(snapshot: &Snapshot, to: &Destination) -> Result<Decision> {
    let (name, own) = (&snapshot.owner.cluster, snapshot.stored()?);
    if let Some(error) =
        to.unservable.clone().filter(|_| snapshot.applied.status != ApplyStatus::Draft)
    {
        return Err(Error::new(error.headline()).hint("name swift://CONTAINER or s3://BUCKET"));
    }
    // Anything else is what an earlier run of this command has copied.
    let what = match &to.stored {
        Some(there) if there.id != own.id => "another cluster of that name",
        Some(there) if there.revision > own.revision || to.is_a_home => "a copy that has been used",
        _ => return Ok(Decision::default()),
    };
    let url = shell_words::quote(&to.address.url);
    Err(Error::new(format!("{} holds {what}", to.address))
        .detail("nothing was changed")
        .hint(format!("to see it:  kopstack get revisions {name} --state {url}"))
        .hint("name another container or prefix"))
}
