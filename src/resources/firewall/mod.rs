//! All rules of one security group. Whatever else the project has put into the group is removed.

mod identity;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use futures::future::try_join_all;
use ipnet::IpNet;

use super::SecurityGroup;
use crate::engine::{
    Context, Demand, Diff, Differences, Effect, Found, Key, Outputs, Phase, Ref, Removal, Resource,
    Survey,
};
use crate::error::{Error, Result};
use crate::openstack::{Service, neutron};
use crate::spec::SecurityGroupRule;
use identity::Identity;

#[derive(Clone)]
pub enum Traffic {
    All,
    Tcp(RangeInclusive<u16>),
    Udp(RangeInclusive<u16>),
    Icmp,
    /// By IP protocol number.
    Protocol(u8),
}

impl Traffic {
    pub const fn tcp(port: u16) -> Self {
        Self::Tcp(port..=port)
    }

    pub const fn udp(port: u16) -> Self {
        Self::Udp(port..=port)
    }
}

#[derive(Clone)]
pub enum Peer {
    Range(IpNet),
    Group(Ref<SecurityGroup>),
}

/// Lets traffic in. Everything may go out.
#[derive(Clone)]
pub struct Rule {
    pub traffic: Traffic,
    pub from: Peer,
}

/// One of the spec's own rules, with one of its remotes.
pub struct Declared {
    pub rule: SecurityGroupRule,
    /// `None` is anywhere.
    pub remote: Option<Peer>,
}

pub struct Firewall {
    pub group: Ref<SecurityGroup>,
    pub ingress: Vec<Rule>,
    pub declared: Vec<Declared>,
}

fn id_in(group_id: &str) -> String {
    format!("{group_id}/rules")
}

/// An operator's rule belongs to the operator's project, and no member can delete it.
fn is_operators(rule: &neutron::Rule, group: &neutron::SecurityGroup) -> bool {
    rule.project_id.as_ref().zip(group.project_id.as_ref()).is_some_and(|(its, ours)| its != ours)
}

impl Firewall {
    fn wanted(&self, name: impl Fn(&Ref<SecurityGroup>) -> String) -> BTreeSet<Identity> {
        let ingress = self.ingress.iter().map(|rule| Identity::wanted(rule, &name));
        let declared = self.declared.iter().map(|rule| Identity::declared(rule, &name));
        ingress.chain(declared).chain(Identity::all_egress()).collect()
    }

    async fn converge(&self, group: &neutron::SecurityGroup, context: &Context<'_>) -> Result<()> {
        self.peers().try_for_each(|peer| context.id(peer).map(drop))?;
        let mut missing = self.wanted(|peer| context.id(peer).unwrap_or_default());
        let mut unwanted = Vec::new();
        let wanted = missing.clone();
        for rule in &group.security_group_rules {
            let identity = Identity::found(rule, str::to_owned);
            missing.remove(&identity);
            if !wanted.contains(&identity) && !is_operators(rule, group) {
                unwanted.push(rule.id.as_str());
            }
        }

        // New rules first, so that traffic which both allow is never cut off.
        if !missing.is_empty() {
            let mark = context.owner.mark(self.name());
            let all: Vec<_> = missing.iter().map(|rule| rule.fields(&group.id, &mark)).collect();
            neutron::create_many::<neutron::Rule>(context.cloud, &all).await.map_err(|error| {
                // One rule that appeared meanwhile fails them all; look again.
                let raced = error.type_name() == Some("SecurityGroupRuleExists");
                if raced { Error::from(error).transient() } else { error.into() }
            })?;
        }
        let delete = |id| neutron::delete::<neutron::Rule>(context.cloud, id);
        try_join_all(unwanted.into_iter().map(delete)).await?;
        Ok(())
    }

    fn quota_beyond(&self, present: usize) -> Vec<Demand> {
        let more = self.wanted(|peer| peer.name().into()).len().saturating_sub(present);
        vec![Demand::quota(Service::Network, "security_group_rule", more as u64)]
    }

    fn peers(&self) -> impl Iterator<Item = &Ref<SecurityGroup>> {
        let declared = self.declared.iter().filter_map(|rule| rule.remote.as_ref());
        self.ingress.iter().map(|rule| &rule.from).chain(declared).filter_map(|peer| match peer {
            Peer::Group(group) => Some(group),
            Peer::Range(_) => None,
        })
    }
}

impl Resource for Firewall {
    const KIND: &str = "firewall";
    const PHASE: Phase = Phase::Security;
    const REMOVAL: Removal = Removal::Implied;
    type Details = neutron::SecurityGroup;

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Self::Details>>> {
        let groups = SecurityGroup::list(survey).await?;
        let rules =
            |group: Found<_>| Found { id: id_in(&group.id), part_of: Some(group.id), ..group };
        Ok(groups.into_iter().map(rules).collect())
    }

    fn name(&self) -> &str {
        self.group.name()
    }

    fn needs(&self) -> Vec<Key> {
        self.peers().chain([&self.group]).filter_map(Ref::key).collect()
    }

    fn summary(&self) -> String {
        let mut peers_by_traffic: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for rule in self.wanted(|peer| peer.name().into()).iter().filter(|rule| rule.is_ingress()) {
            peers_by_traffic.entry(rule.traffic()).or_default().push(rule.peer());
        }
        let lines = peers_by_traffic.iter();
        let lines = lines.map(|(traffic, peers)| format!("\n{traffic} from {}", peers.join(", ")));
        format!("lets in:{}", lines.collect::<String>())
    }

    fn compare(&self, found: &Self::Details, diff: &mut Diff<'_>) {
        let wanted = self.wanted(|peer| diff.label(peer));
        let rules = found.security_group_rules.iter().filter_map(|rule| {
            let identity = Identity::found(rule, |id| diff.name_of(id));
            (wanted.contains(&identity) || !is_operators(rule, found)).then_some(identity)
        });
        let found = BTreeSet::from_iter(rules);
        diff.set(Effect::InPlace, "rules", &found, &wanted);
        if found.difference(&wanted).any(Identity::is_ingress) {
            diff.disrupts("connections that only the removed firewall rules allow will be cut");
        }
    }

    fn demands(&self) -> Vec<Demand> {
        self.quota_beyond(0)
    }

    fn further_demands(&self, found: &Self::Details) -> Vec<Demand> {
        self.quota_beyond(found.security_group_rules.len())
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        // A new group starts with whatever rules the cloud's operator chose.
        let group = neutron::show(context.cloud, &context.id(&self.group)?).await?;
        self.converge(&group, context).await?;
        Ok(Outputs::id(id_in(&group.id)))
    }

    async fn update(
        &self,
        found: &Self::Details,
        _: &Differences,
        context: &Context<'_>,
    ) -> Result<()> {
        self.converge(found, context).await
    }
}
