//! The files that users name: manifests and SSH keys.

use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::output::{say, warn};
use super::session::Session;
use crate::download::{self, MAX_BYTES, within_limit};
use crate::error::{Context, Error, Result};
use crate::file::expand_home;
use crate::ops::manifests;
use crate::spec::{Change, Document, Input, Manifests, Mode};
use crate::store;
use crate::text::{distinct, redact_urls};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

#[derive(clap::Args)]
pub struct Files {
    /// Manifests: a file, a folder, an http(s):// or store URL, or - for standard input
    #[arg(short, long = "filename", value_name = "FILE", value_delimiter = ',')]
    filenames: Vec<String>,
}

#[derive(Clone, Copy, Default, clap::Args)]
pub struct Validation {
    /// What to do about unknown fields in the manifests of -f
    #[arg(long, default_value = "strict", value_name = "MODE")]
    validate: UnknownFields,
}

/// With kubectl's words.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum UnknownFields {
    /// Refuse them
    #[default]
    #[value(alias = "true")]
    Strict,
    /// Name them, and leave them out
    Warn,
    /// Leave them out
    #[value(alias = "false")]
    Ignore,
}

impl Validation {
    /// The flag that asks for the same again, unless it is the default.
    pub fn flag(self) -> Option<&'static str> {
        (self.validate != UnknownFields::Strict).then_some("--validate=warn")
    }
}

impl Files {
    /// clap's own check of this would refuse global flags between verb and noun as well.
    pub fn refuse_beside_noun(&self) -> Result<()> {
        if self.filenames.is_empty() {
            return Ok(());
        }
        Err(Error::new("-f cannot be combined with a subcommand"))
    }

    pub async fn read(&self, session: &Session, validation: Validation) -> Result<Input> {
        if self.filenames.is_empty() {
            return Err(Error::new("no manifest was named").hint("pass -f FILE, or see --help"));
        }
        read_all(session, &self.filenames, validation).await
    }
}

pub async fn read_all(
    session: &Session,
    sources: &[String],
    Validation { validate }: Validation,
) -> Result<Input> {
    let mut input = Input::default();
    input.named = session.named_cluster(None)?;
    let (mut files, mut unreadable) = (Vec::new(), Vec::new());
    for source in sources {
        match files_in(source).context(|| format!("could not read {source}")) {
            Ok(found) => files.extend(found),
            Err(error) => unreadable.push(error),
        }
    }
    for source in &distinct(files) {
        let name = if source == "-" { "<stdin>".into() } else { redact_urls(source) };
        match read(session, source).await.context(|| format!("could not read {name}")) {
            Ok(bytes) => input.read(&name, &bytes),
            Err(error) => unreadable.push(error),
        }
    }
    Error::all(unreadable)?;
    match validate {
        UnknownFields::Strict => {}
        UnknownFields::Warn => input.drop_unknown_fields().iter().for_each(warn),
        UnknownFields::Ignore => drop(input.drop_unknown_fields()),
    }
    Ok(input)
}

pub fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|own| EXTENSIONS.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

/// The manifests at any depth of a folder, since `--prune` would remove those that were passed over.
/// Any other source stands for itself.
fn files_in(source: &str) -> Result<Vec<String>> {
    let folder = expand_home(source.as_ref());
    if source == "-" || !folder.is_dir() {
        return Ok(vec![source.into()]);
    }
    // Git, editors and macOS keep their own files under such names.
    let is_shown = |it: &DirEntry| it.depth() == 0 || !it.file_name().as_bytes().starts_with(b".");
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in entries.filter_entry(is_shown) {
        let entry = entry?;
        if entry.file_type().is_file() && is_manifest(entry.path()) {
            files.push(entry.path().to_string_lossy().into_owned());
        }
    }
    if files.is_empty() {
        return Err(Error::new("the folder has no .yaml, .yml or .json file"));
    }
    Ok(files)
}

async fn read(session: &Session, source: &str) -> Result<Vec<u8>> {
    match source.split_once("://") {
        Some(("http" | "https", _)) => download::get(source).await,
        Some(_) => within_limit(store::read_url(source, &session.cloud).await?),
        None => read_local(source),
    }
}

/// Reads a file, or standard input for `-`.
pub fn read_local(path: &str) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = match path {
        "-" => Box::new(std::io::stdin()),
        _ => Box::new(File::open(expand_home(path.as_ref()))?),
    };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    within_limit(bytes)
}

pub fn read_ssh_key(cluster: &str, path: &str) -> Result<Document> {
    let read = || Document::ssh_credential(cluster, &crate::text::decode(&read_local(path)?)?);
    read().context(|| format!("could not read an SSH public key from {path}"))
}

pub async fn store_ssh_key(session: &Session, cluster: &str, path: &str) -> Result<()> {
    let stored = session.open(cluster).await?.stored;
    let input = Input::from(vec![read_ssh_key(cluster, path)?]);
    let changes =
        manifests::store(session, &input, Mode::CreateOrReplace, "create sshpublickey", &[])
            .await?;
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
