//! Reads manifests as kubectl does. That is YAML 1.1, in which `0644` is octal and `yes` is true.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};
use serde_json::{Map, Value};

const MAX_DEPTH: usize = 200;
/// Aliases of aliases can make a small file fill the memory.
const MAX_ALIASED_BYTES: usize = 32 << 20;

/// The documents of a file, less the empty ones.
pub fn documents(bytes: &[u8]) -> Result<Vec<Value>> {
    let text = str::from_utf8(bytes).context("not UTF-8")?.trim_start_matches('\u{feff}');
    let parser = Parser::new_from_str(text);
    let mut reader = Reader { parser, anchors: HashMap::new(), aliased_bytes: 0 };
    let mut documents = Vec::new();
    while let Some(document) = reader.node(0)? {
        documents.push(document);
    }
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Value>,
    aliased_bytes: usize,
}

impl Reader<'_> {
    /// `None` ends the list, the map or the file that is being read.
    fn node(&mut self, depth: usize) -> Result<Option<Value>> {
        ensure!(depth < MAX_DEPTH, "the YAML is nested too deeply");
        let (value, anchor) = loop {
            let Some((event, _)) = self.parser.next().transpose()? else { return Ok(None) };
            break match event {
                Event::Scalar(text, ScalarStyle::Plain, anchor, tag)
                    if tag.as_ref().is_none_or(|tag| tag.suffix != "str") =>
                {
                    (plain(&text), anchor)
                }
                Event::Scalar(text, _, anchor, _) => (text.into(), anchor),
                Event::SequenceStart(anchor, _) => {
                    let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                    (items.collect::<Result<_>>()?, anchor)
                }
                Event::MappingStart(anchor, _) => (self.map(depth + 1)?.into(), anchor),
                Event::Alias(anchor) => (self.alias(anchor)?, 0),
                Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => return Ok(None),
                _ => continue,
            };
        };
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(Some(value))
    }

    fn alias(&mut self, anchor: usize) -> Result<Value> {
        let value = self.anchors.get(&anchor).context("an alias refers to itself")?;
        self.aliased_bytes += value.to_string().len();
        ensure!(self.aliased_bytes < MAX_ALIASED_BYTES, "the YAML's aliases expand too far");
        Ok(value.clone())
    }

    fn map(&mut self, depth: usize) -> Result<Map<String, Value>> {
        let mut map = Map::new();
        while let Some(key) = self.node(depth)? {
            let value = self.node(depth)?.unwrap_or_default();
            let key = key.as_str().map_or_else(|| key.to_string(), String::from);
            if key != "<<" {
                map.insert(key, value);
                continue;
            }
            for base in if let Value::Array(bases) = value { bases } else { vec![value] } {
                let Value::Object(base) = base else { bail!("`<<` takes a map or a list of maps") };
                for (key, value) in base {
                    map.entry(key).or_insert(value);
                }
            }
        }
        Ok(map)
    }
}

fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            false.into()
        }
        _ => number(text).unwrap_or_else(|| text.into()),
    }
}

fn number(text: &str) -> Option<Value> {
    text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)).then_some(())?;
    let text = text.replace('_', "");
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
    let whole = prefixed.into_iter().find_map(|(prefix, radix)| {
        let digits = text.strip_prefix(prefix)?;
        let signed_inside = !prefix.is_empty() && digits.starts_with(['+', '-']);
        i64::from_str_radix(digits, radix).ok().filter(|_| !signed_inside)
    });
    // Helm prints large whole numbers as 1e+06, and the API wants them whole.
    let real = || match text.parse::<f64>().ok().filter(|real| real.is_finite())? {
        real if real == (real as i64) as f64 => Some(Value::from(real as i64)),
        real => Some(Value::from(real)),
    };
    whole.map(Value::from).or_else(real)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scalars_mean_what_they_mean_to_kubectl() {
        let text = "[0644, '0644', yes, \"on\", !!str 1, 0x1f, -3, 0, 1e+06, 0.5, 1.2.3, 100m, 0-1, ~, -inf]";
        let expected = json!([
            420, "0644", true, "on", "1", 31, -3, 0, 1000000, 0.5, "1.2.3", "100m", "0-1", null,
            "-inf"
        ]);
        assert_eq!(documents(text.as_bytes()).unwrap(), [expected]);
    }

    #[test]
    fn reads_anchors_merges_repeated_keys_and_empty_documents() {
        let text = "\u{feff}---\n# nothing\n---\na: &base {k: 1, l: 2}\r\nb: {k: 3, <<: *base}\n80: old\n80: new\n---\n";
        let expected = json!({"a": {"k": 1, "l": 2}, "b": {"k": 3, "l": 2}, "80": "new"});
        assert_eq!(documents(text.as_bytes()).unwrap(), [expected]);
    }

    #[test]
    fn fuzz_with_every_single_slip() {
        let text = "a: &a {b: [0x1f, -0o7, 1e3, ~], 'c': !!str 1}\n---\n- <<: [{d: e}]\n- |\n  f\n";
        let slips = [
            "",
            "\n",
            " ",
            "- ",
            ": ",
            "[",
            "}",
            "*a",
            "&a ",
            "? ",
            "!",
            "'",
            "\0",
            "é",
            "99999999999999999999",
        ];
        for (at, slip) in (0..text.len()).flat_map(|at| slips.map(|slip| (at, slip))) {
            let damaged = [&text[..at], slip, &text[at + 1..]].concat();
            if let Ok(documents) = documents(damaged.as_bytes()) {
                assert!(!documents.iter().any(Value::is_null), "{damaged}");
            }
        }
    }

    #[test]
    fn bad_input_is_an_error() {
        let doubling = (0..40).map(|n| format!("- &a{} [*a{n}, *a{n}]\n", n + 1));
        let bomb = format!("- &a0 {}\n{}", "x".repeat(1 << 20), doubling.collect::<String>());
        for text in ["a: [", "&a [*a]", "<<: 1", &"- ".repeat(500), &bomb] {
            assert!(documents(text.as_bytes()).is_err());
        }
    }
}
