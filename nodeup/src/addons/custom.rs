//! The user's `spec.addons`: plain manifests, or kops's index of them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use nodeup_bundle::yaml;
use semver::{Version, VersionReq};
use serde_json::Value;

/// As much as could be read. One bad entry of an index does not hold back the others.
#[derive(Default)]
pub struct Loaded {
    pub objects: Vec<Value>,
    pub errors: Vec<anyhow::Error>,
}

type Read<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>>;

pub fn is_in_store(url: &str) -> bool {
    url.starts_with("swift://") || url.starts_with("s3://")
}

pub fn load(url: &str, kubernetes: &str, read: Read) -> Result<Loaded> {
    let mut loaded = Loaded::default();
    for document in manifest(url, read)? {
        if document["kind"] != "Addons" || document.get("apiVersion").is_some() {
            loaded.objects.push(document);
            continue;
        }
        for (name, entry) in newest_entries(&document, kubernetes)? {
            match load_entry(url, entry, read) {
                Ok(objects) => loaded.objects.extend(objects),
                Err(error) => loaded.errors.push(error.context(format!("index entry {name}"))),
            }
        }
    }
    Ok(loaded)
}

fn manifest(url: &str, read: Read) -> Result<Vec<Value>> {
    let documents = yaml::objects(&read(url)?)?;
    // More likely a failed upload than a wish to delete everything.
    ensure!(!documents.is_empty(), "the file is empty");
    Ok(documents)
}

fn load_entry(index: &str, entry: &Value, read: Read) -> Result<Vec<Value>> {
    ensure!(entry["needsPKI"] != true, "needsPKI is not supported; add a cert-manager Issuer");
    let reference = entry["manifest"].as_str().context("it names no manifest")?;
    let url = resolve(index, reference)?;
    ensure!(
        is_in_store(index) || !is_in_store(&url),
        "only an index in object storage may name a file there"
    );
    manifest(&url, read)
}

/// Of the entries with one name that suit this Kubernetes, the one with the highest version.
fn newest_entries<'a>(index: &'a Value, kubernetes: &str) -> Result<BTreeMap<&'a str, &'a Value>> {
    let Version { major, minor, patch, .. } = Version::parse(kubernetes)?;
    let kubernetes = Version::new(major, minor, patch);
    let mut entries = Vec::new();
    for entry in index["spec"]["addons"].as_array().context("the index has no spec.addons")? {
        if entry["kubernetesVersion"]
            .as_str()
            .map_or(Ok(true), |range| holds(range, &kubernetes))?
        {
            entries.push(entry);
        }
    }
    entries.sort_by_key(|entry| {
        Version::parse(entry["version"].as_str()?.trim_start_matches('v')).ok()
    });
    let name = |entry: &'a Value| entry["name"].as_str().or(index["metadata"]["name"].as_str());
    Ok(entries.into_iter().map(|entry| (name(entry).unwrap_or_default(), entry)).collect())
}

/// kops writes `>=1.30.0 <1.33.0 || 1.34.1`, where a bare version is exact.
fn holds(range: &str, version: &Version) -> Result<bool> {
    let mut holds = range.trim().is_empty();
    for alternative in range.split("||").filter(|part| !part.trim().is_empty()) {
        let mut bounds = Vec::new();
        let mut words = alternative.split_whitespace();
        while let Some(word) = words.next() {
            bounds.push(match word.find(|c: char| c.is_ascii_digit()) {
                Some(0) => format!("={word}"),
                Some(_) => word.into(),
                None => format!("{word}{}", words.next().unwrap_or_default()),
            });
        }
        let bounds = VersionReq::parse(&bounds.join(","))
            .map_err(|error| anyhow!("unreadable kubernetesVersion `{range}`: {error}"))?;
        holds |= bounds.matches(version);
    }
    Ok(holds)
}

fn resolve(base: &str, reference: &str) -> Result<String> {
    if reference.contains("://") {
        return Ok(reference.into());
    }
    let base = base.split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = base.split_once("://").context("not a URL")?;
    let mut parts: Vec<&str> = rest.split('/').collect();
    parts.truncate(if reference.starts_with('/') { 1 } else { parts.len().max(2) - 1 });
    for part in reference.split('/') {
        match part {
            "" | "." => {}
            ".." => parts.truncate(parts.len().max(2) - 1),
            _ => parts.push(part),
        }
    }
    Ok(format!("{scheme}://{}", parts.join("/")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const INDEX: &str = "
kind: Addons
metadata: {name: one}
spec:
  addons:
  - {version: 1.10.0, manifest: new.yaml}
  - {version: 1.9.0, manifest: old.yaml}
  - {version: 2.0.0, manifest: future.yaml, kubernetesVersion: '>=1.35.0'}
  - {name: two, manifest: ../two.yaml, kubernetesVersion: '<1.20.0 || >= 1.30.0 <1.35.0'}
  - {name: gone, manifest: missing.yaml}
  - {name: stored, manifest: 'swift://other/stored.yaml'}
";

    /// The objects found, each of which is its own URL, and the errors.
    fn loaded(url: &str) -> (Vec<Value>, Vec<String>) {
        let read = |url: &str| match url.rsplit('/').next().unwrap() {
            "index.yaml" => Ok(INDEX.into()),
            "missing.yaml" => Err(anyhow!("status 404")),
            _ => Ok(url.into()),
        };
        let loaded = load(url, "1.34.0-rc.1", &read).unwrap();
        (loaded.objects, loaded.errors.iter().map(|error| format!("{error:#}")).collect())
    }

    #[test]
    fn an_index_gives_the_newest_suitable_entries_and_names_the_unreadable() {
        let (objects, errors) = loaded("swift://c/a/index.yaml");
        assert_eq!(
            objects,
            ["swift://c/a/new.yaml", "swift://other/stored.yaml", "swift://c/two.yaml"]
        );
        assert_eq!(errors, ["index entry gone: status 404"]);
    }

    #[test]
    fn an_index_on_the_web_cannot_read_swift() {
        let (objects, errors) = loaded("https://h.test/index.yaml");
        assert_eq!(objects, ["https://h.test/new.yaml", "https://h.test/two.yaml"]);
        assert!(errors[1].contains("only an index in object storage"));
    }

    #[test]
    fn a_plain_manifest_is_taken_as_it_is_unless_it_is_empty() {
        assert_eq!(loaded("https://h.test/plain.yaml").0, ["https://h.test/plain.yaml"]);
        assert!(load("https://h.test/a", "1.34.0", &|_| Ok("# nothing".into())).is_err());
    }
}
