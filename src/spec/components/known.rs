//! The names that each minor of Kubernetes knows.
//!
//! A line of a table has one mark for each minor from [`OLDEST`] to [`NEWEST`], then the name. A dot
//! means that the minor lacks it. A new minor takes one more mark on every line.

use super::rule::Violation;
use crate::spec::names;

pub const OLDEST: u64 = 30;
pub const NEWEST: u64 = 36;

#[derive(Clone, Copy)]
pub struct Table(&'static str);

pub const ADMISSION_PLUGINS: Table = Table(include_str!("tables/admission-plugins.txt"));
pub const API_VERSIONS: Table = Table(include_str!("tables/api-versions.txt"));
pub const CONTROLLERS: Table = Table(include_str!("tables/controllers.txt"));
pub const FEATURE_GATES: Table = Table(include_str!("tables/feature-gates.txt"));
pub const GATE_DEPENDENCIES: Table = Table(include_str!("tables/gate-dependencies.txt"));

/// Whether the tables cover a minor. One that could not be read is 0.
pub fn covers(minor: u64) -> bool {
    (OLDEST..=NEWEST).contains(&minor)
}

/// A minor that the tables do not cover is taken for the newest.
fn mark(marks: &str, minor: u64) -> Option<char> {
    let minor = if covers(minor) { minor } else { NEWEST };
    let (_, mark) = (OLDEST..).zip(marks.chars()).find(|(column, _)| *column == minor)?;
    (mark != '.').then_some(mark)
}

impl Table {
    fn rows(self) -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
        self.0.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '))
    }

    pub fn names(self, minor: u64) -> impl Iterator<Item = &'static str> + Clone {
        self.rows().filter(move |(marks, _)| mark(marks, minor).is_some()).map(|(_, name)| name)
    }

    /// The name's mark in that minor.
    pub fn look_up(self, name: &str, minor: u64) -> Result<char, Violation> {
        let Some((marks, _)) = self.rows().find(|(_, known)| *known == name) else {
            let advice = match names::nearest(name, self.names(minor)) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => "remove it".into(),
            };
            let minor_read = if covers(minor) { minor } else { NEWEST };
            let note = format!("Kubernetes 1.{minor_read} has no such name; {advice}");
            return Err(Violation::unknown(note, minor));
        };
        mark(marks, minor).ok_or_else(|| {
            let mut having = (OLDEST..=NEWEST).filter(|minor| mark(marks, *minor).is_some());
            Violation::from(match (having.clone().find(|it| *it > minor), having.next_back()) {
                (Some(first), _) if covers(minor) => format!("it needs Kubernetes 1.{first}"),
                (_, Some(last)) => format!("Kubernetes dropped it after 1.{last}; remove it"),
                _ => "Kubernetes has dropped it; remove it".into(),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_has_a_mark_for_every_minor() {
        for table in
            [ADMISSION_PLUGINS, API_VERSIONS, CONTROLLERS, FEATURE_GATES, GATE_DEPENDENCIES]
        {
            for (marks, name) in table.rows() {
                assert_eq!(marks.len(), (OLDEST..=NEWEST).count(), "{name}");
            }
        }
    }
}
