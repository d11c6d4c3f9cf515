//! `create -f`, and the things that can be created by name.

use clap::Subcommand;

use crate::bootstrap::SecretKind;
use crate::cli::access::{keypair, secret, state_key};
use crate::cli::common::files::show_undeployed;
use crate::cli::common::{Files, Recipients, Session, Validation};
use crate::cli::lifecycle::backups;
use crate::cli::manifests::{create_cluster, create_instancegroup, sshpublickey};
use crate::error::{Error, Result};
use crate::ops::manifests;
use crate::spec::Mode;

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Args {
    #[command(subcommand)]
    noun: Option<Noun>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    validation: Validation,
    #[command(flatten)]
    recipients: Recipients,
}

#[derive(Subcommand)]
enum Noun {
    /// Write a new cluster's spec from flags, and preview or build it
    Cluster(Box<create_cluster::Args>),
    /// Add an instance group
    #[command(visible_aliases = ["instancegroups", "ig"])]
    Instancegroup(create_instancegroup::Args),
    /// Store the SSH public key that servers accept
    Sshpublickey {
        cluster: Option<String>,
        #[command(flatten)]
        key: sshpublickey::KeyFile,
    },
    /// Back up etcd now
    Backup(backups::CreateArgs),
    /// Add a CA or a service-account key to a keyset
    Keypair(keypair::CreateArgs),
    /// Let another age key open an encrypted cluster
    #[command(visible_alias = "recipients")]
    Recipient(state_key::CreateArgs),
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
    Sshpublickey {
        /// Name of the key
        #[arg(value_parser = ["admin"])]
        secret: Option<String>,
        #[command(flatten)]
        key: sshpublickey::KeyFile,
    },
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let Some(noun) = args.noun else {
        let recipients = args.recipients.read()?;
        let input = args.files.read(session, args.validation).await?;
        let changes =
            manifests::store(session, &input, Mode::Create, "create", &recipients).await?;
        changes.iter().for_each(show_undeployed);
        return Ok(());
    };
    args.files.refuse_beside_noun()?;
    if !args.recipients.read()?.is_empty() {
        return Err(Error::new("--recipient goes with -f, or after `create cluster`"));
    }
    match noun {
        Noun::Cluster(args) => create_cluster::run(session, *args).await,
        Noun::Instancegroup(args) => create_instancegroup::run(session, args).await,
        Noun::Backup(args) => backups::create(session, args).await,
        Noun::Sshpublickey { cluster, key } => {
            sshpublickey::create(session, cluster.as_deref(), &key).await
        }
        Noun::Keypair(args) => keypair::create(session, args).await,
        Noun::Recipient(args) => state_key::create(session, args).await,
        Noun::Secret(noun) => {
            let (kind, args) = match noun {
                Secret::Dockerconfig(args) => (SecretKind::DockerConfig, args),
                Secret::Encryptionconfig(args) => (SecretKind::EncryptionConfig, args),
                Secret::Cloudcredential(args) => (SecretKind::CloudCredential, args),
                Secret::Sshpublickey { key, .. } => {
                    return sshpublickey::create(session, None, &key).await;
                }
            };
            secret::create(session, kind, args).await
        }
    }
}
