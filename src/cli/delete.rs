//! The things that can be deleted.

use clap::Subcommand;

use super::{Session, delete_cluster, sshpublickey};
use crate::error::Result;

#[derive(Subcommand)]
pub enum Noun {
    /// Delete a cluster's cloud resources, then its state
    Cluster(delete_cluster::Args),
    /// Remove the stored SSH public key
    Sshpublickey(sshpublickey::DeleteArgs),
}

pub async fn run(session: &Session, noun: Noun) -> Result<()> {
    match noun {
        Noun::Cluster(args) => delete_cluster::run(session, args).await,
        Noun::Sshpublickey(args) => sshpublickey::delete(session, args).await,
    }
}
