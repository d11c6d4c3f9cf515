//! S3, which many clouds offer in place of Swift: the objects of one bucket.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::time::Duration;

use nodeup_bundle::{Credential, S3_REQUEST_LIFETIME, S3Access, S3Page, S3Signer, S3Site, Verb};
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderValue, IF_NONE_MATCH, RANGE};
use url::Url;

use super::clock::Clock;
use super::retry::with_retries;
use super::tls::Tls;
use super::transport::{Call, Failure, Transport, Verification};
use super::{ApiError, ApplicationCredential, Body, OrMissing, Reply, Service};
use crate::crypto::WITHHELD;
use crate::error::{Error, Result};

/// Seconds. A smaller difference between the clocks spoils no signature.
const HARMLESS_SKEW: i64 = 60;

const BACKUP_PREFIX: &str = "KOPSTACK_BACKUP_";
pub const BACKUP_ENDPOINT: &str = "KOPSTACK_BACKUP_S3_ENDPOINT";

/// Where a server's address and key come from.
#[derive(Clone, Default)]
pub(super) enum Source {
    #[default]
    StateStore,
    /// From variables of their own, or else as published, or else as for the state store.
    Backups(Option<S3Access>),
}

impl Source {
    pub fn client(&self, variable: impl Fn(&str) -> Option<String>, tls: Tls) -> Result<Client> {
        match self {
            Self::Backups(_) if variable(BACKUP_ENDPOINT).is_some() => {
                Client::from_variables(BACKUP_PREFIX, variable, tls)
            }
            Self::Backups(Some(it)) if it.key.secret == WITHHELD => Err(Error::preview_only()),
            Self::Backups(Some(access)) => Client::with(access.clone(), tls),
            Self::Backups(None) if variable("S3_ENDPOINT").is_none() => {
                Client::from_variables(BACKUP_PREFIX, variable, tls)
            }
            Self::Backups(None) | Self::StateStore => Client::from_variables("", variable, tls),
        }
    }
}

#[derive(Clone)]
pub struct Client {
    pub site: S3Site,
    pub key: ApplicationCredential,
    pub(super) transport: Transport,
    /// The seconds by which the server's clock is ahead of ours.
    clock_lead: Arc<AtomicI64>,
    lacks_conditions: Arc<AtomicBool>,
}

impl Client {
    /// Reads the same `S3_*` variables as kops, with `prefix` before their names.
    pub(super) fn from_variables(
        prefix: &str,
        variable: impl Fn(&str) -> Option<String>,
        tls: Tls,
    ) -> Result<Self> {
        let variable = |name: &str| variable(&format!("{prefix}{name}"));
        let required = |name: &str| {
            variable(name).map(|value| value.trim().to_owned()).ok_or_else(|| {
                Error::new(format!("{prefix}{name} is not set"))
                    .hint(format!(
                        "s3:// needs {prefix}S3_ENDPOINT, {prefix}S3_ACCESS_KEY_ID and \
                         {prefix}S3_SECRET_ACCESS_KEY"
                    ))
                    .hint("on most clouds a key comes from:  openstack ec2 credentials create")
            })
        };
        let endpoint = endpoint(&required("S3_ENDPOINT")?, prefix)?.into();
        let region = variable("S3_REGION").unwrap_or_else(|| "us-east-1".into());
        let (id, secret) = (required("S3_ACCESS_KEY_ID")?, required("S3_SECRET_ACCESS_KEY")?);
        Self::with(
            S3Access { site: S3Site { endpoint, region }, key: Credential { id, secret } },
            tls,
        )
    }

    fn with(S3Access { site, key }: S3Access, mut tls: Tls) -> Result<Self> {
        // The S3 server may be another provider's, with a certificate from a public CA.
        tls.keeps_system_roots = true;
        Ok(Self {
            transport: Transport::new(&tls, &site.endpoint.parse()?)?,
            site,
            key: ApplicationCredential { id: key.id, secret: key.secret.into() },
            clock_lead: Arc::default(),
            lacks_conditions: Arc::default(),
        })
    }

    pub(super) fn clock(&self) -> Clock {
        Clock::ahead_by(self.clock_lead.load(Relaxed))
    }
}

fn endpoint(text: &str, prefix: &str) -> Result<Url> {
    let whole = if text.contains("://") { text.into() } else { format!("https://{text}") };
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && (url.password(), url.query()) == (None, None)
    };
    whole.parse().ok().filter(is_plain).ok_or_else(|| {
        Error::new(format!("{prefix}S3_ENDPOINT is not a plain http or https address"))
            .hint(format!("for example:  export {prefix}S3_ENDPOINT=https://objects.example.com"))
    })
}

#[derive(Clone)]
pub struct Bucket {
    pub client: Client,
    pub name: String,
}

impl Bucket {
    fn signer(&self) -> Result<S3Signer> {
        let Client { site, key, clock_lead, .. } = &self.client;
        Ok(site.signer(&self.name, &key.exposed(), clock_lead.load(Relaxed))?)
    }

    /// A presigned URL, which gives access to the object until it expires.
    pub fn url(&self, method: Verb, name: &str, lifetime: Duration) -> Result<String> {
        Ok(self.signer()?.object(method, name, lifetime).into())
    }

