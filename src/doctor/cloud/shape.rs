//! The best of a few small clusters that the quotas have room for.

use std::fmt;

use super::machines::{Machine, choose_zones};
use super::network::choose_external;
use super::{Finding, named};
use crate::doctor::report::{Check, fault, unknown, warning};
use crate::model::providers::choose_for_services;
use crate::openstack::Service::{self, BlockStorage, Compute, LoadBalancer, Network};
use crate::openstack::octavia;
use crate::openstack::quota::{Quota, may_be_unset};
use crate::ops::overview::Overview;

/// Each control plane has two volumes for etcd, of this many GiB.
const ETCD_VOLUME: u64 = 20;
/// It varies a little with the topology and the balancer's provider.
const MOST_RULES: u64 = 32;
/// The quotas that a line of text shows. `-o json` has them all.
const SHOWN: [&str; 7] =
    ["instances", "cores", "ram", "volumes", "gigabytes", "floatingip", "load_balancer"];

/// How the API is reached, the best first.
#[derive(Clone, Copy, PartialEq)]
enum ApiAddress {
    PublicBalancer,
    FloatingIps,
    InternalBalancer,
    FixedAddresses,
}

impl ApiAddress {
    const ALL: [Self; 4] =
        [Self::PublicBalancer, Self::FloatingIps, Self::InternalBalancer, Self::FixedAddresses];

    fn has_balancer(self) -> bool {
        matches!(self, Self::PublicBalancer | Self::InternalBalancer)
    }

    fn is_offered(self, overview: &Overview) -> bool {
        let is_public = matches!(self, Self::PublicBalancer | Self::FloatingIps);
        (!self.has_balancer() || overview.balancers.is_ok())
            && (!is_public || choose_external(overview).is_some())
    }
}

#[derive(Clone, Copy)]
pub struct Shape<'a> {
    api: ApiAddress,
    /// The number of control planes, and of workers.
    size: usize,
    pub zones: usize,
    machine: &'a Machine<'a>,
}

impl<'a> Shape<'a> {
    /// If none fits, the smallest.
    pub fn choose(overview: &Overview, machine: &'a Machine<'a>) -> Self {
        let smallest = Self { api: ApiAddress::FixedAddresses, size: 1, zones: 1, machine };
        let mut all = Self::all(overview, machine);
        all.find(|shape| shape.shortfalls(overview).is_empty()).unwrap_or(smallest)
    }

    fn all(overview: &Overview, machine: &'a Machine<'a>) -> impl Iterator<Item = Self> {
        let zones = choose_zones(overview).names.len();
        let offered = ApiAddress::ALL.into_iter().filter(|it| it.is_offered(overview));
        offered.flat_map(move |api| {
            [3, 1].map(|size| Self { api, size, zones: zones.min(size), machine })
        })
    }

    /// The preview of `create cluster` has the last word, since it counts the plan itself.
    fn needs(&self) -> [(Service, &'static str, u64); 15] {
        let (planes, zones, flavor) = (self.size as u64, self.zones as u64, self.machine.flavor);
        let (servers, balancers) = (2 * planes, u64::from(self.api.has_balancer()));
        // A private topology has a utility subnet in each zone too.
        let subnets = zones * (1 + balancers);
        let roots = self.machine.root_volume.map_or(0, |_| servers);
        let root_size = u64::from(self.machine.root_volume.unwrap_or(0));
        let floating = match self.api {
            ApiAddress::PublicBalancer => 1,
            ApiAddress::FloatingIps => servers,
            ApiAddress::InternalBalancer | ApiAddress::FixedAddresses => 0,
        };
        [
            (Compute, "instances", servers),
            (Compute, "cores", servers * u64::from(flavor.vcpus)),
            (Compute, "ram", servers.saturating_mul(flavor.ram)),
            (Compute, "server_groups", planes + zones),
            (Compute, "key_pairs", 1),
            (BlockStorage, "volumes", 2 * planes + roots),
            (BlockStorage, "gigabytes", 2 * planes * ETCD_VOLUME + roots * root_size),
            (Network, "network", 1),
            (Network, "subnet", subnets),
            (Network, "router", 1),
            (Network, "port", servers + subnets + balancers),
            (Network, "floatingip", floating),
            (Network, "security_group", 2),
            (Network, "security_group_rule", MOST_RULES),
            (LoadBalancer, "load_balancer", balancers),
        ]
    }

    fn shortfalls(&self, overview: &Overview) -> Vec<String> {
        let lack = |(service, name, needed): (Service, &str, u64)| {
            let (left, limit) = room(overview, service, name)?;
            (needed > left).then(|| format!("{name}: {needed} needed, {left} left of {limit}"))
        };
        self.needs().into_iter().filter_map(lack).collect()
    }

    pub fn flags(&self, overview: &Overview) -> Vec<(&'static str, String)> {
        let size = self.size.to_string();
        let mut flags = vec![("control-plane-count", size.as_str()), ("node-count", &size)];
        let private = ("topology", "private");
        flags.extend(match self.api {
            ApiAddress::PublicBalancer => vec![private, ("api-loadbalancer-type", "public")],
            ApiAddress::InternalBalancer => vec![private, ("api-loadbalancer-type", "internal")],
            ApiAddress::FloatingIps => vec![],
            ApiAddress::FixedAddresses => vec![("associate-public-ip", "false")],
        });
        // Amphora is taken without a word, under whichever of its names the cloud has.
        let offered = Vec::from_iter(overview.providers.iter().flatten().map(String::as_str));
        let provider =
            choose_for_services(&offered).filter(|it| octavia::provider(it) != "amphora");
        let provider = provider.filter(|_| self.api.has_balancer());
        flags.extend(provider.map(|name| ("os-octavia-provider", name)));
        flags.into_iter().map(|(flag, value)| (flag, value.into())).collect()
    }
}

impl fmt::Display for Shape<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (size, plural) = (self.size, if self.size == 1 { "" } else { "s" });
        let api = match self.api {
            ApiAddress::PublicBalancer => "behind a public balancer",
            ApiAddress::FloatingIps => "with a floating IP each",
            ApiAddress::InternalBalancer => "behind an internal balancer",
            ApiAddress::FixedAddresses => "with no address outside their network",
        };
        write!(out, "{size} control plane{plural} and {size} worker{plural}, {api}")
    }
}

