//! One HTTP exchange: TLS, deadlines, redirects and the debug log.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use nodeup_bundle::REDACTED;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, ClientBuilder, Method, StatusCode};
use serde::de::DeserializeOwned;
use tokio::sync::RwLock;
use url::Position::{AfterPath, AfterQuery};
use url::{Host, Url};

use super::source::Source;
use super::tls::Tls;
use super::{ApiError, Body, Service};
use crate::error::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
/// Shorter than servers' keep-alive (Apache's is 5 s), so that a POST meets no closing connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_REDIRECTS: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verification {
    AsConfigured,
    Skipped,
}

/// A request, ready to be sent any number of times. Not `Debug`: it holds secrets.
#[derive(Clone)]
pub struct Call {
    pub service: Service,
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Body>,
}

impl Call {
    /// One without a body, which asks for its reply in JSON.
    pub fn for_json(service: Service, method: Method, url: Url) -> Self {
        let mut headers = HeaderMap::new();
        headers.insert("accept", HeaderValue::from_static("application/json"));
        Self { service, method, url, headers, body: None }
    }

    /// For messages, so without the signature of a temporary URL.
    fn line(&self) -> String {
        let signed = self.service == Service::S3 || self.url.as_str().contains("?temp_url_");
        format!("{} {}", self.method, &self.url[..if signed { AfterPath } else { AfterQuery }])
    }
}

/// Why there is no reply.
pub enum Failure {
    /// The request never left.
    NotSent(Error),
    /// The service may have acted on it.
    Interrupted(Error),
    /// It would fail the same way again.
    Permanent(Error),
}

#[derive(Clone)]
pub struct Transport {
    configured: Client,
    unverified: Client,
    tls: Arc<Tls>,
    /// Held for reading by every write that awaits its reply.
    writes: Arc<RwLock<()>>,
}

