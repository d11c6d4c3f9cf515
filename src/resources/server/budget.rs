//! Bounds the memory that new servers' requests, bundles and user data take, however many boot at once.

use std::sync::Arc;

use smart_default::SmartDefault;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

use crate::error::Result;

/// Room for several hundred ordinary servers. One that is larger still goes alone.
const BYTES: usize = 8 << 20;

/// How many create calls are prepared at once. That is enough to fill every bulk upload.
const REQUESTS: usize = 200;

/// A server that waits here takes no room for its request.
#[derive(SmartDefault)]
pub struct Queue(#[default(Semaphore::new(REQUESTS))] Semaphore);

impl Queue {
    pub async fn run<F: Future>(&self, request: impl FnOnce() -> F) -> F::Output {
        let _permit = self.0.acquire().await;
        Box::pin(request()).await
    }
}

#[derive(SmartDefault)]
pub struct Budget {
    #[default(Arc::new(Semaphore::new(BYTES)))]
    room: Arc<Semaphore>,
    turn: Mutex<()>,
}

impl Budget {
    /// Makes a value, and counts its size in bytes until the permit is dropped. The size is known
    /// only afterwards, so nothing more is made while one value waits for room.
    pub async fn admit<T>(
        &self,
        make: impl FnOnce() -> Result<(T, usize)>,
    ) -> Result<(T, OwnedSemaphorePermit)> {
        let _turn = self.turn.lock().await;
        let (value, size) = make()?;
        Ok((value, Arc::clone(&self.room).acquire_many_owned(size.min(BYTES).try_into()?).await?))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    async fn most_at_once(size: usize) -> usize {
        let (budget, held, most) = (Budget::default(), Cell::new(0), Cell::new(0));
        let launch = async || {
            let make = || Ok((most.set(most.get().max(held.replace(held.get() + 1) + 1)), size));
            let _permit = budget.admit(make).await.unwrap();
            tokio::task::yield_now().await;
            held.set(held.get() - 1);
        };
        futures::future::join_all((0..20).map(|_| launch())).await;
        most.get()
    }

    #[tokio::test]
    async fn small_values_go_together_and_large_ones_in_turn() {
        assert_eq!(most_at_once(10_000).await, 20);
        assert_eq!(most_at_once(BYTES / 4).await, 5);
        assert_eq!(most_at_once(BYTES * 3).await, 2);
    }
}
