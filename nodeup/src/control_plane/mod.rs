//! What nodeup keeps doing on a control plane. Each job has its own thread, so that a slow one holds
//! up no other, and every control plane does them all.

mod api_state;
mod credential;
mod health;
mod report;
mod rights;

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use nodeup_bundle::{Bundle, ControlPlane, Report, slot_of};

use crate::http::Client;
use crate::kube::Api;
use crate::published::LatestPublished;
use crate::store::Store;
use crate::{addons, endpoints, etcd, join, kubelets, log, paths, workers};

/// While the API server is not ready, one job logs that, and those that need it stay quiet.
static API: api_state::ApiState = api_state::ApiState::new();

pub fn serve(bundle: &Bundle, plane: &ControlPlane) -> Result<()> {
    let api = Api::new(&bundle.ca, &plane.keys.admin)?;
    let store = Store::new(&plane.store, &bundle.egress)?;
    let latest = LatestPublished::kept_in(Path::new(paths::STATE), &plane.store.keys)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, endpoints::READINESS_PORT))
        .context("cannot listen for the API server's readiness probe")?;
    let mut labeller = kubelets::Labeller::default();
    let sites = Client::public(&bundle.egress)?;
    let cache = Path::new(paths::STATE).join("addons");
    let mut addons = addons::Manager::new(&bundle.name, &api, &sites, cache);
    let (monitor, pods) = (&etcd::Monitor::default(), &etcd::Pods { bundle, api: &api });
    let reporter = report::Reporter::new(&bundle.name, plane, &api, monitor)?;
    let mut alarms = etcd::AlarmReporter::new(&bundle.name, plane, &store, monitor);
    let mut resizer = crate::volume::Resizer::default();
    let mut backups =
        etcd::Backups::new(plane, &store, monitor, Path::new(paths::STATE).join("backup.gz"));
    thread::scope(|scope| {
        scope.spawn(|| health::relay(&listener, &api));
        scope.spawn(|| join::wait(bundle));
        scope.spawn(|| watch_api(&api));
        scope.spawn(|| repeat("report health", Report::INTERVAL.as_secs(), || reporter.run()));
        scope.spawn(|| {
            repeat_without_api("read the state store", 20, || {
                latest.follow(&store, &plane.store.published_path)
            })
        });
        scope.spawn(|| {
            repeat("follow the store credential", 10, || {
                credential::follow(&store, &*latest.get()?, &api, &bundle.name)
            })
        });
        scope.spawn(|| {
            repeat("grant the kubelets' and viewers' rights", 300, || rights::grant(&api))
        });
        scope.spawn(|| {
            repeat("take backups", 5, || {
                let published = latest.get()?;
                let form = published.upload_form.as_ref();
                backups.run(&published.backups, form, published.backup_store.as_ref())
            })
        });
        scope.spawn(|| {
            let mut maintenance = etcd::Maintenance::new(plane, pods, monitor);
            repeat("look after etcd", etcd::Maintenance::ROUND_SECONDS, || maintenance.run())
        });
        scope.spawn(|| {
            repeat_without_api("report etcd's alarms", 10, || {
                let published = latest.get().ok();
                alarms.run(published.as_ref().and_then(|it| it.upload_form.as_ref()))
            })
        });
        scope.spawn(|| {
            repeat_without_api("grow etcd's volumes", 20, || resizer.follow(&plane.etcd))
        });
        scope.spawn(|| repeat("label nodes", 5, || labeller.run(&api, &latest.get()?.slots)));
        scope.spawn(|| {
            repeat("approve certificates", 5, || {
                let published = latest.get()?;
                // The leader of the workers knows the slots that are not published.
                let is_leaders = |node: &str| {
                    published.workers.is_some() && slot_of(&published.slots, node).is_none()
                };
                kubelets::approve(&api, &published.slots, is_leaders)
            })
        });
        scope.spawn(|| {
            let mut process = workers::Process::new(bundle, plane);
            repeat_without_api("run nodeup workers", 2, || {
                process.keep(latest.get().is_ok_and(|it| it.workers.is_some()))
            })
        });
        scope.spawn(|| {
            repeat("apply add-ons", 5, || {
                let published = latest.get()?;
                addons.reconcile(published.revision, &published.addons, &|url| store.read_url(url))
            })
        });
    });
    Ok(())
}

fn watch_api(api: &Api) {
    let mut progress = log::RetryLog::new("reach the API server").expecting(join::USUAL_WAIT);
    loop {
        let is_ready = progress.report(api.check_ready()).is_some();
        API.note(is_ready);
        thread::sleep(Duration::from_millis(if is_ready { 10_000 } else { 500 }));
    }
}

/// Runs a job every so many seconds, sooner after a failure, and at once when the API server
/// becomes ready.
fn repeat(job: &'static str, seconds: u64, run: impl FnMut() -> Result<()>) {
    repeat_with_quiet(job, seconds, run, || !API.is_ready());
}

/// The same for a job whose failure is logged even while the API server is down.
fn repeat_without_api(job: &'static str, seconds: u64, run: impl FnMut() -> Result<()>) {
    repeat_with_quiet(job, seconds, run, || false);
}

fn repeat_with_quiet(
    job: &'static str,
    seconds: u64,
    mut run: impl FnMut() -> Result<()>,
    is_quiet: fn() -> bool,
) {
    let mut progress = log::RetryLog::new(job);
    let mut failures = 0;
    loop {
        let outcome = run();
        failures = if outcome.is_ok() { 0 } else { failures + 1 };
        if outcome.is_ok() || !is_quiet() {
            progress.report(outcome);
        }
        let pause = if failures == 0 { seconds } else { (2 + failures / 10).min(seconds).min(30) };
        API.pause(Duration::from_secs(pause));
    }
}
