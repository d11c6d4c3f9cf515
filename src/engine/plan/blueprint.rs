//! The desired resources, and typed references between them.

use std::any::Any;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::net::IpAddr;
use std::rc::Rc;

use crate::engine::{Desired, Resource};
use crate::error::{Error, Result};
use crate::spec::SlotId;

/// Names one resource within a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, derive_more::Display)]
#[display("{kind} {name}")]
pub struct Key {
    pub kind: &'static str,
    pub name: String,
}

impl Key {
    pub fn of<R: Resource>(name: impl Into<String>) -> Self {
        Self { kind: R::KIND, name: name.into() }
    }
}

/// Points at a resource of kind `R`: one of the cluster's own, or one that the user supplied.
pub struct Ref<R> {
    name: Rc<str>,
    supplied_id: Option<Rc<str>>,
    kind: PhantomData<fn() -> R>,
}

impl<R> Clone for Ref<R> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), supplied_id: self.supplied_id.clone(), kind: PhantomData }
    }
}

impl<R: Resource> Ref<R> {
    /// Something that exists already and is never changed or deleted.
    pub fn supplied(name: &str, id: &str) -> Self {
        Self { name: name.into(), supplied_id: Some(id.into()), kind: PhantomData }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn supplied_id(&self) -> Option<&str> {
        self.supplied_id.as_deref()
    }

    /// What to wait for before using it. A supplied resource needs no wait.
    pub fn key(&self) -> Option<Key> {
        self.supplied_id.is_none().then(|| Key::of::<R>(&*self.name))
    }
}

/// Everything a cluster should consist of.
///
/// A reference to an own resource comes only from adding it, so the order of addition is an order
/// of dependency and no cycle can be built.
#[derive(Default)]
pub struct Blueprint {
    resources: Vec<Rc<dyn Desired>>,
    /// The same resources without their tags, so that `all` can find them by type.
    typed: Vec<Rc<dyn Any>>,
    pub(super) slots: Vec<(Key, SlotId)>,
}

impl Blueprint {
    pub fn add<R: Resource>(&mut self, resource: R) -> Ref<R> {
        let name = resource.name().into();
        let resource = Rc::new(resource);
        self.resources.push(resource.clone());
        self.typed.push(resource);
        Ref { name, supplied_id: None, kind: PhantomData }
    }

    pub fn assign<R: Resource>(&mut self, resource: &Ref<R>, slot: &SlotId) {
        self.slots.extend(resource.key().map(|key| (key, slot.clone())));
    }

    /// Replaces each resource by what `wrap` makes of it.
    pub fn wrap(&mut self, wrap: impl Fn(Rc<dyn Desired>) -> Rc<dyn Desired>) {
        self.resources = self.resources.drain(..).map(wrap).collect();
    }

    pub fn resources(&self) -> &[Rc<dyn Desired>] {
        &self.resources
    }

    pub fn all<R: Resource>(&self) -> impl Iterator<Item = &R> {
        self.typed.iter().filter_map(|resource| resource.downcast_ref())
    }
}

/// What others need to know of a resource once it exists.
#[derive(Clone, Debug, Default)]
pub struct Outputs {
    pub id: Option<String>,
    pub address: Option<IpAddr>,
}

impl Outputs {
    pub fn id(id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), address: None }
    }

    pub fn at(self, address: Option<IpAddr>) -> Self {
        Self { address, ..self }
    }
}

/// The outputs learnt so far: from the cloud's listings at first, then from each finished task.
#[derive(Clone, Debug, Default)]
pub struct Known(HashMap<Key, Outputs>);

impl Known {
    pub fn learn(&mut self, key: Key, outputs: Outputs) {
        self.0.insert(key, outputs);
    }

    pub fn id<'a, R: Resource>(&'a self, target: &'a Ref<R>) -> Option<&'a str> {
        target.supplied_id.as_deref().or_else(|| self.0.get(&target.key()?)?.id.as_deref())
    }

    pub fn id_of(&self, key: &Key) -> Option<&String> {
        self.0.get(key)?.id.as_ref()
    }

    pub fn address<R: Resource>(&self, target: &Ref<R>) -> Option<IpAddr> {
        self.0.get(&target.key()?)?.address
    }

    pub fn show_address<R: Resource>(&self, target: &Ref<R>) -> String {
        match self.address(target) {
            Some(address) => address.to_string(),
            None => format!("{} (known after apply)", target.name()),
        }
    }

    /// A task may rely on these outputs, because all that it depends on has finished.
    pub fn require<R: Resource, T>(target: &Ref<R>, fact: Option<T>) -> Result<T> {
        fact.ok_or_else(|| {
            Error::new(format!("{} {} has no id or address yet", R::KIND, target.name))
                .hint("run the same command again")
        })
    }
}
