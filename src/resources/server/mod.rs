//! The server in one slot of an instance group.

mod budget;
mod instance;
mod key_state;
mod launch;
mod removal;
mod repair;
mod template;
pub mod user_data;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use futures::try_join;
use nodeup_bundle::workers::NAME_KEY;
use semver::Version;

pub use self::instance::Instance;
pub use self::key_state::{ExpectedKeys, KeyState};
pub use self::launch::Launched;
pub use self::template::{Placement, TemplateInputs, WorkerTemplate};
pub use self::user_data::EtcdSetup;
use super::{Address, Credentials, KeyPair, Labels, Port, ServerGroup, Volume};
use crate::bootstrap::Boot;
use crate::engine::{
    Context, Demand, Diff, Differences, Found, Key, Known, Offer, Outputs, Ref, Removal, Resource,
    Sharing, Survey, TagApi, Within,
};
use crate::error::{Error, Result};
use crate::openstack::{Service, neutron, nova};
use crate::spec::{BootVolume, ExtraVolume, Role};

// Metadata keys. Like the mark, they are a stored format.
const GROUP_KEY: &str = "kopstack.group";
const ROLE_KEY: &str = "kopstack.role";
const REVISION_KEY: &str = "kopstack.revision";
/// Followed by an etcd cluster: the id of the volume that the server was told to use for it.
const ETCD_PREFIX: &str = "kopstack.etcd.";
/// Followed by an etcd cluster: the version of its member. It is no input, so its absence outdates nothing.
const ETCD_VERSION_PREFIX: &str = "kopstack.etcd-version.";
/// On a control plane whose nodeup can size and repair workers, whether the spec asks for it or not.
const MANAGES_WORKERS_KEY: &str = "kopstack.managesWorkers";
const INPUT_PREFIX: &str = "kopstack.input.";
const NETWORKS_INPUT: &str = "additionalNetworks";

/// What all servers of a group have in common.
pub struct Machine {
    pub group: String,
    pub role: Role,
    pub hardware: Hardware,
    pub config_drive: bool,
    /// Describes the subnets of its further ports.
    pub additional_networks: Vec<String>,
    /// That of the cluster's network, if the spec sets it.
    pub mtu: Option<u16>,
    pub login: SshLogin,
    pub server_group: Ref<ServerGroup>,
    pub labels: Labels,
    /// Those of the API's addresses that are fixed into the server at boot.
    pub api_addresses: Vec<Address>,
    /// Control planes are given one of them at boot.
    pub credentials: Option<Ref<Credentials>>,
    pub expected_keys: ExpectedKeys,
    pub boot: Boot,
    pub etcd: Rc<EtcdSetup>,
    /// What else must be ready when it boots.
    pub prerequisites: Vec<Key>,
    /// Whether the cluster sizes or repairs its workers.
    pub manages_workers: bool,
    /// The revision of the spec that describes it.
    pub revision: u64,
}

/// As the spec names it.
pub struct Hardware {
    pub flavor: String,
    pub image: String,
    pub root_volume: Option<BootVolume>,
    pub volumes: Vec<ExtraVolume>,
    /// The flavor and image that the names stand for, or why they were not found.
    pub ids: Result<Ids, Vec<Error>>,
}

pub struct Ids {
    pub flavor: nova::Flavor,
    pub image: String,
    pub arch: &'static str,
    /// GiB, when it boots from a volume.
    pub root_size: Option<u32>,
}

#[derive(Clone)]
pub struct SshLogin {
    /// `None` if the spec asks for no key.
    pub key_pair: Result<Option<Ref<KeyPair>>>,
    /// Tells this key from another, whichever user's key pair carries it.
    pub identity: String,
    /// The same key under the cluster's mark, for the user as whom the cluster makes workers.
    pub copy: Option<KeyPair>,
}

impl SshLogin {
    /// Whether the spec asks for servers without a key.
    pub fn is_keyless(&self) -> bool {
        matches!(self.key_pair, Ok(None))
    }
}

pub struct Server {
    pub zone: String,
    pub subnet: String,
    /// Named after the slot: `<group>-<number>`.
    pub port: Ref<Port>,
    pub additional_ports: Vec<Ref<Port>>,
    /// By etcd cluster.
    pub volumes: BTreeMap<String, Ref<Volume>>,
    pub machine: Rc<Machine>,
}

pub struct Details {
    pub server: nova::Server,
    pub ports: Vec<String>,
}

impl Details {
    fn noted(&self, key: &str) -> &str {
        self.server.metadata.get(key).map_or("", String::as_str)
    }

    /// The name that it was given, and that its Node has.
    pub fn node_name(&self) -> &str {
        self.noted(NAME_KEY)
    }

    /// Whether a control plane has the first release's nodeup.
    pub fn has_first_nodeup(&self) -> bool {
        self.noted(MANAGES_WORKERS_KEY).is_empty()
    }

    pub fn group(&self) -> &str {
        self.noted(GROUP_KEY)
    }

