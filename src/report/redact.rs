//! Takes out whatever may be a secret, so that the rest can be shown to others.

use nodeup_bundle::REDACTED;
use serde_json::{Value, json};

use crate::spec::{Document, FieldEdit, Kind, Shape};
use crate::text::redact_urls;

/// The fields in which users put text of their own making: files, scripts and variables.
const FREE_TEXT: &str = "content manifest command environment value configOverride configAdditions \
    extraConfig externalCoreFile additionalConfig";
const OUR_ANNOTATIONS: &str = "openstack.kops.io/";

/// The fields that hold a file, or a part of one. A hook's are written into its unit.
const FILES: &str = "content manifest command environment configOverride externalCoreFile \
    additionalConfig";
/// A value is taken for a secret if its name has one of these in it, or a word that ends in one of
/// the short ones.
const SECRET_NAMES: &str = "password passwd passphrase secret token credential private bearer \
    authorization cookie";
const SECRET_ENDINGS: &str = "key keys auth pass pwd pw psk dsn";

/// A changed setting's value, as a plan shows it: all of it, but for secrets and files' contents.
pub fn setting(edit: &FieldEdit, value: &Value) -> Value {
    let name = edit.field.rsplit('.').next().unwrap_or_default();
    let is_file = FILES.split_whitespace().any(|it| it == name) && !edit.field.contains("addons[]");
    let is_secret_object = edit.document.starts_with("secret/") && !edit.path.is_empty();
    // Under `kubectl apply`'s annotation stands the whole object again.
    let is_copy = edit.path.ends_with("last-applied-configuration");
    let is_binary = edit.kind == Kind::Object && edit.path.starts_with("binaryData.");
    // A selector's `key` names a label, and mirrors and name servers go by host.
    let is_open = ["tolerations[", "matchExpressions[", "registryMirrors.", "stubDomains."];
    let is_open = is_open.iter().any(|part| edit.path.contains(part));
    let is_named_so = !is_open && edit.names.iter().any(|name| looks_secret(name));
    let is_switch = ["true", "false"].iter().any(|word| value == word);
    let mut value = value.clone();
    if is_file || is_secret_object || is_copy || is_binary || is_named_so && !is_switch {
        blank(&mut value);
    }
    hide_within(&mut value);
    urls_within(&mut value);
    value
}

fn looks_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphabetic());
    SECRET_NAMES.split_whitespace().any(|part| name.contains(part))
        || words.any(|word| SECRET_ENDINGS.split_whitespace().any(|end| word.ends_with(end)))
}

/// Hides text of several lines, which is a file, and what follows a secret's name in a list of
/// arguments, as in `--password=x`.
fn hide_within(value: &mut Value) {
    match value {
        Value::String(text) if text.trim().contains('\n') => blank(value),
        Value::String(text) => {
            let names = text.match_indices('=').map(|(at, _)| at);
            let name =
                |at: usize| text[..at].rsplit([' ', '=', ',', ';']).next().unwrap_or_default();
            if let Some(at) = names.into_iter().find(|at| looks_secret(name(*at))) {
                *text = format!("{}={REDACTED}", &text[..at]);
            }
        }
        Value::Array(items) => {
            let mut follows_flag = false;
            for item in items {
                let flag = item.as_str().filter(|it| it.starts_with('-') && !it.contains('='));
                if std::mem::replace(&mut follows_flag, flag.is_some_and(looks_secret)) {
                    blank(item);
                }
                hide_within(item);
            }
        }
        // A block that takes the place of a plain value is not taken apart, so nothing is known of it.
        Value::Object(_) => blank(value),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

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

/// Applies [`redact_urls`] to every text within.
pub fn urls_within(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(urls_within),
        Value::Object(map) => {
            let entries = std::mem::take(map).into_iter();
            *map = entries.map(|(key, value)| (redact_urls(&key), value)).collect();
            map.values_mut().for_each(urls_within);
        }
        Value::String(text) => *text = redact_urls(text),
        _ => {}
    }
}
