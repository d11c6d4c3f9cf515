//! From the spec to the resources it asks for. Pure: the cloud's offerings are passed in.

mod additional_networks;
mod api;
mod applied;
mod balancer;
mod dns;
mod etcd;
mod firewall;
mod hibernation;
mod inventory;
mod machine;
mod network;
mod offerings;
pub mod pod_network;
mod pools;
pub mod providers;
mod routing;
mod servers;
mod services;
mod settings;
mod slots;
mod storage;
mod workers;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::rc::Rc;

use nodeup_bundle::PodNetwork;
use serde::{Deserialize, Serialize};

pub use api::{API, ApiEndpoint};
pub use applied::{AppliedState, ApplyStatus, BeforeRestore, EtcdVersions, Leaving};
pub use dns::NO_DOMAIN;
pub use etcd::{EtcdMembers, backup_policy, traffic as etcd_traffic, volume_name};
pub use firewall::KUBELET;
pub use hibernation::{Hibernation, Stage};
pub use inventory::Inventory;
pub use machine::{SMALLEST_ROOT_VOLUME, default_flavor};
pub use network::name_servers;
pub use offerings::{Offerings, Topology, find};
pub use storage::zones_of;

use crate::bootstrap::{BootConfig, Restore, Secrets};
use crate::channel::Versions;
use crate::engine::{Blueprint, Key, Owner, Ref, Sharing};
use crate::error::{Error, Result};
use crate::resources::{Credentials, KeyState, Machine, Port, Settings, StoreRules, Tags, Volume};
use crate::spec::{Members, Resolved, SlotId};

/// Choices that the spec leaves open. They are stored, so that they move only when the spec does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pins {
    /// Image ids by name.
    pub images: BTreeMap<String, String>,
    /// Flavor names, by the groups that name none.
    pub flavors: BTreeMap<String, String>,
    /// The names of the flavors that the spec gives by id.
    #[serde(default)]
    pub flavor_names: BTreeMap<String, String>,
    /// The addresses that certificates and etcd rely on, by port.
    pub addresses: BTreeMap<String, IpAddr>,
    /// A control plane has existed, so etcd may hold data and clients may know its address.
    pub in_service: bool,
    /// What its clients connect to.
    #[serde(rename = "entrance")]
    pub api_endpoint: Option<ApiEndpoint>,
    /// The revision that gave a live cluster its balancer, while the control planes' own addresses
    /// are still open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub balancer_added: Option<u64>,
    /// The provider of the API's balancer, if the spec names none.
    pub balancer_provider: Option<String>,
    /// The same for the balancers of Services.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_provider: Option<String>,
    /// The CSI driver takes snapshots only with `snapshotController`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub snapshots_on_request: bool,
    /// The zone in the default StorageClass, whose parameters can never change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage_zone: Option<String>,
    /// The port that each of the user's floating IPs was given to.
    #[serde(default)]
    pub borrowed: BTreeMap<IpAddr, String>,
    /// The tags that are ours to remove: the spec's, and an earlier one's until an update is done.
    #[serde(default)]
    pub tags: BTreeSet<String>,
    /// The ids of the etcd volumes at the first build, or at the last restore. Only these may start
    /// a new etcd cluster. It is empty until they all exist.
    pub founders: BTreeSet<String>,
    /// The volume of each member, as of the last update of the whole cluster.
    #[serde(default)]
    pub etcd_members: EtcdMembers,
    /// The last restore. The volumes in `founders` start from its backup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore: Option<Restore>,
    /// What `insecureSkipVerify` was before its first edit, if it has had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_skip_verify: Option<bool>,
}

impl Pins {
    /// Notes the first edit of `insecureSkipVerify`, from the specs that were applied last.
    pub fn note_verification<'a>(
        &mut self,
        spec: &Resolved,
        mut applied: impl Iterator<Item = &'a Resolved>,
    ) {
        let skips = |spec: &Resolved| spec.cluster.openstack().insecure_skip_verify;
        if applied.any(|earlier| skips(earlier) != skips(spec)) {
            self.first_skip_verify.get_or_insert(!skips(spec));
        }
    }

    /// A cluster that was built without a balancer for its API gets none by implication.
    pub fn fit(&self, mut spec: Resolved) -> Resolved {
        if self.in_service && self.api_endpoint == Some(ApiEndpoint::ControlPlanes) {
            spec.cluster.api.drop_implied_balancer();
        }
        spec
    }
}

pub struct Inputs<'a> {
    pub spec: &'a Rc<Resolved>,
    /// The specs that were applied last, if they are others. `None` if that cannot be known.
    pub earlier: Option<&'a [&'a Resolved]>,
    pub members: &'a Members,
    pub revision: u64,
    pub owner: &'a Owner,
    pub offerings: &'a Offerings,
    pub pins: &'a Pins,
    pub versions: &'a Versions,
    /// What add-ons and new workers keep to, while a control plane has yet to get `versions`.
    pub interim: Option<&'a Versions>,
    pub secrets: &'a Secrets,
    pub key_state: &'a KeyState,
    /// Whether etcd is known to have run on its volumes, so that none may start it from nothing.
    pub has_etcd_data: bool,
    /// Then the settings tell nothing of the workers, so that no control plane makes any.
    pub is_hibernating: bool,
    /// The slots of control planes that stay out of the balancer.
    pub out_of_balancer: &'a BTreeSet<SlotId>,
    /// The slots of a roll's step. The balancer and the settings then change only for them.
    pub step: Option<&'a BTreeSet<SlotId>>,
    /// The only groups whose edits the cluster may act on from now on, if not all.
    pub applied_groups: Option<&'a BTreeSet<String>>,
    /// With these lines of a saved plan, only the add-ons that they name change.
    pub shown_addons: Option<&'a [String]>,
}

