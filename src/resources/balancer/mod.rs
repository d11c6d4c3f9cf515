//! The API's balancer, with a listener, a pool, members and a monitor for each of its ports.
//!
//! The cloud changes these only one at a time, so they are one resource. Where it can be, the VIP
//! is a port of the cluster's own. Either way its address survives the balancer.

mod compare;
mod create;
mod members;
mod repair;
mod tree;
mod vip;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{Port, Subnet};
use crate::engine::{
    Context, Demand, Diff, Differences, Found, Key, Observed, Offer, Outputs, Ref, Resource,
    Sharing, Survey, TagApi,
};
use crate::error::{Error, Result};
use crate::openstack::octavia::{self, Api};
use crate::openstack::{ApiError, Service};
use crate::spec::{ApiLoadBalancer, ApiMonitor};
use repair::Repairer;
use tree::Tree;
pub use vip::{Lent, Vip};

pub struct Balancer {
    pub label: String,
    pub api: Api,
    pub front: Front,
    pub provider: Option<String>,
    pub flavor_id: Option<String>,
    pub zone: Option<String>,
    pub algorithm: String,
    /// Empty lets everyone in.
    pub allowed: Vec<IpNet>,
    pub idle_timeout: Duration,
    pub probes: ApiMonitor,
    /// Each leads to the same port of the members.
    pub ports: BTreeSet<u16>,
    pub members: Vec<Ref<Port>>,
    /// The members that get no new connections. They are disabled and not removed, since Octavia
    /// would unplug their subnet, and so cut the connections that they still have.
    pub out_of_balancer: BTreeSet<String>,
    /// In a step of a roll, nothing else of it is changed.
    pub only_members: bool,
    /// To say which subnet each member is on.
    pub subnets: Vec<(IpNet, Ref<Subnet>)>,
}

/// Where the VIP comes from.
pub enum Front {
    /// Most of Octavia's providers take a port.
    Port(Ref<Port>),
    /// The OVN provider and Neutron LBaaS make their own, at this address if one is given.
    Subnet(Ref<Subnet>, Option<IpAddr>),
}

impl Balancer {
    /// Also the name of its port, its floating IP and its security group.
    pub const NAME: &str = "api";
    pub const PORT: u16 = ApiLoadBalancer::PORT;

    fn part(&self, port: u16, fields: Value) -> Value {
        let suffix = if port == Self::PORT { String::new() } else { format!("-{port}") };
        merged(json!({ "name": format!("{}{suffix}", self.label), "admin_state_up": true }), fields)
    }

    fn listener(&self, port: u16) -> Value {
        let idle = self.idle_timeout.as_millis();
        let of_octavia = json!({
            "allowed_cidrs": self.allowed,
            "timeout_client_data": idle,
            "timeout_member_data": idle,
        });
        self.part(port, if self.api == Api::Octavia { of_octavia } else { Value::Null })
    }

    fn new_listener(&self, port: u16) -> Value {
        merged(self.listener(port), json!({ "protocol": "TCP", "protocol_port": port }))
    }

    fn pool(&self, port: u16) -> Value {
        self.part(port, json!({ "lb_algorithm": self.algorithm }))
    }

    fn monitor(&self, port: u16) -> Value {
        let ApiMonitor { delay, timeout, max_retries, max_retries_down } = self.probes;
        let fields = json!({
            "delay": delay,
            "timeout": timeout,
            "max_retries": max_retries,
            "max_retries_down": max_retries_down,
        });
        self.part(port, fields)
    }

    fn member_list(&self, port: u16, context: &Context<'_>) -> Result<Vec<Value>> {
        let member = |server: &Ref<Port>| {
            let address = context.address(server)?;
            let mut member = json!({
                "name": server.name(),
                "address": address,
                "protocol_port": port,
                "admin_state_up": !self.out_of_balancer.contains(server.name()),
                "weight": 1,
            });
            if let Some((_, subnet)) = self.subnets.iter().find(|(net, _)| net.contains(&address)) {
                member["subnet_id"] = json!(context.id(subnet)?);
            }
            Ok(member)
        };
        self.members.iter().map(member).collect()
    }
}

fn merged(mut fields: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut fields, more) {
        fields.extend(more);
    }
    fields
}

