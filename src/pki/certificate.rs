//! Signing certificates.

use std::time::Duration;

use jiff::Timestamp;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::KeyUsagePurpose::{CrlSign, DigitalSignature, KeyCertSign};
use rcgen::string::PrintableString;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, DnValue, IsCa, Issuer, KeyIdMethod, KeyPair,
    SigningKey, SubjectPublicKeyInfo,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use secrecy::{ExposeSecret, SecretString};
use time::OffsetDateTime;
use x509_parser::asn1_rs::Tag;
use x509_parser::prelude::{FromDer, ParsedExtension, X509Certificate};

use super::KeypairId;
use crate::error::{Error, Result};

const AUTHORITY_LIFETIME: Duration = Duration::from_hours(10 * 365 * 24);
/// A server may boot with its clock hours behind the cloud's.
const BACKDATING: Duration = Duration::from_hours(48);

pub struct Request<'a> {
    /// The common name, which Kubernetes takes as the user.
    pub cn: &'a str,
    /// The organizations, which Kubernetes takes as the user's groups.
    pub groups: &'a [&'a str],
    /// The DNS names and IP addresses that the certificate may serve.
    pub names: &'a [String],
    pub usage: Usage,
    /// Its lifetime counts from here.
    pub now: Timestamp,
    pub lifetime: Duration,
}

#[derive(Clone, Copy)]
pub enum Usage {
    Client,
    Server,
    ClientAndServer,
}

#[derive(Clone, Debug)]
pub struct Issued {
    pub cert_pem: String,
    pub key_pem: SecretString,
}

/// A self-signed CA certificate for `pair`, as PEM.
pub(super) fn authority(
    cluster: &str,
    name: &str,
    id: KeypairId,
    pair: &KeyPair,
    now: Timestamp,
) -> Result<String> {
    let mut params = as_authority(params(name, Some(cluster), &[], now, AUTHORITY_LIFETIME)?);
    // Some verifiers find an issuer by its name alone.
    params.distinguished_name.push(DnType::OrganizationalUnitName, format!("keypair {id}"));
    Ok(params.self_signed(pair)?.pem())
}

fn as_authority(mut params: CertificateParams) -> CertificateParams {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![DigitalSignature, KeyCertSign, CrlSign];
    params
}

/// A CA's name and key, signed by another CA. `None` if rcgen cannot reproduce the name.
pub(super) fn cross_sign(
    cert: &str,
    ca_cert: &str,
    ca_key: &SecretString,
) -> Result<Option<String>> {
    let issuer = Issuer::from_ca_cert_pem(ca_cert, KeyPair::from_pem(ca_key.expose_secret())?)?;
    let der = CertificateDer::from_pem_slice(cert.as_bytes())?;
    let (_, own) = X509Certificate::from_der(&der)?;
    let mut params = as_authority(CertificateParams::default());
    params.not_before = own.validity().not_before.to_datetime();
    params.not_after = own.validity().not_after.to_datetime();
    params.use_authority_key_identifier_extension = true;
    params.distinguished_name = rcgen::DistinguishedName::new();
    for part in own.subject().iter_attributes() {
        let (Some(oid), Ok(text)) = (part.attr_type().iter(), part.as_str()) else { continue };
        let value = match PrintableString::try_from(text) {
            Ok(text) if part.attr_value().tag() == Tag::PrintableString => {
                DnValue::PrintableString(text)
            }
            _ => text.into(),
        };
        params.distinguished_name.push(DnType::from_oid(&Vec::from_iter(oid)), value);
    }
    for extension in own.extensions() {
        if let ParsedExtension::SubjectKeyIdentifier(id) = extension.parsed_extension() {
            params.key_identifier_method = KeyIdMethod::PreSpecified(id.0.into());
        }
    }
    let signed =
        params.signed_by(&SubjectPublicKeyInfo::from_der(own.public_key().raw)?, &issuer)?;
    let (_, copy) = X509Certificate::from_der(signed.der())?;
    Ok((copy.subject().as_raw() == own.subject().as_raw()).then(|| signed.pem()))
}

pub(super) fn issue(ca_cert: &str, ca_key: &SecretString, request: &Request) -> Result<Issued> {
    let issuer = Issuer::from_ca_cert_pem(ca_cert, KeyPair::from_pem(ca_key.expose_secret())?)?;
    let group = request.groups.first().copied();
    let mut params = params(request.cn, group, request.names, request.now, request.lifetime)?;
    params.is_ca = IsCa::ExplicitNoCa;
    params.use_authority_key_identifier_extension = true;
    params.key_usages = vec![DigitalSignature];
    params.extended_key_usages = match request.usage {
        Usage::Client => vec![ClientAuth],
        Usage::Server => vec![ServerAuth],
        Usage::ClientAndServer => vec![ClientAuth, ServerAuth],
    };
    let pair = KeyPair::generate()?;
    let signed = params.signed_by(&pair, &issuer)?;
    let cert_pem = match request.groups {
        [] | [_] => signed.pem(),
        [_, further @ ..] => with_groups(signed.der(), further, issuer.key())?,
    };
    Ok(Issued { cert_pem, key_pem: pair.serialize_pem().into() })
}

/// rcgen holds each attribute of a name once, so further groups are put in afterwards.
fn with_groups(cert: &[u8], groups: &[&str], ca_key: &KeyPair) -> Result<String> {
    /// Its place among the signed fields, by RFC 5280.
    const SUBJECT: usize = 5;
    let split = |der: &[u8]| yasna::parse_der(der, |it| it.collect_sequence_of(|it| it.read_der()));
    let sequence = |parts: &[Vec<u8>]| {
        yasna::construct_der(|it| it.write_sequence(|it| it.next().write_der(&parts.concat())))
    };
    let organization = |name: &&str| {
        let kind = yasna::construct_der(|it| it.write_oid(&vec![2, 5, 4, 10].into()));
        let pair = sequence(&[kind, yasna::construct_der(|it| it.write_utf8_string(name))]);
        yasna::construct_der(|it| it.write_set(|it| it.next().write_der(&pair)))
    };
    let mut whole = split(cert)?;
    let mut fields = split(&whole[0])?;
    let mut subject = split(&fields[SUBJECT])?;
    subject.splice(1..1, groups.iter().map(organization));
    fields[SUBJECT] = sequence(&subject);
    whole[0] = sequence(&fields);
    let signature = ca_key.sign(&whole[0])?;
    whole[2] = yasna::construct_der(|it| it.write_bitvec_bytes(&signature, signature.len() * 8));
    Ok(to_pem("CERTIFICATE", &sequence(&whole)))
}

pub(super) fn to_pem(label: &str, der: &[u8]) -> String {
    let unix = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(label, der), unix)
}

fn params(
    cn: &str,
    org: Option<&str>,
    names: &[String],
    now: Timestamp,
    lifetime: Duration,
) -> Result<CertificateParams> {
    let now = OffsetDateTime::from_unix_timestamp(now.as_second())?;
    let end = lifetime.try_into().ok().and_then(|lifetime| now.checked_add(lifetime));
    let mut params = CertificateParams::new(names)?;
    params.not_before = now - BACKDATING;
    params.not_after = end.ok_or_else(|| Error::new("its lifetime would outlast the year 9999"))?;
    params.distinguished_name = rcgen::DistinguishedName::new();
    if let Some(org) = org {
        params.distinguished_name.push(DnType::OrganizationName, org);
    }
    params.distinguished_name.push(DnType::CommonName, cn);
    Ok(params)
}
