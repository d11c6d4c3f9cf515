//! Sprig's functions for paths and URLs.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use regex_lite::Regex;

use super::Function;
use super::call::Call;
use crate::error::{Error, Result};
use crate::template::value::Value;

pub const FUNCTIONS: &[Function] = &[
    ("base osBase", 1..=1, |it| {
        let path = it.text(0)?;
        let root = if path.is_empty() { "." } else { "/" };
        Ok(path.rsplit('/').find(|name| !name.is_empty()).unwrap_or(root).into())
    }),
    ("dir osDir", 1..=1, |it| Ok(clean(it.text(0)?.trim_end_matches(|c| c != '/')).into())),
    ("clean osClean", 1..=1, |it| Ok(clean(it.text(0)?).into())),
    ("ext osExt", 1..=1, |it| {
        let name = it.text(0)?.rsplit('/').next().unwrap_or_default();
        Ok(name.rfind('.').map_or("", |dot| &name[dot..]).into())
    }),
    ("isAbs osIsAbs", 1..=1, |it| Ok(it.text(0)?.starts_with('/').into())),
    ("urlParse", 1..=1, parse_url),
    ("urlJoin", 1..=1, join_url),
];

fn clean(path: &str) -> String {
    let (root, mut kept) = (if path.starts_with('/') { "/" } else { "" }, Vec::new());
    for name in path.split('/') {
        match name {
            ".." if kept.last().is_some_and(|last| *last != "..") => drop(kept.pop()),
            ".." if root == "/" => {}
            "" | "." => {}
            _ => kept.push(name),
        }
    }
    if root.is_empty() && kept.is_empty() { ".".into() } else { root.to_owned() + &kept.join("/") }
}

/// The `url` crate would refuse a relative URL, and would drop a default port.
fn parse_url(call: &Call) -> Result<Value> {
    let pattern = Regex::new(
        r"(?x)^ (?:(?<scheme>[a-zA-Z][a-zA-Z0-9+.-]*): (?<opaque>[^/?\#][^?\#]*)?)?
          (?:// (?:(?<userinfo>[^/?\#]*)@)? (?<host>(?<hostname>\[[^\]]*\]|[^/?\#:]*) (?::\d*)?))?
          (?<path>[^?\#]*) (?:\?(?<query>[^\#]*))? (?:\#(?<fragment>.*))? $",
    )?;
    let found = pattern.captures(call.text(0)?).ok_or_else(|| Error::new("this is not a URL"))?;
    Ok(Value::map(pattern.capture_names().flatten().map(|name| {
        let part = found.name(name).map_or("", |part| part.as_str());
        let part = match name {
            "scheme" => part.to_lowercase(),
            "hostname" => part.trim_matches(['[', ']']).into(),
            "path" | "fragment" => percent_decode_str(part).decode_utf8_lossy().into(),
            _ => part.into(),
        };
        (name, part.into())
    })))
}

fn join_url(call: &Call) -> Result<Value> {
    const ESCAPED: &AsciiSet =
        &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'%').add(b'<').add(b'>').add(b'?');
    let map = call.map(0)?;
    let part = |name| map.borrow().get(name).map_or(Ok(String::new()), Value::printed);
    let escaped = |name| part(name).map(|text| utf8_percent_encode(&text, ESCAPED).to_string());
    let between = |before: &str, text: String, after: &str| match text.as_str() {
        "" => text,
        _ => format!("{before}{text}{after}"),
    };
    let (scheme, path) = (between("", part("scheme")?, ":"), escaped("path")?);
    let authority = between("", part("userinfo")?, "@") + &part("host")?;
    let middle = match part("opaque")? {
        opaque if !opaque.is_empty() => opaque,
        _ if authority.is_empty() && (scheme.is_empty() || path.is_empty()) => path,
        _ if path.starts_with('/') => format!("//{authority}{path}"),
        _ => format!("//{authority}{}", between("/", path, "")),
    };
    let end = between("?", part("query")?, "") + &between("#", escaped("fragment")?, "");
    Ok((scheme + &middle + &end).into())
}
