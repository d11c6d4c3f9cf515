//! Reads from the store and the cloud all that a decision needs. Writes nothing.

pub mod home;
mod neighbours;
mod offerings;
mod services;
mod topology;
mod unlisted;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures::future::try_join_all;
use futures::{join, try_join};

use self::services::Purpose;
pub use self::unlisted::Sightings;
use super::{ClusterHandle, Operator};
use crate::addons;
use crate::bootstrap::SecretKind::EncryptionConfig;
use crate::channel::Versions;
use crate::decide::{Intent, KeyChange, Snapshot, StateKeyChange, UpdateInputs, restored_cluster};
use crate::engine::{Observed, Owner, Removal, Resource, ResourceKind, Survey};
use crate::error::Result;
use crate::guards::servers::control_planes;
use crate::guards::{Namesakes, etcd_skew};
use crate::model::{AppliedState, ApplyStatus, Inventory};
use crate::openstack::{Cloud, neutron, nova};
use crate::pki::Keys;
use crate::resources::leftovers::{self, Aliases};
use crate::resources::{
    ClusterKeys, CredentialRecord, Credentials, KINDS, Server, Settings, StoredSettings, Volume,
};
use crate::spec::Manifests;
use crate::store::ClusterStore;

const SERVERS: &[ResourceKind] = &[ResourceKind::of::<Server>()];

