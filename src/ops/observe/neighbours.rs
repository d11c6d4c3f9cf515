//! Reads which names the project's other clusters go by.

use futures::future::join_all;

use crate::engine::{Owner, Survey};
use crate::error::Result;
use crate::resources::leftovers::{Aliases, Neighbours};
use crate::store::Store;

/// One that has no stamp may be in this store. Its state is not ours, so no fault in it counts.
pub async fn read(survey: &Survey<'_>, store: Option<Store>) -> Result<Neighbours> {
    let mut neighbours = Neighbours::list(survey).await?;
    let store = store.filter(|_| !survey.listings.is_shared);
    let load = async |Owner { cluster, id }| {
        let stored = store.as_ref()?.cluster(&cluster).ok()?.load().await.ok()??;
        (stored.id == id).then_some(stored.manifests)
    };
    for manifests in join_all(neighbours.unread().into_iter().map(load)).await.iter().flatten() {
        neighbours.learn(manifests.name(), &Aliases::in_manifests(manifests));
    }
    Ok(neighbours)
}
