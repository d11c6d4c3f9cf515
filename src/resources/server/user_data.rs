//! A new server's user data. It holds signed URLs for nodeup and for the server's bundle, both of
//! which are put into the state store first.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::rc::Rc;

use futures::try_join;
use nodeup_bundle::{SecretKey, Seed, StoreAccess, Ticket, Verb};
use secrecy::ExposeSecret;
use tokio::sync::OwnedSemaphorePermit;

use super::budget::Budget;
use crate::bootstrap::{
    self, Agent, BOOT_WINDOW, ControlPlaneFacts, Restore, SeedPin, ServerFacts,
};
use crate::crypto::sha256;
use crate::engine::{Batch, Context, Ref, Resource};
use crate::error::{Context as _, Error, Result};
use crate::pki::Keys;
use crate::resources::{CredentialRecord, Machine, Port, Server};
use crate::spec::{Role, SlotId};
use crate::store::{BundleUploads, ClusterStore, Encoded, Object, StoreDocument};

/// The nodes that a run creates, by slot.
pub type Launches = BTreeMap<String, Rc<Machine>>;

/// What a new control plane must know of etcd's other members.
pub struct EtcdSetup {
    /// Each control plane's port.
    pub peers: BTreeMap<SlotId, Ref<Port>>,
    /// The ids of the only volumes that may found etcd. `None` until they all exist, and during a
    /// restore.
    pub founders: Option<BTreeSet<String>>,
    pub restore: Option<Restore>,
}

