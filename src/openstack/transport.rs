//! One HTTP exchange: TLS, deadlines, redirects and the debug log.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::HeaderMap;
use reqwest::{Certificate, Client, ClientBuilder, Identity, Method, StatusCode};
use serde::de::DeserializeOwned;
use tokio::sync::RwLock;
use url::Position::{AfterPath, AfterQuery};
use url::{Host, Url};

use super::settings::Settings;
use super::{ApiError, Service};
use crate::error::{Context, Error, Result};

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

#[derive(Default)]
pub struct Tls {
    pub ca_pem: Option<String>,
    pub insecure: bool,
    /// Whether `ca_pem` adds to the system's roots instead of replacing them.
    pub keeps_system_roots: bool,
    identity: Option<Identity>,
}

impl Tls {
    pub fn read(settings: &Settings) -> Result<Self> {
        let insecure =
            settings.flag("insecure")? == Some(true) || settings.flag("verify")? == Some(false);
        let ca_file = if insecure { None } else { settings.file("cacert")? };
        let ca_pem = ca_file.as_deref().map(certificates_in).transpose()?;
        let identity = match settings.file("cert")? {
            None => None,
            Some(cert) => {
                let pem = format!("{cert}\n{}", settings.file("key")?.unwrap_or_default());
                Some(Identity::from_pem(pem.as_bytes()).context(
                    || "`cert` and `key` must be a PEM certificate and its unencrypted key",
                )?)
            }
        };
        Ok(Self { ca_pem, insecure, keeps_system_roots: false, identity })
    }
}

/// Only the certificates: the text is passed on to servers, and such files may also hold a key.
fn certificates_in(file: &str) -> Result<String> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let bodies = file.split(BEGIN).skip(1).filter_map(|rest| Some(rest.split_once(END)?.0));
    let pem: String = bodies.map(|body| format!("{BEGIN}{body}{END}\n")).collect();
    if pem.is_empty() {
        return Err(Error::new("the `cacert` file holds no PEM certificate"));
    }
    Ok(pem.replace('\r', ""))
}

/// A request, ready to be sent any number of times. Not `Debug`: it holds secrets.
#[derive(Clone)]
pub struct Call {
    pub service: Service,
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<bytes::Bytes>,
}

impl Call {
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
    /// Held for reading by every write that awaits its reply.
    writes: Arc<RwLock<()>>,
}

impl Transport {
    pub fn new(tls: &Tls, origin: &Url) -> Result<Self> {
        let builder = || {
            let builder = Client::builder()
                .user_agent(concat!("kopstack/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(CONNECT_TIMEOUT)
                .timeout(REQUEST_TIMEOUT)
                .pool_idle_timeout(IDLE_TIMEOUT);
            // A proxy's loopback is not ours.
            let builder = if is_loopback(origin) { builder.no_proxy() } else { builder };
            tls.identity.iter().cloned().fold(builder, ClientBuilder::identity)
        };
        let unverified = builder().tls_danger_accept_invalid_certs(true).build()?;
        let configured = match &tls.ca_pem {
            _ if tls.insecure => unverified.clone(),
            Some(pem) => Certificate::from_pem_bundle(pem.as_bytes())
                .and_then(|roots| match tls.keeps_system_roots {
                    true => builder().tls_certs_merge(roots).build(),
                    false => builder().tls_certs_only(roots).build(),
                })
                .context(|| "the `cacert` file holds a damaged certificate")?,
            // A machine without root certificates can still reach a cloud over plain HTTP.
            None => builder().build().or_else(|_| builder().tls_certs_only([]).build())?,
        };
        Ok(Self { configured, unverified, writes: Arc::default() })
    }

    /// A write goes on to its reply even if its caller is stopped, so that it can be waited for.
    pub async fn send_to_the_end(
        &self,
        call: Call,
        verification: Verification,
    ) -> Result<Reply, Failure> {
        if call.method.is_safe() {
            return self.send(call, verification).await;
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
            let reply = exchange(client, &call).await.map_err(|error| failure(&call, error))?;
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

async fn exchange(client: &Client, call: &Call) -> reqwest::Result<Reply> {
    let started = Instant::now();
    let mut request =
        client.request(call.method.clone(), call.url.clone()).headers(call.headers.clone());
    if let Some(body) = &call.body {
        // Without this an empty body has no length, which Swift refuses.
        request = request.header("content-length", body.len()).body(body.clone());
    }
    let mut response = request.send().await?;
    let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
    let request = call.line();
    let body = response.bytes().await?;
    let reply = Reply { service: call.service, request, status, headers, body };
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

fn failure(call: &Call, error: reqwest::Error) -> Failure {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |e| e.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    let request = call.line();
    tracing::debug!("{request}: {cause}");
    let report = |what| Error::new(format!("{what} {}: {cause}", call.service)).detail(&request);
    // rustls's errors arrive wrapped in `io::Error`s, so only their text tells them apart.
    if cause.contains("invalid peer certificate") {
        let hint = "for a private CA, give its PEM file as `cacert` in clouds.yaml or as OS_CACERT";
        Failure::Permanent(report("cannot trust").hint(hint))
    } else if cause.contains("received fatal alert") || cause.contains("received corrupt message") {
        let hint = "check that the address speaks HTTPS, and whether it wants `cert` and `key`";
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
    pub(super) status: StatusCode,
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

    pub(super) fn date(&self, header: &str) -> Option<Timestamp> {
        DateTimeParser::new().parse_timestamp(self.header(header)?).ok()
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
