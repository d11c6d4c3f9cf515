//! `toolbox template`

use std::env;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use walkdir::WalkDir;

use crate::channel::Channel;
use crate::cli::common::files::read_local;
use crate::cli::common::{Session, print_whole, warn};
use crate::error::{Context, Error, Result};
use crate::template::{Outside, Renderer, Source, Values};
use crate::{crypto, file, text};

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Template, or folder of templates; a name that ends in .j2 is Jinja, any other a Go template
    #[arg(long, value_name = "PATH", value_delimiter = ',')]
    template: Vec<PathBuf>,
    /// YAML or JSON file of values, or a folder of them; later files are merged over earlier ones
    #[arg(long, value_name = "PATH", value_delimiter = ',')]
    values: Vec<PathBuf>,
    /// Set values over those of the files, as in a.b=1,list={x,y},list[0]=z
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Like --set, but every value is a string
    #[arg(long, value_name = "KEY=VALUE")]
    set_string: Vec<String>,
    /// File, or folder of files, that templates can include by file name
    #[arg(long, value_name = "PATH", value_delimiter = ',')]
    snippets: Vec<PathBuf>,
    /// Channel for the functions whose names start with Channel
    #[arg(long, value_name = "NAME|URL", default_value = "stable")]
    channel: String,
    /// File to write [default: standard output]
    #[arg(long, alias = "output", value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print this top-level value, and render nothing
    #[arg(long, value_name = "KEY")]
    config_value: Option<String>,
    /// Fail when a template uses a value that is not set
    #[arg(long, default_value_t = true)]
    fail_on_missing: bool,
    /// Check that the result is YAML, and print it with sorted keys and without comments
    #[arg(long)]
    format_yaml: bool,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let mut values = Values::read(&read_all(&args.values)?, &args.set, &args.set_string)?;
    let named = session.named_cluster(args.cluster.as_deref())?;
    // A template that does not use the name needs none.
    if !values.has_cluster_name()
        && let Some(name) = named.or_else(|| session.cluster_name(None).ok())
    {
        values.set_cluster_name(&name);
    }
    if let Some(key) = &args.config_value {
        return values.printed(key).map(|value| print_whole(value + "\n"));
    }
    let templates = read_all(&args.template)?;
    if templates.is_empty() {
        return Err(Error::new("there is no template to render")
            .hint("pass --template with a file, or with a folder that has files"));
    }
    let renderer = Renderer {
        values,
        snippets: read_snippets(&args.snippets)?,
        outside: outside(&args.channel).await?,
        fails_on_missing: args.fail_on_missing,
        formats_yaml: args.format_yaml,
    };
    let rendered = renderer.render(&templates)?;
    match &args.out {
        Some(path) => file::replace(&file::expand_home(path), rendered)
            .context(|| format!("could not write {}", path.display()))?,
        None => print_whole(rendered),
    }
    Ok(())
}

async fn outside(channel: &str) -> Result<Outside> {
    let environment = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    Ok(Outside {
        channel: Channel::load(channel).await?.into(),
        now: Timestamp::now(),
        environment: environment.collect(),
        random: crypto::random,
    })
}

fn read_all(paths: &[PathBuf]) -> Result<Vec<Source>> {
    files(paths)?.iter().map(|path| decode(path, &read(path)?)).collect()
}

/// kops does not mind a stray binary file among the snippets, such as a file manager leaves.
fn read_snippets(paths: &[PathBuf]) -> Result<Vec<Source>> {
    let mut snippets = Vec::new();
    for path in files(paths)? {
        match decode(&path, &read(&path)?) {
            Ok(snippet) => snippets.push(snippet),
            Err(_) => warn(format_args!("left out {}, which is not UTF-8 text", path.display())),
        }
    }
    Ok(snippets)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    read_local(&path.to_string_lossy()).context(|| unreadable(path))
}

fn decode(path: &Path, bytes: &[u8]) -> Result<Source> {
    let text = text::decode(bytes).context(|| unreadable(path))?;
    Ok(Source { path: path.display().to_string(), text })
}

fn unreadable(path: &Path) -> String {
    format!("could not read {}", path.display())
}

/// A folder stands for all files below it, in the order of their names.
fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths.iter().map(|path| file::expand_home(path)) {
        if !path.is_dir() {
            found.push(path);
            continue;
        }
        for entry in WalkDir::new(&path).sort_by_file_name() {
            let entry = entry.context(|| unreadable(&path))?;
            found.extend((!entry.path().is_dir()).then(|| entry.into_path()));
        }
    }
    Ok(found)
}
