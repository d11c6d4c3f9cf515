//! Ctrl-C and SIGTERM end the process at once, except where there is something to tidy up.

use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::FutureExt;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::error::{Error, Result};

static SHIELDS: AtomicUsize = AtomicUsize::new(0);

/// A signal drops `work` and gives an error, so that a tunnel is closed on the way out.
pub async fn shielded<T>(work: impl Future<Output = T>) -> Result<T> {
    Shield::raise()?.run(Box::pin(work).map(Ok)).await
}

/// While one exists, a signal only stops the work passed to [`Shield::run`].
pub struct Shield {
    signals: Signals,
    received: u32,
}

impl Shield {
    pub fn raise() -> Result<Self> {
        // A handler cannot be uninstalled, so from now on a task stands in for the default action.
        static DEFAULT_ACTION: Once = Once::new();
        let mut unshielded = Signals::listen()?;
        DEFAULT_ACTION.call_once(|| {
            tokio::spawn(async move {
                loop {
                    let kind = unshielded.next().await;
                    if SHIELDS.load(Ordering::Relaxed) == 0 {
                        std::process::exit(128 + kind.as_raw_value());
                    }
                }
            });
        });
        let signals = Signals::listen()?;
        SHIELDS.fetch_add(1, Ordering::Relaxed);
        Ok(Self { signals, received: 0 })
    }

    pub async fn run<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            outcome = work => outcome,
            _ = self.signals.next() => {
                self.received += 1;
                Err(Error::new("interrupted").hint("run the same command again to finish"))
            }
        }
    }

    /// For tidying up, which only a second signal stops, even if the first comes just now.
    pub async fn insist(&mut self, work: impl Future<Output = ()>) {
        let mut work = Box::pin(async {
            work.await;
            Ok::<(), Error>(())
        });
        while self.run(work.as_mut()).await.is_err() && self.received < 2 {}
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        SHIELDS.fetch_sub(1, Ordering::Relaxed);
    }
}

struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    fn listen() -> Result<Self> {
        let interrupt = signal(SignalKind::interrupt())?;
        Ok(Self { interrupt, terminate: signal(SignalKind::terminate())? })
    }

    async fn next(&mut self) -> SignalKind {
        tokio::select! {
            _ = self.interrupt.recv() => SignalKind::interrupt(),
            _ = self.terminate.recv() => SignalKind::terminate(),
        }
    }
}
