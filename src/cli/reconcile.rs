//! `reconcile cluster`: update, roll, and remove what only the old servers needed.

use super::Session;
use super::output::{say, warn};
use super::rolling_update::{self, How};
use super::update_cluster::show;
use crate::cluster::{Scope, Update};
use crate::error::Result;
use crate::model::slot_name;
use crate::plan::Key;
use crate::resources::Server;
use crate::rollout::{self, Agenda, Journal, Roll, Selection, Site};
use crate::spec::{Group, Role};
use crate::store::Lock;

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Make the changes and replace the servers; without it they are only shown
    #[arg(short, long)]
    yes: bool,
    /// The store's format version decides, not the release.
    #[arg(long, hide = true)]
    allow_kops_downgrade: bool,
    #[command(flatten)]
    how: How,
}

pub async fn run(session: &Session, Args { cluster, yes, how, .. }: Args) -> Result<()> {
    let (store, stored) = session.load(cluster.as_deref()).await?;
    let cloud = &session.cloud_for(&stored).await?;
    if yes {
        let work = async |lock: &_| {
            let stored = &session.reload(&store).await?;
            reconcile(Site { cloud, store: &store, stored }, lock, &how).await
        };
        session.locked(&store, "reconcile cluster", work).await?;
        say(format_args!("Cluster {} is reconciled.", store.name()));
        return Ok(());
    }
    let site = Site { cloud, store: &store, stored: &stored };
    let journal = Journal::load(&store).await?;
    let cloud_only = how.rolling.draining.cloudonly;
    let update = site.plan(&Scope { cloud_only, ..journal.scope() }).await?;
    show_if_any(site, &update);
    let everything = Selection::default();
    let rolls = rolling_update::preview_after(site, &update, journal, &everything, &how).await?;
    say(match rolls || update.has_work() {
        true => "Must specify --yes to reconcile.",
        false => "No reconcile required.",
    });
    Ok(())
}

/// Outdated servers alone are left to the roll's own list.
fn show_if_any(site: Site<'_>, update: &Update) {
    if update.has_work() {
        show(site.store.name(), site.cloud, update);
        say("");
    } else {
        update.warnings.iter().for_each(warn);
    }
}

async fn reconcile(site: Site<'_>, lock: &Lock, how: &How) -> Result<()> {
    let (api, options) = (how.kubernetes(site), how.rolling.options());
    let journal = Journal::load(site.store).await?;
    // Surplus servers carry pods until the roll is over.
    let update = site.plan(&journal.scope()).await?;
    show_if_any(site, &update);
    site.apply(&update, lock).await?;
    let groups = site.stored.manifests.view()?.groups;
    let mut planes = groups.iter().filter(|group| group.role == Role::ControlPlane);
    let boots = |group: &Group| {
        let server = Key::of::<Server>(slot_name(&group.name, 1));
        update.plan.tasks.iter().any(|task| task.key == server)
    };
    if let Some(api) = api.as_ref().filter(|_| planes.any(boots)) {
        api.await_answer(options.gates.timeout).await?;
    }

    let roll = Roll::new(site, lock, api.as_ref(), options, journal)?;
    let show = |agenda: &Agenda| rolling_update::show(agenda, api.is_some());
    roll.run(&Selection::default(), show, None).await?;

    let scope = Scope { cloud_only: api.is_none(), ..Scope::default() };
    let update = site.plan(&scope).await?;
    show_if_any(site, &update);
    site.apply(&update, lock).await?;
    let Some(api) = &api else { return Ok(()) };
    if !update.plan.undrained.is_empty() {
        rollout::drain_surplus(api, lock, &update, &scope, &options).await?;
    }
    api.await_health(Default::default, options.gates, options.node_interval).await
}
