//! `rotate credentials`

use std::time::Duration;

use crate::cli::common::{ApiAccess, Session, flags, say, warn};
use crate::decide::{Decision, Intent};
use crate::engine::Observed;
use crate::error::Result;
use crate::ops::credentials::rotate;
use crate::resources::Credentials;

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
    let cluster = &session.load(args.cluster.as_deref()).await?;
    let name = cluster.name();
    let show = |decision: &Decision| show(name, decision, args.cloudonly);
    if !args.yes {
        show(&cluster.plan(&Intent::RotateCredentials).await?);
        say("\nMust specify --yes to rotate the credentials");
        return Ok(());
    }
    let route = (!args.cloudonly).then(|| args.api.route());
    for id in rotate(cluster, route.as_ref(), args.wait, show).await? {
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

fn show(name: &str, decision: &Decision, cloud_only: bool) {
    let found = decision.observed.iter().find_map(Observed::details::<Credentials>);
    let Some(record) = found.and_then(|found| found.record()) else { return };
    let mut old = record.retiring.clone();
    if let Some(rules) = &decision.new_credentials {
        say(format_args!("Rotating the application credentials of {name}:"));
        say("  make new ones, or take the supplied one");
        if rules.allow_listing() && !cloud_only {
            say(
                "  limit the store credential to the cluster's own objects, and to the listings that \
                 the control planes' nodeup needs",
            );
        } else if record.excess(false).is_some() {
            say("  limit the store credential to what the control planes read");
        }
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
    if record.form.is_some() {
        say("The old form for writing backups works until Swift's Temp-URL-Key changes.");
        say("That is the container's key, or the account's if the container has none.");
    }
}
