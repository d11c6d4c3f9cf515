//! What the project may hold, under the names that the services use.

use serde_json::{Value, json};

use super::Service::{self, Cinder, Designate, Neutron, Nova, Octavia};
use super::cloud::{Cloud, Json};
use super::http::{Fault, Result};
use super::neutron::{FLOATING_IP, NETWORK, PORT, ROUTER, RULE, SECURITY_GROUP, SUBNET};
use super::nova::{FLAVOR, KEY_PAIR, SERVER, SERVER_GROUP};
use super::schema::Kind;
use super::{cinder, designate, octavia};

/// Service, name, default limit, and how much is in use.
type Quota = (Service, &'static str, usize, fn(&Cloud) -> usize);

const QUOTAS: &[Quota] = &[
    (Nova, "instances", 10_000, |cloud| count(cloud, &SERVER)),
    (Nova, "cores", 20_000, |cloud| of_flavors(cloud, "vcpus")),
    (Nova, "ram", 40_960_000, |cloud| of_flavors(cloud, "ram")),
    (Nova, "key_pairs", 1000, |cloud| count(cloud, &KEY_PAIR)),
    (Nova, "server_groups", 1000, |cloud| count(cloud, &SERVER_GROUP)),
    (Nova, "server_group_members", 5000, |cloud| {
        let size = |id| cloud.count(&SERVER, "_group", id);
        cloud.all(&SERVER_GROUP).map(|group| size(group.id())).max().unwrap_or_default()
    }),
    (Neutron, "network", 500, |cloud| count(cloud, &NETWORK)),
    (Neutron, "subnet", 500, |cloud| count(cloud, &SUBNET)),
    (Neutron, "router", 200, |cloud| count(cloud, &ROUTER)),
    (Neutron, "port", 10_000, |cloud| count(cloud, &PORT)),
    (Neutron, "floatingip", 250, |cloud| count(cloud, &FLOATING_IP)),
    (Neutron, "security_group", 1000, |cloud| count(cloud, &SECURITY_GROUP)),
    (Neutron, "security_group_rule", 10_000, |cloud| count(cloud, &RULE)),
    (Cinder, "volumes", 5000, |cloud| count(cloud, &cinder::VOLUME)),
    (Cinder, "gigabytes", 1_000_000, |cloud| {
        cloud.all(&cinder::VOLUME).map(|volume| cinder::reserved_size(volume)).sum()
    }),
    (Octavia, "load_balancer", 1000, |cloud| count(cloud, &octavia::BALANCER)),
    (Designate, "zone_recordsets", 10_000, |cloud| {
        let size = |id| cloud.count(&designate::RECORD_SET, "zone_id", id);
        cloud.all(&designate::ZONE).map(|zone| size(zone.id())).max().unwrap_or_default()
    }),
    (Designate, "zones", 1000, |cloud| count(cloud, &designate::ZONE)),
];

fn count(cloud: &Cloud, kind: &Kind) -> usize {
    ["project_id", "_project_id"].iter().map(|key| cloud.count(kind, key, &cloud.project_id)).sum()
}

fn of_flavors(cloud: &Cloud, key: &str) -> usize {
    let servers = |flavor: &Value| cloud.count(&SERVER, "_flavor", flavor.id());
    cloud.all(&FLAVOR).map(|flavor| flavor[key].number() as usize * servers(flavor)).sum()
}

pub fn names() -> impl Iterator<Item = &'static str> {
    QUOTAS.iter().map(|quota| quota.1)
}

pub struct Usage {
    name: &'static str,
    limit: usize,
    used: usize,
}

pub fn usage(cloud: &Cloud, service: Service) -> Vec<Usage> {
    let measure = |&(_, name, default, used): &Quota| {
        let chosen = cloud.options.quota.iter().rfind(|(chosen, _)| *chosen == name);
        Usage { name, limit: chosen.map_or(default, |chosen| chosen.1), used: used(cloud) }
    };
    QUOTAS.iter().filter(|quota| quota.0 == service).map(measure).collect()
}

/// `{NAME: {"limit": …, USED: …, "reserved": 0}}`, as the quota APIs report it.
pub fn report(cloud: &Cloud, service: Service, used_key: &str) -> Value {
    let entry = |Usage { name, limit, used }| {
        (name, json!({"limit": limit, used_key: used, "reserved": 0}))
    };
    usage(cloud, service).into_iter().map(entry).collect()
}

/// `{NAME: LIMIT}`, for the services that do not report use.
pub fn bare(cloud: &Cloud, service: Service) -> Value {
    usage(cloud, service).into_iter().map(|usage| (usage.name, usage.limit)).collect()
}

/// The body of `GET /limits`, given each quota's name and its keys there for limit and use.
pub fn limits(cloud: &Cloud, service: Service, keys: &[(&str, &str, &str)]) -> Value {
    let report = report(cloud, service, "used");
    let absolute = keys.iter().flat_map(|&(name, limit, used)| {
        [(limit, report[name]["limit"].clone()), (used, report[name]["used"].clone())]
    });
    let absolute = absolute.filter(|(key, _)| !key.is_empty());
    json!({"limits": {"rate": [], "absolute": absolute.collect::<Value>()}})
}

/// Refuses growth beyond a limit, in the service's own way.
pub fn check(cloud: &Cloud, service: Service, before: &[Usage]) -> Result<()> {
    for (Usage { name, limit, used }, before) in usage(cloud, service).into_iter().zip(before) {
        if used > limit && used > before.used {
            let (status, kind) = match service {
                Neutron => (409, "OverQuota"),
                Cinder | Designate => (413, "over_quota"),
                _ => (403, ""),
            };
            let (more, held) = (used - before.used, before.used);
            let message = format!(
                "Quota exceeded for {name}: Requested {more}, but already used {held} of {limit}"
            );
            return Err(Fault::typed(status, kind, message));
        }
    }
    Ok(())
}
