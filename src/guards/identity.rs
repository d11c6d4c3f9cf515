//! The store and the cloud must hold the same cluster, and the store all that it needs.

use std::collections::BTreeSet;

use super::{Evidence, stale};
use crate::engine::Resource;
use crate::error::{Error, Result};
use crate::resources::{ClusterKeys, Server, Volume};

/// Other clusters of the same name in the project.
#[derive(Default)]
pub struct Namesakes {
    pub ids: BTreeSet<String>,
    pub by_kops: bool,
}

pub fn same_cluster(evidence: &Evidence<'_>) -> Result<()> {
    let Evidence { owner, namesakes, observed, revision, .. } = evidence;
    let (name, own) = (&owner.cluster, &owner.id);
    let mut errors = Vec::new();
    for id in &namesakes.ids {
        errors.push(
            Error::new(format!("this project holds another cluster named {name}"))
                .detail(format!("its resources carry the id {id}; the one in this store has {own}"))
                .hint("if it is in use, point --state at its store, or give this one another name")
                .hint(format!("if it is left over:  kopstack delete cluster {name} --id {id}")),
        );
    }
    if namesakes.by_kops {
        errors.push(
            Error::new(format!("this project holds a cluster named {name} that kops built"))
                .detail("their cloud controllers would claim each other's balancers and volumes")
                .hint("give this one another name"),
        );
    }

    errors.extend(stale::revision_is_newest(name, *revision, observed).err());
    let newest = stale::newest_revision(observed);
    if newest.is_some() && !observed.iter().any(|item| item.key.kind == ClusterKeys::KIND) {
        errors.push(
            Error::new(format!("the keys of {name} are missing from the state store"))
                .detail("its servers trust those keys, and would not trust new ones")
                .hint("restore the store's documents from a backup, or delete the cluster"),
        );
    }
    Error::all(errors)
}

/// The applied state is stored before anything is made, and the keys before the first server. If
/// either is missing later, it has been lost. A hibernating cluster has only its volumes to show.
pub fn documents_kept(Evidence { applied, observed, .. }: &Evidence<'_>) -> Result<()> {
    let has = |kind| observed.iter().any(|item| item.key.kind == kind);
    let loss = if applied.versions.is_none() && (has(Server::KIND) || has(Volume::KIND)) {
        Error::new("documents/applied.json is missing from the state store")
            .detail("without it an update could take live etcd volumes for new ones, and move pinned versions")
    } else if applied.pins.in_service && has(Volume::KIND) && !has(ClusterKeys::KIND) {
        Error::new("documents/keys.json is missing from the state store")
            .detail("the Secrets on the etcd volumes are encrypted with one of those keys")
    } else {
        return Ok(());
    };
    Err(loss.hint("restore the store's documents from a backup, or delete the cluster"))
}
