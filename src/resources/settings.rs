//! The document in the state store that control planes follow: the add-ons, each slot's addresses
//! and labels, and the workers' templates. Through it an update takes effect without reaching the
//! Kubernetes API.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

use nodeup_bundle::workers::{CloudAccess, Workers};
use nodeup_bundle::{Addons, BackupPolicy, BackupStore, Credential, Egress, Published, Slot};
use serde::{Deserialize, Serialize};

use super::server::ExpectedKeys;
use super::workers::{self, Live, Templates};
use super::{Address, CredentialRecord, Credentials, ManagedWorkers, required};
use crate::addons;
use crate::bootstrap::BootConfig;
use crate::crypto::WITHHELD;
use crate::engine::{
    Context, Diff, Differences, Effect, Found, Key, Outputs, Ref, Removal, Resource, Sharing,
    Survey,
};
use crate::error::Result;
use crate::openstack::ApplicationCredential;
use crate::pki::TrustState;
use crate::spec::{GoDuration, Resolved, is_stem_in};
use crate::store::{Previews, PublishedDocument, Sealing};

pub struct Settings {
    pub spec: Rc<Resolved>,
    pub config: Rc<BootConfig>,
    pub endpoint: CloudEndpoint,
    pub balancers: Option<addons::ServiceBalancers>,
    pub storage: addons::Storage,
    pub credentials: Ref<Credentials>,
    /// By the stem of their servers' names.
    pub slots: BTreeMap<String, PublishedSlot>,
    pub backups: BackupPolicy,
    /// The URL of the backup store.
    pub backup_store: Option<String>,
    /// Present once they may be sealed with the cluster's current state key, and are not.
    pub resealing: Option<Sealing>,
    pub workers: Option<ManagedWorkers>,
    /// A roll's step leaves the workers' part as it is while an edit may be only partly applied.
    pub keeps_workers: bool,
    /// The slots of a roll's step, by stem. The rest then stays as it is published.
    pub only: Option<BTreeSet<String>>,
    /// The slots that the cluster is working on, by stem. They too stay as they are published.
    pub in_flux: BTreeSet<String>,
    /// With these lines of a saved plan, only the add-ons that they name change.
    pub shown_addons: Option<Vec<String>>,
}

/// How the cloud is reached. Operators may differ in this, so the values of the first update are
/// kept.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CloudEndpoint {
    pub auth_url: String,
    pub region: String,
    pub interface: String,
    /// How its certificates are checked.
    pub trust: Egress,
}

pub struct PublishedSlot {
    pub addresses: Vec<Address>,
    /// The floating IPs that someone else has bound to its ports.
    pub foreign: Vec<IpAddr>,
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredSettings {
    #[serde(flatten)]
    pub published: Published,
    /// The add-ons hold these two as well. A preview needs them to build the add-ons again and
    /// compare.
    #[serde(rename = "site")]
    pub endpoint: CloudEndpoint,
    credential: ApplicationCredential,
    /// What the workers' templates were made from.
    #[serde(default, skip_serializing_if = "Templates::is_empty")]
    templates: Templates,
}

impl PublishedDocument for StoredSettings {
    fn without_secrets(mut self) -> Self {
        let Published { store_credential, upload_form, backup_store, workers, .. } =
            &mut self.published;
        let elsewhere = backup_store.iter_mut().filter_map(|it| it.upload_form.as_mut());
        upload_form.iter_mut().chain(elsewhere).for_each(|it| it.signature = WITHHELD.into());
        let of_backups = backup_store.iter_mut().filter_map(|it| Some(&mut it.s3.as_mut()?.key));
        let of_workers = workers.iter_mut().map(|it| &mut it.cloud.credential);
        for credential in store_credential.iter_mut().chain(of_backups).chain(of_workers) {
            credential.secret = WITHHELD.into();
        }
        let groups = workers.iter_mut().flat_map(|it| it.groups.values_mut());
        // A bundle holds the secret `dockerconfig`. A plan compares only what it was made from.
        groups.filter_map(|it| it.template.as_mut()).for_each(|it| drop(it.bundle.take()));
        self.published.addons = addons::without_secret(self.published.addons);
        Self { credential: self.credential.without_secret(), ..self }
    }
}

impl StoredSettings {
    fn workers(&self) -> Live<'_> {
        Live { workers: self.published.workers.as_ref(), templates: &self.templates }
    }

    /// The next revision, in which the cluster does nothing about its workers. `None` if that is so already.
    pub fn without_workers(&self) -> Option<Self> {
        let mut next = self.clone();
        next.published.workers.take()?;
        next.published.revision = self.published.revision.saturating_add(1);
        next.templates.clear();
        Some(next)
    }

