//! Runs upstream's cluster-autoscaler beside the leader, and is its cloud provider.

mod messages;
mod node;
mod provider;
mod server;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use nodeup_bundle::workers::AUTOSCALER_USER;
use nodeup_bundle::{Component, Identity};

use self::server::Server;
use super::Leader;
use crate::render::autoscaler::{self as render, Access};
use crate::{certificate, files, log};

const LIFETIME: Duration = Duration::from_hours(24);
/// The autoscaler reads its certificate again every few minutes.
const RENEW_AFTER: Duration = Duration::from_hours(8);

/// Dropping it removes the pod, and closes the socket at once.
pub struct Autoscaler {
    leader: Arc<Leader>,
    folder: PathBuf,
    /// With the time of its renewal.
    identity: Option<(Identity, Timestamp)>,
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
    Ok(Autoscaler { leader, folder, identity: None, _server: server })
}

impl Autoscaler {
    /// Writes only what has changed. The kubelet restarts the pod when its manifest does.
    pub fn follow(&mut self, component: &Component) -> Result<()> {
        let (config, now) = (self.leader.config, Timestamp::now());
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
