//! Objects in the state store, reached with the control planes' credential.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use nodeup_bundle::{
    Credential, Egress, Multipart, S3_REQUEST_LIFETIME, S3Access, S3Page, S3Site, StoreAccess,
    StoreService, UploadForm, Verb, decode, encode,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;
use ureq::http::{Request, Response};
use ureq::{AsSendBody, Body, SendBody};

use crate::http::{self, Client};
use crate::{files, keystone, paths};

pub struct Store<'a> {
    access: &'a StoreAccess,
    service: StoreService,
    client: Client,
    /// Holds the credential after a rotation. Until then the bundle has it.
    rotated: PathBuf,
    credential: Mutex<Credential>,
    token: Mutex<Option<String>>,
}

fn escape(name: &str) -> String {
    const ODD: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(name, ODD).to_string()
}

/// The container and the name, decoded.
fn parts(path: &str) -> Result<[String; 2]> {
    let (container, name) = path.split_once('/').context("no container is named")?;
    Ok([container, name].map(|part| percent_decode_str(part).decode_utf8_lossy().into()))
}

impl<'a> Store<'a> {
    pub fn new(access: &'a StoreAccess, egress: &Egress) -> Result<Self> {
        Self::kept_in(Path::new(paths::STATE), access, egress)
    }

    pub fn kept_in(folder: &Path, access: &'a StoreAccess, egress: &Egress) -> Result<Self> {
        let (id, secret) = (access.credential_id.clone(), access.credential_secret.clone());
        let store = Self {
            access,
            service: access.service.clone(),
            client: Client::cloud(egress)?,
            rotated: folder.join("credential.json"),
            credential: Mutex::new(Credential { id, secret }),
            token: Mutex::default(),
        };
        store.follow_rotation()?;
        Ok(store)
    }

    /// Takes up the credential that was last changed to, by whichever process.
    pub fn follow_rotation(&self) -> Result<()> {
        let rotated = files::read(&self.rotated)?.and_then(|bytes| decode(&bytes).ok());
        if let Some(credential) = rotated.filter(|it| *it != self.credential()) {
            *self.credential.lock().unwrap_or_else(PoisonError::into_inner) = credential;
            *self.token.lock().unwrap_or_else(PoisonError::into_inner) = None;
        }
        Ok(())
    }

    pub fn credential(&self) -> Credential {
        self.credential.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn try_out(&self, credential: &Credential) -> Result<()> {
        self.with(self.service.clone(), credential).read(&self.access.published_path).map(drop)
    }

    /// Another server, with a key of its own.
    pub fn in_s3(&self, S3Access { site, key }: &S3Access) -> Self {
        self.with(StoreService::S3 { s3: site.clone() }, key)
    }

    fn with(&self, service: StoreService, credential: &Credential) -> Self {
        Self {
            access: self.access,
            service,
            client: self.client.clone(),
            rotated: self.rotated.clone(),
            credential: Mutex::new(credential.clone()),
            token: Mutex::default(),
        }
    }

    pub fn change_to(&self, credential: &Credential) -> Result<()> {
        files::write(&self.rotated, encode(credential)?.as_bytes(), 0o600)?;
        self.follow_rotation()
    }

    /// A `path` is `container/object`, percent-encoded.
    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        http::read(self.call(Verb::Get, path, || Ok(()))?)
    }

    pub fn read_url(&self, url: &str) -> Result<Vec<u8>> {
        match (url.split_once("://"), &self.service) {
            (Some(("swift", path)), StoreService::Swift { .. })
            | (Some(("s3", path)), StoreService::S3 { .. }) => self.read(path),
            _ => bail!("{url} is not in the service that holds the state store"),
        }
    }

    pub fn open(&self, path: &str) -> Result<impl Read + use<>> {
        Ok(self.call(Verb::Get, path, || Ok(()))?.into_body().into_reader())
    }

    pub fn write(&self, path: &str, content: &str) -> Result<()> {
        self.call(Verb::Put, path, || Ok(content)).map(drop)
    }

    pub fn upload(&self, path: &str, file: &Path) -> Result<()> {
        self.call(Verb::Put, path, || Ok(File::open(file)?)).map(drop)
    }

