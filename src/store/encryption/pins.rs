//! Which state key a cluster is known to have. Whoever can write the store can put a keyring of
//! their own there, or plain objects, so the store alone proves nothing.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use super::keyring::Keyring;
use super::variable;
use crate::crypto::sha256;
use crate::error::{Error, ErrorKind, Result};

const VARIABLE: &str = "KOPSTACK_STATE_KEY_ID";

/// A state key, and how new its keyring was.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
#[display("{id} {serial}")]
pub struct KeyPin {
    pub id: String,
    pub serial: u64,
}

impl KeyPin {
    pub fn parse(text: &str) -> Option<Self> {
        let (id, serial) = text.trim().split_once(' ')?;
        Some(Self { id: id.into(), serial: serial.parse().ok()? })
    }
}

#[derive(Default)]
pub(super) struct Pins {
    /// If there are any, every keyring must hold one of them.
    given: Mutex<Vec<String>>,
    /// Has a file for each keyring that was seen, as ssh has a line for each host.
    folder: Option<PathBuf>,
}

impl Pins {
    pub fn from_environment() -> Self {
        let given = variable(VARIABLE).unwrap_or_default().to_string_lossy().replace(',', " ");
        let state = variable("XDG_STATE_HOME").map(PathBuf::from);
        let state = state.or_else(|| Some(env::home_dir()?.join(".local/state")));
        Self {
            given: Mutex::new(given.split_whitespace().map(Into::into).collect()),
            folder: state.map(|it| it.join("kopstack/state-keys")),
        }
    }

    fn given(&self) -> Vec<String> {
        self.given.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// For a key that this command has made.
    pub fn trust(&self, id: &str) {
        let mut given = self.given.lock().unwrap_or_else(PoisonError::into_inner);
        if !given.is_empty() {
            given.push(id.into());
        }
    }

    fn seen(&self, url: &str) -> Option<(KeyPin, PathBuf)> {
        let file = self.file(url)?;
        Some((KeyPin::parse(&fs::read_to_string(&file).ok()?)?, file))
    }

    fn file(&self, url: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{:.16}", sha256(url.as_bytes()))))
    }

    pub fn expect_keyring(&self, url: &str) -> bool {
        !self.given().is_empty() || self.seen(url).is_some()
    }

    pub fn check(&self, url: &str, what: &str, found: Option<&Keyring>) -> Result<()> {
        let refuse = |known: String| {
            let has = match found.and_then(|it| it.sealing.pin()) {
                Some(KeyPin { id, serial }) => format!("{url} has {id}, at write {serial}"),
                None => "the store says that it is not encrypted".into(),
            };
            Error::new(format!("the state of {what} may be forged, or an old copy"))
                .detail(known)
                .detail(has)
                .with_kind(ErrorKind::Forged)
        };
        let given = self.given();
        if !given.is_empty()
            && !given.iter().any(|id| found.is_some_and(|it| it.keys.contains_key(id)))
        {
            return Err(refuse(format!("{VARIABLE} names the state key {}", given.join(", ")))
                .hint("if that is another cluster's, add the id that `get recipients` prints"));
        }
        match self.seen(url) {
            Some((seen, file)) if !found.is_some_and(|it| it.follows(&seen)) => {
                let KeyPin { id, serial } = seen;
                Err(refuse(format!("this machine has seen the state key {id}, at write {serial}"))
                    .hint(format!("only if you know why it has changed:  rm {}", file.display())))
            }
            _ => Ok(()),
        }
    }

    /// A machine that cannot keep the file still has the cloud's word, so that is no error.
    pub fn remember(&self, url: &str, pin: Option<KeyPin>) {
        let (Some(folder), Some(file)) = (&self.folder, self.file(url)) else { return };
        let outcome = match pin {
            _ if pin == self.seen(url).map(|(seen, _)| seen) => Ok(()),
            Some(pin) => fs::create_dir_all(folder)
                .and_then(|()| crate::file::replace(&file, format!("{pin}\n"))),
            None => fs::remove_file(&file),
        };
        if let Err(error) = outcome {
            tracing::info!("could not note the state key in {}: {error}", file.display());
        }
    }
}
