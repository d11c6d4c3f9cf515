//! The things that can be deleted.

use clap::Subcommand;

use super::{Session, sshpublickey};
use crate::error::Result;

#[derive(Subcommand)]
pub enum Noun {
    /// Remove the stored SSH public key
    Sshpublickey(sshpublickey::DeleteArgs),
}

pub async fn run(session: &Session, noun: Noun) -> Result<()> {
    match noun {
        Noun::Sshpublickey(args) => sshpublickey::delete(session, args).await,
    }
}
