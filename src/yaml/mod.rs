//! Reads YAML into values, with the reader that nodeup shares, and prints values as YAML.

mod emit;

pub use nodeup_bundle::yaml::{limits, objects, scalar, tree};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::scalar::Scalars;
use self::tree::{Node, Strictness};
use crate::error::{Error, Result};

/// Reads a single document; an empty text reads as null. Merge keys work, a repeated key is an
/// error, and `1.30` or `007` keep their digits. Syntax errors quote no text: it may be secret.
pub fn from_str<T: DeserializeOwned>(text: &str) -> Result<T> {
    let value = single(text, Scalars::KeepDigits)?;
    // serde_yaml reads `12345` into a string field, as YAML's users expect; serde_json would not.
    serde_yaml::from_str(&emit::document(&value)).map_err(|error| {
        // Its position is in the text made here. The field's path, which it also gives, is right.
        let message = error.to_string();
        Error::new(message.rsplit_once(" at line ").map_or(message.as_str(), |(what, _)| what))
    })
}

/// Reads a single document with every scalar but null as the text it was written as.
pub fn text_tree(text: &str) -> Result<Value> {
    single(text, Scalars::Text)
}

fn single(text: &str, scalars: Scalars) -> Result<Value> {
    match parse(text)?.as_slice() {
        [] => Ok(Value::Null),
        [node] => Ok(node.to_value(scalars)),
        [_, second, ..] => {
            Err(Error::new(format!("line {}: expected one document", second.at.line)))
        }
    }
}

/// Reads a stream of Kubernetes objects with kubectl's scalars, leaving out empty documents.
/// Unlike [`objects`], it refuses a repeated key.
pub fn documents(text: &str) -> Result<Vec<Value>> {
    Ok(parse(text)?.iter().map(|node| node.to_value(Scalars::AsKubectl)).collect())
}

fn parse(text: &str) -> Result<Vec<Node>> {
    let (nodes, errors) = tree::parse(text, Strictness::Strict);
    Error::all(errors.into_iter().map(Error::from))?;
    Ok(nodes)
}

/// Prints one document as kops does, with sorted keys.
pub fn to_string<T: Serialize + ?Sized>(value: &T) -> Result<String> {
    Ok(emit::document(&serde_json::to_value(value)?))
}

/// Prints a stream of documents.
pub fn join<T: Serialize>(values: impl IntoIterator<Item = T>) -> Result<String> {
    let documents: Result<Vec<_>> = values.into_iter().map(|value| to_string(&value)).collect();
    Ok(documents?.join("\n---\n\n"))
}
