//! Client certificates that a control plane signs with the cluster's CA, shaped like kopstack's own.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use nodeup_bundle::{ControlPlaneKeys, Identity};
use rcgen::{
    CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use time::OffsetDateTime;

/// A server may boot with its clock hours behind. It also puts a short-lived certificate near the
/// end of its life, which makes a kubelet renew it at once.
const BACKDATING: Duration = Duration::from_hours(48);

/// A new key, with a certificate that Kubernetes takes for this user in this group.
pub fn client_identity(
    keys: &ControlPlaneKeys,
    user: &str,
    group: Option<&str>,
    now: Timestamp,
    lifetime: Duration,
) -> Result<Identity> {
    let key = KeyPair::from_pem(&keys.signing_key).context("cannot read the CA's key")?;
    let issuer = Issuer::from_ca_cert_pem(&keys.signing_certificate, key)
        .context("cannot read the CA's certificate")?;
    let date = |time: Timestamp| OffsetDateTime::from_unix_timestamp(time.as_second());
    let mut params = CertificateParams::default();
    params.not_before = date(now.checked_sub(BACKDATING)?)?;
    params.not_after = date(now.checked_add(lifetime)?)?;
    params.distinguished_name = DistinguishedName::new();
    if let Some(group) = group {
        params.distinguished_name.push(DnType::OrganizationName, group);
    }
    params.distinguished_name.push(DnType::CommonName, user);
    params.is_ca = IsCa::ExplicitNoCa;
    params.use_authority_key_identifier_extension = true;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    let pair = KeyPair::generate()?;
    Ok(params.signed_by(&pair, &issuer)?.pem() + &pair.serialize_pem())
}
