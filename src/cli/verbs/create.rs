//! `create -f`, and the things that can be created by name.

use clap::Subcommand;

use crate::bootstrap::SecretKind;
use crate::cli::access::{keypair, secret};
use crate::cli::common::files::Files;
use crate::cli::common::session::Session;
use crate::cli::lifecycle::backups;
use crate::cli::manifests::{create, create_cluster, create_instancegroup, sshpublickey};
use crate::error::Result;

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Args {
    #[command(subcommand)]
    noun: Option<Noun>,
    #[command(flatten)]
    files: Files,
}

#[derive(Subcommand)]
enum Noun {
    /// Write a new cluster's spec from flags, and preview or build it
    Cluster(Box<create_cluster::Args>),
    /// Add an instance group
    #[command(visible_aliases = ["instancegroups", "ig"])]
    Instancegroup(create_instancegroup::Args),
    /// Store the SSH public key that servers accept
    Sshpublickey(sshpublickey::CreateArgs),
    /// Back up etcd now
    Backup(backups::CreateArgs),
    /// Add a CA or a service-account key to a keyset
    Keypair(keypair::CreateArgs),
    /// Store a secret that servers need
    #[command(subcommand)]
    Secret(Secret),
}

#[derive(Subcommand)]
enum Secret {
    /// Docker's config.json, with which nodes pull from private registries
    Dockerconfig(secret::Args),
    /// An EncryptionConfiguration, used when spec.encryptionConfig is true
    Encryptionconfig(secret::Args),
    /// An application credential for the cluster, in place of one that kopstack makes
    Cloudcredential(secret::Args),
    /// The former spelling of `create sshpublickey`
    #[command(hide = true)]
    Sshpublickey(sshpublickey::CreateSecretArgs),
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let Some(noun) = args.noun else { return create::run(session, &args.files).await };
    args.files.refuse_beside_noun()?;
    match noun {
        Noun::Cluster(args) => create_cluster::run(session, *args).await,
        Noun::Instancegroup(args) => create_instancegroup::run(session, args).await,
        Noun::Backup(args) => backups::create(session, args).await,
        Noun::Sshpublickey(args) => sshpublickey::create(session, args).await,
        Noun::Keypair(args) => keypair::create(session, args).await,
        Noun::Secret(Secret::Dockerconfig(args)) => {
            secret::create(session, SecretKind::DockerConfig, args).await
        }
        Noun::Secret(Secret::Encryptionconfig(args)) => {
            secret::create(session, SecretKind::EncryptionConfig, args).await
        }
        Noun::Secret(Secret::Cloudcredential(args)) => {
            secret::create(session, SecretKind::CloudCredential, args).await
        }
        Noun::Secret(Secret::Sshpublickey(args)) => {
            sshpublickey::create(session, args.into()).await
        }
    }
}
