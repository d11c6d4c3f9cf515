//! `upgrade cluster`: edits the spec to the next version of Kubernetes. It touches no server.

use semver::Version;

use super::Session;
use super::output::{note, say};
use super::table::Table;
use crate::channel::Channel;
use crate::cluster;
use crate::error::{Error, Result};
use crate::spec::{Input, Manifests, Mode};

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Store the new version; without it it is only shown
    #[arg(short, long)]
    yes: bool,
    /// Move the cluster to this channel
    #[arg(long, value_name = "URL")]
    channel: Option<String>,
    /// Go to this version [default: the channel's, for the next minor]
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<String>,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let (store, stored) = session.load(args.cluster.as_deref()).await?;
    let (name, spec) = (store.name(), stored.manifests.view()?.cluster);
    let reference = args.channel.as_ref().unwrap_or(&spec.channel);
    let channel = Channel::load(reference).await?;
    let written = spec.kubernetes_version.to_string();
    let in_spec = channel.version(&written)?;
    let running = cluster::applied_version(&store).await?;
    let current = match running.clone() {
        // A bare minor stands for the patch that it was pinned to.
        Some(running) if written.parse::<Version>().is_err() && running.minor == in_spec.minor => {
            running
        }
        _ => in_spec,
    };
    // An upgrade that has not reached the servers is not piled upon.
    let base = running.as_ref().unwrap_or(&current);
    let target = match &args.kubernetes_version {
        Some(wanted) => channel.version(wanted)?,
        None => channel.upgrade_from(base).max(current.clone()),
    };
    if target < *base {
        return Err(Error::new(format!("Kubernetes {target} would be a downgrade from {base}"))
            .hint("name a newer version, or leave out --kubernetes-version"));
    }
    cluster::check_step(base, &target)?;

    let changes = [
        ("Channel", "channel", spec.channel.clone(), reference.clone()),
        ("KubernetesVersion", "kubernetesVersion", current.to_string(), target.to_string()),
    ];
    let changes: Vec<_> = changes.into_iter().filter(|(.., old, new)| old != new).collect();
    if changes.is_empty() {
        say("No upgrade required");
        if *base != current {
            note(format_args!(
                "The servers have yet to get {current}:  kopstack reconcile cluster {name}"
            ));
        }
        return Ok(());
    }
    let rows = changes.iter().map(|(property, _, old, new)| {
        ["Cluster".into(), property.to_string(), old.clone(), new.clone()]
    });
    say(Table::new(["ITEM", "PROPERTY", "OLD", "NEW"], rows));
    if !args.yes {
        say("Must specify --yes to perform upgrade");
        return Ok(());
    }
    let edit = |newest: &Manifests| {
        if newest.cluster() != stored.manifests.cluster() {
            return Err(Error::new("someone changed the cluster meanwhile").hint("run it again"));
        }
        let mut document = newest.cluster().clone();
        for (_, field, _, new) in &changes {
            document.set(&format!("spec.{field}={new}"))?;
        }
        Ok(Input::from(vec![document]).apply(name, Some(newest), Mode::Replace)?.manifests)
    };
    session.amend(&store, "upgrade cluster", edit).await?;
    say("Updates applied to configuration.");
    note(format_args!("To preview the change to the servers:  kopstack reconcile cluster {name}"));
    Ok(())
}
