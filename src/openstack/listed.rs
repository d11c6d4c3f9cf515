//! Whole-project listings, each fetched at most once.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use futures::future::try_join_all;
use tokio::sync::Mutex;

use super::{ApiError, Cloud, Identified, OrMissing};
use crate::error::Result;

/// Something that a service lists for the whole project in one call, plus pages.
pub trait Listed: Sized + 'static {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError>;
}

/// For optional services: one that this user may not use holds nothing of ours.
pub(super) fn none_if_forbidden<T>(listed: Result<Vec<T>, ApiError>) -> Result<Vec<T>, ApiError> {
    Ok(listed.or_none_on(&[403])?.unwrap_or_default())
}

/// One value per type, made on first use.
#[derive(Default)]
pub struct PerType(RefCell<HashMap<TypeId, Rc<dyn Any>>>);

impl PerType {
    pub fn get<T: Default + 'static>(&self) -> Rc<T> {
        let mut values = self.0.borrow_mut();
        let value = values.entry(TypeId::of::<T>()).or_insert_with(|| Rc::new(T::default()));
        Rc::clone(value).downcast().unwrap_or_default()
    }
}

type Fetched<T> = Mutex<Option<Result<Rc<[T]>>>>;

/// A cache of listings. However many readers ask for one, it costs one call.
pub struct Listings {
    pub cloud: Cloud,
    fetched: PerType,
    /// What has been asked for by id.
    asked: RefCell<BTreeSet<(TypeId, String)>>,
}

impl Listings {
    pub fn new(cloud: &Cloud) -> Self {
        Self { cloud: cloud.clone(), fetched: PerType::default(), asked: RefCell::default() }
    }

    pub async fn all<T: Listed>(&self) -> Result<Rc<[T]>> {
        let cell = self.fetched.get::<Fetched<T>>();
        let mut fetched = cell.lock().await;
        match &*fetched {
            Some(listed) => listed.clone(),
            None => {
                fetched.insert(T::list(&self.cloud).await.map(Rc::from).map_err(Into::into)).clone()
            }
        }
    }

    /// Asks by id for those that the listing lacks, and adds what exists. Returns whether any did.
    /// A listing that nobody has read has misled nobody, and is left alone.
    pub async fn complete<T: Identified>(&self, mut ids: BTreeSet<&str>) -> Result<bool> {
        let cell = self.fetched.get::<Fetched<T>>();
        let mut fetched = cell.lock().await;
        let Some(Ok(listed)) = &mut *fetched else { return Ok(false) };
        for item in listed.iter() {
            ids.remove(item.id());
        }
        ids.retain(|id| self.asked.borrow_mut().insert((TypeId::of::<T>(), (*id).into())));
        let shown = try_join_all(ids.into_iter().map(|id| T::show(&self.cloud, id))).await?;
        let found = Vec::from_iter(shown.into_iter().flatten());
        if found.is_empty() {
            return Ok(false);
        }
        found.iter().for_each(|it| tracing::info!("{} exists, but is not listed", it.id()));
        *listed = listed.iter().cloned().chain(found).collect();
        Ok(true)
    }

    /// The listing, with those of `ids` that it lacks and that exist.
    pub async fn including<T: Identified>(&self, ids: BTreeSet<&str>) -> Result<Rc<[T]>> {
        self.all::<T>().await?;
        self.complete::<T>(ids).await?;
        self.all().await
    }
}