    pub fn role(&self) -> Option<Role> {
        self.noted(ROLE_KEY).parse().ok()
    }

    /// Whether fewer ports name it than it booted with. A long list of networks is noted as a digest.
    pub fn lacks_ports(&self) -> bool {
        let further = self.noted(&format!("{INPUT_PREFIX}{NETWORKS_INPUT}")).split_terminator(", ");
        self.ports.len() <= further.count()
    }

    /// Whether it is a control plane that has booted, or is about to.
    pub fn may_run_etcd(&self) -> bool {
        self.role() == Some(Role::ControlPlane) && self.server.status != "ERROR"
    }

    pub fn has_encryption_config(&self) -> bool {
        !self.noted(&format!("{INPUT_PREFIX}encryptionConfig")).is_empty()
    }

    /// Whether it was made with its group's `volumes`.
    pub fn has_extra_volumes(&self) -> bool {
        !self.noted(&format!("{INPUT_PREFIX}volumes")).is_empty()
    }

    /// Absent on a bastion.
    pub fn kubernetes_version(&self) -> Option<Version> {
        self.noted(&format!("{INPUT_PREFIX}kubernetesVersion")).parse().ok()
    }

    /// By etcd cluster, as far as they were noted.
    pub fn etcd_versions(&self) -> BTreeMap<String, Version> {
        let noted = self.server.metadata.iter().filter_map(|(key, value)| {
            Some((key.strip_prefix(ETCD_VERSION_PREFIX)?.into(), value.parse().ok()?))
        });
        noted.collect()
    }

    /// The revision of the spec that it was made from.
    pub fn revision(&self) -> u64 {
        self.noted(REVISION_KEY).parse().unwrap_or(0)
    }
}

impl Server {
    /// What the names of a slot's servers start with: a DNS label that leaves room for a suffix.
    pub fn stem(slot: &str) -> String {
        nodeup_bundle::stem(slot)
    }

    /// Everything that shapes the server once, at boot. A change in any of it needs a new server.
    fn inputs(&self, known: &Known) -> BTreeMap<String, String> {
        let own = [
            ("zone", self.zone.clone()),
            ("subnet", self.subnet.clone()),
            ("address", known.show_address(&self.port)),
        ];
        let mut inputs = self.machine.inputs(known);
        inputs.extend(noted(own.map(|(name, value)| (name.into(), value))));
        inputs
    }
}

impl Machine {
    fn ids(&self) -> Result<&Ids> {
        self.hardware.ids.as_ref().map_err(|_| Error::new("it has no flavor or image"))
    }

    /// The inputs that all of its servers share.
    fn inputs(&self, known: &Known) -> BTreeMap<String, String> {
        let api: Vec<String> = self.api_addresses.iter().map(|it| it.shown(known)).collect();
        let root_type = self.hardware.root_volume.as_ref().and_then(|it| it.kind.clone());
        let volumes: Vec<String> = self.hardware.volumes.iter().map(volume_text).collect();
        let root_volume = self.hardware.root_volume.as_ref().map(|volume| match volume.size {
            Some(size) => format!("{size} GiB"),
            None => "default size".into(),
        });
        let own = [
            ("image", self.hardware.image.clone()),
            ("apiAddresses", api.join(" ")),
            ("role", self.role.to_string()),
            ("serverGroup", self.server_group.name().into()),
            ("sshKey", self.login.identity.clone()),
            ("rootVolume", root_volume.unwrap_or_default()),
            ("rootVolumeType", root_type.unwrap_or_default()),
            ("volumes", volumes.join(", ")),
            (NETWORKS_INPUT, self.additional_networks.join(", ")),
            ("networkMTU", self.mtu.map(|mtu| mtu.to_string()).unwrap_or_default()),
            ("configDrive", if self.config_drive { "true" } else { "" }.into()),
        ];
        let own = own.map(|(name, value)| (name.to_owned(), value));
        noted(own.into_iter().chain(self.boot.inputs.clone())).collect()
    }

    /// What one more server of this kind takes from the quotas.
    fn demands(&self, name: &str, zone: &str) -> Vec<Demand> {
        let group = Within::ServerGroup(self.server_group.name().into());
        let mut demands = vec![
            Demand::one(Service::Compute, "instances"),
            Demand::one(Service::Compute, "server_group_members").within(group),
            Demand::Offer(Offer::ComputeZone, zone.into()),
        ];
        if let Ok(Ids { flavor, root_size, .. }) = &self.hardware.ids {
            demands.push(Demand::quota(Service::Compute, "cores", flavor.vcpus.into()));
            demands.push(Demand::quota(Service::Compute, "ram", flavor.ram));
            let kind = self.hardware.root_volume.as_ref().and_then(|it| it.kind.as_deref());
            demands.extend(root_size.iter().flat_map(|size| Demand::volume(name, *size, kind)));
        }
        for (number, ExtraVolume { size, kind, .. }) in (1..).zip(&self.hardware.volumes) {
            let name = format!("volume {number} of {name}");
            demands.extend(Demand::volume(&name, *size, kind.as_deref()));
        }
        demands
    }
}

