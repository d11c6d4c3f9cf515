//! How new each of a cluster's documents is, so that an older one is noticed.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::layout::{APPLIED, CREDENTIALS, DOCUMENTS, KEYS, SECRETS};
use super::{ClusterStore, Lock, Object, Stored};
use crate::crypto::sha256;
use crate::error::{ErrorKind, Result};

/// An update writes these anew, or has a guard of its own for their loss.
const MAY_BE_MISSING: [Object; 4] = [APPLIED, CREDENTIALS, KEYS, Object::Published];
const JOURNAL: Object = Object::Document("roll");
const OPTIONAL: [Object; 2] = [SECRETS, JOURNAL];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Version {
    /// Counts the document's writes. The first release drops it when it writes, which leaves 0.
    serial: u64,
    /// A number in the content that every release only ever raises.
    progress: Option<u64>,
    digest: String,
}

impl Version {
    /// `None` if it is damaged, which is for its reader to report.
    fn of(object: Object, bytes: &[u8]) -> Option<Self> {
        let whole: Value = serde_json::from_slice(bytes).ok()?;
        let content = whole.get("data").or(whole.get("content"))?;
        let progress = match object {
            Object::Document("credentials") => content["edition"].as_u64(),
            Object::Document("keys") => content["keysets"].as_object().map(|keysets| {
                keysets.values().filter_map(|it| it["keys"].as_array()).flatten().count() as u64
            }),
            _ => content["revision"].as_u64(),
        };
        Some(Self {
            serial: whole["serial"].as_u64().unwrap_or(0),
            progress,
            digest: sha256(bytes),
        })
    }

    fn is_before(&self, other: &Self) -> bool {
        match self.serial {
            0 => self.progress.zip(other.progress).is_some_and(|(own, other)| own < other),
            serial => serial < other.serial,
        }
    }
}

/// The documents that the store holds now, by path. A damaged one has no version.
#[derive(Default)]
pub struct Versions(BTreeMap<String, Option<Version>>);

impl Versions {
    /// Whether an apply has begun.
    pub fn has_applied_state(&self) -> bool {
        self.0.contains_key(&APPLIED.path())
    }
}

/// The newest version that each document is known to have had, by path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger(BTreeMap<String, Version>);

impl Ledger {
    /// The paths of the documents that are older than they have been, or gone.
    pub fn behind(&self, found: &Versions) -> Vec<&str> {
        let is_behind = |(path, newest): &(&String, &Version)| match found.0.get(*path) {
            Some(version) => version.as_ref().is_some_and(|it| it.is_before(newest)),
            // A delete takes the applied state first.
            None => found.has_applied_state() && !MAY_BE_MISSING.map(Object::path).contains(path),
        };
        self.0.iter().filter(is_behind).map(|(path, _)| path.as_str()).collect()
    }

    /// Takes in what the first release, or a run that was killed, has written.
    pub fn catch_up(&mut self, found: &Versions) {
        for (path, version) in &found.0 {
            version.iter().for_each(|version| self.enter(path.clone(), version.clone()));
        }
    }

    fn enter(&mut self, path: String, Version { serial, progress, digest }: Version) {
        let known = self.0.entry(path).or_default();
        known.serial = match serial {
            0 if known.serial > 0 && known.digest != digest => known.serial.saturating_add(1),
            serial => serial.max(known.serial),
        };
        (known.progress, known.digest) = (progress.or(known.progress), digest);
    }

    /// Of the manifests.
    pub fn revision(&self) -> u64 {
        self.progress(Object::Manifests).unwrap_or(0)
    }

    /// Whether the cloud has been brought in line with the newest manifests.
    pub fn is_settled(&self) -> bool {
        self.progress(APPLIED) == Some(self.revision())
    }

    fn progress(&self, object: Object) -> Option<u64> {
        self.0.get(&object.path())?.progress
    }
}

fn revision(number: u64) -> Version {
    Version { progress: Some(number), ..Version::default() }
}

impl Lock {
    /// From now on, the writes under this lock are numbered and entered here.
    pub async fn open_ledger(&self, ledger: Ledger) {
        *self.ledger.lock().await = Some(ledger);
    }

    /// `None` unless one was opened, and again once the cluster's objects are being deleted.
    pub async fn ledger(&self) -> Option<Ledger> {
        self.ledger.lock().await.clone()
    }

    pub(super) async fn next_serial(&self, object: Object<'_>) -> Option<u64> {
        let ledger = self.ledger.lock().await;
        Some(ledger.as_ref()?.0.get(&object.path()).map_or(0, |it| it.serial).saturating_add(1))
    }

