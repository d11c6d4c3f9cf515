//! Makes the cluster's credentials, or reuses one that exists. A password is never copied.

use super::make::{Purpose, make};
use super::{CredentialRecord, Origin, Reach, StoreRules, works};
use crate::crypto::random;
use crate::engine::Context;
use crate::error::{Error, Result};
use crate::openstack::ApplicationCredential;
use crate::openstack::keystone::TrialLogin;
use crate::store::Object;

const SUPPLY: &str = "kopstack create secret cloudcredential -f clouds.yaml --force";

/// Which of the cluster's own credentials stay.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    WhatWorks,
    Nothing,
}

pub async fn run(
    supplied: Option<&ApplicationCredential>,
    rules: &StoreRules,
    keep: Keep,
    context: &Context<'_>,
) -> Result<CredentialRecord> {
    let (cloud, (store, lock)) = (context.cloud, context.state()?);
    let earlier = store.read::<CredentialRecord>().await?;
    let unfinished = earlier.as_ref().filter(|it| !it.is_finished());
    if let Some(notice) = unfinished.and_then(|it| it.notice(cloud, context.owner)) {
        tracing::warn!("{notice}");
    }
    let earlier = earlier.as_ref().filter(|it| it.is_finished());
    let mut record = match supplied {
        Some(supplied) => adopt(supplied, Origin::Supplied, context).await?,
        None => {
            match (make_own(earlier, rules, keep, context).await?, cloud.application_credential()) {
                (Ok(record), _) => record,
                (Err(_), Some(ours)) => {
                    tracing::warn!(
                        "this login may not create credentials, so the cluster uses your own application \
                     credential {}, and stops working with it; to give it another:  {SUPPLY}",
                        ours.id
                    );
                    adopt(ours, Origin::Reused, context).await?
                }
                (Err(refusal), None) => {
                    let user = cloud.user_name();
                    return Err(refusal
                        .context(format!(
                            "Keystone does not let user {user} create application credentials"
                        ))
                        .hint(format!("ask for one and store it:  {SUPPLY}")));
                }
            }
        }
    };
    record.use_s3_key(s3_key(earlier, keep, context).await?);
    record.succeed(earlier, store, cloud).await?;
    store.write(lock, &record).await?;
    Ok(record)
}

/// For a store in S3: the key that the control planes have, or else this command's.
async fn s3_key(
    earlier: Option<&CredentialRecord>,
    keep: Keep,
    context: &Context<'_>,
) -> Result<Option<ApplicationCredential>> {
    let (store, _) = context.state()?;
    match earlier.filter(|earlier| earlier.store_is_s3 && keep == Keep::WhatWorks) {
        Some(earlier) if earlier.opens(store, context.cloud).await? => {
            Ok(Some(earlier.store.clone()))
        }
        _ => store.s3_key().await,
    }
}

async fn adopt(
    credential: &ApplicationCredential,
    origin: Origin,
    context: &Context<'_>,
) -> Result<CredentialRecord> {
    let unusable = |why: &str| {
        Error::new(format!("application credential {} {why}", credential.id))
            .hint(format!("store another:  {SUPPLY}"))
    };
    let trial = TrialLogin::start(context.cloud, credential).await?;
    let trial = trial.ok_or_else(|| unusable("is refused by Keystone"))?;
    if trial.project_id != context.cloud.project_id() {
        return Err(unusable("belongs to another project"));
    }
    let of_store = Purpose::store(Vec::new(), context.state()?.0);
    for purpose in [Purpose::addons()].into_iter().chain(of_store) {
        // Its own access rules may leave out the trial's path, and no other.
        if let Some(refusal) = purpose.refusal(&trial, context.cloud).await? {
            let why = Error::from(refusal);
            let (id, why) = (&credential.id, why.headline());
            tracing::warn!("application credential {id} may not do for the cluster: {why}");
        }
    }
    Ok(CredentialRecord::new(origin, &trial.user_name, [credential.clone(), credential.clone()]))
}

/// The inner error is that of a Keystone which forbids it.
async fn make_own(
    earlier: Option<&CredentialRecord>,
    rules: &StoreRules,
    keep: Keep,
    context: &Context<'_>,
) -> Result<Result<CredentialRecord>> {
    let (cloud, (store, lock)) = (context.cloud, context.state()?);
    if cloud.is_restricted() {
        return Ok(Err(Error::new("this login is a restricted application credential")));
    }
    let origin = Origin::Own(cloud.user_id().into());
    let kept = earlier.filter(|earlier| keep == Keep::WhatWorks && earlier.origin == origin);
    let kept_or_unmade = async |earlier: Option<&ApplicationCredential>| -> Result<_> {
        Ok(match earlier {
            Some(earlier) if works(cloud, earlier).await? => earlier.clone(),
            _ => ApplicationCredential {
                id: String::new(),
                secret: hex::encode(random::<32>()?).into(),
            },
        })
    };
    let pair = [
        kept_or_unmade(kept.filter(|it| !it.store_is_s3 && it.covers(rules)).map(|it| &it.store))
            .await?,
        kept_or_unmade(kept.map(|it| &it.addons)).await?,
    ];
    let mut record = CredentialRecord::new(origin, cloud.user_name(), pair);
    record.reach = kept.map(|it| it.reach.clone()).unwrap_or_default();
    record.form = kept.and_then(|it| it.form.clone());
    // With a store in S3, no credential is needed for Swift.
    record.use_s3_key(store.s3_key().await?);
    if earlier.is_none() {
        // The record is stored first, so that the run after a kill knows whose credentials to look
        // for.
        store.write(lock, &record).await?;
    }
    let id = &context.owner.id;
    if record.store.id.is_empty() {
        record.form = match rules.allow_listing() {
            true => None,
            false => store.upload_form(id, Object::Manifests).await?,
        };
    }
    let of_store = Purpose::store(rules.all(id, record.form.is_some()), store);
    let wanted = of_store.map(|it| (&mut record.store, it)).into_iter();
    let wanted = wanted.chain([(&mut record.addons, Purpose::addons())]);
    for (credential, purpose) in wanted.filter(|(it, _)| it.id.is_empty()) {
        let name = &match CredentialRecord::edition_after(earlier) {
            0 => purpose.name.into(),
            edition => format!("{}-{edition}", purpose.name),
        };
        let has_rules = match make(credential, name, &purpose, context).await {
            // Keystone's `user_limit` is a 403 too.
            Err(error) if error.to_string().contains("maximum of") => {
                return Err(Error::from(error)
                    .context(format!("user {} may have no more application credentials", cloud.user_name()))
                    .hint("a cluster takes two, and two more while they are rotated: delete unused ones")
                    .hint(format!("or supply one:  {SUPPLY}")));
            }
            Err(error) if matches!(error.status(), Some(403 | 404)) => {
                return Ok(Err(error.into()));
            }
            outcome => outcome
                .map_err(|error| Error::from(error).hint(format!("or supply one:  {SUPPLY}")))?,
        };
        if purpose.name == super::STORE {
            record.reach = if has_rules { Reach::of(rules) } else { Reach::Unlimited };
            record.form.take_if(|_| !has_rules);
            if has_rules && record.form.is_none() && !rules.allow_listing() {
                tracing::warn!(
                    "Swift takes no signed forms, so the control planes' store credential may \
                     write, and by that copy any object of the project; encrypt the cluster, or \
                     ask for Swift's formpost middleware and then rotate the credentials"
                );
            }
        }
    }
    if earlier.is_some_and(|it| it.reach.may_list()) && !record.reach.may_list() {
        store.backups().fill_index(lock, id).await?;
    }
    Ok(Ok(record))
}
