//! Running commands against a sandbox.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use tempfile::TempDir;
use tokio::process::Command;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::error::{Context, Result};
use crate::sandbox::{self, Options};

pub const NOTICE: &str =
    "This OpenStack is simulated: no machine really boots, and nothing outlives this command.";

/// A running sandbox, a scratch directory, and the means to run commands against them.
pub struct Playground {
    credentials: Vec<(&'static str, String)>,
    scratch: TempDir,
    search_path: OsString,
    terminate: Signal,
    hang_up: Signal,
}

impl Playground {
    pub async fn open(options: Options) -> Result<Self> {
        // A handler that does nothing leaves Ctrl-C and Ctrl-\ to the child, which gets them too.
        for kind in [SignalKind::interrupt(), SignalKind::quit()] {
            drop(signal(kind)?);
        }
        let (terminate, hang_up) =
            (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        let scratch = TempDir::with_prefix("kopstack-sandbox-");
        let scratch = scratch.context(|| "could not create a temporary directory")?;

        // So that `kopstack` means this very binary, installed or not.
        let bin = scratch.path().join("bin");
        std::fs::create_dir(&bin)?;
        std::os::unix::fs::symlink(env::current_exe()?, bin.join("kopstack"))?;
        let inherited = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let search_path = env::join_paths([bin].into_iter().chain(env::split_paths(&inherited)))?;

        let credentials = sandbox::start(options).await?;
        Ok(Self { credentials, scratch, search_path, terminate, hang_up })
    }

    pub fn directory(&self) -> &Path {
        self.scratch.path()
    }

    /// A command that knows of no cloud, state store or kubeconfig but the sandbox's.
    pub fn command(&self, program: &OsStr) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"OS_") || name == "KOPS_CLUSTER_NAME" {
                command.env_remove(name);
            }
        }
        let inherited = ["NO_PROXY", "no_proxy"].into_iter().filter_map(|name| env::var(name).ok());
        let unproxied = inherited.chain(["127.0.0.1".into()]).collect::<Vec<_>>().join(",");
        command
            .envs(self.credentials.iter().cloned())
            .envs([("NO_PROXY", &unproxied), ("no_proxy", &unproxied)])
            .env("KOPS_STATE_STORE", "swift://kops")
            .env("KUBECONFIG", self.directory().join("kubeconfig"))
            .env("PATH", &self.search_path)
            .kill_on_drop(true);
        command
    }

    /// Serves the cloud until the command ends. Returns its exit code as a shell reports it.
    pub async fn run(&mut self, command: &mut Command) -> Result<u8> {
        let program = command.as_std().get_program().display().to_string();
        let mut child = command.spawn().context(|| format!("could not run {program}"))?;
        let killed_by = |signal: i32| 128 + signal;
        let code = tokio::select! {
            status = child.wait() => {
                let status = status?;
                status.code().or(status.signal().map(killed_by)).unwrap_or(1)
            }
            _ = self.terminate.recv() => killed_by(SignalKind::terminate().as_raw_value()),
            _ = self.hang_up.recv() => killed_by(SignalKind::hangup().as_raw_value()),
        };
        Ok(code as u8)
    }
}
