//! Signed S3 requests, as both programs make them. A signature is always part of the URL.

use std::io;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rusty_s3::actions::ListObjectsV2;
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::Credential;

/// A signature is dated this far back, for a server whose clock is behind.
const LEEWAY: Duration = Duration::from_mins(5);
/// How long a URL is valid that is used at once.
pub const S3_REQUEST_LIFETIME: Duration = Duration::from_mins(10);

/// An HTTP method.
pub type Verb = rusty_s3::Method;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct S3Site {
    pub endpoint: String,
    pub region: String,
}

/// Signs for one bucket, as of the moment when it was made.
pub struct S3Signer {
    bucket: Bucket,
    key: Credentials,
    date: Timestamp,
}

impl S3Site {
    /// `clock_lead` is how many seconds the server's clock is known to be ahead of ours.
    pub fn signer(&self, bucket: &str, key: &Credential, clock_lead: i64) -> io::Result<S3Signer> {
        let endpoint = self.endpoint.parse().map_err(io::Error::other)?;
        let bucket = Bucket::new(endpoint, UrlStyle::Path, bucket.to_owned(), self.region.clone());
        let date = Timestamp::now().checked_add(SignedDuration::from_secs(clock_lead));
        Ok(S3Signer {
            bucket: bucket.map_err(io::Error::other)?,
            key: Credentials::new(&key.id, &key.secret),
            date: date.and_then(|date| date.checked_sub(LEEWAY)).map_err(io::Error::other)?,
        })
    }
}

impl S3Signer {
    pub fn object(&self, method: Verb, name: &str, lifetime: Duration) -> Url {
        let Self { bucket, key, date } = self;
        rusty_s3::signing::sign(
            date,
            method,
            bucket.object_url(name),
            key.key(),
            key.secret(),
            None,
            bucket.region(),
            (LEEWAY + lifetime).as_secs(),
            std::iter::empty(),
            std::iter::empty(),
        )
    }

    /// The URL and the body of the PUT that creates the bucket.
    pub fn creation(&self) -> (Url, String) {
        let action = self.bucket.create_bucket(&self.key);
        (action.sign_with_time(LEEWAY + S3_REQUEST_LIFETIME, &self.date), action.body())
    }

    /// `after` is the previous page's [`S3Page::next`].
    pub fn listing(&self, prefix: &str, delimiter: Option<&str>, after: Option<&str>) -> Url {
        let mut action = self.bucket.list_objects_v2(Some(&self.key));
        action.with_prefix(prefix);
        delimiter.into_iter().for_each(|delimiter| action.with_delimiter(delimiter));
        after.into_iter().for_each(|token| action.with_continuation_token(token));
        action.sign_with_time(LEEWAY + S3_REQUEST_LIFETIME, &self.date)
    }
}

pub struct S3Page {
    /// The names of objects and folders, without the prefix.
    pub names: Vec<String>,
    pub next: Option<String>,
}

impl S3Page {
    pub fn parse(reply: &[u8], prefix: &str) -> io::Result<Self> {
        let page = ListObjectsV2::parse_response(&String::from_utf8_lossy(reply));
        let page = page.map_err(io::Error::other)?;
        let objects = page.contents.iter().map(|object| &object.key);
        let all = objects.chain(page.common_prefixes.iter().map(|folder| &folder.prefix));
        // Some tools mark a folder with an empty object of its name.
        let names = all.filter_map(|name| name.strip_prefix(prefix)).filter(|it| !it.is_empty());
        Ok(Self { names: names.map(String::from).collect(), next: page.next_continuation_token })
    }
}
