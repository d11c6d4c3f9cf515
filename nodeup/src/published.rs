//! The newest settings. A copy on disk keeps the cluster working while the store is away.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use nodeup_bundle::{Published, Sealed, StateKeys, decode};

use crate::store::Store;
use crate::{files, log};

pub struct LatestPublished {
    copy: PathBuf,
    /// When the copy that was last read had been written.
    copy_time: Mutex<Option<SystemTime>>,
    keys: StateKeys,
    /// With whether it came under this server's own key.
    latest: Mutex<Option<(Arc<Published>, bool)>>,
}

impl LatestPublished {
    pub fn kept_in(folder: &Path, keys: &StateKeys) -> Result<Self> {
        let (copy, keys) = (folder.join("published.json"), keys.clone());
        let kept = Self { copy, keys, copy_time: Mutex::default(), latest: Mutex::default() };
        kept.follow_copy()?;
        Ok(kept)
    }

    pub fn get(&self) -> Result<Arc<Published>> {
        let latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner).clone();
        latest.map(|it| it.0).context("the state store has not been read yet")
    }

    /// Reads the store, and keeps the copy. Only the main nodeup does that.
    pub fn follow(&self, store: &Store, path: &str) -> Result<()> {
        let bytes = store.read(path)?;
        self.take(&bytes, |found| {
            files::write(&self.copy, &bytes, 0o600)?;
            log::info(format_args!("following revision {} of the settings", found.revision));
            Ok(())
        })
    }

    /// Reads the store, and leaves the copy alone.
    pub fn fetch(&self, store: &Store, path: &str) -> Result<()> {
        self.take(&store.read(path)?, |_| Ok(()))
    }

    /// Reads the copy, if it has changed. A damaged one counts as none.
    pub fn follow_copy(&self) -> Result<()> {
        let time = fs::metadata(&self.copy).and_then(|file| file.modified()).ok();
        let mut known = self.copy_time.lock().unwrap_or_else(PoisonError::into_inner);
        if time != *known {
            let _ = self.take(&files::read(&self.copy)?.unwrap_or_default(), |_| Ok(()));
            *known = time;
        }
        Ok(())
    }

    fn take(&self, bytes: &[u8], first: impl FnOnce(&Published) -> Result<()>) -> Result<()> {
        let (found, has_own_key) =
            self.open(bytes).context("cannot read what kopstack published")?;
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let is_news = match &*latest {
            // Others may know the former key, so what came under it can hold nothing back.
            Some((_, false)) if has_own_key => true,
            Some((_, true)) if !has_own_key => bail!("the settings have gone back to a former key"),
            // A lagging replica may serve an older copy.
            Some((known, _)) => **known != found && known.revision <= found.revision,
            None => true,
        };
        if is_news {
            first(&found)?;
            *latest = Some((Arc::new(found), has_own_key));
        }
        Ok(())
    }

    fn open(&self, bytes: &[u8]) -> Result<(Published, bool)> {
        let (sealed, StateKeys { own, former }) = (Sealed::parse(bytes), &self.keys);
        let id = sealed.as_ref().map(|it| &it.key);
        let key = [own, former].into_iter().find(|key| key.as_ref().map(|it| &it.id) == id);
        let key = key.context("it is not sealed with this server's state key")?;
        let found = match key.as_ref().zip(sealed) {
            Some((key, Sealed { sealed, .. })) => {
                let opened = key.open_part(Sealed::PUBLISHED, sealed.as_ref());
                decode(&opened.context("it is damaged or forged")?)
            }
            None => decode(bytes),
        };
        Ok((found?, key == own))
    }
}

#[cfg(test)]
mod tests {
    use nodeup_bundle::{SealingKey, SecretKey, encode};
    use serde_json::json;

    use super::*;

    fn key(id: &str) -> Option<SealingKey> {
        Some(SealingKey { id: id.into(), secret: SecretKey::generate().unwrap() })
    }

    fn settings(revision: u64, key: &Option<SealingKey>) -> Vec<u8> {
        let network = json!({"name": "", "settings": {}});
        let plain = encode(&json!({
            "revision": revision, "slots": {}, "backups": {"interval_seconds": 1, "retention_days": 1},
            "addons": {"kubernetes": "", "helm": {}, "pod_network": network, "list": []},
        }));
        let plain = plain.unwrap().into_bytes();
        let Some(key) = key else { return plain };
        let sealed = key.seal_part(Sealed::PUBLISHED, &plain).unwrap();
        serde_json::to_vec(&Sealed { sealed, ..key.head(Sealed::PUBLISHED) }).unwrap()
    }

    #[test]
    fn the_former_key_serves_until_the_own_one_has_been_seen_and_no_other_ever() {
        for (own, former) in [(key("new"), None), (key("new"), key("old")), (None, key("old"))] {
            let (folder, keys) = (tempfile::tempdir().unwrap(), StateKeys { own, former });
            let latest = LatestPublished::kept_in(folder.path(), &keys).unwrap();
            let keep =
                |bytes: Vec<u8>| latest.take(&bytes, |_| Ok(fs::write(&latest.copy, &bytes)?));
            for stranger in ["new", "old", "other"] {
                assert!(keep(settings(1, &key(stranger))).is_err());
            }
            keep(settings(u64::MAX, &keys.former)).unwrap();
            keep(settings(2, &keys.own)).unwrap();
            assert_eq!(latest.get().unwrap().revision, 2);

            let restarted = LatestPublished::kept_in(folder.path(), &keys).unwrap();
            assert!(restarted.take(&settings(3, &keys.former), |_| Ok(())).is_err());
        }
    }

    #[test]
    fn a_server_of_an_encrypted_cluster_takes_no_plain_settings_even_at_first() {
        let (folder, own) = (tempfile::tempdir().unwrap(), key("own"));
        let keys = StateKeys { former: own.clone(), own };
        let latest = LatestPublished::kept_in(folder.path(), &keys).unwrap();
        assert!(latest.take(&settings(1, &None), |_| Ok(())).is_err());
    }
}
