//! What control planes are told after they have booted.

use std::net::IpAddr;
use std::rc::Rc;

use nodeup_bundle::FIRST_CLUSTER_SLOT;

use super::network::Layout;
use super::pools::Bindings;
use super::slots::Slot;
use super::{Inputs, Model, etcd, services, storage};
use crate::addons;
use crate::bootstrap::{self, BootConfig};
use crate::engine::Ref;
use crate::error::{Error, Result};
use crate::resources::{Address, Credentials, PublishedSlot, Server, Settings, StoreRules};
use crate::spec::Role;

const NETWORK_SETTINGS: &str = "cloudConfig.openstack.network";

pub fn build(
    inputs: &Inputs<'_>,
    layout: &Layout,
    config: &Rc<BootConfig>,
    credentials: &Ref<Credentials>,
    slots: &[Slot<'_>],
    model: &mut Model,
) -> Settings {
    let (cluster, keys) = (&inputs.spec.cluster, inputs.key_state);
    let is_stored = |url: &str| url.starts_with("swift://") || url.starts_with("s3://");
    for addon in
        cluster.addons.iter().filter(|it| keys.sealing.key.is_some() && is_stored(&it.manifest))
    {
        model.warn(format!(
            "the add-on {} is not sealed, so whoever can write it can run anything in the cluster",
            addon.manifest
        ));
    }
    let foreign = foreign_addresses(inputs, model);
    // A kubelet asks for a certificate for every address that the cloud controller finds.
    let nodes = slots.iter().filter(|slot| slot.group.role != Role::Bastion);
    // The leading control plane reads the addresses of the slots that it made from Neutron.
    let nodes =
        nodes.filter(|slot| !cluster.manages_workers() || slot.id.number < FIRST_CLUSTER_SLOT);
    let nodes =
        nodes.filter(|slot| inputs.step.is_none_or(|it| it.contains(&slot.id))).map(|slot| {
            let further = || slot.additional.iter();
            let mut addresses = vec![Address::Fixed(slot.port.clone())];
            addresses.extend(slot.floating_ip.clone().map(Address::Floating));
            addresses.extend(further().cloned().map(Address::Fixed));
            let is_own = |name: &str| further().chain([&slot.port]).any(|port| port.name() == name);
            let foreign =
                foreign.iter().filter(|(port, _)| is_own(port)).map(|(_, ip)| *ip).collect();
            let labels = bootstrap::labels(cluster, slot.group).restricted;
            (Server::stem(slot.port.name()), PublishedSlot { addresses, foreign, labels })
        });
    let settings = Settings {
        spec: Rc::clone(inputs.spec),
        config: Rc::clone(config),
        endpoint: inputs.offerings.endpoint.clone(),
        balancers: services::build(inputs, layout, model),
        storage: storage::build(inputs, model),
        credentials: credentials.clone(),
        slots: nodes.collect(),
        backups: etcd::backup_policy(cluster),
        backup_store: backup_store(inputs, model),
        resealing: (inputs.step.is_none() && keys.settings_may_follow())
            .then(|| keys.sealing.clone()),
        in_flux: inputs.members.in_flux().map(|id| Server::stem(&id.to_string())).collect(),
        workers: None,
        keeps_workers: inputs.step.is_some() && inputs.applied_groups.is_some(),
        shown_addons: inputs.shown_addons.map(Vec::from),
        only: inputs.step.map(|it| it.iter().map(|id| Server::stem(&id.to_string())).collect()),
    };
    model.pod_network =
        model.check(settings.addons(&settings.endpoint, "", "")).map(|addons| addons.pod_network);
    addons::warnings(inputs.spec).into_iter().for_each(|warning| model.warn(warning));
    let outcome = check_network_names(inputs, layout, model);
    model.check(outcome);
    settings
}

pub fn store_rules(
    Inputs { spec, offerings, owner, pins, key_state, .. }: &Inputs<'_>,
) -> StoreRules {
    let Some(folder) = &offerings.swift_folder else { return StoreRules::default() };
    let addons = spec.cluster.addons.iter().map(|it| it.manifest.as_str());
    let restored = pins.unfinished_restore().map(|it| &*it.cluster_id).filter(|id| *id != owner.id);
    StoreRules::new(folder, addons, restored, key_state.has_older_control_plane)
}

/// The first release ignored the field, so a value that cannot be used stops no update.
fn backup_store(inputs: &Inputs<'_>, model: &mut Model) -> Option<String> {
    let (url, obstacle) = inputs.offerings.backup_store.as_ref()?;
    if let Some(obstacle) = obstacle {
        let why = obstacle.headline();
        model.warn(format!(
            "backups go to the state store, and not to the backupStore {url}: {why}"
        ));
        return None;
    }
    if inputs.key_state.has_older_control_plane {
        model.warn(format!(
            "control planes of an earlier release go on writing backups to the state store, and \
             not to {url}; to replace them:  kopstack rolling-update cluster \
             --instance-group-roles control-plane --force --yes"
        ));
    }
    Some(url.clone())
}

/// The floating IPs that someone else has bound to the cluster's ports, each with its port's name.
fn foreign_addresses<'a>(inputs: &Inputs<'a>, model: &Model) -> Vec<(&'a str, IpAddr)> {
    let Inputs { offerings, owner, pins, .. } = inputs;
    let is_borrowed = |ip| pins.borrowed.contains_key(ip) || model.pins.borrowed.contains_key(ip);
    let foreign = (offerings.floating_ips.iter())
        .filter(|ip| !owner.owns(&ip.description) && !is_borrowed(&ip.floating_ip_address));
    let bindings = Bindings::of(inputs);
    let bound = foreign.filter_map(|ip| Some((bindings.port_of(ip)?, ip.floating_ip_address)));
    let mut bound = Vec::from_iter(bound);
    bound.sort();
    bound
}

/// The cloud controller initializes a node only if it finds the kubelet's address by these lists.
fn check_network_names(inputs: &Inputs<'_>, layout: &Layout, model: &mut Model) -> Result<()> {
    let cluster = &inputs.spec.cluster;
    let own = match layout.network.supplied_id() {
        Some("") => return Ok(()),
        Some(_) => layout.network.name(),
        None => &cluster.name,
    };
    let names = &cluster.openstack().network;
    let has_own = |list: &[String]| list.iter().any(|name| name == own);
    if has_own(&names.public_network_names) {
        model.warn(format!(
            "{NETWORK_SETTINGS}.publicNetworkNames has the cluster's own network, so its nodes \
             get no InternalIP"
        ));
    } else if !names.internal_network_names.is_empty() && !has_own(&names.internal_network_names) {
        return Err(Error::new(format!(
            "{NETWORK_SETTINGS}.internalNetworkNames lacks the cluster's own network"
        ))
        .detail("the cloud controller would not find a node's address, and never initialize it")
        .hint(format!("add {own:?} to the list, or remove the list")));
    }
    Ok(())
}
