//! What a task works with.

use std::cell::RefCell;
use std::net::IpAddr;
use std::rc::Rc;

use tokio::sync::Notify;

use crate::engine::{
    Desired, Differences, Key, Known, Observed, Outputs, Owner, Ref, Resource, Survey,
};
use crate::error::{Error, Result};
use crate::openstack::{Cloud, PerType};
use crate::store::{ClusterStore, Lock};

pub struct Context<'a> {
    pub cloud: &'a Cloud,
    pub owner: &'a Owner,
    /// Absent only when a cluster whose state is lost is deleted.
    state: Option<(&'a ClusterStore, &'a Lock)>,
    known: RefCell<Known>,
    shared: PerType,
    accepted: RefCell<Vec<Key>>,
    has_accepted: Notify,
}

impl<'a> Context<'a> {
    pub fn new(
        cloud: &'a Cloud,
        owner: &'a Owner,
        state: Option<(&'a ClusterStore, &'a Lock)>,
        known: Known,
    ) -> Self {
        let (known, (shared, accepted, has_accepted)) = (RefCell::new(known), Default::default());
        Self { cloud, owner, state, known, shared, accepted, has_accepted }
    }

    pub fn id<R: Resource>(&self, target: &Ref<R>) -> Result<String> {
        Known::require(target, self.known.borrow().id(target).map(str::to_owned))
    }

    /// `None` unless the resource was there before this run, or has been made by it.
    pub fn id_of(&self, key: &Key) -> Option<String> {
        self.known.borrow().id_of(key).cloned()
    }

    pub fn address<R: Resource>(&self, target: &Ref<R>) -> Result<IpAddr> {
        Known::require(target, self.known.borrow().address(target))
    }

    pub fn known(&self) -> std::cell::Ref<'_, Known> {
        self.known.borrow()
    }

    pub fn state(&self) -> Result<(&'a ClusterStore, &'a Lock)> {
        self.state.ok_or_else(|| Error::new("this needs the cluster's state store"))
    }

    /// The one `T` that all tasks of this run share.
    pub fn shared<T: Default + 'static>(&self) -> Rc<T> {
        self.shared.get()
    }

    /// A fresh look at the cloud.
    pub fn survey(&self) -> Survey<'a> {
        Survey::new(self.cloud, self.owner, self.state.map(|(store, _)| store))
    }

    pub fn differences(&self, desired: &dyn Desired, found: &Observed) -> Differences {
        Differences::between(desired, found, &self.known.borrow())
    }

    /// For a create that takes long: the cloud has agreed to it, and is at work.
    pub fn note_accepted(&self, resource: &dyn Desired) {
        self.accepted.borrow_mut().push(resource.key());
        self.has_accepted.notify_one();
    }

    /// Waits for more of those.
    pub(super) async fn newly_accepted(&self) -> Vec<Key> {
        self.has_accepted.notified().await;
        self.accepted.take()
    }

    pub(super) fn learn(&self, key: Key, outputs: Outputs) {
        self.known.borrow_mut().learn(key, outputs);
    }
}
