//! Hands nodeup and a bundle to each worker that the cluster has made. A control plane may not write
//! the store, where kopstack puts them for its own servers.

mod cache;
mod server;
#[cfg(test)]
mod tests;
mod token;

use std::collections::BTreeMap;
use std::io::Read;
use std::net::{IpAddr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result};
use jiff::Timestamp;
use nodeup_bundle::workers::Workers;
use nodeup_bundle::{ControlPlaneKeys, encode};
use serde_json::{Value, json};

use crate::{certificate, log};
use cache::Cache;
use token::BOOT_WINDOW;
pub use token::{Claim, token};

type NodeCheck = dyn Fn(&str) -> Result<bool> + Send + Sync;

pub struct Service {
    keys: ControlPlaneKeys,
    builds: Cache,
    has_node: Box<NodeCheck>,
    /// The settings' revision, and each group's unfinished bundle.
    templates: Mutex<(u64, BTreeMap<String, Value>)>,
}

/// Why a worker gets no bundle. The text goes to its console.
#[derive(Debug, PartialEq)]
enum Refusal {
    /// This control plane will never give it.
    Denied(String),
    NotYet(String),
}

impl Service {
    /// `cache` is a folder for this service alone.
    pub fn new(
        keys: &ControlPlaneKeys,
        cache: PathBuf,
        has_node: impl Fn(&str) -> Result<bool> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            keys: keys.clone(),
            builds: Cache::new(cache),
            has_node: Box::new(has_node),
            templates: Mutex::default(),
        })
    }

    /// Takes over the templates, and fetches the builds of nodeup that they name with `open`.
    pub fn follow<R: Read>(
        &self,
        revision: u64,
        workers: &Workers,
        open: impl Fn(&str) -> Result<R>,
    ) -> Result<()> {
        let templates =
            || workers.groups.iter().filter_map(|(name, it)| Some((name, it.template.as_ref()?)));
        let bundles = templates().map(|(name, it)| (name.clone(), it.bundle.clone())).collect();
        *self.templates.lock().unwrap_or_else(PoisonError::into_inner) = (revision, bundles);
        let builds = templates().map(|(_, it)| (&*it.nodeup_sha256, &*it.nodeup_path));
        self.builds.keep(&builds.collect(), open, Instant::now())
    }

    /// Returns only if it cannot start.
    pub fn serve(self: &Arc<Self>, listener: TcpListener) -> Result<()> {
        server::run(self, listener).context("cannot serve new workers")
    }

    fn bundle(&self, token: &str, caller: IpAddr, now: Timestamp) -> Result<String, Refusal> {
        let claim = token::check(&self.keys.signing_key, token, now)
            .map_err(|invalid| Refusal::Denied(invalid.to_string()))?;
        let outcome = self.admit(&claim, caller).and_then(|template| {
            self.complete(template, &claim, now)
                .map_err(|error| Refusal::NotYet(format!("cannot make the bundle: {error:#}")))
        });
        match &outcome {
            Ok(_) => log::info(format_args!("gave {} its bundle", claim.name)),
            // Only a valid token gets this far, so nobody can fill the log.
            Err(Refusal::Denied(why)) => log::once(format_args!("refused {}: {why}", claim.name)),
            Err(Refusal::NotYet(_)) => {}
        }
        outcome
    }

    /// Returns the template that the caller may have.
    fn admit(&self, claim: &Claim, caller: IpAddr) -> Result<Value, Refusal> {
        let Claim { name, address, group, revision } = claim;
        if caller != *address {
            return Err(Refusal::Denied(format!("the token is for {address}, not for {caller}")));
        }
        // A pod can read its server's user data, and calls from its server's address.
        match (self.has_node)(name) {
            Ok(false) => {}
            Ok(true) => return Err(Refusal::Denied(format!("{name} has joined already"))),
            Err(error) => return Err(Refusal::NotYet(format!("cannot ask the API: {error:#}"))),
        }
        let (known, bundles) = &*self.templates.lock().unwrap_or_else(PoisonError::into_inner);
        // An older bundle would make a server that seems up to date, and is not.
        if known < revision {
            return Err(Refusal::NotYet(format!("revision {revision} has not arrived here yet")));
        }
        let lacking = || Refusal::NotYet(format!("the settings have no template for {group}"));
        bundles.get(group).cloned().ok_or_else(lacking)
    }

    fn complete(&self, mut bundle: Value, claim: &Claim, now: Timestamp) -> Result<String> {
        let (user, group) = (format!("system:node:{}", claim.name), Some("system:nodes"));
        let identity = certificate::client_identity(&self.keys, &user, group, now, BOOT_WINDOW)?;
        let kubelet = bundle.get_mut("kubelet").and_then(Value::as_object_mut);
        kubelet.context("its template has no kubelet")?.insert("identity".into(), identity.into());
        bundle["name"] = json!(claim.name);
        bundle["address"] = json!(claim.address);
        Ok(encode(&bundle)?)
    }
}
