//! Ctrl-C, SIGTERM and SIGHUP end the process at once, except where there is something to tidy up.

use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::FutureExt;
use futures::future::OptionFuture;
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
            kind = self.signals.next() => {
                // A terminal that closes can send several, and none of them means impatience.
                self.received += u32::from(kind != SignalKind::hangup());
                Err(Error::new("interrupted").hint("run the same command again to finish"))
            }
        }
    }

    /// For tidying up, which only a second Ctrl-C or SIGTERM stops, even if the first comes just now.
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
    /// Absent under `nohup`.
    hangup: Option<Signal>,
}

impl Signals {
    fn listen() -> Result<Self> {
        let interrupt = signal(SignalKind::interrupt())?;
        let hangup = (!ignores_hangup()).then(|| signal(SignalKind::hangup())).transpose()?;
        Ok(Self { interrupt, terminate: signal(SignalKind::terminate())?, hangup })
    }

    async fn next(&mut self) -> SignalKind {
        tokio::select! {
            _ = self.interrupt.recv() => SignalKind::interrupt(),
            _ = self.terminate.recv() => SignalKind::terminate(),
            Some(_) = OptionFuture::from(self.hangup.as_mut().map(Signal::recv)) => SignalKind::hangup(),
        }
    }
}

#[expect(unsafe_code, reason = "only a C function tells how a signal is handled")]
fn ignores_hangup() -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut present) == 0
            && present.sa_sigaction == libc::SIG_IGN
    }
}
