//! A port. It outlives whatever is plugged into it, so its address stays the same.

use std::collections::HashSet;
use std::net::IpAddr;

use futures::try_join;
use ipnet::IpNet;
use nodeup_bundle::SlotState;
use serde_json::{Value, json};

use super::{Lent, Network, SecurityGroup, Subnet, Vip, bulk};
use crate::engine::{
    Context, Demand, Diff, Differences, Effect, Found, Key, Outputs, Ref, Resource, Sharing,
    Survey, TagApi,
};
use crate::error::Result;
use crate::openstack::Service;
use crate::openstack::neutron::{self, Collection};
use crate::ranges;
use crate::spec::AddressPair;

const STATE: &str = "state";
const ENABLED: &str = "enabled";
const PORT_SECURITY: &str = "portSecurity";
const ADDRESS_PAIRS: &str = "allowedAddressPairs";

/// The cloud controller adds its groups for Service balancers to the nodes' ports.
pub(super) const CLOUD_CONTROLLER_GROUPS: &str = "lb-sg-";

pub struct Port {
    pub name: String,
    pub label: String,
    pub network: Ref<Network>,
    pub subnet: Ref<Subnet>,
    /// The address that the spec gives it, or that it had before it was lost.
    pub former_address: Option<IpAddr>,
    pub serves: Serves,
}

pub enum Serves {
    Server {
        security_groups: Vec<Ref<SecurityGroup>>,
        address_pairs: Vec<AddressPair>,
    },
    /// A server on a network without port security.
    Unfiltered,
    Balancer(Vip),
}

pub struct Details {
    pub port: neutron::Port,
    /// The security groups that the cloud controller or the cloud's operator has added.
    pub foreign_groups: Vec<String>,
}

fn pair_text(address: IpNet, mac: Option<&str>, own_mac: &str) -> String {
    match mac.filter(|mac| *mac != own_mac) {
        Some(mac) => format!("{address},{mac}"),
        None => address.to_string(),
    }
}

impl Port {
    /// OVN's provider finds the port, and the floating IP on it, by the name that it gave it.
    fn is_ours_to_name(&self) -> bool {
        !matches!(self.serves, Serves::Balancer(Vip { lent: Some(Lent { group: None, .. }), .. }))
    }

    /// What may change later.
    fn settings(&self, kept_groups: &[String], context: &Context<'_>) -> Result<Value> {
        let mut fields = json!({});
        if self.is_ours_to_name() {
            fields["name"] = json!(self.label);
        }
        if let Serves::Server { security_groups, address_pairs } = &self.serves {
            let own = security_groups.iter().map(|group| context.id(group));
            let groups = own.chain(kept_groups.iter().cloned().map(Ok));
            fields["security_groups"] = json!(groups.collect::<Result<Vec<_>>>()?);
            let pair = |pair: &AddressPair| match &pair.mac {
                Some(mac) => json!({ "ip_address": pair.address, "mac_address": mac }),
                None => json!({ "ip_address": pair.address }),
            };
            if !address_pairs.is_empty() {
                fields["allowed_address_pairs"] = address_pairs.iter().map(pair).collect();
            }
        }
        if let Serves::Balancer(Vip { lent: Some(Lent { group: Some(group), .. }), .. }) =
            &self.serves
        {
            fields["security_groups"] = json!([context.id(group)?]);
        }
        Ok(fields)
    }

    /// The body of Neutron's create call.
    pub fn request(&self, context: &Context<'_>) -> Result<Value> {
        let mut fields = self.settings(&[], context)?;
        fields["description"] = json!(context.owner.mark(&self.name));
        fields["network_id"] = json!(context.id(&self.network)?);
        fields["fixed_ips"] = json!([{ "subnet_id": context.id(&self.subnet)? }]);
        if let Some(address) = self.former_address {
            fields["fixed_ips"][0]["ip_address"] = json!(address);
        }
        if let Serves::Balancer(_) = self.serves {
            // Left out, it would join the project's default group.
            fields["security_groups"] = json!([]);
        }
        Ok(fields)
    }
}

impl Resource for Port {
    const KIND: &str = "port";
    const SHARING: Sharing = Sharing::Slot;
    const TAGS: Option<TagApi> = Some(TagApi::Collection(Service::Network, neutron::Port::PATH));
    type Details = Details;

