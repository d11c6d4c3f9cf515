//! `create sshpublickey` and `delete sshpublickey`. A cluster has one key.

use super::Session;
use super::manifests::{self, read_local};
use super::output::say;
use crate::error::{Context, Error, Result};
use crate::spec::{Document, Input, Mode};

#[derive(clap::Args)]
pub struct CreateArgs {
    cluster: Option<String>,
    #[command(flatten)]
    key: KeyFile,
}

#[derive(clap::Args)]
pub struct CreateSecretArgs {
    /// Name of the key
    #[arg(value_parser = ["admin"])]
    secret: Option<String>,
    #[command(flatten)]
    key: KeyFile,
}

#[derive(clap::Args)]
struct KeyFile {
    /// File with the public key, or - for standard input
    #[arg(short = 'i', long, alias = "pubkey", value_name = "FILE")]
    ssh_public_key: String,
}

impl From<CreateSecretArgs> for CreateArgs {
    fn from(args: CreateSecretArgs) -> Self {
        Self { cluster: None, key: args.key }
    }
}

#[derive(clap::Args)]
pub struct DeleteArgs {
    cluster: Option<String>,
}

pub fn read(cluster: &str, path: &str) -> Result<Document> {
    let read = || Document::ssh_credential(cluster, &crate::text::decode(&read_local(path)?)?);
    read().context(|| format!("could not read an SSH public key from {path}"))
}

pub async fn create(session: &Session, args: CreateArgs) -> Result<()> {
    store(session, &session.cluster_name(args.cluster.as_deref())?, &args.key.ssh_public_key).await
}

pub async fn store(session: &Session, cluster: &str, path: &str) -> Result<()> {
    let (_, stored) = session.load_named(cluster).await?;
    let input = Input::from(vec![read(cluster, path)?]);
    let changes =
        manifests::store(session, &input, Mode::CreateOrReplace, "create sshpublickey").await?;
    for key in changes.iter().filter_map(|change| change.manifests.ssh_key()) {
        match stored.manifests.ssh_key().filter(|former| former.fingerprint != key.fingerprint) {
            Some(former) => say(format_args!(
                "Replaced SSH public key {} with {}",
                former.fingerprint, key.fingerprint
            )),
            None => say(format_args!("Stored SSH public key {}", key.fingerprint)),
        }
    }
    Ok(())
}

pub async fn delete(session: &Session, args: DeleteArgs) -> Result<()> {
    remove(session, &session.cluster_name(args.cluster.as_deref())?).await
}

pub async fn remove(session: &Session, cluster: &str) -> Result<()> {
    let (store, _) = session.load_named(cluster).await?;
    session
        .amend(&store, "delete sshpublickey", |manifests| {
            let mut manifests = manifests.clone();
            if manifests.remove_ssh_key() { Ok(manifests) } else { Err(no_key(cluster)) }
        })
        .await?;
    say(format_args!("Deleted the SSH public key of {cluster}"));
    Ok(())
}

pub fn no_key(cluster: &str) -> Error {
    Error::new(format!("cluster {cluster} has no SSH public key")).hint(format!(
        "to add one:  kopstack create sshpublickey {cluster} -i ~/.ssh/id_ed25519.pub"
    ))
}
