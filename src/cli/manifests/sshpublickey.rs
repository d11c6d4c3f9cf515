//! `create`, `get` and `delete sshpublickey`. A cluster has one file of keys.

use serde_json::{Value, json};

use crate::cli::common::files::store_ssh_key;
use crate::cli::common::{Format, Session, Table, say};
use crate::error::{Error, Result};
use crate::ops::manifests::amend;
use crate::spec::Manifests;

#[derive(clap::Args)]
pub struct KeyFile {
    /// File with the public key, or with one on each line; - for standard input
    #[arg(short = 'i', long, alias = "pubkey", value_name = "FILE")]
    ssh_public_key: String,
}

pub async fn create(session: &Session, cluster: Option<&str>, key: &KeyFile) -> Result<()> {
    store_ssh_key(session, &session.cluster_name(cluster)?, &key.ssh_public_key).await
}

pub async fn remove(session: &Session, cluster: &str) -> Result<()> {
    amend(&session.open(cluster).await?, "delete sshpublickey", |manifests| {
        let mut manifests = manifests.clone();
        if manifests.remove_ssh_key() { Ok(manifests) } else { Err(no_key(cluster)) }
    })
    .await?;
    say(format_args!("Deleted the SSH public key of {cluster}"));
    Ok(())
}

pub fn get(manifests: &Manifests, format: Format) -> Result<()> {
    let keys = manifests.ssh_keys();
    if keys.is_empty() {
        return Err(no_key(manifests.name()));
    }
    let all = keys.iter().map(|key| json!({"id": key.fingerprint, "publicKey": key.public_key}));
    let table = || Table::new(["ID"], keys.iter().map(|key| [key.fingerprint.clone()]));
    format.print(&Value::from_iter(all), table)
}

fn no_key(cluster: &str) -> Error {
    Error::new(format!("cluster {cluster} has no SSH public key")).hint(format!(
        "to add one:  kopstack create sshpublickey {cluster} -i ~/.ssh/id_ed25519.pub"
    ))
}
