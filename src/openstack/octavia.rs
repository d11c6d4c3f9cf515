//! Load balancers and their parts: in Octavia, or in its forerunner, Neutron LBaaS v2.

use std::collections::BTreeSet;
use std::net::IpAddr;

use futures::try_join;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::listed::{Listed, none_if_forbidden};
use super::neutron::{Extension, Port};
use super::shapes::{Link, shapes};
use super::{ApiError, Cloud, Identified, Listings, OrMissing, Service};
use crate::error::Result;

/// The collections, by the singular that wraps their items.
pub const BALANCER: &str = "loadbalancer";
pub const LISTENER: &str = "listener";
pub const POOL: &str = "pool";
pub const MONITOR: &str = "healthmonitor";

/// Ends the description of a balancer that was made through Neutron. On some clouds both APIs list
/// the same balancers, and this tells which of them made one.
pub const MADE_IN_NEUTRON: &str = " (Neutron LBaaS)";

pub const ROLE_HINT: &str =
    "many clouds reserve balancers for the role load-balancer_member: ask the operator for it";

/// The amphora provider has three names; this gives the same for each.
pub fn provider(name: &str) -> &str {
    if matches!(name, "octavia" | "amphorav2") { "amphora" } else { name }
}

/// The collection of a pool's members.
pub fn members_of(pool: &str) -> String {
    format!("pools/{pool}/member")
}

/// The two APIs have the same paths. Neutron lacks nested creates, cascading deletes, batch
/// updates, allow lists and timeouts.
#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
pub enum Api {
    Octavia,
    #[display("Neutron LBaaS")]
    Neutron,
}

impl Api {
    fn service(self) -> Service {
        match self {
            Self::Octavia => Service::LoadBalancer,
            Self::Neutron => Service::Network,
        }
    }

    pub async fn is_offered(self, listings: &Listings) -> Result<bool> {
        Ok(match self {
            Self::Octavia => listings.cloud.has(Service::LoadBalancer),
            Self::Neutron => {
                listings.all::<Extension>().await?.iter().any(|it| it.alias == "lbaasv2")
            }
        })
    }

    /// The project's items; none where the cloud lacks this API.
    pub async fn all<T: Part>(self, listings: &Listings) -> Result<Vec<T>> {
        Ok(match self {
            Self::Octavia => listings.all::<T>().await?.to_vec(),
            Self::Neutron if !shows_neutron_lbaas(listings).await? => Vec::new(),
            Self::Neutron => {
                listings.all::<InNeutron<T>>().await?.iter().map(|it| it.0.clone()).collect()
            }
        })
    }

    /// The same, with those of `ids` that the listing lacks and that exist.
    pub async fn including<'a, T: Part>(
        self,
        listings: &Listings,
        ids: impl IntoIterator<Item = &'a String>,
    ) -> Result<Vec<T>> {
        self.all::<T>(listings).await?;
        let ids = BTreeSet::from_iter(ids.into_iter().map(String::as_str));
        match self {
            Self::Octavia => listings.complete::<T>(ids).await?,
            Self::Neutron => listings.complete::<InNeutron<T>>(ids).await?,
        };
        self.all(listings).await
    }

    /// As with the listings, a service that is absent or forbidden holds nothing.
    pub(super) async fn show<T: DeserializeOwned>(
        self,
        cloud: &Cloud,
        of: &str,
        id: &str,
    ) -> Result<Option<T>, ApiError> {
        if !cloud.has(self.service()) {
            return Ok(None);
        }
        let request = cloud.get(self.service(), format!("/lbaas/{of}s/{id}"));
        Ok(request.item(of).await.or_none_on(&[403])?.flatten())
    }

    async fn list<T: DeserializeOwned>(self, cloud: &Cloud, of: &str) -> Result<Vec<T>, ApiError> {
        if !cloud.has(self.service()) {
            return Ok(Vec::new());
        }
        let filter = if self == Self::Octavia { "project_id" } else { "tenant_id" };
        let request = cloud.get(self.service(), format!("/lbaas/{of}s"));
        let listed = request.query(filter, cloud.project_id()).list(&format!("{of}s")).await;
        listed.map_err(|error| match error.status() {
            Some(403) => error.map(|it| it.hint(ROLE_HINT)),
            _ => error,
        })
    }

    pub async fn balancer(self, cloud: &Cloud, id: &str) -> Result<Balancer, ApiError> {
        cloud.get(self.service(), format!("/lbaas/{BALANCER}s/{id}")).field(BALANCER).await
    }

    /// Returns the new item's id.
    pub async fn create(self, cloud: &Cloud, of: &str, fields: &Value) -> Result<String, ApiError> {
        let wrapper = of.rsplit('/').next().unwrap_or(of);
        let request = cloud.post(self.service(), format!("/lbaas/{of}s"));
        Ok(request.json(&json!({ wrapper: fields })).field::<Link>(wrapper).await?.id)
    }

    pub async fn update(
        self,
        cloud: &Cloud,
        of: &str,
        id: &str,
        fields: &Value,
    ) -> Result<(), ApiError> {
        let request = cloud.put(self.service(), format!("/lbaas/{of}s/{id}"));
        request.json(&json!({ of: fields })).send().await.map(drop)
    }

    /// In Octavia, a balancer goes with all its parts.
    pub async fn delete(self, cloud: &Cloud, of: &str, id: &str) -> Result<(), ApiError> {
        let request = cloud.delete(self.service(), format!("/lbaas/{of}s/{id}"));
        let cascades = self == Self::Octavia && of == BALANCER;
        let request = if cascades { request.query("cascade", "true") } else { request };
        request.send().await.or_missing().map(drop)
    }

    pub async fn members(self, cloud: &Cloud, pool: &str) -> Result<Vec<Member>, ApiError> {
        let request = cloud.get(self.service(), format!("/lbaas/{}s", members_of(pool)));
        Ok(request.list("members").await.or_missing()?.unwrap_or_default())
    }
}

