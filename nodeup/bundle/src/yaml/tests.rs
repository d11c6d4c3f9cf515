use serde_json::json;

use super::*;

/// The right side is what `kubectl label --local -o json` of 1.32 prints for the left.
#[test]
fn scalars_and_keys_mean_what_they_mean_to_kubectl() {
    for (yaml, json) in [
        ("[y, N, yes, Off, yEs, 'on', ~]", r#"[true,false,true,false,"yEs","on",null]"#),
        ("[1e+06, 1.0, 1., -0.0, 1e19]", "[1000000,1,1,0,10000000000000000000]"),
        ("[1.50, .5, +3, 1_000, 089]", "[1.5,0.5,3,1000,89]"),
        ("[0644, -0644, '0644', 0o17, 0O7]", r#"[420,-420,"0644",15,7]"#),
        ("[0x1f, -0x1f, 0X1F, 0b11]", "[31,-31,31,3]"),
        ("[1e999, -inf, 0-1, 0x-1, _1]", r#"["1e999","-inf","0-1","0x-1","_1"]"#),
        ("[12:30, 2026-01-02, 1.2.3, 100m]", r#"["12:30","2026-01-02","1.2.3","100m"]"#),
        ("[!!str 1, !!int '3', !!bool y, !other 1]", r#"["1",3,true,"1"]"#),
        ("{y: 1, no: 2, 'on': 3, 0x10: 4}", r#"{"16":4,"false":2,"on":3,"true":1}"#),
        ("{a: 1, a: 2, '<<': {b: 3}}", r#"{"<<":{"b":3},"a":2}"#),
    ] {
        assert_eq!(objects(yaml.as_bytes()).unwrap()[0].to_string(), json, "{yaml}");
    }
}

#[test]
fn reads_anchors_merges_repeated_keys_and_empty_documents() {
    let text = "\u{feff}---\n# nothing\n---\na: &base {k: 1, l: 2}\r\nb: {k: 3, <<: *base}\n80: old\n80: new\n---\n";
    let expected = json!({"a": {"k": 1, "l": 2}, "b": {"k": 3, "l": 2}, "80": "new"});
    assert_eq!(objects(text.as_bytes()).unwrap(), [expected]);
}

#[test]
fn two_halves_of_an_emoji_are_an_escape_only_between_double_quotes() {
    let halves = r"\ud83e\uDD80";
    for (yaml, meant) in [
        (r#"{"@": "é@@\u00e9\u00e9"}"#, json!({"🦀": "é🦀🦀éé"})),
        (r#"["\\@", "\\ud83e\\udd80"]"#, json!(["\\🦀", r"\ud83e\udd80"])),
        ("[@, '@'] # @", json!([halves, halves])),
        ("a: |\n  {\"b\": \"@\"}", json!({"a": format!("{{\"b\": \"{halves}\"}}\n")})),
    ] {
        assert_eq!(objects(yaml.replace('@', halves).as_bytes()).unwrap(), [meant], "{yaml}");
    }
    for half in [r#""\ud83e""#, r#""\udd80\ud83e""#, r#""\ud83e\u0041""#] {
        assert!(objects(half.as_bytes()).is_err(), "{half}");
    }
}

#[test]
fn files_joined_with_their_byte_order_marks_read_like_clean_ones() {
    for text in [
        "@a: 1\n---\n@b: 2\n",
        "@---\r\na: 1\r\n@---\r\nb: 2\r\n",
        "@{\"a\": 1}\n---\n@# note\n{\"b\": 2}",
    ] {
        let read = objects(text.replace('@', "\u{feff}").as_bytes()).unwrap();
        assert_eq!(read, [json!({"a": 1}), json!({"b": 2})], "{text}");
    }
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
        if let Ok(documents) = objects(damaged.as_bytes()) {
            assert!(!documents.iter().any(Value::is_null), "{damaged}");
        }
    }
}

#[test]
fn bad_input_is_an_error_and_never_a_shorter_list() {
    let doubling = (0..40).map(|n| format!("- &a{} [*a{n}, *a{n}]\n", n + 1));
    let aliases = format!("- &a0 {}\n{}", "x".repeat(1 << 20), doubling.collect::<String>());
    for (text, cause) in [
        (&b"a: 1\n---\nb: ["[..], "line 4"),
        (b"a: 1\n\0---\nb: 2", "line 2, column 1: this line holds a NUL"),
        (b"a: caf\xe9", "not UTF-8"),
        (b"&a [*a]", "its own anchor"),
        (b"<<: 1", "takes a map"),
        ("- ".repeat(500).as_bytes(), "levels deep"),
        (aliases.as_bytes(), "too much data"),
    ] {
        let error = objects(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
