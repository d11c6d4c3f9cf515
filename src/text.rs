//! Turns a user's file into text, and fits text into one line of a terminal.

use crate::error::{Error, Result};

/// Decodes UTF-8, or UTF-16 with a byte order mark, which is what PowerShell's `>` writes.
pub fn decode(bytes: &[u8]) -> Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into()),
        _ => Err(Error::new("this is not UTF-8 text").hint("save the file as UTF-8")),
    }
}

/// The same for a PEM file. Its data is ASCII, and the comments around it may be in any encoding.
pub fn decode_pem(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into()
}

/// Names and messages that others wrote must neither break a line nor steer the terminal.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// For an error with its details and hints, where there is room for only one line.
pub fn joined_lines(text: &impl ToString) -> String {
    Vec::from_iter(text.to_string().lines().map(str::trim)).join(": ")
}

/// The first `most` items, and a count of the rest.
pub fn abridged(mut items: Vec<String>, most: usize) -> Vec<String> {
    if items.len() > most {
        let rest = items.split_off(most).len();
        items.push(format!("and {rest} more"));
    }
    items
}

/// In their order, without the repeats.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
