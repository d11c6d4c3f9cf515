//! Whole-project listings, each fetched at most once.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use tokio::sync::OnceCell;

use super::{ApiError, Cloud, OrMissing};
use crate::error::Result;

/// Something that a service lists for the whole project in one call, plus pages.
pub trait Listed: Sized + 'static {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError>;
}

/// Something that the cloud makes and removes in the background.
pub trait Watched: Listed {
    fn id(&self) -> &str;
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

/// A cache of listings. However many readers ask for one, it costs one call.
pub struct Listings {
    pub cloud: Cloud,
    fetched: PerType,
}

impl Listings {
    pub fn new(cloud: &Cloud) -> Self {
        Self { cloud: cloud.clone(), fetched: PerType::default() }
    }

    pub async fn all<T: Listed>(&self) -> Result<Rc<[T]>> {
        let cell = self.fetched.get::<OnceCell<Result<Rc<[T]>>>>();
        cell.get_or_init(async || Ok(T::list(&self.cloud).await?.into())).await.clone()
    }
}
