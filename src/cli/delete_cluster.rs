//! `delete cluster`

use std::time::Duration;

use super::output::{note, print, say, warn};
use super::table::Table;
use super::{Session, backups, export_kubeconfig, flags};
use crate::cluster::{self, Target, Teardown};
use crate::error::{Error, Result};
use crate::openstack::Cloud;
use crate::pki::Keys;
use crate::resources::leftovers::Aliases;
use crate::resources::{CredentialRecord, Owner};
use crate::store::{ClusterStore, Lock, Stored};

#[derive(clap::Args, Default)]
pub struct Args {
    cluster: Option<String>,
    /// Delete; without it the resources are only listed
    #[arg(short, long)]
    yes: bool,
    /// Delete only the state, and leave the cloud alone
    #[arg(long, conflicts_with = "id")]
    unregister: bool,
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

/// How often a delete may find more after it has removed all it saw.
const MOST_SWEEPS: u32 = 3;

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
    match (state, &args.id) {
        (Ok(Some((store, stored))), id) if id.as_ref().is_none_or(|id| *id == stored.id) => {
            delete_with_state(session, &store, &stored, args).await
        }
        (Ok(None), None) if args.delete_backups => backups::delete(session, name, args.yes).await,
        (_, Some(id)) => {
            delete_by_id(session, Owner { cluster: name.into(), id: id.clone() }, args).await
        }
        (state, None) => {
            if args.yes
                && state.is_ok()
                && let Err(error) = clear_remains(session, name).await
            {
                warn(error);
            }
            let error = state.err().unwrap_or_else(|| session.absent(name));
            Err(with_ids_in_cloud(session, name, error).await)
        }
    }
}

/// Finishes a delete that was killed with only its lock and the container left.
async fn clear_remains(session: &Session, name: &str) -> Result<()> {
    let store = session.store()?.cluster(name)?;
    if store.tidy_up().await? {
        session.locked(&store, "delete cluster", async |_| Ok(())).await?;
        store.tidy_up().await?;
    }
    Ok(())
}

async fn with_ids_in_cloud(session: &Session, name: &str, error: Error) -> Error {
    let ids = async { cluster::ids_in_cloud(&session.cloud().await?, name).await };
    ids.await.into_iter().flatten().fold(error, |error, id| {
        error.hint(format!(
            "the cloud still holds it; to delete that:  kopstack delete cluster {name} --id {id}"
        ))
    })
}

async fn delete_with_state(
    session: &Session,
    store: &ClusterStore,
    stored: &Stored,
    args: &Args,
) -> Result<()> {
    let name = store.name();
    let target = &Target {
        owner: cluster::owner(stored),
        aliases: Aliases::of(name, stored.manifests.view().ok().map(|it| it.cluster).as_ref()),
        was_applied: !matches!(cluster::was_applied(store).await, Ok(false)),
        with_volumes: args.delete_volumes,
    };
    let owner = &target.owner;
    let cloud = match args.unregister {
        true => None,
        false => match session.cloud_for(stored).await {
            Err(_) if !target.was_applied => None,
            cloud => Some(cloud?),
        },
    };
    if let (Some(cloud), Ok(Some(credentials))) = (&cloud, store.read::<CredentialRecord>().await) {
        credentials.notice(cloud, owner).iter().for_each(warn);
    }
    if !args.yes {
        if let Some(cloud) = &cloud {
            show(&Teardown::of_cluster(cloud, target).await?);
        }
        backups::tell_fate(store, args.delete_backups).await;
        let verb = if args.unregister { "unregister the" } else { "delete" };
        say(format_args!("Must specify --yes to {verb} cluster"));
        return Ok(());
    }

    let delete = async |lock: &Lock| {
        if session.reload(store).await?.id != owner.id {
            return Err(Error::new(format!(
                "cluster {name} was deleted and created anew meanwhile"
            )));
        }
        if let Some(cloud) = &cloud {
            let swept = sweep(cloud, target, None, Some((store, lock)), args).await;
            swept.map_err(|error| {
                error.detail("the cluster's state is kept until the cloud is clean")
            })?;
        }
        match args.delete_backups {
            true => store.backups().delete(lock).await?,
            false => cluster::leave_keys_with_backups(store, lock, &owner.id).await?,
        }
        // Before the keys go: they tell this cluster's entries from a namesake's.
        if let Ok(Some(keys)) = store.read::<Keys>().await {
            export_kubeconfig::forget(name, &keys);
        }
        store.delete(lock).await
    };
    session.locked(store, "delete cluster", delete).await?;
    if !args.delete_backups {
        backups::tell_fate(store, false).await;
    }
    if args.unregister {
        let id = &owner.id;
        note(format_args!(
            "To delete its cloud resources later:  kopstack delete cluster {name} --id {id}"
        ));
    }
    say(format_args!("\nDeleted cluster: {name:?}"));
    Ok(())
}

async fn delete_by_id(session: &Session, owner: Owner, args: &Args) -> Result<()> {
    let cloud = session.cloud().await?;
    let aliases = Aliases::of(&owner.cluster, None);
    let target = &Target { owner, aliases, was_applied: false, with_volumes: args.delete_volumes };
    let Owner { cluster: name, id } = &target.owner;
    let teardown = Teardown::of_cluster(&cloud, target).await?;
    if teardown.is_empty() {
        let project = cloud.project_name();
        let error =
            Error::new(format!("project {project} holds nothing of cluster {name} with id {id}"));
        return Err(with_ids_in_cloud(session, name, error).await);
    }
    if !args.yes {
        show(&teardown);
        say("Must specify --yes to delete cluster");
        return Ok(());
    }
    sweep(&cloud, target, Some(teardown), None, args).await?;
    say(format_args!("\nDeleted cluster: {name:?}"));
    Ok(())
}

/// Deletes until a fresh look finds nothing. `first_look` spares a survey that was just made.
async fn sweep(
    cloud: &Cloud,
    target: &Target,
    first_look: Option<Teardown>,
    state: Option<(&ClusterStore, &Lock)>,
    args: &Args,
) -> Result<()> {
    let until_clean = async {
        let mut teardown = match first_look {
            Some(teardown) => teardown,
            None => Teardown::of_cluster(cloud, target).await?,
        };
        show(&teardown);
        let (mut sweeps, mut retries) = (0, args.count);
        while !teardown.is_empty() {
            match teardown.apply(state).await {
                Ok(()) if sweeps < MOST_SWEEPS => sweeps += 1,
                Ok(()) => return Err(Error::new("resources of the cluster keep appearing")),
                Err(error) if retries == 0 => return Err(error),
                Err(error) => {
                    warn(error);
                    retries -= 1;
                    tokio::time::sleep(args.interval).await;
                }
            }
            teardown = Teardown::of_cluster(cloud, target).await?;
        }
        Ok(())
    };
    if args.wait.is_zero() {
        return until_clean.await;
    }
    tokio::time::timeout(args.wait, until_clean).await.unwrap_or_else(|_| {
        Err(Error::new("the cluster was not gone when --wait ran out")
            .hint("run the same command again to finish"))
    })
}

fn show(teardown: &Teardown) {
    teardown.notices.iter().chain(&teardown.blockers).for_each(warn);
    match teardown.is_empty() {
        true => say("No cloud resources to delete"),
        false => print(format_args!("{}\n", table(teardown))),
    }
}

pub fn table(teardown: &Teardown) -> Table<3> {
    let rows =
        teardown.doomed.iter().map(|it| [it.key.kind.into(), it.key.name.clone(), it.id.clone()]);
    Table::new(["TYPE", "NAME", "ID"], rows)
}
