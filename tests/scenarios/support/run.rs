//! Running the real binary, and what can be asserted of the result.

use std::fmt;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use serde::Deserialize;
use tempfile::TempDir;

use super::wait_until;
use super::world::Variables;

pub const BINARY: &str = env!("CARGO_BIN_EXE_kopstack");
const METER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/api-meter");

#[must_use]
pub struct Run {
    args: Vec<String>,
    variables: Variables,
    directory: PathBuf,
    stdin: String,
    /// The meter's flags, if the command runs behind it.
    meter: Option<Vec<String>>,
    wrapper: &'static [&'static str],
}

impl Run {
    pub(super) fn new(args: Vec<String>, variables: Variables, directory: &Path) -> Self {
        let (directory, stdin) = (directory.into(), String::new());
        Self { args, variables, directory, stdin, meter: None, wrapper: &[] }
    }

    /// One more argument, taken as it is.
    pub fn arg(mut self, arg: impl Into<String>) -> Self {
        self.args.push(arg.into());
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Removes each variable whose name starts with `prefix`.
    pub fn without_env(mut self, prefix: &str) -> Self {
        self.variables.retain(|name, _| !name.starts_with(prefix));
        self
    }

    pub fn stdin(mut self, text: &str) -> Self {
        self.stdin = text.into();
        self
    }

    /// Runs it as the arguments of another command, such as `nohup`.
    pub fn under(self, wrapper: &'static [&'static str]) -> Self {
        Self { wrapper, ..self }
    }

    /// Lets SIGHUP reach it even if the tests themselves run under `nohup`.
    pub fn heeding_hangups(self) -> Self {
        self.under(&["env", "--default-signal=HUP"])
    }

    /// Records the API requests in [`Outcome::requests`].
    pub fn metered(mut self) -> Self {
        self.meter.get_or_insert_default();
        self
    }

    /// Meters, and injects a fault in the meter's notation: `drop:1:POST .*/networks$`.
    pub fn fault(mut self, fault: &str) -> Self {
        self.meter.get_or_insert_default().push(format!("--fail={fault}"));
        self
    }

    /// The bare command, for a test that brings its own pipes or terminal.
    pub fn command(&self) -> Command {
        self.command_behind(&[])
    }

    fn command_behind(&self, wrapper: &[&str]) -> Command {
        let mut words = wrapper.iter().chain(self.wrapper).chain([&BINARY]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(&self.args);
        command.env_clear().envs(&self.variables).current_dir(&self.directory);
        command
    }

    pub fn spawn(self) -> Running {
        // Files rather than pipes: they never fill, and can be read while the command runs.
        let files = tempfile::tempdir().unwrap();
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(self.stdin.as_bytes()).unwrap();
        stdin.rewind().unwrap();
        let log = format!("--log={}", files.path().join("requests").display());
        let mut wrapper = Vec::new();
        if let Some(flags) = &self.meter {
            wrapper.extend(["python3", "-B", METER, &log]);
            wrapper.extend(flags.iter().map(String::as_str).chain(["--"]));
        }
        let child = self
            .command_behind(&wrapper)
            .stdin(stdin)
            .stdout(File::create(files.path().join("stdout")).unwrap())
            .stderr(File::create(files.path().join("stderr")).unwrap())
            .spawn()
            .unwrap();
        Running { run: self, child, files }
    }

    /// Runs to the end, whatever the exit code.
    pub fn run(self) -> Outcome {
        self.spawn().finish()
    }

    #[track_caller]
    pub fn succeeds(self) -> Outcome {
        let outcome = self.run();
        assert!(outcome.code == 0, "expected success\n{outcome}");
        outcome
    }

    /// Ends with an error of its own making: neither a panic nor a signal.
    #[track_caller]
    pub fn fails(self) -> Outcome {
        let outcome = self.run();
        assert!((1..100).contains(&outcome.code), "expected an error\n{outcome}");
        outcome
    }
}

/// A command in the background. Dropping it kills it.
pub struct Running {
    run: Run,
    child: Child,
    files: TempDir,
}

impl Running {
    /// Waits until `text` has appeared on either stream.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        wait_until(&format!("kopstack says {text:?}"), || {
            let ended = self.child.try_wait().unwrap().is_some();
            let output = self.read("stdout") + &self.read("stderr");
            assert!(!ended || output.contains(text), "ended without saying {text:?}:\n{output}");
            output.contains(text)
        });
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal, named as `kill` names it: `INT`, `TERM`, `KILL`. Not for a metered command.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Presses Ctrl-C, unless it has ended already, and waits for the end.
    pub fn interrupt(mut self) -> Outcome {
        if self.child.try_wait().unwrap().is_none() {
            self.signal("INT");
        }
        self.finish()
    }

    pub fn finish(mut self) -> Outcome {
        let status = self.child.wait().unwrap();
        let mut stderr = self.read("stderr");
        let requests = self.run.meter.is_some().then(|| {
            let summary = stderr.rfind("{\"wall_s\"");
            stderr.truncate(summary.unwrap_or_else(|| panic!("the meter failed: {stderr}")));
            self.read("requests").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
        });
        Outcome {
            command: shell_words::join(&self.run.args),
            code: status.code().or(status.signal().map(|signal| 128 + signal)).unwrap(),
            stdout: self.read("stdout"),
            stderr,
            requests,
        }
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.files.path().join(name)).unwrap()).into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[derive(Debug, Deserialize)]
pub struct Call {
    pub service: String,
    pub method: String,
    pub path: String,
    pub status: u16,
}

impl Call {
    /// Whether it could change something. Asking for a token does not.
    pub fn is_write(&self) -> bool {
        !matches!(self.method.as_str(), "GET" | "HEAD") && !self.path.contains("/auth/tokens")
    }
}

/// `{}` shows the command, its exit code and both streams.
pub struct Outcome {
    command: String,
    /// 128 + N after signal N.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    requests: Option<Vec<Call>>,
}

impl Outcome {
    /// Asserts that stdout contains `text`.
    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "expected {text:?} on stdout\n{self}");
        self
    }

    /// Asserts that stderr contains `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "expected {text:?} on stderr\n{self}");
        self
    }

    /// Asserts that neither stream contains `text`.
    #[track_caller]
    pub fn omits(&self, text: &str) -> &Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(!found, "did not expect {text:?}\n{self}");
        self
    }

    /// Asserts that there is exactly one warning, and that it contains `text`.
    #[track_caller]
    pub fn warns_only(&self, text: &str) -> &Self {
        let lines = self.stdout.lines().chain(self.stderr.lines());
        let warnings = Vec::from_iter(lines.filter(|line| line.contains("warning")));
        assert!(matches!(warnings[..], [only] if only.contains(text)), "expected {text:?}\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }

    #[track_caller]
    pub fn requests(&self) -> &[Call] {
        self.requests.as_deref().expect("the command was not metered")
    }

    #[track_caller]
    pub fn writes(&self) -> usize {
        self.requests().iter().filter(|call| call.is_write()).count()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, code, stdout, stderr, .. } = self;
        write!(out, "$ kopstack {command}\nexit {code}\n--- stdout\n{stdout}--- stderr\n{stderr}")?;
        for Call { service, method, path, status } in self.requests.iter().flatten() {
            writeln!(out, "> {service} {method} {path} {status}")?;
        }
        Ok(())
    }
}