fn explained(error: ApiError) -> Error {
    match (error.status(), error.type_name()) {
        (_, Some("OverQuota")) => error.into(),
        // Someone else's change, or an earlier try of ours, still has the balancer busy.
        (Some(409), _) => Error::from(error).transient(),
        (Some(403), _) => Error::from(error).hint(octavia::ROLE_HINT),
        (Some(501), _) => Error::from(error).hint(
            "if the cloud's provider is OVN, set cloudConfig.openstack.loadbalancer.provider: ovn",
        ),
        _ => error.into(),
    }
}

impl Resource for Balancer {
    const KIND: &str = "load-balancer";
    const EXCLUSIVE: bool = true;
    const SHARING: Sharing = Sharing::ListsServers;
    const TAGS: Option<TagApi> = Some(TagApi::Octavia);
    const USUAL_TIME: Duration = Duration::from_secs(90);
    type Details = Tree;

    fn tags(found: &Tree) -> Option<&Vec<String>> {
        found.balancer.tags.as_ref()
    }

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Tree>>> {
        tree::list(survey).await
    }

    fn name(&self) -> &str {
        Self::NAME
    }

    fn needs(&self) -> Vec<Key> {
        let front = match &self.front {
            Front::Port(port) => port.key(),
            Front::Subnet(subnet, _) => subnet.key(),
        };
        self.members.iter().filter_map(Ref::key).chain(front).collect()
    }

    fn summary(&self) -> String {
        let allowed: Vec<String> = self.allowed.iter().map(IpNet::to_string).collect();
        let from = match (self.api, allowed.is_empty()) {
            (Api::Neutron, _) => format!("through {}", Api::Neutron),
            (Api::Octavia, true) => "from anywhere".into(),
            (Api::Octavia, false) => format!("from {}", allowed.join(", ")),
        };
        let ports: Vec<String> = self.ports.iter().map(u16::to_string).collect();
        format!("tcp {} {from} to the control planes", ports.join(", "))
    }

    /// A port that is on its way out may still have the address that the new one is to get.
    fn collides_with(&self, other: &Observed) -> bool {
        matches!(self.front, Front::Subnet(..)) && other.key == Key::of::<Port>(Self::NAME)
    }

    fn compare(&self, found: &Tree, diff: &mut Diff<'_>) {
        match self.only_members {
            true => members::compare(self, found, diff),
            false => compare::balancer(self, found, diff),
        }
    }

    fn demands(&self) -> Vec<Demand> {
        let (service, balancers, monitors) = match self.api {
            Api::Octavia => (Service::LoadBalancer, "load_balancer", "health_monitor"),
            Api::Neutron => (Service::Network, "loadbalancer", "healthmonitor"),
        };
        let ports = self.ports.len() as u64;
        let mut demands = vec![
            Demand::one(service, balancers),
            Demand::quota(service, "member", ports * self.members.len() as u64),
        ];
        demands.extend(["listener", "pool", monitors].map(|it| Demand::quota(service, it, ports)));
        let provider = self.provider.as_deref().filter(|_| self.api == Api::Octavia);
        let provider = provider.map(|name| octavia::provider(name).to_owned());
        demands.extend(provider.map(|name| Demand::Offer(Offer::BalancerProvider, name)));
        demands
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        create::create(self, context).await.map(Outputs::id)
    }

    async fn update(
        &self,
        found: &Tree,
        differs: &Differences,
        context: &Context<'_>,
    ) -> Result<()> {
        if self.only_members {
            return members::update(self, found, differs, context).await;
        }
        Repairer::new(found.api, &found.balancer.id, context).repair(self, found, differs).await
    }

    async fn delete(found: &Tree, context: &Context<'_>) -> Result<()> {
        let parts = Some(found).filter(|_| found.api == Api::Neutron);
        Repairer::new(found.api, &found.balancer.id, context).remove(parts).await
    }
}

/// Deletes any of Octavia's balancers with all its parts, and waits until it is gone.
pub async fn remove(balancer: &octavia::Balancer, context: &Context<'_>) -> Result<()> {
    Repairer::new(Api::Octavia, &balancer.id, context).remove(None).await
}
