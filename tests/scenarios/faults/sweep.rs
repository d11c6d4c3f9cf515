//! Strikes the requests of each step of a cluster's life, and compares with an undisturbed life.
//!
//! Each step starts from what the one before left, so one life tries a case for every step.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, Mutex, OnceLock};

use serde_json::Value;

use super::census::{Census, assert_same};
use super::life::{self, NAME, STEPS, Step};
use super::proxy::{Reply, Request, Upstream, run_behind};
use super::{check_each, setting};
use crate::support::{Kubernetes, Outcome, World};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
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
    fn ends_the_run(self) -> bool {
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
type Target = (String, usize);
const LOGIN: &str = "identity POST /v3/auth/tokens with the password";

fn shape(request: &Request) -> String {
    if request.is("POST", "/auth/tokens")
        && request.body.windows(10).any(|it| it == b"\"password\"")
    {
        return LOGIN.into();
    }
    let segments = request.path.split('?').next().unwrap().split('/').map(|segment| {
        let is_random = segment.len() >= 32;
        if let Some(rest) = segment.strip_prefix("passing-") {
            rest.trim_start_matches(|c: char| c.is_ascii_digit())
        } else if is_random {
            "*"
        } else {
            segment
        }
    });
    format!("{} {} {}", request.service, request.method, segments.collect::<Vec<_>>().join("/"))
}

/// What one step sent and left behind.
struct Trace {
    sent: Vec<Target>,
    holdings: Vec<String>,
    /// The next preview, which lists only what waits for a later step.
    preview: Option<String>,
}

static UNDISTURBED: LazyLock<Vec<Trace>> = LazyLock::new(|| {
    let mut life = Life::begin("");
    STEPS.iter().map(|step| life.take(step, Fault::Kill, &[], true).0).collect()
});

struct Life {
    world: World,
    kubernetes: OnceLock<Kubernetes>,
    neighbours: BTreeMap<String, (String, Value)>,
    census: Census,
    /// Each version of the keys that reached the store.
    keys: Mutex<BTreeSet<Vec<u8>>>,
}

impl Life {
    fn begin(flags: &str) -> Self {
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
        let outcome =
            run_behind(&self.world, step.run(&self.world, &self.kubernetes), |request, cloud| {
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
        (outcome, sent.into_inner().unwrap())
    }

    /// Runs the step, and again if the fault ended it. Also returns how many targets were struck.
    fn take(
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

/// For each step, the targets of one life.
type Plan = Vec<Vec<Target>>;

/// Of one run's targets, those of one shape lie this far apart.
const SPACING: usize = 8;

fn is_write((shape, _): &Target) -> bool {
    !shape.contains(" GET ") && !shape.contains(" HEAD ") && !shape.contains("/auth/tokens")
}

fn any(_: &Target) -> bool {
    true
}

/// Lives that between them strike each chosen request of every step once. A fault that the run
/// must survive strikes several in one run.
fn plans(fault: Fault, chosen: fn(&Target) -> bool) -> Vec<(Fault, Plan)> {
    let per_run = if fault.ends_the_run() { 1 } else { setting("FAULTS_PER_RUN", 20) };
    let mut plans: Vec<Plan> = Vec::new();
    for (step, trace) in UNDISTURBED.iter().enumerate() {
        let mut targets = Vec::from_iter(trace.sent.iter().filter(|it| chosen(it)).cloned());
        targets.sort();
        let mut runs =
            vec![Vec::new(); targets.len().div_ceil(per_run).max(SPACING).min(targets.len())];
        for (run, target) in (0..runs.len()).cycle().zip(targets) {
            runs[run].push(target);
        }
        plans.resize(plans.len().max(runs.len()), vec![Vec::new(); STEPS.len()]);
        plans.iter_mut().zip(runs).for_each(|(plan, run)| plan[step] = run);
    }
    plans.into_iter().map(|plan| (fault, plan)).collect()
}

fn sweep(lives: Vec<(Fault, Plan)>, flags: &str) {
    let tally = Mutex::new(BTreeMap::<(String, usize), [usize; 2]>::new());
    check_each(lives, |(fault, plan)| {
        let mut life = Life::begin(flags);
        let last = plan.iter().rposition(|targets| !targets.is_empty()).unwrap_or(0);
        for (at, (step, targets)) in STEPS.iter().zip(&plan).enumerate().take(last + 1) {
            let struck = life.take(step, fault, targets, !targets.is_empty()).1;
            let mut tally = tally.lock().unwrap();
            let counts = tally.entry((format!("{fault:?}"), at)).or_default();
            *counts = [counts[0] + struck, counts[1] + targets.len()];
        }
        println!("a life with {fault:?} has passed");
    });
    // A poll or a renewal that the undisturbed run happened to make may not come again.
    let tally = tally.into_inner().unwrap();
    for ((fault, step), [struck, planned]) in &tally {
        println!("{fault} in {}: struck {struck} of {planned} requests", STEPS[*step].name);
    }
    assert!(tally.values().any(|[struck, _]| *struck > 0));
}

/// One life. It picks by the shapes alone, since the number of polls and renewals varies with load.
fn sample(fault: Fault, seed: u64) -> (Fault, Plan) {
    let rank = |(shape, _): &Target| {
        let mix = |mixed: u64, byte: u8| fastrand::Rng::with_seed(mixed ^ u64::from(byte)).u64(..);
        shape.bytes().fold(seed << 8, mix)
    };
    let pick = |trace: &Trace| {
        let mut targets = trace.sent.clone();
        targets.retain(|target| target.1 == 1 && (is_write(target) || !fault.ends_the_run()));
        targets.sort_by_cached_key(rank);
        targets.truncate(if fault.ends_the_run() { 1 } else { 10 });
        targets
    };
    (fault, UNDISTURBED.iter().map(pick).collect())
}

#[test]
fn a_sample_of_faults_leaves_what_an_undisturbed_run_does() {
    let first_seed = setting("FAULT_SEED", 1) as u64 * 10;
    let acted_on = [Fault::Kill, Fault::Interrupt, Fault::LostReply, Fault::Status500];
    let faults = acted_on.into_iter().chain([503, 429, 401].map(Fault::Refusal));
    sweep(faults.zip(first_seed..).map(|(fault, seed)| sample(fault, seed)).collect(), "");
}

/// With time enough for the second run to find the first one's work still pending.
#[test]
fn a_run_killed_while_the_cloud_is_busy_is_finished() {
    let at = |step: &Step| match step.name {
        "create" | "change" => vec![("compute POST /v2.1/servers".to_owned(), 1)],
        "roll" | "delete" => vec![("compute DELETE /v2.1/servers/*".to_owned(), 1)],
        _ => Vec::new(),
    };
    sweep(vec![(Fault::Kill, STEPS.iter().map(at).collect())], "--build-time 800ms");
}

macro_rules! at_every_request {
    ($($name:ident: $fault:expr, $chosen:expr,)*) => {
        mod at_every_request {
            use super::*;
            $(
                #[test]
                #[ignore = "takes minutes; see docs/reliability.md"]
                fn $name() {
                    sweep(plans($fault, $chosen), "");
                }
            )*
        }
    };
}

at_every_request! {
    kill_at_writes: Fault::Kill, is_write,
    kill_at_reads: Fault::Kill, |target| !is_write(target),
    ctrl_c_at_writes: Fault::Interrupt, is_write,
    lost_reply: Fault::LostReply, any,
    status_500: Fault::Status500, any,
    status_503: Fault::Refusal(503), any,
    status_429: Fault::Refusal(429), any,
    status_401: Fault::Refusal(401), any,
}
