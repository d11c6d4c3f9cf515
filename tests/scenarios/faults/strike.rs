//! Strikes chosen requests of each step of a cluster's life, and compares with an undisturbed life.

use std::collections::{BTreeMap, BTreeSet};
use std::net::TcpListener;
use std::sync::{Mutex, OnceLock};

use serde_json::Value;

use super::census::{Census, assert_same};
use super::life::{self, NAME};
use super::proxy::{self, Reply, Request, Upstream, run_behind_at};
use super::stories::{Step, Story};
use super::{listings, s3};
use crate::backups;
use crate::support::{Kubernetes, Outcome, Run, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The cloud acts, and the command is killed before it sees the reply.
    Kill,
    /// Ctrl-C, while the request is under way.
    Interrupt,
    /// The same with SIGHUP.
    Hangup,
    /// The cloud acts, and the connection closes.
    LostReply,
    /// The cloud acts, and answers 500 all the same.
    Status500,
    /// The cloud does not act.
    Refusal(u16),
    /// A listing comes back without any item.
    EmptyListing,
    /// A listing lacks one item.
    ShortListing,
}

impl Fault {
    pub fn ends_the_run(self) -> bool {
        matches!(self, Self::Kill | Self::Interrupt | Self::Hangup)
    }

    pub fn strikes_listings(self) -> bool {
        matches!(self, Self::EmptyListing | Self::ShortListing)
    }

    fn strike(
        self,
        request: &Request,
        pass: impl Fn(&Request) -> Reply,
        cloud: &Upstream,
    ) -> Option<Reply> {
        match self {
            Self::Refusal(status) => return Some(Reply::fault(status)),
            Self::Interrupt => cloud.signal("INT"),
            Self::Hangup => cloud.signal("HUP"),
            _ => {}
        }
        let reply = pass(request);
        if self == Self::Kill {
            cloud.signal("KILL");
        }
        match self {
            Self::Interrupt | Self::Hangup => Some(reply),
            Self::EmptyListing => listings::edited(request, &reply, Vec::clear).or(Some(reply)),
            Self::ShortListing => {
                listings::edited(request, &reply, listings::shorten).or(Some(reply))
            }
            Self::Status500 => Some(Reply::fault(500)),
            _ => None,
        }
    }
}

/// A request by its shape and by which of that shape it is, since the order of requests varies.
pub type Target = (String, usize);
const LOGIN: &str = "identity POST /v3/auth/tokens with the password";

fn shape(request: &Request) -> String {
    if request.is("POST", "/auth/tokens")
        && request.body.windows(10).any(|it| it == b"\"password\"")
    {
        return LOGIN.into();
    }
    let segments = request.path.split('?').next().unwrap().split('/').map(|segment| {
        let is_cluster_id = segment.len() == 12 && hex::decode(segment).is_ok();
        let is_random = segment.len() >= 32 || is_cluster_id;
        if let Some(rest) = segment.strip_prefix("passing-") {
            rest.trim_start_matches(|c: char| c.is_ascii_digit())
        } else if request.service == "kubernetes" {
            segment.rsplit_once('-').filter(|it| it.1.len() == 6).map_or(segment, |(slot, _)| slot)
        } else if is_random {
            "*"
        } else {
            segment
        }
    });
    format!("{} {} {}", request.service, request.method, segments.collect::<Vec<_>>().join("/"))
}

/// The requests of one run.
#[derive(Default)]
pub struct Sent {
    pub all: Vec<Target>,
    /// Those whose reply listed something.
    pub listings: Vec<Target>,
}

/// What one step sent and left behind.
pub struct Trace {
    pub sent: Sent,
    holdings: Vec<String>,
    /// The next preview, which lists only what waits for a later step.
    preview: Option<String>,
}

pub struct Life {
    story: &'static Story,
    world: World,
    proxy: TcpListener,
    kubernetes: OnceLock<Kubernetes>,
    neighbours: BTreeMap<String, (String, Value)>,
    census: Census,
    /// Each version of the keys that reached the store.
    keys: Mutex<BTreeSet<Vec<u8>>>,
}

impl Life {
    pub fn begin(story: &'static Story, flags: &str) -> Self {
        let (world, zone) = life::world(flags);
        life::add_neighbour(&world, &zone);
        let census = Census::take(&world, NAME);
        let mut neighbours = census.items.clone();
        neighbours.retain(|_, (label, _)| label.contains("next"));
        let (proxy, kubernetes, keys) = (proxy::listener(), OnceLock::new(), Mutex::default());
        Self { story, world, proxy, kubernetes, neighbours, census, keys }
    }

    /// Lets the request take effect. A request for a backup is answered as nodeup would.
    fn pass(&self, request: &Request, cloud: &Upstream) -> Reply {
        let reply = match &*request.service {
            s3::SERVICE => s3::answer(request, &self.world.api, cloud),
            _ => cloud.send(request),
        };
        if request.is("PUT", "/documents/keys.json") {
            self.keys.lock().unwrap().insert(request.body.clone());
        }
        backups::answer(&self.world, NAME, request);
        reply
    }

    fn behind_proxy(
        &self,
        mut run: Run,
        decide: impl Fn(Request, &Upstream) -> Option<Reply> + Sync,
    ) -> Outcome {
        if self.story.is_on_s3 {
            run = s3::as_store(run, self.proxy.local_addr().unwrap());
        }
        run_behind_at(&self.proxy, &self.world, run.heeding_hangups(), decide)
    }

