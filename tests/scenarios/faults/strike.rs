//! Strikes chosen requests of each step of a cluster's life, and compares with an undisturbed life.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, Mutex, OnceLock};

use serde_json::Value;

use super::census::{Census, assert_same};
use super::life::{self, NAME, STEPS, Step};
use super::proxy::{Reply, Request, Upstream, run_behind};
use crate::support::{Kubernetes, Outcome, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The cloud acts, and the command is killed before it sees the reply.
    Kill,
    /// Ctrl-C, while the request is under way.
    Interrupt,
    /// The cloud acts, and the connection closes.
    LostReply,
    /// The cloud acts, and answers 500 all the same.
    Status500,
    /// The cloud does not act.
    Refusal(u16),
}

impl Fault {
    pub fn ends_the_run(self) -> bool {
        matches!(self, Self::Kill | Self::Interrupt)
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
            _ => {}
        }
        let reply = pass(request);
        if self == Self::Kill {
            cloud.signal("KILL");
        }
        match self {
            Self::Interrupt => Some(reply),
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

/// What one step sent and left behind.
pub struct Trace {
    pub sent: Vec<Target>,
    holdings: Vec<String>,
    /// The next preview, which lists only what waits for a later step.
    preview: Option<String>,
}

pub static UNDISTURBED: LazyLock<Vec<Trace>> = LazyLock::new(|| {
    let mut life = Life::begin("");
    STEPS.iter().map(|step| life.take(step, Fault::Kill, &[], true).0).collect()
});

pub struct Life {
    world: World,
    kubernetes: OnceLock<Kubernetes>,
    neighbours: BTreeMap<String, (String, Value)>,
    census: Census,
    /// Each version of the keys that reached the store.
    keys: Mutex<BTreeSet<Vec<u8>>>,
}

impl Life {
    pub fn begin(flags: &str) -> Self {
        let (world, zone) = life::world(flags);
        life::add_neighbour(&world, &zone);
        let census = Census::take(&world, NAME);
        let mut neighbours = census.items.clone();
        neighbours.retain(|_, (label, _)| label.contains("next"));
        Self { world, kubernetes: OnceLock::new(), neighbours, census, keys: Mutex::default() }
    }

    /// Runs the step once. Returns what it sent; those that are struck leave `armed`.
    fn run(&self, step: &Step, fault: Fault, armed: &mut Vec<Target>) -> (Outcome, Vec<Target>) {
        let (sent, armed) = (Mutex::new(Vec::<Target>::new()), Mutex::new(armed));
        let consult = |proxy: Option<&str>| {
            if let Some(kubernetes) = self.kubernetes.get() {
                *kubernetes.proxy.lock().unwrap() = proxy.map(String::from);
            }
        };
        let outcome =
            run_behind(&self.world, step.run(&self.world, &self.kubernetes), |request, cloud| {
                consult(Some(cloud.address()));
                let pass = |request: &Request| {
                    let reply = cloud.send(request);
                    if request.is("PUT", "/keys.json") {
                        self.keys.lock().unwrap().insert(request.body.clone());
                    }
                    reply
                };
                let (shape, mut log) = (shape(&request), sent.lock().unwrap());
                let target = (shape.clone(), 1 + log.iter().filter(|it| it.0 == shape).count());
                let is_struck =
                    armed.lock().unwrap().extract_if(.., |it| *it == target).count() > 0;
                // The repeat of one that is struck takes its number.
                log.extend((!is_struck).then_some(target));
                drop(log);
                if is_struck { fault.strike(&request, pass, cloud) } else { Some(pass(&request)) }
            });
        consult(None);
        (outcome, sent.into_inner().unwrap())
    }

    /// Runs the step, and again if the fault ended it. Also returns how many targets were struck.
    pub fn take(
        &mut self,
        step: &Step,
        fault: Fault,
        targets: &[Target],
        preview: bool,
    ) -> (Trace, usize) {
        let mut armed = targets.to_vec();
        let (mut outcome, sent) = self.run(step, fault, &mut armed);
        let mut story = format!("{}, {fault:?} at {targets:#?}\n{outcome}", step.name);
        let struck = targets.len() - armed.len();
        // A password that is refused is not sent again, lest the account be locked.
        let is_turned_away = fault == Fault::Refusal(401) && targets.iter().any(|it| it.0 == LOGIN);
        if struck > 0 && (fault.ends_the_run() || is_turned_away) {
            if fault == Fault::Kill {
                self.expire_lock();
            }
            outcome = self.run(step, fault, &mut armed).0;
            story += &format!("and again: {outcome}");
            // The first run had done all that the second could have told of.
            if step.name == "delete" && outcome.stderr.contains("was not found") {
                outcome.code = 0;
            }
        }
        assert!(outcome.code == 0 && !outcome.stderr.contains("Waiting for the lock"), "{story}");
        assert!(self.keys.lock().unwrap().len() <= 1, "keys were overwritten in {story}");

        let before = std::mem::replace(&mut self.census, Census::take(&self.world, NAME));
        for (id, neighbour) in &self.neighbours {
            assert_eq!(self.census.items.get(id), Some(neighbour), "{story}");
        }
        let preview = (preview && !step.only_stores() && step.name != "delete").then(|| {
            let shown = life::kopstack(&self.world, "update cluster").succeeds();
            self.census.neutral_text(&shown.stdout.replace('\n', " \n "))
        });
        let trace = Trace {
            sent,
            holdings: [self.census.lines(Some(&before)), self.nodes()].concat(),
            preview,
        };
        if !targets.is_empty() {
            let expected = &UNDISTURBED[STEPS.iter().position(|it| it.name == step.name).unwrap()];
            assert_same(&trace.holdings, &expected.holdings, &story);
            assert_eq!(trace.preview, expected.preview, "{story}");
        }
        (trace, targets.len() - armed.len())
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
        lines.collect()
    }

    /// Does at once what Swift would do within a minute. `locking` waits for the real thing.
    fn expire_lock(&self) {
        let (api, lock) = (&self.world.api, format!("/kops/{NAME}/lock.json"));
        let found = api.call("HEAD", "object-store", &lock, Value::Null);
        if found.status == 200 {
            assert!(found.headers.contains_key("x-delete-at"));
            api.call("DELETE", "object-store", &lock, Value::Null);
        }
    }
}
