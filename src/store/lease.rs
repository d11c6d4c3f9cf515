//! A lock on Swift or S3, where no compare-and-swap can be counted on.
//!
//! A contender that finds no lock writes its own, pauses until any rival's write has landed, and
//! reads back: the last writer has won, and the others see so. `If-None-Match` only narrows the
//! race. The winner rewrites the lock while it runs, and others take over when that stops.
//! Only durations are compared, never two machines' clocks.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::envelope;
use super::holder::LockHolder;
use super::object_store::ObjectStore;
use crate::error::Result;
use crate::openstack::swift::PutOptions;

/// A replica that missed a delete refuses `If-None-Match` although there is no lock. After this
/// many writes that left no lock to read, the next goes without the condition.
const CONDITIONAL_WRITES: u32 = 2;

#[derive(Clone, Copy)]
pub struct Timing {
    /// The shortest and the longest pause between writing the lock and reading it back.
    settle: (Duration, Duration),
    renew_every: Duration,
    /// How long after a renewal its holder goes on writing.
    trust_for: Duration,
    /// How long after a renewal others take over. The gap lets the holder's last requests end.
    expire_after: Duration,
}

impl Timing {
    pub const STANDARD: Self = Self {
        settle: (Duration::from_millis(250), Duration::from_secs(5)),
        renew_every: Duration::from_secs(20),
        trust_for: Duration::from_secs(40),
        expire_after: Duration::from_secs(50),
    };
}

/// The lock's place in the store.
#[derive(Clone)]
struct LockObject {
    store: ObjectStore,
    name: String,
    timing: Timing,
}

impl LockObject {
    async fn read(&self) -> Result<Option<Vec<u8>>> {
        self.store.get(&self.name).await
    }

    async fn write(&self, holder: &LockHolder, only_if_absent: bool) -> Result<bool> {
        // RGW deletes by name whatever once had an expiry, so it would take a renewed lock too.
        let is_in_rgw = matches!(&self.store, ObjectStore::Swift(it) if it.is_in_rgw());
        let expire_after = (!is_in_rgw).then_some(self.timing.expire_after);
        let options = PutOptions { only_if_absent, expire_after };
        self.store.put(&self.name, envelope::encode(holder)?.into(), options).await
    }
}

/// Tries to take the lock, and remembers between attempts what it saw.
pub struct Contender {
    object: LockObject,
    /// Someone else's lock, and since when it has looked like this.
    watched: Option<(Vec<u8>, Instant)>,
}

impl Contender {
    pub fn new(store: ObjectStore, name: String, timing: Timing) -> Self {
        Self { object: LockObject { store: store.urgent(), name, timing }, watched: None }
    }

    /// The lease, or else the content of the lock that is in the way.
    pub async fn attempt(&mut self, holder: LockHolder) -> Result<Result<Lease, Vec<u8>>> {
        let mut vanished_writes = 0;
        loop {
            let started = Moment::now();
            let found = self.object.read().await?;
            let only_if_absent = found.is_none() && vanished_writes < CONDITIONAL_WRITES;
            // A lock of our own is an earlier attempt's, which a stale read had hidden.
            if let Some(content) = found.filter(|it| !holder.wrote(it) && !self.is_abandoned(it)) {
                return Ok(Err(content));
            }
            // The answer proves nothing: a refusal may be due to our own repeated request.
            self.object.write(&holder, only_if_absent).await?;
            // A rival needs about as long as we did from finding no lock to having written one.
            let (least, most) = self.object.timing.settle;
            sleep((started.elapsed() * 2).clamp(least, most)).await;
            match self.object.read().await? {
                Some(content) if holder.wrote(&content) => {
                    return Ok(Ok(Lease::start(self.object.clone(), holder, started)));
                }
                None if vanished_writes < CONDITIONAL_WRITES => vanished_writes += 1,
                other => return Ok(Err(other.unwrap_or_default())),
            }
        }
    }

