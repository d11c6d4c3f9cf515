//! The way to a cluster's servers by SSH, and their journals.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::error::{Context, Error, Result};
use crate::resources::Instance;
use crate::spec::{Group, Role};
use crate::ssh::Host;
use crate::text::one_line;

/// The users that stock images make for the SSH key, by a word in the image's name.
const IMAGE_USERS: [(&str, &str); 3] =
    [("ubuntu", "ubuntu"), ("debian", "debian"), ("flatcar", "core")];
const JOURNAL: &str = "sudo -n journalctl --no-pager --output=short-iso-precise --lines=50000";

#[derive(Clone, Default)]
pub struct SshLogin {
    pub user: Option<String>,
    pub private_key: Option<PathBuf>,
}

impl SshLogin {
    fn host<'a>(&'a self, groups: &[Group], it: &'a Instance, is_inside: bool) -> Option<Host<'a>> {
        let group = groups.iter().find(|group| group.name == it.group);
        let image = group.map(|group| group.image.to_lowercase()).unwrap_or_default();
        let usual = IMAGE_USERS.into_iter().find(|(word, _)| image.contains(word));
        Some(Host {
            server_id: &it.id,
            address: it.external_ip.filter(|_| !is_inside).or(it.internal_ip)?,
            user: self.user.as_deref().or(usual.map(|(_, user)| user)),
            private_key: self.private_key.as_deref(),
        })
    }

    pub fn bastion<'a>(&'a self, groups: &[Group], all: &'a [Instance]) -> Option<Host<'a>> {
        let bastions = all.iter().filter(|it| it.role == Role::Bastion);
        let usable = bastions.filter_map(|it| Some((it, self.host(groups, it, false)?)));
        usable.min_by_key(|(it, _)| it.state != "ACTIVE").map(|(_, host)| host)
    }

    /// Where there is a bastion, the firewall lets nothing else reach the other servers.
    pub fn command(
        &self,
        (groups, all): (&[Group], &[Instance]),
        target: &Instance,
        options: &[&str],
    ) -> Result<Command> {
        let Instance { name, state, role, .. } = target;
        if matches!(&**state, "SHUTOFF" | "BUILD" | "PAUSED" | "SUSPENDED") {
            return Err(Error::new(format!("server {name} is not running: its status is {state}"))
                .hint(format!("its console may tell more:  kopstack logs {name}")));
        }
        let bastion = self.bastion(groups, all).filter(|_| *role != Role::Bastion);
        let host = self.host(groups, target, bastion.is_some()).ok_or_else(|| {
            Error::new(format!("server {name} has no address"))
                .hint("to give it its port back:  kopstack update cluster --yes")
        })?;
        Ok(host.command(bastion.as_ref(), options))
    }

    /// Nobody is asked for a passphrase, since several are read at once.
    pub async fn journal(
        &self,
        cluster: (&[Group], &[Instance]),
        target: &Instance,
        timeout: Duration,
    ) -> Result<String> {
        let mut ssh =
            tokio::process::Command::from(self.command(cluster, target, &["-oBatchMode=yes"])?);
        let output = ssh.arg(JOURNAL).stdin(Stdio::null()).kill_on_drop(true).output();
        let output = tokio::time::timeout(timeout, output)
            .await
            .map_err(|_| Error::new("it did not come in time").hint("raise --node-dump-timeout"))?;
        let output = output.context(|| "could not run ssh")?;
        if !output.status.success() {
            let said = one_line(String::from_utf8_lossy(&output.stderr).trim());
            return Err(Error::new(format!("ssh said: {said}")).hint(
                "sshAccess must admit this machine, and --ssh-user and --private-key choose the login",
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}
