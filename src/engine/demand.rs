//! What a change asks of the cloud, so that it can be checked before anything is written.

use crate::openstack::Service;

#[derive(Clone, Debug, PartialEq)]
pub enum Demand {
    /// This much more of a quota, by the service's own name for it.
    Quota { service: Service, name: String, amount: u64, within: Within },
    /// An address in this subnet of the spec.
    Address { subnet: String },
    /// Something that the cloud must have under this name.
    Offer(Offer, String),
}

/// What a quota is counted in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Within {
    Project,
    /// By its name in the plan.
    ServerGroup(String),
    DnsZone {
        id: String,
        name: String,
    },
    /// The limit is on each single resource, such as this one.
    Each(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Offer {
    ComputeZone,
    VolumeType,
    BalancerProvider,
}

impl Demand {
    pub fn quota(service: Service, name: &str, amount: u64) -> Self {
        Self::Quota { service, name: name.into(), amount, within: Within::Project }
    }

    pub fn one(service: Service, name: &str) -> Self {
        Self::quota(service, name, 1)
    }

    pub fn within(mut self, scope: Within) -> Self {
        if let Self::Quota { within, .. } = &mut self {
            *within = scope;
        }
        self
    }

    /// Cinder counts volumes and their size both in all and by type.
    pub fn volume(name: &str, size: u32, volume_type: Option<&str>) -> Vec<Self> {
        let quota = |name: &str, amount| Self::quota(Service::BlockStorage, name, amount);
        let size = u64::from(size);
        let each = quota("per_volume_gigabytes", size).within(Within::Each(name.into()));
        let mut demands = vec![quota("volumes", 1), quota("gigabytes", size), each];
        if let Some(name) = volume_type {
            demands.push(quota(&format!("volumes_{name}"), 1));
            demands.push(quota(&format!("gigabytes_{name}"), size));
            demands.push(Self::Offer(Offer::VolumeType, name.into()));
        }
        demands
    }
}
