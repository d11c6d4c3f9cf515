//! Picks each service's address from the catalog, and brings it to one form without asking it.

use std::collections::BTreeSet;

use serde::Deserialize;
use url::Url;

use super::Service;
use super::settings::Settings;
use crate::error::{Context, Error, Result};

#[derive(Deserialize)]
pub struct Entry {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    endpoints: Vec<Endpoint>,
}

#[derive(Deserialize)]
struct Endpoint {
    interface: String,
    region_id: Option<String>,
    region: Option<String>,
    url: String,
}

impl Endpoint {
    fn region(&self) -> Option<&str> {
        self.region_id.as_deref().or(self.region.as_deref()).filter(|region| !region.is_empty())
    }
}

pub struct Catalog {
    pub region: String,
    pub interface: String,
    /// In the order of [`Service::ALL`]. A missing service is an error only once it is needed.
    roots: [Result<Url>; Service::ALL.len()],
}

impl Catalog {
    pub fn new(
        entries: &[Entry],
        settings: &Settings,
        auth_url: &Url,
        project_id: &str,
    ) -> Result<Self> {
        let interface = interface_name(settings.get("interface").unwrap_or("public"))?;
        let region = choose_region(entries, settings.get("region_name"))?;
        let roots = Service::ALL.map(|service| {
            let url = match (service.setting(settings, "endpoint_override"), service) {
                (Some(url), _) => url,
                // This address is known to work; the catalog's may be a private one.
                (None, Service::Identity) => auth_url.as_str(),
                (None, _) => {
                    let own = service.setting(settings, "interface");
                    find(entries, service, &region, &interface_name(own.unwrap_or(&interface))?)?
                }
            };
            versioned_root(service, url, project_id)
                .context(|| format!("the address of {service} is not valid"))
        });
        Ok(Self { region, interface, roots })
    }

    pub fn root(&self, service: Service) -> Result<&Url> {
        let root = self.roots.get(service as usize);
        root.ok_or_else(|| Error::new(format!("{service} is in no catalog")))?
            .as_ref()
            .map_err(Error::clone)
    }
}

fn interface_name(given: &str) -> Result<String> {
    let name = given.to_lowercase();
    match name.trim_end_matches("url") {
        name @ ("public" | "internal" | "admin") => Ok(name.into()),
        _ => Err(Error::new(format!("`interface` is `{given}`, not public, internal or admin"))),
    }
}

fn endpoints(entries: &[Entry], service: Service) -> impl Iterator<Item = &Endpoint> {
    let of_type = move |kind| entries.iter().filter(move |entry| entry.kind == kind);
    service.types().iter().copied().flat_map(of_type).flat_map(|entry| &entry.endpoints)
}

fn choose_region(entries: &[Entry], wanted: Option<&str>) -> Result<String> {
    // Keystone is often listed under a region of its own, in which nothing else runs.
    let regional = Service::ALL.into_iter().filter(|service| *service != Service::Identity);
    let regions: BTreeSet<&str> = regional
        .flat_map(|service| endpoints(entries, service))
        .filter_map(Endpoint::region)
        .collect();
    let problem = match wanted {
        Some(name) if regions.is_empty() || regions.contains(name) => return Ok(name.into()),
        None if regions.len() <= 1 => return Ok(regions.into_iter().collect()),
        Some(name) => format!("the cloud has no region `{name}`"),
        None => "the cloud has several regions, and none is chosen".into(),
    };
    let regions = Vec::from_iter(regions).join(", ");
    Err(Error::new(problem)
        .hint(format!("set `region_name` or OS_REGION_NAME to one of: {regions}")))
}

fn find<'a>(
    entries: &'a [Entry],
    service: Service,
    region: &str,
    interface: &str,
) -> Result<&'a str> {
    let is_outdated = |url: &str| {
        url.split('/').any(|segment| is_version(segment) && Some(segment) != service.version())
    };
    let best = endpoints(entries, service)
        .filter(|endpoint| endpoint.interface == interface)
        .filter(|endpoint| endpoint.region().is_none_or(|own| own == region))
        .min_by_key(|endpoint| (endpoint.region().is_none(), is_outdated(&endpoint.url)));
    best.map(|endpoint| endpoint.url.as_str()).ok_or_else(|| {
        let kind = service.types()[0];
        let variable = kind.replace('-', "_").to_uppercase();
        Error::new(format!("this cloud offers no {service}"))
            .detail(format!("its catalog has no {interface} `{kind}` endpoint in region {region}"))
            .hint(format!("if it has one all the same, set OS_{variable}_ENDPOINT_OVERRIDE"))
    })
}

