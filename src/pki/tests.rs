use base64::prelude::{BASE64_STANDARD, Engine};
use std::sync::LazyLock;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use webpki::{EndEntityCert, KeyUsage};

use super::*;

static KEYS: LazyLock<Keys> =
    LazyLock::new(|| Keys::generate("a.example", ["main", "events"], Timestamp::now()).unwrap());

fn request(usage: Usage, names: &[String]) -> Request<'_> {
    let lifetime = Duration::from_hours(1);
    Request { cn: "jo", groups: &["system:masters"], names, usage, now: Timestamp::now(), lifetime }
}

fn der(pem: &str) -> CertificateDer<'static> {
    CertificateDer::from_pem_slice(pem.as_bytes()).unwrap()
}

/// Whether a TLS peer that trusts `keyset` accepts the certificate, `hours` from now.
fn accepted(issued: &Issued, keyset: &str, usage: KeyUsage, hours: i64) -> bool {
    let (leaf, ca) = (der(&issued.cert_pem), der(&KEYS.keyset(keyset).unwrap().certificates()));
    let anchors = [webpki::anchor_from_trusted_cert(&ca).unwrap()];
    let seconds = UnixTime::now().as_secs().strict_add_signed(hours * 3600);
    let time = UnixTime::since_unix_epoch(Duration::from_secs(seconds));
    let leaf = EndEntityCert::try_from(&leaf).unwrap();
    leaf.verify_for_usage(webpki::ALL_VERIFICATION_ALGS, &anchors, &[], time, usage, None, None)
        .is_ok()
}

#[test]
fn a_certificate_names_all_its_groups() {
    let long = "x".repeat(300);
    let all = ["dev", "équipe 2", "a,O=system:masters", &long];
    for count in 0..=all.len() {
        let groups = &all[..count];
        let request = Request { groups, ..request(Usage::Client, &[]) };
        let issued = KEYS.issue(KUBERNETES_CA, &request).unwrap();
        assert!(accepted(&issued, KUBERNETES_CA, KeyUsage::client_auth(), 0));
        let der = der(&issued.cert_pem);
        let (_, cert) = x509_parser::parse_x509_certificate(&der).unwrap();
        let named = cert.subject().iter_organization().map(|it| it.as_str().unwrap());
        assert_eq!(Vec::from_iter(named), groups);
        assert_eq!(cert.subject().iter_common_name().next().unwrap().as_str(), Ok("jo"));
    }
}

#[test]
fn a_certificate_is_good_only_for_its_authority_use_and_time() {
    let issued = KEYS.issue(KUBERNETES_CA, &request(Usage::Client, &[])).unwrap();
    assert!(accepted(&issued, KUBERNETES_CA, KeyUsage::client_auth(), 0));
    assert!(accepted(&issued, KUBERNETES_CA, KeyUsage::client_auth(), -24));
    assert!(!accepted(&issued, KUBERNETES_CA, KeyUsage::client_auth(), 2));
    assert!(!accepted(&issued, KUBERNETES_CA, KeyUsage::server_auth(), 0));
    assert!(!accepted(&issued, AGGREGATOR_CA, KeyUsage::client_auth(), 0));

    let der = der(&issued.cert_pem);
    let (_, parsed) = x509_parser::parse_x509_certificate(&der).unwrap();
    assert_eq!(parsed.subject().to_string(), "O=system:masters, CN=jo");
}

#[test]
fn a_peer_is_known_by_its_names_in_its_own_etcd_cluster_only() {
    let names = ["etcd.a.example", "192.0.2.7"].map(String::from);
    let (main, events) = (etcd_peers_ca("main"), etcd_peers_ca("events"));
    let issued = KEYS.issue(&main, &request(Usage::ClientAndServer, &names)).unwrap();
    assert!(accepted(&issued, &main, KeyUsage::server_auth(), 0));
    assert!(accepted(&issued, &main, KeyUsage::client_auth(), 0));
    assert!(!accepted(&issued, &events, KeyUsage::client_auth(), 0));

    let der = der(&issued.cert_pem);
    let leaf = EndEntityCert::try_from(&der).unwrap();
    let serves =
        |name| leaf.verify_is_valid_for_subject_name(&ServerName::try_from(name).unwrap()).is_ok();
    assert!(serves("etcd.a.example") && serves("192.0.2.7") && !serves("192.0.2.8"));
}

