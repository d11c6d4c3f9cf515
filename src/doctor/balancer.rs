//! The hops through a load balancer, the API's or a Service's.

use ipnet::IpNet;

use super::filter::{self, Flow, Passage};
use super::hosts::{self, Extent, Host, Source};
use super::report::{Check, Path, fault, few, warning, worst};
use super::view::View;
use crate::openstack::octavia::{self, Balancer, Listener, Member, Monitor, Pool};

/// Where a provider filters, and what its members see.
#[derive(Clone, Copy, PartialEq)]
enum Provider {
    /// Octavia keeps the VIP port's group, and the proxy sends from an address of its own.
    Amphora,
    /// Nothing is filtered, and members see the client.
    Ovn,
    /// Neutron's LBaaS v2: the VIP port's groups filter, and the proxy sends from the VIP.
    Neutron,
}

/// The cures differ with who looks after the balancer.
pub struct Cures {
    pub parts: String,
    /// For members that do not admit what the balancer hands them. By default, the source's own.
    pub members: Option<String>,
}

pub struct Front<'a> {
    view: &'a View,
    balancer: &'a Balancer,
    provider: Provider,
    pub vip: Host<'a>,
    pub cures: Cures,
}

/// A member, and the port that has its address.
pub type Backend<'a> = (&'a Member, Host<'a>);

impl<'a> Front<'a> {
    pub fn of(view: &'a View, balancer: &'a Balancer, cures: Cures) -> Check<Self> {
        let port = view.ports.iter().find(|port| port.id == balancer.vip_port_id);
        let Some(vip) = port.and_then(|port| Host::on(view, "the VIP", port)) else {
            return Err(fault(format!("the VIP port of {} is gone", balancer.name), cures.parts));
        };
        let provider = match octavia::provider(&balancer.provider) {
            "ovn" => Provider::Ovn,
            _ if vip.port.is_lbaas_vip() => Provider::Neutron,
            _ => Provider::Amphora,
        };
        Ok(Self { view, balancer, provider, vip, cures })
    }

    /// From the VIP to the pool. Returns the pool.
    pub fn admit(
        &self,
        path: &mut Path,
        sources: &[Source<'_>],
        flow: Flow,
        listener: Option<&Listener>,
    ) -> Option<&'a Pool> {
        let (view, vip, cure) = (self.view, &self.vip, &self.cures.parts);
        path.hop("balancer", self.state())?;
        let passes = sources.iter().flat_map(|source| {
            let filters = self.provider == Provider::Neutron;
            let enters = filters.then(|| source.enters(view, vip, flow));
            enters.into_iter().chain([source.leaves(view, vip, flow)])
        });
        let reached = format!("{} is open to {}", vip.address, hosts::names(sources));
        path.hop("vip", worst(passes).map(|()| reached))?;

        let missing = || fault(format!("nothing listens on {flow}"), cure);
        let listener = path.need("listener", listener.ok_or_else(missing))?;
        let pool = view.pools.iter().find(|it| listener.default_pool_id.as_ref() == Some(&it.id));
        let ready = match pool {
            _ if !listener.admin_state_up => Err("is disabled"),
            _ if listener.provisioning_status == "ERROR" => Err("is in ERROR"),
            None => Err("has no pool"),
            Some(pool) if !pool.admin_state_up => Err("has a disabled pool"),
            Some(_) => Ok(format!("listens on {flow}")),
        };
        path.hop("listener", ready.map_err(|it| fault(format!("the one on {flow} {it}"), cure)))?;

        let allowed = allow_list(listener);
        if !allowed.is_empty() {
            let passage = |source: &Source<'_>| Passage::of(source.range, allowed.clone());
            let checks = sources.iter().map(|it| it.judge(view, passage(it), "the listener", flow));
            let admits = format!("admits {}", few(&allowed, ", "));
            path.hop("allow-list", worst(checks).map(|()| admits))?;
        }
        pool
    }

    /// Its operating status only sums up the members', which are looked at one by one.
    fn state(&self) -> Check {
        let Balancer { id, name, provider, provisioning_status: status, .. } = self.balancer;
        match status.as_str() {
            _ if !self.balancer.admin_state_up => {
                Err(fault(format!("{name} is disabled"), &self.cures.parts))
            }
            "ACTIVE" => Ok(format!("{name} ({provider}) is active")),
            "PENDING_UPDATE" => Err(warning(format!("{name} is being changed"), "look again soon")),
            "ERROR" => Err(fault(
                format!("{name} is in ERROR"),
                format!("ask the cloud's operator for:  openstack loadbalancer failover {id}"),
            )),
            _ => Err(fault(format!("{name} is in {status}"), "wait until Octavia has finished")),
        }
    }

