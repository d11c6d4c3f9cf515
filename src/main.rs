//! kopstack: Kubernetes clusters on OpenStack, from kops manifests.

mod cli;
mod error;
mod pki;
mod spec;

fn main() -> std::process::ExitCode {
    cli::main()
}
