//! Sprig's functions for JSON, base 64 and checksums, and Helm's `toYaml`.

use aws_lc_rs::digest::{self, Algorithm};
use data_encoding::{BASE32, BASE64, Encoding};
use serde_json::Value as Json;

use super::Function;
use super::call::Call;
use crate::error::{Error, Result};
use crate::template::value::{Value, change_numbers, check_items, with_floats};
use crate::yaml;

pub const FUNCTIONS: &[Function] = &[
    ("toJson mustToJson", 1..=1, |it| Ok(escaped(&json(it)?.to_string()))),
    ("toPrettyJson mustToPrettyJson", 1..=1, |it| Ok(escaped(&format!("{:#}", json(it)?)))),
    ("toRawJson mustToRawJson", 1..=1, |it| Ok(json(it)?.to_string().into())),
    ("fromJson mustFromJson", 1..=1, |it| match serde_json::from_str(it.text(0)?) {
        Ok(json) => Ok((&with_floats(json)).into()),
        Err(error) if it.is_strict() => Err(error.into()),
        Err(_) => Ok(Value::Nil),
    }),
    ("toYaml", 1..=1, |it| Ok(yaml::to_string(&json(it)?)?.trim_end_matches('\n').into())),
    ("b64enc", 1..=1, |it| Ok(BASE64.encode(it.text(0)?.as_bytes()).into())),
    ("b32enc", 1..=1, |it| Ok(BASE32.encode(it.text(0)?.as_bytes()).into())),
    ("b64dec", 1..=1, |it| decoded(it, &BASE64)),
    ("b32dec", 1..=1, |it| decoded(it, &BASE32)),
    ("sha1sum", 1..=1, |it| checksum(it, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    ("sha256sum", 1..=1, |it| checksum(it, &digest::SHA256)),
    ("sha512sum", 1..=1, |it| checksum(it, &digest::SHA512)),
    ("adler32sum", 1..=1, |it| {
        Ok(adler2::adler32_slice(it.text(0)?.as_bytes()).to_string().into())
    }),
    ("randBytes", 1..=1, |it| {
        check_items(it.count(0)?)?;
        let bytes = (0..it.count(0)?).map(|_| Ok(it.random_below(256)? as u8));
        Ok(BASE64.encode(&bytes.collect::<Result<Vec<_>>>()?).into())
    }),
    ("uuidv4", 0..=0, |it| {
        let mut bytes = (it.outside.random)()?;
        // These bits hold the version and the variant.
        (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
        Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-").into())
    }),
];

/// Go writes a whole float without `.0`.
fn json(call: &Call) -> Result<Json> {
    let mut json = call.values[0].to_json()?;
    change_numbers(&mut json, |json| {
        let float = json.as_f64().filter(|_| json.is_f64())?;
        Some(float.to_string().parse::<i64>().ok()?.into())
    });
    Ok(json)
}

/// Go's JSON is safe within HTML.
fn escaped(json: &str) -> Value {
    let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", u32::from(c)));
    "<>&\u{2028}\u{2029}".chars().fold(json.to_owned(), escape).into()
}

/// Sprig would print its complaint into the manifest.
fn decoded(call: &Call, encoding: &Encoding) -> Result<Value> {
    let bytes = encoding.decode(call.text(0)?.replace(['\r', '\n'], "").as_bytes())?;
    let text = String::from_utf8(bytes).map_err(|_| Error::new("the result is not UTF-8 text"));
    Ok(text?.into())
}

fn checksum(call: &Call, algorithm: &'static Algorithm) -> Result<Value> {
    Ok(hex::encode(digest::digest(algorithm, call.text(0)?.as_bytes())).into())
}
