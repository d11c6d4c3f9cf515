//! kopstack: Kubernetes clusters on OpenStack, from kops manifests.

mod channel;
mod cli;
mod error;
mod kubernetes;
mod openstack;
mod pki;
mod sandbox;
mod spec;
mod store;

fn main() -> std::process::ExitCode {
    cli::main()
}
