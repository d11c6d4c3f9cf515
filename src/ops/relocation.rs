//! Moving a cluster's state to another store. The same command finishes a move from any point.

use super::home::Purpose;
use super::{ClusterHandle, Operation, Operator, adopt};
use crate::decide::{Destination, Intent};
use crate::error::{Error, Result};
use crate::resources::StoredSettings;
use crate::store::{ClusterStore, Lock, StoreAddress};

const OPERATION: &str = "move cluster";

/// How far a move has come.
#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    NotBegun,
    /// The new store is the cluster's own, but control planes may still follow the old one.
    Committed,
    Finished,
}

pub struct Move<'a> {
    operator: &'a Operator,
    from: ClusterStore,
    url: &'a str,
    pub to: StoreAddress,
}

impl<'a> Move<'a> {
    pub async fn new(operator: &'a Operator, name: &str, url: &'a str) -> Result<Self> {
        let (from, to) = (operator.store()?, operator.store_at(url)?);
        if from.url() == to.url() {
            return Err(Error::new(format!("{} is the state store already", to.url()))
                .hint("--state names where the cluster is, and --to where it goes"));
        }
        Ok(Self {
            operator,
            from: from.cluster(name)?,
            url,
            to: to.cluster(name)?.address().await?,
        })
    }

    /// A fresh look at it, since its keyring changes on the way.
    fn destination(&self) -> Result<ClusterStore> {
        self.operator.store_at(self.url)?.cluster(self.from.name())
    }

    /// Fails if the move would be refused. Writes nothing.
    pub async fn check(&self) -> Result<Progress> {
        if self.from.moved_to().await?.is_some_and(|to| to.url == self.to.url) {
            return Ok(Progress::Committed);
        }
        let cluster = self.operator.reopen(&self.from).await?;
        cluster.require_home(Purpose::Use, None).await?;
        self.decide(&cluster).await.map(|()| Progress::NotBegun)
    }

    async fn decide(&self, cluster: &ClusterHandle<'_>) -> Result<()> {
        let there = self.destination()?;
        let stored = match there.moved_to().await? {
            Some(_) => None,
            None => there.load().await?,
        };
        let home = match stored {
            Some(_) => there.home_unless_damaged().await?,
            None => there.kops().require_absent().await.map(|()| None)?,
        };
        let is_a_home = home.is_some_and(|it| it.store.url == self.to.url);
        let (address, unservable) = (self.to.clone(), there.require_servable().err());
        let destination = Destination { address, unservable, stored, is_a_home };
        cluster.plan(&Intent::Move(destination.into())).await.map(drop)
    }

    pub async fn run(&self) -> Result<Progress> {
        if self.check().await? == Progress::NotBegun {
            let cluster = self.operator.reopen(&self.from).await?;
            let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
                let there = &self.destination()?;
                let copy =
                    async |their_lock: &Lock| self.commit(cluster, lock, (there, their_lock)).await;
                self.operator.locked(there, OPERATION, copy).await
            };
            cluster.locked(Operation::freezing(OPERATION), work).await?;
        }
        let cluster = &self.operator.reopen(&self.destination()?).await?;
        if cluster.plan(&Intent::Adopt).await?.adoption.is_some_and(|it| it.moves_from.is_some()) {
            adopt::adopt(cluster).await?;
        }
        let from = &self.operator.store()?.cluster(self.from.name())?;
        let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
            let clear = async |old_lock: &Lock| clear(cluster, lock, (from, old_lock)).await;
            self.operator.locked(from, OPERATION, clear).await
        };
        cluster.locked(OPERATION, work).await
    }

    async fn commit(
        &self,
        cluster: &ClusterHandle<'_>,
        lock: &Lock,
        to: (&ClusterStore, &Lock),
    ) -> Result<()> {
        let store = &cluster.store;
        self.decide(cluster).await?;
        self.operator.status(format_args!("Copying the state and the backups to {}", self.to));
        store.copy_backups(&cluster.owner.id, to).await?;
        // The control planes will not see the lock in the new store, so they must leave the workers alone.
        if let Some(settings) =
            store.published::<StoredSettings>().await?.and_then(|it| it.without_workers())
        {
            store.publish(lock, &settings).await?;
            cluster.record(lock, false).await?;
        }
        store.move_to(lock, to).await
    }
}

/// Fetches the backups that were taken meanwhile, and empties the old store as far as it can be.
async fn clear(
    cluster: &ClusterHandle<'_>,
    lock: &Lock,
    (from, old_lock): (&ClusterStore, &Lock),
) -> Result<Progress> {
    let (store, id) = (&cluster.store, &cluster.owner.id);
    // Asked first, so that no backup can come after the last look.
    let is_followed = cluster.has_cut_off_control_plane().await?;
    let mut backups = from.copy_backups(id, (store, lock)).await?;
    store.backups().fill_index(lock, id).await?;
    let named = store.named_backup_store(&cluster.stored.manifests.view()?.cluster);
    if named == Some(from.address().await?.url) {
        backups.clear();
    }
    from.clear_after_move(old_lock, &backups, (id, is_followed)).await?;
    Ok(if is_followed { Progress::Committed } else { Progress::Finished })
}

/// Removes the note that a move has left, and whatever else is left but backups.
pub async fn remove_note(operator: &Operator, store: &ClusterStore) -> Result<()> {
    let remove = async |lock: &Lock| match store.moved_to().await? {
        Some(_) => store.delete(lock).await.map(drop),
        None => Err(Error::new(format!("cluster {} is back in this store", store.name()))),
    };
    operator.locked(store, "delete cluster", remove).await
}
