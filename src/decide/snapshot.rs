//! All that was read of a cluster. A part that the intent does not need is left empty.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::KeptKeys;
use crate::bootstrap::Secrets;
use crate::channel::Versions;
use crate::engine::{Observed, Owner};
use crate::error::{Error, Result};
use crate::guards::Namesakes;
use crate::guards::home::{InCloud, InStore};
use crate::model::{AppliedState, ApplyStatus, Offerings};
use crate::openstack::{Service, neutron, octavia};
use crate::pki::Keys;
use crate::resources::leftovers::Neighbours;
use crate::spec::{Manifests, Resolved};
use crate::store::{Sealing, Stored};

#[derive(Default)]
pub struct Snapshot {
    pub owner: Owner,
    /// Absent for a cluster that is not stored yet, or whose state is lost.
    pub stored: Option<Stored>,
    /// The revision in the store, if `stored` is one that was applied before it.
    pub newest: Option<u64>,
    pub applied: AppliedState,
    pub secrets: Secrets,
    pub keys: Option<Keys>,
    pub sealing: Sealing,
    /// The public keys of the operator's identities.
    pub own_recipients: Vec<String>,
    /// The resources that carry the cluster's mark. For a delete, also what its controllers made.
    pub observed: Vec<Observed>,
    pub namesakes: Namesakes,
    pub neighbours: Neighbours,
    /// All of the project's, since others' can stand in the way of a delete.
    pub ports: Rc<[neutron::Port]>,
    pub balancers: Rc<[octavia::Balancer]>,
    /// For a delete: whether its control planes may make workers by themselves.
    pub may_make_workers: bool,
    pub update: Option<UpdateInputs>,
    /// What the store and the cloud say of where the cluster is.
    pub whereabouts: Option<(InStore, InCloud)>,
    /// The services that could not be asked, and that the cluster can do without.
    pub unanswered: Vec<(Service, Error)>,
}

/// What only an update needs.
pub struct UpdateInputs {
    pub spec: Rc<Resolved>,
    /// As pinned, and from the channel where the spec has moved on.
    pub versions: Versions,
    pub offerings: Offerings,
    /// The earlier revisions that were applied last, or that servers were made from.
    pub revisions: BTreeMap<u64, Manifests>,
    /// Why control planes could not read some of the spec's add-ons from the store.
    pub unreachable_addons: Vec<Error>,
    /// The keys that are kept with the backup being restored, where the cluster's own may not do.
    pub kept_keys: Option<KeptKeys>,
    pub backups_url: String,
}

impl Snapshot {
    pub(super) fn stored(&self) -> Result<&Stored> {
        self.stored.as_ref().ok_or_else(|| self.unread())
    }

    /// Whether the cloud may hold parts of a later revision than `stored`.
    pub(super) fn is_overtaken(&self) -> bool {
        self.newest.is_some() && self.applied.status == ApplyStatus::Partial
    }

    pub(super) fn outages(&self) -> impl Iterator<Item = String> {
        self.unanswered.iter().map(|(service, error)| {
            format!(
                "{service} could not be asked, so whatever the cluster has there stays as it is: {}",
                error.headline()
            )
        })
    }

    pub(super) fn unread(&self) -> Error {
        Error::new(format!("the state of cluster {} was not read", self.owner.cluster))
    }
}
