//! The part of the operator's CA file that servers and add-ons are given.

use std::collections::BTreeMap;
use std::sync::mpsc;

use futures::future::try_join_all;
use nodeup_bundle::trust::{Chain, crypto};
use reqwest::Method;
use reqwest::header::HeaderMap;
use rustls::RootCertStore;
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::ParsedCertificate;
use url::Url;
use webpki_root_certs::TLS_SERVER_ROOT_CERTS;

use super::tls::{CaFile, Tls};
use super::transport::{Call, Transport, Verification};
use super::{Cloud, Reply, Service};
use crate::error::{Context, Result};

/// User data holds the file twice, so none that is larger ever fitted into it.
const LARGEST_WHOLE_FILE: usize = 22 << 10;

impl Cloud {
    /// The certificates, in PEM, with which servers check these services and the `store`.
    ///
    /// A small file goes whole. Of a bundle only the roots go that verify these endpoints, each of
    /// which must answer, so that an outage cannot change the result.
    pub async fn ca_for(
        &self,
        services: &[Service],
        store: Option<(Service, Url)>,
    ) -> Result<Option<String>> {
        let tls = &self.shared.tls;
        let Some(ca) = &tls.ca else { return Ok(None) };
        let whole = ca.pem();
        if whole.len() <= LARGEST_WHOLE_FILE {
            return Ok(Some(whole));
        }
        let offered = services.iter().filter_map(|it| Some((*it, self.url(*it, "").ok()?)));
        let keystone = (Service::Identity, self.auth_url().parse()?);
        let all = offered.chain([keystone]).chain(store).filter(|(_, url)| url.scheme() == "https");
        let by_origin =
            all.map(|(service, url)| (url.origin().ascii_serialization(), (service, url)));
        let asked = BTreeMap::from_iter(by_origin).into_values().map(|it| chains(tls, it.0, it.1));
        let shown = try_join_all(asked).await.context(|| {
            format!("could not find out which roots in {} the cloud needs", tls.ca_place())
        })?;
        Ok(needed(ca, &Vec::from_iter(shown.into_iter().flatten()), TLS_SERVER_ROOT_CERTS))
    }
}

/// Only the handshake counts, so a service that refuses the request has still answered.
async fn chains(tls: &Tls, service: Service, url: Url) -> Result<Vec<Chain>> {
    let (sender, trusted) = mpsc::channel();
    let mut tls = tls.clone();
    (tls.trusted, tls.keeps_system_roots) = (Some(sender), service == Service::S3);
    let transport = Transport::new(&tls, &url)?;
    let call = Call { service, method: Method::HEAD, url, headers: HeaderMap::new(), body: None };
    let take_any = |reply: &mut Reply| reply.is_expected = true;
    transport.send_with_retries(&call, Verification::AsConfigured, &take_any).await?;
    Ok(trusted.try_iter().collect())
}

/// `None` where `public` roots verify everything. Servers and add-ons have those already, and with
/// their own set they outlive the cloud's move to another public CA.
fn needed(ca: &CaFile, chains: &[Chain], public: &[CertificateDer]) -> Option<String> {
    let roots =
        ca.certificates.iter().filter(|(_, root)| chains.iter().any(|it| verifies(root, it)));
    let roots = Vec::from_iter(roots);
    let is_private = |chain: &Chain| {
        let own = Vec::from_iter(roots.iter().filter(|(_, root)| verifies(root, chain)));
        !own.is_empty() && !own.iter().any(|(_, root)| public.iter().any(|it| it[..] == root[..]))
    };
    let texts = || crate::text::distinct(roots.iter().map(|(pem, _)| pem.as_str())).concat();
    chains.iter().any(is_private).then(texts)
}

fn verifies(root: &CertificateDer<'static>, chain: &Chain) -> bool {
    let signs = || {
        let mut store = RootCertStore::empty();
        store.add(root.clone())?;
        verify_server_cert_signed_by_trust_anchor(
            &ParsedCertificate::try_from(&chain.leaf)?,
            &store,
            &chain.intermediates,
            UnixTime::now(),
            crypto().signature_verification_algorithms.all,
        )
    };
    *root == chain.leaf || signs().is_ok()
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

    use super::*;

    /// A root in PEM, and a chain that leads to it through an intermediate. All roots have one name.
    fn authority() -> (String, Chain) {
        let key = || KeyPair::generate().unwrap();
        let named = |name: &str| {
            let mut params = CertificateParams::default();
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params.distinguished_name.push(DnType::CommonName, name);
            params
        };
        let root = CertifiedIssuer::self_signed(named("root"), key()).unwrap();
        let middle = CertifiedIssuer::signed_by(named("middle"), key(), &root).unwrap();
        let leaf = CertificateParams::default().signed_by(&key(), &middle).unwrap();
        (root.pem(), Chain { leaf: leaf.into(), intermediates: vec![middle.der().clone()] })
    }

    #[test]
    fn only_roots_that_verify_go_and_none_if_all_are_public() {
        let [(a, first), (unused, _), (b, second)] = [(); 3].map(|()| authority());
        let ca = CaFile::parse("cacert", &format!("{a}{unused}{b}{a}")).unwrap();
        let (chains, root) = ([second, first], |at: usize| ca.certificates[at].1.clone());
        assert_eq!(needed(&ca, &chains, &[]), Some(format!("{a}{b}")));
        assert_eq!(needed(&ca, &chains, &[root(0)]), Some(format!("{a}{b}")));
        assert_eq!(needed(&ca, &chains, &[root(0), root(2)]), None);
        assert_eq!(needed(&ca, &[], &[]), None);
    }
}