/// Whether Neutron LBaaS must be listed too. To save requests, Neutron is asked only if Octavia is
/// absent, or if the ports or Octavia's balancers show that Neutron has made a balancer.
async fn shows_neutron_lbaas(listings: &Listings) -> Result<bool> {
    let (ports, balancers) = try_join!(listings.all::<Port>(), listings.all::<Balancer>())?;
    let is_possible = !listings.cloud.has(Service::LoadBalancer)
        || ports.iter().any(Port::is_lbaas_vip)
        || balancers.iter().any(|it| it.description.contains(MADE_IN_NEUTRON));
    Ok(is_possible && Api::Neutron.is_offered(listings).await?)
}

/// Listed from Neutron LBaaS. The bare types are listed from Octavia.
#[derive(Clone, Deserialize)]
pub struct InNeutron<T>(pub T);

/// A balancer, or one of the parts that both APIs list for the whole project.
pub trait Part: Identified + DeserializeOwned {
    const COLLECTION: &str;
}

impl<T: Part> Listed for InNeutron<T> {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        none_if_forbidden(Api::Neutron.list(cloud, T::COLLECTION).await)
    }
}

macro_rules! listed {
    ($($type:ty => $collection:expr),*) => {$(
        impl Listed for $type {
            const OPTIONAL: Option<Service> = Some(Service::LoadBalancer);

            async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
                Api::Octavia.list(cloud, $collection).await
            }
        }

        impl Part for $type {
            const COLLECTION: &str = $collection;
        }
    )*};
}

listed!(Balancer => BALANCER, Listener => LISTENER, Pool => POOL, Monitor => MONITOR);

/// A flavor or a zone. Only flavors have an id.
#[derive(Clone, Debug, Deserialize)]
pub struct Choice {
    #[serde(default)]
    pub id: String,
    pub name: String,
    pub enabled: Option<bool>,
}

/// The enabled `flavors` or `availability_zones`; none where Octavia is too old to say.
pub async fn choices(cloud: &Cloud, what: &str) -> Result<Vec<Choice>, ApiError> {
    let request = cloud.get(Service::LoadBalancer, format!("/lbaas/{}", what.replace('_', "")));
    let listed = none_if_forbidden::<Choice>(request.list(what).await).or_missing()?;
    Ok(listed.into_iter().flatten().filter(|it| it.enabled != Some(false)).collect())
}

/// Makes these the pool's only members.
pub async fn set_members(cloud: &Cloud, pool: &str, members: &[Value]) -> Result<(), ApiError> {
    let request = cloud.put(Service::LoadBalancer, format!("/lbaas/{}s", members_of(pool)));
    request.json(&json!({ "members": members })).send().await.map(drop)
}

shapes! {
    pub struct Balancer {
        pub id: String,
        /// Absent before API version 2.5.
        pub tags: Option<Vec<String>>,
        pub name: String = empty,
        pub description: String = empty,
        pub provisioning_status: String,
        pub admin_state_up: bool,
        pub provider: String = empty,
        pub flavor_id: Option<String>,
        pub availability_zone: Option<String>,
        pub vip_address: Option<IpAddr>,
        pub vip_port_id: String = empty,
        pub vip_subnet_id: String = empty,
        pub listeners: Vec<Link> = empty,
        pub pools: Vec<Link> = empty,
    }
}

/// Neutron LBaaS shows no status for a balancer's parts.
fn active() -> String {
    "ACTIVE".into()
}

shapes! {
    pub struct Listener {
        pub id: String,
        pub loadbalancers: Vec<Link>,
        #[serde(default = "active")]
        pub provisioning_status: String,
        pub protocol: String,
        pub protocol_port: u16,
        pub admin_state_up: bool,
        pub default_pool_id: Option<String>,
        pub allowed_cidrs: Vec<String> = empty,
        pub timeout_client_data: Option<u64>,
        pub timeout_member_data: Option<u64>,
        pub tags: Vec<String> = empty,
    }

    pub struct Pool {
        pub id: String,
        #[serde(default = "active")]
        pub provisioning_status: String,
        pub loadbalancers: Vec<Link>,
        pub admin_state_up: bool,
        pub lb_algorithm: String,
        pub members: Vec<Link> = empty,
        pub healthmonitor_id: Option<String>,
    }

    pub struct Member {
        pub id: String,
        #[serde(default = "active")]
        pub provisioning_status: String,
        pub address: IpAddr,
        pub protocol_port: u16,
        pub subnet_id: Option<String>,
        pub admin_state_up: bool,
        pub weight: u32,
        pub monitor_port: Option<u16>,
        pub operating_status: String = empty,
    }

    pub struct Monitor {
        pub id: String,
        #[serde(default = "active")]
        pub provisioning_status: String,
        pub pools: Vec<Link>,
        #[serde(rename = "type")]
        pub kind: String,
        pub admin_state_up: bool,
        pub delay: u32,
        pub timeout: u32,
        pub max_retries: u32,
        pub max_retries_down: u32,
    }

    pub struct Provider {
        pub name: String,
    }
}

impl Listed for Provider {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        cloud.get(Service::LoadBalancer, "/lbaas/providers").field("providers").await
    }
}