    /// From the pool into the servers. Each of `expected` must be a member.
    pub fn deliver(
        &self,
        path: &mut Path,
        sources: &[Source<'_>],
        protocol: &str,
        pool: &Pool,
        expected: &[Host<'_>],
    ) -> Option<()> {
        let (view, cure) = (self.view, &self.cures.parts);
        let members = view.members.get(&pool.id).map_or(&[][..], Vec::as_slice);
        for host in expected.iter().filter(|it| members.iter().all(|m| m.address != it.address)) {
            path.hop("members", Err(fault(format!("{} is not a member", host.name), cure)));
        }
        if members.is_empty() && expected.is_empty() {
            return path.hop("members", Err(fault("the pool has no members", cure)));
        }
        let listed =
            few(members.iter().map(|it| format!("{}:{}", it.address, it.protocol_port)), ", ");
        let members =
            path.each("members", members, |it| self.backend(it).map(|_| listed.clone()))?;
        let backends = members.into_iter().filter_map(|member| self.backend(member).ok());

        let backends = path.each("server", backends, |(_, host)| {
            let slot = view.slots.iter().find(|slot| slot.name == host.name);
            slot.map_or(Ok(()), |slot| hosts::runs(view, slot)).map(|()| "the members run".into())
        })?;
        let backends = path.each("security-group", backends, |backend @ (member, host)| {
            let flow = Flow::balanced(protocol, member.protocol_port);
            let seen = self.seen_by(backend, sources);
            worst(seen.iter().map(|source| source.enters(view, host, flow)))?;
            Ok(format!("the members are open to {flow} from {}", hosts::names(&seen)))
        })?;
        let mut monitors = view.monitors.iter().filter(|monitor| monitor.admin_state_up);
        match monitors.find(|monitor| monitor.pools.iter().any(|link| link.id == pool.id)) {
            Some(monitor) => path.hop("monitor", self.monitored(monitor, &backends)),
            None if expected.is_empty() => Some(()),
            None => {
                let detail = "there is none at work, so a stopped member still gets connections";
                path.hop("monitor", Err(warning(detail, cure)))
            }
        }
    }

    fn backend(&self, member: &'a Member) -> Check<Backend<'a>> {
        let (view, address) = (self.view, member.address);
        let port = view.port_at(member.subnet_id.as_ref().unwrap_or(&self.vip.subnet.id), address);
        let host = port.and_then(|port| {
            let name = view.owner.name_in(&port.description);
            Host::on(view, &name.map_or_else(|| address.to_string(), String::from), port)
        });
        let broken = |detail: String| Err(fault(detail, &self.cures.parts));
        match host {
            None => broken(format!("no port has the address of member {address}")),
            Some(host) if !member.admin_state_up => broken(format!("{} is disabled", host.name)),
            Some(host) if member.weight == 0 => broken(format!("{} has weight 0", host.name)),
            Some(host) => Ok((member, host)),
        }
    }

    /// Where packets seem to come from when they reach a member.
    fn seen_by<'s>(&'s self, backend: &Backend<'_>, sources: &[Source<'s>]) -> Vec<Source<'s>> {
        let mut seen = match self.provider {
            Provider::Ovn => sources.to_vec(),
            Provider::Amphora | Provider::Neutron => vec![self.itself(backend)],
        };
        if let Some(cure) = &self.cures.members {
            seen.iter_mut().for_each(|source| source.cure.clone_from(cure));
        }
        seen
    }

    fn itself(&self, (member, host): &Backend<'_>) -> Source<'a> {
        let cure = self.cures.members.as_ref().unwrap_or(&self.cures.parts).clone();
        let vip = Source { cure, ..Source::host(self.view, &self.vip) };
        if self.provider == Provider::Neutron {
            return vip;
        }
        // An amphora has a port in each member's subnet. That beside the VIP shares the VIP's group.
        let subnet = if member.subnet_id.is_some() { host.subnet } else { self.vip.subnet };
        Source {
            name: format!("the balancer in {}", subnet.cidr),
            range: subnet.cidr,
            extent: Extent::Somewhere,
            port: vip.port.filter(|_| subnet.id == self.vip.subnet.id),
            ..vip
        }
    }

    fn monitored(&self, monitor: &Monitor, backends: &[Backend<'_>]) -> Check {
        let probes = backends.iter().filter_map(|backend @ (member, host)| {
            let flow = Flow::tcp(member.monitor_port?);
            Some(self.itself(backend).enters(self.view, host, flow))
        });
        let members: Vec<_> = backends.iter().map(|(it, host)| (*it, host.name.as_str())).collect();
        worst(probes.chain([health(&members)]))?;
        Ok(format!("a {} check finds no member down", monitor.kind))
    }
}

pub fn allow_list(listener: &Listener) -> Vec<IpNet> {
    listener.allowed_cidrs.iter().filter_map(|text| filter::range(text)).collect()
}

/// Only `ERROR` says that a check failed: `OFFLINE` is also what a member is before any has run.
pub fn health(members: &[(&Member, &str)]) -> Check<()> {
    let down: Vec<_> = members.iter().filter(|(it, _)| it.operating_status == "ERROR").collect();
    let detail = format!("it gets no answer from {}", few(down.iter().map(|it| it.1), ", "));
    let cure = "the cloud lets its checks through, so look at what should answer on the server";
    match down.len() {
        0 => Ok(()),
        count if count == members.len() => Err(fault(detail, cure)),
        // With `externalTrafficPolicy: Local`, nodes without a pod fail the check on purpose.
        _ if down.iter().all(|(member, _)| member.monitor_port.is_some()) => Ok(()),
        _ => Err(warning(detail, cure)),
    }
}
