//! `update cluster`

use super::output::{note, print, say, warn};
use super::{Session, export_kubeconfig, sshpublickey};
use crate::cluster::{Phase, Scope, Update};
use crate::error::{Error, Result};
use crate::openstack::Cloud;
use crate::plan::{Action, Rendered};
use crate::resources::{Resource, Server};
use crate::spec::Role;

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Apply the changes; without it they are only shown
    #[arg(short, long)]
    yes: bool,
    /// Delete surplus servers without draining them
    #[arg(long)]
    cloudonly: bool,
    /// Of the servers, touch only those of these groups
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        conflicts_with = "instance_group_roles"
    )]
    instance_group: Vec<String>,
    /// Of the servers, touch only those with these roles: control-plane, node, bastion
    #[arg(long, value_name = "ROLE", value_delimiter = ',')]
    instance_group_roles: Vec<Role>,
    /// Stop after this phase
    #[arg(long, default_value = "cluster")]
    phase: Phase,
    /// With --yes, store this SSH public key first
    #[arg(long, value_name = "FILE")]
    ssh_public_key: Option<String>,
    /// With --yes, add the cluster to the kubeconfig
    #[arg(long, default_value_t = true)]
    create_kube_config: bool,
    #[command(flatten)]
    kops: KopsOnly,
    #[command(flatten)]
    kubeconfig: export_kubeconfig::Options,
}

/// Taken so that scripts written for kops run, or are told what to do instead.
#[derive(clap::Args, Default)]
struct KopsOnly {
    /// What left the spec is always removed.
    #[arg(long, hide = true)]
    prune: bool,
    /// The store's format version decides, not the release.
    #[arg(long, hide = true)]
    allow_kops_downgrade: bool,
    /// An update replaces no server, so it causes no skew.
    #[arg(long, hide = true)]
    ignore_kubelet_version_skew: bool,
    /// An update does not talk to Kubernetes.
    #[arg(long, hide = true)]
    use_kubeconfig: bool,
    #[arg(long, hide = true)]
    target: Option<String>,
    #[arg(long, hide = true)]
    out: Option<String>,
    #[arg(long, hide = true, env = "KOPS_LIFECYCLE_OVERRIDES")]
    lifecycle_overrides: Option<String>,
}

impl KopsOnly {
    fn check(&self) -> Result<()> {
        if self.target.as_ref().is_some_and(|target| target != "direct") || self.out.is_some() {
            return Err(Error::new("the only --target is direct, and it writes nothing to --out")
                .hint("to see the changes without making them, leave out --yes"));
        }
        if self.lifecycle_overrides.as_ref().is_some_and(|overrides| !overrides.is_empty()) {
            return Err(Error::new("kopstack has no --lifecycle-overrides").hint(
                "a network, subnet or security group that the spec names by id is never changed",
            ));
        }
        Ok(())
    }
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    args.kops.check()?;
    let name = session.cluster_name(args.cluster.as_deref())?;
    match (&args.ssh_public_key, args.yes) {
        (Some(file), true) => sshpublickey::store(session, &name, file).await?,
        (Some(_), false) => {
            return Err(Error::new(
                "a preview writes nothing, so it cannot store --ssh-public-key",
            )
            .hint(format!("store it first:  kopstack create sshpublickey {name} -i FILE")));
        }
        (None, _) => {}
    }
    let exports = args.create_kube_config && args.phase == Phase::Cluster;
    let scope = Scope {
        phase: args.phase,
        groups: args.instance_group,
        roles: args.instance_group_roles,
        cloud_only: args.cloudonly,
        ..Scope::default()
    };
    update(session, &name, args.yes, &scope, exports.then_some(&args.kubeconfig)).await
}

/// The update that `create cluster` ends with.
pub async fn run_for(session: &Session, name: &str, yes: bool) -> Result<()> {
    update(session, name, yes, &Scope::default(), Some(&export_kubeconfig::Options::admin())).await
}

async fn update(
    session: &Session,
    name: &str,
    yes: bool,
    scope: &Scope,
    kubeconfig: Option<&export_kubeconfig::Options>,
) -> Result<()> {
    let (store, stored) = session.load_named(name).await?;
    let cloud = session.cloud_for(&stored).await?;
    if !yes {
        let update = Update::plan(&cloud, &store, &stored, scope).await?;
        show(name, &cloud, &update);
        if !update.plan.tasks.is_empty() {
            say("\nMust specify --yes to apply changes");
        }
        return Ok(());
    }

    let apply = async |lock: &_| {
        // Someone may have edited it while we waited for the lock.
        let stored = session.reload(&store).await?;
        let update = Update::plan(&cloud, &store, &stored, scope).await?;
        show(name, &cloud, &update);
        let changes = !update.plan.tasks.is_empty();
        if changes {
            note("");
        }
        update.apply(&cloud, &store, lock).await?;
        if changes {
            say("\nCluster changes have been applied to the cloud.");
        }
        Ok(stored)
    };
    let stored = session.locked(&store, "update cluster", apply).await?;
    let Some(options) = kubeconfig else { return Ok(()) };
    let exported = export_kubeconfig::export(session, &store, &stored, options).await;
    exported.map_err(|error| error.context("the cluster is up to date, but your kubeconfig is not"))
}

fn show(name: &str, cloud: &Cloud, update: &Update) {
    update.warnings.iter().for_each(warn);
    let plan = &update.plan;
    if !plan.changes.is_empty() {
        let (project, region) = (cloud.project_name(), cloud.region());
        let earlier = update.applied_revision().filter(|applied| *applied != update.revision);
        let from = earlier.map(|applied| format!("{applied} -> ")).unwrap_or_default();
        let revision = format!("spec revision {from}{}", update.revision);
        say(format_args!("Plan for {name} (project {project}, region {region}, {revision})\n"));
        print(Rendered(plan));
    }
    let servers =
        |action| plan.changes.iter().any(|it| it.action == action && it.key.kind == Server::KIND);
    if servers(Action::Outdated) {
        say("Outdated servers keep running: an update never replaces one.");
    }
    if servers(Action::Held) {
        say("Surplus servers keep running. Drain their nodes, then update with --cloudonly.");
    }
    if plan.tasks.is_empty() {
        say("No changes need to be applied");
    }
}
