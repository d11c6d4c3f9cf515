//! A scripted cloud on loopback, for behaviour that no honest service shows on request.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::settings::Settings;
use super::tls::Tls;
use super::transport::Verification;
use super::{Ask, Cloud, LazyCloud, Service, s3};
use crate::error::Result;

#[derive(Clone)]
pub struct Received {
    pub head: Parts,
    pub body: Bytes,
    /// How many requests of its sort, logins or others, came before it.
    pub number: usize,
}

impl Received {
    pub fn header(&self, name: &str) -> &str {
        self.head.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    fn is_login(&self) -> bool {
        self.head.uri.path() == "/v3/auth/tokens"
    }
}

pub struct Mock {
    pub origin: String,
    seen: Arc<Mutex<Vec<Received>>>,
}

pub fn reply(status: u16, body: Value) -> Response {
    (axum::http::StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

pub fn with_header(mut response: Response, name: &'static str, value: &str) -> Response {
    response.headers_mut().insert(name, value.parse().unwrap());
    response
}

/// Token `t<number>`, issued at noon in 2001 by the server's clock, for every service.
pub fn grant(login: &Received, expires_at: &str) -> Response {
    let url = format!("http://{}", login.header("host"));
    let catalog = Service::ALL.map(|service| {
        json!({ "type": service.types()[0], "endpoints": [{ "interface": "public", "url": url }] })
    });
    let token = json!({
        "expires_at": format!("2001-01-01T{expires_at}.000000Z"),
        "user": { "id": "u1" }, "project": { "id": "p1" }, "catalog": catalog,
    });
    let response = reply(201, json!({ "token": token }));
    let response = with_header(response, "date", "Mon, 01 Jan 2001 12:00:00 GMT");
    with_header(response, "x-subject-token", &format!("t{}", login.number))
}

pub trait Script: Fn(&Received) -> Response + Clone + Send + Sync + 'static {}
impl<F: Fn(&Received) -> Response + Clone + Send + Sync + 'static> Script for F {}

impl Mock {
    pub async fn start(services: impl Script) -> Self {
        Self::with_keystone(|login: &Received| grant(login, "13:00:00"), services).await
    }

    pub async fn with_keystone(keystone: impl Script, services: impl Script) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let seen = Arc::new(Mutex::new(Vec::<Received>::new()));
        let log = Arc::clone(&seen);
        let serve = move |head: Parts, body: Bytes| async move {
            let (mut request, mut log) = (Received { head, body, number: 0 }, log.lock().unwrap());
            request.number = log.iter().filter(|old| old.is_login() == request.is_login()).count();
            log.push(request.clone());
            if request.is_login() { keystone(&request) } else { services(&request) }
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(serve)).into_future());
        Self { origin, seen }
    }

    pub async fn cloud(&self) -> Cloud {
        self.log_in(&[("username", "ann"), ("password", "hunter2")], None).await.unwrap()
    }

    pub async fn log_in(&self, settings: &[(&str, &str)], ask: Option<Ask>) -> Result<Cloud> {
        let settings = Settings::of(&[&[("auth_url", &*self.origin)], settings].concat());
        Cloud::log_in(settings, Verification::AsConfigured, ask).await
    }

    pub fn received(&self) -> Vec<Received> {
        self.seen.lock().unwrap().clone()
    }

    pub fn logins(&self) -> usize {
        self.seen.lock().unwrap().iter().filter(|seen| seen.is_login()).count()
    }

    /// Every request but the logins, as `METHOD /path?query`.
    pub fn requests(&self) -> Vec<String> {
        let seen = self.seen.lock().unwrap();
        let others = seen.iter().filter(|seen| !seen.is_login());
        others.map(|seen| format!("{} {}", seen.head.method, seen.head.uri)).collect()
    }
}

impl LazyCloud {
    /// Logs in with these `OS_*` variables, whatever the process's own are.
    pub async fn with_variables(variables: &[(&str, String)]) -> Result<Self> {
        let keys: Vec<String> =
            variables.iter().map(|(name, _)| name[3..].to_lowercase()).collect();
        let pairs: Vec<_> = keys.iter().zip(variables).map(|(key, v)| (&**key, &*v.1)).collect();
        let cloud = Cloud::log_in(Settings::of(&pairs), Verification::AsConfigured, None).await?;
        Ok(Self { cloud: Arc::new(cloud.into()), ..Self::new(None) })
    }

    /// Uses this S3 server, whatever the process's variables say.
    pub fn with_s3(endpoint: &str) -> Self {
        let variable =
            |name: &str| Some(if name == "S3_ENDPOINT" { endpoint } else { "x" }.to_owned());
        let client = s3::Client::from_variables("", variable, Tls::default()).unwrap();
        Self { s3: Arc::new(client.into()), ..Self::new(None) }
    }
}
