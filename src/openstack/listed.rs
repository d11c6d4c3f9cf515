//! Whole-project listings, each fetched at most once.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use futures::future::try_join_all;
use tokio::sync::Mutex;

use super::{ApiError, Cloud, Identified, OrMissing, Service};
use crate::error::{Error, Result};

/// Something that a service lists for the whole project in one call, plus pages.
pub trait Listed: Sized + 'static {
    /// Its service, if a cluster can do without that one.
    const OPTIONAL: Option<Service> = None;

    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError>;
}

/// How much a reader of listings depends on an optional service.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Need {
    /// It is not asked.
    None,
    /// It lists nothing if it fails.
    Unlikely,
    /// It lists nothing if this user may not use it.
    #[default]
    Likely,
    Certain,
}

/// What this user may not list holds nothing of ours.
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
    /// Many clusters are read from these. Nothing is then asked that is about only one of them and
    /// does not shape its servers, so such listings serve no plan that is to be applied.
    pub is_shared: bool,
    fetched: PerType,
    /// What has been asked for by id.
    asked: RefCell<BTreeSet<(TypeId, String)>>,
    needs: RefCell<BTreeMap<Service, Need>>,
    /// The optional services whose failure was forgiven.
    failures: RefCell<BTreeMap<Service, ApiError>>,
}

impl Listings {
    pub fn new(cloud: &Cloud) -> Self {
        let (fetched, asked, needs, failures) = Default::default();
        Self { cloud: cloud.clone(), is_shared: false, fetched, asked, needs, failures }
    }

    pub fn shared(cloud: &Cloud) -> Self {
        let needs = [(Service::LoadBalancer, Need::Unlikely), (Service::Dns, Need::None)];
        Self { is_shared: true, needs: BTreeMap::from(needs).into(), ..Self::new(cloud) }
    }

    /// Comes before the first listing of that service.
    pub fn set_need(&self, service: Service, need: Need) {
        if !self.is_shared {
            self.needs.borrow_mut().insert(service, need);
        }
    }

    fn need<T: Listed>(&self) -> Need {
        let of = |service| self.needs.borrow().get(&service).copied().unwrap_or_default();
        T::OPTIONAL.map_or(Need::Certain, of)
    }

    /// The services that seemed to list nothing because they are down.
    pub fn unanswered(&self) -> Vec<(Service, Error)> {
        let failures = self.failures.borrow().clone().into_iter();
        let outages = failures.filter(|(_, error)| error.status() != Some(403));
        outages.map(|(service, error)| (service, error.into())).collect()
    }

    async fn fetch<T: Listed>(&self) -> Result<Vec<T>> {
        let need = self.need::<T>();
        let listed = if need == Need::None { Ok(Vec::new()) } else { T::list(&self.cloud).await };
        listed.or_else(|error| match (T::OPTIONAL, need, error.status()) {
            (Some(service), Need::Unlikely, _) | (Some(service), Need::Likely, Some(403)) => {
                self.failures.borrow_mut().insert(service, error);
                Ok(Vec::new())
            }
            _ => Err(error.into()),
        })
    }

    pub async fn all<T: Listed>(&self) -> Result<Rc<[T]>> {
        let cell = self.fetched.get::<Fetched<T>>();
        let mut fetched = cell.lock().await;
        match &*fetched {
            Some(listed) => listed.clone(),
            None => fetched.insert(self.fetch().await.map(Rc::from)).clone(),
        }
    }

    /// Asks by id for those that the listing lacks, and adds what exists. Returns whether any did.
    /// A listing that nobody has read has misled nobody, and is left alone.
    pub async fn complete<T: Identified>(&self, mut ids: BTreeSet<&str>) -> Result<bool> {
        let cell = self.fetched.get::<Fetched<T>>();
        let mut fetched = cell.lock().await;
        let Some(Ok(listed)) = &mut *fetched else { return Ok(false) };
        let has_failed = T::OPTIONAL.is_some_and(|it| self.failures.borrow().contains_key(&it));
        if has_failed || self.need::<T>() == Need::None {
            return Ok(false);
        }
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
