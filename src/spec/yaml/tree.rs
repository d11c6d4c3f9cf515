//! YAML as a tree that remembers where each node was written and leaves scalars as text.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, StrInput};
use serde_json::{Number, Value};

use super::limits::{self, MAX_COPIED, MAX_DEPTH, MAX_MISTAKES, MAX_VALUES, NODE_WEIGHT};

/// Line and column, both from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub line: usize,
    pub column: usize,
}

impl Spot {
    const START: Self = Self { line: 1, column: 1 };
}

impl From<Marker> for Spot {
    fn from(marker: Marker) -> Self {
        Self { line: marker.line(), column: marker.col() + 1 }
    }
}

#[derive(Debug, Clone)]
pub struct Node {
    pub at: Spot,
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
    pub at: Spot,
    pub node: Node,
}

pub struct Fault {
    pub at: Spot,
    pub message: String,
}

/// How to read an unquoted scalar when no type is asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Scalars {
    /// Everything but null is text.
    Text,
    /// A number that would not print as it was written, such as `1.30` or `0644`, is text.
    KeepDigits,
    AsKubectl,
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
                entries.iter().map(|entry| (&entry.key, entry.node.to_value(scalars))).collect()
            }
        }
    }

    /// Its weight and its depth.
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

pub fn is_null(plain: &str) -> bool {
    matches!(plain, "" | "~" | "null" | "Null" | "NULL")
}

/// By YAML 1.1, which kops, kubectl and the `openstack` client all read.
pub fn boolean(plain: &str) -> Option<bool> {
    match plain {
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

pub fn plain_value(text: &str, scalars: Scalars) -> Value {
    if is_null(text) {
        return Value::Null;
    }
    if scalars == Scalars::Text {
        return text.into();
    }
    let exact = text.parse::<Number>().ok().filter(|number| number.to_string() == text);
    let number = exact.or_else(|| (scalars == Scalars::AsKubectl).then(|| loose_number(text))?);
    number.map(Value::Number).or(boolean(text).map(Value::Bool)).unwrap_or_else(|| text.into())
}

fn loose_number(text: &str) -> Option<Number> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return None;
    }
    let text = text.replace('_', "");
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
    let integer = prefixed.iter().find_map(|(prefix, radix)| {
        let digits = text.strip_prefix(prefix)?;
        let signed = !prefix.is_empty() && digits.starts_with(['+', '-']);
        i64::from_str_radix(digits, *radix).ok().filter(|_| !signed)
    });
    integer.map(Number::from).or_else(|| Number::from_f64(text.parse().ok()?))
}

/// Gives the documents that are not empty, up to the first syntax error, and the faults found.
pub fn parse(text: &str) -> (Vec<Node>, Vec<Fault>) {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        copied: 0,
        values: 0,
        faults: Vec::new(),
    };
    let mut documents = Vec::new();
    let end = match limits::obstacle(text) {
        Some((line, why)) => Some(fault(Spot { line, column: 1 }, why)),
        None => reader.stream(&mut documents).err(),
    };
    reader.faults.extend(end);
    (documents, reader.faults)
}

fn fault(at: Spot, message: impl Into<String>) -> Fault {
    Fault { at, message: message.into() }
}

struct Reader<'t> {
    parser: Parser<'t, StrInput<'t>>,
    anchors: HashMap<usize, Node>,
    copied: usize,
    values: usize,
    faults: Vec<Fault>,
}

impl<'t> Reader<'t> {
    fn next(&mut self) -> Result<(Event<'t>, Spot), Fault> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.start.into())),
            Some(Err(error)) => Err(fault((*error.marker()).into(), error.info())),
            None => Ok((Event::StreamEnd, Spot::START)),
        }
    }

    fn stream(&mut self, documents: &mut Vec<Node>) -> Result<(), Fault> {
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
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Fault> {
        let (event, at) = self.next()?;
        let too_deep = || fault(at, format!("nested more than {MAX_DEPTH} levels deep"));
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
                    Some(_) => {
                        return Err(fault(at, "unknown tag; quote text that starts with `!`"));
                    }
                };
                (if plain { Data::Plain(text.into()) } else { Data::Text(text.into()) }, anchor)
            }
            Event::SequenceStart(anchor, _) => {
                let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                (Data::List(items.collect::<Result<_, _>>()?), anchor)
            }
            Event::MappingStart(anchor, _) => (Data::Map(self.entries(depth + 1)?), anchor),
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).cloned();
                let node = node.ok_or_else(|| fault(at, "an alias inside its own anchor"))?;
                if depth + self.count_copy(&node, at)? > MAX_DEPTH {
                    return Err(too_deep());
                }
                (node.data, 0)
            }
            _ => return Ok(None),
        };
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(fault(at, format!("more than {MAX_VALUES} values in one file")));
        }
        let node = Node { at, data };
        if anchor != 0 {
            self.count_copy(&node, at)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    /// Charges a copy of `node` to the limit, and gives its depth.
    fn count_copy(&mut self, node: &Node, at: Spot) -> Result<usize, Fault> {
        let (weight, depth) = node.size();
        self.copied += weight;
        if self.copied > MAX_COPIED {
            return Err(fault(at, "aliases expand to too much data"));
        }
        Ok(depth)
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, Fault> {
        let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        while let Some(Node { at, data }) = self.node(depth)? {
            let node = self.node(depth)?.ok_or_else(|| fault(at, "a key without a value"))?;
            match data {
                Data::Plain(key) if key == "<<" => merged.extend(merge_sources(node)?),
                Data::Plain(key) | Data::Text(key) if seen.contains(&key) => {
                    let repeated = fault(at, format!("the key {key:?} is given twice"));
                    if self.faults.len() + 1 >= MAX_MISTAKES {
                        return Err(repeated);
                    }
                    self.faults.push(repeated);
                }
                Data::Plain(key) | Data::Text(key) => {
                    seen.insert(key.clone());
                    entries.push(Entry { key, at, node });
                }
                _ => return Err(fault(at, "a key must be text; is this an unfilled template?")),
            }
        }
        entries.extend(merged.into_iter().filter(|entry| seen.insert(entry.key.clone())));
        Ok(entries)
    }
}

/// The entries that `<<: node` brings in, the strongest first.
fn merge_sources(node: Node) -> Result<Vec<Entry>, Fault> {
    match node.data {
        Data::Map(entries) => Ok(entries),
        Data::List(maps) => {
            Ok(maps.into_iter().map(merge_sources).collect::<Result<Vec<_>, _>>()?.concat())
        }
        _ => Err(fault(node.at, "`<<` takes a map or a list of maps")),
    }
}
