//! Making a copy of the state store the cluster's own: to move it, or because no other is left.

use crate::error::Result;
use crate::guards::home::{self, InCloud, InStore};
use crate::guards::stale;
use crate::store::{Home, Ledger};

pub struct Adoption {
    pub home: Home,
    /// The store that the control planes follow, if that is another.
    pub moves_from: Option<String>,
    /// Whether changes that the cluster has seen are lost.
    pub is_older: bool,
    /// Whether the settings must be published anew, since control planes ignore older ones.
    pub withdraws_settings: bool,
    /// The newest revision that the cluster has had, if the store lacks it.
    pub lost_revision: Option<u64>,
}

/// `None` if the cluster has no other store, and this one is not behind.
pub(super) fn decide(store: &InStore, cloud: &InCloud) -> Result<Option<Adoption>> {
    let (old, stamp) = (store.home.as_ref(), cloud.stamp());
    if !store.is_built() && stamp.is_none() {
        return Ok(None);
    }
    let resources = cloud.traces.as_ref().map_or(&[][..], |it| &it.resources);
    // A region may be renamed, but a cluster does not move to where nothing of it is.
    match old {
        Some(_) if resources.is_empty() => home::same_project(store, &cloud.login)?,
        Some(_) => {}
        None => home::built_here(store, cloud)?,
    }
    let moves_from = match (stamp, old) {
        (Some(stamp), _) if home::has_moved(store, cloud) => Some(stamp.store.clone()),
        (_, Some(old)) => (old.store != store.address).then(|| old.store.to_string()),
        (Some(_), None) => None,
        // Nothing says where the first release kept it.
        (None, None) => Some("the store that they booted from".into()),
    };
    let is_older =
        stale::documents_are_newest(store).and(stale::store_is_newest(store, cloud)).is_err();
    let is_renamed = old.is_some_and(|it| !it.project.is(&cloud.login));
    if moves_from.is_none() && !is_older && !is_renamed {
        return Ok(None);
    }
    let mut documents = Ledger::default();
    documents.catch_up(&store.found);
    let generation = old.map(|it| it.generation).max(stamp.map(|it| it.generation));
    let newest = old.map(|it| it.documents.revision()).max(stale::newest_revision(resources));
    Ok(Some(Adoption {
        home: Home {
            cluster_id: store.owner.id.clone(),
            project: cloud.login.clone(),
            store: store.address.clone(),
            generation: generation.unwrap_or(0).saturating_add(1),
            is_uncounted: false,
            volume: cloud.stamped.as_ref().map(|it| it.volume.clone()),
            documents,
        },
        moves_from,
        is_older,
        withdraws_settings: is_older || is_renamed,
        lost_revision: newest.filter(|it| *it > store.revision),
    }))
}
