//! What control planes are told after they have booted.

use std::rc::Rc;

use super::network::Layout;
use super::slots::Slot;
use super::{Inputs, Model, etcd};
use crate::addons;
use crate::bootstrap::{self, Setup};
use crate::plan::Ref;
use crate::resources::{Address, Credentials, Publication, PublishedSlot, Server};
use crate::spec::Role;

pub fn build(
    inputs: &Inputs<'_>,
    layout: &Layout,
    setup: &Rc<Setup>,
    credentials: &Ref<Credentials>,
    slots: &[Slot<'_>],
    model: &mut Model,
) {
    let cluster = &inputs.spec.cluster;
    let nodes = slots.iter().filter(|slot| slot.group.role != Role::Bastion).map(|slot| {
        let floating = slot.floating_ip.clone().map(Address::Floating);
        let addresses = [Address::Fixed(slot.port.clone())].into_iter().chain(floating).collect();
        let labels = bootstrap::labels(cluster, slot.group).restricted;
        (Server::stem(slot.port.name()), PublishedSlot { addresses, labels })
    });
    // Left to itself the cloud controller takes the first external network, routed here or not.
    let balancers = cluster.openstack().loadbalancer.as_ref();
    let network = match balancers.map(|it| (&it.floating_network_id, &it.floating_network)) {
        Some((Some(_), _)) => None,
        Some((None, Some(name))) => model.check(inputs.offerings.external_network(name)),
        _ => layout.floating_network.clone(),
    };
    let publication = Publication {
        spec: Rc::clone(inputs.spec),
        setup: Rc::clone(setup),
        site: inputs.offerings.site.clone(),
        has_octavia: inputs.offerings.has_octavia,
        floating_network_id: network.and_then(|network| Some(network.supplied_id()?.into())),
        credentials: credentials.clone(),
        slots: nodes.collect(),
        backups: etcd::backup_policy(cluster),
    };
    model.pod_network =
        model.check(publication.addons(&publication.site, "", "")).map(|addons| addons.pod_network);
    addons::warnings(inputs.spec).into_iter().for_each(|warning| model.warn(warning));
    model.blueprint.add(publication);
}
