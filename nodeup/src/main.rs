//! Turns a freshly booted server into a Kubernetes node. systemd starts it at every boot, and what
//! fails is tried again, so each step first looks at what is already done.

mod addons;
mod back_off;
mod boot;
mod certificate;
mod clock;
mod command;
mod configure;
mod containers;
mod control_plane;
mod disks;
mod download;
mod endpoints;
mod etcd;
mod files;
mod http;
mod image;
mod join;
mod keystone;
mod kube;
mod kubelets;
mod lease;
mod liveness;
mod log;
mod paths;
mod programs;
mod published;
mod render;
mod server;
mod store;
mod ticket;
mod tls;
mod volume;
mod workers;

use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use nodeup_bundle::AGENT;
use nodeup_bundle::console::CONFIGURING;

fn main() -> ExitCode {
    // A panic in one thread ends the whole process, since systemd cannot restart a thread.
    std::panic::set_hook(Box::new(|panic| {
        log::info(panic);
        std::process::abort()
    }));
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log::error(&error);
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    http::use_built_in_resolvers();
    if std::env::args_os().skip(1).eq([endpoints::LIVENESS_COMMAND]) {
        return liveness::run();
    }
    if let [_, command, config] = &Vec::from_iter(std::env::args_os())[..]
        && command == workers::COMMAND
    {
        return workers::run(config.as_ref());
    }
    ensure!(std::env::args_os().len() == 1, "{AGENT} takes no arguments; nodeup.service starts it");
    let bundle = Arc::new(retry_forever("fetch the bundle", ticket::fetch_bundle));
    log::info(format_args!("{CONFIGURING}{}", bundle.name));
    let has_time_daemon = bundle.host.manages_time && clock::start_daemon();
    retry_forever("configure this server", || configure::run(&bundle, has_time_daemon));
    let shared = Arc::clone(&bundle);
    let background = thread::spawn(move || {
        containers::pull_early(&shared);
        programs::install_crictl(&shared);
        if has_time_daemon || !shared.host.manages_time {
            clock::watch();
        }
    });
    let (shared, began) = (Arc::clone(&bundle), Instant::now());
    let cut_short =
        move || retry_forever("finish the boot", || back_off::cut_short(&shared, began));
    match &bundle.control_plane {
        Some(control_plane) => {
            etcd::start(&bundle, control_plane)?;
            thread::spawn(cut_short);
            control_plane::serve(&bundle, control_plane)
        }
        None => {
            let threads = [background, thread::spawn(cut_short)];
            join::wait(&bundle);
            threads
                .into_iter()
                .try_for_each(|it| it.join().map_err(|_| anyhow!("a thread crashed")))
        }
    }
}

/// Retries within the process, since each restart would print the same lines on the console.
fn retry_forever<T>(job: &str, mut attempt: impl FnMut() -> Result<T>) -> T {
    let mut progress = log::RetryLog::new(job).expecting(Duration::from_secs(15));
    // What fails at first is mostly a network or a disk that is about to appear.
    let mut pause = Duration::from_millis(500);
    loop {
        match progress.report(attempt()) {
            Some(done) => return done,
            None => thread::sleep(pause),
        }
        pause = (pause * 2).min(Duration::from_secs(5));
    }
}
