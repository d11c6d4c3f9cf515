//! Picks each service's address from the catalog, and brings it to one form without asking it.

use std::collections::BTreeSet;

pub use nodeup_bundle::catalog::Entry;
use nodeup_bundle::catalog::{self, Endpoint};
use url::Url;

use super::Service;
use super::settings::Settings;
use crate::error::{Context, Error, Result};

/// Those that the cloud controller and the CSI driver look for in the cluster's one region.
const USED_BY_ADDONS: [Service; 4] =
    [Service::Compute, Service::Network, Service::BlockStorage, Service::LoadBalancer];

pub struct Catalog {
    pub region: String,
    pub interface: String,
    /// In the order of [`Service::ALL`]. A missing service is an error only once it is needed.
    roots: [Result<Url>; Service::ALL.len()],
    regions: [String; Service::ALL.len()],
}

impl Catalog {
    pub fn new(
        entries: &[Entry],
        settings: &Settings,
        auth_url: &Url,
        project_id: &str,
    ) -> Result<Self> {
        let interface = interface_name(settings.get("interface").unwrap_or("public"))
            .map_err(settings.blame("interface"))?;
        let region = choose_region(entries, settings)?;
        let region_of = |service: Service| {
            let only = || {
                let offered = regions_with(entries, [service]);
                let is_open = settings.get("region_name").is_none() && offered.len() == 1;
                offered.first().copied().filter(|_| is_open && service == Service::ObjectStore)
            };
            let own = service.setting(settings, "region_name").map(|(_, name)| name);
            own.or_else(only).unwrap_or(&region).to_owned()
        };
        let root = |service: Service| {
            let root = |url: &str| {
                versioned_root(service, url, project_id)
                    .context(|| format!("the address of {service} is not valid"))
            };
            match (service.setting(settings, "endpoint_override"), service) {
                (Some((key, url)), _) => root(url).map_err(settings.blame(&key)),
                // This address is known to work; the catalog's may be a private one.
                (None, Service::Identity) => root(auth_url.as_str()),
                (None, _) => {
                    let interface = match service.setting(settings, "interface") {
                        Some((key, own)) => interface_name(own).map_err(settings.blame(&key))?,
                        None => interface.clone(),
                    };
                    let region = region_of(service);
                    let absent = || not_offered(entries, settings, service, &region, &interface);
                    let (types, version) = (service.types(), service.version());
                    root(
                        catalog::find(entries, types, version, &region, &interface)
                            .ok_or_else(absent)?,
                    )
                }
            }
        };
        let (roots, regions) = (Service::ALL.map(root), Service::ALL.map(region_of));
        Ok(Self { region, interface, roots, regions })
    }

    pub fn region_of(&self, service: Service) -> &str {
        self.regions.get(service as usize).unwrap_or(&self.region)
    }

