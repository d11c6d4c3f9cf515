//! Reads what a cloud offers to a new cluster. Each question may fail by itself.

use std::time::Duration;

use futures::future::join_all;
use futures::{TryFutureExt, join};
use serde::Serialize;

use super::Operator;
use super::choices::{self, Choice};
use crate::error::{Error, Result};
use crate::openstack::quota::{self, Quotas};
use crate::openstack::{
    Cloud, Listed, Service, cinder, designate, glance, keystone, neutron, nova, octavia, swift_info,
};
use crate::text::distinct;

/// Left to its retries, a service that hangs would hold up the report for minutes.
const DEADLINE: Duration = Duration::from_secs(60);
/// As much of the project's id as makes a container's name unique.
const ID_IN_NAME: usize = 12;
const WITH_QUOTAS: [Service; 4] =
    [Service::Compute, Service::Network, Service::BlockStorage, Service::LoadBalancer];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    #[serde(rename = "authURL")]
    pub auth_url: String,
    pub region: String,
    pub interface: String,
    pub project: String,
    pub user: String,
    pub roles: Vec<String>,
    /// It is an application credential that may not make others.
    pub restricted: bool,
    /// Servers' certificates go unchecked.
    pub insecure: bool,
}

pub struct StoreTrial {
    pub url: String,
    /// The names of the clusters that are there.
    pub clusters: Result<Vec<String>>,
}

pub struct Overview {
    pub login: Login,
    /// The services that the catalog has.
    pub services: Vec<Service>,
    /// How many application credentials the user has.
    pub credentials: Result<usize>,
    /// The store that the user named, and then those that could serve instead.
    pub stores: Vec<StoreTrial>,
    pub announces_temporary_urls: Result<bool>,
    pub zones: Result<Vec<String>>,
    pub flavors: Result<Vec<nova::Flavor>>,
    pub images: Result<Vec<Choice<glance::Image>>>,
    pub external_networks: Result<Vec<Choice<neutron::Network>>>,
    pub routers: Result<Vec<neutron::Router>>,
    pub extensions: Result<Vec<neutron::Extension>>,
    /// Whether anything shows that Neutron runs on OVN.
    pub is_ovn: bool,
    /// How many the project has.
    pub volumes: Result<usize>,
    pub volume_zones: Result<Vec<String>>,
    /// How many the project has in Octavia.
    pub balancers: Result<usize>,
    pub providers: Result<Vec<String>>,
    pub dns_zones: Result<Vec<String>>,
    pub quotas: Vec<(Service, Result<Quotas>)>,
}

/// Fails only if the login does.
pub async fn read(operator: &Operator) -> Result<Overview> {
    use Service::{
        BlockStorage, Compute, Dns, Identity, Image, LoadBalancer, Network, ObjectStore,
    };
    let cloud = &in_time("Keystone", operator.cloud()).await?;
    let quota =
        async |service| (service, ask(cloud, service, quota::of(cloud, service).err_into()).await);
    let quotas = join_all(WITH_QUOTAS.into_iter().filter(|it| cloud.has(*it)).map(quota));
    let (
        (credentials, stores, announces_temporary_urls, quotas),
        (zones, flavors, images, volumes, volume_zones),
        (external_networks, routers, ports, extensions, balancers, providers, dns_zones),
    ) = join!(
        async {
            join!(
                ask(cloud, Identity, keystone::list_credentials(cloud).err_into()),
                stores(operator, cloud),
                ask(cloud, ObjectStore, swift_info::announces(cloud, "tempurl").err_into()),
                quotas,
            )
        },
        async {
            join!(
                ask(cloud, Compute, choices::zones(cloud)),
                ask(cloud, Compute, choices::flavors(cloud)),
                ask(cloud, Image, choices::images(cloud)),
                list::<cinder::Volume>(cloud, BlockStorage),
                names(cloud, BlockStorage, |it: cinder::Zone| it.name),
            )
        },
        async {
            join!(
                ask(cloud, Network, choices::external_networks(cloud)),
                list(cloud, Network),
                list::<neutron::Port>(cloud, Network),
                list::<neutron::Extension>(cloud, Network),
                list::<octavia::Balancer>(cloud, LoadBalancer),
                names(cloud, LoadBalancer, |it: octavia::Provider| it.name),
                names(cloud, Dns, |it: designate::Zone| it.name),
            )
        },
    );
    Ok(Overview {
        login: Login {
            auth_url: cloud.auth_url().into(),
            region: cloud.region().into(),
            interface: cloud.interface().into(),
            project: cloud.project_name().into(),
            user: cloud.user_name().into(),
            roles: cloud.roles().to_vec(),
            restricted: cloud.is_restricted(),
            insecure: cloud.is_insecure(),
        },
        services: Service::ALL.into_iter().filter(|it| cloud.has(*it)).collect(),
        credentials: credentials.map(|all| all.len()),
        stores,
        announces_temporary_urls,
        zones,
        flavors,
        images,
        external_networks,
        routers,
        is_ovn: neutron::shows_ovn(
            extensions.as_deref().unwrap_or_default(),
            ports.as_deref().unwrap_or_default(),
        ),
        extensions,
        volumes: volumes.map(|all| all.len()),
        volume_zones,
        balancers: balancers.map(|all| all.len()),
        providers,
        dns_zones,
        quotas,
    })
}

async fn in_time<T>(who: &str, question: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Err(Error::new(format!("{who} gave no answer in {} s", DEADLINE.as_secs())));
    tokio::time::timeout(DEADLINE, Box::pin(question)).await.unwrap_or_else(late)
}

async fn ask<T>(
    cloud: &Cloud,
    service: Service,
    question: impl Future<Output = Result<T>>,
) -> Result<T> {
    // Some listings take a service that is missing as empty.
    cloud.url(service, "")?;
    in_time(&service.to_string(), question).await
}

async fn list<T: Listed>(cloud: &Cloud, service: Service) -> Result<Vec<T>> {
    ask(cloud, service, T::list(cloud).err_into()).await
}

async fn names<T: Listed>(
    cloud: &Cloud,
    service: Service,
    name: fn(T) -> String,
) -> Result<Vec<String>> {
    let mut names = Vec::from_iter(list(cloud, service).await?.into_iter().map(name));
    names.sort();
    Ok(names)
}

async fn stores(operator: &Operator, cloud: &Cloud) -> Vec<StoreTrial> {
    // In Ceph RGW and in S3, all projects may share one name space.
    let own = format!("kops-{}", String::from_iter(cloud.project_id().chars().take(ID_IN_NAME)));
    let swift = format!("swift://{own}");
    let s3 = operator.cloud.s3().await.ok().map(|_| format!("s3://{own}"));
    let urls = operator.store_url.clone().into_iter().chain([swift]).chain(s3);
    let trial = async |url: String| {
        let clusters = async { operator.store_at(&url)?.cluster_names().await };
        StoreTrial { clusters: in_time(&url, clusters).await, url }
    };
    join_all(distinct(urls).into_iter().map(trial)).await
}
