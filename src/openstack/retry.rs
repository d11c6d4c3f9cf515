//! Decides which failed requests are sent again, and when.

use std::time::{Duration, Instant};

use super::transport::{Call, Failure, Transport, Verification};
use super::{ApiError, Reply, Service};
use crate::error::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// No attempt starts later than this after the first.
const PATIENCE: Duration = Duration::from_secs(180);
/// Throttled attempts do not count as faults; only [`PATIENCE`] limits them.
const MAX_FAULTS: u32 = 5;

impl Transport {
    /// For a call that may be repeated. `amend` gets each reply before it is judged.
    pub async fn send_with_retries(
        &self,
        call: &Call,
        verification: Verification,
        amend: &(dyn Fn(&mut Reply) + Sync),
    ) -> Result<Reply, ApiError> {
        let attempt = || async {
            let mut reply = self.send(call.clone(), verification).await?;
            amend(&mut reply);
            Ok(reply)
        };
        with_retries(true, attempt).await
    }
}

/// Runs `attempt` until it succeeds or may not be repeated. A request that is not `repeatable`
/// is sent again only when it provably had no effect.
pub async fn with_retries<F>(repeatable: bool, attempt: impl Fn() -> F) -> Result<Reply, ApiError>
where
    F: Future<Output = Result<Reply, Failure>>,
{
    let started = Instant::now();
    let (mut backoff, mut faults) = (FIRST_PAUSE, 0);
    loop {
        let outcome = attempt().await;
        let asked = outcome.as_ref().ok().and_then(retry_after).unwrap_or_default();
        let (error, harmless) = match outcome {
            Ok(reply) => match reply.status() {
                200..300 => return Ok(reply),
                _ if reply.is_expected => return Ok(reply),
                // 498 is Swift's rate limiter.
                429 | 498 => (ApiError::refusal(&reply), true),
                // 501 is Octavia's "this provider cannot", and 413 is a quota: neither passes.
                408 | 500 | 502.. => (ApiError::refusal(&reply), repeatable),
                409 if faults == 0 && may_be_new_account(&reply) => {
                    (ApiError::refusal(&reply), true)
                }
                _ => return Err(ApiError::refusal(&reply)),
            },
            Err(Failure::NotSent(error)) => (error.into(), true),
            Err(Failure::Interrupted(error)) => (error.into(), repeatable),
            Err(Failure::Permanent(error)) => return Err(error.into()),
        };
        faults += u32::from(!matches!(error.status(), Some(429 | 498)));
        // Jitter keeps parallel requests from coming back together.
        let pause = asked.max(backoff).saturating_add(backoff.mul_f64(fastrand::f64() / 2.0));
        if !harmless || faults >= MAX_FAULTS || pause > PATIENCE.saturating_sub(started.elapsed()) {
            return Err(error.map(Error::transient));
        }
        tracing::debug!("trying again in {} ms", pause.as_millis());
        tokio::time::sleep(pause).await;
        backoff = LONGEST_PAUSE.min(backoff * 2);
    }
}

/// RGW says this even to a GET, when a project's very first requests come together. If it says so
/// again, another project has the name.
fn may_be_new_account(reply: &Reply) -> bool {
    reply.service == Service::ObjectStore
        && String::from_utf8_lossy(reply.body()).contains("BucketAlreadyExists")
}

/// `Retry-After` is a number of seconds or a date.
fn retry_after(reply: &Reply) -> Option<Duration> {
    let seconds = reply.header("retry-after")?.trim().parse().map(Duration::from_secs);
    seconds.ok().or_else(|| Some(reply.time_until(reply.date("retry-after")?)))
}
