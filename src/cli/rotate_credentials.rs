//! `rotate credentials`

use std::time::{Duration, Instant};

use super::api_access::ApiAccess;
use super::output::{note, say, warn};
use super::{Session, flags};
use crate::cluster::Rotation;
use crate::error::{Error, Result};
use crate::rollout::{Dialer, Site};

const INTERVAL: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Rotate them; without it the steps are only shown
    #[arg(short, long)]
    yes: bool,
    /// How long to wait for the cluster to take up the new ones
    #[arg(long, default_value = "15m", value_parser = flags::duration, value_name = "DURATION")]
    wait: Duration,
    /// Delete the old ones at once, without asking Kubernetes; control planes become outdated
    #[arg(long)]
    cloudonly: bool,
    #[command(flatten)]
    api: ApiAccess,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let (store, stored) = session.load(args.cluster.as_deref()).await?;
    let (name, cloud) = (store.name(), session.cloud_for(&stored).await?);
    if !args.yes {
        show(name, &Rotation::plan(&cloud, &store, &stored).await?, args.cloudonly);
        say("\nMust specify --yes to rotate the credentials");
        return Ok(());
    }
    let rotate = async |lock: &_| {
        let stored = session.reload(&store).await?;
        let mut rotation = Rotation::plan(&cloud, &store, &stored).await?;
        show(name, &rotation, args.cloudonly);
        rotation.publish(lock).await?;
        if !args.cloudonly {
            rotation.check_followed()?;
            wait(Site { cloud: &cloud, store: &store, stored: &stored }, &rotation, &args).await?;
        }
        rotation.finish(lock, !args.cloudonly).await
    };
    for id in session.locked(&store, "rotate credentials", rotate).await? {
        warn(format_args!(
            "the cluster is done with a credential that is not kopstack's to delete here; \
             its owner can:  openstack application credential delete {id}"
        ));
    }
    say(format_args!("\nThe credentials of {name} have been rotated."));
    if args.cloudonly {
        say(format_args!(
            "Now replace the control planes:  kopstack reconcile cluster {name} --yes"
        ));
    }
    Ok(())
}

fn show(name: &str, rotation: &Rotation<'_>, cloud_only: bool) {
    let record = &rotation.record;
    let mut old = record.retiring.clone();
    if rotation.is_fresh {
        say(format_args!("Rotating the application credentials of {name}:"));
        say("  make new ones, or take the supplied one");
        if record.store_is_s3 {
            say(format_args!(
                "  give the control planes your S3 key; theirs, {}, is for you to revoke if it differs",
                record.store.id
            ));
        }
        old.extend(record.ids());
    } else {
        say(format_args!("Finishing the rotation of the application credentials of {name}:"));
    }
    say("  publish the new ones to the control planes and the add-ons");
    if !cloud_only {
        say("  wait until all of them have changed over");
    }
    say(format_args!("  retire {}", Vec::from_iter(old).join(", ")));
}

async fn wait(site: Site<'_>, rotation: &Rotation<'_>, args: &Args) -> Result<()> {
    let (start, instances) = (Instant::now(), rotation.instances());
    let (mut kept, mut reported) = (None, String::new());
    loop {
        // After a failure the client is not put back, so a broken tunnel is opened anew.
        let look = async {
            let client = match kept.take() {
                Some(client) => client,
                None => args.api.connect(site, &instances).await?,
            };
            rotation.stragglers(&client).await.inspect(|_| kept = Some(client))
        };
        let obstacle = match look.await {
            Ok(stragglers) if stragglers.is_empty() => return Ok(()),
            Ok(stragglers) => Error::new(format!("waiting for {}", stragglers.join(", ")))
                .hint("`kopstack validate cluster` tells what is wrong with them"),
            Err(error) if error.is_transient() => error.hint(args.api.advice(&instances)),
            Err(error) => return Err(error),
        };
        let left = args.wait.saturating_sub(start.elapsed());
        if left.is_zero() {
            return Err(obstacle
                .context("the old credentials may still be in use, so they were kept")
                .hint("run the same command again to finish; --cloudonly deletes them at once"));
        }
        let progress = obstacle.to_string().lines().next().unwrap_or_default().to_owned();
        if progress != reported {
            note(&progress);
            reported = progress;
        }
        tokio::time::sleep(INTERVAL.min(left)).await;
    }
}
