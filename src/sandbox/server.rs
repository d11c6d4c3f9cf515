//! Puts each service on a loopback port of its own and hands it its requests.

use std::fs::File;
use std::io::Write;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, PoisonError};

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::request::Parts;
use axum::response::Response;
use clap::ValueEnum;
use serde_json::json;
use tokio::net::TcpListener;

use super::cloud::Cloud;
use super::fixtures::{self, DOMAIN, PROJECT, REGION, USER};
use super::http::{Answer, Request};
use super::{
    Options, Service, cinder, designate, discovery, glance, keystone, neutron, nova, octavia, swift,
};
use crate::error::{Context, Result};

const LARGEST_BODY: usize = 256 << 20;

struct Shared {
    cloud: Mutex<Cloud>,
    latency: std::time::Duration,
    log: Option<File>,
}

/// Serves a new, empty cloud for as long as the runtime lives. Returns the variables to log in with.
pub async fn start(options: Options) -> Result<Vec<(&'static str, String)>> {
    let log = options.log.as_ref().map(|path| {
        File::create(path).context(|| format!("could not create the log {}", path.display()))
    });
    let (log, latency) = (log.transpose()?, options.latency.unwrap_or_default());
    let mut cloud = Cloud::new(options);
    fixtures::install(&mut cloud);

    let mut listeners = Vec::new();
    for &service in [Service::Keystone].iter().chain(Service::value_variants()) {
        if !cloud.options.without.contains(&service) {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
            let listener = listener.context(|| "could not listen on loopback")?;
            cloud.origins.push((service, format!("http://{}", listener.local_addr()?)));
            listeners.push((service, listener));
        }
    }
    let mut variables = vec![
        ("OS_AUTH_URL", format!("{}/v3", cloud.origin(Service::Keystone))),
        ("OS_IDENTITY_API_VERSION", "3".into()),
        ("OS_REGION_NAME", REGION.into()),
        ("OS_PROJECT_NAME", PROJECT.into()),
        ("OS_PROJECT_DOMAIN_NAME", DOMAIN.into()),
        ("OS_USERNAME", USER.into()),
        ("OS_USER_DOMAIN_NAME", DOMAIN.into()),
        ("OS_PASSWORD", cloud.identity.password.clone()),
    ];
    let swift_region = cloud.options.variant.region(Service::Swift);
    if swift_region != REGION {
        variables.push(("OS_OBJECT_STORE_REGION_NAME", swift_region.into()));
    }

    let shared = Arc::new(Shared { cloud: Mutex::new(cloud), latency, log });
    for (service, listener) in listeners {
        let routes = axum::Router::new().fallback(serve).layer(DefaultBodyLimit::max(LARGEST_BODY));
        tokio::spawn(
            axum::serve(listener, routes.with_state((service, shared.clone()))).into_future(),
        );
    }
    Ok(variables)
}

async fn serve(
    State((service, shared)): State<(Service, Arc<Shared>)>,
    head: Parts,
    body: Bytes,
) -> Response {
    if !shared.latency.is_zero() {
        tokio::time::sleep(shared.latency).await;
    }
    let mut request = Request::new(service, head, body);
    let mut cloud = shared.cloud.lock().unwrap_or_else(PoisonError::into_inner);
    if service == Service::Swift {
        request.id = swift::transaction_id(&cloud);
    }
    cloud.catch_up();
    let reply = answer(&mut cloud, &request).unwrap_or_else(|fault| fault.reply(&request));
    if let Some(mut log) = shared.log.as_ref() {
        // The query is left out: a temporary URL's is a secret.
        let line = json!({
            "time": jiff::Timestamp::now(), "service": service.catalog_type(), "id": request.id,
            "method": request.method, "path": request.path, "status": reply.status,
        });
        if let Err(error) = log.write_all(format!("{line}\n").as_bytes()) {
            tracing::warn!("could not write the sandbox's log: {error}");
        }
    }
    reply.into_response(&request)
}

fn answer(cloud: &mut Cloud, request: &Request) -> Answer {
    if let Some(document) = discovery::document(cloud, request) {
        return Ok(document);
    }
    let handle = match request.service {
        // These two decide for themselves who needs a token.
        Service::Keystone => return keystone::handle(cloud, request),
        Service::Swift => return swift::handle(cloud, request),
        Service::Glance => glance::handle,
        Service::Nova => nova::handle,
        Service::Neutron => neutron::handle,
        Service::Cinder => cinder::handle,
        Service::Octavia => octavia::handle,
        Service::Designate => designate::handle,
    };
    keystone::authorize(cloud, request)?;
    if request.method == "GET" {
        return handle(cloud, request);
    }
    cloud.atomically(request.service, |cloud| handle(cloud, request))
}
