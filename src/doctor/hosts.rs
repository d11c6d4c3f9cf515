//! The two ends of a path, and the hops at either end: the server and its security groups.

use std::net::IpAddr;

use ipnet::IpNet;

use super::filter::{Flow, Passage};
use super::report::{Check, Path, Problem, fault, few, unknown, warning, worst};
use super::view::{Slot, View};
use crate::openstack::neutron::{Port, Subnet};
use crate::ranges::overlap;
use crate::spec::{Direction, Role, SubnetType};

/// Nova's states in which a server runs.
const RUNNING: [&str; 4] = ["ACTIVE", "MIGRATING", "PASSWORD", "VERIFY_RESIZE"];

/// Something with a port: a server or a VIP.
#[derive(Clone)]
pub struct Host<'a> {
    pub name: String,
    pub port: &'a Port,
    pub address: IpAddr,
    pub subnet: &'a Subnet,
    /// It is meant to have a floating IP.
    pub public: bool,
}

impl<'a> Host<'a> {
    pub fn on(view: &'a View, name: &str, port: &'a Port) -> Option<Self> {
        let fixed = port.fixed_ip()?;
        let (address, subnet) = (fixed.ip_address, view.subnet(&fixed.subnet_id)?);
        Some(Self { name: name.into(), port, address, subnet, public: false })
    }

    pub fn of(view: &'a View, slot: &Slot) -> Option<Self> {
        let host = Self::on(view, &slot.name, view.marked_port(&slot.name)?)?;
        Some(Self { public: is_public(view, slot), ..host })
    }
}

fn is_public(view: &View, slot: &Slot) -> bool {
    let spec = &view.spec;
    let Some(group) = spec.groups.iter().find(|it| it.name == slot.group) else { return false };
    let mut subnets = group.subnets.iter().filter_map(|name| spec.subnet(name));
    let exposed = slot.role == Role::Bastion || subnets.all(|it| it.kind != SubnetType::Private);
    let router = spec.cluster.openstack().router.as_ref();
    let has_external = router.is_some_and(|router| router.external_network.is_some());
    let by_default = exposed && has_external && group.associate_public_ip != Some(false);
    by_default || group.floating_ip_pool.is_some()
}

/// How much of a source's range has to get through.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    All,
    /// One address, but the cloud does not show which.
    Somewhere,
    /// Whoever it is meant for, outside the cluster.
    Outsiders,
}

/// Where packets come from.
#[derive(Clone)]
pub struct Source<'a> {
    pub name: String,
    pub range: IpNet,
    pub extent: Extent,
    /// Its own port, whose groups filter what leaves and may be named by the other end's rules.
    pub port: Option<&'a Port>,
    /// What to do when it is not let in.
    pub cure: String,
}

impl<'a> Source<'a> {
    pub fn host(view: &View, host: &Host<'a>) -> Self {
        let (name, range) = (host.name.clone(), host.address.into());
        Self { name, range, extent: Extent::All, port: Some(host.port), cure: view.update() }
    }

    pub fn range(view: &'a View, range: IpNet, cure: String) -> Self {
        let subnet = view.own_subnets().into_iter().find(|it| it.cidr.contains(&range));
        let single = subnet.filter(|_| range.prefix_len() == range.max_prefix_len());
        let port = single.and_then(|subnet| view.port_at(&subnet.id, range.addr()));
        Self { name: range.to_string(), range, extent: Extent::All, port, cure }
    }

    /// The client that was asked about, or else all that the spec's `field` admits.
    pub fn clients(view: &'a View, from: Option<IpNet>, field: &str, list: &[IpNet]) -> Vec<Self> {
        let admitted: Vec<IpNet> = list.iter().copied().filter(|it| it.addr().is_ipv4()).collect();
        let client = |range| {
            let cure = match Passage::of(range, admitted.clone()) {
                Passage::Open => view.update(),
                _ => view.edit(&format!("add {range} to spec.{field}"), field, range),
            };
            Self::range(view, range, cure)
        };
        from.map_or_else(|| admitted.clone(), |it| vec![it]).into_iter().map(client).collect()
    }

    /// What it means for this source that `subject` gives `flow` this passage.
    pub fn judge(&self, view: &View, passage: Passage, subject: &str, flow: Flow) -> Check<()> {
        let Self { name, cure, .. } = self;
        let closed = || fault(format!("{subject} does not admit {flow} from {name}"), cure);
        let mut parts = match passage {
            Passage::Open => return Ok(()),
            Passage::Closed => return Err(closed()),
            Passage::Hidden => return Err(hidden(subject, flow)),
            Passage::Partly(parts) => parts,
        };
        if self.extent == Extent::Outsiders {
            let inside = view.own_subnets();
            parts.retain(|part| !inside.iter().any(|subnet| overlap(*part, subnet.cidr)));
        }
        let only = format!("{subject} admits {flow} only from {}, of {name}", few(&parts, ", "));
        Err(match self.extent {
            _ if parts.is_empty() => closed(),
            Extent::All => fault(only, cure),
            Extent::Somewhere | Extent::Outsiders => warning(only, cure),
        })
    }

