//! The YAML reader of both programs, so that a file means the same to each.

pub mod limits;
pub mod scalar;
mod surrogates;
#[cfg(test)]
mod tests;
pub mod tree;

use serde_json::Value;

use self::scalar::Scalars;
use self::tree::{Position, Strictness, SyntaxError};

/// Reads an add-on's manifest as kubectl does, leaving out empty documents.
pub fn objects(bytes: &[u8]) -> Result<Vec<Value>, SyntaxError> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        return Err(SyntaxError::new(Position::START, "this is not UTF-8 text"));
    }
    let (nodes, mut errors) = tree::parse(&text, Strictness::Lenient);
    let values = || Ok(nodes.iter().map(|node| node.to_value(Scalars::AsKubectl)).collect());
    errors.pop().map_or_else(values, Err)
}
