//! What a task works with.

use std::cell::RefCell;
use std::net::IpAddr;
use std::rc::Rc;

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
}

impl<'a> Context<'a> {
    pub fn new(
        cloud: &'a Cloud,
        owner: &'a Owner,
        state: Option<(&'a ClusterStore, &'a Lock)>,
        known: Known,
    ) -> Self {
        Self { cloud, owner, state, known: RefCell::new(known), shared: PerType::default() }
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

    pub(super) fn learn(&self, key: Key, outputs: Outputs) {
        self.known.borrow_mut().learn(key, outputs);
    }
}
