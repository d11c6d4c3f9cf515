//! `update cluster`

use std::process::ExitCode;

use crate::cli::common::files::store_ssh_key;
use crate::cli::common::{Draining, Review, Session, Tunnel, kubeconfig, review, update};
use crate::decide::Filter;
use crate::engine::Phase;
use crate::error::{Error, Result};
use crate::ops::api::ApiRoute;
use crate::report::Verb;
use crate::spec::Role;

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Apply the changes; without it they are only shown
    #[arg(short, long)]
    yes: bool,
    /// Of the servers, touch only those of these groups
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        conflicts_with_all = ["instance_group_roles", "plan"]
    )]
    instance_group: Vec<String>,
    /// Of the servers, touch only those with these roles: control-plane, node, bastion
    #[arg(long, value_name = "ROLE", value_delimiter = ',', conflicts_with = "plan")]
    instance_group_roles: Vec<Role>,
    /// Stop after this phase
    #[arg(long, default_value = "cluster", conflicts_with = "plan")]
    phase: Phase,
    /// Let a live cluster gain the load balancer that its spec asks for
    #[arg(long, conflicts_with = "plan")]
    add_balancer: bool,
    /// With --yes, store this SSH public key first
    #[arg(long, value_name = "FILE", conflicts_with = "plan")]
    ssh_public_key: Option<String>,
    /// With --yes, add the cluster to the kubeconfig
    #[arg(long, default_value_t = true)]
    create_kube_config: bool,
    /// To drain, use the kubeconfig's context for the cluster in place of the stored CA
    #[arg(long, conflicts_with = "via_bastion")]
    use_kubeconfig: bool,
    #[command(flatten)]
    kops: KopsOnly,
    #[command(flatten)]
    kubeconfig: kubeconfig::Options,
    #[command(flatten)]
    draining: Draining,
    #[command(flatten)]
    tunnel: Tunnel,
    #[command(flatten)]
    review: review::Flags,
}

/// Taken so that scripts written for kops run, or are told what to do instead.
#[derive(clap::Args, Default)]
struct KopsOnly {
    /// The store's format version decides, not the release.
    #[arg(long, hide = true)]
    allow_kops_downgrade: bool,
    /// Workers wait for the control planes by themselves.
    #[arg(long, hide = true)]
    ignore_kubelet_version_skew: bool,
    #[arg(long, hide = true)]
    target: Option<String>,
    #[arg(long, hide = true, env = "KOPS_LIFECYCLE_OVERRIDES")]
    lifecycle_overrides: Option<String>,
}

impl KopsOnly {
    fn check(&self) -> Result<()> {
        if self.target.as_ref().is_some_and(|target| target != "direct") {
            return Err(Error::new("the only --target is direct")
                .hint("to review the changes first, leave out --yes, or use --save-plan"));
        }
        if self.lifecycle_overrides.as_ref().is_some_and(|overrides| !overrides.is_empty()) {
            return Err(Error::new("kopstack has no --lifecycle-overrides").hint(
                "a network, subnet or security group that the spec names by id is never changed",
            ));
        }
        Ok(())
    }
}

pub async fn run(session: &Session, args: Args) -> Result<ExitCode> {
    args.kops.check()?;
    let review = Review::begin(Verb::Update, args.review, args.yes)?;
    let subject = review.subject(session, args.cluster.as_deref()).await?;
    let name = subject.cluster.name();
    match (&args.ssh_public_key, args.yes) {
        (Some(file), true) => store_ssh_key(session, name, file).await?,
        (Some(_), false) => {
            return Err(Error::new(
                "a preview writes nothing, so it cannot store --ssh-public-key",
            )
            .hint(format!("store it first:  kopstack create sshpublickey {name} -i FILE")));
        }
        (None, _) => {}
    }
    let filter = review.filter().unwrap_or(Filter {
        phase: args.phase,
        groups: args.instance_group,
        roles: args.instance_group_roles,
        cloud_only: args.draining.cloudonly,
        adds_balancer: args.add_balancer,
        shown_addons: None,
    });
    let export =
        (args.create_kube_config && filter.phase == Phase::Cluster).then_some(&args.kubeconfig);
    let route = ApiRoute {
        api_server: args.kubeconfig.api_server.clone(),
        internal: args.kubeconfig.internal,
        uses_kubectl: args.use_kubeconfig,
        kubeconfig: args.kubeconfig.kubeconfig.clone().filter(|_| args.use_kubeconfig),
        ..args.tunnel.route()
    };
    let draining = Some((&route, args.draining.options()));
    let has_work = match args.yes {
        true => update::apply(session, &subject, &filter, &review, draining, export).await?,
        false => update::preview(&subject, &filter, &review).await?,
    };
    Ok(review.exit_code(has_work))
}
