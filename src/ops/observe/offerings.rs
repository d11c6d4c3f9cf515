//! Asks the cloud for what the model builds with.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures::future::try_join_all;
use futures::try_join;
use nodeup_bundle::Egress;

use crate::error::Result;
use crate::model::{Offerings, Pins, zones_of};
use crate::openstack::{Cloud, Listings, Service, cinder, glance};
use crate::resources::CloudEndpoint;
use crate::spec::{DnsType, Resolved, Role};
use crate::store::ClusterStore;

/// Most of these listings are the survey's too, and cost nothing more.
pub async fn fetch(
    listings: &Listings,
    store: &ClusterStore,
    spec: &Resolved,
    pins: &Pins,
) -> Result<Offerings> {
    let cloud = &listings.cloud;
    let dns_zones = async {
        match spec.cluster.topology.dns.kind {
            DnsType::None => Ok(Rc::default()),
            DnsType::Public | DnsType::Private => listings.all().await,
        }
    };
    let network = async { try_join!(listings.all(), listings.all(), listings.all()) };
    let images =
        async { if listings.is_shared { Ok(Vec::new()) } else { images(cloud, spec, pins).await } };
    let compute = async { try_join!(listings.all(), listings.all(), images) };
    let dns = async { try_join!(dns_zones, listings.all()) };
    let topology = super::topology::fetch(listings, &spec.cluster, pins);
    let (network, compute, dns, (volume_zones, are_volume_zones_guessed), topology) =
        try_join!(network, compute, dns, volume_zones(listings, spec), topology)?;
    let (networks, subnets, security_groups) = network;
    let (flavors, key_pairs, images) = compute;
    let (dns_zones, dns_records) = dns;
    let cloud_ca = if listings.is_shared { None } else { cloud_ca(cloud, store, spec).await? };
    Ok(Offerings {
        has_octavia: cloud.has(Service::LoadBalancer),
        endpoint: CloudEndpoint {
            auth_url: cloud.auth_url().into(),
            region: cloud.region().into(),
            interface: cloud.interface().into(),
            trust: Egress { cloud_ca, cloud_insecure: cloud.is_insecure(), proxy: None },
        },
        ca_place: cloud.ca_place(),
        operator: cloud.user_name().into(),
        is_restricted: cloud.is_restricted(),
        swift_folder: store.swift_folder(),
        backup_store: None,
        s3_key: store.s3_key().await?.map(|key| key.id),
        flavors,
        images,
        key_pairs,
        networks,
        subnets,
        security_groups,
        ports: listings.all().await?,
        floating_ips: listings.all().await?,
        volume_zones,
        are_volume_zones_guessed,
        dns_zones,
        dns_records,
        topology,
    })
}

/// Only the services that this update cannot do without count, since any other may be down.
async fn cloud_ca(cloud: &Cloud, store: &ClusterStore, spec: &Resolved) -> Result<Option<String>> {
    let mut services = vec![Service::Compute, Service::Network, Service::BlockStorage];
    let use_octavia = spec.cluster.openstack().loadbalancer.as_ref().and_then(|it| it.use_octavia);
    if spec.cluster.api.load_balancer.is_some() && use_octavia != Some(false) {
        services.push(Service::LoadBalancer);
    }
    cloud.ca_for(&services, store.endpoint(cloud).await?).await
}

/// A zone that holds a volume exists, so Cinder is asked only about others. Also returns whether
/// they had to be guessed.
async fn volume_zones(listings: &Listings, spec: &Resolved) -> Result<(Rc<[cinder::Zone]>, bool)> {
    let chosen = spec.cluster.openstack().block_storage.override_volume_az.as_deref();
    let mut wanted = zones_of(spec, &[Role::ControlPlane, Role::Node]);
    wanted.extend(chosen);
    let volumes = listings.all::<cinder::Volume>().await?;
    let in_use = volumes.iter().filter(|it| matches!(&*it.status, "in-use" | "available"));
    let mut in_use = BTreeSet::from_iter(in_use.map(|it| &*it.availability_zone));
    let zones = |names: BTreeSet<&str>| {
        names.into_iter().map(|name| cinder::Zone { name: name.into() }).collect()
    };
    if wanted.is_subset(&in_use) {
        return Ok((zones(wanted), false));
    }
    match listings.all().await {
        // A guess that an outage could change would make the add-ons flap.
        Err(error) if !error.is_transient() => {
            in_use.extend(chosen);
            let are_novas = chosen.is_none() && (in_use.is_empty() || !in_use.is_disjoint(&wanted));
            Ok((zones(if are_novas { wanted } else { in_use }), true))
        }
        listed => Ok((listed?, false)),
    }
}

async fn images(cloud: &Cloud, spec: &Resolved, pins: &Pins) -> Result<Vec<glance::Image>> {
    let names: BTreeSet<&str> = spec.groups.iter().map(|group| group.image.as_str()).collect();
    let mut images = glance::named(cloud, &Vec::from_iter(names.iter().copied())).await?;

    // Clouds rename or hide an image when they publish its successor, and the spec may give an id.
    let unlisted = names.iter().filter_map(|&name| match pins.images.get(name) {
        Some(id) => images.iter().all(|image| image.id != *id).then_some(id.as_str()),
        None => images.iter().all(|image| image.name != name).then_some(name),
    });
    let unlisted: BTreeSet<&str> = unlisted.collect();
    let by_id = try_join_all(unlisted.into_iter().map(|id| glance::by_id(cloud, id))).await?;
    let mut more: Vec<_> = by_id.into_iter().flatten().collect();
    let is_found = |name: &&str| {
        let mut all = images.iter().chain(&more);
        all.any(|it| it.name == *name || it.id == *name || pins.images.get(*name) == Some(&it.id))
    };
    if !names.iter().all(is_found) {
        // To suggest the nearest names.
        more.extend(glance::all(cloud).await?);
    }
    for image in more {
        if images.iter().all(|listed| listed.id != image.id) {
            images.push(image);
        }
    }
    Ok(images)
}
