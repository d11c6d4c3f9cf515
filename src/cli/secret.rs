//! `create secret dockerconfig`, `encryptionconfig` and `cloudcredential`.

use super::Session;
use super::manifests::read_local;
use super::output::say;
use crate::bootstrap::{SecretKind, Secrets};
use crate::error::{Context, Error, Result};
use crate::spec::yaml;

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// File with the secret, or - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: String,
    /// Replace the secret if there is one
    #[arg(long)]
    force: bool,
}

pub async fn create(session: &Session, kind: SecretKind, args: Args) -> Result<()> {
    let read = || kind.read(&yaml::decode(&read_local(&args.filename)?)?);
    let content = read().context(|| format!("could not read {}", args.filename))?;
    let (store, _) = session.load(args.cluster.as_deref()).await?;
    let (name, cluster) = (kind.name(), store.name());
    session
        .locked(&store, "create secret", async |lock| {
            // The cluster may have been deleted while we waited.
            session.reload(&store).await?;
            let mut secrets: Secrets = store.read().await?.unwrap_or_default();
            if secrets.given.insert(kind, content).is_some() && !args.force {
                let exists = Error::new(format!("cluster {cluster} has a secret {name} already"));
                return Err(exists.hint("replace it with --force"));
            }
            store.write(lock, &secrets).await
        })
        .await?;
    say(format_args!(
        "Stored secret {name}. To use it, run: kopstack update cluster --name {cluster} --yes"
    ));
    Ok(())
}
