//! Whom a login trusts, and the certificate that it shows.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use nodeup_bundle::trust::{Chain, Verifier, crypto};
use reqwest::Identity;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use super::settings::Settings;
use super::source::Source;
use crate::error::{Context, Error, Result};
use crate::file::expand_home;

#[derive(Clone, Default)]
pub struct Tls {
    pub source: Arc<Source>,
    pub ca: Option<CaFile>,
    pub insecure: bool,
    /// Whether `ca` adds to the system's roots instead of replacing them.
    pub keeps_system_roots: bool,
    /// Is told of each chain that `ca` passes.
    pub trusted: Option<Sender<Chain>>,
    /// The client's certificate and key, in PEM.
    identity: Option<String>,
}

#[derive(Clone)]
pub struct CaFile {
    /// The setting that names it.
    pub key: &'static str,
    /// Only the certificates: they are passed on to servers, and such files may also hold a key.
    pub certificates: Vec<(String, CertificateDer<'static>)>,
}

impl Tls {
    pub fn read(settings: &Settings) -> Result<Self> {
        // `verify` is a switch, or else a path that `cacert` beats.
        let verify = settings.flag("verify");
        let insecure =
            settings.flag("insecure")? == Some(true) || matches!(verify, Ok(Some(false)));
        let key =
            if verify.is_err() && settings.get("cacert").is_none() { "verify" } else { "cacert" };
        let ca = if insecure { None } else { CaFile::read(settings, key)? };
        let identity = match settings.file("cert")? {
            Some(cert) => Some(format!("{cert}\n{}", settings.file("key")?.unwrap_or_default())),
            None => None,
        };
        Ok(Self { source: settings.source.clone(), ca, insecure, identity, ..Self::default() })
    }

    /// Where this user names a CA file, or would.
    pub fn ca_place(&self) -> String {
        self.source.place(self.ca.as_ref().map_or("cacert", |ca| ca.key))
    }

    /// Where this user names a client certificate and its key, or would.
    pub fn identity_place(&self) -> String {
        self.source.places("cert", "key")
    }

    pub fn identity(&self) -> Result<Option<Identity>> {
        let parse = |pem: &String| Identity::from_pem(pem.as_bytes());
        self.identity.as_ref().map(parse).transpose().map_err(|it| self.bad_identity(it.into()))
    }

    fn bad_identity(&self, error: Error) -> Error {
        error
            .context("`cert` and `key` must be a PEM certificate and its unencrypted key")
            .hint(format!("correct {}", self.identity_place()))
    }

    /// `None` without a CA file.
    pub fn config(&self) -> Result<Option<ClientConfig>> {
        let Some(ca) = &self.ca else { return Ok(None) };
        let named = Vec::from_iter(ca.certificates.iter().map(|(_, der)| der.clone()));
        let standard = self.standard_verifier(named.clone()).map_err(|error| {
            error.context(damaged(ca.key)).hint(format!("correct {}", self.ca_place()))
        })?;
        let builder = Verifier { named, standard, trusted: self.trusted.clone() }.into_config()?;
        let Some(pem) = &self.identity else { return Ok(Some(builder.with_no_client_auth())) };
        let with_identity = || {
            let chain = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>()?;
            Ok(builder
                .with_client_auth_cert(chain, PrivateKeyDer::from_pem_slice(pem.as_bytes())?)?)
        };
        with_identity().map(Some).map_err(|error| self.bad_identity(error))
    }

    fn standard_verifier(
        &self,
        roots: Vec<CertificateDer<'static>>,
    ) -> Result<Arc<dyn ServerCertVerifier>> {
        if self.keeps_system_roots {
            let merged = rustls_platform_verifier::Verifier::new_with_extra_roots(roots, crypto())?;
            return Ok(Arc::new(merged));
        }
        let mut store = RootCertStore::empty();
        roots.into_iter().try_for_each(|root| store.add(root))?;
        Ok(WebPkiServerVerifier::builder_with_provider(store.into(), crypto()).build()?)
    }
}

fn damaged(key: &str) -> String {
    format!("the `{key}` file holds a damaged certificate")
}

impl CaFile {
    fn read(settings: &Settings, key: &'static str) -> Result<Option<Self>> {
        let Some(path) = settings.get(key).map(Path::new).map(expand_home) else { return Ok(None) };
        let text = match path.is_dir() {
            true => hashed_files(&path)
                .context(|| format!("cannot read `{key}` folder {}", path.display()))
                .map_err(settings.blame(key))?,
            false => settings.file(key)?.unwrap_or_default(),
        };
        Self::parse(key, &text).map(Some).map_err(settings.blame(key))
    }

    pub fn parse(key: &'static str, text: &str) -> Result<Self> {
        const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
        const END: &str = "-----END CERTIFICATE-----";
        let bodies = text.split(BEGIN).skip(1).filter_map(|rest| Some(rest.split_once(END)?.0));
        let certificate = |body: &str| {
            let pem = format!("{BEGIN}{body}{END}\n").replace('\r', "");
            let der = CertificateDer::from_pem_slice(pem.as_bytes()).context(|| damaged(key))?;
            Ok((pem, der))
        };
        let certificates: Vec<_> = bodies.map(certificate).collect::<Result<_>>()?;
        if certificates.is_empty() {
            return Err(Error::new(format!("the `{key}` file holds no PEM certificate")));
        }
        Ok(Self { key, certificates })
    }

    pub fn pem(&self) -> String {
        self.certificates.iter().map(|(pem, _)| pem.as_str()).collect()
    }
}

/// The files of a folder that OpenSSL would use, with names such as `5ed36f99.0`.
fn hashed_files(folder: &Path) -> Result<String> {
    let mut texts = BTreeSet::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        let number = path.extension().and_then(|it| it.to_str()?.parse::<u8>().ok());
        // A link may have outlived its certificate.
        let bytes = number.and_then(|_| std::fs::read(&path).ok());
        texts.extend(bytes.map(|bytes| crate::text::decode_pem(&bytes)));
    }
    Ok(texts.into_iter().collect())
}
