//! kopstack: Kubernetes clusters on OpenStack, from kops manifests.

mod cli;
mod error;
mod pki;

fn main() -> std::process::ExitCode {
    cli::main()
}
