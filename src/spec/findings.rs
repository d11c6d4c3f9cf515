//! Collects what is wrong with one document, and reports each mistake once.

use super::alternatives;
use super::document::Document;
use super::source::{locate, with_note};
use crate::error::Error;
use crate::text::distinct;
use crate::yaml::limits::MAX_MISTAKES;

pub struct Findings<'d> {
    pub document: &'d Document,
    mistakes: Vec<Mistake>,
    /// Paths whose value could not be read. Whatever follows from their absence is not reported.
    muted: Vec<String>,
    foreign: Vec<String>,
    ignored: Vec<String>,
    warnings: Vec<String>,
}

struct Mistake {
    path: String,
    headline: String,
    note: String,
    on_key: bool,
}

impl<'d> Findings<'d> {
    pub fn new(document: &'d Document) -> Self {
        let (mistakes, muted, foreign, ignored, warnings) = Default::default();
        Self { document, mistakes, muted, foreign, ignored, warnings }
    }

    fn push(&mut self, path: &str, headline: String, note: String, on_key: bool) {
        if !self.is_full() {
            self.mistakes.push(Mistake { path: path.into(), headline, note, on_key });
        }
    }

    pub fn mistakes(&self) -> usize {
        self.mistakes.len()
    }

    /// Whether further mistakes go unreported, so that looking for them is wasted.
    pub fn is_full(&self) -> bool {
        self.mistakes() >= MAX_MISTAKES
    }

    pub fn mute(&mut self, path: &str) {
        self.muted.push(path.into());
    }

    /// Whether everything at, above and below `path` could be read.
    pub fn is_sound(&self, path: &str) -> bool {
        let within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|s| s.is_empty() || s.starts_with(['.', '[']))
        };
        !self.is_full()
            && !self.muted.iter().any(|muted| within(path, muted) || within(muted, path))
    }

    /// A value that could not be read.
    pub fn invalid(&mut self, path: &str, note: String) {
        self.push(path, format!("invalid `{}`", printable(path)), note, false);
        self.mute(path);
    }

    pub fn unknown(&mut self, path: &str, key: &str, note: String, meant: &str) {
        let name = if self.document.origin().is_some() { key } else { path };
        self.push(path, format!("unknown field `{}`", printable(name)), note, true);
        self.mute(meant);
    }

    pub fn refused(&mut self, path: &str, note: String) {
        self.push(path, format!("unsupported field `{path}`"), note, true);
        self.mute(path);
    }

    /// A value that was read, but makes no sense.
    pub fn error(&mut self, path: &str, note: impl Into<String>) {
        if self.is_sound(path) {
            self.push(path, format!("invalid `{}`", printable(path)), note.into(), false);
        }
    }

    pub fn check(&mut self, path: &str, outcome: Result<(), String>) {
        if let Err(note) = outcome {
            self.error(path, note);
        }
    }

    pub fn missing(&mut self, path: &str, note: impl Into<String>) {
        if self.is_sound(path) {
            self.push(path, format!("missing `{path}`"), note.into(), true);
            self.mute(path);
        }
    }

    /// Reports `path` if the document does not give it.
    pub fn require(&mut self, path: &str, note: &str) {
        if !self.document.gives(path) {
            self.missing(path, note);
        }
    }

    /// Reports `path` if the document gives it.
    pub fn forbid(&mut self, path: &str, note: &str) {
        if self.document.gives(path) {
            self.error(path, note);
        }
    }

    /// A field that only another cloud uses.
    pub fn foreign(&mut self, path: &str) {
        self.foreign.push(without_indexes(path));
    }

    pub fn ignored(&mut self, path: &str) {
        self.ignored.push(without_indexes(path));
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let lists =
            [("no effect on OpenStack", &self.foreign), ("not used by kopstack", &self.ignored)];
        let lists = lists.into_iter().filter(|(_, paths)| !paths.is_empty()).map(|(why, paths)| {
            format!("{why}: {}", distinct(paths.iter().map(|it| with_alternative(it))).join(", "))
        });
        lists.chain(self.warnings.iter().cloned()).collect()
    }

    /// In the order of the file, if there is one.
    pub fn errors(&self) -> Vec<Error> {
        let mut errors = Vec::new();
        for Mistake { path, headline, note, on_key } in &self.mistakes {
            let message = format!("{headline} in {}", self.document.title());
            errors.push(match self.document.origin() {
                Some(origin) => {
                    let (at, width) = locate(&origin.tree, path, *on_key);
                    (Some(at), origin.source.error(message, at, width, note))
                }
                None => (None, Error::new(with_note(message, note))),
            });
        }
        errors.sort_by_key(|(at, _)| *at);
        errors.into_iter().map(|(_, error)| error).collect()
    }
}

/// A field that every item of a list has is then named once.
fn without_indexes(path: &str) -> String {
    printable(&Vec::from_iter(path.split(['[', ']']).step_by(2)).join("[]"))
}

fn with_alternative(path: &str) -> String {
    alternatives::of(path).map_or_else(|| path.into(), |way| format!("{path} ({way})"))
}

/// The user's text, made safe for one line of a terminal.
pub fn printable(text: &str) -> String {
    text.chars().take(200).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect()
}