fn is_version(segment: &str) -> bool {
    let is_number = |part: &str| part.parse::<u8>().is_ok();
    segment.strip_prefix('v').is_some_and(|number| number.splitn(2, '.').all(is_number))
}

/// Addresses come with or without version, project id, path prefix and trailing slash.
pub fn versioned_root(service: Service, address: &str, project_id: &str) -> Result<Url> {
    let address =
        address.replace("%(project_id)s", project_id).replace("%(tenant_id)s", project_id);
    let mut url = Url::parse(address.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| Error::new(format!("`{address}` is not an http:// or https:// URL")))?;
    if url.password().is_some() {
        return Err(Error::new("it must not hold a password"));
    }
    let path = url.path().to_owned();
    let mut segments: Vec<&str> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    if let Some(version) = service.version() {
        let had_project = segments.pop_if(|last| *last == project_id).is_some();
        let had_version = segments.pop_if(|last| is_version(last)).is_some();
        segments.push(version);
        // Before microversion 3.67 Cinder needs the project, and a bare address does not tell.
        if had_project || (service == Service::BlockStorage && !had_version) {
            segments.push(project_id);
        }
    }
    url.set_path(&segments.join("/"));
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Service::*;
    use super::*;

    #[test]
    fn addresses_are_brought_to_the_versioned_root() {
        for (service, given, root) in [
            (Identity, "", "/v3"),
            (Identity, "/identity/v2.0/", "/identity/v3"),
            (Compute, "/v2/p1", "/v2.1/p1"),
            (Compute, "/compute/", "/compute/v2.1"),
            (Network, "/", "/v2.0"),
            (Network, "/v2.0/", "/v2.0"),
            (Image, "/vpc", "/vpc/v2"),
            (BlockStorage, "/volume", "/volume/v3/p1"),
            (BlockStorage, "/v2/%(project_id)s", "/v3/p1"),
            (BlockStorage, "/v3", "/v3"),
            (LoadBalancer, "/v2.0", "/v2"),
            (ObjectStore, "/swift/v1/AUTH_p1/", "/swift/v1/AUTH_p1"),
        ] {
            let url = versioned_root(service, &format!("https://a.test:1{given}"), "p1").unwrap();
            assert_eq!(url.as_str(), format!("https://a.test:1{root}"));
        }
        assert!(versioned_root(Identity, "a.test:5000", "").is_err());
    }

    #[test]
    fn fuzz_endpoints() {
        let samples = ["https://a.test:8776/volume/v3/%(project_id)s", "http://[::1]/v2.1/p1/"];
        crate::fuzz::parser(300, &samples, |address| {
            for root in Service::ALL.iter().filter_map(|it| versioned_root(*it, address, "p1").ok())
            {
                assert!(matches!(root.scheme(), "http" | "https") && root.has_host(), "{root}");
            }
        });
    }

    fn catalog(settings: &[(&str, &str)]) -> Result<Catalog> {
        let entries = [
            ("compute", "public", "east", "https://east.test"),
            ("compute", "internal", "east", "https://inside.test"),
            ("compute", "public", "west", "https://west.test"),
            ("block-storage", "public", "east", "https://old.test/v1/p1"),
            ("volumev3", "public", "east", "https://new.test/v3/p1"),
        ]
        .map(|(kind, interface, region, url)| {
            let endpoint = json!({ "interface": interface, "region_id": region, "url": url });
            serde_json::from_value(json!({ "type": kind, "endpoints": [endpoint] })).unwrap()
        });
        Catalog::new(&entries, &Settings::of(settings), &"https://id.test".parse().unwrap(), "p1")
    }

    #[test]
    fn region_interface_version_and_override_choose_the_endpoint() {
        let host = |service, region, setting| {
            let catalog = catalog(&[("region_name", region), setting]).unwrap();
            catalog.root(service).map(|url| url.host_str().unwrap().to_owned()).ok()
        };
        let public = ("interface", "publicURL");
        assert_eq!(host(Compute, "west", public).unwrap(), "west.test");
        assert_eq!(host(Compute, "east", ("interface", "internal")).unwrap(), "inside.test");
        assert_eq!(host(BlockStorage, "east", public).unwrap(), "new.test");
        assert_eq!(host(BlockStorage, "west", public), None);
        let own = ("block_storage_endpoint_override", "http://own.test");
        assert_eq!(host(BlockStorage, "east", own).unwrap(), "own.test");
    }

    #[test]
    fn a_missing_or_unknown_region_lists_the_choices() {
        for settings in [&[][..], &[("region_name", "north")]] {
            assert!(catalog(settings).err().unwrap().to_string().ends_with("one of: east, west"));
        }
    }
}
