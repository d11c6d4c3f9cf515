//! Ways in which one operator's cloud differs from another's.

use super::fixtures::{REGION, ZONES};
use super::profile::{DEFAULT_ZONE, Profile, SWIFT_REGION};
use super::{Quirk, Service};

const PROVIDERS: [&str; 2] = ["amphora", "ovn"];

#[derive(Default, clap::Args)]
pub struct Variant {
    /// Behave as this kind of cloud does; several may be combined, and other flags win
    #[arg(long, value_delimiter = ',', value_name = "PROFILE")]
    like: Vec<Profile>,
    /// Octavia's providers, the default first [default: amphora,ovn]
    #[arg(long, value_parser = PROVIDERS, value_delimiter = ',', value_name = "NAME")]
    balancer_providers: Vec<String>,
    /// The external networks; "" for none [default: external]
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    external_networks: Vec<String>,
    /// Give Neutron the retired LBaaS v2
    #[arg(long)]
    pub(super) neutron_lbaas: bool,
    /// What every new router is [default: legacy]
    #[arg(long, value_enum, value_name = "TYPE")]
    router_type: Option<RouterType>,
    /// Cinder's zones, whose volumes then attach anywhere [default: Nova's]
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    volume_zones: Vec<String>,
    /// Let Cinder extend only volumes that are not attached
    #[arg(long)]
    pub(super) offline_extend_only: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum RouterType {
    Legacy,
    Distributed,
    Ha,
}

fn or_usual<'a>(chosen: &'a [String], usual: &[&'a str]) -> Vec<&'a str> {
    if chosen.is_empty() { usual.to_vec() } else { chosen.iter().map(String::as_str).collect() }
}

impl Variant {
    pub(super) fn has(&self, Quirk(profile): Quirk) -> bool {
        self.like.contains(&profile)
    }

    pub(super) fn region(&self, service: Service) -> &'static str {
        let apart = service == Service::Swift && self.has(Quirk::SWIFT_IN_OWN_REGION);
        if apart { SWIFT_REGION } else { REGION }
    }

    /// What the object store's paths start with.
    pub(super) fn swift_prefix(&self) -> &'static str {
        if self.has(Quirk::SWIFT_UNDER_PREFIX) { "/swift" } else { "" }
    }

    pub(super) fn router_type(&self) -> RouterType {
        let usual = if self.has(Quirk::HA_ROUTERS) { RouterType::Ha } else { RouterType::Legacy };
        self.router_type.unwrap_or(usual)
    }

    pub(super) fn providers(&self) -> Vec<&str> {
        let usual: &[&str] = if self.has(Quirk::ONLY_OVN_PROVIDER) { &["ovn"] } else { &PROVIDERS };
        or_usual(&self.balancer_providers, usual)
    }

    pub(super) fn external_networks(&self) -> Vec<String> {
        let names = or_usual(&self.external_networks, &["external"]).into_iter();
        names.filter(|name| !name.is_empty()).map(String::from).collect()
    }

    pub(super) fn volume_zones(&self) -> Vec<&str> {
        let usual: &[&str] =
            if self.has(Quirk::ONE_VOLUME_ZONE) { &[DEFAULT_ZONE] } else { &ZONES };
        or_usual(&self.volume_zones, usual)
    }

    /// Nova's `cross_az_attach`.
    pub(super) fn attaches_across_zones(&self) -> bool {
        !self.volume_zones.is_empty() || self.has(Quirk::ONE_VOLUME_ZONE)
    }
}
