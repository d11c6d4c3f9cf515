//! kopstack: Kubernetes clusters on OpenStack, from kops manifests.

mod cli;
mod error;
mod openstack;
mod pki;
mod spec;
mod store;

fn main() -> std::process::ExitCode {
    cli::main()
}
