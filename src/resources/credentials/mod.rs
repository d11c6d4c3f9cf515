//! The cluster's application credentials: one with which control planes read the state store, and
//! one for the add-ons. They belong to the user who made them, so the state store is their record.
//! For a store in S3, an operator's S3 key takes the place of the first.

mod issue;
mod make;
mod record;
mod rules;

use std::collections::BTreeSet;

use futures::try_join;

use self::issue::Keep;
pub use self::record::CredentialRecord;
use self::record::{Origin, Reach};
pub use self::rules::StoreRules;
use crate::engine::{Context, Diff, Effect, Found, Outputs, Owner, Resource, Survey};
use crate::error::{Error, Result};
use crate::openstack::keystone::{self, TrialLogin};
use crate::openstack::{ApplicationCredential, Cloud, Listings};

const NAME: &str = "cloud";
const STORE: &str = "store";
const ADDONS: &str = "addons";

pub struct Credentials {
    /// From `create secret cloudcredential`.
    pub supplied: Option<ApplicationCredential>,
    /// Who runs this command.
    pub operator: String,
    /// Their login cannot make credentials, so the cluster would share it.
    pub reuses_login: bool,
    /// The id of the key that control planes would be given, if the store is in S3.
    pub s3_key: Option<String>,
    pub store_rules: StoreRules,
}

pub enum Details {
    /// As the state store has them, and whether each works.
    Recorded { record: Box<CredentialRecord>, store_works: bool, addons_works: bool },
    /// The ids that Keystone lists under the cluster's names. A delete goes by these.
    Listed(Vec<String>),
}

impl Details {
    /// `None` unless control planes can read the store.
    pub fn lineage(&self) -> Option<&str> {
        let Self::Recorded { record, store_works: true, .. } = self else { return None };
        Some(&record.lineage)
    }

    pub fn record(&self) -> Option<&CredentialRecord> {
        if let Self::Recorded { record, .. } = self { Some(record) } else { None }
    }
}

/// The cluster's credentials among those of the user who is logged in. Those that are `known`
/// are found even if Keystone does not list them.
async fn own_ids(listings: &Listings, owner: &Owner, known: BTreeSet<&str>) -> Result<Vec<String>> {
    let all = listings.including::<keystone::Credential>(known).await?;
    let ours = all.iter().filter(|credential| owner.read_name(&credential.name).is_some());
    let project = listings.cloud.project_id();
    let ours = ours.filter(|it| it.project_id.as_ref().is_none_or(|id| id == project));
    Ok(ours.map(|credential| credential.id.clone()).collect())
}

async fn works(cloud: &Cloud, credential: &ApplicationCredential) -> Result<bool> {
    let is_accepted = async { TrialLogin::start(cloud, credential).await.map(|it| it.is_some()) };
    Ok(!credential.id.is_empty() && (credential.is_withheld() || is_accepted.await?))
}

impl Credentials {
    /// Replaces both, though they work. The old ones go on working until they are retired.
    pub async fn renew(
        supplied: Option<&ApplicationCredential>,
        rules: &StoreRules,
        context: &Context<'_>,
    ) -> Result<()> {
        issue::run(supplied, rules, Keep::Nothing, context).await.map(drop)
    }
}

impl Resource for Credentials {
    const KIND: &str = "credentials";
    type Details = Details;

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Details>>> {
        let cloud = &survey.listings.cloud;
        let found = match survey.store {
            Some(store) => {
                let Some(record) = store.read::<CredentialRecord>().await? else {
                    return Ok(Vec::new());
                };
                // Keystone also lists those that it refuses, as it does once their user needs a
                // second factor or has lost a role.
                let (store_works, addons_works) = match survey.listings.is_shared {
                    true => (true, true),
                    false => try_join!(record.opens(store, cloud), works(cloud, &record.addons))?,
                };
                let id = CredentialRecord::identity(&record.store.id, &record.addons.id);
                let record = Box::new(record);
                Some(Found::new(NAME, &id, Details::Recorded { record, store_works, addons_works }))
            }
            None if cloud.is_restricted() => None,
            None => {
                let ids = own_ids(&survey.listings, survey.owner, BTreeSet::new()).await?;
                (!ids.is_empty()).then(|| Found::new(NAME, &ids.join(" "), Details::Listed(ids)))
            }
        };
        Ok(Vec::from_iter(found))
    }

    fn name(&self) -> &str {
        NAME
    }

    fn summary(&self) -> String {
        let cloud = match &self.supplied {
            Some(supplied) => format!("the supplied application credential {}", supplied.id),
            None if self.reuses_login => {
                format!("the application credential that {} is logged in with", self.operator)
            }
            None => format!(
                "application credentials of user {}; they end with that user",
                self.operator
            ),
        };
        match &self.s3_key {
            Some(id) => format!("{cloud}; control planes get your S3 key {id}"),
            None => cloud,
        }
    }

    fn compare(&self, found: &Details, diff: &mut Diff<'_>) {
        let Details::Recorded { record, store_works, addons_works } = found else { return };
        let owned = format!("of user {}", record.user_name);
        if let Some(supplied) = self.supplied.as_ref().filter(|it| it.id != record.addons.id) {
            let supplied = format!("supplied: {}", supplied.id);
            diff.report(Effect::Replace, "credential", &owned, &supplied);
        } else if self.supplied.is_none() && record.origin == Origin::Supplied {
            let supplied = format!("supplied: {}", record.addons.id);
            diff.report(Effect::Replace, "credential", &supplied, &self.summary());
        } else if !(*store_works && *addons_works) {
            let fault = match record.is_finished() {
                true if record.store_is_s3 && !store_works => "the S3 key is refused",
                true => "refused by Keystone",
                false => "unfinished",
            };
            diff.report(Effect::Replace, "status", &format!("{fault} ({owned})"), "valid");
        } else if !record.store_is_s3 && !record.covers(&self.store_rules) {
            diff.explain(
                "control planes must read more of the store; they change over by themselves",
            );
            diff.report(Effect::Replace, "accessRules", "as they were", "with new paths");
        }
        if record.is_finished() && !store_works {
            diff.disrupts("running control planes follow no update until they are replaced");
        }
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        // Transient errors have been retried already, while the new secrets were still known.
        let record =
            issue::run(self.supplied.as_ref(), &self.store_rules, Keep::WhatWorks, context).await;
        let record = record.map_err(|error| Error::new(error.to_string()))?;
        Ok(Outputs::id(CredentialRecord::identity(&record.store.id, &record.addons.id)))
    }

    /// A replacement deletes nothing: running control planes still hold the old credentials.
    async fn delete(found: &Details, context: &Context<'_>) -> Result<()> {
        let Details::Listed(ids) = found else { return Ok(()) };
        for id in ids {
            keystone::delete_credential(context.cloud, id).await?;
        }
        let Owner { cluster, id } = context.owner;
        let [blobs, lock] = ["blobs/", "lock.json"].map(|object| format!("/{cluster}/{object}"));
        keystone::delete_rules(context.cloud, &[id, &blobs, &lock]).await?;
        Ok(())
    }
}
