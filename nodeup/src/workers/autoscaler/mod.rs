//! Runs upstream's cluster-autoscaler beside the leader, and is its cloud provider.

mod messages;
mod node;
mod provider;
mod server;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use nodeup_bundle::workers::AUTOSCALER_USER;
use nodeup_bundle::{Component, Identity, SlotState};

use self::server::Server;
use super::{Leader, Slot, View};
use crate::render::autoscaler::{self as render, Access};
use crate::{certificate, files, log};

const LIFETIME: Duration = Duration::from_hours(24);
/// The autoscaler reads its certificate again every few minutes.
const RENEW_AFTER: Duration = Duration::from_hours(8);
/// The longest that its start waits for workers that are on their way.
const JOIN_WAIT: Duration = Duration::from_mins(5);

/// Dropping it removes the pod, and closes the socket at once.
pub struct Autoscaler {
    leader: Arc<Leader>,
    folder: PathBuf,
    /// With the time of its renewal.
    identity: Option<(Identity, Timestamp)>,
    /// Since when the pod has been wanted, until it is first written.
    waiting_since: Option<Instant>,
    _server: Server,
}

pub fn start(leader: Arc<Leader>) -> Result<Autoscaler> {
    // Only root can pass the outer folder. The pod mounts the inner one, so its user needs no such
    // right, and no account on the host that has the same number gets in.
    let outer = &leader.config.socket_folder;
    let folder = outer.join("autoscaler");
    for (path, mode) in [(outer, 0o700), (&folder, 0o755)] {
        fs::create_dir_all(path)
            .and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode)))
            .with_context(|| format!("cannot make {}", path.display()))?;
    }
    let server = Server::start(&folder.join(render::SOCKET), Arc::clone(&leader))?;
    let waiting_since = Some(Instant::now());
    Ok(Autoscaler { leader, folder, identity: None, waiting_since, _server: server })
}

/// Whether it is being built, or has just been and is not Ready yet.
fn is_on_its_way(view: &View, slot: &Slot, now: Timestamp) -> bool {
    let launched = || {
        let time: DateTime = slot.server.as_ref()?.launched_at.as_ref()?.parse().ok()?;
        TimeZone::UTC.to_timestamp(time).ok()
    };
    let is_new = launched().is_some_and(|time| now.duration_since(time).unsigned_abs() < JOIN_WAIT);
    let is_ready = view.node_of(slot).is_some_and(|node| node.is_ready);
    slot.state == Some(SlotState::Building) || (slot.state.is_none() && is_new && !is_ready)
}

impl Autoscaler {
    /// Writes only what has changed. The kubelet restarts the pod when its manifest does.
    pub fn follow(&mut self, component: &Component) -> Result<()> {
        let (config, now) = (self.leader.config, Timestamp::now());
        if self.waits(now) {
            return Ok(());
        }
        let (identity, _) = match &mut self.identity {
            Some(current) if now < current.1 => current,
            due => {
                let issued = certificate::client_identity(
                    &config.keys,
                    AUTOSCALER_USER,
                    None,
                    now,
                    LIFETIME,
                );
                due.insert((issued?, now.checked_add(RENEW_AFTER)?))
            }
        };
        let access = Access { api_url: &config.api_url, ca: &config.ca, identity };
        render::files(component, &access, &self.folder, &config.manifests_folder)
            .iter()
            .try_for_each(|file| files::write(&file.path, &file.content, file.mode))
    }

    /// A new autoscaler counts only the workers that it has asked for itself. So it would ask again
    /// for those that an earlier one is still owed.
    fn waits(&mut self, now: Timestamp) -> bool {
        let view = self.leader.view();
        let scaled = view.workers.groups.iter().filter(|(_, it)| it.min_size < it.max_size);
        let mut slots = scaled.flat_map(|(group, _)| view.slots_of(group));
        self.waiting_since.take_if(|since| {
            since.elapsed() > JOIN_WAIT || !slots.any(|slot| is_on_its_way(&view, slot, now))
        });
        if self.waiting_since.is_some() {
            let message = "the autoscaler starts once the workers that are on their way are Ready";
            self.leader.events.normal(None, "AutoscalerWaiting", message);
        }
        self.waiting_since.is_some()
    }
}

impl Drop for Autoscaler {
    fn drop(&mut self) {
        if let Err(error) = remove_pod(&self.leader.config.manifests_folder) {
            log::error(&error);
        }
    }
}

pub fn remove_pod(manifests_folder: &Path) -> Result<()> {
    files::remove(render::manifest_path(manifests_folder))
}
