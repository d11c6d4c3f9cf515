//! The server in each slot, with its server group and SSH key.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::api::Endpoints;
use super::network::Layout;
use super::slots::{GroupSlots, Slot};
use super::{Inputs, Model, etcd, machine};
use crate::bootstrap::{self, Boot, BootConfig};
use crate::engine::{Key, Ref};
use crate::error::Error;
use crate::resources::{
    Address, ClusterKeys, Credentials, EtcdSetup, KeyPair, Labels, Machine, Server, ServerGroup,
    SshLogin,
};
use crate::spec::{Role, SshKey};

pub struct ServerInputs {
    pub config: Rc<BootConfig>,
    /// What workers boot with for now, if not with `config`.
    pub interim: Option<Rc<BootConfig>>,
    pub credentials: Ref<Credentials>,
    /// What must be in place before any server boots.
    pub ready: Vec<Key>,
}

/// Returns the machine of each group that has servers, or may get some from the cluster.
pub fn build<'a>(
    inputs: &Inputs<'a>,
    layout: &Layout,
    (slots, groups): (&[Slot<'_>], &BTreeMap<&str, GroupSlots>),
    api: &Endpoints,
    ServerInputs { config, interim, credentials, mut ready }: ServerInputs,
    model: &mut Model,
) -> BTreeMap<&'a str, Rc<Machine>> {
    let cluster = &inputs.spec.cluster;
    let etcd_clusters: Vec<_> =
        cluster.etcd_clusters.iter().map(|etcd| etcd.name.clone()).collect();
    ready.extend(model.blueprint.add(ClusterKeys { etcd_clusters: etcd_clusters.clone() }).key());
    ready.extend(layout.subnets.iter().filter_map(|part| part.interface.as_ref()?.key()));
    ready.extend(layout.network.key());
    ready.extend(api.control_planes.iter().filter_map(Address::key));
    let mut volumes: BTreeMap<&str, _> = (slots.iter())
        .map(|slot| (slot.port.name(), etcd::volumes(inputs, &slot.id, &slot.zone, model)))
        .collect();
    if inputs.pins.unfinished_restore().is_some() {
        // No earlier member may be left for a new one to join, nor for a worker to register with.
        ready.extend(model.etcd_volumes.iter().filter_map(|(_, _, volume)| volume.key()));
    }
    let planes = slots.iter().filter(|slot| slot.group.role == Role::ControlPlane);
    let etcd = Rc::new(EtcdSetup {
        peers: planes.map(|slot| (slot.id.clone(), slot.port.clone())).collect(),
        founders: (!inputs.pins.is_founding()).then(|| match inputs.has_etcd_data {
            true => [].into(),
            false => inputs.pins.founders.clone(),
        }),
        restore: inputs.pins.restore.clone(),
    });
    if config.egress.proxy.as_ref().is_some_and(|proxy| proxy.url.contains('@')) {
        model.warn(
            "the login in spec.egressProxy goes into user data, because a server needs the proxy \
             to fetch its other secrets; any member of the project can read it there, so let the \
             proxy admit the servers by their addresses instead"
                .into(),
        );
    }
    let login = login(inputs, model);
    let mut server_groups: BTreeMap<&str, Ref<ServerGroup>> = BTreeMap::new();

    let by_group = slots.chunk_by(|left, right| left.group.name == right.group.name);
    let by_group =
        BTreeMap::from_iter(by_group.filter_map(|it| Some((&it.first()?.group.name, it))));
    let mut machines = BTreeMap::new();
    for group in &inputs.spec.groups {
        let slots = by_group.get(&group.name).copied().unwrap_or_default();
        let Some(wiring) = groups.get(group.name.as_str()) else { continue };
        if slots.is_empty() && wiring.placements.is_none() {
            continue;
        }
        let labels = Labels::new(cluster.cloud_labels.iter().chain(&group.cloud_labels));
        let Some(labels) = model.check(labels) else { continue };
        let server_group = server_groups.entry(&group.server_group_name).or_insert_with(|| {
            model
                .blueprint
                .add(ServerGroup::new(&group.server_group_name, &group.server_group_policy))
        });
        let api_addresses = match group.role {
            // A control plane's certificate names every address at which clients reach it.
            Role::ControlPlane => {
                let own =
                    slots.iter().filter_map(|it| it.floating_ip.clone()).map(Address::Floating);
                api.balancer.iter().cloned().chain(own).collect()
            }
            Role::Node => api.for_workers().to_vec(),
            Role::Bastion => Vec::new(),
        };
        let unused = bootstrap::unused_on_bastion(cluster, group);
        if !unused.is_empty() {
            let (name, fields) = (&group.name, unused.join(", "));
            model.warn(format!("instance group {name}: no effect on a bastion: {fields}"));
        }
        let hardware = machine::hardware(inputs, group, model);
        let arch = hardware.ids.as_ref().map_or("amd64", |ids| ids.arch);
        let boot = match interim.as_ref().filter(|_| group.role == Role::Node) {
            Some(interim) => Boot::new(interim, group, arch).and_then(|boot| boot.until(&config)),
            None => Boot::new(&config, group, arch),
        };
        let Some(boot) = model.check(boot) else { continue };
        let machine = Rc::new(Machine {
            group: group.name.clone(),
            role: group.role,
            hardware,
            config_drive: cluster.openstack().metadata.config_drive,
            additional_networks: wiring.additional_networks.clone(),
            mtu: layout.network.key().and(cluster.openstack().network.mtu),
            login: login.clone(),
            server_group: server_group.clone(),
            labels,
            api_addresses,
            credentials: (group.role == Role::ControlPlane).then(|| credentials.clone()),
            expected_keys: inputs.key_state.expected_keys(group.role, &etcd_clusters),
            boot,
            etcd: Rc::clone(&etcd),
            prerequisites: ready.clone(),
            manages_workers: cluster.manages_workers(),
            revision: inputs.revision,
        });
        for slot in slots {
            let volumes = volumes.remove(slot.port.name()).unwrap_or_default();
            let server = model.blueprint.add(Server {
                zone: slot.zone.clone(),
                subnet: slot.subnet.name.clone(),
                port: slot.port.clone(),
                additional_ports: slot.additional.clone(),
                volumes,
                machine: Rc::clone(&machine),
            });
            model.blueprint.assign(&server, &slot.id);
            if group.role != Role::Bastion {
                model.nodes.extend(server.key().map(|key| (key, Rc::clone(&machine))));
            }
        }
        machines.insert(group.name.as_str(), machine);
    }
    machines
}

