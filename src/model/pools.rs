//! Floating IP pools: which slot gets which address.

use std::collections::{HashMap, VecDeque};
use std::net::IpAddr;

use super::network::Layout;
use super::slots::Slot;
use super::{Inputs, Model};
use crate::error::{Error, Result};
use crate::openstack::neutron;
use crate::plan::Ref;
use crate::resources::{FloatingIp, Membership, Network, Source};
use crate::spec::{FloatingIpPool, ReclaimPolicy};

type Ip = neutron::FloatingIp;

pub fn assign(inputs: &Inputs<'_>, layout: &Layout, slots: &mut [Slot<'_>], model: &mut Model) {
    let pools = &inputs.spec.cluster.openstack().floating_ip_pools;
    for spec in pools {
        let outcome = Pool::find(inputs, layout, spec).and_then(|pool| {
            let uses_it =
                |slot: &&mut Slot| slot.group.floating_ip_pool.as_ref() == Some(&spec.name);
            pool.serve(slots.iter_mut().filter(uses_it).collect(), layout, model)
        });
        model.check(outcome);
    }
    for ip in inputs.offerings.floating_ips.iter().filter(|ip| ip.port_id.is_none()) {
        let Some(name) = inputs.owner.read_retained(&ip.description) else { continue };
        let keeps =
            |it: &FloatingIpPool| it.name == name && it.reclaim_policy == ReclaimPolicy::Retain;
        let address = ip.floating_ip_address;
        if !pools.iter().any(keeps) && !model.claimed.contains(&address) {
            model.warn(format!(
                "{address} is still retained from pool {name}; to release it:  openstack floating ip delete {address}"
            ));
        }
    }
}

struct Pool<'a> {
    inputs: &'a Inputs<'a>,
    spec: &'a FloatingIpPool,
    network: Ref<Network>,
    pre_allocated: Vec<&'a Ip>,
    /// What a slot holds on this network that the cluster allocated, for this pool or not.
    allocated: HashMap<&'a str, &'a Ip>,
}

impl<'a> Pool<'a> {
    fn find(inputs: &'a Inputs<'a>, layout: &Layout, spec: &'a FloatingIpPool) -> Result<Self> {
        let problem = |what: String| Error::new(format!("floating IP pool {}: {what}", spec.name));
        let usual = layout.floating_network.as_ref();
        let network = match (&spec.network, usual) {
            (Some(name), _) => inputs.offerings.external_network(name)?,
            (None, Some(usual)) => usual.clone(),
            (None, None) => {
                return Err(problem("it has no network".into()).hint("set its floatingIPNetwork"));
            }
        };
        let is_usual = usual.and_then(Ref::supplied_id) == network.supplied_id();
        if !is_usual && layout.subnets.iter().all(|part| part.subnet.key().is_some()) {
            return Err(problem(format!("no router joins the cluster to {}", network.name()))
                .hint("use the network that cloudConfig.openstack.router.externalNetwork names"));
        }

        let ips = inputs.offerings.floating_ips.iter();
        let ips = ips.filter(|ip| Some(&*ip.floating_network_id) == network.supplied_id());
        let (mut pre_allocated, mut problems) = (Vec::new(), Vec::new());
        for &address in &spec.pre_allocated {
            match ips.clone().find(|ip| ip.floating_ip_address == IpAddr::V4(address)) {
                Some(ip) if inputs.owner.owns(&ip.description) => problems.push(
                    problem(format!("{address} is the cluster's own, and could be released")).hint(
                        format!(
                            "make it yours:  openstack floating ip set --description '' {address}"
                        ),
                    ),
                ),
                Some(ip) => pre_allocated.push(ip),
                None => problems.push(
                    problem(format!("the project holds no {address} on {}", network.name()))
                        .hint("`openstack floating ip list` shows what it holds"),
                ),
            }
        }
        Error::all(problems)?;
        let by_slot = |ip: &'a Ip| Some((inputs.owner.name_in(&ip.description)?, ip));
        let allocated = ips.filter_map(by_slot).collect();
        Ok(Self { inputs, spec, network, pre_allocated, allocated })
    }

    fn membership(&self, ip: &Ip) -> Option<Membership> {
        Membership::read(&ip.description).filter(|it| it.pool == self.spec.name)
    }

