//! Keeps the cluster's add-ons as the newest published revision says.
//!
//! All progress is in the status ConfigMap, so any control plane can carry on from wherever another
//! was stopped.

mod bundled;
mod cluster;
mod custom;
#[cfg(test)]
mod lab;
mod patch;
mod schedule;

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use nodeup_bundle::{Addon, AddonContent, AddonState, AddonStatus, Addons, ObjectRef, sha256};
use serde_json::{Value, json};

use self::bundled::Renderer;
use self::cluster::Cluster;
use self::custom::Loaded;
use self::schedule::Schedule;
use crate::http::{Client, unless_status};
use crate::kube::{self, Api};
use crate::lease::Lease;
use crate::log;

/// Reads a `swift://` or `s3://` URL.
pub type ReadStore<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>>;

pub struct Manager<'a> {
    node: &'a str,
    api: &'a Api,
    renderer: Renderer<'a>,
    lease: Lease<'a>,
    status: AddonStatus,
    /// The ConfigMap as it was last read or written.
    saved: Value,
    schedule: Schedule,
}

impl<'a> Manager<'a> {
    pub fn new(node: &'a str, api: &'a Api, client: &'a Client, cache: PathBuf) -> Self {
        Self {
            node,
            api,
            renderer: Renderer { client, cache },
            lease: Lease::new(api, "kopstack-addons", node),
            status: AddonStatus::default(),
            saved: Value::Null,
            schedule: Schedule::default(),
        }
    }

    /// Called every few seconds on every control plane. An add-on's failure goes to the status;
    /// an error means that the status itself could not be kept.
    pub fn reconcile(&mut self, revision: u64, set: &Addons, store: ReadStore) -> Result<()> {
        self.saved = unless_status(404, self.api.get(AddonStatus::PATH))?.unwrap_or_default();
        self.status = AddonStatus::from_config_map(&self.saved)?;
        let applied = self.status.revision;
        if applied > revision || !self.lease.acquire((applied < revision).then_some(applied))? {
            return Ok(());
        }
        let set = &*set.sized(|| self.count_workers())?;
        self.status.node = self.node.into();
        let gone = self.schedule.begin(&mut self.status, revision, set);
        self.save()?;

        // Everything is applied before anything is pruned, so an object can move between add-ons.
        let mut cluster = Cluster::new(self.api);
        let mut finished = Vec::new();
        for addon in &set.list {
            let input = schedule::input_digest(set, addon);
            if self.schedule.is_due(&self.status, &addon.name, &input) {
                self.lease.keep()?;
                match self.apply(&mut cluster, set, addon, input, store) {
                    Ok(outcome) => finished.push((&addon.name, outcome)),
                    Err(error) => self.report(&addon.name, Err(error))?,
                }
            }
        }
        for (name, (digest, wanted)) in finished {
            let outcome = self.prune(&mut cluster, set, name, wanted);
            if outcome.is_ok() {
                self.state(name).digest = digest;
            }
            self.report(name, outcome)?;
        }
        for name in &gone {
            match self.remove(&mut cluster, set, name) {
                Ok(()) => self.save()?,
                failure => self.report(name, failure)?,
            }
        }
        Ok(())
    }

    fn count_workers(&self) -> Result<u32> {
        let path = "/api/v1/nodes?resourceVersion=0&labelSelector=node-role.kubernetes.io/node";
        Ok(kube::items(&self.api.list_metadata(path)?).count().try_into()?)
    }

    fn state(&mut self, name: &str) -> &mut AddonState {
        self.status.addons.entry(name.into()).or_default()
    }

