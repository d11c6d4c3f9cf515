//! What the cluster's cloud controller and CSI driver made. An update never looks at these.
//!
//! They carry no mark of ours, just the name that the cluster gave those programs.

mod routes;
mod services;

use std::collections::{HashMap, HashSet};

use futures::try_join;

use super::{Found, Observed, Port, Resource, Server, Subnet, Survey, Volume, balancer};
use crate::apply::Context;
use crate::error::Result;
use crate::openstack::{cinder, neutron, octavia};
use crate::spec::Cluster;

const CSI_CLUSTER_KEY: &str = "cinder.csi.openstack.org/cluster";
pub const PERSISTENT_VOLUME: &str = "persistent-volume";

/// The names by which a cluster's programs mark what they make.
#[derive(Clone)]
pub struct Aliases {
    controller: String,
    csi: String,
    /// The cluster's name, while no other cluster in the project can go by it. Any other alias may
    /// have come with a copied manifest, and counts only for what touches the cluster's resources.
    pub unique: Option<String>,
}

impl Aliases {
    /// Without the spec they are taken to be the default, the cluster's name.
    pub fn of(name: &str, cluster: Option<&Cluster>) -> Self {
        let controller = cluster.and_then(|it| it.cloud_controller_manager.text("clusterName"));
        let csi = cluster.and_then(|it| it.openstack().block_storage.cluster_name.as_deref());
        let or_name = |alias: Option<&str>| alias.unwrap_or(name).to_owned();
        Self { controller: or_name(controller), csi: or_name(csi), unique: Some(name.into()) }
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
    FloatingIp(String),
    SecurityGroup(String),
    Routes(routes::Routes),
    Volume(cinder::Volume),
}

impl Leftover {
    async fn delete(&self, context: &Context<'_>) -> Result<()> {
        let cloud = context.cloud;
        match self {
            Self::Balancer(found) => balancer::remove(found, context).await,
            Self::FloatingIp(id) => Ok(neutron::delete::<neutron::FloatingIp>(cloud, id).await?),
            Self::SecurityGroup(id) => {
                Ok(neutron::delete::<neutron::SecurityGroup>(cloud, id).await?)
            }
            Self::Routes(routes) => routes.remove(cloud).await,
            Self::Volume(found) => Volume::delete(found, context).await,
        }
    }

    fn observed(found: Found<Self>) -> Observed {
        let kind = match found.details {
            Self::Balancer(_) => "service-balancer",
            Self::FloatingIp(_) => "service-floating-ip",
            Self::SecurityGroup(_) => "service-security-group",
            Self::Routes(_) => "routes",
            Self::Volume(_) => PERSISTENT_VOLUME,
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
        volumes(survey, aliases, &footprint),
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

async fn volumes(
    survey: &Survey<'_>,
    aliases: &Aliases,
    footprint: &Footprint,
) -> Result<Vec<Found<Leftover>>> {
    let volumes = survey.listings.all::<cinder::Volume>().await?;
    let made_by_csi = |it: &&cinder::Volume| {
        it.metadata.get(CSI_CLUSTER_KEY) == Some(&aliases.csi)
            && (aliases.proves(&aliases.csi) || footprint.attached_volumes.contains(&it.id))
    };
    let describe = |volume: &cinder::Volume| {
        let claim = |part| volume.metadata.get(&format!("csi.storage.k8s.io/pvc/{part}"));
        let name = match (claim("namespace"), claim("name")) {
            (Some(namespace), Some(name)) => format!("{namespace}/{name}"),
            _ => volume.name.clone(),
        };
        Found::new(&name, &volume.id, Leftover::Volume(volume.clone()))
    };
    Ok(volumes.iter().filter(made_by_csi).map(describe).collect())
}
