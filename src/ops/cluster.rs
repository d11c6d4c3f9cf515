//! One revision of a stored cluster, with the way to its cloud.

use std::rc::Rc;

use futures::FutureExt;
use futures::future::try_join_all;
use tokio::sync::{Mutex, OnceCell};

use super::home::{Purpose, Standing};
use super::{Operation, Operator, act, observe, preflight};
use crate::decide::{Decision, Intent, Journal, Slots, Snapshot, decide};
use crate::engine::{Key, Observed, Owner, Resource, ResourceKind, Survey};
use crate::error::{Error, Result};
use crate::guards::hibernation;
use crate::model::{AppliedState, ApplyStatus};
use crate::openstack::{Cloud, Listings};
use crate::resources::{CredentialRecord, FloatingIp, Flux, Instance, Port, Server, Settings};
use crate::spec::Role;
use crate::store::{ClusterStore, Lock, Stored};

pub struct ClusterHandle<'a> {
    pub operator: &'a Operator,
    pub store: ClusterStore,
    pub stored: Stored,
    /// The revision in the store, if `stored` is one that was applied before it.
    pub(super) newest: Option<u64>,
    pub owner: Owner,
    cloud: OnceCell<Cloud>,
    /// Those that it shares with other clusters, in a command that only looks.
    pub(super) listings: Option<Rc<Listings>>,
    pub(super) sightings: observe::Sightings,
    pub(super) standing: Rc<Mutex<Option<Standing>>>,
}

// The futures of requests are large, so they are boxed here. Callers would hold many on the stack.
impl<'a> ClusterHandle<'a> {
    pub fn new(operator: &'a Operator, store: ClusterStore, stored: Stored) -> Self {
        let owner = Owner { cluster: stored.manifests.name().into(), id: stored.id.clone() };
        Self {
            operator,
            store,
            stored,
            newest: None,
            owner,
            cloud: OnceCell::new(),
            listings: None,
            standing: Rc::default(),
            sightings: Default::default(),
        }
    }

    /// The cluster at a revision that was applied, without the groups that were deleted since, nor
    /// the one that is `going`.
    pub(super) async fn as_applied(
        &self,
        revision: u64,
        applied: &AppliedState,
        going: Option<&str>,
    ) -> Result<Self> {
        let stored = match revision == self.stored.revision {
            true => Some(self.stored.clone()),
            false => self.store.load_revision(revision).await?,
        };
        let mut stored = stored.ok_or_else(|| {
            Error::new(format!("revision {revision} was applied, but the state store lacks it"))
                .hint("apply the newest:  kopstack update cluster --yes")
        })?;
        let is_older = applied.revisions().first() == Some(&revision);
        let deleted = applied.deleted_groups.iter().filter(|_| is_older).map(String::as_str);
        for name in deleted.chain(going) {
            if stored.manifests.group(name).is_ok() {
                stored.manifests.remove_group(name)?;
            }
        }
        applied.lower_sizes(revision, &mut stored.manifests)?;
        let (newest, standing) = (Some(self.stored.revision), Rc::clone(&self.standing));
        Ok(Self { newest, standing, ..Self::new(self.operator, self.store.clone(), stored) })
    }

    pub fn name(&self) -> &str {
        self.store.name()
    }

    /// Logs in on first use, and refuses unless the cluster is at home there and in this store.
    pub async fn cloud(&self) -> Result<&Cloud> {
        let cloud = self.login().await?;
        self.require_home_in(cloud).boxed_local().await.map(|()| cloud)
    }

    /// Whichever project that leads to.
    pub(super) async fn login(&self) -> Result<&Cloud> {
        self.cloud
            .get_or_try_init(|| self.operator.cloud_for(&self.stored.manifests).boxed_local())
            .await
    }

    /// Gives `work` the revision that is newest under the lock: someone may have edited or deleted
    /// the cluster while we waited for it.
    pub(super) async fn locked<T>(
        &self,
        operation: impl Into<Operation<'_>>,
        work: impl AsyncFnOnce(&Self, &Lock) -> Result<T>,
    ) -> Result<T> {
        self.locked_to(Purpose::Use, operation, work).await
    }

    pub(super) async fn locked_to<T>(
        &self,
        purpose: Purpose,
        operation: impl Into<Operation<'_>>,
        work: impl AsyncFnOnce(&Self, &Lock) -> Result<T>,
    ) -> Result<T> {
        let work = async |lock: &Lock| {
            let cluster = &self.operator.reopen(&self.store).boxed_local().await?;
            cluster.at_home(purpose, lock, Box::pin(work(cluster, lock))).await
        };
        self.operator.locked(&self.store, operation, work).await
    }

    /// Observes and decides, and asks the cloud whether it has room for that. Writes nothing.
    pub async fn plan(&self, intent: &Intent) -> Result<Decision> {
        let (_, decision) = self.examine(intent).await?;
        Error::all(decision.refusals.clone()).map(|()| decision)
    }

