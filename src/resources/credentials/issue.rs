//! Makes the cluster's credentials, or reuses one that exists. A password is never copied.

use futures::future::try_join_all;
use secrecy::ExposeSecret;
use serde_json::json;

use super::{ADDONS, CredentialRecord, Origin, STORE, works};
use crate::crypto::random;
use crate::engine::Context;
use crate::error::{Error, Result};
use crate::openstack::keystone::{self, AccessRule, Credential, TrialLogin};
use crate::openstack::{ApiError, ApplicationCredential, Service};

const ATTEMPTS: u32 = 3;
const SUPPLY: &str = "kopstack create secret cloudcredential -f clouds.yaml --force";

/// What one credential is for.
struct Purpose {
    name: &'static str,
    /// Each service is named by every type that a catalog may list it under.
    services: &'static [&'static str],
    methods: &'static [&'static str],
    /// Further ones, for the cluster's own backups alone.
    on_backups: &'static [&'static str],
    /// Requests that must get through. A service that is not set up for access rules turns away
    /// every credential that has any.
    trials: &'static [(Service, &'static str)],
}

const READING_THE_STORE: Purpose = Purpose {
    name: STORE,
    services: &["object-store"],
    methods: &["GET"],
    on_backups: &["PUT", "DELETE"],
    trials: &[(Service::ObjectStore, "")],
};

const RUNNING_ADDONS: Purpose = Purpose {
    name: ADDONS,
    services: &[
        "compute",
        "network",
        "load-balancer",
        "block-storage",
        "volumev3",
        "volume",
        "image",
        "key-manager",
    ],
    methods: &["GET", "POST", "PUT", "DELETE"],
    on_backups: &[],
    trials: &[
        (Service::Compute, "/flavors"),
        (Service::Network, "/networks"),
        (Service::LoadBalancer, "/lbaas/loadbalancers"),
        (Service::BlockStorage, "/volumes"),
    ],
};

/// Which of the cluster's own credentials stay.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    WhatWorks,
    Nothing,
}

pub async fn run(
    supplied: Option<&ApplicationCredential>,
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
        None => match (make_own(earlier, keep, context).await?, cloud.application_credential()) {
            (Some(record), _) => record,
            (None, Some(ours)) => {
                tracing::warn!(
                    "this login may not create credentials, so the cluster uses your own application \
                     credential {}, and stops working with it; to give it another:  {SUPPLY}",
                    ours.id
                );
                adopt(ours, Origin::Reused, context).await?
            }
            (None, None) => {
                let user = cloud.user_name();
                return Err(Error::new(format!(
                    "Keystone does not let user {user} create application credentials"
                ))
                .hint(format!("ask for one and store it:  {SUPPLY}")));
            }
        },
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
    Ok(CredentialRecord::new(origin, &trial.user_name, [credential.clone(), credential.clone()]))
}

/// `None` if Keystone forbids it.
async fn make_own(
    earlier: Option<&CredentialRecord>,
    keep: Keep,
    context: &Context<'_>,
) -> Result<Option<CredentialRecord>> {
    let (cloud, (store, lock)) = (context.cloud, context.state()?);
    if cloud.is_restricted() {
        return Ok(None);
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
        kept_or_unmade(kept.filter(|it| !it.store_is_s3).map(|it| &it.store)).await?,
        kept_or_unmade(kept.map(|it| &it.addons)).await?,
    ];
    let mut record = CredentialRecord::new(origin, cloud.user_name(), pair);
    // With a store in S3, no credential is needed for Swift.
    record.use_s3_key(store.s3_key().await?);
    if earlier.is_none() {
        // The record is stored first, so that the run after a kill knows whose credentials to look
        // for.
        store.write(lock, &record).await?;
    }
    let wanted = [(&mut record.store, &READING_THE_STORE), (&mut record.addons, &RUNNING_ADDONS)];
    for (credential, purpose) in wanted.into_iter().filter(|(it, _)| it.id.is_empty()) {
        let name = &match CredentialRecord::edition_after(earlier) {
            0 => purpose.name.into(),
            edition => format!("{}-{edition}", purpose.name),
        };
        match make(credential, name, purpose, context).await {
            Err(error) if matches!(error.status(), Some(403 | 404)) => return Ok(None),
            outcome => outcome
                .map_err(|error| Error::from(error).hint(format!("or supply one:  {SUPPLY}")))?,
        }
    }
    Ok(Some(record))
}

/// Fills in the id.
async fn make(
    credential: &mut ApplicationCredential,
    name: &str,
    purpose: &Purpose,
    context: &Context<'_>,
) -> Result<(), ApiError> {
    let cloud = context.cloud;
    if let Some(leftover) = find(name, context).await? {
        keystone::delete_credential(cloud, &leftover.id).await?;
    }
    // The id alone makes it this cluster's folder, and Keystone keeps only 128 characters.
    let backups = format!("/**/backups/{}/**", context.owner.id);
    let rules = purpose.services.iter().flat_map(|service| {
        let anywhere = purpose.methods.iter().map(|method| (method, "/**".into()));
        let all = anywhere.chain(purpose.on_backups.iter().map(|method| (method, backups.clone())));
        all.map(|(method, path)| AccessRule { service, method, path })
    });
    let mut made = post(credential, name, &Vec::from_iter(rules), context).await?;
    credential.id.clone_from(&made.id);
    if made.has_rules() && !gets_through(credential, purpose, context).await? {
        keystone::delete_credential(cloud, &made.id).await?;
        made = post(credential, name, &[], context).await?;
        credential.id.clone_from(&made.id);
    }
    if !made.has_rules() {
        let (purpose, user) = (purpose.name, cloud.user_name());
        tracing::warn!(
            "this cloud does not enforce access rules, so the cluster's {purpose} credential \
             can do all that user {user} can"
        );
    }
    Ok(())
}

async fn find(name: &str, context: &Context<'_>) -> Result<Option<Credential>, ApiError> {
    let name = context.owner.marked_name(name);
    Ok(keystone::list_credentials(context.cloud).await?.into_iter().find(|it| it.name == name))
}

async fn gets_through(
    credential: &ApplicationCredential,
    purpose: &Purpose,
    context: &Context<'_>,
) -> Result<bool, ApiError> {
    let cloud = context.cloud;
    let Some(trial) = TrialLogin::start(cloud, credential).await? else { return Ok(false) };
    let trials = purpose.trials.iter().filter(|(service, _)| cloud.has(*service));
    let admitted =
        try_join_all(trials.map(|(service, path)| trial.is_admitted(cloud, *service, path)));
    Ok(admitted.await?.into_iter().all(|admitted| admitted))
}

/// We chose the secret, so a credential can be used even if the reply to its creation was lost.
async fn post(
    credential: &ApplicationCredential,
    name: &str,
    rules: &[AccessRule],
    context: &Context<'_>,
) -> Result<Credential, ApiError> {
    let (cloud, marked) = (context.cloud, context.owner.marked_name(name));
    let description = context.owner.mark(name);
    let fields = json!({"name": marked, "description": description, "secret": credential.secret.expose_secret()});
    let mut attempt = 1;
    loop {
        match keystone::create_credential(cloud, fields.clone(), rules).await {
            Err(error) if attempt < ATTEMPTS && !matches!(error.status(), Some(400..500)) => {
                attempt += 1
            }
            made => return made,
        }
        if let Some(made) = find(name, context).await? {
            return Ok(made);
        }
    }
}
