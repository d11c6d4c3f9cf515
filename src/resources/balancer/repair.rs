//! Comparing a balancer with the spec, and mending it part by part.

use ipnet::IpNet;
use serde_json::{Value, json};

use super::tree::links_to;
use super::{Balancer, IDLE_TIMEOUT_MS, MONITOR, Tree, active, explained, merged};
use crate::apply::Context;
use crate::error::Result;
use crate::openstack::octavia::{self, BALANCER, LISTENER, Listener, Member, POOL};
use crate::openstack::{ApiError, Listed};
use crate::plan::Effect::{InPlace, Replace, Wait};
use crate::plan::{Diff, Differences};

pub fn compare(wanted: &Balancer, found: &Tree, diff: &mut Diff<'_>) {
    let balancer = &found.balancer;
    let status = balancer.provisioning_status.as_str();
    let broken = matches!(status, "ERROR" | "PENDING_DELETE");
    diff.value(if broken { Replace } else { Wait }, "status", status, "ACTIVE");
    let mut replaced = broken | diff.link(Replace, "vip", Some(&balancer.vip_port_id), &wanted.vip);
    if let Some(provider) = &wanted.provider {
        let (found, wanted) = (octavia::provider(&balancer.provider), octavia::provider(provider));
        replaced |= diff.value(Replace, "provider", found, wanted);
    }
    if let Some(flavor) = &wanted.flavor_id {
        let found = balancer.flavor_id.as_deref().unwrap_or_default();
        replaced |= diff.value(Replace, "flavorID", found, flavor);
    }
    if replaced {
        diff.disrupts("the API cannot be reached until the new balancer is active");
        return;
    }

    diff.value(InPlace, "balancer.name", &balancer.name, &wanted.label);
    diff.value(InPlace, "balancer.enabled", balancer.admin_state_up, true);
    let listeners = found.stray_listeners.iter();
    let listeners = listeners.map(|it| format!("listener {} {}", it.protocol, it.protocol_port));
    let pools = found.stray_pools.iter().map(|pool| format!("pool {}", pool.id));
    diff.set(InPlace, "extras", listeners.chain(pools), None::<String>);

    let missing = |diff: &mut Diff<'_>, part| diff.value(InPlace, part, "missing", "present");
    match &found.listener {
        Some(listener) => compare_listener(wanted, listener, found, diff),
        None => drop(missing(diff, "listener")),
    }
    match &found.pool {
        Some(pool) => {
            diff.value(InPlace, "pool.enabled", pool.admin_state_up, true);
            diff.value(InPlace, "pool.method", &pool.lb_algorithm, &wanted.algorithm);
        }
        None => drop(missing(diff, "pool")),
    }
    let port = wanted.member_port;
    let members: Vec<String> =
        wanted.members.iter().map(|member| format!("{}:{port}", diff.address(member))).collect();
    diff.set(InPlace, "members", found.members.iter().map(member_text), members);
    match &found.monitor {
        Some(monitor) => {
            let (delay, timeout, retries) = MONITOR;
            diff.value(InPlace, "monitor.type", monitor.kind.as_str(), "TCP");
            diff.value(InPlace, "monitor.enabled", monitor.admin_state_up, true);
            diff.value(InPlace, "monitor.delay", monitor.delay, delay);
            diff.value(InPlace, "monitor.timeout", monitor.timeout, timeout);
            diff.value(InPlace, "monitor.maxRetries", monitor.max_retries, retries);
            diff.value(InPlace, "monitor.maxRetriesDown", monitor.max_retries_down, retries);
        }
        None => drop(missing(diff, "monitor")),
    }
}

fn member_text(member: &Member) -> String {
    let state = match (member.admin_state_up, member.weight) {
        (false, _) => " (disabled)".into(),
        (true, 1) => String::new(),
        (true, weight) => format!(" (weight {weight})"),
    };
    format!("{}:{}{state}", member.address, member.protocol_port)
}

