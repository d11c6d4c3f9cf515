//! etcd's JSON gateway, which 3.5 and 3.6 both serve on the client port.

use std::io::Read;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use nodeup_bundle::{ControlPlane, EtcdMember};
use serde::de::{DeserializeOwned, Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use ureq::http::Request;

use crate::endpoints::url;
use crate::{http, log};

/// etcd itself gives up on a request after 7 s.
pub const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Client {
    http: http::Client,
    url: String,
    timeout: Duration,
}

/// The gateway leaves out what is empty or false, and sends 64-bit numbers as text.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Member {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    #[serde(rename = "peerURLs")]
    pub peer_urls: Vec<String>,
    #[serde(rename = "clientURLs")]
    pub client_urls: Vec<String>,
    #[serde(rename = "isLearner")]
    pub is_learner: bool,
}

impl Member {
    /// A founder is listed with its name before it runs, so only the client URLs show this.
    pub fn has_started(&self) -> bool {
        !self.client_urls.is_empty()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub header: Header,
    pub version: String,
    pub leader: String,
    /// Grows with each change of leader.
    #[serde(rename = "raftTerm")]
    pub term: String,
    #[serde(rename = "dbSize", deserialize_with = "number")]
    pub size: u64,
    #[serde(rename = "dbSizeInUse", deserialize_with = "number")]
    pub in_use: u64,
}

fn number<'de, D: Deserializer<'de>>(text: D) -> Result<u64, D::Error> {
    String::deserialize(text)?.parse().map_err(D::Error::custom)
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Alarm {
    #[serde(rename = "memberID")]
    pub member: String,
    #[serde(rename = "alarm")]
    pub kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Alarms {
    alarms: Vec<Alarm>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Header {
    pub member_id: String,
    pub revision: String,
}

impl Status {
    pub fn leads(&self) -> bool {
        !self.leader.is_empty() && self.leader == self.header.member_id
    }
}

#[derive(Deserialize)]
struct Members {
    members: Vec<Member>,
}

impl Client {
    /// For the member on this server.
    pub fn new(plane: &ControlPlane, member: &EtcdMember) -> Result<Self> {
        Self::at(plane, url(Ipv4Addr::LOCALHOST.into(), member.client_port), TIMEOUT)
    }

    pub(super) fn at(plane: &ControlPlane, url: String, timeout: Duration) -> Result<Self> {
        let http = http::Client::mutual(&plane.keys.etcd_clients_ca, &plane.keys.etcd_client)?;
        Ok(Self { http, url, timeout })
    }

    /// The names of the voting members, whether they are up or not. Fails unless this member votes,
    /// and has a quorum behind it.
    pub fn voters_if_healthy(&self) -> Result<Vec<String>> {
        // A learner refuses this call.
        let voters = self.members()?.into_iter().filter(|member| !member.is_learner);
        Ok(voters.map(|member| member.name).collect())
    }

    /// Spares the cluster an election when this member is about to stop.
    pub fn give_up_leadership(&self) -> Result<()> {
        let status = self.status()?;
        if !status.leads() {
            return Ok(());
        }
        let may_lead = |it: &Member| it.id != status.leader && it.has_started() && !it.is_learner;
        let mut outcome = Ok(());
        for heir in self.members()?.into_iter().filter(may_lead) {
            outcome = self.pass_leadership(&heir.id);
            if outcome.is_ok() {
                log::info(format_args!("etcd member {} leads now", heir.name));
                break;
            }
        }
        outcome
    }

    /// Only the leader accepts this request.
    pub(super) fn pass_leadership(&self, id: &str) -> Result<()> {
        self.order("maintenance/transfer-leadership", json!({"targetID": id}))
    }

    /// Takes a quorum, and waits while this member is being defragmented.
    pub(super) fn check_reads(&self) -> Result<()> {
        self.order("kv/range", json!({"key": BASE64_STANDARD.encode("health")}))
    }

    /// The alarms of all members.
    pub(super) fn alarms(&self) -> Result<Vec<Alarm>> {
        Ok(self.ask::<Alarms>("maintenance/alarm", json!({"action": "GET"}))?.alarms)
    }

    pub(super) fn disarm(&self, Alarm { member, kind }: &Alarm) -> Result<()> {
        let order = json!({"action": "DEACTIVATE", "memberID": member, "alarm": kind});
        self.order("maintenance/alarm", order)
    }

    /// Drops the history before this revision, and returns when its pages are free.
    pub(super) fn compact(&self, revision: &str) -> Result<()> {
        match self.order("kv/compaction", json!({"revision": revision, "physical": true})) {
            Err(error) if format!("{error:#}").contains("has been compacted") => Ok(()),
            outcome => outcome,
        }
    }

    /// etcd goes on with it even if this call gives up waiting.
    pub(super) fn defragment(&self) -> Result<()> {
        self.http.call(self.request("maintenance/defragment", &json!({}))?).map(drop)
    }

    pub(super) fn status(&self) -> Result<Status> {
        self.ask("maintenance/status", json!({}))
    }

    /// A linearizable read, so it takes a quorum.
    pub(super) fn members(&self) -> Result<Vec<Member>> {
        Ok(self.ask::<Members>("cluster/member/list", json!({"linearizable": true}))?.members)
    }

    /// Returns the members, with the new one.
    pub(super) fn add_learner(&self, peer_url: &str) -> Result<Vec<Member>> {
        let learner = json!({"peerURLs": [peer_url], "isLearner": true});
        Ok(self.ask::<Members>("cluster/member/add", learner)?.members)
    }

    /// Fails while the learner is behind.
    pub(super) fn promote(&self, id: &str) -> Result<()> {
        self.order("cluster/member/promote", json!({"ID": id}))
    }

    pub(super) fn remove(&self, id: &str) -> Result<()> {
        self.order("cluster/member/remove", json!({"ID": id}))
    }

    /// The keys below `folder`, without it and the slash.
    pub(super) fn names_in(&self, folder: &str) -> Result<Vec<String>> {
        // The range ends at `0`, the character after `/`.
        let [from, to] = ['/', '0'].map(|end| BASE64_STANDARD.encode(format!("{folder}{end}")));
        let found: Value =
            self.ask("kv/range", json!({"key": from, "range_end": to, "keys_only": true}))?;
        let name = |pair: &Value| {
            let key = BASE64_STANDARD.decode(pair["key"].as_str()?).ok()?;
            String::from_utf8(key.get(folder.len() + 1..)?.into()).ok()
        };
        let names = found["kvs"].as_array().into_iter().flatten().map(name);
        names.collect::<Option<_>>().ok_or_else(|| anyhow!("unreadable key in {folder}"))
    }

    /// A stream of JSON messages. It may take any time, as long as it flows.
    pub(super) fn snapshot(&self) -> Result<impl Read> {
        let reply = self.http.call(self.request("maintenance/snapshot", &json!({}))?)?;
        Ok(reply.into_body().into_reader())
    }

    fn order(&self, path: &str, body: Value) -> Result<()> {
        self.ask::<IgnoredAny>(path, body).map(drop)
    }

    pub(super) fn ask<T: DeserializeOwned>(&self, path: &str, body: Value) -> Result<T> {
        let reply = http::read(self.http.call_within(self.request(path, &body)?, self.timeout)?)?;
        serde_json::from_slice(&reply).with_context(|| format!("unreadable reply for {path}"))
    }

    fn request(&self, path: &str, body: &Value) -> Result<Request<String>> {
        Ok(Request::post(format!("{}/v3/{path}", self.url)).body(body.to_string())?)
    }
}