    async fn send(
        &self,
        method: Method,
        headers: &HeaderMap,
        body: Option<Body>,
        sign: impl Fn(S3Signer) -> Url,
    ) -> Result<Reply, ApiError> {
        let Client { transport, clock_lead, .. } = &self.client;
        let attempt = || async {
            let url = sign(self.signer().map_err(Failure::Permanent)?);
            let (method, headers, body) = (method.clone(), headers.clone(), body.clone());
            let call = Call { service: Service::S3, method, url, headers, body };
            let reply = transport.send_to_the_end(call, Verification::AsConfigured).await?;
            if let Some(lead) = reply.clock_lead()
                && (clock_lead.swap(lead, Relaxed) - lead).abs() > HARMLESS_SKEW
            {
                self.client.clock().skew().inspect(|skew| tracing::warn!("S3: {skew}"));
            }
            Ok(reply)
        };
        let assumed = clock_lead.load(Relaxed);
        match Box::pin(with_retries(true, attempt)).await {
            Err(_) if (clock_lead.load(Relaxed) - assumed).abs() > HARMLESS_SKEW => {
                Box::pin(with_retries(true, attempt)).await
            }
            outcome => outcome,
        }
    }

    async fn on_object(
        &self,
        method: Verb,
        name: &str,
        headers: &HeaderMap,
        body: Option<Body>,
    ) -> Result<Reply, ApiError> {
        let verb = Method::try_from(method.to_str()).map_err(Error::from)?;
        self.send(verb, headers, body, |it| it.object(method, name, S3_REQUEST_LIFETIME)).await
    }

    pub async fn get(&self, name: &str) -> Result<Option<Vec<u8>>, ApiError> {
        let reply = self.on_object(Verb::Get, name, &HeaderMap::new(), None).await;
        Ok(reply.or_missing()?.map(|reply| reply.body().to_vec()))
    }

    pub async fn get_part(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>, ApiError> {
        let range = HeaderValue::try_from(format!("bytes={}-{}", range.start, range.end - 1));
        let headers = HeaderMap::from_iter([(RANGE, range.map_err(Error::from)?)]);
        let reply =
            self.on_object(Verb::Get, name, &headers, None).await.or_none_on(&[404, 416])?;
        Ok(reply.map(|reply| reply.body().to_vec()).unwrap_or_default())
    }

    pub async fn exists(&self, name: &str) -> Result<bool, ApiError> {
        let reply = self.on_object(Verb::Head, name, &HeaderMap::new(), None).await;
        Ok(reply.or_missing()?.is_some())
    }

    /// Creates the bucket if it must. `false` means that another write won. `only_if_absent` is
    /// best effort: some servers refuse the condition, and some ignore it.
    pub async fn put(
        &self,
        name: &str,
        content: Body,
        only_if_absent: bool,
    ) -> Result<bool, ApiError> {
        let (lacks_conditions, mut creation) = (&self.client.lacks_conditions, None);
        loop {
            let is_conditional = only_if_absent && !lacks_conditions.load(Relaxed);
            let condition = is_conditional.then(|| (IF_NONE_MATCH, HeaderValue::from_static("*")));
            let headers = HeaderMap::from_iter(condition);
            let outcome = self.on_object(Verb::Put, name, &headers, Some(content.clone()));
            let Err(error) = outcome.await else { return Ok(true) };
            match error.status() {
                Some(409 | 412) if is_conditional => return Ok(false),
                Some(501) if is_conditional => lacks_conditions.store(true, Relaxed),
                Some(404) if creation.is_none() => match self.create().await {
                    Err(error) if error.status() != Some(409) => return Err(error),
                    // Some servers call a bucket of our own a conflict too, so the write decides.
                    outcome => creation = Some(outcome),
                },
                Some(403 | 404) => return Err(creation.and_then(Result::err).unwrap_or(error)),
                _ => return Err(error),
            }
        }
    }

    async fn create(&self) -> Result<(), ApiError> {
        let body = Some(self.signer()?.creation().1.into());
        let created = self.send(Method::PUT, &HeaderMap::new(), body, |it| it.creation().0).await;
        created.map(drop)
    }

    pub async fn delete(&self, name: &str) -> Result<(), ApiError> {
        self.on_object(Verb::Delete, name, &HeaderMap::new(), None).await.or_missing().map(drop)
    }

    /// The names directly under `prefix`, with it removed; those of folders end in `/`.
    pub async fn list(&self, prefix: &str) -> Result<Vec<String>, ApiError> {
        let (mut names, mut after) = (Vec::new(), None::<String>);
        loop {
            let sign = |signer: S3Signer| signer.listing(prefix, Some("/"), after.as_deref());
            let reply = self.send(Method::GET, &HeaderMap::new(), None, sign).await.or_missing()?;
            let Some(reply) = reply else { return Ok(names) };
            let page = S3Page::parse(reply.body(), prefix).map_err(|it| reply.unexpected(it))?;
            names.extend(page.names);
            if page.next.is_none() || page.next == after {
                return Ok(names);
            }
            after = page.next;
        }
    }

    /// Whether another key can read the object, which must exist. Where each project has its own
    /// buckets, a key of another project gets a 404.
    pub async fn admits(&self, key: &ApplicationCredential, name: &str) -> Result<bool, ApiError> {
        let mut trial = self.clone();
        trial.client.key = key.clone();
        Ok(trial.exists(name).await.or_none_on(&[401, 403])?.unwrap_or(false))
    }
}

#[cfg(test)]
mod tests;
