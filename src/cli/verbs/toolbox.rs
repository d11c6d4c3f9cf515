//! `toolbox`

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

use crate::cli::access::unseal;
use crate::cli::common::{Format, Session, note};
use crate::cli::inspect::{dump, graph};
use crate::cli::lifecycle::adopt;
use crate::cli::tools::{manual, template};
use crate::error::{Context, Result};
use crate::spec::{self, Kind};

#[derive(Subcommand)]
pub enum Tool {
    /// Draw a cluster and its pending changes
    Graph(graph::Args),
    /// Print what is known of a cluster, without its secrets, for a bug report
    Dump(dump::Args),
    /// Make this state store the cluster's own, after a move or when only an old copy is left
    Adopt(adopt::Args),
    /// Print the content of a sealed object that you have downloaded
    Unseal(unseal::Args),
    /// Render manifests from Go or Jinja templates
    Template(template::Args),
    /// Print the JSON Schema of the manifests, for editors
    Schema {
        /// Only this kind of document [default: all, told apart by `kind`]
        #[arg(ignore_case = true)]
        kind: Option<SchemaKind>,
    },
    /// Write the reference of commands and manifest fields
    Manual {
        /// Folder to write the pages to
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Kind of pages
        #[arg(short, long, default_value = "man", value_name = "FORMAT")]
        output: Pages,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SchemaKind {
    Cluster,
    #[value(alias = "ig")]
    Instancegroup,
    Sshcredential,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Pages {
    Man,
    Markdown,
}

pub async fn run(session: &Session, tool: Tool) -> Result<()> {
    match tool {
        Tool::Graph(args) => graph::run(session, args).await,
        Tool::Dump(args) => dump::run(session, args).await,
        Tool::Adopt(args) => adopt::run(session, args).await,
        Tool::Unseal(args) => unseal::run(session, args).await,
        Tool::Template(args) => template::run(session, args).await,
        Tool::Schema { kind } => {
            let kind = kind.map(|kind| match kind {
                SchemaKind::Cluster => Kind::Cluster,
                SchemaKind::Instancegroup => Kind::InstanceGroup,
                SchemaKind::Sshcredential => Kind::SshCredential,
            });
            Format::Json.print(&spec::json_schema(kind), String::new)
        }
        Tool::Manual { folder, output } => {
            let write = || {
                std::fs::create_dir_all(&folder)?;
                match output {
                    Pages::Man => manual::write_man_pages(crate::cli::command(), &folder),
                    Pages::Markdown => manual::write_markdown(crate::cli::command(), &folder),
                }
            };
            write().context(|| format!("could not write to {}", folder.display()))?;
            note(format_args!("Wrote the pages to {}", folder.display()));
            Ok(())
        }
    }
}
