//! Gets a token from Keystone and keeps it fresh.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderValue};
use secrecy::ExposeSecret;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::clock::Clock;
use super::credentials::{ApplicationCredential, AuthMethod, Credentials};
use super::retry::with_retries;
use super::transport::{Call, Transport, Verification};
use super::{Service, catalog};
use crate::error::{Error, Result};

/// A token is replaced this long before it expires, or halfway through a shorter life.
const RENEWAL_MARGIN: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
pub struct Named {
    pub id: String,
    #[serde(default)]
    pub name: String,
}

/// What Keystone says about a token.
#[derive(Deserialize)]
struct TokenInfo {
    expires_at: Option<Timestamp>,
    user: Named,
    project: Option<Named>,
    application_credential: Option<CredentialInfo>,
    #[serde(default)]
    roles: Vec<Role>,
    #[serde(default)]
    catalog: Vec<catalog::Entry>,
    #[serde(skip)]
    clock: Clock,
}

#[derive(Deserialize)]
struct Role {
    name: Option<String>,
}

#[derive(Deserialize)]
struct CredentialInfo {
    id: String,
    #[serde(default)]
    restricted: bool,
}

pub struct LoginInfo {
    /// The login is an application credential that may not make or delete others.
    pub is_restricted: bool,
    pub user: Named,
    pub project: Named,
    pub roles: Vec<String>,
    pub catalog: Vec<catalog::Entry>,
    pub clock: Clock,
}

#[derive(Clone)]
pub struct Token {
    pub value: HeaderValue,
    asked_at: Instant,
    fresh_for: Duration,
}

pub struct Tokens {
    pub credentials: Credentials,
    pub application_credential: Option<ApplicationCredential>,
    /// Locked during a renewal, so that parallel requests share one login. A refusal is kept:
    /// sending a revoked password once per request would lock the account.
    current: Mutex<Result<Token>>,
}

impl Tokens {
    pub async fn start(
        credentials: Credentials,
        transport: &Transport,
        verification: Verification,
    ) -> Result<(Self, LoginInfo)> {
        let (token, described) = log_in(&credentials, transport, verification).await?;
        let project = described.project.ok_or_else(|| {
            Error::new(format!("the credentials from {} name no project", credentials.source))
                .hint("set `project_id` or `project_name` (OS_PROJECT_ID, OS_PROJECT_NAME)")
        })?;
        let is_restricted =
            described.application_credential.as_ref().is_some_and(|it| it.restricted);
        let id = described.application_credential.map(|credential| credential.id);
        let application_credential = credentials.application_credential(id);
        let tokens = Self { credentials, application_credential, current: Mutex::new(Ok(token)) };
        let TokenInfo { user, roles, catalog, clock, .. } = described;
        let roles = roles.into_iter().filter_map(|role| role.name).collect();
        Ok((tokens, LoginInfo { is_restricted, user, project, roles, catalog, clock }))
    }

    /// A token that is not about to expire, and is not the one that a service has `rejected`.
    pub async fn fresh(
        &self,
        rejected: Option<&Token>,
        transport: &Transport,
        verification: Verification,
    ) -> Result<Token> {
        let mut current = self.current.lock().await;
        let token = current.clone()?;
        let is_rejected = rejected.is_some_and(|old| old.asked_at == token.asked_at);
        if !is_rejected && token.asked_at.elapsed() < token.fresh_for {
            return Ok(token);
        }
        let renewed = log_in(&self.credentials, transport, verification).await;
        let renewed = renewed.map(|(token, _)| token);
        match &renewed {
            Err(error) if error.is_transient() && !is_rejected => return Ok(token),
            Err(error) if error.is_transient() => {}
            _ => *current = renewed.clone(),
        }
        renewed
    }
}

async fn log_in(
    credentials: &Credentials,
    transport: &Transport,
    verification: Verification,
) -> Result<(Token, TokenInfo)> {
    #[derive(Deserialize)]
    struct Body {
        token: TokenInfo,
    }
    let attempt = async {
        let (call, asked_at) = (token_request(credentials)?, Instant::now());
        // A token too many does no harm, so this POST may be repeated.
        let reply = with_retries(true, || transport.send(call.clone(), verification)).await?;
        let value = reply.header("x-subject-token");
        let value = secret_header(value.ok_or_else(|| reply.unexpected("it holds no token"))?)?;
        let Body { token: described } = reply.parse()?;
        let life = described.expires_at.map_or(Duration::MAX, |end| reply.time_until(end));
        let fresh_for = life - RENEWAL_MARGIN.min(life / 2);
        Ok((
            Token { value, asked_at, fresh_for },
            TokenInfo { clock: Clock::of(&reply), ..described },
        ))
    };
    attempt.await.map_err(|error: super::ApiError| {
        let status = error.status();
        let error = Error::from(error)
            .context(format!("could not log in to OpenStack as {}", credentials.who))
            .detail(format!("the credentials came from {}", credentials.source));
        match (status, &credentials.method) {
            (Some(401 | 404), AuthMethod::Token(_)) => error.hint("the token may have expired"),
            (Some(401 | 404), AuthMethod::ApplicationCredential { .. }) => {
                error.hint("check the id and the secret, and that the credential has not expired")
            }
            (Some(401), _) => {
                error.hint("check the secret, the domains, and that the user is in the project")
            }
            (Some(404 | 405), _) => error.hint("check that `auth_url` is Keystone's address"),
            _ => error,
        }
    })
}

fn token_request(credentials: &Credentials) -> Result<Call> {
    let mut headers = HeaderMap::new();
    let json = HeaderValue::from_static("application/json");
    headers.insert("accept", json.clone());
    let (method, body) = match &credentials.method {
        AuthMethod::Request(request) | AuthMethod::ApplicationCredential { request, .. } => {
            headers.insert("content-type", json);
            (Method::POST, Some(request.expose_secret().to_owned().into()))
        }
        AuthMethod::Token(token) => {
            let token = secret_header(token.expose_secret().trim())?;
            headers.insert("x-auth-token", token.clone());
            headers.insert("x-subject-token", token);
            (Method::GET, None)
        }
    };
    let url = format!("{}/auth/tokens", credentials.auth_url).parse()?;
    Ok(Call { service: Service::Identity, method, url, headers, body })
}

fn secret_header(token: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(token)
        .map_err(|_| Error::new("the token holds characters that no token has"))?;
    value.set_sensitive(true);
    Ok(value)
}
