//! `toolbox`

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

use super::output::{Format, note, print, warn};
use super::{Session, dump, proposal};
use crate::cluster::{Scope, Update};
use crate::error::{Context, Result};
use crate::manual;
use crate::report::Graph;
use crate::spec::{self, Kind};

#[derive(Subcommand)]
pub enum Tool {
    /// Draw a cluster and its pending changes
    Graph {
        cluster: Option<String>,
        /// Language to draw in
        #[arg(short, long, default_value = "mermaid", value_name = "FORMAT")]
        output: Language,
        #[command(flatten)]
        proposal: proposal::Proposal,
    },
    /// Print what is known of a cluster, without its secrets, for a bug report
    Dump(dump::Args),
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
pub enum Language {
    Mermaid,
    Dot,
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
        Tool::Graph { cluster, output, proposal } => {
            let subject = proposal.load(session, cluster.as_deref()).await?;
            let (store, stored) = (&subject.store, &subject.stored);
            let cloud = session.cloud_for(stored).await?;
            let update = Update::plan(&cloud, store, stored, &Scope::default()).await?;
            update.warnings.iter().for_each(warn);
            let title = format!("{}, spec revision {}", store.name(), stored.revision);
            let graph = Graph::new(title, update.blueprint(), &update.observed, &update.plan);
            print(match output {
                Language::Mermaid => graph.mermaid(),
                Language::Dot => graph.dot(),
            });
            Ok(())
        }
        Tool::Dump(args) => dump::run(session, args).await,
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
                    Pages::Man => manual::write_man_pages(super::command(), &folder),
                    Pages::Markdown => manual::write_markdown(super::command(), &folder),
                }
            };
            write().context(|| format!("could not write to {}", folder.display()))?;
            note(format_args!("Wrote the pages to {}", folder.display()));
            Ok(())
        }
    }
}