/// Inputs as a server's metadata has them.
fn noted(
    inputs: impl IntoIterator<Item = (String, String)>,
) -> impl Iterator<Item = (String, String)> {
    let set = inputs.into_iter().filter(|(_, value)| !value.is_empty());
    set.map(|(name, value)| (name, brief(value)))
}

fn volume_text(ExtraVolume { name, size, kind, .. }: &ExtraVolume) -> String {
    let words = [name.clone(), Some(format!("{size} GiB")), kind.clone()];
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// Short values are kept as they are, so that a diff can show them.
fn brief(value: String) -> String {
    if value.len() <= 100 && value.chars().all(|c| c == ' ' || c.is_ascii_graphic()) {
        value
    } else {
        crate::bootstrap::digest(&value)
    }
}

impl Resource for Server {
    const KIND: &str = "server";
    const SHARING: Sharing = Sharing::Slot;
    const TAGS: Option<TagApi> = Some(TagApi::Collection(Service::Compute, "/servers"));
    const REMOVAL: Removal = Removal::AfterDrain;
    const USUAL_TIME: Duration = Duration::from_secs(30);
    type Details = Details;

    fn tags(found: &Details) -> Option<&Vec<String>> {
        let server = &found.server;
        matches!(&*server.status, "ACTIVE" | "SHUTOFF" | "BUILD").then_some(&server.tags)
    }

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Details>>> {
        let (servers, ports, groups) = try_join!(
            removal::list(survey),
            survey.listings.all::<neutron::Port>(),
            survey.listings.all::<nova::ServerGroup>(),
        )?;
        let mut ports_of: HashMap<&str, Vec<String>> = HashMap::new();
        let mut slot_ports: HashMap<&str, &String> = HashMap::new();
        for port in ports.iter() {
            ports_of.entry(&port.device_id).or_default().push(port.id.clone());
            if port.device_id.is_empty()
                && let Some(slot) = survey.owner.name_in(&port.description)
            {
                slot_ports.insert(slot, &port.id);
            }
        }
        let members = groups.iter().flat_map(|it| it.members.iter().map(move |id| (id, &it.id)));
        let group_of: HashMap<&String, &String> = members.collect();

        let describe = |Found { name, id, details: server, .. }: Found<nova::Server>| {
            let ports = ports_of.remove(id.as_str()).unwrap_or_default();
            // Nova binds the port only some way into the build.
            let awaited = slot_ports.get(name.as_str()).filter(|_| server.status == "BUILD");
            let volumes = server.volumes.iter().map(|volume| &volume.id);
            let uses =
                volumes.chain(&ports).chain(awaited.copied()).chain(group_of.get(&id).copied());
            let uses = uses.cloned().collect();
            let details = Details { server, ports };
            let loss = (details.role() != Some(Role::Bastion))
                .then(|| "servers are deleted without a drain, and their pods with them".into());
            Found { uses, loss, ..Found::new(&name, &id, details) }
        };
        Ok(servers.into_iter().map(describe).collect())
    }

    fn name(&self) -> &str {
        self.port.name()
    }

    fn needs(&self) -> Vec<Key> {
        let machine = &self.machine;
        let login = machine.login.key_pair.iter().flatten().find_map(Ref::key);
        let credentials = machine.credentials.as_ref().and_then(Ref::key);
        let keys = [self.port.key(), machine.server_group.key(), login, credentials].into_iter();
        let keys = keys.chain(self.additional_ports.iter().map(Ref::key));
        let keys = keys.chain(self.volumes.values().map(Ref::key));
        let keys = keys.chain(machine.api_addresses.iter().map(Address::key));
        keys.flatten().chain(machine.prerequisites.iter().cloned()).collect()
    }

    fn summary(&self) -> String {
        let Hardware { flavor, image, .. } = &self.machine.hardware;
        format!("{flavor}, {image}, zone {}", self.zone)
    }

    fn objections(&self) -> Vec<Error> {
        let Machine { hardware, login, .. } = &*self.machine;
        let hardware = hardware.ids.as_ref().err().into_iter().flatten();
        hardware.chain(login.key_pair.as_ref().err()).cloned().collect()
    }

    fn compare(&self, found: &Details, diff: &mut Diff<'_>) {
        repair::compare(self, found, diff);
    }

    fn demands(&self) -> Vec<Demand> {
        self.machine.demands(self.name(), &self.zone)
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        launch::launch(self, context).await.map(Outputs::id)
    }

    async fn update(
        &self,
        found: &Details,
        differs: &Differences,
        context: &Context<'_>,
    ) -> Result<()> {
        repair::update(self, found, differs, context).await
    }

    async fn delete(found: &Details, context: &Context<'_>) -> Result<()> {
        removal::delete(&found.server, context).await
    }
}
