//! One writer per cluster: waiting for the lock, and making sure that it is still ours.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::OnceLock;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::Mutex;

use super::backend::Backend;
use super::envelope;
use super::folder::FileLock;
use super::holder::LockHolder;
use super::lease::{Contender, Lease, Timing};
use super::ledger::Ledger;
use super::object_store::ObjectStore;
use crate::error::{Context, Error, Result};
use crate::wait::Wait;

const PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(2));

pub struct Lock {
    pub(super) author: String,
    /// The URLs of the objects that are known to be in their index. It is held while one is read
    /// and rewritten, since one run's tasks may write at once.
    pub(super) indexed: Mutex<BTreeSet<String>>,
    pub(super) ledger: Mutex<Option<Ledger>>,
    url: String,
    guard: Guard,
    /// Set by a delete: the store whose container is removed after the release, if it is empty.
    emptied: OnceLock<Backend>,
}

enum Guard {
    File(FileLock),
    Lease(Lease),
}

impl Lock {
    pub(super) async fn acquire(
        backend: &Backend,
        key: &str,
        holder: &LockHolder,
        timeout: Duration,
        mut on_wait: impl FnMut(&str),
    ) -> Result<Self> {
        let url = backend.url(key);
        let failed = || format!("could not take the lock {url}");
        let (mut announced, mut contender) = (String::new(), None);
        let look = async || {
            // The guard, or else the content of the lock that is in the way.
            let outcome = match backend.object_store().await? {
                ObjectStore::Folder(folder) => {
                    match folder.try_lock(key, &envelope::encode(holder)?).context(failed)? {
                        Some(lock) => Ok(Guard::File(lock)),
                        None => Err(backend.get(key).await?.unwrap_or_default()),
                    }
                }
                remote => {
                    let new = || Contender::new(remote, backend.name(key), Timing::STANDARD);
                    let contender = contender.get_or_insert_with(new);
                    contender.attempt(holder.clone()).await.context(failed)?.map(Guard::Lease)
                }
            };
            Ok(outcome.map_err(|content| LockHolder::describe(&content)))
        };
        let tell = |other: &String, _| {
            if *other != announced {
                on_wait(other);
                announced.clone_from(other);
            }
        };
        let guard = Wait { timeout, pauses: PAUSES }.until(look, tell).await?.map_err(|other| {
            Error::new(format!("the cluster is locked by {other}"))
                .detail(format!("waited {}s for {url}; nothing was changed", timeout.as_secs()))
                .hint("wait longer with --lock-timeout")
                .hint("the lock of a run that was killed clears by itself within a minute")
        })?;
        let (indexed, ledger, emptied) = Default::default();
        Ok(Self { author: holder.who.clone(), indexed, ledger, url, guard, emptied })
    }

    /// Fails once the lock is no longer ours. Makes no request: call it before every write.
    pub fn check(&self) -> Result<()> {
        let loss = match &self.guard {
            Guard::File(lock) => (!lock.is_held()).then(|| "its file was removed".to_owned()),
            Guard::Lease(lease) => lease.loss(),
        };
        let Some(loss) = loss else { return Ok(()) };
        Err(Error::new(format!("lost the lock {}: {loss}", self.url))
            .detail("stopped, so that two runs do not change the cluster at once")
            .hint("run the same command again; finished work is kept"))
    }

    /// Cancels `work` once the lock is lost. The lock is checked at each poll, and so before
    /// every request that `work` starts, however long the process was suspended.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = pin!(work);
        std::future::poll_fn(|context| match self.check() {
            Ok(()) => work.as_mut().poll(context),
            Err(lost) => Poll::Ready(Err(lost)),
        })
        .await
    }

    /// Like [`Self::check`], but asks the store.
    pub(super) async fn confirm(&self) -> Result<()> {
        if let Guard::Lease(lease) = &self.guard {
            lease.confirm().await.context(|| format!("could not read the lock {}", self.url))?;
        }
        self.check()
    }

    pub(super) fn tidy_up_after_release(&self, backend: &Backend) {
        self.emptied.get_or_init(|| backend.clone());
    }

    /// Cannot fail the command: a lock that stays behind clears by itself.
    pub async fn release(self) {
        if let Guard::Lease(lease) = self.guard
            && let Err(error) = lease.release().await
        {
            tracing::warn!("could not release {}; it clears within a minute: {error}", self.url);
        }
        if let Some(backend) = self.emptied.get()
            && let Err(error) = backend.remove_if_unused().await
        {
            tracing::warn!("could not remove the state store's container: {error}");
        }
    }
}
