//! Gets one token from Keystone.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use reqwest::Method;
use reqwest::header::HeaderValue;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};

use super::clock::Clock;
use super::credentials::{AuthMethod, Credentials, Factor};
use super::transport::{Call, Transport, Verification};
use super::{ApiError, Reply, Service, catalog};
use crate::error::{Error, ErrorKind, Result};
use crate::text::one_line;

/// Keystone's proof that some factors were right, where the user's rules want more.
const RECEIPT: &str = "openstack-auth-receipt";

#[derive(Deserialize)]
pub struct Named {
    pub id: String,
    #[serde(default)]
    pub name: String,
}

/// What Keystone says about a token.
#[derive(Deserialize)]
pub struct TokenInfo {
    expires_at: Option<Timestamp>,
    pub user: Named,
    pub project: Option<Named>,
    pub application_credential: Option<CredentialInfo>,
    #[serde(default)]
    pub roles: Vec<Role>,
    #[serde(default)]
    pub catalog: Vec<catalog::Entry>,
    #[serde(skip)]
    pub clock: Clock,
}

#[derive(Deserialize)]
pub struct Role {
    pub name: Option<String>,
}

#[derive(Deserialize)]
pub struct CredentialInfo {
    pub id: String,
    #[serde(default)]
    pub restricted: bool,
}

#[derive(Clone)]
pub struct Token {
    pub value: HeaderValue,
    pub asked_at: Instant,
    pub life: Duration,
}

/// The requests of one login.
pub struct Login<'a> {
    pub credentials: &'a Credentials,
    pub transport: &'a Transport,
    pub verification: Verification,
}

impl Login<'_> {
    pub async fn run(&self) -> Result<(Token, TokenInfo)> {
        let Credentials { who, source, .. } = self.credentials;
        self.token().await.map_err(|error| {
            error
                .context(format!("could not log in to OpenStack as {who}"))
                .detail(format!("the credentials came from {source}"))
        })
    }

    async fn token(&self) -> Result<(Token, TokenInfo)> {
        #[derive(Deserialize)]
        struct Body {
            token: TokenInfo,
        }
        let reply = match &self.credentials.method {
            AuthMethod::Factors(factors) => self.with_factors(factors).await?,
            AuthMethod::Token(token) => {
                let token = secret_header(token.expose_secret().trim())?;
                let mut call = self.credentials.call(Method::GET, "/auth/tokens")?;
                call.headers.insert("x-auth-token", token.clone());
                call.headers.insert("x-subject-token", token);
                self.ask_keystone(call).await?
            }
            AuthMethod::Oidc(oidc) => {
                let unscoped = oidc.log_in(self).await?;
                match self.credentials.project {
                    Some(_) => {
                        self.with_factors(&[Factor::Token(subject(&unscoped)?.into())]).await?
                    }
                    None => unscoped,
                }
            }
        };
        let Body { token: described } = reply.parse()?;
        let life = described.expires_at.map_or(Duration::MAX, |end| reply.time_until(end));
        let token =
            Token { value: secret_header(subject(&reply)?)?, asked_at: Instant::now(), life };
        Ok((token, TokenInfo { clock: Clock::of(&reply), ..described }))
    }

    /// Answers a receipt with what it lacks, if that is at hand or can be asked for.
    async fn with_factors(&self, factors: &[Factor]) -> Result<Reply> {
        let reply = self.ask_keystone(self.credentials.token_request(factors).await?).await?;
        let Some(rules) = required_methods(&reply) else { return Ok(reply) };
        let Credentials { user, secrets, .. } = self.credentials;
        let at_hand = |name: &String| match name.as_str() {
            "password" if secrets.has_password() => Some(Factor::Password),
            "totp" if secrets.has_passcode() => Some(Factor::Totp),
            _ => None,
        };
        let rest = rules.iter().filter(|_| user.is_some()).find_map(|rule| {
            let lacking = rule.iter().filter(|name| factors.iter().all(|it| it.name() != *name));
            lacking.map(at_hand).collect::<Option<Vec<_>>>().filter(|rest| !rest.is_empty())
        });
        let Some((rest, receipt)) = rest.zip(reply.header(RECEIPT)) else {
            return Err(self.too_few_factors(&rules, &reply));
        };
        let mut call = self.credentials.token_request(&rest).await?;
        call.headers.insert(RECEIPT, secret_header(receipt)?);
        let reply = self.ask_keystone(call).await?;
        match required_methods(&reply) {
            Some(rules) => Err(self.too_few_factors(&rules, &reply)),
            None => Ok(reply),
        }
    }

    fn too_few_factors(&self, rules: &[Vec<String>], reply: &Reply) -> Error {
        let Credentials { source, user, .. } = self.credentials;
        let wanted = Vec::from_iter(rules.iter().map(|rule| rule.join(" and "))).join(", or ");
        let error = Error::new(format!("Keystone wants several factors: {}", one_line(&wanted)));
        let error = error.detail(reply.summary()).with_kind(ErrorKind::Denied);
        if user.is_none() {
            let method = self.credentials.factors().first().map_or("token", Factor::name);
            return error
                .hint(format!("ask the cloud's operator for an MFA rule that allows {method}"));
        }
        let (auth_type, methods) = (source.place("auth_type"), source.name("auth_methods"));
        error
            .hint(format!("set {auth_type} to v3multifactor, and {methods} to v3password,v3totp"))
            .hint(
                "then give the password, and the passcode as OS_PASSCODE; a terminal asks for both",
            )
    }

    /// The reply is a token, or a receipt.
    async fn ask_keystone(&self, call: Call) -> Result<Reply> {
        let take_receipt =
            |reply: &mut Reply| reply.is_expected = required_methods(reply).is_some();
        // A token too many does no harm, so this POST may be repeated.
        let sent = self.transport.send_with_retries(&call, self.verification, &take_receipt);
        sent.await.map_err(|error| self.advise(error))
    }

    fn advise(&self, error: ApiError) -> Error {
        let Credentials { method, source, secrets, .. } = self.credentials;
        let hint = match (error.status(), method, self.credentials.factors()) {
            (Some(401 | 404), AuthMethod::Token(_), _) | (Some(401 | 404), _, [Factor::Token(_)]) => {
                format!("the token may have expired: renew {}", source.place("token"))
            }
            (Some(401 | 404), _, [Factor::ApplicationCredential { .. }]) => {
                "check the id and the secret, and that the credential has not expired".into()
            }
            (Some(401), AuthMethod::Oidc(_), _) => {
                "check the project and its domain, and that the user is in the project".into()
            }
            (Some(401), ..) if secrets.is_passcode_spent() => {
                "try a new passcode; check the secret, the domains, and that the user is in the project"
                    .into()
            }
            (Some(401), ..) => {
                "check the secret, the domains, and that the user is in the project".into()
            }
            (Some(404 | 405), ..) => {
                format!("check that {} is Keystone's address", source.place("auth_url"))
            }
            _ => return error.into(),
        };
        Error::from(error).hint(hint)
    }
}

