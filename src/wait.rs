//! The one loop that waits for something outside to become true. Tasks that wait for the cloud
//! share their listings instead: see `engine::apply::poll`. Retries after a failure are not waits:
//! they count their attempts.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::error::Result;

/// The result of one look: what was waited for, or else what is still in the way.
pub type Look<T, Obstacle = String> = Result<T, Obstacle>;

pub struct Wait {
    pub timeout: Duration,
    /// Pauses grow with the wait, from the first of these to the second.
    pub pauses: (Duration, Duration),
}

impl Wait {
    /// Looks at least once. When time is up, returns the last obstacle. `waiting` is told of every
    /// other one, with the time that has passed.
    pub async fn until<T, Obstacle>(
        &self,
        look: impl AsyncFnMut() -> Result<Look<T, Obstacle>>,
        waiting: impl FnMut(&Obstacle, Duration),
    ) -> Result<Look<T, Obstacle>> {
        self.until_steady(Duration::ZERO, |_, _| true, look, waiting).await
    }

    /// The same, but after a pass it pauses and looks again, until `is_steady` is content with the
    /// number of passes in a row. Passes go on when time is up; only an obstacle ends them.
    pub async fn until_steady<T, Obstacle>(
        &self,
        pause_after_pass: Duration,
        is_steady: impl Fn(&T, u32) -> bool,
        mut look: impl AsyncFnMut() -> Result<Look<T, Obstacle>>,
        mut waiting: impl FnMut(&Obstacle, Duration),
    ) -> Result<Look<T, Obstacle>> {
        let (began, (shortest, longest), mut passes) = (Instant::now(), self.pauses, 0);
        loop {
            let outcome = look().await?;
            passes = if outcome.is_ok() { passes + 1 } else { 0 };
            let (waited, left) = (began.elapsed(), self.timeout.saturating_sub(began.elapsed()));
            match &outcome {
                Ok(passed) if !is_steady(passed, passes) => sleep(pause_after_pass).await,
                Err(obstacle) if !left.is_zero() => {
                    waiting(obstacle, waited);
                    // Jitter keeps runs that wait for the same lock from trying together.
                    let pause = (waited / 10).mul_f64(0.5 + fastrand::f64());
                    sleep(pause.clamp(shortest, longest).min(left)).await;
                }
                _ => return Ok(outcome),
            }
        }
    }
}
