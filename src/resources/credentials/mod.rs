//! The cluster's application credentials: one with which control planes read the state store, and
//! one for the add-ons. They belong to the user who made them, so the state store is their record.

mod issue;

use futures::try_join;
use serde::{Deserialize, Serialize};

use super::{Found, Owner, Resource, Survey};
use crate::apply::Context;
use crate::error::{Error, Result};
use crate::openstack::keystone::{self, Trial};
use crate::openstack::{ApplicationCredential, Cloud};
use crate::plan::{Diff, Effect, Facts};
use crate::store::Document;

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
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    origin: Origin,
    user_name: String,
    /// An id is empty until its credential has been made and tried.
    pub store: ApplicationCredential,
    pub addons: ApplicationCredential,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Origin {
    /// Made by kopstack, for the user with this id.
    Own(String),
    Supplied,
    /// The one that the operator was logged in with.
    Reused,
}

impl Document for Record {
    const NAME: &str = "credentials";
    const FORMAT: u32 = 1;
}

pub struct Details {
    origin: Origin,
    user_name: String,
    /// Why the cluster cannot use them.
    fault: Option<&'static str>,
    id: String,
}

fn own_names(owner: &Owner) -> [String; 2] {
    [STORE, ADDONS].map(|purpose| owner.marked_name(purpose))
}

/// The cluster's credentials among those of the user who is logged in.
async fn own_ids(cloud: &Cloud, owner: &Owner) -> Result<Vec<String>> {
    let all = match keystone::list_credentials(cloud).await {
        Err(error) if matches!(error.status(), Some(403 | 404)) => Vec::new(),
        all => all?,
    };
    let ours = all.into_iter().filter(|credential| own_names(owner).contains(&credential.name));
    Ok(ours.map(|credential| credential.id).collect())
}

async fn fault(cloud: &Cloud, record: &Record) -> Result<Option<&'static str>> {
    if record.addons.id.is_empty() {
        return Ok(Some("unfinished"));
    }
    let (store, addons) =
        try_join!(Trial::start(cloud, &record.store), Trial::start(cloud, &record.addons))?;
    Ok((store.is_none() || addons.is_none()).then_some("refused by Keystone"))
}

impl Resource for Credentials {
    const KIND: &str = "credentials";
    type Details = Details;

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Details>>> {
        let cloud = &survey.listings.cloud;
        let details = match survey.store {
            Some(store) => {
                let Some(record) = store.read::<Record>().await? else { return Ok(Vec::new()) };
                let fault = fault(cloud, &record).await?;
                Details {
                    origin: record.origin,
                    user_name: record.user_name,
                    fault,
                    id: record.addons.id,
                }
            }
            None if cloud.is_restricted() => return Ok(Vec::new()),
            None => {
                let mut ids = own_ids(cloud, survey.owner).await?;
                let Some(id) = ids.pop() else { return Ok(Vec::new()) };
                let origin = Origin::Own(cloud.user_id().into());
                Details { origin, user_name: cloud.user_name().into(), fault: None, id }
            }
        };
        Ok(vec![Found::new(NAME, &details.id.clone(), details)])
    }

    fn name(&self) -> &str {
        NAME
    }

    fn summary(&self) -> String {
        match &self.supplied {
            Some(supplied) => format!("the supplied application credential {}", supplied.id),
            None if self.reuses_login => {
                format!("the application credential that {} is logged in with", self.operator)
            }
            None => format!(
                "application credentials of user {}; they end with that user",
                self.operator
            ),
        }
    }

    fn compare(&self, found: &Details, diff: &mut Diff<'_>) {
        let owned = format!("of user {}", found.user_name);
        let differs = match (&self.supplied, found.fault) {
            (Some(supplied), _) if supplied.id != found.id => diff.value(
                Effect::Replace,
                "credential",
                owned,
                format!("supplied: {}", supplied.id),
            ),
            (_, Some(fault)) => {
                diff.value(Effect::Replace, "status", format!("{fault} ({owned})"), "valid".into())
            }
            _ => false,
        };
        if differs && !found.id.is_empty() {
            diff.disrupts(
                "running control planes follow no further update until they are replaced",
            );
        }
    }

    async fn create(&self, context: &Context<'_>) -> Result<Facts> {
        // What may pass has been tried again inside, where the secrets are at hand.
        let record = issue::run(self.supplied.as_ref(), context).await;
        record
            .map(|record| Facts::id(record.addons.id))
            .map_err(|error| Error::new(error.to_string()))
    }

    async fn delete(found: &Details, context: &Context<'_>) -> Result<()> {
        let (cloud, owner) = (context.cloud, context.owner);
        if let Some(notice) = out_of_reach(&found.origin, &found.user_name, cloud, owner) {
            tracing::warn!("{notice}");
        } else if matches!(found.origin, Origin::Own(_)) {
            for id in own_ids(cloud, owner).await? {
                keystone::delete_credential(cloud, &id).await?;
            }
        }
        Ok(())
    }
}

impl Record {
    /// What to tell an operator who deletes the cluster but cannot delete these.
    pub fn notice(&self, cloud: &Cloud, owner: &Owner) -> Option<String> {
        out_of_reach(&self.origin, &self.user_name, cloud, owner)
    }
}

fn out_of_reach(origin: &Origin, user: &str, cloud: &Cloud, owner: &Owner) -> Option<String> {
    let Origin::Own(user_id) = origin else { return None };
    let names = own_names(owner).join(" ");
    (user_id != cloud.user_id() || cloud.is_restricted()).then(|| {
        format!(
            "only {user}, logged in with a password, can remove the cluster's credentials:  \
             openstack application credential delete {names}"
        )
    })
}
