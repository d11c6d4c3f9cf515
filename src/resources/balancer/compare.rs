//! How a balancer differs from the spec.

use ipnet::IpNet;

use super::tree::{Backend, Service};
use super::{Balancer, Front, Tree};
use crate::engine::Diff;
use crate::engine::Effect::{InPlace, Replace, Wait};
use crate::openstack::octavia::{self, Api, Listener, Member};

// A repair mends the parts under whose names a difference is reported.
pub const STATUS: &str = "status";
pub const WHOLE: &str = "balancer";
pub const LISTENER: &str = "listener";
pub const POOL: &str = "pool";
pub const MEMBERS: &str = "members";
pub const MONITOR: &str = "monitor";
pub const MONITOR_TYPE: &str = "monitor.type";

const DISABLED: &str = " (disabled)";

/// The API's own parts go by their bare names, and those of another port by `tcp/8132.pool`.
pub fn field(port: u16, name: &str) -> String {
    if port == Balancer::PORT { name.into() } else { format!("tcp/{port}.{name}") }
}

pub fn balancer(wanted: &Balancer, found: &Tree, diff: &mut Diff<'_>) {
    if needs_replacing(wanted, found, diff) {
        diff.disrupts("the API cannot be reached until the new balancer is active");
        return;
    }
    diff.value(InPlace, &format!("{WHOLE}.name"), &found.balancer.name, &wanted.label);
    diff.value(InPlace, &format!("{WHOLE}.enabled"), found.balancer.admin_state_up, true);

    let (listeners, pools) = found.parts_but(&wanted.ports);
    let listeners =
        listeners.iter().map(|it| format!("listener {} {}", it.protocol, it.protocol_port));
    let pools = pools.iter().map(|it| format!("pool {}", it.pool.id));
    diff.set(InPlace, "extras", listeners.chain(pools), None::<String>);

    for &port in &wanted.ports {
        let missing = |diff: &mut Diff<'_>, part| {
            diff.value(InPlace, &field(port, part), "missing", "present");
        };
        let Some(Service { listener, backend }) = found.services.get(&port) else {
            missing(diff, LISTENER);
            continue;
        };
        compare_listener(wanted, listener, diff);
        match backend {
            Some(backend) => compare_backend(wanted, port, backend, diff),
            None => missing(diff, POOL),
        }
    }
}

fn needs_replacing(
    wanted: &Balancer,
    Tree { api, balancer, .. }: &Tree,
    diff: &mut Diff<'_>,
) -> bool {
    let status = balancer.provisioning_status.as_str();
    let cure = match (status, api) {
        // Unlike Octavia it takes changes in this state, and a new one would have a new port.
        ("ERROR", Api::Neutron) => InPlace,
        ("ERROR" | "PENDING_DELETE", _) => Replace,
        _ => Wait,
    };
    let mut replaced = diff.value(cure, STATUS, status, "ACTIVE") && cure == Replace;
    replaced |= diff.value(Replace, "service", *api, wanted.api);
    match &wanted.front {
        Front::Port(port) => {
            replaced |= diff.link(Replace, "vip", Some(&balancer.vip_port_id), port)
        }
        Front::Subnet(subnet, address) => {
            let on = Some(balancer.vip_subnet_id.as_str());
            if !wanted.subnets.iter().any(|(_, it)| diff.known.id(it) == on) {
                replaced |= diff.link(Replace, "subnet", on, subnet);
            }
            if let Some((found, wanted)) = balancer.vip_address.zip(*address) {
                replaced |= diff.value(Replace, "fixedIP", found, wanted);
            }
        }
    }
    let provider = Some(octavia::provider(&balancer.provider));
    for (field, found, wanted) in [
        ("provider", provider, wanted.provider.as_deref().map(octavia::provider)),
        ("flavor", balancer.flavor_id.as_deref(), wanted.flavor_id.as_deref()),
        ("availabilityZone", balancer.availability_zone.as_deref(), wanted.zone.as_deref()),
    ] {
        // What the spec leaves open, some clouds fill in.
        if let Some(wanted) = wanted {
            replaced |= diff.value(Replace, field, found.unwrap_or_default(), wanted);
        }
    }
    replaced
}

