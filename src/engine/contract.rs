//! What every kind of resource provides, and its untyped form for the planner and the executor.

use std::any::Any;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};

use super::{Context, Demand, Diff, Differences, Key, Outputs, Survey};
use crate::error::{Error, Result};
use crate::openstack::Service;
use crate::spec::SlotId;

/// A desired resource. The associated functions without `self` serve its whole kind.
pub trait Resource: Sized + 'static {
    const KIND: &str;
    const REMOVAL: Removal = Removal::Freely;
    /// A missing one is created only when something new needs it.
    const ON_DEMAND: bool = false;
    /// Whether a new one can collide with an old resource of another name or kind.
    const EXCLUSIVE: bool = false;
    const PHASE: Phase = Phase::Cluster;
    const SHARING: Sharing = Sharing::Cluster;
    /// Where its tags are set, if it can have any.
    const TAGS: Option<TagApi> = None;
    /// The quota that counts these, by the service's own name for it.
    const QUOTA: Option<(Service, &str)> = None;
    /// About how long a cloud takes to create one. It serves only the estimate of the time left.
    const USUAL_TIME: Duration = Duration::from_secs(2);

    /// What the cloud holds for one such resource.
    type Details: 'static;

    /// Everything of this kind that carries the cluster's mark.
    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Self::Details>>>;

    /// `None` where they cannot be changed.
    fn tags(_found: &Self::Details) -> Option<&Vec<String>> {
        None
    }

    fn name(&self) -> &str;

    /// What must be in place before this is created or changed.
    fn needs(&self) -> Vec<Key> {
        Vec::new()
    }

    /// A few words for the line that announces its creation.
    fn summary(&self) -> String {
        String::new()
    }

    /// Why it could not be created, as far as that is known before trying.
    fn objections(&self) -> Vec<Error> {
        Vec::new()
    }

    /// What creating it takes from the cloud. By default, one of its [`Self::QUOTA`].
    fn demands(&self) -> Vec<Demand> {
        Vec::from_iter(Self::QUOTA.map(|(service, name)| Demand::one(service, name)))
    }

    /// What updating it takes.
    fn further_demands(&self, _found: &Self::Details) -> Vec<Demand> {
        Vec::new()
    }

    /// The address that it will be created with, if that is certain.
    fn foreseen_address(&self) -> Option<IpAddr> {
        None
    }

    fn collides_with(&self, _other: &Observed) -> bool {
        false
    }

    fn compare(&self, _found: &Self::Details, _diff: &mut Diff<'_>) {}

    /// Must set the mark in the call that creates it, and returns when it can be used.
    async fn create(&self, context: &Context<'_>) -> Result<Outputs>;

    /// Mends the differences that `compare` finds now.
    async fn update(
        &self,
        _found: &Self::Details,
        _differs: &Differences,
        _context: &Context<'_>,
    ) -> Result<()> {
        Ok(())
    }

    /// Returns when it is gone. That it was gone already is no error.
    async fn delete(_found: &Self::Details, _context: &Context<'_>) -> Result<()> {
        Ok(())
    }
}

/// How far `--phase` goes. Each phase includes those before it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Network,
    Security,
    #[default]
    Cluster,
}

/// Whom a resource serves. That decides whether a plan for only some servers includes it.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    /// One slot, which its mark names.
    Slot,
    /// One server, which brings it along.
    Server,
    /// Several servers, which bring it along. A roll may remove it after the last of them.
    Servers,
    /// The whole cluster. It lists the servers, so every step of a roll updates it.
    ListsServers,
    Cluster,
}

#[derive(Clone, Copy)]
pub enum TagApi {
    /// Below each item of the collection at this path, as in Neutron and Nova.
    Collection(Service, &'static str),
    Octavia,
}

/// When an unwanted resource may go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Removal {
    Freely,
    /// It may run workloads.
    AfterDrain,
    /// An update refuses to delete it, for this reason.
    OnlyWithCluster(&'static str),
    /// It goes with something else and needs no call of its own.
    Implied,
}

/// One of the cluster's resources as the cloud holds it.
pub struct Found<Details> {
    pub name: String,
    pub id: String,
    pub address: Option<IpAddr>,
    /// The ids of what must outlive it.
    pub uses: Vec<String>,
    /// The id of a resource that is useless without it: while that one stays, so does this.
    pub part_of: Option<String>,
    /// What users of the cluster notice when it goes.
    pub loss: Option<String>,
    pub details: Details,
}

impl<Details> Found<Details> {
    pub fn new(name: &str, id: &str, details: Details) -> Self {
        let (name, id) = (name.into(), id.into());
        Self { name, id, address: None, uses: Vec::new(), part_of: None, loss: None, details }
    }
}

/// A [`Found`] of any kind.
#[derive(Clone)]
pub struct Observed {
    pub removal: Removal,
    /// To be replaced, whether it differs or not.
    pub force_replace: bool,
    /// Stays as it is, whether it differs or not.
    pub is_left_alone: bool,
    pub delete: Delete,
    pub key: Key,
    pub slot: Option<SlotId>,
    pub id: String,
    pub address: Option<IpAddr>,
    pub uses: Vec<String>,
    pub part_of: Option<String>,
    pub loss: Option<String>,
    details: Rc<dyn Any>,
}

impl Observed {
    pub fn new<R: Resource>(found: Found<R::Details>) -> Self {
        let delete: Delete =
            |found, context| Box::pin(async { R::delete(found.require()?, context).await });
        let slot = (R::SHARING == Sharing::Slot).then(|| SlotId::decode(&found.name)).flatten();
        Self { removal: R::REMOVAL, slot, ..Self::unmarked(R::KIND, found, delete) }
    }

