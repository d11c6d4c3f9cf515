//! The real `nodeup workers` against the sandbox and a stand-in for Kubernetes.

mod api_server;
mod autoscaler;
mod faults;
mod grpc;
mod harness;
mod races;
mod repair;
mod sizing;