/// The key pair named in the spec if this user has it, and otherwise our own copy of the first stored key.
fn login(inputs: &Inputs<'_>, model: &mut Model) -> SshLogin {
    let (name, key) = (&inputs.spec.cluster.ssh_key_name, inputs.spec.ssh_keys.first());
    let marked = |key: &SshKey| KeyPair {
        name: key.fingerprint.split(':').take(6).collect(),
        public_key: key.public_key.clone(),
    };
    let mut pairs = inputs.offerings.key_pairs.iter();
    let named = pairs.find(|pair| Some(&pair.name) == name.as_ref());
    let mut copy = None;
    let key_pair = match (named, key) {
        (Some(named), _) => {
            let keys = SshKey::parse_all(&named.public_key).unwrap_or_default();
            copy = keys.first().filter(|_| inputs.spec.cluster.manages_workers()).map(marked);
            // Nothing here makes it, but the one that the cluster has made must stay.
            copy.iter().for_each(|copy| _ = model.blueprint.add(copy.clone()));
            Ok(Some(Ref::supplied(&named.name, &named.name)))
        }
        (None, Some(key)) => Ok(Some(model.blueprint.add(copy.insert(marked(key)).clone()))),
        (None, None) if inputs.spec.cluster.needs_no_ssh_key => Ok(None),
        (None, None) => {
            let name = name.as_deref().unwrap_or_default();
            Err(Error::new(format!("you have no key pair {name:?}, which sshKeyName names"))
                .hint("key pairs belong to a user; store the key instead:  kopstack create sshpublickey -i FILE"))
        }
    };
    let identity = name.clone().or_else(|| Some(marked(key?).name)).unwrap_or_default();
    SshLogin { key_pair, identity, copy }
}