    /// Runs the step once. Returns what it sent; those that are struck leave `armed`.
    fn run(&self, step: &Step, fault: Fault, armed: &mut Vec<Target>) -> (Outcome, Sent) {
        let (sent, armed) = (Mutex::new(Sent::default()), Mutex::new(armed));
        let consult = |proxy: Option<&str>| {
            if let Some(kubernetes) = self.kubernetes.get() {
                *kubernetes.proxy.lock().unwrap() = proxy.map(String::from);
            }
        };
        let outcome =
            self.behind_proxy(step.run(&self.world, &self.kubernetes), |request, cloud| {
                consult(Some(cloud.address()));
                let (shape, mut log) = (shape(&request), sent.lock().unwrap());
                let target = (shape.clone(), 1 + log.all.iter().filter(|it| it.0 == shape).count());
                let is_struck =
                    armed.lock().unwrap().extract_if(.., |it| *it == target).count() > 0;
                // The repeat of one that is struck takes its number.
                log.all.extend((!is_struck || fault.strikes_listings()).then(|| target.clone()));
                drop(log);
                if is_struck {
                    return fault.strike(&request, |request| self.pass(request, cloud), cloud);
                }
                let reply = self.pass(&request, cloud);
                let is_listing = listings::edited(&request, &reply, |_| {}).is_some();
                sent.lock().unwrap().listings.extend(is_listing.then_some(target));
                Some(reply)
            });
        consult(None);
        (outcome, sent.into_inner().unwrap())
    }

    /// Runs the step undisturbed.
    pub fn trace(&mut self, at: usize) -> Trace {
        let (outcome, sent) = self.run(&self.story.steps[at], Fault::Kill, &mut Vec::new());
        assert_eq!(outcome.code, 0, "{outcome}");
        self.inspect(at, sent, true, &outcome.to_string())
    }

    /// Runs the step, and again if the fault ended it. Returns how many targets were struck.
    pub fn take(&mut self, at: usize, fault: Fault, targets: &[Target]) -> usize {
        let (step, mut armed) = (&self.story.steps[at], targets.to_vec());
        let (mut outcome, sent) = self.run(step, fault, &mut armed);
        let mut story =
            format!("{}: {}, {fault:?} at {targets:#?}\n{outcome}", self.story.name, step.name);
        let may_fail = match fault {
            // A password that is refused is not sent again, lest the account be locked.
            Fault::Refusal(401) => targets.iter().any(|it| it.0 == LOGIN),
            // Nothing can be built with a flavor or an external network that is not listed.
            _ => fault.strikes_listings() && outcome.code == 1,
        };
        let mut armed_before = targets.len();
        while armed.len() < armed_before && (fault.ends_the_run() || may_fail) {
            armed_before = armed.len();
            if fault == Fault::Kill {
                self.expire_lock();
            }
            outcome = self.run(step, fault, &mut armed).0;
            story += &format!("and again: {outcome}");
            // The first run had done all that the second could have told of.
            if step.name == "delete" && outcome.stderr.contains("was not found")
                || step.name == "shrink" && outcome.stderr.contains("has no server or node")
            {
                outcome.code = 0;
            }
            if outcome.code == 0 {
                break;
            }
        }
        assert!(outcome.code == 0 && !outcome.stderr.contains("Waiting for the lock"), "{story}");

        let trace = self.inspect(at, sent, !targets.is_empty(), &story);
        if !targets.is_empty() {
            let expected = &self.story.undisturbed()[at];
            assert_same(&trace.holdings, &expected.holdings, &story);
            assert_eq!(trace.preview, expected.preview, "{story}");
        }
        targets.len() - armed.len()
    }

    fn inspect(&mut self, at: usize, sent: Sent, preview: bool, story: &str) -> Trace {
        let before = std::mem::replace(&mut self.census, Census::take(&self.world, NAME));
        for (id, neighbour) in &self.neighbours {
            assert_eq!(self.census.items.get(id), Some(neighbour), "{story}");
        }
        let preview = (preview && self.story.steps[at].has_preview()).then(|| {
            let preview = life::kopstack(&self.world, "update cluster");
            let shown =
                self.behind_proxy(preview, |request, cloud| Some(self.pass(&request, cloud)));
            assert_eq!(shown.code, 0, "{story}{shown}");
            self.census.neutral_text(&shown.stdout.replace('\n', " \n "))
        });
        let keys = format!("versions of the keys: {}", self.keys.lock().unwrap().len());
        let holdings = [self.census.lines(Some(&before)), self.nodes(), vec![keys]].concat();
        Trace { sent, holdings, preview }
    }

    /// The cordons and taints of the Nodes that still have a server.
    fn nodes(&self) -> Vec<String> {
        let nodes = self.kubernetes.get().map(|it| it.state().nodes.clone()).unwrap_or_default();
        let lines = nodes.iter().filter_map(|(name, node)| {
            let server = Some(self.census.neutral_text(name)).filter(|label| label != name)?;
            Some(format!(
                "node of {server}: {} {}",
                node["spec"]["unschedulable"], node["spec"]["taints"]
            ))
        });
        let mut lines = Vec::from_iter(lines);
        lines.sort();
        lines
    }

    /// Does at once what Swift would do within a minute. `locking` waits for the real thing.
    fn expire_lock(&self) {
        let (api, lock) = (&self.world.api, format!("/kops/{NAME}/lock.json"));
        let found = api.call("HEAD", "object-store", &lock, Value::Null);
        if found.status == 200 {
            assert!(self.story.is_on_s3 || found.headers.contains_key("x-delete-at"));
            api.call("DELETE", "object-store", &lock, Value::Null);
        }
    }
}