fn compare_listener(wanted: &Balancer, listener: &Listener, found: &Tree, diff: &mut Diff<'_>) {
    diff.value(InPlace, "listener.status", listener.provisioning_status.as_str(), "ACTIVE");
    diff.value(InPlace, "listener.enabled", listener.admin_state_up, true);
    let pool = found.pool.as_ref().map(|pool| &pool.id);
    if pool.is_some() && listener.default_pool_id.as_ref() != pool {
        diff.value(InPlace, "listener.pool", "", &wanted.label);
    }
    for (field, timeout) in [
        ("listener.clientTimeout", listener.timeout_client_data),
        ("listener.memberTimeout", listener.timeout_member_data),
    ] {
        diff.value(InPlace, field, timeout.unwrap_or(IDLE_TIMEOUT_MS), IDLE_TIMEOUT_MS);
    }

    let or_anywhere = |ranges: Vec<IpNet>| match ranges.is_empty() {
        true => vec![IpNet::default()],
        false => ranges,
    };
    let before =
        or_anywhere(listener.allowed_cidrs.iter().filter_map(|it| it.parse().ok()).collect());
    let after = or_anywhere(wanted.allowed.clone());
    diff.set(InPlace, "listener.allowedCidrs", &before, &after);
    if !before.iter().all(|old| after.iter().any(|new| new.contains(old))) {
        let ranges = after.iter().map(IpNet::to_string).collect::<Vec<_>>().join(", ");
        diff.disrupts(format!("clients outside {ranges} lose access to the Kubernetes API"));
    }
}

/// Makes one change after another, each when the balancer is ready for it.
struct Mender<'a> {
    balancer: &'a str,
    context: &'a Context<'a>,
}

impl Mender<'_> {
    async fn step<T>(&self, change: impl Future<Output = Result<T, ApiError>>) -> Result<T> {
        let outcome = change.await.map_err(explained)?;
        active(self.balancer, self.context).await?;
        Ok(outcome)
    }

    async fn create(&self, part: &str, fields: Value, more: Value) -> Result<String> {
        self.step(octavia::create(self.context.cloud, part, &merged(fields, more))).await
    }

    async fn update(&self, part: &str, id: &str, fields: Value) -> Result<()> {
        self.step(octavia::update(self.context.cloud, part, id, &fields)).await
    }

    async fn delete(&self, part: &str, id: &str) -> Result<()> {
        self.step(octavia::delete(self.context.cloud, part, id)).await
    }
}

/// Zed's amphora driver turns a new balancer ACTIVE without ever setting up the listener that came
/// in the same call. Any update of the listener does.
pub async fn start_listener(
    wanted: &Balancer,
    balancer: &str,
    context: &Context<'_>,
) -> Result<()> {
    for listener in Listener::list(context.cloud).await? {
        if links_to(&listener.loadbalancers, balancer) && listener.provisioning_status != "ACTIVE" {
            Mender { balancer, context }.update(LISTENER, &listener.id, wanted.listener()).await?;
        }
    }
    Ok(())
}

pub async fn mend(
    wanted: &Balancer,
    found: &Tree,
    differs: &Differences,
    context: &Context<'_>,
) -> Result<()> {
    let id = &found.balancer.id;
    let mender = Mender { balancer: id, context };
    if differs.at("status") {
        active(id, context).await?;
    }
    for listener in &found.stray_listeners {
        mender.delete(LISTENER, &listener.id).await?;
    }
    for pool in &found.stray_pools {
        mender.delete(POOL, &pool.id).await?;
    }
    if differs.at("balancer") {
        mender
            .update(BALANCER, id, json!({ "name": wanted.label, "admin_state_up": true }))
            .await?;
    }

    let pool = match &found.pool {
        Some(pool) => {
            if differs.at("pool") {
                mender.update(POOL, &pool.id, wanted.pool()).await?;
            }
            pool.id.clone()
        }
        None => {
            let place = json!({ "loadbalancer_id": id, "protocol": "TCP" });
            mender.create(POOL, wanted.pool(), place).await?
        }
    };
    if differs.at("members") {
        let members = wanted.member_list(context)?;
        mender.step(octavia::set_members(context.cloud, &pool, &members)).await?;
    }

    match &found.monitor {
        Some(monitor) if !differs.at("monitor.type") => {
            if differs.at("monitor") {
                mender.update(octavia::MONITOR, &monitor.id, wanted.monitor()).await?;
            }
        }
        other => {
            if let Some(monitor) = other {
                mender.delete(octavia::MONITOR, &monitor.id).await?;
            }
            let place = json!({ "pool_id": pool, "type": "TCP" });
            mender.create(octavia::MONITOR, wanted.monitor(), place).await?;
        }
    }

    match &found.listener {
        Some(_) if !differs.at("listener") && found.pool.is_some() => Ok(()),
        Some(listener) => {
            let fields = merged(wanted.listener(), json!({ "default_pool_id": pool }));
            mender.update(LISTENER, &listener.id, fields).await
        }
        None => {
            let place = json!({ "loadbalancer_id": id, "default_pool_id": pool });
            mender.create(LISTENER, wanted.new_listener(), place).await.map(drop)
        }
    }
}
