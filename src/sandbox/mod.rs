//! A simulated OpenStack on loopback: one project, one member, and services as strict as the
//! real ones. Resources are plain JSON, checked against tables of fields.
//!
//! It shares no types with the client, so that one mistake cannot hide in both.

mod balancer_paths;
mod cinder;
mod cloud;
mod designate;
mod discovery;
mod fixtures;
mod glance;
mod http;
mod keystone;
mod listing;
mod neutron;
mod nova;
mod octavia;
pub mod quota;
mod schema;
mod server;
mod snapshots;
mod swift;
mod table;
mod variant;

use std::path::PathBuf;
use std::time::Duration;

pub use server::start;
pub use variant::Variant;

pub struct Options {
    pub latency: Duration,
    /// The last that names a kind of work counts.
    pub build_times: Vec<(Work, Duration)>,
    pub token_lifetime: Duration,
    pub page_size: Option<usize>,
    pub without: Vec<Service>,
    pub quotas: Vec<(&'static str, usize)>,
    pub log: Option<PathBuf>,
    pub variant: Variant,
}

/// What the cloud does in the background: making one of these, or anything else.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Work {
    Server,
    Volume,
    Balancer,
    #[value(skip)]
    Other,
}

impl Options {
    fn build_time(&self, work: Work) -> Duration {
        let given = |work| self.build_times.iter().rfind(|(it, _)| *it == work);
        given(work).or(given(Work::Other)).map_or(Duration::from_millis(150), |(_, time)| *time)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            latency: Duration::ZERO,
            build_times: Vec::new(),
            token_lifetime: Duration::from_secs(3600),
            page_size: None,
            without: Vec::new(),
            quotas: Vec::new(),
            log: None,
            variant: Variant::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Service {
    #[value(skip)]
    Keystone,
    #[value(alias = "object-store")]
    Swift,
    #[value(alias = "image")]
    Glance,
    #[value(alias = "compute")]
    Nova,
    #[value(alias = "network")]
    Neutron,
    #[value(aliases = ["block-storage", "volumev3"])]
    Cinder,
    #[value(alias = "load-balancer")]
    Octavia,
    #[value(alias = "dns")]
    Designate,
}

impl Service {
    fn catalog_type(self) -> &'static str {
        match self {
            Self::Keystone => "identity",
            Self::Swift => "object-store",
            Self::Glance => "image",
            Self::Nova => "compute",
            Self::Neutron => "network",
            Self::Cinder => "volumev3",
            Self::Octavia => "load-balancer",
            Self::Designate => "dns",
        }
    }
}