    /// The same with what was read, and without heeding the refusals.
    pub(super) async fn examine(&self, intent: &Intent) -> Result<(Snapshot, Decision)> {
        let look = async || {
            let (snapshot, survey) = observe::for_intent(self, intent).boxed_local().await?;
            self.sightings.note_seen(&snapshot.observed);
            Ok::<_, Error>((decide(&snapshot, intent, self.operator.now())?, snapshot, survey))
        };
        let (mut decision, mut snapshot, mut survey) = look().await?;
        // What was made and never recorded has no id to ask by, so it takes a second listing.
        let is_managed = snapshot.update.iter().any(|it| it.spec.cluster.manages_workers());
        let may_exist = |key: &Key| {
            snapshot.applied.may_omit_resources()
                || is_managed
                    && snapshot.applied.status != ApplyStatus::Draft
                    && decision.plan.slots.contains_key(key)
                    && decision.observed.iter().all(|item| item.key != *key)
        };
        if decision.plan.created().any(may_exist) {
            (decision, snapshot, survey) = look().await?;
        }
        let read = observe::add_revisions(&self.store, &decision.revisions_wanted, &mut snapshot);
        if read.boxed_local().await? {
            decision = decide(&snapshot, intent, self.operator.now())?;
        }
        if let Some(survey) = survey {
            let only_warns = self.operator.skips_preflight;
            preflight::check(&mut decision, &snapshot, &survey, only_warns).boxed_local().await;
        }
        Ok((snapshot, decision))
    }

    pub(super) async fn act(&self, decision: &Decision, lock: &Lock) -> Result<()> {
        if decision.target.is_some() {
            self.record(lock, true).boxed_local().await?;
        }
        act::on_cluster(self, decision, lock).boxed_local().await?;
        self.record_or_warn(lock).await;
        Ok(())
    }

    /// For an intent that has no preview.
    pub(super) async fn carry_out(&self, intent: &Intent, lock: &Lock) -> Result<Decision> {
        let decision = self.plan(intent).await?;
        self.act(&decision, lock).await.map(|()| decision)
    }

    /// The same, under a lock of its own.
    pub async fn change(&self, operation: &str, intent: &Intent) -> Result<Decision> {
        let operation = match intent {
            Intent::ChangeKeys { .. } | Intent::CancelRestore => Operation::freezing(operation),
            _ => operation.into(),
        };
        self.locked(operation, async |cluster, lock| cluster.carry_out(intent, lock).await).await
    }

    pub async fn applied(&self) -> Result<AppliedState> {
        Ok(self.store.read().await?.unwrap_or_default())
    }

    /// Fails with the cure if the cluster hibernates. A damaged applied state stops nobody from looking.
    pub async fn require_servers(&self) -> Result<()> {
        hibernation::require_servers(self.name(), &self.applied().await.unwrap_or_default())
    }

    pub async fn survey(&self) -> Result<Survey<'_>> {
        Ok(self.survey_in(self.cloud().await?, None))
    }

    pub(super) fn survey_in<'s>(
        &'s self,
        cloud: &Cloud,
        store: Option<&'s ClusterStore>,
    ) -> Survey<'s> {
        let listings = self.listings.clone().unwrap_or_else(|| Listings::new(cloud).into());
        Survey::with(listings, &self.owner, store)
    }

    /// For all kinds. It goes on without the services that the cluster does not use.
    pub async fn whole_survey(&self) -> Result<Survey<'_>> {
        observe::survey_of(self, &self.applied().await.unwrap_or_default()).await
    }

    pub async fn instances(&self) -> Result<Vec<Instance>> {
        Ok(Instance::all(&self.in_slots().await?))
    }

    /// The servers, and the slots that are left to the cluster.
    pub async fn instances_and_flux(&self) -> Result<(Vec<Instance>, Vec<Flux>)> {
        let (observed, spec) = (self.in_slots().await?, self.stored.manifests.view()?);
        let slots = Slots::find(&spec, &observed, &Journal::default(), self.operator.now());
        Ok((Instance::all(&observed), slots.in_flux))
    }

    /// Lists only what it takes to describe the servers.
    async fn in_slots(&self) -> Result<Vec<Observed>> {
        let survey = self.survey().await?;
        let kinds = [
            ResourceKind::of::<Server>(),
            ResourceKind::of::<Port>(),
            ResourceKind::of::<FloatingIp>(),
        ];
        let lists = try_join_all(kinds.iter().map(|kind| (kind.list)(&survey))).await?;
        Ok(lists.concat())
    }

    /// That of [`Self::settings_revision`], unless a revoked credential or a moved store keeps
    /// every control plane from reading it. Then only a roll brings them the settings.
    pub(super) async fn followed_revision(&self) -> Result<Option<u64>> {
        if let Some(record) = self.store.read::<CredentialRecord>().await? {
            let servers = Server::list(&self.survey().await?).boxed_local().await?;
            let mut planes =
                servers.iter().filter(|it| it.details.role() == Some(Role::ControlPlane));
            if !planes.any(|plane| plane.details.follows(&record.lineage)) {
                return Ok(None);
            }
        }
        self.settings_revision().await
    }

    /// Whether a revoked credential or a moved store keeps any from reading the settings.
    pub(super) async fn has_cut_off_control_plane(&self) -> Result<bool> {
        let Some(record) = self.store.read::<CredentialRecord>().await? else { return Ok(false) };
        let servers = observe::servers(self).boxed_local().await?;
        let mut servers = servers.iter().filter_map(Observed::details::<Server>);
        Ok(servers.any(|it| !it.follows(&record.lineage)))
    }

    /// The revision of the settings that the control planes were last given, if any.
    pub(super) async fn settings_revision(&self) -> Result<Option<u64>> {
        let survey = self.survey_in(self.cloud().await?, Some(&self.store));
        let settings = Settings::list(&survey).boxed_local().await?;
        Ok(settings.first().map(|found| found.details.published.revision))
    }
}
