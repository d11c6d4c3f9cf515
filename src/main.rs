//! kopstack: Kubernetes clusters on OpenStack, from kops manifests.

mod error;

fn main() {}