impl Transport {
    pub fn new(tls: &Tls, origin: &Url) -> Result<Self> {
        let identity = tls.identity()?;
        let builder = || {
            let builder = Client::builder()
                .user_agent(concat!("kopstack/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(CONNECT_TIMEOUT)
                .timeout(REQUEST_TIMEOUT)
                .pool_idle_timeout(IDLE_TIMEOUT);
            // A proxy's loopback is not ours.
            let builder = if is_loopback(origin) { builder.no_proxy() } else { builder };
            identity.iter().cloned().fold(builder, ClientBuilder::identity)
        };
        let unverified = builder().tls_danger_accept_invalid_certs(true).build()?;
        let configured = match tls.config()? {
            _ if tls.insecure => unverified.clone(),
            Some(config) => builder().tls_backend_preconfigured(config).build()?,
            // A machine without root certificates can still reach a cloud over plain HTTP.
            None => builder().build().or_else(|_| builder().tls_certs_only([]).build())?,
        };
        Ok(Self { configured, unverified, tls: tls.clone().into(), writes: Arc::default() })
    }

    /// A write goes on to its reply even if its caller is stopped, so that it can be waited for.
    pub async fn send_to_the_end(
        &self,
        call: Call,
        verification: Verification,
    ) -> Result<Reply, Failure> {
        if call.method.is_safe() {
            return Box::pin(self.send(call, verification)).await;
        }
        let (transport, under_way) = (self.clone(), Arc::clone(&self.writes).read_owned().await);
        let write = tokio::spawn(async move {
            let _under_way = under_way;
            transport.send(call, verification).await
        });
        write.await.unwrap_or_else(|error| Err(Failure::Interrupted(error.into())))
    }

    /// Returns once every write that was sent has had its reply.
    pub async fn settled(&self) {
        drop(self.writes.write().await);
    }

    /// Follows redirects only within one origin, since the token or password goes along.
    pub async fn send(&self, mut call: Call, verification: Verification) -> Result<Reply, Failure> {
        let client = match verification {
            Verification::AsConfigured => &self.configured,
            Verification::Skipped => &self.unverified,
        };
        let mut redirects = 0;
        loop {
            let reply = exchange(client, &call, &self.tls.source).await;
            let reply = reply.map_err(|error| failure(&call, error, &self.tls))?;
            match redirect_target(&call, &reply) {
                Some(url) if redirects < MAX_REDIRECTS => call.url = url,
                _ => return Ok(reply),
            }
            redirects += 1;
        }
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

async fn exchange(client: &Client, call: &Call, source: &Arc<Source>) -> reqwest::Result<Reply> {
    let started = Instant::now();
    let mut request =
        client.request(call.method.clone(), call.url.clone()).headers(call.headers.clone());
    if let Some(body) = &call.body {
        // Without this an empty body has no length, which Swift refuses.
        request = request.header("content-length", body.length()).body(body.for_one_request());
    }
    let mut response = request.send().await?;
    let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
    let request = call.line();
    let body = response.bytes().await?;
    let reply = Reply {
        service: call.service,
        source: source.clone(),
        request,
        status,
        is_expected: false,
        headers,
        body,
    };
    tracing::debug!("{} in {} ms", reply.summary(), started.elapsed().as_millis());
    Ok(reply)
}

fn redirect_target(call: &Call, reply: &Reply) -> Option<Url> {
    let keeps_meaning = match reply.status() {
        307 | 308 => true,
        301..=303 => call.method.is_safe(),
        _ => false,
    };
    let target = call.url.join(reply.header("location")?).ok()?;
    (keeps_meaning && target.origin() == call.url.origin()).then_some(target)
}

fn failure(call: &Call, error: reqwest::Error, tls: &Tls) -> Failure {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |e| e.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    let request = call.line();
    tracing::debug!("{request}: {cause}");
    let report = |what| Error::new(format!("{what} {}: {cause}", call.service)).detail(&request);
    // rustls's errors arrive wrapped in `io::Error`s, so only their text tells them apart.
    if cause.contains("invalid peer certificate") {
        let says = |words: &[&str]| words.iter().any(|it| cause.to_lowercase().contains(it));
        let hint = if says(&["not valid for name", "notvalidforname"]) {
            "use an address that is among the certificate's subject alternative names".into()
        } else if says(&["expired", "not valid yet", "notvalidyet"]) {
            "check this machine's clock, or ask the cloud's operator to renew the certificate"
                .into()
        } else {
            let place = tls.ca_place();
            format!("for a private CA or a self-signed certificate, give its PEM file as {place}")
        };
        Failure::Permanent(report("cannot trust").hint(hint))
    } else if cause.contains("received fatal alert") || cause.contains("received corrupt message") {
        let place = tls.identity_place();
        let hint = format!("check that the address speaks HTTPS, and whether it wants {place}");
        Failure::Permanent(report("cannot set up TLS with").hint(hint))
    } else if error.is_connect() {
        Failure::NotSent(report("cannot reach"))
    } else {
        Failure::Interrupted(report("no complete reply from"))
    }
}

/// A complete reply. Not `Debug`: it may hold a token or a key.
pub struct Reply {
    pub(super) service: Service,
    /// For hints.
    pub(super) source: Arc<Source>,
    pub(super) status: StatusCode,
    /// Makes it count as a success, whatever its status.
    pub(super) is_expected: bool,
    request: String,
    headers: HeaderMap,
    body: bytes::Bytes,
}

impl Reply {
    pub fn status(&self) -> u16 {
        self.status.as_u16()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        serde_json::from_slice(&self.body).map_err(|error| self.unexpected(error))
    }

    /// For a refusal, whose words may repeat what the request held.
    pub(super) fn hide(&mut self, secrets: &[String]) {
        let text = String::from_utf8_lossy(&self.body).into_owned();
        let secrets = secrets.iter().filter(|secret| !secret.is_empty());
        self.body = secrets.fold(text, |text, secret| text.replace(secret, REDACTED)).into();
    }

    pub(super) fn date(&self, header: &str) -> Option<Timestamp> {
        DateTimeParser::new().parse_timestamp(self.header(header)?).ok()
    }

    /// The seconds by which the server's clock is ahead of ours, if it tells the time.
    pub(super) fn clock_lead(&self) -> Option<i64> {
        Some(self.date("date")?.duration_since(Timestamp::now()).as_secs())
    }

    /// By the server's clock where it tells the time, since ours may be wrong.
    pub(super) fn time_until(&self, moment: Timestamp) -> Duration {
        let now = self.date("date").unwrap_or_else(Timestamp::now);
        moment.duration_since(now).try_into().unwrap_or_default()
    }

    /// The request, its status and the id under which the operator finds it.
    pub(super) fn summary(&self) -> String {
        let names =
            ["x-openstack-request-id", "x-compute-request-id", "x-trans-id", "x-amz-request-id"];
        let id = names.into_iter().find_map(|name| self.header(name));
        let id = id.map(|id| format!(", request {id}")).unwrap_or_default();
        format!("{}: HTTP {}{id}", self.request, self.status())
    }

    pub(super) fn unexpected(&self, problem: impl std::fmt::Display) -> ApiError {
        let message = format!("cannot understand {}'s reply: {problem}", self.service);
        Error::new(message).detail(self.summary()).into()
    }
}
