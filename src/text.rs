//! Turns a user's file into text, and fits text into one line of a terminal.

use std::time::Duration;

use jiff::SignedDuration;
use nodeup_bundle::{REDACTED, without_logins};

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

/// To the second, as in `1h 2m 3s`.
pub fn rounded(time: Duration) -> String {
    format!("{:#}", SignedDuration::from_secs(time.as_secs_f64().round() as i64))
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

/// Takes the login and the query out of each URL, and out of a proxy's `user:password@host`.
pub fn redact_urls(text: &str) -> String {
    let word = |word: &str| match word.split_once('?') {
        Some((open, _)) if open.contains('/') => {
            format!("{open}?{REDACTED}{}", &word[word.trim_end().len()..])
        }
        _ => word.to_owned(),
    };
    without_logins(text).split_inclusive(char::is_whitespace).map(word).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn urls_lose_logins_and_queries_and_other_text_stays() {
        for (text, left) in [
            ("GET https://h/x?sig=1&e=2 failed\n", "GET https://h/x?REDACTED failed\n"),
            ("https://me:p@ss@h/x", "https://REDACTED@h/x"),
            ("https://token@h", "https://REDACTED@h"),
            ("me:pw@proxy", "REDACTED@proxy"),
            ("/v1/a/b?temp_url_sig=1", "/v1/a/b?REDACTED"),
        ] {
            assert_eq!(super::redact_urls(text), left);
        }
        for text in ["me@host", "quay.io/a:v1@sha256:ab", "why? é", "https://h/x", ""] {
            assert_eq!(super::redact_urls(text), text);
        }
    }
}