/// What the launches of one run share.
#[derive(Default)]
struct Run {
    ready: OnceCell<(BundleUploads, BTreeMap<&'static str, Agent>)>,
    /// The hashes of the programs that the store has.
    uploaded: RefCell<BTreeSet<&'static str>>,
    keys: tokio::sync::OnceCell<Keys>,
    bundles: Batch<Encoded, ()>,
    budget: Budget,
}

/// Finds what would keep these servers from booting. It sends no request.
pub fn check(launches: &Launches, store: &ClusterStore) -> Result<()> {
    let problems = |machine: &Rc<Machine>| {
        store.require_servable().err().into_iter().chain(machine.boot.obstacles())
    };
    Error::all(launches.values().flat_map(problems))
}

/// Comes before the first change to the cloud, so that a store that cannot serve nodes stops the run.
pub async fn prepare(launches: &Launches, context: &Context<'_>) -> Result<()> {
    if launches.is_empty() {
        return Ok(());
    }
    let (store, lock) = context.state()?;
    check(launches, store)?;
    let agents = async {
        let mut agents = BTreeMap::new();
        for arch in BTreeSet::from_iter(launches.values().map(|machine| machine.boot.arch)) {
            let agent = Agent::for_architecture(arch)?;
            upload(&agent, context).await?;
            agents.insert(arch, agent);
        }
        Ok(agents)
    };
    let recipients = Vec::from_iter(launches.keys().cloned());
    let (uploads, agents) = try_join!(BundleUploads::start(store, lock, &recipients), agents)?;
    context.shared::<Run>().ready.get_or_init(|| (uploads, agents));
    Ok(())
}

/// Does nothing if this run has seen to that program already.
pub async fn upload(agent: &Agent, context: &Context<'_>) -> Result<()> {
    let ((store, lock), run) = (context.state()?, context.shared::<Run>());
    if !run.uploaded.borrow().contains(agent.sha256) {
        store.upload_nodeup(lock, agent.sha256, agent.program()).await?;
        run.uploaded.borrow_mut().insert(agent.sha256);
    }
    Ok(())
}

/// The server's user data, and its share of the budget, which is to be held until Nova has it. It
/// is made only at the launch, because its URLs and first certificate expire.
pub async fn of(
    server: &Server,
    name: &str,
    context: &Context<'_>,
) -> Result<(String, Option<OwnedSemaphorePermit>)> {
    let boot = &server.machine.boot;
    if server.machine.role == Role::Bastion {
        return Ok((boot.user_data(None), None));
    }
    let (store, lock) = context.state()?;
    let run: Rc<Run> = context.shared();
    let ready =
        run.ready.get().and_then(|(uploads, agents)| Some((uploads, agents.get(boot.arch)?)));
    let (uploads, agent) = ready.ok_or_else(|| Error::new("nodeup has not been uploaded"))?;
    let keys = run.keys.get_or_try_init(|| required(store)).await?;
    let addresses = server.machine.api_addresses.iter().map(|address| address.value(context));
    let facts = ServerFacts {
        name: name.into(),
        address: context.address(&server.port)?,
        api_addresses: addresses.collect::<Result<_>>()?,
        control_plane: match server.machine.role {
            Role::ControlPlane => Some(control_plane(server, context).await?),
            Role::Node | Role::Bastion => None,
        },
        now: context.cloud.now(),
    };
    let bundle_name = uploads.reserve(lock, server.name()).await?;
    let object = Object::Bundle(&bundle_name);
    let bundle_key = SecretKey::generate()?;
    let make = || {
        let bundle = store.encode_bundle(&bundle_name, &boot.bundle(&facts, keys)?, &bundle_key)?;
        let size = bundle.bytes().len() + boot.user_data_size;
        Ok((bundle, size))
    };
    let (bundle, permit) = run.budget.admit(make).await?;
    let bundle_sha256 = sha256(bundle.bytes());
    let upload = async |bundles| uploads.upload(lock, bundles, BOOT_WINDOW).await;
    let left = run.bundles.join(bundle, upload).await;
    left.context(|| "could not leave the server's bundle in the state store")?;
    let ticket = Ticket {
        bundle_url: uploads.url(Verb::Get, object, BOOT_WINDOW)?,
        bundle_sha256,
        bundle_key,
        discard_url: uploads.url(Verb::Delete, object, BOOT_WINDOW)?,
        egress: boot.config.egress.clone(),
    };
    let nodeup = uploads.url(Verb::Get, Object::Nodeup { sha256: agent.sha256 }, BOOT_WINDOW)?;
    let script = bootstrap::script(&ticket, &nodeup, agent.sha256)?;
    Ok((boot.user_data(Some(&script)), Some(permit)))
}

async fn control_plane(server: &Server, context: &Context<'_>) -> Result<ControlPlaneFacts> {
    let (cloud, (store, _)) = (context.cloud, context.state()?);
    let credential = required::<CredentialRecord>(store).await?.store;
    let peer = |(slot, port): (&SlotId, _)| Ok((slot.clone(), context.address(port)?));
    let peers: Result<BTreeMap<SlotId, IpAddr>> =
        server.machine.etcd.peers.iter().map(peer).collect();
    let mut volumes = BTreeMap::new();
    for (etcd, volume) in &server.volumes {
        let id = context.id(volume)?;
        let may_found =
            server.machine.etcd.founders.as_ref().is_none_or(|founders| founders.contains(&id));
        volumes.insert(etcd.clone(), (id, may_found));
    }
    let (mut token, mut seeds) = (context.owner.id.clone(), BTreeMap::new());
    if let Some(restore) = &server.machine.etcd.restore {
        token = format!("{token}-{}", restore.time);
        seeds = seeds_of(restore, store).await?;
    }
    Ok(ControlPlaneFacts {
        token,
        seeds,
        peers: peers?,
        volumes,
        store: StoreAccess {
            service: store.service(cloud).await?,
            credential_id: credential.id,
            credential_secret: credential.secret.expose_secret().into(),
            backups_path: store.backups().folder_path(&context.owner.id)?,
            published_path: store.control_plane_path(Object::Published)?,
            keys: store.state_keys().await?,
        },
    })
}

/// By etcd cluster.
async fn seeds_of(restore: &Restore, store: &ClusterStore) -> Result<BTreeMap<String, Seed>> {
    let place = &store.at(restore.place.as_deref()).await?;
    let access = async {
        let key = match &restore.state_key {
            Some(id) => Some(store.backups().seed_key(id).await?),
            None => None,
        };
        Ok::<_, Error>((key, if restore.place.is_some() { place.s3_access().await? } else { None }))
    };
    let (key, s3) = match access.await {
        // The volumes of a finished restore hold their data, and its backup may be long gone.
        Err(error) if restore.discard.is_none() && !error.is_transient() => (None, None),
        access => access?,
    };
    let seed = |(etcd, SeedPin { sha256, revision_bump }): (String, _)| {
        let path = place.backups().snapshot_path(&restore.cluster_id, &restore.backup, &etcd)?;
        Ok((etcd, Seed { path, sha256, revision_bump, key: key.clone(), s3: s3.clone() }))
    };
    restore.seeds.clone().into_iter().map(seed).collect()
}

/// Reads a document that an earlier task has written.
pub async fn required<D: StoreDocument>(store: &ClusterStore) -> Result<D> {
    let missing = || {
        Error::new(format!("the state store has no {}", D::NAME)).hint("run the same command again")
    };
    store.read().await?.ok_or_else(missing)
}
