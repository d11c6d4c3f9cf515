//! The boot service's HTTPS. Any pod can reach it, so no caller may take more than its share.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Read};
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::{Body, Frame, Incoming};
use hyper::header::{AUTHORIZATION, CONTENT_LENGTH};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use jiff::Timestamp;
use nodeup_bundle::workers::nodeup_url_path;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::{Refusal, Service};
use crate::endpoints::BUNDLE_URL_PATH;

pub const MOST_PER_CALLER: usize = 4;
/// With a socket and a file each, this leaves half of the usual 1024 descriptors to the process.
const MOST_CONNECTIONS: usize = 256;
/// For the handshake, and again for the request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const REPLY_TIMEOUT: Duration = Duration::from_mins(5);
const CHUNK: usize = 16 << 10;

type Reply = Response<Either<Full<Bytes>, Chunks>>;

pub fn run(service: &Arc<Service>, listener: std::net::TcpListener) -> Result<()> {
    let tls = acceptor(service.keys.api_server.as_bytes())?;
    listener.set_nonblocking(true)?;
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_io().enable_time().max_blocking_threads(4).build()?.block_on(async {
        let listener = TcpListener::from_std(listener)?;
        let mut callers = Callers::default();
        loop {
            let Ok((socket, from)) = listener.accept().await else {
                // A lack of descriptors would fail again at once.
                sleep(Duration::from_millis(200)).await;
                continue;
            };
            if let Some(caller) = callers.admit(from.ip().to_canonical()) {
                tokio::spawn(converse(Arc::clone(service), tls.clone(), socket, caller));
            }
        }
    })
}

fn acceptor(identity: &[u8]) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_slice_iter(identity).collect::<Result<_, _>>()?;
    let config = ServerConfig::builder_with_provider(nodeup_bundle::trust::crypto())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_slice(identity)?)?;
    Ok(Arc::new(config).into())
}

/// Each open connection holds one reference to its caller's address.
#[derive(Default)]
struct Callers(BTreeMap<IpAddr, Weak<IpAddr>>);

impl Callers {
    fn admit(&mut self, address: IpAddr) -> Option<Arc<IpAddr>> {
        self.0.retain(|_, caller| caller.strong_count() > 0);
        let all: usize = self.0.values().map(Weak::strong_count).sum();
        let known = self.0.entry(address).or_default();
        if all >= MOST_CONNECTIONS || known.strong_count() >= MOST_PER_CALLER {
            return None;
        }
        let caller = known.upgrade().unwrap_or_else(|| Arc::new(address));
        *known = Arc::downgrade(&caller);
        Some(caller)
    }
}

/// A connection that fails is its caller's to report.
async fn converse(service: Arc<Service>, tls: TlsAcceptor, socket: TcpStream, caller: Arc<IpAddr>) {
    let Ok(Ok(stream)) = timeout(REQUEST_TIMEOUT, tls.accept(socket)).await else { return };
    let answer = service_fn(|request| answer(Arc::clone(&service), request, *caller));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT)
        .keep_alive(false)
        .max_buf_size(CHUNK)
        .serve_connection(TokioIo::new(stream), answer);
    let _ = timeout(REPLY_TIMEOUT, connection).await;
}

async fn answer(
    service: Arc<Service>,
    request: Request<Incoming>,
    caller: IpAddr,
) -> Result<Reply, Infallible> {
    let path = request.uri().path();
    if request.method() != Method::GET {
        return Ok(text(StatusCode::METHOD_NOT_ALLOWED, "only GET is served here".into()));
    }
    if path != BUNDLE_URL_PATH {
        let file = path.strip_prefix(&nodeup_url_path("")).and_then(|it| service.builds.open(it));
        let lacking = || text(StatusCode::NOT_FOUND, "this control plane has no such file".into());
        return Ok(file.and_then(download).unwrap_or_else(lacking));
    }
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let token = header.and_then(|it| it.strip_prefix("Bearer ")).unwrap_or_default().to_owned();
    // It waits for the API server.
    let work = move || service.bundle(&token, caller, Timestamp::now());
    Ok(match tokio::task::spawn_blocking(work).await {
        Ok(Ok(bundle)) => text(StatusCode::OK, bundle),
        Ok(Err(Refusal::Denied(why))) => text(StatusCode::FORBIDDEN, why),
        Ok(Err(Refusal::NotYet(why))) => text(StatusCode::SERVICE_UNAVAILABLE, why),
        Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
    })
}

fn text(status: StatusCode, text: String) -> Reply {
    let mut reply = Response::new(Either::Left(text.into()));
    *reply.status_mut() = status;
    reply
}

fn download(file: File) -> Option<Reply> {
    let reply = Response::builder().header(CONTENT_LENGTH, file.metadata().ok()?.len());
    reply.body(Either::Right(Chunks(file))).ok()
}

/// A file that is read as it is sent, since fifty workers may ask at once.
struct Chunks(File);

impl Body for Chunks {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let mut chunk = vec![0; CHUNK];
        let frame = self.0.read(&mut chunk).map(|length| {
            chunk.truncate(length);
            (length > 0).then(|| Frame::data(chunk.into()))
        });
        Poll::Ready(frame.transpose())
    }
}