    pub fn leaves(&self, view: &View, to: &Host<'_>, flow: Flow) -> Check<()> {
        let Some(port) = self.port.filter(|_| self.extent == Extent::All) else { return Ok(()) };
        let subject = || format!("{} ({})", self.name, view.filters.names(port));
        let (peer, groups) = (to.address.into(), &to.port.security_groups);
        match view.filters.passage(port, Direction::Egress, flow, peer, groups) {
            Passage::Open => Ok(()),
            Passage::Hidden => Err(hidden(&subject(), flow)),
            Passage::Closed | Passage::Partly(_) => {
                let detail = format!("{} may not send {flow} to {}", subject(), to.name);
                Err(fault(detail, view.update()))
            }
        }
    }

    pub fn enters(&self, view: &View, to: &Host<'_>, flow: Flow) -> Check<()> {
        let groups = self.port.map_or(&[][..], |port| &port.security_groups);
        match view.filters.passage(to.port, Direction::Ingress, flow, self.range, groups) {
            Passage::Open => Ok(()),
            passage => {
                let subject = format!("{} ({})", to.name, view.filters.names(to.port));
                self.judge(view, passage, &subject, flow)
            }
        }
    }
}

fn hidden(subject: &str, flow: Flow) -> Problem {
    unknown(
        format!("{subject} passes {flow} only if another project's group or an address group does"),
        "`openstack security group rule list GROUP` and `openstack address group show` tell",
    )
}

pub fn names(sources: &[Source<'_>]) -> String {
    few(sources.iter().map(|source| &source.name), ", ")
}

/// The `server` hop. Returns those that run and are plugged in.
pub fn running<'a>(path: &mut Path, view: &'a View, slots: Vec<&Slot>) -> Option<Vec<Host<'a>>> {
    let all = format!("running: {}", few(slots.iter().map(|slot| &slot.name), ", "));
    let slots = path.each("server", slots, |slot| runs(view, slot).map(|()| all.clone()))?;
    Some(slots.into_iter().filter_map(|slot| Host::of(view, slot)).collect())
}

pub fn runs(view: &View, slot: &Slot) -> Check<()> {
    let name = &slot.name;
    let broken = |detail: String| Err(fault(detail, view.update()));
    let Some(server) = &slot.server else { return broken(format!("{name} has no server")) };
    match server.status.as_str() {
        status if RUNNING.contains(&status) => {}
        "SHUTOFF" => return broken(format!("{name} is stopped")),
        status @ ("BUILD" | "REBOOT" | "HARD_REBOOT" | "REBUILD" | "RESIZE") => {
            return Err(fault(format!("{name} is in {status}"), "wait until Nova has finished"));
        }
        status => {
            let said = server.fault.iter().map(|it| format!(": {}", it.message));
            return Err(fault(
                format!("{name} ({}) is in {status}{}", server.id, said.collect::<String>()),
                format!("bring it back in Nova, or delete it there and run:  {}", view.update()),
            ));
        }
    }
    let Some(Host { port, .. }) = Host::of(view, slot) else {
        return broken(format!("{name} has lost its port"));
    };
    if port.device_id != server.id {
        broken(format!("the port of {name} is not attached to it"))
    } else if !port.admin_state_up {
        broken(format!("the port of {name} is disabled"))
    } else if view.networks.iter().any(|it| it.id == port.network_id && !it.admin_state_up) {
        let cure = format!("openstack network set --enable {}", port.network_id);
        Err(fault(format!("the network of {name} is disabled"), cure))
    } else {
        Ok(())
    }
}

/// The `security-group` hop: every flow, out of each source and into each host.
pub fn filtered<'a>(
    path: &mut Path,
    view: &View,
    sources: &[Source<'_>],
    hosts: Vec<Host<'a>>,
    flows: &[Flow],
) -> Option<Vec<Host<'a>>> {
    let kinds: Vec<String> = flows.iter().map(Flow::to_string).collect();
    let open = format!("open to {} from {}", kinds.join(", "), names(sources));
    path.each("security-group", hosts, |host| {
        let others = sources.iter().filter(|it| it.port.is_none_or(|port| port.id != host.port.id));
        let pairs = others.flat_map(|source| flows.iter().map(move |flow| (source, *flow)));
        worst(
            pairs.flat_map(|(it, flow)| [it.leaves(view, host, flow), it.enters(view, host, flow)]),
        )
        .map(|()| open.clone())
    })
}
