//! A small client for reading the Kubernetes API.

use std::time::Duration;

use reqwest::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::relay::{Bastion, Relay};
use super::tls;
use crate::error::{Error, Result};
use crate::pki::Issued;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const PAGE_SIZE: &str = "500";

/// Where the API is, how to know it, and who we are to it.
pub struct Access<'a> {
    pub server: &'a str,
    pub tls_server_name: &'a str,
    pub ca_pem: &'a str,
    pub login: Issued,
}

/// Its errors are marked transient: any of them may pass while a cluster comes up.
pub struct Client {
    http: reqwest::Client,
    base: String,
    /// The API's place, as errors name it.
    place: String,
    relay: Option<Relay>,
}

impl Client {
    pub async fn connect(access: &Access<'_>, via: Option<&Bastion<'_>>) -> Result<Self> {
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
        Self::new(http, "http://localhost", "through kubectl".into(), Some(kubectl))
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
        Ok(Self { http: http.build()?, base: base.trim_end_matches('/').into(), place, relay })
    }

    /// `None` if there is no such object.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        self.read(path, &[]).await
    }

    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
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
            let query = [("limit", PAGE_SIZE), ("continue", &cursor.next)];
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
        #[derive(Deserialize)]
        struct Status {
            message: String,
        }
        let broken = |error: reqwest::Error| self.failure(root_cause(&error));
        let request = self.http.get(format!("{}{path}", self.base)).query(query);
        let reply = request.send().await.map_err(broken)?;
        tracing::debug!("Kubernetes: GET {path}: {}", reply.status());
        match reply.status() {
            StatusCode::OK => reply.json().await.map(Some).map_err(broken),
            StatusCode::NOT_FOUND => Ok(None),
            status => {
                let said = reply.json().await.map(|Status { message }| format!(": {message}"));
                Err(self.failure(Error::new(format!(
                    "GET {path} gave {status}{}",
                    said.unwrap_or_default()
                ))))
            }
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
