//! The settings and versions that a plan changes, as text and as a part of its JSON.

use std::collections::BTreeSet;
use std::fmt;

use console::style;
use serde::Serialize;
use serde_json::Value;

use crate::decide::{Setting, SpecChanges, VersionMove};
use crate::report::redact;
use crate::spec::Kind;
use crate::text::{one_line, redact_urls};

/// Paths longer than this push their own values to the right, not everybody's.
const WIDEST_PATH: usize = 48;

/// It holds no secret.
#[derive(Default, Serialize)]
pub struct SettingsReport {
    settings: Vec<SettingLine>,
    versions: Vec<VersionMove>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SettingLine {
    #[serde(skip)]
    kind: Kind,
    document: String,
    path: String,
    old: Option<Value>,
    new: Option<Value>,
    class: &'static str,
    instance_groups: BTreeSet<String>,
    note: Option<&'static str>,
}

impl From<&SpecChanges> for SettingsReport {
    fn from(changes: &SpecChanges) -> Self {
        let setting = |Setting { edit, servers, note }: &Setting| SettingLine {
            kind: edit.kind,
            document: edit.document.clone(),
            path: redact_urls(&edit.path),
            old: edit.old.as_ref().map(|value| redact::setting(edit, value)),
            new: edit.new.as_ref().map(|value| redact::setting(edit, value)),
            class: edit.class.word(),
            instance_groups: servers.values().cloned().collect(),
            note: *note,
        };
        let settings = changes.settings.iter().map(setting).collect();
        Self { settings, versions: changes.versions.clone() }
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => "(none)".into(),
        Value::String(text) if !text.is_empty() => text.clone(),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(text)).join(", ")),
        value => value.to_string(),
    }
}

/// Each line has a name, the old and the new value, and a note.
fn write_list(out: &mut fmt::Formatter<'_>, heading: &str, lines: Vec<[String; 4]>) -> fmt::Result {
    if lines.is_empty() {
        return Ok(());
    }
    let widths = lines.iter().map(|[name, ..]| name.len());
    let width = widths.filter(|width| *width <= WIDEST_PATH).max().unwrap_or(0);
    writeln!(out, "{heading}")?;
    for line in lines {
        let [name, old, new, note] = line.map(|part| one_line(&part));
        let note = if note.is_empty() { note } else { format!("  ({note})") };
        writeln!(out, "  {name:width$}  {} -> {}{note}", style(old).red(), style(new).green())?;
    }
    writeln!(out)
}

impl fmt::Display for SettingsReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let setting = |line: &SettingLine| {
            let SettingLine { document, path, instance_groups, .. } = line;
            let name = match line.kind {
                Kind::Cluster => path.clone(),
                _ => format!("{document} {path}").trim_end().into(),
            };
            let twins =
                self.settings.iter().filter(|it| it.document == *document && it.path == *path);
            let note = match line.note {
                None if twins.count() > 1 && !instance_groups.is_empty() => {
                    format!("in {}", Vec::from_iter(instance_groups.iter().cloned()).join(", "))
                }
                note => note.unwrap_or_default().into(),
            };
            let [old, new] =
                [&line.old, &line.new].map(|it| text(it.as_ref().unwrap_or(&Value::Null)));
            [name, old, new, note]
        };
        let version = |VersionMove { component, old, new, wait, .. }: &VersionMove| {
            [component.clone(), old.clone(), new.clone(), wait.clone().unwrap_or_default()]
        };
        write_list(out, "Settings:", self.settings.iter().map(setting).collect())?;
        write_list(out, "Versions:", self.versions.iter().map(version).collect())
    }
}