fn compare_listener(wanted: &Balancer, listener: &Listener, diff: &mut Diff<'_>) {
    let port = listener.protocol_port;
    let at = |name| field(port, &format!("{LISTENER}.{name}"));
    diff.value(InPlace, &at("status"), &*listener.provisioning_status, "ACTIVE");
    diff.value(InPlace, &at("enabled"), listener.admin_state_up, true);
    for (name, timeout) in [
        ("clientTimeout", listener.timeout_client_data),
        ("memberTimeout", listener.timeout_member_data),
    ] {
        if let Some(timeout) = timeout {
            diff.value(InPlace, &at(name), timeout.into(), wanted.idle_timeout.as_millis());
        }
    }

    let or_anywhere = |ranges: Vec<IpNet>| match ranges.is_empty() {
        true => vec![IpNet::default()],
        false => ranges,
    };
    let before =
        or_anywhere(listener.allowed_cidrs.iter().filter_map(|it| it.parse().ok()).collect());
    let after = or_anywhere(wanted.allowed.clone());
    diff.set(InPlace, &at("allowedCidrs"), &before, &after);
    let narrows = !before.iter().all(|old| after.iter().any(|new| new.contains(old)));
    if narrows && port == Balancer::PORT {
        let ranges = after.iter().map(IpNet::to_string).collect::<Vec<_>>().join(", ");
        diff.disrupts(format!("clients outside {ranges} lose access to the Kubernetes API"));
    }
}

fn compare_backend(wanted: &Balancer, port: u16, found: &Backend, diff: &mut Diff<'_>) {
    let at = |part, name| field(port, &format!("{part}.{name}"));
    diff.value(InPlace, &at(POOL, "status"), &*found.pool.provisioning_status, "ACTIVE");
    diff.value(InPlace, &at(POOL, "enabled"), found.pool.admin_state_up, true);
    diff.value(InPlace, &at(POOL, "method"), &found.pool.lb_algorithm, &wanted.algorithm);

    members(wanted, port, found.members.iter(), diff);

    let Some(monitor) = &found.monitor else {
        diff.value(InPlace, &field(port, MONITOR), "missing", "present");
        return;
    };
    diff.value(InPlace, &at(MONITOR, "status"), &*monitor.provisioning_status, "ACTIVE");
    diff.value(InPlace, &field(port, MONITOR_TYPE), monitor.kind.as_str(), "TCP");
    diff.value(InPlace, &at(MONITOR, "enabled"), monitor.admin_state_up, true);
    for (name, found, wanted) in [
        ("delay", monitor.delay, wanted.probes.delay),
        ("timeout", monitor.timeout, wanted.probes.timeout),
        ("maxRetries", monitor.max_retries, wanted.probes.max_retries),
        ("maxRetriesDown", monitor.max_retries_down, wanted.probes.max_retries_down),
    ] {
        diff.value(InPlace, &at(MONITOR, name), found, wanted);
    }
}

pub fn members<'a>(
    wanted: &Balancer,
    port: u16,
    found: impl Iterator<Item = &'a Member>,
    diff: &mut Diff<'_>,
) {
    let members = wanted.members.iter().map(|member| {
        let state = if wanted.out_of_balancer.contains(member.name()) { DISABLED } else { "" };
        format!("{}:{port}{state}", diff.known.show_address(member))
    });
    let members: Vec<String> = members.collect();
    diff.set(InPlace, &field(port, MEMBERS), found.map(member_text), members);
}

fn member_text(member: &Member) -> String {
    let state = match (member.admin_state_up, member.weight) {
        _ if member.provisioning_status != "ACTIVE" => format!(" ({})", member.provisioning_status),
        (false, _) => DISABLED.into(),
        (true, 1) => String::new(),
        (true, weight) => format!(" (weight {weight})"),
    };
    format!("{}:{}{state}", member.address, member.protocol_port)
}
