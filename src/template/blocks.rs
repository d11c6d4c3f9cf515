//! Checks that the blocks of a Go template pair up.
//!
//! gotmpl's parser takes a stray `end` for the end of the file, and drops the rest in silence. It
//! also lets a block stay open, and runs out of stack on a long chain of `else if`.

use regex_lite::Regex;

use super::Source;
use crate::error::{Error, Result};

const MAX_DEPTH: usize = 150;

/// A comment, or else an action with its first two words. A quoted `}}` ends neither.
const ACTION: &str = r#"(?sx) \{\{ -? \s*
    (?: /\* .*? \*/ [^}]*
      | (\w*) \s* (\w*) (?: "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | `[^`]*` | [^"'`] )*?
    ) \}\}"#;

struct Block<'a> {
    keyword: &'a str,
    offset: usize,
    /// Each `else if` adds a level.
    depth: usize,
    has_else: bool,
}

pub fn check(Source { path, text }: &Source) -> Result<()> {
    let refuse = |offset: usize, problem: &str, cure: &str| {
        let line = text[..offset].matches('\n').count() + 1;
        Err(Error::new(format!("{path}:{line}: {problem}")).hint(cure))
    };
    let pairing = "each `if`, `range`, `with`, `define` and `block` takes one `{{ end }}`";
    let mut open: Vec<Block> = Vec::new();
    for action in Regex::new(ACTION)?.captures_iter(text) {
        let offset = action.get(0).map_or(0, |whole| whole.start());
        let [keyword, next] = [1, 2].map(|at| action.get(at).map_or("", |word| word.as_str()));
        match (keyword, open.last_mut()) {
            ("if" | "range" | "with" | "define" | "block", outer) => {
                let depth = outer.map_or(0, |outer| outer.depth) + 1;
                open.push(Block { keyword, offset, depth, has_else: false });
            }
            ("end", Some(_)) => drop(open.pop()),
            ("else", Some(block))
                if !block.has_else && !["define", "block"].contains(&block.keyword) =>
            {
                block.has_else = next.is_empty();
                block.depth += 1;
            }
            ("end" | "else", _) => {
                return refuse(offset, &format!("this `{keyword}` belongs to no block"), pairing);
            }
            _ => {}
        }
        if open.last().is_some_and(|block| block.depth > MAX_DEPTH) {
            let problem = format!("blocks and `else if` are more than {MAX_DEPTH} deep");
            return refuse(offset, &problem, "put the choices into a map, and use `index`");
        }
    }
    match open.pop() {
        Some(block) => {
            refuse(block.offset, &format!("this `{}` has no `end`", block.keyword), pairing)
        }
        None => Ok(()),
    }
}
