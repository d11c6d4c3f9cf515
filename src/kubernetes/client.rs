//! A small client for the Kubernetes API.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::objects::Pod;
use super::relay::Relay;
use super::tls;
use crate::error::{Error, ErrorKind, Result};
use crate::pki::Issued;
use crate::ssh::Host;
use crate::wait::Wait;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// An API server that has just started answers 403 until it has loaded its RBAC rules.
const RBAC_GRACE: Duration = Duration::from_secs(5);
const RBAC_PAUSE: Duration = Duration::from_millis(500);
const PAGE_SIZE: &str = "500";

/// The API's address, how its certificate is checked, and our client certificate.
pub struct Access<'a> {
    pub server: &'a str,
    pub tls_server_name: &'a str,
    pub ca_pem: &'a str,
    pub login: Issued,
}

/// A 403 is [`ErrorKind::Denied`]. Every other failure is transient, since it may pass while a
/// cluster comes up. That includes a 401: during a key rotation or a restore, only some control
/// planes may trust our certificate.
pub struct Client {
    http: reqwest::Client,
    base: String,
    /// Where the API is, in the words of error messages.
    place: String,
    relay: Option<Relay>,
    /// Whether we use our own certificate, which RBAC does not limit.
    is_admin: bool,
}

#[derive(Debug, PartialEq)]
pub enum Eviction {
    Begun,
    /// The pod may not leave yet, for this reason.
    Refused(String),
}

/// The body of a reply that is no success.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    kind: String,
    causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
    message: String,
}

impl Status {
    /// Whether an eviction failed because of the pod, and not because of the API or our rights.
    fn protects_pod(&self, code: StatusCode) -> bool {
        let Details { kind, causes } = &self.details;
        // Operators hold evictions back with admission webhooks, which choose their own status.
        self.message.contains("webhook \"")
            || match code.as_u16() {
                429 => true,
                500 => self.message.contains("more than one PodDisruptionBudget"),
                // A namespace that is being deleted takes no evictions, and soon has no pods.
                403 => {
                    kind == "poddisruptionbudget"
                        || causes.iter().any(|cause| cause.reason == "NamespaceTerminating")
                }
                _ => false,
            }
    }
}

impl Client {
    pub async fn connect(access: &Access<'_>, via: Option<&Host<'_>>) -> Result<Self> {
        let tls = tls::config(access.ca_pem, access.tls_server_name, &access.login)?;
        let relay = match via {
            Some(bastion) => Some(Relay::ssh(bastion, &Url::parse(access.server)?).await?),
            None => None,
        };
        let http = reqwest::Client::builder().tls_backend_preconfigured(tls).tls_info(true);
        Self::new(http, access.server, format!("at {}", access.server), relay)
    }

    /// Talks plain HTTP to a kubectl, which adds TLS and the user's credentials.
    pub fn through(kubectl: Relay) -> Result<Self> {
        let http = reqwest::Client::builder().tls_certs_only([]);
        let client = Self::new(http, "http://localhost", "through kubectl".into(), Some(kubectl))?;
        Ok(Self { is_admin: false, ..client })
    }

