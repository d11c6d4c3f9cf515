//! Waiting for the cloud. All who wait for one kind of resource share its listings, and one who
//! waits alone asks by id.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Duration;

use smart_default::SmartDefault;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use crate::engine::Context;
use crate::error::{Error, Result};
use crate::openstack::Polled;

const DEADLINE: Duration = Duration::from_secs(20 * 60);
/// Listings that lack an item for this long are not just lagging.
const LONGEST_ABSENCE: Duration = Duration::from_secs(60);
const SHORTEST_PAUSE: Duration = Duration::from_millis(150);
/// After a look, the next waits twice as long as that one took, but at most this.
const LONGEST_REST: Duration = Duration::from_secs(4);
/// The pause, in seconds, after one second of waiting.
const PACE: f64 = 0.4;
/// While this many other deletes are under way, the run does not end sooner for a quick look.
const CROWD: usize = 8;
const PAUSE_IN_CROWD: Duration = Duration::from_secs(10);

/// How many tasks are under way, in a run that only deletes.
#[derive(Default)]
pub(super) struct Teardown(pub Cell<usize>);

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

struct Look<T> {
    asked: Instant,
    answered: Instant,
    /// By id. `None` stands for one that the cloud has said is gone.
    items: HashMap<String, Option<T>>,
}

/// What those who wait for one kind share.
#[derive(SmartDefault)]
struct Waits<T> {
    /// When each began, and the id that it waits for.
    open: RefCell<BTreeSet<(Instant, String)>>,
    latest: Mutex<Option<Rc<Look<T>>>>,
}

/// Counts among the open waits until it is dropped.
struct Wait<T> {
    all: Rc<Waits<T>>,
    entry: (Instant, String),
}

impl<T> Wait<T> {
    fn begin(all: Rc<Waits<T>>, id: &str) -> Self {
        let entry = (Instant::now(), id.to_owned());
        all.open.borrow_mut().insert(entry.clone());
        Self { all, entry }
    }

    fn longest(&self) -> Duration {
        self.all.open.borrow().first().unwrap_or(&self.entry).0.elapsed()
    }
}

impl<T> Drop for Wait<T> {
    fn drop(&mut self) {
        self.all.open.borrow_mut().remove(&self.entry);
    }
}

/// Pauses grow as the square root of the wait, which gives the fewest looks for the time lost:
/// half a minute takes 27, and ends at most two seconds late.
fn pause(waited: Duration) -> Duration {
    Duration::from_secs_f64(PACE * waited.as_secs_f64().sqrt()).max(SHORTEST_PAUSE)
}

/// Those who are the most keep their pace, so two kinds never wait for each other.
fn is_outnumbered(waiting: usize, tasks: usize) -> bool {
    tasks.saturating_sub(waiting) >= CROWD.max(waiting + 1)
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
    /// Shows `judge` the item with this id until it is satisfied or fails, and returns the item
    /// as last seen. It gets `None` only once the cloud has said of that id that it is gone.
    pub async fn wait<T: Polled>(
        &self,
        id: &str,
        goal: &str,
        judge: &dyn Fn(Option<&T>) -> Result<Readiness>,
    ) -> Result<Option<T>> {
        let wait = Wait::begin(self.shared::<Waits<T>>(), id);
        let began = wait.entry.0;
        let (mut last_look, mut last_seen) = (began, began);
        loop {
            let look = self.look_after(last_look, &wait).await?;
            last_look = look.asked;
            let shown;
            let item = match look.items.get(id) {
                Some(item) => item.as_ref(),
                None => {
                    shown = Box::pin(T::show(self.cloud, id)).await?;
                    shown.as_ref()
                }
            };
            if item.is_some() {
                last_seen = look.answered;
            }
            let Readiness::Still(state) = judge(item)? else { return Ok(item.cloned()) };
            check_deadline(goal, began.elapsed(), look.asked.duration_since(last_seen))
                .map_err(|error| error.detail(format!("last seen: {state} (id {id})")))?;
        }
    }

    /// `state` describes the item while it exists, or fails if it never will go.
    pub async fn wait_until_gone<T: Polled>(
        &self,
        id: &str,
        state: impl Fn(&T) -> Result<String>,
    ) -> Result<()> {
        let judge = |item: Option<&T>| {
            item.map_or(Ok(Readiness::Done), |it| state(it).map(Readiness::Still))
        };
        self.wait(id, "gone", &judge).await.map(drop)
    }

    /// `busy` gives the item's state while the cloud is at work on it. One that is gone is idle.
    pub async fn wait_until_idle<T: Polled>(
        &self,
        id: &str,
        busy: impl Fn(&T) -> Option<String>,
    ) -> Result<Option<T>> {
        let judge =
            |item: Option<&T>| Ok(item.and_then(&busy).map_or(Readiness::Done, Readiness::Still));
        self.wait(id, "idle", &judge).await
    }

    /// The first waiter to get here looks for all of them. The oldest wait sets the pause, since
    /// what was requested later will hardly be ready sooner.
    async fn look_after<T: Polled>(
        &self,
        last_look: Instant,
        wait: &Wait<T>,
    ) -> Result<Rc<Look<T>>> {
        let mut latest = wait.all.latest.lock().await;
        let rested = match &*latest {
            Some(look) if look.asked > last_look => return Ok(Rc::clone(look)),
            Some(look) => look.answered + ((look.answered - look.asked) * 2).min(LONGEST_REST),
            None => last_look,
        };
        sleep_until(rested.max(last_look + pause(wait.longest()))).await;
        let teardown = self.shared::<Teardown>();
        while is_outnumbered(wait.all.open.borrow().len(), teardown.0.get())
            && last_look.elapsed() < PAUSE_IN_CROWD
        {
            sleep(SHORTEST_PAUSE).await;
        }
        let (asked, is_alone) = (Instant::now(), wait.all.open.borrow().len() == 1);
        // Thousands may wait, and only one of them needs the room for a request.
        let ask = Box::pin(async {
            let id = &wait.entry.1;
            match is_alone {
                true => T::show(self.cloud, id).await.map(|item| [(id.clone(), item)].into()),
                false => T::recent(self.cloud, wait.longest()).await,
            }
        });
        let items = ask.await?;
        Ok(Rc::clone(latest.insert(Rc::new(Look { asked, answered: Instant::now(), items }))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_few_among_many_look_less_often() {
        assert!(is_outnumbered(1, 9) && is_outnumbered(6, 40));
        assert!(!is_outnumbered(1, 8) && !is_outnumbered(20, 40) && !is_outnumbered(3, 0));
    }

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
