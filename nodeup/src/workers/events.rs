//! Tells the operator, by Kubernetes Events and in the log, what is done and what is refused.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use nodeup_bundle::workers::{EVENT_LABEL, EVENT_SUBJECT};
use nodeup_bundle::{sha256, without_logins};
use serde_json::json;

use super::sync::locked;
use super::term::LEASE;
use crate::http::unless_status;
use crate::kube::Api;
use crate::log;

const EVENTS: &str = "/api/v1/namespaces/kube-system/events";
/// One that lasts is counted again after this long.
const REPEAT_AFTER: Duration = Duration::from_secs(60);
/// While the API server takes none, the oldest give way.
const MOST_WAITING: usize = 2000;

#[derive(Default)]
pub struct Events {
    /// When each was last told, by its name.
    told: Mutex<BTreeMap<String, Instant>>,
    waiting: Mutex<VecDeque<Event>>,
}

struct Event {
    /// Made from the rest, so that the next leader counts on in the same object.
    name: String,
    kind: &'static str,
    subject: Option<String>,
    reason: String,
    message: String,
    time: Timestamp,
}

impl Events {
    /// `subject` is a slot or a group.
    pub fn normal(&self, subject: Option<&str>, reason: &str, message: impl Display) {
        self.tell("Normal", subject, reason, &message.to_string());
    }

    pub fn warning(&self, subject: Option<&str>, reason: &str, message: impl Display) {
        self.tell("Warning", subject, reason, &message.to_string());
    }

    fn tell(&self, kind: &'static str, subject: Option<&str>, reason: &str, message: &str) {
        let message = format!("{:.1000}", without_logins(message));
        let hash = sha256(json!([subject, reason, message]).to_string().as_bytes());
        let name = format!("{LEASE}.{hash:.16}");
        let mut told = locked(&self.told);
        told.retain(|_, when| when.elapsed() < REPEAT_AFTER * 2);
        match told.get(&name) {
            Some(when) if when.elapsed() < REPEAT_AFTER => return,
            Some(_) => {}
            None if kind == "Warning" => log::info(format_args!("warning: {message}")),
            None => log::info(&message),
        }
        told.insert(name.clone(), Instant::now());
        let (subject, reason, time) = (subject.map(Into::into), reason.into(), Timestamp::now());
        let mut waiting = locked(&self.waiting);
        if waiting.len() >= MOST_WAITING {
            waiting.pop_front();
        }
        waiting.push_back(Event { name, kind, subject, reason, message, time });
    }

    /// Sends those that wait, as the control plane `node`.
    pub(super) fn send(&self, api: &Api, node: &str) -> Result<()> {
        loop {
            let Some(event) = locked(&self.waiting).pop_front() else { return Ok(()) };
            if let Err(error) = event.send(api, node) {
                // One that the API server refuses would hold up all the others.
                if !matches!(crate::http::status_of(&error), Some(400 | 403 | 404 | 422)) {
                    locked(&self.waiting).push_front(event);
                }
                return Err(error);
            }
        }
    }
}

impl Event {
    fn send(&self, api: &Api, node: &str) -> Result<()> {
        let time = format!("{:.0}", self.time);
        let mut event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": self.name, "labels": {EVENT_LABEL: "true"}},
            "involvedObject": {
                "apiVersion": "coordination.k8s.io/v1",
                "kind": "Lease",
                "namespace": "kube-system",
                "name": LEASE,
            },
            "source": {"component": "nodeup", "host": node},
            "type": self.kind,
            "reason": self.reason,
            "message": self.message,
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        });
        if let Some(subject) = &self.subject {
            event["metadata"]["annotations"] = json!({EVENT_SUBJECT: subject});
        }
        if unless_status(409, api.send("POST", EVENTS, &event))?.is_none() {
            let path = format!("{EVENTS}/{}", self.name);
            let count = api.get(&path)?["count"].as_u64().unwrap_or(1) + 1;
            api.merge(&path, &json!({"count": count, "lastTimestamp": time}))?;
        }
        Ok(())
    }
}
