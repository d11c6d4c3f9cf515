//! The newest settings. A copy on disk keeps the cluster working while the store is away.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result};
use nodeup_bundle::{Published, decode};

use crate::store::Store;
use crate::{files, log};

pub struct LatestPublished {
    copy: PathBuf,
    /// When the copy that was last read had been written.
    copy_time: Mutex<Option<SystemTime>>,
    latest: Mutex<Option<Arc<Published>>>,
}

impl LatestPublished {
    pub fn kept_in(folder: &Path) -> Result<Self> {
        let copy = folder.join("published.json");
        let kept = Self { copy, copy_time: Mutex::default(), latest: Mutex::default() };
        kept.follow_copy()?;
        Ok(kept)
    }

    pub fn get(&self) -> Result<Arc<Published>> {
        let latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner).clone();
        latest.context("the state store has not been read yet")
    }

    /// Reads the store, and keeps the copy. Only the main nodeup does that.
    pub fn follow(&self, store: &Store, path: &str) -> Result<()> {
        let bytes = store.read(path)?;
        self.take(&bytes, |found| {
            files::write(&self.copy, &bytes, 0o600)?;
            log::info(format_args!("following revision {} of the settings", found.revision));
            Ok(())
        })
    }

    /// Reads the store, and leaves the copy alone.
    pub fn fetch(&self, store: &Store, path: &str) -> Result<()> {
        self.take(&store.read(path)?, |_| Ok(()))
    }

    /// Reads the copy, if it has changed. A damaged one counts as none.
    pub fn follow_copy(&self) -> Result<()> {
        let time = fs::metadata(&self.copy).and_then(|file| file.modified()).ok();
        let mut known = self.copy_time.lock().unwrap_or_else(PoisonError::into_inner);
        if time != *known {
            let _ = self.take(&files::read(&self.copy)?.unwrap_or_default(), |_| Ok(()));
            *known = time;
        }
        Ok(())
    }

    fn take(&self, bytes: &[u8], first: impl FnOnce(&Published) -> Result<()>) -> Result<()> {
        let found: Published = decode(bytes).context("cannot read what kopstack published")?;
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        // A lagging replica may serve an older copy.
        if !latest.as_ref().is_some_and(|it| **it == found || it.revision > found.revision) {
            first(&found)?;
            *latest = Some(Arc::new(found));
        }
        Ok(())
    }
}
