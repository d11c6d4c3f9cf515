//! Zones, volume types and providers: names that matter only when something is created.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;

use super::Findings;
use crate::engine::{Demand, Offer};
use crate::error::{Error, Result};
use crate::model::find;
use crate::openstack::{Listings, cinder, nova, octavia};

fn noun(offer: Offer) -> &'static str {
    match offer {
        Offer::ComputeZone => "available compute zone",
        Offer::VolumeType => "volume type",
        Offer::BalancerProvider => "load balancer provider",
    }
}

/// Ids and names.
async fn offered(offer: Offer, listings: &Listings) -> Result<Vec<(String, String)>> {
    let named = |name: &str| (name.to_owned(), name.to_owned());
    let offered: Vec<_> = match offer {
        Offer::ComputeZone => {
            let zones = listings.all::<nova::Zone>().await?;
            zones.iter().filter(|zone| zone.state.available).map(|zone| named(&zone.name)).collect()
        }
        Offer::VolumeType => {
            let types = listings.all::<cinder::VolumeType>().await?;
            types.iter().map(|it| (it.id.clone(), it.name.clone())).collect()
        }
        Offer::BalancerProvider => {
            let providers = listings.all::<octavia::Provider>().await?;
            providers.iter().map(|it| named(octavia::provider(&it.name))).collect()
        }
    };
    // Every cloud has one, so this one hides them.
    if offered.is_empty() { Err(Error::new("the cloud lists none")) } else { Ok(offered) }
}

pub(super) async fn check(demands: &[Demand], listings: &Listings) -> Findings {
    let mut wanted: BTreeMap<Offer, BTreeSet<&str>> = BTreeMap::new();
    for demand in demands {
        if let Demand::Offer(offer, name) = demand {
            wanted.entry(*offer).or_default().insert(name);
        }
    }
    let lists = join_all(wanted.keys().map(|offer| offered(*offer, listings))).await;
    let mut findings = Findings::default();
    for ((offer, names), offered) in wanted.into_iter().zip(lists) {
        match offered {
            Ok(offered) => {
                let find =
                    |name| find(noun(offer), name, offered.iter(), |it| (&it.0, &it.1)).err();
                findings.errors.extend(names.into_iter().filter_map(find));
            }
            Err(cause) => findings.unchecked(&format!("the {}", noun(offer)), &cause),
        }
    }
    findings
}
