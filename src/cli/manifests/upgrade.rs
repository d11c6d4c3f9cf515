//! `upgrade cluster`: edits the spec to the next version of Kubernetes. It touches no server.

use crate::cli::common::{Session, Table, note, say};
use crate::error::Result;
use crate::ops::upgrade::{self, Upgrade, Wanted};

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
    /// Go only to the channel's patch of the minor that the spec has
    #[arg(long, conflicts_with = "kubernetes_version")]
    patch: bool,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let cluster = &session.load(args.cluster.as_deref()).await?;
    let (name, spec) = (cluster.name(), cluster.stored.manifests.view()?.cluster);
    let reference = args.channel.as_ref().unwrap_or(&spec.channel);
    let offered = if args.patch { Wanted::Patch } else { Wanted::Next };
    let wanted = args.kubernetes_version.as_deref().map_or(offered, Wanted::Version);
    let Upgrade { current, target, is_pending } =
        upgrade::propose(cluster, reference, wanted).await?;
    let changes = [
        ("Channel", "channel", spec.channel.clone(), reference.clone()),
        ("KubernetesVersion", "kubernetesVersion", current.to_string(), target.to_string()),
    ];
    let changes: Vec<_> = changes.into_iter().filter(|(.., old, new)| old != new).collect();
    if changes.is_empty() {
        say("No upgrade required");
        if is_pending {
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
    let fields = changes.iter().map(|(_, field, _, new)| format!("spec.{field}={new}"));
    upgrade::store(cluster, &Vec::from_iter(fields)).await?;
    say("Updates applied to configuration.");
    note(format_args!("To preview the change to the servers:  kopstack reconcile cluster {name}"));
    Ok(())
}
