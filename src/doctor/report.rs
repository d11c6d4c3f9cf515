//! What a walk along a path found, hop by hop, and how it is shown.

use std::cmp::Reverse;
use std::fmt;

use console::style;
use serde::Serialize;

use crate::text::{abridged, distinct, one_line};

/// Goes up when a key of `-o json` changes its meaning or leaves.
const FORMAT: u32 = 1;
/// Many servers mostly fail alike.
const MOST_SHOWN: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Ok,
    /// The cloud does not show it to this project.
    Unknown,
    Warning,
    Fault,
}

#[derive(Debug, PartialEq)]
pub struct Problem {
    pub status: Status,
    pub detail: String,
    pub cure: String,
}

/// What holds at a hop, or else what does not.
pub type Check<T = String> = Result<T, Problem>;

pub fn fault(detail: impl Into<String>, cure: impl Into<String>) -> Problem {
    Problem { status: Status::Fault, detail: detail.into(), cure: cure.into() }
}

pub fn warning(detail: impl Into<String>, cure: impl Into<String>) -> Problem {
    Problem { status: Status::Warning, ..fault(detail, cure) }
}

pub fn unknown(detail: impl Into<String>, cure: impl Into<String>) -> Problem {
    Problem { status: Status::Unknown, ..fault(detail, cure) }
}

fn is_fault(check: &Check) -> bool {
    check.as_ref().is_err_and(|problem| problem.status == Status::Fault)
}

/// The first of the gravest problems, so that a doubt never hides a fault.
pub fn worst<T>(checks: impl IntoIterator<Item = Check<T>>) -> Check<()> {
    let problems = checks.into_iter().filter_map(Result::err);
    problems.min_by_key(|problem| Reverse(problem.status)).map_or(Ok(()), Err)
}

/// The first few that differ, and a count of the rest.
pub fn few(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    let texts = distinct(items.into_iter().map(|item| item.to_string()));
    abridged(texts, MOST_SHOWN).join(separator)
}

#[derive(Debug, Serialize)]
pub struct Hop {
    pub hop: &'static str,
    pub status: Status,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cure: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Path {
    path: &'static str,
    title: String,
    status: Status,
    pub hops: Vec<Hop>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'static str>,
}

impl Path {
    /// `steps` gives up with `None` where nothing gets further.
    pub fn walk(
        path: &'static str,
        title: impl Into<String>,
        steps: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Self {
        let mut walked = Self { path, title: title.into(), ..Self::default() };
        steps(&mut walked);
        walked
    }

    pub fn hop(&mut self, hop: &'static str, check: Check) -> Option<()> {
        let passes = !is_fault(&check);
        self.record(hop, vec![check]);
        passes.then_some(())
    }

    /// For what later hops cannot do without. Only its absence is worth a line.
    pub fn need<T>(&mut self, hop: &'static str, found: Check<T>) -> Option<T> {
        found.map_err(|problem| self.record(hop, vec![Err(problem)])).ok()
    }

    /// Returns those that get through: one stopped server must not hide what ails the others.
    pub fn each<T>(
        &mut self,
        hop: &'static str,
        items: impl IntoIterator<Item = T>,
        check: impl Fn(&T) -> Check,
    ) -> Option<Vec<T>> {
        let (mut checks, mut through) = (Vec::new(), Vec::new());
        for item in items {
            let outcome = check(&item);
            if !is_fault(&outcome) {
                through.push(item);
            }
            checks.push(outcome);
        }
        self.record(hop, checks);
        Some(through).filter(|through| !through.is_empty())
    }

    /// One line for each cure, the gravest first; or one for all that holds.
    fn record(&mut self, hop: &'static str, checks: Vec<Check>) {
        let problems: Vec<&Problem> = checks.iter().filter_map(|it| it.as_ref().err()).collect();
        if problems.is_empty() && !checks.is_empty() {
            let detail = few(checks.iter().flatten(), "; ");
            self.hops.push(Hop { hop, status: Status::Ok, detail, cure: None });
        }
        let mut kinds = distinct(problems.iter().map(|it| (it.status, &it.cure)));
        kinds.sort_by_key(|(status, _)| Reverse(*status));
        for (status, cure) in kinds {
            let alike = problems.iter().filter(|it| (it.status, &it.cure) == (status, cure));
            let detail = few(alike.map(|it| &it.detail), "; ");
            self.hops.push(Hop { hop, status, detail, cure: Some(cure.clone()) });
            self.status = self.status.max(status);
        }
    }
}

#[derive(Serialize)]
pub struct Report {
    format: u32,
    cluster: String,
    pub status: Status,
    paths: Vec<Path>,
}

impl Report {
    pub fn new(cluster: &str, paths: Vec<Path>) -> Self {
        let status = paths.iter().map(|path| path.status).max().unwrap_or_default();
        Self { format: FORMAT, cluster: cluster.into(), status, paths }
    }
}

pub fn write_line(
    out: &mut fmt::Formatter<'_>,
    status: Status,
    subject: &str,
    detail: &str,
    cure: Option<&str>,
) -> fmt::Result {
    let label = match status {
        Status::Ok => style("ok").green(),
        Status::Unknown => style("unknown").dim(),
        Status::Warning => style("warning").yellow(),
        Status::Fault => style("FAULT").red().bold(),
    };
    writeln!(out, "  {label:8} {subject:15} {}", one_line(detail))?;
    let word = if status == Status::Fault { "cure" } else { "hint" };
    cure.map_or(Ok(()), |cure| writeln!(out, "  {:24} {word}: {}", "", one_line(cure)))
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut broken = Vec::new();
        for path in &self.paths {
            writeln!(out, "{}", style(one_line(&path.title)).bold())?;
            for Hop { hop, status, detail, cure } in &path.hops {
                write_line(out, *status, hop, detail, cure.as_deref())?;
            }
            if let Some(note) = path.note {
                writeln!(out, "  {note}")?;
            }
            writeln!(out)?;
            let first = path.hops.iter().find(|hop| hop.status == Status::Fault);
            broken.extend(first.map(|first| format!("  {}: {}", one_line(&path.title), first.hop)));
        }
        match broken.is_empty() {
            true => writeln!(out, "No fault was found in cluster {}.", self.cluster),
            false => writeln!(out, "Broken, with the first broken hop:\n{}", broken.join("\n")),
        }
    }
}