    /// What the next server of each group would hold of this keyset, if the cluster made it.
    pub fn trust_states(&self, keyset: &str) -> impl Iterator<Item = (&String, TrustState)> {
        let (field, templates) = (ExpectedKeys::field(keyset), self.templates.iter());
        templates.filter_map(move |(group, it)| Some((group, TrustState::parse(it.get(&field)?))))
    }

    fn credentials(&self) -> String {
        let store_id = self.published.store_credential.as_ref().map_or("", |it| &it.id);
        CredentialRecord::identity(store_id, &self.credential.id)
    }
}

impl Settings {
    pub const NAME: &str = "kubernetes";

    pub fn addons(
        &self,
        endpoint: &CloudEndpoint,
        credential_id: &str,
        credential_secret: &str,
    ) -> Result<Addons> {
        let facts = addons::CloudFacts {
            auth_url: &endpoint.auth_url,
            region: &endpoint.region,
            interface: &endpoint.interface,
            balancers: self.balancers.clone(),
            storage: self.storage.clone(),
            credential_id,
            credential_secret,
            egress: &Egress { proxy: self.config.egress.proxy.clone(), ..endpoint.trust.clone() },
        };
        addons::build(&self.spec, &self.config.versions, &facts)
    }

    /// The one that is published, but an edit of `insecureSkipVerify` moves its trust.
    fn endpoint_after(&self, found: Option<&StoredSettings>) -> CloudEndpoint {
        let Some(found) = found else { return self.endpoint.clone() };
        let mut endpoint = found.endpoint.clone();
        if self.spec.cluster.openstack().insecure_skip_verify {
            endpoint.trust.cloud_insecure = true;
        } else if self.config.first_skip_verify.is_some() && endpoint.trust.cloud_insecure {
            endpoint.trust = self.endpoint.trust.clone();
        }
        endpoint
    }

