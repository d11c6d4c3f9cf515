//! Listings of an account's containers and of a container's objects.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::sandbox::cloud::{Cloud, Json};
use crate::sandbox::http::{Answer, Reply, Request};
use crate::sandbox::listing::page_size;

/// Nothing tells a client that a page was cut short: it must go on until one is empty.
pub fn reply<T>(
    cloud: &Cloud,
    request: &Request,
    entries: &BTreeMap<String, T>,
    describe: impl Fn(&T) -> Value,
) -> Answer {
    let [prefix, delimiter, marker] =
        ["prefix", "delimiter", "marker"].map(|name| request.param(name).unwrap_or_default());
    let mut page: Vec<(String, Value)> = Vec::new();
    for (name, entry) in entries.iter().filter(|(name, _)| name.as_str() > marker) {
        let Some(rest) = name.strip_prefix(prefix) else { continue };
        page.push(match rest.split_once(delimiter).filter(|_| !delimiter.is_empty()) {
            Some((folder, _)) => {
                let folder = format!("{prefix}{folder}{delimiter}");
                (folder.clone(), json!({"subdir": folder}))
            }
            None => (name.clone(), describe(entry).with(json!({"name": name}))),
        });
    }
    page.dedup();
    page.retain(|(name, _)| name != marker);
    page.truncate(page_size(cloud, request)?);

    let as_json = request.param("format") == Some("json")
        || request.header("accept").is_some_and(|types| types.contains("application/json"));
    Ok(if request.method == "HEAD" || (page.is_empty() && !as_json) {
        Reply::empty(204)
    } else if as_json {
        Reply::json(200, page.into_iter().map(|(_, entry)| entry).collect())
    } else {
        let lines: String = page.into_iter().map(|(name, _)| name + "\n").collect();
        Reply::bytes(200, "text/plain; charset=utf-8", lines)
    })
}
