//! The plan as text: changes only, like ones folded, readable without colour.

use std::collections::HashMap;
use std::fmt;

use console::{Style, style};

use crate::bootstrap::is_digest;
use crate::engine::{Action, Change, FieldChange, Plan};
use crate::report::fold;
use crate::text::distinct;

/// Names longer than this push their own reason to the right, not everybody's.
const WIDEST_NAME: usize = 36;

pub struct Rendered<'a>(pub &'a Plan);

/// The same without its counts and disruptions.
pub(super) struct Lines<'a>(pub &'a [Change]);

/// Changes that differ only in their resource's name.
struct Row<'a> {
    change: &'a Change,
    names: Vec<String>,
}

fn look(action: Action) -> (String, Style) {
    let (sign, colour) = match action {
        Action::Create => ('+', Style::new().green()),
        Action::Update => ('~', Style::new().yellow()),
        Action::Replace => ('%', Style::new().magenta()),
        Action::Delete | Action::Drain => ('-', Style::new().red()),
        Action::Outdated | Action::Surplus => ('!', Style::new().cyan()),
    };
    (format!("{sign} {}", action.word()), colour)
}

fn rows(changes: &[Change]) -> Vec<Row<'_>> {
    let mut groups: Vec<Vec<&Change>> = Vec::new();
    let (mut group_of, mut first_of) = (HashMap::new(), HashMap::new());
    for (at, change) in changes.iter().enumerate() {
        first_of.entry(change.key.kind).or_insert(at);
        let likeness = (change.action, change.key.kind, &change.reason, &change.fields);
        let group = *group_of.entry(likeness).or_insert(groups.len());
        match groups.get_mut(group) {
            Some(group) => group.push(change),
            None => groups.push(vec![change]),
        }
    }
    groups.sort_by_key(|group| (group[0].action, first_of.get(group[0].key.kind)));
    let row = |group: Vec<_>| {
        let names = fold::names(group.iter().map(|change: &&Change| change.key.name.as_str()));
        Row { change: group[0], names }
    };
    groups.into_iter().map(row).collect()
}

/// Names and values come from the cloud too, where anyone in the project can write them.
fn printable(text: &str) -> String {
    match text {
        "" => "(none)".into(),
        _ => text.replace(char::is_control, "\u{fffd}"),
    }
}

fn write_fields(out: &mut fmt::Formatter<'_>, fields: &[FieldChange]) -> fmt::Result {
    let width = fields.iter().map(|change| change.field.len()).max().unwrap_or(0);
    for change in fields {
        let removed = change.removed.iter().map(|value| printable(value));
        let added = change.added.iter().map(|value| printable(value));
        let lines: Vec<String> =
            if change.removed.iter().chain(&change.added).any(|it| is_digest(it)) {
                // The plan's settings have the values.
                vec!["changed".into()]
            } else if change.is_set {
                let removed = removed.map(|value| style(format!("- {value}")).red());
                let added = added.map(|value| style(format!("+ {value}")).green());
                removed.chain(added).map(|line| line.to_string()).collect()
            } else {
                let both = removed.zip(added);
                both.map(|(old, new)| format!("{} -> {}", style(old).red(), style(new).green()))
                    .collect()
            };
        for (at, line) in lines.iter().enumerate() {
            let field = if at == 0 { printable(&change.field) } else { String::new() };
            writeln!(out, "               {field:width$}  {line}")?;
        }
    }
    Ok(())
}

fn write_rows(out: &mut fmt::Formatter<'_>, rows: &[Row<'_>]) -> fmt::Result {
    let kinds = rows.iter().map(|row| row.change.key.kind.len()).max().unwrap_or(0);
    let names = rows.iter().flat_map(|row| &row.names).map(String::len);
    let names = names.filter(|&length| length <= WIDEST_NAME).max().unwrap_or(0);
    for Row { change, names: folded } in rows {
        let (label, colour) = look(change.action);
        for (at, name) in folded.iter().enumerate() {
            // With fields, the names share one heading; without, each line stands alone.
            let shown = change.fields.is_empty() || at + 1 == folded.len();
            let reason = if shown { change.reason.as_str() } else { "" };
            let (reason, more) = reason.split_once('\n').unwrap_or((reason, ""));
            let rest = format!("{:kinds$}  {:names$}  {reason}", change.key.kind, printable(name));
            writeln!(out, "  {} {}", colour.apply_to(format!("{label:10}")), rest.trim_end())?;
            more.lines().try_for_each(|line| writeln!(out, "               {line}"))?;
        }
        write_fields(out, &change.fields)?;
    }
    Ok(())
}

impl fmt::Display for Lines<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (pending, now): (Vec<_>, Vec<_>) =
            rows(self.0).into_iter().partition(|row| row.change.action.is_pending());
        for (heading, rows) in [("", now), ("Left for later:\n", pending)] {
            if !rows.is_empty() {
                out.write_str(heading)?;
                write_rows(out, &rows)?;
                writeln!(out)?;
            }
        }
        Ok(())
    }
}

/// Empty if there is nothing to count.
pub(super) fn counts(count: impl Fn(Action) -> usize, unchanged: usize) -> String {
    let counts = [
        (count(Action::Create), "to create"),
        (count(Action::Update), "to update"),
        (count(Action::Replace), "to replace"),
        (count(Action::Delete), "to delete"),
        (count(Action::Drain), "to delete after a drain"),
        (count(Action::Outdated), "outdated"),
        (count(Action::Surplus), "surplus"),
        (unchanged, "unchanged"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    Vec::from_iter(counts.map(|(count, what)| format!("{count} {what}"))).join(", ")
}

impl fmt::Display for Rendered<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plan = self.0;
        Lines(&plan.changes).fmt(out)?;
        let counts = counts(|action| plan.count(action), plan.unchanged);
        if !counts.is_empty() {
            writeln!(out, "{counts}.")?;
        }
        for disruption in distinct(plan.changes.iter().flat_map(|change| &change.disruptions)) {
            writeln!(out, "{} {disruption}.", style("Disruption:").yellow().bold())?;
        }
        Ok(())
    }
}
