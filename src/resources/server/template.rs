//! A worker as the cluster makes it by itself: the requests that an update would send, with gaps.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::rc::Rc;

use nodeup_bundle::workers::{self, CloudAccess, NodeTemplate, Template};
use serde_json::{Value, json};

use super::{INPUT_PREFIX, Ids, Machine, brief, launch};
use crate::bootstrap::{self, Agent, ServerFacts};
use crate::engine::{Context, Demand, Key, Known, Ref, Resource};
use crate::error::{Error, Result};
use crate::openstack::{Service, nova};
use crate::pki::{KUBERNETES_CA, Keys};
use crate::resources::{Address, Network, Port, Serves, Subnet};
use crate::spec::SlotId;
use crate::store::Object;

/// What a template was made from, by name. Two templates with the same inputs make equal servers,
/// whichever kopstack rendered them.
pub type TemplateInputs = BTreeMap<String, String>;

pub struct WorkerTemplate {
    pub machine: Rc<Machine>,
    pub placements: Vec<Placement>,
    /// Where a new worker fetches nodeup and its bundle.
    pub control_planes: Vec<Address>,
    pub tags: Vec<String>,
    /// Its Node's, as far as the spec gives them.
    pub labels: BTreeMap<String, String>,
}

pub struct Placement {
    pub zone: String,
    /// Their names have a gap for the slot's number. The first is the slot's own.
    pub ports: Vec<Port>,
    pub floating_ip: Option<(Ref<Network>, Option<Ref<Subnet>>)>,
}

/// The id, or until there is one a text that differs from every id.
fn id<R: Resource>(known: &Known, target: &Ref<R>) -> String {
    known.id(target).map_or_else(|| format!("{} (new)", target.name()), String::from)
}

impl Placement {
    fn describe(&self, known: &Known) -> String {
        let mut words = vec![self.zone.clone()];
        for port in &self.ports {
            words.extend(["on".into(), id(known, &port.subnet)]);
            if let Serves::Server { security_groups, address_pairs } = &port.serves {
                words.extend(security_groups.iter().map(|group| id(known, group)));
                for pair in address_pairs {
                    let mac = pair.mac.as_deref().unwrap_or_default();
                    words.push(format!("{} {mac}", pair.address));
                }
            }
        }
        if let Some((network, subnet)) = &self.floating_ip {
            words.extend(["with a floating IP from".into(), id(known, network)]);
            words.extend(subnet.iter().map(|subnet| id(known, subnet)));
        }
        Vec::from_iter(words.iter().map(|word| word.trim())).join(" ")
    }

    fn render(&self, context: &Context<'_>) -> Result<workers::Placement> {
        let own = self.ports.first().ok_or_else(|| Error::new("a worker needs a port"))?;
        let floating_ip = |(network, subnet): &(Ref<Network>, Option<Ref<Subnet>>)| -> Result<_> {
            let (network, mark) = (context.id(network)?, context.owner.mark(&own.name));
            let mut fields = json!({"floating_network_id": network, "description": mark});
            if let Some(subnet) = subnet {
                fields["subnet_id"] = json!(context.id(subnet)?);
            }
            Ok(fields)
        };
        let inputs = [("zone", self.zone.as_str()), ("subnet", own.subnet.name())];
        let note =
            |(name, value): (_, &str)| (format!("{INPUT_PREFIX}{name}"), brief(value.into()));
        Ok(workers::Placement {
            zone: self.zone.clone(),
            ports: self.ports.iter().map(|port| port.request(context)).collect::<Result<_>>()?,
            floating_ip: self.floating_ip.as_ref().map(floating_ip).transpose()?,
            metadata: inputs.map(note).into(),
        })
    }
}

impl WorkerTemplate {
    pub fn needs(&self) -> Vec<Key> {
        let machine = &self.machine;
        let ports = self.placements.iter().flat_map(|it| &it.ports).flat_map(Port::needs);
        let addresses = machine.api_addresses.iter().chain(&self.control_planes);
        let keys = addresses.filter_map(Address::key).chain(machine.server_group.key());
        keys.chain(ports).chain(machine.prerequisites.iter().cloned()).collect()
    }

    /// What the slot with this number would take from the cloud.
    pub fn demands(&self, slot: &SlotId) -> Vec<Demand> {
        let Some(Placement { zone, ports, floating_ip }) = slot.pick(&self.placements) else {
            return Vec::new();
        };
        let mut demands = self.machine.demands(&slot.to_string(), zone);
        demands.extend(ports.iter().flat_map(Port::demands));
        demands.extend(floating_ip.iter().map(|_| Demand::one(Service::Network, "floatingip")));
        demands
    }

