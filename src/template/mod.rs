//! Renders a user's templates into manifests: Go templates as kops does, and `.j2` files as Jinja.

mod blocks;
mod documents;
mod evaluate;
mod functions;
mod jinja;
mod library;
mod lookup;
mod set;
#[cfg(test)]
mod tests;
mod value;
mod values;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

pub use self::values::Values;
use crate::channel::Channel;
use crate::error::Result;
use crate::spec::suggest;

/// A template, a snippet or a file of values.
pub struct Source {
    pub path: String,
    pub text: String,
}

impl Source {
    /// A snippet goes by this name, whichever folder it is in.
    fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    fn is_jinja(&self) -> bool {
        self.path.ends_with(".j2")
    }
}

/// All that a template can learn beyond its values.
pub struct Outside {
    pub channel: Arc<Channel>,
    pub now: Timestamp,
    pub environment: BTreeMap<String, String>,
    pub random: fn() -> Result<[u8; 16]>,
}

pub struct Renderer {
    pub values: Values,
    pub snippets: Vec<Source>,
    pub outside: Outside,
    pub fails_on_missing: bool,
    pub formats_yaml: bool,
}

impl Renderer {
    /// One stream of YAML documents, in the order of the templates.
    pub fn render(&self, templates: &[Source]) -> Result<String> {
        // As in kops, what one Go template changes with `set` or `merge` is there for the next.
        let root = self.values.for_go();
        let mut rendered = Vec::new();
        for template in templates {
            let text = match template.is_jinja() {
                true => jinja::render(self, template)?,
                false => evaluate::render(self, template, &root)?,
            };
            match self.formats_yaml {
                true => rendered.extend(documents::formatted(&text, &template.path)?),
                false => rendered.push(text),
            }
        }
        Ok(documents::join(rendered))
    }
}

const MISSING_VALUE_CURE: &str = "give it with --values or --set, or pass --fail-on-missing=false";
const MISSING_SNIPPET_CURE: &str =
    "pass its folder with --snippets, and name it by its file name alone";
