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
mod options;
mod profile;
mod quota;
mod schema;
mod server;
mod snapshots;
mod swift;
mod table;
mod variant;

pub use options::Options;
use options::Work;
use profile::Quirk;
pub use server::start;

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
