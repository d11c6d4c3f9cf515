//! The files that users name: manifests and SSH keys.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use super::output::say;
use super::session::Session;
use crate::download::{self, MAX_BYTES, within_limit};
use crate::error::{Context, Error, Result};
use crate::ops::manifests;
use crate::spec::{Change, Document, Input, Manifests, Mode};
use crate::text::redact_urls;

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
    input.named = session.named_cluster(None)?;
    let mut unreadable = Vec::new();
    for source in sources {
        let name = if source == "-" { "<stdin>".into() } else { redact_urls(source) };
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

pub fn read_ssh_key(cluster: &str, path: &str) -> Result<Document> {
    let read = || Document::ssh_credential(cluster, &crate::text::decode(&read_local(path)?)?);
    read().context(|| format!("could not read an SSH public key from {path}"))
}

pub async fn store_ssh_key(session: &Session, cluster: &str, path: &str) -> Result<()> {
    let stored = session.open(cluster).await?.stored;
    let input = Input::from(vec![read_ssh_key(cluster, path)?]);
    let changes =
        manifests::store(session, &input, Mode::CreateOrReplace, "create sshpublickey").await?;
    let ids = |of: &Manifests| Vec::from_iter(of.ssh_keys().into_iter().map(|key| key.fingerprint));
    let former = ids(&stored.manifests);
    for now in changes.iter().map(|change| ids(&change.manifests)) {
        match (&former[..], &now[..]) {
            ([old], [new]) if old != new => {
                say(format_args!("Replaced SSH public key {old} with {new}"));
            }
            _ => {
                now.iter().for_each(|id| say(format_args!("Stored SSH public key {id}")));
                let gone = former.iter().filter(|id| !now.contains(id));
                gone.for_each(|id| say(format_args!("Removed SSH public key {id}")));
            }
        }
    }
    Ok(())
}

pub fn show_created(change: &Change) {
    change.created.iter().for_each(|document| say(format_args!("Created {document}")));
}

pub fn show_undeployed(change: &Change) {
    show_created(change);
    let cluster = change.manifests.name();
    say(format_args!(
        "\nTo deploy these resources, run: kopstack update cluster --name {cluster} --yes"
    ));
}