    /// The slot that a pre-allocated address is bound to, or else was last given to.
    fn holder(&self, ip: &Ip) -> Option<&'a str> {
        match &ip.port_id {
            Some(_) => self.inputs.port_bound_to(ip),
            None => self.inputs.pins.borrowed.get(&ip.floating_ip_address).map(String::as_str),
        }
    }

    /// The address of this pool that a slot has already.
    fn held_by(&self, slot: &str) -> Option<&'a Ip> {
        let own = self.allocated.get(slot).copied().filter(|ip| self.membership(ip).is_some());
        let borrowed = self.pre_allocated.iter().filter(|ip| self.holder(ip) == Some(slot));
        own.or(borrowed.max_by_key(|ip| ip.port_id.is_some()).copied())
    }

    /// What could be handed out: pre-allocated addresses in the spec's order, then retained ones.
    fn spare(&self, held: &[Option<&Ip>]) -> VecDeque<&'a Ip> {
        let is_retained = |ip: &&Ip| {
            self.inputs.owner.read_retained(&ip.description) == Some(&self.spec.name)
                && Some(&*ip.floating_network_id) == self.network.supplied_id()
                && !self.is_pre_allocated(ip)
        };
        let mut retained: Vec<&Ip> =
            self.inputs.offerings.floating_ips.iter().filter(is_retained).collect();
        retained.sort_by_key(|ip| ip.floating_ip_address);
        let is_free =
            |ip: &&Ip| ip.port_id.is_none() && held.iter().flatten().all(|it| it.id != ip.id);
        self.pre_allocated.iter().copied().chain(retained).filter(is_free).collect()
    }

    fn is_pre_allocated(&self, ip: &Ip) -> bool {
        self.pre_allocated.iter().any(|listed| listed.id == ip.id)
    }

    fn check_size(&self, held: &[Option<&Ip>]) -> Result<()> {
        let Some(max) = self.spec.max_ips.map(|max| max as usize) else { return Ok(()) };
        let own = self.allocated.values().filter(|ip| self.membership(ip).is_some());
        let borrowed =
            self.pre_allocated.iter().filter(|ip| self.inputs.port_bound_to(ip).is_some());
        let is_surplus = |ip: &&&Ip| held.iter().flatten().all(|it| it.id != ip.id);
        let (surplus, needed) = (own.chain(borrowed).filter(is_surplus).count(), held.len());
        let error = Error::new(format!("floating IP pool {} has maxIPs {max}", self.spec.name));
        if needed > max {
            Err(error
                .detail(format!("its instance groups need {needed} addresses"))
                .hint("raise maxIPs, or lower a group's minSize"))
        } else if needed + surplus > max && held.iter().any(Option::is_none) {
            Err(error
                .detail(format!(
                    "its instance groups need {needed}, and other servers still hold {surplus}"
                ))
                .hint("raise maxIPs, or let those go in an update of their own before growing"))
        } else {
            Ok(())
        }
    }

    fn serve(&self, slots: Vec<&mut Slot<'_>>, layout: &Layout, model: &mut Model) -> Result<()> {
        let Self { inputs, spec, .. } = self;
        let held: Vec<_> = slots.iter().map(|slot| self.held_by(slot.port.name())).collect();
        self.check_size(&held)?;
        for ip in &self.pre_allocated {
            if let (Some(port), None) = (&ip.port_id, inputs.port_bound_to(ip)) {
                let (pool, address) = (&spec.name, ip.floating_ip_address);
                model.warn(format!("floating IP pool {pool}: {address} is in use on port {port}"));
            }
        }

        let mut spare = self.spare(&held);
        let is_usual = layout.floating_network.as_ref().and_then(Ref::supplied_id)
            == self.network.supplied_id();
        for (slot, held) in slots.into_iter().zip(held) {
            let is_released_with_port =
                |ip| self.membership(ip).is_some_and(|it| it.policy == ReclaimPolicy::Delete);
            let source = match held.or_else(|| spare.pop_front()) {
                Some(ip) if self.is_pre_allocated(ip) => model.borrow_address(slot.port.name(), ip),
                Some(ip) if !is_released_with_port(ip) => {
                    model.claimed.insert(ip.floating_ip_address);
                    Source::Retained(ip.clone())
                }
                _ => Source::New,
            };
            model.check(slot.subnet.check_route(&self.network));
            slot.floating_ip = Some(model.blueprint.add(FloatingIp {
                network: self.network.clone(),
                subnet: layout.floating_subnet.clone().filter(|_| is_usual),
                port: slot.port.clone(),
                route: layout.route(),
                source,
                pool: Some(Membership { pool: spec.name.clone(), policy: spec.reclaim_policy }),
            }));
        }
        Ok(())
    }
}

impl<'a> Inputs<'a> {
    /// The name of the cluster's port that has this address.
    pub(super) fn port_bound_to(&self, ip: &Ip) -> Option<&'a str> {
        let id = ip.port_id.as_ref()?;
        let port = self.offerings.ports.iter().find(|port| port.id == *id)?;
        self.owner.name_in(&port.description)
    }
}

impl Model {
    /// Uses one of the user's addresses for a port, and remembers that it is ours to unbind.
    pub(super) fn borrow_address(&mut self, port: &str, ip: &Ip) -> Source {
        self.pins.borrowed.insert(ip.floating_ip_address, port.into());
        Source::Borrowed(ip.clone())
    }

    /// A borrowed address stays on record until it is unbound, whatever the spec says by then.
    pub(super) fn keep_borrowed(&mut self, inputs: &Inputs<'_>) {
        for ip in inputs.offerings.floating_ips.iter() {
            let address = ip.floating_ip_address;
            if inputs.pins.borrowed.contains_key(&address) {
                self.pins.borrowed.extend(inputs.port_bound_to(ip).map(|it| (address, it.into())));
            }
        }
    }
}
