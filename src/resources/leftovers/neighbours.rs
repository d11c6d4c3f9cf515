//! The project's other clusters, and the names that their programs go by.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::try_join;

use super::volumes::CSI_CLUSTER_KEY;
use super::{Aliases, services};
use crate::engine::{Owner, Survey, mark};
use crate::error::Result;
use crate::openstack::{cinder, neutron, nova, octavia};
use crate::resources::Stamp;

#[derive(Default)]
struct Neighbour {
    /// As the stamp holds them.
    aliases: BTreeSet<String>,
    /// Its id, while nothing has told all its aliases.
    unread: Option<String>,
}

/// By name. Those with this cluster's own name are namesakes, and not among them.
#[derive(Default)]
pub struct Neighbours(BTreeMap<String, Neighbour>);

impl Neighbours {
    /// Uses only listings that the survey has already.
    pub async fn list(Survey { listings, owner, .. }: &Survey<'_>) -> Result<Self> {
        let (servers, volumes, ports, balancers) = try_join!(
            listings.all::<nova::Server>(),
            listings.all::<cinder::Volume>(),
            listings.all::<neutron::Port>(),
            listings.all::<octavia::Balancer>(),
        )?;
        let mut found = Self::default();
        let marked =
            |metadata: &BTreeMap<String, String>| Owner::of(metadata.get(mark::METADATA_KEY)?);
        for Owner { cluster, id } in volumes.iter().filter_map(|it| marked(&it.metadata)) {
            found.entry(&cluster).unread = Some(id);
        }
        for (other, stamp) in
            volumes.iter().filter_map(|it| marked(&it.metadata).zip(Stamp::read(it)))
        {
            let neighbour = found.entry(&other.cluster);
            neighbour.aliases.extend(stamp.aliases);
            neighbour.unread = None;
        }

        // A cluster without a stamp gives its names away by what its programs have made.
        let claims =
            volumes.iter().filter_map(|it| Some((&it.id, it.metadata.get(CSI_CLUSTER_KEY)?)));
        let claims: HashMap<_, _> = claims.collect();
        for nova::Server { metadata, volumes, .. } in servers.iter() {
            let of_kops = metadata.get("k8s").filter(|_| metadata.contains_key("KopsRole"));
            if let Some(cluster) = marked(metadata).map(|it| it.cluster).or(of_kops.cloned()) {
                let aliases = volumes.iter().filter_map(|it| claims.get(&it.id));
                found.entry(&cluster).aliases.extend(aliases.map(|it| Stamp::digest(it)));
            }
        }
        let mut users: HashMap<&String, BTreeSet<String>> = HashMap::new();
        for (port, other) in ports.iter().filter_map(|it| Some((it, Owner::of(&it.description)?))) {
            for ip in &port.fixed_ips {
                users.entry(&ip.subnet_id).or_default().insert(other.cluster.clone());
            }
        }
        for balancer in balancers.iter() {
            let only = users.get(&balancer.vip_subnet_id).filter(|it| it.len() == 1);
            if let Some((cluster, alias)) =
                only.and_then(|it| it.first()).zip(services::alias_of(balancer))
            {
                found.entry(cluster).aliases.insert(Stamp::digest(alias));
            }
        }
        found.0.remove(&owner.cluster);
        Ok(found)
    }

    fn entry(&mut self, cluster: &str) -> &mut Neighbour {
        let new = || Neighbour { aliases: [Stamp::digest(cluster)].into(), unread: None };
        self.0.entry(cluster.into()).or_insert_with(new)
    }

    /// Those that only their manifests can tell of: the first release left no stamp.
    pub fn unread(&self) -> Vec<Owner> {
        let owner = |(name, it): (&String, &Neighbour)| {
            Some(Owner { cluster: name.clone(), id: it.unread.clone()? })
        };
        self.0.iter().filter_map(owner).collect()
    }

    pub fn learn(&mut self, cluster: &str, aliases: &Aliases) {
        self.entry(cluster).aliases.extend(aliases.names().map(Stamp::digest));
    }

    /// The clusters that go by this name, or are called so.
    pub fn sharing(&self, alias: &str) -> Vec<&str> {
        let digest = Stamp::digest(alias);
        self.0
            .iter()
            .filter(|(_, it)| it.aliases.contains(&digest))
            .map(|(name, _)| name.as_str())
            .collect()
    }
}
