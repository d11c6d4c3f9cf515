//! `hibernate cluster` and `wake cluster`

use std::time::Duration;

use crate::cli::common::events::show_plan;
use crate::cli::common::flags::duration;
use crate::cli::common::{ApiAccess, Draining, Session, note, say};
use crate::decide::{Decision, HibernateStep, Intent};
use crate::error::Result;
use crate::openstack::Cloud;
use crate::ops::{ClusterHandle, GateOptions, hibernation};

#[derive(clap::Args)]
pub struct HibernateArgs {
    cluster: Option<String>,
    /// Take a backup and delete the servers; without it they are only listed
    #[arg(short, long)]
    yes: bool,
    /// How long to wait for the backup
    #[arg(long, default_value = "10m", value_parser = duration, value_name = "DURATION")]
    backup_timeout: Duration,
    #[command(flatten)]
    draining: Draining,
    #[command(flatten)]
    api: ApiAccess,
}

#[derive(clap::Args)]
pub struct WakeArgs {
    cluster: Option<String>,
    /// Make the servers; without it they are only shown
    #[arg(short, long)]
    yes: bool,
    /// Do not ask Kubernetes: no Node is removed or uncordoned, and nothing is waited for
    #[arg(long)]
    cloudonly: bool,
    /// How long the API, and then the cluster, may take to be ready
    #[arg(long, default_value = "15m", value_parser = duration, value_name = "DURATION")]
    validation_timeout: Duration,
    /// Validations in a row that must pass
    #[arg(long, default_value_t = 2, value_name = "COUNT")]
    validate_count: u32,
    /// Fail if the cluster does not validate
    #[arg(long, default_value_t = true)]
    fail_on_validate_error: bool,
    #[command(flatten)]
    api: ApiAccess,
}

fn show(cluster: &ClusterHandle<'_>, cloud: &Cloud, decision: &Decision) {
    show_plan(cluster, cloud, decision);
    if decision.takes_backup {
        say("A backup of etcd is taken first.");
    }
}

fn show_and_go_on(cluster: &ClusterHandle<'_>, cloud: &Cloud, decision: &Decision) {
    show(cluster, cloud, decision);
    if decision.has_work() {
        note("");
    }
}

pub async fn hibernate(session: &Session, args: HibernateArgs) -> Result<()> {
    let name = &session.explicit_cluster_name(args.cluster.as_deref())?;
    let (cluster, cloud_only) = (&session.open(name).await?, args.draining.cloudonly);
    if args.yes {
        let route = (!cloud_only).then(|| args.api.route());
        let options = (args.draining.options(), args.backup_timeout);
        hibernation::hibernate(cluster, route.as_ref(), options, &show_and_go_on).await?;
    } else {
        let intent = &Intent::Hibernate(HibernateStep { cloud_only, ..HibernateStep::default() });
        let decision = hibernation::preview(cluster, intent, &show).await?;
        if decision.has_work() || decision.state_first.is_some() {
            say("Addresses, the balancer, etcd's volumes and those of PersistentVolumes stay.");
            say("\nMust specify --yes to hibernate");
            return Ok(());
        }
    }
    say(format_args!(
        "Cluster {name} is hibernating. To wake it:  kopstack wake cluster {name} --yes"
    ));
    Ok(())
}

pub async fn wake(session: &Session, args: WakeArgs) -> Result<()> {
    let cluster = &session.load(args.cluster.as_deref()).await?;
    let (name, route) = (cluster.name(), (!args.cloudonly).then(|| args.api.route()));
    if !args.yes {
        let is_awake = hibernation::preview(cluster, &Intent::Wake, &show).await?.target.is_none();
        if is_awake {
            say(format_args!("Cluster {name} is awake."));
        }
        if route.is_some() {
            say(
                "Nodes that a hibernation has left are removed or uncordoned, and the cluster is validated.",
            );
        }
        if route.is_some() || !is_awake {
            say("\nMust specify --yes to wake");
        }
        return Ok(());
    }
    let gates = GateOptions {
        timeout: args.validation_timeout,
        count: args.validate_count,
        must_pass: args.fail_on_validate_error,
    };
    hibernation::wake(cluster, route.as_ref(), gates, &show_and_go_on).await?;
    say(format_args!("Cluster {name} is awake."));
    if route.is_none() {
        say("To uncordon its nodes and wait for it, run this again without --cloudonly.");
    }
    Ok(())
}
