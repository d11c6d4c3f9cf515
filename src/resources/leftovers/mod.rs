//! What the cluster's cloud controller and CSI driver made. An update never looks at these.
//!
//! They carry no mark of ours, just the name that the cluster gave those programs.

mod neighbours;
mod routes;
mod services;
mod volumes;

use std::collections::{HashMap, HashSet};

use futures::try_join;

pub use self::neighbours::Neighbours;
use super::{FloatingIp, Port, Server, Subnet, Volume, balancer};
use crate::engine::{Context, Found, Observed, Resource, Survey};
use crate::error::Result;
use crate::openstack::{cinder, neutron, octavia};
use crate::spec::{Cluster, Manifests};

const PERSISTENT_VOLUME: &str = "persistent-volume";
const VOLUME_SNAPSHOT: &str = "volume-snapshot";
/// The kinds that hold the users' data.
pub const DATA: [&str; 2] = [PERSISTENT_VOLUME, VOLUME_SNAPSHOT];

/// The names by which a cluster's programs mark what they make.
#[derive(Clone)]
pub struct Aliases {
    controller: String,
    csi: String,
    /// The cluster's name, while no other cluster in the project can go by it. Any other alias may
    /// have come with a copied manifest, and counts only for what touches the cluster's resources.
    pub unique: Option<String>,
    /// Whether another cluster goes by the cloud controller's.
    is_shared: bool,
}

impl Aliases {
    /// Without the spec they are taken to be the default, the cluster's name.
    pub fn of(name: &str, cluster: Option<&Cluster>) -> Self {
        let controller = cluster.and_then(|it| it.cloud_controller_manager.text("clusterName"));
        let csi = cluster.and_then(|it| it.openstack().block_storage.cluster_name.as_deref());
        let or_name = |alias: Option<&str>| alias.unwrap_or(name).to_owned();
        Self {
            controller: or_name(controller),
            csi: or_name(csi),
            unique: Some(name.into()),
            is_shared: false,
        }
    }

    /// The same, from manifests that need not be valid.
    pub fn in_manifests(manifests: &Manifests) -> Self {
        Self::of(manifests.name(), manifests.view().ok().map(|it| it.cluster).as_ref())
    }

    /// A name that another cluster goes by proves nothing.
    pub fn mind(&mut self, neighbours: &Neighbours) {
        self.unique.take_if(|name| !neighbours.sharing(name).is_empty());
        self.is_shared = !neighbours.sharing(&self.controller).is_empty();
    }

    pub fn names(&self) -> [&str; 2] {
        [&self.controller, &self.csi]
    }

    /// `NAMESPACE/NAME` of the Service of this cluster that `balancer` was made for, if any.
    pub fn service<'a>(
        &self,
        balancer: &'a octavia::Balancer,
        subnets: &[&str],
    ) -> Option<&'a str> {
        let is_ours = self.proves(&self.controller) || subnets.contains(&&*balancer.vip_subnet_id);
        services::service_of(balancer, &self.controller).filter(|_| is_ours)
    }

    fn proves(&self, alias: &str) -> bool {
        self.unique.as_deref() == Some(alias)
    }
}

enum Leftover {
    Balancer(octavia::Balancer),
    FloatingIp(neutron::FloatingIp),
    SecurityGroup(String),
    Routes(routes::Routes),
    Volume(cinder::Volume),
    Snapshot(cinder::Snapshot),
}

impl Leftover {
    async fn delete(&self, context: &Context<'_>) -> Result<()> {
        let cloud = context.cloud;
        match self {
            Self::Balancer(found) => balancer::remove(found, context).await,
            Self::FloatingIp(ip) => FloatingIp::release(ip, cloud).await,
            Self::SecurityGroup(id) => {
                Ok(neutron::delete::<neutron::SecurityGroup>(cloud, id).await?)
            }
            Self::Routes(routes) => routes.remove(cloud).await,
            Self::Volume(found) => Volume::delete(found, context).await,
            Self::Snapshot(found) => volumes::delete_snapshot(found, context).await,
        }
    }

    fn observed(found: Found<Self>) -> Observed {
        let kind = match found.details {
            Self::Balancer(_) => "service-balancer",
            Self::FloatingIp(_) => "service-floating-ip",
            Self::SecurityGroup(_) => "service-security-group",
            Self::Routes(_) => "routes",
            Self::Volume(_) => PERSISTENT_VOLUME,
            Self::Snapshot(_) => VOLUME_SNAPSHOT,
        };
        Observed::unmarked(kind, found, |found, context| {
            Box::pin(async { found.require::<Self>()?.delete(context).await })
        })
    }
}

/// The cluster's own resources, by which its leftovers are recognised.
struct Footprint {
    subnets: Vec<Found<neutron::Subnet>>,
    ports: Vec<neutron::Port>,
    attached_volumes: HashSet<String>,
}

/// Adds the leftovers to `observed`, so that they go after the servers, whose controller would
/// make them again, and before what they stand on.
pub async fn add(
    survey: &Survey<'_>,
    aliases: &Aliases,
    observed: &mut Vec<Observed>,
) -> Result<()> {
    let (subnets, ports) = try_join!(Subnet::list(survey), survey.listings.all::<neutron::Port>())?;
    let servers = observed.iter().filter_map(Observed::details::<Server>);
    let footprint = Footprint {
        subnets,
        ports: ports.iter().filter(|port| survey.owner.owns(&port.description)).cloned().collect(),
        attached_volumes: servers
            .flat_map(|it| &it.server.volumes)
            .map(|it| it.id.clone())
            .collect(),
    };
    let (services, routes, volumes) = try_join!(
        services::list(survey, aliases, &footprint),
        routes::list(survey, &footprint),
        volumes::list(survey, aliases, &footprint),
    )?;

    let leftovers: Vec<_> = services.into_iter().chain(routes).chain(volumes).collect();
    let groups_of: HashMap<_, _> =
        footprint.ports.iter().map(|port| (&port.id, &port.security_groups)).collect();
    for item in observed.iter_mut() {
        if item.key.kind == Server::KIND {
            item.uses.extend(leftovers.iter().map(|leftover| leftover.id.clone()));
        } else if item.key.kind == Port::KIND {
            item.uses.extend(groups_of.get(&item.id).copied().into_iter().flatten().cloned());
        }
    }
    observed.extend(leftovers.into_iter().map(Leftover::observed));
    Ok(())
}
