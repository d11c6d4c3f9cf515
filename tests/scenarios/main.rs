//! Scenarios through the real binary, one module per topic.
//!
//! They run on the built-in sandbox, or on real OpenStack services when `LAB_COMMAND` names the
//! lab script.
#![cfg(test)]

mod additions;
mod addons;
mod agent;
mod auth_plugin;
mod backups;
mod changes;
mod check_cloud;
mod cost;
mod create_cluster;
mod credentials;
mod day2;
mod delete_parts;
mod demo;
mod doctor;
mod drift;
mod edit;
mod edits;
mod encodings;
mod encryption;
mod etcd_secrets;
mod faults;
mod fidelity;
mod from_git;
mod from_kops;
mod hibernation;
mod identity;
mod in_service;
mod inputs;
mod interruption;
mod keypairs;
mod kubeconfig;
mod layers;
mod leftovers;
mod logins;
mod main_job;
mod manifests;
mod moving;
mod ownership;
mod passwords;
mod plans;
mod preflight;
mod previews;
mod privilege;
mod profiles;
mod progress;
mod questions;
mod quirks;
mod review;
mod rgw;
mod rotate_credentials;
mod sandbox;
mod secrets;
mod ssh;
mod status;
mod store;
mod support;
mod templates;
mod toolbox_template;
mod topologies;
mod validate;
mod workers;
