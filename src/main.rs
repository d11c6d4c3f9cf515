//! kopstack: Kubernetes clusters on OpenStack, from kops manifests.

mod addons;
mod apply;
mod bootstrap;
mod channel;
mod cli;
mod cluster;
mod doctor;
mod download;
mod error;
#[cfg(test)]
mod fuzz;
mod kubernetes;
mod manual;
mod model;
mod openstack;
mod pki;
mod plan;
mod preflight;
mod ranges;
mod report;
mod resources;
mod rollout;
mod sandbox;
mod spec;
mod store;
mod text;
mod yaml;

fn main() -> std::process::ExitCode {
    cli::main()
}
