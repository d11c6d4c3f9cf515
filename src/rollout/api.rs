//! The Kubernetes API for work that outlasts its connection: the server at the other end, or the
//! bastion on the way, may be the very one that is being replaced.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use tokio::time::{Instant, sleep};

use super::{Site, tell};
use crate::cluster::Instance;
use crate::error::{Error, Result};
use crate::kubernetes::Client;
use crate::kubernetes::objects::{NODES, Node};
use crate::text::joined_lines;

const FIRST_ATTEMPTS: u32 = 3;
/// How long the API may be away in the middle of a step.
const PATIENCE: Duration = Duration::from_mins(2);
/// A wait that ends sooner is not worth a line.
const QUIET: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub trait Dialer {
    /// Where the API has several addresses, each `attempt` takes the next.
    fn dial<'a>(
        &'a self,
        site: Site<'a>,
        instances: &'a [Instance],
        attempt: usize,
    ) -> LocalBoxFuture<'a, Result<Client>>;

    /// What to try when the API does not answer.
    fn advice(&self, instances: &[Instance]) -> &'static str;
}

pub struct Kubernetes<'a> {
    pub(super) site: Site<'a>,
    dialer: &'a dyn Dialer,
    client: RefCell<Option<Rc<Client>>>,
    attempt: Cell<usize>,
}

/// One look at something that is waited for.
pub(super) enum Look<T> {
    Done(T),
    /// What is in the way.
    Not(String),
}

impl<'a> Kubernetes<'a> {
    /// Connects on first use.
    pub fn new(site: Site<'a>, dialer: &'a dyn Dialer) -> Self {
        Self { site, dialer, client: RefCell::default(), attempt: Cell::default() }
    }

    /// The first contact. It gives up soon, since the way may be closed for good.
    pub async fn reach(&self) -> Result<Vec<Node>> {
        let mut attempt = 1;
        let error = loop {
            match self.once(async |client| client.list(NODES).await).await {
                Err(error) if error.is_transient() && attempt == FIRST_ATTEMPTS => break error,
                Err(error) if error.is_transient() => sleep(SHORTEST_PAUSE * attempt).await,
                outcome => return outcome,
            }
            attempt += 1;
        };
        Err(error
            .context("the Kubernetes API cannot be reached, so no server can be drained")
            .hint(self.dialer.advice(&self.site.instances().await?))
            .hint("to go ahead without draining, add --cloudonly"))
    }

    /// For an API that may still be booting.
    pub async fn await_answer(&self, timeout: Duration) -> Result<()> {
        let look = async |client: &Client| client.list::<Node>(NODES).await.map(Look::Done);
        match self.wait(timeout, look).await? {
            Ok(_) => Ok(()),
            Err(_) => self.reach().await.map(drop),
        }
    }

    async fn once<T>(&self, call: impl AsyncFn(&Client) -> Result<T>) -> Result<T> {
        let kept = self.client.borrow().clone();
        let client = match kept {
            Some(client) => client,
            None => {
                let attempt = self.attempt.replace(self.attempt.get() + 1);
                let instances = self.site.instances().await?;
                let client = Rc::new(self.dialer.dial(self.site, &instances, attempt).await?);
                self.client.replace(Some(Rc::clone(&client)));
                client
            }
        };
        call(&client).await.inspect_err(|_| self.hang_up())
    }

    pub(super) fn hang_up(&self) {
        self.client.take();
    }

    /// For calls that can be repeated.
    pub(super) async fn call<T>(&self, call: impl AsyncFn(&Client) -> Result<T>) -> Result<T> {
        let look = async |client: &Client| call(client).await.map(Look::Done);
        let outcome = self.wait(PATIENCE, look).await?;
        outcome.map_err(|why| Error::new("the Kubernetes API has stopped answering").detail(why))
    }

    /// Looks until done, and tells what it waits for. When time is up, gives the last obstacle.
    pub(super) async fn wait<T>(
        &self,
        timeout: Duration,
        look: impl AsyncFn(&Client) -> Result<Look<T>>,
    ) -> Result<Result<T, String>> {
        let (began, mut told) = (Instant::now(), String::new());
        loop {
            let obstacle = match self.once(&look).await {
                Ok(Look::Done(outcome)) => return Ok(Ok(outcome)),
                Ok(Look::Not(obstacle)) => obstacle,
                Err(error) if error.is_transient() => joined_lines(&error),
                Err(error) => return Err(error),
            };
            if began.elapsed() >= timeout {
                return Ok(Err(obstacle));
            }
            if obstacle != told && began.elapsed() > QUIET {
                tell(format_args!("Waiting: {obstacle}"));
                told = obstacle;
            }
            sleep((began.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }
}
