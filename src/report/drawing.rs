//! A graph in the languages of Graphviz and of Mermaid.

use super::graph::{Graph, Line, Node};
use crate::engine::Action;

/// Longer lines are broken between words.
const WIDTH: usize = 44;
const FRAME_FILL: &str = "#f6f8fa";
const STROKE: &str = "#57606a";

/// A box has the colour of its first line. If only later ones change, it counts as updated.
fn fill(lines: &[Line]) -> &'static str {
    let in_part = lines.iter().any(|line| line.action.is_some()).then_some(Action::Update);
    match lines.first().and_then(|line| line.action).or(in_part) {
        None => "#ffffff",
        Some(Action::Create) => "#d3f5d9",
        Some(Action::Update) => "#fff3bf",
        Some(Action::Replace) => "#f0d9ff",
        Some(Action::Delete | Action::Drain) => "#ffd8d3",
        Some(Action::Outdated | Action::Surplus) => "#d0ebff",
    }
}

/// Each change is spelt out, so that the picture needs no legend and no colour.
fn rows(lines: &[Line]) -> Vec<String> {
    let mut rows: Vec<String> = Vec::new();
    for Line { action, text } in lines {
        let mut row = action.map(|action| format!("[{}]", action.word())).unwrap_or_default();
        for word in text.split(|c: char| c == ' ' || c.is_control()) {
            if !row.is_empty() && row.len() + word.len() >= WIDTH {
                rows.push(std::mem::take(&mut row));
            }
            row = format!("{row} {word}").trim().to_owned();
        }
        rows.push(row);
    }
    rows
}

/// Both languages take numeric entities, Mermaid's without the `&`.
fn escaped(text: &str, entity: &str) -> String {
    let escape = |c: char| match c.is_alphanumeric() || " -.,/×".contains(c) {
        true => c.to_string(),
        false => format!("{entity}{};", u32::from(c)),
    };
    text.chars().map(escape).collect()
}

impl Graph {
    /// Each box's statement, those within the frame and those outside it.
    fn statements(&self, statement: impl Fn(usize, &Node) -> String) -> [String; 2] {
        [true, false].map(|framed| {
            let nodes = self.nodes.iter().enumerate().filter(|(_, node)| node.is_framed == framed);
            nodes.map(|(at, node)| statement(at, node)).collect()
        })
    }

    pub fn dot(&self) -> String {
        // Graphviz takes a backslash for an escape even when it comes from an entity.
        let text = |text: &str| escaped(&text.replace('\\', r"\\"), "&#");
        let label = |lines: &[Line]| -> String {
            let row = |(at, row): (usize, &String)| match at {
                0 if !row.is_empty() => format!("<b>{}</b><br align=\"left\"/>", text(row)),
                _ => format!("{}<br align=\"left\"/>", text(row)),
            };
            match lines {
                [] => "\"\"".into(),
                _ => format!("<{}>", rows(lines).iter().enumerate().map(row).collect::<String>()),
            }
        };
        let [framed, free] = self.statements(|at, Node { lines, is_supplied, .. }| {
            let dashed = if *is_supplied { ", style=\"rounded,filled,dashed\"" } else { "" };
            format!("  n{at} [label={}, fillcolor=\"{}\"{dashed}]\n", label(lines), fill(lines))
        });
        let edges: String = self.edges.iter().map(|(a, b)| format!("  n{a} -> n{b}\n")).collect();
        format!(
            "digraph cluster {{\n  \
             graph [rankdir=LR, fontname=Helvetica, labelloc=t, label=<{title}>]\n  \
             node [shape=box, style=\"rounded,filled\", color=\"{STROKE}\", fontname=Helvetica, \
             fontsize=11, margin=\"0.15,0.08\"]\n  \
             edge [color=\"{STROKE}\", arrowsize=0.7]\n\
             {free}  subgraph cluster_network {{\n  \
             graph [label={frame}, labeljust=l, fontsize=11, style=\"rounded,filled\", \
             color=\"{STROKE}\", fillcolor=\"{FRAME_FILL}\"]\n\
             {framed}  }}\n{edges}}}\n",
            title = text(&self.title),
            frame = label(&self.frame),
        )
    }

    pub fn mermaid(&self) -> String {
        let label = |lines: &[Line]| {
            let rows = rows(lines).into_iter().map(|row| escaped(&row, "#"));
            let bold = |(at, row)| if at == 0 { format!("<b>{row}</b>") } else { row };
            format!("[\"{} \"]", rows.enumerate().map(bold).collect::<Vec<_>>().join("<br>"))
        };
        let [framed, free] = self.statements(|at, Node { lines, is_supplied, .. }| {
            let dashed = if *is_supplied { ",stroke-dasharray:4" } else { "" };
            let style = format!("fill:{},stroke:{STROKE},color:#000{dashed}", fill(lines));
            format!("  n{at}{}\n  style n{at} {style}\n", label(lines))
        });
        let edges: String = self.edges.iter().map(|(a, b)| format!("  n{a} --> n{b}\n")).collect();
        format!(
            "---\ntitle: {title}\nconfig: {{flowchart: {{wrappingWidth: 400}}}}\n---\nflowchart LR\n\
             {free}  subgraph network{frame}\n{framed}  end\n  \
             style network fill:{FRAME_FILL},stroke:{STROKE},color:#000\n{edges}",
            title = serde_json::json!(self.title),
            frame = label(&self.frame),
        )
    }
}
