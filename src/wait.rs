//! The one loop that waits for something outside to become true. Tasks that wait for the cloud
//! share their listings instead: see `engine::apply::poll`.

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
        mut look: impl AsyncFnMut() -> Result<Look<T, Obstacle>>,
        mut waiting: impl FnMut(&Obstacle, Duration),
    ) -> Result<Look<T, Obstacle>> {
        let (began, (shortest, longest)) = (Instant::now(), self.pauses);
        loop {
            let outcome = look().await?;
            let (waited, left) = (began.elapsed(), self.timeout.saturating_sub(began.elapsed()));
            match &outcome {
                Err(obstacle) if !left.is_zero() => waiting(obstacle, waited),
                _ => return Ok(outcome),
            }
            sleep((waited / 10).clamp(shortest, longest).min(left)).await;
        }
    }
}
