//! `update cluster`

use std::process::ExitCode;

use super::api_access::{ApiAccess, Tunnel};
use super::output::{note, print, say, warn};
use super::proposal::Subject;
use super::review::{self, Review};
use super::roll_flags::Draining;
use super::session::Listed;
use super::{Session, export_kubeconfig, sshpublickey};
use crate::cluster::{Phase, Scope, Update};
use crate::error::{Context, Error, Result};
use crate::openstack::Cloud;
use crate::plan::{Action, Rendered};
use crate::rollout::{self, Kubernetes, Options, Site};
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
    /// To drain, use the kubeconfig's context for the cluster in place of the stored CA
    #[arg(long, conflicts_with = "via_bastion")]
    use_kubeconfig: bool,
    #[command(flatten)]
    kops: KopsOnly,
    #[command(flatten)]
    kubeconfig: export_kubeconfig::Options,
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
    /// What left the spec is always removed.
    #[arg(long, hide = true)]
    prune: bool,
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
    let review = Review::begin(args.review, args.yes)?;
    let subject = review.subject(session, args.cluster.as_deref()).await?;
    let name = subject.store.name();
    match (&args.ssh_public_key, args.yes) {
        (Some(file), true) => sshpublickey::store(session, name, file).await?,
        (Some(_), false) => {
            return Err(Error::new(
                "a preview writes nothing, so it cannot store --ssh-public-key",
            )
            .hint(format!("store it first:  kopstack create sshpublickey {name} -i FILE")));
        }
        (None, _) => {}
    }
    let scope = review.scope().unwrap_or(Scope {
        phase: args.phase,
        groups: args.instance_group,
        roles: args.instance_group_roles,
        cloud_only: args.draining.cloudonly,
        ..Scope::default()
    });
    let exports = args.create_kube_config && scope.phase == Phase::Cluster;
    let api = ApiAccess::beside(&args.kubeconfig, args.use_kubeconfig, &args.tunnel);
    let draining = Some((&api, args.draining.options()));
    let job = Job { session, subject, scope, review: &review };
    let has_work = match args.yes {
        true => job.apply(draining, exports.then_some(&args.kubeconfig)).await?,
        false => job.preview().await?,
    };
    Ok(review.exit_code(has_work))
}

/// The update that `create cluster` ends with.
pub async fn run_for(session: &Session, name: &str, yes: bool) -> Result<()> {
    let (store, stored) = session.load_named(name).await?;
    let subject = Subject { store, stored, is_new: false };
    let job = Job { session, subject, scope: Scope::default(), review: &Review::default() };
    match yes {
        true => job.apply(None, Some(&export_kubeconfig::Options::admin())).await.map(drop),
        false => job.preview().await.map(drop),
    }
}

/// Both ways to run it say whether there were changes.
struct Job<'a> {
    session: &'a Session,
    subject: Subject,
    scope: Scope,
    review: &'a Review,
}

impl Job<'_> {
    async fn preview(self) -> Result<bool> {
        let Self { session, subject, scope, review } = &self;
        let cloud = session.cloud_for(&subject.stored).await?;
        let update = Update::plan(&cloud, &subject.store, &subject.stored, scope).await?;
        review.examine(&cloud, subject, scope, &update)?;
        show(subject.store.name(), &cloud, &update);
        advise(&update);
        if update.has_work() {
            say(format_args!("\n{}", review.next_step()));
        }
        Ok(update.has_work())
    }

    async fn apply(
        self,
        draining: Option<(&ApiAccess, Options)>,
        kubeconfig: Option<&export_kubeconfig::Options>,
    ) -> Result<bool> {
        let Self { session, subject: Subject { store, stored, .. }, scope, review } = &self;
        let cloud = &session.cloud_for(stored).await?;
        let work = async |lock: &_| {
            // Someone may have edited it while we waited for the lock.
            let stored = session.reload(store).await?;
            let subject = Subject { store: store.clone(), stored, is_new: false };
            let site = Site { cloud, store, stored: &subject.stored };
            let update = site.plan(scope).await?;
            review.examine(cloud, &subject, scope, &update)?;
            show(store.name(), cloud, &update);
            if update.has_work() {
                note("");
            }
            site.apply(&update, lock).await?;
            if let Some((api, options)) = draining.filter(|_| !update.plan.undrained.is_empty()) {
                let api = Kubernetes::new(site, api);
                let drained = rollout::drain_surplus(&api, lock, &update, scope, &options).await;
                drained
                    .context(|| "the changes have been applied, but surplus servers are left")?;
            }
            if update.has_work() {
                say("\nCluster changes have been applied to the cloud.");
            }
            advise(&update);
            Ok((subject.stored, update.has_work()))
        };
        let (stored, had_work) = session.locked(store, "update cluster", work).await?;
        if let Some(options) = kubeconfig {
            let exported =
                export_kubeconfig::export(session, store, &Listed::Ours(stored), options).await;
            exported.context(|| "the cluster is up to date, but your kubeconfig is not")?;
        }
        Ok(had_work)
    }
}

fn advise(update: &Update) {
    if update.plan.count(Action::Outdated) > 0 {
        say("Outdated servers keep running. To replace them:  kopstack rolling-update cluster");
    }
}

pub fn show(name: &str, cloud: &Cloud, update: &Update) {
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
    if !update.has_work() {
        say("No changes need to be applied");
    }
}
