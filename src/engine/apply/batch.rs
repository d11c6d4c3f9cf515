//! Lets tasks that start together share one bulk request.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::iter;
use std::time::Duration;

use futures::channel::oneshot;
use smart_default::SmartDefault;

use crate::error::{Error, Result};

/// A batch goes out once nothing has joined it for this long, or once it is full.
const GATHERING: Duration = Duration::from_millis(25);
/// Keeps one request well inside a proxy's time limit.
const LARGEST: usize = 25;

type Waiting<Item, Reply> = (Item, oneshot::Sender<Result<Reply>>);

#[derive(SmartDefault)]
pub struct Batch<Item, Reply> {
    /// By their number of arrival.
    waiting: RefCell<BTreeMap<usize, Waiting<Item, Reply>>>,
    joined: Cell<usize>,
}

impl<Item, Reply: Clone> Batch<Item, Reply> {
    /// Returns the reply to the whole request in which `item` went out.
    pub async fn join(
        &self,
        item: Item,
        send: impl AsyncFnOnce(Vec<Item>) -> Result<Reply>,
    ) -> Result<Reply> {
        let ((reply_to, reply), number) = (oneshot::channel(), self.joined.get());
        self.joined.set(number + 1);
        self.waiting.borrow_mut().insert(number, (item, reply_to));
        loop {
            let joined = self.joined.get();
            tokio::time::sleep(GATHERING).await;
            if self.joined.get() == joined || self.joined.get() - number >= LARGEST {
                break;
            }
        }

        // Only a caller whose own item still waits sends. Otherwise each of those whose items have
        // gone would send the one that has just arrived.
        let own = self.waiting.borrow_mut().remove(&number);
        if let Some(own) = own {
            let others = iter::from_fn(|| self.waiting.borrow_mut().pop_first().map(|it| it.1));
            let (items, senders): (Vec<_>, Vec<_>) =
                iter::once(own).chain(others).take(LARGEST).unzip();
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

    #[tokio::test(start_paused = true)]
    async fn every_item_goes_out_once_in_few_requests_even_if_they_trickle_in() {
        for gap in [0, 1, 7, 20].map(Duration::from_millis) {
            let batch = Batch::<u32, Vec<u32>>::default();
            let sent = RefCell::new(Vec::new());
            let send = async |items: Vec<u32>| {
                sent.borrow_mut().push(items.clone());
                Ok(items)
            };
            let joins = (0..30).map(async |item| {
                tokio::time::sleep(gap * item).await;
                assert!(batch.join(item, send).await.unwrap().contains(&item));
            });
            futures::future::join_all(joins).await;
            let mut items = sent.borrow().concat();
            items.sort();
            assert_eq!((items, sent.borrow().len()), ((0..30).collect(), 2), "{gap:?}");
        }
    }
}
