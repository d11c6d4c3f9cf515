//! Signed URLs that open one Swift object to their holder for a while, without a token. The same
//! key signs forms.

use std::time::Duration;

use aws_lc_rs::hmac;
use jiff::Timestamp;
use nodeup_bundle::{Multipart, UploadForm};
use percent_encoding::percent_decode_str;

use super::Service::ObjectStore;
use super::swift::Container;
use super::{ApiError, OrMissing, Request};
use crate::crypto::random;
use crate::error::{Error, Result};
use crate::wait::Wait;

/// Newer clouds may refuse SHA-1, and older ones know nothing else.
static DIGESTS: [hmac::Algorithm; 2] = [hmac::HMAC_SHA256, hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY];
const TRIAL_LIFETIME: Duration = Duration::from_secs(120);

/// A proxy that has a container's or an account's metadata in its cache refuses a new key at first.
/// This wait is short, because a store that will never take the key looks the same.
const FIRST_PROXY: Wait = Wait { timeout: Duration::from_secs(10), pauses: PAUSES };
/// Swift caches that metadata for a minute.
const EVERY_PROXY: Wait = Wait { timeout: Duration::from_secs(70), pauses: PAUSES };
const ONE_LOOK: Wait = Wait { timeout: Duration::ZERO, pauses: PAUSES };
const PAUSES: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(3));

pub struct Signer {
    container: Container,
    key: String,
    digest: hmac::Algorithm,
    /// Whether this run set the key.
    is_new: bool,
    /// The seconds by which Swift's clock is ahead of ours.
    clock_lead: i64,
}

/// The container or the account, either of which can hold two keys.
struct Scope<'a> {
    path: &'a str,
    header: &'static str,
    keys: Vec<String>,
    clock_lead: i64,
}

impl Container {
    /// Finds a key and a digest that open `object`, which must exist. `None` means that the cloud
    /// serves no temporary URLs.
    ///
    /// Keys that are there come first, and are never replaced, because that would void the URLs of
    /// other tools. A new one goes to the container, since it opens less there, and else to the
    /// account, whose keys are the only ones that RGW knows.
    pub async fn signer(&self, object: &str) -> Result<Option<Signer>> {
        let mut keyless = Vec::new();
        for (path, header) in self.key_places() {
            let Some(scope) = self.scope(path, header).await? else { continue };
            for key in &scope.keys {
                if let Some(signer) = self.try_key(&scope, key, object).await? {
                    return Ok(Some(signer));
                }
            }
            keyless.extend(scope.keys.is_empty().then_some(scope));
        }
        if self.is_in_rgw() {
            keyless.reverse();
        }
        for scope in keyless {
            let set = |key: &str| {
                self.cloud.post(ObjectStore, scope.path).header(scope.header, key).idempotent()
            };
            let key = hex::encode(random::<32>()?);
            let Some(_) = set(&key).send().await.or_none_on(&[403])? else { continue };
            let look = async || Ok(self.try_key(&scope, &key, object).await?.ok_or(()));
            if let Ok(signer) = FIRST_PROXY.until(look, |_, _| ()).await? {
                return Ok(Some(signer));
            }
            set("").send().await?;
        }
        Ok(None)
    }

