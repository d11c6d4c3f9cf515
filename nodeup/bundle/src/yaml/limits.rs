//! How much YAML is read. Each limit is far above real use, and is met before much is allocated.

use std::cell::Cell;

use saphyr_parser::Parser;

pub const MAX_BYTES: usize = 16 << 20;
pub const MAX_DEPTH: usize = 64;
/// Keys count too.
pub const MAX_VALUES: usize = 500_000;
/// What anchors and aliases may copy in all: bytes of text, plus `NODE_WEIGHT` for each node.
pub const MAX_COPIED: usize = 32 << 20;
pub const NODE_WEIGHT: usize = 64;
/// After this many mistakes the rest goes unread.
pub const MAX_MISTAKES: usize = 100;
const MAX_PUNCTUATION: usize = 250_000;

/// The line at which the text cannot be given to the parser, and why.
pub(super) fn check_text(text: &str) -> Option<(usize, String)> {
    if text.len() > MAX_BYTES {
        return Some((1, format!("larger than {} MiB", MAX_BYTES >> 20)));
    }
    // The parser would take a NUL for the end of the text, and drop the rest in silence.
    if let Some((before, _)) = text.split_once('\0') {
        return Some((before.matches('\n').count() + 1, "this line holds a NUL character".into()));
    }
    let dense = format!("more than {MAX_PUNCTUATION} punctuation marks in one value; split it up");
    overlong_value(text).map(|line| (line, dense))
}

/// The parser holds all tokens of a `[...]` or `{...}` before it gives out the first, which can take
/// a hundred times the text's size. So a large text is first parsed on trial, and cut off
/// when too much punctuation goes in without an event coming out.
fn overlong_value(text: &str) -> Option<usize> {
    if text.len() <= MAX_PUNCTUATION {
        return None;
    }
    let marks = Cell::new(0);
    let limited = text.chars().take_while(|&c| {
        marks.set(marks.get() + usize::from(",[]{}:?&*!\"'#-".contains(c)));
        marks.get() <= MAX_PUNCTUATION
    });
    let (mut parser, mut line) = (Parser::new_from_iter(limited), 1);
    // No text within the other limits has more events than this.
    for _ in 0..4 * MAX_VALUES {
        let event = parser.next_event();
        if marks.take() > MAX_PUNCTUATION {
            return Some(line);
        }
        line = event?.ok()?.1.end.line();
    }
    None
}
