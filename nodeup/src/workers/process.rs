//! How the main nodeup keeps `nodeup workers` running.

use std::net::Ipv4Addr;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nodeup_bundle::workers::BOOT_PORT;
use nodeup_bundle::{Bundle, ControlPlane, encode};

use super::{COMMAND, Config, autoscaler};
use crate::{endpoints, files, log, paths};

/// The next process takes the Lease at once, so the requests of the last get this long to end.
const RESTART_AFTER: Duration = Duration::from_secs(15);

pub struct Process {
    config: Config,
    child: Option<Child>,
    ended: Option<Instant>,
}

impl Process {
    pub fn new(bundle: &Bundle, plane: &ControlPlane) -> Self {
        let config = Config {
            name: bundle.name.clone(),
            address: bundle.address,
            api_url: endpoints::local_api(),
            ca: bundle.ca.clone(),
            keys: plane.keys.clone(),
            store: plane.store.clone(),
            egress: bundle.egress.clone(),
            state_folder: paths::STATE.into(),
            manifests_folder: paths::MANIFESTS.into(),
            socket_folder: paths::AUTOSCALER.into(),
            boot_address: (Ipv4Addr::UNSPECIFIED, BOOT_PORT).into(),
        };
        Self { config, child: None, ended: None }
    }

    /// Starts or stops it.
    pub fn keep(&mut self, is_wanted: bool) -> Result<()> {
        if let Some(child) = &mut self.child {
            if !is_wanted {
                child.kill()?;
            }
            let Some(status) = child.try_wait()? else { return Ok(()) };
            if is_wanted {
                log::info(format_args!("error: nodeup {COMMAND} has ended ({status})"));
            }
            (self.child, self.ended) = (None, Some(Instant::now()));
        }
        autoscaler::remove_pod(&self.config.manifests_folder)?;
        if is_wanted && self.ended.is_none_or(|it| it.elapsed() >= RESTART_AFTER) {
            let path = self.config.state_folder.join("workers.json");
            files::write(&path, encode(&self.config)?.as_bytes(), 0o600)?;
            // Its input closes however this process ends, and then it ends too.
            let mut command = Command::new(std::env::current_exe()?);
            let child = command.arg(COMMAND).arg(path).stdin(Stdio::piped()).spawn();
            self.child = Some(child.context("cannot start it")?);
        }
        Ok(())
    }
}
