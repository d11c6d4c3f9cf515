//! A Kubernetes API on loopback, with mutual TLS under the cluster's real CA.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rcgen::{CertificateParams, Issuer, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::support::{World, text};

type Objects = Arc<Mutex<HashMap<String, Value>>>;

pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    pub body: Value,
}

pub struct MockApi {
    pub port: u16,
    objects: Objects,
}

/// Serves under `server_name` alone, to clients with a certificate from the cluster's CA, and
/// returns the port. A reply's `code`, if it has one, is its status, and null is no reply at all.
pub fn listen(
    world: &World,
    cluster: &str,
    server_name: &str,
    reply: impl Fn(Request) -> Value + Send + Sync + 'static,
) -> u16 {
    let keys = world.api.get("object-store", &format!("/kops/{cluster}/documents/keys.json"));
    let ca = &keys["data"]["keysets"]["kubernetes-ca"]["keys"][0];
    let tls = Arc::new(tls(text(&ca["certPem"]), text(&ca["keyPem"]), server_name));
    let (listener, reply) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(reply));
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for socket in listener.incoming().map(Result::unwrap) {
            let (connection, reply) = (ServerConnection::new(tls.clone()).unwrap(), reply.clone());
            std::thread::spawn(move || answer(StreamOwned::new(connection, socket), &*reply));
        }
    });
    port
}

pub fn not_found() -> Value {
    json!({"kind": "Status", "code": 404})
}

impl MockApi {
    pub fn start(world: &World, cluster: &str, server_name: &str) -> Self {
        let objects = Objects::default();
        let served = objects.clone();
        let reply = move |request: Request| match served.lock().unwrap().get(&request.path) {
            Some(Value::Array(items)) => page(items, &request.query),
            Some(object) => object.clone(),
            None => not_found(),
        };
        Self { port: listen(world, cluster, server_name, reply), objects }
    }

    /// An array is served as a list, one item to a page; a `Status` with its `code`.
    pub fn serve(&self, path: &str, value: Value) {
        self.objects.lock().unwrap().insert(path.into(), value);
    }
}

fn tls(ca_cert: &str, ca_key: &str, server_name: &str) -> ServerConfig {
    let issuer = Issuer::from_ca_cert_pem(ca_cert, KeyPair::from_pem(ca_key).unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let cert =
        CertificateParams::new([server_name.into()]).unwrap().signed_by(&key, &issuer).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(ca_cert.as_bytes()).unwrap()).unwrap();
    let crypto = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), crypto.clone());
    ServerConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients.build().unwrap())
        .with_single_cert(vec![cert.into()], PrivateKeyDer::try_from(key.serialize_der()).unwrap())
        .unwrap()
}

fn answer(
    mut stream: StreamOwned<ServerConnection, TcpStream>,
    reply: &impl Fn(Request) -> Value,
) -> io::Result<()> {
    let mut reader = BufReader::new(&mut stream);
    let lines = (&mut reader).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let words: Vec<&str> = head.iter().take(1).flat_map(|line| line.split(' ')).collect();
    let [method, target, _] = words[..] else { return Ok(()) };
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let body = serde_json::from_slice(&body).unwrap_or_default();
    let body =
        reply(Request { method: method.into(), path: path.into(), query: query.into(), body });
    if body.is_null() {
        return Ok(());
    }
    let (code, body) = (body["code"].as_u64().unwrap_or(200), body.to_string());
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 {code} -\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
    )?;
    stream.conn.send_close_notify();
    stream.flush()
}

fn page(items: &[Value], query: &str) -> Value {
    let cursor = query.split('&').find_map(|pair| pair.strip_prefix("continue=")?.parse().ok());
    let at: usize = cursor.unwrap_or(0);
    let next =
        if at + 1 < items.len() { json!({"continue": (at + 1).to_string()}) } else { json!({}) };
    json!({"metadata": next, "items": Vec::from_iter(items.get(at))})
}
