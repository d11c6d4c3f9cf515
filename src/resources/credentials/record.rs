//! What the state store knows of the cluster's credentials: the current ones, and those on their
//! way out.

use std::collections::BTreeSet;

use nodeup_bundle::UploadForm;
use serde::{Deserialize, Serialize};

use super::{ADDONS, STORE, StoreRules, own_ids, works};
use crate::crypto::WITHHELD;
use crate::engine::Owner;
use crate::error::Result;
use crate::openstack::{ApplicationCredential, Cloud, Listings, keystone};
use crate::store::{ClusterStore, StoreDocument};

#[derive(Clone, Serialize, Deserialize)]
pub struct CredentialRecord {
    pub(super) origin: Origin,
    pub(super) user_name: String,
    /// An id is empty until its credential has been made and tried.
    pub store: ApplicationCredential,
    /// Whether `store` is an S3 key, which is not Keystone's to make, try or delete.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub store_is_s3: bool,
    /// That of `store`, if kopstack made it.
    #[serde(default)]
    pub(super) reach: Reach,
    /// With it, `store` may not PUT.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub form: Option<UploadForm>,
    pub addons: ApplicationCredential,
    /// How often they were replaced. It keeps new names apart from those still in use.
    #[serde(default)]
    edition: u32,
    /// The id of the oldest store credential from which a control plane could have followed every
    /// rotation since.
    #[serde(default)]
    pub lineage: String,
    /// The ids of former ones that the cluster may still be using.
    #[serde(default)]
    pub retiring: BTreeSet<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Origin {
    /// Made by kopstack, for the user with this id.
    Own(String),
    Supplied,
    /// The one that the operator was logged in with.
    Reused,
}

/// What a store credential may read.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Reach {
    /// As the first release made it.
    #[default]
    AllOfSwift,
    /// The cloud does not enforce access rules.
    Unlimited,
    Paths {
        reads: BTreeSet<String>,
        may_list: bool,
    },
}

impl Reach {
    pub fn of(StoreRules { reads, listing, .. }: &StoreRules) -> Self {
        Self::Paths { reads: reads.clone(), may_list: listing.is_some() }
    }

    fn covers(&self, wanted: &StoreRules) -> bool {
        !matches!(self, Self::Paths { reads, .. } if !reads.is_superset(&wanted.reads))
    }

    pub fn may_list(&self) -> bool {
        !matches!(self, Self::Paths { may_list: false, .. })
    }
}

impl StoreDocument for CredentialRecord {
    const NAME: &str = "credentials";
    const FORMAT: u32 = 1;
    const WITHOUT_SECRETS: Option<fn(&Self) -> Self> = Some(|record| Self {
        store: record.store.without_secret(),
        addons: record.addons.without_secret(),
        form: record.form.clone().map(|it| UploadForm { signature: WITHHELD.into(), ..it }),
        ..record.clone()
    });
}

impl CredentialRecord {
    /// It is in a lineage that began with a move of the store.
    pub const MOVED: &str = "~moved-";

    pub(super) fn new(
        origin: Origin,
        user_name: &str,
        [store, addons]: [ApplicationCredential; 2],
    ) -> Self {
        Self {
            origin,
            user_name: user_name.into(),
            store,
            store_is_s3: false,
            reach: Reach::default(),
            form: None,
            addons,
            edition: 0,
            lineage: String::new(),
            retiring: BTreeSet::new(),
        }
    }

    /// Whether the store credential and its form do all that control planes need.
    pub(super) fn covers(&self, wanted: &StoreRules) -> bool {
        self.reach.covers(wanted)
            && self.form.as_ref().is_none_or(|form| form.folder.starts_with(&wanted.folder))
    }

    /// Says how the store credential reaches further than it would if it were made anew.
    pub fn excess(&self, has_older_control_plane: bool) -> Option<String> {
        let is_ours =
            matches!(self.origin, Origin::Own(_)) && self.is_finished() && !self.store_is_s3;
        let rotate = "kopstack rotate credentials --yes";
        let can = match self.reach {
            _ if !is_ours => return None,
            Reach::AllOfSwift => "read all of the project's Swift, with every cluster's keys",
            Reach::Paths { may_list: true, .. } => {
                "list the container, which shows its key for temporary URLs, and copy any object"
            }
            Reach::Unlimited | Reach::Paths { .. } => return None,
        };
        let cure = match has_older_control_plane {
            true => format!(
                "replace them, since their nodeup needs listings, and then rotate:  kopstack \
                 rolling-update cluster --instance-group-roles control-plane --force --yes && {rotate}"
            ),
            false => format!("rotate it:  {rotate}"),
        };
        Some(format!("the control planes' store credential can {can}; to end that, {cure}"))
    }

    /// The id of the pair in a plan.
    pub fn identity(store_id: &str, addons_id: &str) -> String {
        format!("{store_id} {addons_id}")
    }

    /// Those in Keystone.
    pub fn ids(&self) -> Vec<String> {
        let store = (!self.store_is_s3).then(|| self.store.id.clone());
        store.into_iter().chain([self.addons.id.clone()]).collect()
    }

    pub(super) fn use_s3_key(&mut self, key: Option<ApplicationCredential>) {
        if let Some(key) = key {
            (self.store, self.store_is_s3, self.form) = (key, true, None);
        }
    }

