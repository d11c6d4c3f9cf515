//! Keeps a token fresh.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::clock::Clock;
use super::credentials::{ApplicationCredential, Credentials};
use super::login::{Login, Named, Token, TokenInfo};
use super::transport::{Transport, Verification};
use super::{catalog, secrets};
use crate::error::{Error, Result};

/// A token is replaced this long before it expires, or halfway through a shorter life.
const RENEWAL_MARGIN: Duration = Duration::from_secs(120);

pub struct LoginInfo {
    /// The login is an application credential that may not make or delete others.
    pub is_restricted: bool,
    pub user: Named,
    pub project: Named,
    pub roles: Vec<String>,
    pub catalog: Vec<catalog::Entry>,
    pub clock: Clock,
}

pub struct Tokens {
    pub credentials: Arc<Credentials>,
    pub application_credential: Option<ApplicationCredential>,
    /// Locked during a renewal, so that parallel requests share one login.
    state: Mutex<State>,
}

struct State {
    token: Token,
    /// Why there will be no other. Sending a revoked password once per request would lock the
    /// account.
    refusal: Option<Error>,
    /// A renewal that waits for the user to type a passcode. Meanwhile the old token serves, so
    /// that the cluster's lock is kept.
    asking: Option<JoinHandle<Result<Token>>>,
}

impl Tokens {
    pub async fn start(
        credentials: Credentials,
        transport: &Transport,
        verification: Verification,
    ) -> Result<(Self, LoginInfo)> {
        let (token, described) =
            Login { credentials: &credentials, transport, verification }.run().await?;
        let source = &credentials.source;
        let project = described.project.ok_or_else(|| {
            Error::new(format!("the credentials from {source} name no project")).hint(format!(
                "set {} or {}",
                source.name("project_id"),
                source.place("project_name")
            ))
        })?;
        let is_restricted =
            described.application_credential.as_ref().is_some_and(|it| it.restricted);
        let id = described.application_credential.map(|credential| credential.id);
        let application_credential = credentials.application_credential(id);
        let state = Mutex::new(State { token, refusal: None, asking: None });
        let tokens = Self { credentials: credentials.into(), application_credential, state };
        let TokenInfo { user, roles, catalog, clock, .. } = described;
        let roles = roles.into_iter().filter_map(|role| role.name).collect();
        Ok((tokens, LoginInfo { is_restricted, user, project, roles, catalog, clock }))
    }

    /// A token that is not about to expire, and is not the one that a service has `rejected`. One
    /// that cannot be renewed serves to its end.
    pub async fn fresh(
        &self,
        rejected: Option<&Token>,
        transport: &Transport,
        verification: Verification,
    ) -> Result<Token> {
        let mut state = self.state.lock().await;
        let token = state.token.clone();
        let is_rejected = rejected.is_some_and(|old| old.asked_at == token.asked_at);
        let left = token.life.saturating_sub(token.asked_at.elapsed());
        if !is_rejected && left > RENEWAL_MARGIN.min(token.life / 2) {
            return Ok(token);
        }
        let still_serves = !is_rejected && !left.is_zero();
        let (credentials, transport) = (self.credentials.clone(), transport.clone());
        let renewal = Box::pin(async move {
            let login = Login { credentials: &credentials, transport: &transport, verification };
            Ok(login.run().await?.0)
        });
        let secrets = &self.credentials.secrets;
        let renewed = match state.refusal.clone() {
            Some(refusal) => Err(refusal),
            None if !secrets.is_passcode_spent() => renewal.await,
            None if !secrets.can_ask() => Err(secrets::spent()),
            None => {
                let asking = state.asking.get_or_insert_with(|| {
                    tracing::warn!("the token must be renewed: type a new passcode");
                    tokio::spawn(renewal)
                });
                if still_serves && !asking.is_finished() {
                    return Ok(token);
                }
                let answer = tokio::time::timeout(RENEWAL_MARGIN, &mut *asking).await;
                asking.abort();
                state.asking = None;
                answer.ok().and_then(Result::ok).unwrap_or_else(|| Err(secrets::spent()))
            }
        };
        match renewed {
            Ok(renewed) => {
                state.token = renewed.clone();
                Ok(renewed)
            }
            Err(error) => {
                state.refusal = Some(error.clone()).filter(|error| !error.is_transient());
                let may_serve = still_serves || error.is_transient() && !is_rejected;
                if may_serve { Ok(token) } else { Err(error) }
            }
        }
    }
}
