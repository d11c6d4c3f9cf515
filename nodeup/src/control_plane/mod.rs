//! What nodeup keeps doing on a control plane. Each job has its own thread, so that a slow one holds
//! up no other, and every control plane does them all.

mod credential;
mod health;
mod nodes;
mod report;
mod serving;

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use nodeup_bundle::{Bundle, ControlPlane, Published, Report, decode};

use crate::http::Client;
use crate::kube::Api;
use crate::store::Store;
use crate::{addons, endpoints, etcd, files, join, log, paths};

/// While the API server is not ready, one job logs that, and those that need it stay quiet.
static API_IS_READY: AtomicBool = AtomicBool::new(false);

pub fn serve(bundle: &Bundle, plane: &ControlPlane) -> Result<()> {
    let api = Api::new(&bundle.ca, &plane.keys.admin)?;
    let store = Store::new(&plane.store, &bundle.egress)?;
    let latest = LatestPublished::from_disk()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, endpoints::READINESS_PORT))
        .context("cannot listen for the API server's readiness probe")?;
    let mut labeller = nodes::Labeller::default();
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
            repeat_without_api("read the state store", 20, || latest.follow(&store, plane))
        });
        scope.spawn(|| {
            repeat("follow the store credential", 10, || {
                credential::follow(&store, &*latest.get()?, &api, &bundle.name)
            })
        });
        scope.spawn(|| repeat("grant the kubelets' rights", 300, || nodes::bind_roles(&api)));
        scope.spawn(|| repeat("take backups", 5, || backups.run(&latest.get()?.backups)));
        scope.spawn(|| {
            let mut maintenance = etcd::Maintenance::new(plane, pods, monitor);
            repeat("look after etcd", etcd::Maintenance::ROUND_SECONDS, || maintenance.run())
        });
        scope.spawn(|| repeat_without_api("report etcd's alarms", 10, || alarms.run()));
        scope.spawn(|| {
            repeat_without_api("grow etcd's volumes", 20, || resizer.follow(&plane.etcd))
        });
        scope.spawn(|| repeat("label nodes", 5, || labeller.run(&api, &latest.get()?.slots)));
        scope.spawn(|| {
            repeat("approve certificates", 5, || serving::approve(&api, &latest.get()?.slots))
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
        API_IS_READY.store(progress.report(api.check_ready()).is_some(), Ordering::Relaxed);
        thread::sleep(Duration::from_secs(10));
    }
}

/// Runs a job every so many seconds, and sooner after a failure.
fn repeat(job: &'static str, seconds: u64, run: impl FnMut() -> Result<()>) {
    repeat_with_quiet(job, seconds, run, || !API_IS_READY.load(Ordering::Relaxed));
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
        thread::sleep(Duration::from_secs(pause));
    }
}

/// The newest published document. A copy on disk keeps the cluster working while the store is away.
struct LatestPublished(Mutex<Option<Arc<Published>>>);

impl LatestPublished {
    fn path() -> String {
        format!("{}/published.json", paths::STATE)
    }

    fn from_disk() -> Result<Self> {
        let kept = files::read(Self::path())?.and_then(|bytes| decode(&bytes).ok());
        Ok(Self(Mutex::new(kept.map(Arc::new))))
    }

    fn get(&self) -> Result<Arc<Published>> {
        let latest = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        latest.context("the state store has not been read yet")
    }

    fn follow(&self, store: &Store, plane: &ControlPlane) -> Result<()> {
        let bytes = store.read(&plane.store.published_path)?;
        let found: Published = decode(&bytes).context("cannot read what kopstack published")?;
        // A lagging replica may serve an older copy.
        if self.get().is_ok_and(|known| *known == found || known.revision > found.revision) {
            return Ok(());
        }
        files::write(Self::path(), &bytes, 0o600)?;
        log::info(format_args!("following revision {} of the settings", found.revision));
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(found));
        Ok(())
    }
}
