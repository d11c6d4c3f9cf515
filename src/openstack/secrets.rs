//! A user's password and passcodes: from the settings, or else from the user.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures::future::BoxFuture;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::OnceCell;

use super::settings::Settings;
use super::source::{Source, variable};
use crate::error::{Error, ErrorKind, Result};

/// Puts a question whose answer is a secret.
pub type Ask = fn(String) -> BoxFuture<'static, Result<SecretString>>;

pub struct Secrets {
    source: Arc<Source>,
    ask: Option<Ask>,
    /// Kept once it is typed, for renewals.
    password: OnceCell<SecretString>,
    passcode: Option<SecretString>,
    /// A passcode is good for a minute at most, and refusals count towards locking the account.
    is_passcode_spent: AtomicBool,
}

impl Secrets {
    pub fn new(settings: &Settings, ask: Option<Ask>) -> Self {
        Self {
            source: settings.source.clone(),
            ask,
            password: OnceCell::new_with(settings.get("password").map(Into::into)),
            passcode: settings.get("passcode").map(Into::into),
            is_passcode_spent: AtomicBool::new(false),
        }
    }

    pub fn can_ask(&self) -> bool {
        self.ask.is_some()
    }

    pub fn has_password(&self) -> bool {
        self.can_ask() || self.password.initialized()
    }

    pub fn has_passcode(&self) -> bool {
        self.can_ask() || self.passcode.is_some()
    }

    /// Whether the login has needed a passcode, so that a renewal needs another.
    pub fn is_passcode_spent(&self) -> bool {
        self.is_passcode_spent.load(Relaxed)
    }

    pub async fn password(&self, who: &str) -> Result<&str> {
        let ask = || self.answer("password", format!("Password of {who}"));
        Ok(self.password.get_or_try_init(ask).await?.expose_secret())
    }

    pub async fn passcode(&self, who: &str) -> Result<SecretString> {
        match (self.is_passcode_spent.swap(true, Relaxed), &self.passcode) {
            (false, Some(given)) => Ok(given.clone()),
            (true, _) if !self.can_ask() => Err(spent()),
            _ => self.answer("passcode", format!("TOTP passcode of {who}")).await,
        }
    }

    async fn answer(&self, key: &str, question: String) -> Result<SecretString> {
        let answer = self.ask.ok_or_else(|| self.missing(key))?(question).await?;
        match answer.expose_secret().is_empty() {
            true => Err(Error::new(format!("no {key} was typed"))),
            false => Ok(answer),
        }
    }

    pub fn missing(&self, key: &str) -> Error {
        // A passcode is too short-lived for a file.
        let place = if key == "passcode" { variable(key) } else { self.source.place(key) };
        Error::new(format!("`{key}` is not set"))
            .hint(format!("set {place}, or run the command on a terminal to be asked"))
    }
}

pub fn spent() -> Error {
    Error::new("the token must be renewed, and the passcode is spent")
        .hint("run the same command again with a new passcode: it goes on where it stopped")
        .hint("for long runs:  openstack application credential create --unrestricted NAME")
        .with_kind(ErrorKind::Denied)
}
