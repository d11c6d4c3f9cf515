//! `restore cluster`

use crate::cli::common::events::{resource_table, show_update};
use crate::cli::common::{Session, kubeconfig, note, say};
use crate::decide::{Decision, Intent};
use crate::error::{Error, Result};
use crate::openstack::Cloud;
use crate::ops::backup_store::Recovery;
use crate::ops::backups::Wanted;
use crate::ops::{ClusterHandle, update};

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// An id from `get backups`, or `latest`
    #[arg(long, value_name = "ID", required_unless_present = "cancel")]
    backup: Option<String>,
    /// Also look in this backup store. If the state store lacks the cluster, its state comes from there too
    #[arg(long, value_name = "URL", requires = "backup")]
    from: Option<String>,
    /// Let an encrypted cluster take a backup that is not sealed, and so could be anybody's
    #[arg(long, requires = "backup")]
    allow_unsealed: bool,
    /// Give up an unfinished restore, as long as the etcd volumes that it would discard exist
    #[arg(long, conflicts_with = "backup")]
    cancel: bool,
    /// Discard etcd's data and restore, or cancel; without it the changes are only shown
    #[arg(short, long)]
    yes: bool,
    /// With --yes, add the cluster to the kubeconfig
    #[arg(long, default_value_t = true)]
    create_kube_config: bool,
    #[command(flatten)]
    kubeconfig: kubeconfig::Options,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let name = &session.explicit_cluster_name(args.cluster.as_deref())?;
    let store = &session.store()?.cluster(name)?;
    if let Some((from, id)) = args.from.as_ref().zip(args.backup.as_ref())
        && !store.has_manifests().await?
    {
        let recovery = Recovery::find(store, from, id).await?;
        let (id, state) = (&recovery.backup.id, session.store()?.url());
        say(format_args!(
            "{state} lacks {name}. Its state is taken from {from}, beside backup {id}."
        ));
        if !args.yes {
            say("\nMust specify --yes to put the state back and restore");
            return Ok(());
        }
        recovery.put_back(session, store).await?;
    }
    let Some(stored) = store.load().await? else {
        let hint = match store.backups().exist().await? {
            true => {
                "its backups are; store its spec first, and do not update:  kopstack create -f FILE"
            }
            false => "if its backups are in a backup store, name that with --from",
        };
        return Err(session.not_found(store).await.hint(hint));
    };
    let cluster = &ClusterHandle::new(session, store.clone(), stored);
    let backup = match &args.backup {
        Some(id) => Wanted { id, from: args.from.as_deref(), may_be_unsealed: args.allow_unsealed },
        None if args.cancel => return cancel(cluster, args.yes).await,
        None => return Err(Error::new("name a backup with --backup")),
    };
    if !args.yes {
        let cloud = cluster.cloud().await?;
        show_update(cluster, cloud, &update::plan_restore(cluster, backup, None).await?);
        say("\nMust specify --yes to restore");
        return Ok(());
    }
    let show = |cluster: &ClusterHandle<'_>, cloud: &Cloud, decision: &Decision| {
        show_update(cluster, cloud, decision);
        note("");
        Ok(())
    };
    update::restore(cluster, backup, &show).await?;
    say("\nThe new control planes are starting from the backup. To wait for them:");
    say(format_args!("  kopstack validate cluster {name} --wait 15m"));
    if !args.create_kube_config {
        return Ok(());
    }
    let exported = args.kubeconfig.export(session, name).await;
    exported.map_err(|error| error.context("the cluster is restored, but your kubeconfig is not"))
}

async fn cancel(cluster: &ClusterHandle<'_>, yes: bool) -> Result<()> {
    let decision = match yes {
        true => cluster.change("restore cluster", &Intent::CancelRestore).await?,
        false => cluster.plan(&Intent::CancelRestore).await?,
    };
    if !decision.observed.is_empty() {
        say("The restore has not yet discarded these, and they stay:\n");
        say(resource_table(&decision));
    }
    if !yes {
        say("Must specify --yes to cancel the restore");
        return Ok(());
    }
    say("The restore is cancelled. To bring back the servers that it has deleted:");
    say(format_args!("  kopstack update cluster {} --yes", cluster.name()));
    Ok(())
}
