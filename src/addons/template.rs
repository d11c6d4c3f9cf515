//! The templates under `channels/addons`. Whatever one prints is escaped for its file's language,
//! so no template has to remember to.

use std::sync::LazyLock;

use base64::prelude::*;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Rest, Serde, ValueKind};
use minijinja::{AutoEscape, Environment, ErrorKind, Output, State, UndefinedBehavior, Value};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::error::{Error, Result};
use crate::spec::flag_text;
use crate::yaml;

macro_rules! templates {
    ($($name:literal)*) => {
        [$(($name, include_str!(concat!("../../channels/addons/", $name)))),*]
    };
}

const TEMPLATES: &[(&str, &str)] = &templates![
    "calico.yaml" "cert-manager.yaml" "cilium.yaml" "cinder-csi.conf" "cinder-csi.yaml"
    "cloud-controller.conf" "cloud-controller.yaml" "cluster-autoscaler.yaml" "coredns.Corefile"
    "coredns.yaml" "flannel.yaml" "global.conf" "kube-proxy.yaml" "metrics-server.yaml"
    "node-local-dns.Corefile" "node-local-dns.yaml" "node-problem-detector.yaml" "snapshot-class.yaml"
    "snapshot-controller.yaml" "storage-class.yaml"
];

type Checked<T> = Result<T, minijinja::Error>;

/// What an add-on's template says. A key whose value is null is left out, so upstream's default holds.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rendered {
    /// Present if upstream publishes a chart.
    pub values: Option<Json>,
    pub patches: Vec<Json>,
    pub objects: Vec<Json>,
}

pub fn render(addon: &str, context: &Json) -> Result<Rendered> {
    static JINJA: LazyLock<Result<Environment>> = LazyLock::new(environment);
    let jinja = JINJA.as_ref().map_err(Error::clone)?;
    let text = jinja.get_template(&format!("{addon}.yaml"))?.render(Serde(context))?;
    let mut document = yaml::documents(&text)?.pop().unwrap_or_default();
    drop_nulls(&mut document);
    Ok(serde_json::from_value(document)?)
}

fn environment() -> Result<Environment<'static>> {
    let mut templates = Environment::new();
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    // Debug output would quote the credential.
    templates.set_debug(false);
    templates.set_auto_escape_callback(|_| AutoEscape::None);
    templates.set_formatter(print);
    templates.add_function("env", env);
    templates.add_function("flags", flags);
    templates.add_filter("get", get);
    templates
        .add_filter("base64", |text: Option<&str>| text.map(|text| BASE64_STANDARD.encode(text)));
    templates.set_loader(|name| {
        Ok(TEMPLATES.iter().find(|(known, _)| *known == name).map(|(_, text)| text.to_string()))
    });
    Ok(templates)
}

fn drop_nulls(value: &mut Json) {
    match value {
        Json::Object(map) => {
            map.retain(|_, value| !value.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Json::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

fn print(out: &mut Output, state: &mut State, value: &Value) -> Checked<()> {
    let json = to_json(value)?;
    let text = match state.name().rsplit('.').next() {
        Some("yaml") => yaml_literal(&json),
        _ if value.is_safe() => flag_text(&json),
        Some("conf") => gcfg_value(&flag_text(&json)),
        _ => corefile_words(&json)?,
    };
    Ok(out.write_str(&text)?)
}

/// JSON is YAML, once the characters that YAML forbids or takes for line breaks are escaped.
fn yaml_literal(value: &Json) -> String {
    let escape = |c: char| match c {
        ' '..='~' => c.to_string(),
        _ => format!("\\U{:08x}", u32::from(c)),
    };
    value.to_string().chars().map(escape).collect()
}

/// These four are all the escapes that gcfg, the reader of `cloud.conf`, knows.
fn gcfg_value(text: &str) -> String {
    let escaped =
        text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\t', r"\t");
    format!("\"{escaped}\"")
}

/// Names and addresses need no quotes, so text that would is a mistake.
fn corefile_words(value: &Json) -> Checked<String> {
    if let Json::Array(items) = value {
        return Ok(items.iter().map(corefile_words).collect::<Checked<Vec<_>>>()?.join(" "));
    }
    let word = flag_text(value);
    if word.is_empty() || !word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/[]".contains(c))
    {
        let problem = format!("{value} in spec.kubeDNS is not a DNS name or a server's address");
        return Err(minijinja::Error::new(ErrorKind::InvalidOperation, problem));
    }
    Ok(word)
}

/// Strict mode lets an undefined value sit inside a map or list; this does not.
fn to_json(value: &Value) -> Checked<Json> {
    match value.kind() {
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        ValueKind::Map => value
            .try_iter()?
            .map(|key| Ok((key.to_string(), to_json(&value.get_item(&key)?)?)))
            .collect(),
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.map(|item| to_json(&item)).collect()
        }
        _ => serde_json::to_value(value).map_err(|_| ErrorKind::BadSerialization.into()),
    }
}

/// The entries that have a value. Kubernetes would expand `$(NAME)` in them, but for the second `$`.
fn settings(maps: &[Value]) -> Checked<Vec<(String, String)>> {
    let maps = maps.iter().map(to_json).collect::<Checked<Vec<_>>>()?;
    let entries = maps.iter().filter_map(Json::as_object).flatten();
    let entries = entries.map(|(name, value)| (name.clone(), flag_text(value).replace('$', "$$")));
    Ok(entries.filter(|(_, value)| !value.is_empty()).collect())
}

fn env(maps: Rest<Value>) -> Checked<Value> {
    let variable = |(name, value)| Value::from(Serde(json!({"name": name, "value": value})));
    Ok(settings(&maps)?.into_iter().map(variable).collect())
}

fn flags(maps: Rest<Value>) -> Checked<Vec<String>> {
    Ok(settings(&maps)?.into_iter().map(|(name, value)| format!("--{name}={value}")).collect())
}

/// A key of a block that holds only what the user wrote, or that may be absent altogether.
fn get(block: &Value, key: &str) -> Checked<Value> {
    Ok(Serde(&to_json(block)?[key]).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(name: &str, source: &str, text: &str) -> Checked<String> {
        environment().unwrap().render_named_str(name, source, Serde(json!({"text": text})))
    }

    #[test]
    fn text_stays_text_in_yaml() {
        for text in
            ["a: b\n- c", "\"'\\", "{{ x }} #", "yes", "1.30", "\u{7f}\u{85}\u{2028}é🦀\0", ""]
        {
            let document = rendered("t.yaml", "key: {{ text }}", text).unwrap();
            assert_eq!(yaml::from_str::<Json>(&document).unwrap(), json!({"key": text}));
        }
    }

    #[test]
    fn text_stays_text_in_cloud_conf() {
        let line = rendered("t.conf", "key={{ text }}", "a\"b\\c;#\n[Global]\t").unwrap();
        assert_eq!(line, r#"key="a\"b\\c;#\n[Global]\t""#);
    }

    #[test]
    fn a_corefile_takes_only_names_and_addresses() {
        assert_eq!(
            rendered("t.Corefile", "{{ [text, 53] }}", "tls://[::1]").unwrap(),
            "tls://[::1] 53"
        );
        assert!(rendered("t.Corefile", "{{ text }}", "a.test {\n}").is_err());
    }

    #[test]
    fn a_misspelt_name_is_an_error_wherever_it_stands() {
        for source in
            ["{{ txet }}", "{{ [txet] }}", "{{ env({'A': txet}) }}", "{{ txet | get('a') }}"]
        {
            assert!(rendered("t.yaml", source, "").is_err(), "{source}");
        }
    }
}
