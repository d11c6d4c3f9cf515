//! Signed URLs that open one Swift object to their holder for a while, without a token.

use std::time::Duration;

use aws_lc_rs::hmac;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;

use super::Service::ObjectStore;
use super::swift::Container;
use super::{ApiError, OrMissing, Request};
use crate::crypto::random;
use crate::error::{Error, Result};

/// Newer clouds may refuse SHA-1, and older ones know nothing else.
static DIGESTS: [hmac::Algorithm; 2] = [hmac::HMAC_SHA256, hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY];
const TRIAL_LIFETIME: Duration = Duration::from_secs(120);

pub struct Signer {
    container: Container,
    key: hmac::Key,
    /// The seconds by which Swift's clock is ahead of ours.
    clock_lead: i64,
}

impl Container {
    /// Finds a key and a digest that open `object`, which must exist. `None` means that the cloud
    /// serves no temporary URLs.
    ///
    /// The container's key comes first, since it opens less. RGW knows only the account's. A key
    /// that is there is never replaced, because that would void the URLs of other tools.
    pub async fn signer(&self, object: &str) -> Result<Option<Signer>> {
        for (scope, path) in [("container", self.path.as_str()), ("account", "")] {
            let header = format!("x-{scope}-meta-temp-url-key");
            let head = self.cloud.head(ObjectStore, path).header("x-newest", true);
            let Some(reply) = head.send().await.or_none_on(&[403])? else { continue };
            let lead = reply.date("date").map(|now| now.duration_since(Timestamp::now()).as_secs());
            let set =
                |key: &str| self.cloud.post(ObjectStore, path).header(&header, key).idempotent();
            let found = reply.header(&header).or(reply.header(&format!("{header}-2")));
            let key = match found {
                Some(key) => key.to_owned(),
                None => {
                    let key = hex::encode(random::<32>()?);
                    let Some(_) = set(&key).send().await.or_none_on(&[403])? else { continue };
                    key
                }
            };
            for digest in DIGESTS {
                let key = hmac::Key::new(digest, key.as_bytes());
                let signer = Signer { container: self.clone(), key, clock_lead: lead.unwrap_or(0) };
                match signer.signed_head(object)?.send_without_token().await {
                    Err(error) if matches!(error.status(), Some(400..=404)) => {}
                    outcome => return Ok(outcome.map(|_| Some(signer))?),
                }
            }
            if found.is_none() {
                set("").send().await?;
            }
        }
        Ok(None)
    }

    /// Whether neither the container nor the account has a key. Only their owner can tell.
    pub async fn lacks_key(&self) -> Result<bool, ApiError> {
        for (scope, path) in [("container", self.path.as_str()), ("account", "")] {
            let header = format!("x-{scope}-meta-temp-url-key");
            match self.cloud.head(ObjectStore, path).header("x-newest", true).send().await {
                Err(error) if error.status() == Some(403) => return Ok(false),
                Err(error) => return Err(error),
                Ok(it) if it.header(&header).or(it.header(&format!("{header}-2"))).is_some() => {
                    return Ok(false);
                }
                Ok(_) => {}
            }
        }
        Ok(true)
    }
}

impl Signer {
    pub fn url(&self, method: &str, object: &str, lifetime: Duration) -> Result<String> {
        let mut url = self.container.cloud.url(ObjectStore, &self.container.object_path(object))?;
        url.query_pairs_mut().extend_pairs(self.query(method, object, lifetime)?);
        Ok(url.into())
    }

    /// Tries a signature as a server would: someone may have changed the key. Says whether the
    /// object is set to expire.
    pub async fn check(&self, object: &str) -> Result<bool, ApiError> {
        Ok(self.signed_head(object)?.send_without_token().await?.header("x-delete-at").is_some())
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
        let signature = sign(&self.key, method, expires, url.path())?;
        Ok([("temp_url_sig", signature), ("temp_url_expires", expires.to_string())])
    }
}

/// Swift signs the decoded path from its version on, whatever a proxy has put before that.
fn sign(key: &hmac::Key, method: &str, expires: i64, path: &str) -> Result<String> {
    let (_, below) = (path.split_once("/v1/")).ok_or_else(|| {
        Error::new(format!("Swift's path {path} has no /v1/, so it cannot be signed"))
    })?;
    let text = format!("{method}\n{expires}\n/v1/{}", percent_decode_str(below).decode_utf8()?);
    Ok(hex::encode(hmac::sign(key, text.as_bytes())))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The value is that of `swift.common.digest.get_hmac` for `/v1/AUTH_p/my state/o`.
    #[test]
    fn signs_as_swift_does() {
        let key = hmac::Key::new(hmac::HMAC_SHA256, b"key");
        assert_eq!(
            sign(&key, "GET", 1000, "/swift/v1/AUTH_p/my%20state/o").unwrap(),
            "08c38272372bce8f70928af7071dbe0a3c6d36f0b2c6729b1540d530e53438ab"
        );
    }
}
