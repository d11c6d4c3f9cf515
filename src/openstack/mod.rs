//! An OpenStack client: credentials, catalog, one HTTP core, and one thin file per service.
//! It knows nothing of clusters.

mod body;
mod by_id;
mod catalog;
pub mod cinder;
mod clock;
mod credentials;
pub mod designate;
mod error;
pub mod glance;
pub mod keystone;
mod listed;
mod login;
pub mod metadata;
#[cfg(test)]
pub mod mock;
pub mod neutron;
pub mod nova;
pub mod octavia;
mod oidc;
mod paging;
mod polled;
pub mod quota;
mod request;
mod retry;
mod roots;
pub mod s3;
mod secrets;
mod service;
mod settings;
mod shapes;
mod source;
pub mod swift;
mod swift_bulk;
pub mod swift_info;
pub mod tags;
pub mod temporary_url;
mod tls;
mod tokens;
mod transport;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use jiff::Timestamp;
use nodeup_bundle::S3Access;
use reqwest::Method;
use tokio::sync::{OnceCell, Semaphore};
use url::Url;

pub use self::body::Body;
pub use self::by_id::Identified;
use self::catalog::Catalog;
pub use self::credentials::ApplicationCredential;
use self::credentials::Credentials;
pub use self::error::{ApiError, OrMissing};
pub use self::listed::{Listed, Listings, Need, PerType};
pub use self::polled::Polled;
pub use self::request::{Request, escape, escape_path};
pub use self::secrets::Ask;
pub use self::service::Service;
use self::settings::{Environment, Settings};
pub use self::shapes::Link;
use self::tls::Tls;
use self::tokens::{LoginInfo, Tokens};
pub use self::transport::Reply;
use self::transport::{Transport, Verification};
use crate::error::{Context, Error, Result};

/// Requests in flight to one service; more would only queue there, or trip its rate limit.
const CONCURRENCY: usize = 8;

/// One project in one region, logged in. Clones share the token and the connections.
#[derive(Clone)]
pub struct Cloud {
    shared: Arc<Shared>,
    verification: Verification,
    /// Whether its requests are exempt from [`CONCURRENCY`].
    is_urgent: bool,
}

struct Shared {
    tls: Tls,
    transport: Transport,
    tokens: Tokens,
    catalog: Catalog,
    login: LoginInfo,
    /// Whether the object store has answered as Ceph RGW does.
    has_rgw: AtomicBool,
    slots: [Semaphore; Service::ALL.len()],
}

impl Cloud {
    /// The token comes with the catalog, and versions are not discovered.
    async fn log_in(
        settings: Settings,
        verification: Verification,
        ask: Option<Ask>,
    ) -> Result<Self> {
        let unusable = || format!("cannot use the OpenStack credentials from {}", settings.source);
        let credentials = Credentials::read(&settings, ask).context(unusable)?;
        let tls = Tls::read(&settings).context(unusable)?;
        let transport = Transport::new(&tls, &credentials.auth_url).context(unusable)?;
        let (tokens, login) = Tokens::start(credentials, &transport, verification).await?;
        let auth_url = &tokens.credentials.auth_url;
        let catalog = Catalog::new(&login.catalog, &settings, auth_url, &login.project.id)
            .context(unusable)?;
        catalog.warnings(&settings).iter().for_each(|warning| tracing::warn!("{warning}"));
        let slots = Service::ALL.map(|_| Semaphore::new(CONCURRENCY));
        login.clock.skew().inspect(|skew| tracing::warn!("{skew}"));
        let has_rgw = AtomicBool::new(false);
        let shared = Shared { tls, transport, tokens, catalog, login, has_rgw, slots };
        Ok(Self { shared: Arc::new(shared), verification, is_urgent: false })
    }

    /// For the few requests that must not wait behind thousands of others.
    pub fn urgent(self) -> Self {
        Self { is_urgent: true, ..self }
    }

    /// By Keystone's clock.
    pub fn now(&self) -> Timestamp {
        self.shared.login.clock.now()
    }

    pub fn project_id(&self) -> &str {
        &self.shared.login.project.id
    }

    pub fn project_name(&self) -> &str {
        &self.shared.login.project.name
    }

    pub fn user_id(&self) -> &str {
        &self.shared.login.user.id
    }

    pub fn user_name(&self) -> &str {
        &self.shared.login.user.name
    }

    /// The names of the login's roles in the project, implied ones included.
    pub fn roles(&self) -> &[String] {
        &self.shared.login.roles
    }

    /// Empty on a cloud whose catalog names no region.
    pub fn region(&self) -> &str {
        &self.shared.catalog.region
    }

    /// The region in which we look for this service, which its own setting may name.
    pub fn region_of(&self, service: Service) -> &str {
        self.shared.catalog.region_of(service)
    }

    /// `public`, `internal` or `admin`.
    pub fn interface(&self) -> &str {
        &self.shared.catalog.interface
    }

    /// Keystone's address, ending in `/v3`.
    pub fn auth_url(&self) -> &str {
        self.shared.tokens.credentials.auth_url.as_str()
    }

    /// Where the user named a CA file, if there is one.
    pub fn ca_place(&self) -> Option<String> {
        self.shared.tls.ca.as_ref().map(|_| self.shared.tls.ca_place())
    }

