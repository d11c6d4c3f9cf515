//! `get revisions` and `rollback cluster`. They read and change the store, never the cloud.

use console::style;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use crate::cli::common::{Format, Session, Table, note, print, say, warn};
use crate::error::{Context, Error, Result};
use crate::ops::manifests::amend;
use crate::report::Versioned;
use crate::report::history::{self, Edit};
use crate::spec::{Input, Manifests, Mode};
use crate::store::{ClusterStore, Stored};
use crate::text::one_line;

const PARALLEL_READS: usize = 6;
/// The table names this many documents of a revision, and this many fields of a document.
const MOST_NAMED: usize = 3;

#[derive(clap::Args)]
pub struct GetArgs {
    cluster: Option<String>,
    /// Show each revision's diff
    #[arg(long)]
    diff: bool,
    /// Show only this revision, with its diff
    #[arg(long, value_name = "N", conflicts_with = "last")]
    revision: Option<u64>,
    /// Show this many of the newest; 0 shows all
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    last: u64,
}

#[derive(clap::Args)]
pub struct RollbackArgs {
    cluster: Option<String>,
    /// The revision whose manifests to store again
    #[arg(long, value_name = "N")]
    to: u64,
    /// Store them; without it the diff is only shown
    #[arg(short, long)]
    yes: bool,
}

#[derive(Serialize)]
struct Revision {
    revision: u64,
    time: Timestamp,
    author: String,
    applied: bool,
    /// Absent if the revision before it cannot be read.
    edits: Option<Vec<Edit>>,
}

pub async fn get(session: &Session, args: GetArgs, format: Format) -> Result<()> {
    let cluster = &session.load(args.cluster.as_deref()).await?;
    let (store, current) = (&cluster.store, &cluster.stored);
    let (first, last) = match (args.revision, args.last) {
        (Some(only), _) => load(store, current, only).await.map(|_| (only, only))?,
        (None, 0) => (1, current.revision),
        (None, count) => (current.revision.saturating_sub(count) + 1, current.revision),
    };
    let loads = stream::iter(first.saturating_sub(1).max(1)..=last)
        .map(async |number| load(store, current, number).await.map_err(warn).ok());
    let (loaded, applied) =
        futures::join!(loads.buffered(PARALLEL_READS).collect::<Vec<_>>(), cluster.applied());
    let applied = applied.map_err(warn).ok().and_then(|applied| applied.status.revision());

    let mut revisions = Vec::new();
    let predecessors = std::iter::once(&None).chain(&loaded);
    for (stored, before) in loaded.iter().zip(predecessors) {
        let Some(stored) = stored.as_ref().filter(|it| it.revision >= first) else { continue };
        let before = before.as_ref().map(|before| &before.manifests);
        let is_known = before.is_some() || stored.revision == 1;
        revisions.push(Revision {
            revision: stored.revision,
            time: stored.time,
            author: stored.author.clone(),
            applied: applied == Some(stored.revision),
            edits: is_known.then(|| history::edits(before, &stored.manifests)).transpose()?,
        });
    }
    let content = json!({"cluster": store.name(), "revisions": revisions});
    format.print(&Versioned { kind: "Revisions", format: 1, content }, || {
        match args.diff || args.revision.is_some() {
            true => revisions.iter().map(with_diff).collect::<Vec<_>>().join("\n"),
            false => table(&revisions).to_string(),
        }
    })
}

pub async fn rollback(session: &Session, args: RollbackArgs) -> Result<()> {
    let cluster = &session.load(args.cluster.as_deref()).await?;
    let (store, current) = (&cluster.store, &cluster.stored);
    let (name, to) = (store.name(), args.to);
    let documents = load(store, current, to).await?.manifests.documents().cloned().collect();
    let restored = <Input as From<Vec<_>>>::from(documents).apply(name, None, Mode::Create);
    let restored = restored.context(|| format!("revision {to} is no longer valid"))?.manifests;
    let show = |newest: &Manifests| -> Result<Manifests> {
        print(diffs(&history::edits(Some(newest), &restored)?));
        Ok(restored.clone())
    };
    let differs = match args.yes {
        true => amend(cluster, "rollback cluster", show).await?,
        false => show(&current.manifests)? != current.manifests,
    };
    match (differs, args.yes) {
        (false, _) => say(format_args!("The manifests are those of revision {to} already")),
        (true, false) => say("\nMust specify --yes to roll back"),
        (true, true) => {
            say(format_args!("\nStored the manifests of revision {to} as a new revision"));
            note(format_args!("To preview the change:  kopstack update cluster {name}"));
        }
    }
    Ok(())
}

async fn load(store: &ClusterStore, current: &Stored, number: u64) -> Result<Stored> {
    let (name, newest) = (store.name(), current.revision);
    if number == newest {
        return Ok(current.clone());
    }
    // A copy beyond the newest was left by a save that never finished.
    if !(1..newest).contains(&number) {
        return Err(Error::new(format!("cluster {name} has no revision {number}"))
            .hint(format!("they run from 1 to {newest}:  kopstack get revisions {name}")));
    }
    let stored = store.load_revision(number).await?.filter(|stored| stored.id == current.id);
    stored.ok_or_else(|| Error::new(format!("revision {number} is missing from the state store")))
}

fn table(revisions: &[Revision]) -> Table {
    let row = |Revision { revision, time, author, applied, edits }: &Revision| {
        let edit = |Edit { document, action, fields, .. }: &Edit| match fields.is_empty() {
            true => format!("{document} {action}"),
            false => format!("{document}: {}", first_few(fields.clone(), ", ")),
        };
        let edits = edits.as_ref().map(|edits| first_few(edits.iter().map(edit).collect(), "; "));
        let applied = if *applied { "yes" } else { "" }.into();
        let edits = edits.unwrap_or_else(|| "unknown".into());
        [revision.to_string(), format!("{time:.0}"), author.clone(), applied, edits]
    };
    Table::in_order(["REVISION", "TIME", "AUTHOR", "APPLIED", "CHANGES"], revisions.iter().map(row))
}

fn first_few(mut names: Vec<String>, separator: &str) -> String {
    if names.len() > MOST_NAMED + 1 {
        let more = names.drain(MOST_NAMED..).count();
        names.push(format!("{more} more"));
    }
    names.join(separator)
}

fn with_diff(Revision { revision, time, author, applied, edits }: &Revision) -> String {
    let applied = if *applied { " (applied)" } else { "" };
    let heading = format!("Revision {revision}{applied}, by {author} at {time:.0}");
    let diffs = edits.as_deref().map_or("The revision before it cannot be read.\n".into(), diffs);
    format!("{}\n{diffs}", style(one_line(&heading)).bold())
}

fn diffs(edits: &[Edit]) -> String {
    let mut text = String::new();
    for Edit { document, action, diff, .. } in edits {
        for line in [format!("# {document} {action}").as_str()].into_iter().chain(diff.lines()) {
            let plain = style(one_line(line));
            let styled = match line.chars().next() {
                Some('+') => plain.green(),
                Some('-') => plain.red(),
                Some('#' | '@') => plain.cyan(),
                _ => plain,
            };
            text += &format!("{styled}\n");
        }
    }
    text
}
