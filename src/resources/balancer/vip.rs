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
    /// Absent where Octavia takes a port of ours and manages its security group.
    pub lent: Option<Lent>,
}

/// Neutron LBaaS and Octavia's OVN provider make the port themselves.
pub struct Lent {
    pub by: Ref<Balancer>,
    /// Only for Neutron LBaaS, which leaves the port in a group where no client gets in.
    pub group: Option<Ref<SecurityGroup>>,
}

impl Vip {
    pub fn needs(&self) -> Vec<Key> {
        let needs = |lent: &Lent| [lent.by.key(), lent.group.as_ref().and_then(Ref::key)];
        self.lent.iter().flat_map(needs).flatten().collect()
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
            None | Some(Lent { group: None, .. }) if port.is_lbaas_vip() => {
                diff.value(moves, "service", Api::Neutron, Api::Octavia);
            }
            Some(Lent { by, group }) if diff.known.id(by).is_none() => {
                // Octavia gives the new port the address of the old one.
                let effect = if group.is_some() { moves } else { Effect::Replace };
                diff.report(effect, "balancer", "the present one", "a new one");
            }
            Some(Lent { group: Some(group), .. }) => {
                diff.links("securityGroups", &port.security_groups, std::slice::from_ref(group));
            }
            None if port.is_ovn_vip() => {
                diff.value(Effect::Replace, "owner", "the provider ovn", "the cluster");
            }
            _ => {}
        }
    }
}

impl Lent {
    /// Makes the balancer's port the cluster's own. Until then it is found through the balancer.
    pub async fn adopt(&self, fields: &Value, context: &Context<'_>) -> Result<Outputs> {
        let api = if self.group.is_some() { Api::Neutron } else { Api::Octavia };
        let balancer = api.balancer(context.cloud, &context.id(&self.by)?).await?;
        neutron::update::<neutron::Port>(context.cloud, &balancer.vip_port_id, fields).await?;
        Ok(Outputs::id(balancer.vip_port_id).at(balancer.vip_address))
    }
}
