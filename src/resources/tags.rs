//! The spec's tags, on every resource whose service has tags. Others' tags are left alone.
//!
//! Neutron takes no tags in a create call, so they are a second step around each kind's own.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::rc::Rc;

use futures::future::LocalBoxFuture;

use crate::engine::{
    Context, Demand, Desired, Diff, Differences, Effect, Key, Observed, Outputs, ResourceKind,
    TagApi,
};
use crate::error::{Error, Result};
use crate::openstack::{octavia, tags};

const FIELD: &str = "tags";

pub struct Tags {
    pub wanted: BTreeSet<String>,
    /// The wanted ones, and those that an earlier spec asked for.
    pub ours: BTreeSet<String>,
    /// The user's floating IPs, which get none.
    pub borrowed: BTreeSet<IpAddr>,
}

impl Tags {
    pub fn put_on(self: &Rc<Self>, inner: Rc<dyn Desired>) -> Rc<dyn Desired> {
        let is_borrowed = inner.foreseen_address().is_some_and(|it| self.borrowed.contains(&it));
        match inner.kind().tag_api.filter(|_| !is_borrowed) {
            Some(api) => Rc::new(Tagged { inner, api, tags: Rc::clone(self) }),
            None => inner,
        }
    }

    /// What a resource that has `found` should have, if that is something else.
    fn instead_of(&self, found: &[String]) -> Option<BTreeSet<String>> {
        let found: BTreeSet<String> = found.iter().cloned().collect();
        Some(&(&found - &self.ours) | &self.wanted).filter(|all| *all != found)
    }
}

struct Tagged {
    inner: Rc<dyn Desired>,
    api: TagApi,
    tags: Rc<Tags>,
}

impl Tagged {
    /// A write replaces all tags, so they are read just before it.
    async fn repair(&self, id: &str, context: &Context<'_>) -> Result<()> {
        let cloud = context.cloud;
        match self.api {
            TagApi::Collection(service, collection) => {
                let path = format!("{collection}/{id}");
                if let Some(all) = self.tags.instead_of(&tags::get(cloud, service, &path).await?) {
                    tags::set(cloud, service, &path, &all).await?;
                }
            }
            TagApi::Octavia => {
                let found = idle_balancer_tags(id, context).await?;
                if let Some(all) = found.and_then(|found| self.tags.instead_of(&found)) {
                    let fields = serde_json::json!({ FIELD: all });
                    let update =
                        octavia::Api::Octavia.update(cloud, octavia::BALANCER, id, &fields);
                    // Busy, as it is for the repeat of a request whose reply was lost.
                    update.await.map_err(|error| error.transient_on(&[409]))?;
                    idle_balancer_tags(id, context).await?;
                }
            }
        }
        Ok(())
    }
}

async fn idle_balancer_tags(id: &str, context: &Context<'_>) -> Result<Option<Vec<String>>> {
    let busy = |found: &octavia::Balancer| {
        Some(found.provisioning_status.clone()).filter(|status| status.starts_with("PENDING"))
    };
    Ok(context.wait_until_idle(id, busy).await?.and_then(|found| found.tags))
}

impl Desired for Tagged {
    fn kind(&self) -> ResourceKind {
        self.inner.kind()
    }

    fn key(&self) -> Key {
        self.inner.key()
    }

    fn needs(&self) -> Vec<Key> {
        self.inner.needs()
    }

    fn summary(&self) -> String {
        self.inner.summary()
    }

    fn objections(&self) -> Vec<Error> {
        self.inner.objections()
    }

    fn foreseen_address(&self) -> Option<IpAddr> {
        self.inner.foreseen_address()
    }

    fn demands(&self, found: Option<&Observed>) -> Vec<Demand> {
        self.inner.demands(found)
    }

    fn collides_with(&self, other: &Observed) -> bool {
        self.inner.collides_with(other)
    }

    fn compare(&self, found: &Observed, diff: &mut Diff<'_>) {
        self.inner.compare(found, diff);
        if let Some(found) = (self.kind().tags)(found) {
            let ours = found.iter().filter(|tag| self.tags.ours.contains(*tag));
            diff.set(Effect::InPlace, FIELD, ours, &self.tags.wanted);
        }
    }

    fn create<'a>(&'a self, context: &'a Context<'a>) -> LocalBoxFuture<'a, Result<Outputs>> {
        Box::pin(async {
            let facts = self.inner.create(context).await?;
            if let Some(id) = &facts.id {
                self.repair(id, context).await?;
            }
            Ok(facts)
        })
    }

    fn update<'a>(
        &'a self,
        found: &'a Observed,
        differs: &'a Differences,
        context: &'a Context<'a>,
    ) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async {
            if differs.besides(FIELD) {
                self.inner.update(found, differs, context).await?;
            }
            if differs.at(FIELD) {
                self.repair(&found.id, context).await?;
            }
            Ok(())
        })
    }
}