    /// Why the add-ons go on skipping the check of the cloud's certificates, where that is a surprise.
    pub fn why_unverified(&self, found: &StoredSettings) -> Option<&'static str> {
        let is_asked = self.spec.cluster.openstack().insecure_skip_verify;
        if is_asked || !self.endpoint_after(Some(found)).trust.cloud_insecure {
            None
        } else if self.endpoint.trust.cloud_insecure {
            self.config.first_skip_verify.and(Some(
                "insecureSkipVerify is off, but your login skips the check of the cloud's \
                 certificates, and so do the add-ons and the servers that you make; update with a \
                 login that checks them",
            ))
        } else {
            Some(
                "the add-ons skip the check of the cloud's certificates, as the first update did; to \
                 end that, update with insecureSkipVerify set to true, and then with false",
            )
        }
    }

    /// A roll moves the add-ons only to end an upgrade, or to replace a revoked credential.
    fn keeps_addons(&self, found: &StoredSettings, credentials: Option<&str>) -> bool {
        self.only.is_some()
            && found.published.addons.kubernetes == self.config.versions.kubernetes.to_string()
            && credentials == Some(&found.credentials())
    }

    /// What a saved plan did not show stays as it is published.
    fn addons_after(&self, found: Option<&StoredSettings>, login: &Credential) -> Result<Addons> {
        let wanted = self.addons(&self.endpoint_after(found), &login.id, &login.secret)?;
        Ok(match found.zip(self.shown_addons.as_ref()) {
            Some((found, lines)) => addons::hold(&found.published.addons, wanted, lines),
            None => wanted,
        })
    }

    fn covers(&self, slot: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(slot)) && !self.in_flux.contains(slot)
    }

    /// The cluster may have removed this slot, and that is no reason to publish.
    fn may_have_gone(&self, name: &str) -> bool {
        let mut groups = self.spec.groups.iter().filter(|it| is_stem_in(&it.name, name));
        !self.slots.contains_key(name)
            && groups.any(|it| it.is_autoscaled(&self.spec.cluster) || self.has_stand_in(&it.name))
    }

    /// Repair puts a slot of its own in a stranded one's place, and such slots are not published.
    fn has_stand_in(&self, group: &str) -> bool {
        let published = self.slots.keys().filter(|slot| is_stem_in(group, slot)).count();
        let managed = self.workers.as_ref().and_then(|workers| workers.groups.get(group));
        self.only.is_none() && managed.is_some_and(|it| published < it.min_size as usize)
    }

    async fn workers(
        &self,
        credential: Credential,
        found: Option<&StoredSettings>,
        context: &Context<'_>,
    ) -> Result<(Option<Workers>, Templates)> {
        let none = Live { workers: None, templates: &Templates::new() };
        let live = found.map_or(none, StoredSettings::workers);
        if self.keeps_workers && found.is_some() {
            let mut kept = live.workers.cloned();
            kept.iter_mut().for_each(|it| it.cloud.credential = credential.clone());
            return Ok((kept, live.templates.clone()));
        }
        let Some(wanted) = &self.workers else { return Ok(Default::default()) };
        let CloudEndpoint { auth_url, region, interface, trust } = self.endpoint_after(found);
        let egress = Egress { proxy: self.config.egress.proxy.clone(), ..trust };
        let cloud = CloudAccess { auth_url, region, interface, credential, egress };
        let (workers, templates) = wanted.render(cloud, live, context).await?;
        Ok((Some(workers), templates))
    }

    /// A roll's step, and a plan that an earlier kopstack saved, leave it as it is.
    fn backup_store_after<'a>(&'a self, found: Option<&'a StoredSettings>) -> Option<&'a str> {
        match found.filter(|_| self.only.is_some() || self.shown_addons.is_some()) {
            Some(found) => found.published.backup_store.as_ref().map(|it| &*it.url),
            None => self.backup_store.as_deref(),
        }
    }

    /// Operators may differ in their key for it, so it changes only with the other credentials.
    async fn backup_store(
        &self,
        found: Option<&StoredSettings>,
        needs_form: bool,
        context: &Context<'_>,
    ) -> Result<Option<BackupStore>> {
        let ((store, lock), id) = (context.state()?, &context.owner.id);
        let Some(url) = self.backup_store_after(found) else { return Ok(None) };
        let mut live = found.and_then(|it| it.published.backup_store.as_ref());
        if let Some((found, known)) = found.zip(live).filter(|(_, it)| it.url == url) {
            if found.credentials() == context.id(&self.credentials)? {
                return Ok(Some(known.clone()));
            }
            // The key that also opened the state store is about to be revoked.
            let shared = found.published.store_credential.as_ref();
            live.take_if(|it| it.s3.as_ref().is_some_and(|s3| Some(&s3.key) == shared));
        }
        let place = &store.in_backup_store(url, live)?;
        store.copy_state_to(lock, place, id).await?;
        let (path, s3) = (place.backups().folder_path(id)?, place.s3_access().await?);
        let upload_form = if needs_form { place.backup_store_form(id).await? } else { None };
        Ok(Some(BackupStore { url: url.into(), path, s3, upload_form }))
    }

    async fn publish(&self, found: Option<&StoredSettings>, context: &Context<'_>) -> Result<()> {
        let (store, lock) = context.state()?;
        if self.resealing.is_some() {
            store.reseal_settings(lock, &Previews::new::<StoredSettings>()).await?;
        }
        let CredentialRecord { store: own, addons: credential, form: upload_form, .. } =
            required(store).await?;
        let backup_store = self.backup_store(found, upload_form.is_some(), context).await?;
        let mut slots = BTreeMap::new();
        for (name, PublishedSlot { addresses, foreign, labels }) in &self.slots {
            let own = addresses.iter().map(|address| address.value(context));
            let addresses = own.chain(foreign.iter().copied().map(Ok)).collect::<Result<_>>()?;
            slots.insert(name.clone(), Slot { addresses, labels: labels.clone() });
        }
        let earlier = found.iter().flat_map(|it| it.published.slots.clone());
        slots.extend(earlier.filter(|(name, _)| !self.covers(name)));
        let mut addons = self.addons_after(found, &credential.exposed())?;
        let mut backups = self.backups;
        if let Some(found @ StoredSettings { published, .. }) =
            found.filter(|_| self.only.is_some())
        {
            backups = published.backups;
            if self.keeps_addons(found, Some(&context.id(&self.credentials)?)) {
                addons = published.addons.clone();
            }
        }
        let (workers, templates) = self.workers(credential.exposed(), found, context).await?;
        let earlier = found.map_or(0, |it| it.published.revision);
        // The revision is taken from the clock, so that it grows even if the earlier document was
        // lost.
        let revision =
            context.cloud.now().as_second().unsigned_abs().max(earlier.saturating_add(1));
        let record = StoredSettings {
            published: Published {
                revision,
                slots,
                store_credential: Some(own.exposed()),
                upload_form,
                addons,
                backups,
                backup_store,
                workers,
            },
            endpoint: self.endpoint_after(found),
            credential,
            templates,
        };
        store.publish(lock, &record).await
    }

    fn compare_addons(&self, found: &StoredSettings, diff: &mut Diff<'_>) -> Result<()> {
        let live = &found.published.addons;
        let wanted = self.addons_after(Some(found), &found.credential.exposed())?;
        if wanted != *live {
            let (gone, new) = addons::changes(live, &wanted);
            if !diff.set(Effect::InPlace, "addons", gone, new) {
                diff.report(Effect::InPlace, "addons", "as they were", "applied anew");
            }
        }
        Ok(())
    }
}

