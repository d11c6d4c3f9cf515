//! `create`, `get` and `delete secret`.

use super::Session;
use super::manifests::read_local;
use super::output::{Format, print, say};
use super::table::Table;
use crate::bootstrap::{SecretKind, Secrets};
use crate::error::{Context, Error, Result};
use crate::store::ClusterStore;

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
    let read = || kind.read(&crate::text::decode(&read_local(&args.filename)?)?);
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

#[derive(clap::Args)]
pub struct GetArgs {
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The only type there is
    #[arg(long = "type", hide = true, value_parser = ["secret"], ignore_case = true)]
    kind: Option<String>,
}

/// No `format` stands for `-o plaintext`.
pub async fn get(session: &Session, args: GetArgs, format: Option<Format>) -> Result<()> {
    if format.is_some_and(|format| format != Format::Table) {
        return Err(Error::new("secrets are not printed as YAML or JSON")
            .hint("-o plaintext prints their content"));
    }
    let (store, _) = session.load(None).await?;
    let secrets: Secrets = store.read().await?.unwrap_or_default();
    let kinds = match &args.names[..] {
        [] => secrets.given.keys().copied().collect(),
        names => named(&store, &secrets, names)?,
    };
    if kinds.is_empty() {
        return Err(Error::new("no secrets found").hint("`kopstack create secret` stores one"));
    }
    match format {
        Some(_) => print(Table::new(["NAME"], kinds.iter().map(|kind| [kind.name()]))),
        None => kinds.into_iter().filter_map(|kind| secrets.get(kind)).for_each(say),
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct DeleteArgs {
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
}

pub async fn delete(session: &Session, args: DeleteArgs) -> Result<()> {
    let names = match args.names.split_first() {
        // The forms of kops before 1.22, which it still takes.
        Some((first, _)) if first == "sshpublickey" => {
            return super::sshpublickey::remove(session, &session.cluster_name(None)?).await;
        }
        Some((first, rest)) if first == "secret" && !rest.is_empty() => rest,
        _ => &args.names,
    };
    let (store, _) = session.load(None).await?;
    let delete = async |lock: &_| {
        let spec = session.reload(&store).await?.manifests.view()?;
        let mut secrets: Secrets = store.read().await?.unwrap_or_default();
        let kinds = named(&store, &secrets, names)?;
        if spec.cluster.encryption_config && kinds.contains(&SecretKind::EncryptionConfig) {
            return Err(Error::new("spec.encryptionConfig is true, so the secret is in use")
                .detail("without its keys, the Secrets that they encrypted cannot be read")
                .hint("to replace it, use `kopstack create secret encryptionconfig --force`"));
        }
        secrets.given.retain(|kind, _| !kinds.contains(kind));
        store.write(lock, &secrets).await.map(|()| kinds)
    };
    for kind in session.locked(&store, "delete secret", delete).await? {
        say(format_args!("Deleted secret {}", kind.name()));
    }
    Ok(())
}

fn named(store: &ClusterStore, secrets: &Secrets, names: &[String]) -> Result<Vec<SecretKind>> {
    let find = |name: &String| {
        secrets.given.keys().copied().find(|kind| kind.name() == *name).ok_or_else(|| {
            Error::new(format!("cluster {} has no secret {name:?}", store.name()))
                .hint("`kopstack get secrets` lists them, and `kopstack get keypairs` the keys")
        })
    };
    names.iter().map(find).collect()
}
