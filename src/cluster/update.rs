//! Planning an update, and applying that very plan.

use std::rc::Rc;

use futures::try_join;
use jiff::Timestamp;

use super::etcd_skew::{self, EtcdVersions};
use super::record::Record;
use super::restore::{self, Inheritance};
use super::{Scope, guards, members, offerings, skew};
use crate::addons;
use crate::apply::{self, Context};
use crate::bootstrap::{self, Launches, Secrets};
use crate::channel::Versions;
use crate::error::{Error, Result};
use crate::model::{EtcdMembers, Inputs, Model};
use crate::openstack::Cloud;
use crate::plan::{Blueprint, History, Plan};
use crate::preflight;
use crate::resources::{FloatingIp, Keyring, Observed, Owner, Survey};
use crate::spec::Role;
use crate::store::{ClusterStore, Lock, Stored};

pub struct Update {
    pub plan: Plan,
    pub warnings: Vec<String>,
    pub observed: Vec<Observed>,
    /// The revision being applied.
    pub revision: u64,
    owner: Owner,
    model: Model,
    record: Record,
    versions: Versions,
    interim: Option<Versions>,
    /// The oldest that a member has before the update, and after it.
    etcd: [EtcdVersions; 2],
    secrets: Secrets,
    launches: Launches,
    inheritance: Option<Inheritance>,
    scope: Scope,
}

impl Update {
    /// Reads the cloud and the store, and writes to neither.
    pub async fn plan(
        cloud: &Cloud,
        store: &ClusterStore,
        stored: &Stored,
        scope: &Scope,
    ) -> Result<Self> {
        let spec = scope.widen(stored.manifests.resolve()?);
        scope.check(&stored.manifests)?;
        let owner = super::owner(stored);
        let survey = Survey::new(cloud, &owner, Some(store));
        let remembered = async {
            let record: Record = store.read().await?.unwrap_or_default();
            let spec = Rc::new(record.pins.fit(spec));
            let earlier = async {
                match record.revision.filter(|applied| *applied != stored.revision) {
                    // It only sharpens the reasons, so a damaged one must not stop an update.
                    Some(applied) => Ok(store.load_revision(applied).await.ok().flatten()),
                    None => Ok(None),
                }
            };
            let offered = offerings::fetch(&survey.listings, store, &spec, &record.pins);
            let (earlier, offerings) = try_join!(earlier, offered)?;
            Ok::<_, Error>((spec, record, earlier, offerings))
        };
        let (mut observed, (spec, record, earlier, offerings), secrets) =
            try_join!(survey.everything(), remembered, store.read::<Secrets>())?;
        guards::check_identity(&survey, stored, &observed).await?;
        guards::check_memory(&record, &observed)?;

        let revision = stored.revision;
        let mut versions = Versions::pin(&spec.cluster, record.versions.clone()).await?;
        let recent = addons::recent(&spec.cluster);
        versions.complete(&spec.cluster, &recent).await?;
        let running = etcd_skew::Running::read(store, &spec.cluster, &record, &observed).await?;
        let (etcd_now, etcd_wanted) =
            (running.oldest(), etcd_skew::wanted(&spec.cluster, &versions));
        let pins = &restore::pin(&record.pins, scope, &versions.kubernetes, &observed)?;
        let restoring = pins.unfinished_restore();
        let mut interim =
            skew::interim(&versions, &record, &observed).filter(|_| restoring.is_none());
        interim.iter_mut().for_each(|interim| interim.borrow_from(&versions, &recent));
        let secrets = &mut secrets.unwrap_or_default();
        let mut inheritance = None;
        if let Some(it) = restoring {
            restore::check(it, scope, &versions.kubernetes)?;
            inheritance = Inheritance::find(store, stored, it, &mut observed, secrets).await?;
            observed.iter_mut().for_each(|item| item.condemned |= it.discards(&item.id));
        } else {
            members::refuse_shrinking(&spec, pins)?;
        }
        let keyring = &Keyring::new(&observed, Timestamp::now());
        let inputs = Inputs {
            spec: &spec,
            revision,
            owner: &owner,
            offerings: &offerings,
            pins,
            versions: &versions,
            interim: interim.as_ref(),
            secrets,
            keyring,
            resting: &scope.resting,
        };
        let model = Model::build(&inputs);
        // An address that someone else bound to one of our ports is theirs to unbind.
        let is_lent = |address| model.pins.borrowed.contains_key(&address);
        observed.retain(|item| FloatingIp::borrowed(item).is_none_or(is_lent));
        observed.iter_mut().for_each(|item| scope.sentence(item));
        let earlier = earlier.and_then(|earlier| {
            let spec = &Rc::new(record.pins.fit(earlier.manifests.resolve().ok()?));
            let (versions, interim) = (record.versions.as_ref()?, record.interim.as_ref());
            let earlier = Model::build(&Inputs { spec, versions, interim, ..inputs });
            earlier.problems.is_empty().then_some(earlier)
        });
        let history =
            match earlier.as_ref().or((record.revision == Some(revision)).then_some(&model)) {
                // What an unfinished roll has deleted was not deleted outside kopstack.
                Some(applied) if scope.resting.is_empty() => History::Applied(&applied.blueprint),
                _ => History::Unsettled,
            };
        let mut plan = Plan::update(&model.blueprint, &observed, history);
        let mut errors = model.problems.clone();
        let addons = spec.cluster.addons.iter();
        errors.extend(addons.filter_map(|it| store.require_within_reach(&it.manifest).err()));
        // What an incomplete model leaves out would look like a deletion, and be refused too.
        if errors.is_empty() {
            errors.extend(guards::check_pod_network(&model, &observed).err());
            errors.extend(plan.refusals.clone());
            if restoring.is_none() {
                errors.extend(skew::check(&versions.kubernetes, &record, &observed).err());
                errors.extend(etcd_skew::check(&spec.cluster, &etcd_now, &etcd_wanted).err());
                errors.extend(members::refuse_moving(pins, &model).err());
                errors.extend(members::require_quorum(&spec, pins, &plan).err());
            }
            if let Some(backup) = &scope.restore {
                errors.extend(etcd_skew::check_restore(&spec.cluster, backup, &etcd_wanted).err());
            }
            errors.extend(guards::check_api_address(pins, &model, &plan).err());
        }
        if !scope.is_whole() {
            plan.restrict(|key| scope.includes(&spec, key));
        }
        let findings = preflight::check(&plan, &spec, &survey, &observed, &offerings).await;
        Error::all(errors.into_iter().chain(findings.errors))?;

        let new_nodes = plan.created().filter_map(|key| model.nodes.get_key_value(key));
        let launches =
            new_nodes.map(|(key, machine)| (key.name.clone(), Rc::clone(machine))).collect();
        let mut warnings = [&spec.warnings[..], &model.warnings, &findings.warnings].concat();
        match restoring {
            Some(it) => warnings.push(restore::warning(it)),
            None => warnings.extend(members::warnings(&spec, pins, &plan)),
        }
        warnings.extend(keyring.warnings());
        warnings.extend(etcd_skew::warnings(&spec.cluster, &versions));
        let planes = model.nodes.iter().filter(|(_, machine)| machine.role == Role::ControlPlane);
        let planes = Vec::from_iter(planes.map(|(key, _)| key));
        let etcd = [etcd_now, running.after(&plan, &planes, &etcd_wanted)];
        let obstacle = bootstrap::check(&launches, store).err();
        warnings.extend(obstacle.map(|obstacle| format!("this cannot be applied: {obstacle}")));
        Ok(Self {
            plan,
            warnings,
            observed,
            revision,
            owner,
            model,
            record,
            versions,
            interim,
            etcd,
            secrets: secrets.clone(),
            launches,
            inheritance,
            scope: scope.clone(),
        })
    }

