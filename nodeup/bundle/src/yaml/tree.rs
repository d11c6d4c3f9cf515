//! YAML as a tree that remembers where each node was written and leaves scalars as text.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, StrInput};
use serde_json::Value;

use super::limits::{self, MAX_COPIED, MAX_DEPTH, MAX_MISTAKES, MAX_VALUES, NODE_WEIGHT};
use super::scalar::{Scalars, is_null, plain_value};
use super::surrogates;

/// Line and column, both from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub(super) const START: Self = Self { line: 1, column: 1 };
}

impl From<Marker> for Position {
    fn from(marker: Marker) -> Self {
        Self { line: marker.line(), column: marker.col() + 1 }
    }
}

#[derive(Debug, Clone)]
pub struct Node {
    pub at: Position,
    pub data: Data,
}

#[derive(Debug, Clone)]
pub enum Data {
    /// Unquoted: its type depends on what is wanted.
    Plain(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub key: String,
    /// Whether the key is unquoted.
    pub is_plain: bool,
    pub at: Position,
    pub node: Node,
}

impl Entry {
    /// kubectl reads a key like any scalar and prints it again, so `on` becomes `true`.
    fn json_key(&self, scalars: Scalars) -> String {
        let is_read = self.is_plain && scalars == Scalars::AsKubectl;
        match is_read.then(|| plain_value(&self.key, scalars)) {
            Some(key @ (Value::Bool(_) | Value::Number(_))) => key.to_string(),
            _ => self.key.clone(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("line {}, column {}: {message}", at.line, at.column)]
pub struct SyntaxError {
    pub at: Position,
    pub message: String,
}

impl SyntaxError {
    pub(super) fn new(at: Position, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }
}

/// What to do about a repeated key or an unknown tag.
#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    /// Both are errors, for files that the user can correct.
    Strict,
    /// The last value wins and the tag is dropped, as with kubectl. Published charts rely on that.
    Lenient,
}

impl Node {
    pub fn is_null(&self) -> bool {
        matches!(&self.data, Data::Plain(text) if is_null(text))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        let Data::Map(entries) = &self.data else { return None };
        entries.iter().find(|entry| entry.key == key).map(|entry| &entry.node)
    }

    pub fn text(&self) -> Option<&str> {
        match &self.data {
            Data::Plain(text) | Data::Text(text) if !self.is_null() => Some(text),
            _ => None,
        }
    }

    pub fn to_value(&self, scalars: Scalars) -> Value {
        match &self.data {
            Data::Plain(text) => plain_value(text, scalars),
            Data::Text(text) => text.as_str().into(),
            Data::List(items) => items.iter().map(|item| item.to_value(scalars)).collect(),
            Data::Map(entries) => {
                entries.iter().map(|it| (it.json_key(scalars), it.node.to_value(scalars))).collect()
            }
        }
    }

    /// The bytes that a copy of it is charged, and its depth.
    fn size(&self) -> (usize, usize) {
        let add = |(weight, depth): (usize, usize), (key, node): (usize, &Node)| {
            let size = node.size();
            (weight + key + size.0, depth.max(size.1 + 1))
        };
        let empty = (NODE_WEIGHT, 0);
        match &self.data {
            Data::Plain(text) | Data::Text(text) => (NODE_WEIGHT + text.len(), 0),
            Data::List(items) => items.iter().map(|item| (0, item)).fold(empty, add),
            Data::Map(entries) => entries.iter().map(|e| (e.key.len(), &e.node)).fold(empty, add),
        }
    }
}

/// Gives the documents that are not empty, up to the first syntax error, and the errors found.
pub fn parse(text: &str, strictness: Strictness) -> (Vec<Node>, Vec<SyntaxError>) {
    // Files that were joined keep their byte order marks, each at the start of a line.
    let joined = text.strip_prefix('\u{feff}').unwrap_or(text).replace("\n\u{feff}", "\n");
    let text = &surrogates::mask(&joined);
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        strictness,
        anchors: HashMap::new(),
        copied: 0,
        values: 0,
        errors: Vec::new(),
    };
    let mut documents = Vec::new();
    let end = match limits::check_text(text) {
        Some((line, why)) => Some(SyntaxError::new(Position { line, column: 1 }, why)),
        None => reader.stream(&mut documents).err(),
    };
    reader.errors.extend(end);
    (documents, reader.errors)
}

struct Reader<'t> {
    parser: Parser<'t, StrInput<'t>>,
    strictness: Strictness,
    anchors: HashMap<usize, Node>,
    copied: usize,
    values: usize,
    errors: Vec<SyntaxError>,
}

impl<'t> Reader<'t> {
    fn next(&mut self) -> Result<(Event<'t>, Position), SyntaxError> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.start.into())),
            Some(Err(error)) => Err(SyntaxError::new((*error.marker()).into(), error.info())),
            None => Ok((Event::StreamEnd, Position::START)),
        }
    }

