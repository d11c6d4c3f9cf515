//! The values that templates are filled with: files first, then `--set`, then `--set-string`.

use serde_json::{Map, Value as Json};

use super::value::{Value, with_floats};
use super::{Source, set};
use crate::error::{Context, Error, Result};
use crate::yaml::scalar::Scalars;
use crate::yaml::tree::{self, Data, Strictness};

const CLUSTER_NAME: &str = "clusterName";

#[derive(Default)]
pub struct Values {
    /// As kops reads them, with `1.30` as the float 1.3.
    go: Map<String, Json>,
    /// Jinja has no kops to agree with, so its numbers keep their digits.
    jinja: Map<String, Json>,
}

impl Values {
    pub fn read(files: &[Source], sets: &[String], string_sets: &[String]) -> Result<Self> {
        let mut values = Self::default();
        for file in files {
            values.add(&file.text).context(|| format!("could not read {}", file.path))?;
        }
        for (flag, lines, is_typed) in [("--set", sets, true), ("--set-string", string_sets, false)]
        {
            for (index, line) in lines.iter().enumerate() {
                for tree in [&mut values.go, &mut values.jinja] {
                    set::apply(line, is_typed, tree)
                        .context(|| format!("could not read {flag} number {}", index + 1))?;
                }
            }
        }
        Ok(values)
    }

    /// As in kops, a repeated key is no error, and only the first document counts.
    fn add(&mut self, text: &str) -> Result<()> {
        let (documents, errors) = tree::parse(text, Strictness::Lenient);
        Error::all(errors.into_iter().map(Error::from))?;
        let Some(document) = documents.first() else { return Ok(()) };
        if !matches!(document.data, Data::Map(_)) {
            return Err(Error::new(format!("line {}: expected a map", document.at.line))
                .hint("write each value as `name: value`"));
        }
        merge(&mut self.go, with_floats(document.to_value(Scalars::AsKubectl)));
        merge(&mut self.jinja, document.to_value(Scalars::KeepDigits));
        Ok(())
    }

    /// A name among the values wins over the command line's.
    pub fn has_cluster_name(&self) -> bool {
        self.go.get(CLUSTER_NAME).is_some_and(Json::is_string)
    }

    pub fn set_cluster_name(&mut self, name: &str) {
        self.go.insert(CLUSTER_NAME.into(), name.into());
        self.jinja.insert(CLUSTER_NAME.into(), name.into());
    }

    /// A top-level value as a Go template prints it, or `null`.
    pub fn printed(&self, name: &str) -> Result<String> {
        self.go.get(name).map_or(Ok("null".into()), |value| Value::from(value).printed())
    }

    pub(super) fn for_go(&self) -> Value {
        Value::map(self.go.iter().map(|(key, value)| (key, value.into())))
    }

    pub(super) fn for_jinja(&self) -> &Map<String, Json> {
        &self.jinja
    }
}

/// Maps are merged. Anything else, a list or a null too, replaces what was there.
fn merge(lower: &mut Map<String, Json>, upper: Json) {
    let Json::Object(upper) = upper else { return };
    for (key, value) in upper {
        match lower.get_mut(&key) {
            Some(Json::Object(inner)) if value.is_object() => merge(inner, value),
            _ => drop(lower.insert(key, value)),
        }
    }
}
