//! What operators' settings and policies do to a cloud. A proxy gives the sandbox one at a time.

mod defaults;
mod held;
mod ovn;
mod rights;
mod services;

use std::net::TcpListener;

use serde_json::Value;

use crate::faults::proxy::{self, Reply, Request, Upstream};
use crate::support::{Cluster, Outcome, World};

const NAME: &str = "odd.k8s.local";

trait Quirk: Fn(&Request, &Upstream) -> Reply + Sync {}
impl<F: Fn(&Request, &Upstream) -> Reply + Sync> Quirk for F {}

/// A stored cluster whose commands all reach the cloud at one address.
struct Behind<'a> {
    world: &'a World,
    cluster: Cluster<'a>,
    listener: TcpListener,
}

impl<'a> Behind<'a> {
    fn small(world: &'a World) -> Self {
        Self { world, cluster: Cluster::small(world, NAME), listener: proxy::listener() }
    }

    fn balanced(world: &'a World) -> Self {
        let cluster = Cluster::behind_balancer(world, NAME, "Public");
        Self { world, cluster, listener: proxy::listener() }
    }

    fn run(&self, args: &str, quirk: &impl Quirk) -> Outcome {
        let run = self.cluster.kopstack(args);
        proxy::run_behind_at(&self.listener, self.world, run, |it, cloud| Some(quirk(&it, cloud)))
    }

    #[track_caller]
    fn succeeds(&self, args: &str, quirk: &impl Quirk) -> Outcome {
        let outcome = self.run(args, quirk);
        assert_eq!(outcome.code, 0, "{outcome}");
        outcome
    }

    #[track_caller]
    fn fails(&self, args: &str, quirk: &impl Quirk) -> Outcome {
        let outcome = self.run(args, quirk);
        assert_eq!(outcome.code, 1, "{outcome}");
        outcome
    }

    /// Applies, and checks that nothing is left to do.
    #[track_caller]
    fn apply(&self, quirk: &impl Quirk) -> Outcome {
        let applied = self.succeeds("update cluster --yes", quirk);
        self.succeeds("update cluster", quirk).prints("No changes need to be applied");
        applied
    }

    #[track_caller]
    fn delete(&self, quirk: &impl Quirk) -> Outcome {
        let deleted = self.succeeds("delete cluster --yes", quirk);
        assert_eq!(self.world.holdings(), [""; 0]);
        deleted
    }
}

fn plain(request: &Request, cloud: &Upstream) -> Reply {
    cloud.send(request)
}

fn refusing(status: u16, is_refused: impl Fn(&Request) -> bool + Sync) -> impl Quirk {
    move |request: &Request, cloud: &Upstream| match is_refused(request) {
        true => Reply::fault(status),
        false => cloud.send(request),
    }
}

fn json_of(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap_or_default()
}

/// Changes each item that the cloud shows under `key` or its plural.
fn showing(key: &'static str, change: impl Fn(&mut Value) + Sync) -> impl Quirk {
    move |request: &Request, cloud: &Upstream| {
        let mut reply = cloud.send(request);
        let mut body = json_of(&reply.body);
        let items: Vec<&mut Value> = match body.as_object_mut().and_then(|it| {
            it.iter_mut().find(|(name, _)| *name == key || **name == format!("{key}s"))
        }) {
            Some((_, Value::Array(items))) => items.iter_mut().collect(),
            Some((_, item)) => vec![item],
            None => return reply,
        };
        items.into_iter().for_each(&change);
        reply.body = body.to_string().into();
        reply
    }
}

/// Fills in these fields where a create leaves them out.
fn defaulting(key: &'static str, defaults: Value) -> impl Quirk {
    move |request: &Request, cloud: &Upstream| {
        if !request.is("POST", &format!("/{}s", key.replace('_', "-"))) {
            return cloud.send(request);
        }
        let mut body = json_of(&request.body);
        let items = match body.as_object_mut().unwrap().values_mut().next().unwrap() {
            Value::Array(items) => items.iter_mut().collect(),
            item => vec![item],
        };
        for item in items {
            for (name, value) in defaults.as_object().unwrap() {
                item.as_object_mut().unwrap().entry(name).or_insert(value.clone());
            }
        }
        cloud.send(&Request { body: body.to_string().into(), ..request.clone() })
    }
}
