//! A program that carries our requests to the API: `ssh` through the bastion, or `kubectl` with
//! the user's own credentials. It listens on a socket in a private folder, where no other user
//! can borrow it.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::process::{Child, Command};
use url::Url;

use crate::error::{Context, Error, Result};
use crate::ssh::Host;
use crate::wait::{Look, Wait};

const SOCKET: &str = "api";
const LOG: &str = "log";
/// Long enough to type a passphrase or touch a security key.
const START_TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(25);

/// Dropping it ends the program.
pub struct Relay {
    program: &'static str,
    child: Child,
    folder: TempDir,
}

impl Relay {
    pub async fn ssh(bastion: &Host<'_>, api: &Url) -> Result<Self> {
        let host = api.host_str().unwrap_or_default();
        let port = api.port_or_known_default().unwrap_or(443);
        let arguments = |ssh: &mut Command, socket: &Path| {
            ssh.arg("-N").arg("-L").arg(format!("{}:{host}:{port}", socket.display()));
            ssh.arg("-oExitOnForwardFailure=yes").args(bastion.arguments());
        };
        // A new bastion refuses connections, and then keys, until cloud-init has run.
        let relay = Self::spawn("ssh", arguments)?.ready().await.map_err(Error::transient);
        relay.context(|| format!("could not open a tunnel through the bastion {}", bastion.address))
    }

    /// `server` is a URL to use in place of the context's, and the name to expect there.
    pub async fn kubectl(
        context: &str,
        file: Option<&Path>,
        server: Option<(&str, &str)>,
    ) -> Result<Self> {
        let arguments = |kubectl: &mut Command, socket: &Path| {
            kubectl.arg("proxy").arg("--unix-socket").arg(socket).args(["--context", context]);
            if let Some(file) = file {
                kubectl.arg("--kubeconfig").arg(file);
            }
            if let Some((url, name)) = server {
                // Given --server alone, kubectl forgets the context's tls-server-name.
                kubectl.args(["--server", url, "--tls-server-name", name]);
            }
        };
        let relay = Self::spawn("kubectl", arguments)?.ready().await;
        relay.context(|| format!("could not use the kubeconfig's context {context}"))
    }

    fn spawn(program: &'static str, arguments: impl FnOnce(&mut Command, &Path)) -> Result<Self> {
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("kopstack-").permissions(private).tempdir()?;
        let mut command = Command::new(program);
        arguments(&mut command, &folder.path().join(SOCKET));
        command.stdout(Stdio::null()).stderr(File::create(folder.path().join(LOG))?);
        let child =
            command.kill_on_drop(true).spawn().context(|| format!("could not run {program}"))?;
        Ok(Self { program, child, folder })
    }

    async fn ready(mut self) -> Result<Self> {
        let program = self.program;
        let wait = Wait { timeout: START_TIMEOUT, pauses: (POLL, POLL) };
        let late = |()| Error::new(format!("{program} did not connect in time"));
        let listening = wait.until(async || self.listens().await, |(), _| {}).await;
        match listening.and_then(|outcome| outcome.map_err(late)) {
            Ok(()) => Ok(self),
            Err(error) => Err(self.explain(error)),
        }
    }

    async fn listens(&mut self) -> Result<Look<(), ()>> {
        if let Some(status) = self.child.try_wait()? {
            return Err(Error::new(format!("{} ended ({status})", self.program)));
        }
        Ok(tokio::net::UnixStream::connect(self.socket()).await.map(drop).map_err(drop))
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join(SOCKET)
    }

    /// Adds the program's last words to `error`.
    pub fn explain(&self, error: Error) -> Error {
        let log = fs::read(self.folder.path().join(LOG)).unwrap_or_default();
        match String::from_utf8_lossy(&log).trim().lines().next_back() {
            Some(line) => error.detail(format!("{} said: {line}", self.program)),
            None => error,
        }
    }
}
