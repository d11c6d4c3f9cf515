//! The cluster's servers, as people ask about them.

use std::collections::HashMap;
use std::net::IpAddr;

use crate::error::Result;
use crate::openstack::Cloud;
use crate::plan::Key;
use crate::resources::{FloatingIp, Observed, Port, Resource, Server, Survey};
use crate::spec::Role;
use crate::store::Stored;

#[derive(Clone)]
pub struct Instance {
    pub id: String,
    /// Also the name of its Node.
    pub name: String,
    pub key: Key,
    pub group: String,
    pub role: Role,
    pub flavor: String,
    /// Nova's status.
    pub state: String,
    /// The revision of the spec that it was made from.
    pub revision: u64,
    pub internal_ip: Option<IpAddr>,
    pub external_ip: Option<IpAddr>,
}

impl Instance {
    /// Its slot's number within the group.
    pub fn number(&self) -> u32 {
        self.key.slot().map_or(0, |(_, number)| number)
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
                key: item.key.clone(),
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

/// Lists only what it takes to describe the servers.
pub async fn instances(cloud: &Cloud, stored: &Stored) -> Result<Vec<Instance>> {
    let owner = super::owner(stored);
    let survey = Survey::new(cloud, &owner, None);
    let (servers, ports, ips) = futures::try_join!(
        survey.kind::<Server>(),
        survey.kind::<Port>(),
        survey.kind::<FloatingIp>()
    )?;
    Ok(Instance::all(&[servers, ports, ips].concat()))
}
