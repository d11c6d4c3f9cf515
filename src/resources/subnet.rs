//! One IPv4 subnet with DHCP.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{Network, bulk};
use crate::engine::{
    Context, Diff, Differences, Effect, Found, Key, Observed, Outputs, Phase, Ref, Resource,
    Survey, TagApi,
};
use crate::error::Result;
use crate::openstack::Service;
use crate::openstack::neutron::{self, Collection};
use crate::ranges::overlap;

pub struct Subnet {
    pub name: String,
    pub label: String,
    pub network: Ref<Network>,
    pub cidr: IpNet,
    /// In the order in which they are asked. `None` leaves them to the cloud.
    pub name_servers: Option<Vec<String>>,
    /// Left out of a new subnet's pools, so that no other port gets it before the one it is for.
    pub reserved: Option<IpAddr>,
}

/// The hosts on either side of `reserved`, but for the gateway, which is the first.
fn pools_around(reserved: IpAddr, cidr: IpNet) -> Value {
    let hosts = || cidr.hosts().skip(1);
    let below = (hosts().next(), hosts().take_while(|host| *host < reserved).last());
    let above = (hosts().find(|host| *host > reserved), cidr.hosts().next_back());
    let pool = |(start, end): (Option<IpAddr>, Option<IpAddr>)| {
        Some(json!({ "start": start?, "end": end? }))
    };
    [below, above].into_iter().filter_map(pool).collect()
}

impl Subnet {
    /// What may change later.
    fn settings(&self) -> Value {
        let mut fields = json!({ "name": self.label, "enable_dhcp": true });
        if let Some(servers) = &self.name_servers {
            fields["dns_nameservers"] = json!(servers);
        }
        fields
    }
}

impl Resource for Subnet {
    const KIND: &str = "subnet";
    const PHASE: Phase = Phase::Network;
    const TAGS: Option<TagApi> = Some(TagApi::Collection(Service::Network, neutron::Subnet::PATH));
    const EXCLUSIVE: bool = true;
    const QUOTA: Option<(Service, &str)> = Some((Service::Network, "subnet"));
    type Details = neutron::Subnet;

    fn tags(found: &neutron::Subnet) -> Option<&Vec<String>> {
        Some(&found.tags)
    }

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<neutron::Subnet>>> {
        let ours = |subnet: &neutron::Subnet| survey.is_our_project(&subnet.project_id);
        let mut all = survey.marked(|it| ours(it).then_some((&it.id, &it.description))).await?;
        for found in &mut all {
            found.uses = vec![found.details.network_id.clone()];
        }
        Ok(all)
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn needs(&self) -> Vec<Key> {
        self.network.key().into_iter().collect()
    }

    fn summary(&self) -> String {
        self.cidr.to_string()
    }

    fn collides_with(&self, other: &Observed) -> bool {
        other.details::<Self>().is_some_and(|other| overlap(self.cidr, other.cidr))
    }

    fn compare(&self, found: &neutron::Subnet, diff: &mut Diff<'_>) {
        diff.link(Effect::Replace, "network", Some(&found.network_id), &self.network);
        diff.value(Effect::Replace, "cidr", found.cidr, self.cidr);
        diff.value(Effect::InPlace, "name", &found.name, &self.label);
        diff.value(Effect::InPlace, "dhcp", found.enable_dhcp, true);
        if let Some(wanted) = &self.name_servers {
            let found = found.dns_nameservers.join(",");
            diff.value(Effect::InPlace, "dnsServers", found, wanted.join(","));
        }
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        let mut fields = self.settings();
        fields["description"] = json!(context.owner.mark(&self.name));
        fields["network_id"] = json!(context.id(&self.network)?);
        (fields["ip_version"], fields["cidr"]) = (json!(4), json!(self.cidr));
        if let Some(reserved) = self.reserved {
            fields["allocation_pools"] = pools_around(reserved, self.cidr);
        }
        let subnet = bulk::create(fields, |it: &neutron::Subnet| &it.description, context).await?;
        Ok(Outputs::id(subnet.id))
    }

    async fn update(
        &self,
        found: &neutron::Subnet,
        _: &Differences,
        context: &Context<'_>,
    ) -> Result<()> {
        Ok(neutron::update::<neutron::Subnet>(context.cloud, &found.id, &self.settings()).await?)
    }

    async fn delete(found: &neutron::Subnet, context: &Context<'_>) -> Result<()> {
        Ok(neutron::delete::<neutron::Subnet>(context.cloud, &found.id).await?)
    }
}
