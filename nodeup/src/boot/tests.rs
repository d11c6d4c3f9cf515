//! The service and a worker's side of it, over loopback.

use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use anyhow::bail;
use base64::prelude::{BASE64_STANDARD, Engine};
use nodeup_bundle::workers::{BootTicket, nodeup_url_path};
use nodeup_bundle::{decode, sha256};
use rcgen::{CertificateParams, CertifiedIssuer, KeyPair, SignatureAlgorithm};
use x509_parser::pem::parse_x509_pem;

use super::*;
use crate::http::{self, Client};
use crate::log::Permanent;
use crate::{endpoints, ticket};

const HERE: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const NO_NODE: u8 = 0;
const HAS_NODE: u8 = 1;
const API_IS_DOWN: u8 = 2;

fn keys(algorithm: &'static SignatureAlgorithm) -> ControlPlaneKeys {
    let mut params = CertificateParams::default();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    params.distinguished_name.push(rcgen::DnType::CommonName, "kubernetes-ca");
    let ca = CertifiedIssuer::self_signed(params, KeyPair::generate_for(algorithm).unwrap());
    let (ca, key) = (ca.unwrap(), KeyPair::generate().unwrap());
    let serving = CertificateParams::new([HERE.to_string()]).unwrap().signed_by(&key, &ca);
    ControlPlaneKeys {
        signing_certificate: ca.pem(),
        signing_key: ca.key().serialize_pem(),
        api_server: serving.unwrap().pem() + &key.serialize_pem(),
        ..ControlPlaneKeys::default()
    }
}

/// Longer than one chunk, and not a whole number of them.
fn program() -> Vec<u8> {
    (0..300_001_u32).map(|number| (number % 251) as u8).collect()
}

fn workers() -> Workers {
    let template = json!({
        "placements": [], "server": {}, "microversion": "2.1", "server_group": "", "tags": [],
        "key_pair": {"name": ""}, "user_data": ["", ""],
        "bundle": {"kubelet": {"flags": {}}, "from_a_later_version": true},
        "nodeup_sha256": sha256(&program()), "nodeup_path": "store/nodeup",
        "node": nodeup_bundle::workers::NodeTemplate::default(),
    });
    let workers = json!({
        "mark": "", "lock_path": "", "api_addresses": [],
        "cloud": {
            "auth_url": "", "region": "", "interface": "", "credential": {"id": "", "secret": ""},
            "egress": nodeup_bundle::Egress::default(),
        },
        "groups": {"nodes": {"min_size": 0, "max_size": 1, "labels": {}, "template": template}},
    });
    serde_json::from_value(workers).unwrap()
}

fn claim() -> Claim {
    Claim { name: "nodes-10001-abcdef".into(), address: HERE, group: "nodes".into(), revision: 7 }
}

struct ControlPlane {
    keys: ControlPlaneKeys,
    address: SocketAddr,
    node: Arc<AtomicU8>,
    _cache: tempfile::TempDir,
}

