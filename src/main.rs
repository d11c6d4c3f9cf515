//! kopstack: Kubernetes clusters on OpenStack, from kops manifests.

mod addons;
mod apply;
mod bootstrap;
mod channel;
mod cli;
mod cluster;
mod doctor;
mod error;
mod kubernetes;
mod model;
mod openstack;
mod pki;
mod plan;
mod preflight;
mod resources;
mod rollout;
mod sandbox;
mod spec;
mod store;

fn main() -> std::process::ExitCode {
    cli::main()
}
