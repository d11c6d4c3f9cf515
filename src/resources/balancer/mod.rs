//! The API's Octavia balancer with its listener, pool, members and monitor.
//!
//! Octavia creates them in one call and changes them only one at a time, so they are one resource.
//! The VIP is a port of the cluster's own, so the address survives the balancer.

mod repair;
mod tree;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{Demand, Found, Offer, Port, Resource, Subnet, Survey};
use crate::apply::{Context, Seen};
use crate::error::{Error, Result};
use crate::openstack::{ApiError, Service, octavia};
use crate::plan::{Diff, Differences, Facts, Key, Ref};
use tree::Tree;

const NAME: &str = "api";
/// Octavia's 50 s would cut off watches and `kubectl exec`.
const IDLE_TIMEOUT_MS: u64 = 60 * 60 * 1000;
/// Seconds between probes, seconds for an answer, and the probes in a row that change a verdict.
const MONITOR: (u32, u32, u32) = (2, 1, 2);

pub struct Balancer {
    pub label: String,
    pub vip: Ref<Port>,
    pub provider: Option<String>,
    pub flavor_id: Option<String>,
    pub algorithm: String,
    /// Empty lets everyone in.
    pub allowed: Vec<IpNet>,
    pub members: Vec<Ref<Port>>,
    pub member_port: u16,
    /// To tell Octavia which subnet each member is on.
    pub subnets: Vec<(IpNet, Ref<Subnet>)>,
}

impl Balancer {
    pub const PORT: u16 = 443;

    fn listener(&self) -> Value {
        json!({
            "name": self.label,
            "admin_state_up": true,
            "allowed_cidrs": self.allowed,
            "timeout_client_data": IDLE_TIMEOUT_MS,
            "timeout_member_data": IDLE_TIMEOUT_MS,
        })
    }

    fn new_listener(&self) -> Value {
        merged(self.listener(), json!({ "protocol": "TCP", "protocol_port": Self::PORT }))
    }

    fn pool(&self) -> Value {
        json!({ "name": self.label, "admin_state_up": true, "lb_algorithm": self.algorithm })
    }

    fn monitor(&self) -> Value {
        let (delay, timeout, retries) = MONITOR;
        json!({
            "name": self.label,
            "admin_state_up": true,
            "delay": delay,
            "timeout": timeout,
            "max_retries": retries,
            "max_retries_down": retries,
        })
    }

    fn member_list(&self, context: &Context<'_>) -> Result<Vec<Value>> {
        let member = |port: &Ref<Port>| {
            let address = context.address(port)?;
            let mut member = json!({
                "name": port.name(),
                "address": address,
                "protocol_port": self.member_port,
                "admin_state_up": true,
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
    match error.status() {
        // Someone else's change, or an earlier try of ours, still has the balancer busy.
        Some(409) => Error::from(error).transient(),
        Some(501) => Error::from(error).hint(
            "if the cloud's provider is OVN, set cloudConfig.openstack.loadbalancer.provider: ovn",
        ),
        _ => error.into(),
    }
}

async fn active(id: &str, context: &Context<'_>) -> Result<()> {
    let judge = |found: Option<&octavia::Balancer>| match found.map(|it| &*it.provisioning_status) {
        Some("ACTIVE") => Ok(Seen::Done),
        Some("ERROR") => Err(Error::new(format!("Octavia could not provide it (balancer {id})"))
            .hint("only the cloud's operator can see why; the next run replaces it")),
        status => Ok(Seen::still(status)),
    };
    context.wait(id, "active", judge).await
}

impl Resource for Balancer {
    const KIND: &str = "load-balancer";
    type Details = Tree;

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Tree>>> {
        tree::list(survey).await
    }

    fn name(&self) -> &str {
        NAME
    }

    fn needs(&self) -> Vec<Key> {
        self.members.iter().chain([&self.vip]).filter_map(Ref::key).collect()
    }

    fn summary(&self) -> String {
        let allowed: Vec<String> = self.allowed.iter().map(IpNet::to_string).collect();
        let from = if allowed.is_empty() { "anywhere".into() } else { allowed.join(", ") };
        format!("tcp {} from {from} to the control planes", Self::PORT)
    }

    fn compare(&self, found: &Tree, diff: &mut Diff<'_>) {
        repair::compare(self, found, diff);
    }

    fn demands(&self) -> Vec<Demand> {
        let one = |part| Demand::one(Service::LoadBalancer, part);
        let mut demands =
            Vec::from(["load_balancer", "listener", "pool", "health_monitor"].map(one));
        demands.push(Demand::quota(Service::LoadBalancer, "member", self.members.len() as u64));
        demands
            .extend(self.provider.clone().map(|name| Demand::Offer(Offer::BalancerProvider, name)));
        demands
    }

    async fn create(&self, context: &Context<'_>) -> Result<Facts> {
        let monitor = merged(self.monitor(), json!({ "type": "TCP" }));
        let parts = json!({
            "protocol": "TCP",
            "members": self.member_list(context)?,
            "healthmonitor": monitor,
        });
        let pool = json!({ "default_pool": merged(self.pool(), parts) });
        let mut fields = json!({
            "name": self.label,
            "description": context.owner.mark(NAME),
            "vip_port_id": context.id(&self.vip)?,
            "listeners": [merged(self.new_listener(), pool)],
        });
        for (key, value) in [("provider", &self.provider), ("flavor_id", &self.flavor_id)] {
            if let Some(value) = value {
                fields[key] = json!(value);
            }
        }
        let created = octavia::create(context.cloud, octavia::BALANCER, &fields).await;
        let id = created.map_err(explained)?;
        active(&id, context).await?;
        repair::start_listener(self, &id, context).await?;
        Ok(Facts::id(id))
    }

    async fn update(
        &self,
        found: &Tree,
        differs: &Differences,
        context: &Context<'_>,
    ) -> Result<()> {
        repair::mend(self, found, differs, context).await
    }

    async fn delete(found: &Tree, context: &Context<'_>) -> Result<()> {
        remove(&found.balancer, context).await
    }
}

/// Deletes any balancer with all its parts, and waits until it is gone.
pub async fn remove(balancer: &octavia::Balancer, context: &Context<'_>) -> Result<()> {
    let id = &balancer.id;
    if let Err(error) = octavia::delete(context.cloud, octavia::BALANCER, id).await {
        // Busy, perhaps with an earlier try at this very delete.
        let Some(409) = error.status() else { return Err(error.into()) };
        let idle =
            |found: Option<&octavia::Balancer>| match found.map(|it| &*it.provisioning_status) {
                Some("ACTIVE" | "ERROR") | None => Ok(Seen::Done),
                status => Ok(Seen::still(status)),
            };
        context.wait(id, "idle", idle).await?;
        octavia::delete(context.cloud, octavia::BALANCER, id).await.map_err(explained)?;
    }
    let state = |found: &octavia::Balancer| match found.provisioning_status.as_str() {
        "ERROR" => Err(Error::new(format!("Octavia failed to (balancer {id})"))),
        status => Ok(status.to_owned()),
    };
    context.wait_until_gone(id, state).await
}
