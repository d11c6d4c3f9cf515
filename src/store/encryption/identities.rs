//! The operator's age identities, which open a cluster's state key.

use std::ffi::{OsStr, OsString};
use std::process::Stdio;

use tokio::process::Command;
use tokio::sync::OnceCell;

use super::age_keys::Identity;
use super::variable;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::text;

const KEY: &str = "KOPSTACK_STATE_KEY";
const FILE: &str = "KOPSTACK_STATE_KEY_FILE";
const COMMAND: &str = "KOPSTACK_STATE_KEY_COMMAND";

#[derive(Default)]
pub struct Identities {
    /// The first of the variables that is set, and its value.
    source: Option<(&'static str, OsString)>,
    /// A command may ask for a password, so it runs once even if it fails.
    read: OnceCell<Result<Vec<Identity>>>,
}

impl Identities {
    pub(super) fn from_environment() -> Self {
        let source = [KEY, FILE, COMMAND].into_iter().find_map(|it| Some((it, variable(it)?)));
        Self { source, read: OnceCell::new() }
    }

    pub(super) fn are_given(&self) -> bool {
        self.source.is_some()
    }

    /// The variable that they come from.
    pub fn source(&self) -> &'static str {
        self.source.as_ref().map_or(KEY, |(name, _)| name)
    }

    /// Adds the ways to give one.
    pub fn ask_for_one(error: Error) -> Error {
        error
            .hint(format!("set {FILE} to the file with your age identity"))
            .hint(format!("or {KEY} to the identity, or {COMMAND} to a command that prints it"))
    }

    /// Empty if none is given.
    pub(super) async fn all(&self) -> Result<&[Identity]> {
        let Some((name, value)) = &self.source else { return Ok(&[]) };
        let read = async || {
            let all = read(name, value).await.and_then(|bytes| parse(&text::decode(&bytes)?));
            all.context(|| format!("could not read the state key from {name}"))
        };
        let all = self.read.get_or_init(read).await.as_deref();
        all.map_err(|error| error.clone().with_kind(ErrorKind::Sealed))
    }

    /// As recipients are written.
    pub async fn public_keys(&self) -> Result<Vec<String>> {
        Ok(self.all().await?.iter().map(|it| it.public_key.clone()).collect())
    }
}

/// No error quotes the value: it may be a key in the wrong variable, or hold a password.
async fn read(name: &str, value: &OsStr) -> Result<Vec<u8>> {
    match name {
        KEY => Ok(value.as_encoded_bytes().into()),
        FILE => Ok(std::fs::read(crate::file::expand_home(value.as_ref()))?),
        _ => {
            // Standard input may hold a manifest. A command can still ask on the terminal.
            let mut command = Command::new("sh");
            command.arg("-c").arg(value).stdin(Stdio::null()).stdout(Stdio::piped());
            let output = command.kill_on_drop(true).spawn()?.wait_with_output().await?;
            match output.status.success() {
                true => Ok(output.stdout),
                false => Err(Error::new(format!("the command failed ({})", output.status))),
            }
        }
    }
}

fn parse(text: &str) -> Result<Vec<Identity>> {
    let refuse = |why: String| {
        Error::new(why)
            .hint("an identity begins with AGE-SECRET-KEY-; `age-keygen` makes one")
            .hint(format!("for a file with a passphrase:  export {COMMAND}='age -d FILE'"))
    };
    let lines = (1..).zip(text.lines().map(str::trim));
    let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let identity = |(number, line): (u32, &str)| {
        Identity::parse(line).ok_or_else(|| refuse(format!("line {number} is not an age identity")))
    };
    let all: Vec<Identity> = lines.map(identity).collect::<Result<_>>()?;
    if all.is_empty() { Err(refuse("it holds no age identity".into())) } else { Ok(all) }
}
