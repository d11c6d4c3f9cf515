//! The plan as a comment for a pull request: what a reviewer must see first, and the rest folded.

use console::strip_ansi_codes;

use super::PlanReport;
use super::text::{Lines, counts};
use crate::engine::Plan;
use crate::text::{distinct, one_line};

/// GitHub refuses a comment of more than 65,536 characters, and there are four folded parts.
const LONGEST_PART: usize = 15_000;

impl PlanReport {
    /// `roll` is what `reconcile` does after the update.
    pub fn markdown(&self, update: &Plan, roll: Option<&Plan>) -> String {
        let count = |word: &str| self.summary.get(word).copied().unwrap_or(0);
        let summary = match counts(|action| count(action.word()), 0) {
            counts if !counts.is_empty() => counts,
            _ if self.has_changes => "Changes, but none to the cloud's resources".into(),
            _ => "No changes".into(),
        };
        let earlier = self.applied_revision.filter(|applied| *applied != self.revision);
        let from = earlier.map(|applied| format!("{applied} to ")).unwrap_or_default();
        let mut text = format!(
            "### Plan for `{}`\n\n**{summary}.** Region {}, spec revision {from}{}.\n",
            self.cluster,
            escaped(&self.region),
            self.revision
        );
        let disruptions = distinct(self.changes.iter().flat_map(|it| &it.disruptions));
        if !disruptions.is_empty() {
            text += "\n**Disruptions**\n\n";
            text.extend(disruptions.into_iter().map(|it| format!("- {}\n", escaped(it))));
        }
        let remarks = Vec::from_iter(self.warnings.iter().chain(&self.notes).cloned());
        let lines = |plan: &Plan| Lines(&plan.changes).to_string();
        let parts = [
            (format!("Warnings ({})", remarks.len()), "text", remarks.join("\n")),
            ("Settings and versions".into(), "text", self.settings.to_string()),
            ("Changes to the cloud".into(), "diff", lines(update)),
            (
                "Servers replaced, and what follows".into(),
                "diff",
                roll.map(lines).unwrap_or_default(),
            ),
        ];
        text.extend(parts.iter().map(|(title, language, body)| folded(title, language, body)));
        text
    }
}

fn escaped(text: &str) -> String {
    let escape = |c: char| ["\\`*_[]<>&~|#!$".contains(c).then_some('\\'), Some(c)];
    one_line(text).chars().flat_map(escape).flatten().collect()
}

/// Nothing in a fence is read as markup, a mention or a link.
fn folded(title: &str, language: &str, body: &str) -> String {
    let body = strip_ansi_codes(body);
    // A sign is coloured only at the start of its line.
    let indent = if language == "diff" { "  " } else { "" };
    let lines = body.trim_end().lines().map(|line| line.strip_prefix(indent).unwrap_or(line));
    let (mut shown, mut left_out) = (String::new(), 0);
    for line in lines {
        if left_out == 0 && shown.len() + line.len() < LONGEST_PART {
            shown += &(one_line(line) + "\n");
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 {
        shown += &format!("... and {left_out} more lines, which -o table shows\n");
    }
    if shown.is_empty() {
        return shown;
    }
    let longest_run = shown.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!(
        "\n<details><summary>{title}</summary>\n\n{fence}{language}\n{shown}{fence}\n\n</details>\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_a_long_part_is_cut() {
        assert_eq!(escaped("<b>*a*\n[x]"), r"\<b\>\*a\* \[x\]");
        assert!(
            folded("T", "text", "```\n</details>").contains("````text\n```\n</details>\n````\n")
        );
        assert_eq!(folded("T", "text", "\n"), "");
        let long = folded("T", "diff", &"  + create server\n".repeat(5000));
        assert!(
            long.len() < LONGEST_PART + 200
                && long.contains("\n+ create server\n... and 4063 more")
        );
    }
}
