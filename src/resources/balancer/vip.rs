//! What sets the balancer's port apart from a server's.

use std::net::IpAddr;

use serde_json::Value;

use super::Balancer;
use crate::engine::{Context, Diff, Effect, Key, Outputs, Ref};
use crate::error::Result;
use crate::openstack::neutron;
use crate::openstack::octavia::Api;
use crate::resources::{SecurityGroup, Subnet};

pub struct Vip {
    /// The subnets that an existing port may stay on.
    pub subnets: Vec<Ref<Subnet>>,
    /// The address that the spec asks for.
    pub fixed: Option<IpAddr>,
    pub in_service: bool,
    /// Absent with Octavia, which takes a port of ours and manages its security group.
    pub lent: Option<Lent>,
}

/// Neutron LBaaS makes the port itself, in the project's `default` group, where no client gets in.
pub struct Lent {
    pub by: Ref<Balancer>,
    pub group: Ref<SecurityGroup>,
}

impl Vip {
    pub fn needs(&self) -> Vec<Key> {
        self.lent.iter().flat_map(|lent| [lent.by.key(), lent.group.key()]).flatten().collect()
    }

    pub fn compare(&self, port: &neutron::Port, subnet: &Ref<Subnet>, diff: &mut Diff<'_>) {
        let moves = match self.in_service {
            true => Effect::Refuse("that would move the API address of a live cluster"),
            false => Effect::Replace,
        };
        let on = port.fixed_ip().map(|ip| ip.subnet_id.as_str());
        if on.is_none() || !self.subnets.iter().any(|it| diff.known.id(it) == on) {
            diff.link(moves, "subnet", on, subnet);
        }
        if let Some((found, wanted)) = port.fixed_ip().zip(self.fixed) {
            diff.value(moves, "fixedIP", found.ip_address, wanted);
        }
        match &self.lent {
            Some(Lent { by, .. }) if diff.known.id(by).is_none() => {
                diff.report(moves, "balancer", "the present one".into(), "a new one".into());
            }
            Some(Lent { group, .. }) => {
                diff.links("securityGroups", &port.security_groups, std::slice::from_ref(group));
            }
            None if port.is_lbaas_vip() => {
                diff.value(moves, "service", Api::Neutron, Api::Octavia);
            }
            None => {}
        }
    }
}

impl Lent {
    /// Makes the balancer's port the cluster's own. Until then it is found through the balancer.
    pub async fn adopt(&self, fields: &Value, context: &Context<'_>) -> Result<Outputs> {
        let balancer = Api::Neutron.balancer(context.cloud, &context.id(&self.by)?).await?;
        neutron::update::<neutron::Port>(context.cloud, &balancer.vip_port_id, fields).await?;
        Ok(Outputs::id(balancer.vip_port_id).at(balancer.vip_address))
    }
}
