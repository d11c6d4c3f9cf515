//! The check that every command passes before it writes or uses the cloud: that this is the
//! cluster's project, region and store, and that the store is not behind. And the record that lets
//! the next command tell.

use super::observe::home::{in_cloud, in_store};
use super::{ClusterHandle, backup_store};
use crate::engine::{Resource, Survey};
use crate::error::{Error, ErrorKind, Result};
use crate::guards::home::{self, InCloud, InStore};
use crate::guards::protection;
use crate::model::Inventory;
use crate::openstack::{Cloud, cinder};
use crate::resources::leftovers::Aliases;
use crate::resources::{Stamp, Stamped, Volume};
use crate::store::{Home, Ledger, Lock, Project};
use crate::text::joined_lines;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Use,
    /// To delete only the state. That needs no proof that the cluster was built here.
    Unregister,
    /// The same, wherever the cluster is.
    UnregisterByForce,
}

/// What a command has found out, and found in order.
pub struct Standing {
    store: InStore,
    /// Absent until the cloud has been asked.
    cloud: Option<InCloud>,
    is_locked: bool,
}

impl Standing {
    pub(super) fn adopted(store: InStore, cloud: InCloud) -> Self {
        Self { store, cloud: Some(cloud), is_locked: true }
    }

    async fn of_store(cluster: &ClusterHandle<'_>, lock: Option<&Lock>) -> Result<Self> {
        let store = in_store(cluster, cluster.store.home().await?, lock, lock.is_some()).await?;
        home::same_store(&store)?;
        Ok(Self { store, cloud: None, is_locked: lock.is_some() })
    }

    /// The inner error is that of a cloud which did not answer.
    async fn ask(
        &mut self,
        cluster: &ClusterHandle<'_>,
        cloud: &Cloud,
        purpose: Purpose,
    ) -> Result<Result<()>> {
        let store = &mut self.store;
        home::same_project(store, &Project::of(cloud))?;
        let with_traces = store.home.is_none() && store.is_built();
        let found = match in_cloud(cluster, cloud, store.home.as_ref(), with_traces).await {
            Ok(found) => found,
            Err(error) if matches!(error.kind(), ErrorKind::Sealed | ErrorKind::Forged) => {
                return Err(error);
            }
            Err(error) => return Ok(Err(error)),
        };
        let may_be_gone = found.traces.as_ref().is_some_and(|it| !it.lead_away_from(&found.login));
        if !(purpose == Purpose::Unregister && may_be_gone) {
            home::built_here(store, &found)?;
        }
        if !self.is_locked && home::known_to_cloud(store, &found).is_err() {
            // Another command may have finished since the home was read.
            store.home = cluster.store.home().await?;
        }
        home::known_to_cloud(store, &found)?;
        self.cloud = Some(found);
        Ok(Ok(()))
    }

    /// The home that the cluster has, or can be given now.
    fn home(&self, is_building: bool) -> Option<Home> {
        let first = || {
            let InCloud { login, traces, .. } = self.cloud.as_ref()?;
            (is_building || traces.as_ref().is_some_and(|it| it.lead_to(login))).then(|| Home {
                cluster_id: self.store.owner.id.clone(),
                project: login.clone(),
                store: self.store.address.clone(),
                generation: 0,
                is_uncounted: false,
                volume: None,
                documents: Ledger::default(),
            })
        };
        self.store.home.clone().or_else(first)
    }
}

