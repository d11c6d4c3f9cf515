//! Waiting for the cloud. All who wait for one kind of resource share its listings.

use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::Context;
use crate::error::{Error, Result};
use crate::openstack::{Listed, Watched};

const DEADLINE: Duration = Duration::from_secs(20 * 60);
const SHORTEST_PAUSE: Duration = Duration::from_millis(150);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

pub enum Seen {
    Done,
    /// Not yet; this is its state.
    Still(String),
}

impl Seen {
    /// Not yet: it has this status, or is not listed.
    pub fn still(status: Option<&str>) -> Self {
        Self::Still(status.unwrap_or("not listed").into())
    }
}

/// The newest listing, and when it was asked for.
type Latest<T> = Mutex<Option<(Instant, Rc<[T]>)>>;

impl Context<'_> {
    /// Shows `judge` the item with this id, or `None`, until it is satisfied or fails.
    pub async fn wait<T: Watched>(
        &self,
        id: &str,
        goal: &str,
        judge: impl Fn(Option<&T>) -> Result<Seen>,
    ) -> Result<()> {
        let began = Instant::now();
        let mut last_look = began;
        loop {
            // Pauses grow with the wait, so that it ends at most a fifth late.
            sleep((began.elapsed() / 5).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
            let (asked, items) = self.listing_after::<T>(last_look).await?;
            last_look = asked;
            match judge(items.iter().find(|item| item.id() == id))? {
                Seen::Done => return Ok(()),
                Seen::Still(state) if began.elapsed() > DEADLINE => {
                    let minutes = DEADLINE.as_secs() / 60;
                    let error = Error::new(format!("it was not {goal} after {minutes} minutes"));
                    return Err(error.detail(format!("last seen: {state} (id {id})")));
                }
                Seen::Still(_) => {}
            }
        }
    }

    /// `state` describes the item while it is still listed, or fails if it never will go.
    pub async fn wait_until_gone<T: Watched>(
        &self,
        id: &str,
        state: impl Fn(&T) -> Result<String>,
    ) -> Result<()> {
        self.wait(id, "gone", |item| item.map_or(Ok(Seen::Done), |it| state(it).map(Seen::Still)))
            .await
    }

    async fn listing_after<T: Listed>(&self, moment: Instant) -> Result<(Instant, Rc<[T]>)> {
        let latest = self.shared::<Latest<T>>();
        let mut latest = latest.lock().await;
        match &*latest {
            Some((asked, items)) if *asked > moment => Ok((*asked, Rc::clone(items))),
            _ => {
                let asked = Instant::now();
                Ok(latest.insert((asked, T::list(self.cloud).await?.into())).clone())
            }
        }
    }
}