impl Inputs<'_> {
    /// Tells an edit from what the cloud has made of the spec. In doubt it is an edit.
    fn any_earlier(&self, holds: impl Fn(&Resolved) -> bool) -> bool {
        self.earlier.is_none_or(|specs| specs.iter().any(|spec| holds(spec)))
    }
}

#[derive(Default)]
pub struct Model {
    pub blueprint: Blueprint,
    /// The pins that this spec uses.
    pub pins: Pins,
    /// The ports whose addresses are to be pinned once they exist.
    pub stable_ports: Vec<Ref<Port>>,
    /// The names of those whose pinned address is not in their subnet any more.
    pub moved_ports: Vec<String>,
    /// Each with the names of its etcd cluster and its member.
    pub etcd_volumes: Vec<(String, String, Ref<Volume>)>,
    /// The servers that run nodeup.
    pub nodes: BTreeMap<Key, Rc<Machine>>,
    pub pod_network: Option<PodNetwork>,
    pub store_rules: StoreRules,
    pub warnings: Vec<String>,
    /// If there are any, the blueprint is incomplete and must not be applied.
    pub problems: Vec<Error>,
    /// The retained addresses that slots take.
    claimed: BTreeSet<IpAddr>,
    pub tags: BTreeSet<String>,
}

impl Model {
    pub fn build(inputs: &Inputs<'_>) -> Self {
        let mut model = Self::default();
        model.pins.in_service = inputs.pins.in_service;
        model.pins.founders = inputs.pins.founders.clone();
        model.pins.etcd_members = inputs.pins.etcd_members.clone();
        model.pins.restore = inputs.pins.restore.clone();
        model.pins.first_skip_verify = inputs.pins.first_skip_verify;
        model.pins.balancer_added =
            inputs.pins.balancer_added.filter(|_| inputs.spec.cluster.api.load_balancer.is_some());
        let network = network::build(inputs, &mut model);
        let vip_group = balancer::security_group(inputs, &network, &mut model);
        let firewall = firewall::build(inputs, &network, vip_group.as_ref(), &mut model);
        let (slots, groups) = slots::build(inputs, &network, &firewall, &mut model);
        pod_network::check_routes(inputs, &mut model);
        let api = api::build(inputs, &network, &slots, vip_group, &mut model);
        let names = dns::build(inputs, &api, &mut model);
        let ready = firewall.rules.into_iter().chain(names).collect();
        let Inputs { spec, versions, secrets, offerings, .. } = inputs;
        let configure = |versions| {
            let trust = &offerings.endpoint.trust;
            let mut config = BootConfig::new(spec, versions, secrets, trust);
            config.first_skip_verify = inputs.pins.first_skip_verify;
            config.ca_place.clone_from(&offerings.ca_place);
            Rc::new(config)
        };
        let (config, interim) = (configure(versions), inputs.interim.map(configure));
        model.store_rules = settings::store_rules(inputs);
        let credentials = model.blueprint.add(Credentials {
            store_rules: model.store_rules.clone(),
            supplied: secrets.credential(),
            operator: offerings.operator.clone(),
            reuses_login: offerings.is_restricted,
            s3_key: offerings.s3_key.clone(),
        });
        let published = &Rc::clone(interim.as_ref().unwrap_or(&config));
        let settings =
            settings::build(inputs, &network, published, &credentials, &slots, &mut model);
        let shared = servers::ServerInputs { config, interim, credentials, ready };
        let add_servers = |model: &mut Self| {
            servers::build(inputs, &network, (&slots, &groups), &api, shared, model)
        };
        if spec.cluster.manages_workers() && !inputs.is_hibernating {
            // The templates point at server groups and keys, which must come before them.
            let machines = add_servers(&mut model);
            let workers = workers::build(inputs, published, &api, groups, &machines, &mut model);
            model.blueprint.add(Settings { workers: Some(workers), ..settings });
        } else {
            model.blueprint.add(settings);
            add_servers(&mut model);
        }
        model.keep_borrowed(inputs);
        model.tag(inputs);
        model
    }

    fn tag(&mut self, inputs: &Inputs<'_>) {
        self.tags = inputs.spec.cluster.openstack().tags.iter().cloned().collect();
        self.pins.tags = &inputs.pins.tags | &self.tags;
        if !self.pins.tags.is_empty() {
            let tags = Rc::new(Tags {
                wanted: self.tags.clone(),
                ours: self.pins.tags.clone(),
                borrowed: self.pins.borrowed.keys().copied().collect(),
            });
            self.blueprint.wrap(|resource| match resource.kind().sharing {
                Sharing::ListsServers if inputs.step.is_some() => resource,
                _ => tags.put_on(resource),
            });
        }
    }

    /// Keeps a problem for later, so that all are reported in one pass.
    fn check<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|problem| self.problems.push(problem)).ok()
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Adds a port whose address others depend on. If it is ever lost, it comes back at that address.
    fn add_stable_port(
        &mut self,
        inputs: &Inputs<'_>,
        subnet: &network::SubnetPlan,
        port: Port,
    ) -> Ref<Port> {
        let pinned = inputs.pins.addresses.get(&port.name).copied();
        self.pins.addresses.extend(pinned.map(|address| (port.name.clone(), address)));
        if pinned.is_some_and(|address| !subnet.cidr.contains(&address)) {
            self.moved_ports.push(port.name.clone());
        }
        let pinned = pinned.filter(|address| subnet.in_project && subnet.cidr.contains(address));
        let former_address = port.former_address.or(pinned);
        let port = self.blueprint.add(Port { former_address, ..port });
        self.stable_ports.push(port.clone());
        port
    }
}