    /// Whether `--yes` would change anything.
    pub fn has_work(&self) -> bool {
        !self.plan.tasks.is_empty() || !self.plan.undrained.is_empty()
    }

    pub fn blueprint(&self) -> &Blueprint {
        &self.model.blueprint
    }

    /// A digest of what shapes new resources besides the spec, and shows in no line of the plan.
    pub fn choices(&self) -> String {
        let all = serde_json::json!([self.model.pins, self.versions, self.interim, self.secrets]);
        crate::crypto::sha256(all.to_string().as_bytes())
    }

    /// Whether workers and add-ons wait for the control planes to get another version.
    pub fn awaits_control_planes(&self) -> bool {
        self.interim.is_some()
    }

    /// The revision that the cloud was last brought in line with.
    pub fn applied_revision(&self) -> Option<u64> {
        self.record.revision
    }

    pub async fn apply(&self, cloud: &Cloud, store: &ClusterStore, lock: &Lock) -> Result<()> {
        let mut stored = self.record.clone();
        let mut remember = async |record: Record| {
            if record != stored {
                store.write(lock, &record).await?;
                stored = record;
            }
            Ok::<_, Error>(())
        };
        let (mut pins, versions) = (self.model.pins.clone(), Some(self.versions.clone()));
        let context =
            Context::new(cloud, &self.owner, Some((store, lock)), self.plan.known.clone());
        let (interim, is_step) = (self.interim.clone(), self.scope.slots.is_some());
        let [etcd_before, etcd] = self.etcd.clone();
        if !self.plan.tasks.is_empty() || is_step {
            bootstrap::prepare(&self.launches, &context).await?;
            // A step of a roll leaves the rest as settled as it found it.
            let revision = self.record.revision.filter(|it| is_step && *it == self.revision);
            let (pins, versions, interim) = (pins.clone(), versions.clone(), interim.clone());
            let record = Record { revision, pins, versions, interim, etcd: etcd_before };
            remember(record.clone()).await?;
            if let Some(inheritance) = &self.inheritance {
                inheritance.store(store, lock).await?;
            }
            apply::run(&self.plan.tasks, &context).await?;
            if !self.scope.is_whole() {
                remember(Record { etcd: etcd.clone(), ..record }).await?;
            }
        }
        if !self.scope.is_whole() {
            return Ok(());
        }
        for port in &self.model.stable_ports {
            pins.addresses.insert(port.name().into(), context.address(port)?);
        }
        let mut members = EtcdMembers::new();
        for (etcd, member, volume) in &self.model.etcd_volumes {
            members.entry(etcd.clone()).or_default().insert(member.clone(), context.id(volume)?);
        }
        pins.settle_etcd(members);
        pins.in_service = true;
        pins.tags = self.model.tags.clone();
        remember(Record { revision: Some(self.revision), pins, versions, interim, etcd }).await
    }
}