    fn stream(&mut self, documents: &mut Vec<Node>) -> Result<(), SyntaxError> {
        loop {
            match self.next()?.0 {
                Event::StreamEnd => return Ok(()),
                Event::DocumentStart(_) => {
                    documents.extend(self.node(0)?.filter(|node| !node.is_null()));
                }
                _ => {}
            }
        }
    }

    /// The next node, or `None` at the end of the list or map around it.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, SyntaxError> {
        let (event, at) = self.next()?;
        let too_deep = || SyntaxError::new(at, format!("nested more than {MAX_DEPTH} levels deep"));
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let (data, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let plain = match tag.as_ref().map(|tag| (tag.is_yaml_core_schema(), &*tag.suffix))
                {
                    None => style == ScalarStyle::Plain,
                    Some((true, "str" | "timestamp")) => false,
                    Some((true, "int" | "float" | "bool" | "null")) => true,
                    Some(_) if self.strictness == Strictness::Lenient => false,
                    Some(_) => {
                        return Err(SyntaxError::new(
                            at,
                            "unknown tag; quote text that starts with `!`",
                        ));
                    }
                };
                let text = surrogates::unmask(&text, style == ScalarStyle::DoubleQuoted);
                (if plain { Data::Plain(text) } else { Data::Text(text) }, anchor)
            }
            Event::SequenceStart(anchor, _) => {
                let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                (Data::List(items.collect::<Result<_, _>>()?), anchor)
            }
            Event::MappingStart(anchor, _) => (Data::Map(self.entries(depth + 1)?), anchor),
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).cloned();
                let node =
                    node.ok_or_else(|| SyntaxError::new(at, "an alias inside its own anchor"))?;
                if depth + self.count_copy(&node, at)? > MAX_DEPTH {
                    return Err(too_deep());
                }
                (node.data, 0)
            }
            _ => return Ok(None),
        };
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(SyntaxError::new(at, format!("more than {MAX_VALUES} values in one file")));
        }
        let node = Node { at, data };
        if anchor != 0 {
            self.count_copy(&node, at)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    /// Charges a copy of `node` to the limit, and gives its depth.
    fn count_copy(&mut self, node: &Node, at: Position) -> Result<usize, SyntaxError> {
        let (weight, depth) = node.size();
        self.copied += weight;
        if self.copied > MAX_COPIED {
            return Err(SyntaxError::new(at, "aliases expand to too much data"));
        }
        Ok(depth)
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, SyntaxError> {
        let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        while let Some(Node { at, data }) = self.node(depth)? {
            let node =
                self.node(depth)?.ok_or_else(|| SyntaxError::new(at, "a key without a value"))?;
            let is_plain = matches!(data, Data::Plain(_));
            let (Data::Plain(key) | Data::Text(key)) = data else {
                return Err(SyntaxError::new(
                    at,
                    "a key must be text; is this an unfilled template?",
                ));
            };
            if is_plain && key == "<<" {
                merged.extend(merge_sources(node)?);
            } else if seen.insert(key.clone()) || self.strictness == Strictness::Lenient {
                entries.push(Entry { key, is_plain, at, node });
            } else {
                let repeated = SyntaxError::new(at, format!("the key {key:?} is given twice"));
                if self.errors.len() + 1 >= MAX_MISTAKES {
                    return Err(repeated);
                }
                self.errors.push(repeated);
            }
        }
        entries.extend(merged.into_iter().filter(|entry| seen.insert(entry.key.clone())));
        Ok(entries)
    }
}

/// The entries that `<<: node` brings in, those that take precedence first.
fn merge_sources(node: Node) -> Result<Vec<Entry>, SyntaxError> {
    match node.data {
        Data::Map(entries) => Ok(entries),
        Data::List(maps) => {
            Ok(maps.into_iter().map(merge_sources).collect::<Result<Vec<_>, _>>()?.concat())
        }
        _ => Err(SyntaxError::new(node.at, "`<<` takes a map or a list of maps")),
    }
}
