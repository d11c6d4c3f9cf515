//! How both programs find a service in Keystone's catalog, and the next page of a listing.

use serde::Deserialize;
use url::Url;

#[derive(Deserialize)]
pub struct Entry {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    endpoints: Vec<Endpoint>,
}

#[derive(Deserialize)]
pub struct Endpoint {
    pub interface: String,
    region_id: Option<String>,
    region: Option<String>,
    url: String,
}

impl Endpoint {
    pub fn region(&self) -> Option<&str> {
        self.region_id.as_deref().or(self.region.as_deref()).filter(|region| !region.is_empty())
    }
}

/// `types` are a service's types in a catalog, in order of preference.
pub fn endpoints<'a>(
    entries: &'a [Entry],
    types: &'static [&'static str],
) -> impl Iterator<Item = &'a Endpoint> {
    let of_type = move |kind| entries.iter().filter(move |entry| entry.kind == kind);
    types.iter().copied().flat_map(of_type).flat_map(|entry| &entry.endpoints)
}

/// `version` is the path segment of the API version that is wanted.
pub fn find<'a>(
    entries: &'a [Entry],
    types: &'static [&'static str],
    version: Option<&str>,
    region: &str,
    interface: &str,
) -> Option<&'a str> {
    let is_outdated =
        |url: &str| url.split('/').any(|segment| is_version(segment) && Some(segment) != version);
    let best = endpoints(entries, types)
        .filter(|endpoint| endpoint.interface == interface)
        .filter(|endpoint| endpoint.region().is_none_or(|own| own == region))
        .min_by_key(|endpoint| (endpoint.region().is_none(), is_outdated(&endpoint.url)));
    best.map(|endpoint| endpoint.url.as_str())
}

fn is_version(segment: &str) -> bool {
    let is_number = |part: &str| part.parse::<u8>().is_ok();
    segment.strip_prefix('v').is_some_and(|number| number.splitn(2, '.').all(is_number))
}

/// Addresses come with or without version, project id, path prefix and trailing slash.
/// With `needs_project`, one that lacks the version gets the project too.
pub fn versioned_root(
    address: &str,
    version: Option<&str>,
    project_id: &str,
    needs_project: bool,
) -> Result<Url, String> {
    let address =
        address.replace("%(project_id)s", project_id).replace("%(tenant_id)s", project_id);
    let mut url = Url::parse(address.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| format!("`{address}` is not an http:// or https:// URL"))?;
    if url.password().is_some() {
        return Err("it must not hold a password".into());
    }
    let path = url.path().to_owned();
    let mut segments: Vec<&str> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    if let Some(version) = version {
        let had_project = segments.pop_if(|last| *last == project_id).is_some();
        let had_version = segments.pop_if(|last| is_version(last)).is_some();
        segments.push(version);
        if had_project || (needs_project && !had_version) {
            segments.push(project_id);
        }
    }
    url.set_path(&segments.join("/"));
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

pub fn marker_in(link: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(link.split_once('?')?.1.as_bytes());
    pairs.find(|(name, _)| name == "marker").map(|(_, marker)| marker.into_owned())
}
