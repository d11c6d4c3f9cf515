//! `delete -f`, and the things that can be deleted by name.

use clap::Subcommand;

use crate::cli::access::{secret, state_key};
use crate::cli::common::{Files, Session, Validation, say};
use crate::cli::lifecycle::delete_instancegroup::{self, Consent};
use crate::cli::lifecycle::{delete_cluster, delete_instance};
use crate::cli::manifests::sshpublickey;
use crate::error::{Error, Result};
use crate::spec::{Document, Kind};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    noun: Option<Noun>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Subcommand)]
enum Noun {
    /// Delete a cluster's cloud resources, then its state
    Cluster(delete_cluster::Args),
    /// Delete an instance group and its servers
    #[command(visible_aliases = ["instancegroups", "ig"])]
    Instancegroup(delete_instancegroup::Args),
    /// Drain a server and replace it, or remove a worker
    Instance(delete_instance::Args),
    /// Take an age key off an encrypted cluster, and change the state key
    #[command(visible_alias = "recipients")]
    Recipient(state_key::DeleteArgs),
    /// Remove stored secrets
    #[command(visible_alias = "secrets")]
    Secret(secret::DeleteArgs),
    /// Remove the stored SSH public key
    Sshpublickey { cluster: Option<String> },
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let Some(noun) = args.noun else { return documents(session, &args.files, &args.consent).await };
    args.files.refuse_beside_noun()?;
    if args.consent.yes || args.consent.draining.cloudonly {
        return Err(Error::new("--yes and --cloudonly belong after the subcommand"));
    }
    match noun {
        Noun::Cluster(args) => delete_cluster::run(session, args).await,
        Noun::Instancegroup(args) => delete_instancegroup::run(session, args).await,
        Noun::Instance(args) => delete_instance::run(session, args).await,
        Noun::Recipient(args) => state_key::delete(session, args).await,
        Noun::Secret(args) => match args.names.split_first() {
            // The forms of kops before 1.22, which it still takes.
            Some((first, _)) if first == "sshpublickey" => {
                sshpublickey::remove(session, &session.cluster_name(None)?).await
            }
            Some((first, rest)) if first == "secret" && !rest.is_empty() => {
                secret::delete(session, rest, &args.consent).await
            }
            _ => secret::delete(session, &args.names, &args.consent).await,
        },
        Noun::Sshpublickey { cluster } => {
            sshpublickey::remove(session, &session.cluster_name(cluster.as_deref())?).await
        }
    }
}

/// `delete -f`. A Cluster takes the rest of its documents with it.
async fn documents(session: &Session, files: &Files, consent: &Consent) -> Result<()> {
    let mut documents = files.read(session, Validation::default()).await?.documents()?;
    let clusters = documents.iter().filter(|document| document.kind() == Kind::Cluster);
    let clusters: Vec<String> = clusters.map(|cluster| cluster.name().into()).collect();
    let owner = |document: &Document| document.cluster_name().unwrap_or_default().to_owned();
    documents.retain(|document| match document.kind() {
        Kind::Cluster => true,
        Kind::Object => clusters.is_empty(),
        _ => !clusters.contains(&owner(document)),
    });
    if let Some(object) = documents.iter().find(|document| document.kind() == Kind::Object) {
        return Err(Error::new(format!(
            "add-on object {} can only be deleted with its cluster",
            object.name()
        )));
    }
    for document in &documents {
        let cluster = &owner(document);
        match document.kind() {
            Kind::Cluster => delete_cluster::run_for(session, cluster, consent.yes).await?,
            Kind::InstanceGroup => {
                delete_instancegroup::run_for(session, cluster, document.name(), consent).await?
            }
            _ if consent.yes => sshpublickey::remove(session, cluster).await?,
            _ => say(format_args!("Must specify --yes to delete the SSH public key of {cluster}")),
        }
    }
    Ok(())
}