    /// Writes `size` bytes as `name`, below the form's folder.
    pub fn post(&self, form: &UploadForm, name: &str, content: impl Read, size: u64) -> Result<()> {
        let StoreService::Swift { account_url, .. } = &self.service else {
            bail!("only Swift takes forms");
        };
        let Multipart { content_type, head, tail } = form.multipart(name)?;
        let request = Request::post(format!("{account_url}/{}", form.folder))
            .header("Content-Type", content_type)
            .header("Content-Length", size + (head.len() + tail.len()) as u64);
        let mut body = head.as_bytes().chain(content).chain(tail.as_bytes());
        match self.client.call(request.body(SendBody::from_reader(&mut body))?) {
            Err(error) if http::status_of(&error) == Some(401) => Err(error.context(
                "the key for temporary URLs has changed; `kopstack rotate credentials` signs a new form",
            )),
            outcome => outcome.map(drop),
        }
    }

    pub fn delete(&self, path: &str) -> Result<()> {
        http::unless_status(404, self.call(Verb::Delete, path, || Ok(()))).map(drop)
    }

    /// The paths of all objects below `folder`, which ends in `/`, without it.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        match &self.service {
            StoreService::Swift { .. } => self.list_in_swift(folder),
            StoreService::S3 { s3 } => self.list_in_s3(s3, folder),
        }
    }

    fn list_in_s3(&self, site: &S3Site, folder: &str) -> Result<Vec<String>> {
        let [bucket, prefix] = parts(folder)?;
        let (mut found, mut after) = (Vec::new(), None);
        loop {
            let signer = site.signer(&bucket, &self.credential(), 0)?;
            let url = signer.listing(&prefix, None, after.as_deref());
            let page = S3Page::parse(&self.client.get(url.as_str())?, &prefix)?;
            found.extend(page.names.iter().map(|name| escape(name)));
            if page.next.is_none() || page.next == after {
                return Ok(found);
            }
            after = page.next;
        }
    }

    fn list_in_swift(&self, folder: &str) -> Result<Vec<String>> {
        let (container, prefix) = folder.split_once('/').context("no container is named")?;
        let depth = prefix.matches('/').count();
        let (mut found, mut marker) = (Vec::new(), String::new());
        loop {
            let page =
                self.read(&format!("{container}?format=json&prefix={prefix}&marker={marker}"))?;
            // An empty page may have no body.
            let page: Vec<Value> =
                if page.is_empty() { vec![] } else { serde_json::from_slice(&page)? };
            let names =
                Vec::from_iter(page.iter().filter_map(|item| item["name"].as_str()).map(escape));
            match names.last() {
                Some(last) if *last != marker => marker.clone_from(last),
                _ => return Ok(found),
            }
            found.extend(
                names.iter().filter_map(|name| Some(name.splitn(depth + 1, '/').last()?.into())),
            );
        }
    }

    fn call<B: AsSendBody>(
        &self,
        method: Verb,
        path: &str,
        body: impl Fn() -> Result<B>,
    ) -> Result<Response<Body>> {
        let request = |url: &str| Request::builder().method(method.to_str()).uri(url);
        let (auth_url, account_url) = match &self.service {
            StoreService::Swift { auth_url, account_url } => (auth_url, account_url),
            StoreService::S3 { s3 } => {
                let [bucket, name] = parts(path)?;
                let signer = s3.signer(&bucket, &self.credential(), 0)?;
                let url = signer.object(method, &name, S3_REQUEST_LIFETIME);
                return self.client.call(request(url.as_str()).body(body()?)?);
            }
        };
        let send = |token: &str| {
            let request = request(&format!("{account_url}/{path}"));
            let request = request.header("X-Auth-Token", token).header("X-Newest", "true");
            self.client.call(request.body(body()?)?)
        };
        // Not held during a request, so that a long upload holds up no other job.
        let kept = || self.token.lock().unwrap_or_else(PoisonError::into_inner);
        let known = kept().clone();
        match known.map(|token| send(&token)) {
            Some(Err(error)) if http::status_of(&error) == Some(401) => {}
            Some(outcome) => return outcome,
            None => {}
        }
        let url = format!("{auth_url}/auth/tokens?nocatalog");
        let (token, _) = keystone::sign_in(&self.client, &url, &self.credential())?;
        *kept() = Some(token.clone());
        send(&token)
    }
}