    /// `None` where the cloud has retired the flavor or the image.
    pub fn inputs(&self, known: &Known) -> Option<TemplateInputs> {
        let machine = &self.machine;
        let Ids { flavor, image, root_size, .. } = machine.hardware.ids.as_ref().ok()?;
        let show = |address: &Address| address.shown(known);
        let placements = self.placements.iter().map(|it| it.describe(known));
        let own = [
            ("machineType", flavor.name.clone()),
            ("flavorID", flavor.id.clone()),
            ("imageID", image.clone()),
            ("rootDisk", root_size.map(|size| format!("{size} GiB")).unwrap_or_default()),
            ("serverGroup", id(known, &machine.server_group)),
            ("placements", Vec::from_iter(placements).join(" or ")),
            ("controlPlanes", Vec::from_iter(self.control_planes.iter().map(show)).join(" ")),
            ("cloudLabels", bootstrap::digest(&json!(machine.labels.metadata()).to_string())),
            ("allNodeLabels", brief(json!(self.labels).to_string())),
            ("tags", self.tags.join(", ")),
        ];
        let mut inputs = machine.inputs(known);
        let own = own.into_iter().filter(|(_, value)| !value.is_empty());
        inputs.extend(own.map(|(name, value)| (name.into(), value)));
        inputs.extend(machine.expected_keys.by_field());
        Some(inputs)
    }

    /// The name and the content of the key pair. `None` if this operator cannot tell the key, or
    /// there is none.
    pub fn key_pair(&self, context: &Context<'_>) -> Option<workers::KeyPair> {
        let copy = self.machine.login.copy.as_ref()?;
        let name = context.owner.marked_name(&copy.name);
        Some(workers::KeyPair { name, public_key: Some(copy.public_key.clone()) })
    }

    pub fn render(
        &self,
        keys: &Keys,
        cloud: &CloudAccess,
        key_pair: Option<workers::KeyPair>,
        agent: &Agent,
        context: &Context<'_>,
    ) -> Result<Template> {
        let (machine, (store, _)) = (&self.machine, context.state()?);
        let nodeup_path = store.control_plane_path(Object::Nodeup { sha256: agent.sha256 })?;
        let ids = machine.ids()?;
        let addresses = |list: &[Address]| -> Result<Vec<IpAddr>> {
            list.iter().map(|address| address.value(context)).collect()
        };
        let facts = ServerFacts {
            name: String::new(),
            address: Ipv4Addr::UNSPECIFIED.into(),
            api_addresses: addresses(&machine.api_addresses)?,
            control_plane: None,
            now: context.cloud.now(),
        };
        let mut bundle = machine.boot.bundle(&facts, keys)?;
        (bundle.kubelet.identity, bundle.egress) = (String::new(), cloud.egress.clone());

        let ca = keys.keyset(KUBERNETES_CA)?.certificates();
        let planes = addresses(&self.control_planes)?;
        let user_data = machine.boot.user_data_around_token(planes, ca, agent.sha256)?;
        let mut server = launch::request(machine, &[])?;
        server["metadata"] = json!(launch::shared_metadata(machine, context));

        let placed = [
            ("kubernetes.io/arch", ids.arch),
            ("kubernetes.io/os", "linux"),
            ("node.kubernetes.io/instance-type", &ids.flavor.name),
            ("topology.kubernetes.io/region", &cloud.region),
        ];
        let mut labels = self.labels.clone();
        labels.extend(placed.map(|(key, value)| (key.into(), value.into())));
        let taints = bundle.kubelet.config.get("registerWithTaints").and_then(Value::as_array);
        let node = NodeTemplate {
            labels,
            taints: taints.cloned().unwrap_or_default(),
            vcpus: ids.flavor.vcpus,
            memory_mib: ids.flavor.ram,
            disk_gib: ids.root_size.map_or(ids.flavor.disk, u64::from),
        };
        let placements = self.placements.iter().map(|it| it.render(context));
        Ok(Template {
            placements: placements.collect::<Result<_>>()?,
            microversion: nova::microversion_for(&server).into(),
            server,
            server_group: context.id(&machine.server_group)?,
            key_pair,
            tags: self.tags.clone(),
            user_data,
            bundle: json!(bundle),
            nodeup_sha256: agent.sha256.into(),
            nodeup_path,
            node,
        })
    }
}
