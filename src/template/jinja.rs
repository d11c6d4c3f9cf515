//! Renders a `.j2` file. White space is treated as in Ansible, where most such files come from.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::*;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde, ValueKind};
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value};
use serde_json::Value as Json;

use super::functions::kops;
use super::{MISSING_SNIPPET_CURE, MISSING_VALUE_CURE, Renderer, Source};
use crate::channel::Channel;
use crate::error::{Error, Result};
use crate::yaml;

/// As many instructions, or 64 times as many bytes. The largest input that is read takes far less.
const FUEL: u64 = 5_000_000;

pub fn render(renderer: &Renderer, template: &Source) -> Result<String> {
    let mut jinja = Environment::new();
    jinja
        .set_syntax(SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build()?);
    jinja.set_undefined_behavior(match renderer.fails_on_missing {
        true => UndefinedBehavior::Strict,
        false => UndefinedBehavior::Chainable,
    });
    // Debug output would quote the values.
    jinja.set_debug(false);
    jinja.set_fuel(Some(FUEL));
    jinja.set_auto_escape_callback(|_| AutoEscape::None);
    add_functions(&mut jinja, &renderer.outside.channel);
    add_ansible_habits(&mut jinja);
    let snippets = renderer.snippets.iter().map(|it| (it.name().to_owned(), it.text.clone()));
    let snippets = BTreeMap::from_iter(snippets);
    jinja.set_loader(move |name| Ok(snippets.get(name).cloned()));
    let values = Serde(renderer.values.for_jinja());
    let rendered = jinja.render_named_str(&template.path, &template.text, values);
    rendered.map_err(|error| explained(&error, template, &renderer.snippets))
}

fn add_functions(jinja: &mut Environment, channel: &Arc<Channel>) {
    let (first, second) = (channel.clone(), channel.clone());
    jinja.add_function(kops::DEFAULT_VERSION, move || passed(kops::default_version(&first)));
    jinja.add_function(kops::UPGRADE_VERSION, move |from: String| {
        passed(kops::upgrade_version(&second, &from))
    });
    jinja.add_function(kops::IMAGE, |_: &[Value]| passed(Err::<(), _>(kops::no_image())));
}

/// The few of Ansible's filters and Python's methods that manifests are commonly made with.
fn add_ansible_habits(jinja: &mut Environment) {
    jinja.add_filter("b64encode", |text: &str| BASE64_STANDARD.encode(text));
    jinja.add_filter("from_json", |text: &str| {
        passed(serde_json::from_str::<Json>(text)).map(|json| Value::from(Serde(json)))
    });
    jinja.add_filter("to_json", |value: Value| passed(serde_json::to_string(&value)));
    // Options such as `indent=2` change only the layout, so they are passed over.
    jinja.add_filter("to_nice_json", |value: Value, _: Kwargs| {
        passed(serde_json::to_string_pretty(&value))
    });
    for name in ["to_yaml", "to_nice_yaml"] {
        jinja.add_filter(name, |value: Value, _: Kwargs| passed(yaml::to_string(&value)));
    }
    jinja.set_unknown_method_callback(|_, map, method, arguments| {
        let entry = |key: Value| Ok(Value::from(vec![key.clone(), map.get_item(&key)?]));
        match (map.kind(), method, arguments) {
            (ValueKind::Map, "keys", []) => Ok(map.try_iter()?.collect()),
            (ValueKind::Map, "values", []) => {
                map.try_iter()?.map(|key| map.get_item(&key)).collect()
            }
            (ValueKind::Map, "items", []) => map.try_iter()?.map(entry).collect(),
            (ValueKind::Map, "get", [key, fallback @ ..]) => {
                let found = Some(map.get_item(key)?).filter(|it| !it.is_undefined());
                Ok(found.or(fallback.first().cloned()).unwrap_or(Value::from(())))
            }
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    });
}

fn passed<T>(result: Result<T, impl ToString>) -> Result<T, minijinja::Error> {
    result.map_err(|error| minijinja::Error::new(ErrorKind::InvalidOperation, error.to_string()))
}

/// An error in a snippet comes wrapped in one for each `include` that led there.
fn explained(outer: &minijinja::Error, template: &Source, snippets: &[Source]) -> Error {
    let chain = std::iter::successors(Some(outer), |error| {
        std::error::Error::source(*error)?.downcast_ref()
    });
    let inner = chain.last().unwrap_or(outer);
    let snippet = snippets.iter().rfind(|it| Some(it.name()) == inner.name());
    let source = snippet.filter(|_| inner.name() != Some(&template.path)).unwrap_or(template);
    let (path, line) = (&source.path, inner.line().unwrap_or(1));
    let problem = match inner.detail() {
        Some(detail) => format!("{}: {detail}", inner.kind()),
        None => inner.kind().to_string(),
    };
    let error = Error::new(format!("{path}:{line}: {problem}"));
    match inner.kind() {
        ErrorKind::UndefinedError => error.hint(MISSING_VALUE_CURE),
        ErrorKind::TemplateNotFound => error.hint(MISSING_SNIPPET_CURE),
        ErrorKind::UnknownFilter | ErrorKind::UnknownFunction | ErrorKind::UnknownMethod => error
            .hint(
                "beyond Jinja's filters there are b64encode, from_json, to_json, to_nice_json, \
                 to_yaml and to_nice_yaml",
            ),
        ErrorKind::OutOfFuel => error.hint("a loop, a width or a repeat there is far too large"),
        ErrorKind::SyntaxError => {
            error.hint("this is read as Jinja, since the template ends in .j2")
        }
        _ => error,
    }
}
