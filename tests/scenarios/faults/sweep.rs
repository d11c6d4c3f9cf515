//! Which requests are struck with which fault: a seeded sample, or all of them.
//!
//! Each step starts from what the one before left, so one life tries a case for every step.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::life::{STEPS, Step};
use super::strike::{Fault, Life, Target, Trace, UNDISTURBED};
use super::{check_each, setting};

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