    fn new(
        http: reqwest::ClientBuilder,
        base: &str,
        place: String,
        relay: Option<Relay>,
    ) -> Result<Self> {
        let mut http = http
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REQUEST_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("kopstack/", env!("CARGO_PKG_VERSION")));
        if let Some(relay) = &relay {
            http = http.no_proxy().unix_socket(relay.socket());
        }
        let base = base.trim_end_matches('/').into();
        Ok(Self { http: http.build()?, base, place, relay, is_admin: true })
    }

    /// `None` if there is no such object.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        self.read(path, &[]).await
    }

    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.list_by(path, ("fieldSelector", "")).await
    }

    pub async fn list_by<T: DeserializeOwned>(
        &self,
        path: &str,
        selector: (&str, &str),
    ) -> Result<Vec<T>> {
        #[derive(Deserialize)]
        struct Page<T> {
            items: Vec<T>,
            metadata: Cursor,
        }
        #[derive(Default, Deserialize)]
        struct Cursor {
            #[serde(default, rename = "continue")]
            next: String,
        }
        let (mut items, mut cursor) = (Vec::new(), Cursor::default());
        loop {
            let query = [("limit", PAGE_SIZE), selector, ("continue", &cursor.next)];
            let page: Option<Page<T>> = self.read(path, &query).await?;
            let page =
                page.ok_or_else(|| self.failure(Error::new(format!("{path} was not found"))))?;
            items.extend(page.items);
            cursor = page.metadata;
            if cursor.next.is_empty() {
                return Ok(items);
            }
        }
    }

    /// A JSON merge patch. `false` if there is no such object.
    pub async fn patch(&self, path: &str, patch: &Value) -> Result<bool> {
        let body = |request: RequestBuilder| {
            request.header(CONTENT_TYPE, "application/merge-patch+json").body(patch.to_string())
        };
        let reply = self.send(Method::PATCH, path, body).await?;
        Ok(self.found(Method::PATCH, path, reply).await?.is_some())
    }

    /// Succeeds if the object is already gone.
    pub async fn delete(&self, path: &str) -> Result<()> {
        let reply = self.send(Method::DELETE, path, |request| request).await?;
        self.found(Method::DELETE, path, reply).await.map(drop)
    }

    pub async fn evict(&self, Pod { metadata, .. }: &Pod) -> Result<Eviction> {
        let (namespace, name) = (&metadata.namespace, &metadata.name);
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction");
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name, "namespace": namespace},
            // A StatefulSet's next pod has the same name.
            "deleteOptions": {"preconditions": {"uid": metadata.uid}},
        });
        let reply = self.send(Method::POST, &path, |request| request.json(&eviction)).await?;
        let code = reply.status();
        if code.is_success() || matches!(code.as_u16(), 404 | 409) {
            return Ok(Eviction::Begun);
        }
        let status: Status = reply.json().await.unwrap_or_default();
        if !status.protects_pod(code) {
            return Err(self.refusal(&Method::POST, &path, code, &status));
        }
        // Only the cause names the budget.
        let cause = status.details.causes.into_iter().next();
        Ok(Eviction::Refused(cause.map_or(status.message, |cause| cause.message)))
    }

    /// The API server's certificate, in DER. `None` through kubectl, which keeps TLS to itself.
    pub async fn certificate(&self) -> Result<Option<Vec<u8>>> {
        let reply = self.http.get(format!("{}/version", self.base)).send().await;
        let reply = reply.map_err(|error| self.failure(root_cause(&error)))?;
        let tls = reply.extensions().get::<reqwest::tls::TlsInfo>();
        Ok(tls.and_then(|tls| tls.peer_certificate()).map(Vec::from))
    }

    async fn read<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Option<T>> {
        let reply = self.send(Method::GET, path, |request| request.query(query)).await?;
        let Some(reply) = self.found(Method::GET, path, reply).await? else { return Ok(None) };
        reply.json().await.map(Some).map_err(|error| self.failure(root_cause(&error)))
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let ask = async || {
            let request = self.http.request(method.clone(), format!("{}{path}", self.base));
            let reply = complete(request).send().await;
            let reply = reply.map_err(|error| self.failure(root_cause(&error)))?;
            tracing::debug!("Kubernetes: {method} {path}: {}", reply.status());
            Ok(if reply.status() == StatusCode::FORBIDDEN { Err(reply) } else { Ok(reply) })
        };
        let timeout = if self.is_admin { Duration::ZERO } else { RBAC_GRACE };
        let wait = Wait { timeout, pauses: (RBAC_PAUSE, RBAC_PAUSE) };
        let (Ok(reply) | Err(reply)) = wait.until(ask, |_, _| {}).await?;
        Ok(reply)
    }

    async fn found(&self, method: Method, path: &str, reply: Response) -> Result<Option<Response>> {
        match reply.status() {
            StatusCode::NOT_FOUND => Ok(None),
            status if status.is_success() => Ok(Some(reply)),
            code => Err(self.refusal(&method, path, code, &reply.json().await.unwrap_or_default())),
        }
    }

    fn refusal(&self, method: &Method, path: &str, code: StatusCode, status: &Status) -> Error {
        let colon = if status.message.is_empty() { "" } else { ": " };
        let cause = Error::new(format!("{method} {path} gave {code}{colon}{}", status.message));
        match code {
            StatusCode::FORBIDDEN => cause
                .context(format!("the Kubernetes API {} denied a request", self.place))
                .hint(if self.is_admin {
                    "an admin certificate was used, so look for an admission policy that forbids it"
                } else {
                    "grant the kubeconfig's user that right, \
                     or leave out --use-kubeconfig and --kubeconfig to act as admin"
                })
                .with_kind(ErrorKind::Denied),
            StatusCode::UNAUTHORIZED => self.failure(cause).hint(
                "if this lasts, the kubeconfig's login has expired, \
                 or the control planes do not trust the primary keypair of kubernetes-ca",
            ),
            _ => self.failure(cause),
        }
    }

    fn failure(&self, cause: Error) -> Error {
        let error =
            cause.context(format!("could not read the Kubernetes API {}", self.place)).transient();
        self.relay.iter().fold(error, |error, relay| relay.explain(error))
    }
}

/// The outer layers of a transport error only repeat that a request failed.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> Error {
    let root = std::iter::successors(Some(error), |error| error.source()).last();
    Error::new(root.unwrap_or(error).to_string())
}

#[cfg(test)]
mod tests;
