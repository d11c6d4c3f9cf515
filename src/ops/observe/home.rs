//! Reads what the store and the cloud say of where a cluster is.

use futures::try_join;

use crate::engine::{Observed, Resource, ResourceKind, Survey};
use crate::error::Result;
use crate::guards::home::{InCloud, InStore, Traces};
use crate::openstack::Cloud;
use crate::ops::ClusterHandle;
use crate::resources::{
    CredentialRecord, Credentials, DnsRecord, KINDS, KeyPair, Server, Stamped, StoredSettings,
    Volume,
};
use crate::store::{Home, Lock, Project};

/// A login to another project or region may list these too.
const NOT_LOCAL: [&str; 3] = [Credentials::KIND, KeyPair::KIND, DnsRecord::KIND];

/// `home` was read first. Writers store it last, so one that runs meanwhile raises no alarm.
/// `is_complete` asks for the version of every document, as a new ledger needs them.
pub async fn in_store(
    ClusterHandle { operator, store, stored, owner, .. }: &ClusterHandle<'_>,
    mut home: Option<Home>,
    lock: Option<&Lock>,
    is_complete: bool,
) -> Result<InStore> {
    let found = store.versions(stored, home.as_ref().map(|it| &it.documents), is_complete).await?;
    // A delete that was cut short may have left it.
    home.take_if(|it| it.cluster_id != owner.id && !found.has_applied_state());
    let address = store.address().await?;
    let mut is_on_other_server = false;
    if let Some(known) = home.as_ref().map(|it| &it.store).filter(|it| it.url == address.url)
        && let Some(endpoint) = known.endpoint.as_ref().filter(|_| *known != address)
    {
        let is_same = async { store.is_also_at(endpoint, lock?).await };
        match is_same.await {
            Some(is_same) => is_on_other_server = !is_same,
            None => operator.warn(format_args!(
                "the control planes follow {known}. If {address} is a copy of that, they are \
                 outdated; to move the cluster there:  kopstack toolbox adopt {}",
                owner.cluster
            )),
        }
    }
    let (owner, revision) = (owner.clone(), stored.revision);
    Ok(InStore { owner, revision, address, is_on_other_server, home, found })
}

pub async fn in_cloud(
    cluster: &ClusterHandle<'_>,
    cloud: &Cloud,
    home: Option<&Home>,
    with_traces: bool,
) -> Result<InCloud> {
    let survey = &super::by_marks(cluster.survey_in(cloud, None));
    let stamped = Stamped::find(survey, home.and_then(|it| it.volume.as_deref())).await?;
    let traces = if with_traces { Some(traces(cluster, survey).await?) } else { None };
    let has_other_state_key =
        match stamped.as_ref().and_then(|it| it.stamp.as_ref()?.state_key.as_ref()) {
            Some(seen) => !cluster.store.keyring_follows(seen).await?,
            None => false,
        };
    Ok(InCloud { login: Project::of(cloud), stamped, has_other_state_key, traces })
}

/// Some of the cluster's marked resources in the login's project and region, if there are any.
pub async fn local_resources(survey: &Survey<'_>) -> Result<Vec<Observed>> {
    let resources =
        survey.all(&[ResourceKind::of::<Server>(), ResourceKind::of::<Volume>()]).await?;
    if !resources.is_empty() {
        return Ok(resources);
    }
    let local = KINDS.iter().filter(|kind| !NOT_LOCAL.contains(&kind.name));
    survey.all(&Vec::from_iter(local.copied())).await
}

async fn traces(
    ClusterHandle { store, owner, .. }: &ClusterHandle<'_>,
    survey: &Survey<'_>,
) -> Result<Traces> {
    let cloud = &survey.listings.cloud;
    let resources = local_resources(survey).await?;
    // A damaged document must not make the cluster undeletable.
    let (keys, record, published) = futures::join!(
        store.read(),
        store.read::<CredentialRecord>(),
        store.published::<StoredSettings>()
    );
    let (record, published) = (record.ok().flatten(), published.ok().flatten());
    let mut traces = Traces {
        keys: keys.ok().flatten(),
        published: published.map(|it| it.endpoint),
        auth_url: cloud.auth_url().into(),
        ..Traces::default()
    };
    if resources.is_empty() {
        if let Some(record) = record {
            traces.project = record.project(cloud).await?;
        }
        let account = store.is_in_account_of(cloud).then(|| cloud.project_id().into());
        traces.project = traces.project.or(account);
    } else if resources.iter().any(|it| Observed::details::<Server>(it).is_some()) {
        let is_superseded = async {
            let Some(record) = record else { return Ok(false) };
            record.is_superseded(cloud, owner).await
        };
        (traces.has_later_credentials, traces.store_never_served) =
            try_join!(is_superseded, store.never_served())?;
    }
    Ok(Traces { resources, ..traces })
}