impl ClusterHandle<'_> {
    /// Comes before the first use of the cloud.
    pub(super) async fn require_home_in(&self, cloud: &Cloud) -> Result<()> {
        let mut standing = self.standing.lock().await;
        let standing = match &mut *standing {
            Some(standing) => standing,
            none => none.insert(Standing::of_store(self, None).await?),
        };
        if standing.cloud.is_some() {
            return Ok(());
        }
        match standing.ask(self, cloud, Purpose::Use).await? {
            // Reading must go on while Cinder is down.
            Err(error) if !standing.is_locked => {
                self.warn_unchecked(&error);
                standing.cloud = Some(InCloud::default());
            }
            outcome => outcome?,
        }
        Ok(())
    }

    /// For a command that may need only the store. The cloud is asked too, if there is a login.
    pub(super) async fn require_home(&self, purpose: Purpose, lock: Option<&Lock>) -> Result<()> {
        if purpose == Purpose::UnregisterByForce {
            return Ok(());
        }
        let mut standing = Standing::of_store(self, lock).await?;
        if standing.store.is_built() && self.operator.cloud.is_configured() {
            let answer = match self.login().await {
                Ok(cloud) => standing.ask(self, cloud, purpose).await?,
                Err(error) => Err(error),
            };
            answer.unwrap_or_else(|error| self.warn_unchecked(&error));
        }
        if let Some(lock) = lock {
            let InStore { home, found, .. } = &standing.store;
            let mut ledger = home.as_ref().map(|it| it.documents.clone()).unwrap_or_default();
            ledger.catch_up(found);
            lock.open_ledger(ledger).await;
        }
        *self.standing.lock().await = Some(standing);
        Ok(())
    }

    fn warn_unchecked(&self, error: &Error) {
        let why = error.headline();
        self.operator.warn(format_args!("could not compare the state store with the cloud: {why}"));
    }

    /// Runs `work` if the cluster is at home, and records what it wrote even if it fails.
    pub(super) async fn at_home<T>(
        &self,
        purpose: Purpose,
        lock: &Lock,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        Box::pin(self.require_home(purpose, Some(lock))).await?;
        Box::pin(self.store.note_settings_key(lock)).await?;
        Box::pin(self.record(lock, false)).await?;
        let outcome = work.await;
        self.record_or_warn(lock).await;
        backup_store::copy_state(self, lock).await;
        outcome
    }

    /// The work is done either way, and the next command catches up.
    pub(super) async fn record_or_warn(&self, lock: &Lock) {
        if let Err(error) = Box::pin(self.record(lock, false)).await {
            let why = joined_lines(&error);
            self.operator
                .warn(format_args!("could not record the state store's generation: {why}"));
        }
    }

    /// Brings the home up to the documents, and then the stamp up to the home. In that order a
    /// run that is killed leaves the store ahead of the cloud, never behind it.
    pub(super) async fn record(&self, lock: &Lock, is_building: bool) -> Result<()> {
        let mut standing = self.standing.lock().await;
        let (Some(standing), Some(documents)) = (standing.as_mut(), lock.ledger().await) else {
            return Ok(());
        };
        let Some(mut home) = standing.home(is_building) else { return Ok(()) };
        let has_changed = home.documents != documents;
        (home.documents, home.is_uncounted) = (documents, home.is_uncounted || has_changed);
        if let Some(InCloud { stamped, .. }) = &mut standing.cloud {
            // The work may have made the volume, or replaced it.
            if has_changed && !is_building {
                let survey = &Survey::new(self.login().await?, &self.owner, None);
                let known = stamped.as_ref().map(|it| it.volume.as_str());
                *stamped = Stamped::find(survey, known).await?;
                // A volume is about to be chosen, and the listing may have lacked some.
                if stamped.as_ref().is_none_or(|it| it.stamp.is_none()) {
                    let Inventory { ids, .. } = self.sightings.expected(&self.applied().await?);
                    let ids = ids.get(Volume::KIND).into_iter().flatten().map(String::as_str);
                    survey.listings.complete::<cinder::Volume>(ids.collect()).await?;
                    *stamped = Stamped::find(survey, None).await?;
                }
            }
            home.volume = stamped.as_ref().map(|it| it.volume.clone());
            home.generation =
                home.generation.saturating_add(std::mem::take(&mut home.is_uncounted).into());
        }
        if standing.store.home.as_ref() != Some(&home) {
            self.store.write_home(lock, &home, standing.store.home.is_none()).await?;
        }
        let home = standing.store.home.insert(home);
        let Some(InCloud { stamped: Some(Stamped { volume, stamp }), .. }) = &mut standing.cloud
        else {
            return Ok(());
        };
        let wanted = self.stamp_for(home, stamp.as_ref()).await?;
        if stamp.as_ref() != Some(&wanted) {
            match wanted.write(self.login().await?, volume).await {
                Ok(()) => *stamp = Some(wanted),
                // A volume that takes no metadata must not stand in the way of its repair.
                Err(error) => self.operator.warn(format_args!(
                    "an older copy of the state store may go unnoticed, since volume {volume} \
                     could not be told of this one: {}",
                    error.headline()
                )),
            }
        }
        Ok(())
    }

    async fn stamp_for(&self, home: &Home, before: Option<&Stamp>) -> Result<Stamp> {
        let is_saved = home.documents.revision() != self.stored.revision;
        let saved = if is_saved { self.store.load().await? } else { None };
        let manifests = &saved.as_ref().unwrap_or(&self.stored).manifests;
        let aliases = Aliases::in_manifests(manifests).names().map(Stamp::digest);
        // The cluster's programs keep their names until an update tells them the new ones.
        let earlier = before.filter(|_| !home.documents.is_settled()).map(|it| it.aliases.clone());
        Ok(Stamp {
            generation: home.generation,
            store: Stamp::store(&home.store),
            aliases: earlier.into_iter().flatten().chain(aliases).collect(),
            is_protected: protection::is_on(manifests),
            state_key: self.store.sealing().pin(),
        })
    }
}