    /// One warning for each service that the add-ons would look for in the wrong region.
    pub fn warnings(&self, settings: &Settings) -> Vec<String> {
        let warning = |service: Service| {
            let (key, own) = service.setting(settings, "region_name")?;
            (own != self.region).then(|| {
                format!(
                    "{} puts {service} in region {own}, but the cloud controller and the CSI driver \
                     know only one region, and will look for it in {}",
                    settings.source.place(&key),
                    self.region
                )
            })
        };
        USED_BY_ADDONS.into_iter().filter_map(warning).collect()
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
    catalog::endpoints(entries, service.types())
}

fn regions_with(entries: &[Entry], services: impl IntoIterator<Item = Service>) -> BTreeSet<&str> {
    let all = services.into_iter().flat_map(|service| endpoints(entries, service));
    all.filter_map(Endpoint::region).collect()
}

fn listed(names: &BTreeSet<&str>) -> String {
    Vec::from_iter(names.iter().copied()).join(", ")
}

fn choose_region(entries: &[Entry], settings: &Settings) -> Result<String> {
    // Keystone and Swift are often listed under regions of their own, in which no server runs.
    let regional = Service::ALL.into_iter().filter(|service| *service != Service::Identity);
    let known = regions_with(entries, regional.clone());
    let candidates = regions_with(entries, regional.filter(|it| *it != Service::ObjectStore));
    let candidates = if candidates.is_empty() { &known } else { &candidates };
    let general = settings.get("region_name").map(|name| ("region_name".to_owned(), name));
    let (key, wanted) = general.or(Service::Compute.setting(settings, "region_name")).unzip();
    let problem = match wanted {
        // Swift's own region will do for a command that needs only the store.
        Some(name) if known.is_empty() || known.contains(name) => return Ok(name.into()),
        None if candidates.len() <= 1 => return Ok(listed(candidates)),
        Some(name) => format!("the cloud has no region `{name}`"),
        None => "the cloud has several regions, and none is chosen".into(),
    };
    let place = settings.source.place(key.as_deref().unwrap_or("region_name"));
    Err(Error::new(problem).hint(format!("set {place} to one of: {}", listed(candidates))))
}

fn not_offered(
    entries: &[Entry],
    settings: &Settings,
    service: Service,
    region: &str,
    interface: &str,
) -> Error {
    let given = |suffix: &str| service.setting(settings, suffix).map(|(key, _)| key);
    let place = |suffix: &str| {
        let is_general = suffix == "region_name" && USED_BY_ADDONS.contains(&service);
        let usual = if is_general { suffix.to_owned() } else { service.key(suffix) };
        settings.source.place(&given(suffix).unwrap_or(usual))
    };
    let offered = || endpoints(entries, service);
    let regions = offered().filter(|it| it.interface == interface).filter_map(Endpoint::region);
    let here = offered().filter(|it| it.region().is_none_or(|own| own == region));
    let (regions, interfaces) =
        (BTreeSet::from_iter(regions), BTreeSet::from_iter(here.map(|it| &*it.interface)));
    let hint = if !regions.is_empty() {
        format!("set {} to a region that has it: {}", place("region_name"), listed(&regions))
    } else if !interfaces.is_empty() {
        format!("set {} to one that it has: {}", place("interface"), listed(&interfaces))
    } else {
        format!("if it has one all the same, set {}", place("endpoint_override"))
    };
    let within = if regions.is_empty() { String::new() } else { format!(" in region {region}") };
    let kind = service.types()[0];
    Error::new(format!("this cloud offers no {service}{within}"))
        .detail(format!("its catalog has no {interface} `{kind}` endpoint in region {region}"))
        .hint(hint)
}

pub fn versioned_root(service: Service, address: &str, project_id: &str) -> Result<Url> {
    // Before microversion 3.67 Cinder needs the project, and a bare address does not tell.
    let needs_project = service == Service::BlockStorage;
    catalog::versioned_root(address, service.version(), project_id, needs_project)
        .map_err(Error::new)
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
            ("object-store", "public", "store", "https://swift.test/v1/p1"),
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
    fn a_service_may_have_its_own_region() {
        let error = |catalog: &Catalog, service| catalog.root(service).unwrap_err().to_string();
        let west = catalog(&[("region_name", "west")]).unwrap();
        let cure = "set OS_OBJECT_STORE_REGION_NAME to a region that has it: store";
        assert!(error(&west, ObjectStore).ends_with(cure));
        assert!(
            error(&west, BlockStorage).ends_with("OS_REGION_NAME to a region that has it: east")
        );
        assert!(error(&west, Dns).ends_with("set OS_DNS_ENDPOINT_OVERRIDE"));

        let given = [
            ("region_name", "west"),
            ("object_store_region_name", "store"),
            ("volumev3_region_name", "east"),
        ];
        let split = catalog(&given).unwrap();
        assert!(split.root(ObjectStore).is_ok() && split.root(BlockStorage).is_ok());
        assert_eq!([Compute, ObjectStore].map(|it| split.region_of(it)), ["west", "store"]);
        let [warning] = &split.warnings(&Settings::of(&given))[..] else { panic!() };
        assert!(warning.starts_with("OS_VOLUMEV3_REGION_NAME puts Cinder in region east"));

        let by_nova = catalog(&[("compute_region_name", "east")]).unwrap();
        assert_eq!((&*by_nova.region, by_nova.region_of(ObjectStore)), ("east", "store"));
    }

    #[test]
    fn a_missing_or_unknown_region_lists_the_choices() {
        for settings in [&[][..], &[("region_name", "north")]] {
            assert!(catalog(settings).err().unwrap().to_string().ends_with("one of: east, west"));
        }
    }
}
