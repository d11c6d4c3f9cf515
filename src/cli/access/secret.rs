//! `create`, `get` and `delete secret`.

use crate::bootstrap::{SecretKind, Secrets};
use crate::cli::common::files::read_local;
use crate::cli::common::{Format, Session, Table, print, print_whole, say};
use crate::decide::{Intent, named_secrets};
use crate::error::{Context, Error, Result};

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// File with the secret, or - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: String,
    /// Replace the secret if there is one
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    consent: DropKeys,
}

#[derive(clap::Args)]
pub struct DropKeys {
    /// Let keys of the encryptionconfig go although etcd or a backup may need them
    #[arg(long)]
    drop_keys: bool,
}

pub async fn create(session: &Session, kind: SecretKind, args: Args) -> Result<()> {
    let read = || kind.read(&crate::text::decode(&read_local(&args.filename)?)?);
    let content = read().context(|| format!("could not read {}", args.filename))?;
    let handle = session.load(args.cluster.as_deref()).await?;
    let (name, cluster) = (kind.name(), handle.name());
    let (force, drop_keys) = (args.force, args.consent.drop_keys);
    let intent = Intent::StoreSecret { kind, content, force, drop_keys };
    handle.change("create secret", &intent).await?;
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
    let store = session.load(None).await?.store;
    if format.is_none() {
        store.require_whole_key()?;
    }
    let secrets: Secrets = store.read().await?.unwrap_or_default();
    let kinds = match &args.names[..] {
        [] => secrets.given.keys().copied().collect(),
        names => named_secrets(store.name(), &secrets, names)?,
    };
    if kinds.is_empty() {
        return Err(Error::new("no secrets found").hint("`kopstack create secret` stores one"));
    }
    match format {
        Some(_) => print(Table::new(["NAME"], kinds.iter().map(|kind| [kind.name()]))),
        None => kinds
            .into_iter()
            .filter_map(|kind| secrets.get(kind))
            .for_each(|it| print_whole(format_args!("{it}\n"))),
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct DeleteArgs {
    #[arg(value_name = "NAME", required = true)]
    pub names: Vec<String>,
    #[command(flatten)]
    pub consent: DropKeys,
}

pub async fn delete(session: &Session, names: &[String], consent: &DropKeys) -> Result<()> {
    let intent = Intent::DeleteSecrets { names: names.to_vec(), drop_keys: consent.drop_keys };
    session.load(None).await?.change("delete secret", &intent).await?;
    names.iter().for_each(|name| say(format_args!("Deleted secret {name}")));
    Ok(())
}
