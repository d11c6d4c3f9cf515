//! Turns a freshly booted server into a Kubernetes node. systemd starts it at every boot, and again
//! after any failure, so each step first looks at what is already done.

mod addons;
mod command;
mod configure;
mod control_plane;
mod download;
mod etcd;
mod files;
mod http;
mod join;
mod kube;
mod log;
mod paths;
mod programs;
mod render;
mod server;
mod ticket;
mod volume;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use nodeup_bundle::AGENT;

fn main() -> ExitCode {
    // A job that died alone would stay dead; systemd restarts a whole process.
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
    ensure!(std::env::args_os().len() == 1, "{AGENT} takes no arguments; nodeup.service starts it");
    http::use_built_in_resolvers();
    let bundle = ticket::redeem()?;
    configure::run(&bundle)?;
    match &bundle.control_plane {
        Some(control_plane) => {
            etcd::start(&bundle, control_plane)?;
            control_plane::serve(&bundle, control_plane)
        }
        None => {
            join::wait(&bundle);
            Ok(())
        }
    }
}