fn is_doubtful(service: Service, name: &str, quota: &Quota) -> bool {
    u64::try_from(quota.limit).is_ok_and(|limit| may_be_unset(service, name, limit))
}

/// What is left, and the limit; `None` if no limit is known.
fn room(overview: &Overview, service: Service, name: &str) -> Option<(u64, u64)> {
    let (_, quotas) = overview.quotas.iter().find(|(of, _)| *of == service)?;
    let quota = quotas.as_ref().ok()?.get(name).filter(|it| !is_doubtful(service, name, it))?;
    let used = match name {
        // Octavia does not report use.
        "load_balancer" => *overview.balancers.as_ref().unwrap_or(&0) as u64,
        _ => u64::try_from(quota.used.saturating_add(quota.reserved)).unwrap_or(0),
    };
    let limit = u64::try_from(quota.limit).ok()?;
    Some((limit.saturating_sub(used), limit))
}

pub fn findings(overview: &Overview, shape: Option<&Shape<'_>>) -> Vec<Finding> {
    let (mut items, mut shown, mut doubtful, mut doubts) = (vec![], vec![], vec![], vec![]);
    for (service, quotas) in &overview.quotas {
        if let Err(error) = quotas {
            let detail = format!("{service}'s: {}", error.cause());
            doubts.push(unknown(detail, "if one is too small, the build stops there and says so"));
        }
        for (name, quota) in quotas.iter().flatten() {
            let room = room(overview, *service, name);
            items.push(match room {
                Some((left, limit)) => format!("{service} {name}: {left} left of {limit}"),
                None => format!("{service} {name}: limit {}", quota.limit),
            });
            let room = room.filter(|_| SHOWN.contains(&name.as_str()));
            shown.extend(room.map(|(left, _)| format!("{name} {left}")));
            doubtful.extend(is_doubtful(*service, name, quota).then_some(name));
        }
    }
    if !doubtful.is_empty() {
        doubts.push(unknown(
            format!("Nova shows a limit of 0 for {}", named(doubtful)),
            "under unified limits that means no limit; otherwise the build stops there",
        ));
    }
    let left = match shown.is_empty() {
        true => "no limit is known".into(),
        false => format!("left: {}", shown.join(", ")),
    };
    let verdict = shape.map_or(Ok(()), |shape| fit(overview, shape)).map(|()| left);
    let doubts = doubts.into_iter().map(|problem| Finding::new("quotas", Err(problem)));
    [Finding::new("quotas", verdict).listing(items)].into_iter().chain(doubts).collect()
}

/// Whether the chosen shape fits, and whether a quota has ruled out the best one.
fn fit(overview: &Overview, chosen: &Shape<'_>) -> Check<()> {
    let cure = "free some, or ask the cloud's operator for more";
    let lacking = chosen.shortfalls(overview);
    if !lacking.is_empty() {
        let detail = format!("too small for the smallest cluster: {}", lacking.join("; "));
        return Err(fault(detail, cure));
    }
    let Some(best) = Shape::all(overview, chosen.machine).next() else { return Ok(()) };
    match best.shortfalls(overview).as_slice() {
        [] => Ok(()),
        lacking => Err(warning(
            format!("too small for {best}: {}", lacking.join("; ")),
            format!("the command makes do with less; or {cure}"),
        )),
    }
}