    pub(super) async fn enter(&self, object: Object<'_>, bytes: &[u8]) {
        if let Some((ledger, version)) =
            self.ledger.lock().await.as_mut().zip(Version::of(object, bytes))
        {
            ledger.enter(object.path(), version);
        }
    }

    pub(super) async fn enter_revision(&self, number: u64) {
        if let Some(ledger) = self.ledger.lock().await.as_mut() {
            ledger.enter(Object::Manifests.path(), revision(number));
        }
    }
}

impl ClusterStore {
    /// Reads every document. The next read of each is answered from this one.
    pub async fn versions(
        &self,
        stored: &Stored,
        ledger: Option<&Ledger>,
        is_complete: bool,
    ) -> Result<Versions> {
        // Most previews have no use for the journal, so the keyring's request takes its place.
        let skipped = (!is_complete && self.vault.has_looked()).then(|| JOURNAL.path());
        let known = ledger.iter().flat_map(|it| it.0.keys());
        let names = known.filter_map(|it| it.strip_prefix(DOCUMENTS)?.strip_suffix(".json"));
        let (usual, mut paths) = (MAY_BE_MISSING.into_iter().chain(OPTIONAL), BTreeSet::new());
        let objects = usual.chain(names.map(Object::Document)).filter(|it| paths.insert(it.path()));
        let read = try_join_all(objects.map(async |object| {
            let (path, unknown) = (object.path(), Ok(Some((object.path(), None))));
            if skipped.as_ref() == Some(&path) {
                return unknown;
            }
            match self.read_ahead(object).await {
                Err(error) if error.kind() == ErrorKind::Forged => unknown,
                bytes => bytes.map(|it| it.map(|bytes| (path, Version::of(object, &bytes)))),
            }
        }));
        let mut found = BTreeMap::from_iter(read.await?.into_iter().flatten());
        let mut number = stored.revision;
        // Without the lock, someone may have saved since `stored` was read.
        if ledger.is_some_and(|it| it.revision() > number) {
            number = self.load().await?.map_or(number, |it| it.revision);
        }
        found.insert(Object::Manifests.path(), Some(revision(number)));
        Ok(Versions(found))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SECRETS: Object = OPTIONAL[0];

    /// A store with an applied state and this document.
    fn store(object: Object, whole: Value) -> Versions {
        let version = Version::of(object, whole.to_string().as_bytes());
        Versions([(APPLIED.path(), None), (object.path(), version)].into())
    }

    fn after(history: &[&Versions]) -> Ledger {
        let mut ledger = Ledger::default();
        for found in history {
            assert_eq!(ledger.behind(found), [""; 0]);
            ledger.catch_up(found);
        }
        ledger
    }

    #[test]
    fn the_first_release_may_write_in_between_and_what_it_replaced_is_old() {
        let ours = &store(SECRETS, json!({"serial": 2, "data": "ours"}));
        let theirs = &store(SECRETS, json!({"data": "theirs"}));
        let ledger = after(&[theirs, ours, theirs]);
        assert_eq!(ledger.behind(ours), ["documents/secrets.json"]);
        assert_eq!(after(&[theirs, ours, theirs, theirs]), ledger);
    }

    #[test]
    fn without_a_serial_the_content_tells_the_age() {
        let keys = |count| json!({"data": {"keysets": {"ca": {"keys": vec![0; count]}}}});
        for (object, old, new) in [
            (KEYS, keys(1), keys(2)),
            (CREDENTIALS, json!({"data": {"edition": 0}}), json!({"data": {"edition": 1}})),
            (APPLIED, json!({"data": {"revision": 1}}), json!({"data": {"revision": 2}})),
            (
                Object::Published,
                json!({"content": {"revision": 8}}),
                json!({"content": {"revision": 9}}),
            ),
        ] {
            let (old, new) = (&store(object, old), &store(object, new));
            assert_eq!(after(&[old, new]).behind(old), [object.path()]);
        }
    }

    #[test]
    fn a_damaged_document_can_be_put_back() {
        let sound = &store(SECRETS, json!({"serial": 2, "data": {}}));
        after(&[sound, &store(SECRETS, json!("cut")), sound]);
    }

    #[test]
    fn a_missing_document_counts_until_a_delete_has_begun() {
        let ledger = after(&[&store(SECRETS, json!({"serial": 1, "data": {}}))]);
        assert_eq!(ledger.behind(&store(KEYS, Value::Null)), ["documents/secrets.json"]);
        assert_eq!(ledger.behind(&Versions::default()), [""; 0]);
    }
}
