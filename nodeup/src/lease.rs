//! Lets one control plane at a time do a job. No two clocks are compared: a lease has lapsed
//! when this server has seen it unchanged for its duration.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::http::unless_status;
use crate::kube::Api;

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
/// Longer than a request that hangs on an unreachable webhook.
const DURATION: Duration = Duration::from_secs(50);
const RENEW_AFTER: Duration = Duration::from_secs(10);

pub struct Lease<'a> {
    api: &'a Api,
    name: &'a str,
    holder: &'a str,
    renewed: Option<Instant>,
    /// Another holder's last sign of life, and since when it has been the same.
    watched: Option<(Value, Instant)>,
}

impl<'a> Lease<'a> {
    pub fn new(api: &'a Api, name: &'a str, holder: &'a str) -> Self {
        Self { api, name, holder, renewed: None, watched: None }
    }

    /// `behind` is the cluster's revision, if it is older than ours. Renewing is then not enough for
    /// another holder: one that cannot read the store must make way.
    pub fn acquire(&mut self, behind: Option<u64>) -> Result<bool> {
        let started = Instant::now();
        if self.renewed.is_some_and(|renewed| started - renewed < RENEW_AFTER) {
            return Ok(true);
        }
        self.renewed = None;
        let path = format!("{LEASES}/{}", self.name);
        let found = unless_status(404, self.api.get(&path))?;
        let version = found.as_ref().map(|lease| lease["metadata"]["resourceVersion"].clone());
        if let Some(holder) = found.as_ref().map(|lease| &lease["spec"]["holderIdentity"])
            && holder != self.holder
            && !self.has_lapsed(json!([holder, behind.map_or(json!(version), Value::from)]))
        {
            return Ok(false);
        }
        let lease = json!({
            "metadata": {"name": self.name, "resourceVersion": version},
            "spec": {
                "holderIdentity": self.holder,
                "leaseDurationSeconds": DURATION.as_secs(),
                // The API takes exactly six decimals.
                "renewTime": format!("{:.6}", Timestamp::now()),
            },
        });
        let (method, path) = if found.is_some() { ("PUT", &*path) } else { ("POST", LEASES) };
        let won = unless_status(409, self.api.send(method, path, &lease))?.is_some();
        (self.renewed, self.watched) = (won.then_some(started), None);
        Ok(won)
    }

    /// When the last renewal began, while the lease is ours.
    pub fn renewed(&self) -> Option<Instant> {
        self.renewed
    }

    /// Called before every write.
    pub fn keep(&mut self) -> Result<()> {
        ensure!(self.acquire(None)?, "another control plane has taken the Lease {}", self.name);
        Ok(())
    }

    fn has_lapsed(&mut self, heartbeat: Value) -> bool {
        self.watched.take_if(|(seen, _)| *seen != heartbeat);
        self.watched.get_or_insert((heartbeat, Instant::now())).1.elapsed() >= DURATION
    }
}
