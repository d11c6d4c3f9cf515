//! Neutron, Octavia and Designate.

use super::{Finding, named, needed, with_hints};
use crate::doctor::report::{Check, Problem, unknown, warning};
use crate::error::{Error, ErrorKind};
use crate::model::providers::OVN;
use crate::openstack::Service;
use crate::openstack::neutron::Network;
use crate::ops::choices::Choice;
use crate::ops::overview::Overview;

/// Neutron's extensions that a cluster uses, and what for.
const EXTENSIONS: [(&str, &str); 3] = [
    ("router", "the router and floating IPs"),
    ("security-group", "the firewall"),
    ("standard-attr-description", "marking what is the cluster's"),
];

/// The one that the project's routers use already, else the first that has addresses.
pub fn choose_external(overview: &Overview) -> Option<&Choice<Network>> {
    let routers = overview.routers.iter().flatten();
    let gateways = Vec::from_iter(routers.filter_map(|it| it.external_gateway_info.as_ref()));
    overview.external_networks.iter().flatten().min_by_key(|it| {
        let is_used = gateways.iter().any(|gateway| gateway.network_id == it.item.id);
        (!is_used, it.item.subnets.is_empty())
    })
}

fn has_extension(overview: &Overview, alias: &str) -> bool {
    overview.extensions.iter().flatten().any(|it| it.alias == alias)
}

pub fn findings(overview: &Overview) -> Vec<Finding> {
    let networks = overview.external_networks.iter().flatten().map(|it| &it.label);
    let aliases = overview.extensions.iter().flatten().map(|it| &it.alias);
    let mut findings = vec![
        Finding::new("network", extensions(overview)).listing(aliases),
        Finding::new("external", external(overview)).listing(networks),
        Finding::new("balancers", balancers(overview)).listing(overview.providers.iter().flatten()),
        Finding::new("DNS", dns(overview)).listing(overview.dns_zones.iter().flatten()),
    ];
    if overview.is_ovn {
        let problem = unknown(
            "Neutron runs on OVN, whose default name servers may be out of a server's reach",
            "nodes would then download nothing; add --os-dns-servers to be sure",
        );
        findings.push(Finding::new("name servers", Err(problem)));
    }
    findings
}

fn extensions(overview: &Overview) -> Check {
    overview.extensions.as_ref().map_err(|error| {
        unknown(error.cause(), "a cluster needs Neutron's routers and security groups")
    })?;
    let lacking = EXTENSIONS.iter().filter(|(alias, _)| !has_extension(overview, alias));
    let (aliases, uses): (Vec<&str>, Vec<&str>) = lacking.copied().unzip();
    match aliases.is_empty() {
        true => Ok("Neutron has routers and security groups".into()),
        false => Err(warning(
            format!("Neutron does not list the extensions {}", named(aliases)),
            format!("a build is likely to fail at {}", uses.join("; ")),
        )),
    }
}

fn external(overview: &Overview) -> Check {
    let all = overview.external_networks.as_ref().map_err(|error| needed(error, "its network"))?;
    let chosen = choose_external(overview).ok_or_else(|| {
        warning(
            "the project sees no external network",
            "nodes cannot reach the Internet, nor you the API: \
             use a routed network (--subnets), or mirrors and a way in",
        )
    })?;
    match all.len() {
        1 => Ok(chosen.label.clone()),
        _ => Err(unknown(
            format!(
                "{}; nothing tells which leads to the Internet",
                named(all.iter().map(|it| &it.label))
            ),
            format!("the command takes {}; correct --os-ext-net if that is wrong", chosen.label),
        )),
    }
}

/// A service that a cluster can do without. `meaning` is what then follows.
fn optional(overview: &Overview, service: Service, error: &Error, meaning: &str) -> Problem {
    let state = match error.kind() {
        _ if !overview.services.contains(&service) => String::new(),
        ErrorKind::Denied => format!("{service} is forbidden to this login: "),
        _ => format!("{service} does not answer: "),
    };
    warning(state + &error.cause(), with_hints(meaning, error))
}

fn balancers(overview: &Overview) -> Check {
    if let Err(error) = &overview.balancers {
        let mut meaning = "the API is reached at the control planes themselves, and Services of \
                           type LoadBalancer stay pending"
            .to_owned();
        if has_extension(overview, "lbaasv2") {
            meaning += "; Neutron LBaaS can serve the API, with loadbalancer.useOctavia: false";
        }
        return Err(optional(overview, Service::LoadBalancer, error, &meaning));
    }
    match overview.providers.as_deref() {
        Ok([only]) if only == OVN => {
            Ok("Octavia has only the provider ovn: no flavors, idle timeouts or HTTP".into())
        }
        Ok(providers) => Ok(format!("Octavia has the providers {}", named(providers))),
        Err(error) => Err(unknown(
            format!("Octavia's providers: {}", error.cause()),
            "if its default is OVN, add --os-octavia-provider=ovn",
        )),
    }
}

fn dns(overview: &Overview) -> Check {
    let meaning = "the API is reached by its address; a name that ends in .k8s.local needs no DNS";
    match overview.dns_zones.as_deref() {
        Ok([]) => Ok(format!("Designate has no zone of this project, so {meaning}")),
        Ok(zones) => Ok(format!("--dns-zone can name the API in {}", named(zones))),
        Err(error) => Err(optional(overview, Service::Dns, error, meaning)),
    }
}