    /// Returns the digest to record, and the objects that are now wanted.
    fn apply(
        &mut self,
        cluster: &mut Cluster,
        set: &Addons,
        Addon { name, content }: &Addon,
        input: String,
        store: ReadStore,
    ) -> Result<(String, Vec<ObjectRef>)> {
        let whole = |objects| Loaded { objects, errors: Vec::new() };
        let (loaded, digest, namespace) = match content {
            AddonContent::Bundled(addon) => {
                (whole(self.renderer.objects(set, name, addon)?), input, bundled::NAMESPACE)
            }
            AddonContent::Objects(objects) => (whole(objects.clone()), input, "default"),
            AddonContent::Url(url) => {
                let loaded =
                    custom::load(url, &set.kubernetes, &|url| match custom::is_in_store(url) {
                        true => store(url),
                        false => self.renderer.client.get(url),
                    })?;
                let digest = sha256(json!([input, loaded.objects]).to_string().as_bytes());
                (loaded, digest, "default")
            }
        };
        let Loaded { objects, mut errors } = loaded;
        let objects = cluster::in_order(objects, namespace)?;
        let wanted: Vec<ObjectRef> =
            objects.iter().map(|(reference, _)| reference.clone()).collect();
        let state = self.state(name);
        if state.digest != digest {
            state.digest.clear();
            state.objects.extend(wanted.iter().cloned());
            state.objects.sort();
            state.objects.dedup();
            self.schedule.reapply_overrides(&mut self.status, set, name, &wanted);
            self.save()?;
            for (reference, object) in objects {
                self.lease.keep()?;
                errors.extend(cluster.apply(name, &reference, object).err());
            }
        }
        match errors.as_slice() {
            [] => Ok((digest, wanted)),
            [only] => bail!("{only:#}"),
            [first, more @ ..] => bail!("{first:#} (and {} more)", more.len()),
        }
    }

    fn prune(
        &mut self,
        cluster: &mut Cluster,
        set: &Addons,
        name: &str,
        mut wanted: Vec<ObjectRef>,
    ) -> Result<()> {
        for reference in self.state(name).objects.clone() {
            if wanted.contains(&reference) {
                continue;
            }
            let mut others =
                set.list.iter().map(|other| &other.name).filter(|other| *other != name);
            match others.find(|other| self.state(other).objects.contains(&reference)) {
                // This add-on had overridden the object, so the other one must restore it.
                Some(other) => self.state(other).digest.clear(),
                None => {
                    self.lease.keep()?;
                    cluster.prune(name, &reference)?;
                }
            }
        }
        wanted.sort();
        self.state(name).objects = wanted;
        Ok(())
    }

    /// An add-on stays until its possible replacement is applied. The pod network may replace
    /// kube-proxy, and one URL another.
    fn remove(&mut self, cluster: &mut Cluster, set: &Addons, name: &str) -> Result<()> {
        let is_url = |name: &str| name.contains("://");
        let replaces = |other: &str| match name {
            "kube-proxy" => other == set.pod_network.name,
            _ => is_url(name) && is_url(other) && set.list.iter().any(|addon| addon.name == other),
        };
        if let Some((other, _)) = self.status.failures().find(|(other, _)| replaces(other)) {
            return Err(anyhow!("it is removed once {other} is applied"));
        }
        self.prune(cluster, set, name, Vec::new())?;
        self.status.addons.remove(name);
        log::info(format_args!("add-on {name} is removed"));
        Ok(())
    }

    fn report(&mut self, name: &str, outcome: Result<()>) -> Result<()> {
        let problem = outcome.err().map(|error| format!("{error:#}"));
        let state = self.state(name);
        if state.problem != problem {
            log::info(format_args!("add-on {name}: {}", problem.as_deref().unwrap_or("applied")));
            state.problem = problem;
        }
        self.save()
    }

    /// The resource version makes this fail if another control plane has written since.
    fn save(&mut self) -> Result<()> {
        let status = serde_json::to_string(&self.status)?;
        if self.saved["data"]["status"] == status {
            return Ok(());
        }
        self.lease.keep()?;
        let (collection, name) = AddonStatus::PATH.rsplit_once('/').unwrap_or_default();
        let version = &self.saved["metadata"]["resourceVersion"];
        let config_map = json!({"metadata": {"name": name, "resourceVersion": version}, "data": {"status": status}});
        self.saved = match version {
            Value::Null => self.api.send("POST", collection, &config_map)?,
            _ => self.api.send("PUT", AddonStatus::PATH, &config_map)?,
        };
        Ok(())
    }
}
