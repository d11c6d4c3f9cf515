//! The Kubernetes side of a cluster, as seen from the operator's machine.

pub mod kubeconfig;