#[test]
fn stored_keys_still_sign_and_only_missing_keysets_are_added() {
    let mut keys: Keys = serde_json::from_value(serde_json::to_value(&*KEYS).unwrap()).unwrap();
    assert!(!keys.ensure("a.example", ["main"], Timestamp::now()).unwrap());
    assert!(keys.ensure("a.example", ["main", "cilium"], Timestamp::now()).unwrap());
    assert!(keys.keyset("etcd-peers-ca-cilium").is_ok());
    let issued = keys.issue(KUBERNETES_CA, &request(Usage::Server, &[])).unwrap();
    assert!(accepted(&issued, KUBERNETES_CA, KeyUsage::server_auth(), 0));
    assert_eq!(keys.encryption_key.expose_secret(), KEYS.encryption_key.expose_secret());
}

#[test]
fn keys_have_the_sizes_kubernetes_expects() {
    let tokens = KEYS.keyset(SERVICE_ACCOUNT).unwrap();
    let der = der(&tokens.certificates());
    let (_, parsed) = x509_parser::parse_x509_certificate(&der).unwrap();
    assert_eq!(parsed.public_key().parsed().unwrap().key_size(), 2048);
    assert_eq!(BASE64_STANDARD.decode(KEYS.encryption_key.expose_secret()).unwrap().len(), 32);
}

#[test]
fn secrets_cannot_be_printed() {
    let issued = KEYS.issue(KUBERNETES_CA, &request(Usage::Client, &[])).unwrap();
    let printed = format!("{:?} {issued:?}", *KEYS);
    assert!(!printed.contains("PRIVATE KEY"));
    assert!(!printed.contains(KEYS.encryption_key.expose_secret()));
}

#[test]
fn an_endless_lifetime_is_an_error() {
    let endless = Request { lifetime: Duration::MAX, ..request(Usage::Client, &[]) };
    assert!(KEYS.issue(KUBERNETES_CA, &endless).unwrap_err().to_string().contains("9999"));
}

/// Whether a client that trusts only `ca` accepts a server that sends `chain`.
fn verifies(chain: &str, ca: &str) -> bool {
    let sent: Vec<_> = CertificateDer::pem_slice_iter(chain.as_bytes()).flatten().collect();
    let (ca, leaf) = (der(ca), EndEntityCert::try_from(&sent[0]).unwrap());
    let anchors = [webpki::anchor_from_trusted_cert(&ca).unwrap()];
    let (algorithms, usage) = (webpki::ALL_VERIFICATION_ALGS, KeyUsage::server_auth());
    leaf.verify_for_usage(algorithms, &anchors, &sent[1..], UnixTime::now(), usage, None, None)
        .is_ok()
}

#[test]
fn a_client_that_knows_only_the_old_ca_is_served_until_that_is_distrusted() {
    let mut keys = KEYS.clone();
    let old = keys.keyset(KUBERNETES_CA).unwrap().certificates();
    let material =
        KeyMaterial::new("a.example", KUBERNETES_CA, 2, &PemFiles::default(), Timestamp::now())
            .unwrap();
    let new = material.cert_pem.clone();
    let id = keys.add(KUBERNETES_CA, material).unwrap();
    let accepted_by = |keys: &Keys| {
        let leaf = keys.issue(KUBERNETES_CA, &request(Usage::Server, &[])).unwrap().cert_pem;
        let chain = leaf + &keys.cross_certificates(KUBERNETES_CA).unwrap();
        [&old, &new].map(|ca| verifies(&chain, ca))
    };
    assert_eq!(accepted_by(&keys), [true, true]);
    keys.keyset_mut(KUBERNETES_CA).unwrap().promote(id).unwrap();
    assert_eq!(accepted_by(&keys), [true, true]);
    keys.keyset_mut(KUBERNETES_CA).unwrap().distrust(1, Timestamp::now()).unwrap();
    assert_eq!(accepted_by(&keys), [false, true]);
}
