//! Takes out whatever may be a secret, so that the rest can be shown to others.

use nodeup_bundle::{REDACTED, without_logins};
use serde_json::{Value, json};

use crate::spec::{Document, Kind, Shape};

/// The fields in which users put text of their own making: files, scripts and variables.
const FREE_TEXT: &str = "content manifest command environment value configOverride configAdditions \
    extraConfig externalCoreFile additionalConfig";
const OUR_ANNOTATIONS: &str = "openstack.kops.io/";

pub fn document(document: &Document) -> Value {
    let mut value = document.value().clone();
    if document.kind() == Kind::Object {
        let metadata =
            json!({"name": document.name(), "namespace": value["metadata"]["namespace"]});
        return json!({"apiVersion": value["apiVersion"], "kind": value["kind"], "metadata": metadata});
    }
    fields(&mut value, document.kind().shape());
    value
}

fn fields(value: &mut Value, shape: &Shape) {
    match (shape, value) {
        // Nothing is known of a field without effect, and kops has some that hold passwords.
        (Shape::Any, value) => blank(value),
        (Shape::List(shape), Value::Array(items)) => {
            items.iter_mut().for_each(|item| fields(item, shape));
        }
        (_, Value::Object(map)) => {
            for (key, value) in map {
                if FREE_TEXT.split_whitespace().any(|name| name == key) {
                    blank(value);
                } else if key.to_lowercase().ends_with("annotations") {
                    let all = value.as_object_mut().into_iter().flatten();
                    all.filter(|(key, _)| !key.starts_with(OUR_ANNOTATIONS))
                        .for_each(|(_, value)| blank(value));
                } else {
                    fields(value, shape.child(key).unwrap_or(&Shape::Any));
                }
            }
        }
        _ => {}
    }
}

/// Keeps the structure, the keys and the switches.
fn blank(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(blank),
        Value::Object(map) => map.values_mut().for_each(blank),
        Value::String(_) | Value::Number(_) => *value = REDACTED.into(),
        Value::Null | Value::Bool(_) => {}
    }
}

/// Applies [`urls`] to every text within.
pub fn urls_within(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(urls_within),
        Value::Object(map) => {
            let entries = std::mem::take(map).into_iter();
            *map = entries.map(|(key, value)| (urls(&key), value)).collect();
            map.values_mut().for_each(urls_within);
        }
        Value::String(text) => *text = urls(text),
        _ => {}
    }
}

/// Takes the login and the query out of each URL, and out of a proxy's `user:password@host`.
pub fn urls(text: &str) -> String {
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
            assert_eq!(super::urls(text), left);
        }
        for text in ["me@host", "quay.io/a:v1@sha256:ab", "why? é", "https://h/x", ""] {
            assert_eq!(super::urls(text), text);
        }
    }
}