    /// Whether control planes can read the store with it.
    pub(super) async fn opens(&self, store: &ClusterStore, cloud: &Cloud) -> Result<bool> {
        match (self.store_is_s3, store.s3_key().await?) {
            (true, Some(_)) => store.admits_s3_key(&self.store).await,
            (false, None) => works(cloud, &self.store).await,
            // The store has been copied to the other service.
            _ => Ok(false),
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        !self.ids().contains(&String::new())
    }

    pub(super) fn edition_after(earlier: Option<&Self>) -> u32 {
        earlier.map_or(0, |earlier| earlier.edition.saturating_add(1))
    }

    /// Takes over from the one that the cluster has been using.
    pub(super) async fn succeed(
        &mut self,
        earlier: Option<&Self>,
        store: &ClusterStore,
        cloud: &Cloud,
    ) -> Result<()> {
        (self.edition, self.lineage) = (Self::edition_after(earlier), self.store.id.clone());
        let Some(earlier) = earlier else { return Ok(()) };
        self.retiring.clone_from(&earlier.retiring);
        if earlier.opens(store, cloud).await? {
            self.lineage.clone_from(&earlier.lineage);
            self.retiring.extend((!earlier.store_is_s3).then(|| earlier.store.id.clone()));
        } else if self.lineage == earlier.lineage {
            // An S3 key can get a new secret under its old id.
            self.lineage = format!("{}~{}", self.store.id, self.edition);
        }
        if works(cloud, &earlier.addons).await? {
            self.retiring.insert(earlier.addons.id.clone());
        }
        let current = self.ids();
        self.retiring.retain(|id| !current.contains(id));
        Ok(())
    }

    /// Deletes all that kopstack made for this user but the current ones. Returns the ids of the
    /// other former ones.
    pub async fn retire(&mut self, cloud: &Cloud, owner: &Owner) -> Result<Vec<String>> {
        let retiring = self.retiring.iter().map(String::as_str).collect();
        let own = match cloud.is_restricted() {
            true => Vec::new(),
            false => own_ids(&Listings::new(cloud), owner, retiring).await?,
        };
        for id in own.iter().filter(|id| !self.ids().contains(id)) {
            keystone::delete_credential(cloud, id).await?;
        }
        Ok(std::mem::take(&mut self.retiring).into_iter().filter(|id| !own.contains(id)).collect())
    }

    /// Whether Keystone has lost these, and lists a later edition. Only their owner can tell.
    pub async fn is_superseded(&self, cloud: &Cloud, owner: &Owner) -> Result<bool> {
        if self.origin != Origin::Own(cloud.user_id().into()) || cloud.is_restricted() {
            return Ok(false);
        }
        let listed = match keystone::list_credentials(cloud).await {
            Err(error) if matches!(error.status(), Some(403 | 404)) => return Ok(false),
            listed => listed?,
        };
        let edition = |name| owner.read_name(name)?.rsplit_once('-')?.1.parse::<u32>().ok();
        Ok(listed.iter().all(|it| !self.ids().contains(&it.id))
            && listed.iter().any(|it| edition(&it.name) > Some(self.edition)))
    }

    /// The id of the project that Keystone ties them to, while they work.
    pub async fn project(&self, cloud: &Cloud) -> Result<Option<String>> {
        if self.addons.id.is_empty() {
            return Ok(None);
        }
        Ok(keystone::TrialLogin::start(cloud, &self.addons).await?.map(|it| it.project_id))
    }

    /// No running control plane follows a store that has moved, so a new lineage begins.
    pub fn follow_move(&mut self, generation: u64) {
        self.lineage = format!("{}{}{generation}", self.store.id, Self::MOVED);
    }

    /// The warning for an operator who no longer needs these credentials, but may not delete them.
    pub fn notice(&self, cloud: &Cloud, owner: &Owner) -> Option<String> {
        let Origin::Own(user_id) = &self.origin else { return None };
        let names = match self.is_finished() {
            true => Vec::from_iter(self.ids().into_iter().chain(self.retiring.clone())),
            false => [STORE, ADDONS].map(|purpose| owner.marked_name(purpose)).into(),
        };
        let (user, names) = (&self.user_name, names.join(" "));
        (user_id != cloud.user_id() || cloud.is_restricted()).then(|| {
            format!(
                "only {user}, logged in with a password, can remove the cluster's credentials:  \
                 openstack application credential delete {names}"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::openstack::LazyCloud;
    use crate::openstack::mock::{Mock, Received, reply};
    use crate::store::Store;

    fn with_s3_secret(secret: &str) -> CredentialRecord {
        let credential = |id: &str| ApplicationCredential { id: id.into(), secret: secret.into() };
        let mut record =
            CredentialRecord::new(Origin::Supplied, "ann", [credential(""), credential("")]);
        record.use_s3_key(Some(credential("key")));
        record
    }

    #[tokio::test]
    async fn a_dead_s3_key_ends_its_lineage_even_if_its_id_returns() {
        let cloud = Mock::start(|_: &Received| reply(404, json!({}))).await.cloud().await;
        // No S3 key opens a folder.
        let store = Store::open("file:///unused", &LazyCloud::new(None)).unwrap();
        let store = store.cluster("a").unwrap();
        let (mut old, mut new) = (with_s3_secret("old"), with_s3_secret("new"));
        old.succeed(None, &store, &cloud).await.unwrap();
        new.succeed(Some(&old), &store, &cloud).await.unwrap();
        assert_ne!(new.lineage, old.lineage);
    }
}
