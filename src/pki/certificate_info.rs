//! A certificate's subject, issuer, validity and key.

use jiff::Timestamp;
use serde::Serialize;
use x509_parser::public_key::PublicKey;
use x509_parser::time::ASN1Time;

use crate::error::{Error, Result};

/// Serialized, it has the keys of `kops get keypairs -o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CertificateInfo {
    subject: String,
    issuer: String,
    #[serde(rename = "isCA")]
    is_ca: bool,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    /// In bits, and only for an RSA key.
    #[serde(skip_serializing_if = "Option::is_none")]
    key_length: Option<usize>,
    #[serde(skip)]
    pub(super) public_key: Vec<u8>,
    #[serde(skip)]
    may_sign: bool,
}

impl CertificateInfo {
    pub fn of(cert_pem: &str) -> Result<Self> {
        let unreadable = || Error::new("the certificate cannot be read as X.509");
        let (_, pem) =
            x509_parser::pem::parse_x509_pem(cert_pem.as_bytes()).map_err(|_| unreadable())?;
        let cert = pem.parse_x509().map_err(|_| unreadable())?;
        // "Never" is written as the year 9999's last second, which is beyond `Timestamp`.
        let time = |at: ASN1Time| Timestamp::from_second(at.timestamp()).unwrap_or(Timestamp::MAX);
        Ok(Self {
            subject: cert.subject().to_string(),
            issuer: cert.issuer().to_string(),
            is_ca: cert.is_ca(),
            not_before: time(cert.validity().not_before),
            not_after: time(cert.validity().not_after),
            key_length: match cert.public_key().parsed() {
                Ok(PublicKey::RSA(key)) => Some(key.key_size()),
                _ => None,
            },
            public_key: cert.public_key().subject_public_key.data.to_vec(),
            may_sign: cert.key_usage().ok().flatten().is_none_or(|it| it.value.key_cert_sign()),
        })
    }

    pub(super) fn check_authority(&self, now: Timestamp) -> Result<()> {
        let problem = if !(self.is_ca && self.may_sign) {
            "is not that of a CA: it needs CA:TRUE and keyCertSign".into()
        } else if self.not_after < now {
            format!("expired on {}", self.not_after.strftime("%F"))
        } else if self.not_before > now {
            format!("is not valid before {}", self.not_before)
        } else {
            return Ok(());
        };
        Err(Error::new(format!("the certificate {problem}")))
    }
}