    /// For stores that do not expire objects: a live holder would have renewed the lock by now.
    fn is_abandoned(&mut self, content: &[u8]) -> bool {
        self.watched.take_if(|(watched, _)| watched != content);
        let (_, since) = self.watched.get_or_insert_with(|| (content.to_vec(), Instant::now()));
        since.elapsed() >= self.object.timing.expire_after
    }
}

/// A time from two clocks, because the monotonic one stands still while a laptop sleeps.
#[derive(Clone, Copy)]
struct Moment(Instant, SystemTime);

impl Moment {
    fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

/// What the lease and its renewing task share.
struct LeaseState {
    object: LockObject,
    holder: LockHolder,
    /// When the last good renewal began, or why the lease is lost. A loss is final.
    renewal: watch::Sender<Result<Moment, String>>,
}

impl LeaseState {
    fn loss(&self) -> Option<String> {
        let trust_for = self.object.timing.trust_for;
        self.renewal.send_modify(|renewal| {
            if renewal.as_ref().is_ok_and(|renewed| renewed.elapsed() > trust_for) {
                *renewal = Err(format!("it could not be renewed for {}s", trust_for.as_secs()));
            }
        });
        self.renewal.borrow().clone().err()
    }

    fn record(&self, renewal: Result<Moment, String>) {
        if self.loss().is_none() {
            self.renewal.send_modify(|old| *old = renewal);
        }
    }

    async fn is_still_ours(&self) -> Result<bool> {
        match self.object.read().await? {
            Some(content) if self.holder.wrote(&content) => {}
            Some(other) => {
                self.record(Err(format!("it is held by {}", LockHolder::describe(&other))))
            }
            None => self.record(Err("it has expired or was removed".into())),
        }
        Ok(self.loss().is_none())
    }

    async fn renew(&self, holder: &LockHolder) -> Result<()> {
        let started = Moment::now();
        if self.is_still_ours().await? && self.object.write(holder, false).await? {
            self.record(Ok(started));
        }
        Ok(())
    }

    /// Stops only between renewals, so that no write can land after the release.
    async fn keep_renewing(&self, mut holder: LockHolder, mut stop: oneshot::Receiver<()>) {
        let period = self.object.timing.renew_every;
        let mut pause = period;
        while timeout(pause, &mut stop).await.is_err() && self.loss().is_none() {
            holder.renewals += 1;
            let outcome =
                timeout(period / 2, self.renew(&holder)).await.unwrap_or_else(|e| Err(e.into()));
            pause = if outcome.is_ok() { period } else { period / 20 };
            if let Err(error) = outcome {
                tracing::debug!("could not renew the lock: {error}");
            }
        }
    }
}

/// Dropped without [`Self::release`], it is no longer renewed and expires.
pub struct Lease {
    state: Arc<LeaseState>,
    stop: oneshot::Sender<()>,
    renewer: JoinHandle<()>,
}

impl Lease {
    fn start(object: LockObject, holder: LockHolder, written: Moment) -> Self {
        let renewal = watch::Sender::new(Ok(written));
        let state = Arc::new(LeaseState { object, holder: holder.clone(), renewal });
        let (stop, stopped) = oneshot::channel();
        let shared = Arc::clone(&state);
        let renewer = tokio::spawn(async move { shared.keep_renewing(holder, stopped).await });
        Self { state, stop, renewer }
    }

    /// Why the lease is no longer ours, if it is not.
    pub fn loss(&self) -> Option<String> {
        self.state.loss()
    }

    /// Brings [`Self::loss`] up to date.
    pub async fn confirm(&self) -> Result<()> {
        self.state.is_still_ours().await.map(drop)
    }

    pub async fn release(self) -> Result<()> {
        let Self { state, stop, renewer } = self;
        drop(stop);
        let remove = async {
            renewer.await?;
            if state.loss().is_none() && state.is_still_ours().await? {
                state.object.store.delete(&state.object.name).await?;
            }
            Ok(())
        };
        timeout(state.object.timing.trust_for, remove).await?
    }
}

#[cfg(test)]
mod tests;
