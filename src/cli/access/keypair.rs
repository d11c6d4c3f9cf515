//! `create`, `promote`, `distrust` and `trust keypair`.

use crate::cli::common::files::read_local;
use crate::cli::common::{ApiAccess, Session, note, say};
use crate::decide::{Decision, Intent, KeyChange, KeyOutcome};
use crate::error::{Context, Error, Result};
use crate::ops::keys;
use crate::pki::{ETCD_SECRETS, KUBERNETES_CA, KeypairId, PemFiles};

#[derive(clap::Args)]
pub struct Target {
    /// A keyset that `get keypairs` lists, `etcd-secrets`, or `all` for all but that one
    keyset: String,
}

#[derive(clap::Args)]
pub struct Force {
    /// Go on even if running servers will lose contact until they are replaced
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct CreateArgs {
    #[command(flatten)]
    target: Target,
    /// Use this PEM certificate; without --key it is only trusted
    #[arg(long, value_name = "FILE")]
    cert: Option<String>,
    /// Use this PEM private key
    #[arg(long, value_name = "FILE")]
    key: Option<String>,
    /// Sign with it from now on
    #[arg(long)]
    primary: bool,
    #[command(flatten)]
    force: Force,
}

#[derive(clap::Subcommand)]
pub enum Promote {
    /// Sign with a keypair that all servers trust
    Keypair {
        #[command(flatten)]
        target: Target,
        /// [default: the newest]
        id: Option<KeypairId>,
        #[command(flatten)]
        force: Force,
    },
}

#[derive(clap::Subcommand)]
pub enum Distrust {
    /// Stop accepting keypairs that no server uses
    Keypair {
        #[command(flatten)]
        target: Target,
        /// [default: all that are older than the primary]
        #[arg(value_name = "ID")]
        ids: Vec<KeypairId>,
        #[command(flatten)]
        force: Force,
        #[command(flatten)]
        api: ApiAccess,
    },
}

#[derive(clap::Subcommand)]
pub enum Trust {
    /// Accept distrusted keypairs again
    Keypair {
        #[command(flatten)]
        target: Target,
        #[arg(value_name = "ID", required = true)]
        ids: Vec<KeypairId>,
    },
}

pub async fn create(session: &Session, args: CreateArgs) -> Result<()> {
    let CreateArgs { target, cert, key, primary, force } = args;
    if target.keyset == KeyChange::ALL && (cert.is_some() || key.is_some()) {
        return Err(Error::new("--cert and --key are for one keyset, not for all"));
    }
    let read = |path: &Option<String>| {
        let read = |path| read_local(path).context(|| format!("could not read {path}"));
        let pem = |bytes: Vec<u8>| crate::text::decode_pem(&bytes).into_bytes();
        path.as_deref().map(|path| read(path).map(pem)).transpose()
    };
    let given = PemFiles { cert: read(&cert)?, key: read(&key)? };
    let cluster = session.load(None).await?;
    let decision = keys::create(&cluster, &target.keyset, &given, primary, force.force).await?;
    show(cluster.name(), "Created", &decision);
    Ok(())
}

pub async fn promote(session: &Session, verb: Promote) -> Result<()> {
    let Promote::Keypair { target, id, force } = verb;
    target.refuse_all_with(id.as_slice())?;
    target.change(session, KeyChange::Promote(id), force.force, "Promoted").await?;
    if [KeyChange::ALL, KUBERNETES_CA].contains(&&*target.keyset) {
        note(
            "Before you distrust the old CA, renew every kubeconfig:  kopstack export kubeconfig --admin",
        );
    }
    Ok(())
}

pub async fn distrust(session: &Session, verb: Distrust) -> Result<()> {
    let Distrust::Keypair { target, ids, force, api } = verb;
    target.refuse_all_with(&ids)?;
    if target.keyset == ETCD_SECRETS && !force.force {
        let (cluster, change) = (session.load(None).await?, KeyChange::Distrust(ids));
        let intent = Intent::ChangeKeys { keyset: target.keyset, change, force: false };
        let decision = keys::distrust_after_rewrite(&cluster, &intent, &api.route()).await?;
        show(cluster.name(), "Distrusted", &decision);
        return Ok(());
    }
    target.change(session, KeyChange::Distrust(ids), force.force, "Distrusted").await
}

pub async fn trust(session: &Session, Trust::Keypair { target, ids }: Trust) -> Result<()> {
    target.change(session, KeyChange::Trust(ids), false, "Trusted").await
}

impl Target {
    fn refuse_all_with(&self, ids: &[KeypairId]) -> Result<()> {
        match self.keyset == KeyChange::ALL && !ids.is_empty() {
            true => Err(Error::new("an ID is for one keyset, not for all")),
            false => Ok(()),
        }
    }

    async fn change(
        &self,
        session: &Session,
        change: KeyChange,
        force: bool,
        done: &str,
    ) -> Result<()> {
        let (cluster, operation) =
            (session.load(None).await?, format!("{} keypair", change.verb()));
        let intent = Intent::ChangeKeys { keyset: self.keyset.clone(), change, force };
        show(cluster.name(), done, &cluster.change(&operation, &intent).await?);
        Ok(())
    }
}

fn show(cluster: &str, done: &str, decision: &Decision) {
    for outcome in &decision.key_outcomes {
        match outcome {
            KeyOutcome::Changed(keyset, id) => say(format_args!("{done} {keyset} {id}")),
            KeyOutcome::Exists(keyset, id) => {
                say(format_args!("Created {keyset} {id} earlier; no other is needed"));
            }
            KeyOutcome::NoneNewerThan(keyset, primary) => {
                say(format_args!("No {keyset} keypair newer than current primary {primary}"));
            }
            KeyOutcome::NoneOlder(keyset) => {
                note(format_args!("No {keyset} keypairs older than the primary."))
            }
        }
    }
    if decision.keys.is_some() {
        note(format_args!(
            "To bring it to the servers:  kopstack reconcile cluster {cluster} --yes"
        ));
    }
}