impl Credentials {
    /// A request to Keystone, without a body.
    pub fn call(&self, method: Method, path: &str) -> Result<Call> {
        let url = format!("{}{path}", self.auth_url).parse()?;
        Ok(Call::for_json(Service::Identity, method, url))
    }

    pub async fn token_request(&self, factors: &[Factor]) -> Result<Call> {
        let names = Vec::from_iter(factors.iter().map(Factor::name));
        let mut auth = json!({ "identity": { "methods": names } });
        let with = |reference: Option<&Value>, field: &str, secret: &str| {
            let mut proof = reference.cloned().unwrap_or_default();
            proof[field] = secret.into();
            proof
        };
        let (user, secrets) = (self.user.as_ref(), &self.secrets);
        for factor in factors {
            auth["identity"][factor.name()] = match factor {
                Factor::Password => {
                    json!({ "user": with(user, "password", secrets.password(&self.who).await?) })
                }
                Factor::Totp => {
                    let passcode = secrets.passcode(&self.who).await?;
                    json!({ "user": with(user, "passcode", passcode.expose_secret().trim()) })
                }
                Factor::Token(token) => with(None, "id", token.expose_secret()),
                Factor::ApplicationCredential { reference, secret } => {
                    with(Some(reference), "secret", secret.expose_secret())
                }
            };
        }
        if let Some(project) = &self.project {
            auth["scope"] = json!({ "project": project });
        }
        let mut call = self.call(Method::POST, "/auth/tokens")?;
        call.headers.insert("content-type", HeaderValue::from_static("application/json"));
        Ok(Call { body: Some(json!({ "auth": auth }).to_string().into()), ..call })
    }
}

/// The user's MFA rules, if this is a receipt. Any one of them will do.
fn required_methods(reply: &Reply) -> Option<Vec<Vec<String>>> {
    let mut body: Value = (reply.status() == 401).then(|| reply.parse().ok())??;
    serde_json::from_value(body.get_mut("required_auth_methods")?.take()).ok()
}

fn subject(reply: &Reply) -> Result<&str, ApiError> {
    reply.header("x-subject-token").ok_or_else(|| reply.unexpected("it holds no token"))
}

pub fn secret_header(token: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(token)
        .map_err(|_| Error::new("the token holds characters that no token has"))?;
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(test)]
mod tests;
