//! What the cloud knows of a cluster's state store. It is metadata of one etcd volume, since those
//! outlive every server. Like the mark, it is a stored format.

use std::collections::{BTreeMap, BTreeSet};

use super::Volume;
use crate::crypto::sha256;
use crate::engine::{Owner, Resource, Survey, mark};
use crate::error::Result;
use crate::openstack::{Cloud, Service, cinder, metadata};
use crate::store::{KeyPin, StoreAddress};

const GENERATION_KEY: &str = "kopstack.generation";
const STORE_KEY: &str = "kopstack.store";
const ALIASES_KEY: &str = "kopstack.clusterNames";
const STATE_KEY: &str = "kopstack.stateKey";
const LONGEST_VALUE: usize = 255;
const DIGEST_LENGTH: usize = 12;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stamp {
    pub generation: u64,
    /// From [`Self::store`].
    pub store: String,
    /// Each `clusterName` that the cluster's programs go by, as its [`Self::digest`].
    pub aliases: BTreeSet<String>,
    pub is_protected: bool,
    /// Absent unless the state is encrypted.
    pub state_key: Option<KeyPin>,
}

/// The volume that holds the stamp, or is to hold it.
#[derive(Clone)]
pub struct Stamped {
    pub volume: String,
    pub stamp: Option<Stamp>,
}

impl Stamp {
    pub const PROTECTION_KEY: &str = "kopstack.deletionProtection";

    /// A name may be too long for a value, or hold any character.
    pub fn digest(text: &str) -> String {
        sha256(text.as_bytes()).chars().take(DIGEST_LENGTH).collect()
    }

    /// The address, or its start and its digest if Cinder would not take it.
    pub fn store(address: &StoreAddress) -> String {
        let text = address.to_string();
        if text.len() <= LONGEST_VALUE && text.is_ascii() {
            return text;
        }
        let start = text.chars().filter(char::is_ascii).take(LONGEST_VALUE - DIGEST_LENGTH - 3);
        format!("{}...{}", String::from_iter(start), Self::digest(&text))
    }

    pub fn read(cinder::Volume { metadata, .. }: &cinder::Volume) -> Option<Self> {
        let aliases = metadata.get(ALIASES_KEY).into_iter().flat_map(|it| it.split_whitespace());
        Some(Self {
            generation: metadata.get(GENERATION_KEY)?.parse().ok()?,
            store: metadata.get(STORE_KEY)?.clone(),
            aliases: aliases.map(String::from).collect(),
            is_protected: metadata.get(Self::PROTECTION_KEY).is_some_and(|it| it == "true"),
            state_key: metadata.get(STATE_KEY).and_then(|it| KeyPin::parse(it)),
        })
    }

    /// One request, which Cinder applies as a whole.
    pub async fn write(&self, cloud: &Cloud, volume: &str) -> Result<()> {
        let aliases = self.aliases.iter().take(LONGEST_VALUE / (DIGEST_LENGTH + 1));
        let values = [
            (GENERATION_KEY, self.generation.to_string()),
            (STORE_KEY, self.store.clone()),
            (ALIASES_KEY, Vec::from_iter(aliases.map(String::as_str)).join(" ")),
            (Self::PROTECTION_KEY, self.is_protected.to_string()),
            (STATE_KEY, self.state_key.as_ref().map_or("none".into(), KeyPin::to_string)),
        ];
        let values = BTreeMap::from(values.map(|(key, value)| (key.to_owned(), value)));
        let path = format!("/volumes/{volume}");
        Ok(metadata::change(cloud, Service::BlockStorage, &path, &[], &values).await?)
    }
}

impl Stamped {
    /// Asks for the `known` volume by its id, and lists the others only if that has no stamp.
    pub async fn find(survey: &Survey<'_>, known: Option<&str>) -> Result<Option<Self>> {
        if let Some(id) = known.filter(|_| !survey.listings.is_shared)
            && let Some(volume) = cinder::show_volume(&survey.listings.cloud, id).await?
            && let Some(found) =
                Self::among(survey.owner, [&volume]).filter(|it| it.stamp.is_some())
        {
            return Ok(Some(found));
        }
        Ok(Self::among(survey.owner, Volume::list(survey).await?.iter().map(|it| &it.details)))
    }

    /// The cluster's volume with the newest stamp, or else its first by name.
    pub fn among<'a>(
        owner: &Owner,
        volumes: impl IntoIterator<Item = &'a cinder::Volume>,
    ) -> Option<Self> {
        let lasting = volumes.into_iter().filter(|it| !it.status.ends_with("deleting"));
        let own = lasting.filter_map(|it| {
            let name = owner.name_in(it.metadata.get(mark::METADATA_KEY)?)?;
            Some((name, Self { volume: it.id.clone(), stamp: Stamp::read(it) }))
        });
        let newness = |it: &Self| std::cmp::Reverse(it.stamp.as_ref().map(|it| it.generation));
        own.min_by_key(|(name, it)| (newness(it), *name)).map(|(_, it)| it)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_address_fits_and_stays_distinct() {
        let text = |url: String| Stamp::store(&StoreAddress { url, endpoint: None });
        assert_eq!(text("swift://kops".into()), "swift://kops");
        let [one, other] = ["a", "b"].map(|end| text("x".repeat(300) + end));
        assert!(one != other && one.len() == LONGEST_VALUE);
        assert_ne!(text("swift://ä".into()), text("swift://ö".into()));
    }
}