/// For an update it also returns the survey, whose listings the preflight uses again.
pub async fn for_intent<'a>(
    cluster: &'a ClusterHandle<'_>,
    intent: &Intent,
) -> Result<(Snapshot, Option<Survey<'a>>)> {
    let (store, owner, stored) = (&cluster.store, &cluster.owner, &cluster.stored);
    let mut snapshot =
        Snapshot { owner: owner.clone(), stored: Some(stored.clone()), ..Snapshot::default() };
    snapshot.newest = cluster.newest;
    match intent {
        Intent::Update(_)
        | Intent::UpdateDuringRoll { .. }
        | Intent::RollStep { .. }
        | Intent::DeleteDrained { .. }
        | Intent::Restore(_)
        | Intent::Hibernate(_)
        | Intent::Wake
        | Intent::RotateCredentials => {
            let survey = cluster.survey_in(cluster.login().await?, Some(store));
            let read = async {
                cluster.cloud().await?;
                for_update(cluster, &survey, intent, snapshot).await
            };
            let (snapshot, ()) = try_join!(Box::pin(read), Box::pin(list_early(&survey)))?;
            return Ok((snapshot, Some(survey)));
        }
        Intent::DeleteCluster { .. } => {
            let aliases = Aliases::in_manifests(&stored.manifests);
            // A damaged document must not make a cluster undeletable.
            let applied = cluster.applied().await;
            let is_draft = applied.as_ref().is_ok_and(|it| it.status == ApplyStatus::Draft);
            let applied = applied.unwrap_or_default();
            let mut expected = cluster.sightings.expected(&applied);
            if let Ok(Some(record)) = store.read::<CredentialRecord>().await {
                record.retiring.iter().for_each(|id| expected.add(Credentials::KIND, id));
            }
            let survey = survey_of(cluster, &applied).await?;
            snapshot = for_delete(cluster.operator, survey, aliases, is_draft, &expected).await?;
            snapshot.stored = Some(stored.clone());
            if snapshot.may_make_workers {
                let published = store.published::<StoredSettings>().await;
                snapshot.may_make_workers =
                    !matches!(published, Ok(Some(it)) if it.published.workers.is_none());
            }
        }
        Intent::DeleteGroup(_) | Intent::DeleteSlot { .. } => {
            snapshot.applied = cluster.applied().await?;
            if snapshot.applied.status != ApplyStatus::Draft {
                snapshot.observed = survey(cluster, KINDS, &snapshot.applied).await?;
            }
        }
        Intent::ChangeKeys { change, force, .. } => {
            snapshot.applied = cluster.applied().await?;
            // `create --primary` asks the servers even when forced, to notice that it is repeated.
            if change.can_cut_off_servers()
                && (!force || matches!(change, KeyChange::Create { .. }))
                && snapshot.applied.status != ApplyStatus::Draft
            {
                let holders = key_holders(cluster, &snapshot.applied).await;
                snapshot.observed = if *force { holders.unwrap_or_default() } else { holders? };
            }
            snapshot.keys = Some(store.read().await?.map_or_else(Keys::without_keysets, Ok)?);
        }
        Intent::StoreSecret { .. } | Intent::DeleteSecrets { .. } => {
            snapshot.secrets = store.read().await?.unwrap_or_default();
            if intent.may_drop_keys() && snapshot.secrets.get(EncryptionConfig).is_some() {
                snapshot.applied = cluster.applied().await?;
            }
            let applied = &snapshot.applied;
            if applied.status != ApplyStatus::Draft && applied.encryption_keys.is_empty() {
                snapshot.observed = survey(cluster, SERVERS, applied).await?;
            }
        }
        Intent::CancelRestore => {
            snapshot.applied = cluster.applied().await?;
            if let Some(before) = snapshot.applied.before_restore() {
                let cloud = cluster.cloud().await?;
                snapshot.observed = survey(cluster, SERVERS, &snapshot.applied).await?;
                snapshot.observed.extend(Volume::by_id(cloud, owner, &before.volumes).await?);
            }
        }
        Intent::TakeBackup | Intent::Move(_) => snapshot.applied = cluster.applied().await?,
        Intent::ChangeStateKey(change) => {
            (snapshot.applied, snapshot.sealing) =
                (cluster.applied().await?, store.read_sealing().await?);
            snapshot.own_recipients = cluster.operator.keychain.identities.public_keys().await?;
            let only_shares = matches!(change, StateKeyChange::Add(_))
                && snapshot.sealing.key == snapshot.sealing.settings_key;
            if snapshot.applied.status != ApplyStatus::Draft && !only_shares {
                snapshot.observed = survey(cluster, SERVERS, &snapshot.applied).await?;
            }
        }
        Intent::Adopt => {
            let found =
                home::in_store(cluster, store.home_unless_damaged().await?, None, true).await?;
            let cloud = home::in_cloud(cluster, cluster.login().await?, found.home.as_ref(), true);
            let cloud = cloud.await?;
            snapshot.whereabouts = Some((found, cloud));
        }
        Intent::DeleteBackups | Intent::StoreManifests(_) | Intent::PutStateBack { .. } => {}
    }
    Ok((snapshot, None))
}

/// The slow listings that every update needs do not wait for the store. Their readers meet the errors.
async fn list_early(Survey { listings, .. }: &Survey<'_>) -> Result<()> {
    let _ = join!(
        listings.all::<nova::Server>(),
        listings.all::<nova::ServerGroup>(),
        listings.all::<neutron::Port>(),
        listings.all::<neutron::Network>(),
        listings.all::<neutron::Subnet>(),
        listings.all::<neutron::SecurityGroup>(),
        listings.all::<neutron::FloatingIp>(),
    );
    Ok(())
}

/// One that goes on without the services that this cluster does not use.
pub async fn survey_of<'a>(
    cluster: &'a ClusterHandle<'_>,
    applied: &AppliedState,
) -> Result<Survey<'a>> {
    let (survey, spec) = (cluster.survey().await?, cluster.stored.manifests.view().ok());
    let spec = spec.map(|it| applied.pins.fit(it).cluster);
    services::declare(&survey.listings, spec.as_ref(), applied, Purpose::Survey);
    Ok(survey)
}

/// The same for a cluster of which only the marks are known.
pub fn survey_by_marks<'a>(cloud: &Cloud, owner: &'a Owner) -> Survey<'a> {
    by_marks(Survey::new(cloud, owner, None))
}