    fn tags(found: &Details) -> Option<&Vec<String>> {
        Some(&found.port.tags)
    }

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Details>>> {
        let ports = survey.marked(|it: &neutron::Port| Some((&it.id, &it.description)));
        let (ports, groups) = try_join!(ports, survey.listings.all::<neutron::SecurityGroup>())?;
        let own = groups.iter().filter(|it| !it.name.starts_with(CLOUD_CONTROLLER_GROUPS));
        let own: HashSet<&String> = own.map(|group| &group.id).collect();
        let describe = |Found { name, id, details: mut port, .. }: Found<neutron::Port>| {
            let foreign_groups =
                port.security_groups.extract_if(.., |id| !own.contains(id)).collect();
            let subnets = port.fixed_ips.iter().map(|ip| &ip.subnet_id);
            let uses = subnets.chain([&port.network_id]).chain(&port.security_groups);
            Found {
                address: port.fixed_ip().map(|ip| ip.ip_address),
                uses: uses.cloned().collect(),
                ..Found::new(&name, &id, Details { port, foreign_groups })
            }
        };
        Ok(ports.into_iter().map(describe).collect())
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn needs(&self) -> Vec<Key> {
        let mut needs = match &self.serves {
            Serves::Server { security_groups, .. } => {
                security_groups.iter().filter_map(Ref::key).collect()
            }
            Serves::Unfiltered => Vec::new(),
            Serves::Balancer(vip) => vip.needs(),
        };
        needs.extend(self.subnet.key());
        needs
    }

    fn summary(&self) -> String {
        let address = self.former_address.map(|it| format!(", at {it}")).unwrap_or_default();
        format!("in {}{address}", self.subnet.name())
    }

    fn foreseen_address(&self) -> Option<IpAddr> {
        self.former_address
    }

    fn compare(&self, Details { port, .. }: &Details, diff: &mut Diff<'_>) {
        let subnet = port.fixed_ip().map(|ip| ip.subnet_id.as_str());
        if self.is_ours_to_name() {
            diff.value(Effect::InPlace, "name", &port.name, &self.label);
        }
        // A slot that the cluster is still working on is not compared.
        if let Some((state, _)) = SlotState::read(&port.description) {
            diff.report(Effect::InPlace, STATE, &state.to_string(), "");
        }
        match &self.serves {
            Serves::Balancer(vip) => vip.compare(port, &self.subnet, diff),
            Serves::Unfiltered => {
                diff.value(Effect::InPlace, ENABLED, port.admin_state_up, true);
            }
            Serves::Server { security_groups, address_pairs } => {
                let in_use = !port.device_id.is_empty();
                let effect = if in_use { Effect::Outdated } else { Effect::Replace };
                diff.link(effect, "subnet", subnet, &self.subnet);
                diff.value(Effect::InPlace, ENABLED, port.admin_state_up, true);
                let secured = port.port_security_enabled.unwrap_or(true);
                diff.value(Effect::InPlace, PORT_SECURITY, secured, true);
                diff.links("securityGroups", &port.security_groups, security_groups);

                let found = port.allowed_address_pairs.iter().map(|pair| {
                    let text = &pair.ip_address;
                    let net = ranges::parse(text);
                    let mac = pair.mac_address.as_deref();
                    net.map_or(text.clone(), |net| pair_text(net, mac, &port.mac_address))
                });
                let wanted = address_pairs.iter();
                let wanted =
                    wanted.map(|it| pair_text(it.address, it.mac.as_deref(), &port.mac_address));
                diff.set(Effect::InPlace, ADDRESS_PAIRS, found, wanted);
            }
        }
    }

    fn demands(&self) -> Vec<Demand> {
        vec![
            Demand::one(Service::Network, "port"),
            Demand::Address { subnet: self.subnet.name().into() },
        ]
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        if let Serves::Balancer(Vip { lent: Some(lent), .. }) = &self.serves {
            let mut fields = self.settings(&[], context)?;
            fields["description"] = json!(context.owner.mark(&self.name));
            return lent.adopt(&fields, context).await;
        }
        let fields = self.request(context)?;
        let port: neutron::Port = match fields.get("allowed_address_pairs") {
            // Zed drops the address pairs of ports that come in bulk.
            Some(_) => neutron::create(context.cloud, &fields).await?,
            None => bulk::create(fields, |it: &neutron::Port| &it.description, context).await?,
        };
        Ok(Outputs::id(&port.id).at(port.fixed_ip().map(|ip| ip.ip_address)))
    }

    async fn update(
        &self,
        found: &Details,
        differs: &Differences,
        context: &Context<'_>,
    ) -> Result<()> {
        let mut fields = self.settings(&found.foreign_groups, context)?;
        if differs.at(STATE) {
            fields["description"] = json!(context.owner.mark(&self.name));
        }
        // Policy may reserve these for the network's owner, so they are sent only when needed.
        for (field, key, value) in [
            (ENABLED, "admin_state_up", json!(true)),
            (PORT_SECURITY, "port_security_enabled", json!(true)),
            (ADDRESS_PAIRS, "allowed_address_pairs", json!([])),
        ] {
            if differs.at(field) && fields.get(key).is_none() {
                fields[key] = value;
            }
        }
        Ok(neutron::update::<neutron::Port>(context.cloud, &found.port.id, &fields).await?)
    }

    async fn delete(found: &Details, context: &Context<'_>) -> Result<()> {
        Ok(neutron::delete::<neutron::Port>(context.cloud, &found.port.id).await?)
    }
}