    /// Whether servers' certificates go unchecked.
    pub fn is_insecure(&self) -> bool {
        self.shared.tls.insecure || self.verification == Verification::Skipped
    }

    /// The application credential that we logged in with, if it was one.
    pub fn application_credential(&self) -> Option<&ApplicationCredential> {
        self.shared.tokens.application_credential.as_ref()
    }

    /// Whether we logged in with an application credential that may not make or delete others.
    pub fn is_restricted(&self) -> bool {
        self.shared.login.is_restricted
    }

    pub fn has(&self, service: Service) -> bool {
        self.shared.catalog.root(service).is_ok()
    }

    pub fn url(&self, service: Service, path: &str) -> Result<Url> {
        // URL parsing would resolve these, and so address something else.
        if path.split('/').any(|segment| matches!(segment, "." | "..")) {
            return Err(Error::new(format!("`{path}` is not a valid path")));
        }
        let root = self.shared.catalog.root(service)?.as_str().trim_end_matches('/');
        Ok(format!("{root}{path}").parse()?)
    }

    /// `path` is below the service's versioned root. Names in it must go through [`escape`].
    pub fn get(&self, service: Service, path: impl Into<String>) -> Request {
        Request::new(self, Method::GET, service, path.into())
    }

    pub fn head(&self, service: Service, path: impl Into<String>) -> Request {
        Request::new(self, Method::HEAD, service, path.into())
    }

    pub fn post(&self, service: Service, path: impl Into<String>) -> Request {
        Request::new(self, Method::POST, service, path.into())
    }

    pub fn put(&self, service: Service, path: impl Into<String>) -> Request {
        Request::new(self, Method::PUT, service, path.into())
    }

    pub fn delete(&self, service: Service, path: impl Into<String>) -> Request {
        Request::new(self, Method::DELETE, service, path.into())
    }
}

/// Logs in once, on first use, so that a command that needs no cloud needs no credentials.
#[derive(Clone, Default)]
pub struct LazyCloud {
    os_cloud: Option<String>,
    ask: Option<Ask>,
    cloud: Arc<OnceCell<Cloud>>,
    s3: Arc<OnceCell<s3::Client>>,
    s3_source: s3::Source,
}

impl LazyCloud {
    /// `os_cloud` names an entry of clouds.yaml, and beats `OS_CLOUD`.
    pub fn new(os_cloud: Option<String>) -> Self {
        Self { os_cloud, ..Self::default() }
    }

    /// The same login, but the S3 server of a backup store. `published` is what control planes have.
    pub fn for_backups(&self, published: Option<S3Access>) -> Self {
        Self { s3: Arc::default(), s3_source: s3::Source::Backups(published), ..self.clone() }
    }

    /// Whether the variables name an S3 server for backups.
    pub fn names_backup_s3(&self) -> bool {
        let environment = Environment::current();
        [s3::BACKUP_ENDPOINT, "S3_ENDPOINT"].iter().any(|name| environment.variable(name).is_some())
    }

    /// With `ask`, a password or passcode that the settings lack is asked for.
    pub fn asking(self, ask: Option<Ask>) -> Self {
        Self { ask, ..self }
    }

    pub async fn get(&self) -> Result<Cloud> {
        self.get_skipping_verification(false).await
    }

    /// Whether there are credentials to log in with. Makes no request.
    pub fn is_configured(&self) -> bool {
        Settings::find(self.os_cloud.as_deref(), &Environment::current()).is_ok()
    }

    /// By Keystone's clock after a login, else by that of the S3 server, else by ours.
    pub fn now(&self) -> Timestamp {
        let of_cloud = self.cloud.get().map(|cloud| cloud.shared.login.clock);
        of_cloud.or(self.s3.get().map(s3::Client::clock)).unwrap_or_default().now()
    }

    /// Returns once every write that was sent has had its reply, and so shows in listings.
    pub async fn settled(&self) {
        if let Some(cloud) = self.cloud.get() {
            cloud.shared.transport.settled().await;
        }
        if let Some(s3) = self.s3.get() {
            s3.transport.settled().await;
        }
    }

    /// Needs no login, but trusts the cloud's CA if one is set up.
    pub async fn s3(&self) -> Result<s3::Client> {
        let set_up = async || {
            let environment = Environment::current();
            let settings = Settings::find(self.os_cloud.as_deref(), &environment);
            let tls =
                Tls::read(&settings.unwrap_or_else(|_| Settings::from_variables(&environment)))?;
            self.s3_source.client(|name| environment.variable(name), tls)
        };
        self.s3.get_or_try_init(set_up).await.cloned()
    }

    /// With `skip`, the cloud returned accepts any certificate, whatever the credentials say.
    /// Other users of the same login keep checking.
    pub async fn get_skipping_verification(&self, skip: bool) -> Result<Cloud> {
        let verification = if skip { Verification::Skipped } else { Verification::AsConfigured };
        let log_in = async || {
            let settings = Settings::find(self.os_cloud.as_deref(), &Environment::current())?;
            Box::pin(Cloud::log_in(settings, verification, self.ask)).await
        };
        let cloud = self.cloud.get_or_try_init(log_in).await?;
        Ok(Cloud { verification, ..cloud.clone() })
    }
}

#[cfg(test)]
mod tests;
