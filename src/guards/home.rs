//! A command must be in the cluster's project and region, and at its store.

use super::stale;
use crate::engine::{Observed, Owner};
use crate::error::{Error, Result};
use crate::pki::Keys;
use crate::resources::{CloudEndpoint, Stamp, Stamped};
use crate::store::{Home, Project, StoreAddress, Versions};

/// What the store says of where the cluster is.
#[derive(Default)]
pub struct InStore {
    pub owner: Owner,
    pub revision: u64,
    /// The store that this command was given.
    pub address: StoreAddress,
    /// It has the URL that `home` names, but is known to be on another S3 server.
    pub is_on_other_server: bool,
    pub home: Option<Home>,
    pub found: Versions,
}

/// What the cloud says.
#[derive(Default)]
pub struct InCloud {
    pub login: Project,
    pub stamped: Option<Stamped>,
    /// Whether the stamp names a state key, or a keyring, that the store's does not follow.
    pub has_other_state_key: bool,
    /// Only for a cluster that was built and has no home, as the first release left them.
    pub traces: Option<Traces>,
}

/// What shows where a cluster was built, and how far it has come.
#[derive(Default)]
pub struct Traces {
    /// Some of its marked resources in the login's project and region, if there are any.
    pub resources: Vec<Observed>,
    pub keys: Option<Keys>,
    /// The cloud that its add-ons were told of.
    pub published: Option<CloudEndpoint>,
    /// The login's Keystone.
    pub auth_url: String,
    /// The id of the project that its credential or its Swift account belongs to.
    pub project: Option<String>,
    pub has_later_credentials: bool,
    pub store_never_served: bool,
}

impl InStore {
    pub fn is_built(&self) -> bool {
        self.home.is_some() || self.found.has_applied_state()
    }

    pub fn adopt_command(&self) -> String {
        format!("kopstack toolbox adopt {}", self.owner.cluster)
    }

    /// Whether the home names another store.
    pub fn is_copy(&self) -> bool {
        self.is_on_other_server
            || self.home.as_ref().is_some_and(|it| it.store.url != self.address.url)
    }
}

impl InCloud {
    pub fn stamp(&self) -> Option<&Stamp> {
        self.stamped.as_ref()?.stamp.as_ref()
    }
}

impl Traces {
    fn is_in_other_region(&self, login: &Project) -> bool {
        self.published.as_ref().is_some_and(|it| !login.is_in(&it.region))
    }

    /// Whether the cluster was built where the login is. The login itself is no proof.
    pub fn lead_to(&self, login: &Project) -> bool {
        !self.resources.is_empty()
            || self.project.as_ref() == Some(&login.id) && !self.is_in_other_region(login)
    }

    /// Whether anything shows that it was built somewhere else.
    pub fn lead_away_from(&self, login: &Project) -> bool {
        self.is_in_other_region(login)
            || self.project.as_ref().is_some_and(|id| *id != login.id)
            || self.published.as_ref().is_some_and(|it| it.auth_url != self.auth_url)
    }
}

/// Needs no login.
pub fn same_store(store: &InStore) -> Result<()> {
    match &store.home {
        Some(home) if store.is_copy() => Err(other_store(store, &home.store.to_string())),
        _ => stale::documents_are_newest(store),
    }
}

pub fn same_project(store: &InStore, login: &Project) -> Result<()> {
    let Some(home) = store.home.as_ref().filter(|it| !it.project.is(login)) else { return Ok(()) };
    let name = &store.owner.cluster;
    let error = Error::new(format!("cluster {name} is in {}", home.project));
    Err(elsewhere(error, name, login))
}

/// For a cluster without a home.
pub fn built_here(store: &InStore, InCloud { login, traces, .. }: &InCloud) -> Result<()> {
    let Some(traces) = traces.as_ref().filter(|it| !it.lead_to(login)) else { return Ok(()) };
    let name = &store.owner.cluster;
    let mut error =
        Error::new(format!("cluster {name} was built, but none of its resources is here"));
    if let Some(id) = traces.project.as_ref().filter(|id| **id != login.id) {
        error = error.detail(format!("its credential belongs to project {id}"));
    }
    if let Some(CloudEndpoint { auth_url, region, .. }) = &traces.published {
        error = error.detail(format!("it was built in region {region} of the cloud at {auth_url}"));
    }
    Err(elsewhere(error, name, login))
}

/// The cloud must know this store, and no newer state of it.
pub fn known_to_cloud(store: &InStore, cloud: &InCloud) -> Result<()> {
    if has_moved(store, cloud) {
        let Some(stamp) = cloud.stamp() else {
            let error =
                format!("no server of {} has booted from {}", store.owner.cluster, store.address);
            return Err(Error::new(error)
                .detail("so this is a copy, and the control planes follow another store")
                .hint("point --state at that one")
                .hint(format!("to move the cluster to this one:  {}", store.adopt_command())));
        };
        return Err(other_store(store, &stamp.store));
    }
    stale::store_is_newest(store, cloud)
}

/// Whether the cloud shows that the cluster's store is another.
pub fn has_moved(store: &InStore, cloud: &InCloud) -> bool {
    let own = store.home.as_ref().map_or(&store.address, |home| &home.store);
    match cloud.stamp() {
        Some(stamp) => stamp.store != Stamp::store(own),
        None => {
            store.home.is_none() && cloud.traces.as_ref().is_some_and(|it| it.store_never_served)
        }
    }
}

fn elsewhere(error: Error, name: &str, login: &Project) -> Error {
    error
        .detail(format!("you are logged in to {login}; nothing was changed"))
        .hint("log in to the cluster's project and region, by --os-cloud or the OS_* variables")
        .hint(format!(
            "only if all its resources are gone:  kopstack delete cluster {name} --unregister --force"
        ))
}

fn other_store(store: &InStore, own: &str) -> Error {
    Error::new(format!("the state store of cluster {} is {own}", store.owner.cluster))
        .detail(format!("{} holds a copy, which its control planes do not follow", store.address))
        .hint("point --state at the cluster's store")
        .hint(format!(
            "to move it here, or if this copy is all that is left:  {}",
            store.adopt_command()
        ))
}
