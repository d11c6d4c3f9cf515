//! The update of `update cluster`, which `create cluster` ends with too. Both ways to run it say
//! whether there were changes.

use super::events::show_update;
use super::kubeconfig;
use super::output::{note, say};
use super::proposal::Subject;
use super::review::Review;
use super::session::Session;
use crate::decide::{Decision, Filter, Intent, require_applied};
use crate::error::{Context, Result};
use crate::openstack::Cloud;
use crate::ops::api::ApiRoute;
use crate::ops::{self, ClusterHandle, RollOptions};

pub async fn preview(
    subject @ Subject { cluster, .. }: &Subject<'_>,
    filter: &Filter,
    review: &Review,
) -> Result<bool> {
    let decision = &cluster.plan(&Intent::Update(filter.clone())).await?;
    let cloud = cluster.cloud().await?;
    review.examine(cloud, (&cluster.stored, subject), filter, (decision, None))?;
    show_update(cluster, cloud, decision);
    // A roll alone is refused until the spec has been applied.
    let is_applied = require_applied(decision.applied, cluster.stored.revision).is_ok();
    advise(decision, if is_applied { "rolling-update" } else { "reconcile" });
    if decision.has_work() {
        say(format_args!("\n{}", review.next_step()));
    }
    Ok(decision.has_work())
}

pub async fn apply(
    session: &Session,
    subject @ Subject { cluster, .. }: &Subject<'_>,
    filter: &Filter,
    review: &Review,
    draining: Option<(&ApiRoute, RollOptions)>,
    export: Option<&kubeconfig::Options>,
) -> Result<bool> {
    let show = |cluster: &ClusterHandle<'_>, cloud: &Cloud, decision: &Decision| {
        review.examine(cloud, (&cluster.stored, subject), filter, (decision, None))?;
        show_update(cluster, cloud, decision);
        if decision.has_work() {
            note("");
        }
        Ok(())
    };
    let decision =
        ops::update::update(cluster, &Intent::Update(filter.clone()), draining, &show).await?;
    if decision.has_work() {
        say("\nCluster changes have been applied to the cloud.");
    }
    advise(&decision, "rolling-update");
    if let Some(options) = export {
        let exported = options.export(session, cluster.name()).await;
        exported.context(|| "the cluster is up to date, but your kubeconfig is not")?;
    }
    Ok(decision.has_work())
}

fn advise(decision: &Decision, verb: &str) {
    if decision.has_outdated() {
        say(format_args!(
            "Outdated servers keep running. To replace them:  kopstack {verb} cluster"
        ));
    }
}
