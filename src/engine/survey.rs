//! Lists everything in the project that carries one cluster's mark.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use futures::future::try_join_all;

use super::mark::Whose;
use super::{Found, Observed, Owner, Resource, ResourceKind};
use crate::error::Result;
use crate::openstack::{Cloud, Listed, Listings};
use crate::store::ClusterStore;

pub struct Survey<'a> {
    pub listings: Rc<Listings>,
    pub owner: &'a Owner,
    /// Absent when the state is lost.
    pub store: Option<&'a ClusterStore>,
    /// Whether all that it finds is to go. Then no kind needs to look into its parts.
    pub is_for_delete: bool,
    namesakes: RefCell<BTreeSet<String>>,
}

impl<'a> Survey<'a> {
    pub fn new(cloud: &Cloud, owner: &'a Owner, store: Option<&'a ClusterStore>) -> Self {
        Self::with(Listings::new(cloud).into(), owner, store)
    }

    pub fn with(listings: Rc<Listings>, owner: &'a Owner, store: Option<&'a ClusterStore>) -> Self {
        Self { listings, owner, store, is_for_delete: false, namesakes: RefCell::default() }
    }

    /// Lists all kinds at once. The number of calls does not depend on the cluster's size.
    pub async fn all(&self, kinds: &[ResourceKind]) -> Result<Vec<Observed>> {
        let mut kinds = try_join_all(kinds.iter().map(|kind| (kind.list)(self))).await?;
        for kind in &mut kinds {
            kind.sort_by(|left, right| (&left.key, &left.id).cmp(&(&right.key, &right.id)));
        }
        Ok(kinds.concat())
    }

    pub async fn kind<R: Resource>(&self) -> Result<Vec<Observed>> {
        Ok(R::list(self).await?.into_iter().map(Observed::new::<R>).collect())
    }

    /// The ids of other clusters with this one's name, of those listed so far.
    pub fn namesakes(&self) -> BTreeSet<String> {
        self.namesakes.borrow().clone()
    }

    /// The listed items that carry our mark. `identify` gives an item's id and mark.
    pub async fn marked<T: Listed + Clone>(
        &self,
        identify: impl Fn(&T) -> Option<(&String, &String)>,
    ) -> Result<Vec<Found<T>>> {
        Ok(self.claim(&self.listings.all::<T>().await?, identify))
    }

    /// Those of `items` that carry our mark.
    pub fn claim<T: Clone>(
        &self,
        items: &[T],
        identify: impl Fn(&T) -> Option<(&String, &String)>,
    ) -> Vec<Found<T>> {
        let claim = |item: &T| {
            let (id, mark) = identify(item)?;
            match self.owner.read(mark) {
                Whose::Ours(name) => return Some(Found::new(name, id, item.clone())),
                Whose::Namesake(id) => self.namesakes.borrow_mut().insert(id.to_owned()),
                Whose::Foreign => false,
            };
            None
        };
        items.iter().filter_map(claim).collect()
    }

    /// Networks and subnets that another project shares with ours are never ours, whatever they say.
    pub fn is_our_project(&self, project_id: &str) -> bool {
        project_id == self.listings.cloud.project_id()
    }
}