fn by_marks(survey: Survey<'_>) -> Survey<'_> {
    services::declare(&survey.listings, None, &AppliedState::default(), Purpose::Survey);
    survey
}

async fn survey(
    cluster: &ClusterHandle<'_>,
    kinds: &[ResourceKind],
    applied: &AppliedState,
) -> Result<Vec<Observed>> {
    let survey = survey_of(cluster, applied).await?;
    unlisted::survey(&survey, kinds, &cluster.sightings.expected(applied)).await
}

/// Also those that a listing leaves out.
pub async fn servers(cluster: &ClusterHandle<'_>) -> Result<Vec<Observed>> {
    survey(cluster, SERVERS, &cluster.applied().await?).await
}

/// The servers, and the settings, whose templates give keys to the workers that the cluster makes.
async fn key_holders(cluster: &ClusterHandle<'_>, applied: &AppliedState) -> Result<Vec<Observed>> {
    let mut survey = survey_of(cluster, applied).await?;
    survey.store = Some(&cluster.store);
    let kinds = [ResourceKind::of::<Server>(), ResourceKind::of::<Settings>()];
    unlisted::survey(&survey, &kinds, &cluster.sightings.expected(applied)).await
}

async fn for_update(
    cluster: &ClusterHandle<'_>,
    survey: &Survey<'_>,
    intent: &Intent,
    snapshot: Snapshot,
) -> Result<Snapshot> {
    let (store, stored) = (&cluster.store, &cluster.stored);
    let applied = cluster.applied().await?;
    let spec = Rc::new(applied.pins.fit(stored.manifests.resolve()?));
    let is_step = matches!(intent, Intent::RollStep { .. } | Intent::DeleteDrained { .. });
    let purpose = if is_step { Purpose::Step } else { Purpose::Update };
    services::declare(&survey.listings, Some(&spec.cluster), &applied, purpose);
    let last = applied.revisions().into_iter().filter(|last| *last != stored.revision);
    let (observed, mut last, mut offerings, secrets) = try_join!(
        survey.all(KINDS),
        revisions(store, last),
        offerings::fetch(&survey.listings, store, &spec, &applied.pins),
        store.read(),
    )?;
    if unlisted::find(survey, &observed, &cluster.sightings.expected(&applied)).await? {
        return Box::pin(for_update(cluster, survey, intent, snapshot)).await;
    }

    // While an upgrade is partly applied, the earlier revision has its versions in `interim`.
    let earlier =
        applied.interim.iter().find(|it| cluster.newest.is_some() && it.is_for(&spec.cluster));
    let pinned = earlier.or(applied.versions.as_ref()).cloned();
    let mut versions = Versions::pin(&spec.cluster, pinned).await?;
    versions.complete(&spec.cluster, &addons::recent(&spec.cluster)).await?;
    let needed = etcd_skew::revisions_needed(&applied, &observed).into_iter();
    last.extend(revisions(store, needed).await?);
    for (revision, manifests) in &mut last {
        applied.lower_sizes(*revision, manifests)?;
    }
    let has_keys = observed.iter().find_map(Observed::details::<ClusterKeys>).is_some();
    let place = store.at(intent.backup().and_then(|it| it.place.as_deref())).await?;
    let kept_keys = match restored_cluster(&applied.pins, intent.backup()) {
        Some(id) if id != stored.id || !has_keys => place.backups().read(id).await?,
        _ => None,
    };
    let settings = observed.iter().find_map(Observed::details::<Settings>);
    offerings.backup_store = store.named_backup_store(&spec.cluster).map(|url| {
        let published = settings.and_then(|it| it.published.backup_store.as_ref());
        let obstacle = store.check_backup_store(&url, published).err();
        (url, obstacle)
    });
    let reach = spec.cluster.addons.iter().map(|it| store.require_within_reach(&it.manifest));
    let unreachable_addons = reach.filter_map(Result::err).collect();
    let backups_url = place.backups().url();
    Ok(Snapshot {
        applied,
        secrets: secrets.unwrap_or_default(),
        sealing: store.sealing(),
        observed,
        namesakes: namesakes(survey).await?,
        neighbours: neighbours::read(survey, cluster.operator.store().ok()).await?,
        unanswered: survey.listings.unanswered(),
        update: Some(UpdateInputs {
            spec,
            versions,
            offerings,
            revisions: last,
            unreachable_addons,
            kept_keys,
            backups_url,
        }),
        ..snapshot
    })
}

async fn revisions(
    store: &ClusterStore,
    numbers: impl Iterator<Item = u64>,
) -> Result<BTreeMap<u64, Manifests>> {
    let read = try_join_all(numbers.map(async |number| match store.load_revision(number).await {
        Err(error) if error.is_transient() => Err(error),
        // A damaged revision must not stop every update.
        outcome => Ok(outcome.ok().flatten()),
    }));
    Ok(read.await?.into_iter().flatten().map(|it| (it.revision, it.manifests)).collect())
}

/// Only a first decision tells which servers differ, and so whose revisions are worth reading.
/// Returns whether the snapshot has gained any.
pub async fn add_revisions(
    store: &ClusterStore,
    wanted: &BTreeSet<u64>,
    snapshot: &mut Snapshot,
) -> Result<bool> {
    let Some(UpdateInputs { revisions: known, .. }) = &mut snapshot.update else {
        return Ok(false);
    };
    let read =
        revisions(store, wanted.iter().copied().filter(|it| !known.contains_key(it))).await?;
    let has_gained = !read.is_empty();
    known.extend(read);
    Ok(has_gained)
}

/// A cluster whose applied state is damaged may well have resources.
pub async fn is_draft(cluster: &ClusterHandle<'_>) -> bool {
    matches!(cluster.applied().await, Ok(AppliedState { status: ApplyStatus::Draft, .. }))
}

/// It needs no state. What the cluster's controllers made has no mark, and is known by `aliases`.
pub async fn for_delete(
    operator: &Operator,
    mut survey: Survey<'_>,
    mut aliases: Aliases,
    is_draft: bool,
    expected: &Inventory,
) -> Result<Snapshot> {
    survey.is_for_delete = true;
    let survey = &survey;
    let mut observed = unlisted::survey(survey, KINDS, expected).await?;
    observed.retain(|item| item.removal != Removal::Implied);
    unlisted::find_strangers(&survey.listings).await?;
    let namesakes = namesakes(survey).await?;
    // A name proves nothing where another cluster has it too, or where this one was never built.
    if !namesakes.ids.is_empty() || namesakes.by_kops || (observed.is_empty() && is_draft) {
        aliases.unique = None;
    }
    let neighbours = neighbours::read(survey, operator.store().ok()).await?;
    aliases.mind(&neighbours);
    leftovers::add(survey, &aliases, &mut observed).await?;
    let (ports, balancers) = try_join!(survey.listings.all(), survey.listings.all())?;
    // Only the settings can tell that a control plane makes none.
    let may_make_workers = control_planes(&observed).next().is_some();
    Ok(Snapshot {
        owner: survey.owner.clone(),
        may_make_workers,
        observed,
        namesakes,
        neighbours,
        ports,
        balancers,
        unanswered: survey.listings.unanswered(),
        ..Snapshot::default()
    })
}

/// Comes after the survey has listed everything.
async fn namesakes(survey: &Survey<'_>) -> Result<Namesakes> {
    let servers = survey.listings.all::<nova::Server>().await?;
    let by_kops = servers.iter().any(|nova::Server { metadata, .. }| {
        metadata.get("k8s") == Some(&survey.owner.cluster) && metadata.contains_key("KopsRole")
    });
    Ok(Namesakes { ids: survey.namesakes(), by_kops })
}
