//! Lets tasks that start together share one bulk request.

use std::cell::RefCell;
use std::time::Duration;

use futures::channel::oneshot;

use crate::error::{Error, Result};

/// Long enough for tasks that were released by the same event to arrive.
const GATHERING: Duration = Duration::from_millis(25);
/// Keeps one request well inside a proxy's time limit.
const LARGEST: usize = 25;

pub struct Batch<Item, Reply> {
    waiting: RefCell<Vec<(Item, oneshot::Sender<Result<Reply>>)>>,
}

impl<Item, Reply> Default for Batch<Item, Reply> {
    fn default() -> Self {
        Self { waiting: RefCell::default() }
    }
}

impl<Item, Reply: Clone> Batch<Item, Reply> {
    /// Returns the reply to the whole request in which `item` went out.
    pub async fn join(
        &self,
        item: Item,
        send: impl AsyncFnOnce(Vec<Item>) -> Result<Reply>,
    ) -> Result<Reply> {
        let (reply_to, reply) = oneshot::channel();
        self.waiting.borrow_mut().push((item, reply_to));
        tokio::time::sleep(GATHERING).await;

        // Every caller sends one batch if any is waiting, so no item is left behind.
        let (items, senders): (Vec<_>, Vec<_>) = {
            let mut waiting = self.waiting.borrow_mut();
            let count = waiting.len().min(LARGEST);
            waiting.drain(..count).unzip()
        };
        if !items.is_empty() {
            let outcome = send(items).await;
            for sender in senders {
                let _ = sender.send(outcome.clone());
            }
        }
        reply.await.unwrap_or_else(|_| Err(Error::new("its bulk request was abandoned")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_item_goes_out_once_in_few_requests() {
        let batch = Batch::<usize, Vec<usize>>::default();
        let sent = RefCell::new(Vec::new());
        let send = async |items: Vec<usize>| {
            sent.borrow_mut().push(items.clone());
            Ok(items)
        };
        let replies = futures::future::join_all((0..30).map(|item| batch.join(item, send))).await;
        for (item, reply) in replies.into_iter().enumerate() {
            assert!(reply.unwrap().contains(&item));
        }
        assert_eq!(sent.borrow().concat(), (0..30).collect::<Vec<_>>());
        assert_eq!(sent.borrow().len(), 2);
    }
}
