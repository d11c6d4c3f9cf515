//! The store must hold the newest state of the cluster, in whole and in each document.

use super::home::{InCloud, InStore, Traces};
use crate::engine::Observed;
use crate::error::{Error, ErrorKind, Result};
use crate::resources::Server;

pub fn documents_are_newest(store: &InStore) -> Result<()> {
    let Some(home) = &store.home else { return Ok(()) };
    let behind = home.documents.behind(&store.found).join(", ");
    let evidence = if home.cluster_id != store.owner.id {
        "manifests.json is of an earlier cluster of this name".into()
    } else if !behind.is_empty() {
        format!("missing, or older than what was last written: {behind}")
    } else {
        return Ok(());
    };
    Err(older(&store.owner.cluster, evidence))
}

pub fn store_is_newest(store: &InStore, cloud: &InCloud) -> Result<()> {
    let name = &store.owner.cluster;
    if let Some(pin) =
        cloud.stamp().and_then(|it| it.state_key.as_ref()).filter(|_| cloud.has_other_state_key)
    {
        return Err(Error::new(format!(
            "the state of cluster {name} may be forged, or an old copy"
        ))
        .detail(format!("the cloud has seen the state key {}, at write {}", pin.id, pin.serial))
        .detail("the store has an older keyring, another or none; nothing was changed")
        .hint("put the newest objects back, and find out who can write to the store")
        .hint(format!("only if you know this copy to be genuine:  kopstack toolbox adopt {name}"))
        .with_kind(ErrorKind::Forged));
    }
    let own = store.home.as_ref().map_or(0, |home| home.generation);
    if let Some(newest) = cloud.stamp().map(|it| it.generation).filter(|it| *it > own) {
        return Err(older(name, format!("it is at generation {own}; the cloud has seen {newest}")));
    }
    let Some(traces) = &cloud.traces else { return Ok(()) };
    revision_is_newest(name, store.revision, &traces.resources)?;
    match lost_change(traces).filter(|_| store.home.is_none()) {
        Some(evidence) => Err(older(name, evidence)),
        None => Ok(()),
    }
}

/// The newest revision that a server was made from.
pub fn newest_revision(observed: &[Observed]) -> Option<u64> {
    observed.iter().filter_map(Observed::details::<Server>).map(|it| it.revision()).max()
}

pub fn revision_is_newest(name: &str, revision: u64, observed: &[Observed]) -> Result<()> {
    let Some(newest) = newest_revision(observed).filter(|it| *it > revision) else { return Ok(()) };
    let evidence = format!("its revision {revision} is older than the servers, made from {newest}");
    Err(older(name, evidence))
}

/// The first release counted nothing, so only what a change left in the cloud can show it.
fn lost_change(Traces { resources, keys, has_later_credentials, .. }: &Traces) -> Option<String> {
    if *has_later_credentials {
        return Some("its credentials are gone, and Keystone lists later ones".into());
    }
    let servers = || resources.iter().filter_map(Observed::details::<Server>);
    keys.as_ref()?.keysets().find_map(|(name, keyset)| {
        let held = servers().filter_map(|server| server.trust_state(name));
        let unknown =
            held.flat_map(|it| &it.trusts | &it.uses).find(|id| *id >= keyset.next_id())?;
        Some(format!("it lacks keypair {unknown} of {name}, which a server holds"))
    })
}

fn older(name: &str, evidence: String) -> Error {
    Error::new(format!("the state store is older than cluster {name}"))
        .detail(evidence)
        .hint("point --state at the current store, or put its newest objects back")
        .hint(format!("if this copy is all that is left:  kopstack toolbox adopt {name}"))
}
