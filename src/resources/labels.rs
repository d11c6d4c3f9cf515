//! `cloudLabels` as metadata. Clouds and other tools keep keys there too, and those are left alone.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use crate::engine::{Context, Diff, Effect};
use crate::error::{Error, Result};
use crate::openstack::{Service, metadata};

/// Holds a short digest of each key that we set: the keys themselves would not fit in one value.
const OUR_KEYS: &str = "kopstack.labels";
const DIGEST_LENGTH: usize = 4;
const LONGEST_VALUE: usize = 255;

pub const FIELD: &str = "cloudLabels";

type Metadata = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Labels(Metadata);

fn short_digest(key: &str) -> String {
    let text = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, key.as_bytes()));
    text.chars().take(DIGEST_LENGTH).collect()
}

impl Labels {
    /// Keys are spelt as kops spells them for Nova. Of two alike, the later wins.
    pub fn new<'a>(labels: impl IntoIterator<Item = (&'a String, &'a String)>) -> Result<Self> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_:. ".contains(c);
        let spell = |key: &str| key.to_lowercase().replace(|c| !allowed(c), "_");
        let labels: Metadata = labels.into_iter().map(|(k, v)| (spell(k), v.clone())).collect();

        let most = LONGEST_VALUE / DIGEST_LENGTH;
        let too_long = |text: &String| text.chars().count() > LONGEST_VALUE;
        let unfit = labels.iter().find_map(|(key, value)| match key.split('.').next() {
            Some("kopstack") => Some(format!("the key {key} is kopstack's own")),
            _ if too_long(key) || too_long(value) => {
                Some(format!("{key} is over Nova's limit of {LONGEST_VALUE} characters"))
            }
            _ => (labels.len() > most).then(|| format!("a server can carry at most {most}")),
        });
        match unfit {
            Some(problem) => Err(Error::new(format!("{FIELD}: {problem}"))),
            None => Ok(Self(labels)),
        }
    }

    pub fn metadata(&self) -> Metadata {
        let mut metadata = self.0.clone();
        metadata.insert(OUR_KEYS.into(), self.0.keys().map(|key| short_digest(key)).collect());
        metadata
    }

    /// The keys that we once set and that have left the spec.
    fn dropped<'a>(&self, found: &'a Metadata) -> Vec<&'a str> {
        let digests = found.get(OUR_KEYS).map_or(&[][..], String::as_bytes);
        let was_ours =
            |key: &str| digests.chunks(DIGEST_LENGTH).any(|it| it == short_digest(key).as_bytes());
        let unwanted = found.keys().filter(|key| !self.0.contains_key(*key));
        unwanted.map(String::as_str).filter(|key| was_ours(key)).collect()
    }

    pub fn compare(&self, found: &Metadata, diff: &mut Diff<'_>) {
        let dropped = self.dropped(found);
        let ours = |(key, _): &(&String, &String)| {
            self.0.contains_key(*key) || dropped.contains(&key.as_str())
        };
        let text = |(key, value)| format!("{key}={value}");
        diff.set(
            Effect::InPlace,
            FIELD,
            found.iter().filter(ours).map(text),
            self.0.iter().map(text),
        );
    }

    pub async fn update(
        &self,
        found: &Metadata,
        service: Service,
        path: &str,
        context: &Context<'_>,
    ) -> Result<()> {
        let (remove, set) = (self.dropped(found), self.metadata());
        Ok(metadata::change(context.cloud, service, path, &remove, &set).await?)
    }
}
