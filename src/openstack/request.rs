//! Builds a request to a service, and sends it with a valid token.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use futures::future::OptionFuture;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::login::Token;
use super::retry::with_retries;
use super::transport::Call;
use super::{ApiError, Body, Cloud, Reply, Service};
use crate::error::{Error, Result};

/// Makes a name safe as one segment of a path.
pub fn escape(name: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(name, RESERVED).to_string()
}

/// Escapes each segment, and keeps the slashes between them.
pub fn escape_path(path: &str) -> String {
    Vec::from_iter(path.split('/').map(escape)).join("/")
}

#[derive(Clone)]
#[must_use]
pub struct Request {
    pub(super) cloud: Cloud,
    method: Method,
    pub(super) service: Service,
    path: String,
    pub(super) query: Vec<(String, String)>,
    headers: Vec<(String, String)>,
    body: Option<Result<Body>>,
    repeatable: bool,
    is_versioned: bool,
}

impl Request {
    pub(super) fn new(cloud: &Cloud, method: Method, service: Service, path: String) -> Self {
        let body = matches!(method, Method::PUT | Method::POST).then(|| Ok("".into()));
        let repeatable = method != Method::POST;
        Self {
            cloud: cloud.clone(),
            method,
            service,
            path,
            query: Vec::new(),
            headers: vec![("accept".into(), "application/json".into())],
            body,
            repeatable,
            is_versioned: true,
        }
    }

    /// A key may be given several times.
    pub fn query(mut self, key: &str, value: impl ToString) -> Self {
        self.query.push((key.into(), value.to_string()));
        self
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    /// Fixes Nova's microversion, and so the fields of the request and the reply.
    pub fn microversion(self, version: &str) -> Self {
        self.header("openstack-api-version", format!("compute {version}"))
            .header("x-openstack-nova-api-version", version)
    }

    pub fn json(mut self, body: &impl Serialize) -> Self {
        self.body = Some(serde_json::to_vec(body).map(Into::into).map_err(Error::from));
        self.header("content-type", "application/json")
    }

    pub fn bytes(mut self, body: Body) -> Self {
        self.body = Some(Ok(body));
        self
    }

    /// Puts the path in place of Swift's version and account, and keeps what comes before them.
    pub(super) fn above_version(self) -> Self {
        Self { is_versioned: false, ..self }
    }

    /// Marks a POST that does no harm when it happens twice.
    pub fn idempotent(mut self) -> Self {
        self.repeatable = true;
        self
    }

    /// For a request that is signed, or that asks for a token. After a 401 it is sent once more,
    /// because callers draw lasting conclusions from a 401, such as that a credential is revoked.
    pub async fn send_without_token(self) -> Result<Reply, ApiError> {
        let call = self.call()?;
        match self.exchange(&call).await {
            Err(error) if error.status() == Some(401) => self.exchange(&call).await,
            outcome => outcome,
        }
    }

    /// Fails unless the reply is a success. A POST whose outcome is unknown is not repeated,
    /// but fails as transient: look for its result before trying again.
    pub async fn send(self) -> Result<Reply, ApiError> {
        let call = self.call()?;
        let (shared, verification) = (&self.cloud.shared, self.cloud.verification);
        let token = shared.tokens.fresh(None, &shared.transport, verification).await?;
        match self.send_with(&call, &token).await {
            Err(error) if error.status() == Some(401) => {
                let token =
                    shared.tokens.fresh(Some(&token), &shared.transport, verification).await?;
                self.send_with(&call, &token).await
            }
            outcome => outcome,
        }
    }

    pub async fn parse<T: DeserializeOwned>(self) -> Result<T, ApiError> {
        self.send().await?.parse()
    }

    /// One field of the reply, as in `{"port": {...}}`.
    pub async fn field<T: DeserializeOwned>(self, key: &str) -> Result<T, ApiError> {
        Fields::of(&self.send().await?)?.required(key)
    }

    async fn exchange(&self, call: &Call) -> Result<Reply, ApiError> {
        let shared = &self.cloud.shared;
        let attempt = || async {
            let slots = shared.slots.get(self.service as usize).filter(|_| !self.cloud.is_urgent);
            let _slot = OptionFuture::from(slots.map(|slots| slots.acquire())).await;
            let reply =
                shared.transport.send_to_the_end(call.clone(), self.cloud.verification).await?;
            shared.has_rgw.fetch_or(super::swift::is_from_rgw(&reply), Relaxed);
            Ok(reply)
        };
        // Every future that sends a request would otherwise have room for all of this.
        Box::pin(with_retries(self.repeatable, attempt)).await
    }

    async fn send_with(&self, call: &Call, token: &Token) -> Result<Reply, ApiError> {
        let mut call = call.clone();
        call.headers.insert("x-auth-token", token.value.clone());
        self.exchange(&call).await.map_err(|error| {
            let credentials = &self.cloud.shared.tokens.credentials;
            match error.status() {
                Some(401 | 403) => error.map(|error| {
                    error.detail(format!("as {}, from {}", credentials.who, credentials.source))
                }),
                _ => error,
            }
        })
    }

    fn call(&self) -> Result<Call> {
        let mut url = self.cloud.url(self.service, &self.path)?;
        if !self.is_versioned {
            let prefix = url.path().split_once("/v1/").map_or("", |(prefix, _)| prefix);
            url.set_path(&format!("{prefix}{}", self.path));
        }
        if !self.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            headers.insert(HeaderName::try_from(name)?, HeaderValue::try_from(value)?);
        }
        let body = self.body.clone().transpose()?;
        Ok(Call { service: self.service, method: self.method.clone(), url, headers, body })
    }
}

/// A reply's top-level fields, each parsed only when asked for.
pub(super) struct Fields<'a> {
    reply: &'a Reply,
    fields: HashMap<String, &'a RawValue>,
}

impl<'a> Fields<'a> {
    pub fn of(reply: &'a Reply) -> Result<Self, ApiError> {
        let fields = serde_json::from_slice(reply.body()).map_err(|e| reply.unexpected(e))?;
        Ok(Self { reply, fields })
    }

    pub fn optional<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, ApiError> {
        let json = self.fields.get(key).map_or("null", |field| field.get());
        serde_json::from_str(json).map_err(|e| self.reply.unexpected(format!("`{key}`: {e}")))
    }

    pub fn required<T: DeserializeOwned>(&self, key: &str) -> Result<T, ApiError> {
        self.optional(key)?.ok_or_else(|| self.reply.unexpected(format!("it has no `{key}`")))
    }
}
