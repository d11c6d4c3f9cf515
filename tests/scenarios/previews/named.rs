//! What a preview names, read from its text as a person would.

use super::written::{Verb, Write};

#[derive(Debug)]
struct Line {
    action: String,
    kind: String,
    name: String,
    /// Its reason and its fields.
    details: String,
}

pub struct Named(Vec<Line>);

/// `a-{1..3,5}` stands for four names.
fn unfold(folded: &str) -> Vec<String> {
    let Some((stem, list)) = folded.strip_suffix('}').and_then(|it| it.split_once('{')) else {
        return vec![folded.into()];
    };
    let numbers = list.split(',').flat_map(|run| {
        let (low, high) = run.split_once("..").unwrap_or((run, run));
        low.parse::<u32>().unwrap()..=high.parse().unwrap()
    });
    numbers.map(|number| format!("{stem}{number}")).collect()
}

impl Line {
    fn new(action: &str, kind: &str, name: &str, details: &str) -> Self {
        Self {
            action: action.into(),
            kind: kind.into(),
            name: name.into(),
            details: details.into(),
        }
    }

    fn explains(&self, write: &Write) -> bool {
        let fits = match (write.verb, &*self.action) {
            (Verb::Create, "create" | "replace") => true,
            (Verb::Delete, "delete" | "drain" | "replace") => true,
            (Verb::Change, "update") => self.details.contains(write.part),
            (Verb::Change, _) => true,
            _ => false,
        };
        fits && self.kind == write.kind && write.name.as_ref().is_none_or(|it| *it == self.name)
    }
}

impl Named {
    pub fn read(preview: &str, verb: &str) -> Self {
        let (mut lines, mut is_table) = (Vec::<Line>::new(), false);
        for text in preview.lines() {
            let is_row = !text.starts_with("   ");
            match text.split_whitespace().collect::<Vec<_>>()[..] {
                ["TYPE", "NAME", "ID"] => is_table = true,
                [] => is_table = false,
                [kind, name, ..] if is_table => lines.push(Line::new("delete", kind, name, "")),
                ["+" | "~" | "%" | "-" | "!", action, kind, names, ..]
                    if is_row && text.starts_with("  ") =>
                {
                    lines.extend(unfold(names).iter().map(|it| Line::new(action, kind, it, text)));
                }
                _ if !is_row => lines.last_mut().into_iter().for_each(|it| it.details += text),
                _ => {}
            }
        }
        lines.retain(|line| !matches!(&*line.action, "outdated" | "surplus"));
        if verb == "rotate credentials" && preview.contains("make new ones") {
            lines.push(Line::new("replace", "credentials", "cloud", ""));
        }
        if verb == "rotate credentials" && preview.contains("publish the new ones") {
            lines.push(Line::new("update", "settings", "kubernetes", ""));
        }
        // These two only edit the spec, and show that as a diff.
        lines.retain(|_| !matches!(verb, "upgrade cluster" | "rollback cluster"));
        Self(lines)
    }

    /// The writes that no line explains, and the lines that no write follows.
    pub fn faults(&self, writes: &[Write]) -> Vec<String> {
        let unnamed = writes.iter().filter(|it| !self.0.iter().any(|line| line.explains(it)));
        // A subnet goes with its network, and a security group's rules go with the group.
        let is_implied =
            |it: &&Line| it.action == "delete" && matches!(&*it.kind, "subnet" | "firewall");
        let mut undone = Vec::from_iter(self.0.iter().filter(|it| !is_implied(it)));
        undone.retain(|line| !writes.iter().any(|write| line.explains(write)));
        let undone = undone.iter().map(|line| format!("named, but not done: {line:?}"));
        unnamed.map(|write| format!("done, but not named: {write:?}")).chain(undone).collect()
    }
}
