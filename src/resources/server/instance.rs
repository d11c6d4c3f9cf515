//! The cluster's servers, as people ask about them.

use std::collections::HashMap;
use std::net::IpAddr;

use semver::Version;

use crate::engine::{Key, Observed, Resource};
use crate::resources::{FloatingIp, Port, Server};
use crate::spec::{Role, SlotId};

#[derive(Clone)]
pub struct Instance {
    pub id: String,
    /// In Nova, where anyone in the project can change it.
    pub name: String,
    /// The name that it was created with, and that its kubelet registers.
    pub node: String,
    pub key: Key,
    pub slot: SlotId,
    pub group: String,
    pub role: Role,
    pub flavor: String,
    /// Nova's status.
    pub state: String,
    /// The revision of the spec that it was made from.
    pub revision: u64,
    /// Absent on a bastion.
    pub kubernetes: Option<Version>,
    pub internal_ip: Option<IpAddr>,
    pub external_ip: Option<IpAddr>,
}

impl Instance {
    /// Whether `given` is its id, or the name of the server, its node or its slot.
    pub fn answers_to(&self, given: &str) -> bool {
        [&self.id, &self.name, &self.node, &self.key.name].iter().any(|it| *it == given)
    }

    pub fn all(observed: &[Observed]) -> Vec<Self> {
        let addresses: HashMap<(&str, &str), IpAddr> = observed
            .iter()
            .filter_map(|item| Some(((item.key.kind, item.key.name.as_str()), item.address?)))
            .collect();
        let instance = |item: &Observed| {
            let found = item.details::<Server>()?;
            let address = |kind| addresses.get(&(kind, item.key.name.as_str())).copied();
            Some(Self {
                id: item.id.clone(),
                name: found.server.name.clone(),
                node: match found.node_name() {
                    "" => found.server.name.clone(),
                    noted => noted.into(),
                },
                key: item.key.clone(),
                // A mark that someone has edited names no slot, and the server is then surplus.
                slot: item.slot.clone().unwrap_or_else(|| SlotId::new(found.group(), 0)),
                kubernetes: found.kubernetes_version(),
                group: found.group().into(),
                role: found.role().unwrap_or_default(),
                flavor: found.server.flavor.original_name.clone(),
                state: found.server.status.clone(),
                revision: found.revision(),
                internal_ip: address(Port::KIND),
                external_ip: address(FloatingIp::KIND),
            })
        };
        observed.iter().filter_map(instance).collect()
    }
}