    /// Whether neither the container nor the account has a key. Only their owner can tell.
    pub async fn lacks_key(&self) -> Result<bool, ApiError> {
        for (path, header) in self.key_places() {
            if self.scope(path, header).await?.is_none_or(|scope| !scope.keys.is_empty()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn key_places(&self) -> [(&str, &'static str); 2] {
        [(&self.path, "x-container-meta-temp-url-key"), ("", "x-account-meta-temp-url-key")]
    }

    /// `None` if we may not look.
    async fn scope<'a>(
        &self,
        path: &'a str,
        header: &'static str,
    ) -> Result<Option<Scope<'a>>, ApiError> {
        let head = self.cloud.head(ObjectStore, path).header("x-newest", true);
        let Some(reply) = head.send().await.or_none_on(&[403])? else { return Ok(None) };
        let clock_lead = reply.clock_lead().unwrap_or(0);
        let keys = [reply.header(header), reply.header(&format!("{header}-2"))];
        let keys = keys.into_iter().flatten().filter(|key| !key.is_empty()).map(String::from);
        Ok(Some(Scope { path, header, keys: keys.collect(), clock_lead }))
    }

    async fn try_key(&self, scope: &Scope<'_>, key: &str, object: &str) -> Result<Option<Signer>> {
        for digest in DIGESTS {
            let signer = Signer {
                container: self.clone(),
                key: key.into(),
                digest,
                is_new: scope.keys.is_empty(),
                clock_lead: scope.clock_lead,
            };
            match signer.signed_head(object)?.send_without_token().await {
                Err(error) if matches!(error.status(), Some(400..=404)) => {}
                outcome => return Ok(outcome.map(|_| Some(signer))?),
            }
        }
        Ok(None)
    }
}

impl Signer {
    pub fn url(&self, method: &str, object: &str, lifetime: Duration) -> Result<String> {
        let mut url = self.container.cloud.url(ObjectStore, &self.container.object_path(object))?;
        url.query_pairs_mut().extend_pairs(self.query(method, object, lifetime)?);
        Ok(url.into())
    }

    /// A form for uploads below `folder`. `None` if Swift takes none. It is tried with an empty object
    /// named `probe`, which is deleted again.
    pub async fn form(&self, folder: &str, probe: &str) -> Result<Option<UploadForm>> {
        let (cloud, path) = (&self.container.cloud, self.container.object_path(folder));
        let text = UploadForm::text_to_sign(&signed_path(cloud.url(ObjectStore, &path)?.path())?);
        // Forms learnt SHA-256 years after URLs did.
        for digest in DIGESTS {
            let signature = sign(digest, &self.key, &text);
            let form = UploadForm { folder: path.trim_start_matches('/').into(), signature };
            let Multipart { content_type, head, tail } = form.multipart(probe)?;
            let trial = cloud.post(ObjectStore, &path).header("content-type", content_type);
            match trial.bytes((head + &tail).into()).idempotent().send_without_token().await {
                Err(error) if matches!(error.status(), Some(400..500)) => continue,
                outcome => outcome?,
            };
            self.container.delete(&format!("{folder}{probe}")).await?;
            return Ok(Some(form));
        }
        Ok(None)
    }

    /// Tries a signature as a server would: someone may have changed the key. Says whether the
    /// object is set to expire.
    pub async fn check(&self, object: &str) -> Result<bool, ApiError> {
        let look = async || match self.signed_head(object)?.send_without_token().await {
            Err(error) if matches!(error.status(), Some(401 | 403)) => Ok(Err(error)),
            outcome => Ok(Ok(outcome)),
        };
        let wait = if self.is_new { EVERY_PROXY } else { ONE_LOOK };
        let reply = wait.until(look, |_, _| ()).await?.flatten()?;
        Ok(reply.header("x-delete-at").is_some())
    }

    /// A signature for GET is good for HEAD too.
    fn signed_head(&self, object: &str) -> Result<Request> {
        let request = self.container.cloud.head(ObjectStore, self.container.object_path(object));
        let query = self.query("GET", object, TRIAL_LIFETIME)?;
        Ok(query
            .iter()
            .fold(request.header("x-newest", true), |request, (k, v)| request.query(k, v)))
    }

    fn query(
        &self,
        method: &str,
        object: &str,
        lifetime: Duration,
    ) -> Result<[(&'static str, String); 2]> {
        let url = self.container.cloud.url(ObjectStore, &self.container.object_path(object))?;
        let expires = Timestamp::now().checked_add(lifetime)?.as_second() + self.clock_lead;
        let text = format!("{method}\n{expires}\n{}", signed_path(url.path())?);
        let signature = sign(self.digest, &self.key, &text);
        Ok([("temp_url_sig", signature), ("temp_url_expires", expires.to_string())])
    }
}

/// Swift signs the decoded path from its version on, whatever a proxy has put before that.
fn signed_path(path: &str) -> Result<String> {
    let (_, below) = (path.split_once("/v1/")).ok_or_else(|| {
        Error::new(format!("Swift's path {path} has no /v1/, so it cannot be signed"))
    })?;
    Ok(format!("/v1/{}", percent_decode_str(below).decode_utf8()?))
}

fn sign(digest: hmac::Algorithm, key: &str, text: &str) -> String {
    hex::encode(hmac::sign(&hmac::Key::new(digest, key.as_bytes()), text.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The value is that of `swift.common.digest.get_hmac` for `/v1/AUTH_p/my state/o`.
    #[test]
    fn signs_as_swift_does() {
        let path = signed_path("/swift/v1/AUTH_p/my%20state/o").unwrap();
        assert_eq!(
            sign(hmac::HMAC_SHA256, "key", &format!("GET\n1000\n{path}")),
            "08c38272372bce8f70928af7071dbe0a3c6d36f0b2c6729b1540d530e53438ab"
        );
    }
}
