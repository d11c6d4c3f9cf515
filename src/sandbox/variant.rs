//! Ways in which one operator's cloud differs from another's.

use super::fixtures::ZONES;

const PROVIDERS: [&str; 2] = ["amphora", "ovn"];

#[derive(Default, clap::Args)]
pub struct Variant {
    /// Octavia's providers, the default first [default: amphora,ovn]
    #[arg(long, value_parser = PROVIDERS, value_delimiter = ',', value_name = "NAME")]
    balancer_providers: Vec<String>,
    /// Give Neutron the retired LBaaS v2
    #[arg(long)]
    pub(super) neutron_lbaas: bool,
    /// What every new router is
    #[arg(long, value_enum, default_value_t, value_name = "TYPE")]
    pub(super) router_type: RouterType,
    /// Cinder's zones, whose volumes then attach anywhere [default: Nova's]
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    volume_zones: Vec<String>,
    /// Let Cinder extend only volumes that are not attached
    #[arg(long)]
    pub(super) offline_extend_only: bool,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum RouterType {
    #[default]
    Legacy,
    Distributed,
    Ha,
}

fn or_usual<'a>(chosen: &'a [String], usual: &[&'a str]) -> Vec<&'a str> {
    if chosen.is_empty() { usual.to_vec() } else { chosen.iter().map(String::as_str).collect() }
}

impl Variant {
    pub(super) fn providers(&self) -> Vec<&str> {
        or_usual(&self.balancer_providers, &PROVIDERS)
    }

    pub(super) fn volume_zones(&self) -> Vec<&str> {
        or_usual(&self.volume_zones, &ZONES)
    }

    /// Nova's `cross_az_attach`.
    pub(super) fn attaches_across_zones(&self) -> bool {
        !self.volume_zones.is_empty()
    }
}
