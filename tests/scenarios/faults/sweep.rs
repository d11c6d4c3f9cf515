//! Which requests are struck with which fault: a seeded sample, or all of them.
//!
//! Each step starts from what the one before left, so one life tries a case for every step.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::stories::{GROWTH, HIBERNATION, ON_S3, RECOVERY, SHRINKING, STORIES, Step, Story};
use super::strike::{Fault, Life, Target, Trace};
use super::{check_each, s3, setting};

/// One life: for each step, the fault and its targets.
type Plan = (&'static Story, Vec<(Fault, Vec<Target>)>);

/// Of one run's targets, those of one shape lie this far apart.
const SPACING: usize = 8;

const FAULTS: [Fault; 10] = [
    Fault::Kill,
    Fault::Interrupt,
    Fault::LostReply,
    Fault::Status500,
    Fault::Refusal(503),
    Fault::Refusal(429),
    Fault::Refusal(401),
    Fault::Hangup,
    Fault::EmptyListing,
    Fault::ShortListing,
];

fn is_write((shape, _): &Target) -> bool {
    !shape.contains(" GET ") && !shape.contains(" HEAD ") && !shape.contains("/auth/tokens")
}

fn any(_: &Target) -> bool {
    true
}

fn candidates(fault: Fault, Trace { sent, .. }: &Trace) -> Vec<Target> {
    let mut all = if fault.strikes_listings() { sent.listings.clone() } else { sent.all.clone() };
    // A new cluster chooses from the providers that are listed, so others give another cluster.
    all.retain(|(shape, _)| !fault.strikes_listings() || !shape.ends_with("/providers"));
    // S3 has no token that could have expired.
    all.retain(|(shape, _)| fault != Fault::Refusal(401) || !shape.starts_with(s3::SERVICE));
    all
}

/// Lives that between them strike each chosen request of every step once. A fault that the run
/// must survive strikes several in one run.
fn plans(story: &'static Story, fault: Fault, chosen: fn(&Target) -> bool) -> Vec<Plan> {
    let per_run = if fault.ends_the_run() { 1 } else { setting("FAULTS_PER_RUN", 20) };
    let wanted = std::env::var("FAULT_STEPS").unwrap_or_default();
    let mut plans: Vec<Plan> = Vec::new();
    for (step, trace) in story.undisturbed().iter().enumerate() {
        let mut targets = candidates(fault, trace);
        targets.retain(|it| {
            chosen(it) && wanted.split(',').any(|it| story.steps[step].name.contains(it))
        });
        targets.sort();
        let mut runs =
            vec![Vec::new(); targets.len().div_ceil(per_run).max(SPACING).min(targets.len())];
        for (run, target) in (0..runs.len()).cycle().zip(targets) {
            runs[run].push(target);
        }
        let calm = (story, vec![(fault, Vec::new()); story.steps.len()]);
        plans.resize(plans.len().max(runs.len()), calm);
        plans.iter_mut().zip(runs).for_each(|((_, plan), run)| plan[step].1 = run);
    }
    plans
}

fn sweep(lives: Vec<Plan>, flags: &str) {
    let tally = Mutex::new(BTreeMap::<String, [usize; 2]>::new());
    check_each(lives, |(story, plan)| {
        let mut life = Life::begin(story, flags);
        let last = plan.iter().rposition(|(_, targets)| !targets.is_empty()).unwrap_or(0);
        for (at, (fault, targets)) in plan.iter().enumerate().take(last + 1) {
            let struck = life.take(at, *fault, targets);
            let mut tally = tally.lock().unwrap();
            let place = format!("{fault:?} in {}, {}", story.name, story.steps[at].name);
            let counts = tally.entry(place).or_default();
            *counts = [counts[0] + struck, counts[1] + targets.len()];
        }
        println!("a life ({}) has passed", story.name);
    });
    // A poll or a renewal that the undisturbed run happened to make may not come again.
    let tally = tally.into_inner().unwrap();
    for (place, [struck, planned]) in &tally {
        println!("{place}: struck {struck} of {planned} requests");
    }
    assert!(tally.values().any(|[struck, _]| *struck > 0));
}

/// One life, with a fault for each step. It picks by the shapes alone, since the number of polls
/// and renewals varies with load.
fn sample(story: &'static Story, faults: impl Iterator<Item = Fault>, seed: u64) -> Plan {
    let rank = |(shape, _): &Target| {
        let mix = |mixed: u64, byte: u8| fastrand::Rng::with_seed(mixed ^ u64::from(byte)).u64(..);
        shape.bytes().fold(seed << 8, mix)
    };
    let pick = |(trace, fault): (&Trace, Fault)| {
        let mut targets = candidates(fault, trace);
        targets.retain(|target| target.1 == 1 && (is_write(target) || !fault.ends_the_run()));
        targets.sort_by_cached_key(rank);
        targets.truncate(if fault.ends_the_run() { 1 } else { 10 });
        (fault, targets)
    };
    (story, story.undisturbed().iter().zip(faults).map(pick).collect())
}

fn seeds() -> impl Iterator<Item = u64> {
    setting("FAULT_SEED", 1) as u64 * 10..
}

#[test]
fn a_sample_of_faults_leaves_what_an_undisturbed_run_does() {
    let life = |(fault, seed)| sample(&GROWTH, std::iter::repeat(fault), seed);
    sweep(FAULTS.into_iter().zip(seeds()).map(life).collect(), "");
}

/// These lives are longer, so each takes the faults in turn.
fn in_turn(story: &'static Story) {
    let faults =
        |seed| FAULTS.into_iter().cycle().skip((seed * 5 + seed / 10) as usize % FAULTS.len());
    sweep(seeds().take(2).map(|seed| sample(story, faults(seed), seed)).collect(), "");
}

#[test]
fn a_sample_of_faults_spares_three_control_planes_their_restore_and_their_credentials() {
    in_turn(&RECOVERY);
}

#[test]
fn a_sample_of_faults_spares_a_store_on_s3_its_kept_backups_and_a_key_rotation() {
    in_turn(&ON_S3);
}

#[test]
fn a_sample_of_kills_spares_a_cluster_that_hibernates_and_wakes() {
    let kills =
        seeds().take(1).map(|seed| sample(&HIBERNATION, std::iter::repeat(Fault::Kill), seed));
    sweep(kills.collect(), "");
}

#[test]
fn a_sample_of_kills_lets_a_group_shrink_by_one() {
    let life = |seed| sample(&SHRINKING, std::iter::repeat(Fault::Kill), seed);
    sweep(seeds().take(2).map(life).collect(), "");
}

/// With time enough for the second run to find the first one's work still pending.
#[test]
fn a_run_killed_while_the_cloud_is_busy_is_finished() {
    let at = |step: &Step| match step.name {
        "create" | "change" => vec![("compute POST /v2.1/servers".to_owned(), 1)],
        "roll" | "delete" => vec![("compute DELETE /v2.1/servers/*".to_owned(), 1)],
        _ => Vec::new(),
    };
    let plan = GROWTH.steps.iter().map(|step| (Fault::Kill, at(step)));
    sweep(vec![(&GROWTH, plan.collect())], "--build-time 800ms");
}

fn everywhere(fault: Fault, chosen: fn(&Target) -> bool) {
    let wanted = std::env::var("FAULT_LIFE").unwrap_or_default();
    let stories = STORIES.into_iter().filter(|story| story.name.contains(&wanted));
    sweep(stories.flat_map(|story| plans(story, fault, chosen)).collect(), "");
}

macro_rules! at_every_request {
    ($($name:ident: $fault:expr, $chosen:expr,)*) => {
        mod at_every_request {
            use super::*;
            $(
                #[test]
                #[ignore = "takes minutes; see docs/contributing/testing.md"]
                fn $name() {
                    everywhere($fault, $chosen);
                }
            )*
        }
    };
}

at_every_request! {
    kill_at_writes: Fault::Kill, is_write,
    kill_at_reads: Fault::Kill, |target| !is_write(target),
    ctrl_c_at_writes: Fault::Interrupt, is_write,
    hangup_at_writes: Fault::Hangup, is_write,
    lost_reply: Fault::LostReply, any,
    status_500: Fault::Status500, any,
    status_503: Fault::Refusal(503), any,
    status_429: Fault::Refusal(429), any,
    status_401: Fault::Refusal(401), any,
    empty_listing: Fault::EmptyListing, any,
    short_listing: Fault::ShortListing, any,
}
