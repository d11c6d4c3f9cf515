//! `create`, `promote`, `distrust` and `trust keypair`.

use jiff::Timestamp;

use super::Session;
use super::manifests::read_local;
use super::output::{note, say};
use crate::cluster::{self, Holders};
use crate::error::{Context, Error, Result};
use crate::pki::{self, Given, KUBERNETES_CA, KeypairId, Keys, Keyset, Material};

const ALL: &str = "all";

#[derive(clap::Args)]
pub struct Target {
    /// A keyset that `get keypairs` lists, or `all`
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

/// One keyset, on its way through a verb.
struct Edit<'a> {
    cluster: &'a str,
    name: &'a str,
    keys: &'a mut Keys,
    holders: &'a Holders,
    /// What to print once it is stored.
    done: &'a mut Vec<String>,
}

impl Edit<'_> {
    fn keyset(&mut self) -> Result<&mut Keyset> {
        self.keys.keyset_mut(self.name)
    }

    fn report(&mut self, verb: &str, id: KeypairId) {
        self.done.push(format!("{verb} {} {id}", self.name));
    }
}

pub async fn create(session: &Session, args: CreateArgs) -> Result<()> {
    let CreateArgs { target, cert, key, primary, force } = args;
    if target.keyset == ALL && (cert.is_some() || key.is_some()) {
        return Err(Error::new("--cert and --key are for one keyset, not for all"));
    }
    let read = |path: &Option<String>| {
        let read = |path| read_local(path).context(|| format!("could not read {path}"));
        let pem = |bytes: Vec<u8>| crate::text::decode_pem(&bytes).into_bytes();
        path.as_deref().map(|path| read(path).map(pem)).transpose()
    };
    let given = Given { cert: read(&cert)?, key: read(&key)? };
    change(session, &target, "create", primary && !force.force, async |mut edit| {
        let existing = edit.keys.keyset(edit.name).ok().map(Keyset::next_id);
        if existing.is_none() && !primary {
            return Err(Error::new("the first keypair of a keyset must be primary")
                .hint("add --primary, or let `kopstack update cluster --yes` make it"));
        }
        let (cluster, name, given) = (edit.cluster.to_owned(), edit.name.to_owned(), given.clone());
        // Finding an RSA key can take seconds, in which the lease must go on.
        let make = move || Material::new(&cluster, &name, existing.unwrap_or(1), &given);
        let material = tokio::task::spawn_blocking(make).await??;
        let id = edit.keys.add(edit.name, material)?;
        if primary {
            if edit.holders.check_promotion(edit.name, id).is_err() {
                return Err(Error::new("the running servers do not trust a new keypair")
                    .hint("leave out --primary, reconcile the cluster, then `promote keypair`")
                    .hint("--force goes on, at the price of an outage until all are replaced"));
            }
            edit.keyset()?.promote(id)?;
        }
        edit.report("Created", id);
        Ok(())
    })
    .await
}

pub async fn promote(session: &Session, verb: Promote) -> Result<()> {
    let Promote::Keypair { target, id, force } = verb;
    target.refuse_all_with(id.as_slice())?;
    change(session, &target, "promote", !force.force, async |mut edit| {
        let keyset = edit.keyset()?;
        let primary = keyset.primary()?.id;
        let Some(id) = id.or(keyset.successor()) else {
            say(format_args!("No {} keypair newer than current primary {primary}", edit.name));
            return Ok(());
        };
        keyset.promote(id)?;
        edit.holders.check_promotion(edit.name, id)?;
        edit.report("Promoted", id);
        Ok(())
    })
    .await?;
    if [ALL, KUBERNETES_CA].contains(&&*target.keyset) {
        note(
            "Before you distrust the old CA, renew every kubeconfig:  kopstack export kubeconfig --admin",
        );
    }
    Ok(())
}

pub async fn distrust(session: &Session, verb: Distrust) -> Result<()> {
    let Distrust::Keypair { target, ids, force } = verb;
    target.refuse_all_with(&ids)?;
    change(session, &target, "distrust", !force.force, async |mut edit| {
        let ids = if ids.is_empty() { edit.keyset()?.predecessors() } else { ids.clone() };
        if ids.is_empty() {
            note(format_args!("No {} keypairs older than the primary.", edit.name));
        }
        for id in ids {
            if edit.keyset()?.distrust(id, Timestamp::now())? {
                edit.holders.check_distrust(edit.name, id)?;
                edit.report("Distrusted", id);
            }
        }
        Ok(())
    })
    .await
}

pub async fn trust(session: &Session, Trust::Keypair { target, ids }: Trust) -> Result<()> {
    change(session, &target, "trust", false, async |mut edit| {
        for &id in &ids {
            if edit.keyset()?.trust(id)? {
                edit.report("Trusted", id);
            }
        }
        Ok(())
    })
    .await
}

impl Target {
    fn refuse_all_with(&self, ids: &[KeypairId]) -> Result<()> {
        match self.keyset == ALL && !ids.is_empty() {
            true => Err(Error::new("an ID is for one keyset, not for all")),
            false => Ok(()),
        }
    }

    fn among(&self, mut names: Vec<String>) -> Result<Vec<String>> {
        let unknown = Error::new(format!("there is no keyset {:?}", self.keyset))
            .hint(format!("name one of: {ALL}, {}", names.join(", ")));
        names.retain(|name| self.keyset == ALL || self.keyset == *name);
        if names.is_empty() { Err(unknown) } else { Ok(names) }
    }
}

/// Changes all the chosen keysets, or none. Only a `guarded` change asks what the servers hold.
async fn change(
    session: &Session,
    target: &Target,
    verb: &str,
    guarded: bool,
    each: impl AsyncFn(Edit<'_>) -> Result<()>,
) -> Result<()> {
    let (store, _) = session.load(None).await?;
    let cluster = store.name();
    let change = async |lock: &_| {
        let stored = session.reload(&store).await?;
        let etcd_clusters = stored.manifests.view()?.cluster.etcd_clusters;
        let names = target.among(pki::keyset_names(etcd_clusters.iter().map(|it| &it.name)))?;
        let holders = &match guarded && cluster::was_applied(&store).await? {
            true => Holders::find(&session.cloud_for(&stored).await?, &stored).await?,
            false => Holders::default(),
        };
        let mut keys = store.read().await?.map_or_else(Keys::without_keysets, Ok)?;
        let mut done = Vec::new();
        for name in &names {
            let edit = Edit { cluster, name, keys: &mut keys, holders, done: &mut done };
            each(edit).await.context(|| format!("cannot {verb} a keypair of {name}"))?;
        }
        if !done.is_empty() {
            store.write(lock, &keys).await?;
        }
        Ok(done)
    };
    let done = session.locked(&store, &format!("{verb} keypair"), change).await?;
    done.iter().for_each(say);
    if !done.is_empty() {
        note(format_args!(
            "To bring it to the servers:  kopstack reconcile cluster {cluster} --yes"
        ));
    }
    Ok(())
}
