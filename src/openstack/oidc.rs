//! Single sign-on by OpenID Connect: an identity provider gives an access token, for which
//! Keystone gives a token without a project.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use reqwest::header::HeaderValue;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::Service::IdentityProvider;
use super::login::{Login, secret_header};
use super::secrets::Secrets;
use super::settings::Settings;
use super::transport::Call;
use super::{ApiError, Reply, escape};
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Grant {
    Password,
    ClientCredentials,
    /// The user brings the access token.
    Given,
}

impl Grant {
    pub fn of(auth_type: &str) -> Option<Self> {
        match auth_type {
            "v3oidcpassword" => Some(Self::Password),
            "v3oidcclientcredentials" => Some(Self::ClientCredentials),
            "v3oidcaccesstoken" => Some(Self::Given),
            _ => None,
        }
    }
}

pub struct Oidc {
    identity_provider: String,
    protocol: String,
    access: Access,
}

enum Access {
    Given(SecretString),
    Fetched(Box<Client>),
}

struct Client {
    id: String,
    secret: Option<SecretString>,
    /// Without one, the client logs in as itself.
    username: Option<String>,
    /// The form field in which the provider wants a passcode.
    otp_key: Option<String>,
    scope: String,
    /// The field of the provider's reply that Keystone wants.
    token_type: String,
    url: Url,
    /// The setting that gave `url`.
    url_key: &'static str,
}

const TOKEN_ENDPOINT: &str = "access_token_endpoint";
const DISCOVERY_ENDPOINT: &str = "discovery_endpoint";

impl Oidc {
    pub fn read(settings: &Settings, grant: Grant, secrets: &Secrets) -> Result<Self> {
        Ok(Self {
            identity_provider: settings.require("identity_provider")?.into(),
            protocol: settings.require("protocol")?.into(),
            access: match grant {
                Grant::Given => Access::Given(settings.require("access_token")?.trim().into()),
                _ => Access::Fetched(Client::read(settings, grant, secrets)?.into()),
            },
        })
    }

    pub fn who(&self) -> String {
        let who = match &self.access {
            Access::Given(_) => "the holder of an access token".into(),
            Access::Fetched(client) => match &client.username {
                Some(name) => format!("user {name}"),
                None => format!("client {}", client.id),
            },
        };
        format!("{who} (identity provider {})", self.identity_provider)
    }

    /// Keystone's reply. Each login fetches a new access token, since those last only minutes.
    pub async fn log_in(&self, login: &Login<'_>) -> Result<Reply> {
        let access_token = match &self.access {
            Access::Given(token) => token.clone(),
            Access::Fetched(client) => client.access_token(login).await?,
        };
        let (provider, protocol) = (escape(&self.identity_provider), escape(&self.protocol));
        let path =
            format!("/OS-FEDERATION/identity_providers/{provider}/protocols/{protocol}/auth");
        let mut call = login.credentials.call(Method::POST, &path)?;
        let access_token = access_token.expose_secret();
        call.headers.insert("authorization", secret_header(&format!("Bearer {access_token}"))?);
        call.body = Some("".into());
        send(login, call, &[access_token]).await.map_err(|error| {
            let source = &login.credentials.source;
            let hint = match (error.status(), &self.access) {
                (Some(403 | 404), _) => {
                    format!("check {}", source.places("protocol", "identity_provider"))
                }
                // A web server in front of Keystone sends a browser to the provider's login page.
                (Some(300..=401), Access::Given(_)) => {
                    format!(
                        "the access token may have expired: renew {}",
                        source.place("access_token")
                    )
                }
                (Some(300..=401), _) => format!(
                    "Keystone does not take the provider's token: check {}",
                    source.places("access_token_type", "openid_scope")
                ),
                _ => return error.into(),
            };
            Error::from(error).hint(hint)
        })
    }
}

impl Client {
    fn read(settings: &Settings, grant: Grant, secrets: &Secrets) -> Result<Self> {
        let mut keys = [TOKEN_ENDPOINT, DISCOVERY_ENDPOINT].into_iter();
        let url_key = keys.find(|key| settings.get(key).is_some()).ok_or_else(|| {
            let other = settings.source.place(TOKEN_ENDPOINT);
            settings.missing(DISCOVERY_ENDPOINT).hint(format!("or set {other}"))
        })?;
        let url = web_address(settings.require(url_key)?).ok_or_else(|| {
            settings.blame(url_key)(Error::new(format!("`{url_key}` is not an http(s):// URL")))
        })?;
        let username =
            (grant == Grant::Password).then(|| settings.require("username")).transpose()?;
        let otp_key = username.and(settings.get("idp_otp_key"));
        if username.is_some() && !secrets.has_password() {
            return Err(secrets.missing("password"));
        }
        let scope = settings.get("openid_scope").or(settings.get("scope"));
        Ok(Self {
            id: settings.require("client_id")?.into(),
            secret: settings.get("client_secret").map(Into::into),
            username: username.map(Into::into),
            otp_key: otp_key.map(Into::into),
            scope: scope.unwrap_or("openid profile").into(),
            token_type: settings.get("access_token_type").unwrap_or("access_token").into(),
            url,
            url_key,
        })
    }

