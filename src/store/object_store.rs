//! A container in Swift or a bucket in S3, behind the operations that both have.

use std::ops::Range;

use crate::openstack::s3::Bucket;
use crate::openstack::swift::{Container, PutOptions};
use crate::openstack::{ApiError, Body};

#[derive(Clone)]
pub enum ObjectStore {
    Swift(Container),
    S3(Bucket),
}

impl ObjectStore {
    /// Lets its requests skip the queue. Only Swift has one.
    pub fn urgent(self) -> Self {
        match self {
            Self::Swift(container) => Self::Swift(container.urgent()),
            Self::S3(_) => self,
        }
    }

    pub async fn get(&self, name: &str) -> Result<Option<Vec<u8>>, ApiError> {
        match self {
            Self::Swift(container) => container.get(name).await,
            Self::S3(bucket) => bucket.get(name).await,
        }
    }

    pub async fn get_part(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>, ApiError> {
        match self {
            Self::Swift(container) => container.get_part(name, range).await,
            Self::S3(bucket) => bucket.get_part(name, range).await,
        }
    }

    pub async fn exists(&self, name: &str) -> Result<bool, ApiError> {
        match self {
            Self::Swift(container) => container.exists(name).await,
            Self::S3(bucket) => bucket.exists(name).await,
        }
    }

    /// `false` means that another write won.
    pub async fn put(&self, name: &str, content: Body, how: PutOptions) -> Result<bool, ApiError> {
        match self {
            Self::Swift(container) => container.put(name, content, how).await,
            Self::S3(bucket) => bucket.put(name, content, how.only_if_absent).await,
        }
    }

    pub async fn delete(&self, name: &str) -> Result<(), ApiError> {
        match self {
            Self::Swift(container) => container.delete(name).await,
            Self::S3(bucket) => bucket.delete(name).await,
        }
    }

    /// Names after `last` may be left out.
    pub async fn list(&self, prefix: &str, last: Option<&str>) -> Result<Vec<String>, ApiError> {
        match self {
            Self::Swift(container) => container.list(prefix, last).await,
            Self::S3(bucket) => bucket.list(prefix).await,
        }
    }
}
