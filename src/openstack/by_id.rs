//! Asking for one item by its id. Only that proves it gone: a listing can be empty or short.

use futures::future::try_join_all;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::octavia::{self, Api, InNeutron, Part};
use super::{
    ApiError, Cloud, Listed, OrMissing, Request, Service, cinder, designate, escape, keystone,
    neutron, nova,
};

/// The keys under which the services name an item's project.
const PROJECT_KEYS: [&str; 3] = ["project_id", "tenant_id", "os-vol-tenant-attr:tenant_id"];

pub trait Identified: Listed + Clone {
    fn id(&self) -> &str;

    /// `None` if the project does not have it.
    async fn show(cloud: &Cloud, id: &str) -> Result<Option<Self>, ApiError>;
}

impl Request {
    /// The item under `key`, unless it is deleted. An admin is shown other projects' items too, and
    /// those do not count.
    pub(super) async fn item<T: DeserializeOwned>(self, key: &str) -> Result<Option<T>, ApiError> {
        let project = self.cloud.project_id().to_owned();
        let Some(reply) = self.send().await.or_missing()? else { return Ok(None) };
        let item = &reply.parse::<Value>()?[key];
        let is_foreign =
            PROJECT_KEYS.iter().any(|key| item[key].as_str().is_some_and(|it| it != project));
        if is_foreign || item["status"] == "DELETED" || item["provisioning_status"] == "DELETED" {
            return Ok(None);
        }
        T::deserialize(item)
            .map(Some)
            .map_err(|error| reply.unexpected(format!("`{key}`: {error}")))
    }
}

macro_rules! identified {
    ($($type:ty: |$cloud:ident, $id:ident| $show:expr;)*) => {$(
        impl Identified for $type {
            fn id(&self) -> &str {
                &self.id
            }

            async fn show($cloud: &Cloud, $id: &str) -> Result<Option<Self>, ApiError> {
                $show.await
            }
        }
    )*};
}

identified! {
    nova::Server: |cloud, id| nova::show_server(cloud, id);
    nova::ServerGroup: |cloud, id| nova::show_group(cloud, id);
    cinder::Volume: |cloud, id| cinder::show_volume(cloud, id);
    cinder::Snapshot: |cloud, id| below(cloud, Service::BlockStorage, "/snapshots", id).item("snapshot");
    neutron::Network: |cloud, id| in_neutron(cloud, id);
    neutron::Subnet: |cloud, id| in_neutron(cloud, id);
    neutron::Router: |cloud, id| in_neutron(cloud, id);
    neutron::Port: |cloud, id| in_neutron(cloud, id);
    neutron::SecurityGroup: |cloud, id| in_neutron(cloud, id);
    neutron::FloatingIp: |cloud, id| in_neutron(cloud, id);
    octavia::Balancer: |cloud, id| Api::Octavia.show(cloud, octavia::BALANCER, id);
    octavia::Listener: |cloud, id| Api::Octavia.show(cloud, octavia::LISTENER, id);
    octavia::Pool: |cloud, id| Api::Octavia.show(cloud, octavia::POOL, id);
    octavia::Monitor: |cloud, id| Api::Octavia.show(cloud, octavia::MONITOR, id);
    designate::Zone: |cloud, id| in_designate(below(cloud, Service::Dns, "/zones", id));
    designate::AddressRecord: |cloud, id| in_any_zone(cloud, id);
    keystone::Credential: |cloud, id| keystone::show_credential(cloud, id);
}

impl<T: Part> Identified for InNeutron<T> {
    fn id(&self) -> &str {
        self.0.id()
    }

    async fn show(cloud: &Cloud, id: &str) -> Result<Option<Self>, ApiError> {
        Api::Neutron.show(cloud, T::COLLECTION, id).await
    }
}

impl Identified for nova::KeyPair {
    fn id(&self) -> &str {
        &self.name
    }

    async fn show(cloud: &Cloud, name: &str) -> Result<Option<Self>, ApiError> {
        below(cloud, Service::Compute, "/os-keypairs", name).item("keypair").await
    }
}

fn below(cloud: &Cloud, service: Service, collection: &str, id: &str) -> Request {
    cloud.get(service, format!("{collection}/{}", escape(id)))
}

async fn in_neutron<T: neutron::Collection>(
    cloud: &Cloud,
    id: &str,
) -> Result<Option<T>, ApiError> {
    below(cloud, Service::Network, T::PATH, id).item(T::ONE).await
}

async fn in_designate<T: DeserializeOwned>(request: Request) -> Result<Option<T>, ApiError> {
    request.parse().await.or_missing()
}

/// Designate's own way from an id to its zone is a redirect, which drops the endpoint's path.
async fn in_any_zone(
    cloud: &Cloud,
    id: &str,
) -> Result<Option<designate::AddressRecord>, ApiError> {
    let in_zone = |zone: designate::Zone| {
        in_designate(below(cloud, Service::Dns, &format!("/zones/{}/recordsets", zone.id), id))
    };
    let found = try_join_all(designate::Zone::list(cloud).await?.into_iter().map(in_zone)).await?;
    Ok(found.into_iter().flatten().next())
}
