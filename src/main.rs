//! kopstack: Kubernetes clusters on OpenStack, from kops manifests.

mod addons;
mod bootstrap;
mod channel;
mod cli;
mod crypto;
mod decide;
mod doctor;
mod download;
mod engine;
mod error;
mod file;
#[cfg(test)]
mod fuzz;
mod guards;
mod health;
mod interrupt;
mod kubernetes;
mod model;
mod openstack;
mod ops;
mod pki;
mod ranges;
mod report;
mod resources;
mod sandbox;
mod spec;
mod ssh;
mod store;
mod template;
mod text;
mod wait;
mod yaml;

fn main() -> std::process::ExitCode {
    cli::main()
}
