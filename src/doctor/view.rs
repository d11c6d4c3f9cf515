//! One read of the cloud. Everything else in this module is a pure function of it.

use std::collections::HashMap;
use std::net::IpAddr;
use std::rc::Rc;

use futures::future::try_join_all;
use futures::try_join;

use super::filter::Filters;
use crate::decide::{Journal, Slots};
use crate::engine::{Owner, Resource, Survey};
use crate::error::{Error, Result};
use crate::model::API;
use crate::openstack::designate::{AddressRecord, Zone};
use crate::openstack::neutron::{FloatingIp, Network, Port, Router, SecurityGroup, Subnet};
use crate::openstack::octavia::{Api, Balancer, Listener, Member, Monitor, Pool};
use crate::openstack::{Cloud, Listings, nova};
use crate::resources::leftovers::Aliases;
use crate::resources::{self, Server};
use crate::spec::{Members, Resolved, Role};

/// A place for a server: one that the spec asks for, or one that the cloud still holds.
pub struct Slot {
    pub name: String,
    pub group: String,
    pub role: Role,
    pub server: Option<nova::Server>,
}

pub struct View {
    pub spec: Resolved,
    pub owner: Owner,
    pub slots: Vec<Slot>,
    pub networks: Rc<[Network]>,
    pub subnets: Rc<[Subnet]>,
    pub routers: Rc<[Router]>,
    pub ports: Rc<[Port]>,
    pub floating_ips: Rc<[FloatingIp]>,
    pub filters: Filters,
    pub balancers: Rc<[Balancer]>,
    pub listeners: Rc<[Listener]>,
    pub pools: Rc<[Pool]>,
    pub monitors: Rc<[Monitor]>,
    /// By pool, for the balancers of the API and of the cluster's Services.
    pub members: HashMap<String, Vec<Member>>,
    pub zones: Rc<[Zone]>,
    pub records: Rc<[AddressRecord]>,
    /// Indexes into `ports`, by the name in their mark.
    marked_ports: HashMap<String, usize>,
}

impl View {
    pub async fn read(survey: &Survey<'_>, spec: Resolved) -> Result<Self> {
        let (all, cloud, owner) = (&survey.listings, &survey.listings.cloud, survey.owner);
        let neutron = async {
            try_join!(all.all(), all.all(), all.all(), all.all::<Port>(), all.all(), all.all())
        };
        let octavia = async { try_join!(all.all(), all.all(), all.all(), all.all()) };
        let (
            servers,
            (networks, subnets, routers, ports, floating_ips, groups),
            (balancers, listeners, pools, monitors),
            zones,
            records,
        ) = try_join!(Server::list(survey), neutron, octavia, all.all(), all.all())?;
        let groups: Rc<[SecurityGroup]> = groups;

        let mark =
            |(at, port): (usize, &Port)| Some((owner.name_in(&port.description)?.into(), at));
        let marked_ports: HashMap<_, _> = ports.iter().enumerate().filter_map(mark).collect();
        if servers.is_empty() && marked_ports.is_empty() {
            let (name, project) = (&owner.cluster, cloud.project_name());
            return Err(Error::new(format!("cluster {name} has no servers in project {project}"))
                .hint(format!("to build it:  kopstack update cluster {name} --yes")));
        }
        let in_slots = try_join!(survey.kind::<Server>(), survey.kind::<resources::Port>())?;
        let in_slots = [in_slots.0, in_slots.1].concat();
        let found = Slots::find(&spec, &in_slots, &Journal::default(), cloud.now()).found;
        let members = Members::of(&spec, &found);
        let built = servers.into_iter().map(|found| Slot {
            name: found.name,
            group: found.details.group().into(),
            role: found.details.role().unwrap_or_default(),
            server: Some(found.details.server),
        });
        let mut view = Self {
            slots: with_empty_slots(built.collect(), &spec, &members),
            filters: Filters::new(&groups),
            members: HashMap::new(),
            owner: owner.clone(),
            spec,
            networks,
            subnets,
            routers,
            ports,
            floating_ips,
            balancers,
            listeners,
            pools,
            monitors,
            zones,
            records,
            marked_ports,
        };
        if view.api() == Api::Neutron {
            view.add_neutron_lbaas(all).await?;
        }
        view.members = view.read_members(cloud).await?;
        Ok(view)
    }

    /// Who serves the API's balancer. Those of Services are always Octavia's.
    fn api(&self) -> Api {
        let in_neutron = self.marked_port(API).is_some_and(Port::is_lbaas_vip);
        if in_neutron { Api::Neutron } else { Api::Octavia }
    }

