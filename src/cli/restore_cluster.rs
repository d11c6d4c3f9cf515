//! `restore cluster`

use super::output::{note, say};
use super::session::Listed;
use super::{Session, export_kubeconfig, update_cluster};
use crate::cluster::{self, Scope, Update};
use crate::error::{Error, Result};
use crate::store::{Lock, Stored};

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// An id from `get backups`, or `latest`
    #[arg(long, value_name = "ID")]
    backup: String,
    /// Discard etcd's data and restore; without it the changes are only shown
    #[arg(short, long)]
    yes: bool,
    /// With --yes, add the cluster to the kubeconfig
    #[arg(long, default_value_t = true)]
    create_kube_config: bool,
    #[command(flatten)]
    kubeconfig: export_kubeconfig::Options,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let name = &session.explicit_cluster_name(args.cluster.as_deref())?;
    let store = &session.store()?.cluster(name)?;
    let stored = match store.load().await? {
        Some(stored) => stored,
        None if store.backups().exist().await? => {
            let hint = "its backups are; store its spec first, and do not update:  kopstack create -f FILE";
            return Err(session.not_found(store).await.hint(hint));
        }
        None => return Err(session.not_found(store).await),
    };
    let cloud = &session.cloud_for(&stored).await?;
    let plan = async |stored: &Stored, lock: Option<&Lock>| {
        let backup = cluster::choose_backup(store, stored, &args.backup).await?;
        let scope = Scope { restore: Some(backup.clone()), ..Scope::default() };
        let update = Update::plan(cloud, store, stored, &scope).await?;
        if let Some(lock) = lock {
            store.backups().hold(lock, &backup).await?;
        }
        store.backups().verify(&backup).await?;
        update_cluster::show(name, cloud, &update);
        Ok::<_, Error>(update)
    };
    if !args.yes {
        plan(&stored, None).await?;
        say("\nMust specify --yes to restore");
        return Ok(());
    }
    let restore = async |lock: &Lock| {
        let stored = session.reload(store).await?;
        let update = plan(&stored, Some(lock)).await?;
        note("");
        update.apply(cloud, store, lock).await.map(|()| stored)
    };
    let stored = session.locked(store, "restore cluster", restore).await?;
    say("\nThe new control planes are starting from the backup. To wait for them:");
    say(format_args!("  kopstack validate cluster {name} --wait 15m"));
    if !args.create_kube_config {
        return Ok(());
    }
    let exported =
        export_kubeconfig::export(session, store, &Listed::Ours(stored), &args.kubeconfig).await;
    exported.map_err(|error| error.context("the cluster is restored, but your kubeconfig is not"))
}
