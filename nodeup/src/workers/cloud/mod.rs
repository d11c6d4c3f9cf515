//! Nova and Neutron, reached with the add-ons' credential. No write is repeated here, but for one
//! that was turned away with an expired token.

mod neutron;
mod nova;
mod refusal;

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use nodeup_bundle::catalog;
use nodeup_bundle::workers::CloudAccess;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::Body;
use ureq::http::{Request, Response};

pub use self::neutron::{FloatingIp, Port};
pub use self::nova::Server;
pub use self::refusal::{NotSent, Refusal, leaves_doubt};
use super::sync::locked;
use super::term::Term;
use crate::http::{self, Client};
use crate::keystone;

/// How often one listing reads a page again.
const MAX_STEPS_BACK: u32 = 50;

#[derive(Clone, Copy)]
enum Service<'a> {
    /// With the microversion.
    Nova(&'a str),
    Neutron,
}

pub struct Cloud {
    term: Arc<Term>,
    access: Mutex<CloudAccess>,
    session: Mutex<Option<Arc<Session>>>,
    doubted_at: Mutex<Option<Instant>>,
}

struct Session {
    access: CloudAccess,
    client: Client,
    token: String,
    project: String,
    nova: String,
    neutron: String,
}

/// One page of a listing, which every service keeps under the name of what it lists.
#[derive(Deserialize)]
struct Page<T> {
    #[serde(alias = "servers", alias = "ports", alias = "floatingips")]
    items: Vec<T>,
    #[serde(default, alias = "servers_links", alias = "ports_links", alias = "floatingips_links")]
    links: Vec<PageLink>,
}

#[derive(Deserialize)]
struct PageLink {
    rel: String,
    href: String,
}

#[derive(Deserialize)]
struct One<T> {
    #[serde(alias = "server", alias = "port", alias = "floatingip")]
    item: T,
}

impl Session {
    fn start(access: CloudAccess) -> Result<Self> {
        #[derive(Deserialize)]
        struct Reply {
            token: Token,
        }
        #[derive(Deserialize)]
        struct Token {
            project: nova::Link,
            catalog: Vec<catalog::Entry>,
        }
        let client = Client::cloud(&access.egress)?;
        let url = format!("{}/auth/tokens", access.auth_url);
        let (token, reply) = keystone::sign_in(&client, &url, &access.credential)?;
        let Token { project, catalog } = http::parse::<Reply>(reply)?.token;
        let root = |types: &'static [&'static str; 1], version| -> Result<String> {
            let (CloudAccess { region, interface, .. }, [kind]) = (&access, types);
            let url = catalog::find(&catalog, types, Some(version), region, interface);
            let url = url.with_context(|| {
                format!("the cloud's catalog has no {interface} `{kind}` endpoint in {region}")
            })?;
            let root = catalog::versioned_root(url, Some(version), &project.id, false);
            Ok(root.map_err(|why| anyhow!("the `{kind}` endpoint is not valid: {why}"))?.into())
        };
        let (nova, neutron) = (root(&["compute"], "v2.1")?, root(&["network"], "v2.0")?);
        Ok(Self { access, client, token, project: project.id, nova, neutron })
    }
}

impl Cloud {
    pub fn new(term: Arc<Term>, access: CloudAccess) -> Self {
        let access = Mutex::new(access);
        Self { term, access, session: Mutex::default(), doubted_at: Mutex::default() }
    }

    pub fn follow(&self, access: &CloudAccess) {
        locked(&self.access).clone_from(access);
    }

    /// When a write last ended without a word on whether it was done.
    pub fn doubted_at(&self) -> Option<Instant> {
        *locked(&self.doubted_at)
    }

    /// Threads that need a new session at the same time share one.
    fn session(&self, expired: Option<&Session>) -> Result<Arc<Session>> {
        let access = locked(&self.access).clone();
        let mut kept = locked(&self.session);
        kept.take_if(|it| it.access != access || expired.is_some_and(|old| old.token == it.token));
        match &*kept {
            Some(session) => Ok(Arc::clone(session)),
            // Keystone's status must not pass for that of the request that needed the session.
            None => match Session::start(access) {
                Ok(session) => Ok(Arc::clone(kept.insert(Arc::new(session)))),
                Err(error) => Err(NotSent(format!("{error:#}")).into()),
            },
        }
    }

