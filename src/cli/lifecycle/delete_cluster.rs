//! `delete cluster`

use std::time::Duration;

use crate::cli::common::{Session, flags, note, say, warn};
use crate::engine::Owner;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::delete::{Deletion, clear_remains, with_ids_in_cloud};
use crate::ops::{ClusterHandle, backups, relocation};
use crate::store::ClusterStore;

#[derive(clap::Args, Default)]
pub struct Args {
    cluster: Option<String>,
    /// Delete; without it the resources are only listed
    #[arg(short, long)]
    yes: bool,
    /// Delete only the state, and leave the cloud alone
    #[arg(long, conflicts_with = "id")]
    unregister: bool,
    /// Unregister even a copy of the store, or a cluster of another project or region
    #[arg(long, requires = "unregister")]
    force: bool,
    /// Delete what carries this cluster id, for when the state is lost
    #[arg(long)]
    id: Option<String>,
    /// Also delete the volumes of PersistentVolumes, with the data on them
    #[arg(long, conflicts_with = "unregister")]
    delete_volumes: bool,
    /// Also delete etcd's backups, those of earlier clusters of this name too
    #[arg(long, conflicts_with_all = ["unregister", "id"])]
    delete_backups: bool,
    /// Give up after this long; 0 waits as long as the cloud makes progress
    #[arg(long, default_value = "0", value_parser = flags::duration, value_name = "DURATION")]
    wait: Duration,
    /// Try this many more times when something cannot be deleted
    #[arg(long, default_value_t = 0)]
    count: u32,
    /// Pause between those tries
    #[arg(long, default_value = "10s", value_parser = flags::duration, value_name = "DURATION")]
    interval: Duration,
}

pub async fn run_for(session: &Session, name: &str, yes: bool) -> Result<()> {
    delete(session, name, &Args { yes, ..Args::default() }).await
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    delete(session, &session.explicit_cluster_name(args.cluster.as_deref())?, &args).await
}

async fn delete(session: &Session, name: &str, args: &Args) -> Result<()> {
    let state = async {
        let store = session.store()?.cluster(name)?;
        Ok::<_, Error>(store.load().await?.map(|stored| (store, stored)))
    };
    let state = state.await;
    if let (Ok(None), None) = (&state, &args.id) {
        session.store()?.cluster(name)?.kops().require_absent().await?;
    }
    let deletion = Deletion {
        unregister: args.unregister,
        force: args.force,
        with_volumes: args.delete_volumes,
        with_backups: args.delete_backups,
        timeout: args.wait,
        retries: args.count,
        retry_pause: args.interval,
    };
    match (state, &args.id) {
        (Ok(Some((store, stored))), id) if id.as_ref().is_none_or(|id| *id == stored.id) => {
            let cluster = ClusterHandle::new(session, store, stored);
            let may_have_backups = deletion.of_cluster(&cluster, args.yes).await?;
            if may_have_backups && !(args.yes && args.delete_backups) {
                show_backups(&cluster.store, args.delete_backups).await;
            }
            if args.yes && args.unregister && !args.force {
                let id = &cluster.owner.id;
                note(format_args!(
                    "To delete its cloud resources later:  kopstack delete cluster {name} --id {id}"
                ));
            }
        }
        (Err(error), None) if error.kind() == ErrorKind::Moved => {
            if !args.force {
                return Err(
                    error.hint("to remove only the note that says so, add --unregister --force")
                );
            } else if args.yes {
                relocation::remove_note(session, &session.store()?.cluster(name)?).await?;
            }
        }
        (Ok(None), None) if args.delete_backups => {
            return delete_backups(session, name, args.yes).await;
        }
        (_, Some(id)) => {
            deletion
                .by_id(session, &Owner { cluster: name.into(), id: id.clone() }, args.yes)
                .await?;
        }
        (state, None) => {
            if args.yes
                && state.is_ok()
                && let Err(error) = clear_remains(session, name).await
            {
                warn(error);
            }
            let error = state.err().unwrap_or_else(|| session.absent(name));
            return Err(with_ids_in_cloud(session, name, error).await);
        }
    }
    say(match (args.yes, args.unregister) {
        (true, _) => format!("\nDeleted cluster: {name:?}"),
        (false, true) => "Must specify --yes to unregister the cluster".into(),
        (false, false) => "Must specify --yes to delete cluster".into(),
    });
    Ok(())
}

/// Says nothing if there are none.
async fn show_backups(store: &ClusterStore, are_deleted: bool) {
    if !store.backups().names().await.is_ok_and(|names| !names.is_empty()) {
        return;
    }
    let (name, url) = (store.name(), store.backups().url());
    match are_deleted {
        true => say(format_args!("The backups in {url} are deleted too")),
        false => say(format_args!(
            "The backups in {url} are kept, with the keys that they need. To delete them:\n  \
             kopstack delete cluster {name} --delete-backups --yes"
        )),
    }
}

/// Those of a cluster that is gone already.
async fn delete_backups(session: &Session, name: &str, yes: bool) -> Result<()> {
    let store = &session.store()?.cluster(name)?;
    if !store.backups().exist().await? {
        if yes && let Err(error) = clear_remains(session, name).await {
            warn(error);
        }
        return Err(session.not_found(store).await);
    }
    say(format_args!("Cluster {name} is gone, and its backups are in {}", store.backups().url()));
    if !yes {
        say("Must specify --yes to delete them");
        return Ok(());
    }
    backups::delete(session, store).await?;
    say("Deleted the backups");
    Ok(())
}