    /// Something that is never desired, only deleted.
    pub fn unmarked<D: 'static>(kind: &'static str, found: Found<D>, delete: Delete) -> Self {
        let Found { name, id, address, uses, part_of, loss, details } = found;
        let (removal, key, details) = (Removal::Freely, Key { kind, name }, Rc::new(details));
        Self {
            removal,
            force_replace: false,
            is_left_alone: false,
            delete,
            key,
            slot: None,
            id,
            address,
            uses,
            part_of,
            loss,
            details,
        }
    }

    pub fn outputs(&self) -> Outputs {
        Outputs::id(&self.id).at(self.address)
    }

    /// The slot that it is named after. A slot's further ports are not.
    pub fn own_slot(&self) -> Option<&SlotId> {
        self.slot.as_ref().filter(|slot| slot.number > 0 && slot.to_string() == self.key.name)
    }

    /// Its details, if it is of kind `R`.
    pub fn details<R: Resource>(&self) -> Option<&R::Details> {
        self.details.downcast_ref().filter(|_| self.key.kind == R::KIND)
    }

    pub fn require<D: 'static>(&self) -> Result<&D> {
        self.details
            .downcast_ref()
            .ok_or_else(|| Error::new(format!("{} is of another kind", self.key)))
    }
}

type Outcome<'a, T> = LocalBoxFuture<'a, Result<T>>;
type Delete = for<'a> fn(&'a Observed, &'a Context<'a>) -> Outcome<'a, ()>;

#[derive(Clone, Copy)]
pub struct ResourceKind {
    pub name: &'static str,
    pub phase: Phase,
    pub sharing: Sharing,
    pub removal: Removal,
    pub tag_api: Option<TagApi>,
    pub tags: fn(&Observed) -> Option<&Vec<String>>,
    pub on_demand: bool,
    pub exclusive: bool,
    pub usual_time: Duration,
    pub list: for<'a> fn(&'a Survey<'a>) -> Outcome<'a, Vec<Observed>>,
}

impl ResourceKind {
    pub const fn of<R: Resource>() -> Self {
        Self {
            name: R::KIND,
            phase: R::PHASE,
            sharing: R::SHARING,
            removal: R::REMOVAL,
            tag_api: R::TAGS,
            tags: |found| R::tags(found.details::<R>()?),
            on_demand: R::ON_DEMAND,
            exclusive: R::EXCLUSIVE,
            usual_time: R::USUAL_TIME,
            list: |survey| Box::pin(survey.kind::<R>()),
        }
    }
}

/// A [`Resource`] of any kind.
pub trait Desired {
    fn kind(&self) -> ResourceKind;
    fn key(&self) -> Key;
    fn needs(&self) -> Vec<Key>;
    fn summary(&self) -> String;
    fn objections(&self) -> Vec<Error>;
    fn demands(&self, found: Option<&Observed>) -> Vec<Demand>;
    fn foreseen_address(&self) -> Option<IpAddr>;
    fn collides_with(&self, other: &Observed) -> bool;
    fn compare(&self, found: &Observed, diff: &mut Diff<'_>);
    fn create<'a>(&'a self, context: &'a Context<'a>) -> Outcome<'a, Outputs>;
    fn update<'a>(
        &'a self,
        found: &'a Observed,
        differs: &'a Differences,
        context: &'a Context<'a>,
    ) -> Outcome<'a, ()>;
}

impl<R: Resource> Desired for R {
    fn kind(&self) -> ResourceKind {
        ResourceKind::of::<R>()
    }

    fn key(&self) -> Key {
        Key::of::<R>(self.name())
    }

    fn needs(&self) -> Vec<Key> {
        Resource::needs(self)
    }

    fn summary(&self) -> String {
        Resource::summary(self)
    }

    fn objections(&self) -> Vec<Error> {
        Resource::objections(self)
    }

    fn demands(&self, found: Option<&Observed>) -> Vec<Demand> {
        match found.and_then(Observed::details::<R>) {
            Some(found) => self.further_demands(found),
            None => Resource::demands(self),
        }
    }

    fn foreseen_address(&self) -> Option<IpAddr> {
        Resource::foreseen_address(self)
    }

    fn collides_with(&self, other: &Observed) -> bool {
        Resource::collides_with(self, other)
    }

    fn compare(&self, found: &Observed, diff: &mut Diff<'_>) {
        if let Some(found) = found.details::<R>() {
            Resource::compare(self, found, diff);
        }
    }

    fn create<'a>(&'a self, context: &'a Context<'a>) -> Outcome<'a, Outputs> {
        Box::pin(Resource::create(self, context))
    }

    fn update<'a>(
        &'a self,
        found: &'a Observed,
        differs: &'a Differences,
        context: &'a Context<'a>,
    ) -> Outcome<'a, ()> {
        Box::pin(async { Resource::update(self, found.require()?, differs, context).await })
    }
}