    async fn add_neutron_lbaas(&mut self, all: &Listings) -> Result<()> {
        fn prepend<T: Clone>(old: &[T], new: &mut Rc<[T]>) {
            *new = [old, &new[..]].concat().into();
        }
        let api = Api::Neutron;
        let (mut balancers, listeners, pools, monitors) = try_join!(
            api.all::<Balancer>(all),
            api.all::<Listener>(all),
            api.all::<Pool>(all),
            api.all::<Monitor>(all),
        )?;
        balancers.retain(|balancer| self.owner.owns(&balancer.description));
        prepend(&balancers, &mut self.balancers);
        prepend(&listeners, &mut self.listeners);
        prepend(&pools, &mut self.pools);
        prepend(&monitors, &mut self.monitors);
        Ok(())
    }

    async fn read_members(&self, cloud: &Cloud) -> Result<HashMap<String, Vec<Member>>> {
        let of_services = self.service_balancers().into_iter().map(|(_, it)| (Api::Octavia, it));
        let mut reads = Vec::new();
        for (api, balancer) in of_services.chain(self.api_balancer().map(|it| (self.api(), it))) {
            let listeners = self.listeners_of(balancer).into_iter();
            for pool in listeners.filter_map(|listener| listener.default_pool_id.clone()) {
                reads.push(async move { api.members(cloud, &pool).await.map(|it| (pool, it)) });
            }
        }
        Ok(try_join_all(reads).await?.into_iter().collect())
    }

    /// The command that undoes changes made by hand.
    pub fn update(&self) -> String {
        format!("kopstack update cluster {} --yes", self.owner.cluster)
    }

    /// The cure that lies in the spec.
    pub fn edit(&self, purpose: &str, field: &str, value: impl std::fmt::Display) -> String {
        let (name, update) = (&self.owner.cluster, self.update());
        format!("{purpose}:  kopstack edit cluster {name} --set spec.{field}={value} && {update}")
    }

    pub fn slots_of(&self, roles: &[Role]) -> Vec<&Slot> {
        self.slots.iter().filter(|slot| roles.contains(&slot.role)).collect()
    }

    pub fn marked_port(&self, name: &str) -> Option<&Port> {
        self.ports.get(*self.marked_ports.get(name)?)
    }

    /// Addresses repeat between networks, so the subnet is needed too.
    pub fn port_at(&self, subnet_id: &str, address: IpAddr) -> Option<&Port> {
        let network = &self.subnet(subnet_id)?.network_id;
        let mut ports = self.ports.iter().filter(|port| port.network_id == *network);
        ports.find(|port| port.fixed_ips.iter().any(|fixed| fixed.ip_address == address))
    }

    pub fn subnet(&self, id: &str) -> Option<&Subnet> {
        self.subnets.iter().find(|subnet| subnet.id == id)
    }

    /// The subnets that the cluster's own ports are on.
    pub fn own_subnets(&self) -> Vec<&Subnet> {
        let ports = self.marked_ports.values().filter_map(|at| self.ports.get(*at));
        let ids: Vec<&String> = ports.filter_map(|it| Some(&it.fixed_ip()?.subnet_id)).collect();
        self.subnets.iter().filter(|subnet| ids.contains(&&subnet.id)).collect()
    }

    /// Whoever holds it: the cluster, a pool, the user or the cloud controller.
    pub fn floating_ip(&self, port: &Port) -> Option<&FloatingIp> {
        self.floating_ips.iter().find(|ip| ip.port_id.as_ref() == Some(&port.id))
    }

    pub fn api_balancer(&self) -> Option<&Balancer> {
        self.balancers.iter().find(|balancer| self.owner.owns(&balancer.description))
    }

    /// Each with its Service's `NAMESPACE/NAME`.
    pub fn service_balancers(&self) -> Vec<(&str, &Balancer)> {
        let aliases = Aliases::of(&self.owner.cluster, Some(&self.spec.cluster));
        let subnets: Vec<&str> = self.own_subnets().iter().map(|it| it.id.as_str()).collect();
        let named =
            self.balancers.iter().filter_map(|it| Some((aliases.service(it, &subnets)?, it)));
        let mut named: Vec<_> = named.collect();
        named.sort_by_key(|(service, _)| *service);
        named
    }

    pub fn listeners_of(&self, balancer: &Balancer) -> Vec<&Listener> {
        let belongs = |it: &&Listener| it.loadbalancers.iter().any(|link| link.id == balancer.id);
        let mut listeners: Vec<_> = self.listeners.iter().filter(belongs).collect();
        listeners.sort_by_key(|listener| listener.protocol_port);
        listeners
    }
}

/// Leaves out the slots that the cluster is working on.
fn with_empty_slots(mut slots: Vec<Slot>, spec: &Resolved, members: &Members) -> Vec<Slot> {
    slots.retain(|slot| members.in_flux().all(|it| it.to_string() != slot.name));
    for group in &spec.groups {
        for name in members.in_group(&group.name).map(String::from) {
            if !slots.iter().any(|slot| slot.name == name) {
                slots.push(Slot {
                    name,
                    group: group.name.clone(),
                    role: group.role,
                    server: None,
                });
            }
        }
    }
    slots.sort_by(|left, right| (left.role, &left.name).cmp(&(right.role, &right.name)));
    slots
}