impl ControlPlane {
    fn start(keys: ControlPlaneKeys, revision: u64) -> Self {
        let (cache, node) = (tempfile::tempdir().unwrap(), Arc::new(AtomicU8::new(NO_NODE)));
        let state = Arc::clone(&node);
        let has_node = move |_: &str| match state.load(Ordering::SeqCst) {
            API_IS_DOWN => bail!("connection refused"),
            state => Ok(state == HAS_NODE),
        };
        let service = Service::new(&keys, cache.path().into(), has_node);
        service.follow(revision, &workers(), |_| Ok(std::io::Cursor::new(program()))).unwrap();
        let listener = TcpListener::bind((HERE, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        std::thread::spawn(move || service.serve(listener));
        Self { keys, address, node, _cache: cache }
    }

    fn usual() -> Self {
        Self::start(keys(&rcgen::PKCS_ECDSA_P256_SHA256), 7)
    }

    fn ticket(&self, claim: &Claim, made: Timestamp) -> BootTicket {
        let token = token(&self.keys.signing_key, claim, made).unwrap();
        BootTicket { control_planes: vec![HERE], ca: self.keys.signing_certificate.clone(), token }
    }

    fn get(&self, path: &str) -> Result<Vec<u8>> {
        let client = Client::trusting(&self.keys.signing_certificate);
        client.get(&(endpoints::url(HERE, self.address.port()) + path))
    }

    /// The error, and whether the worker takes it for final.
    fn refusal(&self, ticket: &BootTicket) -> (String, bool) {
        let error = ticket::ask(ticket, &[self.address]).unwrap_err();
        (format!("{error:#}"), error.downcast_ref::<Permanent>().is_some())
    }
}

#[test]
fn a_worker_gets_nodeup_and_a_bundle_with_its_own_identity() {
    let plane = ControlPlane::usual();
    assert!(plane.get(&nodeup_url_path(&sha256(&program()))).unwrap() == program());
    for path in [nodeup_url_path(&sha256(b"other")), nodeup_url_path(".."), "/".into()] {
        assert_eq!(http::status_of(&plane.get(&path).unwrap_err()), Some(404), "{path}");
    }

    let now = Timestamp::now();
    let bundle = ticket::ask(&plane.ticket(&claim(), now), &[plane.address]).unwrap();
    let mut bundle: Value = decode(&bundle).unwrap();
    let identity = bundle["kubelet"]["identity"].take();
    let expected = json!({
        "name": "nodes-10001-abcdef", "address": "127.0.0.1", "from_a_later_version": true,
        "kubelet": {"flags": {}, "identity": null},
    });
    assert_eq!(bundle, expected);
    let identity = identity.as_str().unwrap();
    let (key, pem) = parse_x509_pem(identity.as_bytes()).unwrap();
    let certificate = pem.parse_x509().unwrap();
    let subject = certificate.subject().to_string();
    assert_eq!(subject, "O=system:nodes, CN=system:node:nodes-10001-abcdef");
    let key = KeyPair::from_pem(str::from_utf8(key).unwrap()).unwrap();
    assert_eq!(*certificate.public_key().subject_public_key.data, *key.public_key_raw());
    let validity = certificate.validity();
    assert_eq!(validity.not_after.timestamp() - validity.not_before.timestamp(), 49 * 3600);
    let left = validity.not_after.timestamp() - 3600;
    assert!((now.as_second()..=Timestamp::now().as_second()).contains(&left));
    check_as_client(identity, &plane.keys);
}

fn check_as_client(identity: &str, keys: &ControlPlaneKeys) {
    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, UnixTime};
    let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(der(&keys.signing_certificate)).unwrap();
    let crypto = nodeup_bundle::trust::crypto();
    let verifier =
        rustls::server::WebPkiClientVerifier::builder_with_provider(roots.into(), crypto);
    verifier.build().unwrap().verify_client_cert(&der(identity), &[], UnixTime::now()).unwrap();
}

#[test]
fn an_rsa_key_in_the_form_that_kops_keeps_signs_too() {
    let mut keys = keys(&rcgen::PKCS_RSA_SHA256);
    // PKCS #8 wraps PKCS #1 in a header of 26 bytes.
    let bare = &KeyPair::from_pem(&keys.signing_key).unwrap().serialize_der()[26..];
    let lines = String::from_iter(bare.chunks(48).map(|it| BASE64_STANDARD.encode(it) + "\n"));
    let label = "RSA PRIVATE KEY";
    keys.signing_key = format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n");
    let identity = certificate::client_identity(&keys, "a", None, Timestamp::now(), BOOT_WINDOW);
    check_as_client(&identity.unwrap(), &keys);
}

#[test]
fn each_refusal_reaches_the_console_with_its_cause() {
    let (plane, now) = (ControlPlane::usual(), Timestamp::now());
    let good = || plane.ticket(&claim(), now);
    let with = |claim| plane.ticket(&claim, now);
    let foreign = token("another key", &claim(), now).unwrap();
    let another_ca = keys(&rcgen::PKCS_ECDSA_P256_SHA256).signing_certificate;
    for (ticket, node, why, is_final) in [
        (BootTicket { token: foreign, ..good() }, NO_NODE, "not made with this CA's key", true),
        (BootTicket { token: String::new(), ..good() }, NO_NODE, "not made with this CA's", true),
        (plane.ticket(&claim(), now - Duration::from_mins(61)), NO_NODE, "has expired", true),
        (with(Claim { address: [127, 0, 0, 2].into(), ..claim() }), NO_NODE, "not for 127", true),
        (good(), HAS_NODE, "has joined already", true),
        (good(), API_IS_DOWN, "cannot ask the API", false),
        (with(Claim { revision: 8, ..claim() }), NO_NODE, "revision 8 has not arrived", false),
        (with(Claim { group: "gone".into(), ..claim() }), NO_NODE, "no template for gone", false),
        (BootTicket { ca: another_ca, ..good() }, NO_NODE, "certificate", false),
    ] {
        plane.node.store(node, Ordering::SeqCst);
        let (said, was_final) = plane.refusal(&ticket);
        assert!(said.contains(why) && was_final == is_final, "{said}");
        assert!(ticket.token.is_empty() || !said.contains(&ticket.token));
    }
}

#[test]
fn a_worker_goes_on_to_the_next_control_plane() {
    let plane = ControlPlane::usual();
    let lagging = ControlPlane::start(plane.keys.clone(), 6);
    let other_signer = keys(&rcgen::PKCS_ECDSA_P256_SHA256).signing_key;
    let rotated = ControlPlane::start(
        ControlPlaneKeys { signing_key: other_signer, ..plane.keys.clone() },
        7,
    );
    let ticket = plane.ticket(&claim(), Timestamp::now());
    let error = ticket::ask(&ticket, &[rotated.address, lagging.address]).unwrap_err();
    assert!(error.downcast_ref::<Permanent>().is_none(), "{error:#}");
    ticket::ask(&ticket, &[rotated.address, lagging.address, plane.address]).unwrap();
}

#[test]
fn silent_callers_hold_up_nobody_else() {
    let plane = ControlPlane::usual();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let connect = |_| -> TcpStream {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 2], 0).into()).unwrap();
        runtime.block_on(socket.connect(plane.address)).unwrap().into_std().unwrap()
    };
    let _silent = Vec::from_iter((0..server::MOST_PER_CALLER).map(connect));
    let mut one_too_many = connect(0);
    ticket::ask(&plane.ticket(&claim(), Timestamp::now()), &[plane.address]).unwrap();
    // It was closed before the worker's connection was accepted.
    assert_eq!(one_too_many.read(&mut [0]).unwrap(), 0);
}