/// One line for the addresses and one for each label.
fn describe(
    name: &str,
    addresses: &[String],
    labels: Option<&BTreeMap<String, String>>,
) -> Vec<String> {
    let labels = labels.into_iter().flatten().map(|(key, value)| format!("{name} {key}={value}"));
    std::iter::once(format!("{name} at {}", addresses.join(", "))).chain(labels).collect()
}

impl Resource for Settings {
    const KIND: &str = "settings";
    const SHARING: Sharing = Sharing::ListsServers;
    const REMOVAL: Removal = Removal::Implied;
    type Details = StoredSettings;

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<StoredSettings>>> {
        let Some(store) = survey.store else { return Ok(Vec::new()) };
        let Some(record) = store.published().await? else { return Ok(Vec::new()) };
        Ok(vec![Found::new(Self::NAME, Self::NAME, record)])
    }

    fn name(&self) -> &str {
        Self::NAME
    }

    fn needs(&self) -> Vec<Key> {
        let addresses = self.slots.values().flat_map(|slot| &slot.addresses);
        let workers = self.workers.iter().filter(|_| !self.keeps_workers).flat_map(|it| it.needs());
        addresses.filter_map(Address::key).chain(self.credentials.key()).chain(workers).collect()
    }

    fn summary(&self) -> String {
        let addons =
            self.addons(&self.endpoint, "", "").map(|addons| addons.list).unwrap_or_default();
        format!("add-ons {}", Vec::from_iter(addons.into_iter().map(|addon| addon.name)).join(", "))
    }

    fn compare(&self, found: &StoredSettings, diff: &mut Diff<'_>) {
        if !self.keeps_addons(found, diff.known.id(&self.credentials))
            && let Err(error) = self.compare_addons(found, diff)
        {
            diff.report(Effect::InPlace, "addons", "", &error.to_string());
        }
        let live = found.published.backups;
        let wanted = if self.only.is_some() { live } else { self.backups };
        let interval =
            |it: BackupPolicy| GoDuration(Duration::from_secs(it.interval_seconds.into()));
        diff.value(Effect::InPlace, "backupInterval", interval(live), interval(wanted));
        diff.value(
            Effect::InPlace,
            "backupRetentionDays",
            live.retention_days,
            wanted.retention_days,
        );
        let place = |url: Option<&str>| url.unwrap_or("the state store").to_owned();
        let had = place(found.published.backup_store.as_ref().map(|it| &*it.url));
        diff.value(
            Effect::InPlace,
            "backupStore",
            had,
            place(self.backup_store_after(Some(found))),
        );
        if let Some(Sealing { key, settings_key, .. }) = &self.resealing {
            let [had, wanted] = [settings_key, key].map(|it| Sealing::label(it.as_deref()));
            diff.report(Effect::InPlace, "stateKey", &had, &wanted);
        }
        diff.link(Effect::InPlace, "credentials", Some(&found.credentials()), &self.credentials);
        let live = &found.published.slots;
        let mut before = Vec::new();
        let mut after = Vec::new();
        // A slot that comes or goes is one line; its labels are its group's.
        for (name, slot) in live.iter().filter(|it| self.covers(it.0) && !self.may_have_gone(it.0))
        {
            let addresses = Vec::from_iter(slot.addresses.iter().map(ToString::to_string));
            let labels = self.slots.contains_key(name).then_some(&slot.labels);
            before.extend(describe(name, &addresses, labels));
        }
        for (name, slot) in &self.slots {
            let own = slot.addresses.iter().map(|address| address.shown(diff.known));
            let addresses = Vec::from_iter(own.chain(slot.foreign.iter().map(IpAddr::to_string)));
            let labels = live.contains_key(name).then_some(&slot.labels);
            after.extend(describe(name, &addresses, labels));
        }
        diff.set(Effect::InPlace, "nodes", before, after);
        if !self.keeps_workers {
            workers::compare(self.workers.as_ref(), found.workers(), diff);
        }
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        self.publish(None, context).await?;
        Ok(Outputs::id(Self::NAME))
    }

    async fn update(
        &self,
        found: &StoredSettings,
        _: &Differences,
        context: &Context<'_>,
    ) -> Result<()> {
        self.publish(Some(found), context).await
    }
}
