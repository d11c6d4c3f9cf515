//! kopstack: Kubernetes clusters on OpenStack, from kops manifests.

mod cli;
mod error;

fn main() -> std::process::ExitCode {
    cli::main()
}
