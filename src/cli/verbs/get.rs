//! The things that `get` shows.

use clap::Subcommand;

use crate::cli::access::{get_keypairs, secret, state_key};
use crate::cli::common::{Format, Session, note};
use crate::cli::inspect::{get_assets, get_instances};
use crate::cli::lifecycle::backups;
use crate::cli::manifests::{get, revisions, sshpublickey};
use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    noun: Option<Noun>,
    /// Short for `get all CLUSTER`
    cluster: Option<String>,
    /// How to print
    #[arg(short, long, global = true, default_value = "table", value_name = "FORMAT")]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Table,
    Yaml,
    Json,
    /// The content of secrets
    Plaintext,
}

#[derive(Subcommand)]
enum Noun {
    /// Show clusters
    #[command(visible_alias = "cluster")]
    Clusters {
        names: Vec<String>,
        /// With -o yaml or json, fill in every default
        #[arg(long)]
        full: bool,
    },
    /// Show a cluster's instance groups
    #[command(visible_aliases = ["instancegroup", "ig"])]
    Instancegroups { names: Vec<String> },
    /// Show a cluster's servers
    #[command(visible_alias = "instance")]
    Instances(get_instances::Args),
    /// What kubectl's users type for `get instances`
    #[command(hide = true, alias = "node")]
    Nodes(get_instances::Args),
    /// Show etcd's backups, also those of a deleted cluster
    #[command(visible_alias = "backup")]
    Backups(backups::GetArgs),
    /// Show who changed a cluster's manifests, when and how
    #[command(visible_alias = "revision")]
    Revisions(revisions::GetArgs),
    /// List the files and images that a cluster's servers fetch, for mirrors
    Assets(get_assets::Args),
    /// Show all of a cluster's documents
    All { cluster: Option<String> },
    /// Show a cluster's CAs and keys
    #[command(visible_alias = "keypair")]
    Keypairs(get_keypairs::Args),
    /// Show who can open an encrypted cluster, and the id of its state key
    #[command(visible_alias = "recipient")]
    Recipients { cluster: Option<String> },
    /// Show a cluster's secrets
    #[command(visible_alias = "secret")]
    Secrets(secret::GetArgs),
    /// Show a cluster's SSH public key
    #[command(visible_aliases = ["sshpublickey", "ssh"])]
    Sshpublickeys { cluster: Option<String> },
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let format = match args.output {
        Output::Table => Format::Table,
        Output::Yaml => Format::Yaml,
        Output::Json => Format::Json,
        Output::Plaintext => {
            let Some(Noun::Secrets(args)) = args.noun else {
                return Err(Error::new("-o plaintext is only for secrets"));
            };
            return secret::get(session, args, None).await;
        }
    };
    let load = |cluster| get::load(session, cluster);
    match args.noun.unwrap_or(Noun::All { cluster: args.cluster }) {
        Noun::Clusters { names, full } => get::clusters(session, names, full, format).await,
        Noun::Instancegroups { names } => {
            get::groups(load(None).await?.manifests(), &names, format)
        }
        Noun::Instances(args) => get_instances::run(session, args, format).await,
        Noun::Nodes(args) => {
            note("This is `kopstack get instances`. For Kubernetes' own view:  kubectl get nodes");
            get_instances::run(session, args, format).await
        }
        Noun::Backups(args) => backups::get(session, args, format).await,
        Noun::Recipients { cluster } => state_key::get(session, cluster.as_deref(), format).await,
        Noun::Keypairs(args) => get_keypairs::run(session, args, format).await,
        Noun::Secrets(args) => secret::get(session, args, Some(format)).await,
        Noun::Revisions(args) => revisions::get(session, args, format).await,
        Noun::Assets(args) => get_assets::run(session, args, format).await,
        Noun::All { cluster } => get::all(&load(cluster).await?, format),
        Noun::Sshpublickeys { cluster } => {
            sshpublickey::get(load(cluster).await?.manifests(), format)
        }
    }
}
