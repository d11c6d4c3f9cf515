//! The only part that does I/O: it leaves nodeup and each server's bundle in the state store, and
//! signs the URLs that open them.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::rc::Rc;

use futures::try_join;
use nodeup_bundle::{Seed, StoreAccess, Ticket, Verb};
use secrecy::ExposeSecret;

use super::agent::{self, Agent};
use super::bundle::{self, Place, Seat};
use super::{BOOT_WINDOW, Boot, user_data};
use crate::apply::{Batch, Context};
use crate::crypto::sha256;
use crate::error::{Context as _, Error, Result};
use crate::model::SeedPin;
use crate::pki::Keys;
use crate::resources::{CredentialRecord, Machine, Resource, Server};
use crate::spec::Role;
use crate::store::{BundleUploads, ClusterStore, Encoded, Object, StoreDocument};

/// The nodes that a run creates, by slot.
pub type Launches = BTreeMap<String, Rc<Machine>>;

/// What the launches of one run share.
#[derive(Default)]
struct Run {
    ready: OnceCell<(BundleUploads, BTreeMap<&'static str, Agent>)>,
    keys: tokio::sync::OnceCell<Keys>,
    bundles: Batch<Encoded, ()>,
}

/// What can be told without a request.
pub fn check(launches: &Launches, store: &ClusterStore) -> Result<()> {
    let problems = launches.values().map(|machine| &machine.boot).flat_map(|boot| {
        // Only now is the operator's CA counted: its size matters to no other run.
        let fits = user_data::check_size(&boot.setup.cluster, &boot.group, &boot.setup.egress);
        [store.require_servable(), agent::program(boot.arch).map(drop), fits]
    });
    Error::all(problems.filter_map(Result::err))
}

/// Comes before the first change to the cloud, so that a store that cannot serve nodes stops the run.
pub async fn prepare(launches: &Launches, context: &Context<'_>) -> Result<()> {
    if launches.is_empty() {
        return Ok(());
    }
    let (store, lock) = context.state()?;
    check(launches, store)?;
    let upload = async {
        let mut agents = BTreeMap::new();
        for arch in BTreeSet::from_iter(launches.values().map(|machine| machine.boot.arch)) {
            let agent = Agent::for_architecture(arch)?;
            store.upload_nodeup(lock, &agent.sha256, agent.program).await?;
            agents.insert(arch, agent);
        }
        Ok(agents)
    };
    let recipients = Vec::from_iter(launches.keys().cloned());
    let (uploads, agents) = try_join!(BundleUploads::start(store, lock, &recipients), upload)?;
    context.shared::<Run>().ready.get_or_init(|| (uploads, agents));
    Ok(())
}

impl Boot {
    /// Called just before the server is created, because what it mints expires.
    pub async fn user_data(
        &self,
        server: &Server,
        name: &str,
        context: &Context<'_>,
    ) -> Result<Option<String>> {
        let script = match self.group.role {
            Role::Bastion => None,
            Role::ControlPlane | Role::Node => Some(self.script(server, name, context).await?),
        };
        let text = user_data::assemble(&self.setup.cluster, &self.group, script.as_deref())?;
        Ok(Some(text).filter(|text| !text.is_empty()))
    }

    async fn script(&self, server: &Server, name: &str, context: &Context<'_>) -> Result<String> {
        let ((store, lock), run): (_, Rc<Run>) = (context.state()?, context.shared());
        let ready =
            run.ready.get().and_then(|(uploads, agents)| Some((uploads, agents.get(self.arch)?)));
        let (uploads, agent) = ready.ok_or_else(|| Error::new("nodeup has not been uploaded"))?;
        let keys = run.keys.get_or_try_init(|| required(store)).await?;
        let addresses = server.machine.api_addresses.iter().map(|address| address.value(context));
        let place = Place {
            name: name.into(),
            address: context.address(&server.port)?,
            api_addresses: addresses.collect::<Result<_>>()?,
            seat: match self.group.role {
                Role::ControlPlane => Some(self.seat(server, context).await?),
                Role::Node | Role::Bastion => None,
            },
        };
        let bundle = bundle::build(&self.setup, &self.group, self.arch, &place, keys)?;
        let bundle_name = uploads.reserve(lock, server.name()).await?;
        let object = Object::Bundle(&bundle_name);
        let bundle = store.encode_message(object, &bundle)?;
        let bundle_sha256 = sha256(bundle.bytes());
        let upload = async |bundles| uploads.upload(lock, bundles, BOOT_WINDOW).await;
        let left = run.bundles.join(bundle, upload).await;
        left.context(|| "could not leave the server's bundle in the state store")?;
        let ticket = Ticket {
            bundle_url: uploads.url(Verb::Get, object, BOOT_WINDOW)?,
            bundle_sha256,
            discard_url: uploads.url(Verb::Delete, object, BOOT_WINDOW)?,
            egress: self.setup.egress.clone(),
        };
        user_data::script(
            &ticket,
            &uploads.url(Verb::Get, Object::Nodeup { sha256: &agent.sha256 }, BOOT_WINDOW)?,
            &agent.sha256,
        )
    }

    async fn seat(&self, server: &Server, context: &Context<'_>) -> Result<Seat> {
        let (cloud, (store, _)) = (context.cloud, context.state()?);
        let credential = required::<CredentialRecord>(store).await?.store;
        let peer = |(group, port): (&String, _)| Ok((group.clone(), context.address(port)?));
        let peers: Result<BTreeMap<String, IpAddr>> = self.etcd.peers.iter().map(peer).collect();
        let mut volumes = BTreeMap::new();
        for (etcd, volume) in &server.volumes {
            let id = context.id(volume)?;
            let may_found =
                self.etcd.founders.as_ref().is_none_or(|founders| founders.contains(&id));
            volumes.insert(etcd.clone(), (id, may_found));
        }
        let (mut token, mut seeds) = (context.owner.id.clone(), BTreeMap::new());
        if let Some(restore) = &self.etcd.restore {
            token = format!("{token}-{}", restore.time);
            for (etcd, SeedPin { sha256, revision_bump }) in restore.seeds.clone() {
                let path =
                    store.backups().snapshot_path(&restore.cluster_id, &restore.backup, &etcd)?;
                seeds.insert(etcd, Seed { path, sha256, revision_bump });
            }
        }
        Ok(Seat {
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
            },
        })
    }
}

/// A document that an earlier task has made sure of.
pub async fn required<D: StoreDocument>(store: &ClusterStore) -> Result<D> {
    let missing = || {
        Error::new(format!("the state store has no {}", D::NAME)).hint("run the same command again")
    };
    store.read().await?.ok_or_else(missing)
}
