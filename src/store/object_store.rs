//! A container in Swift, a bucket in S3 or a local folder, behind the operations that all have.

use std::ops::Range;

use super::folder::Folder;
use crate::error::Result;
use crate::openstack::Body;
use crate::openstack::s3::Bucket;
use crate::openstack::swift::{Container, PutOptions};

#[derive(Clone)]
pub enum ObjectStore {
    Swift(Container),
    S3(Bucket),
    Folder(Folder),
}

impl ObjectStore {
    pub fn into_bucket(self) -> Option<Bucket> {
        if let Self::S3(bucket) = self { Some(bucket) } else { None }
    }

    /// Lets its requests skip the queue. Only Swift has one.
    pub fn urgent(self) -> Self {
        match self {
            Self::Swift(container) => Self::Swift(container.urgent()),
            Self::S3(_) | Self::Folder(_) => self,
        }
    }

    pub async fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Swift(container) => Ok(container.get(name).await?),
            Self::S3(bucket) => Ok(bucket.get(name).await?),
            Self::Folder(folder) => Ok(folder.get(name)?),
        }
    }

    pub async fn get_part(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        match self {
            Self::Swift(container) => Ok(container.get_part(name, range).await?),
            Self::S3(bucket) => Ok(bucket.get_part(name, range).await?),
            Self::Folder(folder) => Ok(folder.get(name)?.unwrap_or_default()),
        }
    }

    pub async fn exists(&self, name: &str) -> Result<bool> {
        match self {
            Self::Swift(container) => Ok(container.exists(name).await?),
            Self::S3(bucket) => Ok(bucket.exists(name).await?),
            Self::Folder(folder) => Ok(folder.exists(name)?),
        }
    }

    /// `false` means that another write won. A folder heeds no options.
    pub async fn put(&self, name: &str, content: Body, how: PutOptions) -> Result<bool> {
        match self {
            Self::Swift(container) => Ok(container.put(name, content, how).await?),
            Self::S3(bucket) => Ok(bucket.put(name, content, how.only_if_absent).await?),
            Self::Folder(folder) => Ok(folder.put(name, content.reader()).map(|()| true)?),
        }
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        match self {
            Self::Swift(container) => Ok(container.delete(name).await?),
            Self::S3(bucket) => Ok(bucket.delete(name).await?),
            Self::Folder(folder) => Ok(folder.delete(name)?),
        }
    }

    /// Names after `last` may be left out.
    pub async fn list(&self, prefix: &str, last: Option<&str>) -> Result<Vec<String>> {
        match self {
            Self::Swift(container) => Ok(container.list(prefix, last).await?),
            Self::S3(bucket) => Ok(bucket.list(prefix).await?),
            Self::Folder(folder) => Ok(folder.list(prefix)?),
        }
    }
}
