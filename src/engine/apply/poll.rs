//! Waiting for the cloud. All who wait for one kind of resource share its listings.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::engine::Context;
use crate::error::{Error, Result};
use crate::openstack::Identified;

const DEADLINE: Duration = Duration::from_secs(20 * 60);
/// Listings that lack an item for this long are not just lagging.
const LONGEST_ABSENCE: Duration = Duration::from_secs(60);
const SHORTEST_PAUSE: Duration = Duration::from_millis(150);
/// After a listing, the next waits twice as long as that one took, but at most this.
const LONGEST_REST: Duration = Duration::from_secs(4);
/// The pause, in seconds, after one second of waiting for something to come up, or to go.
const COMING: f64 = 0.4;
const GOING: f64 = 2.0;

pub enum Readiness {
    Done,
    /// Not yet; this is its state.
    Still(String),
}

impl Readiness {
    /// Not yet: it has this status, or is not listed.
    pub fn still(status: Option<&str>) -> Self {
        Self::Still(status.unwrap_or("not listed").into())
    }
}

struct Listing<T> {
    asked: Instant,
    answered: Instant,
    items: HashMap<String, T>,
    /// The start of the oldest wait that still goes on after this listing.
    oldest_wait: Cell<Option<Instant>>,
}

/// Pauses grow as the square root of the wait, which gives the fewest looks for the time lost:
/// half a minute takes 27, and ends at most two seconds late.
fn pause(pace: f64, waited: Duration) -> Duration {
    Duration::from_secs_f64(pace * waited.as_secs_f64().sqrt()).max(SHORTEST_PAUSE)
}

fn check_deadline(goal: &str, waited: Duration, unlisted: Duration) -> Result<()> {
    if unlisted > LONGEST_ABSENCE {
        return Err(Error::new(format!("it vanished before it was {goal}"))
            .hint("if nobody else is at work on the cluster, run the command again"));
    }
    if waited > DEADLINE {
        let minutes = DEADLINE.as_secs() / 60;
        return Err(Error::new(format!("it was not {goal} after {minutes} minutes")));
    }
    Ok(())
}

impl Context<'_> {
    /// Shows `judge` the item with this id until it is satisfied or fails. It gets `None` only once
    /// the cloud has been asked by id.
    pub async fn wait<T: Identified>(
        &self,
        id: &str,
        goal: &str,
        judge: impl Fn(Option<&T>) -> Result<Readiness>,
    ) -> Result<()> {
        self.watch(COMING, id, goal, judge).await
    }

    /// `state` describes the item while it exists, or fails if it never will go.
    pub async fn wait_until_gone<T: Identified>(
        &self,
        id: &str,
        state: impl Fn(&T) -> Result<String>,
    ) -> Result<()> {
        let judge = |item: Option<&T>| {
            item.map_or(Ok(Readiness::Done), |it| state(it).map(Readiness::Still))
        };
        self.wait_for_removal(id, judge).await
    }

    /// The same, for a `judge` that may be satisfied with less.
    pub async fn wait_for_removal<T: Identified>(
        &self,
        id: &str,
        judge: impl Fn(Option<&T>) -> Result<Readiness>,
    ) -> Result<()> {
        self.watch(GOING, id, "gone", judge).await
    }

    async fn watch<T: Identified>(
        &self,
        pace: f64,
        id: &str,
        goal: &str,
        judge: impl Fn(Option<&T>) -> Result<Readiness>,
    ) -> Result<()> {
        let began = Instant::now();
        let (mut last_look, mut last_listed) = (began, began);
        loop {
            let listing = self.listing_after::<T>(last_look, began, pace).await?;
            last_look = listing.asked;
            let shown = match listing.items.contains_key(id) {
                true => None,
                false => T::show(self.cloud, id).await?,
            };
            let item = listing.items.get(id).or(shown.as_ref());
            if item.is_some() {
                last_listed = listing.answered;
            }
            let Readiness::Still(state) = judge(item)? else { return Ok(()) };
            let unlisted = listing.asked.duration_since(last_listed);
            check_deadline(goal, began.elapsed(), unlisted)
                .map_err(|error| error.detail(format!("last seen: {state} (id {id})")))?;
            listing.oldest_wait.set(Some(listing.oldest_with(began)));
        }
    }

    /// The first waiter to get here lists for all of them. The oldest wait sets the pause, since
    /// what was requested later will hardly be ready sooner.
    async fn listing_after<T: Identified>(
        &self,
        last_look: Instant,
        began: Instant,
        pace: f64,
    ) -> Result<Rc<Listing<T>>> {
        let latest = self.shared::<Mutex<Option<Rc<Listing<T>>>>>();
        let mut latest = latest.lock().await;
        let due = match &*latest {
            Some(listing) if listing.asked > last_look => return Ok(Rc::clone(listing)),
            Some(listing) => {
                let rest = ((listing.answered - listing.asked) * 2).min(LONGEST_REST);
                let pause = pause(pace, listing.oldest_with(began).elapsed());
                (listing.answered + rest).max(last_look + pause)
            }
            None => began + SHORTEST_PAUSE,
        };
        sleep_until(due).await;
        let asked = Instant::now();
        let items = T::list(self.cloud).await?.into_iter();
        let items = items.map(|item| (item.id().to_owned(), item)).collect();
        let listing =
            Listing { asked, answered: Instant::now(), items, oldest_wait: Cell::default() };
        Ok(Rc::clone(latest.insert(Rc::new(listing))))
    }
}

impl<T> Listing<T> {
    fn oldest_with(&self, began: Instant) -> Instant {
        self.oldest_wait.get().map_or(began, |oldest| oldest.min(began))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_wait_ends_and_that_for_something_deleted_ends_soon() {
        let end = |waited, unlisted| {
            let [waited, unlisted] = [waited, unlisted].map(Duration::from_mins);
            check_deadline("ready", waited, unlisted).err().map(|error| error.headline().to_owned())
        };
        assert_eq!(end(19, 0), None);
        assert_eq!(end(21, 0).unwrap(), "it was not ready after 20 minutes");
        assert_eq!(end(2, 2).unwrap(), "it vanished before it was ready");
    }
}
