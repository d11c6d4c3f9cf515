//! `delete instancegroup`

use dialoguer::Confirm;

use super::output::{is_interactive, print, say};
use super::{Session, delete_cluster};
use crate::cluster::{self, Teardown};
use crate::error::{Error, Result};
use crate::spec::Manifests;
use crate::store::{ClusterStore, Stored};

#[derive(clap::Args)]
pub struct Args {
    group: String,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Clone, Copy, Default, PartialEq, clap::Args)]
pub struct Consent {
    /// Delete without asking
    #[arg(short, long)]
    pub yes: bool,
    /// Delete an instance group's servers without draining them
    #[arg(long)]
    cloudonly: bool,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    run_for(session, &session.cluster_name(None)?, &args.group, args.consent).await
}

pub async fn run_for(
    session: &Session,
    cluster: &str,
    group: &str,
    consent: Consent,
) -> Result<()> {
    let (store, stored) = session.load_named(cluster).await?;
    if !consent.yes {
        let removal = Removal::find(session, &store, &stored, group).await?;
        say(format_args!("Instance group {group} of {cluster} would be deleted."));
        removal.show();
        if !is_interactive() {
            let cloudonly = if removal.has_servers() { " and --cloudonly" } else { "" };
            say(format_args!("Must specify --yes{cloudonly} to delete instancegroup"));
            return Ok(());
        }
        removal.check(group, consent)?;
        let question = Confirm::new().with_prompt(format!("Delete instance group {group}?"));
        if !question.default(false).interact()? {
            return Err(Error::new("nothing was deleted"));
        }
    }
    session
        .locked(&store, "delete instancegroup", async |lock| {
            let stored = session.reload(&store).await?;
            let removal = Removal::find(session, &store, &stored, group).await?;
            removal.check(group, consent)?;
            if let Some(teardown) = removal.teardown {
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

    fn has_servers(&self) -> bool {
        self.teardown.as_ref().is_some_and(Teardown::has_servers)
    }

    fn check(&self, group: &str, consent: Consent) -> Result<()> {
        if self.has_servers() && !consent.cloudonly {
            return Err(Error::new(format!(
                "instance group {group} has servers, and kopstack does not drain them"
            ))
            .detail("nothing was deleted")
            .hint("move their pods with `kubectl drain`, then add --cloudonly"));
        }
        Ok(())
    }
}
