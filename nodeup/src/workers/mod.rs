//! `nodeup workers`: the control plane that holds a Lease adds, removes and repairs workers. It is a
//! process of its own, so that a fault in it stops no backup.

mod autoscaler;
mod cloud;
mod config;
mod election;
mod events;
mod flux;
mod grow;
mod launch;
mod leader;
mod lock;
mod marks;
mod nodes;
mod process;
mod quota;
mod repair;
mod scaling;
mod shrink;
mod survey;
mod sync;
mod term;
mod view;

use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io, thread};

use anyhow::{Context, Result};
use nodeup_bundle::decode;

use self::cloud::{Refusal, Server};
use self::config::Config;
use self::launch::Progress;
use self::leader::Leader;
use self::lock::Permit;
use self::nodes::Node;
pub use self::process::Process;
use self::view::{Slot, View};
use crate::boot;
use crate::http::unless_status;
use crate::kube::Api;
use crate::log::RetryLog;
use crate::published::LatestPublished;
use crate::store::Store;

/// The first argument. The second is the path of the [`Config`].
pub const COMMAND: &str = "workers";

/// What outlasts a term.
struct Shared {
    config: &'static Config,
    api: Api,
    store: Store<'static>,
    latest: LatestPublished,
}

/// Runs until its input closes.
pub fn run(path: &Path) -> Result<()> {
    share_one_heap();
    let config = fs::read(path).map_err(anyhow::Error::from).and_then(|it| Ok(decode(&it)?));
    let config = config.with_context(|| format!("cannot read {}", path.display()))?;
    let config: &Config = Box::leak(Box::new(config));
    let shared: &Shared = Box::leak(Box::new(Shared {
        config,
        api: Api::at(&config.api_url, &config.ca, &config.keys.admin)?,
        store: Store::kept_in(&config.state_folder, &config.store, &config.egress)?,
        latest: LatestPublished::kept_in(&config.state_folder, &config.store.keys)?,
    }));
    thread::spawn(|| {
        forever("follow the main nodeup", 200, || {
            shared.store.follow_rotation().and_then(|()| shared.latest.follow_copy())
        })
    });
    serve_new_workers(shared)?;
    autoscaler::remove_pod(&config.manifests_folder)?;
    thread::spawn(|| election::stand(shared));
    io::copy(&mut io::stdin(), &mut io::sink())?;
    autoscaler::remove_pod(&config.manifests_folder)
}

/// glibc gives threads heaps of their own, and each would keep what one survey has freed.
fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "glibc offers this only as a C function")]
    {
        use std::ffi::c_int;
        const M_ARENA_MAX: c_int = -8;
        unsafe extern "C" {
            fn mallopt(parameter: c_int, value: c_int) -> c_int;
        }
        // SAFETY: it takes only numbers, and no other thread runs yet.
        unsafe { mallopt(M_ARENA_MAX, 1) };
    }
}

/// Every control plane does this, whether it leads or not.
fn serve_new_workers(shared: &'static Shared) -> Result<()> {
    let Shared { config, api, store, latest } = shared;
    let has_node =
        |name: &str| Ok(unless_status(404, api.get(&format!("/api/v1/nodes/{name}")))?.is_some());
    let service = boot::Service::new(&config.keys, config.state_folder.join("boot"), has_node);
    let server = Arc::clone(&service);
    thread::spawn(move || {
        forever("serve new workers", 5000, || {
            let address = config.boot_address;
            server.serve(
                TcpListener::bind(address)
                    .with_context(|| format!("cannot listen at {address}"))?,
            )
        })
    });
    thread::spawn(move || {
        forever("fetch nodeup for new workers", 1000, || {
            let published = latest.get()?;
            let follow =
                |workers| service.follow(published.revision, workers, |path| store.open(path));
            published.workers.as_ref().map_or(Ok(()), follow)
        })
    });
    Ok(())
}

/// Runs a job with a pause of so many milliseconds.
fn forever(job: &str, pause: u64, mut run: impl FnMut() -> Result<()>) {
    let mut progress = RetryLog::new(job);
    loop {
        progress.report(run());
        thread::sleep(Duration::from_millis(pause));
    }
}

/// The cloud's own words if it has refused, and else the whole story.
fn words_of(error: &anyhow::Error) -> String {
    error.downcast_ref::<Refusal>().map_or_else(|| format!("{error:#}"), Refusal::to_string)
}
