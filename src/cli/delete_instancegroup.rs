//! `delete instancegroup`

use dialoguer::Confirm;

use super::api_access::ApiAccess;
use super::output::{is_interactive, print, say};
use super::roll_flags::Draining;
use super::{Session, delete_cluster};
use crate::cluster::{self, Instance, Teardown};
use crate::error::{Error, Result};
use crate::rollout::{self, Kubernetes, Site};
use crate::spec::{Manifests, Role};
use crate::store::{ClusterStore, Stored};

#[derive(clap::Args)]
pub struct Args {
    group: String,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
pub struct Consent {
    /// Delete without asking
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub draining: Draining,
    #[command(flatten)]
    api: ApiAccess,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    run_for(session, &session.cluster_name(None)?, &args.group, &args.consent).await
}

pub async fn run_for(
    session: &Session,
    cluster: &str,
    group: &str,
    consent: &Consent,
) -> Result<()> {
    let (store, stored) = session.load_named(cluster).await?;
    if !consent.yes {
        let removal = Removal::find(session, &store, &stored, group).await?;
        say(format_args!("Instance group {group} of {cluster} would be deleted."));
        removal.show();
        if !is_interactive() {
            say("Must specify --yes to delete instancegroup");
            return Ok(());
        }
        let question = Confirm::new().with_prompt(format!("Delete instance group {group}?"));
        if !question.default(false).interact()? {
            return Err(Error::new("nothing was deleted"));
        }
    }
    session
        .locked(&store, "delete instancegroup", async |lock| {
            let stored = session.reload(&store).await?;
            let removal = Removal::find(session, &store, &stored, group).await?;
            if let Some(teardown) = removal.teardown {
                let mut nodes = Instance::all(&teardown.doomed);
                nodes.retain(|instance| instance.role != Role::Bastion);
                if !nodes.is_empty() && !consent.draining.cloudonly {
                    let cloud = &session.cloud_for(&stored).await?;
                    let api = Kubernetes::new(
                        Site { cloud, store: &store, stored: &stored },
                        &consent.api,
                    );
                    api.reach().await?;
                    rollout::release(&api, &nodes, &consent.draining.options()).await?;
                }
                teardown.apply(Some((&store, lock))).await?;
            }
            // The spec changes last, so that a run which was cut short can be repeated.
            store.save(lock, Some(&stored), &removal.remaining).await
        })
        .await?;
    say(format_args!("Deleted InstanceGroup: {group:?}"));
    Ok(())
}

struct Removal {
    remaining: Manifests,
    /// Absent for a cluster that was never built.
    teardown: Option<Teardown>,
}

impl Removal {
    async fn find(
        session: &Session,
        store: &ClusterStore,
        stored: &Stored,
        group: &str,
    ) -> Result<Self> {
        let mut remaining = stored.manifests.clone();
        remaining.remove_group(group)?;
        let mut teardown = None;
        if cluster::was_applied(store).await? {
            teardown =
                Some(Teardown::of_group(&session.cloud_for(stored).await?, stored, group).await?);
        }
        Ok(Self { remaining, teardown: teardown.filter(|teardown| !teardown.is_empty()) })
    }

    fn show(&self) {
        if let Some(teardown) = &self.teardown {
            print(format_args!("\n{}\n", delete_cluster::table(teardown)));
        }
    }
}
