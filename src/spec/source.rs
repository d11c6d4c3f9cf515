//! The text that a document came from, and errors that point into it.

use crate::error::Error;
use crate::text::one_line;
use crate::yaml::tree::{Data, Node, Position};

/// How many characters of a long line are shown on each side of the position.
const CONTEXT: usize = 80;

#[derive(Debug)]
pub struct SourceFile {
    pub name: String,
    pub text: String,
}

impl SourceFile {
    /// An error with the line at `at`, `width` characters underlined and `note` beside them.
    pub fn error(&self, message: String, at: Position, width: usize, note: &str) -> Error {
        let line = self.text.lines().nth(at.line.saturating_sub(1)).unwrap_or_default();
        if line.trim().is_empty() || line.contains("PRIVATE KEY") {
            return self.error_without_text(message, at, note);
        }
        let column = at.column.saturating_sub(1);
        let lead = column.min(CONTEXT);
        let shown =
            one_line(&String::from_iter(line.chars().skip(column - lead).take(lead + CONTEXT)));
        let carets = "^".repeat(width.min(shown.chars().count().saturating_sub(lead)).max(1));
        let (number, gutter) = (at.line, at.line.to_string().len().max(2));
        let report = format!(
            "{message}\n{blank:gutter$}--> {place}\n{blank:gutter$} |\n{number:gutter$} | {shown}\n\
             {blank:gutter$} | {blank:lead$}{carets} {note}",
            blank = "",
            place = self.place(at),
        );
        self.with_paste_hint(Error::new(report.trim_end()), at)
    }

    pub fn error_without_text(&self, message: String, at: Position, note: &str) -> Error {
        let error = Error::new(with_note(message, note)).detail(format!("--> {}", self.place(at)));
        self.with_paste_hint(error, at)
    }

    /// Text pasted from a web page may hold a blank that YAML does not take for one. It cannot
    /// be seen, and the parser often stumbles only on the next line.
    fn with_paste_hint(&self, error: Error, at: Position) -> Error {
        let mut nearby = (1..).zip(self.text.lines()).skip(at.line.saturating_sub(2)).take(3);
        match nearby.find(|(_, line): &(usize, _)| line.contains('\u{a0}')) {
            Some((number, _)) => error
                .hint(format!("line {number} holds a no-break space (U+00A0); retype its spaces")),
            None => error,
        }
    }

    fn place(&self, at: Position) -> String {
        format!("{}:{}:{}", self.name, at.line, at.column)
    }
}

pub fn with_note(message: String, note: &str) -> String {
    if note.is_empty() { message } else { format!("{message}: {note}") }
}

/// Where `path` was written and how wide it is there: the value, or the key if `on_key` or the
/// value is not on the key's line. For a path that is absent, the nearest key above it.
pub fn locate(root: &Node, path: &str, on_key: bool) -> (Position, usize) {
    let (mut node, mut rest, mut mark) = (root, path, (root.at, 1));
    while !rest.is_empty() {
        match &node.data {
            Data::Map(entries) => {
                // Keys may hold dots, so the longest that fits is the one meant.
                let fitting = entries.iter().filter_map(|entry| {
                    let rest = rest.strip_prefix(&entry.key)?;
                    let ends_here = rest.is_empty() || rest.starts_with('[');
                    Some((entry, if ends_here { rest } else { rest.strip_prefix('.')? }))
                });
                let Some((entry, after)) = fitting.max_by_key(|(entry, _)| entry.key.len()) else {
                    return mark;
                };
                (node, rest, mark) = (&entry.node, after, (entry.at, entry.key.chars().count()));
            }
            Data::List(items) => {
                let step = rest.strip_prefix('[').and_then(|rest| {
                    let (index, after) = rest.split_once(']')?;
                    Some((items.get(index.parse::<usize>().ok()?)?, after.trim_start_matches('.')))
                });
                let Some((item, after)) = step else { return mark };
                (node, rest, mark) = (item, after, (item.at, 1));
            }
            _ => return mark,
        }
    }
    match node.text() {
        Some(text) if !on_key && node.at.line == mark.0.line => {
            let quotes = if matches!(node.data, Data::Text(_)) { 2 } else { 0 };
            (node.at, text.chars().count() + quotes)
        }
        _ => mark,
    }
}
