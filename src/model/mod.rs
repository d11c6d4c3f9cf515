//! From the spec to the resources it asks for. Pure: the cloud's offerings are passed in.

mod api;
mod dns;
mod etcd;
mod firewall;
mod machine;
mod network;
mod offerings;
mod pod_network;
mod publication;
mod servers;
mod slots;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::rc::Rc;

use nodeup_bundle::PodNetwork;
use serde::{Deserialize, Serialize};

pub use api::API;
pub use dns::{internal_name, public_name};
pub use etcd::volume_name;
pub use offerings::{Offerings, find};
pub use slots::{group_of, slot_name};

use crate::bootstrap::{Secrets, Setup};
use crate::channel::Versions;
use crate::error::{Error, Result};
use crate::plan::{Blueprint, Key, Ref};
use crate::resources::{Credentials, Machine, Owner, Port, Volume};
use crate::spec::Resolved;

/// Choices that the spec leaves open. They are stored, so that they move only when the spec does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pins {
    /// Image ids by name.
    pub images: BTreeMap<String, String>,
    /// Flavor names, by the groups that name none.
    pub flavors: BTreeMap<String, String>,
    /// The addresses that certificates and etcd rely on, by port.
    pub addresses: BTreeMap<String, IpAddr>,
    /// The cluster was once built whole, so etcd may hold data and clients may know its address.
    pub in_service: bool,
    /// The ids of the etcd volumes that it had then. No later one may start etcd from nothing.
    pub founders: BTreeSet<String>,
}

pub struct Inputs<'a> {
    pub spec: &'a Rc<Resolved>,
    pub revision: u64,
    pub owner: &'a Owner,
    pub offerings: &'a Offerings,
    pub pins: &'a Pins,
    pub versions: &'a Versions,
    pub secrets: &'a Secrets,
}

#[derive(Default)]
pub struct Model {
    pub blueprint: Blueprint,
    /// The pins that this spec uses.
    pub pins: Pins,
    /// The ports whose addresses are to be pinned once they exist.
    pub stable_ports: Vec<Ref<Port>>,
    pub etcd_volumes: Vec<Ref<Volume>>,
    /// The servers that run nodeup.
    pub nodes: BTreeMap<Key, Rc<Machine>>,
    pub pod_network: Option<PodNetwork>,
    pub warnings: Vec<String>,
    /// With any, the blueprint is incomplete: good for finding more problems, and for nothing else.
    pub problems: Vec<Error>,
}

impl Model {
    pub fn build(inputs: &Inputs<'_>) -> Self {
        let mut model = Self::default();
        model.pins.in_service = inputs.pins.in_service;
        model.pins.founders = inputs.pins.founders.clone();
        if let Some(network) = network::build(inputs, &mut model) {
            let firewall = firewall::build(inputs, &network, &mut model);
            let slots = slots::build(inputs, &network, &firewall, &mut model);
            let api = api::build(inputs, &network, &slots, &mut model);
            let names = dns::build(inputs, &api, &mut model);
            let ready = firewall.rules.into_iter().chain(names).collect();
            let Inputs { spec, versions, secrets, offerings, .. } = inputs;
            let setup =
                Rc::new(Setup::new(&spec.cluster, versions, secrets, &offerings.site.trust));
            let credentials = model.blueprint.add(Credentials {
                supplied: secrets.credential(),
                operator: offerings.operator.clone(),
                reuses_login: offerings.is_restricted,
            });
            publication::build(inputs, &setup, &credentials, &slots, &mut model);
            let supplies = servers::Supplies { setup, credentials, ready };
            servers::build(inputs, &network, &slots, &api, supplies, &mut model);
        }
        model
    }

    /// Keeps a problem for later, so that all are reported in one pass.
    fn check<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|problem| self.problems.push(problem)).ok()
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Adds a port whose address others depend on. If it is ever lost, it comes back at that address.
    fn add_stable_port(
        &mut self,
        inputs: &Inputs<'_>,
        subnet: &network::Part,
        port: Port,
    ) -> Ref<Port> {
        let pinned = inputs.pins.addresses.get(&port.name).copied();
        self.pins.addresses.extend(pinned.map(|address| (port.name.clone(), address)));
        // On a network that is someone else's, only its owner may choose an address.
        let ours = port.network.key().is_some();
        let former_address = pinned.filter(|address| ours && subnet.cidr.contains(address));
        let port = self.blueprint.add(Port { former_address, ..port });
        self.stable_ports.push(port.clone());
        port
    }
}
