//! Replacing one server, as the applied spec describes it. Pending edits stay pending.

use futures::try_join;
use nodeup_bundle::SlotState;

use super::shrink::Shrink;
use crate::decide::{Chosen, Journal, Selection};
use crate::error::Result;
use crate::ops::api::ApiRoute;
use crate::ops::{ClusterHandle, RollOptions};
use crate::spec::SlotId;
use crate::store::Lock;

pub struct Replace<'a> {
    /// The id of a server, or the name of a server, a node or a slot.
    pub given: &'a str,
    pub surge: bool,
    /// Remove its slot instead.
    pub shrink: bool,
    /// Without one, Kubernetes is left out.
    pub route: Option<&'a ApiRoute>,
}

/// What became of the server.
pub enum Fate {
    Replaced,
    Removed,
}

impl Replace<'_> {
    pub async fn preview(&self, newest: &ClusterHandle<'_>) -> Result<()> {
        let Some((earlier, selection)) = self.choose(newest).await? else {
            return Box::pin(Shrink::plan(newest, self.given, self.route)).await.map(drop);
        };
        super::preview(earlier.as_ref().unwrap_or(newest), &selection, self.route).await.map(drop)
    }

    pub async fn run(&self, cluster: &ClusterHandle<'_>, options: RollOptions) -> Result<Fate> {
        let work = async |newest: &ClusterHandle<'_>, lock: &Lock| {
            let Some((earlier, selection)) = self.choose(newest).await? else {
                let shrink = Box::pin(Shrink::plan(newest, self.given, self.route)).await?;
                Box::pin(shrink.run(newest, lock, self.route, options)).await?;
                return Ok(Fate::Removed);
            };
            let cluster = earlier.as_ref().unwrap_or(newest);
            super::under_lock(cluster, lock, &selection, self.route, options, None).await?;
            Ok(Fate::Replaced)
        };
        cluster.locked("delete instance", work).await
    }

    /// Also returns the revision to work with, if that is not the newest. `None` if the slot is to
    /// go: a stranded one no longer counts, so no server takes its place.
    async fn choose<'a>(
        &self,
        newest: &ClusterHandle<'a>,
    ) -> Result<Option<(Option<ClusterHandle<'a>>, Selection)>> {
        if self.shrink {
            return Ok(None);
        }
        let ((instances, in_flux), journal, applied) = try_join!(
            newest.instances_and_flux(),
            newest.store.read::<Journal>(),
            newest.applied()
        )?;
        let is_named = |slot: &SlotId| {
            slot.to_string() == self.given
                || instances.iter().any(|it| it.slot == *slot && it.answers_to(self.given))
        };
        if in_flux.iter().any(|it| it.state == SlotState::Stranded && is_named(&it.slot))
            || applied.leaving.as_ref().is_some_and(|it| it.answers_to(self.given))
        {
            return Ok(None);
        }
        let state = (&journal.unwrap_or_default(), &applied);
        let chosen = Chosen::find(newest.name(), self.given, &instances, state)?;
        let earlier = match chosen.revision.filter(|it| *it < newest.stored.revision) {
            Some(revision) => {
                let cluster = newest.as_applied(revision, &applied, None).await?;
                newest.operator.status(format_args!(
                    "The new server is made from revision {revision}; later edits stay pending."
                ));
                Some(cluster)
            }
            None => None,
        };
        let (instance, surge) = (Some(chosen), Some(self.surge.into()));
        Ok(Some((earlier, Selection { instance, surge, ..Selection::default() })))
    }
}
