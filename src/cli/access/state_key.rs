//! `encrypt` and `decrypt cluster`, `rotate state-key`, and `create`, `get` and `delete recipient`.

use serde::Serialize;

use crate::cli::common::{Format, Recipients, Session, Table, note, recipients, say, warn};
use crate::decide::state_key::not_encrypted;
use crate::decide::{Intent, KeyringChange, KeyringStep, StateKeyChange};
use crate::error::{Error, Result};
use crate::model::ApplyStatus;
use crate::store::{Recipient, Sealing};

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Do it; without it the consequences are only shown
    #[arg(short, long)]
    yes: bool,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct EncryptArgs {
    #[command(flatten)]
    common: Args,
    #[command(flatten)]
    recipients: Recipients,
}

#[derive(clap::Args)]
pub struct CreateArgs {
    /// An age public key
    #[arg(value_name = "AGE_KEY", required = true)]
    keys: Vec<String>,
    /// It may read the spec and preview changes, but opens no private key, credential or backup
    #[arg(long)]
    preview_only: bool,
    /// Taken for the sake of scripts; a recipient is added without it too
    #[arg(short, long, hide = true)]
    yes: bool,
}

#[derive(clap::Args)]
pub struct DeleteArgs {
    /// An age public key that `get recipients` lists
    #[arg(value_name = "AGE_KEY", required = true)]
    keys: Vec<String>,
    /// Do it; without it the consequences are only shown
    #[arg(short, long)]
    yes: bool,
}

pub async fn encrypt(session: &Session, args: EncryptArgs) -> Result<()> {
    let recipients = args.recipients.read()?;
    if recipients.is_empty() {
        return Err(Error::new("no recipient was named")
            .hint("make a key with `age-keygen -o FILE`, and pass what it prints as --recipient"));
    }
    run(session, args.common, StateKeyChange::Encrypt(recipients)).await
}

pub async fn decrypt(session: &Session, args: Args) -> Result<()> {
    run(session, args, StateKeyChange::Decrypt).await
}

pub async fn rotate(session: &Session, args: Args) -> Result<()> {
    run(session, args, StateKeyChange::Rotate).await
}

pub async fn delete(session: &Session, DeleteArgs { keys, yes }: DeleteArgs) -> Result<()> {
    let change = StateKeyChange::Remove(recipients::read(&keys, false)?);
    run(session, Args { cluster: None, yes }, change).await
}

pub async fn create(session: &Session, args: CreateArgs) -> Result<()> {
    let recipients = recipients::read(&args.keys, args.preview_only)?;
    let cluster = &session.load(None).await?;
    let change = StateKeyChange::Add(recipients.clone());
    cluster.change(change.operation(), &Intent::ChangeStateKey(change)).await?;
    for Recipient { key, preview_only } in recipients {
        let can = if preview_only { "preview" } else { "open" };
        say(format_args!("{key} can {can} {}", cluster.name()));
    }
    Ok(())
}

async fn run(session: &Session, Args { cluster, yes }: Args, change: StateKeyChange) -> Result<()> {
    let cluster = &session.load(cluster.as_deref()).await?;
    let (name, operation) = (cluster.name(), change.operation());
    let intent = &Intent::ChangeStateKey(change.clone());
    let decision =
        if yes { cluster.change(operation, intent).await? } else { cluster.plan(intent).await? };
    decision.warnings.iter().for_each(warn);
    let Some(KeyringChange { step: Some(step), control_planes }) = &decision.keyring else {
        say(format_args!("Nothing is left to do for `{operation}` in {name}"));
        return Ok(());
    };
    let is = if yes { "is now" } else { "would be" };
    match step {
        KeyringStep::Rekey(recipients) | KeyringStep::Share(recipients) => {
            say(format_args!(
                "The state of {name} {is} sealed under a new key, for:\n\n{}",
                table(recipients)
            ));
        }
        KeyringStep::Decrypt => say(format_args!(
            "The state of {name} {is} open to whoever can read the store, with all its backups."
        )),
    }
    if *control_planes > 0 {
        let are = if yes { "are" } else { "would be" };
        say(format_args!(
            "The control planes {are} outdated. The settings and new backups follow when they are \
             replaced:\n  kopstack reconcile cluster {name} --yes"
        ));
    }
    let is_shutting_out = matches!(change, StateKeyChange::Encrypt(_) | StateKeyChange::Remove(_));
    if is_shutting_out && decision.applied != ApplyStatus::Draft {
        say(
            "What could be read before stays known, earlier backups included. To make it worthless, \
             then rotate:\n  kopstack rotate credentials --yes\n  kopstack create keypair all\n  \
             kopstack create keypair etcd-secrets",
        );
    }
    match cluster.store.sealing().key {
        _ if !yes => say(format_args!("\nMust specify --yes to {operation}")),
        Some(id) => say(format_args!("\nThe id of the state key is {id}")),
        None => {}
    }
    Ok(())
}

pub async fn get(session: &Session, cluster: Option<&str>, format: Format) -> Result<()> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Listing<'a> {
        format: u32,
        state_key_id: &'a str,
        recipients: &'a [Recipient],
    }
    let store = session.load(cluster).await?.store;
    let Sealing { key, recipients, .. } = &store.sealing();
    let state_key_id = key.as_ref().ok_or_else(|| not_encrypted(store.name()))?;
    if format == Format::Table {
        note(format_args!("The id of the state key is {state_key_id}\n"));
    }
    format.print(&Listing { format: 1, state_key_id, recipients }, || table(recipients))
}

fn table(recipients: &[Recipient]) -> Table {
    let access = |it: &Recipient| if it.preview_only { "preview-only" } else { "full" };
    let rows = recipients.iter().map(|it| [it.key.clone(), access(it).into()]);
    Table::new(["RECIPIENT", "ACCESS"], rows)
}
