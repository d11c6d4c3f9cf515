//! Replacing one server, as the applied spec describes it. Pending edits stay pending.

use futures::try_join;

use crate::decide::{Chosen, Journal, Selection};
use crate::error::Result;
use crate::ops::api::ApiRoute;
use crate::ops::{ClusterHandle, RollOptions};
use crate::store::Lock;

pub struct Replace<'a> {
    /// The id of a server, or the name of a server, a node or a slot.
    pub given: &'a str,
    pub surge: bool,
    /// Without one, Kubernetes is left out.
    pub route: Option<&'a ApiRoute>,
}

impl Replace<'_> {
    pub async fn preview(&self, newest: &ClusterHandle<'_>) -> Result<()> {
        let (earlier, selection) = self.choose(newest).await?;
        super::preview(earlier.as_ref().unwrap_or(newest), &selection, self.route).await.map(drop)
    }

    pub async fn run(&self, cluster: &ClusterHandle<'_>, options: RollOptions) -> Result<()> {
        let work = async |newest: &ClusterHandle<'_>, lock: &Lock| {
            let (earlier, selection) = self.choose(newest).await?;
            let cluster = earlier.as_ref().unwrap_or(newest);
            super::under_lock(cluster, lock, &selection, self.route, options, None).await.map(drop)
        };
        cluster.locked("delete instance", work).await
    }

    /// Also returns the revision to work with, if that is not the newest.
    async fn choose<'a>(
        &self,
        newest: &ClusterHandle<'a>,
    ) -> Result<(Option<ClusterHandle<'a>>, Selection)> {
        let (instances, journal, applied) =
            try_join!(newest.instances(), newest.store.read::<Journal>(), newest.applied())?;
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
        Ok((earlier, Selection { instance, surge, ..Selection::default() }))
    }
}
