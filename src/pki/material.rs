//! What a new keypair is made of: the user's certificate and key, and ours where they give none.

use jiff::Timestamp;
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_ED25519, PKCS_RSA_SHA256, RsaKeySize};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use secrecy::SecretString;

use super::{
    CertificateInfo, ETCD_SECRETS, KeypairId, SERVICE_ACCOUNT, certificate, encryption_keys,
};
use crate::error::{Error, Result};

#[derive(Clone)]
pub struct KeyMaterial {
    pub cert_pem: String,
    pub key_pem: Option<SecretString>,
}

/// The PEM files of `--cert` and `--key`.
#[derive(Clone, Default)]
pub struct PemFiles {
    pub cert: Option<Vec<u8>>,
    pub key: Option<Vec<u8>>,
}

impl KeyMaterial {
    pub fn new(
        cluster: &str,
        keyset: &str,
        id: KeypairId,
        given: &PemFiles,
        now: Timestamp,
    ) -> Result<Self> {
        if keyset == ETCD_SECRETS {
            if given.cert.is_some() || given.key.is_some() {
                return Err(Error::new("it takes no --cert or --key").hint(
                    "to use a key of your own:  kopstack create secret encryptionconfig -f FILE",
                ));
            }
            return Ok(Self {
                cert_pem: String::new(),
                key_pem: Some(encryption_keys::generate()?),
            });
        }
        let key = given.key.as_deref().map(read_key).transpose()?;
        let Some(cert) = &given.cert else {
            let (pair, key_pem) = key.map_or_else(|| generate_key(keyset), Ok)?;
            let cert_pem = certificate::authority(cluster, keyset, id, &pair, now)?;
            return Ok(Self { cert_pem, key_pem: Some(key_pem) });
        };
        let cert_pem = read_certificate(cert)?;
        let info = CertificateInfo::of(&cert_pem)?;
        // Of the service account's certificate, only the public key is ever read.
        if keyset != SERVICE_ACCOUNT {
            info.check_authority(now)?;
        }
        if key.as_ref().is_some_and(|(pair, _)| pair.public_key_raw() != info.public_key) {
            return Err(Error::new("the private key is not that of the certificate"));
        }
        Ok(Self { cert_pem, key_pem: key.map(|(_, pem)| pem) })
    }
}

fn generate_key(keyset: &str) -> Result<(KeyPair, SecretString)> {
    let pair = match keyset {
        // RS256 is the one algorithm that every verifier of OIDC tokens supports.
        SERVICE_ACCOUNT => KeyPair::generate_rsa_for(&PKCS_RSA_SHA256, RsaKeySize::_2048)?,
        _ => KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?,
    };
    let pem = pair.serialize_pem().into();
    Ok((pair, pem))
}

/// No error quotes the text.
fn read_key(text: &[u8]) -> Result<(KeyPair, SecretString)> {
    let unusable = || {
        Error::new("--key must be a PEM private key without a passphrase")
            .detail("ECDSA, or RSA of 2048 bits or more")
    };
    let key = PrivateKeyDer::from_pem_slice(text).map_err(|_| unusable())?;
    let label = match key {
        PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
        PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
        _ => "PRIVATE KEY",
    };
    let text = certificate::to_pem(label, key.secret_der());
    let pair = KeyPair::from_pem(&text).ok().filter(|pair| pair.algorithm() != &PKCS_ED25519);
    Ok((pair.ok_or_else(unusable)?, text.into()))
}

/// Encodes the certificate anew, so that a key in the same file is not handed out with it.
fn read_certificate(text: &[u8]) -> Result<String> {
    match &CertificateDer::pem_slice_iter(text).collect::<Vec<_>>()[..] {
        [Ok(only)] => Ok(certificate::to_pem("CERTIFICATE", only)),
        _ => Err(Error::new("--cert must hold exactly one PEM certificate")),
    }
}
