//! Scenarios through the real binary, one module per topic.
//!
//! They run on the built-in sandbox, or on real OpenStack services when `LAB_COMMAND` names the
//! lab script.
#![cfg(test)]

mod create_cluster;
mod credentials;
mod delete_parts;
mod demo;
mod edit;
mod fidelity;
mod kubeconfig;
mod manifests;
mod sandbox;
mod store;
mod support;