    fn grant_type(&self) -> &'static str {
        if self.username.is_some() { "password" } else { "client_credentials" }
    }

    async fn access_token(&self, login: &Login<'_>) -> Result<SecretString> {
        let (source, secrets) = (&login.credentials.source, &login.credentials.secrets);
        let url = self.token_endpoint(login).await?;
        let mut call = Call::for_json(IdentityProvider, Method::POST, url);
        let mut fields = vec![("grant_type", self.grant_type()), ("scope", &self.scope)];
        let (passcode, basic);
        let mut hidden = Vec::new();
        if let Some(username) = &self.username {
            let password = secrets.password(&login.credentials.who).await?;
            fields.extend([("username", username.as_str()), ("password", password)]);
            hidden.push(password);
        }
        if let Some(key) = &self.otp_key {
            passcode = secrets.passcode(&login.credentials.who).await?;
            fields.push((key, passcode.expose_secret()));
            hidden.push(passcode.expose_secret());
        }
        if self.username.is_some() || self.secret.is_none() {
            fields.push(("client_id", &self.id));
        }
        if let Some(secret) = &self.secret {
            // As in keystoneauth, neither part is percent-encoded.
            basic = BASE64_STANDARD.encode(format!("{}:{}", self.id, secret.expose_secret()));
            call.headers.insert("authorization", secret_header(&format!("Basic {basic}"))?);
            hidden.extend([&basic, secret.expose_secret()]);
        }
        let form = HeaderValue::from_static("application/x-www-form-urlencoded");
        call.headers.insert("content-type", form);
        call.body = Some(
            form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish().into(),
        );

        let reply = send(login, call, &hidden).await.map_err(|error| {
            let (one, other) = match (error.type_name(), error.status()) {
                (Some("invalid_scope"), _) => ("client_id", "openid_scope"),
                (Some("invalid_grant"), _) if self.username.is_some() => ("username", "password"),
                (Some("unsupported_grant_type"), _) => ("client_id", "auth_type"),
                (_, Some(400..=403)) => ("client_id", "client_secret"),
                _ => return self.blame_address(login, error),
            };
            Error::from(error).hint(format!("check {}", source.places(one, other)))
        })?;
        let token = reply.parse::<Value>()?[&self.token_type].as_str().map(SecretString::from);
        token.ok_or_else(|| {
            Error::from(reply.unexpected(format!("it has no `{}`", self.token_type)))
                .hint(format!("check {}", source.place("access_token_type")))
        })
    }

    async fn token_endpoint(&self, login: &Login<'_>) -> Result<Url> {
        if self.url_key == TOKEN_ENDPOINT {
            return Ok(self.url.clone());
        }
        let blame = |error| self.blame_address(login, error);
        let call = Call::for_json(IdentityProvider, Method::GET, self.url.clone());
        let reply = send(login, call, &[]).await.map_err(blame)?;
        let document: Value = reply.parse().map_err(blame)?;
        let (grants, grant) = (document["grant_types_supported"].as_array(), self.grant_type());
        if grants.is_some_and(|all| !all.is_empty() && !all.iter().any(|it| it == grant)) {
            let place = login.credentials.source.place("auth_type");
            return Err(Error::new(format!("the identity provider has no `{grant}` grant"))
                .hint(format!("set {place} to another way to log in")));
        }
        match document["token_endpoint"].as_str().and_then(web_address) {
            Some(url) if url.scheme() == "https" || self.url.scheme() == "http" => Ok(url),
            Some(_) => Err(blame(reply.unexpected("its `token_endpoint` lacks TLS"))),
            None => Err(blame(reply.unexpected("it has no `token_endpoint`"))),
        }
    }

    fn blame_address(&self, login: &Login<'_>, error: ApiError) -> Error {
        Error::from(error).hint(format!("check {}", login.credentials.source.place(self.url_key)))
    }
}

fn web_address(text: &str) -> Option<Url> {
    Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Providers and web servers quote requests in their refusals, so `secrets` are taken out of those.
async fn send(login: &Login<'_>, call: Call, secrets: &[&str]) -> Result<Reply, ApiError> {
    let spellings = |secret: &&str| {
        let in_json = Value::from(*secret).to_string();
        let in_form = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        [in_form, in_json[1..in_json.len() - 1].to_owned(), (*secret).to_owned()]
    };
    let secrets = Vec::from_iter(secrets.iter().flat_map(spellings));
    let hide = |reply: &mut Reply| {
        if !reply.status.is_success() {
            reply.hide(&secrets);
        }
    };
    login.transport.send_with_retries(&call, login.verification, &hide).await
}
