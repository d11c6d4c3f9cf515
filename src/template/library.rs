//! Parses a Go template and its snippets into the named bodies that they can call.

use std::collections::BTreeMap;

use gotmpl::TemplateError;
use gotmpl::parse::{ListNode, Parser};

use super::{MISSING_SNIPPET_CURE, Source, blocks, suggest};
use crate::error::{Error, Result};

pub struct Body<'a> {
    pub path: &'a str,
    pub nodes: ListNode,
}

pub struct Library<'a> {
    pub main: Body<'a>,
    named: BTreeMap<String, Body<'a>>,
}

impl<'a> Library<'a> {
    /// As in kops, snippets come last, so that their `define` replaces the template's `block`.
    pub fn parse(template: &'a Source, snippets: &'a [Source]) -> Result<Self> {
        let mut named = BTreeMap::new();
        let main = parse(template, &mut named)?;
        // Of two snippets with one name, the earlier is not even read.
        let by_name = BTreeMap::from_iter(snippets.iter().map(|it| (it.name(), it)));
        for (name, snippet) in by_name.into_iter().filter(|(_, it)| !it.is_jinja()) {
            let body = parse(snippet, &mut named)?;
            define(&mut named, name, body);
        }
        Ok(Self { main, named })
    }

    pub fn find(&self, name: &str) -> Result<&Body<'a>> {
        self.named.get(name).ok_or_else(|| {
            let error = Error::new(format!("there is no snippet or template `{name}`"));
            suggest(error, name, self.named.keys().map(String::as_str)).hint(MISSING_SNIPPET_CURE)
        })
    }
}

fn parse<'a>(source: &'a Source, named: &mut BTreeMap<String, Body<'a>>) -> Result<Body<'a>> {
    let path = &source.path;
    let explain = |error| {
        let problem = match error {
            TemplateError::Parse { line, message, .. }
            | TemplateError::Lex { line, message, .. } => format!("{path}:{line}: {message}"),
            other => format!("{path}: {other}"),
        };
        Error::new(problem).hint("this is read as a Go template; a Jinja file's name ends in .j2")
    };
    let parser = Parser::new(&source.text, "{{", "}}").map_err(explain)?;
    blocks::check(source)?;
    let (nodes, definitions) = parser.parse().map_err(explain)?;
    for definition in definitions {
        define(named, &definition.name, Body { path, nodes: definition.body });
    }
    Ok(Body { path, nodes })
}

/// A blank body replaces no other.
fn define<'a>(named: &mut BTreeMap<String, Body<'a>>, name: &str, body: Body<'a>) {
    if !body.nodes.is_empty_tree() || !named.contains_key(name) {
        named.insert(name.into(), body);
    }
}
