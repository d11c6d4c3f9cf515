//! Checks the cloud's certificates as OpenSSL and Go do. Unlike rustls, they take a CA's own
//! certificate from a server, which is what `openssl req -x509` makes, if the CA file has it.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WantsClientCert, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, SignatureScheme,
};

pub fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// What a trusted server presented.
pub struct Chain {
    pub leaf: CertificateDer<'static>,
    pub intermediates: Vec<CertificateDer<'static>>,
}

#[derive(Debug)]
pub struct Verifier {
    /// The certificates of the CA file.
    pub named: Vec<CertificateDer<'static>>,
    /// For a server that presents any other.
    pub standard: Arc<dyn ServerCertVerifier>,
    pub trusted: Option<Sender<Chain>>,
}

impl Verifier {
    pub fn into_config(self) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, Error> {
        let builder =
            ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions()?;
        Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(self)))
    }
}

/// Every check but that of the issuer. The handshake proves that the server has the key.
fn check_alone(leaf: &CertificateDer, name: &ServerName, now: UnixTime) -> Result<(), Error> {
    let (_, parsed) =
        x509_parser::parse_x509_certificate(leaf).map_err(|_| CertificateError::BadEncoding)?;
    let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
    if now < parsed.validity().not_before.timestamp() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now > parsed.validity().not_after.timestamp() {
        return Err(CertificateError::Expired.into());
    }
    let purposes = parsed.extended_key_usage().map_err(|_| CertificateError::BadEncoding)?;
    if purposes.is_some_and(|purposes| !purposes.value.server_auth) {
        return Err(CertificateError::InvalidPurpose.into());
    }
    verify_server_name(&ParsedCertificate::try_from(leaf)?, name)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.named.iter().any(|named| named[..] == leaf[..]) {
            check_alone(leaf, name, now)?;
        } else {
            self.standard.verify_server_cert(leaf, intermediates, name, ocsp, now)?;
        }
        if let Some(trusted) = &self.trusted {
            let intermediates = intermediates.iter().map(|it| it.clone().into_owned()).collect();
            trusted.send(Chain { leaf: leaf.clone().into_owned(), intermediates }).ok();
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}
