//! Competes for the Lease, and runs the leader's jobs for as long as it is held.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::quota::QuotaWatch;
use super::term::{LEASE, Term};
use super::{Leader, Shared, autoscaler, forever, repair};
use crate::kubelets::Labeller;
use crate::lease::Lease;
use crate::log::{self, RetryLog};

/// A leader that cannot read the cloud for this long makes way, since the fault may be its own.
const BLIND_FOR: Duration = Duration::from_mins(3);
/// It then stays away until the others have seen the Lease lapse.
const ABSENCE: Duration = Duration::from_secs(60);

pub fn stand(shared: &'static Shared) {
    let mut lease = Lease::new(&shared.api, LEASE, &shared.config.name);
    let mut office: Option<(Arc<Term>, JoinHandle<bool>)> = None;
    forever(&format!("hold or watch the Lease {LEASE}"), 1000, || {
        let ended = office.take_if(|(_, thread)| thread.is_finished());
        if ended.is_some_and(|(_, thread)| thread.join().unwrap_or_default()) {
            thread::sleep(ABSENCE);
        }
        let is_wanted = shared.latest.get().is_ok_and(|it| it.workers.is_some());
        // An error leaves the term to run out, unless a renewal succeeds in time.
        let renewed = if is_wanted && lease.acquire(None)? { lease.renewed() } else { None };
        match (&office, renewed) {
            (Some((term, _)), _) => term.record(renewed),
            (None, Some(renewed)) => {
                let term = Arc::new(Term::new(renewed));
                let leader = Arc::new(Leader::new(shared, Arc::clone(&term))?);
                office = Some((term, thread::spawn(move || lead(&leader))));
            }
            (None, None) => {}
        }
        Ok(())
    });
}

/// Returns when the term has ended, and says whether the leader has given it up.
fn lead(leader: &Arc<Leader>) -> bool {
    log::info("leading the workers");
    let term = &leader.term;
    let send_events = || leader.events.send(leader.api, &leader.config.name);
    let (mut seen, mut has_given_up) = (Instant::now(), false);
    leader.permit();
    thread::scope(|scope| {
        scope.spawn(|| during(term, "send Events", 200, send_events));
        scope.spawn(|| {
            during(term, "watch the lock", 200, || {
                leader.follow_settings();
                leader.watch_lock();
                Ok(())
            })
        });
        let mut work = None;
        during(term, "survey the workers", 500, || {
            if let Err(error) = leader.watch_cloud() {
                let message = format!("cannot read the workers from the cloud: {error:#}");
                // A single failure is no news.
                if seen.elapsed() > BLIND_FOR / 6 {
                    leader.events.warning(None, "CloudUnreachable", message);
                }
                if seen.elapsed() > BLIND_FOR {
                    has_given_up = true;
                    term.record(None);
                }
                return Err(error);
            }
            seen = Instant::now();
            if work.is_none() {
                leader.read_nodes()?;
                work = Some(scope.spawn(|| work_on_workers(leader)));
            }
            Ok(())
        });
    });
    RetryLog::new("send Events").report(send_events());
    log::info("no longer leading the workers");
    has_given_up
}

/// The jobs that need a first view of the cloud and of the Nodes.
fn work_on_workers(leader: &Arc<Leader>) {
    let term = &leader.term;
    let (mut quotas, mut labeller) = (QuotaWatch::default(), Labeller::default());
    let (mut repairer, mut autoscaler) = (repair::Repairer::default(), None);
    // The autoscaler's first question then finds the bounds lowered already.
    RetryLog::new("read the quotas").report(quotas.run(leader));
    let run_autoscaler = move || {
        let (workers, running) = (leader.workers(), autoscaler.take());
        let Some(component) = &workers.autoscaler else { return Ok(()) };
        let started = running.map_or_else(|| autoscaler::start(Arc::clone(leader)), Ok)?;
        autoscaler.insert(started).follow(component)
    };
    let follow_nodes = || leader.read_nodes().and_then(|()| leader.label_nodes(&mut labeller));
    let approve = || leader.approve_certificates();
    thread::scope(|scope| {
        scope.spawn(|| during(term, "run the autoscaler", 500, run_autoscaler));
        scope.spawn(|| during(term, "repair workers", 500, || repairer.round(leader)));
        scope.spawn(|| during(term, "read the quotas", 500, || quotas.run(leader)));
        scope.spawn(|| during(term, "read and label Nodes", 3000, follow_nodes));
        scope.spawn(|| during(term, "approve certificates", 3000, approve));
        leader.drive();
    });
}

/// Runs a job until the term ends, with a pause of so many milliseconds. Failures make it longer.
fn during(term: &Term, job: &str, pause: u64, mut run: impl FnMut() -> Result<()>) {
    let (mut progress, mut failures) = (RetryLog::new(job), 0);
    loop {
        failures = if progress.report(run()).is_some() { 0 } else { failures + 1 };
        if !term.sleep(Duration::from_millis(pause + 500 * failures.min(20))) {
            return;
        }
    }
}
