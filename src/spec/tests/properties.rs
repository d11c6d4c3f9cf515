use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::spec::shape::Shape;

const TRICKY: &[&str] = &[
    "",
    " ",
    "\n",
    "\r",
    "\t",
    "- ",
    ": ",
    ":",
    "#",
    "'",
    "\"",
    "\\",
    "[",
    "]",
    "{",
    "}",
    ",",
    "&a ",
    "*a",
    "<<",
    "|",
    ">",
    "? ",
    "---",
    "...",
    "%",
    "~",
    "no",
    "null",
    "0",
    "1.30",
    "e3",
    "_",
    ".",
    "/",
    "=",
    "a",
    "é",
    "\u{85}",
    "\u{2028}",
    "\u{feff}",
    "\u{a0}",
    "🦀",
    "0.0.0.0/0",
    "255.255.255.255/32",
];

fn text() -> impl Strategy<Value = String> {
    prop::collection::vec(select(TRICKY), 0..6).prop_map(|parts| parts.concat())
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        6 => text().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => select(vec![json!(null), json!(true), json!(1.5), json!(3), json!("k".repeat(1100))]),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

/// Every path that a document of this shape can have, as its keys; "" stands for a list's item.
fn paths(shape: &Shape) -> Vec<Vec<&str>> {
    let children: Vec<(&str, &Shape)> = match shape {
        Shape::Block(block) => block.fields.iter().map(|(key, f)| (&**key, f.shape())).collect(),
        Shape::List(item) => vec![("", item)],
        Shape::Map(value) => vec![("key", value)],
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(key, shape)| {
        paths(shape).into_iter().map(move |rest| [vec![key], rest].concat())
    });
    below.chain([Vec::new()]).collect()
}

/// The shape and the typed structs are two readings of one schema. They must agree on every field.
#[test]
fn whatever_passes_the_check_fits_the_typed_view() {
    let samples = [
        json!("1"),
        json!("1s"),
        json!("0.0.0.0/0"),
        json!(-1),
        json!(70_000),
        json!(null),
        json!({}),
    ];
    let stored = stored();
    for document in [stored.cluster(), stored.group("workers").unwrap()] {
        for path in paths(document.kind().shape()).iter().filter(|p| p.first() == Some(&"spec")) {
            for sample in &samples {
                let nest = |inner, key: &&str| {
                    if key.is_empty() { json!([inner]) } else { json!({*key: inner}) }
                };
                let mut value = path.iter().rev().fold(sample.clone(), nest);
                for key in ["apiVersion", "kind", "metadata"] {
                    value[key] = document.value()[key].clone();
                }
                let mut manifests = Manifests::new(Document::new("Cluster", json!({}), json!({})));
                manifests.put(Document::with_value(value));
                assert!(manifests.view().is_ok(), "{path:?} = {sample}");
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn two_readers_get_back_what_was_printed(value in value(), long_key in any::<bool>()) {
        let value = json!({"k".repeat(if long_key { 1100 } else { 1 }): value, "z": 1});
        let printed = yaml::to_string(&value).unwrap();
        prop_assert_eq!(&serde_yaml::from_str::<Value>(&printed).unwrap(), &value);
        prop_assert_eq!(yaml::documents(&printed).unwrap(), [value]);
    }

    #[test]
    fn a_damaged_file_is_refused_or_survives_printing(at: Index, cut in 0..12usize, junk in text()) {
        let at = at.index(FILE.len());
        let text = [&FILE[..at], &junk, &FILE[FILE.len().min(at + cut)..]].concat();
        if let Ok(change) = create(text) {
            let printed = yaml::join(change.manifests.documents()).unwrap();
            prop_assert_eq!(create(printed).unwrap().manifests, change.manifests);
        }
    }

    #[test]
    fn any_assignment_is_refused_or_survives_printing(field: Index, tail in text(), value in text()) {
        let fields = ["", "spec.", "spec.subnets[", "spec.cloudLabels", "spec.nonMasqueradeCIDR", "spec.target"];
        for path in [format!("{}{tail}", field.get(&fields)), field.get(&fields).to_string()] {
            if let Ok(change) = with(None, &[&format!("{path}={value}")]) {
                let printed = yaml::join(change.manifests.documents()).unwrap();
                prop_assert_eq!(create(printed).unwrap().manifests, change.manifests);
            }
        }
    }
}
