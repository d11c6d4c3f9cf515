//! Floating IP pools: which slot gets which address.

use std::collections::{HashMap, HashSet, VecDeque};
use std::net::IpAddr;

use super::network::Layout;
use super::slots::Slot;
use super::{Inputs, Model};
use crate::engine::Ref;
use crate::error::{Error, Result};
use crate::openstack::neutron;
use crate::resources::{AddressSource, FloatingIp, Network, PoolMark};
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
    /// Whether that is the network of the cluster's other floating IPs.
    is_usual: bool,
    /// In the spec's order.
    pre_allocated: Vec<&'a Ip>,
    pre_allocated_ids: HashSet<&'a str>,
    bindings: Bindings<'a>,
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
        let by_address: HashMap<IpAddr, &Ip> =
            ips.clone().map(|ip| (ip.floating_ip_address, ip)).collect();
        let (mut pre_allocated, mut problems) = (Vec::new(), Vec::new());
        for &address in &spec.pre_allocated {
            match by_address.get(&IpAddr::V4(address)).copied() {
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
        let pre_allocated_ids = pre_allocated.iter().map(|&ip| ip.id.as_str()).collect();
        let bindings = Bindings::of(inputs);
        Ok(Self {
            inputs,
            spec,
            network,
            is_usual,
            pre_allocated,
            pre_allocated_ids,
            bindings,
            allocated,
        })
    }

    fn membership(&self, ip: &Ip) -> Option<PoolMark> {
        PoolMark::read(&ip.description).filter(|it| it.pool == self.spec.name)
    }

    /// The slot that a pre-allocated address is bound to, or else was last given to.
    fn holder(&self, ip: &Ip) -> Option<&'a str> {
        match &ip.port_id {
            Some(_) => self.bindings.port_of(ip),
            None => self.inputs.pins.borrowed.get(&ip.floating_ip_address).map(String::as_str),
        }
    }

    /// For each slot, the address of this pool that it has already.
    fn held_by(&self, slots: &[&mut Slot<'_>]) -> Vec<Option<&'a Ip>> {
        // Bound addresses come last, so that they override those that a slot only had earlier.
        let mut borrowed = self.pre_allocated.clone();
        borrowed.sort_by_key(|ip| ip.port_id.is_some());
        let borrowed: HashMap<&str, &'a Ip> =
            borrowed.into_iter().filter_map(|ip| Some((self.holder(ip)?, ip))).collect();
        let held = |slot: &str| {
            let own = self.allocated.get(slot).copied().filter(|ip| self.membership(ip).is_some());
            own.or(borrowed.get(slot).copied())
        };
        slots.iter().map(|slot| held(slot.port.name())).collect()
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
        let taken = ids(held);
        let is_free = |ip: &&Ip| ip.port_id.is_none() && !taken.contains(ip.id.as_str());
        self.pre_allocated.iter().copied().chain(retained).filter(is_free).collect()
    }

    fn is_pre_allocated(&self, ip: &Ip) -> bool {
        self.pre_allocated_ids.contains(ip.id.as_str())
    }

    fn check_size(&self, held: &[Option<&Ip>]) -> Result<()> {
        let Some(max) = self.spec.max_ips.map(|max| max as usize) else { return Ok(()) };
        let own = self.allocated.values().filter(|ip| self.membership(ip).is_some());
        let borrowed = self.pre_allocated.iter().filter(|ip| self.bindings.port_of(ip).is_some());
        let taken = ids(held);
        let is_surplus = |ip: &&&Ip| !taken.contains(ip.id.as_str());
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
        let spec = self.spec;
        let held = self.held_by(&slots);
        self.check_size(&held)?;
        for ip in &self.pre_allocated {
            if let (Some(port), None) = (&ip.port_id, self.bindings.port_of(ip)) {
                let (pool, address) = (&spec.name, ip.floating_ip_address);
                model.warn(format!("floating IP pool {pool}: {address} is in use on port {port}"));
            }
        }

        let mut spare = self.spare(&held);
        for (slot, held) in slots.into_iter().zip(held) {
            let is_released_with_port =
                |ip| self.membership(ip).is_some_and(|it| it.policy == ReclaimPolicy::Delete);
            let source = match held.or_else(|| spare.pop_front()) {
                Some(ip) if self.is_pre_allocated(ip) => model.borrow_address(slot.port.name(), ip),
                Some(ip) if !is_released_with_port(ip) => {
                    model.claimed.insert(ip.floating_ip_address);
                    AddressSource::Retained(ip.clone())
                }
                _ => AddressSource::New,
            };
            model.check(slot.subnet.check_route(&self.network));
            slot.floating_ip = Some(model.blueprint.add(FloatingIp {
                network: self.network.clone(),
                subnet: layout.floating_subnet.clone().filter(|_| self.is_usual),
                port: slot.port.clone(),
                route: layout.route(),
                source,
                pool: Some(PoolMark { pool: spec.name.clone(), policy: spec.reclaim_policy }),
            }));
        }
        Ok(())
    }
}

fn ids<'a>(held: &[Option<&'a Ip>]) -> HashSet<&'a str> {
    held.iter().flatten().map(|&ip| ip.id.as_str()).collect()
}

/// The names of the cluster's ports, by their ids.
pub struct Bindings<'a>(HashMap<&'a str, &'a str>);

impl<'a> Bindings<'a> {
    pub fn of(inputs: &Inputs<'a>) -> Self {
        let named = |port: &'a neutron::Port| {
            Some((port.id.as_str(), inputs.owner.name_in(&port.description)?))
        };
        Self(inputs.offerings.ports.iter().filter_map(named).collect())
    }

    /// The name of the cluster's port that has this address.
    pub fn port_of(&self, ip: &Ip) -> Option<&'a str> {
        self.0.get(ip.port_id.as_deref()?).copied()
    }
}

impl Model {
    /// Uses one of the user's addresses for a port, and remembers that it is ours to unbind.
    pub(super) fn borrow_address(&mut self, port: &str, ip: &Ip) -> AddressSource {
        self.pins.borrowed.insert(ip.floating_ip_address, port.into());
        AddressSource::Borrowed(ip.clone())
    }

    /// A borrowed address stays on record until it is unbound, whatever the spec says by then.
    pub(super) fn keep_borrowed(&mut self, inputs: &Inputs<'_>) {
        let bindings = Bindings::of(inputs);
        for ip in inputs.offerings.floating_ips.iter() {
            let address = ip.floating_ip_address;
            if inputs.pins.borrowed.contains_key(&address) {
                self.pins.borrowed.extend(bindings.port_of(ip).map(|it| (address, it.into())));
            }
        }
    }
}
