//! The Kubernetes API for work that outlasts its connection: the server at the other end, or the
//! bastion on the way, may be the very one that is being replaced.

mod control_planes;
mod drain;
mod gates;
mod hibernation;
mod route;
mod secrets;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

pub use self::route::ApiRoute;
use super::ClusterHandle;
use crate::error::{Error, Result};
use crate::kubernetes::Client;
use crate::kubernetes::objects::{NODES, Node};
use crate::resources::Instance;
use crate::text::joined_lines;
use crate::wait::{Look, Wait};

const FIRST_ATTEMPTS: u32 = 3;
/// How long the API may be away in the middle of a step.
const PATIENCE: Duration = Duration::from_mins(2);
/// A wait that ends sooner is not worth a line.
const QUIET: Duration = Duration::from_secs(5);
const PAUSES: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(2));

pub struct Kubernetes<'a> {
    pub(super) cluster: &'a ClusterHandle<'a>,
    route: &'a ApiRoute,
    client: RefCell<Option<Rc<Client>>>,
    attempt: Cell<usize>,
}

impl<'a> Kubernetes<'a> {
    /// Connects on first use.
    pub(super) fn new(cluster: &'a ClusterHandle<'a>, route: &'a ApiRoute) -> Self {
        Self { cluster, route, client: RefCell::default(), attempt: Cell::default() }
    }

    /// The first contact. It gives up soon, since the way may be closed for good.
    pub(super) async fn reach(&self) -> Result<Vec<Node>> {
        let mut attempt = 1;
        let error = loop {
            match self.once(async |client| client.list(NODES).await).await {
                Err(error) if error.is_transient() && attempt == FIRST_ATTEMPTS => break error,
                Err(error) if error.is_transient() => tokio::time::sleep(PAUSES.0 * attempt).await,
                outcome => return outcome,
            }
            attempt += 1;
        };
        Err(error
            .context("the Kubernetes API cannot be reached, so no server can be drained")
            .hint(self.route.advice(&self.cluster.instances().await?))
            .hint("to go ahead without draining, add --cloudonly"))
    }

    /// For an API that may still be booting.
    pub(super) async fn await_answer(&self, timeout: Duration) -> Result<()> {
        let look = async |client: &Client| client.list::<Node>(NODES).await.map(Ok);
        match self.wait(timeout, look).await? {
            Ok(_) => Ok(()),
            Err(_) => self.reach().await.map(drop),
        }
    }

    /// After a failure the connection is dropped, so that a broken tunnel is opened anew.
    pub(super) async fn once<T>(&self, call: impl AsyncFn(&Client) -> Result<T>) -> Result<T> {
        let client = self.client().await?;
        call(&client).await.inspect_err(|_| self.disconnect())
    }

    async fn client(&self) -> Result<Rc<Client>> {
        if let Some(kept) = self.client.borrow().clone() {
            return Ok(kept);
        }
        let attempt = self.attempt.replace(self.attempt.get() + 1);
        let instances = self.cluster.instances().await?;
        let client = Rc::new(Box::pin(self.route.dial(self.cluster, &instances, attempt)).await?);
        self.client.replace(Some(Rc::clone(&client)));
        Ok(client)
    }

    pub(super) fn disconnect(&self) {
        self.client.take();
    }

    /// For calls that can be repeated.
    async fn call<T>(&self, call: impl AsyncFn(&Client) -> Result<T>) -> Result<T> {
        let outcome =
            self.wait(PATIENCE, async |client: &Client| call(client).await.map(Ok)).await?;
        outcome.map_err(|why| Error::new("the Kubernetes API has stopped answering").detail(why))
    }

    async fn wait<T>(
        &self,
        timeout: Duration,
        look: impl AsyncFn(&Client) -> Result<Look<T>>,
    ) -> Result<Look<T>> {
        self.wait_for_passes(1, Duration::ZERO, timeout, look).await
    }

    /// Tells what it waits for. An API that is away for now is one more obstacle.
    async fn wait_for_passes<T>(
        &self,
        count: u32,
        pause: Duration,
        timeout: Duration,
        look: impl AsyncFn(&Client) -> Result<Look<T>>,
    ) -> Result<Look<T>> {
        let look = async || match self.once(&look).await {
            Err(error) if error.is_transient() => Ok(Err(joined_lines(&error))),
            outcome => outcome,
        };
        let status = self.cluster.operator.status_on_change();
        let tell = |obstacle: &String, waited| {
            if waited > QUIET {
                status(format!("Waiting: {obstacle}"));
            }
        };
        let is_steady = |_: &T, passes| passes >= count;
        Wait { timeout, pauses: PAUSES }.until_steady(pause, is_steady, look, tell).await
    }
}

/// The Node that runs on this server, by its provider id. One that the cloud controller has not yet
/// given that id counts by its name.
async fn node_of(client: &Client, instance: &Instance) -> Result<Option<Node>> {
    let named = client.get::<Node>(&Node::path(&instance.node)).await?;
    if named.as_ref().is_some_and(|it| it.runs_on(&instance.id) || it.spec.provider_id.is_empty()) {
        return Ok(named);
    }
    Ok(client.list::<Node>(NODES).await?.into_iter().find(|it| it.runs_on(&instance.id)))
}
