//! `toolbox unseal`

use std::path::PathBuf;

use crate::cli::common::Session;
use crate::cli::common::files::read_local;
use crate::error::{Context, Result};
use crate::store::unseal;

#[derive(clap::Args)]
pub struct Args {
    /// A document, published.json or a snapshot
    #[arg(value_name = "FILE")]
    object: PathBuf,
    /// File with what `age -d` makes of your entry in the keyring, or - for standard input
    #[arg(long, value_name = "FILE", required_unless_present = "keyring")]
    key: Option<String>,
    /// The cluster's keyring.json, which also has its earlier keys; without --key, your state key opens it
    #[arg(long, value_name = "FILE")]
    keyring: Option<PathBuf>,
}

pub async fn run(session: &Session, Args { object, key, keyring }: Args) -> Result<()> {
    let read = |path: &String| {
        read_local(path).and_then(|it| crate::text::decode(&it)).context(|| "could not read --key")
    };
    let key = key.as_ref().map(read).transpose()?;
    let (keys, out) = ((key.as_deref(), keyring.as_deref()), std::io::stdout().lock());
    unseal(&object, keys, &session.keychain.identities, out).await
}