    fn call(
        &self,
        service: Service,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Response<Body>> {
        let send = |session: &Session| {
            self.term.check()?;
            let Session { client, token, nova, neutron, .. } = session;
            let request = Request::builder().method(method).header("X-Auth-Token", token);
            let request = match service {
                Service::Nova(version) => request
                    .uri(format!("{nova}{path}"))
                    .header("OpenStack-API-Version", format!("compute {version}")),
                Service::Neutron => request.uri(format!("{neutron}{path}")),
            };
            let request = request.header("Accept", "application/json");
            match body.map(Value::to_string) {
                Some(body) => {
                    client.call(request.header("Content-Type", "application/json").body(body)?)
                }
                None => client.call(request.body(())?),
            }
        };
        let session = self.session(None)?;
        match send(&session) {
            Err(error) if http::status_of(&error) == Some(401) => {
                send(&*self.session(Some(&session))?)
            }
            outcome => outcome,
        }
    }

    fn get<T: DeserializeOwned>(&self, service: Service, path: &str) -> Result<T> {
        http::parse(self.call(service, "GET", path, None)?)
    }

    fn show<T: DeserializeOwned>(&self, service: Service, path: &str) -> Result<Option<T>> {
        Ok(http::unless_status(404, self.get::<One<T>>(service, path))?.map(|one| one.item))
    }

    /// `path` has a query. Only the marker is taken from a link, which may name another host.
    fn list<T: DeserializeOwned>(&self, service: Service, path: &str) -> Result<Vec<T>> {
        // For each page read: the marker that follows it, and how many items came before it.
        let (mut items, mut trail) = (Vec::new(), Vec::<(String, usize)>::new());
        let mut steps_back = 0..MAX_STEPS_BACK;
        loop {
            let marker = trail.last().map(|(marker, _)| format!("&marker={}", escape(marker)));
            let page: Page<T> =
                match self.get(service, &(path.to_owned() + &marker.unwrap_or_default())) {
                    Ok(page) => page,
                    // The marker's item was deleted meanwhile, so its page is read again.
                    Err(error) => {
                        let is_gone = matches!(http::status_of(&error), Some(400 | 404));
                        let last = trail.pop().filter(|_| is_gone && steps_back.next().is_some());
                        items.truncate(last.ok_or(error)?.1);
                        continue;
                    }
                };
            let link = page.links.iter().find(|link| link.rel == "next" && !page.items.is_empty());
            let Some(link) = link else {
                items.extend(page.items);
                return Ok(items);
            };
            let marker = catalog::marker_in(&link.href).context("a next link has no marker")?;
            // The marker was ignored, and this page is one that we have.
            if trail.iter().any(|(seen, _)| *seen == marker) {
                return Ok(items);
            }
            trail.push((marker, items.len()));
            items.extend(page.items);
        }
    }

    /// An error is a [`Refusal`] if the cloud has said no.
    fn write<T>(
        &self,
        service: Service,
        (method, path): (&str, &str),
        body: Option<&Value>,
        read: impl FnOnce(Response<Body>) -> Result<T>,
    ) -> Result<T> {
        self.call(service, method, path, body).and_then(read).map_err(|error| {
            if leaves_doubt(&error) {
                *locked(&self.doubted_at) = Some(Instant::now());
            }
            refusal::explained(error, service)
        })
    }

    fn create<T: DeserializeOwned>(&self, service: Service, path: &str, body: &Value) -> Result<T> {
        self.write(service, ("POST", path), Some(body), http::parse)
    }

    fn change(&self, service: Service, method: &str, path: &str, body: &Value) -> Result<()> {
        self.write(service, (method, path), Some(body), discard)
    }

    fn delete(&self, service: Service, path: &str) -> Result<()> {
        http::unless_status(404, self.write(service, ("DELETE", path), None, discard)).map(drop)
    }
}

/// A connection is used again only if its reply was read.
fn discard(reply: Response<Body>) -> Result<()> {
    http::read(reply).map(drop)
}

fn escape(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// Services send `null` for an empty text or list.
fn or_empty<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(from)?.unwrap_or_default())
}
