//! Adds up what the plan needs of each quota, and compares that with what is left.

use std::collections::BTreeMap;

use futures::future::join_all;

use super::Findings;
use crate::engine::{Demand, Observed, Within};
use crate::error::{Error, Result};
use crate::openstack::quota::{self, Quota};
use crate::openstack::{Listings, Service, designate, nova, octavia};
use crate::resources::ServerGroup;

type Needs<'a> = BTreeMap<(&'a str, &'a Within), u64>;

pub(super) async fn check(
    demands: &[Demand],
    listings: &Listings,
    observed: &[Observed],
) -> Findings {
    let of_service = async |service: Service| {
        let mut needs = Needs::new();
        for demand in demands {
            if let Demand::Quota { service: asked, name, amount, within } = demand
                && *asked == service
            {
                *needs.entry((name, within)).or_default() += amount;
            }
        }
        needs.retain(|_, amount| *amount > 0);
        (service, shortfalls(service, &needs, listings, observed).await)
    };
    let mut findings = Findings::default();
    let services = Service::ALL.into_iter().filter(|service| listings.cloud.has(*service));
    for (service, outcome) in join_all(services.map(of_service)).await {
        match outcome {
            Ok(part) => findings.add(part),
            Err(cause) => findings.unchecked(&format!("{service}'s quotas"), &cause),
        }
    }
    findings
}

async fn shortfalls(
    service: Service,
    needs: &Needs<'_>,
    listings: &Listings,
    observed: &[Observed],
) -> Result<Findings> {
    let mut findings = Findings::default();
    if needs.is_empty() {
        return Ok(findings);
    }
    let quotas = quota::of(&listings.cloud, service).await?;
    let (mut lines, mut is_certain) = (Vec::new(), false);
    for (&(name, within), &needed) in needs {
        let Some(&Quota { limit, used, reserved }) = quotas.get(name) else { continue };
        let Ok(limit) = u64::try_from(limit) else { continue };
        let reported = u64::try_from(used.saturating_add(reserved)).unwrap_or(0);
        let used =
            counted(name, within, listings, observed).await?.map_or(reported, |it| it as u64);
        let left = limit.saturating_sub(used);
        if needed > left {
            let place = match within {
                Within::Project => String::new(),
                Within::ServerGroup(name) => format!(" in server group {name}"),
                Within::DnsZone { name, .. } => format!(" in zone {name}"),
                Within::Each(name) => format!(" for {name}"),
            };
            lines.push(format!("{name}{place}: {needed} needed, {left} left of {limit}"));
            is_certain |= !quota::may_be_unset(service, name, limit);
        }
    }
    let error = Error::new(format!("{service}'s quota is too small"))
        .hint("free some of it, ask the cloud's operator for more, or make the cluster smaller");
    if is_certain {
        findings.errors.push(lines.into_iter().fold(error, Error::detail));
    } else if !lines.is_empty() {
        let lines = lines.join("; ");
        findings
            .warnings
            .push(format!("{service} shows quotas of 0, which may mean no limit ({lines})"));
    }
    Ok(findings)
}

/// The use of a quota for which the service reports none.
async fn counted(
    name: &str,
    within: &Within,
    listings: &Listings,
    observed: &[Observed],
) -> Result<Option<usize>> {
    Ok(Some(match (name, within) {
        (_, Within::Each(_)) => 0,
        (_, Within::ServerGroup(group)) => {
            let groups = observed.iter().filter(|item| item.key.name == *group);
            groups.filter_map(Observed::details::<ServerGroup>).map(|it| it.members.len()).sum()
        }
        (_, Within::DnsZone { id, .. }) => designate::record_set_count(&listings.cloud, id).await?,
        ("key_pairs", _) => listings.all::<nova::KeyPair>().await?.len(),
        ("load_balancer", _) => listings.all::<octavia::Balancer>().await?.len(),
        ("listener", _) => listings.all::<octavia::Listener>().await?.len(),
        ("pool", _) => listings.all::<octavia::Pool>().await?.len(),
        ("health_monitor", _) => listings.all::<octavia::Monitor>().await?.len(),
        ("member", _) => {
            listings.all::<octavia::Pool>().await?.iter().map(|it| it.members.len()).sum()
        }
        _ => return Ok(None),
    }))
}
