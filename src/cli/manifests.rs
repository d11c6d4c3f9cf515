//! Reading `-f` arguments, and taking documents into the store.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use super::Session;
use super::output::warn;
use crate::download::{self, MAX_BYTES, within_limit};
use crate::error::{Context, Error, Result};
use crate::spec::{Change, Input, Mode};

#[derive(clap::Args)]
pub struct Files {
    /// Manifest: a path, an http(s):// or store URL, or - for standard input
    #[arg(short, long = "filename", value_name = "FILE", value_delimiter = ',')]
    filenames: Vec<String>,
}

impl Files {
    /// clap's own check of this would refuse global flags between verb and noun as well.
    pub fn refuse_beside_noun(&self) -> Result<()> {
        if self.filenames.is_empty() {
            return Ok(());
        }
        Err(Error::new("-f cannot be combined with a subcommand"))
    }

    pub async fn read(&self, session: &Session) -> Result<Input> {
        if self.filenames.is_empty() {
            return Err(Error::new("no manifest was named").hint("pass -f FILE, or see --help"));
        }
        read_all(session, &self.filenames).await
    }
}

pub async fn read_all(session: &Session, sources: &[String]) -> Result<Input> {
    let mut input = Input::default();
    let mut unreadable = Vec::new();
    for source in sources {
        let name = if source == "-" { "<stdin>".into() } else { download::public_part(source) };
        match read(session, source).await.context(|| format!("could not read {name}")) {
            Ok(bytes) => input.read(&name, &bytes),
            Err(error) => unreadable.push(error),
        }
    }
    Error::all(unreadable).map(|()| input)
}

async fn read(session: &Session, source: &str) -> Result<Vec<u8>> {
    match source.split_once("://") {
        Some(("http" | "https", _)) => download::get(source).await,
        Some(_) => within_limit(session.read_from_store(source).await?),
        None => read_local(source),
    }
}

/// Reads a file, or standard input for `-`.
pub fn read_local(path: &str) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = match path {
        "-" => Box::new(std::io::stdin()),
        _ => Box::new(File::open(expand_home(path))?),
    };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    within_limit(bytes)
}

/// The shell leaves the `~` of `--flag=~/file` alone.
fn expand_home(path: &str) -> PathBuf {
    let expanded = path.strip_prefix("~/").and_then(|rest| Some(env::home_dir()?.join(rest)));
    expanded.unwrap_or_else(|| path.into())
}

/// Stores the input, or none of it if anything is wrong with any of its clusters.
pub async fn store(
    session: &Session,
    input: &Input,
    mode: Mode,
    operation: &str,
) -> Result<Vec<Change>> {
    let unsaved = |error: Error| error.detail("nothing was saved");
    let names = input.cluster_names().map_err(unsaved)?;
    let store = session.store()?;
    let mut errors = Vec::new();
    for name in &names {
        let cluster = store.cluster(name)?;
        let stored = cluster.load().await?;
        if stored.is_none() {
            cluster.kops().require_absent().await.map_err(unsaved)?;
        }
        let before = stored.as_ref().map(|stored| &stored.manifests);
        errors.extend(input.apply(name, before, mode).err());
    }
    Error::all(errors).map_err(unsaved)?;

    let mut changes = Vec::new();
    for name in &names {
        // Someone may have saved since the check above, so it is made again under the lock.
        let apply = |before: Option<&_>| {
            let change = input.apply(name, before, mode)?;
            let after = change.manifests.clone();
            changes.push(change);
            Ok(after)
        };
        session.change(&store.cluster(name)?, operation, apply).await?;
    }
    for change in &changes {
        warn_about(session, change);
    }
    Ok(changes)
}

pub fn warn_about(session: &Session, change: &Change) {
    change.warnings.iter().for_each(warn);
    let cluster = change.manifests.cluster();
    let title = format!("cluster/{}", cluster.name());
    let is_written = change.created.iter().chain(&change.replaced).any(|it| *it == title);
    let Some(actual) = session.config_base(cluster.name()).ok().filter(|_| is_written) else {
        return;
    };
    let spec = &cluster.value()["spec"];
    if spec["configBase"].as_str().is_some_and(|given| given.trim_end_matches('/') != actual) {
        warn(format_args!("spec.configBase has no effect: the cluster is stored in {actual}"));
    }
    let backups = format!("{actual}/backups/");
    for (index, etcd) in spec["etcdClusters"].as_array().into_iter().flatten().enumerate() {
        let given = etcd["backups"]["backupStore"].as_str();
        if given.is_some_and(|given| !format!("{given}/").starts_with(&backups)) {
            let field = format!("spec.etcdClusters[{index}].backups.backupStore");
            warn(format_args!("{field} has no effect: backups go to {backups}"));
        }
    }
}
