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

pub enum Details {
    /// As the state store has them.
    Recorded { id: String, user_name: String, fault: Option<&'static str> },
    /// The ids that Keystone lists under the cluster's names. A delete goes by these.
    Listed(Vec<String>),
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

async fn works(cloud: &Cloud, credential: &ApplicationCredential) -> Result<bool> {
    Ok(!credential.id.is_empty() && Trial::start(cloud, credential).await?.is_some())
}

/// Why the cluster cannot use them.
async fn fault(cloud: &Cloud, record: &Record) -> Result<Option<&'static str>> {
    Ok(match try_join!(works(cloud, &record.store), works(cloud, &record.addons))? {
        (true, true) => None,
        _ if record.store.id.is_empty() || record.addons.id.is_empty() => Some("unfinished"),
        _ => Some("refused by Keystone"),
    })
}

impl Resource for Credentials {
    const KIND: &str = "credentials";
    type Details = Details;

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Details>>> {
        let cloud = &survey.listings.cloud;
        let found = match survey.store {
            Some(store) => {
                let Some(record) = store.read::<Record>().await? else { return Ok(Vec::new()) };
                let fault = fault(cloud, &record).await?;
                let (id, user_name) = (record.addons.id, record.user_name);
                Some(Found::new(NAME, &id.clone(), Details::Recorded { id, user_name, fault }))
            }
            None if cloud.is_restricted() => None,
            None => {
                let ids = own_ids(cloud, survey.owner).await?;
                (!ids.is_empty()).then(|| Found::new(NAME, &ids.join(" "), Details::Listed(ids)))
            }
        };
        Ok(Vec::from_iter(found))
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
        let Details::Recorded { id, user_name, fault } = found else { return };
        let owned = format!("of user {user_name}");
        if let Some(supplied) = self.supplied.as_ref().filter(|supplied| supplied.id != *id) {
            diff.report(Effect::Replace, "credential", owned, format!("supplied: {}", supplied.id));
        } else if let Some(fault) = fault {
            diff.report(Effect::Replace, "status", format!("{fault} ({owned})"), "valid".into());
            if !id.is_empty() {
                diff.disrupts(
                    "running control planes may follow no update until they are replaced",
                );
            }
        }
    }

    async fn create(&self, context: &Context<'_>) -> Result<Facts> {
        // What may pass has been tried again inside, where the secrets are at hand.
        let record = issue::run(self.supplied.as_ref(), context).await;
        record
            .map(|record| Facts::id(record.addons.id))
            .map_err(|error| Error::new(error.to_string()))
    }

    /// A replacement deletes nothing: running control planes still hold the old credentials.
    async fn delete(found: &Details, context: &Context<'_>) -> Result<()> {
        let Details::Listed(ids) = found else { return Ok(()) };
        for id in ids {
            keystone::delete_credential(context.cloud, id).await?;
        }
        Ok(())
    }
}

impl Record {
    /// What to tell an operator who is done with these, but cannot delete them.
    pub fn notice(&self, cloud: &Cloud, owner: &Owner) -> Option<String> {
        let Origin::Own(user_id) = &self.origin else { return None };
        let (user, names) = (&self.user_name, own_names(owner).join(" "));
        (user_id != cloud.user_id() || cloud.is_restricted()).then(|| {
            format!(
                "only {user}, logged in with a password, can remove the cluster's credentials:  \
                 openstack application credential delete {names}"
            )
        })
    }
}
