//! The update of `update cluster`, which `create cluster` ends with too. Both ways to run it say
//! whether there were changes.

use super::events::show_update;
use super::kubeconfig;
use super::output::{note, say};
use super::proposal::Subject;
use super::review::Review;
use super::session::Session;
use crate::decide::{Decision, Filter, Intent};
use crate::engine::Action;
use crate::error::{Context, Result};
use crate::openstack::Cloud;
use crate::ops::api::ApiRoute;
use crate::ops::{self, ClusterHandle, RollOptions};

pub async fn preview(
    Subject { cluster, is_new }: &Subject<'_>,
    filter: &Filter,
    review: &Review,
) -> Result<bool> {
    let cloud = cluster.cloud().await?;
    let decision = &cluster.plan(&Intent::Update(filter.clone())).await?;
    review.examine(cloud, (&cluster.stored, *is_new), filter, decision)?;
    show_update(cluster, cloud, decision);
    advise(decision);
    if decision.has_work() {
        say(format_args!("\n{}", review.next_step()));
    }
    Ok(decision.has_work())
}

pub async fn apply(
    session: &Session,
    cluster: &ClusterHandle<'_>,
    filter: &Filter,
    review: &Review,
    draining: Option<(&ApiRoute, RollOptions)>,
    export: Option<&kubeconfig::Options>,
) -> Result<bool> {
    let show = |cluster: &ClusterHandle<'_>, cloud: &Cloud, decision: &Decision| {
        review.examine(cloud, (&cluster.stored, false), filter, decision)?;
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
    advise(&decision);
    if let Some(options) = export {
        let exported = options.export(session, cluster.name()).await;
        exported.context(|| "the cluster is up to date, but your kubeconfig is not")?;
    }
    Ok(decision.has_work())
}

fn advise(decision: &Decision) {
    if decision.plan.count(Action::Outdated) > 0 {
        say("Outdated servers keep running. To replace them:  kopstack rolling-update cluster");
    }
}
