//! Joins what the templates printed into one YAML stream, and tidies it for `--format-yaml`.

use crate::error::{Error, Result};
use crate::yaml;
use crate::yaml::scalar::Scalars;
use crate::yaml::tree::{self, Data, Strictness, SyntaxError};

pub fn join(texts: Vec<String>) -> String {
    let mut stream = String::new();
    for text in texts.iter().filter(|text| !text.is_empty()) {
        if !stream.is_empty() {
            stream += if stream.ends_with('\n') { "---\n" } else { "\n---\n" };
        }
        stream += text;
    }
    stream
}

/// Each document that is not empty, with sorted keys and without comments.
pub fn formatted(text: &str, path: &str) -> Result<Vec<String>> {
    // kops takes an indented `---` for a separator too, but in a block of text it is none.
    let read = read(text, Strictness::Strict).or_else(|_| read(text, Strictness::Lenient));
    let documents = read.map_err(|problem| {
        Error::new(format!("{path} does not render to YAML documents"))
            .detail(problem)
            .hint("the line is one of the rendered text; leave out --format-yaml to see it")
    })?;
    documents.iter().map(yaml::to_string).collect()
}

fn read(text: &str, strictness: Strictness) -> Result<Vec<serde_json::Value>, String> {
    let mut documents = Vec::new();
    for (lines_before, part) in parts(text, strictness == Strictness::Lenient) {
        let (nodes, errors) = tree::parse(&part, strictness);
        if let Some(SyntaxError { at, message }) = errors.first() {
            return Err(format!("line {}: {message}", lines_before + at.line));
        }
        for node in nodes {
            match &node.data {
                Data::Map(entries) if entries.is_empty() => {}
                Data::Map(_) => documents.push(node.to_value(Scalars::AsKubectl)),
                _ => return Err(format!("line {}: expected a map", lines_before + node.at.line)),
            }
        }
    }
    Ok(documents)
}

/// `{{ end -}}` often leaves the `---` at the end of the line before, and kops splits there too.
fn parts(text: &str, splits_indented: bool) -> Vec<(usize, String)> {
    let (mut parts, mut start, mut part) = (Vec::new(), 0, String::new());
    let separates = |before: &&str| {
        let is_indented = !before.is_empty() && before.trim().is_empty();
        // The last line of a certificate ends in dashes, and so may a comment.
        !before.ends_with('-') && !before.contains('#') && (splits_indented || !is_indented)
    };
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let before = line.strip_suffix("---\n").or(line.strip_suffix("---\r\n")).filter(separates);
        part += before.unwrap_or(line);
        if before.is_some() {
            parts.push((std::mem::replace(&mut start, index + 1), std::mem::take(&mut part)));
        }
    }
    parts.push((start, part));
    parts
}
