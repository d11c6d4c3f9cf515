//! What the cloud and the project offer to build with, and finding things in it by name or id.

use std::rc::Rc;

use crate::engine::Ref;
use crate::error::{Error, Result};
use crate::openstack::{cinder, designate, glance, neutron, nova, octavia};
use crate::resources::{CloudEndpoint, Network, SecurityGroup, Subnet};

const MOST_SUGGESTIONS: usize = 8;

#[derive(Default)]
pub struct Offerings {
    pub has_octavia: bool,
    pub endpoint: CloudEndpoint,
    /// Where the operator named a CA file, if there is one.
    pub ca_place: Option<String>,
    pub operator: String,
    /// Whether the operator's login may not make application credentials.
    pub is_restricted: bool,
    /// The id of the operator's key, if the state store is in S3.
    pub s3_key: Option<String>,
    /// The cluster's folder, if the state store is in Swift.
    pub swift_folder: Option<String>,
    /// The URL of the backup store that the spec names, and why it cannot be used, if so.
    pub backup_store: Option<(String, Option<Error>)>,
    pub flavors: Rc<[nova::Flavor]>,
    /// Those that the spec names or that are pinned; all of them only if a name is missing.
    pub images: Vec<glance::Image>,
    pub key_pairs: Rc<[nova::KeyPair]>,
    pub networks: Rc<[neutron::Network]>,
    pub subnets: Rc<[neutron::Subnet]>,
    pub security_groups: Rc<[neutron::SecurityGroup]>,
    pub ports: Rc<[neutron::Port]>,
    pub floating_ips: Rc<[neutron::FloatingIp]>,
    pub volume_zones: Rc<[cinder::Zone]>,
    /// Whether Cinder would not list them.
    pub are_volume_zones_guessed: bool,
    pub dns_zones: Rc<[designate::Zone]>,
    pub dns_records: Rc<[designate::AddressRecord]>,
    pub topology: Topology,
}

/// How the cloud routes and balances.
#[derive(Default)]
pub struct Topology {
    pub project_id: String,
    pub has_designate: bool,
    pub routers: Rc<[neutron::Router]>,
    /// The ports on the network of supplied subnets, whosever they are.
    pub supplied_ports: Vec<neutron::Port>,
    /// What the API's balancer is made with. Absent if it has none, or the cloud can give none.
    pub balancer_api: Option<octavia::Api>,
    /// Those of both APIs.
    pub balancers: Vec<octavia::Balancer>,
    /// Whether Neutron shows signs of OVN. It is looked for only while the spec needs to know.
    pub is_ovn: bool,
    /// These three are listed only while the spec needs them.
    pub balancer_providers: Rc<[octavia::Provider]>,
    pub balancer_flavors: Vec<octavia::Choice>,
    pub balancer_zones: Vec<octavia::Choice>,
}

/// The one item with this id, or else with this name. `identify` gives an item's id and name.
pub fn find<'a, T>(
    what: &str,
    wanted: &str,
    items: impl Iterator<Item = &'a T> + Clone,
    identify: impl Fn(&'a T) -> (&'a String, &'a String),
) -> Result<&'a T> {
    if let Some(item) = items.clone().find(|item| identify(item).0 == wanted) {
        return Ok(item);
    }
    let named: Vec<&T> = items.clone().filter(|item| identify(item).1 == wanted).collect();
    match named[..] {
        [item] => Ok(item),
        [] => {
            let error = Error::new(format!("the cloud has no {what} {wanted:?}"));
            let mut names: Vec<&str> = items.map(|item| identify(item).1.as_str()).collect();
            names.sort_by_cached_key(|name| (strsim::levenshtein(name, wanted), *name));
            names.dedup();
            names.truncate(MOST_SUGGESTIONS);
            Err(match names[..] {
                [] => error,
                _ => error.hint(format!("the nearest names are: {}", names.join(", "))),
            })
        }
        _ => {
            let ids: Vec<&str> = named.iter().map(|item| identify(item).0.as_str()).collect();
            Err(Error::new(format!("more than one {what} is named {wanted:?}"))
                .hint(format!("give the id of one: {}", ids.join(", "))))
        }
    }
}

impl Offerings {
    pub fn visible_ports(&self) -> impl Iterator<Item = &neutron::Port> {
        self.ports.iter().chain(&self.topology.supplied_ports)
    }

    pub fn network(&self, wanted: &str) -> Result<Ref<Network>> {
        let network = find("network", wanted, self.networks.iter(), |it| (&it.id, &it.name))?;
        Ok(Ref::supplied(&network.name, &network.id))
    }

    pub fn external_network(&self, wanted: &str) -> Result<Ref<Network>> {
        let external = self.networks.iter().filter(|network| network.external);
        let network = find("external network", wanted, external, |it| (&it.id, &it.name))?;
        Ok(Ref::supplied(&network.name, &network.id))
    }

    pub fn subnet(&self, wanted: &str) -> Result<&neutron::Subnet> {
        find("subnet", wanted, self.subnets.iter(), |it| (&it.id, &it.name))
    }

    /// A member is often not shown an external network's subnets, only their ids.
    pub fn external_subnet(&self, wanted: &str) -> Result<Ref<Subnet>> {
        let external = self.networks.iter().filter(|network| network.external);
        let ids: Vec<&str> = external.flat_map(|it| &it.subnets).map(String::as_str).collect();
        if ids.contains(&wanted) {
            return Ok(Ref::supplied(wanted, wanted));
        }
        let subnets = self.subnets.iter().filter(|subnet| ids.contains(&subnet.id.as_str()));
        let found = find("external subnet", wanted, subnets, |it| (&it.id, &it.name));
        let subnet = found.map_err(|error| {
            error.hint(format!("if you may not list it, give its id: {}", ids.join(", ")))
        })?;
        Ok(Ref::supplied(&subnet.name, &subnet.id))
    }

    pub fn security_group(&self, wanted: &str) -> Result<Ref<SecurityGroup>> {
        let groups = self.security_groups.iter();
        let group = find("security group", wanted, groups, |it| (&it.id, &it.name))?;
        Ok(Ref::supplied(&group.name, &group.id))
    }
}
